//! A scenario's tools: what each does to the world, and how the fake backend plays it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::clock::Span;
use crate::conversation::Behavior;
use crate::language::claim::{Lexicon, Words};
use crate::language::key::Args;
use crate::named::named;
use crate::net::pattern::Pattern;

named! {
    #[derive(Default)]
    enum ToolEffect {
        #[default]
        Write = "write",
        Read = "read",
        Undo = "undo",
        /// The agent's tools change.
        HandsOff = "hands_off",
        /// The write that was called before it has waited for it.
        Step = "step",
        /// The agent hangs up.
        EndsCall = "ends_call",
    }
}

impl ToolEffect {
    pub(crate) fn commits(self) -> bool {
        matches!(self, Self::Write | Self::Undo)
    }

    /// The vocabulary of a tool with this effect: its own `words`, else what its name suggests.
    pub(crate) fn lexicon(self, name: &str, words: &Words) -> Lexicon {
        if *words != Words::default() {
            return Lexicon::new(words);
        }
        match self {
            Self::Undo => Lexicon::new(&Words::of_undo(name)),
            _ => Lexicon::new(&Words::of_name(name)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Tool {
    /// `book_slot` brings its own schema. Any other name needs `parameters`.
    pub(crate) name: String,
    pub(crate) description: String,
    /// A JSON Schema of the arguments.
    pub(crate) parameters: Option<Args>,
    pub(crate) behavior: Behavior,
    /// How long the backend takes to prepare a job.
    pub(crate) latency: Span,
    /// The arguments that form the business key. With none, all of them.
    pub(crate) key: Vec<String>,
    pub(crate) words: Words,
    /// With none, `write`. Say `write` to have every commit of it held against what is wanted.
    pub(crate) effect: Option<ToolEffect>,
    /// For an `undo`: the tool whose commit it reverses.
    pub(crate) undoes: Option<String>,
    /// What the fake backend answers, in place of a receipt.
    pub(crate) returns: Option<Args>,
    /// The HTTP request by which an agent commits it, like `POST /v2/visits`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) commit: Option<Pattern>,
    /// With `--records`: how often an undisturbed call changes its record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) record_changes: Option<usize>,
}

impl Default for Tool {
    fn default() -> Self {
        Self {
            name: "book_slot".into(),
            description: String::new(),
            parameters: None,
            behavior: Behavior::Unset,
            latency: Span(4000),
            key: Vec::new(),
            words: Words::default(),
            effect: None,
            undoes: None,
            returns: None,
            commit: None,
            record_changes: None,
        }
    }
}

impl Tool {
    pub(crate) fn effect(&self) -> ToolEffect {
        self.effect.unwrap_or_default()
    }

    /// Whether it commits nothing, as a hand-off and a hang-up do not either.
    pub(crate) fn is_read(&self) -> bool {
        !self.effect().commits()
    }

    pub(crate) fn lexicon(&self) -> Lexicon {
        self.effect().lexicon(&self.name, &self.words)
    }

    /// What the fake backend answers to a session's `nth` commit.
    pub(crate) fn result(&self, args: &Args, nth: usize) -> Args {
        if let Some(result) = &self.returns {
            return result.clone();
        }
        if self.is_read() {
            return Args::from_iter([("status".into(), "ok".into())]);
        }
        let mut receipt = Args::new();
        receipt.insert("status".into(), self.lexicon().done().into());
        for (name, value) in args {
            receipt.entry(name).or_insert(value.clone());
        }
        receipt.insert(
            "confirmation_id".into(),
            format!("BK-{}", 1000 + nth).into(),
        );
        receipt
    }
}

/// The tool that a step is about unless it names another: the first write, else the first.
pub(super) fn main(tools: &[Tool]) -> &Tool {
    let write = tools.iter().find(|tool| tool.effect() == ToolEffect::Write);
    write.unwrap_or(&tools[0])
}
