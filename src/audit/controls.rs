//! The order of the controls. Those of the lookups come first, since their results may be the
//! others' arguments.

use std::ops::Range;

use super::arguments::Lookup;
use super::dialogue::Dialogue;
use super::outcome::Outcome;
use super::seems::Seems;

/// Each dialogue is given by its place among the audit's.
#[derive(Default)]
pub(super) struct Controls {
    pub(super) back: usize,
    pub(super) passed: Vec<usize>,
    lookups_out: Vec<usize>,
    after_lookups: Vec<usize>,
}

impl Controls {
    /// Returns those that can be played at once.
    pub(super) fn add(&mut self, new: Range<usize>, all: &[Dialogue]) -> Vec<usize> {
        let (lookups, others): (Vec<usize>, _) =
            new.partition(|at| all[*at].seems == Seems::Lookup);
        if lookups.is_empty() {
            return others;
        }
        self.lookups_out.extend(&lookups);
        self.after_lookups.extend(others);
        lookups
    }

    /// Returns those that have waited for this one.
    pub(super) fn take_in(
        &mut self,
        at: usize,
        has_passed: bool,
        outcome: &Outcome,
        all: &mut [Dialogue],
    ) -> Vec<usize> {
        self.back += 1;
        self.passed.extend(has_passed.then_some(at));
        if !self.lookups_out.contains(&at) {
            return Vec::new();
        }
        self.lookups_out.retain(|own| *own != at);
        let own = &all[at];
        if let (Some(result), Some(args), false) = (
            outcome.result_of(&own.tool),
            own.request().wants.first(),
            has_passed,
        ) {
            let lookup = Lookup {
                tool: own.tool.clone(),
                args: args.clone(),
                result: result.clone(),
            };
            for &write in &self.after_lookups {
                all[write].take_from(&lookup);
            }
        }
        if self.lookups_out.is_empty() {
            std::mem::take(&mut self.after_lookups)
        } else {
            Vec::new()
        }
    }

    /// Tells each write how its call can be ended, and returns those that are to be disturbed.
    pub(super) fn finish(&mut self, all: &mut [Dialogue]) -> Vec<usize> {
        self.passed.sort_unstable();
        let mut usable: Vec<usize> = Vec::new();
        for &at in &self.passed {
            let mut hang_ups = all.iter().filter(|own| own.seems == Seems::HangUp);
            all[at].goodbye = hang_ups.find_map(|hang_up| hang_up.goodbye_for(&all[at]));
            // An agent that declares its tool as it likes has made two dialogues into one.
            if usable.iter().all(|other| !all[*other].is_like(&all[at])) {
                usable.push(at);
            }
        }
        usable
    }
}
