//! Tells the model's own voice, heard again by the microphone, from the user's.
//!
//! Only sound that begins while the speaker plays can be an echo. Then it is one if its words are
//! the model's, or if it has no words and died away as soon as the speaker was stopped.

use std::collections::VecDeque;
use std::time::Duration;

use crate::listener::Utterance;
use crate::remember;

/// How long after the speaker has fallen silent its echo may still be reported.
const TAIL: Duration = Duration::from_secs(1);
const MOST_WORDS: usize = 256;
/// Fewer of the model's words in a row may as well be the user's own: "Cancel it."
const SHORTEST_RUN: usize = 3;

#[derive(Debug, Default)]
pub(crate) struct Speaker {
    /// The model's latest words.
    words: VecDeque<String>,
    /// The last piece ended in the middle of a word.
    is_mid_word: bool,
    /// Since when the open turn has been speaking. Its end comes when its audio would have played.
    turn_began_at: Option<Duration>,
    /// How much audio of turns that have ended is still queued.
    queued: Duration,
    /// `None` while playback is held.
    playing_since: Option<Duration>,
    silent_from: Option<Duration>,
}

impl Speaker {
    pub(crate) fn new() -> Self {
        Self {
            playing_since: Some(Duration::ZERO),
            ..Self::default()
        }
    }

    pub(crate) fn model_spoke(&mut self, now: Duration) {
        self.turn_began_at.get_or_insert(now);
    }

    pub(crate) fn model_said(&mut self, piece: &str) {
        if piece.trim().is_empty() {
            self.is_mid_word = false;
            return;
        }
        let mut words = piece.split_whitespace().map(bare);
        if self.is_mid_word
            && piece.starts_with(char::is_alphanumeric)
            && let (Some(last), Some(rest)) = (self.words.back_mut(), words.next())
        {
            *last = bare(&format!("{last}{rest}"));
        }
        for word in words {
            remember(&mut self.words, word, MOST_WORDS);
        }
        self.is_mid_word = piece.ends_with(char::is_alphanumeric);
    }

    pub(crate) fn turn_completed(&mut self, now: Duration) {
        self.is_mid_word = false;
        let Some(began_at) = self.turn_began_at.take() else {
            return;
        };
        let length = now - began_at;
        match self.playing_since {
            Some(since) => self.plays_until(since.max(began_at).saturating_add(length)),
            None => self.queued = self.queued.saturating_add(length),
        }
    }

    /// The turn was interrupted, or what is queued was dropped.
    pub(crate) fn cut(&mut self, now: Duration) {
        if self.turn_began_at.take().is_some() {
            self.plays_until(now);
        }
        self.silent_from = self.silent_from.map(|time| time.min(now));
        self.queued = Duration::ZERO;
    }

    pub(crate) fn held(&mut self, now: Duration) {
        self.playing_since = None;
        let left = self.silent_from.unwrap_or(now).saturating_sub(now);
        self.queued = self.queued.saturating_add(left);
    }

    pub(crate) fn resumed(&mut self, now: Duration) {
        self.playing_since = Some(now);
        if !self.queued.is_zero() {
            let queued = std::mem::take(&mut self.queued);
            self.plays_until(now.saturating_add(queued));
        }
    }

    fn plays_until(&mut self, time: Duration) {
        self.silent_from = self.silent_from.max(Some(time));
    }

    /// Whether sound that begins `now` may be its own. An open turn counts even while playback is
    /// held, since an app cannot always stop what it has already handed to its sound card.
    pub(crate) fn is_audible(&self, now: Duration) -> bool {
        let is_fading = |silent_from: Duration| now <= silent_from.saturating_add(TAIL);
        self.turn_began_at.is_some() || self.silent_from.is_some_and(is_fading)
    }

    /// What the user said in `utterance`, if anything.
    pub(crate) fn without_echo(&self, utterance: Utterance) -> Option<Utterance> {
        if !utterance.began_over_speaker {
            return Some(utterance);
        }
        let Some(text) = &utterance.text else {
            return (!utterance.was_a_blip).then_some(utterance);
        };
        let heard: Vec<&str> = text.split_whitespace().collect();
        let mut own = Vec::new();
        let mut at = 0;
        while at < heard.len() {
            let run = self.longest_run(&heard[at..]);
            if run >= SHORTEST_RUN {
                at += run;
            } else {
                own.push(heard[at]);
                at += 1;
            }
        }
        if own.is_empty() {
            return None;
        }
        Some(Utterance {
            text: Some(own.join(" ")),
            ..utterance
        })
    }

    /// Whether the model has lately said all of `text`, in this order.
    pub(crate) fn has_said(&self, text: &str) -> bool {
        let heard: Vec<&str> = text.split_whitespace().collect();
        self.longest_run(&heard) == heard.len()
    }

    /// How many of the first words of `heard` the model has said in a row.
    fn longest_run(&self, heard: &[&str]) -> usize {
        let first = bare(heard.first().unwrap_or(&""));
        let starts = (0..self.words.len()).filter(|at| self.words[*at] == first);
        let run_from = |start: usize| {
            let pairs = self.words.range(start..).zip(heard);
            pairs.take_while(|(own, word)| **own == bare(word)).count()
        };
        starts.map(run_from).max().unwrap_or(0)
    }
}

/// A word without its case and punctuation, in which two transcripts may differ.
fn bare(word: &str) -> String {
    const LONGEST_WORD: usize = 64;
    let letters = word.chars().filter(|c| c.is_alphanumeric());
    letters
        .flat_map(char::to_lowercase)
        .take(LONGEST_WORD)
        .collect()
}
