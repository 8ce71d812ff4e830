//! Why a connection failed, what to do about it, and whether to try again.

use std::fmt;

use crate::named::named;
use crate::text;

named! {
    enum Cause {
        Key = "key",
        Quota = "quota",
        /// The server will not take what we asked for.
        Rejected = "rejected",
        /// The resumption handle is no longer good.
        Handle = "handle",
        /// The server or the network had a passing fault.
        Passing = "passing",
        /// The peer broke the protocol.
        Protocol = "protocol",
        /// The user's agent failed.
        App = "app",
        Disk = "disk",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub(crate) cause: Cause,
    /// What happened, and the remedy.
    pub(crate) message: String,
    /// The close frame, where there was one.
    pub(crate) close: Option<(u16, String)>,
}

const NEW_KEY: &str = "Check GEMINI_API_KEY, or make a new key in Google AI Studio";
const BILLING: &str =
    "The quota is used up or billing is off: check the key's plan, then finish with --resume";
const LATER: &str = "Try again later";

/// One code covers both fatal and passing faults, and reasons are cut at 123 bytes, so these are
/// short fragments of the reason. The first match counts.
const REASONS: &[(&str, Cause, &str)] = &[
    ("api key", Cause::Key, NEW_KEY),
    ("unregistered callers", Cause::Key, NEW_KEY),
    ("maximum concurrent", Cause::Passing, "Too many sessions at once: lower --parallel"),
    ("quota", Cause::Quota, BILLING),
    ("billing", Cause::Quota, BILLING),
    ("credits", Cause::Quota, BILLING),
    ("spending cap", Cause::Quota, BILLING),
    ("resource_exhausted", Cause::Quota, BILLING),
    ("resource has been exhausted", Cause::Quota, BILLING),
    ("response modalities", Cause::Rejected, "This model replies in audio only: use --modality audio"),
    ("is not found for api", Cause::Rejected, "The model is unknown or has no Live API: check --model"),
    ("not supported for bidi", Cause::Rejected, "The model is unknown or has no Live API: check --model"),
    (
        "thinking level",
        Cause::Rejected,
        "This model needs a thinking level, which only your own --app can set",
    ),
    ("location is not supported", Cause::Rejected, "The API is not offered in this region: run from another"),
    ("session not found", Cause::Handle, "The session cannot be resumed"),
    ("goaway", Cause::Passing, "The connection reached its time limit: --reconnect resumes it"),
    ("operation is not implemented", Cause::Passing, LATER),
    ("requested entity was not found", Cause::Passing, LATER),
    ("operation was aborted", Cause::Passing, LATER),
];

impl Failure {
    pub(crate) fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), close: None }
    }

    pub(crate) fn closed(code: u16, reason: &str) -> Self {
        let by_code = match code {
            1002 | 1003 | 1007..=1010 => {
                (Cause::Rejected, "Check the model, the tools and the scenario's settings")
            }
            _ => (Cause::Passing, LATER),
        };
        let (cause, remedy) = by_reason(reason).unwrap_or(by_code);
        let message = format!("the server closed the connection ({code}{}). {remedy}", quoted(reason));
        Self { cause, message, close: Some((code, reason.to_owned())) }
    }

    /// The upgrade was answered with something other than 101.
    pub(crate) fn refused(status: u16, body: &str) -> Self {
        let by_status = match status {
            401 | 403 => (Cause::Key, NEW_KEY),
            402 | 429 => (Cause::Quota, BILLING),
            408 | 500.. => (Cause::Passing, LATER),
            _ => (Cause::Rejected, "Check --endpoint"),
        };
        let (cause, remedy) = by_reason(body).unwrap_or(by_status);
        Self::new(
            cause,
            format!("the server refused the WebSocket (HTTP {status}{}). {remedy}", quoted(body)),
        )
    }

    pub(crate) fn malformed(why: String) -> Self {
        Self::new(Cause::Protocol, format!("the server sent a malformed message ({why}). Check --endpoint"))
    }

    pub(crate) fn no_setup() -> Self {
        let seconds = crate::provider::gemini::connect::SETUP_WITHIN.as_secs();
        Self::new(
            Cause::Passing,
            format!("the server did not complete the setup within {seconds} s. {LATER}"),
        )
    }

    /// Whether every further session would fail in the same way.
    pub(crate) fn ends_the_run(&self) -> bool {
        matches!(self.cause, Cause::Key | Cause::Quota | Cause::Disk)
    }

    pub(crate) fn is_worth_retrying(&self) -> bool {
        matches!(self.cause, Cause::Passing | Cause::Handle)
    }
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
    if words.is_empty() { String::new() } else { format!(": {}", text::plain(&words.join(" "))) }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
