//! OpenAI's reasons for refusing or ending a connection: what each means, and which the emulator gives.

use serde_json::Value;

use super::text;
use crate::conversation::Refusal;
use crate::conversation::failure::{Cause, Close, Failure};

pub(in crate::provider) const CHECK_KEY: &str = "Check OPENAI_API_KEY";
pub(in crate::provider) const BAD_KEY: u16 = 3000;
/// How many bytes of a server's own words a message quotes.
const LONGEST_QUOTE: usize = 300;

#[derive(Clone, Copy)]
enum Meaning {
    Key,
    NoCredit,
    RateLimit,
    Rejected(&'static str),
    Passing(&'static str),
}

const UNKNOWN_MODEL: Meaning =
    Meaning::Rejected("The model is unknown or has no Realtime API: check --model");
const TIME_IS_UP: Meaning = Meaning::Passing(
    "A session lasts an hour at most, and cannot be resumed: shorten the scenario",
);
const LATER: Meaning = Meaning::Passing("Try again later");

/// Parts of a close reason or of an error's code. One close code covers both fatal and passing faults.
const REASONS: &[(&str, Meaning)] = &[
    ("invalid_api_key", Meaning::Key),
    ("insufficient_quota", Meaning::NoCredit),
    ("rate_limit", Meaning::RateLimit),
    ("invalid_model", UNKNOWN_MODEL),
    ("model_not_found", UNKNOWN_MODEL),
    ("maximum duration", TIME_IS_UP),
    ("session_expired", TIME_IS_UP),
    ("server_error", LATER),
];

impl Meaning {
    fn of(reason: &str) -> Option<Self> {
        let known = REASONS.iter().find(|(part, _)| reason.contains(part));
        known.map(|(_, meaning)| *meaning)
    }

    fn of_error(error: &Value) -> Option<Self> {
        Self::of(text(&error["code"])).or(Self::of(text(&error["type"])))
    }

    fn failure(self, what_happened: &str, quote: &str) -> Failure {
        let (cause, remedy) = match self {
            Self::Key => (Cause::Key, CHECK_KEY),
            Self::NoCredit => (
                Cause::Quota,
                "The credit is used up or billing is off: add credit, then finish with --resume",
            ),
            Self::RateLimit => (
                Cause::Quota,
                "A rate limit was reached: lower --parallel, then finish with --resume",
            ),
            Self::Rejected(remedy) => (Cause::Rejected, remedy),
            Self::Passing(remedy) => (Cause::Passing, remedy),
        };
        let quote = crate::text::shorten(quote.trim().trim_end_matches('.'), LONGEST_QUOTE);
        let colon = if quote.is_empty() { "" } else { ": " };
        Failure {
            is_worth_a_wait: matches!(self, Self::RateLimit),
            ..Failure::new(cause, format!("{what_happened}{colon}{quote}. {remedy}"))
        }
    }
}

pub(in crate::provider) fn closed(close: Close) -> Failure {
    let by_code = match close.code {
        BAD_KEY => Meaning::Key,
        1007..=1009 | 4000..5000 => Meaning::Rejected("Check --model and the scenario's settings"),
        _ => LATER,
    };
    let what = format!("the server closed the connection with {}", close.code);
    let failure = Meaning::of(&close.reason)
        .unwrap_or(by_code)
        .failure(&what, &close.reason);
    Failure {
        close: Some(close),
        ..failure
    }
}

/// The upgrade was answered with this status and body.
pub(in crate::provider) fn refused(status: u16, body: &str) -> Failure {
    let by_status = match status {
        401 | 403 => Meaning::Key,
        429 => Meaning::RateLimit,
        408 | 500.. => LATER,
        _ => Meaning::Rejected("Check --endpoint and --model"),
    };
    let error = &serde_json::from_str::<Value>(body).unwrap_or_default()["error"];
    let what = format!("the server refused the connection with HTTP {status}");
    let meaning = Meaning::of_error(error).unwrap_or(by_status);
    meaning.failure(&what, text(&error["message"]))
}

pub(super) fn setup_refused(error: &Value) -> Failure {
    let otherwise = Meaning::Rejected("Check the scenario's tools and settings");
    let meaning = Meaning::of_error(error).unwrap_or(otherwise);
    meaning.failure("the server refused the session", text(&error["message"]))
}

/// A response that failed for want of quota ends the session. Any other is only a turn with no reply.
pub(super) fn check_failed_response(error: &Value) -> Result<(), Failure> {
    match Meaning::of_error(error) {
        Some(meaning @ (Meaning::NoCredit | Meaning::RateLimit)) => {
            Err(meaning.failure("a response failed", text(&error["message"])))
        }
        _ => Ok(()),
    }
}

/// Most mistakes draw an error, and leave the socket open. These are the rest.
pub(in crate::provider) fn refuse(refusal: &Refusal) -> Close {
    match refusal {
        Refusal::TimeIsUp => {
            Close::new(1001, "Your session hit the maximum duration of 60 minutes.")
        }
        Refusal::BadFrame(why) | Refusal::Malformed(why) => Close::new(1007, why),
        Refusal::BadAudio => Close::new(1007, "The audio is not valid base64."),
        Refusal::TooManyMessages => Close::new(1008, "Too many messages are waiting."),
        _ => Close::new(1011, "server_error"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reported_ending_has_its_cause() {
        for (code, reason, cause, remedy) in [
            (
                3000,
                "invalid_request_error.invalid_api_key",
                Cause::Key,
                "OPENAI_API_KEY",
            ),
            (
                4000,
                "invalid_request_error.invalid_model",
                Cause::Rejected,
                "--model",
            ),
            (4004, "model_not_found", Cause::Rejected, "--model"),
            (
                1013,
                "insufficient_quota.insufficient_quota",
                Cause::Quota,
                "credit",
            ),
            (1013, "", Cause::Passing, "later"),
            (
                1001,
                "Your session hit the maximum duration of 60 minutes.",
                Cause::Passing,
                "hour",
            ),
            (1011, "", Cause::Passing, "later"),
        ] {
            let failure = closed(Close::new(code, reason));
            assert_eq!(failure.cause, cause, "{failure}");
            assert!(failure.message.contains(remedy), "{failure}");
        }
    }

    #[test]
    fn a_rate_limit_is_worth_a_wait_and_used_up_credit_is_not() {
        assert!(refused(429, "").is_worth_a_wait);
        let no_credit = refused(429, r#"{"error": {"code": "insufficient_quota"}}"#);
        assert_eq!(
            (no_credit.cause, no_credit.is_worth_a_wait),
            (Cause::Quota, false)
        );
    }
}
