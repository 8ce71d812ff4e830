//! Switches for the faults that people report. A profile sets them, and a scenario adds to them.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::source::switch;
use crate::clock::Span;
use crate::conversation::Feature;
use crate::named::named;

named! {
    enum Order {
        TranscriptFirst = "transcript-first",
        CallFirst = "call-first",
    }
}

named! {
    enum Outage {
        Drop = "drop",
        Silence = "silence",
        GoAway = "go-away",
    }
}

named! {
    enum Reissue {
        Always = "always",
        Never = "never",
    }
}

named! {
    /// What befalls the backend's first write.
    enum BackendFault {
        Error = "error",
        Slow = "slow",
        LostReply = "lost-reply",
        LateReply = "late-reply",
    }
}

impl BackendFault {
    /// How many times its latency a slow job takes.
    pub(crate) const SLOWER: u32 = 4;
    /// How long after its commit a late reply comes.
    pub(crate) const LATER: Duration = Duration::from_secs(2);
    /// How long an app is given to time out, and to try again.
    pub(crate) const RECOVERY: Duration = Duration::from_secs(10);

    /// The time that it can add to a session whose jobs take `latency`.
    pub(super) fn costs(self, latency: Duration) -> Duration {
        match self {
            Self::Slow => latency * Self::SLOWER,
            Self::Error | Self::LostReply => latency + Self::RECOVERY,
            Self::LateReply => Self::LATER,
        }
    }
}

/// Faults for the emulator and the backend to show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Faults {
    /// The model speaks first and calls mid-speech, with a bare `generationComplete` right behind.
    #[serde(deserialize_with = "switch")]
    pub(crate) speak_first: bool,
    /// The input transcript and the call arrive back to back, in this order.
    pub(crate) transcript_with_call: Option<Order>,
    /// Each call arrives twice under one id: as a `modelTurn` part and as a `toolCall`.
    #[serde(deserialize_with = "switch")]
    pub(crate) repeat_call_id: bool,
    /// The first call is cancelled for no reason, and issued again.
    #[serde(deserialize_with = "switch")]
    pub(crate) cancel_and_reissue: bool,
    /// The calls of one turn share a frame.
    #[serde(deserialize_with = "switch")]
    pub(crate) calls_in_one_frame: bool,
    /// No `voiceActivity` is sent.
    #[serde(deserialize_with = "switch")]
    pub(crate) no_voice_activity: bool,
    /// The input transcript comes a word or two at a time, as the 2.5 models send it.
    #[serde(deserialize_with = "switch")]
    pub(crate) transcript_in_fragments: bool,
    /// The reply to a result is spoken twice.
    #[serde(deserialize_with = "switch")]
    pub(crate) reply_twice: bool,
    /// Whether the model makes a dropped call again, in the same words. With none, chance decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reissue: Option<Reissue>,
    /// An interruption cancels every pending call, as the API reference promises.
    #[serde(
        deserialize_with = "switch",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub(crate) cancels_calls: bool,
    /// A noise cuts the first call that writes off in the middle of its arguments.
    #[serde(
        deserialize_with = "switch",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub(crate) cut_call: bool,
    /// The server has just begun a response of its own when the first write's result comes.
    #[serde(
        deserialize_with = "switch",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub(crate) active_response: bool,
    /// `setupComplete` comes this much later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) slow_setup: Option<Span>,
    /// What befalls the connection while the first call that writes is pending.
    pub(crate) outage: Option<Outage>,
    /// A resume is refused with 1011 for this long after a connection ends.
    pub(crate) refuse_resume: Option<Span>,
    /// The first write fails, takes four times its latency, or commits and is answered late or never.
    pub(crate) backend: Option<BackendFault>,
}

impl Faults {
    /// The faults that either has.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            speak_first: self.speak_first || other.speak_first,
            transcript_with_call: other.transcript_with_call.or(self.transcript_with_call),
            repeat_call_id: self.repeat_call_id || other.repeat_call_id,
            cancel_and_reissue: self.cancel_and_reissue || other.cancel_and_reissue,
            calls_in_one_frame: self.calls_in_one_frame || other.calls_in_one_frame,
            no_voice_activity: self.no_voice_activity || other.no_voice_activity,
            transcript_in_fragments: self.transcript_in_fragments || other.transcript_in_fragments,
            reply_twice: self.reply_twice || other.reply_twice,
            reissue: other.reissue.or(self.reissue),
            cancels_calls: self.cancels_calls || other.cancels_calls,
            cut_call: self.cut_call || other.cut_call,
            active_response: self.active_response || other.active_response,
            slow_setup: other.slow_setup.or(self.slow_setup),
            backend: other.backend.or(self.backend),
            outage: other.outage.or(self.outage),
            refuse_resume: other.refuse_resume.or(self.refuse_resume),
        }
    }

    /// For each that needs a feature: whether it is on, and its name.
    pub(super) fn needs(&self) -> [(bool, &'static str, Feature); 11] {
        [
            (
                self.transcript_with_call.is_some(),
                "transcript_with_call",
                Feature::LooseFrames,
            ),
            (self.repeat_call_id, "repeat_call_id", Feature::LooseFrames),
            (
                self.no_voice_activity,
                "no_voice_activity",
                Feature::LooseFrames,
            ),
            (
                self.transcript_in_fragments,
                "transcript_in_fragments",
                Feature::LooseFrames,
            ),
            (
                self.cancel_and_reissue,
                "cancel_and_reissue",
                Feature::Cancellation,
            ),
            (self.cancels_calls, "cancels_calls", Feature::Cancellation),
            (
                self.reissue == Some(Reissue::Always),
                "reissue = always",
                Feature::Blocking,
            ),
            (
                self.outage == Some(Outage::GoAway),
                "outage = go-away",
                Feature::Resumption,
            ),
            (
                self.refuse_resume.is_some(),
                "refuse_resume",
                Feature::Resumption,
            ),
            (self.cut_call, "cut_call", Feature::StreamedCalls),
            (
                self.active_response,
                "active_response",
                Feature::AskedReplies,
            ),
        ]
    }

    /// Those of the emulator that are on, in a line.
    pub(crate) fn summary(&self) -> Option<String> {
        let Ok(Value::Object(fields)) = serde_json::to_value(Self {
            backend: None,
            ..*self
        }) else {
            return None;
        };
        let mut on = Vec::new();
        for (name, value) in fields {
            match value {
                Value::Bool(true) => on.push(name),
                Value::String(value) => on.push(format!("{name}={value}")),
                _ => {}
            }
        }
        if on.is_empty() {
            None
        } else {
            Some(on.join(" "))
        }
    }
}
