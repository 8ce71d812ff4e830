//! The phrase book: the clips that the emulator can recognise, and what it should do on some lines.

use std::ops::Range;
use std::sync::LazyLock;

use super::print::{Pattern, Print};
use crate::audio::builtin::{PHRASES, Phrase, Voice};
use crate::language::claim::{Lexicon, Words};
use crate::language::words::letters;
use crate::scenario::moves::ScriptedCall;
use crate::scenario::{Scenario, Step};

/// Fewer loud frames than this are no word.
const FEWEST_FRAMES: usize = 5;
/// The fit of loudness from which a clip is worth confirming.
const PROMISING: f32 = 0.6;

#[derive(Clone, Debug)]
struct Entry {
    text: String,
    pattern: Pattern,
}

static BUILT_IN: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let mut entries = Vec::new();
    for phrase in &PHRASES {
        for &voice in Voice::ALL {
            entries.push(Entry {
                text: phrase.text().into(),
                pattern: Pattern::new(&phrase.clip(voice)),
            });
        }
    }
    entries
});

#[derive(Clone, Debug)]
struct ScriptedLine {
    letters: String,
    call: ScriptedCall,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PhraseBook {
    /// Besides the built-in clips, and ahead of them.
    entries: Vec<Entry>,
    lines: Vec<ScriptedLine>,
    /// By tool.
    lexicons: Vec<(String, Lexicon)>,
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
                self.entries.push(Entry {
                    text: step.say.clone(),
                    pattern: Pattern::new(&clip),
                });
            }
            if let Some(call) = &step.call {
                self.lines.push(ScriptedLine {
                    letters: letters(&step.say),
                    call: call.clone(),
                });
            }
        }
        for tool in &scenario.tool {
            self.lexicons
                .push((tool.name.clone(), Lexicon::new(&tool.words)));
        }
    }

    fn lines_in(&self, text: &str) -> impl Iterator<Item = &ScriptedLine> {
        let text = letters(text);
        self.lines
            .iter()
            .filter(move |line| text.contains(&line.letters))
    }

    /// The call scripted for a line that `text` holds.
    pub(super) fn call_for(&self, text: &str) -> Option<&ScriptedCall> {
        Some(&self.lines_in(text).next()?.call)
    }

    /// Whether `clause` is part of a line that has a call.
    pub(super) fn is_scripted(&self, text: &str, clause: &str) -> bool {
        let clause = letters(clause);
        self.lines_in(text)
            .any(|line| line.letters.contains(&clause))
    }

    pub(super) fn lexicon(&self, tool: &str) -> Lexicon {
        match self.lexicons.iter().find(|(name, _)| name == tool) {
            Some((_, lexicon)) => lexicon.clone(),
            None => Lexicon::new(&Words::default()),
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
        let (entry, fit) = candidates
            .into_iter()
            .find(|(entry, fit)| entry.pattern.confirms(heard, *fit))?;
        Some((&entry.text, entry.pattern.core(fit)))
    }
}

/// Whether a built-in clip says the step's line, in the step's words.
fn is_built_in(step: &Step) -> bool {
    let named = step.audio.as_deref().and_then(Phrase::named);
    step.recording.is_none() && named.is_none_or(|phrase| phrase.text() == step.say)
}
