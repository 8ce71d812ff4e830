//! How an audit ends: what it lacks for a pass, and what fails its gate.

use std::collections::BTreeSet;

use super::Audit;
use crate::audit::control::Unjudged;
use crate::audit::fault::Fault;
use crate::finding::Selector;
use crate::report::gate;

impl Audit {
    /// What the audit lacks for a pass, each with what would settle it. What the earlier audit
    /// lacked too is known, as its faults are.
    pub(in crate::audit) fn gaps(&self) -> Vec<String> {
        let earlier = self
            .settings
            .against
            .as_ref()
            .filter(|_| self.floor.has_evidence());
        let is_new = |name: &str| earlier.is_none_or(|it| it.lacks.iter().all(|own| own != name));
        let mut gaps = self.unjudged_tools(|tool, why| why.is_a_gap() && is_new(tool));
        gaps.extend(self.floor.gaps(is_new));
        let left = self
            .replays
            .iter()
            .filter(|case| !self.tried.contains(case))
            .count();
        if self.was_interrupted {
            gaps.push("The rest of the audit, since it was interrupted.".into());
        } else if self.floor.is_empty() && gaps.is_empty() {
            gaps.push("No write was disturbed. Name one in --tool, or skip less.".into());
        } else if left > 0 {
            gaps.push(format!("{left} of the earlier audit's cases. Raise --budget and --sessions, or leave both out."));
        }
        gaps
    }

    /// By name, for a later audit.
    pub(in crate::audit) fn lacks(&self) -> BTreeSet<String> {
        let tools = self.unjudged.iter().filter(|(_, why)| why.is_a_gap());
        tools
            .map(|(tool, _)| tool.clone())
            .chain(self.floor.given_up())
            .collect()
    }

    /// Against an earlier audit any new fault does, unless the user has named a gate.
    pub(in crate::audit) fn fails_on(&self, fault: &Fault) -> bool {
        let fail_on = &self.settings.fail_on;
        let is_named = fail_on.iter().any(|gate| gate.covers(fault.kind()));
        match self.settings.against {
            Some(_) => fault.is_a_regression() && (is_named || *fail_on == [Selector::ImpliedHarm]),
            None => is_named,
        }
    }

    /// A line for each reason that `is_meant`, with its tools.
    pub(in crate::audit) fn unjudged_tools(
        &self,
        is_meant: impl Fn(&str, &Unjudged) -> bool,
    ) -> Vec<String> {
        let meant = self
            .unjudged
            .iter()
            .filter(|(tool, why)| is_meant(tool, why));
        let line = |alike: Vec<(&String, &Unjudged)>| {
            let tools = Vec::from_iter(alike.iter().map(|(tool, _)| tool.as_str())).join(", ");
            format!("{tools}: {}.", alike[0].1.to_string().trim_end_matches('.'))
        };
        let by_reason = crate::report::group::split(meant, |(_, why)| why.to_string());
        by_reason.into_iter().map(line).collect()
    }

    pub(crate) fn outcome(&self) -> gate::Outcome {
        let is_enough = self.gaps().is_empty();
        match self.settings.against {
            None => self.gate.outcome(is_enough),
            Some(_) if self.faults.0.iter().any(|fault| self.fails_on(fault)) => {
                gate::Outcome::Failed
            }
            Some(_) if is_enough && self.gate.doubts.is_empty() => gate::Outcome::Passed,
            Some(_) => gate::Outcome::Undecided,
        }
    }
}
