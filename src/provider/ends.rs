//! The two ends of a connection, and the relay's view of it. A wire may keep state, and may have
//! frames of its own to send, so each is asked for its frames after it has sent or received.

use super::{Wire, gemini, malformed_by_server, openai};
use crate::conversation::failure::Failure;
use crate::conversation::{
    Call, ClientFrame, ClientMessage, Provider, Refusal, ServerMessage, Setup,
};
use crate::net::link::Frame;

/// A session's end.
pub(crate) enum Client {
    Gemini(Provider),
    OpenAi(Box<openai::Client>),
}

impl Client {
    pub(crate) fn new(wire: &Wire) -> Self {
        match wire {
            Wire::Gemini(_) | Wire::Vertex(_) => Self::Gemini(wire.provider()),
            Wire::OpenAi { .. } => Self::OpenAi(Box::default()),
        }
    }

    pub(crate) fn encode(&mut self, message: &ClientMessage) -> Vec<Frame> {
        match self {
            Self::Gemini(provider) => {
                Vec::from_iter(gemini::client::encode(message, *provider).map(Frame::text))
            }
            Self::OpenAi(client) => {
                client.send(message);
                client.take_frames()
            }
        }
    }

    /// The messages of one frame, causes before effects.
    pub(crate) fn decode(&mut self, frame: &[u8]) -> Result<Vec<ServerMessage>, Failure> {
        match self {
            Self::Gemini(_) => gemini::server::decode(frame).map_err(malformed_by_server),
            Self::OpenAi(client) => client.receive(frame),
        }
    }

    /// What had to wait for the frames that have been decoded.
    pub(crate) fn take_frames(&mut self) -> Vec<Frame> {
        match self {
            Self::Gemini(_) => Vec::new(),
            Self::OpenAi(client) => client.take_frames(),
        }
    }
}

/// The emulator's end.
pub(crate) enum Server {
    Gemini(Provider, Vec<Frame>),
    OpenAi(Box<openai::Server>),
}

impl Server {
    pub(crate) fn new(wire: &Wire) -> Self {
        match wire {
            Wire::Gemini(_) | Wire::Vertex(_) => Self::Gemini(wire.provider(), Vec::new()),
            Wire::OpenAi { model } => Self::OpenAi(Box::new(openai::Server::new(model))),
        }
    }

    /// What a session is set up with before its client has said anything, where it begins then.
    pub(crate) fn first_setup(&self) -> Option<Setup> {
        match self {
            Self::Gemini(..) => None,
            Self::OpenAi(server) => Some(server.setup()),
        }
    }

    pub(crate) fn decode(&mut self, frame: &Frame) -> Result<ClientFrame, Refusal> {
        match self {
            Self::Gemini(..) => {
                gemini::client::decode(frame.bytes()).map_err(gemini::close::malformed)
            }
            Self::OpenAi(server) => Ok(ClientFrame {
                messages: server.receive(frame),
                unknown: None,
            }),
        }
    }

    /// Says all of `messages` at once.
    pub(crate) fn encode(&mut self, messages: &[ServerMessage]) {
        match self {
            Self::Gemini(provider, out) => {
                out.push(Frame::binary(gemini::server::encode(messages, *provider)));
            }
            Self::OpenAi(server) => server.send(messages),
        }
    }

    pub(crate) fn take_frames(&mut self) -> Vec<Frame> {
        match self {
            Self::Gemini(_, out) => std::mem::take(out),
            Self::OpenAi(server) => server.take_frames(),
        }
    }
}

/// Reads a client's frames on their way to the server.
pub(crate) enum Reader {
    Gemini,
    OpenAi(Box<openai::Reader>),
}

impl Reader {
    pub(crate) fn new(wire: &Wire) -> Self {
        match wire {
            Wire::Gemini(_) | Wire::Vertex(_) => Self::Gemini,
            Wire::OpenAi { model } => Self::OpenAi(Box::new(openai::Reader::new(model))),
        }
    }

    /// A frame that it cannot read has no messages. That is for the server to judge.
    pub(crate) fn decode(&mut self, frame: &[u8]) -> Vec<ClientMessage> {
        match self {
            Self::Gemini => gemini::client::decode(frame).unwrap_or_default().messages,
            Self::OpenAi(reader) => reader.decode(frame),
        }
    }

    /// A response may not name the tool that it answers.
    pub(crate) fn saw_call(&mut self, call: &Call) {
        if let Self::OpenAi(reader) = self {
            reader.saw_call(&call.id, &call.name);
        }
    }
}
