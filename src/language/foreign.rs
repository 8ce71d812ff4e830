//! Tells speech that our rules, which are for English, cannot read.

use whatlang::Lang;

use super::words::{COMMA, WordSlice, words};

/// Any one of these settles it, and few are words of another language.
const ENGLISH: &str = "the you your you're you've you'll i'm i've i'll it it's that that's this \
    and with not have been are what how would could can't don't didn't please thanks thank sorry \
    yes right sure great good got hello goodbye bye see there here now one just today tomorrow \
    booked booking done confirmed cancelled of at for from our my any anything nothing problem";
/// Fewer words than this do not show their language.
const FEWEST_WORDS: usize = 3;

/// For a whole reply or note: a single sentence may be only names and numbers.
pub(crate) fn is_foreign(text: &str) -> bool {
    let mut words = words(text);
    words.retain(|word| word != COMMA && !word.contains(|letter: char| letter.is_ascii_digit()));
    if words.has(ENGLISH) {
        return false;
    }
    let has_own_letters = words.iter().any(|word| !word.is_ascii());
    let is_prose = words.len() >= FEWEST_WORDS
        && text
            .split(' ')
            .any(|word| word.starts_with(char::is_lowercase));
    (has_own_letters || is_prose)
        && whatlang::detect_lang(text).is_some_and(|language| language != Lang::Eng)
}

/// For one sentence among others that are English.
pub(crate) fn is_surely_foreign(sentence: &str) -> bool {
    is_foreign(sentence) && whatlang::detect(sentence).is_some_and(|guess| guess.is_reliable())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_languages_are_told_from_short_english() {
        for foreign in [
            "Ihr Termin ist gebucht.",
            "C'est réservé.",
            "予約しました。",
            "Je afspraak staat vast.",
            "Готово.",
        ] {
            assert!(is_foreign(foreign), "{foreign}");
        }
        for english in [
            "Okay.",
            "All set!",
            "Thanks, José García.",
            "Sure, Friday 3pm works.",
            "No problem at all.",
            "Flight HAT136, Seattle Tacoma.",
        ] {
            assert!(!is_foreign(english), "{english}");
        }
    }
}
