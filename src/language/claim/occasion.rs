//! Tells a clause about another occasion: "your last visit was booked in March".

use super::lexicon::Lexicon;
use crate::language::time::is_month;
use crate::language::words::WordSlice;
use crate::text::among;

const OTHER: &str = "last previous prior earlier past former old older existing different";
const PERIODS: &str = "time week month year spring summer autumn fall winter quarter";

pub(super) fn is_another(words: &[String], lexicon: &Lexicon) -> bool {
    (0..words.len()).any(|at| {
        names_another(&words[..at], &words[at..], lexicon)
            || dates_it_back(&words[..at], &words[at..])
    })
}

/// "Your previous order", as the subject or the object. But "the last slot" is one on offer.
fn names_another(before: &[String], rest: &[String], lexicon: &Lexicon) -> bool {
    let (word, noun) = (rest.word(0), rest.word(1));
    let is_other = among(word, OTHER) || (is_month(word) && rest.has("was were"));
    if !is_other {
        return false;
    }
    let is_not_on_offer =
        among(word, "previous prior older") || among(before.last_word(), "your their his her a an");
    let is_a_thing =
        lexicon.is_noun(noun) || among(noun, "one bill invoice order payment message stay");
    // In "I booked it in place of your old one", the verb is of this occasion.
    let is_an_aside = before
        .iter()
        .rev()
        .take(2)
        .any(|word| among(word, "as of to than with from replacing"));
    is_not_on_offer && is_a_thing && !is_an_aside
}

/// "Last time", "two weeks ago", "was booked in March".
fn dates_it_back(before: &[String], rest: &[String]) -> bool {
    let (word, next) = (rest.word(0), rest.word(1));
    let is_a_comparison = || among(before.last_word(), "as like than from");
    match word {
        "last" => among(next, PERIODS) && !is_a_comparison() && before.last_word() != "the",
        "yesterday" => !is_a_comparison(),
        "ago" => before.has("while day days week weeks month months year years"),
        "in" | "year" if next.len() == 4 && next.parse::<u16>().is_ok() => before.has("was were"),
        "in" => {
            is_month(next)
                && (before.last_word() == "back"
                    || before.has("was were had called rang came visited"))
                && !before.has("for")
        }
        _ => false,
    }
}
