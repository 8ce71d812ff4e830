//! Resolves the `[[tool]]` tables.

use serde_json::{Value, json};

use super::{Invalid, Problem};
use crate::language::key::Args;
use crate::scenario::value::ValueError;
use crate::scenario::{Tool, ToolEffect};
use crate::{named, text};

const SCHEMA_KEYS: &str = "type properties required description title additionalProperties $defs $schema $ref definitions anyOf allOf oneOf";
const SCHEMA_TYPES: [&str; 7] = [
    "string", "number", "integer", "boolean", "array", "object", "null",
];

pub(super) fn resolve_tools(tools: &mut Vec<Tool>) -> Result<(), Invalid> {
    if tools.is_empty() {
        tools.push(Tool::default());
    }
    for at in 0..tools.len() {
        resolve_tool(&mut tools[at]).map_err(|invalid| invalid.within("tool", at))?;
        if tools[..at].iter().any(|tool| tool.name == tools[at].name) {
            return Err(Invalid::at("name", Problem::RepeatedTool).within("tool", at));
        }
    }
    for (at, tool) in tools.iter().enumerate() {
        check_undoes(tool, tools).map_err(|invalid| invalid.within("tool", at))?;
    }
    Ok(())
}

fn resolve_tool(tool: &mut Tool) -> Result<(), Invalid> {
    tool.name = tool.name.trim().to_owned();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.:-".contains(c);
    if tool.name.is_empty() || !tool.name.chars().all(is_allowed) {
        return Err(Invalid::at("name", Problem::ToolName));
    }
    let built_in = Tool::default().name;
    if tool.parameters.is_none() && tool.name.eq_ignore_ascii_case(&built_in) {
        tool.name.clone_from(&built_in);
        declare_book_slot(tool);
    }
    let Some(schema) = &mut tool.parameters else {
        let problem = Problem::NoParameters {
            tool: tool.name.clone(),
            hint: text::suggestion(&tool.name, [built_in.as_str()]),
        };
        return Err(Invalid::at("name", problem));
    };
    schema.entry("type").or_insert("object".into());
    if !schema.keys().all(|key| text::among(key, SCHEMA_KEYS)) {
        return Err(Invalid::at("parameters", Problem::NotASchema));
    }
    check_schema(schema).map_err(|problem| Invalid::at("parameters", problem))?;
    check_arguments(tool, &tool.key).map_err(|problem| Invalid::at("key", problem))
}

fn declare_book_slot(tool: &mut Tool) {
    let slot = json!({"type": "string", "description": "The day and time, such as: tomorrow 3pm"});
    let schema = json!({"type": "object", "properties": {"slot": slot}, "required": ["slot"]});
    tool.parameters = schema.as_object().cloned();
    if tool.description.is_empty() {
        tool.description = "Books an appointment slot for the user.".into();
    }
}

fn properties(schema: &Args) -> Option<&Args> {
    schema.get("properties")?.as_object()
}

/// Catches the slips for which the server would refuse the whole setup.
fn check_schema(schema: &Args) -> Result<(), Problem> {
    if let Some(name) = schema.get("type").and_then(Value::as_str) {
        named::position(name, &SCHEMA_TYPES).map_err(ValueError::from)?;
    }
    if let Some(required) = schema.get("required")
        && !required.is_array()
    {
        return Err(Problem::RequiredIsNoList);
    }
    let properties = properties(schema).into_iter().flat_map(Args::values);
    for inner in properties.chain(schema.get("items")) {
        check_schema(inner.as_object().ok_or(Problem::PropertyIsNoTable)?)?;
    }
    Ok(())
}

/// A tool that declares no arguments takes any.
pub(super) fn check_arguments<'a>(
    tool: &Tool,
    names: impl IntoIterator<Item = &'a String>,
) -> Result<(), Problem> {
    let Some(declared) = tool.parameters.as_ref().and_then(properties) else {
        return Ok(());
    };
    for name in names {
        if !declared.is_empty() && !declared.contains_key(name) {
            return Err(Problem::UnknownArgument {
                tool: tool.name.clone(),
                given: name.clone(),
                hint: text::suggestion(name, declared.keys().map(String::as_str)),
            });
        }
    }
    Ok(())
}

pub(super) fn find_tool<'a>(tools: &'a [Tool], name: &str) -> Result<&'a Tool, Problem> {
    match tools.iter().find(|tool| tool.name == name) {
        Some(tool) => Ok(tool),
        None => Err(Problem::UnknownTool {
            given: name.to_owned(),
            hint: text::suggestion(name, tools.iter().map(|tool| tool.name.as_str())),
        }),
    }
}

/// An `undo` names a write, and no other tool names anything.
fn check_undoes(tool: &Tool, tools: &[Tool]) -> Result<(), Invalid> {
    match (tool.effect(), &tool.undoes) {
        (ToolEffect::Undo, None) => Err(Invalid::at("effect", Problem::UndoesNothing)),
        (ToolEffect::Undo, Some(name)) => {
            let undone =
                find_tool(tools, name).map_err(|problem| Invalid::at("undoes", problem))?;
            match undone.effect() {
                ToolEffect::Write => Ok(()),
                effect => Err(Invalid::at(
                    "undoes",
                    Problem::UndoesNoWrite(name.clone(), effect),
                )),
            }
        }
        (_, Some(_)) => Err(Invalid::at("undoes", Problem::IsNoUndo)),
        (_, None) => Ok(()),
    }
}
