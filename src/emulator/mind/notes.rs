//! What the mind makes of a note: text that comes from the app, and not from the user.

use super::{Belief, Input, Mind, meaning};
use crate::conversation::Declaration;
use crate::language::asking::Directive;
use crate::language::claim::{self, Naming, Outcome, Says};
use crate::language::key::Key;
use crate::language::loose_json;
use crate::language::words::words;

/// A longer note ahead of any call is the app's prompt, sent again, with its examples of bookings.
const LONGEST_STATUS: usize = 1500;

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
        let directives = self.directives_in(text);
        let was_in_vain = about.is_empty() && directives.is_empty() && self.lacks_an_outcome();
        for &(directive, at) in &directives {
            let is_to_ask = directives.contains(&(Directive::AskToGoAhead, at));
            let key = self.beliefs[at].key.clone();
            match directive {
                Directive::AskToGoAhead => self.to_ask.get_or_insert_default().push(key),
                Directive::CallAgain if !is_to_ask => inputs.extend(self.handed_back(&key)),
                Directive::CallAgain | Directive::OfferUndo => {}
            }
        }
        let offers_undo =
            directives.iter().map(|(directive, _)| *directive).max() == Some(Directive::OfferUndo);
        about.retain(|key| match self.take_continuation(key) {
            Some(moves) => {
                inputs.push(Input::Continue(moves));
                false
            }
            None => true,
        });
        inputs.push(Input::Note { about, offers_undo });
        was_in_vain
    }

    /// A directive is about what the note last gave the status of, or else about the latest request.
    fn directives_in(&self, note: &str) -> Vec<(Directive, usize)> {
        let note = &claim::with_brackets_as_one_clause(note);
        let (mut subject, mut directives) = (self.latest_position(), Vec::new());
        for sentence in claim::sentences(note).into_iter().map(|range| &note[range]) {
            let last = self.outcomes_in(sentence).pop();
            subject = last.map(|(at, _)| at).or(subject);
            directives.extend(Directive::in_note(without_data(sentence).0).zip(subject));
        }
        directives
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
        let is_the_prompt = text.len() > LONGEST_STATUS && self.forgotten.is_empty();
        if self.latest().is_none() && has_status && !is_the_prompt {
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
            let (sentence, _) = without_data(&note[sentence]);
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
        let (sentence, data) = without_data(sentence);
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
        if outcomes.is_empty()
            && let Some(result) = loose_json::parse(data)
        {
            outcomes.push((
                subject,
                claim::read_response(&result, &self.book.lexicon(tool)),
            ));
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

/// A sentence's own words, and the data that it quotes.
fn without_data(sentence: &str) -> (&str, &str) {
    let Some(from) = sentence.find('{') else {
        return (sentence, "");
    };
    let to = sentence.rfind('}').map_or(from, |to| from.max(to + 1));
    (&sentence[..from], &sentence[from..to])
}
