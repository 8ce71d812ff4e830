//! Finds a scenario by its name or path, and reads it.

use std::path::{Path, PathBuf};

use super::resolve::resolve;
use super::source::{Mistake, Source};
use super::{Notice, Scenario, builtin};
use crate::text::{self, ReadError};

/// Where a project keeps its own scenarios, and its edited copies of the built-in ones.
const FOLDER: &str = "scenarios";

#[derive(Debug, thiserror::Error)]
pub(crate) enum LoadError {
    #[error("no scenario or file is called `{given}`{hint} (`stoptest list` shows them all)")]
    Unknown { given: String, hint: String },
    #[error("no scenario or .toml file matches `{0}` (`stoptest list` shows the names)")]
    NoMatch(String),
    #[error("the folder `{0}` holds no .toml file; name the folder that the scenarios are in")]
    EmptyFolder(String),
    #[error("`{given}` is not a pattern: {why}. Write it like `flows/*.toml`")]
    BadPattern { given: String, why: &'static str },
    #[error(transparent)]
    Search(#[from] glob::GlobError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Mistake(#[from] Mistake),
}

/// A scenario with its text, so that later checks can point into it.
pub(crate) struct Loaded {
    pub(crate) scenario: Scenario,
    pub(crate) source: Source,
}

/// The names of the built-in scenarios, then of the others in `scenarios/`.
pub(crate) fn available() -> Vec<String> {
    let mut names = Vec::from_iter(builtin::FILES.iter().map(|(name, _)| name.to_string()));
    let entries = std::fs::read_dir(FOLDER).into_iter().flatten().flatten();
    let files = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut own =
        Vec::from_iter(files.filter_map(|file| Some(file.strip_suffix(".toml")?.to_owned())));
    own.retain(|name| !name.is_empty() && !names.contains(name));
    own.sort();
    names.extend(own);
    names
}

/// Reads `scenarios/X.toml`, else the built-in scenario of that name, else the file `X`.
pub(crate) fn load(given: &str, notices: &mut Vec<Notice>) -> Result<Loaded, LoadError> {
    let given = given.trim();
    if in_folder(given).exists() {
        return load_file(&in_folder(given), notices);
    }
    for (name, text) in builtin::FILES {
        if name.eq_ignore_ascii_case(given) {
            return load_built_in(name, text, notices);
        }
    }
    if Path::new(given).exists() {
        return load_file(Path::new(given), notices);
    }
    Err(LoadError::Unknown {
        given: given.to_owned(),
        hint: text::suggestion(given, available().iter().map(String::as_str)),
    })
}

pub(super) fn in_folder(name: &str) -> PathBuf {
    Path::new(FOLDER).join(format!("{name}.toml"))
}

fn load_built_in(name: &str, text: &str, notices: &mut Vec<Notice>) -> Result<Loaded, LoadError> {
    // An edited copy wins, in whatever letter case the name was given.
    let path = in_folder(name);
    if path.exists() {
        return load_file(&path, notices);
    }
    let source = Source::new(path.display().to_string(), text);
    let scenario = read(&source, None, notices)?;
    Ok(Loaded { scenario, source })
}

fn load_file(path: &Path, notices: &mut Vec<Notice>) -> Result<Loaded, LoadError> {
    let source = Source::new(path.display().to_string(), &text::read(path)?);
    let scenario = read(&source, path.parent(), notices)?;
    Ok(Loaded { scenario, source })
}

/// Reads a scenario whose recordings, if it has any, lie in `folder`.
pub(crate) fn read(
    source: &Source,
    folder: Option<&Path>,
    notices: &mut Vec<Notice>,
) -> Result<Scenario, Mistake> {
    let mut scenario: Scenario = source.parse()?;
    if let Some(expect) = &mut scenario.expect {
        expect.at = source.locate("expect");
    }
    match resolve(&mut scenario, folder, notices) {
        Ok(()) => Ok(scenario),
        Err(invalid) => Err(source.mistake(&invalid.path, invalid.problem)),
    }
}

/// Every scenario that is compiled in.
pub(crate) fn built_in() -> impl Iterator<Item = Scenario> {
    builtin::FILES.iter().map(|(name, text)| {
        read(&Source::new(*name, text), None, &mut Vec::new()).expect("a test reads every one")
    })
}
