//! OpenAI Realtime, on the session's own socket or on a sideband.

mod calls;
mod client;
mod events;
mod hearing;
mod replies;
mod speaker;

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::Value;

use super::{Context, Frame, Heard, Wire, text};
use crate::json::{Answers, Ticket};
use crate::{Event, remember};
use calls::Calls;
pub(super) use events::Maker;
use events::{AUDIO, is_speech, kind};
use hearing::Hearing;
use replies::{ALREADY_ACTIVE, Replies};
use speaker::Speaker;

/// How long an app has to send its settings and its history, ahead of any note.
const SET_UP_WITHIN: Duration = Duration::from_millis(500);
const MOST_REPLAYED: usize = 1024;
const MOST_ASIDES: usize = 64;

#[derive(Default)]
pub(super) struct Realtime {
    /// None once it is.
    connected_by: Option<Duration>,
    /// The last item that the app sent with its setup, if that is the user's text.
    opening_line: String,
    hearing: Hearing,
    calls: Calls,
    replies: Replies,
    speaker: Speaker,
    /// Calls that the app has replayed into this session with no output. They would stay open.
    replayed: VecDeque<String>,
    /// Responses that the app runs beside the conversation.
    asides: VecDeque<Value>,
    /// An output of the app's did not go out, and nor must its request for a reply.
    drops_a_create_until: Option<Duration>,
}

impl Realtime {
    pub(super) fn new(now: Duration) -> Self {
        Self {
            connected_by: Some(now.saturating_add(SET_UP_WITHIN)),
            ..Self::default()
        }
    }

    fn is_connected(&self) -> bool {
        self.connected_by.is_none()
    }

    fn connect(&mut self, context: &mut Context) {
        if self.connected_by.take().is_some() {
            context.report(Event::Connected { resumed: false });
            self.hearing.turn_on_transcripts(context);
        }
    }

    fn is_aside(&self, event: &Value) -> bool {
        let ids = [&event["response_id"], &event["response"]["id"]];
        ids.iter()
            .any(|id| !id.is_null() && self.asides.contains(id))
    }

    fn on_response_done(&mut self, response: &Value, context: &mut Context) {
        // The guard knows of the cut that its own note makes.
        if response["status"] == "cancelled" && !self.replies.is_overruled() {
            self.speaker.discard_withheld(context);
            context.report(Event::Interrupted);
        } else {
            context.report(Event::GenerationComplete);
        }
        context.report(Event::TurnComplete);
    }

    /// It asks for no reply, since the guard's note does that.
    fn answer_replayed_calls(&mut self, context: &mut Context) {
        self.replayed.retain(|id| {
            let exchange = context.exchanges.with_id(id);
            let Some(answer) = exchange.and_then(|it| it.answer.clone()) else {
                return true;
            };
            let output = context.maker.output(id, &answer);
            context.send(output);
            false
        });
    }

    /// Whether an error is about an event of the guard's, and so none of the app's business.
    fn takes_error(&mut self, error: &Value, context: &mut Context) -> bool {
        let refuses_a_reply =
            error["event_id"] == self.replies.last_asked && error["code"] != ALREADY_ACTIVE;
        if refuses_a_reply || !events::is_own(&error["event_id"]) {
            return false;
        }
        if text(&error["param"]).contains("transcription") {
            self.hearing.log_failure(error, context);
        } else if !matches!(
            text(&error["code"]),
            ALREADY_ACTIVE | "response_cancel_not_active"
        ) {
            context.log(format!("had an event refused by the server: {error}"));
        }
        true
    }
}

impl Wire for Realtime {
    fn hear(&mut self, frame: &mut Frame, context: &mut Context) {
        let event = &frame.value;
        let is_beside = event["response"].get("conversation_id") == Some(&Value::Null);
        if kind(event) == "response.created" && is_beside {
            remember(
                &mut self.asides,
                event["response"]["id"].clone(),
                MOST_ASIDES,
            );
        }
        if self.is_aside(event) {
            return;
        }
        self.speaker.on_event(event, context);
        if kind(event).starts_with("session.") {
            self.calls.declare(&event["session"]);
            self.hearing.on_session(&event["session"]);
        }
        // The app has sent its settings and any history by now.
        if !matches!(kind(event), "session.created" | "error") {
            self.connect(context);
        }
        self.hearing.on_event(event, context);
        self.calls.hear(event, &mut self.replies, context);
        if kind(event) == "response.done" {
            self.on_response_done(&event["response"], context);
        } else if is_speech(event) && !self.replies.is_overruled() {
            context.report(match kind(event) {
                AUDIO => Event::ModelSpoke,
                _ => Event::ModelSaid(text(&event["delta"]).into()),
            });
        }
        self.replies.on_event(event, context.now);
    }

    fn pass_on(&mut self, frame: Frame, context: &mut Context) {
        let event = &frame.value;
        if self.is_aside(event) {
            context.give(frame);
        } else if is_speech(event) && self.replies.is_overruled() {
            self.speaker.discard(event, context);
        } else if kind(event) != "error" || !self.takes_error(&event["error"], context) {
            for frame in self.calls.filter(frame) {
                self.speaker.take(frame, context);
            }
        }
    }

    fn send(&mut self, frame: Frame, context: &mut Context) {
        self.on_apps_frame(frame, context);
    }

    fn respond(&mut self, call: Ticket, context: &mut Context) {
        let Some(exchange) = context.exchanges.claimed_by(call) else {
            return;
        };
        let Some(answer) = exchange.answer.clone() else {
            return;
        };
        exchange.sent = Some(Value::Null);
        let mut ids = vec![exchange.call.id.clone()];
        if context.options.answers == Answers::Guard {
            ids.extend(context.exchanges.take_discarded_repeats(call, context.now));
        }
        for id in ids {
            let output = context.maker.output(&id, &answer);
            self.replies.tell(output, context);
        }
    }

    fn note(&mut self, text: String, context: &mut Context) {
        self.replies.note(text, context.now);
        // From here on the guard is shown no speech but the note's reply.
        context.hear(Heard::NoteLanded);
    }

    fn hold(&mut self) {
        self.speaker.hold();
    }

    fn forget_speech(&mut self, context: &mut Context) {
        self.speaker.discard_withheld(context);
    }

    fn drop_speech(&mut self, context: &mut Context) {
        self.speaker.drop_speech(context);
    }

    fn resume(&mut self, context: &mut Context) {
        self.speaker.resume(context);
    }

    fn advance(&mut self, context: &mut Context) {
        if self.connected_by.is_some_and(|time| time <= context.now) {
            self.connect(context);
        }
        if self.is_connected() && !context.observes {
            self.answer_replayed_calls(context);
        }
        self.replies.make_way_for_notes(context);
        self.speaker.clear_the_server(context);
        if !self.replies.is_active() {
            self.speaker.truncate_unheard(context);
        }
        self.replies.send_what_waits(context);
    }

    fn deadline(&self, now: Duration) -> Option<Duration> {
        let all = self
            .replies
            .deadlines()
            .into_iter()
            .chain([self.connected_by]);
        all.flatten().filter(|time| *time > now).min()
    }

    fn can_resume(&self) -> bool {
        false
    }
}
