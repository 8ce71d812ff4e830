//! Cuts a sentence into clauses, and tells which of them assert anything.

use super::plain::plain_words;
use super::run_on;
use crate::language::words::{COMMA, WordSlice};
use crate::text::among;

const AUXILIARIES: &str =
    "do does did is are was were has have had can could would will shall should may am";

/// How a clause hangs on its sentence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Link {
    Main,
    /// After "and", "or" or a comma: it may borrow the subject and verbs of the clause before.
    And,
    /// After "but": it outweighs what came before.
    But,
    /// After "before" or "until": said not to have happened by then.
    Before,
    /// After "after", "when" or "where": asserted only of the past.
    After,
    Condition,
    Question,
}

#[derive(Clone, Debug)]
pub(super) struct Clause {
    pub(super) link: Link,
    pub(super) words: Vec<String>,
}

impl Clause {
    fn new(link: Link) -> Self {
        Self {
            link,
            words: Vec::new(),
        }
    }

    pub(super) fn has(&self, list: &str) -> bool {
        self.words.has(list)
    }

    /// The clause without the alternative that it rules out ("4pm instead of 3pm").
    pub(super) fn subject_matter(&self) -> String {
        let end = self
            .words
            .find("instead rather")
            .unwrap_or(self.words.len());
        self.words[..end].join(" ")
    }

    fn asks_to_confirm(&self) -> bool {
        let is_an_order = among(self.words.word(0), "confirm verify");
        is_an_order
            || self
                .words
                .has_pair("please kindly", "confirm verify review")
    }

    /// Whether its verb comes before its subject, or it opens as only a question does.
    fn is_inverted(&self, has_question_mark: bool) -> bool {
        let first = self.words.word(0);
        let subject = self
            .words
            .word(if self.words.word(1) == "not" { 2 } else { 1 });
        let has_subject = among(subject, "you i we it that there the your this anything");
        (among(first, AUXILIARIES) && has_subject)
            || (has_question_mark
                && among(first, "what when where why how who want anything need any"))
    }
}

pub(super) fn split(sentence: &str) -> Vec<Clause> {
    let mut words = plain_words(sentence);
    if run_on::is_run_on(sentence) {
        words = run_on::parted(&words);
    }
    let mut clauses = Vec::new();
    let mut current = Clause::new(Link::Main);
    for (at, word) in words.iter().enumerate() {
        if let Some(link) = link_at(&words[at..], &current) {
            clauses.push(current);
            current = Clause::new(link);
            continue;
        }
        current.words.push(word.clone());
        // "While I book it" is about to.
        let follows_while = words[..at].last_word() == "while";
        if word == "i" && follows_while && !among(words.word(at + 1), AUXILIARIES) {
            current.words.push("will".into());
        }
    }
    clauses.push(current);
    clauses.retain(|clause| !clause.words.is_empty());
    let has_question_mark = sentence
        .trim_end_matches(['"', '”', ' ', '!'])
        .ends_with('?');
    mark_questions(&mut clauses, has_question_mark);
    clauses
}

/// The link that the first of `words` makes, if it ends the `current` clause.
fn link_at(words: &[String], current: &Clause) -> Option<Link> {
    let next = words.word(1);
    let subject_follows = among(next, "i it the you your we that there nothing");
    let is_subordinate = matches!(current.link, Link::Condition | Link::Before);
    match words.word(0) {
        "and" if joins_two_times(words, current) => None,
        "and" | "or" if is_subordinate && !subject_follows => Some(current.link),
        COMMA if current.words.is_empty() && current.link == Link::But => Some(Link::But),
        "and" | COMMA | "then" => Some(Link::And),
        "or" | "nor" if subject_follows || among(next, AUXILIARIES) => Some(Link::And),
        "but" | "however" => Some(Link::But),
        "yet" if subject_follows => Some(Link::But),
        "since" if among(current.words.last_word(), "have has") => None,
        "so" | "because" | "since" | "although" | "though" | "which" | "therefore" | "meaning" => {
            Some(Link::Main)
        }
        "as" | "while" if subject_follows => Some(Link::Main),
        "no" if current.words.is_empty() && subject_follows => Some(Link::Main),
        "before" | "until" | "till" | "without" => Some(Link::Before),
        "after" | "when" | "where" | "once" => Some(Link::After),
        "if" | "unless" | "whether" | "assuming" | "provided" | "otherwise" | "whenever" => {
            Some(Link::Condition)
        }
        _ => None,
    }
}

/// "3pm and 4pm" is one subject.
fn joins_two_times(words: &[String], current: &Clause) -> bool {
    current.words.last_word().ends_with('m')
        && words.word(1).starts_with(char::is_numeric)
        && !words.has("not")
}

/// A question runs from its inverted verb to the end; with none, the whole sentence is one.
fn mark_questions(clauses: &mut [Clause], has_question_mark: bool) {
    // What is read back for the user to confirm is asked, whatever its form.
    if let Some(at) = clauses.iter().position(Clause::asks_to_confirm) {
        clauses[at..]
            .iter_mut()
            .for_each(|clause| clause.link = Link::Question);
        return;
    }
    let inverted = clauses
        .iter()
        .position(|clause| clause.is_inverted(has_question_mark));
    let from = match inverted {
        None if has_question_mark => 0,
        None => return,
        Some(at) => {
            let words = &clauses[at].words;
            if !has_question_mark && among(words.word(0), "had should were") {
                clauses[at].link = Link::Condition;
                return;
            }
            if !has_question_mark && (at > 0 || words.word(1) == "the") {
                return;
            }
            // "It is booked, isn't it?" asks the whole of it.
            let is_tag = words.len() <= 3 && words.word(1) == "not";
            if is_tag { 0 } else { at }
        }
    };
    for clause in &mut clauses[from..] {
        clause.link = Link::Question;
    }
}
