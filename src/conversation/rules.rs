//! Where providers differ: in what they have, and in what an event means.

use std::time::Duration;

use super::Behavior;
use crate::named::named;

named! {
    #[derive(Default)]
    enum Provider {
        #[default]
        Gemini = "gemini",
        Vertex = "vertex",
        OpenAi = "openai",
        /// An agent's own recogniser, chat model and voice, of any vendors.
        Cascade = "cascade",
    }
}

/// What one provider has and another lacks.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Feature {
    /// A call can hold its turn, and then dies if that is interrupted.
    #[error("blocking calls")]
    Blocking,
    #[error("session resumption")]
    Resumption,
    #[error("cancellation of calls")]
    Cancellation,
    #[error("scheduling of responses other than `silent`")]
    Scheduling,
    #[error("sensitivities of voice detection")]
    Sensitivity,
    #[error("second way to send text")]
    ClientContent,
    /// The parts of a turn may be repeated, missing or out of order.
    #[error("such orders of frames as Gemini's")]
    LooseFrames,
    /// A call's arguments come in pieces, and can be cut off.
    #[error("streamed calls")]
    StreamedCalls,
    /// Only speech draws a turn by itself. Text and responses wait until the client asks for one,
    /// and interrupt none. The server says when a turn begins.
    #[error("replies that the client asks for")]
    AskedReplies,
    #[error("replies in text")]
    TextReplies,
    /// The server speaks first, and takes a new setup at any time.
    #[error("changes to a session's setup")]
    SetupUpdates,
    /// The model speaks when it likes, and is gone when that ends.
    #[error("one connection for the whole conversation")]
    OneConnection,
    #[error("recogniser, chat model and voice apart")]
    Parts,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rules {
    features: &'static [Feature],
    /// A turn lasts until its audio has played. If not, the client must stop its own speaker.
    pub(crate) turn_waits_for_playback: bool,
    /// The user's words come with the end of their speech, and not some time after.
    pub(crate) transcribes_at_once: bool,
    /// The model is told that a call has no result yet.
    pub(crate) shows_pending_calls: bool,
    /// The silence that ends the user's turn, unless the setup names another.
    pub(crate) usual_silence: Duration,
    /// Some recording shows the model's reply to a stop.
    pub(crate) stop_is_recorded: bool,
}

impl Provider {
    pub(crate) const fn rules(self) -> Rules {
        match self {
            Self::Gemini | Self::Vertex => Rules::GEMINI,
            Self::OpenAi => Rules::OPENAI,
            Self::Cascade => Rules::CASCADE,
        }
    }

    /// The emulator's default profile has this name too.
    pub(crate) const fn default_model(self) -> &'static str {
        match self {
            Self::Gemini | Self::Vertex => "gemini-3.8-live",
            Self::OpenAi => "gpt-realtime-2.1",
            Self::Cascade => "cascade",
        }
    }

    /// As prose names it.
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Gemini => "Gemini",
            Self::Vertex => "Vertex AI",
            Self::OpenAi => "OpenAI",
            Self::Cascade => "a cascade",
        }
    }
}

impl Rules {
    pub(crate) const GEMINI: Self = Self {
        features: &[
            Feature::Blocking,
            Feature::Resumption,
            Feature::Cancellation,
            Feature::Scheduling,
            Feature::Sensitivity,
            Feature::ClientContent,
            Feature::LooseFrames,
            Feature::OneConnection,
        ],
        turn_waits_for_playback: true,
        transcribes_at_once: true,
        shows_pending_calls: false,
        usual_silence: Duration::from_millis(800),
        stop_is_recorded: true,
    };

    const OPENAI: Self = Self {
        features: &[
            Feature::StreamedCalls,
            Feature::AskedReplies,
            Feature::TextReplies,
            Feature::SetupUpdates,
            Feature::OneConnection,
        ],
        turn_waits_for_playback: false,
        transcribes_at_once: false,
        shows_pending_calls: true,
        usual_silence: Duration::from_millis(500),
        stop_is_recorded: false,
    };

    const CASCADE: Self = Self {
        features: &[Feature::Parts, Feature::AskedReplies],
        // In a shorter one, the ear would cut its own lines in two.
        usual_silence: Duration::from_millis(400),
        ..Self::OPENAI
    };

    pub(crate) fn has(self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// What a tool that declares no behaviour does on `model`, where that is known.
    pub(super) fn default_behavior(model: &str) -> Behavior {
        // Recorded on 3.8, and reported of those after it.
        let version = model
            .strip_prefix("gemini-")
            .and_then(|rest| rest.split('-').next());
        let numbers = version.into_iter().flat_map(|it| it.split('.'));
        if Vec::from_iter(numbers.map_while(|it| it.parse::<u32>().ok())) >= vec![3, 8] {
            Behavior::NonBlocking
        } else {
            Behavior::Unset
        }
    }
}
