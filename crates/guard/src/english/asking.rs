//! Whether the user has asked for something, and how often.

use super::clause::Clause;
use super::harmless::{NODS, THANKS, YES};
use super::specifics::{self, Agreement, Specific};
use super::subject::Subject;
use super::words::{FUNCTION_WORDS, NEGATIONS, Words, among, clauses};

/// A count past this is no number of calls.
const MOST_TIMES: usize = 20;
/// How many words may name what is counted: "two large oat lattes".
const LONGEST_NAME: usize = 4;

/// What a line amounts to, whatever the request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Line {
    Yes,
    /// A thanks or a backchannel.
    Nod,
    /// It makes sure that the model has heard: "Did you get that? Book 3pm."
    Check,
    /// It only asks to be told something.
    Question,
    More,
}

pub(crate) fn line(text: &str) -> Line {
    let clauses = clauses(text);
    let no_subject = Subject::new("");
    let kinds = Vec::from_iter(clauses.iter().map(|words| Clause::of(words, &no_subject)));
    let agrees = |kind: &Clause| matches!(kind, Clause::Assent | Clause::GoAhead);
    let checks = |words: &Vec<String>| {
        let object = words.after_phrase("did you get, did you hear, did you catch, are you");
        object.is_some_and(|object| object.has_only("that me it all still there"))
    };
    let words = clauses.concat();
    if clauses.iter().any(checks) {
        Line::Check
    } else if !kinds
        .iter()
        .all(|kind| agrees(kind) || *kind == Clause::Aside)
    {
        Line::More
    } else if !kinds.iter().all(agrees) {
        Line::Question
    } else if words.has("yes yeah yea yep yup sure correct right perfect ahead")
        || words.after_phrase("you got it").is_some()
    {
        Line::Yes
    } else if words.has(NODS) || words.has(THANKS) || !(words.has(YES) || words.has("do please")) {
        Line::Nod
    } else {
        Line::Yes
    }
}

pub(crate) fn begins_with_a_yes(text: &str) -> bool {
    let first = text.split([',', '.', '!']).next();
    first.is_some_and(|first| line(first) == Line::Yes)
}

/// Whether a turn of the model's wants a yes or a no. People often read a request back with no
/// question mark.
pub(crate) fn is_a_question(turn: &str) -> bool {
    let reads_back = |words: &Vec<String>| {
        let opening = "you want, you would like, youd like, you wish, let me know";
        words.has("confirm confirming verify")
            || words
                .after_any("so ok okay please")
                .after_phrase(opening)
                .is_some()
    };
    turn.contains(['?', '？', '؟']) || clauses(turn).iter().any(reads_back)
}

pub(crate) fn says_to_try_again(text: &str) -> bool {
    clauses(text).iter().any(|words| {
        let tries = words.has("try trying attempt go shot") && words.has("again another more");
        (tries || words.has("retry redo")) && !words.has(NEGATIONS) && !words.has("later")
    })
}

/// How often a request is wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Times {
    /// Besides what there has been: "another", "two more".
    More(usize),
    /// "Two ketchups", where the call has no quantity.
    InAll(usize),
}

pub(crate) fn times(text: &str, subject: &str) -> Option<Times> {
    let subject = Subject::new(subject);
    let clauses = clauses(text);
    clauses
        .iter()
        .rev()
        .find_map(|words| times_in(words, &subject))
}

pub(super) fn times_in(words: &[String], subject: &Subject) -> Option<Times> {
    let asks_about_it = among(words.word(0), "is are was did does why what how");
    if asks_about_it || words.has(NEGATIONS) || words.has("instead") {
        return None;
    }
    (0..words.len()).find_map(|at| another_at(words, at, subject).or(count_at(words, at, subject)))
}

/// "Another latte", "one more", "the same again", "send it again". Not "another question".
fn another_at(words: &[String], at: usize, subject: &Subject) -> Option<Times> {
    let rest = &words[at..];
    let does_it = subject.is_verb(rest.word(0)) || rest.word(0) == "do";
    let again = does_it && rest[1..].after_phrase("it again, that again").is_some();
    if again || rest.after_phrase("same again").is_some() {
        return Some(Times::More(1));
    }
    let thing = rest.after_phrase("another, one more, a second, an extra")?;
    let is_a_moment = rest.word(1) == "second" && thing.is_empty();
    if let Some(count) = count_in(thing) {
        return Some(Times::More(count));
    }
    let is_it = thing.has_only("one of those them these that please too") || names(thing, subject);
    (is_it && !is_a_moment && !subject.is_contradicted_by(thing)).then_some(Times::More(1))
}

/// "Two ketchups", "three times", "two more". Not "a table for two", nor what the call carries.
fn count_at(words: &[String], at: usize, subject: &Subject) -> Option<Times> {
    if words[at] == "twice" && subject.is_named_in(words) {
        return Some(Times::InAll(2));
    }
    let count = count_in(&words[at..])?;
    let is_a_detail = at > 0 && among(&words[at - 1], "for at to on in by with of");
    if is_a_detail || subject.compare(&Specific::Number(count as u32)) == Agreement::Agrees {
        return None;
    }
    let thing = words[at + 1..].after_any("of");
    if let Some(thing) = thing.after_phrase("more") {
        let is_it = thing.has_only("of those them these please") || names(thing, subject);
        return is_it.then_some(Times::More(count));
    }
    let is_plural = name_in(thing).any(|word| word.ends_with('s'));
    let is_it = thing.word(0) == "times" && subject.is_named_in(words) || names(thing, subject);
    (is_plural && is_it).then_some(Times::InAll(count))
}

/// The count with which `words` begin.
fn count_in(words: &[String]) -> Option<usize> {
    let count = match specifics::read(&words[..words.len().min(2)]).first() {
        _ if among(words.word(0), "couple pair") => 2,
        Some(Specific::Number(count)) if specifics::is_specific(words.word(0)) => *count as usize,
        _ => return None,
    };
    (2..=MOST_TIMES).contains(&count).then_some(count)
}

fn names(thing: &[String], subject: &Subject) -> bool {
    name_in(thing).any(|word| subject.has(word))
}

fn name_in(thing: &[String]) -> impl Iterator<Item = &String> {
    let is_of_the_name = |word: &&String| *word == "of" || !among(word, FUNCTION_WORDS);
    thing.iter().take(LONGEST_NAME).take_while(is_of_the_name)
}
