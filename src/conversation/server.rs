//! What a server sends.

use serde_json::Value;

use super::Pcm;
use crate::language::key::Args;
use crate::named::named;

named! {
    enum Activity {
        Start = "ACTIVITY_START",
        End = "ACTIVITY_END",
    }
}

/// One thing that a frame says. A frame may say several, or nothing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ServerMessage {
    SetupComplete,
    /// A handle, unless the session cannot be resumed just now.
    Resumption(Option<String>),
    Activity {
        kind: Activity,
        audio_offset: Option<String>,
    },
    InputTranscript(String),
    TurnBegan,
    Audio(Pcm),
    /// The transcript of the model's audio, or in a text session its text.
    Transcript(String),
    /// The model's reasoning, which the user never hears.
    Thought(String),
    Call(Call),
    /// A call sent as a part of the model's turn.
    CallPart(Call),
    /// The words that follow only announce a call.
    Preamble,
    /// Its arguments have begun to come. It is no call until they all have.
    CallBegan(Call),
    CutCall(CutCall),
    Cancellation(Vec<String>),
    /// The response to the call with this id is in the conversation.
    Accepted(String),
    /// Of the reply that was interrupted, the model now knows only so much.
    Truncated {
        audio_ms: u64,
    },
    /// The server turned a message down, and goes on.
    Error {
        code: String,
        message: String,
    },
    Interrupted,
    GenerationComplete,
    /// `more`: the model goes on unprompted.
    TurnComplete {
        more: bool,
        /// Why it gave no call or answer, where the server says.
        reason: Option<String>,
    },
    Usage(Usage),
    GoAway {
        time_left: Option<String>,
    },
    /// The fields that none of the others took.
    Unknown(Value),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Call {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) args: Args,
}

/// A call whose arguments were cut off. It must not be run.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CutCall {
    pub(crate) id: String,
    pub(crate) name: String,
    /// As far as they came.
    pub(crate) arguments: String,
}

/// Tokens of one turn.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Usage {
    pub(crate) prompt: u64,
    pub(crate) response: u64,
    pub(crate) total: u64,
    /// Everything else that came with them.
    pub(crate) details: Option<Value>,
}

/// Why a server ends a connection. Each provider has a code and words of its own for these.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Refusal {
    /// A frame that is no message, and what is wrong with it.
    Malformed(String),
    /// A frame that breaks the WebSocket protocol or is too large, and how.
    BadFrame(String),
    NoSetup,
    SecondSetup,
    /// This model does not reply in text.
    TextModality {
        model: String,
    },
    /// The client marks speech itself, and left the server's detection on.
    ManualActivity,
    BadAudio,
    TooManyMessages,
    UnknownHandle,
    /// The session exists, and cannot be resumed now.
    ResumeRefused,
    /// The client stayed after it was told to go.
    TimeIsUp,
    InputDuringCall,
    /// A response to a call from before a reconnect.
    UnknownCall,
}
