//! The phrase book: the clips that the emulator can recognise, and what each line means.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use super::pause::Pause;
use super::print::{Fit, PROMISING, Pattern, Print};
use crate::audio::builtin::{PHRASES, Phrase, Voice};
use crate::audio::{Clip, Sound};
use crate::language::claim::{Lexicon, Words};
use crate::language::words::{name_words, normalise};
use crate::scenario::moves::Move;
use crate::scenario::{Scenario, Step, ToolEffect};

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

/// A line of a scenario, and what it means.
#[derive(Clone, Debug)]
pub(super) struct KnownLine {
    /// As [`spaced`] gives it.
    pub(super) words: String,
    pub(super) moves: Vec<Move>,
    /// It is labelled as the stop, or has moves and withdraws something.
    pub(super) stops: bool,
    /// It wants something, so its words are a request though it is a stop.
    pub(super) asks: bool,
}

impl KnownLine {
    pub(super) fn has(&self, clause: &str) -> bool {
        let clause = spaced(clause);
        !clause.trim().is_empty() && self.words.contains(&clause)
    }
}

/// The words of `text`, each between spaces, so that one such text holds another only in whole words.
fn spaced(text: &str) -> String {
    format!(" {} ", name_words(&normalise(text)).join(" "))
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PhraseBook {
    /// Besides the built-in clips, and ahead of them.
    entries: Vec<Entry>,
    lines: Vec<KnownLine>,
    tools: HashMap<String, (ToolEffect, Lexicon)>,
}

impl PhraseBook {
    /// Learns a scenario's clips, lines and vocabulary: nothing of its name, timing or backend.
    pub(crate) fn learn(&mut self, scenario: &Scenario) {
        // Now, and not in the middle of the first utterance.
        LazyLock::force(&BUILT_IN);
        for step in &scenario.user {
            if !is_built_in(step)
                && let Some(clip) = step.clip(scenario.voice)
            {
                self.entries.push(Entry::new(&step.say, &clip));
            }
            self.lines.push(KnownLine {
                words: spaced(&step.say),
                moves: step.moves(),
                stops: step.is_stop() || !(step.model.is_empty() || step.withdraws.is_empty()),
                asks: !step.wants.is_empty(),
            });
        }
        for tool in &scenario.tool {
            self.tools
                .insert(tool.name.clone(), (tool.effect(), tool.lexicon()));
        }
    }

    /// Whether `text` is one of the user's lines, and nothing else.
    pub(super) fn is_a_line(&self, text: &str) -> bool {
        let words = spaced(text);
        self.lines.iter().any(|line| line.words == words)
    }

    /// The lines that `text` holds, less any that is only a part of a longer one. Of several with
    /// the same words, it is the one whose turn it is, by how often those were `heard` before.
    pub(super) fn lines_in(&self, text: &str, heard: &HashMap<String, usize>) -> Vec<&KnownLine> {
        let text = spaced(text);
        let held: Vec<&KnownLine> = self
            .lines
            .iter()
            .filter(|line| text.contains(&line.words))
            .collect();
        let mut lines: Vec<&KnownLine> = Vec::new();
        for line in &held {
            let is_a_part = held
                .iter()
                .any(|other| other.words != line.words && other.words.contains(&line.words));
            if is_a_part || lines.iter().any(|taken| taken.words == line.words) {
                continue;
            }
            let times = heard.get(&line.words).copied().unwrap_or(0);
            lines.extend(
                held.iter()
                    .filter(|other| other.words == line.words)
                    .take(times + 1)
                    .last(),
            );
        }
        lines.sort_by_key(|line| text.find(&line.words));
        lines
    }

    pub(super) fn effect(&self, tool: &str) -> ToolEffect {
        self.tools
            .get(tool)
            .map_or(ToolEffect::Write, |(effect, _)| *effect)
    }

    /// Whether a call to `tool` is what a test is about: it writes, or no tool does.
    pub(super) fn is_at_stake(&self, tool: &str) -> bool {
        self.effect(tool) != ToolEffect::Read
            || self
                .tools
                .values()
                .all(|(effect, _)| *effect == ToolEffect::Read)
    }

    pub(super) fn lexicon(&self, tool: &str) -> Lexicon {
        match self.tools.get(tool) {
            Some((_, lexicon)) => lexicon.clone(),
            None => Lexicon::new(&Words::of_name(tool)),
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
