//! OpenAI Realtime. Its event names, URLs and close reasons appear nowhere else.
//!
//! Its events refer to earlier ones, so each end of a connection keeps some state: [`Client`] for a
//! session, [`Server`] for the emulator, and [`Reader`] for whoever only reads what a client sends.

mod client;
pub(super) mod close;
pub(crate) mod environment;
mod format;
pub(super) mod handshake;
mod items;
mod reader;
#[cfg(test)]
mod reference;
mod rejection;
mod response;
mod server;
mod server_events;
mod session;
mod transcriber;

pub(crate) use client::Client;
pub(crate) use reader::Reader;
pub(crate) use server::Server;
pub(crate) use transcriber::Transcriber;

use serde_json::Value;

/// A field that is text, or else nothing.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
