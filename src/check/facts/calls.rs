//! A session's calls: the ledger, and the key of each.

use crate::conversation::{CallId, CallRecord, Ledger, Moment};
use crate::language::key::KeyId;
use crate::timeline::RunStart;

#[derive(Clone, Debug)]
pub(crate) struct Calls {
    pub(super) ledger: Ledger,
    /// In the ledger's order.
    keys: Vec<KeyId>,
}

impl Calls {
    pub(super) fn new(start: &RunStart) -> Self {
        let mut ledger = Ledger::new(start.rules());
        let tools = start.resolved.iter().flat_map(|script| &script.tool);
        let behaviors = tools.map(|tool| {
            (
                tool.name.as_str(),
                tool.behavior.or(start.behavior).unwrap_or_default(),
            )
        });
        ledger.declare(start.model.as_deref().unwrap_or(""), behaviors);
        Self {
            ledger,
            keys: Vec::new(),
        }
    }

    /// Gives the key of the call that the ledger has just taken.
    pub(super) fn add_key(&mut self, key: KeyId) {
        self.keys.push(key);
    }

    pub(crate) fn len(&self) -> usize {
        self.ledger.len()
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = CallId> + use<> {
        self.ledger.ids()
    }

    pub(crate) fn key(&self, call: CallId) -> KeyId {
        self.keys[call.index()]
    }

    pub(crate) fn of_key(&self, key: KeyId) -> impl DoubleEndedIterator<Item = CallId> {
        self.ids().filter(move |call| self.key(*call) == key)
    }

    pub(super) fn last_made(&self) -> Option<Moment> {
        Some(self[self.ids().next_back()?].made)
    }

    /// The key of the last call made by `at_ms`.
    pub(super) fn latest_key(&self, at_ms: u64) -> Option<KeyId> {
        let call = self.ids().rfind(|call| self[*call].made.ms <= at_ms)?;
        Some(self.key(call))
    }
}

impl std::ops::Index<CallId> for Calls {
    type Output = CallRecord;

    fn index(&self, call: CallId) -> &CallRecord {
        &self.ledger[call]
    }
}
