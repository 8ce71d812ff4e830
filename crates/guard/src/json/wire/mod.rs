//! The providers' turn-taking: from frames to the guard's events, and from its actions to frames.

mod gemini;
mod openai;

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::Value;

use super::answer::Receipt;
use super::exchanges::{Arrival, Exchanges};
use super::{Options, Output, Ticket};
use crate::Event;

/// Frames that wait for playback to resume: many minutes of speech.
const MOST_WITHHELD: usize = 8192;
/// How long a note waits for the app to send a response that must go ahead of it.
const RESPONSE_WITHIN: Duration = Duration::from_millis(100);

/// One connection.
pub(super) trait Wire {
    /// Tells the guard what a frame of the server's says, and takes the guard's calls out of it.
    fn hear(&mut self, frame: &mut Frame, context: &mut Context);
    /// Gives the app what is left of that frame, once it is fit to play.
    fn pass_on(&mut self, frame: Frame, context: &mut Context);
    /// Takes note of a frame of the app's, and sends what may go out of it.
    fn send(&mut self, frame: Frame, context: &mut Context);

    /// Sends the guard's answer to a call.
    fn respond(&mut self, call: Ticket, context: &mut Context);
    fn note(&mut self, text: String, context: &mut Context);

    fn hold(&mut self);
    /// Discards the speech that is withheld.
    fn forget_speech(&mut self, context: &mut Context);
    /// The same, and has the app discard what it has been given.
    fn drop_speech(&mut self, context: &mut Context);
    fn resume(&mut self, context: &mut Context);

    /// Sends whatever no longer has to wait.
    fn advance(&mut self, context: &mut Context);
    fn deadline(&self, now: Duration) -> Option<Duration>;
    /// Whether a call may be answered on the next connection.
    fn can_resume(&self) -> bool;
}

/// Each of OpenAI's frames has a type, and none of Gemini's.
pub(super) fn for_first(frame: &Frame, now: Duration) -> Box<dyn Wire + Send + Sync> {
    if frame.value["type"].is_string() {
        Box::new(openai::Realtime::new(now))
    } else {
        Box::new(gemini::Live::default())
    }
}

/// A JSON object. Unless it is edited, it goes on as the very text that came.
pub(super) struct Frame {
    value: Value,
    text: Option<String>,
}

impl Frame {
    pub(super) fn parse(text: String) -> Result<Self, String> {
        match serde_json::from_str(&text) {
            Ok(value @ Value::Object(_)) => Ok(Self {
                value,
                text: Some(text),
            }),
            _ => Err(text),
        }
    }

    fn edit(&mut self) -> &mut Value {
        self.text = None;
        &mut self.value
    }

    fn into_text(self) -> String {
        self.text.unwrap_or_else(|| self.value.to_string())
    }
}

impl From<Value> for Frame {
    fn from(value: Value) -> Self {
        Self { value, text: None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detector {
    Server,
    /// The app marks speech in its frames.
    App,
    Host,
}

pub(super) enum Heard {
    Event(Event<Receipt>),
    Call(Arrival),
    Cancelled(String),
    Voice(Detector),
    Silence(Detector),
    /// The next speech is the reply to the note, however soon it comes.
    NoteLanded,
}

/// What outlasts a connection.
#[derive(Default)]
pub(super) struct Context {
    pub(super) now: Duration,
    pub(super) options: Options,
    pub(super) observes: bool,
    pub(super) exchanges: Exchanges,
    pub(super) heard: VecDeque<Heard>,
    pub(super) outputs: Vec<Output>,
    maker: openai::Maker,
}

impl Context {
    pub(super) fn hear(&mut self, heard: Heard) {
        self.heard.push_back(heard);
    }

    pub(super) fn report(&mut self, event: Event<Receipt>) {
        self.hear(Heard::Event(event));
    }

    pub(super) fn log(&mut self, text: String) {
        self.outputs.push(Output::Log { text });
    }

    fn send(&mut self, frame: impl Into<Frame>) {
        let frame = frame.into().into_text();
        self.outputs.push(Output::ToServer { frame });
    }

    fn give(&mut self, frame: impl Into<Frame>) {
        let frame = frame.into().into_text();
        self.outputs.push(Output::ToApp { frame });
    }

    fn typed(&mut self, text: String) {
        // Pipecat and ADK send a dot or a space to make the model reply.
        if !self.options.reports_typing && text.contains(char::is_alphanumeric) {
            self.report(Event::Typed(text));
        }
    }

    /// Whether the app has an answer to pass on, or a call to bring.
    fn expects_a_response(&mut self) -> bool {
        let calls = self
            .exchanges
            .in_the_apps_hands(self.now, &self.options.marked);
        calls.expected.is_some() || self.exchanges.due().next().is_some()
    }

    /// Who sees to a call. `declared` is empty where the frames do not show every tool.
    fn owner_of(&self, name: &str, declared: &[&str]) -> Owner {
        if !self.options.runs_tools {
            Owner::App
        } else if self.options.marked.iter().any(|marked| marked == name) {
            Owner::Guard
        } else if declared.is_empty() || declared.contains(&name) {
            Owner::App
        } else {
            Owner::Nobody
        }
    }

    /// An observer changes no setting, and so may have to do without.
    fn may_turn_on_transcripts(&mut self) -> bool {
        if self.observes {
            self.log("cannot tell what the user says: turn on input transcription".into());
        }
        !self.observes
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Guard,
    App,
    /// The model has made the tool up.
    Nobody,
}

fn no_such_tool(name: &str) -> Value {
    serde_json::json!({"error": format!("There is no tool named {name}.")})
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
