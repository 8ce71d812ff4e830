//! Words: times, business keys and claims.

pub(crate) mod claim;
pub(crate) mod key;
mod time;
