//! The connection to the model: dialling, setup, and trying again.

use std::time::Duration;

use tokio::task::JoinSet;

use crate::agent::{OwnFrame, Sends};
use crate::clock::{Clock, ms};
use crate::conversation::failure::{Cause, Close, Failure};
use crate::conversation::{ClientMessage, Resumption, ServerMessage, Setup};
use crate::net::link::{Frame, Link};
use crate::provider::connect::{Dialer, Dialing, SETUP_WITHIN, no_setup};
use crate::provider::{Client, Reader, Wire};

/// The waits before each new attempt.
const BACKOFF: [Duration; 3] = [ms(500), ms(1000), ms(2000)];
/// No attempt begins later than this after the first.
const TRY_FOR: Duration = Duration::from_secs(20);

/// A refused resume works after about 1.5 s, or else not for many minutes.
const RESUME_EVERY: Duration = ms(500);
const RESUME_FOR: Duration = ms(3500);

enum State {
    Down,
    Waiting { until: Duration },
    Dialing(Dialing),
    SettingUp { link: Link, until: Duration },
    Ready(Link),
}

/// What a connection is opened with.
pub(super) enum Opening {
    Own(Box<Setup>),
    /// An agent's setup, unless the server speaks first.
    Relayed(Option<Frame>),
}

impl Opening {
    fn gives_a_handle(&self, wire: &Wire) -> bool {
        let has_one = |setup: &Setup| matches!(setup.resumption, Resumption::From(_));
        match self {
            Self::Own(setup) => has_one(setup),
            Self::Relayed(None) => false,
            Self::Relayed(Some(frame)) => {
                let messages = Reader::new(wire).decode(frame.bytes());
                matches!(&messages[..], [ClientMessage::Setup(setup)] if has_one(setup))
            }
        }
    }

    fn frames(&self, client: &mut Client) -> Vec<Frame> {
        match self {
            Self::Own(setup) => client.encode(&ClientMessage::Setup(setup.clone())),
            Self::Relayed(frame) => Vec::from_iter(frame.clone()),
        }
    }
}

/// The connection that is being opened, or was last.
struct Attempt {
    opening: Opening,
    /// Its setup gave a handle.
    resumes: bool,
    began_at: Duration,
    retries: usize,
}

impl Attempt {
    fn next_wait(&self, now: Duration, failure: &Failure) -> Option<Duration> {
        let tried_for = now - self.began_at;
        let was_refused = self.resumes && failure.close.is_some();
        if self.resumes && failure.cause == Cause::Handle {
            None
        } else if was_refused {
            (tried_for + RESUME_EVERY < RESUME_FOR).then_some(RESUME_EVERY)
        } else if tried_for < TRY_FOR {
            BACKOFF.get(self.retries).copied()
        } else {
            None
        }
    }
}

pub(super) struct Connection {
    dialer: Dialer,
    clock: Clock,
    pub(super) wire: Wire,
    client: Client,
    sends: Sends,
    /// For an app through which the client's frames go.
    pub(super) own_frames: Vec<OwnFrame>,
    state: State,
    attempt: Option<Attempt>,
    /// How many have completed their setup.
    pub(super) established: usize,
    /// The last that the server gave.
    pub(super) handle: Option<String>,
    closing: JoinSet<()>,
}

impl Connection {
    pub(super) fn new(dialer: Dialer, clock: Clock, wire: Wire, sends: Sends) -> Self {
        Self {
            dialer,
            clock,
            client: Client::new(&wire),
            sends,
            own_frames: Vec::new(),
            wire,
            state: State::Down,
            attempt: None,
            established: 0,
            handle: None,
            closing: JoinSet::new(),
        }
    }

    /// Opens a connection in place of any other.
    pub(super) fn open(&mut self, opening: Opening, wire: Wire) {
        self.close();
        self.wire = wire;
        self.attempt = Some(Attempt {
            resumes: opening.gives_a_handle(&self.wire),
            opening,
            began_at: self.clock.now(),
            retries: 0,
        });
        let closing = std::mem::take(&mut self.closing);
        let dialing = self.dialer.dial(&self.wire);
        self.state = State::Dialing(Box::pin(async {
            // A resume is refused while the old connection is still open.
            closing.join_all().await;
            dialing.await
        }));
    }

