//! One response of the emulated server, as events in the order of the recordings.

use std::time::Duration;

use serde_json::{Value, json};

use super::items::Conversation;
use super::session::Session;
use super::text;
use crate::conversation::{Call, Usage};

const ARGUMENTS: &str = "function_call_arguments.delta";
/// As recorded.
const TOKEN_LIMIT: u64 = 15_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cancelled {
    BySpeech,
    ByClient,
}

/// An item that has been added and is not done.
struct Open {
    index: usize,
    /// The words or the arguments so far.
    text: String,
}

pub(super) struct Response {
    /// As `response.created` gave it.
    fields: Value,
    is_text: bool,
    output: Vec<Value>,
    message: Option<Open>,
    call: Option<Open>,
    pub(super) cancelled: Option<Cancelled>,
}

impl Response {
    pub(super) fn begin(session: &Session, metadata: &Value, to: &mut Conversation) -> Self {
        let voice = &session.0["audio"]["output"];
        let fields = json!({
            "object": "realtime.response",
            "id": to.new_id("resp"),
            "status": "in_progress",
            "status_details": null,
            "output": [],
            "conversation_id": "conv_emulated",
            "output_modalities": session.0["output_modalities"],
            "max_output_tokens": "inf",
            "audio": {"output": {"format": voice["format"], "voice": voice["voice"]}},
            "usage": null,
            "metadata": metadata,
        });
        to.send(json!({"type": "response.created", "response": fields}));
        Self {
            fields,
            is_text: session.replies_in_text(),
            output: Vec::new(),
            message: None,
            call: None,
            cancelled: None,
        }
    }

    pub(super) fn id(&self) -> &str {
        text(&self.fields["id"])
    }

    /// Sends an event about the item at `index`, with `fields` besides.
    fn send(&self, kind: &str, index: usize, mut fields: Value, to: &mut Conversation) {
        fields["type"] = format!("response.{kind}").into();
        fields["response_id"] = self.id().into();
        fields["output_index"] = index.into();
        let item = &self.output[index];
        if kind.starts_with("output_item") {
            fields["item"] = item.clone();
            return to.send(fields);
        }
        fields["item_id"] = item["id"].clone();
        match item.get("call_id") {
            Some(call_id) => fields["call_id"] = call_id.clone(),
            None => fields["content_index"] = 0.into(),
        }
        to.send(fields);
    }

    fn add_item(&mut self, mut item: Value, to: &mut Conversation) -> Open {
        item["id"] = to.new_id("item").into();
        item["status"] = "in_progress".into();
        let index = self.output.len();
        self.output.push(item);
        self.send("output_item.added", index, json!({}), to);
        to.add(&self.output[index]);
        let text = String::new();
        Open { index, text }
    }

    fn finish_item(&mut self, index: usize, to: &mut Conversation) {
        let status = if self.cancelled.is_some() {
            "incomplete"
        } else {
            "completed"
        };
        self.output[index]["status"] = status.into();
        to.finish(&self.output[index]);
        self.send("output_item.done", index, json!({}), to);
    }

    // The model's words.

    /// The part of a message that has these words.
    fn part(&self, prefix: &str, words: &str) -> Value {
        if self.is_text {
            json!({"type": format!("{prefix}text"), "text": words})
        } else {
            json!({"type": format!("{prefix}audio"), "transcript": words})
        }
    }

    /// `calls_next`: the words only announce a call.
    pub(super) fn open_message(&mut self, calls_next: bool, to: &mut Conversation) -> usize {
        if let Some(open) = &self.message {
            return open.index;
        }
        let phase = if calls_next {
            "commentary"
        } else {
            "final_answer"
        };
        let item = json!({"type": "message", "role": "assistant", "content": [], "phase": phase});
        let open = self.add_item(item, to);
        let index = open.index;
        self.message = Some(open);
        let part = json!({"part": self.part("", "")});
        self.send("content_part.added", index, part, to);
        index
    }

    pub(super) fn say(&mut self, words: &str, to: &mut Conversation) {
        let index = self.open_message(false, to);
        let kind = if self.is_text {
            "output_text.delta"
        } else {
            "output_audio_transcript.delta"
        };
        self.send(kind, index, json!({"delta": words}), to);
        if let Some(open) = &mut self.message {
            open.text += words;
        }
    }

