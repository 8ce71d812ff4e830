//! Which session a new connection to the model is for.
//!
//! A resume names its session by its handle, and a worker's job by its process. Any other is for the
//! one session that expects a connection. With several, it goes to the likeliest, and each of them
//! is in doubt until the model has known that session's line on it.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use crate::bounded::keep;
use crate::net::dialler::ProcessId;

/// Of handles, and of jobs.
const MOST_KEPT: usize = 1024;
/// A first call also waits for the process to start.
const LONGEST_USUAL: Duration = Duration::from_secs(2);
/// An agent that comes back at all has mostly done so by then.
const COMES_BACK_WITHIN: Duration = Duration::from_secs(4);

/// Why a session expects a connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Expects {
    ForACall,
    Again,
}

struct Guess {
    receiver: usize,
    /// The sessions that it may have been for, and that are still there.
    among: Vec<usize>,
    /// The receiver has left, with nothing to bear it out.
    has_failed: bool,
}

#[derive(Default)]
pub(super) struct Connections {
    expected: Vec<(usize, Expects, Instant)>,
    /// How long the last of each kind took, of those that were sure.
    usual: [Duration; 2],
    handles: VecDeque<(String, usize)>,
    /// Each job that has surely connected for a session, with that session while it lasts.
    jobs: VecDeque<(ProcessId, Option<usize>)>,
    guesses: Vec<Guess>,
}

impl Connections {
    pub(super) fn expect(&mut self, seat: usize, expects: Expects) {
        self.forget(seat);
        self.expected.push((seat, expects, Instant::now()));
    }

    pub(super) fn forget(&mut self, seat: usize) {
        self.expected.retain(|(own, ..)| *own != seat);
    }

    /// Whether a connection is due, which a new call's could be taken for.
    pub(super) fn has_one_coming(&self) -> bool {
        let mut all = self.untied();
        all.any(|(.., since)| since.elapsed() < COMES_BACK_WITHIN)
    }

    /// The expected connections that their process will not tell apart.
    fn untied(&self) -> impl Iterator<Item = &(usize, Expects, Instant)> {
        self.expected.iter().filter(|(seat, expects, _)| {
            *expects == Expects::ForACall || self.jobs.iter().all(|(_, own)| *own != Some(*seat))
        })
    }

    fn seat_of(&self, job: Option<ProcessId>) -> Option<usize> {
        self.jobs.iter().find(|(own, _)| Some(*own) == job)?.1
    }

    /// Such a job may try to connect again, before it learns that its caller has gone.
    pub(super) fn is_over(&self, job: ProcessId) -> bool {
        self.jobs.contains(&(job, None))
    }

    /// The next session is as the first.
    pub(super) fn start_afresh(&mut self) {
        *self = Self {
            jobs: std::mem::take(&mut self.jobs),
            ..Self::default()
        };
    }

    /// A connection that is surely for `seat` has come.
    pub(super) fn arrived(&mut self, seat: usize, job: Option<ProcessId>) {
        for (_, expects, since) in self.expected.extract_if(.., |(own, ..)| *own == seat) {
            self.usual[expects as usize] = since.elapsed().min(LONGEST_USUAL);
        }
        if let Some(new) = job.filter(|_| self.seat_of(job).is_none()) {
            keep(&mut self.jobs, (new, Some(seat)), MOST_KEPT);
        }
    }

    pub(super) fn add_handle(&mut self, seat: usize, handle: &str) {
        keep(&mut self.handles, (handle.to_owned(), seat), MOST_KEPT);
    }

