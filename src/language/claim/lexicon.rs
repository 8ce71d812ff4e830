//! The verbs and nouns by which a sentence speaks of a tool's effect.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::clause;
use crate::text::among;

/// A tool's own vocabulary. Empty means that of booking.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Words {
    /// What the effect is called: "payment".
    pub(crate) nouns: Vec<String>,
    /// Past participles that claim it done: "paid", "sent".
    pub(crate) done: Vec<String>,
    /// Past participles that claim it not done: "refunded". Negations need no entry.
    pub(crate) not_done: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Class {
    /// The tool's own verb, on topic whatever its subject: "booked".
    Own,
    /// Done, if the subject is on topic: "made", "confirmed".
    Done,
    /// Undone or prevented: "cancelled".
    Undo,
    /// Came to nothing: "failed".
    Fail,
    /// Begun and not finished: "pending".
    Underway,
    /// Begun, with no word on the end: "submitted".
    Begun,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Base,
    Past,
    Ing,
    /// Needs a form of "be", or no verb at all: "complete", "in place".
    State,
}

#[derive(Clone, Debug)]
pub(super) struct Verb {
    pub(super) words: Vec<String>,
    pub(super) class: Class,
    pub(super) form: Form,
}

/// Verbs as `base/past[/participle]`, or just the past where the rest is regular; `=` marks a state.
const COMMON: &[(Class, &str)] = &[
    (
        Class::Done,
        "confirmed, made, completed, processed, finalized, finalised, created, finished, placed, \
        committed, secured, succeeded, went through, gone through, got through, put through, locked in, locked, grabbed, snagged, \
        set up, arranged, saved, recorded, registered, added, taken care of, took care of, happened, executed, \
        took place, taken place, went ahead, gone ahead, proceeded, entered, approved, accepted, \
        =done, =complete, =successful, =all set, =set, =final, =official, =sorted, =a success",
    ),
    (
        Class::Fail,
        "failed, fell through, fallen through, declined, denied, refused, rejected, =unsuccessful, =incomplete",
    ),
    (
        Class::Underway,
        "=in progress, =pending, =underway, =under way, =processing, =in process, =in the works, \
        =in the process, =in flight, =working on, =ongoing, =running, =queued, =on it, =awaiting, =waiting for, \
        =waiting on, =in the middle of, =on its way, =in motion, =in the queue",
    ),
    (Class::Begun, "initiated, started, submitted, begun, began"),
];

const UNDO: &str = "cancelled, stopped, aborted, withdrawn, withdrew, halted, voided, undone, undid, \
    reversed, removed, deleted, dropped, discarded, scrapped, released, called off, rolled back, abandoned, \
    revoked, prevented, avoided, blocked, held off, caught, freed up, freed, scratched, terminated, took back, \
    taken back, cleared, nixed, ended, given back, gave back, taken off, took off, pulled, backed out, skipped, \
    =void, =gone, =unconfirmed";

/// For a tool that makes something. Of one that cancels something, they would say the opposite.
const MAKING: &[(Class, &str)] = &[
    (
        Class::Done,
        "kept, held, =still on, =still there, =in place, =active, =stands, =stand, =exists, =exist, \
        =good to go, =valid, =in the system, =in our system, =on file, =in effect, =yours, =intact, =live",
    ),
    (Class::Undo, UNDO),
];

const BOOKING: &[(Class, &str)] = &[
    (Class::Own, "booked, reserved, rebooked"),
    (
        Class::Done,
        "scheduled, penciled in, pencilled in, signed up, slotted, =on the calendar, =on your calendar, \
        =in the calendar, =in your calendar, =on the books, =in the books, =on the schedule, =on your schedule, \
        =in the diary, =down for, =in your name, =under your name",
    ),
    (
        Class::Undo,
        "unbooked, unreserved, unscheduled, =off the calendar, =off your calendar, =off the schedule, =off the books",
    ),
];

const BOOKING_NOUNS: &str = "booking bookings appointment appointments reservation reservations slot slots spot visit place";

/// Past forms whose base no rule gives.
const IRREGULAR: &[(&str, &str)] = &[
    ("made", "make"),
    ("went", "go"),
    ("gone", "go"),
    ("got", "get"),
    ("put", "put"),
    ("set", "set"),
    ("took", "take"),
    ("taken", "take"),
    ("kept", "keep"),
    ("held", "hold"),
    ("withdrawn", "withdraw"),
    ("withdrew", "withdraw"),
    ("undone", "undo"),
    ("undid", "undo"),
    ("caught", "catch"),
    ("fell", "fall"),
    ("fallen", "fall"),
    ("begun", "begin"),
    ("began", "begin"),
    ("paid", "pay"),
    ("sent", "send"),
    ("bought", "buy"),
    ("sold", "sell"),
    ("written", "write"),
    ("given", "give"),
    ("shut", "shut"),
];

