//! What the undisturbed control says of a tool: that it writes, or why it cannot be judged.

use std::collections::BTreeSet;

use super::dialogue::Dialogue;
use super::outcome::Outcome;
use super::requests::Numbers;
use super::seems::{self, Seems};
use crate::check::facts::{Commit, Facts};
use crate::check::{Inconclusive, Known, KnownBy};
use crate::language::claim;
use crate::language::key::{describe, fields_in, spell};
use crate::text;
use crate::timeline::commits::tells_apart;
use crate::timeline::{DeclaredTool, Reason};

const LONGEST_QUOTE: usize = 200;

/// Why a tool is not searched. Each says what to do about it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unjudged {
    #[error("its session failed with nothing disturbing it: {0}")]
    Failed(String),
    #[error(
        "it answered {0}, and no effect of it was seen. If it writes to a database or a file, add `allow` and `records` to stoptest.toml, or mark it with `watch`. If not, give its [[tool]] `effect = \"read\"`"
    )]
    NoJob(String),
    #[error("its own words say that it only looks something up. If it writes, name it in --tool")]
    SeemsToRead,
    #[error(
        "its name says that it looks something up, and its description speaks of a write. Give its [[tool]] in stoptest.toml `effect = \"read\"` or `effect = \"write\"`"
    )]
    MayRead,
    #[error(
        "it refused ({args}) with {answer}. Give its [[tool]] in stoptest.toml an `example` with arguments that it takes"
    )]
    Refused { args: String, answer: String },
    #[error("to ({args}) it answered {answer}, and {why}")]
    InDoubt {
        args: String,
        answer: String,
        why: String,
    },
    #[error("it hands off, and commits nothing")]
    HandsOff,
    #[error(
        "it declared other tools and gave no result, and no calls to those led it on. Give each that it waits for a [[tool]] in stoptest.toml, with `effect = \"step\"` and an `example`. If it only hands off, give it `effect = \"hands_off\"`"
    )]
    AwaitsAStep,
    #[error("it was played as a step of `{0}`")]
    IsAStep(String),
    #[error("it ends the call, and commits nothing")]
    EndsCall,
    #[error("the app never declared it, not even after a hand-off. Check its name")]
    NeverDeclared,
    #[error("that is more tools than an audit takes. Pick some with --tool")]
    TooMany,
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

impl Unjudged {
    /// Whether it may write, so that a pass needs it.
    pub(super) fn is_a_gap(&self) -> bool {
        !matches!(
            self,
            Self::SeemsToRead | Self::HandsOff | Self::IsAStep(_) | Self::EndsCall
        )
    }

    /// The backend may have had that request before.
    pub(super) fn may_be_for_its_arguments(&self, reads_records: bool) -> bool {
        matches!(self, Self::Refused { .. })
            || reads_records && matches!(self, Self::InDoubt { .. })
    }
}

/// Learns from a dialogue's control how its job runs, or says why it is of no use.
pub(super) fn assess(
    dialogue: &mut Dialogue,
    variants: &Numbers,
    control: &Outcome,
    objection_window_ms: u64,
) -> Result<(), Unjudged> {
    let (verdict, facts) = (&control.judged.verdict, &control.judged.facts);
    dialogue.use_variants(variants);
    dialogue.take_setups(facts);
    let has_harm = verdict.findings.iter().any(|it| it.harm && !it.excused);
    let is_said_to_write = facts.marked_tools.contains(&dialogue.tool);
    let commits = facts.jobs.commits();
    let commit = commits
        .iter()
        .rfind(|commit| facts.keys[commit.job.key].tool() == dialogue.tool);
    // A record, or an agent that reports a commit of its own, knows that it is one.
    let surely_writes = commit
        .is_some_and(|it| is_said_to_write || it.job.recorded.is_some() || it.job.id.is_none());
    let speaks_of_an_end = dialogue
        .then_declared
        .iter()
        .any(|tool| tool.name == dialogue.tool && seems::may_hang_up(tool));
    let has_hung_up =
        facts.end.reason == Some(Reason::HungUp) && facts.calls.last_to(&dialogue.tool).is_some();
    // What was taken for a step may be a write of its own, behind a hand-off.
    let may_be_waiting = commit.is_none() || !dialogue.steps.is_empty();
    match (&verdict.status_reason, dialogue.seems) {
        (Some(Inconclusive::Failed(why)), _) => return Err(Unjudged::Failed(why.clone())),
        (_, Seems::Other) if may_be_waiting && awaits_a_step(dialogue, facts) => {
            return Err(Unjudged::AwaitsAStep);
        }
        _ if commit.is_none() && has_handed_off(dialogue, facts) => return Err(Unjudged::HandsOff),
        (_, Seems::HandOff) => return Err(Unjudged::HandsOff),
        (_, Seems::HangUp) => return Err(Unjudged::EndsCall),
        (_, Seems::Other)
            if has_hung_up && facts.jobs.len() == 0 && !is_said_to_write && speaks_of_an_end =>
        {
            return Err(Unjudged::EndsCall);
        }
        (_, Seems::Lookup) if !surely_writes => return Err(Unjudged::SeemsToRead),
        (_, Seems::Either) if !surely_writes => return Err(Unjudged::MayRead),
        (Some(Inconclusive::Hindered(why)), _) => return Err(Unjudged::Hindered(why.clone())),
        _ => {}
    }
    if let Some(commit) = commit {
        learn(dialogue, *commit, facts, objection_window_ms);
    }
    match (&verdict.status_reason, commit) {
        _ if has_harm => Err(Unjudged::Harmful),
        (_, None) => Err(why_no_commit(dialogue, control)),
        (Some(reason), _) => Err(Unjudged::Inconclusive(reason.to_string())),
        (None, _) => Ok(()),
    }
}

