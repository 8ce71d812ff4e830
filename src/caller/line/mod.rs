//! The caller's way in. On a phone or browser line that is a call to the agent, and after the
//! caller has hung up, a next call that shows whether the agent lives.

mod dial;
mod down;
mod load;
mod news;
mod offer;
mod room;
mod rtc;
mod socket;
mod twilio;
mod twiml;
mod unanswered;
mod webhook;
mod wire;

use std::time::Duration;

use crate::agent::LineState;
use crate::clock::Clock;
use crate::conversation::failure::{Cause, Failure};
pub(crate) use dial::{Calling, Number, Path};
pub(crate) use news::News;
pub(crate) use room::Caller as RoomCaller;
use socket::Socket;
pub(crate) use twilio::OwnAccounts;
use unanswered::DialError;
pub(crate) use wire::{Carrier, Rates};

const NEXT_CALL_WITHIN: Duration = Duration::from_secs(10);
/// How often the next call looks whether the jobs of the first have ended.
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub(crate) enum Line {
    /// The caller speaks to the model, or into the agent's `/mic`.
    Direct,
    /// Twilio's media stream, plain PCM, a LiveKit room or a bot's WebRTC.
    Dialled(Box<Dialled>),
}

pub(crate) struct Dialled {
    socket: Socket,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    First { answer_by: Duration },
    Left { next_at: Duration },
    Next { by: Duration },
    Over,
}

impl Line {
    /// Calls as soon as the agent listens.
    pub(crate) fn open(number: Number, clock: Clock, answer_within: Duration) -> Self {
        let answer_by = clock.now() + answer_within;
        Self::Dialled(Box::new(Dialled {
            socket: Socket::new(number, clock),
            phase: Phase::First { answer_by },
        }))
    }

    pub(crate) fn state(&self) -> LineState {
        let Self::Dialled(line) = self else {
            return LineState::Direct;
        };
        match line.phase {
            Phase::First { .. } if line.socket.is_talking() => LineState::Talking,
            Phase::First { .. } if !line.socket.is_dialing() => LineState::Over,
            Phase::First { .. } if line.socket.has_rung() => LineState::Ringing,
            Phase::First { .. } => LineState::Dialing,
            Phase::Left { .. } => LineState::Left,
            Phase::Next { .. } => LineState::CallingAgain,
            Phase::Over => LineState::Over,
        }
    }

    pub(crate) fn is_the_first_call(&self) -> bool {
        matches!(self, Self::Dialled(line) if matches!(line.phase, Phase::First { .. }))
    }

    /// Whether a path of the carrier's API is that of this call.
    pub(crate) fn is_named_in(&self, path: &str) -> bool {
        matches!(self, Self::Dialled(line) if line.socket.id().is_some_and(|id| path.contains(id)))
    }

    /// `None` for what needs no telling. Safe to cancel.
    pub(crate) async fn next(&mut self) -> Option<News> {
        let Self::Dialled(line) = self else {
            return std::future::pending().await;
        };
        let news = line.socket.next().await;
        // A worker may have been busy until now.
        if let (Some(News::Answered), Phase::Next { by }) = (&news, &mut line.phase) {
            *by = line.socket.clock.now() + NEXT_CALL_WITHIN;
        }
        news
    }

    pub(crate) fn say(&mut self, now: Duration, samples: &[i16]) {
        if let Self::Dialled(line) = self {
            line.socket.say(now, samples);
        }
    }

    /// Hangs up, to call again no sooner than `next_at`.
    pub(crate) fn leave(&mut self, next_at: Duration) {
        self.hang_up(Phase::Left { next_at });
    }

    pub(crate) fn end(&mut self) {
        self.hang_up(Phase::Over);
    }

    fn hang_up(&mut self, then: Phase) {
        if let Self::Dialled(line) = self {
            line.socket.hang_up();
            line.phase = then;
        }
    }

    /// Hangs up, and waits until the agent knows.
    pub(crate) async fn closed(&mut self) {
        if let Self::Dialled(line) = self {
            line.socket.closed().await;
        }
    }

    pub(crate) fn deadline(&self) -> Option<Duration> {
        let Self::Dialled(line) = self else {
            return None;
        };
        match line.phase {
            Phase::First { .. } | Phase::Next { .. }
                if line.socket.is_dialing() && line.socket.number.has_registered() =>
            {
                None
            }
            Phase::First { answer_by } => line.socket.is_dialing().then_some(answer_by),
            Phase::Left { next_at: at } | Phase::Next { by: at } => Some(at),
            Phase::Over => None,
        }
    }

    /// Does what its deadline was for. The next call waits while the agent `is_at_work`.
    pub(crate) fn go_on(&mut self, now: Duration, is_at_work: bool) -> Result<(), Failure> {
        let Self::Dialled(line) = self else {
            return Ok(());
        };
        line.phase = match line.phase {
            Phase::First { .. } => return Err(app_failure(line.socket.no_answer())),
            Phase::Left { .. } if is_at_work => Phase::Left {
                next_at: now + LOOK_EVERY,
            },
            Phase::Left { .. } => {
                line.socket.call_again();
                Phase::Next {
                    by: now + NEXT_CALL_WITHIN,
                }
            }
            Phase::Next { .. } => {
                let seconds = NEXT_CALL_WITHIN.as_secs();
                return Err(no_next_call(format!(
                    "was not ready to talk within {seconds} s"
                )));
            }
            Phase::Over => Phase::Over,
        };
        Ok(())
    }
}

/// `what` reads on from "the app".
pub(crate) fn app_failure(what: impl std::fmt::Display) -> Failure {
    Failure::new(Cause::App, format!("the app {what}."))
}

/// To be busy is no fault of a worker's.
pub(crate) fn unanswered(why: DialError, as_its_fault: fn(DialError) -> Failure) -> Failure {
    match why {
        DialError::AlwaysBusy(_) => Failure::new(Cause::Passing, format!("the app {why}.")),
        _ => as_its_fault(why),
    }
}

pub(crate) fn no_next_call(why: impl std::fmt::Display) -> Failure {
    app_failure(format!(
        "did not take the next call after its caller hung up: it {why}"
    ))
}
