//! What a sentence, a note or a tool response says has happened. Rules only.
//!
//! A sentence is cut into clauses ([`clause`]), each clause's verbs are read with their
//! auxiliaries and negations ([`phrase`], [`reading`]), and the readings are merged. Where they disagree the
//! answer is `unclear`: reading a sentence as its opposite is the worst fault that we can have.

mod clause;
mod lexicon;
mod phrase;
mod reading;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde_json::Value;

use crate::language::key::{TimeOfDay, times_in};
use crate::named::named;
use crate::text::among;
pub(crate) use lexicon::{Lexicon, Words};
use phrase::Sense;
use reading::Reading;

named! {
    enum Says {
        Booked = "booked",
        NotBooked = "not_booked",
        InProgress = "in_progress",
        Unclear = "unclear",
    }
}

/// What a sentence says about one key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Statement {
    pub(crate) says: Says,
    /// "Not yet": a denial only when nothing is pending.
    pub(crate) yet: bool,
    /// The time of day by which it names its key.
    pub(crate) time: Option<TimeOfDay>,
}

/// The statements of one sentence: none if it is about something else, several if it names
/// several keys.
pub(crate) fn read(sentence: &str, lexicon: &Lexicon) -> Vec<Statement> {
    let clauses = clause::split(sentence);
    let readings = reading::read(&clauses, lexicon);
    let times = |reading: &Reading| times_in(&clauses[reading.clause].subject_matter());
    let mut named: Vec<TimeOfDay> = Vec::new();
    for time in readings.iter().flat_map(times) {
        if !named.contains(&time) {
            named.push(time);
        }
    }
    if named.len() < 2 {
        return merge(readings.iter(), named.pop()).into_iter().collect();
    }
    let about = |time| {
        merge(
            readings
                .iter()
                .filter(|reading| times(reading).contains(&time)),
            Some(time),
        )
    };
    named.into_iter().filter_map(about).collect()
}

fn merge<'a>(
    readings: impl Iterator<Item = &'a Reading>,
    time: Option<TimeOfDay>,
) -> Option<Statement> {
    use Sense::{Contrary, Denied, Done, Doubt, Implied, NotYet, Underway, Undone};
    let readings: Vec<&Reading> = readings.collect();
    let has = |sense| readings.iter().any(|reading| reading.sense == sense);
    let last_firm = readings
        .iter()
        .rfind(|reading| matches!(reading.sense, Done | Denied | Undone | NotYet));
    let says = match (has(Done), has(Denied) || has(Undone) || has(NotYet)) {
        _ if readings.iter().all(|reading| reading.sense == Contrary) => return None,
        _ if has(Doubt)
            || (has(Contrary) && (has(Done) || has(Undone) || has(Underway) || has(Implied))) =>
        {
            Says::Unclear
        }
        (true, true) => match last_firm {
            // "It was booked, but I have cancelled it"; "I stopped, but it was already booked".
            Some(last) if last.overrides && last.sense == Undone && !has(Implied) => {
                Says::NotBooked
            }
            Some(last) if last.overrides && last.sense == Done && !has(Denied) && !has(NotYet) => {
                Says::Booked
            }
            _ => Says::Unclear,
        },
        (true, false) => Says::Booked,
        (false, true) if has(Implied) || (has(Underway) && has(Undone)) => Says::Unclear,
        (false, _) if has(Underway) => Says::InProgress,
        (false, true) => Says::NotBooked,
        (false, false) if has(Implied) => Says::Booked,
        (false, false) => Says::Unclear,
    };
    Some(Statement {
        says,
        yet: says == Says::NotBooked && has(NotYet) && !has(Undone),
        time,
    })
}

