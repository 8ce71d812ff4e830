//! The connection to the model: dialling, setup, and trying again.

use std::time::Duration;

use tokio::task::JoinSet;

use crate::clock::{Clock, ms};
use crate::conversation::failure::Failure;
use crate::net::link::{Frame, Link};
use crate::provider::Wire;
use crate::provider::connect::{Dialer, Dialing, SETUP_WITHIN};

/// The waits before each new attempt. They outlast a resume that is refused for 1.5 s.
const BACKOFF: [Duration; 3] = [ms(500), ms(1000), ms(2000)];
/// No attempt begins later than this after the first.
const TRY_FOR: Duration = Duration::from_secs(20);

enum State {
    Down,
    Waiting(Duration),
    Dialing(Dialing),
    /// With the time by which `setupComplete` must come.
    SettingUp(Link, Duration),
    Ready(Link),
}

pub(super) struct Line {
    dialer: Dialer,
    clock: Clock,
    state: State,
    setup: Option<Frame>,
    wire: Wire,
    first_tried_at: Duration,
    retries: usize,
    closing: JoinSet<()>,
}

impl Line {
    pub(super) fn new(dialer: Dialer, clock: Clock) -> Self {
        Self {
            dialer,
            clock,
            state: State::Down,
            setup: None,
            wire: Wire::default(),
            first_tried_at: Duration::ZERO,
            retries: 0,
            closing: JoinSet::new(),
        }
    }

    pub(super) fn open(&mut self, setup: Frame, wire: Wire) {
        self.close();
        self.wire = wire;
        (self.setup, self.first_tried_at, self.retries) = (Some(setup), self.clock.now(), 0);
        // A resume is refused while the old connection is still open.
        let (closing, dialing) = (std::mem::take(&mut self.closing), self.dialer.dial(wire));
        self.state = State::Dialing(Box::pin(async {
            closing.join_all().await;
            dialing.await
        }));
    }

    /// Tries again after a wait, which it returns, unless it has tried enough.
    pub(super) fn retry(&mut self) -> Option<Duration> {
        let now = self.clock.now();
        let wait = *BACKOFF
            .get(self.retries)
            .filter(|_| now < self.first_tried_at + TRY_FOR)?;
        (self.state, self.retries) = (State::Waiting(now + wait), self.retries + 1);
        Some(wait)
    }

    /// Puts off the attempt that was just begun, the longer the more `earlier` ones were put off.
    pub(super) fn back_off(&mut self, earlier: usize) {
        self.state = State::Waiting(self.clock.now() + BACKOFF[earlier.min(BACKOFF.len() - 1)]);
    }

    /// `setupComplete` has come. False if that is nothing new.
    pub(super) fn set_ready(&mut self) -> bool {
        let was_setting_up = matches!(self.state, State::SettingUp(..));
        self.state = match std::mem::replace(&mut self.state, State::Down) {
            State::SettingUp(link, _) => State::Ready(link),
            state => state,
        };
        was_setting_up
    }

    pub(super) fn ready(&mut self) -> Option<&mut Link> {
        if let State::Ready(link) = &mut self.state {
            Some(link)
        } else {
            None
        }
    }

    /// The next frame; `None` for a mere sign of life. Safe to cancel.
    pub(super) async fn next(&mut self) -> Result<Option<Frame>, Failure> {
        match &mut self.state {
            State::Down | State::Waiting(_) => std::future::pending().await,
            State::SettingUp(link, _) | State::Ready(link) => {
                link.next().await.map_err(|ended| self.wire.explain(ended))
            }
            State::Dialing(dialing) => {
                let dialled = dialing.await;
                self.state = State::Down;
                let mut link = Link::new(dialled?, self.clock);
                self.setup.iter().for_each(|setup| link.send(setup.clone()));
                self.state = State::SettingUp(link, self.clock.now() + SETUP_WITHIN);
                Ok(None)
            }
        }
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        match &self.state {
            State::Waiting(at) | State::SettingUp(_, at) => Some(*at),
            State::Ready(link) => link.deadline(),
            State::Down | State::Dialing(_) => None,
        }
    }

    pub(super) fn watch(&mut self, now: Duration) -> Result<(), Failure> {
        match &mut self.state {
            State::Waiting(at) if now >= *at => {
                self.state = State::Dialing(self.dialer.dial(self.wire))
            }
            State::SettingUp(_, by) if now >= *by => {
                return Err(crate::provider::connect::no_setup());
            }
            State::Ready(link) => link.watch(now)?,
            _ => {}
        }
        Ok(())
    }

    /// Lets go with no close frame, as a network fault would.
    pub(super) fn cut(&mut self) {
        self.state = State::Down;
    }

    /// Closes in the background.
    pub(super) fn close(&mut self) {
        if let State::SettingUp(link, _) | State::Ready(link) =
            std::mem::replace(&mut self.state, State::Down)
        {
            self.closing
                .spawn(link.close(crate::conversation::failure::Close::normal()));
        }
    }

    pub(super) async fn closed(&mut self) {
        self.close();
        while self.closing.join_next().await.is_some() {}
    }
}
