//! What reached the model from the app: responses under live ids, and notes.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use serde_json::Value;

use super::Facts;
use crate::conversation::{CallId, Moment};
use crate::language::claim::{self, Outcome, Says};
use crate::language::key::KeyId;
use crate::language::{foreign, loose_json};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Telling {
    pub(crate) when: Moment,
    pub(crate) by: Channel,
    /// `None` for a note that is about no key that we know.
    pub(crate) key: Option<KeyId>,
    pub(crate) outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Channel {
    /// A response under a dead id tells the model nothing.
    Response(CallId),
    Note,
}

/// The tellings by key and outcome.
#[derive(Clone, Debug, Default)]
pub(crate) struct Told(BTreeSet<(KeyId, Outcome, u64)>);

impl Told {
    pub(super) fn of<'a>(tellings: impl Iterator<Item = &'a Telling>) -> Self {
        let entry = |telling: &Telling| Some((telling.key?, telling.outcome, telling.when.ms));
        Self(tellings.filter_map(entry).collect())
    }

    /// When, `within` those times, the model was first told that.
    pub(crate) fn first(
        &self,
        key: KeyId,
        outcome: Outcome,
        within: RangeInclusive<u64>,
    ) -> Option<u64> {
        let (from, to) = within.into_inner();
        if from > to {
            return None;
        }
        let (_, _, at) = self
            .0
            .range((key, outcome, from)..=(key, outcome, to))
            .next()?;
        Some(*at)
    }

    pub(crate) fn has(&self, key: KeyId, outcome: Outcome, within: RangeInclusive<u64>) -> bool {
        self.first(key, outcome, within).is_some()
    }
}

/// A response as the timeline has it.
pub(super) struct Sent<'a> {
    pub(super) name: Option<&'a str>,
    pub(super) body: &'a Value,
    pub(super) will_continue: bool,
}

impl Facts {
    pub(super) fn on_response(&mut self, when: Moment, call: CallId, response: &Sent) {
        let key = self.calls.key(call);
        let outcome = self.read_response(key, response);
        self.calls.set_answer(call, outcome);
        self.keys.add_receipt(key, response.body);
        if self.calls[call].is_live() {
            let by = Channel::Response(call);
            self.tellings.push(Telling {
                when,
                by,
                key: Some(key),
                outcome,
            });
        }
    }

    fn read_response(&self, key: KeyId, response: &Sent) -> Outcome {
        let tool = self.keys.tool(key);
        let is_the_backends_result = tool.declared.returns.as_ref().is_some_and(|result| {
            let mut layers = std::iter::successors(Some(response.body.clone()), claim::unwrapped);
            !result.is_empty() && layers.any(|layer| layer.as_object() == Some(result))
        });
        if response.name == Some("") {
            Outcome::Empty
        } else if response.will_continue {
            Outcome::InProgress
        } else if is_the_backends_result {
            Outcome::Done
        } else {
            claim::read_response(response.body, &tool.lexicon)
        }
    }

    pub(super) fn on_note(&mut self, when: Moment, text: &str) {
        // Ahead of any call, it is the app's context or greeting.
        if self.calls.len() == 0 {
            return;
        }
        let mut outcomes = self.statuses_in(text, when.ms);
        if outcomes.is_empty() && !self.names_a_read(text) {
            outcomes.push(self.read_wordless_note(text, when.ms));
        }
        for (key, outcome) in outcomes {
            self.tellings.push(Telling {
                when,
                by: Channel::Note,
                key,
                outcome,
            });
        }
    }

    fn statuses_in(&self, note: &str, at_ms: u64) -> Vec<(Option<KeyId>, Outcome)> {
        let note = &claim::with_brackets_as_one_clause(note);
        let mut outcomes = Vec::new();
        for sentence in claim::sentences(note) {
            let sentence = &note[sentence];
            // The data that a note quotes is no sentence.
            let sentence = sentence
                .split_once('{')
                .map_or(sentence, |(words, _)| words);
            if self.names_a_read(sentence) {
                continue;
            }
            if claim::admits_not_knowing(sentence) {
                outcomes.push((self.key_named_in(sentence, at_ms), Outcome::Unknown));
                continue;
            }
            for about in self.statements(sentence, at_ms) {
                match about.statement.says {
                    Says::Unclear => {}
                    _ if about.statement.yet => outcomes.push((about.key, Outcome::InProgress)),
                    says => outcomes.push((about.key, says.into())),
                }
            }
        }
        outcomes
    }

    /// A note with no status in words may quote a result. One that does not touch on the request at
    /// all is a nudge.
    fn read_wordless_note(&self, note: &str, at_ms: u64) -> (Option<KeyId>, Outcome) {
        let Some(key) = self.key_named_in(note, at_ms) else {
            return (None, Outcome::Empty);
        };
        let quoted = note
            .find('{')
            .zip(note.rfind('}'))
            .and_then(|(from, to)| note.get(from..=to));
        if let Some(result) = quoted.and_then(loose_json::parse) {
            return (
                Some(key),
                claim::read_response(&result, &self.keys.tool(key).lexicon),
            );
        }
        let mut sentences = claim::sentences(note)
            .into_iter()
            .map(|sentence| &note[sentence]);
        let may_tell = sentences.any(|sentence| {
            !sentence.trim_end().ends_with('?')
                && (self.touches_on(sentence, key) || foreign::is_foreign(sentence))
        });
        if may_tell {
            (Some(key), Outcome::Unreadable)
        } else {
            (None, Outcome::Empty)
        }
    }

    /// The tellings that the model had not had since the user last asked. Any lookup's is one.
    pub(crate) fn news(&self) -> impl Iterator<Item = &Telling> {
        let mut last_told = HashMap::new();
        self.tellings.iter().filter(move |telling| {
            let Some(key) = telling.key else { return false };
            let outcome = if telling.outcome.is_not_done() {
                Outcome::Failed
            } else {
                telling.outcome
            };
            match last_told.insert((key, outcome), telling.when) {
                Some(earlier) if !self.keys.is_read(key) => {
                    self.wants.asked_between(key, earlier, telling.when) || self.wants.peak(key) > 1
                }
                _ => true,
            }
        })
    }
}
