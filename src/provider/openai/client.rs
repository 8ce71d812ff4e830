//! The client's end of a connection, with the manners that the API needs of it.
//!
//! Nothing but speech draws a reply, and only one response may be active. So a reply that is wanted
//! waits for the floor, is asked for again if the server began one first, and is not asked for at all
//! if a response of the server's own will cover it.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::{Value, json};

use super::format::{Format, Writer};
use super::rejection::{ACTIVE_RESPONSE, NOTHING_TO_CANCEL};
use super::{close, server_events, session, text};
use crate::bounded::keep;
use crate::conversation::failure::Failure;
use crate::conversation::{ClientMessage, Response, Scheduling, ServerMessage};
use crate::net::link::Frame;

/// The ids of our events, by which we know the errors that are ours from a relayed agent's.
const SETUP: &str = "stoptest_setup";
const REPLY: &str = "stoptest_reply";
const CANCEL: &str = "stoptest_cancel";
const MOST_SPOKEN: usize = 64;

#[derive(Clone, Copy, Default, PartialEq)]
enum Floor {
    #[default]
    Free,
    /// The user speaks, and the server will reply to that by itself.
    User,
    Asked,
    Active,
}

/// A message of the model's that has audio.
struct Spoken {
    item_id: String,
    length: Duration,
    /// How much of it was played, if not all.
    heard: Option<Duration>,
    is_truncated: bool,
}

#[derive(Default)]
pub(crate) struct Client {
    /// We have sent a setup. A relay sends none, and has a session as soon as the server does.
    awaits_its_setup: bool,
    microphone: Writer,
    speaker: Format,
    floor: Floor,
    user_speaks: bool,
    wants_a_reply: bool,
    /// Items that we have sent, and that a response which begins now may not have.
    unacknowledged: usize,
    spoken: VecDeque<Spoken>,
    out: Vec<Frame>,
}

impl Client {
    /// What is to be sent now.
    pub(crate) fn take_frames(&mut self) -> Vec<Frame> {
        if matches!(self.floor, Floor::Free | Floor::User) {
            self.truncate();
        }
        if self.floor == Floor::Free && self.wants_a_reply {
            self.wants_a_reply = false;
            self.floor = Floor::Asked;
            self.push(&json!({"type": "response.create", "event_id": REPLY}));
        }
        std::mem::take(&mut self.out)
    }

    fn push(&mut self, event: &Value) {
        self.out.push(Frame::text(event.to_string()));
    }

