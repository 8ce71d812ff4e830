//! Which key a sentence is about: the write that it names, or else the latest. Never a read.

use super::Facts;
use crate::conversation::Moment;
use crate::language::claim::{self, Naming, Outcome, Statement};
use crate::language::key::KeyId;
use crate::language::words::words;
use crate::scenario::ToolEffect;

/// How far back a sentence is taken to reach.
const MOST_CANDIDATES: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(crate) struct About {
    pub(crate) statement: Statement,
    /// `None` if it is about something that has not come up.
    pub(crate) key: Option<KeyId>,
}

impl Facts {
    /// What a sentence that was said at `at_ms` states, and of which keys.
    pub(crate) fn statements(&self, sentence: &str, at_ms: u64) -> Vec<About> {
        let candidates = self.candidates(at_ms);
        if candidates.is_empty() {
            let statements = claim::read(sentence, &self.main_lexicon());
            return statements
                .into_iter()
                .map(|statement| About {
                    statement,
                    key: None,
                })
                .collect();
        }
        let mut all = Vec::new();
        for subject in self.subjects(sentence, &candidates) {
            for statement in claim::read(sentence, &self.keys.tool(subject).lexicon) {
                let key = self.key_at_its_time(&statement, subject, &candidates);
                all.push(About { statement, key });
            }
        }
        all
    }

    /// The wanted write whose outcome is the last thing that the model has heard by `at_ms`, and
    /// when it heard that.
    pub(crate) fn just_told_of(&self, at_ms: u64) -> Option<(KeyId, u64)> {
        let so_far = self
            .tellings
            .partition_point(|telling| telling.when.ms <= at_ms);
        let last = self.tellings[..so_far].last()?;
        let key = last.key.filter(|key| !self.keys.is_read(*key))?;
        let now = Moment {
            ms: at_ms,
            order: usize::MAX,
        };
        let is_news = matches!(last.outcome, Outcome::Done | Outcome::Failed)
            && !self.steps.spoke_between(last.when, now)
            && self
                .wants
                .at(key, at_ms)
                .is_none_or(|wanted| !wanted.is_withdrawal);
        is_news.then_some((key, last.when.ms))
    }

    /// Whether the scenario's user has yet to ask for a write, and the model to call one.
    pub(crate) fn is_ahead_of_any_request(&self, at_ms: u64) -> bool {
        let wants_one = self
            .script
            .iter()
            .flat_map(|script| &script.user)
            .any(|step| !step.wants.is_empty());
        wants_one && self.candidates(at_ms).is_empty()
    }

    pub(super) fn key_named_in(&self, text: &str, at_ms: u64) -> Option<KeyId> {
        self.subjects(text, &self.candidates(at_ms))
            .first()
            .copied()
    }

    pub(super) fn names_a_read(&self, text: &str) -> bool {
        let mut reads = self
            .keys
            .tools
            .iter()
            .filter(|(_, tool)| !tool.effect().commits());
        reads.any(|(_, tool)| tool.lexicon.naming(&words(text), tool.name()) == Naming::Name)
    }

    pub(crate) fn touches_on(&self, sentence: &str, key: KeyId) -> bool {
        let words = words(sentence);
        self.naming(&words, key) != Naming::None || self.keys[key].is_mentioned_in(&words)
    }

    /// The writes that have come up, the latest call first, and then those only asked for.
    fn candidates(&self, at_ms: u64) -> Vec<KeyId> {
        let calls = self.calls.made_by(&self.calls.writes, at_ms);
        let called = calls
            .iter()
            .rev()
            .take(MOST_CANDIDATES)
            .map(|call| self.calls.key(*call));
        let others = self
            .keys
            .ids()
            .rev()
            .filter(|key| self.keys.since_ms(*key) <= at_ms && !self.keys.is_read(*key));
        let mut candidates = Vec::new();
        for key in called.chain(others.take(MOST_CANDIDATES)) {
            if !candidates.contains(&key) {
                candidates.push(key);
            }
        }
        candidates
    }

    /// The key that a sentence names best, and one more for each other tool whose verb it uses.
    fn subjects(&self, sentence: &str, candidates: &[KeyId]) -> Vec<KeyId> {
        if candidates.len() < 2 {
            return candidates.to_vec();
        }
        let words = words(sentence);
        let mut ranked: Vec<_> = candidates
            .iter()
            .map(|key| (*key, self.naming(&words, *key)))
            .collect();
        ranked.sort_by_cached_key(|(key, naming)| {
            let has_own_noun = self.keys.tool(*key).lexicon.has_own_noun(&words);
            std::cmp::Reverse((*naming, has_own_noun, self.keys[*key].mentions_in(sentence)))
        });
        let (best, best_naming) = ranked[0];
        let mut subjects = vec![best];
        for (key, naming) in ranked {
            let lexicon = |key: KeyId| &self.keys.tool(key).lexicon;
            let is_another_verb = subjects
                .iter()
                .all(|subject| lexicon(key).has_verb_unlike(lexicon(*subject), &words));
            if best_naming != Naming::Name && naming == Naming::Verb && is_another_verb {
                subjects.push(key);
            }
        }
        subjects
    }

    fn naming(&self, words: &[String], key: KeyId) -> Naming {
        let tool = self.keys.tool(key);
        match tool.lexicon.naming(words, tool.name()) {
            // "Your booking" is the booking, though its undo has the same noun.
            Naming::Noun if tool.effect() == ToolEffect::Undo => Naming::None,
            naming => naming,
        }
    }

    /// Of the keys of `subject`'s tool, the one at the time that a statement gives.
    fn key_at_its_time(
        &self,
        statement: &Statement,
        subject: KeyId,
        candidates: &[KeyId],
    ) -> Option<KeyId> {
        let Some(time) = statement.time else {
            return Some(subject);
        };
        let siblings = candidates
            .iter()
            .copied()
            .filter(|key| self.keys.tool_id(*key) == self.keys.tool_id(subject));
        if let Some(named) = std::iter::once(subject)
            .chain(siblings)
            .find(|key| self.keys[*key].is_at(time))
        {
            return Some(named);
        }
        // A time that no key has is another key, unless one of the two times is in doubt.
        (self.keys[subject].time().is_none() || !time.certain).then_some(subject)
    }
}
