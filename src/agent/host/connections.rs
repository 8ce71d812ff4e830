//! Which session a new connection to the model is for.
//!
//! A resume names its session by its handle. Any other is for the one session that expects a
//! connection. With several, it goes to the likeliest, and each of them is in doubt until the
//! model has known that session's line on it.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

const MOST_HANDLES: usize = 1024;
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
        let mut all = self.expected.iter();
        all.any(|(.., since)| since.elapsed() < COMES_BACK_WITHIN)
    }

    /// A connection that is surely for `seat` has come.
    pub(super) fn arrived(&mut self, seat: usize) {
        for (_, expects, since) in self.expected.extract_if(.., |(own, ..)| *own == seat) {
            self.usual[expects as usize] = since.elapsed().min(LONGEST_USUAL);
        }
    }

    pub(super) fn add_handle(&mut self, seat: usize, handle: &str) {
        if self.handles.len() == MOST_HANDLES {
            self.handles.pop_front();
        }
        self.handles.push_back((handle.to_owned(), seat));
    }

    /// With none that expects it, it goes to the session that was `last_active`.
    pub(super) fn seat_for(&mut self, handle: Option<&str>, last_active: usize) -> usize {
        if let Some(&(_, seat)) = self
            .handles
            .iter()
            .rfind(|(own, _)| Some(own.as_str()) == handle)
        {
            self.forget(seat);
            return seat;
        }
        let off_by = |(_, expects, since): &&(usize, Expects, Instant)| {
            since.elapsed().abs_diff(self.usual[*expects as usize])
        };
        let receiver = self
            .expected
            .iter()
            .min_by_key(off_by)
            .map_or(last_active, |(seat, ..)| *seat);
        if self.expected.len() == 1 {
            self.arrived(receiver);
        } else {
            let among = self
                .expected
                .iter()
                .map(|(seat, ..)| *seat)
                .chain([receiver])
                .collect();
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
        assert_eq!(all.seat_for(None, 9), 0);
        assert!(!all.is_in_doubt(0));

        all.add_handle(0, "h");
        all.expect(0, Expects::Again);
        assert!(all.has_one_coming());
        tokio::time::advance(COMES_BACK_WITHIN).await;
        assert!(!all.has_one_coming());
        all.expect(1, Expects::ForACall);
        assert_eq!(all.seat_for(None, 9), 1);
        assert!(all.is_in_doubt(0) && all.is_in_doubt(1) && all.awaits_others(0));
        all.bear_out(1);
        assert!(!all.is_in_doubt(0));

        all.expect(2, Expects::ForACall);
        assert_eq!(all.seat_for(Some("h"), 9), 0);
        assert!(!all.is_in_doubt(2));

        all.expect(1, Expects::Again);
        let receiver = all.seat_for(None, 9);
        all.leave(receiver);
        assert!(all.is_in_doubt(3 - receiver) && !all.awaits_others(3 - receiver));
    }
}
