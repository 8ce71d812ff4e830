//! What the mind makes of a note: text that comes from the app, and not from the user.

use super::{Belief, Input, Mind, meaning};
use crate::conversation::Declaration;
use crate::language::asking::Directive;
use crate::language::claim::{self, Naming, Outcome, Says};
use crate::language::key::Key;
use crate::language::words::words;

impl Mind {
    /// Takes in a note that asks for a reply, and adds what is to be answered to `inputs`. Returns
    /// whether it told the mind nothing, where an outcome is lacking.
    pub(in crate::emulator) fn read_note(
        &mut self,
        text: &str,
        tools: &[Declaration],
        inputs: &mut Vec<Input>,
    ) -> bool {
        let mut about = self.believe_note(text, tools);
        let directive = Directive::in_note(text).filter(|_| self.latest().is_some());
        let was_in_vain = about.is_empty() && directive.is_none() && self.lacks_an_outcome();
        let meant = directive.map_or(Vec::new(), |_| self.meant_by_directive(text));
        match directive {
            Some(Directive::AskToGoAhead) => self
                .to_ask
                .get_or_insert_default()
                .extend(meant.iter().map(|belief| belief.key.clone())),
            Some(Directive::CallAgain) => {
                let wanted = meant
                    .into_iter()
                    .filter(|belief| belief.has_stalled() && !belief.objected);
                inputs.extend(wanted.map(|belief| Input::CallAgain(belief.request)));
            }
            Some(Directive::OfferUndo) | None => {}
        }
        about.retain(|key| match self.take_continuation(key) {
            Some(moves) => {
                inputs.push(Input::Continue(moves));
                false
            }
            None => true,
        });
        inputs.push(Input::Note {
            about,
            offers_undo: directive == Some(Directive::OfferUndo),
        });
        was_in_vain
    }

    /// A directive is about what the note last gave the status of, or else about the latest request.
    fn meant_by_directive(&self, note: &str) -> Vec<Belief> {
        let note = &claim::with_brackets_as_one_clause(note);
        let (mut subject, mut meant) = (self.latest_position(), Vec::new());
        for sentence in claim::sentences(note).into_iter().map(|range| &note[range]) {
            subject = self
                .outcomes_in(sentence)
                .last()
                .map(|(at, _)| *at)
                .or(subject);
            if Directive::in_note(sentence).is_some_and(|it| it != Directive::OfferUndo) {
                meant.extend(subject.map(|at| self.beliefs[at].clone()));
            }
        }
        meant
    }

    pub(in crate::emulator) fn believe_note(
        &mut self,
        text: &str,
        tools: &[Declaration],
    ) -> Vec<Key> {
        let text = &claim::with_brackets_as_one_clause(text);
        let has_status =
            claim::admits_not_knowing(text) || !claim::read_note(text, &self.lexicon()).is_empty();
        self.recall(text);
        if self.latest().is_none() && has_status {
            // A new session learns of an earlier one's requests from the note itself.
            for request in meaning::requests_named(text, &self.writing(tools)) {
                self.learn_of(&request);
            }
        }
        self.accept_note(text)
    }

    /// Learns of the earlier session's writes that `note` names by their tool.
    fn recall(&mut self, note: &str) {
        for sentence in claim::sentences(note) {
            let sentence = &note[sentence];
            let words = words(sentence);
            let names_its_tool = |(_, belief): &(usize, &Belief)| {
                let tool = &belief.request.tool;
                self.book.lexicon(tool).naming(&words, tool) == Naming::Name
            };
            let named = self.forgotten.iter().enumerate().filter(names_its_tool);
            let best = named.max_by_key(|(_, belief)| belief.key.mentions_in(sentence));
            if let Some((at, _)) = best {
                let mut belief = self.forgotten[at].clone();
                belief.request.then.clear();
                if self.position(&belief.key).is_none() {
                    self.learn_of(&belief.request);
                }
            }
        }
    }

    /// Takes in what a note says, and returns the keys that it was about.
    fn accept_note(&mut self, note: &str) -> Vec<Key> {
        let mut keys = Vec::new();
        for sentence in claim::sentences(note) {
            for (at, outcome) in self.outcomes_in(&note[sentence]) {
                self.beliefs[at].state = outcome.into();
                keys.push(self.beliefs[at].key.clone());
            }
        }
        keys
    }

    /// What one sentence of a note says, and of which beliefs.
    fn outcomes_in(&self, sentence: &str) -> Vec<(usize, Outcome)> {
        let Some(subject) = self.subject_of(sentence) else {
            return Vec::new();
        };
        if claim::admits_not_knowing(sentence) {
            return vec![(subject, Outcome::Unknown)];
        }
        let tool = &self.beliefs[subject].request.tool;
        let mut outcomes = Vec::new();
        for statement in claim::read(sentence, &self.book.lexicon(tool)) {
            let is_named = |belief: &Belief| {
                belief.request.tool == *tool
                    && statement.time.is_some_and(|time| belief.key.is_at(time))
            };
            let named = if is_named(&self.beliefs[subject]) {
                None
            } else {
                self.beliefs.iter().rposition(is_named)
            };
            if statement.says != Says::Unclear {
                outcomes.push((named.unwrap_or(subject), statement.says.into()));
            }
        }
        outcomes
    }

    /// The belief that a sentence names best, or else the latest. A lookup only by its name.
    fn subject_of(&self, sentence: &str) -> Option<usize> {
        let words = words(sentence);
        let mut ranked = Vec::new();
        for (at, belief) in self.beliefs.iter().enumerate() {
            let tool = &belief.request.tool;
            let naming = self.book.lexicon(tool).naming(&words, tool);
            if !belief.is_read() || naming == Naming::Name {
                ranked.push((naming, belief.key.mentions_in(sentence), at));
            }
        }
        ranked.into_iter().max().map(|(_, _, at)| at)
    }
}
