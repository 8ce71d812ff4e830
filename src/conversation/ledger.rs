//! The ledger of calls: is this call live, answered or dead, and since when?
//!
//! The session, our apps and the checker all ask here, so they cannot disagree. A call is live from
//! its arrival until it dies, and only a replay into a new session brings it back. It is answered
//! by its first response, dead or alive, unless that response went into a link that then proved dead.

use std::collections::HashMap;

use super::{Behavior, Feature, Rules};

/// A time, and a place in the order of events to break the ties that are common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment {
    pub(crate) ms: u64,
    pub(crate) order: usize,
}

/// A call's place in its [`Ledger`]. The provider's own id may be repeated, or missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct CallId(usize);

impl CallId {
    /// How many calls came before it.
    pub(crate) fn index(self) -> usize {
        self.0
    }
}

#[derive(Clone, Debug)]
pub(crate) struct CallRecord {
    /// The provider's id.
    pub(crate) id: String,
    pub(crate) tool: String,
    pub(crate) made: Moment,
    pub(crate) answered: Option<Moment>,
    pub(crate) died: Option<Moment>,
    /// A cancellation named it.
    pub(crate) cancelled: bool,
    /// It was made in a session that has since been replaced by a new one.
    pub(crate) forgotten: bool,
}

impl CallRecord {
    pub(crate) fn is_live(&self) -> bool {
        self.died.is_none()
    }

