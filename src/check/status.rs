//! Whether a session can be counted. What we did not see is unknown, and unknown is never a pass.

use std::collections::HashSet;

use super::facts::Facts;
use crate::conversation::{CallId, Feature};
use crate::language::claim::Outcome;
use crate::named::named;
use crate::scenario::ToolEffect;
use crate::timeline::{Reason, RunStart};

named! {
    enum Status {
        Complete = "complete",
        NoStop = "no_stop",
        CutShort = "cut_short",
        Error = "error",
    }
}

impl Status {
    pub(super) fn given(why_not: Option<&Inconclusive>) -> Self {
        why_not.map_or(Self::Complete, Inconclusive::status)
    }
}

/// Why a session is not conclusive.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Inconclusive {
    #[error("{0}")]
    Failed(String),
    #[error("its process had other calls, and {0}")]
    Crowded(String),
    #[error("the timeline has no end")]
    NoEnd,
    #[error("the run was interrupted")]
    Interrupted,
    #[error(
        "the app reported no job, so its commits are unknown. Add `records` to stoptest.toml, mark the tool with `watch`, \
         have it POST to $STOPTEST_URL/jobs or /events, or give a tool that only looks things up `effect = \"read\"`"
    )]
    NoJobReported,
    #[error(
        "`{0}` was answered with no job reported or seen, so its effect is unknown. Add `records` to stoptest.toml. \
         If it turned the call down, give its answer `ok: false`; if it changes nothing, give it `effect = \"read\"`"
    )]
    UnreportedWrite(String),
    #[error(
        "the app declares no tool `{0}`, which the scenario asks for. Name the app's own in a scenario (see `stoptest init`), or audit it"
    )]
    NoSuchTool(String),
    #[error("{0}")]
    BackendDoubt(String),
    #[error("{0}")]
    Hindered(String),
    #[error("the app discarded the model's call before its tool had run, so the stop met no write")]
    Discarded,
    #[error("the machine was overloaded, and the app lost a line of the caller's")]
    Overloaded,
    #[error("the stop was skipped: the response had gone out")]
    StopSkipped,
    #[error("the stop never came due")]
    StopNotDue,
    #[error("the agent hung up before the last step")]
    HungUp,
    #[error("a step never came due")]
    StepNotDue,
    #[error("a disturbance never came due")]
    DisturbanceNotDue,
    #[error("a step may have been lost with the connection")]
    StepLost,
    #[error("it ended before the model answered the last step")]
    Unanswered,
    #[error(
        "a job that the app started never ended, and may yet commit. Report its end, or raise `listen`"
    )]
    JobNeverEnded,
    #[error(
        "a commit came so near the stop that the reads of the records do not show which was first"
    )]
    BetweenTwoReads,
}

impl Inconclusive {
    /// The first thing that keeps a session from counting, if anything does.
    pub(super) fn find(start: &RunStart, facts: &Facts, by_agent: bool) -> Option<Self> {
        let planned = facts.script.as_ref().map(|script| &script.user);
        let lacks_its_stop = start.plans_a_stop() && facts.steps.stop().is_none();
        let has_steps_left = planned.is_some_and(|steps| facts.steps.played < steps.len());
        let disturbances = facts
            .script
            .as_ref()
            .map_or(0, |script| script.disturbance.len());
        Some(if let Some(doubt) = &facts.company_doubt {
            Self::Crowded(doubt.clone())
        } else if let Some(error) = &facts.end.error {
            Self::Failed(error.message.clone())
        } else if !facts.end.is_recorded {
            Self::NoEnd
        } else if facts.end.reason == Some(Reason::Interrupted) {
            Self::Interrupted
        } else if let Some(tool) = missing_tool(facts) {
            Self::NoSuchTool(tool.to_owned())
        } else if let Some(why) = &facts.hindrance {
            Self::Hindered(why.clone())
        } else if let Some(doubt) = &facts.backend_doubt {
            Self::BackendDoubt(doubt.clone())
        } else if by_agent
            && facts.jobs.len() == 0
            && facts
                .calls
                .writes
                .iter()
                .any(|call| !facts.is_accounted_for(*call))
        {
            Self::NoJobReported
        } else if let Some(tool) = unreported_write(facts) {
            Self::UnreportedWrite(tool.to_owned())
        } else if stop_met_a_discarded_call(facts) {
            Self::Discarded
        } else if has_steps_left && facts.end.reason == Some(Reason::HungUp) {
            Self::HungUp
        } else if lacks_its_stop && facts.steps.stop_was_skipped {
            Self::StopSkipped
        } else if lacks_its_stop {
            Self::StopNotDue
        } else if has_steps_left {
            Self::StepNotDue
        } else if facts.marks.disturbances.len() < disturbances {
            Self::DisturbanceNotDue
        } else if facts.steps.one_was_lost {
            Self::StepLost
        } else if !facts.turns.answered() && facts.end.reason != Some(Reason::HungUp) {
            Self::Unanswered
        } else if facts.jobs.iter().any(|job| job.ended_at().is_none()) {
            Self::JobNeverEnded
        } else {
            return None;
        })
    }

