//! What the gateway tells its session.

use std::sync::Arc;

use axum::body::Body;
use hyper::body::Incoming;
use hyper::{Request, Response};
use tokio::sync::oneshot;

use crate::conversation::parts::Port;
use crate::net::dialler::ProcessId;
use crate::net::link::{Ended, Frame, Socket};
use crate::provider::Wire;
use crate::provider::accept::{self, Caller};
use crate::provider::livekit::Purpose;

/// Something from the agent's side.
pub(crate) enum Arrival {
    /// With its process, if it comes from a worker's job that has its own.
    Caller(Caller, Option<ProcessId>),
    /// A connection whose first frame had to be read, to tell whose it is.
    Opened(Box<Socket>, Wire, Frame),
    /// To a recogniser, a chat model or a voice.
    Part(Port),
    TurnedAway(Arc<accept::Error>),
    Frame(Frame),
    Ended(Ended),
}

/// A request to a LiveKit server, which is for the caller's side to answer.
pub(crate) struct ForARoom {
    pub(crate) purpose: Purpose,
    pub(crate) request: Request<Incoming>,
    pub(crate) reply: oneshot::Sender<Response<Body>>,
}
