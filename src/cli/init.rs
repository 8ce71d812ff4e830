//! `stoptest init`: a scenario to start from, and its JSON Schema. It overwrites nothing.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use super::{Error, Exit, args, output};
use crate::scenario::{self, Scenario};

pub(super) fn init(given: &Path) -> Result<Exit, Error> {
    let file = if given.is_dir() {
        given.join(args::FIRST_SCENARIO)
    } else {
        given.to_owned()
    };
    let name = file.display().to_string();
    write_new(&file, &scenario::TEMPLATE.replace("THIS_FILE", &name))?;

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
