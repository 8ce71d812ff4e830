//! The emulator's end of a connection. It keeps the books that the wire asks for, turns down what
//! the API would, and leaves the rest to the model.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::{Value, json};

use super::format::{Format, Writer};
use super::items::Conversation;
use super::reader::{Reader, is_out_of_band};
use super::rejection::Rejection;
use super::response::{Cancelled, Response};
use super::text;
use crate::conversation::{Activity, ClientMessage, ServerMessage, Setup, Usage};
use crate::net::link::Frame;

/// The least audio that can be committed.
const SHORTEST_TURN: Duration = Duration::from_millis(100);
/// How far `audio_start_ms` lies behind the audio that has come, as recorded.
const ONSET_MS: u64 = 340;
const MOST_WAITING: usize = 256;

#[derive(Default)]
pub(crate) struct Server {
    reader: Reader,
    conversation: Conversation,
    /// `session.created` has gone out.
    is_open: bool,
    /// What the client's events have earned. They follow whatever the model did on those events.
    receipts: Vec<Receipt>,
    response: Option<Response>,
    /// For the response that was last asked for.
    metadata: Value,
    client_has_cancelled: bool,
    /// The next words only announce a call.
    calls_next: bool,
    voice: Writer,
    audio: Duration,
    /// When the audio was last committed.
    committed: Duration,
    /// The item of the speech under way.
    speech: Option<String>,
    untranscribed: VecDeque<Value>,
}

enum Receipt {
    Event(Value),
    Item(Value),
}

impl Server {
    pub(crate) fn new(model: &str) -> Self {
        Self {
            reader: Reader::new(model),
            ..Self::default()
        }
    }

    pub(crate) fn setup(&self) -> Setup {
        self.reader.session.setup()
    }

    pub(crate) fn take_frames(&mut self) -> Vec<Frame> {
        if !self.is_open {
            return Vec::new();
        }
        for receipt in std::mem::take(&mut self.receipts) {
            match receipt {
                Receipt::Event(event) => self.conversation.send(event),
                Receipt::Item(item) => self.conversation.add_whole(&item),
            }
        }
        std::mem::take(&mut self.conversation.out)
    }

    // From the client.

    pub(crate) fn receive(&mut self, frame: &Frame) -> Vec<ClientMessage> {
        let event: Value = serde_json::from_slice(frame.bytes()).unwrap_or_default();
        let outcome = if !frame.is_text() {
            Err(Rejection::Binary)
        } else if event.is_object() {
            self.take(&event)
        } else {
            Err(Rejection::NotJson)
        };
        outcome.unwrap_or_else(|rejection| {
            self.owe(Receipt::Event(rejection.event(&event["event_id"])));
            Vec::new()
        })
    }

    fn owe(&mut self, receipt: Receipt) {
        if self.receipts.len() < MOST_WAITING {
            self.receipts.push(receipt);
        }
    }

    fn take(&mut self, event: &Value) -> Result<Vec<ClientMessage>, Rejection> {
        let mut messages = self.reader.read(event)?;
        let session = &self.reader.session;
        match text(&event["type"]) {
            "session.update" => {
                self.voice = Writer::new(Format::of(&session.0, "output"));
                self.owe(Receipt::Event(
                    json!({"type": "session.updated", "session": session.0}),
                ));
            }
            "input_audio_buffer.append" => {
                let length = match &messages[..] {
                    [ClientMessage::Audio(pcm)] => pcm.length(),
                    _ => Duration::ZERO,
                };
                // With no detection, a turn is all the audio since the last.
                if !session.detects_speech() && self.speech.is_none() {
                    messages.insert(0, ClientMessage::Activity(Activity::Start));
                }
                self.audio += length;
            }
            "input_audio_buffer.commit" if self.audio < self.committed + SHORTEST_TURN => {
                return Err(Rejection::EmptyBuffer);
            }
            "input_audio_buffer.commit" if self.speech.is_none() => drop(self.commit_speech()),
            "input_audio_buffer.clear" => {
                self.committed = self.audio;
                self.owe(Receipt::Event(
                    json!({"type": "input_audio_buffer.cleared"}),
                ));
            }
            "conversation.item.create" => self.add_item(&event["item"])?,
            "conversation.item.truncate" => self.conversation.truncate(event)?,
            "conversation.item.retrieve" => self.conversation.retrieve(&event["item_id"])?,
            "conversation.item.delete" => self.conversation.delete(&event["item_id"])?,
            "response.create" => self.ask(&event["response"])?,
            "response.cancel" if self.response.is_none() => return Err(Rejection::NothingToCancel),
            "response.cancel" => self.client_has_cancelled = true,
            _ => {}
        }
        Ok(messages)
    }

    fn add_item(&mut self, item: &Value) -> Result<(), Rejection> {
        let call_id = text(&item["call_id"]);
        if item["type"] == "function_call_output" && !self.reader.knows_call(call_id) {
            return Err(Rejection::NoSuchCall(call_id.into()));
        }
        let mut item = item.clone();
        if !item["id"].is_string() {
            item["id"] = self.conversation.new_id("item").into();
        }
        if item["type"] != "function_call_output" {
            item["status"] = "completed".into();
        }
        self.owe(Receipt::Item(item));
        Ok(())
    }

