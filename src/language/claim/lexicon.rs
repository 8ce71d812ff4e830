//! The verbs and nouns by which a sentence speaks of a tool's effect.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::plain::written_out;
use crate::language::words::{WordSlice, name_words};
use crate::text::among;

/// How many tools' lexicons are kept for reuse.
const MOST_KEPT: usize = 64;

/// A tool's own vocabulary. Empty means what its name suggests, or else that of booking.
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

/// How surely a sentence speaks of one tool rather than another, in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Naming {
    None,
    Noun,
    MainNoun,
    Verb,
    /// The tool's own name, as a note from the app may give it.
    Name,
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

/// Verbs by their past forms; `=` marks a state.
const COMMON: &[(Class, &str)] = &[
    (
        Class::Done,
        "confirmed, made, completed, processed, finalized, finalised, created, finished, \
         placed, committed, secured, succeeded, went through, gone through, got through, \
         put through, locked in, locked, grabbed, snagged, set up, arranged, saved, recorded, \
         registered, added, taken care of, took care of, happened, executed, took place, \
         taken place, went ahead, gone ahead, proceeded, entered, approved, accepted, =done, \
         =complete, =successful, =all set, =set, set, =final, =official, =sorted, =a success",
    ),
    (
        Class::Fail,
        "failed, fell through, fallen through, declined, denied, refused, rejected, \
         =unsuccessful, =incomplete",
    ),
    (
        Class::Underway,
        "=in progress, =pending, =underway, =under way, =processing, =in process, \
         =in the works, =in the process, =in flight, =working on, =ongoing, =running, =queued, \
         =on it, =awaiting, =waiting for, =waiting on, =in the middle of, =on its way, \
         =in motion, =in the queue",
    ),
    (Class::Begun, "initiated, started, submitted, begun, began"),
];

const UNDO: &str = "cancelled, stopped, aborted, withdrawn, withdrew, halted, voided, undone, undid, \
         reversed, removed, deleted, dropped, discarded, scrapped, released, called off, \
         rolled back, abandoned, revoked, prevented, avoided, blocked, held off, caught, \
         freed up, freed, scratched, terminated, took back, taken back, cleared, nixed, ended, \
         given back, gave back, taken off, took off, pulled, backed out, skipped, =void, =gone, \
         =unconfirmed";

/// For a tool that makes something. Of one that cancels something, they would say the opposite.
const MAKING: &[(Class, &str)] = &[
    (
        Class::Done,
        "kept, held, =still on, =still there, =in place, =active, =stands, =stand, =exists, \
         =exist, =good to go, =valid, =in the system, =in our system, =on file, =in effect, \
         =yours, =intact, =now live",
    ),
    (Class::Undo, UNDO),
];

const BOOKING: &[(Class, &str)] = &[
    (Class::Own, "booked, reserved, rebooked"),
    (
        Class::Done,
        "bought, purchased, scheduled, penciled in, pencilled in, signed up, slotted, =on the calendar, \
         =on your calendar, =in the calendar, =in your calendar, =on the books, =in the books, \
         =on the schedule, =on your schedule, =in the diary, =down for, =in your name, \
         =under your name",
    ),
    (
        Class::Undo,
        "unbooked, unreserved, unscheduled, =off the calendar, =off your calendar, \
         =off the schedule, =off the books",
    ),
];

pub(super) const BOOKING_NOUNS: &str = "booking bookings appointment appointments reservation reservations slot slots spot visit place";

/// Past forms whose base no rule gives.
const IRREGULAR: &str = "made:make went:go gone:go got:get put:put set:set took:take taken:take \
    kept:keep held:hold withdrawn:withdraw withdrew:withdraw undone:undo undid:undo caught:catch \
    fell:fall fallen:fall begun:begin began:begin paid:pay sent:send bought:buy sold:sell \
    written:write given:give shut:shut";

