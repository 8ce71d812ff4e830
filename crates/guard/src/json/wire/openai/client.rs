//! What the app sends to OpenAI.

use serde_json::Value;

use super::events::{is_call, is_output, kind, text_of};
use super::{MOST_REPLAYED, Realtime};
use crate::json::wire::{Context, Frame, RESPONSE_WITHIN, text};
use crate::remember;

impl Realtime {
    pub(super) fn on_apps_frame(&mut self, mut frame: Frame, context: &mut Context) {
        let event = &frame.value;
        let goes_out = match kind(event) {
            "session.update" => {
                self.calls.declare(&event["session"]);
                self.hearing.on_apps_update(&mut frame, context);
                true
            }
            "input_audio_buffer.append" if self.is_connected() => {
                self.hearing.turn_on_transcripts(context);
                true
            }
            "conversation.item.create" => self.lets_item_by(event, context),
            "response.create" => self.lets_create_by(event, context),
            // The app means the speech that it was told to drop, and would hit the note's reply.
            "response.cancel" if self.replies.has_asked_for_a_note() => false,
            "response.cancel" if !self.asides.contains(&event["response_id"]) => {
                self.speaker.discard_withheld(context);
                true
            }
            _ => true,
        };
        if goes_out || context.observes {
            context.send(frame);
        }
    }

    fn lets_item_by(&mut self, creation: &Value, context: &mut Context) -> bool {
        let item = &creation["item"];
        let call_id = text(&item["call_id"]);
        self.drops_a_create_until = None;
        if is_call(item) {
            remember(&mut self.replayed, call_id.into(), MOST_REPLAYED);
        } else if let Some(at) = self.replayed.iter().position(|own| own == call_id) {
            self.replayed.remove(at);
        } else if is_output(item)
            && let Some(exchange) = context.exchanges.with_id(call_id)
        {
            if !exchange.lets_response_by(context.options.answers) {
                self.drops_a_create_until = Some(context.now.saturating_add(RESPONSE_WITHIN));
                return false;
            }
            exchange.sent = Some(Value::Null);
        }
        self.replies.on_item_sent(item);

        let typed = if item["role"] == "user" {
            text_of(item)
        } else {
            String::new()
        };
        if self.is_connected() {
            context.typed(typed);
        } else {
            self.opening_line = typed;
        }
        true
    }

    fn lets_create_by(&mut self, create: &Value, context: &mut Context) -> bool {
        self.calls.declare(&create["response"]);
        if create["response"]["conversation"] == "none" {
            return true;
        }
        // It was no history, since the app asks for a reply to it.
        let opening_line = std::mem::take(&mut self.opening_line);
        if !self.is_connected() {
            context.typed(opening_line);
        }
        let until = self.drops_a_create_until.take();
        let is_for_a_dropped_output = until.is_some_and(|until| context.now < until);
        if is_for_a_dropped_output && create["response"].is_null() {
            return false;
        }
        context.observes || !self.replies.takes_over(create, context.now)
    }
}
