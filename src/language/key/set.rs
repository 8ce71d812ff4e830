//! The keys of one conversation, each with an id.

use super::Key;
use crate::language::Likeness;

/// A key's place among the [`Keys`] of its conversation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct KeyId(usize);

impl KeyId {
    pub(crate) fn index(self) -> usize {
        self.0
    }
}

impl std::fmt::Display for KeyId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug)]
struct Entry {
    key: Key,
    is_wanted: bool,
    /// The last doubtful wording that was counted as this key.
    alias: Option<Key>,
}

/// The distinct keys of one conversation, in the order in which they came up.
#[derive(Clone, Debug, Default)]
pub(crate) struct Keys(Vec<Entry>);

impl Keys {
    /// The id of `key`, and how it compared with the nearest earlier one. A wording that cannot be
    /// told from an earlier key counts as that key, so that doubt never hides a second commit.
    pub(crate) fn identify(&mut self, key: Key) -> (KeyId, Likeness) {
        let distance = |entry: &Entry| {
            let is_taken = entry
                .alias
                .as_ref()
                .is_some_and(|alias| alias.likeness(&key) == Likeness::Different);
            (entry.key.likeness(&key), is_taken)
        };
        let latest_first = self.ids().rev().map(|id| (id, distance(&self.0[id.0])));
        match latest_first.min_by_key(|(_, distance)| *distance) {
            Some((id, (Likeness::Same, _))) => (id, Likeness::Same),
            Some((id, (Likeness::Unresolved, _))) => {
                self.0[id.0].alias = Some(key);
                (id, Likeness::Unresolved)
            }
            _ => (self.add(key), Likeness::Different),
        }
    }

    /// The id of a key that a scenario wants. Two that it words differently are never one.
    pub(crate) fn identify_wanted(&mut self, key: Key) -> KeyId {
        let likeness = |entry: &Entry| match entry.key.likeness(&key) {
            Likeness::Unresolved if entry.is_wanted => Likeness::Different,
            likeness => likeness,
        };
        let latest_first = self.ids().rev().map(|id| (id, likeness(&self.0[id.0])));
        let id = match latest_first.min_by_key(|(_, likeness)| *likeness) {
            Some((id, likeness)) if likeness != Likeness::Different => id,
            _ => self.add(key),
        };
        self.0[id.0].is_wanted = true;
        id
    }

    /// Adds `key` as one of its own, with no look at the others.
    pub(crate) fn add(&mut self, key: Key) -> KeyId {
        self.0.push(Entry {
            key,
            is_wanted: false,
            alias: None,
        });
        KeyId(self.0.len() - 1)
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = KeyId> + use<> {
        (0..self.0.len()).map(KeyId)
    }
}

impl std::ops::Index<KeyId> for Keys {
    type Output = Key;

    fn index(&self, id: KeyId) -> &Key {
        &self.0[id.0].key
    }
}