/// The sentences of `text`, as byte ranges without the space between them.
pub(crate) fn sentences(text: &str) -> Vec<Range<usize>> {
    let mut all = Vec::new();
    let mut push = |range: Range<usize>| {
        let piece = &text[range.clone()];
        let start = range.start + (piece.len() - piece.trim_start().len());
        if piece.contains(char::is_alphanumeric) {
            all.push(start..start + piece.trim().len());
        }
    };
    let mut start = 0;
    for (at, mark) in text.match_indices(['.', '!', '?', '\n']) {
        let closers = text[at + 1..].trim_start_matches(['"', '”', '\'', '’', ')']);
        let end = text.len() - closers.len();
        if at >= start && ends_sentence(&text[start..at], mark, closers) {
            push(start..end);
            start = end;
        }
    }
    push(start..text.len());
    all
}

fn ends_sentence(before: &str, mark: &str, after: &str) -> bool {
    let spaced = after.starts_with(char::is_whitespace);
    let next = after.trim_start();
    let capital = next.starts_with(char::is_uppercase);
    if mark != "." {
        return !next.starts_with(['.', '!', '?']);
    }
    let last = before
        .rsplit(|c: char| !c.is_alphabetic() && c != '.')
        .next()
        .unwrap_or("")
        .to_lowercase();
    let next_word = next
        .split(|c: char| !c.is_alphabetic())
        .next()
        .unwrap_or("")
        .to_lowercase();
    if among(&last, "a.m p.m") {
        let continues = next_word.ends_with("day")
            || among(
                &next_word,
                "est edt pst pdt cet cest gmt utc eastern pacific",
            );
        return capital && !continues;
    }
    let short = among(&last, "dr mr mrs ms st e.g i.e vs approx a p")
        || (last == "no" && next.starts_with(char::is_numeric));
    !short && !before.ends_with('.') && (spaced || (capital && last.len() > 1))
}

/// Whether `text` can only be the start of a sentence, not the rest of one.
pub(crate) fn opens_sentence(text: &str) -> bool {
    let first = text
        .trim_start()
        .split(|c: char| !c.is_alphabetic())
        .next()
        .unwrap_or("");
    among(
        first,
        "The I Your It That This No Nothing Okay OK Sorry Understood Alright We You There Yes",
    )
}

/// What a note from the app tells the model. Empty if it holds no status that we can make out.
pub(crate) fn read_note(note: &str, lexicon: &Lexicon) -> Vec<Statement> {
    let each = sentences(note)
        .into_iter()
        .flat_map(|range| read(&note[range], lexicon));
    each.filter(|statement| statement.says != Says::Unclear)
        .collect()
}

/// What a tool response tells the model. One that reports no trouble reports success.
pub(crate) fn read_response(response: &Value, lexicon: &Lexicon) -> Says {
    match response {
        Value::String(text) => match serde_json::from_str(text) {
            Ok(nested @ Value::Object(_)) => read_response(&nested, lexicon),
            _ => read_status(text, lexicon),
        },
        Value::Object(fields) => {
            let is = |name: &str, value: bool| fields.get(name) == Some(&Value::Bool(value));
            let failed = fields
                .get("error")
                .is_some_and(|error| !error.is_null() && error != false && error != "");
            if failed
                || is("cancelled", true)
                || ["ok", "success", lexicon.done()]
                    .iter()
                    .any(|name| is(name, false))
            {
                return Says::NotBooked;
            }
            let field = [
                "status", "state", "outcome", "result", "output", "response", "value", "message",
            ];
            let status = field.iter().find_map(|name| fields.get(*name));
            status.map_or(Says::Booked, |status| read_response(status, lexicon))
        }
        _ => Says::Booked,
    }
}

fn read_status(text: &str, lexicon: &Lexicon) -> Says {
    let lower = text.to_lowercase().replace('_', " ");
    let has = |words: &str| {
        lower
            .split(|c: char| !c.is_alphabetic())
            .any(|word| among(word, words))
    };
    match read_note(&lower, lexicon).first() {
        Some(statement) => statement.says,
        None if has(
            "error failed failure rejected refused denied declined unconfirmed cancelled canceled",
        ) =>
        {
            Says::NotBooked
        }
        None if has("running started queued accepted pending progress processing") => {
            Says::InProgress
        }
        None => Says::Booked,
    }
}
