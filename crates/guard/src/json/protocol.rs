//! What a host tells a conversation, and what it is told to do.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Asked;
use crate::Intent;

/// The host's number for one call to a marked tool, and for the job that the call may get.
pub type Ticket = u64;

/// How a connection is guarded.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The names of the marked tools.
    pub marked: Vec<String>,
    /// Calls to those come as [`Output::Run`], and never reach the app.
    pub runs_tools: bool,
    /// Who sends the response to a call that the app brings to a marked tool.
    pub answers: Answers,
    /// The host sends [`Input::Typed`], since in this app's frames typing looks like history.
    pub reports_typing: bool,
    /// The user's voice comes through a jitter buffer and a framework's queues. A cascade's always does.
    pub hears_late: bool,
    /// How an app on OpenAI Realtime is told to clear its speaker.
    pub clears: Clears,
}

/// Who sends a response.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answers {
    /// The app, so that its callbacks have their say. If it has stopped waiting, the guard does.
    #[default]
    App,
    /// The guard, for a framework that holds a result back.
    Guard,
}

/// A made-up event, since the wire has none that means just this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clears {
    /// `speech_started` and `speech_stopped`, on which every client clears its speaker.
    #[default]
    Speech,
    /// `output_audio_buffer.cleared`.
    Buffer,
}

/// How a tool was declared to Gemini.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Behavior {
    /// It is as the model has it.
    #[default]
    Unset,
    /// An interruption kills its call.
    Blocking,
    /// Its call outlives an interruption.
    NonBlocking,
}

impl Behavior {
    pub(super) fn blocks(self, model: &str) -> bool {
        match self {
            Self::Blocking => true,
            Self::NonBlocking => false,
            // As the recordings of these models show. For the others, blocking is the documented default.
            Self::Unset => !model.contains("gemini-3.8"),
        }
    }
}

/// Something that happened. Those with no comment are the [`Event`](crate::Event) of their name.
#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Input {
    /// A connection has opened, in place of any other. Its first frame shows its provider.
    Open {
        options: Options,
    },
    /// A tool was marked after that.
    Mark {
        name: String,
    },
    FromServer {
        frame: String,
    },
    FromApp {
        frame: String,
    },
    /// The app has cut the model short, so speech that is being withheld must never play.
    ForgetSpeech,
    Closed,
    /// From now on the host reports events, and gives no frames.
    Link,
    /// The same, for a cascade. There `ModelSpoke` and `TurnComplete` say when the speaker starts and stops.
    Cascade,
    /// Its model is being asked.
    Request {
        number: u64,
    },
    /// The answer to that request has the call with this id.
    Requested {
        number: u64,
        id: String,
    },
    /// Its model or its voice has failed, and the framework will not try again.
    ReplyFailed,

    /// A marked tool was called. With no `id`, the model's call is found by its name.
    Call {
        call: Ticket,
        id: Option<String>,
        request: Box<Asked>,
        /// Where there are no frames, these two say whether an interruption kills the call.
        #[serde(default)]
        behavior: Behavior,
        #[serde(default)]
        model: String,
    },
    /// The app has stopped waiting for it.
    Abandoned {
        call: Ticket,
    },
    Prepared {
        call: Ticket,
    },
    /// `went_ahead`: it had been told to commit.
    Returned {
        call: Ticket,
        tool: String,
        result: Value,
        went_ahead: bool,
    },
    /// The tool raised an exception, of the classes or codes in `names`.
    Raised {
        call: Ticket,
        names: Vec<String>,
        message: String,
        may_have_committed: bool,
    },
    Undone {
        request: Box<Asked>,
    },
    Classified {
        question: u64,
        intent: Intent,
    },

    Cancelled {
        id: String,
    },
    SpeechStarted,
    SpeechEnded,
    Transcript {
        text: String,
    },
    Typed {
        text: String,
    },
    Interrupted,
    ModelSpoke {
        text: Option<String>,
    },
    GenerationComplete,
    TurnComplete,
    Disconnected,
    Connected {
        resumed: bool,
    },
    /// The session will not come back. Each call is answered as soon as it has its outcome.
    Finish,
    Tick,
}

/// Something for the host to do. Those with no comment are the [`Action`](crate::Action) of their name.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Output {
    ToServer {
        frame: String,
    },
    ToApp {
        frame: String,
    },
    /// Call this marked tool, and send [`Input::Call`].
    Run {
        id: String,
        name: String,
        args: Map<String, Value>,
    },
    Prepare {
        call: Ticket,
    },
    Commit {
        call: Ticket,
    },
    Abort {
        call: Ticket,
    },
    /// What the marked function is to return. It comes again if a lost connection may have taken it.
    Answer {
        call: Ticket,
        /// If not, the server has dropped the call, and takes no response.
        live: bool,
        response: Value,
        /// The job whose own result that is.
        result_of: Option<Ticket>,
    },
    Classify {
        question: u64,
        utterance: String,
        subject: String,
    },
    /// Only where there are no frames.
    Note {
        text: String,
    },
    HoldPlayback,
    DropPlayback,
    ResumePlayback,
    /// A line for the app's log, which follows "the guard".
    Log {
        text: String,
    },
}
