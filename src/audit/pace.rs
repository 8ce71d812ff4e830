//! How many agents run at once: as many as the machine bears, going by how late things are.
//!
//! A session mostly waits. It is the starting of agents that takes the processor, so that is what is
//! rationed, by how much longer a start takes than the quickest did.

use std::time::Duration;

const MOST_AT_ONCE: usize = 256;
const MOST_STARTING: usize = 32;
/// A start that takes under the first of these times the quickest had a core to itself. Over the
/// second, it had to share one, and so may the sessions under way.
const UNHINDERED: f64 = 1.3;
const HINDERED: f64 = 2.0;

pub(super) struct Pace {
    /// The most that the user, or the limit on open files, allows.
    limit: usize,
    at_once: usize,
    /// How many sessions had begun when `at_once` was last cut.
    cut_after: usize,
    begun: usize,
    cores: usize,
    may_start: usize,
    starting: usize,
    quickest: Option<Duration>,
}

impl Pace {
    pub(super) fn new(limit: usize) -> Self {
        let limit = limit.min(MOST_AT_ONCE);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            limit,
            at_once: limit.min(MOST_AT_ONCE / 2),
            cut_after: 0,
            begun: 0,
            cores,
            may_start: cores,
            starting: 0,
            quickest: None,
        }
    }

    pub(super) fn has_room(&self, running: usize) -> bool {
        running < self.at_once && self.starting < self.may_start
    }

    /// Returns the number of the session that starts.
    pub(super) fn starting(&mut self) -> usize {
        self.starting += 1;
        self.begun += 1;
        self.begun
    }

    /// An agent has connected after so long, or has ended without.
    pub(super) fn started(&mut self, took: Option<Duration>) {
        self.starting -= 1;
        let Some(took) = took else { return };
        let quickest = self.quickest.map_or(took, |quickest| quickest.min(took));
        self.quickest = Some(quickest);
        if took < quickest.mul_f64(UNHINDERED) {
            self.may_start = MOST_STARTING.min(self.may_start + 1);
        } else if took > quickest.mul_f64(HINDERED) {
            self.may_start = self.cores.max(self.may_start - 1);
        }
    }

    /// The session of this number has ended, and so many others are running.
    pub(super) fn ended(&mut self, number: usize, we_were_late: bool, running: usize) {
        if !we_were_late {
            self.at_once = self.limit.min(self.at_once + 1);
        } else if number > self.cut_after {
            // One stall makes every session under way late, and counts once.
            self.at_once = self.at_once.min(running - running / 4).max(1);
            self.cut_after = self.begun;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_stall_cuts_the_pace_once_and_a_later_one_again() {
        let mut pace = Pace::new(100);
        let begin = |pace: &mut Pace| {
            let number = pace.starting();
            pace.started(Some(Duration::from_secs(1)));
            number
        };
        let numbers: Vec<usize> = (0..41).map(|_| begin(&mut pace)).collect();
        for number in numbers {
            pace.ended(number, true, 41 - number);
        }
        assert!(pace.has_room(29) && !pace.has_room(30));

        let number = begin(&mut pace);
        pace.ended(number, true, 20);
        assert!(pace.has_room(14) && !pace.has_room(15));
    }
}
