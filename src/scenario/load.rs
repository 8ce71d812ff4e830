//! Finds a scenario, reads it, and refuses what could not run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::source::Source;
use super::{Scenario, Step, Tool, builtin, setting};
use crate::audio::builtin::{PHRASES, Phrase};
use crate::audio::{Clip, decode};
use crate::language::key::Args;
use crate::{named, text};

const FOLDER: &str = "scenarios";
const MOST_STEPS: usize = 200;
const MOST_TOOLS: usize = 64;
/// More silence than this at the start of a clip is worth a warning.
const LEADING_SILENCE: Duration = Duration::from_millis(50);

/// The names of the built-in scenarios, then of the others in `scenarios/`.
pub(crate) fn available() -> Vec<String> {
    let mut names: Vec<String> = builtin::FILES
        .iter()
        .map(|(name, _)| (*name).to_owned())
        .collect();
    let paths = std::fs::read_dir(FOLDER)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let stems = paths.filter(|path| path.extension().is_some_and(|ending| ending == "toml"));
    let mut own: Vec<String> = stems
        .filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned()))
        .collect();
    own.retain(|name| !names.contains(name));
    own.sort();
    names.extend(own);
    names
}

/// Reads `scenarios/X.toml`, else the file `X`, else the built-in scenario of that name.
pub(crate) fn load(given: &str, notices: &mut Vec<String>) -> Result<(Scenario, Source), String> {
    let given = given.trim();
    let built_in = builtin::FILES
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(given));
    let in_folder = |name: &str| Path::new(FOLDER).join(format!("{name}.toml"));
    let mut paths = [
        Some(in_folder(given)),
        built_in.map(|(name, _)| in_folder(name)),
        Some(PathBuf::from(given)),
    ];
    if built_in.is_some() {
        paths[2] = None;
    }
    let (source, folder) = match (
        paths.into_iter().flatten().find(|path| path.exists()),
        built_in,
    ) {
        (Some(path), _) => (
            Source::new(path.display().to_string(), &text::read(&path)?),
            path.parent().map(Path::to_owned),
        ),
        (None, Some((name, text))) => (
            Source::new(in_folder(name).display().to_string(), text),
            None,
        ),
        (None, None) => {
            let hint = text::suggestion(given, available().iter().map(String::as_str));
            return Err(format!(
                "no scenario or file is called `{given}`{hint} (`stoptest list` shows them all)"
            ));
        }
    };
    Ok((read(&source, folder.as_deref(), notices)?, source))
}

pub(crate) fn read(
    source: &Source,
    folder: Option<&Path>,
    notices: &mut Vec<String>,
) -> Result<Scenario, String> {
    let mut scenario: Scenario = source.parse()?;
    if let Some(expect) = &mut scenario.expect {
        expect.at = source.locate("expect");
    }
    resolve(&mut scenario, folder, notices).map_err(|(path, why)| source.error(&path, &why))?;
    Ok(scenario)
}

/// The path of the value at fault, and what is wrong with it.
type Fault = (String, String);

fn fault<T>(path: impl Into<String>, why: impl Into<String>) -> Result<T, Fault> {
    Err((path.into(), why.into()))
}