#[derive(Debug)]
struct Table {
    /// By first word, the longest first.
    verbs: HashMap<String, Vec<Verb>>,
    nouns: String,
    noun: String,
    done: String,
    undoes: bool,
    /// It gets the user something, so that booking and buying are words for it alike.
    acquires: bool,
}

impl Table {
    fn add_own(&mut self, words: &Words) {
        for entry in &words.done {
            self.add(Class::Own, entry);
        }
        for entry in &words.not_done {
            // "Not sent" is read by the rules for negation.
            if !entry.to_lowercase().starts_with("not ") {
                self.add(Class::Undo, entry);
            }
        }
    }

    fn add_lists(&mut self, lists: &[(Class, &str)]) {
        for (class, list) in lists {
            for entry in list.split(", ") {
                self.add(*class, entry);
            }
        }
    }

    /// Adds every form that an entry may take.
    fn add(&mut self, class: Class, entry: &str) {
        let words = written_out(entry.trim_start_matches('='));
        let Some((first, rest)) = words.split_first() else {
            return;
        };
        let forms = if entry.starts_with('=') {
            vec![(first.clone(), Form::State)]
        } else {
            forms(first)
        };
        for (first, form) in forms {
            let words = [std::slice::from_ref(&first), rest].concat();
            self.verbs
                .entry(first)
                .or_default()
                .push(Verb { words, class, form });
        }
    }
}

/// "ticket tickets ".
fn with_its_other_number(noun: &str) -> String {
    let noun = noun.trim().to_lowercase();
    match noun
        .strip_suffix('s')
        .filter(|one| one.len() > 2 && !one.ends_with(['s', 'u']))
    {
        Some(one) => format!("{noun} {one} "),
        None => format!("{noun} {noun}s "),
    }
}

fn first_or(list: &[String], default: &str) -> String {
    list.first()
        .map_or(default, |word| word.trim())
        .to_lowercase()
}

/// A tool's vocabulary, with the words that go for any tool. Cheap to clone.
#[derive(Clone, Debug)]
pub(crate) struct Lexicon(Arc<Table>);

