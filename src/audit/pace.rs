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
    may_start: usize,
    starting: usize,
    quickest: Option<Duration>,
}

impl Pace {
    pub(super) fn new(limit: usize) -> Self {
        let limit = limit.min(MOST_AT_ONCE);
        Self {
            limit,
            at_once: limit.min(MOST_AT_ONCE / 2),
            may_start: std::thread::available_parallelism().map_or(1, usize::from),
            starting: 0,
            quickest: None,
        }
    }

    pub(super) fn has_room(&self, running: usize) -> bool {
        running < self.at_once && self.starting < self.may_start
    }

    pub(super) fn starting(&mut self) {
        self.starting += 1;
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
            self.may_start = self.may_start.saturating_sub(1).max(1);
        }
    }

    /// A session has ended, and so many others are running.
    pub(super) fn ended(&mut self, we_were_late: bool, running: usize) {
        self.at_once = if we_were_late {
            self.at_once.min(running - running / 8).max(1)
        } else {
            self.limit.min(self.at_once + 1)
        };
    }
}
