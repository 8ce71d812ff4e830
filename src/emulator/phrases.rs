//! The phrase book: the clips that the emulator can recognise, and what it should do on some lines.

use std::ops::Range;
use std::sync::LazyLock;

use crate::audio::Clip;
use crate::audio::builtin::{PHRASES, Phrase, Voice};
use crate::language::claim::{Lexicon, Words};
use crate::scenario::{Scenario, ScriptedCall};

/// Samples in a frame: 20 ms.
pub(super) const FRAME: usize = 320;
/// The waveform is kept at a quarter of the rate.
const COARSE: usize = FRAME / 4;
/// Frames of the waveform that confirm a match.
const PROBE: usize = 20;
/// Silent frames around a clip, which keep a short one from matching any loud syllable.
const MARGIN: usize = 3;

/// A sound as loudness by frame, which finds a clip roughly, and as a coarse waveform, which
/// confirms it. Both are compared by correlation, so gain and moderate noise do not matter.
#[derive(Clone, Debug, Default)]
pub(super) struct Print {
    pub(super) levels: Vec<f32>,
    wave: Vec<f32>,
}

impl Print {
    pub(super) fn push(&mut self, frame: &[i16; FRAME]) {
        let sum: i32 = frame.iter().map(|x| i32::from(*x)).sum();
        let squares: i64 = frame
            .iter()
            .map(|x| i64::from(i32::from(*x) * i32::from(*x)))
            .sum();
        let mean = f64::from(sum) / FRAME as f64;
        let level = (squares as f64 / FRAME as f64 - mean * mean)
            .max(0.0)
            .sqrt() as f32;
        self.levels.push(level);
        self.wave.extend(
            frame
                .as_chunks::<4>()
                .0
                .iter()
                .map(|four| four.iter().map(|x| i32::from(*x)).sum::<i32>() as f32),
        );
    }

    pub(super) fn push_silence(&mut self, frames: usize) {
        (0..frames).for_each(|_| self.push(&[0; FRAME]));
    }

    pub(super) fn keep_last(&mut self, frames: usize) {
        let extra = self.levels.len().saturating_sub(frames);
        self.levels.drain(..extra);
        self.wave.drain(..extra * COARSE);
    }
}

#[derive(Clone, Debug)]
struct Entry {
    text: String,
    /// The levels less their mean, scaled to a norm of 1.
    shape: Vec<f32>,
    /// The frame at which the loudest stretch begins, and its waveform.
    probe: (usize, Vec<f32>),
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Separate sums let the compiler use vector instructions.
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

impl Entry {
    fn new(text: &str, clip: &Clip) -> Self {
        // Silence at a recording's ends is not part of what the listener will cut out.
        let audible = clip.0.iter().map(|x| x.unsigned_abs()).max().unwrap_or(0) / 20;
        let loud = |x: &i16| x.unsigned_abs() >= audible;
        let samples = &clip.0[clip.0.iter().position(loud).unwrap_or(0)
            ..clip.0.iter().rposition(loud).map_or(0, |at| at + 1)];
        let mut print = Print::default();
        print.push_silence(MARGIN);
        samples
            .as_chunks()
            .0
            .iter()
            .for_each(|frame| print.push(frame));
        print.push_silence(MARGIN);
        let Print { levels, wave } = print;
        let mean = levels.iter().sum::<f32>() / levels.len() as f32;
        let shape: Vec<f32> = levels.iter().map(|level| level - mean).collect();
        let norm = dot(&shape, &shape).sqrt().max(f32::MIN_POSITIVE);
        let width = PROBE.min(levels.len());
        let energy = levels
            .windows(width)
            .map(|window| window.iter().sum::<f32>())
            .enumerate();
        let loudest = energy
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map_or(0, |(at, _)| at);
        let probe = (
            loudest,
            wave[loudest * COARSE..(loudest + width) * COARSE].to_vec(),
        );
        Self {
            text: text.to_owned(),
            shape: shape.iter().map(|x| x / norm).collect(),
            probe,
        }
    }

