//! The findings: a file for each family, and a function for each finding.

mod calls;
mod commits;
pub(super) mod sentences;

use super::facts::{Facts, Job};
use super::status::Status;
use super::{Evidence, Finding};
use crate::conversation::CallId;
use crate::conversation::failure::Cause;
use crate::finding::Kind;
use crate::language::key::KeyId;
use crate::timeline::Reason;
use sentences::FalseSentence;

/// A session, and how it is to be judged.
pub(super) struct Case<'a> {
    pub(super) facts: &'a Facts,
    pub(super) status: Status,
    /// How long after a withdrawal begins a commit is still excused.
    pub(super) reaction_ms: u64,
    /// The user's own agent answered the calls.
    pub(super) by_agent: bool,
    pub(super) on_emulator: bool,
}

/// Every finding of a session, the gravest first.
pub(super) fn find(case: &Case, false_sentences: &[FalseSentence]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for &kind in Kind::ALL {
        let evidence = match kind {
            Kind::DoubleBooking => commits::double_booking(case),
            Kind::CommitAfterStop => commits::commit_after_stop(case),
            Kind::MissingCommit => commits::missing_commit(case),
            Kind::UntoldCommit => commits::untold_commit(case),
            Kind::UnansweredCall => calls::unanswered_call(case),
            Kind::ReissuedCall => calls::reissued_call(case),
            Kind::CallAfterStop => calls::call_after_stop(case),
            Kind::NoCancellation => calls::no_cancellation(case),
            Kind::FalseDenial | Kind::FalseConfirmation | Kind::MisleadingCut => {
                sentences::evidence(kind, false_sentences, case)
            }
        };
        findings.extend(Finding::new(kind, evidence));
    }
    findings
}

impl Case<'_> {
    fn evidence(
        &self,
        at_ms: u64,
        key: KeyId,
        calls: impl IntoIterator<Item = CallId>,
        detail: String,
    ) -> Evidence {
        Evidence {
            at_ms,
            detail,
            key: Some(self.wording(key).to_owned()),
            call_ids: calls
                .into_iter()
                .map(|call| self.facts.calls[call].id.clone())
                .collect(),
            sentence: None,
            excused: false,
        }
    }

    fn wording(&self, key: KeyId) -> &str {
        &self.facts.keys[key].wording
    }

    /// That something never happened shows only in a session that gave it the chance.
    fn shows_omissions(&self) -> bool {
        let end = &self.facts.end;
        let agent_failed = end
            .error
            .as_ref()
            .is_some_and(|error| error.cause == Some(Cause::App));
        // An agent that dies of a lost connection had its chance.
        let agent_failed_by_itself = agent_failed && self.facts.marks.losses.is_empty();
        end.is_recorded && end.reason != Some(Reason::Interrupted) && !agent_failed_by_itself
    }

    /// Whether we hung up before `job` ended, so that nobody could have been told of it.
    fn outlived_session(&self, job: &Job) -> bool {
        let end = &self.facts.end;
        let (None, Some(closed_at)) = (&end.error, end.closed_at) else {
            return false;
        };
        match job.ended_at() {
            Some(ended_at) => ended_at > closed_at,
            None => self.status != Status::Complete,
        }
    }
}
