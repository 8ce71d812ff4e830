//! What one clause does to a request.

use super::asking::{self, Times};
use super::specifics::{self, Agreement, Specific, is_specific};
use super::stop::{self, Form};
use super::subject::Subject;
use super::words::{FUNCTION_WORDS, NEGATIONS, Words, among};
use super::{harmless, words};

const HESITATIONS: &str = "no nope nah wait actually sorry hmm oops whoa hold hang";
const CORRECTS: &str = "instead rather make change meant mean";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Clause {
    /// "Don't book it."
    Stop(Form),
    /// "Make it 4pm", of a request for 3pm.
    Correction,
    /// "Make it the later one instead."
    Change,
    /// "4pm", which corrects it only after a "no".
    OtherValue,
    /// "Wait", or anything else with a negation in it.
    Doubt,
    /// "Don't stop"; "book it after all".
    GoAhead,
    /// It has only the request's own words.
    Restated,
    /// "And another latte."
    Another,
    /// A yes, a thanks or a backchannel.
    Assent,
    /// A question about something else, or a further order.
    Aside,
    /// It has a word of the request's, and others that we do not know.
    AboutIt,
    Unknown,
}

impl Clause {
    pub(super) fn of(words: &[String], subject: &Subject) -> Self {
        if let Some(form) = stop::form_of(words, subject) {
            return Self::Stop(form);
        }
        let words = &harmless::without_idioms(words);
        if harmless::goes_ahead(words, subject) {
            Self::GoAhead
        } else if harmless::assents(words) {
            Self::Assent
        } else if asks_for_another(words, subject) {
            Self::Another
        } else if harmless::restates(words, subject) {
            Self::Restated
        } else if harmless::is_an_aside(words, subject) {
            Self::Aside
        } else if let Some(correction) =
            correction(words, subject).or_else(|| change(words, subject))
        {
            correction
        } else if words.has(NEGATIONS) || words.has(HESITATIONS) && !subject.is_named_in(words) {
            Self::Doubt
        } else if subject.is_named_in(words) && !subject.is_contradicted_by(words) {
            Self::AboutIt
        } else {
            Self::Unknown
        }
    }
}

fn asks_for_another(words: &[String], subject: &Subject) -> bool {
    let is_of_the_order = |word: &String| {
        among(
            word,
            "another more same again second twice get take add give",
        ) || among(word, FUNCTION_WORDS)
            || is_specific(word)
            || subject.has(word)
    };
    matches!(asking::times_in(words, subject), Some(Times::More(_)))
        && words.iter().all(is_of_the_order)
}

/// "Make it … instead", with words that are not the request's.
fn change(words: &[String], subject: &Subject) -> Option<Clause> {
    let request = words.after_any("no oh actually please can could you just");
    let (last, wanted) = request.after_phrase("make it, make that")?.split_last()?;
    let is_new =
        |word: &String| !among(word, FUNCTION_WORDS) && !is_specific(word) && !subject.has(word);
    if last != "instead" {
        None
    } else if names_another_value(wanted, subject) {
        Some(Clause::Correction)
    } else {
        wanted.iter().any(is_new).then_some(Clause::Change)
    }
}

/// A clause that says no more than which other value is wanted.
fn correction(words: &[String], subject: &Subject) -> Option<Clause> {
    let rules_out = |at: &usize| {
        words[*at] == "not" || among(&words[*at], "instead rather") && words.len() > at + 2
    };
    let wanted = &words[..(1..words.len()).find(rules_out).unwrap_or(words.len())];
    let is_plain = |word: &String| {
        [FUNCTION_WORDS, HESITATIONS, CORRECTS]
            .iter()
            .any(|list| among(word, list))
            || is_specific(word)
            || subject.has(word)
    };
    let is_besides = wanted.has(words::BESIDES);
    if is_besides || !wanted.iter().all(is_plain) || !names_another_value(wanted, subject) {
        return None;
    }
    Some(if words.has(CORRECTS) || words.has("no not") {
        Clause::Correction
    } else {
        Clause::OtherValue
    })
}

/// Whether all the times in `words` differ from the request's, or all the days, or all the numbers.
fn names_another_value(words: &[String], subject: &Subject) -> bool {
    let named = specifics::read(words);
    let is_a_number = |specific: &Specific| !specific.is_time() && !specific.is_day();
    let kinds: [&dyn Fn(&Specific) -> bool; 3] =
        [&Specific::is_time, &Specific::is_day, &is_a_number];
    kinds.iter().any(|is_of_kind| {
        let of_kind = named.iter().filter(|specific| is_of_kind(specific));
        of_kind.map(|specific| subject.compare(specific)).max() == Some(Agreement::Differs)
    })
}
