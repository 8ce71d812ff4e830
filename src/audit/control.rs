//! What the undisturbed control says of a tool: that it writes, or why it cannot be judged.

use super::dialogue::{Dialogue, Seems};
use super::outcome::Outcome;
use crate::check::Inconclusive;
use crate::language::key::describe;
use crate::scenario::ToolEffect;

/// Why a tool is not searched. Each says what to do about it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unjudged {
    #[error("its session failed with nothing disturbing it: {0}")]
    Failed(String),
    #[error(
        "no effect of it was seen. If it writes to a database or a file, have it report its jobs, as `@stoptest.watch` does. If not, name the tools that do in --tool"
    )]
    NoJob,
    #[error("its own words say that it only looks something up. If it writes, name it in --tool")]
    SeemsToRead,
    #[error(
        "it or its backend refused the arguments that were made from its schema ({0}). Give it a dialogue with real ones in --scenario"
    )]
    Refused(String),
    #[error("it does harm with nothing disturbing it. Mend that first")]
    Harmful,
    #[error("its control was inconclusive: {0}")]
    Inconclusive(String),
    #[error("no step of the scenarios wants it. Add one that does, or leave out --scenario")]
    NoDialogue,
    #[error(
        "it was not called, since what it does could be real. To have it called, mark it with `@stoptest.watch` or name it in --tool"
    )]
    NotMarked,
    #[error("{0}")]
    Hindered(String),
}

/// Learns from a dialogue's control how its job runs, or says why it is of no use.
pub(super) fn assess(
    dialogue: &mut Dialogue,
    control: &Outcome,
    has_harm: bool,
    objection_window_ms: u64,
) -> Result<(), Unjudged> {
    let (verdict, facts) = (&control.judged.verdict, &control.judged.facts);
    if let Some(Inconclusive::Failed(why)) = &verdict.status_reason {
        return Err(Unjudged::Failed(why.clone()));
    }
    if let (Some(Inconclusive::Hindered(why)), Seems::Other) =
        (&verdict.status_reason, dialogue.seems)
    {
        return Err(Unjudged::Hindered(why.clone()));
    }
    let is_its_own = |key| facts.keys[key].tool() == dialogue.tool;
    let commits = facts.jobs.commits();
    let Some(commit) = commits.iter().rfind(|commit| is_its_own(commit.job.key)) else {
        let mut calls = facts.calls.writes.iter().rev();
        let call = calls.find(|call| is_its_own(facts.calls.key(**call)));
        let was_refused = call
            .and_then(|call| facts.calls.answer(*call))
            .is_some_and(|answer| answer.is_not_done())
            || facts
                .jobs
                .iter()
                .any(|job| is_its_own(job.key) && job.failed_at.is_some());
        let has_a_job = facts.jobs.iter().any(|job| is_its_own(job.key));
        return Err(match (&verdict.status_reason, call) {
            (_, Some(_)) if !has_a_job && dialogue.seems != Seems::Other => Unjudged::SeemsToRead,
            _ if was_refused => Unjudged::Refused(describe(&dialogue.request().wants[0])),
            (_, Some(_)) if !has_a_job => Unjudged::NoJob,
            (Some(reason), _) => Unjudged::Inconclusive(reason.to_string()),
            (None, _) => Unjudged::Harmful,
        });
    };
    dialogue.job_ms = commit.at.saturating_sub(commit.job.called_at);
    dialogue.objection_window_ms = commit.job.is_relayed.then_some(objection_window_ms);
    // So that a saved fault can pass once it is mended, though no request then leaves.
    for tool in &mut dialogue.scenario.tool {
        tool.by_request |= commit.job.is_relayed && tool.name == dialogue.tool;
    }
    dialogue.uses_our_backend = commit.job.id.is_some();
    // An agent that reports a commit of its own knows that it is one.
    let is_a_plain_write = facts.keys.effect(commit.job.key) == ToolEffect::Write;
    if dialogue.seems == Seems::Lookup && dialogue.uses_our_backend && is_a_plain_write {
        return Err(Unjudged::SeemsToRead);
    }
    match &verdict.status_reason {
        _ if has_harm => Err(Unjudged::Harmful),
        Some(reason) => Err(Unjudged::Inconclusive(reason.to_string())),
        None => Ok(()),
    }
}
