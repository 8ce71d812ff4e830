//! One clause of an utterance, and what each cue means within it.

use super::cues::{self, Cue, Found};
use super::specifics::is_specific;
use super::subject::Subject;
use super::words::{ASSENT, FUNCTION_WORDS, Words, among};

pub(super) const NEGATIONS: &str =
    "not dont cant cannot wont never doesnt didnt isnt shouldnt wouldnt couldnt arent";
const OPENS_QUESTION: &str = "what whats when whens where wheres why how hows who whos which is \
    are am was do does did can could will would should may has have";
const FILLERS: &str = "and so oh um uh also wait actually sorry hmm";
/// Verbs that do the request no harm when said of "it".
pub(super) const BENIGN: &str = "take get grab reserve schedule confirm send text email put add lock set run \
    love appreciate repeat say spell explain hope think guess suppose know if when while";

pub(super) struct Clause<'a> {
    pub(super) words: &'a [String],
    /// The first word that is no filler.
    start: usize,
    pub(super) is_question: bool,
}

impl<'a> Clause<'a> {
    pub(super) fn new(words: &'a [String]) -> Self {
        let start = words
            .iter()
            .position(|word| !among(word, FILLERS))
            .unwrap_or(0);
        let first = words.word(start);
        let second = words.word(start + 1);
        let is_polite_order = among(first, "can could would will") && among(second, "you we");
        let is_question = first == "is"
            || (among(first, OPENS_QUESTION) && !is_polite_order && !among(second, "it about"));
        Self {
            words,
            start,
            is_question,
        }
    }

    /// The cue that begins at word `at`. `ruling_out`: the words before it rule something out.
    pub(super) fn cue_at(&self, at: usize, subject: &Subject, ruling_out: bool) -> Option<Found> {
        if let Some(found) = cues::at_start(&self.words[at..], subject) {
            return Some(Found {
                cue: self.in_context(found, at, ruling_out),
                ..found
            });
        }
        let word = &self.words[at];
        // Alone, the request's own verb may as well be aimed at the request: "Cancel that."
        let is_bare_verb = subject.undoes()
            && subject.is_verb(word)
            && self.words[at + 1..].has_only("that this please");
        // "I have to ring her first" puts the request off.
        let puts_off =
            word == "first" && at + 1 == self.words.len() && self.words.has("i id ill let");
        let cue = if (is_bare_verb && !ruling_out) || puts_off {
            Cue::Doubt
        } else if among(word, NEGATIONS) {
            self.negation(at, subject)
        } else {
            return None;
        };
        Some(Found { cue, length: 1 })
    }

    /// What a phrase means in this clause, as against by itself.
    fn in_context(&self, found: Found, at: usize, ruling_out: bool) -> Cue {
        let last_word = self.words.word(at + found.length - 1);
        match found.cue {
            // "If I can still stop it" is a wish to.
            Cue::Stop if !self.is_question && self.words.has("still") => Cue::Stop,
            Cue::Stop | Cue::Change if self.is_hypothetical(at) && last_word != "about" => {
                Cue::Harmless
            }
            Cue::Stop if self.is_question && self.words[at] != "never" => Cue::Doubt,
            Cue::Go | Cue::Approve if self.is_question || self.words.has("maybe perhaps") => {
                Cue::Harmless
            }
            Cue::Go | Cue::Approve if ruling_out => Cue::Stop,
            cue => cue,
        }
    }

    /// "If I need to cancel" stops nothing, and "cancel it if you can" does.
    fn is_hypothetical(&self, at: usize) -> bool {
        let supposes = (0..at).any(|i| self.words[i] == "if" && among(&self.words[i + 1], "i we"));
        let asks_in_general = self.is_question
            && (self.words.has("if later policy fee afterwards ever")
                || self.words[self.start] == "how");
        let asks_leave = self.words.has("okay ok alright mind");
        (supposes || asks_in_general) && !asks_leave
    }

    fn negation(&self, at: usize, subject: &Subject) -> Cue {
        let rest = &self.words[at + 1..];
        let negated = rest.iter().find(|word| !among(word, "the at on for"));
        if negated.is_some_and(|word| is_specific(word)) {
            return Cue::Change;
        }
        let forbids = self.words[at] == "dont" && !among(rest.word(0), "know think have remember");
        if forbids && (rest.is_empty() || subject.is_object_of(rest)) {
            return Cue::Stop;
        }
        if self.is_question && rest.word(0) != "to" {
            Cue::Harmless
        } else {
            Cue::Doubt
        }
    }

    /// Whether word `at` gives an order that we don't know, about the request: "Unbook it."
    pub(super) fn is_unknown_order(&self, at: usize, subject: &Subject) -> bool {
        let word = &self.words[at];
        let is_known = among(word, FUNCTION_WORDS) || among(word, ASSENT) || among(word, BENIGN);
        let is_of_it = matches!(&self.words[at + 1..], [it] if among(it, "it that this"));
        at == self.start && !self.is_question && is_of_it && !is_known && !subject.has(word)
    }
}
