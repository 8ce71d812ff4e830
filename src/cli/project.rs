//! The project file. Its keys are the flags, and a flag that is typed wins.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, Command};
use hyper::StatusCode;
use serde::Deserialize;
use toml::Value;

use crate::audit::KnownTool;
use crate::backend::relay::Route;
use crate::caller::line::RoomCaller;
use crate::net::pattern::Pattern;
use crate::scenario::source::{Mistake, Source};
use crate::text::{self, ReadError};

pub(super) const FILE: &str = "stoptest.toml";
pub(super) const TEMPLATE: &str = include_str!("project.toml");
const COMMANDS: [&str; 3] = ["audit", "run", "doctor"];
const TABLES: [&str; 2] = ["route", "room"];
const LARGEST_ANSWER: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub(super) enum ProjectError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Mistake(#[from] Mistake),
}

/// What the file says that no flag can.
#[derive(Clone, Default)]
pub(super) struct Project {
    pub(super) file: Option<PathBuf>,
    pub(super) tools: Vec<KnownTool>,
    pub(super) routes: Vec<Route>,
    pub(super) room: RoomCaller,
}

#[derive(Deserialize)]
struct Tools {
    tool: Vec<KnownTool>,
}

#[derive(Deserialize)]
struct Tables {
    #[serde(default)]
    route: Vec<WrittenRoute>,
    #[serde(default)]
    room: WrittenRoom,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenRoom {
    metadata: Option<Value>,
    identity: String,
    attributes: toml::Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRoute {
    r#match: Pattern,
    answer: Option<Value>,
    file: Option<PathBuf>,
    status: Option<u16>,
}

/// Puts the file's flags into `words`, which are a whole command line of `cli`.
pub(super) fn add_to(words: &mut Vec<OsString>, cli: &Command) -> Result<Project, ProjectError> {
    // What the typed flags lack, the file may have.
    let typed = cli
        .clone()
        .ignore_errors(true)
        .try_get_matches_from(&*words);
    let Some((name, typed)) = typed.as_ref().ok().and_then(ArgMatches::subcommand) else {
        return Ok(Project::default());
    };
    let Some(file) = file_for(name, typed) else {
        return Ok(Project::default());
    };
    let source = Source::new(file.display().to_string(), &text::read(&file)?);
    let mut keys: toml::Table = source.parse()?;
    keys.retain(|key, _| !TABLES.contains(&key));
    let tables: Tables = source.parse()?;
    let mut project = Project {
        routes: routes(tables.route, &source, &file)?,
        room: tables.room.into(),
        tools: Vec::new(),
        file: Some(file),
    };
    // As a list of names, it is the flag.
    if keys
        .get("tool")
        .and_then(|tool| tool.get(0))
        .is_some_and(Value::is_table)
    {
        keys.remove("tool");
        project.tools = source.parse::<Tools>()?.tool;
    }
    let mut flags = Vec::new();
    for (key, value) in &keys {
        let found = flags_for(key, value, cli, name, typed);
        flags.extend(found.map_err(|problem| source.mistake(key, problem))?);
    }
    words.splice(2..2, flags.into_iter().map(OsString::from));
    Ok(project)
}

fn file_for(command: &str, typed: &ArgMatches) -> Option<PathBuf> {
    if !COMMANDS.contains(&command) {
        return None;
    }
    let has = |flag| typed.value_source(flag) == Some(ValueSource::CommandLine);
    let looks_for_one = match command {
        "audit" => !has("guard") && !has("guard_without"),
        "doctor" => has("app"),
        _ => false,
    };
    let usual = Some(PathBuf::from(FILE)).filter(|file| looks_for_one && file.exists());
    typed.get_one::<PathBuf>("config").cloned().or(usual)
}

/// None for a key that was typed, or that is another command's.
fn flags_for(
    key: &str,
    value: &Value,
    cli: &Command,
    command: &str,
    typed: &ArgMatches,
) -> Result<Vec<String>, String> {
    let long = key.trim().to_lowercase().replace('_', "-");
    let flags_of = |command| {
        cli.find_subcommand(command)
            .into_iter()
            .flat_map(Command::get_arguments)
    };
    let known = COMMANDS
        .into_iter()
        .flat_map(flags_of)
        .filter_map(|flag| flag.get_long());
    let known = Vec::from_iter(known.filter(|name| !["config", "resume"].contains(name)));
    if !known.contains(&long.as_str()) {
        let hint = text::suggestion(&long, known.into_iter().chain(TABLES));
        return Err(format!(
            "unknown key `{key}`, which is no flag of `audit` or `run`{hint}"
        ));
    }
    let Some(flag) = flags_of(command).find(|flag| flag.get_long() == Some(&long)) else {
        return Ok(Vec::new());
    };
    if typed.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine) {
        return Ok(Vec::new());
    }
    let words = match (flag.get_action(), value) {
        (ArgAction::SetTrue, Value::Boolean(is_on)) => {
            Vec::from_iter(is_on.then(|| format!("--{long}")))
        }
        (ArgAction::SetTrue, _) => return Err(format!("`{key}` is true or false")),
        (ArgAction::Append, Value::Array(all)) => all
            .iter()
            .map(|it| word(&long, it))
            .collect::<Result<_, _>>()?,
        _ => vec![word(&long, value)?],
    };
    for word in &words {
        check(cli, command, word)?;
    }
    Ok(words)
}

fn word(flag: &str, value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(format!("--{flag}={text}")),
        Value::Array(_) | Value::Table(_) => {
            Err(format!("`{flag}` takes one value, like a text in quotes"))
        }
        _ => Ok(format!("--{flag}={value}")),
    }
}

