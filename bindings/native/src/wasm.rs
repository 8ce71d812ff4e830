//! The WebAssembly module. Text goes in and out through one buffer.
//!
//! wasm-bindgen would add a tool of exactly its own version to every build, for these few functions.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use serde_json::json;

use crate::engine::{self, Engine, Mistake};

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static ENGINES: RefCell<BTreeMap<u32, Engine>> = const { RefCell::new(BTreeMap::new()) };
    static OPENED: Cell<u32> = const { Cell::new(0) };
}

/// Makes the buffer `length` bytes long, keeping what it holds, and returns where it is.
#[unsafe(no_mangle)]
extern "C" fn buffer(length: usize) -> *mut u8 {
    BUFFER.with_borrow_mut(|buffer| {
        buffer.resize(length, 0);
        buffer.as_mut_ptr()
    })
}

/// Replaces the buffer's text with the answer to it, or with `{"error": …}`, and returns its length.
fn answer(with: impl FnOnce(&str) -> Result<String, Mistake>) -> usize {
    BUFFER.with_borrow_mut(|buffer| {
        let answer = with(&String::from_utf8_lossy(buffer));
        let text = answer.unwrap_or_else(|mistake| json!({"error": mistake.0}).to_string());
        *buffer = text.into_bytes();
        buffer.len()
    })
}

/// Takes settings, and gives the new engine's number.
#[unsafe(no_mangle)]
extern "C" fn open() -> usize {
    answer(|settings| {
        let engine = Engine::new(settings)?;
        OPENED.set(OPENED.get().wrapping_add(1));
        ENGINES.with_borrow_mut(|engines| engines.insert(OPENED.get(), engine));
        Ok(OPENED.get().to_string())
    })
}

#[unsafe(no_mangle)]
extern "C" fn handle(engine: u32, now: f64) -> usize {
    answer(|event| {
        ENGINES.with_borrow_mut(|engines| match engines.get_mut(&engine) {
            Some(engine) => engine.handle(now, event),
            None => Err(Mistake("this guard is closed".into())),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn close(engine: u32) {
    ENGINES.with_borrow_mut(|engines| engines.remove(&engine));
}

/// Takes `[utterance, subject]`.
#[unsafe(no_mangle)]
extern "C" fn english() -> usize {
    answer(|pair| {
        let (utterance, subject): (String, String) = serde_json::from_str(pair)?;
        Ok(engine::english(&utterance, &subject))
    })
}