    /// With none that expects it, it goes to the session that was `last_active`.
    pub(super) fn seat_for(
        &mut self,
        handle: Option<&str>,
        job: Option<ProcessId>,
        last_active: usize,
    ) -> usize {
        let mut handles = self.handles.iter();
        let by_handle = handles.rfind(|(own, _)| Some(own.as_str()) == handle);
        if let Some(seat) = by_handle.map(|(_, seat)| *seat).or(self.seat_of(job)) {
            self.forget(seat);
            return seat;
        }
        let mut likely = match job {
            Some(_) => Vec::from_iter(self.untied()),
            None => Vec::from_iter(&self.expected),
        };
        likely.sort_by_key(|(_, expects, since)| {
            since.elapsed().abs_diff(self.usual[*expects as usize])
        });
        let mut among = Vec::from_iter(likely.iter().map(|(seat, ..)| *seat));
        let receiver = among.first().copied().unwrap_or(last_active);
        if among.len() == 1 {
            self.arrived(receiver, job);
        } else {
            among.push(receiver);
            self.guesses.push(Guess {
                receiver,
                among,
                has_failed: false,
            });
        }
        self.forget(receiver);
        receiver
    }

    pub(super) fn bear_out(&mut self, seat: usize) {
        self.guesses.retain(|guess| guess.receiver != seat);
    }

    /// Whether another session may yet bear out a guess that leaves this one in doubt.
    pub(super) fn awaits_others(&self, seat: usize) -> bool {
        let is_open = |guess: &Guess| {
            guess.receiver != seat && !guess.has_failed && guess.among.contains(&seat)
        };
        self.guesses.iter().any(is_open)
    }

    pub(super) fn is_in_doubt(&self, seat: usize) -> bool {
        self.guesses.iter().any(|guess| guess.among.contains(&seat))
    }

    pub(super) fn leave(&mut self, seat: usize) {
        self.forget(seat);
        for (_, own) in &mut self.jobs {
            own.take_if(|own| *own == seat);
        }
        for guess in &mut self.guesses {
            guess.has_failed |= guess.receiver == seat;
            guess.among.retain(|own| *own != seat);
        }
        self.guesses.retain(|guess| !guess.among.is_empty());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_guess_leaves_each_session_in_doubt_until_it_is_borne_out() {
        let mut all = Connections::default();
        all.expect(0, Expects::ForACall);
        assert_eq!(all.seat_for(None, None, 9), 0);
        assert!(!all.is_in_doubt(0));

        all.add_handle(0, "h");
        all.expect(0, Expects::Again);
        assert!(all.has_one_coming());
        tokio::time::advance(COMES_BACK_WITHIN).await;
        assert!(!all.has_one_coming());
        all.expect(1, Expects::ForACall);
        assert_eq!(all.seat_for(None, None, 9), 1);
        assert!(all.is_in_doubt(0) && all.is_in_doubt(1) && all.awaits_others(0));
        all.bear_out(1);
        assert!(!all.is_in_doubt(0));

        all.expect(2, Expects::ForACall);
        assert_eq!(all.seat_for(Some("h"), None, 9), 0);
        assert!(!all.is_in_doubt(2));

        all.expect(1, Expects::Again);
        let receiver = all.seat_for(None, None, 9);
        all.leave(receiver);
        assert!(all.is_in_doubt(3 - receiver) && !all.awaits_others(3 - receiver));
    }

    #[tokio::test(start_paused = true)]
    async fn a_jobs_connection_is_known_by_its_process_until_its_session_is_over() {
        let [first, second, third] = [10, 11, 12].map(ProcessId);
        let mut all = Connections::default();
        for (seat, job) in [(0, first), (1, second)] {
            all.expect(seat, Expects::ForACall);
            assert_eq!(all.seat_for(None, Some(job), 9), seat);
            all.expect(seat, Expects::Again);
        }
        assert!(!all.has_one_coming());
        all.expect(2, Expects::ForACall);
        let seats = [third, second, first].map(|job| all.seat_for(None, Some(job), 9));
        assert_eq!(seats, [2, 1, 0]);
        assert!(!all.is_in_doubt(0));

        all.leave(0);
        all.start_afresh();
        assert!(all.is_over(first) && !all.is_over(second));
    }
}
