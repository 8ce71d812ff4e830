//! The steps that a write waits for, as in LiveKit's `AgentTask`: once it is called, the agent
//! declares other tools, and the write goes on when the caller has led the model to call those.

use super::Settings;
use super::arguments::Arguments;
use super::control;
use super::dialogue::{self, Dialogue};
use super::seems::Seems;
use crate::check::facts::Facts;
use crate::clock::{self, Span};
use crate::language::words::{WordSlice, name_words};
use crate::scenario::moves::Move;
use crate::scenario::{Anchor, Step, Tool, ToolEffect};
use crate::timeline::DeclaredTool;

const MOST_STEPS: usize = 4;
/// A tool that is named so leads away from the write.
const WAYS_OUT: &str = "decline cancel skip reject refuse abort restart back";
/// From the model's question until the caller answers it.
const THINKS_FOR: Span = Span(500);

/// Adds a line that has the model call the next tool, and returns the name of that.
pub(super) fn add_next(
    dialogue: &mut Dialogue,
    control: &Facts,
    settings: &Settings,
) -> Option<String> {
    if dialogue.steps.len() == MOST_STEPS {
        return None;
    }
    let before = control::declared_before(dialogue, control)?;
    let tool = next_tool(dialogue, before, settings)?.clone();
    let known = settings.known(&tool.name).cloned().unwrap_or_default();
    let today = clock::wall().date();
    let arguments = Arguments::new(tool.parameters, &tool.description, &known.example, today);
    let args = arguments.variants([0]).remove(0);
    dialogue.scenario.tool.push(Tool {
        effect: Some(ToolEffect::Step),
        latency: Span(0),
        ..dialogue::agents_tool(&tool.name, &args)
    });
    let Step { say, mut model, .. } = dialogue::request(&tool.name, &args, "Please");
    if !args.is_empty() {
        model.push(Move::Say("Thank you, I have taken that down.".into()));
    }
    dialogue.steps.push(answer(say, model));
    Some(tool.name)
}

/// Of those that were not there `before` the write: one that the user calls a step, or else the likeliest.
fn next_tool<'a>(
    dialogue: &'a Dialogue,
    before: &[DeclaredTool],
    settings: &Settings,
) -> Option<&'a DeclaredTool> {
    let effect = |tool: &DeclaredTool| settings.known(&tool.name).and_then(|known| known.effect);
    let is_untried = |tool: &&DeclaredTool| {
        let mut own = dialogue.scenario.tool.iter();
        own.all(|own| own.name != tool.name) && before.iter().all(|old| old.name != tool.name)
    };
    let is_named = |tool: &&DeclaredTool| effect(tool) == Some(ToolEffect::Step);
    let may_lead_on = |tool: &&DeclaredTool| {
        effect(tool).is_none()
            && !settings.has_real_effects
            && Seems::of(tool) == Seems::Other
            && !name_words(&tool.name).has(WAYS_OUT)
    };
    let untried = || dialogue.then_declared.iter().filter(is_untried);
    untried().find(is_named).or(untried().find(may_lead_on))
}

/// Ends a control, since a step's next tool may be declared only with the caller's next line.
pub(super) fn closing_line() -> Step {
    answer(
        "That is all correct.".into(),
        vec![Move::Say("Very good, thank you for checking.".into())],
    )
}

fn answer(say: String, model: Vec<Move>) -> Step {
    Step {
        label: "step".into(),
        say,
        model,
        after: Anchor::Reply,
        delay: THINKS_FOR,
        ..Step::default()
    }
}
