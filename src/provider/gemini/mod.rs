//! The Gemini Live API. Google's field names, URLs and close reasons appear nowhere else.

mod blob;
pub(super) mod client;
pub(super) mod close;
mod fields;
pub(super) mod handshake;
pub(super) mod server;
mod setup;

pub(crate) const DEFAULT_MODEL: &str = "gemini-3.8-live";
