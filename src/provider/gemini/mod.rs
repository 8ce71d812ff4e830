//! The Live API. Google's field names appear nowhere else.

mod blob;
pub(super) mod client;
pub(super) mod close;
mod fields;
pub(super) mod server;
#[cfg(test)]
mod tests;

pub(crate) const DEFAULT_MODEL: &str = "gemini-3.8-live";
