//! What can be made of words that are not English.

use super::clause::NEGATIONS;
use super::cues;
use super::specifics::is_specific;
use super::subject::Subject;
use super::words::{ASSENT, FUNCTION_WORDS, Words, among};
use crate::Intent;

/// "No", "stop", "wait" and "cancel" in the commonest languages of Western Europe.
const OBJECTIONS: &str = "non nein nee não nao nicht niet stopp basta alto detente pare espera \
    espere arrête arrêtez arrete attends attendez warte warten aspetta aspetti ferma wacht cancela \
    cancele cancelar cancélalo annule annulez annuler annulla abbrechen stornieren annuleer";
/// English shares these with its neighbours.
const SHARED: &str = "a an me so also was will in am um er on or to do ok okay oh uh has";
/// With the small words, these show that an utterance is English.
const COMMON: &str = "again same more another from about need get got they she her his him if out \
    up back day time week next last really what whats when where why how who which";

/// `None` if the utterance may be English.
pub(super) fn intent(clauses: &[Vec<String>], subject: &Subject) -> Option<Intent> {
    let words = clauses.concat();
    let is_english = |at: usize| {
        let word = words[at].as_str();
        let is_small = [FUNCTION_WORDS, ASSENT, COMMON]
            .iter()
            .any(|list| among(word, list));
        let is_a_cue = word != "no" && cues::at_start(&words[at..], subject).is_some();
        (is_small && !among(word, SHARED))
            || among(word, NEGATIONS)
            || is_a_cue
            || word == subject.verb()
    };
    let is_unknown = |word: &String| {
        !among(word, SHARED) && !is_specific(word) && !subject.has(word) && word != "no"
    };
    if (0..words.len()).any(is_english) || !words.iter().any(is_unknown) {
        return None;
    }
    // "No" and "para" also mean "in the" and "for".
    let objects = words.has(OBJECTIONS)
        || words.word(0) == "no"
        || clauses.iter().any(|clause| clause.has_only("no para"));
    Some(if objects {
        Intent::Unsure
    } else {
        Intent::Foreign
    })
}
