//! The request that an utterance is compared with.

use super::specifics::{self, Agreement, Specific};
use super::words::{FUNCTION_WORDS, Words, among, clauses};

const UNDOING: &str =
    "cancel stop abort undo delete remove drop refund return revoke close end unsubscribe";

/// A request in words, its verb first: "book slot tomorrow 3pm".
pub(super) struct Subject {
    words: Vec<String>,
    specifics: Vec<Specific>,
    /// The numbers inside its ids. They may be what the user calls it, or mean nothing to them.
    in_ids: Vec<Specific>,
}

/// "fri-1100", "t-9", "slot_41".
fn is_id(token: &str) -> bool {
    token.split_once(['-', '_']).is_some_and(|(name, number)| {
        let is_all =
            |text: &str, test: fn(char) -> bool| !text.is_empty() && text.chars().all(test);
        is_all(name, char::is_alphabetic) && is_all(number, char::is_numeric)
    })
}

impl Subject {
    pub(super) fn new(text: &str) -> Self {
        let (ids, rest): (Vec<&str>, Vec<&str>) = text.split(' ').partition(|token| is_id(token));
        let read = |tokens: &[&str]| specifics::read(&clauses(&tokens.join(" ")).concat());
        Self {
            words: clauses(text).concat(),
            specifics: read(&rest),
            in_ids: read(&ids),
        }
    }

    pub(super) fn verb(&self) -> &str {
        self.words.word(0)
    }

    /// Whether `word` is one of its own, give or take an ending.
    pub(super) fn has(&self, word: &str) -> bool {
        if among(word, FUNCTION_WORDS) {
            return false;
        }
        self.words
            .iter()
            .any(|own| own == word || (own.len() >= 3 && word.starts_with(own)))
    }

    /// Whether `word` is a form of its verb.
    pub(super) fn is_verb(&self, word: &str) -> bool {
        match word.strip_prefix(self.verb()) {
            Some(ending) if !self.words.is_empty() => {
                ending.is_empty() || among(ending, "d ed led ped ing ling ping lation")
            }
            _ => false,
        }
    }

    /// Whether it takes something away, so that "keep it" objects to it.
    pub(super) fn undoes(&self) -> bool {
        among(self.verb(), UNDOING)
    }

    /// How `specific` compares with the nearest of its own.
    pub(super) fn compare(&self, specific: &Specific) -> Agreement {
        let agrees = |own: &Specific| own.compare(specific) == Agreement::Agrees;
        if self.in_ids.iter().any(agrees) {
            return Agreement::Agrees;
        }
        let each = self.specifics.iter().map(|own| own.compare(specific));
        each.max().unwrap_or(Agreement::Unrelated)
    }

    /// Whether `words` point at it: "it", "that", or a word of its own.
    pub(super) fn is_object_of(&self, words: &[String]) -> bool {
        words.has("it that this anything everything one") || words.iter().any(|word| self.has(word))
    }
}
