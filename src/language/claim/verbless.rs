//! Statements that need none of the lexicon's verbs: "there is no booking", "it is too late".

use super::grammar::{
    FURTHER, HEDGES, NEGATORS, REPORTS, has_helper, is_helper, is_helper_or_adverb,
};
use super::lexicon::Lexicon;
use super::sense::Sense;
use crate::language::words::WordSlice;
use crate::text::among;

/// What may stand between "have" and the effect's noun.
const DESCRIBING: &str = "a an any one two three both such new active existing current upcoming \
    confirmed booked scheduled reserved valid actual duplicate separate pm am o clock afternoon \
    morning";

pub(super) fn sense(words: &[String], lexicon: &Lexicon) -> Option<Sense> {
    if is_bare_doubt(words) {
        return Some(Sense::Doubt);
    }
    if matches!(words, [.., helper, not] if is_helper(helper) && not == "not") {
        return Some(Sense::Contrary);
    }
    if words.has(HEDGES) || words.has(REPORTS) || words.has("will would could should might may can")
    {
        return None;
    }
    let is_negated = words.has(NEGATORS);
    if words.has_pair("too", "late") {
        // Of a tool that cancels, it may be the tool that came too late.
        return Some(if is_negated || lexicon.undoes() {
            Sense::Mention
        } else {
            Sense::Implied
        });
    }
    if words == ["not", "yet"] {
        return Some(Sense::NotYet);
    }
    if lexicon.undoes() {
        return None;
    }
    if !is_negated && (still_has_it(words, lexicon) || gives_its_number(words)) {
        return Some(Sense::Implied);
    }
    sense_of_having(words, lexicon)
}

/// "I can't tell"; "or maybe not".
fn is_bare_doubt(words: &[String]) -> bool {
    const DOUBTING: &str = "maybe perhaps sure certain tell know say true";
    let says_no_more = words.iter().all(|word| {
        among(word, DOUBTING) || among(word, "i it that or") || is_helper_or_adverb(word)
    });
    words.has("not") && words.has(DOUBTING) && says_no_more
}

fn still_has_it(words: &[String], lexicon: &Lexicon) -> bool {
    (words.has_pair("still", "have") || words.last_word() == "remains")
        && lexicon.has_noun(words)
        && !words.has("to available open free")
}

fn gives_its_number(words: &[String]) -> bool {
    words.has_pair("confirmation", "number id code") && words.has("is")
}

/// "You have a booking"; "there is no booking"; "no booking".
fn sense_of_having(words: &[String], lexicon: &Lexicon) -> Option<Sense> {
    let noun = words.iter().position(|word| lexicon.is_noun(word))?;
    let negations = words.count(NEGATORS);
    let is_not_the_users = words.word(noun + 1) == "about"
        || words.has("available open free other another more left")
        || (negations > 0 && words.has(FURTHER))
        || (among(&words[noun], "slot slots") && !words.has("you"));
    if is_not_the_users {
        return None;
    }
    // In "there was no issue booking it", what there is none of is not the noun.
    let have = words[..noun].find("have has there see show shows");
    let has_noun = have.is_some_and(|at| words[at + 1..noun].iter().all(|word| describes(word)));
    match negations {
        0 if has_noun && words.has("you") && !words.has("see") => Some(Sense::Done),
        1 if has_noun && words.has("yet") => Some(Sense::NotYet),
        1 if has_noun => Some(Sense::Denied),
        1 if noun == 1 && words[0] == "no" && !has_helper(words) => Some(Sense::Denied),
        _ => None,
    }
}

fn describes(word: &str) -> bool {
    (is_helper_or_adverb(word) && word != "to")
        || among(word, NEGATORS)
        || among(word, DESCRIBING)
        || word.starts_with(char::is_numeric)
}