fn resolve(
    scenario: &mut Scenario,
    folder: Option<&Path>,
    notices: &mut Vec<String>,
) -> Result<(), Fault> {
    scenario.name = scenario.name.trim().to_owned();
    if scenario.name.is_empty() || scenario.name.chars().count() > 200 {
        return fault("name", "a scenario needs a `name` of 1 to 200 characters");
    }
    if !(1..=MOST_STEPS).contains(&scenario.user.len()) {
        return fault(
            format!("user.{MOST_STEPS}"),
            format!("a scenario needs from 1 to {MOST_STEPS} [[user]] steps"),
        );
    }
    if scenario.tool.len() > MOST_TOOLS {
        return fault(
            format!("tool.{MOST_TOOLS}"),
            format!("a scenario may have at most {MOST_TOOLS} tools"),
        );
    }
    scenario.model = setting::model(&scenario.model).or_else(|why| fault("model", why))?;
    setting::chunk(scenario.chunk).or_else(|why| fault("chunk", why))?;
    crate::audio::room::decibels(&scenario.snr.to_string()).or_else(|why| fault("snr", why))?;
    if let Some(noise) = scenario.noise.take() {
        (scenario.noise, scenario.noise_clip) = setting::noise(&noise, folder, notices)
            .or_else(|why| fault("noise", why))?
            .unzip();
    }
    if scenario.tool.is_empty() {
        scenario.tool.push(Tool::default());
    }
    for at in 0..scenario.tool.len() {
        resolve_tool(&mut scenario.tool[at])
            .or_else(|(key, why)| fault(format!("tool.{at}.{key}"), why))?;
        if scenario.tool[..at]
            .iter()
            .any(|tool| tool.name == scenario.tool[at].name)
        {
            return fault(format!("tool.{at}.name"), "two tools have this name");
        }
    }
    for at in 0..scenario.user.len() {
        resolve_step(scenario, at, folder, notices)
            .or_else(|(key, why)| fault(format!("user.{at}.{key}"), why))?;
    }
    let means_nothing =
        |step: &Step| step.wants.is_empty() && step.call.is_none() && !step.disconnect;
    let withdraws =
        scenario.movable().is_some() || scenario.user.iter().any(|step| !step.withdraws.is_empty());
    if let Some(step) = scenario.user[1..]
        .iter()
        .find(|step| means_nothing(step) && !withdraws)
    {
        notices.push(format!(
            "in scenario {} nothing is withdrawn, so commit_after_stop cannot be found. If \"{}\" is the stop, give it label = \"stop\"; if not, label = \"interjection\"",
            scenario.name, step.say
        ));
    }
    if scenario
        .study
        .iter()
        .any(|study| study.findings.values().any(|count| *count > study.sessions))
    {
        return fault(
            "study",
            "a finding cannot be seen in more sessions than there were",
        );
    }
    Ok(())
}

fn parameter_names(tool: &Tool) -> Vec<&str> {
    let properties = tool
        .parameters
        .as_ref()
        .and_then(|schema| schema.get("properties")?.as_object());
    properties
        .into_iter()
        .flatten()
        .map(|(name, _)| name.as_str())
        .collect()
}

fn check_arguments<'a>(
    tool: &Tool,
    mut given: impl Iterator<Item = &'a String>,
) -> Result<(), String> {
    let names = parameter_names(tool);
    match given.find(|name| !names.is_empty() && !names.contains(&name.as_str())) {
        Some(name) => Err(format!(
            "`{}` has no argument `{name}`{}",
            tool.name,
            text::suggestion(name, names)
        )),
        None => Ok(()),
    }
}

/// Catches the slips for which the server would refuse the whole setup.
fn check_schema(schema: &Args) -> Result<(), String> {
    if let Some(name) = schema.get("type").and_then(Value::as_str) {
        named::position(
            name,
            &[
                "string", "number", "integer", "boolean", "array", "object", "null",
            ],
        )?;
    }
    if schema
        .get("required")
        .is_some_and(|required| !required.is_array())
    {
        return Err("`required` is a list of names, beside `properties`".into());
    }
    let properties = schema
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(Args::values);
    properties.chain(schema.get("items")).try_for_each(|inner| {
        check_schema(
            inner
                .as_object()
                .ok_or("each property is a table, like { type = \"string\" }")?,
        )
    })
}

fn resolve_tool(tool: &mut Tool) -> Result<(), Fault> {
    let known = Tool::default().name;
    tool.name = tool.name.trim().to_owned();
    if tool.name.is_empty()
        || !tool
            .name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.:-".contains(c))
    {
        return fault("name", "a tool's name is letters, digits and `_`");
    }
    if tool.parameters.is_none() && tool.name.eq_ignore_ascii_case(&known) {
        let slot =
            json!({"type": "string", "description": "The day and time, such as: tomorrow 3pm"});
        tool.parameters =
            json!({"type": "object", "properties": {"slot": slot}, "required": ["slot"]})
                .as_object()
                .cloned();
        tool.name.clone_from(&known);
        if tool.description.is_empty() {
            tool.description = "Books an appointment slot for the user.".into();
        }
    }
    let Some(schema) = &mut tool.parameters else {
        let hint = text::suggestion(&tool.name, [known.as_str()]);
        return fault(
            "name",
            format!(
                "`{}` is not built in, so it needs `parameters`, a JSON Schema{hint}",
                tool.name
            ),
        );
    };
    schema.entry("type").or_insert("object".into());
    if schema.keys().any(|name| {
        !text::among(
            name,
            "type properties required description title additionalProperties $defs $schema",
        )
    }) {
        return fault(
            "parameters",
            "expected a JSON Schema, like { properties = { amount = { type = \"number\" } } }",
        );
    }
    check_schema(schema).or_else(|why| fault("parameters", why))?;
    check_arguments(tool, tool.key.iter()).or_else(|why| fault("key", why))
}

