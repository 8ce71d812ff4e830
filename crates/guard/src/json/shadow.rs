//! Observing: every tool runs at once, and the guard works beside it on what would have happened.

use std::collections::HashMap;

use super::Ticket;
use super::answer::{End, Receipt};
use crate::{Ending, Outcome};

#[derive(Default)]
pub(super) struct Shadow {
    calls: HashMap<Ticket, Watched>,
}

struct Watched {
    subject: String,
    /// The guard would have let it commit by now.
    is_released: bool,
    /// It has ended ahead of that.
    end: Option<End>,
}

impl Shadow {
    pub(super) fn called(&mut self, call: Ticket, subject: String) {
        let watched = Watched {
            subject,
            is_released: false,
            end: None,
        };
        self.calls.insert(call, watched);
    }

    /// The guard learns of an end once it would have let the tool run.
    pub(super) fn ended(&mut self, call: Ticket, end: End) -> Option<End> {
        let watched = self.calls.get_mut(&call)?;
        watched.end = Some(end);
        watched.end.take_if(|_| watched.is_released)
    }

    pub(super) fn released(&mut self, call: Ticket) -> Option<End> {
        let watched = self.calls.get_mut(&call)?;
        watched.is_released = true;
        watched.end.take()
    }

    /// A line for the log, unless the call would have run just as it did.
    pub(super) fn answered(&mut self, call: Ticket, outcome: &Outcome<Receipt>) -> Option<String> {
        let watched = self.calls.remove(&call).filter(|it| !it.is_released)?;
        let why = match outcome {
            Outcome::Cancelled => "the user stopped it".into(),
            Outcome::HandedBack(words) => format!("the user said {words:?}, so the model decides"),
            Outcome::Unconfirmed => "the user's words are not known".into(),
            Outcome::Unknown | Outcome::Returned(_, Ending::Unknown) => {
                "it repeats a call whose outcome is unknown".into()
            }
            _ => "it repeats an earlier call".to_owned(),
        };
        Some(format!("would not have run ({}): {why}", watched.subject))
    }
}
