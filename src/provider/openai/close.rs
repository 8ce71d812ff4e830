//! OpenAI's reasons for refusing or ending a connection: what each means, and which the emulator gives.

use serde_json::Value;

use super::text;
use crate::conversation::Refusal;
use crate::conversation::failure::{Close, Failure};
use crate::provider::refusal::Meaning::{self, *};
use crate::provider::refusal::{LATER, Reasons, quoted};

pub(in crate::provider) const CHECK_KEY: &str = "Check OPENAI_API_KEY";
pub(in crate::provider) const BAD_KEY: u16 = 3000;

const RATE_LIMIT: &str = "A rate limit was reached: lower --parallel, then finish with --resume";
const UNKNOWN: &str = "The model is unknown or has no Realtime API: check --model";
const TIME_IS_UP: &str =
    "A session lasts an hour at most, and cannot be resumed: shorten the scenario";

/// Parts of a close reason or of an error's code. One close code covers both fatal and passing faults.
const REASONS: &Reasons = &[
    ("invalid_api_key", Key(CHECK_KEY)),
    ("insufficient_quota", NoCredit),
    ("rate_limit", Quota(RATE_LIMIT)),
    ("invalid_model|model_not_found", Rejected(UNKNOWN)),
    ("maximum duration|session_expired", Passing(TIME_IS_UP)),
    ("server_error", LATER),
];

fn by_error(error: &Value) -> Option<Meaning> {
    let by = |field| Meaning::of(text(&error[field]), REASONS);
    by("code").or(by("type"))
}

fn failure(meaning: Meaning, what_happened: &str, error: &Value) -> Failure {
    let words = quoted(text(&error["message"]).trim_end_matches('.'));
    meaning.failure(&format!("{what_happened}{words}"))
}

pub(in crate::provider) fn closed(close: Close) -> Failure {
    let by_code = match close.code {
        BAD_KEY => Key(CHECK_KEY),
        1007..=1009 | 4000..5000 => Rejected("Check --model and the scenario's settings"),
        _ => LATER,
    };
    let meaning = Meaning::of(&close.reason, REASONS);
    meaning.unwrap_or(by_code).closed(close)
}

pub(in crate::provider) fn refused(status: u16, body: &str) -> Failure {
    let by_status = match status {
        401 | 403 => Key(CHECK_KEY),
        429 => Quota(RATE_LIMIT),
        408 | 500.. => LATER,
        _ => Rejected("Check --endpoint and --model"),
    };
    let error = &serde_json::from_str::<Value>(body).unwrap_or_default()["error"];
    let meaning = by_error(error).unwrap_or(by_status);
    meaning.refused(status, text(&error["message"]))
}

pub(super) fn setup_refused(error: &Value) -> Failure {
    let meaning = by_error(error).unwrap_or(Rejected("Check the scenario's tools and settings"));
    failure(meaning, "the server refused the session", error)
}

/// A response that failed for want of quota ends the session. Any other is only a turn with no reply.
pub(super) fn check_failed_response(error: &Value) -> Result<(), Failure> {
    match by_error(error) {
        Some(meaning @ (NoCredit | Quota(_))) => Err(failure(meaning, "a response failed", error)),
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
    use crate::tests::rows;

    #[test]
    fn each_reported_ending_has_its_cause() {
        let table = "
            3000 | invalid_request_error.invalid_api_key                | key      | OPENAI_API_KEY
            4000 | invalid_request_error.invalid_model                  | rejected | --model
            4004 | model_not_found                                      | rejected | --model
            1013 | insufficient_quota.insufficient_quota                | quota    | credit
            1013 |                                                      | passing  | later
            1001 | Your session hit the maximum duration of 60 minutes. | passing  | hour
            1011 |                                                      | passing  | later";
        for [code, reason, cause, remedy] in rows(table) {
            let failure = closed(Close::new(code.parse().unwrap(), reason));
            assert_eq!(failure.cause.name(), cause, "{failure}");
            assert!(failure.message.contains(remedy), "{failure}");
        }
    }

    #[test]
    fn a_rate_limit_is_worth_a_wait_and_used_up_credit_is_not() {
        assert!(refused(429, "").is_worth_a_wait);
        let no_credit = refused(429, r#"{"error": {"code": "insufficient_quota"}}"#);
        assert!(no_credit.ends_the_run() && !no_credit.is_worth_a_wait);
    }
}
