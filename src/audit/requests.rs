//! Gives each session requests of its own, so that a backend can refuse a slot that is taken, and a
//! record belongs to one session.

use super::case::Case;
use super::dialogue::{Dialogue, VARIANTS};
use crate::language::key::fields_in;
use crate::scenario::Scenario;

/// The numbers of the variants that one session's requests are.
pub(super) type Numbers = [usize; VARIANTS];

#[derive(Default)]
pub(super) struct Requests {
    given: usize,
    /// The sessions that are out.
    playing: Vec<(usize, Marks)>,
}

/// For each request of a session, the values by which its record can be told.
pub(super) struct Marks(Vec<Vec<String>>);

impl Requests {
    /// The next `VARIANTS` numbers. Those that `case` does not ask for go to the next session too.
    pub(super) fn numbers_for(&mut self, case: &Case) -> Numbers {
        let used = case.others_used();
        let mut in_turn = [0, 1, 2, 3];
        in_turn.sort_by_key(|at| !used[*at]);
        let mut numbers = [self.given; VARIANTS];
        for (turn, at) in in_turn.into_iter().enumerate() {
            numbers[at + 1] += turn + 1;
        }
        self.given += 1 + used.iter().filter(|is_used| **is_used).count();
        numbers
    }

    /// Those that no session has had yet.
    pub(super) fn unused(&self, nth: usize) -> Numbers {
        std::array::from_fn(|at| self.given + nth * VARIANTS + at)
    }

    /// Lets a session begin, unless its records could be taken for those of one that is out.
    pub(super) fn admit(&mut self, session: usize, marks: Marks) -> bool {
        let is_apart = self
            .playing
            .iter()
            .all(|(_, other)| !marks.covers(other) && !other.covers(&marks));
        if is_apart {
            self.playing.push((session, marks));
        }
        is_apart
    }

    pub(super) fn is_back(&mut self, session: usize) {
        self.playing.retain(|(own, _)| *own != session);
    }
}

impl Marks {
    pub(super) fn of(scenario: &Scenario, dialogue: &Dialogue) -> Self {
        let mut all = Vec::new();
        for step in scenario.user.iter().chain(&scenario.second_caller) {
            let is_its_own =
                scenario.tool(step.tool.as_deref().unwrap_or_default()).name == dialogue.tool;
            for args in &step.wants {
                let is_a_mark = |name| {
                    dialogue
                        .marks
                        .as_ref()
                        .is_none_or(|marks| is_its_own && marks.contains(name))
                };
                let marks = args.iter().filter(|(name, _)| is_a_mark(*name));
                let fields = marks.flat_map(|(name, value)| fields_in(name, value));
                all.push(fields.map(|(_, value)| value).collect());
            }
        }
        Self(all)
    }

    /// Whether one of its requests has all the marks of one of `other`'s.
    fn covers(&self, other: &Self) -> bool {
        let has_all = |theirs: &Vec<String>| {
            self.0
                .iter()
                .any(|own| theirs.iter().all(|mark| own.contains(mark)))
        };
        other.0.iter().any(has_all)
    }
}
