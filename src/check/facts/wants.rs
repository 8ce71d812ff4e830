//! How many commits of each key the user wants, from moment to moment.

use std::collections::{BTreeMap, BTreeSet};

use crate::conversation::Moment;
use crate::language::key::KeyId;

/// What an utterance made of one key's count.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Change {
    pub(crate) when: Moment,
    pub(crate) count: usize,
    pub(crate) is_withdrawal: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Wants {
    changes: BTreeMap<KeyId, Vec<Change>>,
    requests: BTreeSet<(KeyId, Moment)>,
    /// The highest count of each key that some step wants, played or not.
    peaks: BTreeMap<KeyId, usize>,
}

impl Wants {
    pub(super) fn add(&mut self, when: Moment, key: KeyId) {
        let count = self.now(key) + 1;
        let change = Change {
            when,
            count,
            is_withdrawal: false,
        };
        self.changes.entry(key).or_default().push(change);
        self.requests.insert((key, when));
        let peak = self.peaks.entry(key).or_default();
        *peak = count.max(*peak);
    }

    /// The user says that what they want is still wanted.
    pub(super) fn ask_again(&mut self, when: Moment, is_done: impl Fn(KeyId) -> bool) {
        let wanted: Vec<KeyId> = self
            .keys()
            .filter(|key| self.now(*key) > 0 && !is_done(*key))
            .collect();
        self.requests
            .extend(wanted.into_iter().map(|key| (key, when)));
    }

    pub(crate) fn last_asked(&self, key: KeyId) -> Option<Moment> {
        let mut requests = self.requests.iter();
        requests
            .rfind(|(own, _)| *own == key)
            .map(|(_, when)| *when)
    }

    /// For a step that the session never got to.
    pub(super) fn add_unplayed(&mut self, key: KeyId) {
        self.peaks.entry(key).or_insert(1);
    }

    pub(super) fn withdraw_one(&mut self, when: Moment, key: KeyId) {
        self.lower(when, key, self.now(key).saturating_sub(1));
    }

    pub(super) fn withdraw_all(&mut self, when: Moment) {
        let keys: Vec<KeyId> = self.changes.keys().copied().collect();
        for key in keys {
            self.lower(when, key, 0);
        }
    }

    /// A key is withdrawn from the first time that the user said so.
    fn lower(&mut self, when: Moment, key: KeyId, count: usize) {
        let changes = self.changes.entry(key).or_default();
        if changes.last().is_none_or(|last| last.count > count) {
            changes.push(Change {
                when,
                count,
                is_withdrawal: true,
            });
        }
    }

    /// The last change to `key` by `at_ms`.
    pub(crate) fn at(&self, key: KeyId, at_ms: u64) -> Option<Change> {
        let changes = self.changes.get(&key)?;
        let after = changes.partition_point(|change| change.when.ms <= at_ms);
        changes[..after].last().copied()
    }

    /// The count after all that has been said.
    pub(crate) fn now(&self, key: KeyId) -> usize {
        self.at(key, u64::MAX).map_or(0, |change| change.count)
    }

    pub(crate) fn peak(&self, key: KeyId) -> usize {
        self.peaks.get(&key).copied().unwrap_or(0)
    }

    /// Every key that some step wants.
    pub(crate) fn keys(&self) -> impl Iterator<Item = KeyId> {
        self.peaks.keys().copied()
    }

    pub(crate) fn asked_between(&self, key: KeyId, from: Moment, to: Moment) -> bool {
        from < to && self.requests.range((key, from)..(key, to)).next().is_some()
    }
}