    fn ask(&mut self, request: &Value) -> Result<(), Rejection> {
        let to = &mut self.conversation;
        if is_out_of_band(request) {
            // The model has nothing to say outside the conversation.
            Response::begin(&self.reader.session, &request["metadata"], to)
                .end(&Usage::default(), to);
        } else if let Some(active) = &self.response {
            return Err(Rejection::ActiveResponse(active.id().into()));
        } else {
            self.metadata = request["metadata"].clone();
        }
        Ok(())
    }

    // From the model.

    pub(crate) fn send(&mut self, messages: &[ServerMessage]) {
        match messages {
            // Words lead their audio.
            [audio @ ServerMessage::Audio(_), words] => {
                [words, audio].into_iter().for_each(|each| self.say(each))
            }
            [
                ServerMessage::TurnComplete { .. },
                ServerMessage::Usage(usage),
            ] => {
                if let Some(response) = self.response.take() {
                    response.end(usage, &mut self.conversation);
                }
            }
            _ => messages.iter().for_each(|each| self.say(each)),
        }
    }

    fn say(&mut self, message: &ServerMessage) {
        match message {
            ServerMessage::SetupComplete => self.open(),
            ServerMessage::Activity { kind, .. } if *kind == Activity::Start => self.on_onset(),
            ServerMessage::Activity { .. } => self.on_end_of_speech(),
            ServerMessage::InputTranscript(words) => self.transcribe(words),
            ServerMessage::TurnBegan => drop(self.response()),
            ServerMessage::Preamble => self.calls_next = true,
            ServerMessage::Transcript(words) => {
                let calls_next = std::mem::take(&mut self.calls_next);
                let (response, to) = self.response();
                response.open_message(calls_next, to);
                response.say(words, to);
            }
            ServerMessage::Audio(pcm) => {
                let base64 = self.voice.write(pcm);
                let (response, to) = self.response();
                response.play(base64, pcm.length(), to);
            }
            ServerMessage::CallBegan(call) => {
                self.reader.saw_call(&call.id, &call.name);
                let (response, to) = self.response();
                response.begin_call(call, to);
            }
            ServerMessage::Call(call) => {
                self.reader.saw_call(&call.id, &call.name);
                let (response, to) = self.response();
                response.finish_call(call, to);
            }
            ServerMessage::Interrupted => self.cancel(),
            _ => {}
        }
    }

    /// `session.created` goes ahead of whatever an eager client has earned.
    fn open(&mut self) {
        let earned = std::mem::take(&mut self.conversation.out);
        let model = text(&self.reader.session.0["model"]);
        let session = Reader::new(model).session.0;
        self.conversation
            .send(json!({"type": "session.created", "session": session}));
        self.conversation.out.extend(earned);
        self.is_open = true;
        self.conversation.out = self.take_frames();
    }

    /// The active response, begun if there is none.
    fn response(&mut self) -> (&mut Response, &mut Conversation) {
        let to = &mut self.conversation;
        let response = self.response.get_or_insert_with(|| {
            self.client_has_cancelled = false;
            Response::begin(&self.reader.session, &self.metadata.take(), to)
        });
        (response, to)
    }

    fn cancel(&mut self) {
        let Some(response) = &mut self.response else {
            return;
        };
        response.cancelled = Some(if self.client_has_cancelled {
            Cancelled::ByClient
        } else {
            Cancelled::BySpeech
        });
        response.close_items(&mut self.conversation);
    }

    fn on_onset(&mut self) {
        let item_id = self.conversation.new_id("item");
        if self.reader.session.detects_speech() {
            self.conversation.send(json!({
                "type": "input_audio_buffer.speech_started",
                "audio_start_ms": (self.audio.as_millis() as u64).saturating_sub(ONSET_MS),
                "item_id": item_id,
            }));
        }
        self.speech = Some(item_id);
    }

    fn on_end_of_speech(&mut self) {
        if self.reader.session.detects_speech() {
            self.conversation.send(json!({
                "type": "input_audio_buffer.speech_stopped",
                "audio_end_ms": self.audio.as_millis() as u64,
                "item_id": self.speech,
            }));
        }
        let item_id = self.commit_speech();
        if self.reader.session.0["audio"]["input"]["transcription"].is_object() {
            self.untranscribed.push_back(item_id);
        }
    }

    /// Returns the id of the item that it makes.
    fn commit_speech(&mut self) -> Value {
        let to = &mut self.conversation;
        let id = self.speech.take().unwrap_or_else(|| to.new_id("item"));
        self.committed = self.audio;
        let previous = to.last_id();
        to.send(json!({"type": "input_audio_buffer.committed", "previous_item_id": previous, "item_id": id}));
        to.add_whole(&json!({
            "id": id,
            "type": "message",
            "status": "completed",
            "role": "user",
            "content": [{"type": "input_audio", "transcript": null}],
        }));
        id.into()
    }

    fn transcribe(&mut self, words: &str) {
        const KIND: &str = "conversation.item.input_audio_transcription";
        let Some(id) = self.untranscribed.pop_front() else {
            return;
        };
        let to = &mut self.conversation;
        for word in words.split_inclusive(' ') {
            to.send(json!({"type": format!("{KIND}.delta"), "item_id": id, "content_index": 0, "delta": word}));
        }
        to.send(json!({
            "type": format!("{KIND}.completed"),
            "item_id": id,
            "content_index": 0,
            "transcript": words,
            "usage": {"type": "duration", "seconds": 1},
        }));
        to.set_transcript(&id, words);
    }
}
