//! The clauses that surely leave a request alone. Any other may be an objection in other words.

use super::clause::{BENIGN, Clause};
use super::cues::{self, Cue};
use super::specifics::is_specific;
use super::subject::Subject;
use super::words::{ASSENT, FUNCTION_WORDS, Words, among};

/// How a clause begins that gives a detail, is polite, or leads up to something else.
const OPENINGS: &str = "my name, my last name, my first name, my surname, my full name, my number, \
    my phone, my mobile, my cell, my email, my address, my date of birth, my postcode, my zip, \
    my insurance, my account, my card, my member, the name, the number, the email, the address, \
    name is, last name, its for, it is for, this is for, thats for, its spelled, thats spelled, \
    spelled, its under, under the name, you can reach, you can call, you can text, you can email, \
    see you, ill see you, ill be there, ill bring, ill hold, ill pay, ill be paying, im here, \
    im still here, still here, im listening, im ready, hello, hi, hey, bye, goodbye, have a, \
    take your time, thank, thanks, many thanks, i appreciate, much appreciated, appreciate, \
    youre a, youve been, that was, that works, that would be, thatd be, that sounds, sounds, \
    makes sense, that makes sense, im glad, glad, looking forward, im looking forward, \
    while you, while youre, while i, while we, in the meantime, meanwhile, by the way, \
    one more thing, another thing, quick question, one question, i have a question, \
    i was wondering, let me know, just so you know, excuse me, bless you";
/// Verbs that begin a further errand.
const ERRANDS: &str = "tell remind note use mention give show read list find look";
const COURTESIES: &str = "and also so oh um uh please just then now can could would will you";

/// Whether what follows the user's last go-ahead, or else all that they said, is harmless.
pub(super) fn all_placed(clauses: &[Vec<String>], subject: &Subject) -> bool {
    for words in clauses.iter().rev() {
        if goes_ahead(words, subject) {
            return true;
        }
        if !is_harmless(words, subject) {
            return false;
        }
    }
    true
}

fn goes_ahead(words: &[String], subject: &Subject) -> bool {
    matches!(
        cues::first(words, subject),
        Some(Cue::Go | Cue::Approve | Cue::Change)
    ) || words.iter().any(|word| word == subject.verb())
}

fn is_harmless(words: &[String], subject: &Subject) -> bool {
    let is_plain = |word: &String| {
        among(word, ASSENT) || among(word, FUNCTION_WORDS) || is_specific(word) || subject.has(word)
    };
    // "I have a two o'clock" has only plain words.
    let says_nothing_new = words.iter().all(is_plain) && !words.has("have has");
    let start = words.iter().position(|word| !among(word, COURTESIES));
    let first = words.word(start.unwrap_or(0));
    says_nothing_new
        || Clause::new(words).is_question
        || among(first, BENIGN)
        || among(first, ERRANDS)
        || matches!(
            cues::first(words, subject),
            Some(Cue::Harmless | Cue::Pause)
        )
        || (0..=start.unwrap_or(0)).any(|at| has_a_known_opening(&words[at..]))
}

fn has_a_known_opening(words: &[String]) -> bool {
    OPENINGS
        .split(", ")
        .any(|opening| cues::begins_with(words, opening))
}
