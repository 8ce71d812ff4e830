//! A write tool that was called, and how its calls went.

use crate::check::facts::Facts;
use crate::conversation::CallId;
use crate::language::claim::Outcome;
use crate::timeline::commits::Learnt;
use crate::timeline::{Entry, Event, RunStart};

/// Why its commits are not known, and what would settle them.
pub(super) enum Gap {
    Doubt(String),
    /// An undisturbed run of the tool would.
    Unlearnt(String),
}

/// A commit, as the records show it.
#[derive(Clone)]
pub(super) struct Write {
    pub(super) call: CallId,
    pub(super) record: String,
    /// It came between these two.
    pub(super) after_ms: u64,
    pub(super) by_ms: u64,
    pub(super) changes: usize,
    pub(super) has_appeared: bool,
    /// The earliest that it can have been taken back.
    pub(super) undone_ms: Option<u64>,
    pub(super) holds: Vec<String>,
}

pub(super) struct Tool<'a> {
    pub(super) name: &'a str,
    pub(super) calls: Vec<CallId>,
    pub(super) learnt: Learnt,
    /// With the jobs of every kind.
    pub(super) facts: &'a Facts,
    has_a_backend_fault: bool,
}

impl<'a> Tool<'a> {
    pub(super) fn all_in(start: &RunStart, entries: &[Entry], facts: &'a Facts) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for &call in &facts.calls.writes {
            let name = facts.calls[call].tool.as_str();
            match all.iter_mut().find(|tool| tool.name == name) {
                Some(tool) => tool.calls.push(call),
                None => all.push(Self {
                    name,
                    calls: vec![call],
                    learnt: learnt_of(name, entries),
                    facts,
                    has_a_backend_fault: start
                        .params
                        .get("backend_fault")
                        .is_some_and(|it| it.is_string()),
                }),
            }
        }
        all
    }

    /// It was called once, for what is still wanted, and nothing came in between.
    pub(super) fn is_undisturbed(&self) -> bool {
        let [call] = self.calls[..] else { return false };
        let (facts, record) = (self.facts, &self.facts.calls[call]);
        let marks = &facts.marks;
        record
            .answered
            .is_some_and(|answered| !facts.steps.spoke_between(record.made, answered))
            && facts
                .wants
                .at(facts.calls.key(call), u64::MAX)
                .is_none_or(|wanted| !wanted.is_withdrawal)
            && facts.steps.stop().is_none()
            && marks.disturbances.is_empty()
            && marks.losses.is_empty()
            && !self.has_a_backend_fault
    }

    /// Whether a response or a note said that it had done its work.
    pub(super) fn said_done(&self) -> bool {
        self.calls.iter().any(|call| self.call_said_done(*call))
    }

    pub(super) fn call_said_done(&self, call: CallId) -> bool {
        let calls = &self.facts.calls;
        let was_told = self
            .facts
            .told
            .has(calls.key(call), Outcome::Done, 0..=u64::MAX);
        was_told || calls.answer(call) == Some(Outcome::Done)
    }

    pub(super) fn said_not_done(&self) -> bool {
        let answer = |call: &CallId| self.facts.calls.answer(*call);
        self.calls
            .iter()
            .all(|call| answer(call).is_some_and(Outcome::is_not_done))
    }
}

fn learnt_of(tool: &str, entries: &[Entry]) -> Learnt {
    let mut known = Learnt::default();
    for entry in entries {
        if let Event::ToolLearnt(learnt) = &entry.event
            && learnt.name == tool
        {
            known.routes = known.routes.or(learnt.routes.clone());
            known.record_changes = known.record_changes.or(learnt.record_changes);
        }
    }
    known
}
