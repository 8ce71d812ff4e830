//! The request that an utterance is compared with.

use std::mem::discriminant;

use super::specifics::{self, Agreement, Specific, is_specific};
use super::words::{FUNCTION_WORDS, Words, among, clauses};

const UNDOING: &str = "cancel stop abort undo delete remove drop refund return revoke close end \
    unsubscribe release pause mute opt";

const ENDINGS: &str = "s es d ed led ped ing ling ping lation";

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

    fn verb(&self) -> &str {
        self.words.word(0)
    }

    /// Whether `word` is one of its own words, give or take an ending. Numbers are compared apart.
    pub(super) fn has(&self, word: &str) -> bool {
        if among(word, FUNCTION_WORDS) || is_specific(word) {
            return false;
        }
        let is_a_form_of = |long: &str, short: &str| {
            let ending = long.strip_prefix(short);
            ending.is_some_and(|ending| ending.is_empty() || among(ending, ENDINGS))
        };
        let mut own = self.words.iter();
        own.any(|own| is_a_form_of(word, own) || word.len() > 3 && is_a_form_of(own, word))
    }

    /// Whether `word` is a form of its verb.
    pub(super) fn is_verb(&self, word: &str) -> bool {
        match word.strip_prefix(self.verb()) {
            Some(ending) if !self.words.is_empty() => ending.is_empty() || among(ending, ENDINGS),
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

    fn comparisons(&self, words: &[String]) -> impl Iterator<Item = Agreement> {
        let named = specifics::read(words).into_iter();
        named.map(|specific| self.compare(&specific))
    }

    /// Whether `words` name one of its times, days or numbers.
    pub(super) fn has_a_value_in(&self, words: &[String]) -> bool {
        self.comparisons(words).any(|it| it == Agreement::Agrees)
    }

    pub(super) fn has_every_value_in(&self, words: &[String]) -> bool {
        self.comparisons(words).all(|it| it == Agreement::Agrees)
    }

    pub(super) fn is_contradicted_by(&self, words: &[String]) -> bool {
        self.comparisons(words).any(|it| it == Agreement::Differs)
    }

    pub(super) fn is_replaced_in(&self, words: &[String]) -> bool {
        let named = specifics::read(words);
        named.iter().any(|one| {
            let is_of_its_kind = |other: &&Specific| discriminant(*other) == discriminant(one);
            let mut of_its_kind = named.iter().filter(is_of_its_kind);
            of_its_kind.all(|other| self.compare(other) == Agreement::Differs)
        })
    }

    pub(super) fn is_named_in(&self, words: &[String]) -> bool {
        words.iter().any(|word| self.has(word)) || self.has_a_value_in(words)
    }
}
