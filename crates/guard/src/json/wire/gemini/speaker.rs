//! Gives the app the model's speech only when it is fit to play.

use std::collections::VecDeque;

use serde_json::{Map, Value, json};

use super::take;
use crate::json::wire::{Context, Frame, MOST_WITHHELD, items, text};
use crate::remember;

const SPEECH: [&str; 2] = ["modelTurn", "outputTranscription"];
/// The end of a turn stays behind its speech, since frameworks close a reply by it.
const ENDS: [&str; 4] = [
    "generationComplete",
    "turnComplete",
    "turnCompleteReason",
    "interactionStatus",
];

#[derive(Default)]
pub(super) struct Speaker {
    is_held: bool,
    /// The model's part of each `serverContent`.
    withheld: VecDeque<Value>,
    app_has_speech: bool,
}

/// `None` unless `content` holds speech. Audio alone has no words.
pub(super) fn words_in(content: &Value) -> Option<String> {
    let parts = items(&content["modelTurn"]["parts"]);
    let spoken = parts.iter().filter(|part| part["thought"] != true);
    let mut words = text(&content["outputTranscription"]["text"]).to_owned();
    words.extend(spoken.map(|part| text(&part["text"])));
    let has_audio = parts.iter().any(|part| !part["inlineData"].is_null());
    (has_audio || !words.is_empty()).then_some(words)
}

impl Speaker {
    pub(super) fn take(&mut self, mut frame: Frame, context: &mut Context) {
        let content = &frame.value["serverContent"];
        let has_speech = words_in(content).is_some();
        let has_an_end = ENDS.iter().any(|name| !content[name].is_null());
        if self.is_held && (has_speech || has_an_end && !self.withheld.is_empty()) {
            let content = &mut frame.edit()["serverContent"];
            let names = SPEECH.into_iter().chain(ENDS);
            let models = names.filter_map(|name| Some((name.to_owned(), take(content, name)?)));
            remember(
                &mut self.withheld,
                Map::from_iter(models).into(),
                MOST_WITHHELD,
            );
            if *content == json!({}) {
                take(frame.edit(), "serverContent");
            }
        } else {
            self.app_has_speech |= has_speech;
        }
        let was_emptied = frame.text.is_none() && frame.value == json!({});
        if !was_emptied {
            context.give(frame);
        }
    }

    pub(super) fn hold(&mut self) {
        self.is_held = true;
    }

    /// The server has said so, and the app clears its speaker by itself.
    pub(super) fn interrupted(&mut self, context: &mut Context) {
        self.discard_withheld(context);
        self.app_has_speech = false;
    }

    pub(super) fn discard_withheld(&mut self, context: &mut Context) {
        for mut content in self.withheld.drain(..) {
            for name in SPEECH {
                take(&mut content, name);
            }
            if content != json!({}) {
                context.give(json!({"serverContent": content}));
            }
        }
    }

    pub(super) fn drop_speech(&mut self, context: &mut Context) {
        if self.app_has_speech {
            context.give(json!({"serverContent": {"interrupted": true}}));
            context.give(json!({"serverContent": {"turnComplete": true}}));
        }
        self.interrupted(context);
    }

    pub(super) fn resume(&mut self, context: &mut Context) {
        self.is_held = false;
        for content in std::mem::take(&mut self.withheld) {
            self.take(json!({"serverContent": content}).into(), context);
        }
    }
}
