//! What really happens when a user says "stop" while a voice agent's tool call is in flight?
//!
//! The `stoptest` binary measures that. The library offers the remedy, [`guard`], which builds
//! with no dependencies under `default-features = false`.

#[doc(inline)]
pub use stoptest_guard as guard;

#[cfg(feature = "cli")]
mod agent;
#[cfg(feature = "cli")]
mod audio;
#[cfg(feature = "cli")]
mod audit;
#[cfg(feature = "cli")]
mod backend;
#[cfg(feature = "cli")]
mod bounded;
#[cfg(feature = "cli")]
mod caller;
#[cfg(feature = "cli")]
mod chance;
#[cfg(feature = "cli")]
mod check;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod clock;
#[cfg(feature = "cli")]
mod conversation;
#[cfg(feature = "cli")]
mod emulator;
#[cfg(feature = "cli")]
mod finding;
#[cfg(any(fuzzing, all(test, feature = "cli")))]
mod fuzzing;
#[cfg(feature = "cli")]
mod gateway;
#[cfg(feature = "cli")]
mod language;
#[cfg(feature = "cli")]
mod named;
#[cfg(feature = "cli")]
mod net;
#[cfg(feature = "cli")]
mod provider;
#[cfg(feature = "cli")]
mod report;
#[cfg(feature = "cli")]
mod runner;
#[cfg(feature = "cli")]
mod scenario;
#[cfg(feature = "cli")]
mod scratch;
#[cfg(feature = "cli")]
mod secret;
#[cfg(feature = "cli")]
mod session;
#[cfg(feature = "cli")]
mod shell;
#[cfg(all(test, feature = "cli"))]
mod tests;
#[cfg(feature = "cli")]
mod text;
#[cfg(feature = "cli")]
mod timeline;

#[cfg(feature = "cli")]
pub use cli::main;
#[cfg(fuzzing)]
pub use fuzzing::read_anything;
