//! The parts of a summary, which the terminal, Markdown and HTML each set in their own way.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tone {
    Harm,
    Plain,
    Good,
}

/// A sentence that leads, without its full stop.
#[derive(Clone, Debug)]
pub(super) struct Headline {
    pub(super) tone: Tone,
    pub(super) text: String,
    /// Set smaller, behind the sentence. It may be empty.
    pub(super) aside: String,
}

impl Headline {
    pub(super) fn new(tone: Tone, text: impl Into<String>) -> Self {
        Self {
            tone,
            text: text.into(),
            aside: String::new(),
        }
    }

    pub(super) fn with_aside(self, aside: String) -> Self {
        Self { aside, ..self }
    }
}

/// All text here is data. Each format escapes it.
#[derive(Clone, Debug)]
pub(super) enum Block {
    Heading(&'static str),
    Paragraph(String),
    Headlines(Vec<Headline>),
    List(Vec<String>),
    Table {
        head: &'static [&'static str],
        rows: Vec<Row>,
    },
    /// To be copied, so never wrapped.
    Commands(Vec<String>),
}

/// The text under each head of a table. Each may have several lines.
pub(super) type Row = Vec<String>;