    pub(crate) fn send(&mut self, message: &ClientMessage) {
        match message {
            ClientMessage::Setup(setup) => {
                self.awaits_its_setup = true;
                let session = session::update(setup);
                self.push(
                    &json!({"type": "session.update", "event_id": SETUP, "session": session}),
                );
            }
            ClientMessage::Audio(pcm) => {
                let audio = self.microphone.write(pcm);
                let before = r#"{"type":"input_audio_buffer.append","audio":""#;
                self.out
                    .push(Frame::text([before, &audio, r#""}"#].concat()));
            }
            ClientMessage::Text(text) => self.say("user", text, true),
            ClientMessage::Content { text, complete } => self.say("system", text, *complete),
            ClientMessage::Responses(all) => all.iter().for_each(|each| self.respond(each)),
            ClientMessage::Unheard(length) => self.note_unheard(*length),
            // Only an agent sends these, and its frames are relayed as they are.
            ClientMessage::AudioEnd
            | ClientMessage::Activity(_)
            | ClientMessage::Reply
            | ClientMessage::CancelReply
            | ClientMessage::Tools(_)
            | ClientMessage::Replay(_) => {}
        }
    }

    fn say(&mut self, role: &str, text: &str, wants_a_reply: bool) {
        if wants_a_reply && matches!(self.floor, Floor::Asked | Floor::Active) {
            self.push(&json!({"type": "response.cancel", "event_id": CANCEL}));
        }
        let content = json!([{"type": "input_text", "text": text}]);
        self.add_item(&json!({"type": "message", "role": role, "content": content}));
        self.wants_a_reply |= wants_a_reply;
    }

    fn respond(&mut self, response: &Response) {
        let (scheduling, _) = response.schedule();
        let output = Value::from(response.result()).to_string();
        self.add_item(
            &json!({"type": "function_call_output", "call_id": response.id, "output": output}),
        );
        self.wants_a_reply |= scheduling != Scheduling::Silent;
    }

    fn add_item(&mut self, item: &Value) {
        self.unacknowledged += 1;
        self.push(&json!({"type": "conversation.item.create", "item": item}));
    }

    fn note_unheard(&mut self, mut unheard: Duration) {
        for spoken in self.spoken.iter_mut().rev() {
            if unheard.is_zero() {
                return;
            }
            let heard = spoken.length.saturating_sub(unheard);
            unheard = unheard.saturating_sub(spoken.length);
            spoken.heard = Some(spoken.heard.map_or(heard, |earlier| earlier.min(heard)));
        }
    }

    /// Not while its response is active: the server would then cut the audio and keep the words.
    fn truncate(&mut self) {
        let mut events = Vec::new();
        for spoken in self.spoken.iter_mut().filter(|spoken| !spoken.is_truncated) {
            let Some(heard) = spoken.heard else { continue };
            spoken.is_truncated = true;
            events.push(json!({
                "type": "conversation.item.truncate",
                "item_id": spoken.item_id,
                "content_index": 0,
                "audio_end_ms": heard.as_millis() as u64,
            }));
        }
        events.iter().for_each(|event| self.push(event));
    }

    pub(crate) fn receive(&mut self, frame: &[u8]) -> Result<Vec<ServerMessage>, Failure> {
        let event: Value =
            serde_json::from_slice(frame).map_err(crate::provider::malformed_by_server)?;
        match text(&event["type"]) {
            kind @ ("session.created" | "session.updated") => {
                let session = &event["session"];
                self.microphone = Writer::new(Format::of(session, "input"));
                self.speaker = Format::of(session, "output");
                let is_set_up = if kind == "session.created" {
                    !self.awaits_its_setup
                } else {
                    std::mem::take(&mut self.awaits_its_setup)
                };
                return Ok(Vec::from_iter(
                    is_set_up.then_some(ServerMessage::SetupComplete),
                ));
            }
            "error" if self.is_our_own_affair(&event["error"])? => return Ok(Vec::new()),
            "conversation.item.added" if is_ours(&event["item"]) => {
                self.unacknowledged = self.unacknowledged.saturating_sub(1);
            }
            kind => self.follow_the_floor(kind),
        }
        let messages = server_events::read(&event, self.speaker)?;
        if let [ServerMessage::Audio(pcm)] = &messages[..] {
            self.note_spoken(text(&event["item_id"]), pcm.length());
        }
        Ok(messages)
    }

    /// Deals with an error, and returns whether that is the end of it.
    fn is_our_own_affair(&mut self, error: &Value) -> Result<bool, Failure> {
        match (text(&error["event_id"]), text(&error["code"])) {
            (CANCEL, NOTHING_TO_CANCEL) => return Ok(true),
            (REPLY, code) => {
                self.wants_a_reply |= code == ACTIVE_RESPONSE;
                if self.floor == Floor::Asked {
                    self.floor = Floor::Free;
                }
                return Ok(code == ACTIVE_RESPONSE);
            }
            _ if self.awaits_its_setup => return Err(close::setup_refused(error)),
            // It may have been an item's.
            _ => self.unacknowledged = 0,
        }
        Ok(false)
    }

    fn follow_the_floor(&mut self, kind: &str) {
        match kind {
            "input_audio_buffer.speech_started" => self.user_speaks = true,
            "input_audio_buffer.speech_stopped" => self.user_speaks = false,
            "response.created" => {
                self.floor = Floor::Active;
                self.wants_a_reply &= self.unacknowledged > 0;
            }
            "response.done" => self.floor = Floor::Free,
            _ => {}
        }
        if self.user_speaks && self.floor == Floor::Free {
            self.floor = Floor::User;
        }
    }

    fn note_spoken(&mut self, item_id: &str, length: Duration) {
        if self
            .spoken
            .back()
            .is_none_or(|last| last.item_id != item_id)
        {
            keep(
                &mut self.spoken,
                Spoken {
                    item_id: item_id.to_owned(),
                    length: Duration::ZERO,
                    heard: None,
                    is_truncated: false,
                },
                MOST_SPOKEN,
            );
        }
        if let Some(last) = self.spoken.back_mut() {
            last.length += length;
        }
    }
}

/// Whether an item is of a kind that we send.
fn is_ours(item: &Value) -> bool {
    item["type"] == "function_call_output" || item["content"][0]["type"] == "input_text"
}
