//! An agent's own secrets. Its `.env*` files are its own to load: we read them only for these.

use std::collections::HashMap;
use std::{env, fs};

use percent_encoding::percent_decode_str;

use crate::secret::names;
use crate::text;

pub(super) type Variables = HashMap<String, String>;

/// The environment, and then each `.env*` file of the current folder.
pub(super) fn places() -> Vec<Variables> {
    let inherited = env::vars_os().map(|(name, value)| {
        [name, value]
            .map(|it| it.to_string_lossy().into_owned())
            .into()
    });
    let mut files = Vec::from_iter(
        fs::read_dir(".")
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| it.path()),
    );
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        (name.starts_with(".env") || name.ends_with(".env")) && file.is_file()
    });
    files.sort();
    let written = files.iter().filter_map(|file| text::read(file).ok());
    let mut places = vec![inherited.collect()];
    places.extend(written.map(|text| text.lines().filter_map(assignment).collect()));
    places
}

/// As the loaders read a line, whatever else they would make of the file.
fn assignment(line: &str) -> Option<(String, String)> {
    let (name, value) = line
        .split_once('=')
        .filter(|_| !line.trim_start().starts_with('#'))?;
    let value = match value.trim() {
        quoted if quoted.starts_with(['"', '\'']) => quoted[1..].split(&quoted[..1]).next()?,
        plain => plain.split(" #").next()?.trim(),
    };
    Some((name.split_whitespace().last()?.to_owned(), value.to_owned()))
}

/// The values in `places` and in its `command` that are named like a secret, and each URL's password.
pub(super) fn of(command: &str, places: &[Variables]) -> Vec<String> {
    let mut found = Vec::from_iter(names::found_in(command));
    for (name, value) in places.iter().flatten() {
        // It may name the file that holds one.
        let is_a_path = value.starts_with(['/', '.']) && fs::exists(value).unwrap_or(false);
        if names::is_named_like_one(name) && !is_a_path {
            // A log is read by the line, and `\n` stands for a line's end.
            found.extend(value.lines().flat_map(|line| line.split("\\n")));
        }
        found.extend(names::found_in(value));
    }
    let mut secrets = Vec::new();
    for secret in found {
        let in_json = serde_json::Value::from(secret).to_string();
        secrets.push(in_json[1..in_json.len() - 1].to_owned());
        secrets.push(percent_decode_str(secret).decode_utf8_lossy().into_owned());
        secrets.push(secret.to_owned());
    }
    // One may hold another.
    secrets.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
    secrets.dedup();
    secrets
}
