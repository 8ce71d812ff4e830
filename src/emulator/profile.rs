//! The emulator's delays and odds, as data.
//!
//! A profile gives only the figures in which it differs from its provider's default.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use crate::chance::Chance;
use crate::clock::{Span, ms};
use crate::conversation::Provider;
use crate::named::named;
use crate::scenario::faults::Faults;
use crate::scenario::source::{Mistake, Source};
use crate::text::{self, ReadError};

/// The one that is named after a provider's default model is its default, and the base of all others.
pub(crate) const BUILT_IN: [(&str, &str); 5] = [
    (
        "gemini-3.8-live",
        include_str!("../../profiles/gemini-3.8-live.toml"),
    ),
    ("documented", include_str!("../../profiles/documented.toml")),
    (
        "gpt-realtime-2.1",
        include_str!("../../profiles/gpt-realtime-2.1.toml"),
    ),
    (
        "gpt-realtime",
        include_str!("../../profiles/gpt-realtime.toml"),
    ),
    ("cascade", include_str!("../../profiles/cascade.toml")),
];

named! {
    enum Delay {
        Setup = "setup",
        ResumptionHandle = "resumption_handle",
        SpeechOnset = "speech_onset",
        SpeechEnd = "speech_end",
        TypedCall = "typed_call",
        SpokenCall = "spoken_call",
        CallTurnComplete = "call_turn_complete",
        TypedInterrupt = "typed_interrupt",
        InterruptTurnComplete = "interrupt_turn_complete",
        TypedReissue = "typed_reissue",
        SpokenReissue = "spoken_reissue",
        EarlyStop = "early_stop",
        TypedReply = "typed_reply",
        SpokenReply = "spoken_reply",
        DroppedReply = "dropped_reply",
        QuickReply = "quick_reply",
        QuestionReply = "question_reply",
        ResponseReply = "response_reply",
        WaitingReply = "waiting_reply",
        NoteInterrupt = "note_interrupt",
        NoteReply = "note_reply",
        PlaybackTurnComplete = "playback_turn_complete",
        LetterAudio = "letter_audio",
        ReplyAudio = "reply_audio",
        ChunkAudio = "chunk_audio",
        SecondOfAudio = "second_of_audio",
        Fault = "fault",
        GoAway = "go_away",
        ResumeLock = "resume_lock",
        ResumeRefusal = "resume_refusal",
        TranscriptFragment = "transcript_fragment",
        InputTranscript = "input_transcript",
        CallArguments = "call_arguments",
        VoiceOnset = "voice_onset",
    }
}

named! {
    enum Odds {
        TypedReissue = "typed_reissue",
        SpokenReissue = "spoken_reissue",
        ReissueWithoutStop = "reissue_without_stop",
        RewordedReissue = "reworded_reissue",
        TypedCallAfterStop = "typed_call_after_stop",
        SpokenCallAfterStop = "spoken_call_after_stop",
        QuickReply = "quick_reply",
        NoteInterrupts = "note_interrupts",
    }
}

