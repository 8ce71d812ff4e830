//! The one gate, for a run, a report and an audit alike.
//!
//! One session can fail it. It passes only if nothing that it names may have gone unseen, and the
//! sessions are evidence enough.

use super::remarks::Remarks;
use crate::check::gate::{self, GateFailure, Unmet};
use crate::check::{Excuse, Verdict};
use crate::finding::{Kind, Selector};
use crate::named::named;

named! {
    enum Outcome {
        /// Nothing was asked.
        Absent = "absent",
        Passed = "passed",
        Failed = "failed",
        /// Evidence is missing.
        Undecided = "undecided",
    }
}

/// What a session failed the gate for, whatever the details.
#[derive(Debug, PartialEq)]
pub(super) enum Ground {
    Found(Kind),
    Unmet(Unmet),
}

#[derive(Debug, Default)]
pub(crate) struct Gate {
    pub(super) fail_on: Vec<Selector>,
    has_expectations: bool,
    /// How many sessions failed it, and what for.
    pub(super) failed: usize,
    pub(super) failures: Remarks<Ground>,
    /// Why sessions keep it from passing, though they do not fail it.
    pub(crate) doubts: Remarks<String>,
    /// What is not held against the app, and why.
    pub(crate) excuses: Remarks<(Kind, Excuse)>,
}

impl Gate {
    pub(crate) fn new(fail_on: Vec<Selector>) -> Self {
        Self {
            fail_on,
            ..Self::default()
        }
    }

    pub(crate) fn add(&mut self, verdict: &Verdict, session: &str) {
        self.has_expectations |= verdict.failed_expectations.is_some();
        for finding in &verdict.findings {
            if let Some(excuse) = finding.evidence.iter().find_map(|each| each.excuse) {
                let text = format!("{}, since {excuse}.", finding.kind);
                self.excuses
                    .add((finding.kind, excuse), text, Some(session));
            }
        }
        if let Some(doubt) = gate::doubt(&self.fail_on, verdict) {
            let text = format!("no pass, because {doubt}.");
            self.doubts.add(doubt, text, Some(session));
        }
        let failures = gate::failures(&self.fail_on, verdict);
        self.failed += usize::from(!failures.is_empty());
        for failure in failures {
            let ground = match failure {
                GateFailure::Found(finding) => Ground::Found(finding.kind),
                GateFailure::Unmet(unmet) => Ground::Unmet(unmet.clone()),
            };
            self.failures.add(ground, failure, Some(session));
        }
    }

    /// `is_enough`: the sessions are all that a pass needs. For a run that is its plan, and for an
    /// audit its floor.
    pub(crate) fn outcome(&self, is_enough: bool) -> Outcome {
        if self.failed > 0 {
            Outcome::Failed
        } else if self.fail_on.is_empty() && !self.has_expectations {
            Outcome::Absent
        } else if is_enough && self.doubts.is_empty() {
            Outcome::Passed
        } else {
            Outcome::Undecided
        }
    }
}