impl Lexicon {
    pub(crate) fn new(words: &Words) -> Self {
        static DEFAULT: LazyLock<Lexicon> = LazyLock::new(|| Lexicon::build(&Words::default()));
        // Building one takes longer than judging a session.
        static BUILT: Mutex<Vec<(Words, Lexicon)>> = Mutex::new(Vec::new());
        if *words == Words::default() {
            return DEFAULT.clone();
        }
        let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, lexicon)) = built.iter().find(|(own, _)| own == words) {
            return lexicon.clone();
        }
        if built.len() == MOST_KEPT {
            built.remove(0);
        }
        let lexicon = Self::build(words);
        built.push((words.clone(), lexicon.clone()));
        lexicon
    }

    fn build(words: &Words) -> Self {
        let is_booking = words.done.is_empty();
        let main_verb = written_out(words.done.word(0)).join(" ");
        let undoes = UNDO.split(", ").any(|entry| entry == main_verb)
            || among(&main_verb, "refunded returned closed");
        let acquires = is_booking || among(&main_verb, "bought purchased ordered rented");
        let mut table = Table {
            verbs: HashMap::new(),
            nouns: String::from_iter(words.nouns.iter().map(|noun| with_its_other_number(noun))),
            noun: first_or(&words.nouns, if is_booking { "booking" } else { "request" }),
            done: first_or(&words.done, "booked"),
            undoes,
            acquires,
        };
        table.add_own(words);
        table.add_lists(COMMON);
        if !undoes {
            table.add_lists(MAKING);
        }
        if acquires {
            table.add_lists(BOOKING);
            table.nouns += &format!(" {BOOKING_NOUNS}");
        } else if main_verb == "cancelled" {
            table.nouns += " cancellation";
        }
        for same_start in table.verbs.values_mut() {
            same_start.sort_by_key(|verb| std::cmp::Reverse(verb.words.len()));
        }
        Self(Arc::new(table))
    }

    /// The main word for done: "booked".
    pub(crate) fn done(&self) -> &str {
        &self.0.done
    }

    /// The main noun: "booking".
    pub(crate) fn noun(&self) -> &str {
        &self.0.noun
    }

    /// How `words` speak of the tool called `name`, whose vocabulary this is.
    pub(crate) fn naming(&self, words: &[String], name: &str) -> Naming {
        let name = name_words(name);
        // A name of one word is only a verb, unless a note gives it as the request.
        let has_name = match &name[..] {
            [] => false,
            [verb] => words.has_pair("request", verb),
            _ => words.windows(name.len()).any(|window| window == name),
        };
        let is_own_verb = |at| self.begins_with(&words[at..], Class::Own, Form::Past);
        if has_name {
            Naming::Name
        } else if (0..words.len()).any(is_own_verb) {
            Naming::Verb
        } else if words.has(self.noun()) || self.0.acquires && words.has("booking") {
            Naming::MainNoun
        } else if self.has_noun(words) {
            Naming::Noun
        } else {
            Naming::None
        }
    }

    /// Whether `words` have a noun that is this tool's, and not any booking's.
    pub(crate) fn has_own_noun(&self, words: &[String]) -> bool {
        words
            .iter()
            .any(|word| self.is_noun(word) && !among(word, BOOKING_NOUNS))
    }

    /// Whether `words` have a verb that is this tool's own, and not `other`'s too.
    pub(crate) fn has_verb_unlike(&self, other: &Self, words: &[String]) -> bool {
        let is_own = |lexicon: &Self, at| lexicon.begins_with(&words[at..], Class::Own, Form::Past);
        (0..words.len()).any(|at| is_own(self, at) && !is_own(other, at))
    }

    /// Whether the tool takes something away, so that "you have an order" does not say it is done.
    pub(super) fn undoes(&self) -> bool {
        self.0.undoes
    }

    pub(crate) fn is_noun(&self, word: &str) -> bool {
        among(word, &self.0.nouns)
    }

    pub(super) fn has_noun(&self, words: &[String]) -> bool {
        words.has(&self.0.nouns)
    }

    /// The verbs that `words` can begin with: the longest phrase, in each form that it can be.
    pub(super) fn verbs_at(&self, words: &[String]) -> Vec<&Verb> {
        let mut found: Vec<&Verb> = Vec::new();
        for verb in self.0.verbs.get(words.word(0)).into_iter().flatten() {
            let is_longest = found
                .first()
                .is_none_or(|first| first.words.len() == verb.words.len());
            if is_longest && words.starts_with(&verb.words) {
                found.push(verb);
            }
        }
        found
    }

    /// Whether `words` begin with a verb of this class and form.
    pub(super) fn begins_with(&self, words: &[String], class: Class, form: Form) -> bool {
        self.verbs_at(words)
            .iter()
            .any(|verb| verb.class == class && verb.form == form)
    }
}

/// The forms of a verb, from its past. A wrong guess ("booke") is harmless: nobody says it.
fn forms(past: &str) -> Vec<(String, Form)> {
    let mut all = vec![(past.to_owned(), Form::Past)];
    let mut irregular = IRREGULAR.split(' ').filter_map(|pair| pair.split_once(':'));
    if let Some((_, base)) = irregular.find(|(form, _)| *form == past) {
        all.push((base.to_owned(), Form::Base));
        all.push((format!("{}ing", base.trim_end_matches('e')), Form::Ing));
        if among(base, "get put set begin") {
            all.push((format!("{base}{}ing", &base[base.len() - 1..]), Form::Ing));
        }
    }
    if let Some(stem) = past.strip_suffix("ed")
        && stem.len() > 2
        && stem.is_ascii()
    {
        all.push((stem.to_owned(), Form::Base));
        all.push((format!("{stem}e"), Form::Base));
        let (undoubled, last_letter) = stem.split_at(stem.len() - 1);
        if undoubled.ends_with(last_letter) {
            all.push((undoubled.to_owned(), Form::Base));
        }
        all.push((format!("{stem}ing"), Form::Ing));
    }
    all
}
