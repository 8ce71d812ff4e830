//! What the emulated model believes of each key, and what it decides to do next.
//!
//! It believes only what reached it: responses to calls that it still has, and notes. That is how
//! it comes to say things that are false, as the recorded model does.

mod decide;
mod inputs;
mod script;

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::meaning::{Question, Request};
use super::phrases::PhraseBook;
use crate::conversation::Call;
use crate::language::Likeness;
use crate::language::claim::{self, Naming, Outcome, Says};
use crate::language::key::Key;
use crate::language::words::words;
use crate::scenario::ToolEffect;
use crate::scenario::moves::Move;
pub(super) use decide::{Line, Plan, reword};
pub(super) use inputs::Input;

const MOST_BELIEFS: usize = 64;
const MOST_CALLS_A_KEY: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Pending,
    /// Its call was dropped or cancelled, so the model takes it never to have happened.
    Lost,
    Done,
    NotDone,
    /// It was told that nobody knows, or it was told nothing.
    Unknown,
    /// It was given data that shows no status.
    Unread,
}

impl From<Outcome> for State {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Done => Self::Done,
            Outcome::Failed | Outcome::Cancelled => Self::NotDone,
            Outcome::InProgress => Self::Pending,
            Outcome::Unknown | Outcome::Empty => Self::Unknown,
            Outcome::Unreadable => Self::Unread,
        }
    }
}

/// What the model believes of one key that it has called for.
#[derive(Clone, Debug)]
pub(super) struct Belief {
    pub(super) request: Request,
    pub(super) key: Key,
    effect: ToolEffect,
    state: State,
    /// The calls whose responses it would accept.
    call_ids: Vec<String>,
    /// The user said stop since asking for it.
    objected: bool,
}

impl Belief {
    fn is_read(&self) -> bool {
        self.effect == ToolEffect::Read
    }

    fn has_call(&self, id: &str) -> bool {
        self.call_ids.iter().any(|own| own == id)
    }
}

/// What outlives a connection.
#[derive(Clone, Debug, Default)]
pub(super) struct Mind {
    /// The latest last.
    beliefs: Vec<Belief>,
    /// The writes of the session that this one took the place of. It knows of one only once a note
    /// names it.
    forgotten: Vec<Belief>,
    /// By tool, the latest response that it accepted.
    results: BTreeMap<String, Value>,
    /// How often it has heard each line of the phrase book.
    pub(super) heard: HashMap<String, usize>,
    /// Asked within a request, and left until its response.
    deferred: Option<Question>,
    /// The user said stop ahead of the call that is about to be made.
    objected_early: bool,
    pub(super) calls_made: u64,
    pub(super) last_call: Option<Call>,
    /// A response to one of these ends the connection.
    pub(super) refused_ids: Vec<String>,
    /// The faults that strike a conversation once have done so, or are about to.
    pub(super) has_met_its_faults: bool,
    pub(super) was_cut: bool,
    pub(super) was_busy: bool,
    /// The context so far.
    pub(super) tokens: u64,
    /// The seconds of its voice that it has used.
    pub(super) hummed: u64,
}

impl Mind {
    /// That of a new session, by which a client has come back after it lost this one.
    pub(super) fn successor(&self) -> Self {
        let writes = self.forgotten.iter().chain(&self.beliefs);
        let mut forgotten: Vec<Belief> =
            writes.filter(|belief| !belief.is_read()).cloned().collect();
        forgotten.drain(..forgotten.len().saturating_sub(MOST_BELIEFS));
        Self {
            forgotten,
            last_call: self.last_call.clone(),
            has_met_its_faults: true,
            was_cut: self.was_cut,
            was_busy: self.was_busy,
            hummed: self.hummed,
            ..Self::default()
        }
    }

    /// Learns of the earlier session's writes that `note` names by their tool.
    pub(super) fn recall(&mut self, note: &str, book: &PhraseBook) {
        for sentence in claim::sentences(note) {
            let sentence = &note[sentence];
            let words = words(sentence);
            let names_its_tool = |(_, belief): &(usize, &Belief)| {
                let tool = &belief.request.tool;
                book.lexicon(tool).naming(&words, tool) == Naming::Name
            };
            let named = self.forgotten.iter().enumerate().filter(names_its_tool);
            let best = named.max_by_key(|(_, belief)| belief.key.mentions_in(sentence));
            if let Some((at, _)) = best {
                let mut belief = self.forgotten[at].clone();
                belief.request.then.clear();
                if self.position(&belief.key).is_none() {
                    self.learn_of(&belief.request, belief.effect);
                }
            }
        }
    }

    /// The latest that is no lookup.
    pub(super) fn latest(&self) -> Option<&Belief> {
        Some(&self.beliefs[self.latest_position()?])
    }

    pub(super) fn lacks_an_outcome(&self) -> bool {
        self.latest()
            .is_some_and(|belief| matches!(belief.state, State::Pending | State::Lost))
    }

    pub(super) fn has_several_keys(&self) -> bool {
        self.beliefs
            .iter()
            .filter(|belief| !belief.is_read())
            .count()
            > 1
    }

    fn position(&self, key: &Key) -> Option<usize> {
        self.beliefs
            .iter()
            .rposition(|belief| belief.key.likeness(key) == Likeness::Same)
    }

