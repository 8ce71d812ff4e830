//! The vocabulary that a tool's name suggests, for a tool that declares none.

use super::lexicon::{BOOKING_NOUNS, Words};
use crate::language::words::{WordSlice, name_words};
use crate::text::among;

/// A verb, the participles that claim it done, and its nouns.
type Entry = (&'static str, &'static str, &'static str);

/// Of these, "your booking is confirmed" would not say that the tool has done its work.
const ALTERING: [Entry; 13] = [
    ("cancel", "cancelled", "cancellation"),
    ("release", "released cancelled", "cancellation"),
    ("delete", "deleted removed", "deletion"),
    ("remove", "removed deleted", "removal"),
    ("void", "voided cancelled", "cancellation"),
    ("revoke", "revoked cancelled", "cancellation"),
    ("close", "closed", "closure"),
    ("refund", "refunded", "refund"),
    ("return", "returned", "return"),
    ("reschedule", "rescheduled moved changed", "change"),
    ("update", "updated changed", "update change"),
    ("modify", "modified changed updated", "change"),
    ("change", "changed updated", "change"),
];

const MAKING: [Entry; 13] = [
    ("rent", "rented", "rental"),
    ("share", "shared sent", ""),
    ("play", "played", ""),
    ("pay", "paid charged", "payment"),
    ("payment", "paid charged", "payment"),
    ("charge", "charged", "charge payment"),
    ("transfer", "transferred sent", "transfer"),
    ("exchange", "exchanged", "exchange"),
    ("order", "ordered", "order"),
    ("buy", "bought purchased", "purchase"),
    ("purchase", "purchased bought", "purchase"),
    ("send", "sent delivered", ""),
    ("email", "sent emailed", "email"),
];

/// What people also call the thing that a name has.
const ALSO_CALLED: [(&str, &str); 7] = [
    (
        "flight flights bus train ferry ticket tickets",
        "ticket seat",
    ),
    ("restaurant", "table"),
    ("hotel house", "room stay"),
    ("ride cab taxi", "ride cab taxi"),
    ("car", "rental"),
    ("visit", "tour viewing"),
    ("media song music movie video", "song music movie video"),
];
/// In a name, these are no things.
const NO_NOUNS: &str =
    "book reserve schedule place make create add set get save submit new to for a my";

impl Words {
    /// `cancel_order` speaks of an order that is cancelled. A name that says nothing else books.
    pub(crate) fn of_name(name: &str) -> Self {
        let words = name_words(name);
        let books =
            words.has("book reserve schedule") || words.has(BOOKING_NOUNS) && !words.has("place");
        let making = if books { None } else { find(&MAKING, &words) };
        match find(&ALTERING, &words).or(making) {
            Some(entry) => Self::of_entry(entry, &words),
            None => Self::of_booking(&words),
        }
    }

    /// For a tool that is known to undo, whatever its name.
    pub(crate) fn of_undo(name: &str) -> Self {
        let words = name_words(name);
        Self::of_entry(find(&ALTERING, &words).unwrap_or(ALTERING[0]), &words)
    }

    fn of_booking(name: &[String]) -> Self {
        let mut nouns = things_in(name, "");
        if !nouns.is_empty() {
            nouns.insert(0, "booking".into());
        }
        Self {
            nouns,
            ..Self::default()
        }
    }

    fn of_entry((verb, done, nouns): Entry, name: &[String]) -> Self {
        let mut nouns: Vec<String> = nouns.split_whitespace().map(String::from).collect();
        nouns.extend(
            name.iter()
                .filter(|word| among(word, BOOKING_NOUNS) && *word != "place")
                .cloned(),
        );
        nouns.extend(things_in(name, verb));
        if name.has(BOOKING_NOUNS) && !name.has("place") {
            nouns.extend(BOOKING_NOUNS.split(' ').map(String::from));
        }
        Self {
            nouns,
            done: done.split(' ').map(String::from).collect(),
            not_done: Vec::new(),
        }
    }
}

/// Besides the nouns of any booking.
fn things_in(name: &[String], verb: &str) -> Vec<String> {
    let is_a_thing =
        |word: &&String| *word != verb && !among(word, NO_NOUNS) && !among(word, BOOKING_NOUNS);
    let mut things = Vec::from_iter(name.iter().filter(is_a_thing).cloned());
    for (_, others) in ALSO_CALLED.iter().filter(|(own, _)| name.has(own)) {
        things.extend(others.split(' ').map(String::from));
    }
    things
}

/// The entry of the first word that has one.
fn find(table: &[Entry], words: &[String]) -> Option<Entry> {
    words
        .iter()
        .find_map(|word| table.iter().find(|(verb, ..)| verb == word).copied())
}
