//! What a server's refusal means, whichever provider words it.

use crate::conversation::failure::{Cause, Close, Failure};
use crate::text;

/// How many bytes of a server's own words a message quotes.
const LONGEST_QUOTE: usize = 300;

pub(super) const LATER: Meaning = Meaning::Passing("Try again later");

/// Each but the lack of credit comes with its remedy.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Key(&'static str),
    /// It may be a limit for each minute, and so is worth a wait.
    Quota(&'static str),
    NoCredit,
    DeadHandle,
    Rejected(&'static str),
    Passing(&'static str),
}

/// Fragments of a reason, parted by bars, and what they mean. The first match counts.
pub(super) type Reasons = [(&'static str, Meaning)];

impl Meaning {
    pub(super) fn of(reason: &str, known: &Reasons) -> Option<Self> {
        let reason = reason.to_lowercase();
        let is_in_it = |parts: &str| parts.split('|').any(|part| reason.contains(part));
        Some(known.iter().find(|(parts, _)| is_in_it(parts))?.1)
    }

    pub(super) fn closed(self, close: Close) -> Failure {
        let what = format!("({}{})", close.code, quoted(&close.reason));
        Failure {
            close: Some(close),
            ..self.failure(&format!("the server closed the connection {what}"))
        }
    }

    /// The upgrade was answered with something other than 101.
    pub(super) fn refused(self, status: u16, words: &str) -> Failure {
        let words = quoted(words);
        self.failure(&format!(
            "the server refused the WebSocket (HTTP {status}{words})"
        ))
    }

    pub(super) fn failure(self, what_happened: &str) -> Failure {
        let no_credit =
            "The credit is used up or billing is off: add credit, then finish with --resume";
        let (cause, remedy) = match self {
            Self::Key(remedy) => (Cause::Key, remedy),
            Self::Quota(remedy) => (Cause::Quota, remedy),
            Self::NoCredit => (Cause::Quota, no_credit),
            Self::DeadHandle => (Cause::Handle, "The session cannot be resumed"),
            Self::Rejected(remedy) => (Cause::Rejected, remedy),
            Self::Passing(remedy) => (Cause::Passing, remedy),
        };
        Failure {
            is_worth_a_wait: matches!(self, Self::Quota(_)),
            ..Failure::new(cause, format!("{what_happened}. {remedy}"))
        }
    }
}

/// The server's words after a colon, or nothing if it gave none. They are cut between words, so
/// that a key that the server echoes is there whole, to be hidden, or not at all.
pub(super) fn quoted(reason: &str) -> String {
    let mut quote = String::new();
    for word in reason.split_whitespace() {
        if quote.len() + word.len() + 1 >= LONGEST_QUOTE {
            break;
        }
        quote += if quote.is_empty() { ": " } else { " " };
        quote += word;
    }
    text::plain(&quote)
}
