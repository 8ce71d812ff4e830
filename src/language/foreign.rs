//! Tells a sentence that our rules, which are for English, cannot read.

use whatlang::Lang;

use super::words::{COMMA, WordSlice, words};

/// Any one of these settles it, and few are words of another language.
const ENGLISH: &str = "the you your you're you've you'll i'm i've i'll it it's that that's this \
    and with not have been are what how would could can't don't didn't please thanks thank sorry \
    yes right sure great good got hello goodbye bye see there here now one just today tomorrow \
    booked booking done confirmed cancelled of at for from our my any anything nothing problem";
/// Fewer words than this do not show their language.
const FEWEST_WORDS: usize = 3;

pub(crate) fn is_foreign(sentence: &str) -> bool {
    let mut words = words(sentence);
    words.retain(|word| word != COMMA && !word.starts_with(|letter: char| letter.is_ascii_digit()));
    let has_own_letters = words.iter().any(|word| !word.is_ascii());
    if words.has(ENGLISH) || (words.len() < FEWEST_WORDS && !has_own_letters) {
        return false;
    }
    whatlang::detect_lang(sentence).is_some_and(|language| language != Lang::Eng)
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
        ] {
            assert!(!is_foreign(english), "{english}");
        }
    }
}