/// Half of the draws fall evenly below the median, and half above.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Spread {
    min: Span,
    median: Span,
    max: Span,
    #[serde(default, rename = "source")]
    _source: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Likelihood {
    chance: f64,
    #[serde(default, rename = "source")]
    _source: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Profile {
    #[serde(rename = "format")]
    _format: u32,
    pub(crate) name: String,
    pub(crate) about: String,
    /// An interruption sends `toolCallCancellation` for every pending call.
    pub(super) cancels_calls: bool,
    /// The model never calls again when it is told to.
    pub(super) ignores_hand_backs: bool,
    delays: BTreeMap<Delay, Spread>,
    odds: BTreeMap<Odds, Likelihood>,
    pub(super) faults: Faults,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ProfileError {
    #[error("no profile or file is called `{given}`{hint} (`stoptest list` shows them all)")]
    Unknown { given: String, hint: String },
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Mistake(#[from] Mistake),
}

/// The profile for each provider.
pub(crate) struct Profiles(Vec<Arc<Profile>>);

impl Profiles {
    /// A built-in profile or a file. With neither, each provider's default.
    pub(crate) fn load(given: Option<&str>) -> Result<Self, ProfileError> {
        let load = |provider: &Provider| Profile::load(given, *provider).map(Arc::new);
        Ok(Self(
            Provider::ALL.iter().map(load).collect::<Result<_, _>>()?,
        ))
    }

    pub(crate) fn of(&self, provider: Provider) -> &Arc<Profile> {
        &self.0[provider as usize]
    }
}

impl Profile {
    pub(crate) fn load(given: Option<&str>, provider: Provider) -> Result<Self, ProfileError> {
        let source = find(given.unwrap_or(provider.default_model()).trim())?;
        let mut profile: Self = source.parse()?;
        profile.check(&source)?;

        // The others' defaults come last. They have the figures that only a fault could call for.
        for provider in [provider].iter().chain(Provider::ALL) {
            let base: Self = find(provider.default_model())?.parse()?;
            profile.delays = base.delays.into_iter().chain(profile.delays).collect();
            profile.odds = base.odds.into_iter().chain(profile.odds).collect();
        }
        // An edited copy must not pass for the built-in profile, nor be pooled with it.
        if profile.name.is_empty() || is_edited_copy(&profile.name, &source) {
            profile.name = source.name;
        }
        Ok(profile)
    }

    fn check(&self, source: &Source) -> Result<(), Mistake> {
        for (name, spread) in &self.delays {
            if spread.min > spread.median || spread.median > spread.max {
                return Err(source.mistake(
                    &format!("delays.{name}"),
                    "min, median and max must be in that order",
                ));
            }
        }
        for (name, odds) in &self.odds {
            if !(0.0..=1.0).contains(&odds.chance) {
                return Err(source.mistake(&format!("odds.{name}"), "a chance lies from 0 to 1"));
            }
        }
        Ok(())
    }
}

fn find(given: &str) -> Result<Source, ProfileError> {
    for (name, text) in BUILT_IN {
        if name.eq_ignore_ascii_case(given) {
            return Ok(Source::new(name, text));
        }
    }
    let path = Path::new(given);
    if path.exists() {
        return Ok(Source::new(given, &text::read(path)?));
    }
    Err(ProfileError::Unknown {
        given: given.to_owned(),
        hint: text::suggestion(given, BUILT_IN.map(|(name, _)| name)),
    })
}

/// Whether `source` takes a built-in profile's name without having its text.
fn is_edited_copy(claimed: &str, source: &Source) -> bool {
    BUILT_IN
        .iter()
        .any(|(name, text)| *name == claimed && text.trim() != source.text.trim())
}

/// A profile and the chance to draw from it.
pub(super) struct Dice {
    pub(super) profile: Arc<Profile>,
    pub(super) chance: Chance,
}

impl Dice {
    pub(super) fn delay(&mut self, delay: Delay) -> Duration {
        let Spread {
            min, median, max, ..
        } = self.profile.delays[&delay];
        let (from, to) = if self.chance.happens(0.5) {
            (min, median)
        } else {
            (median, max)
        };
        ms(from.0 + self.chance.below((to.0 - from.0) as usize + 1) as u64)
    }

    pub(super) fn clamp(&self, delay: Delay, time: Duration) -> Duration {
        let spread = &self.profile.delays[&delay];
        time.clamp(spread.min.duration(), spread.max.duration())
    }

    pub(super) fn happens(&mut self, odds: Odds) -> bool {
        self.chance.happens(self.profile.odds[&odds].chance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_profile_gives_every_figure_with_its_source() {
        let profile = Profile::load(None, Provider::Gemini).unwrap();
        assert!(
            Delay::ALL
                .iter()
                .all(|delay| !profile.delays[delay]._source.is_empty())
        );
        assert!(
            Odds::ALL
                .iter()
                .all(|odds| !profile.odds[odds]._source.is_empty())
        );
    }
}
