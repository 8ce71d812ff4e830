//! A session's calls: the ledger, and the key and the answer of each.

use std::collections::{BTreeSet, HashMap};

use crate::conversation::{Behavior, CallId, CallRecord, Ledger, Moment};
use crate::language::claim::Outcome;
use crate::language::key::{Args, KeyId};
use crate::timeline::RunStart;

/// How far a call that has no job has come, in the order in which a new job is taken to be theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Jobless {
    Unanswered,
    Answered,
}

#[derive(Clone, Debug)]
pub(crate) struct Calls {
    pub(super) ledger: Ledger,
    /// These three are in the ledger's order.
    keys: Vec<KeyId>,
    args: Vec<Args>,
    answers: Vec<Option<Outcome>>,
    by_key: HashMap<KeyId, Vec<CallId>>,
    /// Those that are no reads.
    pub(crate) writes: Vec<CallId>,
    jobless: HashMap<KeyId, BTreeSet<(Jobless, CallId)>>,
}

impl Calls {
    pub(super) fn new(start: &RunStart) -> Self {
        let mut ledger = Ledger::new(start.rules());
        let tools = start.resolved.iter().flat_map(|script| &script.tool);
        let usual = start.behavior.unwrap_or_default();
        let behaviors = tools.map(|tool| (tool.name.as_str(), tool.behavior.unwrap_or(usual)));
        ledger.declare(start.model.as_deref().unwrap_or(""), behaviors);
        if start.resolved.is_none()
            && let Some(behavior @ (Behavior::Blocking | Behavior::NonBlocking)) = start.behavior
        {
            ledger.declare_for_all(behavior);
        }
        Self {
            ledger,
            keys: Vec::new(),
            args: Vec::new(),
            answers: Vec::new(),
            by_key: HashMap::new(),
            writes: Vec::new(),
            jobless: HashMap::new(),
        }
    }

    /// Gives the key of the call that the ledger has just taken.
    pub(super) fn add(&mut self, call: CallId, key: KeyId, args: Args) {
        self.keys.push(key);
        self.args.push(args);
        self.answers.push(None);
        self.by_key.entry(key).or_default().push(call);
        self.jobless
            .entry(key)
            .or_default()
            .insert((Jobless::Unanswered, call));
    }

    pub(super) fn set_answer(&mut self, call: CallId, outcome: Outcome) {
        self.answers[call.index()] = Some(outcome);
        let jobless = self.jobless.entry(self.key(call)).or_default();
        if jobless.remove(&(Jobless::Unanswered, call)) {
            jobless.insert((Jobless::Answered, call));
        }
    }

    /// The call that a new job for `key` belongs to: the one that it `named`, else the first that
    /// has none, else the last.
    pub(super) fn give_job(&mut self, key: KeyId, named: Option<CallId>) -> Option<CallId> {
        let last = self.of_key(key).last().copied();
        let jobless = self.jobless.get_mut(&key)?;
        let call = named.or(jobless.first().map(|(_, call)| *call)).or(last)?;
        jobless.remove(&(Jobless::Unanswered, call));
        jobless.remove(&(Jobless::Answered, call));
        Some(call)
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

    pub(crate) fn args(&self, call: CallId) -> &Args {
        &self.args[call.index()]
    }

    /// What its last response said, whether or not that reached the model.
    pub(crate) fn answer(&self, call: CallId) -> Option<Outcome> {
        self.answers[call.index()]
    }

    pub(crate) fn of_key(&self, key: KeyId) -> &[CallId] {
        self.by_key.get(&key).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn last_to(&self, tool: &str) -> Option<CallId> {
        self.ids().rfind(|call| self[*call].tool == tool)
    }

    pub(super) fn last_made(&self) -> Option<Moment> {
        Some(self[self.ids().next_back()?].made)
    }

    /// Those of `calls`, which are in order, that were made by `at_ms`.
    pub(crate) fn made_by<'a>(&self, calls: &'a [CallId], at_ms: u64) -> &'a [CallId] {
        &calls[..calls.partition_point(|call| self[*call].made.ms <= at_ms)]
    }
}

impl std::ops::Index<CallId> for Calls {
    type Output = CallRecord;

    fn index(&self, call: CallId) -> &CallRecord {
        &self.ledger[call]
    }
}
