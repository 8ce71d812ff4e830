//! One conversation's guard.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use stoptest_guard::json::{Conversation, Output};
use stoptest_guard::{Classifier, Config, English};

/// A bad argument, in words for the host's exception.
#[derive(Debug)]
pub(crate) struct Mistake(pub(crate) String);

impl From<serde_json::Error> for Mistake {
    fn from(error: serde_json::Error) -> Self {
        // Its line and column are those of text that the user never saw.
        let message = error.to_string();
        let (what, _) = message.rsplit_once(" at line ").unwrap_or((&message, ""));
        Self(what.to_owned())
    }
}

/// Times are in seconds.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    grace: Option<f64>,
    transcript_timeout: Option<f64>,
    classifier_timeout: Option<f64>,
    own_classifier: bool,
    observe: bool,
}

fn duration(name: &str, seconds: f64) -> Result<Duration, Mistake> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| Mistake(format!("{name} must be 0 or more seconds, not {seconds}")))
}

pub(crate) struct Engine(Conversation);

impl Engine {
    pub(crate) fn new(settings: &str) -> Result<Self, Mistake> {
        let settings: Settings = serde_json::from_str(settings)?;
        let mut config = Config::default();
        if let Some(seconds) = settings.grace {
            config.grace = duration("the grace", seconds)?;
        }
        if let Some(seconds) = settings.transcript_timeout {
            config.transcript_timeout = duration("the transcript timeout", seconds)?;
        }
        if let Some(seconds) = settings.classifier_timeout {
            config.classifier_timeout = duration("the classifier timeout", seconds)?;
        }
        let conversation = if settings.own_classifier {
            Conversation::with_own_classifier(config)
        } else {
            Conversation::new(config)
        };
        Ok(Self(if settings.observe {
            conversation.observing()
        } else {
            conversation
        }))
    }

    pub(crate) fn handle(&mut self, now: f64, input: &str) -> Result<String, Mistake> {
        #[derive(Serialize)]
        struct Answer {
            outputs: Vec<Output>,
            /// In seconds, rounded up, so that a tick at just this time is not early.
            deadline: Option<f64>,
        }
        let now = duration("the time", now)?;
        let outputs = self.0.handle(now, serde_json::from_str(input)?);
        let micros = self.0.deadline().map(|time| time.as_nanos().div_ceil(1000));
        let deadline = micros.map(|micros| micros as f64 / 1e6);
        Ok(serde_json::to_string(&Answer { outputs, deadline })?)
    }
}

/// The name of what [`English`] makes of an utterance, as JSON.
pub(crate) fn english(utterance: &str, subject: &str) -> String {
    serde_json::json!(English.classify(utterance, subject)).to_string()
}
