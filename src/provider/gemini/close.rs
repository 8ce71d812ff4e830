//! Google's close reasons: what each means, and which the emulator gives.

use crate::conversation::Refusal;
use crate::conversation::failure::{Cause, Close, Failure};
use crate::text;

const NEW_KEY: &str = "Check GEMINI_API_KEY, or make a new key in Google AI Studio";
const BILLING: &str =
    "The quota is used up or billing is off: check the key's plan, then finish with --resume";
const LATER: &str = "Try again later";

/// One code covers both fatal and passing faults, and reasons are cut at 123 bytes, so these are
/// short fragments of the reason. The first match counts.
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
    (
        "is not found for api",
        Cause::Rejected,
        "The model is unknown or has no Live API: check --model",
    ),
    (
        "not supported for bidi",
        Cause::Rejected,
        "The model is unknown or has no Live API: check --model",
    ),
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
    REASONS
        .iter()
        .find(|(fragment, ..)| reason.contains(fragment))
        .map(|(_, cause, remedy)| (*cause, *remedy))
}

fn quoted(reason: &str) -> String {
    // Cut between words, so that a key that the server echoes is there whole, to be hidden, or not at all.
    let mut length = 0;
    let fits = |word: &&str| {
        length += word.len() + 1;
        length < 300
    };
    let words: Vec<&str> = reason.split_whitespace().take_while(fits).collect();
    if words.is_empty() {
        String::new()
    } else {
        format!(": {}", text::plain(&words.join(" ")))
    }
}

/// The close frame with which Google refuses.
pub(crate) fn refuse(refusal: Refusal) -> Close {
    const INVALID: u16 = 1007;
    const POLICY: u16 = 1008;
    match refusal {
        Refusal::Malformed(why) => Close::new(INVALID, why),
        Refusal::BadFrame(why) => Close::new(1009, why),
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
        Refusal::ResumeRefused => Close::new(1011, "Internal error encountered."),
        Refusal::TimeIsUp => Close::new(
            POLICY,
            "The client did not close the connection after the GoAway signal.",
        ),
    }
}
