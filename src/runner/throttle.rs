//! How many agents run at once: as many as the machine bears, going by how late things are.
//!
//! A session mostly waits. It is the starting of agents that takes the processor, so that is what is
//! rationed, by how much longer a start takes than the quickest did. A process that is shared rations
//! its own calls.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Notify;

use crate::agent::host::{Takes, Tenure};
use crate::session::Watcher;
use crate::timeline::Event;

const MOST_AT_ONCE: usize = 256;
/// Such an agent runs a codec and a voice detector for each call, so it begins with few.
const WEBRTC_CALLS_A_CORE: usize = 2;
/// The seconds of one call in which the machine may be full, as it is while other calls start.
const MOST_FULL_SECONDS: usize = 3;
const MOST_STARTING: usize = 32;
/// Sessions that wait for their turn at a shared process, or have it.
const MOST_RINGING: usize = 2;
/// A start that takes under the first of these times the quickest had a core to itself. Over the
/// second, it had to share one, and so may the sessions under way.
const UNHINDERED: f64 = 1.3;
const HINDERED: f64 = 2.0;

pub(super) struct Throttle {
    /// The most that the user, or the limit on open files, allows.
    limit: usize,
    at_once: usize,
    /// How many sessions had begun when `at_once` was last cut.
    cut_after: usize,
    begun: usize,
    cores: usize,
    may_start: usize,
    starting: usize,
    ringing: usize,
    quickest: Option<Duration>,
}

impl Throttle {
    pub(super) fn new(limit: usize, takes: Takes) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let limit = limit.min(MOST_AT_ONCE);
        let at_first = match takes {
            Takes::Sockets => MOST_AT_ONCE / 2,
            Takes::WebRtc | Takes::Jobs => WEBRTC_CALLS_A_CORE * cores,
        };
        Self {
            limit,
            at_once: limit.min(at_first),
            cut_after: 0,
            begun: 0,
            cores,
            may_start: cores,
            starting: 0,
            ringing: 0,
            quickest: None,
        }
    }

    pub(super) fn has_room(&self, running: usize) -> bool {
        running < self.at_once && self.ringing < MOST_RINGING
    }

    pub(super) fn may_start_another(&self) -> bool {
        self.starting < self.may_start
    }

    /// Returns the number of the session that starts.
    pub(super) fn starting(&mut self, tenure: Tenure) -> usize {
        match tenure {
            Tenure::Own => self.starting += 1,
            Tenure::Shared => self.ringing += 1,
        }
        self.begun += 1;
        self.begun
    }

    /// An agent has connected after so long, or has ended without.
    pub(super) fn started(&mut self, tenure: Tenure, took: Option<Duration>) {
        if tenure == Tenure::Shared {
            self.ringing -= 1;
            return;
        }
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
            // A number that was not reached has not been shown to be borne.
            let was_reached = running + 1 >= self.at_once;
            if was_reached && self.at_once < self.limit {
                self.at_once += 1;
            }
        } else if number > self.cut_after {
            // One stall makes every session under way late, and counts once.
            self.at_once = self.at_once.min(running - running / 4).max(1);
            self.cut_after = self.begun;
        }
    }
}

/// A throttle that sessions report to as they go.
pub(super) struct Load {
    pub(super) throttle: RefCell<Throttle>,
    pub(super) has_eased: Notify,
}

/// One session's part in the load.
pub(super) struct Share {
    load: Rc<Load>,
    number: usize,
    tenure: Tenure,
    has_started: Cell<bool>,
    was_late: Cell<bool>,
    full_seconds: Cell<usize>,
}

impl Share {
    pub(super) fn of(load: &Rc<Load>, tenure: Tenure) -> Rc<Self> {
        Rc::new(Self {
            load: load.clone(),
            number: load.throttle.borrow_mut().starting(tenure),
            tenure,
            has_started: Cell::new(false),
            was_late: Cell::new(false),
            full_seconds: Cell::new(0),
        })
    }

    pub(super) fn watcher(self: &Rc<Self>) -> Watcher {
        let share = self.clone();
        Box::new(move |at, event| match event {
            Event::AppSetup { .. } => share.started(Some(at)),
            Event::Pacing(pacing) => share.was_late.set(pacing.was_too_late()),
            Event::MachineFull => share.full_seconds.update(|seconds| seconds + 1),
            _ => {}
        })
    }

    fn started(&self, took: Option<Duration>) {
        if !self.has_started.replace(true) {
            self.load.throttle.borrow_mut().started(self.tenure, took);
            self.load.has_eased.notify_one();
        }
    }

    pub(super) fn ended(&self, running: usize) {
        self.started(None);
        let mut throttle = self.load.throttle.borrow_mut();
        let was_late = self.was_late.get() || self.full_seconds.get() > MOST_FULL_SECONDS;
        throttle.ended(self.number, was_late, running);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_stall_cuts_the_number_once_and_a_later_one_again() {
        let mut throttle = Throttle::new(100, Takes::Sockets);
        let begin = |throttle: &mut Throttle| {
            let number = throttle.starting(Tenure::Own);
            throttle.started(Tenure::Own, Some(Duration::from_secs(1)));
            number
        };
        let numbers: Vec<usize> = (0..41).map(|_| begin(&mut throttle)).collect();
        for number in numbers {
            throttle.ended(number, true, 41 - number);
        }
        assert!(throttle.has_room(29) && !throttle.has_room(30));

        let number = begin(&mut throttle);
        throttle.ended(number, true, 20);
        assert!(throttle.has_room(14) && !throttle.has_room(15));
    }
}
