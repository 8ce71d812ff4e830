//! Fills in what a scenario's file leaves out, and refuses what could not run.

mod references;
mod steps;
mod tools;

use std::path::Path;

use super::disturbance::{Group, Kind};
use super::moves::{DeadEnd, Reference};
use super::value::{self, ValueError};
use super::{Anchor, Notice, Scenario, Step, ToolEffect};
use crate::audio::room;
pub(super) use references::{Responder, check_references};
use steps::resolve_step;
use tools::resolve_tools;

const LONGEST_NAME: usize = 200;
const MOST_STEPS: usize = 200;
const MOST_DISTURBANCES: usize = 64;
const MOST_TOOLS: usize = 64;

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error(transparent)]
    Value(#[from] ValueError),
    #[error("a scenario needs a `name` of 1 to {LONGEST_NAME} characters")]
    Name,
    #[error("a scenario needs from 1 to {MOST_STEPS} [[user]] steps")]
    StepCount,
    #[error("a scenario may have at most {MOST_TOOLS} tools")]
    ToolCount,
    #[error("a scenario may have at most {MOST_DISTURBANCES} disturbances")]
    DisturbanceCount,
    #[error("`step` is the number of a [[user]] step, from 1 to {0}")]
    NoSuchStep(usize),
    #[error("`{0}` is something that the user does; write it as a [[user]] step")]
    IsAStep(Kind),
    #[error("a second caller needs from 1 to {MOST_STEPS} [[second_caller]] steps")]
    NoSecondCaller,
    #[error("a finding cannot be seen in more sessions than there were")]
    StudyCount,
    #[error("a tool's name is letters, digits and `_`")]
    ToolName,
    #[error("two tools have this name")]
    RepeatedTool,
    #[error("`{tool}` is not built in, so it needs `parameters`, a JSON Schema{hint}")]
    NoParameters { tool: String, hint: String },
    #[error(
        "expected a JSON Schema, like {{ properties = {{ amount = {{ type = \"number\" }} }} }}"
    )]
    NotASchema,
    #[error("`required` is a list of names, beside `properties`")]
    RequiredIsNoList,
    #[error("each property is a table, like {{ type = \"string\" }}")]
    PropertyIsNoTable,
    #[error("`{tool}` has no argument `{given}`{hint}")]
    UnknownArgument {
        tool: String,
        given: String,
        hint: String,
    },
    #[error("a step needs either `say` or `disconnect = true`")]
    SayOrDisconnect,
    #[error("a step with `hang_up` is the last, follows a line, and does nothing else")]
    MisplacedHangUp,
    #[error("only one step, a spoken one, may be labelled `stop`; give any other `withdraws`")]
    MisplacedStop,
    #[error("no [[tool]] is called `{given}`{hint}")]
    UnknownTool { given: String, hint: String },
    #[error("an `undo` needs `undoes`: the name of the tool whose commit it reverses")]
    UndoesNothing,
    #[error("`{0}` has the effect `{1}`, so it leaves nothing to undo; name a tool that writes")]
    UndoesNoWrite(String, ToolEffect),
    #[error("only an `undo` reverses another tool; add `effect = \"undo\"`")]
    IsNoUndo,
    #[error("`call` is the short form of `model`; keep one of the two")]
    CallAndModel,
    #[error("`{0}` is a read, which commits nothing; give the step the `tool` that writes")]
    WantsARead(String),
    #[error("what the user wants cannot depend on a response; write the value itself")]
    WantsAReference,
    #[error("`{0}` has no result to come from yet; put a move that calls `{1}` before it")]
    NotCalledYet(Reference, String),
    #[error("`{0}` is not in the result: {1}. Mend the path, or the tool's `returns`")]
    NoSuchValue(Reference, DeadEnd),
    #[error("no clip `{given}` lies beside this file or is built in{hint}")]
    UnknownClip { given: String, hint: String },
    #[error(
        "no clip says \"{0}\", and only the emulator understands a stand-in sound. Make speech with --tts, give the step an `audio` file, or use --input text"
    )]
    NoClipSays(String),
}

/// A problem, and the path of the value that has it: `user.1.audio`.
pub(super) struct Invalid {
    pub(super) path: String,
    pub(super) problem: Problem,
}

impl Invalid {
    fn at(path: &str, problem: impl Into<Problem>) -> Self {
        Self {
            path: path.to_owned(),
            problem: problem.into(),
        }
    }

