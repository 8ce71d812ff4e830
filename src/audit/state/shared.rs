//! Takes in a session that shared its process: it stands, or is played again alone.

use super::Audit;
use crate::agent::host::Tenure;
use crate::audit::case::{Case, Placed};
use crate::audit::control;
use crate::audit::fault::{self, Fault, State};
use crate::audit::outcome::Outcome;
use crate::audit::played::Portable;
use crate::audit::trial::{Purpose, Trial};
use crate::check::Status;
use crate::finding::Kind as Finding;
use crate::scenario::disturbance::Kind;

impl Audit {
    /// The same case, with a process to itself.
    fn play_alone(&mut self, trial: Trial, suspected: Vec<Finding>) {
        let variants = self.requests.numbers_for(&trial.case);
        let trial = Trial {
            tenure: Tenure::Own,
            suspected,
            variants,
            ..trial
        };
        if !trial.suspected.is_empty() {
            self.company.check(&trial);
        }
        self.waiting.push_back(trial);
    }

    pub(super) fn on_shared(&mut self, trial: Trial, outcome: Outcome) {
        let (case, verdict) = (&trial.case, &outcome.judged.verdict);
        let causes = outcome.causes(case, &self.settings.fail_on);
        let has_failed = match trial.purpose {
            Purpose::Control => {
                control::leaves_a_gap(&self.dialogues[case.dialogue], &trial.variants, &outcome)
            }
            _ => verdict.status == Status::Error && causes.is_empty(),
        };
        if has_failed || outcome.judged.facts.company_doubt.is_some() {
            self.company.is_void();
            return self.play_alone(trial, Vec::new());
        }
        let kinds = causes.iter().map(|finding| finding.kind);
        let suspected = Vec::from_iter(kinds.filter(|kind| !self.is_its_own_doing(*kind, case)));
        if suspected.is_empty() {
            self.company.stands();
            self.accept(trial, outcome);
        } else if suspected
            .iter()
            .all(|kind| self.company.is_checking(*kind, case))
        {
            self.company.hold(trial, outcome);
        } else {
            self.play_alone(trial, suspected);
        }
    }

    /// Whether the like has been seen alone, here or in the earlier audit.
    fn is_its_own_doing(&self, kind: Finding, case: &Case) -> bool {
        let state = self.state_of(kind, case);
        let is_alike = |fault: &Fault| {
            fault.witness.state == state
                && fault::are_alike((fault.kind(), &fault.witness.case), (kind, case))
        };
        state == Some(State::Known)
            || self.company.tenure == Tenure::Shared && self.faults.0.iter().any(is_alike)
    }

    pub(super) fn state_of(&self, kind: Finding, case: &Case) -> Option<State> {
        let earlier = self.settings.against.as_ref()?;
        Some(earlier.state_of(kind, case, &Portable::of(case, &self.dialogues)))
    }

    /// What does not come back alone may need another caller.
    pub(super) fn on_check(&mut self, trial: &Trial, outcome: &Outcome) {
        let shown = outcome.held_against(&trial.case, &self.settings.fail_on);
        let Some(kind) = trial
            .suspected
            .iter()
            .find(|kind| shown.iter().all(|it| it.kind != **kind))
        else {
            return;
        };
        let dialogue = &self.dialogues[trial.case.dialogue];
        self.company.missed(format!(
            "{}: {kind}, {}",
            dialogue.tool,
            trial.case.circumstances()
        ));
        let with_another = trial.case.with(Placed::usual(Kind::SecondCaller), dialogue);
        if let Some(case) = with_another
            .filter(|case| trial.purpose != Purpose::Control && !self.tried.contains(case))
        {
            let trial = self.trial(case, Purpose::Search);
            self.play_alone(trial, Vec::new());
        }
    }

    /// Once one call is known to harm another, what was seen beside others has to be seen alone.
    pub(super) fn stop_sharing(&mut self) {
        self.company.tenure = Tenure::Own;
        let had_company =
            |fault: &mut Fault| fault.witness.outcome.judged.facts.had_company && !fault.is_known();
        for fault in Vec::from_iter(self.faults.0.extract_if(.., had_company)) {
            let trial = self.trial(fault.witness.case, Purpose::Shrink);
            self.waiting.push_back(trial);
        }
    }
}
