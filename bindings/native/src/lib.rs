//! The guard behind one function that takes and gives JSON, so that the Python and JavaScript
//! packages hold no rule of their own.

// A plain `cargo clippy` builds neither shell.
#![cfg_attr(not(any(feature = "python", target_arch = "wasm32")), allow(dead_code))]

mod engine;
#[cfg(feature = "python")]
mod python;
#[cfg(target_arch = "wasm32")]
mod wasm;