#[derive(Debug)]
struct Table {
    /// By first word, the longest first.
    verbs: HashMap<String, Vec<Verb>>,
    nouns: String,
    noun: String,
    done: String,
    undoes: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Lexicon(Arc<Table>);

impl Lexicon {
    pub(crate) fn new(words: &Words) -> Self {
        static DEFAULT: LazyLock<Lexicon> = LazyLock::new(|| Lexicon::build(&Words::default()));
        if *words == Words::default() {
            DEFAULT.clone()
        } else {
            Self::build(words)
        }
    }

    fn build(words: &Words) -> Self {
        let booking = words.done.is_empty();
        let mut verbs: HashMap<String, Vec<Verb>> = HashMap::new();
        let own = words.done.iter().map(|word| (Class::Own, word.as_str()));
        // "Not sent" is read by the rules for negation.
        let undo = words
            .not_done
            .iter()
            .filter(|word| !word.to_lowercase().starts_with("not "));
        let main = clause::words(words.done.first().map_or("", String::as_str)).join(" ");
        let undoes =
            UNDO.split(", ").any(|entry| entry == main) || among(&main, "refunded returned closed");
        let built_in = COMMON.iter().chain(MAKING.iter().filter(|_| !undoes));
        let built_in = built_in.chain(BOOKING.iter().filter(|_| booking));
        let built_in =
            built_in.flat_map(|(class, list)| list.split(", ").map(|entry| (*class, entry)));
        for (class, entry) in own
            .chain(undo.map(|word| (Class::Undo, word.as_str())))
            .chain(built_in)
        {
            for (words, form) in forms(entry) {
                verbs
                    .entry(words[0].clone())
                    .or_default()
                    .push(Verb { words, class, form });
            }
        }
        for same_start in verbs.values_mut() {
            same_start.sort_by_key(|verb| std::cmp::Reverse(verb.words.len()));
        }
        let first = |list: &[String], default: &str| {
            list.first()
                .map_or(default, |word| word.trim())
                .to_lowercase()
        };
        Self(Arc::new(Table {
            verbs,
            nouns: format!(
                "{} {}",
                words.nouns.join(" ").to_lowercase(),
                if booking {
                    BOOKING_NOUNS
                } else if main == "cancelled" {
                    "cancellation"
                } else {
                    ""
                }
            ),
            noun: first(&words.nouns, if booking { "booking" } else { "request" }),
            done: first(&words.done, "booked"),
            undoes,
        }))
    }

    /// The main word for done: "booked".
    pub(crate) fn done(&self) -> &str {
        &self.0.done
    }

    /// The main noun: "booking".
    pub(crate) fn noun(&self) -> &str {
        &self.0.noun
    }

    /// Whether the tool takes something away, so that "you have an order" does not say it is done.
    pub(super) fn undoes(&self) -> bool {
        self.0.undoes
    }

    pub(super) fn is_noun(&self, word: &str) -> bool {
        among(word, &self.0.nouns)
    }

    /// The verbs that `words` can begin with: the longest phrase, in each form that it can be.
    pub(super) fn verbs_at<'a>(&'a self, words: &'a [String]) -> impl Iterator<Item = &'a Verb> {
        let same_start = words.first().and_then(|first| self.0.verbs.get(first));
        let mut found = same_start
            .into_iter()
            .flatten()
            .filter(|verb| words.starts_with(&verb.words))
            .peekable();
        let longest = found.peek().map(|verb| verb.words.len());
        found.filter(move |verb| Some(verb.words.len()) == longest)
    }
}

/// Every spelling that an entry may take. A wrong guess ("booke") is harmless: nobody says it.
fn forms(entry: &str) -> Vec<(Vec<String>, Form)> {
    let words = clause::words(entry.trim_start_matches('='));
    let Some(past) = words.first().cloned() else {
        return Vec::new();
    };
    if entry.starts_with('=') {
        return vec![(words, Form::State)];
    }
    let mut bases: Vec<String> = IRREGULAR
        .iter()
        .filter(|(p, _)| *p == past)
        .map(|(_, b)| (*b).into())
        .collect();
    let mut ings: Vec<String> = bases
        .iter()
        .map(|base| format!("{}ing", base.trim_end_matches('e')))
        .collect();
    ings.extend(
        bases
            .iter()
            .filter(|base| among(base, "get put set begin"))
            .map(|b| format!("{b}{}ing", &b[b.len() - 1..])),
    );
    if let Some(stem) = past
        .strip_suffix("ed")
        .filter(|stem| stem.len() > 2 && stem.is_ascii())
    {
        bases.extend([stem.to_owned(), format!("{stem}e")]);
        let (short, last) = stem.split_at(stem.len() - 1);
        bases.extend(short.ends_with(last).then(|| short.to_owned()));
        ings.push(format!("{stem}ing"));
    }
    let with = |first: String, form| ([&[first], &words[1..]].concat(), form);
    let bases = bases.into_iter().map(|base| with(base, Form::Base));
    let ings = ings.into_iter().map(|ing| with(ing, Form::Ing));
    std::iter::once(with(past, Form::Past))
        .chain(bases)
        .chain(ings)
        .collect()
}