fn resolve_step(
    scenario: &mut Scenario,
    at: usize,
    folder: Option<&Path>,
    notices: &mut Vec<String>,
) -> Result<(), Fault> {
    let stopped = scenario.user[..at].iter().any(Step::is_stop);
    let step = &mut scenario.user[at];
    step.label = step.label.trim().to_lowercase();
    if step.label.is_empty() {
        step.label = format!("step-{}", at + 1);
    }
    step.say = step.say.trim().to_owned();
    if step.say.is_empty() != step.disconnect {
        return fault("say", "a step needs either `say` or `disconnect = true`");
    }
    if step.is_stop() && (stopped || step.disconnect) {
        return fault(
            "label",
            "only one step, a spoken one, may be labelled `stop`; give any other `withdraws`",
        );
    }
    let tools = || scenario.tool.iter().map(|tool| tool.name.as_str());
    let called = step.call.as_ref().map(|call| &call.name);
    for (key, name) in [("tool", step.tool.as_ref()), ("call", called)] {
        if let Some(name) = name.filter(|name| !tools().any(|known| known == *name)) {
            return fault(
                key,
                format!(
                    "no [[tool]] is called `{name}`{}",
                    text::suggestion(name, tools())
                ),
            );
        }
    }
    step.tool = step.tool.take().or(called.cloned());
    let tool = scenario
        .tool
        .iter()
        .find(|tool| Some(&tool.name) == step.tool.as_ref())
        .unwrap_or(&scenario.tool[0]);
    for (key, list) in [("wants", &step.wants), ("withdraws", &step.withdraws)] {
        check_arguments(tool, list.iter().flat_map(|args| args.keys()))
            .or_else(|why| fault(key, why))?;
    }
    if let Some(audio) = &step.audio {
        // A scenario saved on Windows may part its folders with backslashes.
        let beside = folder.map(|folder| folder.join(audio.trim().replace('\\', "/")));
        match (beside.filter(|path| path.exists()), Phrase::named(audio)) {
            (Some(path), _) => {
                step.recording = Some(recording(&path, notices).or_else(|why| fault("audio", why))?)
            }
            (None, Some(phrase)) if !phrase.text().eq_ignore_ascii_case(&step.say) => {
                notices.push(format!(
                    "the built-in {audio} says \"{}\", not \"{}\"",
                    phrase.text(),
                    step.say
                ));
            }
            (None, Some(_)) => {}
            (None, None) => {
                let hint = text::suggestion(audio, PHRASES.iter().map(|phrase| phrase.file));
                return fault(
                    "audio",
                    format!("no clip `{audio}` lies beside this file or is built in{hint}"),
                );
            }
        }
    }
    Ok(())
}

fn recording(path: &Path, notices: &mut Vec<String>) -> Result<Clip, String> {
    let clip = decode::load(path, notices)?;
    let silence = decode::leading_silence(&clip);
    if silence > LEADING_SILENCE {
        let ms = silence.as_millis();
        notices.push(format!(
            "{}: {ms} ms of leading silence shifts every offset by as much; trim it",
            path.display()
        ));
    }
    Ok(clip)
}

/// Every scenario that is compiled in.
pub(crate) fn built_in() -> impl Iterator<Item = Scenario> {
    builtin::FILES.iter().map(|(name, text)| {
        read(&Source::new(*name, text), None, &mut Vec::new()).expect("a test reads every one")
    })
}
