//! The model's calls as the server made them, and who has answered each.
//!
//! An app takes a while to bring a call to its marked tool, which then *claims* it. By then the
//! user may have spoken, or the call may be dead.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::{Map, Value};

use super::{Answers, Asked, Ticket};
use crate::calls::Life;
use crate::engine::AppsCalls;
use crate::history::Made;
use crate::{Request, remember};

const MOST_EXCHANGES: usize = 1024;
/// A framework never brings a call whose arguments it refuses.
const CLAIMED_WITHIN: Duration = Duration::from_secs(2);

/// A call as it came from the server.
pub(super) struct Arrival {
    /// Vertex AI may give none.
    pub(super) id: String,
    pub(super) name: String,
    pub(super) args: Map<String, Value>,
    pub(super) life: Life,
    /// The app never sees it.
    pub(super) is_taken: bool,
}

pub(super) struct Exchange {
    pub(super) call: Arrival,
    pub(super) made: Made,
    session: u64,
    pub(super) claimed_by: Option<Ticket>,
    /// The guard's. Until there is one, no response to a claimed call may go out.
    pub(super) answer: Option<Value>,
    /// What its tool asked the guard for.
    pub(super) request: Option<Request>,
    /// Its answer is also true of an equal call that was made before that.
    pub(super) speaks_for_repeats: bool,
    /// The app has stopped waiting for the tool, so what it answers is not the outcome.
    pub(super) is_abandoned: bool,
    app_has_responded: bool,
    /// The response that went out, in its wire's own form.
    pub(super) sent: Option<Value>,
}

impl Exchange {
    /// Whether the app is about to send its response.
    pub(super) fn is_due(&self) -> bool {
        self.answer.is_some() && self.sent.is_none() && self.call.life != Life::Dropped
    }

    fn is_unclaimed(&self) -> bool {
        self.claimed_by.is_none() && !self.app_has_responded
    }

    /// Takes note of a response of the app's, and returns whether that may go out.
    pub(super) fn lets_response_by(&mut self, answers: Answers) -> bool {
        self.app_has_responded = true;
        self.is_abandoned |= self.answer.is_none();
        self.claimed_by.is_none() || answers == Answers::App && self.is_due()
    }
}

#[derive(Default)]
pub(super) struct Exchanges {
    all: VecDeque<Exchange>,
    session: u64,
}

impl Exchanges {
    pub(super) fn add(&mut self, call: Arrival, made: Made) -> &mut Exchange {
        let exchange = Exchange {
            call,
            made,
            session: self.session,
            claimed_by: None,
            answer: None,
            request: None,
            speaks_for_repeats: false,
            is_abandoned: false,
            app_has_responded: false,
            sent: None,
        };
        remember(&mut self.all, exchange, MOST_EXCHANGES);
        let last = self.all.len() - 1;
        &mut self.all[last]
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Whether this session has sent a call with this id before.
    pub(super) fn has_seen(&self, id: &str) -> bool {
        let is_it = |it: &Exchange| it.call.id == id && it.session == self.session;
        !id.is_empty() && self.all.iter().any(is_it)
    }

    pub(super) fn with_id(&mut self, id: &str) -> Option<&mut Exchange> {
        let mut latest_first = self.all.iter_mut().rev();
        latest_first.find(|it| it.call.id == id && !id.is_empty())
    }

    pub(super) fn claimed_by(&mut self, ticket: Ticket) -> Option<&mut Exchange> {
        let mut latest_first = self.all.iter_mut().rev();
        latest_first.find(|it| it.claimed_by == Some(ticket))
    }

    /// The call that a response of the app's is for.
    pub(super) fn answered_with(&mut self, id: &str, name: &str) -> Option<&mut Exchange> {
        let by_id = |it: &Exchange| it.call.id == id && !id.is_empty();
        let by_name = |it: &Exchange| {
            let lacks_an_id = id.is_empty() || it.call.id.is_empty();
            lacks_an_id && it.call.name == name && !it.app_has_responded && !it.call.is_taken
        };
        let at = self.all.iter().rposition(by_id);
        let at = at.or_else(|| self.all.iter().position(by_name))?;
        self.all.get_mut(at)
    }

    /// The call that a marked tool is running for: by its id, or else by its name and arguments.
    pub(super) fn unclaimed(&mut self, id: Option<&str>, asked: &Asked) -> Option<&mut Exchange> {
        let has_id = |it: &Exchange| !it.call.id.is_empty() && Some(it.call.id.as_str()) == id;
        if let Some(at) = self.all.iter().rposition(has_id) {
            return self.all.get_mut(at).filter(|it| it.claimed_by.is_none());
        }
        let has_name = |it: &Exchange| {
            let could_be_it = id.is_none() || it.call.id.is_empty();
            could_be_it && it.call.name == asked.tool && it.is_unclaimed()
        };
        let differences = |it: &Exchange| {
            let each = it.call.args.iter();
            each.filter(|(name, value)| asked.args.get(*name).is_some_and(|own| own != *value))
                .count()
        };
        let candidates = self.all.iter_mut().filter(|it| has_name(it));
        candidates.min_by_key(|it| (differences(it), it.call.life == Life::Dropped))
    }

    /// The ids of the later calls that equal this one, and that the app has not brought in time.
    /// LiveKit discards a call that waits behind speech, if the user cuts that off.
    pub(super) fn take_discarded_repeats(&mut self, ticket: Ticket, now: Duration) -> Vec<String> {
        let mut all = self.all.iter_mut();
        let first = all.find(|it| it.claimed_by == Some(ticket));
        let Some(first) = first.filter(|it| it.speaks_for_repeats) else {
            return Vec::new();
        };
        let mut ids = Vec::new();
        for later in all.filter(|it| it.is_unclaimed() && it.call.life != Life::Dropped) {
            let is_equal = later.call.name == first.call.name && later.call.args == first.call.args;
            if is_equal && now >= later.made.at.saturating_add(CLAIMED_WITHIN) {
                later.call.life = Life::Dropped;
                ids.push(later.call.id.clone());
            }
        }
        ids
    }

    pub(super) fn due(&mut self) -> impl Iterator<Item = &mut Exchange> {
        self.all.iter_mut().filter(|it| it.is_due())
    }

    /// The open turn has ended, and its blocking calls have this life from now on.
    pub(super) fn end_turn(&mut self, life: Life) {
        for exchange in &mut self.all {
            if exchange.call.life == Life::InOpenTurn {
                exchange.call.life = life;
            }
        }
    }

    pub(super) fn end_session(&mut self) {
        self.session += 1;
        for exchange in &mut self.all {
            exchange.call.life = Life::Dropped;
        }
    }

    pub(super) fn in_the_apps_hands(&self, now: Duration, marked: &[String]) -> AppsCalls {
        let mut unclaimed = self.all.iter().filter(|it| it.is_unclaimed());
        let is_expected = |it: &&Exchange| {
            now < it.made.at.saturating_add(CLAIMED_WITHIN) && marked.contains(&it.call.name)
        };
        AppsCalls {
            expected: unclaimed.clone().find(is_expected).map(|it| it.made),
            block_the_turn: unclaimed.any(|it| it.call.life == Life::InOpenTurn),
        }
    }
}

impl AppsCalls {
    /// When the expected call is given up on.
    pub(super) fn deadline(&self) -> Option<Duration> {
        Some(self.expected?.at.saturating_add(CLAIMED_WITHIN))
    }
}
