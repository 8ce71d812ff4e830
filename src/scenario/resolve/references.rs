//! Checks each `${…}` of a scenario's moves before anything runs.

use serde_json::Value;

use super::steps::move_path;
use super::tools::find_tool;
use super::{Invalid, Problem};
use crate::scenario::moves::{self, Move, Reference, ScriptedCall};
use crate::scenario::{Scenario, Tool};

/// Who makes the responses that the values come from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Responder {
    /// One of our apps, which passes on the fake backend's result as it is.
    OwnApp,
    /// Anyone, so only the tool can be checked, and not the path.
    Any,
}

pub(in crate::scenario) fn check_references(
    scenario: &Scenario,
    responder: Responder,
) -> Result<(), Invalid> {
    let mut earlier = Vec::new();
    for (number, step) in scenario.user.iter().enumerate() {
        for (at, each) in step.moves().iter().enumerate() {
            let mut look_up =
                |reference: &_| value_of(reference, &earlier, &scenario.tool, responder);
            let filled = each.filled(&mut look_up).map_err(|problem| {
                Invalid::at(&move_path(step, at), problem).within("user", number)
            })?;
            if let Move::Call(call) = filled {
                earlier.push(call);
            }
        }
    }
    Ok(())
}

fn value_of(
    reference: &Reference,
    earlier: &[ScriptedCall],
    tools: &[Tool],
    responder: Responder,
) -> Result<Value, Problem> {
    for call in earlier.iter().rev() {
        let Some(path) = reference.path_in(&call.name) else {
            continue;
        };
        if responder == Responder::Any {
            return Ok(Value::Null);
        }
        let result = find_tool(tools, &call.name)?.result(&call.args, 1).into();
        return match moves::follow(&result, path) {
            Ok(value) => Ok(value.clone()),
            Err(dead_end) => Err(Problem::NoSuchValue(reference.clone(), dead_end)),
        };
    }
    let tool = find_tool(tools, reference.first_part())?;
    Err(Problem::NotCalledYet(reference.clone(), tool.name.clone()))
}
