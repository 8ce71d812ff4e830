//! The clips that the ear can recognise.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};
use std::sync::{LazyLock, OnceLock};

use super::pause::Pause;
use super::print::{Fit, PROMISING, Pattern, Print};
use super::spectra::Spectra;
use crate::audio::builtin::{PHRASES, Phrase, Voice};
use crate::audio::{Clip, Sound};
use crate::scenario::answer::{NO, YES};
use crate::scenario::{Scenario, Step};

/// Fewer loud frames than this are no word.
const FEWEST_FRAMES: usize = 5;
/// 800 ms.
const OPENING: usize = 12_800;
/// How much worse a clip may fit than the best, and still be the one that was said.
const RIVAL: f32 = 0.12;
/// By how much a jitter buffer changes a line's length.
const STRETCH: RangeInclusive<f32> = 0.6..=1.8;
/// The likeness of spectra from which such a line is known.
const ALIKE: f32 = 0.85;

#[derive(Clone, Debug)]
struct Entry {
    text: String,
    pattern: Pattern,
    pauses: Vec<Pause>,
    clip: Clip,
    /// Of its first [`OPENING`] samples.
    opening: OnceLock<Pattern>,
    spectra: OnceLock<Spectra>,
}

impl Entry {
    fn new(text: &str, clip: &Clip) -> Self {
        Self {
            text: text.into(),
            pattern: Pattern::new(&clip.0),
            pauses: Pause::all_in(clip),
            clip: clip.clone(),
            opening: OnceLock::new(),
            spectra: OnceLock::new(),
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

fn answers(voice: Voice) -> &'static [Entry; 2] {
    static ALL: [OnceLock<[Entry; 2]>; Voice::ALL.len()] = [const { OnceLock::new() }; _];
    let entry = |step: &Step| Entry::new(&step.say, &step.clip(voice).unwrap_or_default());
    ALL[voice as usize].get_or_init(|| [entry(&YES), entry(&NO)])
}

/// Besides the built-in clips, and ahead of them.
#[derive(Clone, Debug, Default)]
pub(in crate::emulator) struct Clips {
    entries: Vec<Entry>,
    /// The voices in which the caller may say yes or no.
    voices: BTreeSet<Voice>,
}

impl Clips {
    pub(in crate::emulator) fn learn(&mut self, scenario: &Scenario) {
        // Now, and not in the middle of the first utterance.
        LazyLock::force(&BUILT_IN);
        answers(scenario.voice);
        self.voices.insert(scenario.voice);
        for step in scenario.user.iter().filter(|step| !is_built_in(step)) {
            let clip = step.clip(scenario.voice);
            self.entries
                .extend(clip.map(|clip| Entry::new(&step.say, &clip)));
        }
    }

    fn all(&self) -> impl Iterator<Item = &Entry> {
        let answers = self.voices.iter().flat_map(|voice| answers(*voice));
        self.entries.iter().chain(&*BUILT_IN).chain(answers)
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

    /// The text of the one clip that `heard` is, after a jitter buffer.
    pub(super) fn recognise_stretched(&self, heard: &Print) -> Option<&str> {
        let heard = heard.spectra();
        let scores = self.all().filter_map(|entry| {
            let own = entry.spectra.get_or_init(|| entry.pattern.spectra());
            let is_as_long = STRETCH.contains(&(heard.len() as f32 / own.len() as f32));
            is_as_long.then(|| (entry, own.likeness(&heard)))
        });
        let (entry, score) = scores.max_by(|(_, a), (_, b)| a.total_cmp(b))?;
        (score >= ALIKE).then_some(&entry.text)
    }

    /// If `heard` ends in a pause of some line, after so many `silent` frames: the frame by which
    /// that line goes on.
    pub(super) fn end_of_pause(&self, heard: &Print, silent: usize) -> Option<usize> {
        let entries = self.all();
        let pauses = entries.flat_map(|entry| &entry.pauses);
        pauses.filter_map(|pause| pause.end_in(heard, silent)).max()
    }

    /// The first words of the line that `heard` begins with.
    pub(super) fn first_words(&self, heard: &Print) -> Option<String> {
        let fits = self.all().filter_map(|entry| {
            let samples = entry.clip.0.get(..OPENING)?;
            let opening = entry.opening.get_or_init(|| Pattern::new(samples));
            let fit = opening.locate(heard, 0..heard.levels.len())?;
            (fit.score > PROMISING && opening.confirms(heard, fit)).then_some((entry, fit.score))
        });
        let (entry, _) = fits.max_by(|(_, a), (_, b)| a.total_cmp(b))?;
        let words = Vec::from_iter(entry.text.split_whitespace());
        let said = (words.len() * OPENING).div_ceil(entry.clip.0.len());
        Some(words[..said].join(" "))
    }

    /// The text of the clip that fits best, and the frames that it takes up.
    fn best_match(&self, heard: &Print, frames: Range<usize>) -> Option<(&str, Range<usize>)> {
        let mut candidates = Vec::new();
        for entry in self.all() {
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
