//! The request that an utterance is compared with.

use super::specifics::{self, Agreement, Specific};
use super::words::{FUNCTION_WORDS, Words, among, clauses};

const UNDOING: &str =
    "cancel stop abort undo delete remove drop refund return revoke close end unsubscribe";

/// A request in words, its verb first: "book slot tomorrow 3pm".
pub(super) struct Subject {
    words: Vec<String>,
    specifics: Vec<Specific>,
}

impl Subject {
    pub(super) fn new(text: &str) -> Self {
        let words = clauses(text).concat();
        Self {
            specifics: specifics::read(&words),
            words,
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
        let each = self.specifics.iter().map(|own| own.compare(specific));
        each.max().unwrap_or(Agreement::Unrelated)
    }

    /// Whether `words` point at it: "it", "that", or a word of its own.
    pub(super) fn is_object_of(&self, words: &[String]) -> bool {
        words.has("it that this anything everything one") || words.iter().any(|word| self.has(word))
    }
}
