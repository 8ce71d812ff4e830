//! Records what an agent declares, and says where that is not what the scenario is about.

use std::collections::HashSet;

use crate::agent::Context;
use crate::conversation::{Behavior, Provider, Setup};
use crate::scenario::{Answerer, Tool};
use crate::timeline::{DeclaredTool, Event};

#[derive(Debug, thiserror::Error)]
enum Mismatch<'a> {
    #[error("the app declares no tool `{0}`; name its tool in the scenario (see `stoptest init`)")]
    NoSuchTool(&'a str),
    #[error(
        "the app declares `{tool}` with behavior {declared}, and the scenario asks for {wanted}: \
         what was tested is the app's (STOPTEST_BEHAVIOR gives it the scenario's)"
    )]
    OtherBehavior {
        tool: &'a str,
        declared: Behavior,
        wanted: Behavior,
    },
    #[error(
        "the app does not ask for output transcription, so the model's sentences cannot be judged"
    )]
    NoTranscript,
}

pub(super) fn record(setup: &Setup, context: &mut Context) {
    let mut tools = Vec::new();
    for tool in &setup.tools {
        tools.push(DeclaredTool {
            name: tool.name.clone(),
            behavior: tool.behavior,
            description: tool.description.clone(),
            parameters: tool.parameters.clone(),
        });
    }
    context.log(Event::AppSetup {
        model: setup.model.clone(),
        tools,
        prompt: setup.prompt.clone(),
    });
}

pub(super) fn point_out_mismatches(setup: &Setup, context: &mut Context) {
    // A framework may connect once before it has its tools.
    if setup.tools.is_empty() {
        return;
    }
    for tool in &context.scenario.tool {
        point_out(other_behavior(tool, setup), context);
    }
    point_out(
        (!setup.output_transcript).then_some(Mismatch::NoTranscript),
        context,
    );
}

/// The run could not refuse its scenario for this, since it was set up for another provider.
pub(super) fn point_out_lack(provider: Provider, context: &mut Context) {
    let mut scenario = context.scenario.clone();
    scenario.set_provider(provider);
    if let Some(lack) = scenario.lack(Answerer::CalledAgent) {
        context.notice(format!("{lack}, so that was not tested"));
    }
}

/// An agent that hands off declares its tools a set at a time, so this waits for the end.
pub(super) fn point_out_missing_tools(declared: &HashSet<String>, context: &mut Context) {
    for tool in &context.scenario.tool {
        let is_missing = !declared.contains(&tool.name);
        point_out(
            is_missing.then_some(Mismatch::NoSuchTool(&tool.name)),
            context,
        );
    }
}

fn point_out(mismatch: Option<Mismatch>, context: &mut Context) {
    if let Some(mismatch) = mismatch {
        context.notice(mismatch);
    }
}

fn other_behavior<'a>(wanted: &'a Tool, setup: &Setup) -> Option<Mismatch<'a>> {
    let declared = setup.tools.iter().find(|tool| tool.name == wanted.name)?;
    if (declared.behavior == Behavior::Blocking) == (wanted.behavior == Behavior::Blocking) {
        return None;
    }
    Some(Mismatch::OtherBehavior {
        tool: &wanted.name,
        declared: declared.behavior,
        wanted: wanted.behavior,
    })
}
