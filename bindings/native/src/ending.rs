//! What a tool's result or exception says of its job.

use serde_json::{Value, json};
use stoptest_guard::{Event, JobId};

/// Parts of the names of exceptions after which a request may still have been carried out.
const IN_DOUBT: [&str; 13] = [
    "timeout",
    "timedout",
    "deadline",
    "cancel",
    "abort",
    "unknown",
    "reset",
    "closed",
    "disconnect",
    "connection",
    "socket",
    "protocol",
    "readerror",
];
/// These come before a request is sent.
const NEVER_SENT: [&str; 3] = ["refused", "connecttimeout", "connecterror"];
const FAILING_STATUSES: [&str; 8] = [
    "error",
    "failed",
    "failure",
    "rejected",
    "refused",
    "declined",
    "denied",
    "unavailable",
];
const LONGEST_MESSAGE: usize = 200;

/// What a job committed with.
#[derive(Clone)]
pub(crate) struct Receipt {
    pub(crate) job: u64,
    pub(crate) result: Value,
}

/// The reason of a failure is the JSON with which its call is answered.
pub(crate) fn of_result(job: JobId, result: Value, went_ahead: bool) -> Vec<Event<Receipt>> {
    if reports_failure(&result) {
        return vec![Event::Failed(job, result.to_string())];
    }
    if !went_ahead {
        let body = json!({"ok": false, "status": "failed", "detail": result});
        return vec![Event::Failed(job, body.to_string())];
    }
    vec![
        Event::Receipt(job, result.to_string()),
        Event::Committed(job, Receipt { job: job.0, result }),
    ]
}

fn reports_failure(result: &Value) -> bool {
    let has_error = match &result["error"] {
        Value::Null => false,
        Value::Bool(is_error) => *is_error,
        Value::Number(code) => code.as_f64() != Some(0.0),
        Value::String(message) => !message.is_empty(),
        Value::Array(errors) => !errors.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    };
    let is_failing = |text: &str| {
        let first_word = text.split(|c: char| !c.is_alphabetic()).next();
        FAILING_STATUSES.contains(&first_word.unwrap_or_default().to_lowercase().as_str())
    };
    let status = result.as_str().or(result["status"].as_str());
    has_error
        || result["ok"] == false
        || result["success"] == false
        || result["isError"] == true
        || status.is_some_and(is_failing)
}

pub(crate) fn of_exception(
    job: JobId,
    names: &[String],
    message: &str,
    may_have_committed: bool,
) -> Event<Receipt> {
    let all = names.join(" ").to_lowercase().replace('_', "");
    let has_any = |parts: &[&str]| parts.iter().any(|part| all.contains(part));
    if may_have_committed && has_any(&IN_DOUBT) && !has_any(&NEVER_SENT) {
        return Event::Unknown(job);
    }
    // The model may read this out, and a URL may hold a secret.
    let is_fit = (1..=LONGEST_MESSAGE).contains(&message.len()) && !message.contains("://");
    let detail = if is_fit { message } else { "The tool failed." };
    let body = json!({"ok": false, "status": "failed", "detail": detail});
    Event::Failed(job, body.to_string())
}