    pub(super) fn resumes(&self) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| attempt.resumes)
    }

    /// Tries again after a wait, which it returns, unless it has tried enough.
    pub(super) fn retry(&mut self, failure: &Failure) -> Option<Duration> {
        let now = self.clock.now();
        let attempt = self.attempt.as_mut()?;
        let wait = attempt.next_wait(now, failure)?;
        attempt.retries += 1;
        self.state = State::Waiting { until: now + wait };
        Some(wait)
    }

    /// The first loss is made good at once. After further ones, the attempt that was just begun is
    /// put off, so that a server that keeps closing is given time.
    pub(super) fn back_off_if_lost_before(&mut self) {
        if let Some(earlier) = self.established.checked_sub(2) {
            let wait = BACKOFF[earlier.min(BACKOFF.len() - 1)];
            let until = self.clock.now() + wait;
            self.state = State::Waiting { until };
            if let Some(attempt) = &mut self.attempt {
                attempt.began_at = until;
            }
        }
    }

    /// `setupComplete` has come. False if that is nothing new.
    pub(super) fn complete_setup(&mut self) -> bool {
        match std::mem::replace(&mut self.state, State::Down) {
            State::SettingUp { link, .. } => {
                self.state = State::Ready(link);
                self.established += 1;
                true
            }
            other => {
                self.state = other;
                false
            }
        }
    }

    pub(super) fn ready(&mut self) -> Option<&mut Link> {
        match &mut self.state {
            State::Ready(link) => Some(link),
            _ => None,
        }
    }

    pub(super) fn is_ready(&self) -> bool {
        matches!(self.state, State::Ready(_))
    }

    /// Sends `message` if there is a connection. If not, it is lost.
    pub(super) fn send(&mut self, message: &ClientMessage) {
        if self.is_ready() {
            let frames = self.client.encode(message);
            self.send_frames(frames, message.is_mic());
        }
    }

    fn send_frames(&mut self, frames: Vec<Frame>, are_audio: bool) {
        if self.sends == Sends::ThroughApp && !are_audio {
            let unsent = frames.into_iter().map(OwnFrame::Unsent);
            self.own_frames.extend(unsent);
        } else if let Some(link) = self.ready() {
            link.send_all(frames);
        }
    }

    /// The messages of a frame from the server.
    pub(super) fn read(&mut self, frame: &Frame) -> Result<Vec<ServerMessage>, Failure> {
        self.client.decode(frame.bytes())
    }

    /// Sends what had to wait for the frames that have been read.
    pub(super) fn follow_up(&mut self) {
        if self.is_ready() {
            let frames = self.client.take_frames();
            self.send_frames(frames, false);
        }
    }

    /// The next frame; `None` for a mere sign of life. Safe to cancel.
    pub(super) async fn next(&mut self) -> Result<Option<Frame>, Failure> {
        match &mut self.state {
            State::Down | State::Waiting { .. } => std::future::pending().await,
            State::SettingUp { link, .. } | State::Ready(link) => {
                link.next().await.map_err(|ended| self.wire.explain(ended))
            }
            State::Dialing(dialing) => {
                let dialled = dialing.await;
                self.state = State::Down;
                let mut link = Link::new(dialled?, self.clock);
                self.client = Client::new(&self.wire);
                if let Some(attempt) = &self.attempt {
                    for setup in attempt.opening.frames(&mut self.client) {
                        if self.sends == Sends::ThroughApp {
                            self.own_frames.push(OwnFrame::Opening(setup.clone()));
                        }
                        link.send(self.dialer.address(setup, &self.wire));
                    }
                }
                self.state = State::SettingUp {
                    link,
                    until: self.clock.now() + SETUP_WITHIN,
                };
                Ok(None)
            }
        }
    }

    /// When `watch` next has something to do.
    pub(super) fn deadline(&self) -> Option<Duration> {
        match &self.state {
            State::Waiting { until } | State::SettingUp { until, .. } => Some(*until),
            State::Ready(link) => link.deadline(),
            State::Down | State::Dialing(_) => None,
        }
    }

    pub(super) fn watch(&mut self, now: Duration) -> Result<(), Failure> {
        match &mut self.state {
            State::Waiting { until } if now >= *until => {
                self.state = State::Dialing(self.dialer.dial(&self.wire));
                Ok(())
            }
            State::SettingUp { until, .. } if now >= *until => Err(no_setup()),
            State::Ready(link) => link.watch(now),
            _ => Ok(()),
        }
    }

    /// Lets go with no close frame, as a network fault would.
    pub(super) fn cut(&mut self) {
        self.state = State::Down;
    }

    /// Closes in the background.
    pub(super) fn close(&mut self) {
        if let State::SettingUp { link, .. } | State::Ready(link) =
            std::mem::replace(&mut self.state, State::Down)
        {
            self.closing.spawn(link.close(Close::normal()));
        }
    }

    /// Closes, and waits until that is done.
    pub(super) async fn closed(&mut self) {
        self.close();
        while self.closing.join_next().await.is_some() {}
    }
}
