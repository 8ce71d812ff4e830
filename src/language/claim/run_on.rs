//! Parts a transcript that has no punctuation into its statements, and leaves out its questions.

use super::grammar::{HEDGES, KNOWING, REPORTS, has_helper, is_helper};
use crate::language::words::{COMMA, WordSlice};
use crate::text::among;

/// What follows one of these is still the same statement.
const LEADS_ON: &str = "that if whether unless before after until when once because since so and \
    but or although though while as like what how which where why for of to at on in with from by \
    about not seems appears looks shows says means idea sorry";

pub(super) fn is_run_on(sentence: &str) -> bool {
    !sentence.contains([',', '.', '?', '!', ';'])
}

pub(super) fn parted(words: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut start = 0;
    let mut in_question = false;
    for at in 0..words.len() {
        let (so_far, rest) = (&words[start..at], &words[at..]);
        if !in_question && at > 0 && opens_question(so_far, rest) {
            (start, in_question) = (at, true);
        } else if opens_statement(so_far, rest) {
            (start, in_question) = (at, false);
            kept.push(COMMA.to_owned());
        }
        if !in_question {
            kept.push(words[at].clone());
        }
    }
    kept
}

fn opens_question(so_far: &[String], rest: &[String]) -> bool {
    let (before, first, second) = (so_far.last_word(), rest.word(0), rest.word(1));
    if among(before, "i we you nor neither not to") || is_helper(before) {
        return false;
    }
    let asks_of_someone =
        among(first, "would shall can could do may are should") && among(second, "you i we");
    let asks_of_something =
        among(first, "does is") && among(second, "there that") && has_helper(so_far);
    asks_of_someone || asks_of_something || rest.len() > 1 && rest[..2].has_pair("want", "to me")
}

fn opens_statement(so_far: &[String], rest: &[String]) -> bool {
    let before = so_far.last_word();
    let is_lead = [LEADS_ON, KNOWING, HEDGES, REPORTS]
        .iter()
        .any(|list| among(before, list));
    if so_far.is_empty() || is_lead || is_helper(before) {
        return false;
    }
    match rest.word(0) {
        "i" | "we" => true,
        "you" | "it" | "nothing" | "there" => is_helper(rest.word(1)) && has_helper(so_far),
        "your" | "the" => {
            has_helper(so_far)
                && rest
                    .iter()
                    .take(4)
                    .skip(2)
                    .any(|word| among(word, "is was has"))
        }
        _ => false,
    }
}