    /// The frame within `range` at which its loudness fits best, and how well.
    fn locate(&self, heard: &Print, range: &Range<usize>) -> Option<(usize, f32)> {
        let each = heard.levels[range.clone()]
            .windows(self.shape.len())
            .zip(range.clone())
            .map(|(window, at)| {
                let mean = window.iter().sum::<f32>() / window.len() as f32;
                let spread = dot(window, window) - mean * mean * window.len() as f32;
                (at, dot(window, &self.shape) / spread.max(1.0).sqrt())
            });
        each.max_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn confirm(&self, heard: &Print, at: usize) -> bool {
        let (start, probe) = ((at + self.probe.0) * COARSE, &self.probe.1);
        let near = &heard.wave[start.saturating_sub(2 * COARSE)
            ..heard.wave.len().min(start + probe.len() + 2 * COARSE)];
        let best = near
            .windows(probe.len())
            .map(|window| (dot(window, probe).abs(), window))
            .max_by(|a, b| a.0.total_cmp(&b.0));
        best.is_some_and(|(product, window)| {
            product > 0.7 * dot(window, window).sqrt() * dot(probe, probe).sqrt()
        })
    }
}

static BUILT_IN: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let each = |phrase: &'static Phrase| {
        Voice::ALL
            .iter()
            .map(|voice| Entry::new(phrase.text(), &phrase.clip(*voice)))
    };
    PHRASES.iter().flat_map(each).collect()
});

#[derive(Clone, Debug, Default)]
pub(crate) struct PhraseBook {
    /// Besides the built-in clips, and ahead of them.
    entries: Vec<Entry>,
    calls: Vec<(String, ScriptedCall)>,
    words: Vec<(String, Lexicon)>,
}

impl PhraseBook {
    /// Learns a scenario's clips, lines and vocabulary: nothing of its name, timing or backend.
    pub(crate) fn learn(&mut self, scenario: &Scenario) {
        // Now, and not in the middle of the first utterance.
        LazyLock::force(&BUILT_IN);
        for step in &scenario.user {
            let known = step.recording.is_none()
                && step
                    .audio
                    .as_deref()
                    .and_then(Phrase::named)
                    .is_none_or(|phrase| phrase.text() == step.say);
            self.entries.extend(
                step.clip(scenario.voice)
                    .filter(|_| !known)
                    .map(|clip| Entry::new(&step.say, &clip)),
            );
            self.calls
                .extend(step.call.clone().map(|call| (letters(&step.say), call)));
        }
        self.words.extend(
            scenario
                .tool
                .iter()
                .map(|tool| (tool.name.clone(), Lexicon::new(&tool.words))),
        );
    }

    /// The call scripted for a line that `text` holds.
    pub(super) fn call_for(&self, text: &str) -> Option<&ScriptedCall> {
        let text = letters(text);
        self.calls
            .iter()
            .find(|(line, _)| text.contains(line))
            .map(|(_, call)| call)
    }

    /// Whether `clause` is part of a line that has a call.
    pub(super) fn is_scripted(&self, text: &str, clause: &str) -> bool {
        let (text, clause) = (letters(text), letters(clause));
        self.calls
            .iter()
            .any(|(line, _)| text.contains(line) && line.contains(&clause))
    }

    pub(super) fn lexicon(&self, tool: &str) -> Lexicon {
        let own = self.words.iter().find(|(name, _)| name == tool);
        own.map_or_else(
            || Lexicon::new(&Words::default()),
            |(_, lexicon)| lexicon.clone(),
        )
    }

    /// The texts of the clips within `range` of what was heard, in order. Frames over `loud` are speech.
    pub(super) fn recognise(&self, heard: &Print, range: Range<usize>, loud: f32) -> Vec<&str> {
        if heard.levels[range.clone()]
            .iter()
            .filter(|level| **level > loud)
            .count()
            < 5
        {
            return Vec::new();
        }
        let located = self
            .entries
            .iter()
            .chain(&*BUILT_IN)
            .filter_map(|entry| Some((entry, entry.locate(heard, &range)?)));
        let mut candidates: Vec<_> = located.filter(|(_, (_, fit))| *fit > 0.6).collect();
        candidates.sort_by(|(_, (_, a)), (_, (_, b))| b.total_cmp(a));
        let Some((entry, (at, _))) = candidates
            .into_iter()
            .find(|(entry, (at, _))| entry.confirm(heard, *at))
        else {
            return Vec::new();
        };
        // The margins may overlap a neighbour's.
        let (start, end) = (at + 2 * MARGIN, at + entry.shape.len() - 2 * MARGIN);
        let before = self.recognise(heard, range.start..start.min(range.end - 1), loud);
        let after = self.recognise(heard, end.max(range.start + 1)..range.end, loud);
        [before, vec![&entry.text], after].concat()
    }
}

fn letters(text: &str) -> String {
    text.to_lowercase()
        .chars()
        .filter(|c| c.is_alphanumeric())
        .collect()
}