    pub(super) fn play(&mut self, base64: String, length: Duration, to: &mut Conversation) {
        if !self.is_text {
            let index = self.open_message(false, to);
            self.send("output_audio.delta", index, json!({"delta": base64}), to);
            to.add_audio(&self.output[index]["id"], length);
        }
    }

    fn close_message(&mut self, to: &mut Conversation) {
        let Some(Open { index, text }) = self.message.take() else {
            return;
        };
        if self.is_text {
            self.send("output_text.done", index, json!({"text": text}), to);
        } else {
            self.send("output_audio.done", index, json!({}), to);
            let words = json!({"transcript": text});
            self.send("output_audio_transcript.done", index, words, to);
        }
        let part = json!({"part": self.part("", &text)});
        self.send("content_part.done", index, part, to);
        self.output[index]["content"] = json!([self.part("output_", &text)]);
        self.finish_item(index, to);
    }

    // Its calls.

    /// Sends the first half of the arguments.
    pub(super) fn begin_call(&mut self, call: &Call, to: &mut Conversation) {
        let item = json!({"type": "function_call", "name": call.name, "call_id": call.id, "arguments": ""});
        let mut open = self.add_item(item, to);
        open.text = arguments(call);
        open.text
            .truncate(open.text.floor_char_boundary(open.text.len() / 2));
        self.send(ARGUMENTS, open.index, json!({"delta": open.text}), to);
        self.call = Some(open);
    }

    pub(super) fn finish_call(&mut self, call: &Call, to: &mut Conversation) {
        // Another may come in the middle of the one that was begun.
        let other = self
            .call
            .take_if(|open| self.output[open.index]["call_id"] != call.id);
        if self.call.is_none() {
            self.begin_call(call, to);
        }
        if let Some(mut open) = std::mem::replace(&mut self.call, other) {
            let whole = arguments(call);
            let rest = whole.strip_prefix(&open.text).unwrap_or_default();
            self.send(ARGUMENTS, open.index, json!({"delta": rest}), to);
            open.text = whole;
            self.close_call(open, to);
        }
    }

    fn close_call(&mut self, Open { index, text }: Open, to: &mut Conversation) {
        self.close_message(to);
        let fields = json!({"name": self.output[index]["name"], "arguments": text});
        self.send("function_call_arguments.done", index, fields, to);
        self.output[index]["arguments"] = text.into();
        self.finish_item(index, to);
    }

    // Its end.

    /// Ends whatever is open, as far as it has come.
    pub(super) fn close_items(&mut self, to: &mut Conversation) {
        self.close_message(to);
        if let Some(open) = self.call.take() {
            self.close_call(open, to);
        }
    }

    pub(super) fn end(mut self, usage: &Usage, to: &mut Conversation) {
        self.close_items(to);
        let mut fields = self.fields;
        fields["status"] = "completed".into();
        if let Some(cancelled) = self.cancelled {
            let reason = match cancelled {
                Cancelled::BySpeech => "turn_detected",
                Cancelled::ByClient => "client_cancelled",
            };
            fields["status"] = "cancelled".into();
            fields["status_details"] = json!({"type": "cancelled", "reason": reason});
        }
        fields["output"] = self.output.into();
        fields["usage"] = json!({
            "total_tokens": usage.total,
            "input_tokens": usage.prompt,
            "output_tokens": usage.response,
            "input_token_details": {
                "text_tokens": usage.prompt,
                "audio_tokens": 0,
                "image_tokens": 0,
                "cached_tokens": 0,
                "cached_tokens_details": {"text_tokens": 0, "audio_tokens": 0, "image_tokens": 0},
            },
            "output_token_details": {"text_tokens": 0, "audio_tokens": usage.response},
        });
        to.send(json!({"type": "response.done", "response": fields}));
        to.send(json!({"type": "rate_limits.updated", "rate_limits": [{
            "name": "tokens",
            "limit": TOKEN_LIMIT,
            "remaining": TOKEN_LIMIT.saturating_sub(usage.total),
            "reset_seconds": 0.004,
        }]}));
    }
}

fn arguments(call: &Call) -> String {
    Value::from(call.args.clone()).to_string()
}
