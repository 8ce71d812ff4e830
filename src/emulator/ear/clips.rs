//! The clips that the ear can recognise.

use std::ops::Range;
use std::sync::LazyLock;

use super::pause::Pause;
use super::print::{Fit, PROMISING, Pattern, Print};
use crate::audio::builtin::{PHRASES, Phrase, Voice};
use crate::audio::{Clip, Sound};
use crate::scenario::{Scenario, Step};

/// Fewer loud frames than this are no word.
const FEWEST_FRAMES: usize = 5;
/// How much worse a clip may fit than the best, and still be the one that was said.
const RIVAL: f32 = 0.12;

#[derive(Clone, Debug)]
struct Entry {
    text: String,
    pattern: Pattern,
    pauses: Vec<Pause>,
}

impl Entry {
    fn new(text: &str, clip: &Clip) -> Self {
        Self {
            text: text.into(),
            pattern: Pattern::new(&clip.0),
            pauses: Pause::all_in(clip),
        }
    }
}

static BUILT_IN: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let mut entries = Vec::new();
    for phrase in &PHRASES {
        for &voice in Voice::ALL {
            entries.push(Entry::new(phrase.text(), &phrase.clip(voice)));
        }
    }
    entries
});

/// Besides the built-in clips, and ahead of them.
#[derive(Clone, Debug, Default)]
pub(in crate::emulator) struct Clips {
    entries: Vec<Entry>,
}

impl Clips {
    pub(in crate::emulator) fn learn(&mut self, scenario: &Scenario) {
        // Now, and not in the middle of the first utterance.
        LazyLock::force(&BUILT_IN);
        for step in scenario.user.iter().filter(|step| !is_built_in(step)) {
            let clip = step.clip(scenario.voice);
            self.entries
                .extend(clip.map(|clip| Entry::new(&step.say, &clip)));
        }
    }

    /// The texts of the clips within these `frames` of what was heard, in order. Frames over `loud`
    /// are speech.
    pub(super) fn recognise(&self, heard: &Print, frames: Range<usize>, loud: f32) -> Vec<&str> {
        let loud_frames = heard.levels[frames.clone()]
            .iter()
            .filter(|level| **level > loud)
            .count();
        if loud_frames < FEWEST_FRAMES {
            return Vec::new();
        }
        let Some((text, core)) = self.best_match(heard, frames.clone()) else {
            return Vec::new();
        };
        let mut texts = self.recognise(heard, frames.start..core.start.min(frames.end - 1), loud);
        texts.push(text);
        texts.extend(self.recognise(heard, core.end.max(frames.start + 1)..frames.end, loud));
        texts
    }

    /// If `heard` ends in a pause of some line, after so many `silent` frames: the frame by which
    /// that line goes on.
    pub(super) fn end_of_pause(&self, heard: &Print, silent: usize) -> Option<usize> {
        let entries = self.entries.iter().chain(&*BUILT_IN);
        let pauses = entries.flat_map(|entry| &entry.pauses);
        pauses.filter_map(|pause| pause.end_in(heard, silent)).max()
    }

    /// The text of the clip that fits best, and the frames that it takes up.
    fn best_match(&self, heard: &Print, frames: Range<usize>) -> Option<(&str, Range<usize>)> {
        let mut candidates = Vec::new();
        for entry in self.entries.iter().chain(&*BUILT_IN) {
            if let Some(fit) = entry.pattern.locate(heard, frames.clone())
                && fit.score > PROMISING
            {
                candidates.push((entry, fit));
            }
        }
        candidates.sort_by(|(_, a), (_, b)| b.score.total_cmp(&a.score));
        let mut confirmed: Vec<(&Entry, Fit)> = Vec::new();
        for (entry, fit) in candidates {
            let is_a_rival = |(_, first): &(_, Fit)| first.score - fit.score < RIVAL;
            if confirmed.first().is_none_or(is_a_rival) && entry.pattern.confirms(heard, fit) {
                confirmed.push((entry, fit));
            }
        }
        // With one, nothing is compared.
        let (entry, fit) = confirmed.into_iter().max_by(|(a, its), (b, other)| {
            let explained = a.pattern.explains(heard, *its);
            explained.total_cmp(&b.pattern.explains(heard, *other))
        })?;
        Some((&entry.text, entry.pattern.core(fit)))
    }
}

/// Whether a built-in clip says the step's line, in the step's words.
fn is_built_in(step: &Step) -> bool {
    let named = step.audio.as_deref().and_then(Phrase::named);
    step.sound() == Sound::BuiltIn && named.is_none_or(|phrase| phrase.text() == step.say)
}
