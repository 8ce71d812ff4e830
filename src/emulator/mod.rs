//! The stand-in server. It is a model of the recordings, never evidence about Google, and it sees
//! only what Google would: the frames.

mod arguments;
mod hearing;
pub(crate) mod hum;
mod meaning;
mod mind;
mod model;
mod pause;
pub(crate) mod phrases;
mod print;
pub(crate) mod profile;
mod sessions;
mod socket;
mod speech;
mod wording;

#[cfg(test)]
pub(crate) use hearing::hear;
pub(crate) use socket::Emulator;
