//! From a tool's end to the guard's events, and from an outcome to the JSON that answers a call.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Ticket, ending};
use crate::{Ending, Event, JobId, Outcome};

const LONGEST_MESSAGE: usize = 200;

/// What a job returned.
#[derive(Clone, Debug)]
pub(super) struct Receipt {
    pub(super) job: Ticket,
    pub(super) result: Arc<Value>,
}

/// How a tool's own code ended.
pub(super) enum End {
    Returned(Receipt, Ending),
    Failed(String),
    Unknown,
}

impl End {
    pub(super) fn returned(job: Ticket, tool: &str, result: Value, went_ahead: bool) -> Self {
        let ending = match ending::of_tools_result(tool, &result) {
            // With no go-ahead, it has committed nothing.
            Ending::Unclear | Ending::Unknown if !went_ahead => Ending::Failed,
            _ if !went_ahead && result.is_null() => Ending::Failed,
            ending => ending,
        };
        let result = Arc::new(result);
        Self::Returned(Receipt { job, result }, ending)
    }

    pub(super) fn raised(names: &[String], message: String, may_have_committed: bool) -> Self {
        if may_have_committed && ending::leaves_it_unknown(names, &message) {
            return Self::Unknown;
        }
        // The model may read this out, and a URL may hold a secret.
        let is_fit = (1..=LONGEST_MESSAGE).contains(&message.len()) && !message.contains("://");
        Self::Failed(if is_fit {
            message
        } else {
            "The tool failed.".into()
        })
    }

    pub(super) fn events(self, job: JobId) -> Vec<Event<Receipt>> {
        match self {
            Self::Returned(receipt, ending) => vec![
                Event::Receipt(job, receipt.result.to_string()),
                Event::Returned(job, receipt, ending),
            ],
            Self::Failed(why) => vec![
                Event::Receipt(job, json!({"error": why}).to_string()),
                Event::Failed(job, why),
            ],
            Self::Unknown => vec![Event::Unknown(job)],
        }
    }

    pub(super) fn outcome(&self) -> Outcome<Receipt> {
        match self {
            Self::Returned(receipt, ending) => Outcome::Returned(receipt.clone(), *ending),
            Self::Failed(why) => Outcome::Failed(why.clone()),
            Self::Unknown => Outcome::Unknown,
        }
    }
}

/// The response, and the job whose own result that is.
pub(super) fn response(outcome: &Outcome<Receipt>) -> (Value, Option<Ticket>) {
    let (status, detail) = outcome.explanation().unwrap_or_default();
    let response = match outcome {
        Outcome::Committed(receipt) | Outcome::Returned(receipt, _) => {
            return (Value::clone(&receipt.result), Some(receipt.job));
        }
        Outcome::Repeated(receipt) => {
            json!({"result": with_words(&receipt.result), "note": detail})
        }
        Outcome::Unknown => json!({"status": status, "detail": detail}),
        Outcome::HandedBack(words) => {
            json!({"ok": false, "status": status, "detail": detail, "user_said": words})
        }
        _ => json!({"ok": false, "status": status, "detail": detail}),
    };
    (response, None)
}

/// Nothing at all would tell the model nothing.
pub(super) fn with_words(result: &Value) -> Value {
    if result.is_null() {
        "done".into()
    } else {
        result.clone()
    }
}
