//! How a request ended, and the words in which the model is told.

use std::fmt;

/// In characters. A note quotes no more of a result, or of the user.
const LONGEST_QUOTE: usize = 1000;

/// What a tool's result says of its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// It plainly took effect.
    Succeeded,
    /// It plainly did not.
    Failed,
    /// The tool does not know, as after a timeout.
    Unknown,
    /// It is for the model to read.
    Unclear,
}

/// How a request ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Outcome<T> {
    /// It took effect.
    Committed(T),
    /// Its tool returned this. Only after an [`Event::Returned`](crate::Event::Returned).
    Returned(T, Ending),
    /// An earlier call did the same, with this result, so this one did not run.
    Repeated(T),
    /// The user withdrew it.
    Cancelled,
    /// It has not run, because the user said this meanwhile. The model may call again.
    HandedBack(String),
    /// It has not run, because what the user said is not known. The model is to ask.
    Unconfirmed,
    /// It did not take effect, for this reason.
    Failed(String),
    /// It may or may not have taken effect.
    Unknown,
}

impl<T> Outcome<T> {
    /// For the response to a call that has no result of its own: a word for its status, and what
    /// to tell the model.
    pub fn explanation(&self) -> Option<(&'static str, &str)> {
        Some(match self {
            Self::Committed(_) | Self::Returned(..) => return None,
            Self::Repeated(_) => (
                "repeated",
                "This was done once, with this result, and was not done again. \
                 If the user wants it a second time, call it again.",
            ),
            Self::Cancelled => (
                "cancelled",
                "The user withdrew this in time, so it did not happen.",
            ),
            Self::HandedBack(_) => (
                "unconfirmed",
                "This has not run, because the user spoke meanwhile. \
                 Call it again if it is still wanted.",
            ),
            Self::Unconfirmed => (
                "unconfirmed",
                "This has not run. Ask whether the user still wants it.",
            ),
            Self::Failed(why) => ("failed", why),
            Self::Unknown => (
                "unknown",
                "This may or may not have happened. Say so, and do not try it again.",
            ),
        })
    }

    pub(crate) fn result(&self) -> Option<&T> {
        match self {
            Self::Committed(result) | Self::Returned(result, _) | Self::Repeated(result) => {
                Some(result)
            }
            _ => None,
        }
    }

    /// What a note quotes, where there is no result.
    pub(crate) fn quote(&self) -> Option<String> {
        match self {
            Self::HandedBack(words) => Some(words.clone()),
            _ => None,
        }
    }

    pub(crate) fn status(&self) -> Status {
        match self {
            Self::Committed(_) | Self::Returned(_, Ending::Succeeded) => Status::Committed,
            Self::Repeated(_) | Self::Returned(_, Ending::Unclear) => Status::Unclear,
            Self::Cancelled => Status::Cancelled,
            Self::HandedBack(_) => Status::HandedBack,
            Self::Unconfirmed => Status::Unconfirmed,
            Self::Failed(_) | Self::Returned(_, Ending::Failed) => Status::Failed,
            Self::Unknown | Self::Returned(_, Ending::Unknown) => Status::Unknown,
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
    /// It ran, and only its result says how that went.
    Unclear,
    /// It was withdrawn in time.
    Cancelled,
    /// It has not run. Call again if it is still wanted.
    HandedBack,
    /// It has not run. Ask whether the user still wants it.
    Unconfirmed,
    /// It failed.
    Failed,
    /// It may or may not have taken effect.
    Unknown,
}

impl Status {
    pub(crate) fn may_stand(self) -> bool {
        !self.was_kept_back() && self != Self::Failed
    }

    /// Whether the guard did not let it run.
    pub(crate) fn was_kept_back(self) -> bool {
        matches!(self, Self::Cancelled | Self::HandedBack | Self::Unconfirmed)
    }

    /// What is said of the request, and what the model is to do about it.
    fn wording(self) -> (&'static str, &'static str) {
        match self {
            Self::Committed => ("was completed", ""),
            Self::TooLate => (
                "was already completed when the user objected",
                " Offer to undo it.",
            ),
            Self::Unclear => ("returned this", ""),
            // Not "was cancelled", which is success for a tool that cancels things.
            Self::Cancelled => ("did not go through, because the user objected in time", ""),
            Self::HandedBack => (
                "has not run, and did not go through, because the user spoke meanwhile",
                " Call it again if it is still wanted.",
            ),
            Self::Unconfirmed => (
                "did not go through",
                " Ask whether the user still wants it.",
            ),
            Self::Failed => ("failed and did not go through", ""),
            Self::Unknown => ("may or may not have gone through", " Do not try it again."),
        }
    }
}

/// The truth for the model. `Display` words it in English.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Note {
    /// Each request's subject, and its status.
    pub items: Vec<(String, Status)>,
    /// For each of those, its result, or the user's words for which it was handed back.
    pub quotes: Vec<Option<String>>,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Status from the app, not from the user.")?;
        for ((subject, status), quote) in self.items.iter().zip(&self.quotes) {
            let (how_it_went, what_to_do) = status.wording();
            write!(f, " The request ({subject}) {how_it_went}")?;
            // As data, so that the model does not take it for our words.
            match quote.as_deref().map(on_one_line) {
                Some(words) if *status == Status::HandedBack => {
                    write!(f, r#" ({{"user_said": "{}"}})"#, words.replace('"', "'"))?;
                }
                Some(result) => write!(f, r#" ({{"result": {result}}})"#)?,
                None => {}
            }
            write!(f, ".{what_to_do}")?;
        }
        if self.items.iter().all(|item| item.1 == Status::HandedBack) {
            return f.write_str(" Otherwise tell the user, starting a fresh sentence.");
        }
        f.write_str(" Tell the user now, starting a fresh sentence, then answer any open question.")
    }
}

fn on_one_line(quote: &str) -> String {
    let mut line = quote.trim().replace(['\n', '\r'], " ");
    if let Some((end, _)) = line.char_indices().nth(LONGEST_QUOTE) {
        line.replace_range(end.., "…");
    }
    line
}
