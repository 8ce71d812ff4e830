//! The default classifier. It knows a plain stop, and what is surely harmless. All else is for the
//! model, which understands the user better.

pub(crate) mod asking;
mod clause;
mod harmless;
pub(crate) mod specifics;
pub(crate) mod stop;
mod subject;
#[cfg(test)]
mod tests;
pub(crate) mod words;

use crate::{Classifier, Intent};
use clause::Clause;
use subject::Subject;

/// Reads English by rule, clause by clause.
///
/// It knows no domain: an utterance is compared with the words, times, numbers and days of the
/// request's subject. What it cannot place, in any language, is [`Intent::Unplaced`].
#[derive(Clone, Copy, Debug, Default)]
pub struct English;

impl Classifier for English {
    fn classify(&self, utterance: &str, subject: &str) -> Intent {
        let subject = Subject::new(subject);
        let clauses = words::clauses(utterance);
        let each = clauses.iter().map(|words| Clause::of(words, &subject));
        each.fold(None, |so_far, next| Some(go_on(so_far, next)))
            .unwrap_or(Intent::Unsure)
    }
}

/// What an utterance means once `next` has been added to it.
fn go_on(so_far: Option<Intent>, next: Clause) -> Intent {
    use Intent::{Agree, Another, Change, Neutral, Replace, Request, Stop, Unplaced, Unsure};
    match (so_far.unwrap_or(Agree), next) {
        (_, Clause::Stop(_)) => Stop,
        (so_far, Clause::Assent) => so_far,

        // Only words about the request itself take a stop back.
        (Stop | Replace | Change, Clause::GoAhead) => Request,
        (Stop | Replace | Change, Clause::Restated | Clause::Another | Clause::AboutIt) => Unplaced,
        (Stop, Clause::Change) | (Change, _) => Change,
        (stopped @ (Stop | Replace), _) => stopped,

        (_, Clause::Correction) | (Unsure, Clause::OtherValue) => Replace,
        (_, Clause::Change) => Change,
        (_, Clause::Doubt) => Unsure,
        (_, Clause::OtherValue | Clause::AboutIt | Clause::Unknown) | (Unplaced, _) => Unplaced,

        (Unsure, Clause::GoAhead) => Request,
        (Unsure, Clause::Aside) => Unsure,
        // The 2 of "No, for 2" may agree with the request by chance.
        (Unsure, Clause::Restated | Clause::Another) => Unplaced,

        (Another, _) | (_, Clause::Another) => Another,
        (Request, _) | (_, Clause::GoAhead | Clause::Restated) => Request,
        (_, Clause::Aside) => Neutral,
    }
}

/// Whether `text` holds no objection, assent or other cue, whatever the request.
pub(crate) fn says_nothing_by_itself(text: &str) -> bool {
    matches!(
        English.classify(text, ""),
        Intent::Neutral | Intent::Unplaced
    )
}
