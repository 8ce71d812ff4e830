//! The commit guard: makes "stop" work on the client.
//!
//! A voice model may never cancel a tool call, may issue it twice, and may then tell the user the
//! opposite of what happened. The guard sits between the model's calls and your backend:
//!
//! - it **holds** each commit until the user has had a chance to object and is not speaking;
//! - it **deduplicates** calls by business key, unless the user wants them again;
//! - it answers every live call once, and never one that the server **dropped**;
//! - it tells the model the truth in a **note**;
//! - it steers **playback**, so that the user hears one whole, true sentence.
//!
//! It does no I/O and reads no clock. Give [`Guard::handle`] each [`Event`] and the time since any
//! fixed moment, carry out the [`Action`]s in order, and send [`Event::Tick`] at
//! [`Guard::deadline`]. With the feature `json`, the module of that name does this for a provider's
//! own frames.
//!
#![doc = include_str!("../example.md")]

mod calls;
mod echo;
mod engine;
mod english;
mod event;
mod history;
mod intent;
#[cfg(feature = "json")]
pub mod json;
mod listener;
mod notes;
mod outcome;
mod reader;
mod request;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use engine::Guard;
pub use english::English;
pub use event::{Action, Event, JobId, QuestionId};
pub use intent::{Classifier, Intent};
pub use outcome::{Ending, Note, Outcome, Status};
pub use request::{Date, Effect, Request};

/// Timings, and a switch for each behaviour. Start from `Config::default()`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// The least time from a call to its commit. A slower prepare adds nothing to it. 1.5 s.
    pub grace: Duration,
    /// How long a transcript may take once speech has ended. 3 s.
    pub transcript_timeout: Duration,
    /// How long an utterance may stay open. 30 s.
    pub longest_utterance: Duration,
    /// How long the server takes, at most, to react to text that we send. An `interrupted` within
    /// it is not the user, and speech within it is not yet the reply. 400 ms.
    pub round_trip: Duration,
    /// How long an [`Action::Classify`] may take. Then the words count as [`Intent::Unsure`]. 5 s.
    pub classifier_timeout: Duration,
    /// How long, at most, a note that a stop came too late waits for the model to call a tool that undoes the
    /// commit, since the note would cut that call off. None by default; 2 s suits an app with one.
    pub undo_window: Duration,
    /// Hold commits for the grace window, and while an utterance is open.
    pub hold: bool,
    /// Keep a repeated call from running again.
    pub dedupe: bool,
    /// Send status notes.
    pub note: bool,
    /// Know that `interrupted` or a cancellation kills a call's id.
    pub dropped_calls: bool,
    /// Hold, drop and resume playback.
    pub playback: bool,
    /// End each call that the server dropped with [`Action::Withhold`], for an app in which
    /// something waits on every call. Off by default.
    pub withhold: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            grace: Duration::from_millis(1500),
            transcript_timeout: Duration::from_secs(3),
            longest_utterance: Duration::from_secs(30),
            round_trip: Duration::from_millis(400),
            classifier_timeout: Duration::from_secs(5),
            undo_window: Duration::ZERO,
            hold: true,
            dedupe: true,
            note: true,
            dropped_calls: true,
            playback: true,
            withhold: false,
        }
    }
}

/// Appends to a queue that forgets its oldest past `most`.
fn remember<T>(queue: &mut std::collections::VecDeque<T>, item: T, most: usize) {
    if queue.len() >= most {
        queue.pop_front();
    }
    queue.push_back(item);
}
