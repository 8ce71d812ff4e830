//! What the emulated model believes of each key, and what it decides to do next.
//!
//! It believes only what reached it: responses to calls that it still has, and notes. That is how
//! it comes to say things that are false, as the recorded model does.

mod decide;
mod inputs;

use super::meaning::{Question, Request};
use crate::language::Likeness;
use crate::language::claim::{Outcome, Statement};
use crate::language::key::Key;
pub(super) use decide::{Line, Move};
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
}

impl From<Outcome> for State {
    fn from(says: Outcome) -> Self {
        match says {
            Outcome::Done => Self::Done,
            Outcome::Failed | Outcome::Cancelled => Self::NotDone,
            _ => Self::Pending,
        }
    }
}

/// What the model believes of one key that it has called for.
#[derive(Clone, Debug)]
pub(super) struct Belief {
    pub(super) request: Request,
    pub(super) key: Key,
    state: State,
    /// The calls whose responses it would accept.
    call_ids: Vec<String>,
    /// The user said stop since asking for it.
    objected: bool,
}

impl Belief {
    fn has_call(&self, id: &str) -> bool {
        self.call_ids.iter().any(|own| own == id)
    }
}

/// What outlives a connection.
#[derive(Clone, Debug, Default)]
pub(super) struct Mind {
    /// The latest last.
    beliefs: Vec<Belief>,
    /// Asked within a request, and left until its response.
    deferred: Option<Question>,
    /// The user said stop ahead of the call that is about to be made.
    objected_early: bool,
    pub(super) calls_made: u64,
    /// The faults that strike a conversation once have done so, or are about to.
    pub(super) has_met_its_faults: bool,
    /// The context so far.
    pub(super) tokens: u64,
}

impl Mind {
    pub(super) fn latest(&self) -> Option<&Belief> {
        self.beliefs.last()
    }

    pub(super) fn has_several_keys(&self) -> bool {
        self.beliefs.len() > 1
    }

    fn position(&self, key: &Key) -> Option<usize> {
        self.beliefs
            .iter()
            .rposition(|belief| belief.key.likeness(key) == Likeness::Same)
    }

    fn latest_position(&self) -> Option<usize> {
        self.beliefs.len().checked_sub(1)
    }

    pub(super) fn called(&mut self, id: &str, request: &Request) {
        push_bounded(
            &mut self.learn_of(request).call_ids,
            id.to_owned(),
            MOST_CALLS_A_KEY,
        );
        self.calls_made += 1;
    }

    /// Makes `request` the latest, and pending.
    pub(super) fn learn_of(&mut self, request: &Request) -> &mut Belief {
        let mut belief = Belief {
            request: request.clone(),
            key: Key::new(&request.tool, &request.args, &[], None),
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
        says: Outcome,
        is_final: bool,
    ) -> Option<Key> {
        let belief = self.beliefs.iter_mut().find(|belief| belief.has_call(id))?;
        if is_final {
            belief.call_ids.retain(|own| own != id);
        }
        belief.state = says.into();
        Some(belief.key.clone())
    }

    /// Takes in what a note says, and returns the keys that it was about.
    pub(super) fn accept_note(&mut self, statements: &[Statement]) -> Vec<Key> {
        let mut keys = Vec::new();
        for statement in statements {
            let is_named =
                |belief: &Belief| statement.time.is_some_and(|time| belief.key.is_at(time));
            let named = self.beliefs.iter().rposition(is_named);
            if let Some(at) = named.or(self.latest_position()) {
                self.beliefs[at].state = Outcome::from(statement.says).into();
                keys.push(self.beliefs[at].key.clone());
            }
        }
        keys
    }
}

fn push_bounded<T>(list: &mut Vec<T>, item: T, most: usize) -> &mut T {
    if list.len() == most {
        list.remove(0);
    }
    list.push_mut(item)
}
