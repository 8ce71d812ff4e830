//! Gemini Live, on the Gemini API and on Vertex AI. Google's field names, URLs and close reasons
//! appear nowhere else.
//!
//! The two share their frames. They differ in the URL, the credential and the model's name.

pub(crate) mod account;
pub(super) mod admit;
mod blob;
pub(super) mod client;
pub(super) mod close;
pub(crate) mod environment;
mod fields;
pub(crate) mod handshake;
#[cfg(test)]
mod reference;
pub(crate) mod schema;
pub(super) mod server;
mod setup;
mod turn;
pub(crate) mod vertex;
