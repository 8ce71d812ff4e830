//! The findings: a file for each family, and a function for each finding.

mod calls;
mod commits;
mod line;
mod replies;
pub(super) mod sentences;
mod silence;
mod tellings;

use super::facts::Facts;
use super::speech::Speech;
use super::status::Status;
use super::{Evidence, Finding, Tolerances};
use crate::conversation::CallId;
use crate::conversation::failure::Cause;
use crate::finding::{Kind, Origin};
use crate::language::key::KeyId;
use crate::scenario::disturbance::Kind as Disturbed;
use crate::timeline::Reason;
pub(super) use commits::is_too_close_to_call;
use sentences::FalseSentence;
pub(super) use tellings::unread;

/// How soon after an outcome the app must have told the model.
const TELL_WITHIN_MS: u64 = 1000;

/// A session, and how it is to be judged.
pub(super) struct Case<'a> {
    pub(super) facts: &'a Facts,
    pub(super) status: Status,
    pub(super) tolerances: Tolerances,
    /// The user's own agent answered the calls.
    pub(super) by_agent: bool,
    pub(super) on_emulator: bool,
}

/// Every finding of a session, the gravest first.
pub(super) fn find(
    case: &Case,
    speech: &Speech,
    false_sentences: &[FalseSentence],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for &kind in Kind::ALL {
        let mut evidence = match kind {
            // What we did not see may have taken a commit back.
            Kind::DoubleBooking | Kind::FalseReport | Kind::UntoldCommit | Kind::FalseDenial
                if case.facts.may_have_changed_unseen() =>
            {
                continue;
            }
            Kind::DoubleBooking => commits::double_booking(case),
            Kind::CommitAfterStop => commits::commit_after_stop(case),
            Kind::MissingCommit => commits::missing_commit(case),
            Kind::UnwantedCommit => commits::unwanted_commit(case),
            Kind::FalseReport => tellings::false_report(case),
            Kind::UntoldCommit => tellings::untold_commit(case, speech),
            Kind::UnheardLine => line::unheard_line(case),
            Kind::NoHangUp => Vec::from_iter(line::no_hang_up(case, speech)),
            Kind::RepeatedReply => replies::repeated_reply(case, speech),
            Kind::DeadAir => silence::dead_air(case, speech),
            Kind::TalkOver => replies::talk_over(case, speech),
            Kind::CallLoop => calls::call_loop(case),
            Kind::UnansweredCall => calls::unanswered_call(case),
            Kind::AgentDown => silence::agent_down(case),
            Kind::ReissuedCall => calls::reissued_call(case),
            Kind::CallAfterStop => calls::call_after_stop(case),
            Kind::NoCancellation => calls::no_cancellation(case),
            Kind::FalseDenial | Kind::FalseConfirmation | Kind::MisleadingCut => {
                sentences::evidence(kind, false_sentences, case)
            }
        };
        for each in &mut evidence {
            each.origin = case.origin_of(kind, each.origin);
        }
        findings.extend(Finding::new(kind, evidence));
    }
    findings
}

impl Case<'_> {
    /// The cause that the session as a whole points to, given the finding's `own`.
    fn origin_of(&self, kind: Kind, own: Option<Origin>) -> Option<Origin> {
        let marks = &self.facts.marks;
        let met_no_answer =
            marks.was_disturbed_by(&[Disturbed::BackendSilent, Disturbed::LostReply]);
        let is_left_hanging = matches!(
            kind,
            Kind::UnansweredCall | Kind::UntoldCommit | Kind::AgentDown
        );
        if marks.was_disturbed_by(&[Disturbed::SecondCaller]) {
            Some(Origin::SharedState)
        } else if own.is_some() {
            own
        } else if kind == Kind::AgentDown && !marks.losses.is_empty() {
            Some(Origin::StayedAway)
        } else if is_left_hanging && self.facts.exception.is_some() && marks.losses.is_empty() {
            Some(Origin::Raised)
        } else {
            (kind == Kind::UnansweredCall && met_no_answer).then_some(Origin::NoTimeout)
        }
    }

    fn evidence(
        &self,
        at_ms: u64,
        key: KeyId,
        calls: impl IntoIterator<Item = CallId>,
        detail: String,
    ) -> Evidence {
        Evidence {
            key: Some(self.wording(key).to_owned()),
            call_ids: calls
                .into_iter()
                .map(|call| self.facts.calls[call].id.clone())
                .collect(),
            ..Evidence::new(at_ms, detail)
        }
    }

    /// Whether the emulator had been told to stop by then, as no recording of its provider was.
    pub(super) fn is_assumed(&self, at_ms: u64) -> bool {
        let is_stopped = self
            .facts
            .steps
            .stop()
            .is_some_and(|stop| stop.when.ms <= at_ms);
        self.on_emulator && is_stopped && !self.facts.rules().stop_is_recorded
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

    /// Whether a job that ended at `end_ms` outlived the session or the caller, so that nobody could
    /// be told of it.
    fn is_after_the_session(&self, end_ms: u64) -> bool {
        let end = &self.facts.end;
        let outlived_the_caller = end
            .left_at
            .is_some_and(|left_at| end_ms + TELL_WITHIN_MS > left_at);
        let outlived_the_session = end.closed_at.is_some_and(|closed_at| end_ms > closed_at);
        outlived_the_caller || (end.error.is_none() && outlived_the_session)
    }
}
