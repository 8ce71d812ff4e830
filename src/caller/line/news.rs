//! What a session learns of its call.

use std::time::Duration;

use super::down::WireError;
use super::unanswered::DialError;

/// Something from the agent's end of the call.
pub(crate) enum News {
    Answered,
    NotAnswered(DialError),
    Audio(Vec<i16>, u32),
    /// It wants the speaker's queue emptied.
    Cleared,
    /// It has called this method of its room's API.
    RoomAsked(String),
    /// The machine has had no time to spare for a second.
    MachineFull,
    Garbled(WireError),
    HungUp,
    Pong(Duration),
}
