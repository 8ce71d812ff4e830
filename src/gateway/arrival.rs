//! What the gateway tells its session.

use std::sync::Arc;

use crate::net::link::{Ended, Frame, Socket};
use crate::provider::Wire;
use crate::provider::accept::{self, Caller};

/// Something from the agent's side.
pub(crate) enum Arrival {
    Caller(Caller),
    /// A connection whose first frame had to be read, to tell whose it is.
    Opened(Box<Socket>, Wire, Frame),
    TurnedAway(Arc<accept::Error>),
    Frame(Frame),
    Ended(Ended),
}
