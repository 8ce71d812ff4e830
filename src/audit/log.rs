//! The cases that an audit has played, for its own report and for a later audit.

use std::collections::{BTreeMap, BTreeSet};

use super::earlier::{Earlier, EarlierFault};
use super::played::{Played, Portable};
use crate::finding::Kind;

/// Past so many, only a case that is a fault's is kept.
const MOST: usize = 1000;

#[derive(Default)]
struct Seen {
    shown: BTreeSet<Kind>,
    was_conclusive: bool,
}

#[derive(Default)]
pub(super) struct Log(BTreeMap<Portable, Seen>);

impl Log {
    pub(super) fn has_room(&self) -> bool {
        self.0.len() < MOST
    }

    pub(super) fn add(
        &mut self,
        case: Portable,
        shown: impl IntoIterator<Item = Kind>,
        is_conclusive: bool,
    ) {
        let seen = self.0.entry(case).or_default();
        seen.shown.extend(shown);
        seen.was_conclusive |= is_conclusive;
    }

    /// In an order that does not hang on when each was played.
    pub(super) fn lines(&self) -> Vec<Played> {
        self.0
            .iter()
            .map(|(case, seen)| Played(case.clone(), seen.shown.clone()))
            .collect()
    }

    /// The faults whose cases were conclusive, and no longer show them.
    pub(super) fn mended<'a>(&self, earlier: &'a Earlier) -> Vec<&'a EarlierFault> {
        let is_mended = |fault: &&EarlierFault| {
            let showed_it = |Played(case, shown): &&Played| {
                fault.is_tried_by(case) && shown.contains(&fault.kind)
            };
            let mut cases = earlier.cases.iter().filter(showed_it).peekable();
            let is_clean = |seen: &Seen| seen.was_conclusive && !seen.shown.contains(&fault.kind);
            cases.peek().is_some()
                && cases.all(|Played(case, _)| self.0.get(case).is_some_and(is_clean))
        };
        earlier.faults.iter().filter(is_mended).collect()
    }
}