fn check(cli: &Command, command: &str, word: &str) -> Result<(), String> {
    match cli
        .clone()
        .try_get_matches_from(["stoptest", command, word])
    {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::InvalidValue | ErrorKind::ValueValidation
            ) =>
        {
            let message = error.to_string();
            let first = message.split("\n\n").next().unwrap_or_default();
            Err(Vec::from_iter(first.trim_start_matches("error: ").split_whitespace()).join(" "))
        }
        _ => Ok(()),
    }
}

fn routes(all: Vec<WrittenRoute>, source: &Source, file: &Path) -> Result<Vec<Route>, Mistake> {
    let mut routes = Vec::new();
    for (at, written) in all.into_iter().enumerate() {
        let mistake = |key, problem: &dyn std::fmt::Display| {
            source.mistake(&format!("route.{at}.{key}"), problem)
        };
        let status = StatusCode::from_u16(written.status.unwrap_or(200)).ok();
        let status = status.filter(|status| (200..600).contains(&status.as_u16()));
        let body = match (written.answer, written.file) {
            (Some(_), Some(_)) => {
                return Err(mistake("file", &"give `answer` or `file`, and not both"));
            }
            (Some(answer), None) => as_text(answer).into_bytes(),
            (None, Some(named)) => {
                let bytes = text::read_bytes(&file.with_file_name("").join(named), LARGEST_ANSWER);
                let bytes = bytes.map_err(|error| mistake("file", &error))?;
                let as_json = text::decode(&bytes)
                    .ok()
                    .filter(|text| is_json(text.as_bytes()));
                as_json.map_or(bytes, String::into_bytes)
            }
            (None, None) => b"{}".into(),
        };
        routes.push(Route {
            pattern: written.r#match,
            status: status.ok_or_else(|| mistake("status", &"a status is from 200 to 599"))?,
            content_type: if is_json(&body) {
                "application/json"
            } else {
                "text/plain; charset=utf-8"
            },
            body: body.into(),
        });
    }
    Ok(routes)
}

impl From<WrittenRoom> for RoomCaller {
    fn from(room: WrittenRoom) -> Self {
        let attributes = room
            .attributes
            .into_iter()
            .flat_map(|(key, value)| flat(key, value));
        Self {
            metadata: room.metadata.map(as_text).unwrap_or_default(),
            identity: room.identity,
            attributes: attributes.collect(),
        }
    }
}

/// With no quotes, TOML takes `sip.phoneNumber` for a key in a table.
fn flat(key: String, value: Value) -> Vec<(String, String)> {
    match value {
        Value::Table(inner) => inner
            .into_iter()
            .flat_map(|(own, value)| flat(format!("{key}.{own}"), value))
            .collect(),
        value => vec![(key, as_text(value))],
    }
}

fn as_text(value: Value) -> String {
    match json(value) {
        serde_json::Value::String(text) => text,
        other => other.to_string(),
    }
}

fn is_json(bytes: &[u8]) -> bool {
    serde_json::from_slice::<serde::de::IgnoredAny>(bytes).is_ok()
}

/// A date is its text.
fn json(value: Value) -> serde_json::Value {
    match value {
        Value::Datetime(date) => date.to_string().into(),
        Value::Array(all) => all.into_iter().map(json).collect(),
        Value::Table(all) => all.into_iter().map(|(key, it)| (key, json(it))).collect(),
        plain => serde_json::json!(plain),
    }
}
