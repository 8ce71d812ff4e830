//! What a cascade says to each of its three services, and what they say back, whatever the vendor.

use std::time::Duration;

use serde_json::Value;
use tokio::sync::mpsc;

use super::{Call, Declaration};
use crate::language::key::Args;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Part {
    Ear,
    Mind,
    Voice,
}

/// One socket or request. It is over when either end is dropped.
#[derive(Debug)]
pub(crate) struct Port {
    pub(crate) part: Part,
    /// As `--allow` takes it.
    pub(crate) host: String,
    pub(crate) is_a_socket: bool,
    pub(crate) asks: mpsc::Receiver<(Context, Asked)>,
    pub(crate) tells: mpsc::Sender<(Context, Told)>,
}

/// Which of a port's requests or utterances a message belongs to.
pub(crate) type Context = String;

#[derive(Debug)]
pub(crate) enum Asked {
    /// So much silence is to end an utterance.
    Endpointing(Duration),
    Sound(Vec<i16>, u32),
    /// The client's own voice detection has heard the speech end.
    Finalize,
    /// A whole utterance.
    Transcribe(Vec<i16>, u32),

    Think(Box<Chat>),

    Say(String),
    EndOfText,
    /// Drop what is left of this context.
    Cancel,

    /// What it sent has been refused.
    Flawed(Flaw),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Flaw {
    /// The vendor would refuse it too.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}, which stoptest does not speak")]
    Unspoken(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Told {
    /// A port first gets this, or a refusal.
    Ready,
    Refused {
        status: u16,
        message: String,
    },
    /// The connection ends, with no word.
    Breaks,
    /// The context has had all of its answer.
    Done,

    /// So far into the audio.
    SpeechBegan(Duration),
    Heard(Passage, Finality),

    /// With the id by which a later request may go on from this answer.
    Begins(String),
    Text(String),
    /// The first half of its arguments goes out with this, and the rest with the whole call.
    CallBegan(Call),
    Call(Call),

    /// At [`MODEL_RATE`](crate::audio::MODEL_RATE). The passage's times count from the context's start.
    Speech(Vec<i16>, Passage),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Finality {
    Interim,
    Final,
    /// In answer to [`Asked::Finalize`].
    Finalized,
}

/// Some words, and where they are in the audio.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Passage {
    pub(crate) text: String,
    pub(crate) from: Duration,
    pub(crate) to: Duration,
}

impl Passage {
    /// Each word, with its start and its end in seconds. Every letter takes as long as any other.
    pub(crate) fn words(&self) -> Vec<(&str, f64, f64)> {
        let per_byte = (self.to - self.from).as_secs_f64() / self.text.len().max(1) as f64;
        let mut start = self.from.as_secs_f64();
        let mut words = Vec::new();
        for spaced in self.text.split_inclusive(char::is_whitespace) {
            let word = spaced.trim();
            words.extend((!word.is_empty()).then_some((
                word,
                start,
                start + per_byte * word.len() as f64,
            )));
            start += per_byte * spaced.len() as f64;
        }
        words
    }
}

/// A request to a chat model.
#[derive(Clone, Debug, Default)]
pub(crate) struct Chat {
    pub(crate) model: String,
    /// The answer whose history comes ahead of `items`.
    pub(crate) previous: Option<String>,
    pub(crate) items: Vec<Item>,
    pub(crate) tools: Vec<Declaration>,
    /// It may call none of them.
    pub(crate) must_speak: bool,
    /// Its vendor lets other messages come between a call and its result.
    pub(crate) results_may_trail: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Item {
    /// The app's own words: its prompt, or later a note.
    System(String),
    User(String),
    Said(String),
    Call(Call),
    Result {
        id: String,
        body: Args,
    },
    /// OpenAI's older form of a result, which needs no call in the history.
    ResultOf {
        tool: String,
        body: Args,
    },
}

/// A result is any text. What is no JSON object is wrapped in one, as Gemini's SDKs do.
pub(crate) fn body_of(output: &str) -> Args {
    match serde_json::from_str(output) {
        Ok(Value::Object(body)) => body,
        parsed => Args::from_iter([("output".into(), parsed.unwrap_or(output.into()))]),
    }
}

impl Chat {
    /// What every vendor checks: that each call has its result, and each result its call.
    pub(crate) fn check(&self) -> Result<(), String> {
        let unanswered =
            |id: &str| Err(format!("The tool call {id} is not followed by its result."));
        let mut open: Vec<&str> = Vec::new();
        for item in &self.items {
            match (item, open.first()) {
                (Item::Call(call), _) => open.push(&call.id),
                (Item::Result { id, .. }, _) => match open.iter().position(|own| own == id) {
                    Some(at) => drop(open.remove(at)),
                    None => {
                        return Err(format!(
                            "The tool result {id} follows no call with that id."
                        ));
                    }
                },
                (_, Some(id)) if !self.results_may_trail => return unanswered(id),
                _ => {}
            }
        }
        open.first().map_or(Ok(()), |id| unanswered(id))
    }
}
