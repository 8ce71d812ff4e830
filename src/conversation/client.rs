//! What a client sends.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Activity, Call, Pcm};
use crate::clock::Span;
use crate::language::key::Args;
use crate::named::{named, upper_snake};

named! {
    #[derive(Default)]
    enum Behavior {
        #[default]
        Unset = "unset",
        Blocking = "blocking",
        NonBlocking = "non-blocking",
    }
}

named! {
    #[derive(Default)]
    enum Scheduling {
        #[default]
        None = "none",
        Interrupt = "interrupt",
        WhenIdle = "when-idle",
        Silent = "silent",
    }
}

named! {
    #[derive(Default)]
    enum Modality {
        #[default]
        Audio = "audio",
        Text = "text",
    }
}

named! {
    /// Where a response says its scheduling. The study tried each, since the docs disagree.
    #[derive(Default)]
    enum SchedulingIn {
        #[default]
        Both = "both",
        Field = "field",
        Response = "response",
    }
}

named! {
    enum ThinkingLevel {
        Minimal = "minimal",
        Low = "low",
        Medium = "medium",
        High = "high",
        ExtraHigh = "xhigh",
    }
}

named! {
    enum Sensitivity {
        High = "high",
        Low = "low",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ClientMessage {
    Setup(Box<Setup>),
    Audio(Pcm),
    AudioEnd,
    /// The client's own voice detection.
    Activity(Activity),
    Text(String),
    /// The user's part of some turns. `complete` asks for a reply.
    Content {
        text: String,
        complete: bool,
    },
    Responses(Vec<Response>),
    /// Asks for a turn, where the model waits for that.
    Reply,
    CancelReply,
    /// So much of the model's latest audio was never played.
    Unheard(Duration),
    /// What the model said in an earlier session, or the call that it made there.
    Replay(Option<Call>),
    /// These take the place of the setup's.
    Tools(Vec<Declaration>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Setup {
    pub(crate) model: String,
    pub(crate) modality: Modality,
    pub(crate) thinking_level: Option<ThinkingLevel>,
    pub(crate) prompt: String,
    pub(crate) tools: Vec<Declaration>,
    pub(crate) input_transcript: bool,
    pub(crate) output_transcript: bool,
    pub(crate) vad: Vad,
    /// The server's voice detection is off.
    pub(crate) manual_activity: bool,
    pub(crate) no_interruption: bool,
    /// Not even speech draws a turn by itself.
    pub(crate) no_reply_to_speech: bool,
    /// The first content is history, and gets no reply.
    pub(crate) history_first: bool,
    pub(crate) resumption: Resumption,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Resumption {
    #[default]
    Off,
    Wanted,
    From(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Declaration {
    pub(crate) name: String,
    pub(crate) description: String,
    /// A JSON Schema.
    pub(crate) parameters: Value,
    pub(crate) behavior: Behavior,
}

/// The server's voice detection. What is left out keeps the server's default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Vad {
    /// How readily speech is taken to start.
    pub(crate) start: Option<Sensitivity>,
    /// How readily speech is taken to end.
    pub(crate) end: Option<Sensitivity>,
    /// The silence that ends a turn.
    pub(crate) silence: Option<Span>,
    /// The API's prefix padding.
    pub(crate) prefix: Option<Span>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Response {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) body: Args,
    pub(crate) scheduling: Scheduling,
    pub(crate) will_continue: bool,
}

/// One frame from a client.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct ClientFrame {
    pub(crate) messages: Vec<ClientMessage>,
    /// Nested fields that we do not know. The provider may.
    pub(crate) unknown: Option<Value>,
}

impl ClientMessage {
    /// Whether it belongs to the microphone.
    pub(crate) fn is_mic(&self) -> bool {
        matches!(self, Self::Audio(_) | Self::AudioEnd | Self::Activity(_))
    }
}

impl Response {
    /// A final response, with no scheduling.
    pub(crate) fn new(id: &str, name: &str, body: Args) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            body,
            scheduling: Scheduling::None,
            will_continue: false,
        }
    }

    pub(crate) fn scheduled(mut self, scheduling: Scheduling, place: SchedulingIn) -> Self {
        if place != SchedulingIn::Response {
            self.scheduling = scheduling;
        }
        if place != SchedulingIn::Field && scheduling != Scheduling::None {
            self.body
                .insert(IN_BODY.into(), upper_snake(scheduling).into());
        }
        self
    }

    /// Its body, less any scheduling.
    pub(crate) fn result(&self) -> Args {
        let mut result = self.body.clone();
        result.shift_remove(IN_BODY);
        result
    }

    /// The scheduling that it says, and where.
    pub(crate) fn schedule(&self) -> (Scheduling, SchedulingIn) {
        let in_body = self
            .body
            .get(IN_BODY)
            .and_then(|name| name.as_str()?.parse().ok());
        match (self.scheduling, in_body) {
            (Scheduling::None, Some(in_body)) => (in_body, SchedulingIn::Response),
            (Scheduling::None, None) | (_, Some(_)) => (self.scheduling, SchedulingIn::Both),
            (field, None) => (field, SchedulingIn::Field),
        }
    }
}

const IN_BODY: &str = "scheduling";
