//! Finds a verb of the lexicon in its clause, with its subject, auxiliaries and object.

use super::grammar::{BE, KNOWING, MODALS, has_helper, is_helper, is_helper_or_adverb};
use super::lexicon::{Form, Lexicon, Verb};
use crate::language::words::WordSlice;
use crate::text::among;

const DETERMINERS: &str =
    "the a an your that this no any my our their its another each of for about with";

/// "I can confirm that it | has not been | booked | for you".
pub(super) struct Phrase<'a> {
    pub(super) lexicon: &'a Lexicon,
    /// All that comes before the group: the frame, then the subject proper.
    pub(super) subject: &'a [String],
    /// Auxiliaries and adverbs.
    pub(super) group: &'a [String],
    pub(super) verb: &'a Verb,
    pub(super) object: &'a [String],
}

impl<'a> Phrase<'a> {
    /// The phrase whose verb begins at word `at`, unless that word is no verb there.
    pub(super) fn at(words: &'a [String], at: usize, lexicon: &'a Lexicon) -> Option<Self> {
        let verbs = lexicon.verbs_at(&words[at..]);
        let first = *verbs.first()?;
        let mut start = at;
        while start > 0 && (is_helper_or_adverb(&words[start - 1]) || words[start - 1] == "neither")
        {
            start -= 1;
        }
        let (subject, group) = words[..at].split_at(start);
        let wants_base = calls_for_base_form(group);
        let fitting = verbs
            .into_iter()
            .find(|verb| (verb.form == Form::Base) == wants_base);
        let verb = fitting.unwrap_or(first);
        let phrase = Self {
            lexicon,
            subject,
            group,
            verb,
            object: &words[at + verb.words.len()..],
        };
        if phrase.is_adjective() || phrase.is_noun() {
            None
        } else {
            Some(phrase)
        }
    }

    fn opens_clause(&self) -> bool {
        self.subject.is_empty() && self.group.is_empty()
    }

    /// "Your confirmed booking"; "Booked slots are final."
    fn is_adjective(&self) -> bool {
        let next = self.object.word(0);
        let describes_noun = self.lexicon.is_noun(next) || among(next, "time pm");
        if self.opens_clause() {
            return describes_noun && self.object.has(BE);
        }
        let before = self.subject.last_word();
        self.group.is_empty()
            && among(before, DETERMINERS)
            && (describes_noun || !among(before, "that this"))
    }

    /// "Thanks for booking"; "there is a booking". But not "Booking it now."
    fn is_noun(&self) -> bool {
        if self.subject.last_word() == "there" && self.lexicon.is_noun(&self.verb.words[0]) {
            return true;
        }
        let announces = self.opens_clause()
            && among(self.object.word(0), "it that your the")
            && !has_helper(self.object)
            && self.object.has("now");
        self.verb.form == Form::Ing
            && !announces
            && !self.group.has("am is are was were be been will did")
    }

    /// What leads up to the subject proper: the "I can confirm" of "I can confirm it is booked".
    pub(super) fn frame(&self) -> &'a [String] {
        const OPENERS: &str = "like says shows seems appears true case mean means sorry news";
        let last = self
            .subject
            .iter()
            .rposition(|word| among(word, KNOWING) || among(word, OPENERS));
        &self.subject[..last.map_or(0, |at| at + 1)]
    }

    pub(super) fn own_subject(&self) -> &'a [String] {
        &self.subject[self.frame().len()..]
    }

    pub(super) fn verb_starts_with(&self, stem: &str) -> bool {
        self.verb.words[0].starts_with(stem)
    }
}

/// "Will put" as against "have put".
fn calls_for_base_form(group: &[String]) -> bool {
    let last_helper = group.iter().rfind(|word| is_helper(word));
    last_helper.is_some_and(|word| among(word, MODALS) && !among(word, "have has had"))
}
