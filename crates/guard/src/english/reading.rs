//! Reads an utterance clause by clause, and keeps what is still in force.

use super::clause::{Clause, NEGATIONS};
use super::cues::{Cue, Found};
use super::specifics::{self, Agreement, is_specific};
use super::subject::Subject;
use super::words::{ASSENT, FUNCTION_WORDS, Words, among};

/// What has been made of an utterance so far.
pub(super) struct Reading<'a> {
    pub(super) subject: &'a Subject,
    /// The cue that is in force. Never `Harmless` or `Approve`.
    pub(super) cue: Option<Cue>,
    /// The words since the last cue that set aside what came before, less those ruled out.
    pub(super) wanted: Vec<String>,
    /// Words ruled out: "not 3pm", "instead of 3pm", "cancel the 3pm".
    pub(super) rejected: Vec<String>,
    /// A word of the request's own was said, neither in a question nor to rule it out.
    pub(super) names_request: bool,
    /// A question followed the last cue, and accounts for a pause.
    pub(super) ends_in_question: bool,
    /// The words of this clause are being ruled out.
    ruling_out: bool,
}

impl<'a> Reading<'a> {
    pub(super) fn of(clauses: &[Vec<String>], subject: &'a Subject) -> Self {
        let mut reading = Self {
            subject,
            cue: None,
            wanted: Vec::new(),
            rejected: Vec::new(),
            names_request: false,
            ends_in_question: false,
            ruling_out: false,
        };
        for words in clauses {
            reading.read_clause(&Clause::new(words));
        }
        reading
    }

    fn read_clause(&mut self, clause: &Clause) {
        self.ruling_out = false;
        let mut at = 0;
        while at < clause.words.len() {
            if let Some(found) = clause.cue_at(at, self.subject, self.ruling_out) {
                self.read_cue(found, &clause.words[at], &clause.words[at + found.length..]);
                at += found.length;
            } else {
                self.read_word(clause, at);
                at += 1;
            }
        }
        self.ends_in_question |= clause.is_question;
    }

    /// Takes in a cue, given its first word and the `rest` of its clause.
    fn read_cue(&mut self, found: Found, first: &str, rest: &[String]) {
        let rules_out = among(first, NEGATIONS) || among(rest.word(0), "of than from");
        let starts_over = match found.cue {
            Cue::Stop => true,
            // "4pm instead" and "4pm, not 3pm" keep what came before them.
            Cue::Change => !rules_out && !among(first, "instead better"),
            // So does "make it 4pm, actually".
            Cue::Pause => !(rest.is_empty() && self.cue == Some(Cue::Change)),
            Cue::Harmless | Cue::Go | Cue::Approve | Cue::Doubt => false,
        };
        if starts_over {
            self.rejected.append(&mut self.wanted);
        }
        self.ruling_out = match found.cue {
            Cue::Stop => true,
            Cue::Change | Cue::Doubt => rules_out && rest.word(0) != "from",
            Cue::Harmless | Cue::Go | Cue::Approve | Cue::Pause => false,
        };
        match found.cue {
            Cue::Go => self.go_ahead(rest),
            cue => self.signal(cue),
        }
    }

    /// Takes in a word that is no cue.
    fn read_word(&mut self, clause: &Clause, at: usize) {
        let word = &clause.words[at];
        let rest = &clause.words[at + 1..];
        let is_meant = !self.ruling_out && !clause.is_question;
        let orders = is_meant && word == self.subject.verb() && !clause.words.has("if");
        if orders && self.asks_anew(&clause.words[..at], rest) {
            self.go_ahead(rest);
        }
        if clause.is_unknown_order(at, self.subject) {
            self.signal(Cue::Doubt);
        }
        self.names_request |= is_meant && self.subject.has(word);
        if word == "and" {
            self.ruling_out = false;
        }
        if self.ruling_out {
            self.rejected.push(word.clone());
        } else {
            self.wanted.push(word.clone());
        }
    }

    /// Puts `cue` in force, unless the one that is outweighs it.
    fn signal(&mut self, cue: Cue) {
        self.ends_in_question = false;
        match (self.cue, cue) {
            (_, Cue::Harmless)
            | (Some(Cue::Stop), Cue::Approve)
            | (Some(Cue::Stop | Cue::Change | Cue::Doubt), Cue::Pause)
            | (Some(Cue::Stop | Cue::Change), Cue::Doubt) => {}
            (_, Cue::Approve) => self.cue = Some(Cue::Go),
            _ => self.cue = Some(cue),
        }
    }

    /// Whether the request's own verb, between these words, asks for it anew.
    fn asks_anew(&self, before: &[String], rest: &[String]) -> bool {
        let named = specifics::read(rest);
        if named.is_empty() {
            return self.subject.is_object_of(rest) && self.cue != Some(Cue::Change);
        }
        // "I don't have long, so book me 3pm": a plain order outweighs a doubt before it.
        self.cue == Some(Cue::Doubt)
            && before.has_only(FUNCTION_WORDS)
            && named
                .iter()
                .all(|specific| self.subject.compare(specific) == Agreement::Agrees)
    }

    /// A go-ahead, with the `rest` of its clause. In "cancel it, and go on with my question" it is
    /// not for the request, and so cannot be trusted to take a stop back.
    fn go_ahead(&mut self, rest: &[String]) {
        let is_for_request = rest.iter().all(|word| {
            self.subject.has(word)
                || is_specific(word)
                || among(word, FUNCTION_WORDS)
                || among(word, ASSENT)
                || among(word, "after anyway again go ahead")
        });
        let is_unclear = self.cue == Some(Cue::Stop) && !is_for_request;
        self.cue = Some(if is_unclear { Cue::Doubt } else { Cue::Go });
        self.ends_in_question = false;
    }
}