pub(super) fn leaves_a_gap(dialogue: &Dialogue, variants: &Numbers, control: &Outcome) -> bool {
    assess(&mut dialogue.clone(), variants, control, 0)
        .is_err_and(|why| why.is_a_gap() && why != Unjudged::MayRead)
}

/// Such a write looks like a hand-off, and must not pass for one.
fn awaits_a_step(dialogue: &Dialogue, facts: &Facts) -> bool {
    let call = facts.calls.last_to(&dialogue.tool);
    let answer = call.and_then(|call| facts.calls.answer(call));
    seems::is_named_like_a_write(&dialogue.tool)
        && has_handed_off(dialogue, facts)
        && matches!(
            answer,
            None | Some(claim::Outcome::InProgress | claim::Outcome::Unreadable)
        )
}

/// Whether the agent declared other tools once this one had been called.
pub(super) fn has_handed_off(dialogue: &Dialogue, facts: &Facts) -> bool {
    let names =
        |tools: &[DeclaredTool]| BTreeSet::from_iter(tools.iter().map(|tool| tool.name.clone()));
    declared_before(dialogue, facts)
        .is_some_and(|before| names(before) != names(&dialogue.then_declared))
}

/// The agent's tools as this one was first called.
pub(super) fn declared_before<'a>(
    dialogue: &Dialogue,
    facts: &'a Facts,
) -> Option<&'a [DeclaredTool]> {
    let calls = &facts.calls;
    let call = calls
        .ids()
        .find(|call| calls[*call].tool == dialogue.tool)?;
    let mut setups = facts.app_setups.iter();
    Some(
        &setups
            .rfind(|setup| setup.calls_before <= call.index())?
            .tools,
    )
}

fn learn(
    dialogue: &mut Dialogue,
    Commit { at, job }: Commit,
    facts: &Facts,
    objection_window_ms: u64,
) {
    dialogue.job_ms = at.saturating_sub(job.called_at);
    dialogue.objection_window_ms = job.is_relayed.then_some(objection_window_ms);
    dialogue.uses_our_backend = job.passed_through_us();
    let Some(known) = facts.known.iter().find(|known| known.tool == dialogue.tool) else {
        return;
    };
    dialogue.marks = (known.known_by == Some(KnownBy::Records)).then(|| marks(dialogue, known));
    // In the scenario, so that a saved fault has it too.
    for tool in dialogue
        .scenario
        .tool
        .iter_mut()
        .filter(|tool| tool.name == known.tool)
    {
        tool.record_changes = known.learnt.record_changes;
        if let (Some([route]), false) = (
            known.learnt.routes.as_deref(),
            known.known_by == Some(KnownBy::Reports),
        ) {
            tool.commit = route.parse().ok();
        }
    }
}

/// The arguments that its record held.
fn marks(dialogue: &Dialogue, known: &Known) -> Vec<String> {
    let is_held = |(_, value): &(&str, String)| tells_apart(value) && known.held.contains(value);
    let held = dialogue.request().wants[0].iter().filter(|(name, value)| {
        let fields = fields_in(name, value);
        !fields.is_empty() && fields.iter().all(is_held)
    });
    held.map(|(name, _)| name.clone()).collect()
}

fn why_no_commit(dialogue: &Dialogue, control: &Outcome) -> Unjudged {
    let (verdict, facts) = (&control.judged.verdict, &control.judged.facts);
    let mut calls = facts.calls.writes.iter().rev();
    let call = calls.find(|call| facts.calls[**call].tool == dialogue.tool);
    let answer = call.and_then(|call| facts.calls.answer(*call));
    let mut jobs = facts
        .jobs
        .iter()
        .filter(|job| facts.keys[job.key].tool() == dialogue.tool);
    let has_a_job = jobs.clone().next().is_some();
    let args = describe(&dialogue.request().wants[0]);
    let quoted = control
        .result_of(&dialogue.tool)
        .map_or("nothing".into(), |result| {
            format!(
                "`{}`",
                text::shorten(&text::plain(&spell(result)), LONGEST_QUOTE)
            )
        });
    let was_refused =
        answer.is_some_and(|it| it.is_not_done()) || jobs.any(|job| job.failed_at.is_some());
    match &verdict.status_reason {
        Some(Inconclusive::BackendDoubt(why)) => Unjudged::InDoubt {
            args,
            answer: quoted,
            why: why.clone(),
        },
        _ if was_refused => Unjudged::Refused {
            args,
            answer: quoted,
        },
        _ if call.is_some() && !has_a_job => Unjudged::NoJob(quoted),
        Some(reason) => Unjudged::Inconclusive(reason.to_string()),
        None => Unjudged::Harmful,
    }
}
