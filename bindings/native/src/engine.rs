//! One conversation's guard.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use stoptest_guard::{Classifier, Config, English, Guard};

use crate::ending::Receipt;
use crate::input::{Input, Reading};
use crate::output::Output;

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
    /// The host reads the user, in answer to `classify` actions.
    #[serde(default)]
    own_classifier: bool,
}

fn duration(name: &str, seconds: f64) -> Result<Duration, Mistake> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| Mistake(format!("{name} must be 0 or more seconds, not {seconds}")))
}

pub(crate) struct Engine(Guard<Receipt>);

impl Engine {
    pub(crate) fn new(settings: &str) -> Result<Self, Mistake> {
        let settings: Settings = serde_json::from_str(settings)?;
        let mut config = Config::default();
        config.withhold = true;
        config.undo_window = config.round_trip * 2;
        if let Some(seconds) = settings.grace {
            config.grace = duration("the grace", seconds)?;
        }
        if let Some(seconds) = settings.transcript_timeout {
            config.transcript_timeout = duration("the transcript timeout", seconds)?;
        }
        if let Some(seconds) = settings.classifier_timeout {
            config.classifier_timeout = duration("the classifier timeout", seconds)?;
        }
        Ok(Self(if settings.own_classifier {
            Guard::with_slow_classifier(config)
        } else {
            Guard::new(config)
        }))
    }

    /// Returns `{"actions": […], "deadline": seconds or null}`.
    pub(crate) fn handle(&mut self, now: f64, input: &str) -> Result<String, Mistake> {
        let now = duration("the time", now)?;
        let input: Input = serde_json::from_str(input)?;
        let mut actions = Vec::new();
        for event in input.events(&self.0) {
            let each = self.0.handle(now, event).into_iter();
            actions.extend(each.filter_map(Output::of));
        }
        // Rounded up, so that a tick at just this time is not early.
        let deadline = self.0.deadline().map(|time| {
            let micros = time.as_nanos().div_ceil(1000);
            micros as f64 / 1e6
        });
        Ok(json!({"actions": actions, "deadline": deadline, "idle": self.0.is_idle()}).to_string())
    }
}

/// The name of what [`English`] makes of an utterance, as JSON.
pub(crate) fn english(utterance: &str, subject: &str) -> String {
    json!(Reading::of(English.classify(utterance, subject))).to_string()
}
