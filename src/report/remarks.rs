//! What is said of single sessions: warnings, reasons and failures of the gate.
//!
//! Remarks on one subject are told once, in the words of the first, with how many there were.

use std::fmt;

const MOST: usize = 12;

#[derive(Clone, Debug)]
pub(crate) struct Remark<S> {
    subject: S,
    pub(crate) text: String,
    /// The first session that it was said of. `None` if it was said of a file.
    pub(crate) first: Option<String>,
    sessions: usize,
}

#[derive(Debug)]
pub(crate) struct Remarks<S>(Vec<Remark<S>>);

impl<S> Default for Remarks<S> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<S: PartialEq> Remarks<S> {
    pub(super) fn add(&mut self, subject: S, text: impl fmt::Display, session: Option<&str>) {
        if let Some(known) = self.0.iter_mut().find(|known| known.subject == subject) {
            known.sessions += 1;
        } else if self.0.len() < MOST {
            self.0.push(Remark {
                subject,
                text: text.to_string(),
                first: session.map(str::to_owned),
                sessions: 1,
            });
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Remark<S>> {
        self.0.iter()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        self.iter().map(Remark::to_string).collect()
    }
}

impl<S> fmt::Display for Remark<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.first, self.sessions - 1) {
            (None, _) => f.write_str(&self.text),
            (Some(first), 0) => write!(f, "{first}: {}", self.text),
            (Some(first), more) => write!(f, "{first} and {more} more: {}", self.text),
        }
    }
}