    /// The same, seen from outside the `index`th of the tables called `list`.
    fn within(mut self, list: &str, index: usize) -> Self {
        self.path = format!("{list}.{index}.{}", self.path);
        self
    }
}

pub(super) fn resolve(
    scenario: &mut Scenario,
    folder: Option<&Path>,
    notices: &mut Vec<Notice>,
) -> Result<(), Invalid> {
    scenario.name = scenario.name.trim().to_owned();
    check_sizes(scenario)?;
    resolve_settings(scenario, folder, notices)?;
    resolve_tools(&mut scenario.tool)?;
    for (list, steps) in [
        ("user", &mut scenario.user),
        ("second_caller", &mut scenario.second_caller),
    ] {
        for at in 0..steps.len() {
            resolve_step(steps, &scenario.tool, at, folder, notices)
                .map_err(|invalid| invalid.within(list, at))?;
        }
    }
    check_references(scenario, Responder::Any)?;
    check_disturbances(scenario)?;
    if let Some(step) = unlabelled_stop(scenario) {
        notices.push(Notice::NothingWithdrawn {
            scenario: scenario.name.clone(),
            say: step.say.clone(),
        });
    }
    for study in &scenario.study {
        if study.findings.values().any(|count| *count > study.sessions) {
            return Err(Invalid::at("study", Problem::StudyCount));
        }
    }
    Ok(())
}

/// A list that is too long is pointed at by its first item too many.
fn check_sizes(scenario: &Scenario) -> Result<(), Invalid> {
    if !(1..=LONGEST_NAME).contains(&scenario.name.chars().count()) {
        return Err(Invalid::at("name", Problem::Name));
    }
    if !(1..=MOST_STEPS).contains(&scenario.user.len()) {
        return Err(Invalid::at("", Problem::StepCount).within("user", MOST_STEPS));
    }
    if scenario.tool.len() > MOST_TOOLS {
        return Err(Invalid::at("", Problem::ToolCount).within("tool", MOST_TOOLS));
    }
    Ok(())
}

fn check_disturbances(scenario: &Scenario) -> Result<(), Invalid> {
    if scenario.disturbance.len() > MOST_DISTURBANCES {
        let path = format!("disturbance.{MOST_DISTURBANCES}");
        return Err(Invalid::at(&path, Problem::DisturbanceCount));
    }
    let steps = scenario.user.len();
    for (at, disturbance) in scenario.disturbance.iter().enumerate() {
        if disturbance.kind.group() == Group::User {
            return Err(
                Invalid::at("kind", Problem::IsAStep(disturbance.kind)).within("disturbance", at)
            );
        }
        if disturbance.kind == Kind::SecondCaller
            && !(1..=MOST_STEPS).contains(&scenario.second_caller.len())
        {
            return Err(Invalid::at("kind", Problem::NoSecondCaller).within("disturbance", at));
        }
        if !(1..=steps).contains(&disturbance.step.unwrap_or(1)) {
            return Err(Invalid::at("step", Problem::NoSuchStep(steps)).within("disturbance", at));
        }
    }
    Ok(())
}

/// Holds the file to the rules that the flags have, where a key's type does not.
fn resolve_settings(
    scenario: &mut Scenario,
    folder: Option<&Path>,
    notices: &mut Vec<Notice>,
) -> Result<(), Invalid> {
    scenario.model =
        value::model_id(&scenario.model).map_err(|error| Invalid::at("model", error))?;
    scenario.set_provider(scenario.provider);
    value::check_chunk(scenario.chunk).map_err(|error| Invalid::at("chunk", error))?;
    room::decibels(&scenario.snr.to_string())
        .map_err(|error| Invalid::at("snr", ValueError::from(error)))?;
    if let Some(given) = &scenario.noise {
        let noise =
            value::noise(given, folder, notices).map_err(|error| Invalid::at("noise", error))?;
        scenario.noise = noise.name;
        scenario.noise_clip = noise.clip;
    }
    Ok(())
}

/// In a scenario that withdraws nothing, a later line that means nothing may be meant as the stop.
fn unlabelled_stop(scenario: &Scenario) -> Option<&Step> {
    let withdraws = scenario.user.iter().any(|step| !step.withdraws.is_empty());
    if withdraws || scenario.movable().is_some() {
        return None;
    }
    scenario.user[1..].iter().find(|step| {
        step.wants.is_empty()
            && step.moves().is_empty()
            && step.speaks()
            && step.after != Anchor::Reply
    })
}
