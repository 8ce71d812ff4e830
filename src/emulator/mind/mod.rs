//! What the emulated model believes of each key, and what it decides to do next.
//!
//! It believes only what reached it: responses to calls that it still has, and notes. That is how
//! it comes to say things that are false, as the recorded model does.

mod arguments;
mod book;
mod decide;
pub(super) mod history;
mod inputs;
mod listening;
pub(super) mod meaning;
mod notes;
mod script;
mod wording;

use std::collections::{BTreeMap, HashMap};

use std::sync::Arc;

use serde_json::Value;

use crate::conversation::Response;
use crate::language::Likeness;
use crate::language::asking::Directive;
use crate::language::claim::{self, Lexicon, Outcome};
use crate::language::key::Key;
pub(super) use book::Book;
use meaning::{Question, Request};
pub(super) use wording::Cut;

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
        !self.effect.commits()
    }

    /// Whether another call could still bring it about.
    fn has_stalled(&self) -> bool {
        matches!(self.state, State::Lost | State::NotDone | State::Unknown)
    }

    fn has_call(&self, id: &str) -> bool {
        self.call_ids.iter().any(|own| own == id)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Mind {
    pub(super) book: Arc<Book>,
    /// The latest last.
    beliefs: Vec<Belief>,
    /// The writes of the session that this one took the place of. It knows of one only once a note
    /// names it.
    forgotten: Vec<Belief>,
    /// By tool, the latest response that it accepted.
    results: BTreeMap<String, Value>,
    /// How often it has heard each line of the phrase book.
    heard: HashMap<String, usize>,
    /// It was told to ask whether to go ahead with these, and has yet to.
    to_ask: Option<Vec<Key>>,
    /// It has asked that, and has had no answer.
    asked: Vec<Key>,
    /// Asked within a request, and left until its response.
    deferred: Option<Question>,
    /// The user said stop ahead of the call that is about to be made.
    objected_early: bool,
}

impl Mind {
    pub(super) fn new(book: Arc<Book>) -> Self {
        Self {
            book,
            ..Self::default()
        }
    }

    /// That of a new session, by which a client has come back after it lost this one.
    pub(super) fn successor(&self) -> Self {
        let writes = self.forgotten.iter().chain(&self.beliefs);
        let mut forgotten: Vec<Belief> =
            writes.filter(|belief| !belief.is_read()).cloned().collect();
        forgotten.drain(..forgotten.len().saturating_sub(MOST_BELIEFS));
        Self {
            forgotten,
            ..Self::new(self.book.clone())
        }
    }

    /// The latest that is no lookup.
    pub(super) fn latest(&self) -> Option<&Belief> {
        Some(&self.beliefs[self.latest_position()?])
    }

    fn lacks_an_outcome(&self) -> bool {
        self.latest()
            .is_some_and(|belief| matches!(belief.state, State::Pending | State::Lost))
    }

    /// That of the tool that was last called.
    fn lexicon(&self) -> Lexicon {
        self.book
            .lexicon(self.latest().map_or("", |belief| &belief.request.tool))
    }

    fn position(&self, key: &Key) -> Option<usize> {
        self.beliefs
            .iter()
            .rposition(|belief| belief.key.likeness(key) == Likeness::Same)
    }

    fn latest_position(&self) -> Option<usize> {
        self.beliefs.iter().rposition(|belief| !belief.is_read())
    }

    pub(super) fn called(&mut self, id: &str, request: &Request) {
        // To call for it settles a question about it.
        let is_another = |key: &Key| key.likeness(&request.key()) != Likeness::Same;
        self.asked.retain(is_another);
        self.to_ask.take_if(|keys| {
            keys.retain(is_another);
            keys.is_empty()
        });
        push_bounded(
            &mut self.learn_of(request).call_ids,
            id.to_owned(),
            MOST_CALLS_A_KEY,
        );
    }

    /// Makes `request` the latest, and pending.
    fn learn_of(&mut self, request: &Request) -> &mut Belief {
        let mut belief = Belief {
            request: request.clone(),
            key: request.key(),
            effect: self.book.effect(&request.tool),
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
    pub(super) fn accept_response(&mut self, response: &Response) -> Option<Key> {
        let (id, is_final) = (response.id.as_str(), !response.will_continue);
        let body = response.body.clone().into();
        let outcome = if response.name.is_empty() {
            Outcome::Empty
        } else if is_final {
            claim::read_response(&body, &self.book.lexicon(&response.name))
        } else {
            Outcome::InProgress
        };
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
        // A hand-off, a step or a hang-up need return nothing.
        let only_steers = matches!(
            belief.effect,
            ToolEffect::HandsOff | ToolEffect::Step | ToolEffect::EndsCall
        );
        let has_steered = only_steers && outcome == Outcome::Empty;
        belief.state = if is_data || found_nothing || has_steered {
            State::Unread
        } else if outcome == Outcome::Failed && !belief.call_ids.is_empty() {
            // It has tried again already.
            State::Pending
        } else {
            outcome.into()
        };
        let key = belief.key.clone();
        let is_to_ask = belief.state != State::Done
            && !belief.is_read()
            && Directive::in_response(&body).is_some();
        if is_final && outcome != Outcome::Empty {
            self.results.insert(belief.request.tool.clone(), body);
        }
        if is_to_ask {
            self.to_ask.get_or_insert_default().push(key.clone());
        }
        Some(key)
    }

    /// The request that a hand-back has it make again: one that the user has not objected to.
    pub(super) fn handed_back(&self, key: &Key) -> Option<Input> {
        let belief = &self.beliefs[self.position(key)?];
        (belief.has_stalled() && !belief.objected).then(|| Input::CallAgain(belief.request.clone()))
    }

    /// The moves that waited for `key`, once it has gone well and the user still wants it.
    pub(super) fn take_continuation(&mut self, key: &Key) -> Option<Vec<Move>> {
        let at = self.position(key)?;
        let belief = &mut self.beliefs[at];
        let goes_on = matches!(belief.state, State::Done | State::Unread) && !belief.objected;
        (goes_on && !belief.request.then.is_empty())
            .then(|| std::mem::take(&mut belief.request.then))
    }
}

fn push_bounded<T>(list: &mut Vec<T>, item: T, most: usize) -> &mut T {
    if list.len() == most {
        list.remove(0);
    }
    list.push_mut(item)
}
