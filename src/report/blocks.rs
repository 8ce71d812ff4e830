//! The parts of a summary, which the terminal, Markdown and HTML each set in their own way.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tone {
    Harm,
    Plain,
    Good,
}

/// All text here is data. Each format escapes it.
#[derive(Clone, Debug)]
pub(super) enum Block {
    Heading(String),
    Paragraph(String),
    /// The sentences that lead, each with an aside.
    Headlines(Vec<(Tone, String, String)>),
    List(Vec<String>),
    /// A cell may hold several lines.
    Table {
        head: Vec<&'static str>,
        rows: Vec<Vec<String>>,
    },
    /// To be copied, so never wrapped.
    Commands(Vec<String>),
}
