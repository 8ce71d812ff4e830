//! Records what an agent declares, and says where that is not what the scenario is about.

use crate::app::Context;
use crate::conversation::{Behavior, Setup};
use crate::scenario::Tool;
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
    let wanted = &context.scenario.tool;
    let mut mismatches: Vec<_> = wanted
        .iter()
        .filter_map(|tool| mismatch(tool, setup))
        .collect();
    if !setup.output_transcript {
        mismatches.push(Mismatch::NoTranscript);
    }
    for mismatch in mismatches {
        context.log(Event::Notice {
            text: mismatch.to_string(),
        });
    }
}

fn mismatch<'a>(wanted: &'a Tool, setup: &Setup) -> Option<Mismatch<'a>> {
    let Some(declared) = setup.tools.iter().find(|tool| tool.name == wanted.name) else {
        return Some(Mismatch::NoSuchTool(&wanted.name));
    };
    if (declared.behavior == Behavior::Blocking) == (wanted.behavior == Behavior::Blocking) {
        return None;
    }
    Some(Mismatch::OtherBehavior {
        tool: &wanted.name,
        declared: declared.behavior,
        wanted: wanted.behavior,
    })
}
