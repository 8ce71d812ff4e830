//! Google's close reasons: what each means, and which the emulator gives.

use super::fields::Malformed;
use crate::conversation::failure::{Cause, Close, Failure};
use crate::conversation::{Provider, Refusal};
use crate::text;

const LATER: &str = "Try again later";
const UNKNOWN_MODEL: &str = "The model is unknown or has no Live API: check --model";
const NO_THINKING: &str = "This model takes no thinking level: leave out --thinking-level";
/// How many bytes of a server's own words a message quotes.
const LONGEST_QUOTE: usize = 300;

/// What a refusal means. Most come with their own remedy.
#[derive(Clone, Copy)]
enum Meaning {
    Credential,
    Project,
    /// It may be a limit for each minute, which Google words like any other.
    Quota,
    NoCredit,
    DeadHandle,
    Rejected(&'static str),
    Passing(&'static str),
}

/// One code covers both fatal and passing faults, and reasons are cut at 123 bytes, so these are
/// short fragments of the reason. The first match counts.
const REASONS: &[(&str, Meaning)] = &[
    // First, because these go on to quote a project's name, which may hold any word.
    (
        "publisher model",
        Meaning::Rejected(
            "The model is not served in this location: check GOOGLE_CLOUD_LOCATION and --model",
        ),
    ),
    ("permission denied on resource project", Meaning::Project),
    (
        "invalid resource field value",
        Meaning::Rejected("The model's name is malformed: check --model and GOOGLE_CLOUD_PROJECT"),
    ),
    ("api key", Meaning::Credential),
    ("unregistered callers", Meaning::Credential),
    ("authentication credential", Meaning::Credential),
    (
        "maximum concurrent",
        Meaning::Passing("Too many sessions at once: lower --parallel"),
    ),
    ("credits", Meaning::NoCredit),
    ("spending cap", Meaning::NoCredit),
    // Ahead of "billing", which every reason about a quota also says.
    ("quota", Meaning::Quota),
    ("billing", Meaning::NoCredit),
    ("resource_exhausted", Meaning::Quota),
    ("resource has been exhausted", Meaning::Quota),
    (
        "response modalities",
        Meaning::Rejected("This model replies in audio only: use --modality audio"),
    ),
    ("is not found for api", Meaning::Rejected(UNKNOWN_MODEL)),
    ("not supported for bidi", Meaning::Rejected(UNKNOWN_MODEL)),
    (
        "thinking level must be",
        Meaning::Rejected("This model needs a thinking level: add --thinking-level low"),
    ),
    (
        "thinking level is not supported",
        Meaning::Rejected(NO_THINKING),
    ),
    (
        "thinking_level is not supported",
        Meaning::Rejected(NO_THINKING),
    ),
    (
        "thinking level",
        Meaning::Rejected("This model lacks that level: pick another --thinking-level"),
    ),
    (
        "location is not supported",
        Meaning::Rejected("The API is not offered in this region: run from another"),
    ),
    ("session not found", Meaning::DeadHandle),
    ("session expired", Meaning::DeadHandle),
    ("invalid session handle", Meaning::DeadHandle),
    (
        "goaway",
        Meaning::Passing("The connection reached its time limit: --reconnect resumes it"),
    ),
    ("operation is not implemented", Meaning::Passing(LATER)),
    ("requested entity was not found", Meaning::Passing(LATER)),
    ("operation was aborted", Meaning::Passing(LATER)),
];

impl Meaning {
    fn failure(self, provider: Provider, what_happened: &str) -> Failure {
        let (cause, remedy) = match self {
            Self::Credential => (Cause::Key, check_credential(provider)),
            Self::Project => (
                Cause::Key,
                "Check GOOGLE_CLOUD_PROJECT, and that the account may use Vertex AI there",
            ),
            Self::Quota => (
                Cause::Quota,
                "The quota is used up: check the plan and its billing, then finish with --resume",
            ),
            Self::NoCredit => (
                Cause::Quota,
                "The credit is used up or billing is off: add credit, then finish with --resume",
            ),
            Self::DeadHandle => (Cause::Handle, "The session cannot be resumed"),
            Self::Rejected(remedy) => (Cause::Rejected, remedy),
            Self::Passing(remedy) => (Cause::Passing, remedy),
        };
        Failure {
            is_worth_a_wait: matches!(self, Self::Quota),
            ..Failure::new(cause, format!("{what_happened}. {remedy}"))
        }
    }
}

/// The remedy for a credential that is not taken.
pub(crate) fn check_credential(provider: Provider) -> &'static str {
    match provider {
        Provider::Vertex => {
            "Check GOOGLE_APPLICATION_CREDENTIALS, or in express mode GOOGLE_API_KEY"
        }
        _ => {
            "Check GEMINI_API_KEY (with --target live, GOOGLE_API_KEY beats it), or make a new key in Google AI Studio"
        }
    }
}

/// What a close frame means: by its reason if we know that, and otherwise by its code.
pub(crate) fn closed(provider: Provider, code: u16, reason: &str) -> Failure {
    let by_code = match code {
        1002 | 1003 | 1007..=1010 => {
            Meaning::Rejected("Check the model, the tools and the scenario's settings")
        }
        _ => Meaning::Passing(LATER),
    };
    let what_happened = format!(
        "the server closed the connection ({code}{})",
        quoted(reason)
    );
    Failure {
        close: Some(Close::new(code, reason)),
        ..by_reason(reason)
            .unwrap_or(by_code)
            .failure(provider, &what_happened)
    }
}

/// The upgrade was answered with something other than 101.
pub(crate) fn refused(provider: Provider, status: u16, body: &str) -> Failure {
    let by_status = match status {
        401 | 403 => Meaning::Credential,
        402 => Meaning::NoCredit,
        429 => Meaning::Quota,
        408 | 500.. => Meaning::Passing(LATER),
        _ if provider == Provider::Vertex => {
            Meaning::Rejected("Check GOOGLE_CLOUD_LOCATION and --endpoint")
        }
        _ => Meaning::Rejected("Check --endpoint"),
    };
    let what_happened = format!(
        "the server refused the WebSocket (HTTP {status}{})",
        quoted(body)
    );
    by_reason(body)
        .unwrap_or(by_status)
        .failure(provider, &what_happened)
}

fn by_reason(reason: &str) -> Option<Meaning> {
    let reason = reason.to_lowercase();
    let (_, meaning) = REASONS
        .iter()
        .find(|(fragment, _)| reason.contains(fragment))?;
    Some(*meaning)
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
        Refusal::InputDuringCall => Close::new(
            POLICY,
            "Operation is not implemented, or supported, or enabled.",
        ),
        Refusal::UnknownCall => Close::new(POLICY, "Requested entity was not found."),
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
            (1008, "BidiGenerateContent session expired", Cause::Handle),
            (1008, "Invalid session handle", Cause::Handle),
            (
                1008,
                "Request had invalid authentication credentials. Expected OAuth 2 access token",
                Cause::Key,
            ),
            (1008, "Requested entity was not found", Cause::Passing),
            (
                1011,
                "Deadline expired before operation could complete.",
                Cause::Passing,
            ),
        ] {
            assert_eq!(
                closed(Provider::Gemini, code, reason).cause,
                cause,
                "{reason}"
            );
        }
    }

    #[test]
    fn a_fatal_refusal_names_what_to_change() {
        for (reason, remedy) in [
            ("Thinking level must be specified", "add --thinking-level"),
            (
                "Thinking level is not supported for this model",
                "leave out --thinking-level",
            ),
            (
                "Thinking level MINIMAL is not supported",
                "another --thinking-level",
            ),
            (
                "thinking_level is not supported by this model",
                "leave out --thinking-level",
            ),
            (
                "Publisher Model `projects/billing-7/locations/",
                "GOOGLE_CLOUD_LOCATION",
            ),
            (
                "Permission denied on resource project quota-7.",
                "GOOGLE_CLOUD_PROJECT",
            ),
            ("Invalid resource field value in the request.", "--model"),
            (
                "Request had invalid authentication credentials.",
                "GOOGLE_APPLICATION_CREDENTIALS",
            ),
        ] {
            let failure = closed(Provider::Vertex, 1008, reason);
            assert!(failure.message.contains(remedy), "{failure}");
            assert!(
                !failure.is_worth_retrying() && !failure.is_worth_a_wait,
                "{failure}"
            );
        }
        assert!(
            refused(Provider::Vertex, 404, "")
                .message
                .contains("GOOGLE_CLOUD_LOCATION")
        );
    }
}
