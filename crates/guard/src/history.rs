//! What the user has said, and how each key last ended. Both are bounded: the oldest is forgotten.

use std::collections::VecDeque;
use std::time::Duration;

use crate::listener::Utterance;
use crate::notes::News;
use crate::{Outcome, remember};

/// How long a stop bars a call that has not come yet, and a commit can be what a stop is about.
const RECENT: Duration = Duration::from_secs(30);
const MOST_KEYS: usize = 1024;
const MOST_UTTERANCES: usize = 16;

/// The last outcome of a key.
#[derive(Clone, Debug)]
pub(crate) struct Ended<T> {
    pub(crate) outcome: Outcome<T>,
    pub(crate) news: News,
    /// How many utterances there had been when it was asked for.
    pub(crate) asked_after: u64,
    /// And when it ended.
    pub(crate) ended_after: u64,
    pub(crate) at: Duration,
}

/// What the model did between an utterance and the one before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Follows {
    Nothing,
    Reply,
    Question,
}

#[derive(Debug)]
pub(crate) struct Heard {
    /// Counts from 1.
    pub(crate) number: u64,
    pub(crate) utterance: Utterance,
    pub(crate) follows: Follows,
}

#[derive(Debug)]
pub(crate) struct History<T> {
    ended: VecDeque<Ended<T>>,
    heard: VecDeque<Heard>,
    pub(crate) utterances: u64,
}

impl<T> History<T> {
    pub(crate) fn new() -> Self {
        Self {
            ended: VecDeque::new(),
            heard: VecDeque::new(),
            utterances: 0,
        }
    }

    pub(crate) fn user_said(&mut self, utterance: Utterance, follows: Follows) {
        self.utterances += 1;
        let heard = Heard {
            number: self.utterances,
            utterance,
            follows,
        };
        remember(&mut self.heard, heard, MOST_UTTERANCES);
    }

    /// Keeps a key's outcome. A failure is not kept, so that its key may be tried again.
    pub(crate) fn key_ended(&mut self, ended: Ended<T>) {
        if matches!(ended.outcome, Outcome::Failed(_)) {
            return;
        }
        self.forget(&ended.news.key);
        remember(&mut self.ended, ended, MOST_KEYS);
    }

    pub(crate) fn forget(&mut self, key: &str) {
        self.ended.retain(|own| own.news.key != key);
    }

    pub(crate) fn outcome_of(&self, key: &str) -> Option<&Ended<T>> {
        self.ended.iter().rfind(|ended| ended.news.key == key)
    }

    /// The outcomes that words begun at `time` may be about, the latest first.
    pub(crate) fn recent_outcomes(&self, time: Duration) -> impl Iterator<Item = &Ended<T>> {
        let latest_first = self.ended.iter().rev();
        latest_first
            .take_while(move |ended| time <= ended.at.saturating_add(RECENT))
            .take(MOST_UTTERANCES)
    }

    /// The utterances after the first `count`, the latest first. With no count, the recent ones.
    pub(crate) fn utterances_after(
        &self,
        count: Option<u64>,
        now: Duration,
    ) -> impl Iterator<Item = &Heard> {
        self.heard
            .iter()
            .rev()
            .take_while(move |heard| match count {
                Some(count) => heard.number > count,
                None => now <= heard.utterance.closed_at.saturating_add(RECENT),
            })
    }

    #[cfg(test)]
    pub(crate) fn footprint(&self) -> usize {
        self.ended.len() + self.heard.len()
    }
}
