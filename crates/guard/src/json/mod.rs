//! The guard for a host that speaks JSON: a provider's frames and a tool's results go in, and frames
//! and orders come out. The Python and JavaScript packages and `stoptest run --guard` are such hosts.
//!
//! Give [`Conversation::handle`] each [`Input`], carry out the [`Output`]s in order, and send
//! [`Input::Tick`] at [`Conversation::deadline`].

mod answer;
mod asked;
mod cascade;
mod conversation;
mod ending;
mod exchanges;
mod protocol;
mod shadow;
#[cfg(test)]
mod tests;
mod wire;

pub use asked::Asked;
pub use conversation::Conversation;
pub use protocol::{Answers, Behavior, Clears, Input, Options, Output, Ticket};
