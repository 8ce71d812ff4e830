//! What the gateway tells its session.

use std::sync::Arc;

use crate::net::link::{Ended, Frame};
use crate::provider::accept::{self, Caller};

/// Something from the agent's side.
pub(crate) enum Arrival {
    Caller(Caller),
    TurnedAway(Arc<accept::Error>),
    Frame(Frame),
    Ended(Ended),
}
