//! `stoptest init`: a scenario to start from and its JSON Schema, or a project file. It overwrites nothing.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use super::{Error, Exit, args, output, project};
use crate::audit::recorded;
use crate::scenario::{self, Scenario};
use crate::timeline::reader::{Reader, Timeline};

pub(super) fn init(args: &args::Init) -> Result<Exit, Error> {
    let given = &args.file;
    let file = if given.is_dir() {
        given.join(args::FIRST_SCENARIO)
    } else {
        given.clone()
    };
    let name = file.display().to_string();
    if file.ends_with(project::FILE) && args.from.is_none() {
        write_new(&file, project::TEMPLATE)?;
        output::print(&format!(
            "Wrote {name}. Put your agent's command in it, and run: stoptest audit\n"
        ))?;
        return Ok(Exit::Done);
    }
    let text = match &args.from {
        Some(timeline) => from_timeline(timeline, args.run, &file)?,
        None => scenario::TEMPLATE.replace("THIS_FILE", &name),
    };
    write_new(&file, &text)?;

    let schema_file = file.with_file_name("scenario.schema.json");
    if !schema_file.exists() {
        let schema = schemars::schema_for!(Scenario);
        write_new(&schema_file, &format!("{:#}\n", schema.as_value()))?;
    }
    output::print(&format!(
        "Wrote {name}, with {} for your editor.\nRun it with: stoptest run --scenario {name}\n",
        schema_file.display()
    ))?;
    Ok(Exit::Done)
}

fn from_timeline(path: &Path, run: Option<u64>, file: &Path) -> Result<String, Error> {
    let sessions: Vec<Timeline> = Reader::open(path)?.collect::<Result<_, _>>()?;
    let name = file.file_stem().unwrap_or_default().to_string_lossy();
    let scenario =
        recorded::scenario(&name, sessions, run).map_err(|problem| Error::NoScenarioIn {
            path: path.to_owned(),
            problem,
        })?;
    Ok(scenario.to_toml())
}

fn write_new(path: &Path, text: &str) -> Result<(), Error> {
    try_write_new(path, text).map_err(|error| Error::NewFile {
        path: path.to_owned(),
        error,
    })
}

fn try_write_new(path: &Path, text: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    File::create_new(path)?.write_all(text.as_bytes())
}
