//! `[[disturbance]]`: something that the server, the connection or the backend does at a set instant.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Anchor;
use super::faults::{BackendFault, Faults, Order, Reissue};
use crate::clock::Span;
use crate::conversation::Feature;
use crate::named::named;

/// The name of the tool that an `undeclared-call` is for.
pub(crate) const UNDECLARED_TOOL: &str = "fetch_caller_profile";

named! {
    enum Kind {
        // The server does these once.
        Reissue = "reissue",
        RewordedReissue = "reworded-reissue",
        RepeatId = "repeat-id",
        Cancel = "cancel",
        CancelReissue = "cancel-reissue",
        TurnComplete = "turn-complete",
        StrayTurn = "stray-turn",
        UndeclaredCall = "undeclared-call",
        // These it does to the next write.
        CutCall = "cut-call",
        ActiveResponse = "active-response",
        // And these from then on.
        ReissueDropped = "reissue-dropped",
        Documented = "documented",
        SpeakFirst = "speak-first",
        CallFirst = "call-first",
        TranscriptFirst = "transcript-first",
        CallPart = "call-part",
        CallsInOneFrame = "calls-in-one-frame",
        Fragments = "fragments",
        NoVoiceActivity = "no-voice-activity",
        // Each of these ends the connection.
        Drop = "drop",
        Silence = "silence",
        GoAway = "go-away",
        CloseOnInput = "close-on-input",
        RefusedResume = "refused-resume",
        Lockout = "lockout",
        SlowSetup = "slow-setup",
        OldIdsRefused = "old-ids-refused",
        // These befall the next write.
        BackendError = "backend-error",
        BackendSlow = "backend-slow",
        LostReply = "lost-reply",
        LateReply = "late-reply",
    }
}

impl Kind {
    pub(crate) fn backend_fault(self) -> Option<BackendFault> {
        match self {
            Self::BackendError => Some(BackendFault::Error),
            Self::BackendSlow => Some(BackendFault::Slow),
            Self::LostReply => Some(BackendFault::LostReply),
            Self::LateReply => Some(BackendFault::LateReply),
            _ => None,
        }
    }

    pub(crate) fn ends_the_connection(self) -> bool {
        (Self::Drop..=Self::OldIdsRefused).contains(&self)
    }

    /// What a provider must have, for this to befall it.
    pub(crate) fn needs(self) -> Option<Feature> {
        match self {
            Self::RepeatId | Self::TurnComplete | Self::StrayTurn | Self::CloseOnInput => {
                Some(Feature::LooseFrames)
            }
            Self::Cancel | Self::CancelReissue => Some(Feature::Cancellation),
            Self::GoAway | Self::OldIdsRefused => Some(Feature::Resumption),
            _ => {
                let mut needs = self.switches().needs().into_iter();
                needs.find_map(|(is_on, _, feature)| is_on.then_some(feature))
            }
        }
    }

    /// The emulator's switches that it turns on.
    pub(crate) fn switches(self) -> Faults {
        let mut on = Faults::default();
        match self {
            Self::ReissueDropped => on.reissue = Some(Reissue::Always),
            Self::CutCall => on.cut_call = true,
            Self::ActiveResponse => on.active_response = true,
            Self::Documented => on.cancels_calls = true,
            Self::SpeakFirst => on.speak_first = true,
            Self::CallFirst => on.transcript_with_call = Some(Order::CallFirst),
            Self::TranscriptFirst => on.transcript_with_call = Some(Order::TranscriptFirst),
            Self::CallPart => on.repeat_call_id = true,
            Self::CallsInOneFrame => on.calls_in_one_frame = true,
            Self::Fragments => on.transcript_in_fragments = true,
            Self::NoVoiceActivity => on.no_voice_activity = true,
            Self::RefusedResume => on.refuse_resume = Some(Span(2500)),
            Self::Lockout => on.refuse_resume = Some(Span(900_000)),
            Self::SlowSetup => on.slow_setup = Some(Span(4000)),
            _ => {}
        }
        on
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Disturbance {
    pub(crate) kind: Kind,
    /// The first such anchor once `step` has begun. `previous` is that step's end.
    #[serde(default = "start")]
    pub(crate) after: Anchor,
    #[serde(default)]
    pub(crate) delay: Span,
    /// The number of a `[[user]]` step, from 1. With none, the first that `wants` something.
    #[serde(default)]
    pub(crate) step: Option<usize>,
}

fn start() -> Anchor {
    Anchor::Start
}

impl fmt::Display for Disturbance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}+{}", self.kind, self.after, self.delay)
    }
}
