//! Where providers differ in what an event means.

use super::Behavior;
use crate::named::named;

named! {
    #[derive(Default)]
    enum Provider {
        #[default]
        Gemini = "gemini",
        Vertex = "vertex",
    }
}

/// A provider's rules for calls and replies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rules {
    /// An interruption kills the ids of the blocking calls whose turn has not completed.
    pub(crate) interruption_kills_calls: bool,
    /// A response draws a reply by itself, unless it is scheduled as silent.
    pub(crate) response_draws_reply: bool,
}

impl Provider {
    pub(crate) fn rules(self) -> Rules {
        match self {
            Self::Gemini | Self::Vertex => Rules::GEMINI,
        }
    }
}

impl Rules {
    pub(crate) const GEMINI: Self = Self {
        interruption_kills_calls: true,
        response_draws_reply: true,
    };

    /// What a tool that declares no behaviour does on `model`, where that is known.
    pub(super) fn default_behavior(model: &str) -> Behavior {
        if model.starts_with("gemini-3.8-") {
            Behavior::NonBlocking
        } else {
            Behavior::Unset
        }
    }
}
