//! A plain stop, and whether one that came ahead of a call is about that call.

use super::clause::Clause;
use super::specifics::is_specific;
use super::subject::Subject;
use super::words::{self, FUNCTION_WORDS, Words, among};

/// What may come before the stop itself.
const LEADS_IN: &str = "please just actually oh um well no wait sorry ok okay maybe so and then \
    can could would will you i ive id want like need to lets do";
const HALTS: &str = "stop, halt, abort, never mind, nevermind, forget, scratch, hold off, \
    changed my mind";
/// These may as well ask for a tool that takes something away.
const REVOKES: &str = "cancel, undo, scrap, call off, call it off";
/// What may stand for the request, besides its own words.
const POINTERS: &str = "request booking reservation order thing whole about everything anything \
    all right anymore any more yet after";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    /// "Don't book it"; "don't do that". No tool is asked for in such words.
    Forbids,
    /// "Stop"; "cancel that".
    Bare,
    /// "Cancel the table."
    WithObject,
}

pub(super) fn form_of(words: &[String], subject: &Subject) -> Option<Form> {
    let words = words.after_any(LEADS_IN);
    let (object, form) = if let Some(forbidden) = words.after_phrase("dont") {
        let verb = forbidden.word(0);
        let is_its_verb = subject.is_verb(verb);
        if !is_its_verb && !forbidden.is_empty() && !among(verb, "do bother want") {
            return None;
        }
        let object = forbidden.get(1..).unwrap_or_default();
        (
            object,
            (is_its_verb || verb == "do").then_some(Form::Forbids),
        )
    } else if let Some(kept) = words.after_phrase("keep").filter(|_| subject.undoes()) {
        (kept, Some(Form::Forbids))
    } else if subject.has(words.word(0)) {
        // To "cancel order 7", the word "cancel" is no objection.
        return None;
    } else {
        let object = words.after_phrase(HALTS).or(words.after_phrase(REVOKES))?;
        (object, None)
    };
    let is_bare = object.has_only("it that this please now just about everything all right");
    let points_at_it = |word: &String| {
        among(word, FUNCTION_WORDS) && !among(word, "and or to")
            || among(word, POINTERS)
            || is_specific(word)
            || subject.has(word)
    };
    if !object.iter().all(points_at_it) || subject.is_contradicted_by(object) {
        return None;
    }
    form.or(Some(if is_bare {
        Form::Bare
    } else {
        Form::WithObject
    }))
}

/// How words that object bear on a call that the model made after it had them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Aim {
    /// The user had asked for this very request.
    AtIt,
    /// A bare stop, with nothing to show what it is about.
    AtWhateverIsNext,
    Unclear,
    /// The request takes something away, and so may be what the words ask for.
    Elsewhere,
}

/// `earlier` is what the user said before `objection`.
pub(crate) fn aim(objection: &str, earlier: &[&str], subject: &str) -> Aim {
    let subject = Subject::new(subject);
    let clauses = words::clauses(objection);
    let kinds = Vec::from_iter(clauses.iter().map(|words| Clause::of(words, &subject)));
    let is_filling =
        |kind: &&Clause| matches!(kind, Clause::Assent | Clause::Doubt | Clause::Aside);
    let last = kinds.iter().rfind(|kind| !is_filling(kind));
    let said = earlier.iter().flat_map(|text| words::clauses(text));
    let said = said.chain(clauses.iter().cloned());
    let mut said = said.filter(|words| form_of(words, &subject).is_none());
    match last {
        Some(Clause::Stop(Form::Forbids)) => Aim::AtIt,
        Some(Clause::Stop(_)) if said.any(|words| asks_for(&words, &subject)) => Aim::AtIt,
        Some(Clause::Stop(_)) if subject.undoes() => Aim::Elsewhere,
        Some(Clause::Stop(Form::Bare)) => Aim::AtWhateverIsNext,
        Some(Clause::Correction | Clause::OtherValue)
            if said.any(|words| was_wanted(&words, &subject)) =>
        {
            Aim::AtIt
        }
        // Another classifier has read what these rules cannot.
        _ if !kinds.iter().any(objects) => Aim::AtWhateverIsNext,
        _ => Aim::Unclear,
    }
}

fn objects(kind: &Clause) -> bool {
    matches!(
        kind,
        Clause::Stop(_) | Clause::Correction | Clause::OtherValue
    )
}

fn asks_for(words: &[String], subject: &Subject) -> bool {
    words.iter().any(|word| subject.is_verb(word)) && !subject.is_contradicted_by(words)
}

/// Whether `words` name a value of the request's, and none that differs.
fn was_wanted(words: &[String], subject: &Subject) -> bool {
    subject.has_a_value_in(words) && !subject.is_contradicted_by(words)
}

/// Whether `text` asks for `subject` by its own verb.
pub(crate) fn is_asked_for_in(text: &str, subject: &str) -> bool {
    let subject = Subject::new(subject);
    let clauses = words::clauses(text);
    clauses.iter().any(|words| asks_for(words, &subject))
}

/// Whether `text` has its verb or one of its values.
pub(crate) fn is_named_in(text: &str, subject: &str) -> bool {
    let subject = Subject::new(subject);
    let words = words::clauses(text).concat();
    asks_for(&words, &subject) || was_wanted(&words, &subject)
}

/// Whether `text` asks for something besides `subject`, or in its place.
pub(crate) fn is_about_another(text: &str, subject: &str) -> bool {
    let words = words::clauses(text).concat();
    words.has("also instead") || Subject::new(subject).is_contradicted_by(&words)
}

/// Whether `text` gives another time, day or number than `subject` has, and not its own as well.
pub(crate) fn names_other_values(text: &str, subject: &str) -> bool {
    Subject::new(subject).is_replaced_in(&words::clauses(text).concat())
}
