//! A call as the model made it, and the key and subject that follow from it.

mod date;
mod wording;

use std::collections::VecDeque;

use crate::calls::{Kind, Wish};
use crate::english::words::among;
use crate::remember;
pub use date::Date;
use wording::Wording;

const MOST_KEYS: usize = 1024;
/// In characters. A subject goes into notes, and to the classifier.
const LONGEST_SUBJECT: usize = 200;
const LONGEST_RECEIPT: usize = 4096;

/// What a tool does to the world.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// It changes something.
    #[default]
    Write,
    /// It changes nothing, so it commits as soon as it is prepared, and may be repeated.
    Read,
    /// It reverses a commit of the tool with this name.
    Undo(String),
}

/// What a call asks for. Start from [`Request::new`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// The tool's name, best with its verb first: `book_slot`.
    pub tool: String,
    /// By name, the arguments that tell this request from another, each as text.
    pub args: Vec<(String, String)>,
    /// The values of its other arguments.
    pub details: Vec<String>,
    /// What the tool does.
    pub effect: Effect,
    /// The user's date, by which "tomorrow" and tomorrow's date are one key.
    pub today: Option<Date>,
    /// What the tool belongs to, where several things have one of this name.
    pub receiver: String,
    /// Each call is meant to run, though it equals an earlier one.
    pub repeats: bool,
    /// It has an argument that cannot be compared, and so equals no other request.
    pub is_unique: bool,
}

impl Request {
    /// A write, with no date.
    pub fn new(tool: impl Into<String>, args: Vec<(String, String)>) -> Self {
        Self {
            tool: tool.into(),
            args,
            details: Vec::new(),
            effect: Effect::Write,
            today: None,
            receiver: String::new(),
            repeats: false,
            is_unique: false,
        }
    }

    /// Whether it is the "list" of a tool that has several actions.
    fn only_looks_up(&self) -> bool {
        self.args.iter().any(|(name, value)| {
            among(name, "action operation op command method")
                && among(&value.to_lowercase(), "list get search find show view read")
        })
    }

    /// "book slot tomorrow 3pm", of `book_slot` or `bookSlot`.
    pub(crate) fn subject(&self) -> String {
        let mut subject = String::new();
        for c in self.tool.chars() {
            if c.is_uppercase() && subject.ends_with(char::is_lowercase) {
                subject.push(' ');
            }
            subject.push(if c.is_alphanumeric() { c } else { ' ' });
        }
        subject = subject.to_lowercase();
        for value in self
            .args
            .iter()
            .map(|(_, value)| value)
            .chain(&self.details)
        {
            subject.push(' ');
            subject.extend(value.chars().take(LONGEST_SUBJECT));
        }
        let words: Vec<&str> = subject.split_whitespace().collect();
        words.join(" ").chars().take(LONGEST_SUBJECT).collect()
    }

    /// The arguments that hold something, in the order of their names.
    fn wordings(&self) -> Vec<(String, Wording)> {
        let given = self.args.iter().filter(|(_, text)| !text.trim().is_empty());
        let mut all: Vec<_> = given
            .map(|(name, text)| (name.clone(), Wording::of(text, self.today)))
            .collect();
        all.sort_by(|a, b| a.0.cmp(&b.0));
        all
    }
}

/// A request that has been made before.
#[derive(Debug)]
struct Known {
    key: String,
    tool: String,
    receiver: String,
    args: Vec<(String, Wording)>,
    /// What it committed with.
    receipt: String,
}

impl Known {
    fn is(&self, request: &Request, args: &[(String, Wording)]) -> bool {
        let mut pairs = self.args.iter().zip(args);
        self.tool == request.tool
            && self.args.len() == args.len()
            && pairs.all(|(own, other)| own.0 == other.0 && own.1.may_mean(&other.1))
    }

    /// Whether an undo with these arguments is about it: by those that the two share, or else by a
    /// value from its arguments or its receipt.
    fn is_named_by(&self, undo: &[(String, Wording)]) -> bool {
        let mut shared = Vec::new();
        for (name, wording) in undo {
            let own = self.args.iter().find(|(own, _)| own == name);
            shared.extend(own.map(|(_, own)| own.may_mean(wording)));
        }
        if !shared.is_empty() {
            return shared.iter().all(|is_same| *is_same);
        }
        let names_it = |(_, wording): &(String, Wording)| {
            wording.is_among(&self.receipt) || self.args.iter().any(|own| own.1.may_mean(wording))
        };
        undo.is_empty() || undo.iter().any(names_it)
    }
}

/// The keys of one conversation. Equal requests share one.
#[derive(Debug, Default)]
pub(crate) struct Keys {
    known: VecDeque<Known>,
    unique: u64,
}

impl Keys {
    pub(crate) fn key_of(&self, request: &Request) -> String {
        let args = request.wordings();
        let is_it = |known: &&Known| known.is(request, &args) && known.receiver == request.receiver;
        match self.known.iter().rfind(is_it) {
            Some(known) => known.key.clone(),
            None => format!("{}{args:?}{}", request.tool, request.receiver),
        }
    }

    #[cfg(feature = "json")]
    pub(crate) fn on_any_receiver(&self, request: &Request) -> Vec<String> {
        let args = request.wordings();
        let equal = self.known.iter().filter(|known| known.is(request, &args));
        equal.map(|known| known.key.clone()).collect()
    }

    /// `may_stand` says whether a key may have a commit that an undo could reverse.
    pub(crate) fn wish_of(&mut self, request: &Request, may_stand: impl Fn(&str) -> bool) -> Wish {
        let mut key = self.key_of(request);
        if request.is_unique {
            self.unique += 1;
            key = format!("{key}#{}", self.unique);
        }
        let args = request.wordings();
        let kind = match &request.effect {
            Effect::Write if request.only_looks_up() => Kind::Lookup,
            Effect::Write => Kind::Write,
            Effect::Read => Kind::Read,
            Effect::Undo(tool) => {
                let is_undone = |known: &&Known| {
                    known.tool == *tool && known.is_named_by(&args) && may_stand(&known.key)
                };
                let undone = self.known.iter().rfind(is_undone);
                undone.map_or(Kind::Write, |known| Kind::Undo(known.key.clone()))
            }
        };
        let is_new = !self.known.iter().any(|known| known.key == key);
        if kind != Kind::Read && is_new && !request.is_unique {
            let known = Known {
                key: key.clone(),
                tool: request.tool.clone(),
                receiver: request.receiver.clone(),
                args,
                receipt: String::new(),
            };
            remember(&mut self.known, known, MOST_KEYS);
        }
        Wish {
            key,
            subject: request.subject(),
            repeats: request.repeats || kind == Kind::Lookup,
            kind,
        }
    }

    pub(crate) fn keep_receipt(&mut self, key: &str, text: &str) {
        if let Some(known) = self.known.iter_mut().rfind(|known| known.key == key) {
            known.receipt = text.chars().take(LONGEST_RECEIPT).collect();
        }
    }
}
