//! Finds the timelines in the files and folders that a user names.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::Error;
use crate::text::ReadError;

const DEEPEST_FOLDER: usize = 16;

/// The `.jsonl` files at or under `paths`, each once, in an order that counts numbers as numbers.
pub(crate) fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let mut all = Vec::new();
    for path in paths {
        let mut found = timelines_at(path).map_err(|error| ReadError::io(path, error))?;
        if found.is_empty() {
            return Err(Error::EmptyFolder(path.clone()));
        }
        found.sort_by(|a, b| natural_order(a).cmp(natural_order(b)));
        all.append(&mut found);
    }
    if paths.len() > 1 {
        let mut seen = HashSet::new();
        all.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    }
    Ok(all)
}

/// A file that is named counts whatever its ending.
fn timelines_at(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let walk = WalkDir::new(path)
        .min_depth(1)
        .max_depth(DEEPEST_FOLDER + 1);
    let mut found = Vec::new();
    for entry in walk.into_iter().filter_entry(is_visible) {
        let path = entry?.into_path();
        if path
            .extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("jsonl"))
        {
            found.push(path);
        }
    }
    Ok(found)
}

/// Hidden files include the `._name` that macOS leaves in archives.
fn is_visible(entry: &DirEntry) -> bool {
    entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
}

/// A run of digits sorts by its length first, so that `C-9` comes before `C-10`.
fn natural_order(path: &Path) -> impl Iterator<Item = (usize, &[u8])> {
    let bytes = path.as_os_str().as_encoded_bytes();
    let runs = bytes.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| (run.len(), run))
}