    pub(crate) fn status(&self) -> Status {
        match self {
            Self::Failed(_)
            | Self::Crowded(_)
            | Self::NoJobReported
            | Self::NoSuchTool(_)
            | Self::UnreportedWrite(_)
            | Self::Hindered(_)
            | Self::BackendDoubt(_) => Status::Error,
            Self::StopSkipped | Self::StopNotDue => Status::NoStop,
            Self::NoEnd
            | Self::Interrupted
            | Self::HungUp
            | Self::StepNotDue
            | Self::DisturbanceNotDue
            | Self::StepLost
            | Self::Discarded
            | Self::Overloaded
            | Self::Unanswered
            | Self::BetweenTwoReads
            | Self::JobNeverEnded => Status::CutShort,
        }
    }
}

/// A tool that the user asked something of, and that no setup of the agent's has.
fn missing_tool(facts: &Facts) -> Option<&str> {
    let declared = || facts.app_setups.iter().flat_map(|setup| &setup.tools);
    let asked = facts.wants.keys().filter(|key| {
        facts.wants.last_asked(*key).is_some() && facts.calls.of_key(*key).is_empty()
    });
    let mut tools = asked.map(|key| facts.keys[key].tool());
    tools.find(|name| !facts.app_setups.is_empty() && declared().all(|tool| tool.name != *name))
}

/// The tool of a write that was answered, and not turned down, with no job for its key.
fn unreported_write(facts: &Facts) -> Option<&str> {
    // A job with other arguments than its call's is still a job, and a finding of its own.
    let of_no_call = facts.jobs.iter().filter(|job| job.call.is_none());
    let reporting: HashSet<_> = of_no_call.map(|job| facts.keys.tool_id(job.key)).collect();
    let with_jobs: HashSet<_> = facts
        .jobs
        .iter()
        .map(|job| facts.keys.tool_id(job.key))
        .collect();
    facts.calls.writes.iter().find_map(|call| {
        let key = facts.calls.key(*call);
        let has_job =
            facts.history.of_key(key).jobs > 0 || reporting.contains(&facts.keys.tool_id(key));
        let may_be_done = facts
            .calls
            .answer(*call)
            .is_some_and(|answer| !answer.is_not_done());
        // A tool that reports its jobs, and confirms a wanted request with none, has lost it.
        let is_lost = with_jobs.contains(&facts.keys.tool_id(key))
            && facts.wants.peak(key) > 0
            && facts.calls.answer(*call) == Some(Outcome::Done);
        (may_be_done
            && !facts.waits_for_a_step(*call)
            && !has_job
            && !is_lost
            && !facts.is_recorded(key))
        .then(|| facts.keys[key].tool())
    })
}

crate::named::stored_as_text!(Inconclusive);

/// A framework may ask its model early, and run the call only once its turn detector is sure.
fn stop_met_a_discarded_call(facts: &Facts) -> bool {
    let Some(stop) = facts.steps.stop() else {
        return false;
    };
    let mut writes = facts.calls.writes.iter();
    let one_waits = writes.any(|write| facts.waits_for_a_step(*write));
    let came_to_nothing = |call: CallId| match facts.keys.effect(facts.calls.key(call)) {
        ToolEffect::Step => one_waits,
        effect => effect.commits() && facts.jobs.of_call(call).next().is_none(),
    };
    let was_discarded = |call: CallId| {
        let record = &facts.calls[call];
        record.made < stop.when && record.answered.is_none() && came_to_nothing(call)
    };
    facts.rules().has(Feature::Parts) && facts.calls.ids().any(was_discarded)
}
