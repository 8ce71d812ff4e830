//! A session that an agent sets up in its request for a token, and not on its socket.

use serde_json::{Map, Value, json};

use crate::net::link::Frame;

#[derive(Clone)]
pub(crate) enum Preset {
    /// The `session` of a client secret.
    OpenAi(Value),
    /// The constraints of an ephemeral token.
    Gemini(Map<String, Value>),
}

impl Preset {
    pub(super) fn of(request_for_a_token: &[u8]) -> Option<Self> {
        let body: Value = serde_json::from_slice(request_for_a_token).ok()?;
        if body["session"]["type"] == "realtime" {
            return Some(Self::OpenAi(body["session"].clone()));
        }
        let constraints = body.get("bidiGenerateContentSetup")?;
        let setup = constraints.get("setup").unwrap_or(constraints);
        setup.as_object().cloned().map(Self::Gemini)
    }

    /// The frame that does the same, ahead of the agent's own.
    pub(crate) fn first_frame(&self) -> Option<Frame> {
        let Self::OpenAi(session) = self else {
            return None;
        };
        let update = json!({"type": "session.update", "session": session});
        Some(Frame::text(update.to_string()))
    }

    /// The agent's setup, with the constraints over it.
    pub(crate) fn constrain(&self, setup: &Frame) -> Option<Frame> {
        let Self::Gemini(constraints) = self else {
            return None;
        };
        let mut frame: Value = serde_json::from_slice(setup.bytes()).ok()?;
        let fields = frame.get_mut("setup")?.as_object_mut()?;
        fields.extend(constraints.clone());
        Some(Frame::text(frame.to_string()))
    }
}
