//! The stand-in server. It is a model of recordings, never evidence about a provider, and it sees
//! only what a provider would: the frames.
//!
//! The [`ear`] makes words of sound, the [`mind`] decides what to call and to say, and the
//! [`voice`] makes sound of that. None does I/O or knows the others. [`realtime`] puts them together
//! as one speech-to-speech service, and [`socket`] serves that. [`cascade`] has them apart.

pub(crate) mod cascade;
mod ear;
mod mind;
mod phrases;
pub(crate) mod profile;
mod realtime;
mod sessions;
mod socket;
pub(crate) mod voice;

pub(crate) use phrases::PhraseBook;
#[cfg(test)]
pub(crate) use phrases::hear;
pub(crate) use socket::Emulator;
