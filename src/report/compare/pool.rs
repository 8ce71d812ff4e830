//! Pairs that are cells of one sweep, which both sides ran.
//!
//! Their sum can show a difference that no cell has the sessions for. It never mixes scenarios, or
//! values of what a comparison is about: a sweep of the guard gives a pool for each of its values.

use serde_json::Value;

use super::pairs::{Pair, SUBJECTS};
use crate::report::group::{self, Group};
use crate::timeline::start::Target;

/// One or more pairs.
pub(super) struct Pool<'a> {
    pub(super) pairs: Vec<Pair<'a>>,
}

/// What the cells on one side of a pool have in common.
#[derive(PartialEq, Eq, Hash)]
struct Common<'a> {
    scenario: &'a str,
    target: Target,
    subjects: Vec<&'a Value>,
}

impl<'a> Common<'a> {
    fn of(group: &'a Group) -> Self {
        Self {
            scenario: &group.scenario,
            target: group.target,
            subjects: SUBJECTS.iter().map(|name| group.value(name)).collect(),
        }
    }
}

pub(super) fn pools<'a>(pairs: &[Pair<'a>]) -> Vec<Pool<'a>> {
    let sets = group::split(pairs.iter().copied(), |pair| {
        [Common::of(pair.old), Common::of(pair.new)]
    });
    sets.into_iter().map(|pairs| Pool { pairs }).collect()
}

impl<'a> Pool<'a> {
    pub(super) fn old_cells(&self) -> Vec<&'a Group> {
        self.pairs.iter().map(|pair| pair.old).collect()
    }

    pub(super) fn new_cells(&self) -> Vec<&'a Group> {
        self.pairs.iter().map(|pair| pair.new).collect()
    }

    /// Whether both sides swept, and so have a cell of their own in each pair. A recording states
    /// few parameters, and one group of it may pair with several.
    pub(super) fn is_sweep(&self) -> bool {
        let cells = self.pairs.len();
        cells > 1 && distinct(&self.old_cells()) == cells && distinct(&self.new_cells()) == cells
    }

    /// Whether each cell has the same share of its side's sessions on both sides. If not, the sums
    /// could differ though no cell does.
    pub(super) fn is_balanced(&self) -> bool {
        let first = self.pairs[0];
        self.pairs.iter().all(|pair| {
            pair.old.counts.sessions() * first.new.counts.sessions()
                == pair.new.counts.sessions() * first.old.counts.sessions()
        })
    }
}

fn distinct(cells: &[&Group]) -> usize {
    group::split(cells, |cell| std::ptr::from_ref::<Group>(cell)).len()
}