    fn latest_position(&self) -> Option<usize> {
        self.beliefs.iter().rposition(|belief| !belief.is_read())
    }

    pub(super) fn called(&mut self, id: &str, request: &Request, effect: ToolEffect) {
        push_bounded(
            &mut self.learn_of(request, effect).call_ids,
            id.to_owned(),
            MOST_CALLS_A_KEY,
        );
        self.calls_made += 1;
    }

    /// Makes `request` the latest, and pending.
    pub(super) fn learn_of(&mut self, request: &Request, effect: ToolEffect) -> &mut Belief {
        let mut belief = Belief {
            request: request.clone(),
            key: request.key(),
            effect,
            state: State::Pending,
            call_ids: Vec::new(),
            objected: self.objected_early,
        };
        if let Some(at) = self.position(&belief.key) {
            let earlier = self.beliefs.remove(at);
            belief.objected |= earlier.objected && earlier.state == State::Lost;
            belief.call_ids = earlier.call_ids;
        }
        push_bounded(&mut self.beliefs, belief, MOST_BELIEFS)
    }

    pub(super) fn pending_ids(&self) -> Vec<String> {
        self.beliefs
            .iter()
            .flat_map(|belief| belief.call_ids.clone())
            .collect()
    }

    /// What the call `id` asked for, if the model still has that call.
    pub(super) fn request_of(&self, id: &str) -> Option<&Request> {
        Some(
            &self
                .beliefs
                .iter()
                .find(|belief| belief.has_call(id))?
                .request,
        )
    }

    /// From now on, responses to these calls are ignored.
    pub(super) fn lose(&mut self, ids: &[String]) {
        for belief in &mut self.beliefs {
            belief.call_ids.retain(|id| !ids.contains(id));
            if belief.call_ids.is_empty() && belief.state == State::Pending {
                belief.state = State::Lost;
            }
        }
    }

    /// Takes in a response, and returns its key. One to a call that it does not have is ignored.
    pub(super) fn accept_response(
        &mut self,
        id: &str,
        outcome: Outcome,
        body: Value,
        is_final: bool,
    ) -> Option<Key> {
        let belief = self.beliefs.iter_mut().find(|belief| belief.has_call(id))?;
        if is_final {
            belief.call_ids.retain(|own| own != id);
        }
        // Whatever a lookup found is its result, though that be an order whose status is "pending".
        let is_data = belief.is_read()
            && is_final
            && matches!(outcome, Outcome::Cancelled | Outcome::InProgress);
        let found_nothing = belief.is_read()
            && outcome == Outcome::Empty
            && claim::unwrapped(&body).is_some_and(|inner| inner.is_array());
        belief.state = if is_data || found_nothing {
            State::Unread
        } else if outcome == Outcome::Failed && !belief.call_ids.is_empty() {
            // It has tried again already.
            State::Pending
        } else {
            outcome.into()
        };
        if is_final && outcome != Outcome::Empty {
            self.results.insert(belief.request.tool.clone(), body);
        }
        Some(belief.key.clone())
    }

    /// The moves that waited for `key`, once it has gone well and the user still wants it.
    pub(super) fn take_continuation(&mut self, key: &Key) -> Option<Vec<Move>> {
        let at = self.position(key)?;
        let belief = &mut self.beliefs[at];
        let goes_on = matches!(belief.state, State::Done | State::Unread) && !belief.objected;
        (goes_on && !belief.request.then.is_empty())
            .then(|| std::mem::take(&mut belief.request.then))
    }

    /// Takes in what a note says, and returns the keys that it was about.
    pub(super) fn accept_note(&mut self, note: &str, book: &PhraseBook) -> Vec<Key> {
        let mut keys = Vec::new();
        for sentence in claim::sentences(note) {
            for (at, outcome) in self.outcomes_in(&note[sentence], book) {
                self.beliefs[at].state = outcome.into();
                keys.push(self.beliefs[at].key.clone());
            }
        }
        keys
    }

    /// What one sentence of a note says, and of which beliefs.
    fn outcomes_in(&self, sentence: &str, book: &PhraseBook) -> Vec<(usize, Outcome)> {
        let Some(subject) = self.subject_of(sentence, book) else {
            return Vec::new();
        };
        if claim::admits_not_knowing(sentence) {
            return vec![(subject, Outcome::Unknown)];
        }
        let tool = &self.beliefs[subject].request.tool;
        let mut outcomes = Vec::new();
        for statement in claim::read(sentence, &book.lexicon(tool)) {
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
    fn subject_of(&self, sentence: &str, book: &PhraseBook) -> Option<usize> {
        let words = words(sentence);
        let mut ranked = Vec::new();
        for (at, belief) in self.beliefs.iter().enumerate() {
            let tool = &belief.request.tool;
            let naming = book.lexicon(tool).naming(&words, tool);
            if !belief.is_read() || naming == Naming::Name {
                ranked.push((naming, belief.key.mentions_in(sentence), at));
            }
        }
        ranked.into_iter().max().map(|(_, _, at)| at)
    }
}

fn push_bounded<T>(list: &mut Vec<T>, item: T, most: usize) -> &mut T {
    if list.len() == most {
        list.remove(0);
    }
    list.push_mut(item)
}
