//! What the user has said, and how each write ended. Both are bounded: the oldest is forgotten.

use std::collections::VecDeque;
use std::time::Duration;

use crate::english::asking::{self, Line};
use crate::listener::Utterance;
use crate::notes::News;
use crate::{Intent, Outcome, Status, remember};

/// How long a stop bars a call that has not come yet, and a commit can be what a stop is about.
const RECENT: Duration = Duration::from_secs(30);
const JUST_NOW: Duration = Duration::from_secs(3);
const MOST_WRITES: usize = 1024;
const MOST_UTTERANCES: usize = 16;
/// In bytes. Of a longer turn, the end is kept.
const LONGEST_TURN: usize = 2048;

/// When the model made a call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Made {
    pub(crate) at: Duration,
    /// What was said after this had not reached the model. In a cascade, it is when that was asked.
    pub(crate) heard_until: Duration,
    /// How many utterances had begun.
    pub(crate) after: u64,
    /// Until then, words that nothing announced are those that drew it.
    pub(crate) words_due_by: Duration,
}

/// When a write was let go.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    /// Counts from 1.
    pub(crate) number: u64,
    /// How many utterances there had been.
    pub(crate) after: u64,
}

/// A write that has ended, or that was kept back.
#[derive(Clone, Debug)]
pub(crate) struct Write<T> {
    pub(crate) outcome: Outcome<T>,
    pub(crate) news: News,
    pub(crate) made: Made,
    /// None for one that changed nothing.
    pub(crate) run: Option<Run>,
    pub(crate) ended_at: Duration,
    /// How many utterances had had their say on it.
    pub(crate) ended_after: u64,
    /// From when the model has its outcome.
    pub(crate) told_from: Option<Duration>,
    /// When a repeat of it was last told that it had been done.
    pub(crate) repeat_answered_at: Option<Duration>,
}

impl<T> Write<T> {
    /// As by a response under a live id.
    pub(crate) fn was_told_at_once(&self) -> bool {
        self.told_from.is_some_and(|told| told <= self.ended_at)
    }

    pub(crate) fn status(&self) -> Status {
        self.news.status
    }
}

/// What the model did between an utterance and the one before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Follows {
    Nothing,
    Reply,
    /// So may speech be whose words we do not have.
    Question,
    OfferToTryAgain,
}

#[derive(Debug)]
pub(crate) struct Heard {
    /// Counts from 1.
    pub(crate) number: u64,
    pub(crate) utterance: Utterance,
    pub(crate) follows: Follows,
}

impl Heard {
    /// Whether it had reached the model when that made a call.
    pub(crate) fn had_reached(&self, made: Made) -> bool {
        let Utterance { spoken_by, .. } = self.utterance;
        let came_before = self.number <= made.after && spoken_by <= made.heard_until;
        came_before || self.utterance.was_unannounced && spoken_by < made.words_due_by
    }

    /// A classifier may know a yes in another language.
    pub(crate) fn says_yes_to_a_question(&self, intent: Intent) -> bool {
        let is_asked = matches!(self.follows, Follows::Question | Follows::OfferToTryAgain);
        is_asked
            && match asking::line(self.text()) {
                Line::Yes => true,
                Line::More => intent == Intent::Agree,
                Line::Question => asking::begins_with_a_yes(self.text()),
                Line::Nod | Line::Check => false,
            }
    }

    pub(crate) fn is_recent_at(&self, time: Duration) -> bool {
        time <= self.utterance.spoken_by.saturating_add(RECENT)
    }

    pub(crate) fn text(&self) -> &str {
        self.utterance.text.as_deref().unwrap_or_default()
    }
}

#[derive(Debug)]
pub(crate) struct History<T> {
    writes: VecDeque<Write<T>>,
    heard: VecDeque<Heard>,
    pub(crate) utterances: u64,
    /// What the model has said since the last utterance, if it has spoken.
    reply: Option<String>,
}

impl<T> History<T> {
    pub(crate) fn new() -> Self {
        Self {
            writes: VecDeque::new(),
            heard: VecDeque::new(),
            utterances: 0,
            reply: None,
        }
    }

