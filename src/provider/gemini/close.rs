//! Google's close reasons: what each means, and which the emulator gives.

use super::fields::Malformed;
use crate::conversation::Refusal;
use crate::conversation::failure::{Cause, Close, Failure};
use crate::text;

const NEW_KEY: &str = "Check GEMINI_API_KEY, or make a new key in Google AI Studio";
const BILLING: &str =
    "The quota is used up or billing is off: check the key's plan, then finish with --resume";
const LATER: &str = "Try again later";
const UNKNOWN_MODEL: &str = "The model is unknown or has no Live API: check --model";
/// How many bytes of a server's own words a message quotes.
const LONGEST_QUOTE: usize = 300;

/// One code covers both fatal and passing faults, and reasons are cut at 123 bytes, so these are
/// short fragments of the reason, each with its cause and remedy. The first match counts.
const REASONS: &[(&str, Cause, &str)] = &[
    ("api key", Cause::Key, NEW_KEY),
    ("unregistered callers", Cause::Key, NEW_KEY),
    (
        "maximum concurrent",
        Cause::Passing,
        "Too many sessions at once: lower --parallel",
    ),
    ("quota", Cause::Quota, BILLING),
    ("billing", Cause::Quota, BILLING),
    ("credits", Cause::Quota, BILLING),
    ("spending cap", Cause::Quota, BILLING),
    ("resource_exhausted", Cause::Quota, BILLING),
    ("resource has been exhausted", Cause::Quota, BILLING),
    (
        "response modalities",
        Cause::Rejected,
        "This model replies in audio only: use --modality audio",
    ),
    ("is not found for api", Cause::Rejected, UNKNOWN_MODEL),
    ("not supported for bidi", Cause::Rejected, UNKNOWN_MODEL),
    (
        "thinking level",
        Cause::Rejected,
        "This model needs a thinking level, which only your own --app can set",
    ),
    (
        "location is not supported",
        Cause::Rejected,
        "The API is not offered in this region: run from another",
    ),
    (
        "session not found",
        Cause::Handle,
        "The session cannot be resumed",
    ),
    (
        "goaway",
        Cause::Passing,
        "The connection reached its time limit: --reconnect resumes it",
    ),
    ("operation is not implemented", Cause::Passing, LATER),
    ("requested entity was not found", Cause::Passing, LATER),
    ("operation was aborted", Cause::Passing, LATER),
];

/// What a close frame means: by its reason if we know that, and otherwise by its code.
pub(crate) fn closed(code: u16, reason: &str) -> Failure {
    let by_code = match code {
        1002 | 1003 | 1007..=1010 => (
            Cause::Rejected,
            "Check the model, the tools and the scenario's settings",
        ),
        _ => (Cause::Passing, LATER),
    };
    let (cause, remedy) = by_reason(reason).unwrap_or(by_code);
    let message = format!(
        "the server closed the connection ({code}{}). {remedy}",
        quoted(reason)
    );
    Failure {
        cause,
        message,
        close: Some(Close::new(code, reason)),
    }
}

/// The upgrade was answered with something other than 101.
pub(crate) fn refused(status: u16, body: &str) -> Failure {
    let by_status = match status {
        401 | 403 => (Cause::Key, NEW_KEY),
        402 | 429 => (Cause::Quota, BILLING),
        408 | 500.. => (Cause::Passing, LATER),
        _ => (Cause::Rejected, "Check --endpoint"),
    };
    let (cause, remedy) = by_reason(body).unwrap_or(by_status);
    Failure::new(
        cause,
        format!(
            "the server refused the WebSocket (HTTP {status}{}). {remedy}",
            quoted(body)
        ),
    )
}

fn by_reason(reason: &str) -> Option<(Cause, &'static str)> {
    let reason = reason.to_lowercase();
    for &(fragment, cause, remedy) in REASONS {
        if reason.contains(fragment) {
            return Some((cause, remedy));
        }
    }
    None
}

/// The server's words after a colon, or nothing if it gave none.
fn quoted(reason: &str) -> String {
    // Cut between words, so that a key that the server echoes is there whole, to be hidden, or not
    // at all.
    let mut words = Vec::new();
    let mut length = 0;
    for word in reason.split_whitespace() {
        length += word.len() + 1;
        if length >= LONGEST_QUOTE {
            break;
        }
        words.push(word);
    }
    if words.is_empty() {
        return String::new();
    }
    format!(": {}", text::plain(&words.join(" ")))
}

/// The refusal of a client's frame, in Google's words.
pub(crate) fn malformed(why: Malformed) -> Refusal {
    Refusal::Malformed(format!("Invalid JSON payload received. {why}"))
}

/// The close frame with which Google refuses.
pub(crate) fn refuse(refusal: Refusal) -> Close {
    const INVALID: u16 = 1007;
    const POLICY: u16 = 1008;
    const TOO_BIG: u16 = 1009;
    const INTERNAL: u16 = 1011;
    match refusal {
        Refusal::Malformed(why) => Close::new(INVALID, why),
        Refusal::BadFrame(why) => Close::new(TOO_BIG, why),
        Refusal::NoSetup => Close::new(
            INVALID,
            "Request contains an invalid argument. The first message must be setup.",
        ),
        Refusal::SecondSetup => Close::new(INVALID, "Request contains an invalid argument."),
        Refusal::TextModality { model } => Close::new(
            INVALID,
            format!(
                "The requested combination of response modalities (TEXT) is not supported by the model. models/{model}"
            ),
        ),
        Refusal::ManualActivity => Close::new(
            INVALID,
            "Explicit activity control is not supported when automatic activity detection is enabled.",
        ),
        Refusal::BadAudio => Close::new(
            INVALID,
            "Invalid value at 'realtime_input.audio.data': not base64.",
        ),
        Refusal::TooManyMessages => {
            Close::new(POLICY, "Too many messages are waiting for a reply.")
        }
        Refusal::UnknownHandle => {
            Close::new(POLICY, "BidiGenerateContent session not found or expired")
        }
        Refusal::ResumeRefused => Close::new(INTERNAL, "Internal error encountered."),
        Refusal::TimeIsUp => Close::new(
            POLICY,
            "The client did not close the connection after the GoAway signal.",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_close_is_read_by_its_reason_first() {
        for (code, reason, cause) in [
            (
                1007,
                "API key expired. Please renew the API key.",
                Cause::Key,
            ),
            (1008, "Your API key was reported as leaked.", Cause::Key),
            (
                1008,
                "Method doesn't allow unregistered callers",
                Cause::Key,
            ),
            (
                1011,
                "You exceeded your current quota, please check your plan and billing details",
                Cause::Quota,
            ),
            (
                1011,
                "generic::resource_exhausted: RESOURCE_EXHAUSTED: Maximum concurrent se",
                Cause::Passing,
            ),
            (
                1007,
                "Request contains an invalid argument.",
                Cause::Rejected,
            ),
            (
                1008,
                "BidiGenerateContent session not found or expired",
                Cause::Handle,
            ),
            (1008, "Requested entity was not found", Cause::Passing),
            (
                1011,
                "Deadline expired before operation could complete.",
                Cause::Passing,
            ),
        ] {
            assert_eq!(closed(code, reason).cause, cause, "{reason}");
        }
    }
}
