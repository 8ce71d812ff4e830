//! What a speaker would have played. Audio arrives faster than it plays, and what is still queued
//! is lost on `interrupted` or when the app drops it.

use std::collections::VecDeque;
use std::time::Duration;

/// What can be done to the queue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Control {
    Hold,
    Drop,
    Resume,
}

/// A stretch of the model's audio. `from` counts all audio received before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stretch {
    pub(crate) from: Duration,
    pub(crate) length: Duration,
}

impl Stretch {
    pub(crate) fn end(self) -> Duration {
        self.from + self.length
    }
}

/// A stretch, and the time at which it begins to play.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Played {
    pub(crate) at: Duration,
    pub(crate) stretch: Stretch,
}

impl Played {
    pub(crate) fn until(self) -> Duration {
        self.at + self.stretch.length
    }
}

/// The one playback queue. The session, the emulator and the checker each run audio through one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Playback {
    now: Duration,
    held: bool,
    received: Duration,
    queue: VecDeque<Stretch>,
    played: Vec<Played>,
}

impl Playback {
    /// Queues `length` of audio that arrived at `now`.
    pub(crate) fn push(&mut self, now: Duration, length: Duration) {
        self.advance(now);
        self.queue.push_back(Stretch {
            from: self.received,
            length,
        });
        self.received += length;
    }

    /// Returns what a drop threw away.
    pub(crate) fn control(&mut self, now: Duration, control: Control) -> Vec<Stretch> {
        self.advance(now);
        match control {
            Control::Hold => self.held = true,
            Control::Resume => self.held = false,
            Control::Drop => return self.queue.drain(..).collect(),
        }
        Vec::new()
    }

    pub(crate) fn received(&self) -> Duration {
        self.received
    }

    pub(crate) fn is_held(&self) -> bool {
        self.held
    }

    pub(crate) fn has_audio_left(&self, now: Duration) -> bool {
        !self.queue.is_empty() && (self.held || self.silent_from() > now)
    }

    /// When the speaker falls silent if nothing more happens.
    pub(crate) fn silent_from(&self) -> Duration {
        match self.queue.front() {
            // The queue has no gaps, since a drop empties it.
            Some(next) if !self.held => self.now + (self.received - next.from),
            _ => self.now,
        }
    }

    /// All that has played since `since`, and all that will if nothing more happens.
    pub(crate) fn schedule(&self, since: Duration) -> impl Iterator<Item = Played> {
        let first = self
            .played
            .partition_point(|played| played.until() <= since);
        let mut coming = Vec::new();
        let mut at = self.now;
        if !self.held {
            for &stretch in &self.queue {
                coming.push(Played { at, stretch });
                at += stretch.length;
            }
        }
        self.played[first..].iter().copied().chain(coming)
    }

    fn advance(&mut self, to: Duration) {
        while !self.held
            && self.now < to
            && let Some(next) = self.queue.front_mut()
        {
            let stretch = Stretch {
                from: next.from,
                length: next.length.min(to - self.now),
            };
            self.played.push(Played {
                at: self.now,
                stretch,
            });
            self.now += stretch.length;
            next.from += stretch.length;
            next.length -= stretch.length;
            if next.length.is_zero() {
                self.queue.pop_front();
            }
        }
        self.now = self.now.max(to);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::ms;

    #[test]
    fn a_hold_delays_and_a_drop_discards() {
        let mut playback = Playback::default();
        playback.push(ms(100), ms(1000));
        playback.control(ms(400), Control::Hold);
        playback.control(ms(900), Control::Resume);
        let lost = playback.control(ms(1000), Control::Drop);
        playback.push(ms(2000), ms(50));
        let stretch = |from, length| Stretch {
            from: ms(from),
            length: ms(length),
        };
        assert_eq!(playback.silent_from(), ms(2050));
        assert_eq!(lost, [stretch(400, 600)]);
        let played = playback
            .schedule(ms(0))
            .map(|it| (it.at.as_millis(), it.stretch));
        let stretches = [stretch(0, 300), stretch(300, 100), stretch(1000, 50)];
        assert!(played.eq([100, 900, 2000].into_iter().zip(stretches)));
    }
}
