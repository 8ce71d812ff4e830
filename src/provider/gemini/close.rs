//! Google's close reasons: what each means, and which the emulator gives.

use super::fields::Malformed;
use crate::conversation::failure::{Close, Failure};
use crate::conversation::{Provider, Refusal};
use crate::provider::refusal::Meaning::{self, *};
use crate::provider::refusal::{LATER, Reasons};

const NOT_HERE: &str =
    "The model is not served in this location: check GOOGLE_CLOUD_LOCATION and --model";
const PROJECT: &str = "Check GOOGLE_CLOUD_PROJECT, and that the account may use Vertex AI there";
const MALFORMED: &str = "The model's name is malformed: check --model and GOOGLE_CLOUD_PROJECT";
const CROWDED: &str = "Too many sessions at once: lower --parallel";
/// Google words a limit for each minute like any other.
const QUOTA: &str =
    "The quota is used up: check the plan and its billing, then finish with --resume";
const AUDIO_ONLY: &str = "This model replies in audio only: use --modality audio";
const UNKNOWN: &str = "The model is unknown or has no Live API: check --model";
const THINKS: &str = "This model needs a thinking level: add --thinking-level low";
const NO_LEVEL: &str = "This model takes no thinking level: leave out --thinking-level";
const OTHER_LEVEL: &str = "This model lacks that level: pick another --thinking-level";
const REGION: &str = "The API is not offered in this region: run from another";
const TIME_IS_UP: &str = "The connection reached its time limit: --reconnect resumes it";

