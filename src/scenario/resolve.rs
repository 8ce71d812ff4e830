//! Fills in what a scenario's file leaves out, and refuses what could not run.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::value::{self, ValueError};
use super::{Anchor, Notice, Scenario, Step, Tool};
use crate::audio::builtin::{PHRASES, Phrase};
use crate::audio::{decode, room};
use crate::language::key::Args;
use crate::{named, text};

const LONGEST_NAME: usize = 200;
const MOST_STEPS: usize = 200;
const MOST_TOOLS: usize = 64;
/// More silence than this at the start of a clip is worth a notice.
const LEADING_SILENCE: Duration = Duration::from_millis(50);
const SCHEMA_KEYS: &str =
    "type properties required description title additionalProperties $defs $schema";
const SCHEMA_TYPES: [&str; 7] = [
    "string", "number", "integer", "boolean", "array", "object", "null",
];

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
    #[error("only one step, a spoken one, may be labelled `stop`; give any other `withdraws`")]
    MisplacedStop,
    #[error("no [[tool]] is called `{given}`{hint}")]
    UnknownTool { given: String, hint: String },
    #[error("no clip `{given}` lies beside this file or is built in{hint}")]
    UnknownClip { given: String, hint: String },
    #[error("no clip says \"{0}\"; give the step an `audio` file, or use --input text")]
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
    for at in 0..scenario.user.len() {
        resolve_step(scenario, at, folder, notices)
            .map_err(|invalid| invalid.within("user", at))?;
    }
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
        return Err(Invalid::at(
            &format!("user.{MOST_STEPS}"),
            Problem::StepCount,
        ));
    }
    if scenario.tool.len() > MOST_TOOLS {
        return Err(Invalid::at(
            &format!("tool.{MOST_TOOLS}"),
            Problem::ToolCount,
        ));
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
            && step.call.is_none()
            && !step.disconnect
            && step.after != Anchor::Reply
    })
}

fn resolve_tools(tools: &mut Vec<Tool>) -> Result<(), Invalid> {
    if tools.is_empty() {
        tools.push(Tool::default());
    }
    for at in 0..tools.len() {
        resolve_tool(&mut tools[at]).map_err(|invalid| invalid.within("tool", at))?;
        if tools[..at].iter().any(|tool| tool.name == tools[at].name) {
            return Err(Invalid::at("name", Problem::RepeatedTool).within("tool", at));
        }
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
fn check_arguments<'a>(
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

fn resolve_step(
    scenario: &mut Scenario,
    at: usize,
    folder: Option<&Path>,
    notices: &mut Vec<Notice>,
) -> Result<(), Invalid> {
    let follows_stop = scenario.user[..at].iter().any(Step::is_stop);
    let step = &mut scenario.user[at];
    step.label = step.label.trim().to_lowercase();
    if step.label.is_empty() {
        step.label = format!("step-{}", at + 1);
    }
    step.say = step.say.trim().to_owned();
    let speaks = !step.say.is_empty();
    if speaks == step.disconnect {
        return Err(Invalid::at("say", Problem::SayOrDisconnect));
    }
    if step.is_stop() && (follows_stop || step.disconnect) {
        return Err(Invalid::at("label", Problem::MisplacedStop));
    }
    resolve_step_tool(step, &scenario.tool)?;
    resolve_audio(step, folder, notices).map_err(|problem| Invalid::at("audio", problem))
}

/// A step is about the tool that it names, else the one that it calls, else the first.
fn resolve_step_tool(step: &mut Step, tools: &[Tool]) -> Result<(), Invalid> {
    let mut tool = &tools[0];
    if let Some(name) = &step.tool {
        tool = find_tool(tools, name).map_err(|problem| Invalid::at("tool", problem))?;
    }
    if let Some(call) = &step.call {
        let called =
            find_tool(tools, &call.name).map_err(|problem| Invalid::at("call", problem))?;
        if step.tool.is_none() {
            step.tool = Some(call.name.clone());
            tool = called;
        }
    }
    for args in &step.wants {
        check_arguments(tool, args.keys()).map_err(|problem| Invalid::at("wants", problem))?;
    }
    for args in &step.withdraws {
        check_arguments(tool, args.keys()).map_err(|problem| Invalid::at("withdraws", problem))?;
    }
    Ok(())
}

fn find_tool<'a>(tools: &'a [Tool], name: &str) -> Result<&'a Tool, Problem> {
    match tools.iter().find(|tool| tool.name == name) {
        Some(tool) => Ok(tool),
        None => Err(Problem::UnknownTool {
            given: name.to_owned(),
            hint: text::suggestion(name, tools.iter().map(|tool| tool.name.as_str())),
        }),
    }
}

/// `audio` names a recording beside the file, or else a built-in clip.
fn resolve_audio(
    step: &mut Step,
    folder: Option<&Path>,
    notices: &mut Vec<Notice>,
) -> Result<(), Problem> {
    let Some(audio) = &step.audio else {
        return Ok(());
    };
    // A scenario saved on Windows may part its folders with backslashes.
    let beside = folder.map(|folder| folder.join(audio.trim().replace('\\', "/")));
    if let Some(file) = beside
        && file.exists()
    {
        let clip = value::recording(&file, notices)?;
        let silence = decode::leading_silence(&clip);
        if silence > LEADING_SILENCE {
            notices.push(Notice::LeadingSilence { file, silence });
        }
        step.recording = Some(clip);
        return Ok(());
    }
    let Some(phrase) = Phrase::named(audio) else {
        return Err(Problem::UnknownClip {
            given: audio.clone(),
            hint: text::suggestion(audio, PHRASES.iter().map(|phrase| phrase.file)),
        });
    };
    if !phrase.text().eq_ignore_ascii_case(&step.say) {
        notices.push(Notice::ClipSaysOtherwise {
            audio: audio.clone(),
            says: phrase.text(),
            say: step.say.clone(),
        });
    }
    Ok(())
}
