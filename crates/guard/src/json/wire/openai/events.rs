//! Reads and makes the wire's events.

use serde_json::{Value, json};

use crate::json::answer;
use crate::json::wire::{items, text};

pub(super) const AUDIO: &str = "response.output_audio.delta";
pub(super) const SPEECH_STARTED: &str = "input_audio_buffer.speech_started";
pub(super) const SPEECH_STOPPED: &str = "input_audio_buffer.speech_stopped";
/// Begins each id that we make up. An error echoes the id of its event.
const OWN_ID: &str = "stoptest_g";

/// Makes events with ids of the guard's. An item's id must be new to a history that is replayed.
#[derive(Default)]
pub(in crate::json) struct Maker {
    made: u64,
}

impl Maker {
    pub(super) fn id(&mut self) -> String {
        self.made += 1;
        format!("{OWN_ID}{}", self.made)
    }

    pub(super) fn event(&mut self, kind: &str, fields: Value) -> Value {
        let mut event = json!({"type": kind, "event_id": self.id()});
        if let (Some(event), Value::Object(fields)) = (event.as_object_mut(), fields) {
            event.extend(fields);
        }
        event
    }

    pub(super) fn output(&mut self, call_id: &str, result: &Value) -> Value {
        let output = match result {
            Value::Null => json!({"result": answer::with_words(result)}).to_string(),
            Value::String(text) => text.clone(),
            _ => result.to_string(),
        };
        self.item(json!({"type": "function_call_output", "call_id": call_id, "output": output}))
    }

    pub(super) fn note(&mut self, text: &str) -> Value {
        let content = json!([{"type": "input_text", "text": text}]);
        self.item(json!({"type": "message", "role": "system", "content": content}))
    }

    fn item(&mut self, mut item: Value) -> Value {
        item["id"] = self.id().into();
        self.event("conversation.item.create", json!({"item": item}))
    }
}

pub(super) fn is_own(id: &Value) -> bool {
    text(id).starts_with(OWN_ID)
}

pub(super) fn kind(event: &Value) -> &str {
    text(&event["type"])
}

pub(super) fn is_speech(event: &Value) -> bool {
    matches!(
        kind(event),
        AUDIO | "response.output_audio_transcript.delta" | "response.output_text.delta"
    )
}

pub(super) fn is_call(item: &Value) -> bool {
    item["type"] == "function_call"
}

pub(super) fn is_output(item: &Value) -> bool {
    item["type"] == "function_call_output"
}

pub(super) fn text_of(item: &Value) -> String {
    let parts = items(&item["content"]).iter();
    let typed = parts.filter(|part| part["type"] == "input_text");
    Vec::from_iter(typed.map(|part| text(&part["text"]))).join(" ")
}