    // Words.

    pub(crate) fn model_said(&mut self, words: &str) {
        let reply = self.reply.get_or_insert_default();
        reply.push_str(words);
        if reply.len() > 2 * LONGEST_TURN {
            reply.drain(..reply.floor_char_boundary(reply.len() - LONGEST_TURN));
        }
    }

    /// Whether the user has just spoken, and the model has said nothing since.
    pub(crate) fn user_spoke_last(&self, now: Duration) -> bool {
        let is_fresh = |last: &Heard| now <= last.utterance.spoken_by.saturating_add(JUST_NOW);
        self.reply.is_none() && self.heard.back().is_some_and(is_fresh)
    }

    pub(crate) fn user_said(&mut self, utterance: Utterance) {
        let last = self.heard.back().map(|heard| heard.follows);
        let follows = match self.reply.take() {
            None => Follows::Nothing,
            // The rest of a reply whose words came ahead of the last, late transcript.
            Some(reply) if reply.is_empty() && last == Some(Follows::Reply) => Follows::Reply,
            Some(reply) if !reply.is_empty() && !asking::is_a_question(&reply) => Follows::Reply,
            Some(reply) if asking::says_to_try_again(&reply) => Follows::OfferToTryAgain,
            Some(_) => Follows::Question,
        };
        self.utterances += 1;
        let heard = Heard {
            number: self.utterances,
            utterance,
            follows,
        };
        remember(&mut self.heard, heard, MOST_UTTERANCES);
    }

    /// The utterances after the first `count`, in order.
    pub(crate) fn heard_after(&self, count: u64) -> impl DoubleEndedIterator<Item = &Heard> {
        let first = self.heard.partition_point(|heard| heard.number <= count);
        self.heard.range(first..)
    }

    // Writes.

    pub(crate) fn write_ended(&mut self, write: Write<T>) {
        self.writes
            .retain(|own| !own.status().was_kept_back() || own.news.key != write.news.key);
        remember(&mut self.writes, write, MOST_WRITES);
    }

    /// The writes of `key` no longer stand.
    pub(crate) fn forget(&mut self, key: &str) {
        self.writes.retain(|write| write.news.key != key);
    }

    /// The latest first.
    pub(crate) fn writes(&self) -> impl Iterator<Item = &Write<T>> {
        self.writes.iter().rev()
    }

    pub(crate) fn latest(&self, key: &str) -> Option<&Write<T>> {
        self.writes().find(|write| write.news.key == key)
    }

    pub(crate) fn latest_that_ran(&self, key: &str) -> Option<&Write<T>> {
        self.writes()
            .find(|write| write.news.key == key && !write.status().was_kept_back())
    }

    pub(crate) fn may_stand(&self, key: &str) -> bool {
        self.latest_that_ran(key)
            .is_some_and(|write| write.status().may_stand())
    }

    /// Notes from when the model has `news`, or that it may have been lost.
    pub(crate) fn told(&mut self, news: &News, from: Option<Duration>) {
        if let Some(write) = self.like(&news.key, news.status.was_kept_back()) {
            write.told_from = from.map(|from| write.told_from.map_or(from, |own| own.min(from)));
        }
    }

    pub(crate) fn repeat_answered(&mut self, key: &str, now: Duration) {
        if let Some(write) = self.like(key, false) {
            write.repeat_answered_at = Some(now);
        }
    }

    fn like(&mut self, key: &str, was_kept_back: bool) -> Option<&mut Write<T>> {
        let mut latest_first = self.writes.iter_mut().rev();
        latest_first
            .find(|write| write.news.key == key && write.status().was_kept_back() == was_kept_back)
    }

    /// The writes that words begun at `time` may be about, the latest first.
    pub(crate) fn recent_writes(&self, time: Duration) -> impl Iterator<Item = &Write<T>> {
        self.writes()
            .take_while(move |write| time <= write.ended_at.saturating_add(RECENT))
            .take(MOST_UTTERANCES)
    }

    #[cfg(test)]
    pub(crate) fn footprint(&self) -> usize {
        self.writes.len() + self.heard.len()
    }
}
