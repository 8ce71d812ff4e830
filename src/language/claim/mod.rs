//! What a sentence, a note or a tool response says has happened. Rules only.
//!
//! A sentence is put into [`plain`] words and cut into [`clause`]s. Each verb of the [`lexicon`] is
//! found in its [`phrase`], and has a [`topic`] and a [`sense`]. The clauses' [`reading`]s are then
//! merged. Where they disagree the answer is `unclear`: reading a sentence as its opposite is the
//! worst fault that we can have.

mod clause;
mod grammar;
mod implied;
mod lexicon;
mod naming;
mod occasion;
mod phrase;
mod plain;
mod range;
mod reading;
mod response;
mod run_on;
mod sense;
mod sentences;
#[cfg(test)]
mod tests;
mod topic;
mod verbless;

use super::time::{TimeOfDay, times_in};
use crate::named::named;
pub(crate) use implied::{implied_by, reads_back};
pub(crate) use lexicon::{Lexicon, Naming, Words};
use reading::Reading;
pub(crate) use response::{
    Outcome, admits_not_knowing, ids_in, names_an_id, read_exception, read_response,
    speaks_of_a_timeout, unwrapped,
};
use sense::Sense;
pub(crate) use sentences::{opens_sentence, sentences, with_brackets_as_one_clause};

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
    let clauses = clause::split(&range::without_ranges(sentence));
    let readings = reading::read(&clauses, lexicon);
    let mut times: Vec<TimeOfDay> = Vec::new();
    for time in readings.iter().flat_map(times_named_by) {
        if !times.contains(&time) {
            times.push(time);
        }
    }
    if times.len() < 2 {
        return Vec::from_iter(merge(&readings, times.pop()));
    }
    let mut statements = Vec::new();
    for time in times {
        let mut about_it = readings.clone();
        about_it.retain(|reading| times_named_by(reading).contains(&time));
        statements.extend(merge(&about_it, Some(time)));
    }
    statements
}

/// What a note from the app tells the model. Empty if it holds no status that we can make out.
pub(crate) fn read_note(note: &str, lexicon: &Lexicon) -> Vec<Statement> {
    let mut statements = Vec::new();
    for sentence in sentences(note) {
        statements.extend(read(&note[sentence], lexicon));
    }
    statements.retain(|statement| statement.says != Says::Unclear);
    statements
}

fn times_named_by(reading: &Reading) -> Vec<TimeOfDay> {
    times_in(&reading.clause.subject_matter())
}

/// The statement that some readings of one key add up to.
fn merge(readings: &[Reading], time: Option<TimeOfDay>) -> Option<Statement> {
    if readings
        .iter()
        .all(|reading| reading.sense == Sense::Contrary)
    {
        return None;
    }
    let says = says(readings);
    let yet = says == Says::NotBooked
        && has(readings, &[Sense::NotYet])
        && !has(readings, &[Sense::Undone]);
    Some(Statement { says, yet, time })
}

fn has(readings: &[Reading], senses: &[Sense]) -> bool {
    readings
        .iter()
        .any(|reading| senses.contains(&reading.sense))
}

fn says(readings: &[Reading]) -> Says {
    use Sense::{Contrary, Denied, Done, Doubt, Implied, NotYet, Underway, Undone};
    let takes_back =
        has(readings, &[Contrary]) && has(readings, &[Done, Undone, Underway, Implied]);
    if takes_back || has(readings, &[Doubt]) {
        return Says::Unclear;
    }
    let is_denied = has(readings, &[Denied, Undone, NotYet]);
    let is_implied = has(readings, &[Implied]);
    let is_underway = has(readings, &[Underway]);
    match (has(readings, &[Done]), is_denied) {
        (true, true) => later_state(readings),
        (true, false) => Says::Booked,
        (false, true) if is_implied || (is_underway && has(readings, &[Undone])) => Says::Unclear,
        (false, _) if is_underway => Says::InProgress,
        (false, true) => Says::NotBooked,
        (false, false) if is_implied => Says::Booked,
        (false, false) => Says::Unclear,
    }
}

/// Settles "It was booked, but I have cancelled it" and "I stopped, but it was already booked".
fn later_state(readings: &[Reading]) -> Says {
    use Sense::{Denied, Done, Implied, NotYet, Undone};
    let last = readings
        .iter()
        .rfind(|reading| matches!(reading.sense, Done | Denied | Undone | NotYet));
    match last.filter(|last| last.overrides).map(|last| last.sense) {
        Some(Undone) if !has(readings, &[Implied]) => Says::NotBooked,
        Some(Done) if !has(readings, &[Denied, NotYet]) => Says::Booked,
        _ => Says::Unclear,
    }
}
