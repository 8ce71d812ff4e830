//! What the user has said, and how each key last ended. Both are bounded: the oldest is forgotten.

use std::collections::VecDeque;
use std::time::Duration;

use crate::calls::Answer;
use crate::listener::Utterance;
use crate::{Outcome, remember};

/// How long a stop bars a call that has not come yet, and a commit can be what a stop is about.
const RECENT: Duration = Duration::from_secs(30);
const MOST_KEYS: usize = 1024;
const MOST_UTTERANCES: usize = 16;

/// The last outcome of a key.
#[derive(Debug)]
pub(crate) struct Ended<T> {
    pub(crate) answer: Answer<T>,
    at: Duration,
    /// How many utterances there had been.
    utterances: u64,
}

#[derive(Debug)]
pub(crate) struct Heard {
    /// Counts from 1.
    number: u64,
    pub(crate) utterance: Utterance,
    /// The model spoke since the utterance before, so this one may be an answer.
    pub(crate) follows_reply: bool,
}

#[derive(Debug)]
pub(crate) struct History<T> {
    ended: VecDeque<Ended<T>>,
    heard: VecDeque<Heard>,
    utterances: u64,
    model_replied: bool,
}

impl<T> History<T> {
    pub(crate) fn new() -> Self {
        Self {
            ended: VecDeque::new(),
            heard: VecDeque::new(),
            utterances: 0,
            model_replied: false,
        }
    }

    pub(crate) fn model_spoke(&mut self) {
        self.model_replied = true;
    }

    pub(crate) fn user_said(&mut self, utterance: Utterance) {
        self.utterances += 1;
        let heard = Heard {
            number: self.utterances,
            utterance,
            follows_reply: self.model_replied,
        };
        self.model_replied = false;
        remember(&mut self.heard, heard, MOST_UTTERANCES);
    }

    /// Keeps a key's outcome. A failure is not kept, so that its key may be tried again.
    pub(crate) fn key_ended(&mut self, now: Duration, answer: Answer<T>) {
        if matches!(answer.outcome, Outcome::Failed(_)) {
            return;
        }
        self.ended
            .retain(|ended| ended.answer.news.key != answer.news.key);
        let ended = Ended {
            answer,
            at: now,
            utterances: self.utterances,
        };
        remember(&mut self.ended, ended, MOST_KEYS);
    }

    pub(crate) fn outcome_of(&self, key: &str) -> Option<&Ended<T>> {
        self.ended
            .iter()
            .rfind(|ended| ended.answer.news.key == key)
    }

    /// The outcomes that words begun at `time` may be about, the latest first.
    pub(crate) fn recent_outcomes(&self, time: Duration) -> impl Iterator<Item = &Answer<T>> {
        let recent = self
            .ended
            .iter()
            .rev()
            .take_while(move |ended| time <= ended.at + RECENT);
        recent.map(|ended| &ended.answer)
    }

    /// The utterances that bear on a new call, the latest first: those since its key `ended`, or
    /// the recent ones if it never has.
    pub(crate) fn utterances_since(
        &self,
        ended: Option<&Ended<T>>,
        now: Duration,
    ) -> impl Iterator<Item = &Heard> {
        self.heard
            .iter()
            .rev()
            .take_while(move |heard| match ended {
                Some(ended) => heard.number > ended.utterances,
                None => now <= heard.utterance.closed_at + RECENT,
            })
    }

    #[cfg(test)]
    pub(crate) fn footprint(&self) -> usize {
        self.ended.len() + self.heard.len()
    }
}
