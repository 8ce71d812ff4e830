//! The commit guard: makes "stop" work on the client.
//!
//! A voice model may never cancel a tool call, may issue it twice, and may then tell the user the
//! opposite of what happened. The guard sits between the model's calls and your backend:
//!
//! - it **holds** each commit until the user has had a chance to object and is not speaking;
//! - it **deduplicates** calls by business key;
//! - it answers every live call once, and never one that the server **dropped**;
//! - it tells the model the truth in a **note**;
//! - it steers **playback**, so that the user hears one whole, true sentence.
//!
//! It does no I/O and reads no clock. Give [`Guard::handle`] each [`Event`] and the time since any
//! fixed moment, carry out the [`Action`]s in order, and send [`Event::Tick`] at
//! [`Guard::deadline`].
//!
#![doc = include_str!("../example.md")]

mod calls;
mod engine;
mod english;
mod history;
mod listener;
mod notes;
#[cfg(test)]
mod tests;

use std::fmt;
use std::time::Duration;

pub use engine::Guard;
pub use english::English;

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
    /// Hold commits for the grace window, and while an utterance is open.
    pub hold: bool,
    /// Give a repeated call the first job's outcome.
    pub dedupe: bool,
    /// Send status notes.
    pub note: bool,
    /// Know that `interrupted` or a cancellation kills a call's id.
    pub dropped_calls: bool,
    /// Hold, drop and resume playback.
    pub playback: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            grace: Duration::from_millis(1500),
            transcript_timeout: Duration::from_secs(3),
            longest_utterance: Duration::from_secs(30),
            round_trip: Duration::from_millis(400),
            hold: true,
            dedupe: true,
            note: true,
            dropped_calls: true,
            playback: true,
        }
    }
}

/// Names one run of a side effect. Numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub u64);

/// Something that happened. `T` is your backend's result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event<T> {
    /// The model called a tool that has a side effect.
    Call {
        /// The call's id. A second call with the same id is ignored.
        id: String,
        /// Equal for calls that must not both take effect, however they were worded.
        key: String,
        /// The request in words, such as "book slot tomorrow 3pm". The classifier compares
        /// utterances with it, and notes name it.
        subject: String,
    },
    /// The model called a tool that reverses an earlier request of this conversation. A stop is what
    /// asks for that, so no stop withdraws it. Once it commits, that request counts as undone.
    Undo {
        /// As for [`Event::Call`].
        id: String,
        /// Its own key, as for [`Event::Call`].
        key: String,
        /// As for [`Event::Call`].
        subject: String,
        /// The key of the request that it reverses.
        undoes: String,
    },
    /// The call with this id does not block its turn, so an interruption leaves it live. Send this
    /// right after its [`Event::Call`].
    NonBlocking(String),
    /// The server cancelled the call with this id.
    Cancelled(String),
    /// The server's voice detection, or your own, heard speech begin.
    SpeechStarted,
    /// It heard speech end. Send this too when the connection is lost.
    SpeechEnded,
    /// The transcript of the user's speech, or a fragment of it.
    Transcript(String),
    /// The user typed this, and you sent it to the model.
    Typed(String),
    /// The server interrupted the model's turn.
    Interrupted,
    /// A piece of the model's audio or text arrived. Send this before you queue it.
    ModelSpoke,
    /// The model has produced all of its turn.
    GenerationComplete,
    /// The model's turn is over.
    TurnComplete,
    /// The job can now commit at once.
    Prepared(JobId),
    /// The job took effect.
    Committed(JobId, T),
    /// The job did not take effect, for this reason. Its key may be tried again.
    Failed(JobId, String),
    /// The backend never answered, so the job may or may not have taken effect. Its key is not run
    /// again until you send [`Event::Undone`] for it.
    Unknown(JobId),
    /// You reversed what was committed under this key, or found that nothing was. A new request may commit it again.
    Undone(String),
    /// The deadline has come.
    Tick,
}

