//! The stand-in server. It is a model of the recordings, never evidence about Google, and it sees
//! only what Google would: the frames.

mod hearing;
mod meaning;
mod mind;
mod model;
pub(crate) mod phrases;
pub(crate) mod profile;
mod socket;
mod speech;

pub(crate) use socket::Emulator;
