//! The emulated server's conversation: its items, and the events that it has yet to send.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::rejection::Rejection;
use super::text;
use crate::bounded::keep;
use crate::net::link::Frame;

const MOST_ITEMS: usize = 1024;

struct Item {
    fields: Value,
    /// Of a message of the model's that has audio.
    audio: Option<Duration>,
}

#[derive(Default)]
pub(super) struct Conversation {
    /// The oldest is forgotten first.
    items: VecDeque<Item>,
    ids: u64,
    pub(super) out: Vec<Frame>,
}

impl Conversation {
    pub(super) fn new_id(&mut self, prefix: &str) -> String {
        // A client may replay an earlier session's items into this one, under their old ids.
        static SESSIONS: AtomicU64 = AtomicU64::new(0);
        if self.ids == 0 {
            self.ids = SESSIONS.fetch_add(1, Ordering::Relaxed) << 32;
        }
        self.ids += 1;
        format!("{prefix}_{:016x}", self.ids)
    }

    pub(super) fn send(&mut self, mut event: Value) {
        event["event_id"] = self.new_id("event").into();
        self.out.push(Frame::text(event.to_string()));
    }

    pub(super) fn last_id(&self) -> Value {
        self.items
            .back()
            .map_or(Value::Null, |item| item.fields["id"].clone())
    }

    pub(super) fn add(&mut self, fields: &Value) {
        let previous = self.last_id();
        self.send(json!({"type": "conversation.item.added", "previous_item_id": previous, "item": fields}));
        keep(
            &mut self.items,
            Item {
                fields: fields.clone(),
                audio: None,
            },
            MOST_ITEMS,
        );
    }

    /// The item that was added has come to be `fields`.
    pub(super) fn finish(&mut self, fields: &Value) {
        let at = self.position(&fields["id"]);
        let before = at.and_then(|at| self.items.get(at.checked_sub(1)?));
        let previous = before.map(|item| item.fields["id"].clone());
        self.send(
            json!({"type": "conversation.item.done", "previous_item_id": previous, "item": fields}),
        );
        if let Some(at) = at {
            self.items[at].fields = fields.clone();
        }
    }

    pub(super) fn add_whole(&mut self, fields: &Value) {
        self.add(fields);
        self.finish(fields);
    }

    fn position(&self, id: &Value) -> Option<usize> {
        self.items.iter().rposition(|item| item.fields["id"] == *id)
    }

    fn find(&self, id: &Value, code: &'static str) -> Result<usize, Rejection> {
        let missing = || Rejection::NoSuchItem(code, text(id).into());
        self.position(id).ok_or_else(missing)
    }

    pub(super) fn add_audio(&mut self, id: &Value, length: Duration) {
        if let Some(at) = self.position(id) {
            *self.items[at].audio.get_or_insert_default() += length;
        }
    }

    pub(super) fn set_transcript(&mut self, id: &Value, transcript: &str) {
        if let Some(at) = self.position(id) {
            self.items[at].fields["content"] =
                json!([{"type": "input_audio", "transcript": transcript}]);
        }
    }

    pub(super) fn truncate(&mut self, event: &Value) -> Result<(), Rejection> {
        let id = &event["item_id"];
        let at = self.find(id, "item_truncate_invalid_item_id")?;
        let wanted_ms = event["audio_end_ms"].as_u64();
        let wanted_ms = wanted_ms.ok_or(Rejection::Missing("audio_end_ms"))?;
        let audio = self.items[at]
            .audio
            .as_mut()
            .ok_or(Rejection::NotTruncatable)?;
        let length_ms = audio.as_millis() as u64;
        if wanted_ms > length_ms {
            return Err(Rejection::TruncatedPastTheEnd {
                length_ms,
                wanted_ms,
            });
        }
        *audio = Duration::from_millis(wanted_ms);
        self.send(json!({
            "type": "conversation.item.truncated",
            "item_id": id,
            "content_index": 0,
            "audio_end_ms": wanted_ms,
        }));
        Ok(())
    }

    pub(super) fn retrieve(&mut self, id: &Value) -> Result<(), Rejection> {
        let item = &self.items[self.find(id, "item_retrieve_invalid_item_id")?].fields;
        self.send(json!({"type": "conversation.item.retrieved", "item": item}));
        Ok(())
    }

    pub(super) fn delete(&mut self, id: &Value) -> Result<(), Rejection> {
        self.items
            .remove(self.find(id, "item_delete_invalid_item_id")?);
        self.send(json!({"type": "conversation.item.deleted", "item_id": id}));
        Ok(())
    }
}
