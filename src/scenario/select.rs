//! What `--scenario` selects: a name or a file, `all`, a folder, or a pattern.
//!
//! A set comes apart into names and paths that `load` takes one by one, so that the command which
//! replays a session names only its own scenario.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::load::{LoadError, available, in_folder};

const ALL: &str = "all";
const WILDCARDS: [char; 3] = ['*', '?', '['];

/// The scenarios that `given` selects, in its order. A set adds none that is selected otherwise.
pub(crate) fn select(given: &[String]) -> Result<Vec<String>, LoadError> {
    let mut seen = HashSet::new();
    for word in given {
        if !is_set(word.trim()) {
            seen.insert(identity(word.trim()));
        }
    }
    let mut selected = Vec::new();
    for word in given {
        if !is_set(word.trim()) {
            selected.push(word.clone());
            continue;
        }
        for member in members(word.trim())? {
            if seen.insert(identity(&member)) {
                selected.push(member);
            }
        }
    }
    Ok(selected)
}

/// A scenario or file of that very name wins.
fn is_set(word: &str) -> bool {
    let path = Path::new(word);
    let is_one = (path.exists() && !path.is_dir())
        || in_folder(word).exists()
        || super::builtin::FILES
            .iter()
            .any(|(name, _)| name.eq_ignore_ascii_case(word));
    !is_one && (word.eq_ignore_ascii_case(ALL) || path.is_dir() || word.contains(WILDCARDS))
}

/// The same for a scenario's name and for any path to its file.
fn identity(word: &str) -> PathBuf {
    let file = in_folder(word)
        .canonicalize()
        .or_else(|_| Path::new(word).canonicalize());
    file.unwrap_or_else(|_| word.to_lowercase().into())
}

fn members(set: &str) -> Result<Vec<String>, LoadError> {
    if set.eq_ignore_ascii_case(ALL) {
        return Ok(available());
    }
    if Path::new(set).is_dir() {
        let pattern = Path::new(&Pattern::escape(set)).join("*");
        let files = files_matching(&pattern.to_string_lossy())?;
        if files.is_empty() {
            return Err(LoadError::EmptyFolder(set.to_owned()));
        }
        return Ok(files);
    }
    let mut matches = names_matching(set)?;
    matches.extend(files_matching(set)?);
    if matches.is_empty() {
        return Err(LoadError::NoMatch(set.to_owned()));
    }
    Ok(matches)
}

fn names_matching(pattern: &str) -> Result<Vec<String>, LoadError> {
    let compiled = Pattern::new(pattern).map_err(|error| bad_pattern(pattern, &error))?;
    let any_case = MatchOptions {
        case_sensitive: false,
        ..MatchOptions::new()
    };
    let mut names = available();
    names.retain(|name| compiled.matches_with(name, any_case));
    Ok(names)
}

/// The `.toml` files that are not hidden, sorted.
fn files_matching(pattern: &str) -> Result<Vec<String>, LoadError> {
    let mut files = Vec::new();
    for found in glob::glob(pattern).map_err(|error| bad_pattern(pattern, &error))? {
        // A folder that cannot be read would drop its scenarios from the run unnoticed.
        let path = found?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.to_lowercase().ends_with(".toml") && !name.starts_with('.') && !path.is_dir() {
            files.push(path.display().to_string());
        }
    }
    files.sort();
    Ok(files)
}

fn bad_pattern(given: &str, error: &glob::PatternError) -> LoadError {
    LoadError::BadPattern {
        given: given.to_owned(),
        why: error.msg,
    }
}