/// Something for the app to do.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Action<T> {
    /// Do all that can be taken back, then send [`Event::Prepared`] or [`Event::Failed`].
    Prepare {
        /// The new job.
        job: JobId,
        /// The id of the call whose arguments it takes: the one being handled.
        call: String,
    },
    /// Make the job take effect, then send [`Event::Committed`], [`Event::Failed`] or
    /// [`Event::Unknown`].
    Commit(JobId),
    /// Abandon the job.
    Abort(JobId),
    /// Send a tool response.
    Respond {
        /// The id to answer.
        call: String,
        /// What to say.
        outcome: Outcome<T>,
    },
    /// Send this to the model as a user turn that asks for a reply.
    Note(Note),
    /// Pause the speaker, and queue what arrives.
    HoldPlayback,
    /// Discard the queued audio.
    DropPlayback,
    /// Play the queue again.
    ResumePlayback,
}

/// How a request ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Outcome<T> {
    /// It took effect.
    Committed(T),
    /// The user withdrew it.
    Cancelled,
    /// It was not clear that the user still wanted it, so it was not committed.
    Unconfirmed,
    /// It did not take effect, for this reason.
    Failed(String),
    /// It may or may not have taken effect.
    Unknown,
}

/// What a note says of one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It took effect.
    Committed,
    /// It took effect before the user objected. Offer to undo it.
    TooLate,
    /// It was withdrawn in time.
    Cancelled,
    /// It was not committed. Ask whether the user still wants it.
    Unconfirmed,
    /// It failed.
    Failed,
    /// It may or may not have taken effect.
    Unknown,
}

/// The truth for the model. `Display` words it in English.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Note {
    /// Each request's subject, and its status.
    pub items: Vec<(String, Status)>,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Status from the app, not from the user.")?;
        for (subject, status) in &self.items {
            let status = match status {
                Status::Committed => "was completed.",
                Status::TooLate => {
                    "was already completed when the user objected. Offer to undo it."
                }
                // Not "was cancelled", which is success for a tool that cancels things.
                Status::Cancelled => "did not go through, because the user objected in time.",
                Status::Unconfirmed => "did not go through. Ask whether the user still wants it.",
                Status::Unknown => "may or may not have gone through. Do not try it again.",
                Status::Failed => "failed and did not go through.",
            };
            write!(f, " The request ({subject}) {status}")?;
        }
        f.write_str(" Tell the user now, starting a fresh sentence, then answer any open question.")
    }
}

/// What an utterance means for one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Intent {
    /// Withdraws it: "Stop."
    Stop,
    /// Withdraws it in favour of something else: "Make it 4pm", of a request for 3pm.
    Replace,
    /// Corrects something, but the words do not show which request is the new one: "The later one
    /// instead." Earlier requests are withdrawn, and the call that follows may commit.
    Change,
    /// Asks for it: "Book 3pm after all."
    Request,
    /// Assent: "Yes", "mm-hmm". It answers a question of the model's, and otherwise changes nothing.
    Agree,
    /// Leaves it alone: "What should I bring?"
    Neutral,
    /// Could be either: "Wait." Nothing commits, and the model is told to ask.
    Unsure,
}

/// Reads the user's utterances. It must answer at once. Any `Fn(&str, &str) -> Intent` is one.
pub trait Classifier {
    /// What `utterance` means for the request described by `subject`.
    fn classify(&self, utterance: &str, subject: &str) -> Intent;
}

impl<F: Fn(&str, &str) -> Intent> Classifier for F {
    fn classify(&self, utterance: &str, subject: &str) -> Intent {
        self(utterance, subject)
    }
}

/// Appends to a queue that forgets its oldest past `most`.
fn remember<T>(queue: &mut std::collections::VecDeque<T>, item: T, most: usize) {
    if queue.len() >= most {
        queue.pop_front();
    }
    queue.push_back(item);
}
