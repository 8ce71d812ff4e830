//! The parties that answer tool calls: the plain app, the guarded one, and the user's own agent.
//!
//! An app sees what a real one would: the server's messages, its own user's typing, its backend. It
//! does no I/O on the session's connection, but asks for [`Effect`]s.

mod context;
pub(crate) mod external;
mod guarded;
pub(crate) mod host;
mod plain;
pub(crate) mod sandbox;

use std::time::Duration;

use crate::backend::JobId;
use crate::conversation::failure::Failure;
use crate::conversation::{ClientMessage, ServerMessage};
use crate::net::link::Frame;
use crate::timeline::Event;
pub(crate) use context::{Context, Effect};
pub(crate) use guarded::Guarded;
pub(crate) use plain::Plain;

/// Who opens the connection to the model, and opens it again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Connects {
    /// The session does, with the scenario's setup.
    BySession,
    /// The app does, with [`Effect::Connect`].
    ByItself,
}

/// Who sees to it that the model learns what a lost connection kept from it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Restores {
    /// The session sends again what may not have arrived, and briefs a new model.
    BySession,
    ByItself,
}

/// How the frames of the session's own client get to the model. Audio always goes straight.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sends {
    Straight,
    /// The app is given each, and sends what it sees fit with [`Effect::Forward`].
    ThroughApp,
}

pub(crate) enum OwnFrame {
    /// The setup with which a connection has opened.
    Opening(Frame),
    Unsent(Frame),
}

/// How the caller's line stands.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LineState {
    /// The agent waits for no call.
    Direct,
    /// Its port is not open yet.
    Dialing,
    Ringing,
    Talking,
    /// The caller has hung up, and will call again.
    Left,
    CallingAgain,
    Over,
}

impl LineState {
    /// Whether the agent has yet to show that it outlives the caller's leaving.
    pub(crate) fn was_left(self) -> bool {
        matches!(self, Self::Left | Self::CallingAgain)
    }

    fn is_unanswered(self) -> bool {
        matches!(self, Self::Dialing | Self::Ringing)
    }
}

/// What an agent that waits for calls has to reckon with.
#[derive(Clone, Copy)]
pub(crate) enum LineEvent {
    Answered,
    /// It has ended the first call.
    HungUp,
    NextCallPlaced,
    NextCallAnswered,
    /// It took so long to answer a ping.
    Pong(Duration),
}

/// How the user's voice gets to the model.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Microphone {
    /// The session sends it.
    Direct,
    /// The app takes each chunk, and sends it itself.
    ThroughApp,
    /// It will go through the app, which is not listening yet.
    Closed,
}

/// What an app has to add once it has ended.
#[derive(Default)]
pub(crate) struct Last {
    pub(crate) events: Vec<Event>,
    /// When they were seen.
    pub(crate) at: Duration,
    /// For a failure of its own.
    pub(crate) words: Option<String>,
    /// What looked like a hang-up was its death.
    pub(crate) crash: Option<Failure>,
}

pub(crate) trait App {
    /// What can happen on the app's own side, such as its process ending.
    type Input;
    const CONNECTS: Connects = Connects::BySession;
    const RESTORES: Restores = Restores::BySession;
    const SENDS: Sends = Sends::Straight;

    /// A frame has come from the server. Its messages follow.
    fn on_frame(&mut self, _frame: &Frame) {}

    fn on_server(&mut self, message: &ServerMessage, context: &mut Context);

    /// The app's own request to a chat model has come to this.
    fn on_client(&mut self, _message: &ClientMessage, _context: &mut Context) {}

    /// All the messages of the frame have been recorded.
    fn after_frame(&mut self, _context: &mut Context) {}

    fn on_own_frame(&mut self, _frame: OwnFrame, _context: &mut Context) {}

    /// A job was prepared, or has committed.
    fn on_job(&mut self, job: JobId, context: &mut Context);

    fn on_line(&mut self, _event: LineEvent, _context: &mut Context) {}

    /// The connection is gone.
    fn on_lost(&mut self, _failure: &Failure, _context: &mut Context) {}

    /// The session has hung up. Jobs may still be running.
    fn on_hang_up(&mut self, _context: &mut Context) {}

    fn deadline(&self) -> Option<Duration> {
        None
    }

    fn on_deadline(&mut self, _context: &mut Context) {}

    /// Safe to cancel.
    async fn next_input(&mut self) -> Self::Input {
        std::future::pending().await
    }

    fn on_input(&mut self, _input: Self::Input, _context: &mut Context) {}

    fn microphone(&self, _line: LineState) -> Microphone {
        Microphone::Direct
    }

    /// A chunk of the user's voice, where that goes through the app.
    fn on_chunk(&mut self, _samples: &[i16]) {}

    /// The user has begun or ended a spoken line.
    fn on_speech(&mut self, _event: &Event) {}

    /// Whether it is sure to act again by itself.
    fn is_busy(&self) -> bool {
        false
    }

    /// Whether it has stopped responding, so that a session that did not settle is its failure.
    fn hangs(&self) -> Option<Failure> {
        None
    }

    /// The session takes no further connection.
    fn close_the_door(&mut self) {}

    async fn finish(&mut self) -> Last {
        Last::default()
    }
}
