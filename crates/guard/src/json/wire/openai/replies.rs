//! Gets the model to reply to what it is told, although the server runs one response at a time.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::{Value, json};

use super::events::{self, SPEECH_STARTED, SPEECH_STOPPED, is_call, kind};
use crate::json::wire::{Context, RESPONSE_WITHIN, text};
use crate::remember;

/// For the server to begin its own response to the user.
const OWN_RESPONSE_WITHIN: Duration = Duration::from_secs(1);
/// Before we ask again, when a response that we know nothing of was in the way.
const RETRY_AFTER: Duration = Duration::from_millis(250);
const MOST_WAITING: usize = 64;
pub(super) const ALREADY_ACTIVE: &str = "conversation_already_has_active_response";

struct Response {
    id: Value,
    is_cancelled: bool,
    /// It has begun a call, which a cancellation would cut.
    is_calling: bool,
}

/// A `response.create` that the server has yet to answer.
struct Request {
    event_id: Value,
    is_for_a_note: bool,
}

#[derive(Default)]
pub(super) struct Replies {
    active: Option<Response>,
    asked: Option<Request>,
    /// The id of our last `response.create`, which may have stood for the app's too.
    pub(super) last_asked: Value,
    is_owed: bool,
    user_is_speaking: bool,
    paused_until: Option<Duration>,
    notes: VecDeque<String>,
    /// Until then a reply waits for an output that the app is about to send, so as to cover that too.
    goes_at: Option<Duration>,
    /// A response that begins before the server has confirmed an item knows nothing of it.
    unconfirmed: VecDeque<String>,
}

impl Replies {
    // From the guard.

    /// Sends an item now, and has the model reply as soon as it can.
    pub(super) fn tell(&mut self, creation: Value, context: &mut Context) {
        self.on_item_sent(&creation["item"]);
        context.send(creation);
        self.is_owed = true;
    }

    pub(super) fn note(&mut self, text: String, now: Duration) {
        remember(&mut self.notes, text, MOST_WAITING);
        self.goes_at = Some(now.saturating_add(RESPONSE_WITHIN));
    }

    /// Whether what the model says now is to give way to a note.
    pub(super) fn is_overruled(&self) -> bool {
        !self.notes.is_empty()
    }

    pub(super) fn is_active(&self) -> bool {
        self.active.is_some()
    }

    pub(super) fn has_asked_for_a_note(&self) -> bool {
        self.asked.as_ref().is_some_and(|it| it.is_for_a_note)
    }

    // From the app.

    pub(super) fn on_item_sent(&mut self, item: &Value) {
        let mark = mark_of(item);
        if !mark.is_empty() {
            remember(&mut self.unconfirmed, mark, MOST_WAITING);
        }
    }

    /// A plain `response.create` is merged with ours. One with options goes out as it is.
    pub(super) fn takes_over(&mut self, create: &Value, now: Duration) -> bool {
        self.paused_until = None;
        let options = create["response"].as_object();
        if options.is_none_or(|options| options.values().all(Value::is_null)) {
            self.is_owed = true;
            self.goes_at = Some(now.saturating_add(RESPONSE_WITHIN));
            return true;
        }
        self.asked.get_or_insert(Request {
            event_id: create["event_id"].clone(),
            is_for_a_note: false,
        });
        false
    }

    // From the server.

    pub(super) fn on_event(&mut self, event: &Value, now: Duration) {
        match kind(event) {
            SPEECH_STARTED => self.user_is_speaking = true,
            SPEECH_STOPPED | "input_audio_buffer.cleared" if self.user_is_speaking => {
                self.user_is_speaking = false;
                self.paused_until = Some(now.saturating_add(OWN_RESPONSE_WITHIN));
            }
            "conversation.item.added" => {
                let mark = mark_of(&event["item"]);
                if let Some(at) = self.unconfirmed.iter().position(|own| *own == mark) {
                    self.unconfirmed.remove(at);
                }
            }
            "response.created" => self.on_created(event["response"]["id"].clone()),
            "response.output_item.added" => {
                if let Some(active) = &mut self.active {
                    active.is_calling |= is_call(&event["item"]);
                }
            }
            "response.done" => drop(self.active.take_if(|it| it.id == event["response"]["id"])),
            "error" => self.on_error(&event["error"], now),
            _ => {}
        }
    }

    fn on_created(&mut self, id: Value) {
        self.active = Some(Response {
            id,
            is_cancelled: false,
            is_calling: false,
        });
        self.asked = None;
        self.is_owed &= !self.unconfirmed.is_empty();
        self.paused_until = None;
    }

    fn on_error(&mut self, error: &Value, now: Duration) {
        let cause = &error["event_id"];
        self.asked.take_if(|asked| asked.event_id == *cause);
        if error["code"] == ALREADY_ACTIVE && events::is_own(cause) {
            self.is_owed = true;
            self.paused_until = Some(now.saturating_add(RETRY_AFTER));
        }
    }

    // What goes out.

    pub(super) fn make_way_for_notes(&mut self, context: &mut Context) {
        if let Some(active) = &mut self.active
            && !self.notes.is_empty()
            && !active.is_cancelled
            && !active.is_calling
        {
            active.is_cancelled = true;
            let fields = json!({"response_id": active.id});
            let cancel = context.maker.event("response.cancel", fields);
            context.send(cancel);
        }
    }

    pub(super) fn send_what_waits(&mut self, context: &mut Context) {
        let awaits_an_output =
            self.goes_at.is_some_and(|at| context.now < at) && context.expects_a_response();
        if self.active.is_some() || self.asked.is_some() || awaits_an_output {
            return;
        }
        let is_for_a_note = self.is_overruled();
        self.goes_at = None;
        while let Some(note) = self.notes.pop_front() {
            let creation = context.maker.note(&note);
            self.tell(creation, context);
        }
        let is_paused = self.paused_until.is_some_and(|until| context.now < until);
        if self.is_owed && !self.user_is_speaking && !is_paused {
            self.is_owed = false;
            self.unconfirmed.clear();
            let create = context.maker.event("response.create", json!({}));
            self.last_asked = create["event_id"].clone();
            self.asked = Some(Request {
                event_id: create["event_id"].clone(),
                is_for_a_note,
            });
            context.send(create);
        }
    }

    pub(super) fn deadlines(&self) -> [Option<Duration>; 2] {
        [self.goes_at, self.paused_until.filter(|_| self.is_owed)]
    }
}

/// By what an item that a client sent is known when the server confirms it.
fn mark_of(item: &Value) -> String {
    if events::is_output(item) {
        text(&item["call_id"]).into()
    } else {
        events::text_of(item)
    }
}
