//! The parts of a summary, which the terminal, Markdown and HTML each set in their own way.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tone {
    Harm,
    Plain,
    Good,
}

/// A sentence that leads, without its full stop.
#[derive(Clone, Debug)]
pub(crate) struct Headline {
    pub(crate) tone: Tone,
    pub(crate) text: String,
    /// Set smaller, behind the sentence. It may be empty.
    pub(crate) aside: String,
}

impl Headline {
    pub(crate) fn new(tone: Tone, text: impl Into<String>) -> Self {
        Self {
            tone,
            text: text.into(),
            aside: String::new(),
        }
    }

    pub(crate) fn with_aside(self, aside: String) -> Self {
        Self { aside, ..self }
    }
}

/// All text here is data. Each format escapes it.
#[derive(Clone, Debug)]
pub(crate) enum Block {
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
    /// A session's lane chart, as lines of text and as SVG that is already escaped.
    Lanes {
        lines: Vec<String>,
        svg: String,
    },
}

/// The text under each head of a table. Each may have several lines.
pub(crate) type Row = Vec<String>;