/// One code covers both fatal and passing faults, and reasons are cut at 123 bytes.
fn by_reason(provider: Provider, reason: &str) -> Option<Meaning> {
    let key = Key(check_credential(provider));
    let known: &Reasons = &[
        // First, because these go on to quote a project's name, which may hold any word.
        ("publisher model", Rejected(NOT_HERE)),
        ("permission denied on resource project", Key(PROJECT)),
        ("invalid resource field value", Rejected(MALFORMED)),
        ("api key|unregistered callers", key),
        ("authentication credential", key),
        ("maximum concurrent", Passing(CROWDED)),
        ("credits|spending cap", NoCredit),
        // Ahead of "billing", which every reason about a quota also says.
        ("quota", Quota(QUOTA)),
        ("billing", NoCredit),
        ("resource_exhausted|has been exhausted", Quota(QUOTA)),
        ("response modalities", Rejected(AUDIO_ONLY)),
        ("is not found for api", Rejected(UNKNOWN)),
        ("not supported for bidi", Rejected(UNKNOWN)),
        ("thinking level must be", Rejected(THINKS)),
        ("level is not supported", Rejected(NO_LEVEL)),
        ("thinking level", Rejected(OTHER_LEVEL)),
        ("location is not supported", Rejected(REGION)),
        ("session not found|session expired", DeadHandle),
        ("invalid session handle", DeadHandle),
        ("goaway", Passing(TIME_IS_UP)),
        ("operation is not implemented|operation was aborted", LATER),
        ("requested entity was not found", LATER),
    ];
    Meaning::of(reason, known)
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
pub(crate) fn closed(provider: Provider, close: Close) -> Failure {
    let by_code = match close.code {
        1002 | 1003 | 1007..=1010 => {
            Rejected("Check the model, the tools and the scenario's settings")
        }
        _ => LATER,
    };
    let meaning = by_reason(provider, &close.reason);
    meaning.unwrap_or(by_code).closed(close)
}

pub(crate) fn refused(provider: Provider, status: u16, body: &str) -> Failure {
    let by_status = match status {
        401 | 403 => Key(check_credential(provider)),
        402 => NoCredit,
        429 => Quota(QUOTA),
        408 | 500.. => LATER,
        _ if provider == Provider::Vertex => Rejected("Check GOOGLE_CLOUD_LOCATION and --endpoint"),
        _ => Rejected("Check --endpoint"),
    };
    let meaning = by_reason(provider, body);
    meaning.unwrap_or(by_status).refused(status, body)
}

/// The refusal of a client's frame, in Google's words.
pub(crate) fn malformed(why: Malformed) -> Refusal {
    Refusal::Malformed(format!("Invalid JSON payload received. {why}"))
}

/// The close frame with which Google refuses.
pub(crate) fn refuse(refusal: Refusal) -> Close {
    let code = match refusal {
        Refusal::BadFrame(_) => 1009,
        Refusal::ResumeRefused => 1011,
        Refusal::TooManyMessages | Refusal::UnknownHandle | Refusal::TimeIsUp => 1008,
        Refusal::InputDuringCall | Refusal::UnknownCall => 1008,
        _ => 1007,
    };
    let reason = match &refusal {
        Refusal::Malformed(why) | Refusal::BadFrame(why) => why,
        Refusal::NoSetup => {
            "Request contains an invalid argument. The first message must be setup."
        }
        Refusal::SecondSetup => "Request contains an invalid argument.",
        Refusal::TextModality { model } => &format!(
            "The requested combination of response modalities (TEXT) is not supported by the model. models/{model}"
        ),
        Refusal::ManualActivity => {
            "Explicit activity control is not supported when automatic activity detection is enabled."
        }
        Refusal::BadAudio => "Invalid value at 'realtime_input.audio.data': not base64.",
        Refusal::TooManyMessages => "Too many messages are waiting for a reply.",
        Refusal::UnknownHandle => "BidiGenerateContent session not found or expired",
        Refusal::ResumeRefused => "Internal error encountered.",
        Refusal::InputDuringCall => "Operation is not implemented, or supported, or enabled.",
        Refusal::UnknownCall => "Requested entity was not found.",
        Refusal::TimeIsUp => "The client did not close the connection after the GoAway signal.",
    };
    Close::new(code, reason)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::rows;

    #[test]
    fn a_close_is_read_by_its_reason_first() {
        let table = "
            key      | 1007 | API key expired. Please renew the API key.
            key      | 1008 | Your API key was reported as leaked.
            key      | 1008 | Method doesn't allow unregistered callers
            key      | 1008 | Request had invalid authentication credentials. Expected OAuth 2 access token
            quota    | 1011 | You exceeded your current quota, please check your plan and billing details
            rejected | 1007 | Request contains an invalid argument.
            handle   | 1008 | BidiGenerateContent session not found or expired
            handle   | 1008 | BidiGenerateContent session expired
            handle   | 1008 | Invalid session handle
            passing  | 1011 | generic::resource_exhausted: RESOURCE_EXHAUSTED: Maximum concurrent se
            passing  | 1008 | Requested entity was not found
            passing  | 1011 | Deadline expired before operation could complete.";
        for [cause, code, reason] in rows(table) {
            let failure = closed(Provider::Gemini, Close::new(code.parse().unwrap(), reason));
            assert_eq!(failure.cause.name(), cause, "{reason}");
        }
    }

    #[test]
    fn a_fatal_refusal_names_what_to_change() {
        let table = "
            Thinking level must be specified                | add --thinking-level
            Thinking level is not supported for this model  | leave out --thinking-level
            Thinking level MINIMAL is not supported         | another --thinking-level
            thinking_level is not supported by this model   | leave out --thinking-level
            Publisher Model `projects/billing-7/locations/  | GOOGLE_CLOUD_LOCATION
            Permission denied on resource project quota-7.  | GOOGLE_CLOUD_PROJECT
            Invalid resource field value in the request.    | --model
            Request had invalid authentication credentials. | GOOGLE_APPLICATION_CREDENTIALS";
        for [reason, remedy] in rows(table) {
            let failure = closed(Provider::Vertex, Close::new(1008, reason));
            assert!(failure.message.contains(remedy), "{failure}");
            assert!(!failure.is_worth_retrying() && !failure.is_worth_a_wait);
        }
        let no_such_host = refused(Provider::Vertex, 404, "").message;
        assert!(no_such_host.contains("GOOGLE_CLOUD_LOCATION"));
    }
}