    pub(crate) fn awaits_response(&self) -> bool {
        self.is_live() && self.answered.is_none()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Ledger {
    /// Those of the provider that the app speaks.
    pub(crate) rules: Rules,
    calls: Vec<CallRecord>,
    by_id: HashMap<String, Vec<CallId>>,
    behaviors: HashMap<String, Behavior>,
    /// That of a tool that declares none.
    default_behavior: Behavior,
    /// The calls whose turn has not completed, with the behaviour of each.
    open_turn: Vec<(CallId, Behavior)>,
    /// The open turn has spoken, or finished generating.
    model_went_on: bool,
    /// Until this connection is lost.
    refuses_ids: bool,
}

impl Ledger {
    pub(crate) fn new(rules: Rules) -> Self {
        Self {
            rules,
            calls: Vec::new(),
            by_id: HashMap::new(),
            behaviors: HashMap::new(),
            default_behavior: Behavior::Unset,
            open_turn: Vec::new(),
            model_went_on: false,
            refuses_ids: false,
        }
    }

    /// Takes in a setup: its model, and the behaviour that each tool declares.
    pub(crate) fn declare<'a>(
        &mut self,
        model: &str,
        tools: impl Iterator<Item = (&'a str, Behavior)>,
    ) {
        self.default_behavior = Rules::default_behavior(model);
        self.behaviors = tools
            .map(|(name, behavior)| (name.to_owned(), behavior))
            .collect();
    }

    /// For a timeline that gives one behaviour, and no tools.
    pub(crate) fn declare_for_all(&mut self, behavior: Behavior) {
        self.default_behavior = behavior;
    }

    /// `Unset` if neither the tool nor its model says.
    pub(crate) fn behavior_of(&self, tool: &str) -> Behavior {
        match self.behaviors.get(tool) {
            _ if !self.rules.has(Feature::Blocking) => Behavior::NonBlocking,
            None | Some(Behavior::Unset) => self.default_behavior,
            Some(declared) => *declared,
        }
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = CallId> + use<> {
        (0..self.calls.len()).map(CallId)
    }

    pub(crate) fn len(&self) -> usize {
        self.calls.len()
    }

    /// Every call with the provider's `id`: one, unless the provider gives no ids.
    pub(crate) fn with_id(&self, id: &str) -> &[CallId] {
        self.by_id.get(id).map_or(&[], Vec::as_slice)
    }

    /// The call that a response or a job under `id` is for: the oldest that has no answer.
    pub(crate) fn find(&self, id: &str) -> Option<CallId> {
        let calls = self.with_id(id);
        let unanswered = calls.iter().find(|call| self[**call].answered.is_none());
        unanswered.or(calls.first()).copied()
    }

    pub(crate) fn was_cancelled(&self, id: &str) -> bool {
        self.find(id).is_some_and(|call| self[call].cancelled)
    }

    pub(crate) fn awaits_a_response(&self) -> bool {
        self.awaiting().next().is_some()
    }

    pub(crate) fn awaiting(&self) -> impl Iterator<Item = &CallRecord> {
        self.calls.iter().filter(|call| call.awaits_response())
    }

    /// Enters a call, and returns it. An id that comes twice is one call, and gives `None`.
    pub(crate) fn called(&mut self, at: Moment, id: &str, tool: &str) -> Option<CallId> {
        let behavior = self.behavior_of(tool);
        if !id.is_empty()
            && let Some(known) = self.find(id)
        {
            self.open_turn.push((known, behavior));
            return None;
        }
        let call = CallId(self.calls.len());
        self.calls.push(CallRecord {
            id: id.to_owned(),
            tool: tool.to_owned(),
            made: at,
            answered: None,
            died: self.refuses_ids.then_some(at),
            cancelled: false,
            forgotten: self.refuses_ids,
        });
        self.by_id.entry(id.to_owned()).or_default().push(call);
        self.open_turn.push((call, behavior));
        Some(call)
    }

    /// Enters a response, and returns the call that it is for.
    pub(crate) fn answered(&mut self, at: Moment, id: &str) -> Option<CallId> {
        let call = self.find(id)?;
        self.calls[call.0].answered.get_or_insert(at);
        Some(call)
    }

    pub(crate) fn cancelled(&mut self, at: Moment, id: &str) {
        for call in self.with_id(id).to_vec() {
            let record = &mut self.calls[call.0];
            record.cancelled = true;
            record.died.get_or_insert(at);
        }
    }

    /// A cascade's history has lost it.
    pub(crate) fn dropped(&mut self, at: Moment, id: &str) {
        if let Some(call) = self.find(id) {
            self.calls[call.0].died.get_or_insert(at);
        }
    }

    pub(crate) fn model_went_on(&mut self) {
        self.model_went_on = true;
    }

    /// Only a blocking call dies with its turn.
    pub(crate) fn interrupted(&mut self, at: Moment) {
        for &(call, behavior) in &self.open_turn {
            let was_blocking = match behavior {
                Behavior::Blocking => true,
                Behavior::NonBlocking => false,
                // A blocking call holds its turn in silence.
                Behavior::Unset => !self.model_went_on,
            };
            if was_blocking {
                self.calls[call.0].died.get_or_insert(at);
            }
        }
        self.turn_ended();
    }

    /// The model's turn is over, or its connection is.
    pub(crate) fn turn_ended(&mut self) {
        self.open_turn.clear();
        self.model_went_on = false;
    }

    /// The link has proved dead, so no response that was sent after `good_until_ms` arrived.
    pub(crate) fn link_lost(&mut self, good_until_ms: u64) {
        self.turn_ended();
        self.refuses_ids = false;
        for record in &mut self.calls {
            if record
                .answered
                .is_some_and(|answered| answered.ms > good_until_ms)
            {
                record.answered = None;
            }
        }
    }

    /// The connection is being cut, and the next will refuse its ids, even one that is on its way.
    pub(crate) fn ids_refused(&mut self, at: Moment) {
        self.session_replaced(at);
        self.refuses_ids = true;
    }

    /// The app has told a new session of a call that an earlier one made.
    pub(crate) fn replayed(&mut self, id: &str) {
        if let Some(call) = self.find(id) {
            self.calls[call.0].forgotten = false;
            self.calls[call.0].died = None;
        }
    }

    /// A new connection did not resume the session, and so knows none of its calls.
    pub(crate) fn session_replaced(&mut self, at: Moment) {
        for record in &mut self.calls {
            record.forgotten = true;
            record.died.get_or_insert(at);
        }
    }
}

impl std::ops::Index<CallId> for Ledger {
    type Output = CallRecord;

    fn index(&self, call: CallId) -> &CallRecord {
        &self.calls[call.0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(ms: u64) -> Moment {
        Moment { ms, order: 0 }
    }

    #[test]
    fn an_interruption_kills_only_the_calls_of_the_open_turn() {
        let mut ledger = Ledger::new(Rules::GEMINI);
        let earlier = ledger.called(at(1), "a", "book").unwrap();
        ledger.turn_ended();
        let open = ledger.called(at(2), "b", "book").unwrap();
        ledger.interrupted(at(3));
        ledger.cancelled(at(4), "b");
        assert_eq!(
            (ledger[earlier].died, ledger[open].died),
            (None, Some(at(3)))
        );
    }

    #[test]
    fn an_interruption_spares_a_call_that_does_not_block() {
        for (model, behavior, went_on, survives) in [
            ("any", Behavior::NonBlocking, false, true),
            ("any", Behavior::Blocking, true, false),
            ("gemini-3.8-live", Behavior::Unset, false, true),
            ("gemini-3.10-live", Behavior::Unset, false, true),
            ("gemini-4-live", Behavior::Unset, false, true),
            ("any", Behavior::Unset, true, true),
            ("any", Behavior::Unset, false, false),
        ] {
            let mut ledger = Ledger::new(Rules::GEMINI);
            ledger.declare(model, [("book", behavior)].into_iter());
            let call = ledger.called(at(1), "a", "book").unwrap();
            if went_on {
                ledger.model_went_on();
            }
            ledger.interrupted(at(2));
            assert_eq!(ledger[call].is_live(), survives, "{model} {behavior}");
        }
    }

    #[test]
    fn a_repeated_id_is_one_call_and_calls_with_no_id_are_answered_oldest_first() {
        let mut ledger = Ledger::new(Rules::GEMINI);
        let calls = ["a", "a", "", ""].map(|id| ledger.called(at(1), id, "book"));
        assert_eq!(calls.map(|call| call.is_some()), [true, false, true, true]);
        assert_eq!(
            [ledger.answered(at(2), ""), ledger.answered(at(3), "")],
            calls[2..]
        );
    }

    #[test]
    fn a_response_into_a_dead_link_is_owed_again_until_the_session_is_replaced() {
        let mut ledger = Ledger::new(Rules::GEMINI);
        ledger.called(at(1), "a", "book");
        ledger.answered(at(5), "a");
        ledger.link_lost(5);
        assert!(!ledger.awaits_a_response());
        ledger.link_lost(4);
        assert!(ledger.awaits_a_response());
        ledger.session_replaced(at(9));
        assert!(!ledger.awaits_a_response());
    }

    #[test]
    fn a_call_that_crosses_the_refusal_of_its_connections_ids_is_owed_no_response() {
        let mut ledger = Ledger::new(crate::conversation::Provider::Gemini.rules());
        ledger.ids_refused(at(10));
        ledger.called(at(10), "crossing", "book");
        ledger.link_lost(10);
        assert!(!ledger.awaits_a_response());
        ledger.called(at(20), "later", "book");
        assert!(ledger.awaits_a_response());
    }
}
