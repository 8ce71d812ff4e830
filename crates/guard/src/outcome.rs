//! How a request ended, and the words in which the model is told.

use std::fmt;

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

impl<T> Outcome<T> {
    /// For the response to a request that has no result: a word for its status, and a sentence.
    pub fn explanation(&self) -> Option<(&'static str, &str)> {
        Some(match self {
            Self::Committed(_) => return None,
            Self::Cancelled => (
                "cancelled",
                "The user withdrew this in time, so it did not happen.",
            ),
            Self::Unconfirmed => (
                "unconfirmed",
                "This did not happen. Ask whether the user still wants it.",
            ),
            Self::Failed(why) => ("failed", why),
            Self::Unknown => (
                "unknown",
                "This may or may not have happened. Say so, and do not try it again.",
            ),
        })
    }

    pub(crate) fn may_stand(&self) -> bool {
        matches!(self, Self::Committed(_) | Self::Unknown)
    }

    pub(crate) fn status(&self) -> Status {
        match self {
            Self::Committed(_) => Status::Committed,
            Self::Cancelled => Status::Cancelled,
            Self::Unconfirmed => Status::Unconfirmed,
            Self::Failed(_) => Status::Failed,
            Self::Unknown => Status::Unknown,
        }
    }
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

impl Status {
    pub(crate) fn may_stand(self) -> bool {
        matches!(self, Self::Committed | Self::TooLate | Self::Unknown)
    }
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
