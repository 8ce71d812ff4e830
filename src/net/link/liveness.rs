//! When to ping a quiet peer, and when to give up on it.
//!
//! A live service's pongs have been reported to take 10 ms on one link and 30 s on another. So a
//! peer is given up on quickly only when that is asked for, and only if its own pongs have been quick.

use std::time::Duration;

use crate::clock::ms;

const PING_AFTER: Duration = Duration::from_secs(5);
const PONG_WITHIN: Duration = Duration::from_secs(35);
/// Together, the 2 s in which the published resume test notices a loss.
const URGENT_PING_AFTER: Duration = ms(500);
const URGENT_PONG_WITHIN: Duration = ms(1500);
/// A pong may take this many times as long as the slowest so far.
const SLOWDOWN: u32 = 4;
/// To wake this late shows that we were held up ourselves.
const OWN_STALL: Duration = ms(100);

pub(super) struct Liveness {
    pub(super) heard_at: Duration,
    /// When we sent a ping, if nothing has come since.
    pub(super) pinged_at: Option<Duration>,
    /// The oldest ping that has had no pong.
    awaits_pong_since: Option<Duration>,
    slowest_pong: Option<Duration>,
    pub(super) last_pong: Option<Duration>,
    pub(super) is_urgent: bool,
    /// The ping that is out has been given its time a second time.
    was_extended: bool,
}

impl Liveness {
    pub(super) fn new(now: Duration) -> Self {
        Self {
            heard_at: now,
            pinged_at: None,
            awaits_pong_since: None,
            slowest_pong: None,
            last_pong: None,
            is_urgent: false,
            was_extended: false,
        }
    }

    pub(super) fn heard(&mut self, now: Duration) {
        self.heard_at = now;
        self.pinged_at = None;
        self.was_extended = false;
    }

    pub(super) fn pinged(&mut self, now: Duration) {
        self.pinged_at = Some(now);
        self.awaits_pong_since.get_or_insert(now);
    }

    pub(super) fn ponged(&mut self, now: Duration) {
        if let Some(since) = self.awaits_pong_since.take() {
            self.last_pong = Some(now - since);
            self.slowest_pong = self.slowest_pong.max(self.last_pong);
        }
    }

    pub(super) fn ping_at(&self) -> Duration {
        self.heard_at
            + if self.is_urgent {
                URGENT_PING_AFTER
            } else {
                PING_AFTER
            }
    }

    /// How long a ping may go unanswered.
    pub(super) fn patience(&self) -> Duration {
        match self.slowest_pong {
            Some(slowest) if self.is_urgent => {
                (slowest * SLOWDOWN).clamp(URGENT_PONG_WITHIN, PONG_WITHIN)
            }
            _ => PONG_WITHIN,
        }
    }

    /// When a peer that owes a pong will have had its time.
    pub(super) fn dead_at(&self) -> Option<Duration> {
        Some(self.pinged_at? + self.patience())
    }

    /// After a stall of our own the pong may be waiting unread, so the peer gets its time again.
    pub(super) fn is_dead(&mut self, now: Duration) -> bool {
        let Some(overdue) = self.dead_at().and_then(|at| now.checked_sub(at)) else {
            return false;
        };
        if overdue < OWN_STALL || self.was_extended {
            return true;
        }
        self.was_extended = true;
        self.pinged_at = Some(now);
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_of_our_own_is_not_held_against_the_peer() {
        let pinged = || {
            let mut liveness = Liveness::new(Duration::ZERO);
            liveness.pinged(Duration::ZERO);
            liveness
        };
        assert!(pinged().is_dead(PONG_WITHIN));

        let mut liveness = pinged();
        let woke_at = PONG_WITHIN + ms(900);
        assert!(!liveness.is_dead(woke_at));
        assert!(liveness.is_dead(woke_at + PONG_WITHIN + ms(900)));
    }
}
