//! The errors with which the server turns a client's event down. The socket stays open.

use serde_json::{Value, json};

pub(super) const ACTIVE_RESPONSE: &str = "conversation_already_has_active_response";
pub(super) const NOTHING_TO_CANCEL: &str = "response_cancel_not_active";

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Rejection {
    #[error("Invalid event: failed to parse JSON value.")]
    NotJson,
    #[error("Invalid event: send JSON in a text frame.")]
    Binary,
    #[error("Missing required parameter: '{0}'.")]
    Missing(&'static str),
    #[error("Unknown parameter: '{0}'.")]
    Unknown(String),
    #[error("Invalid value: '{given}'. {wanted}")]
    Invalid {
        param: &'static str,
        given: String,
        wanted: &'static str,
    },
    #[error("Conversation already has an active response in progress: {0}.")]
    ActiveResponse(String),
    #[error("Cancellation failed: no active response found")]
    NothingToCancel,
    #[error("Audio content of {length_ms}ms is already shorter than {wanted_ms}ms")]
    TruncatedPastTheEnd { length_ms: u64, wanted_ms: u64 },
    #[error("Only model output audio messages can be truncated")]
    NotTruncatable,
    /// With the code for what was to be done to it.
    #[error("Item with item_id not found: {1}")]
    NoSuchItem(&'static str, String),
    #[error("Tool call ID '{0}' not found in conversation.")]
    NoSuchCall(String),
    #[error(
        "Error committing input audio buffer: buffer too small. Expected at least 100ms of audio."
    )]
    EmptyBuffer,
}

impl Rejection {
    pub(super) fn invalid(param: &'static str, given: &Value, wanted: &'static str) -> Self {
        let given = given.as_str().map_or(given.to_string(), String::from);
        Self::Invalid {
            param,
            given: crate::text::shorten(&given, 100),
            wanted,
        }
    }

    fn code(&self) -> &'static str {
        match self {
            Self::NotJson => "invalid_json",
            Self::Binary => "invalid_event",
            Self::Missing(_) => "missing_required_parameter",
            Self::Unknown(_) => "unknown_parameter",
            Self::Invalid { .. } | Self::TruncatedPastTheEnd { .. } => "invalid_value",
            Self::ActiveResponse(_) => ACTIVE_RESPONSE,
            Self::NothingToCancel => NOTHING_TO_CANCEL,
            Self::NotTruncatable => "unsupported_content_type",
            Self::NoSuchItem(code, _) => code,
            Self::NoSuchCall(_) => "invalid_tool_call_id",
            Self::EmptyBuffer => "input_audio_buffer_commit_empty",
        }
    }

    /// `event_id` is that of the client's event, which most errors echo.
    pub(super) fn event(&self, event_id: &Value) -> Value {
        let param = match self {
            Self::Missing(param) | Self::Invalid { param, .. } => Some(*param),
            Self::Unknown(param) => Some(param.as_str()),
            _ => None,
        };
        let echoes = !matches!(self, Self::TruncatedPastTheEnd { .. } | Self::NoSuchCall(_));
        json!({"type": "error", "error": {
            "type": "invalid_request_error",
            "code": self.code(),
            "message": self.to_string(),
            "param": param,
            "event_id": event_id.as_str().filter(|_| echoes),
        }})
    }
}
