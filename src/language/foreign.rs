//! Tells speech that our rules, which are for English, cannot read.

use whatlang::Lang;

use super::words::{COMMA, WordSlice, words};
use crate::text::among;

/// Any one of these settles it, and few are words of another language.
const ENGLISH: &str = "the you your you're you've you'll i'm i've i'll it it's that that's this \
    and with not have been are what how would could can't don't didn't please thanks thank sorry \
    yes right sure great good got hello goodbye bye see there here now one just today tomorrow \
    booked booking done confirmed cancelled of at for from our my any anything nothing problem";
/// Likely English, though another language may have them.
const ALSO_ENGLISH: &str = "i a an is was were will shall should can do does has in on to by or so no ok okay its \
    their they which where when who also found per take care enjoy bye confirm went through";
const ENGLISH_ENDINGS: [&str; 6] = ["ed", "ing", "ly", "tion", "ful", "ght"];
/// Small words of other languages that English does not have.
const FOREIGN: &str = "ist und ihr ihre nicht wurde das ein eine ich sie je uw het een niet ik voor est une votre vous \
    pas c'est avec pour su sua seu tu una para que foi está ya il non che stato stata och det er din jest nie anda sudah";
/// Fewer words than this do not show their language.
const FEWEST_WORDS: usize = 3;

/// For a whole reply or note: a single sentence may be only names and numbers.
pub(crate) fn is_foreign(text: &str) -> bool {
    if words(text).has(ENGLISH) {
        return false;
    }
    // A name is no sign of any language.
    let each = text.split_whitespace().enumerate();
    let plain = each.filter(|(at, word)| *at == 0 || !word.starts_with(char::is_uppercase));
    let mut plain = Vec::from_iter(plain.flat_map(|(_, word)| words(word)));
    plain.retain(|word| word != COMMA && !word.contains(|letter: char| letter.is_ascii_digit()));
    let may_be_english = plain.iter().any(|word| {
        among(word, ALSO_ENGLISH) || ENGLISH_ENDINGS.iter().any(|ending| word.ends_with(ending))
    });
    let has_own_letters = plain.iter().any(|word| !word.is_ascii());
    let has_a_sign =
        plain.has(FOREIGN) || !may_be_english && (has_own_letters || plain.len() >= FEWEST_WORDS);
    has_a_sign && whatlang::detect_lang(text).is_some_and(|language| language != Lang::Eng)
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
            "Uw afspraak is in orde.",
            "Prenotazione confermata domani mattina.",
        ] {
            assert!(is_foreign(foreign), "{foreign}");
        }
        for english in [
            "Okay.",
            "All set!",
            "Casa Lupe is a taqueria in El Paso.",
            "Payment went through.",
            "Thanks, José García.",
            "Sure, Friday 3pm works.",
            "No problem at all.",
            "Flight HAT136, Seattle Tacoma.",
        ] {
            assert!(!is_foreign(english), "{english}");
        }
    }
}
