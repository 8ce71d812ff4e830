//! `[faults]`: a scenario's or a profile's short way to write disturbances that hold from the start.

use std::ops::Not;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::disturbance::{BackendFault, Kind, Standing};
use super::source::switch;
use crate::clock::Span;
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
    #[serde(deserialize_with = "switch", skip_serializing_if = "Not::not")]
    pub(crate) cancels_calls: bool,
    /// A noise cuts the first call that writes off in the middle of its arguments.
    #[serde(deserialize_with = "switch", skip_serializing_if = "Not::not")]
    pub(crate) cut_call: bool,
    /// The server has just begun a response of its own when the first write's result comes.
    #[serde(deserialize_with = "switch", skip_serializing_if = "Not::not")]
    pub(crate) active_response: bool,
    /// `setupComplete` comes this much later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) slow_setup: Option<Span>,
    /// What befalls the connection while the first call that writes is pending.
    pub(crate) outage: Option<Outage>,
    /// A resume is refused with 1011 for this long after a connection ends.
    pub(crate) refuse_resume: Option<Span>,
    /// The first write fails, is slow, commits and is answered late or never, or comes to nothing unanswered.
    pub(crate) backend: Option<BackendFault>,
}

impl Faults {
    /// The disturbances that these stand for.
    pub(crate) fn lower(&self) -> Standing {
        let order = self.transcript_with_call;
        let switches = [
            (self.speak_first, Kind::SpeakFirst),
            (order == Some(Order::TranscriptFirst), Kind::TranscriptFirst),
            (order == Some(Order::CallFirst), Kind::CallFirst),
            (self.repeat_call_id, Kind::CallPart),
            (self.cancel_and_reissue, Kind::CancelReissue),
            (self.calls_in_one_frame, Kind::CallsInOneFrame),
            (self.no_voice_activity, Kind::NoVoiceActivity),
            (self.transcript_in_fragments, Kind::Fragments),
            (self.reply_twice, Kind::ReplyTwice),
            (self.reissue == Some(Reissue::Always), Kind::ReissueDropped),
            (self.reissue == Some(Reissue::Never), Kind::NoReissue),
            (self.cancels_calls, Kind::Documented),
            (self.cut_call, Kind::CutCall),
            (self.active_response, Kind::ActiveResponse),
            (self.outage == Some(Outage::Drop), Kind::Drop),
            (self.outage == Some(Outage::Silence), Kind::Silence),
            (self.outage == Some(Outage::GoAway), Kind::GoAway),
        ];
        let mut all = Vec::new();
        for (is_on, kind) in switches {
            all.extend(is_on.then_some((kind, Duration::ZERO)));
        }
        for (lasts, kind) in [
            (self.slow_setup, Kind::SlowSetup),
            (self.refuse_resume, Kind::RefusedResume),
        ] {
            all.extend(lasts.map(|lasts| (kind, lasts.duration())));
        }
        for &kind in Kind::ALL {
            if self.backend.is_some() && kind.backend_fault() == self.backend {
                all.push((kind, Duration::ZERO));
            }
        }
        Standing(all)
    }

    /// Those of the emulator that are on, in a line.
    pub(crate) fn summary(&self) -> Option<String> {
        let mut on = Vec::new();
        for (name, value) in serde_json::json!(self).as_object()? {
            match value {
                _ if name == "backend" => {}
                Value::Bool(true) => on.push(name.clone()),
                Value::String(value) => on.push(format!("{name}={value}")),
                _ => {}
            }
        }
        (!on.is_empty()).then(|| on.join(" "))
    }
}
