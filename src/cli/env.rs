//! Finds keys and Google's other variables: in the environment, or else in `.env`. No message here
//! quotes a value.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use secrecy::SecretString;

use crate::provider::gemini::handshake::EPHEMERAL;
use crate::provider::keys;
use crate::secret::Secrets;
use crate::text::{self, ReadError};

const MEND: &str = "Mend the file, or pass --target emulator";
/// What shells allow before the name.
const KEYWORDS: [&str; 4] = ["", "export", "set", "$env:"];

type Name = &'static str;
/// Makes a value of what was written, or none of what is empty.
type Clean = fn(&str) -> Result<Option<String>, Problem>;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("{name} {problem}")]
    Environment { name: Name, problem: Problem },
    #[error("{0}. {MEND}")]
    Unreadable(Arc<ReadError>),
    #[error(".env:{number}: {name} {problem}. {MEND}")]
    Line {
        number: usize,
        name: Name,
        problem: Problem,
    },
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("holds spaces or other characters that no key has; copy it again")]
    OddCharacters,
    #[error("is not assigned; write = and the value after it")]
    NotAssigned,
    #[error("has an unclosed quote or a space in its value")]
    Unparsable,
    #[error("refers to a variable that is not set")]
    UnsetVariable,
    #[error("is set twice, to different values")]
    SetTwice,
}

pub(super) struct Key {
    pub(super) secret: SecretString,
    pub(super) name: Name,
    /// Where it was found.
    pub(super) place: &'static str,
}

/// The places where variables are set. A mistake in one matters only to a run that looks it up.
#[derive(Default)]
pub(super) struct Environment {
    variables: HashMap<String, String>,
    dotenvs: Vec<Result<String, Arc<ReadError>>>,
}

impl Environment {
    pub(super) fn read() -> Self {
        let mut environment = Self::default();
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy().into_owned();
            environment
                .variables
                .insert(name, value.to_string_lossy().into_owned());
        }
        environment.add_dotenv();
        environment
    }

    #[cfg(test)]
    pub(super) fn of(variables: &[(&str, &str)]) -> Self {
        let variables = variables
            .iter()
            .map(|&(name, value)| (name.into(), value.into()));
        Self {
            variables: variables.collect(),
            dotenvs: Vec::new(),
        }
    }

    /// Adds the `.env` of the current directory, as the last place to look.
    pub(super) fn add_dotenv(&mut self) {
        let path = Path::new(".env");
        // Python users keep a virtual environment under that name.
        if path.symlink_metadata().is_ok() && !path.join("pyvenv.cfg").exists() {
            self.dotenvs.push(text::read(path).map_err(Arc::new));
        }
    }

    /// The first of `names` that is set, in the first place that sets any.
    pub(super) fn key(&self, names: &[Name]) -> Result<Option<Key>, Error> {
        let key = |secret: String, name, place| {
            Some(Key {
                secret: secret.into(),
                name,
                place,
            })
        };
        for &name in names {
            if let Some(secret) = self.variable(name, clean)? {
                return Ok(key(secret, name, "the environment"));
            }
        }
        for &name in names {
            if let Some(secret) = self.in_dotenv(name, clean)? {
                return Ok(key(secret, name, ".env"));
            }
        }
        Ok(None)
    }

    /// A variable that is no key, and so may hold any character.
    pub(super) fn value(&self, name: Name) -> Result<Option<String>, Error> {
        match self.inherited(name) {
            Some(value) => Ok(Some(value)),
            None => self.in_dotenv(name, trim),
        }
    }

    /// As [`value`](Self::value), but never from `.env`.
    pub(super) fn inherited(&self, name: Name) -> Option<String> {
        self.variable(name, trim).ok()?
    }

    /// As [`value`](Self::value), but only from a `.env` that can be read.
    pub(super) fn written(&self, name: Name) -> Option<String> {
        self.in_dotenv(name, trim).ok()?
    }

    /// Every key that is set anywhere, whether or not this run sends it.
    pub(super) fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        for name in keys::ALL {
            for found in [self.variable(name, clean), self.in_dotenv(name, clean)] {
                if let Ok(Some(key)) = found {
                    secrets.add(key.trim_start_matches(EPHEMERAL));
                }
            }
        }
        secrets
    }

    fn variable(&self, name: Name, clean: Clean) -> Result<Option<String>, Error> {
        let value = self.variables.get(name).map_or("", String::as_str);
        clean(value).map_err(|problem| Error::Environment { name, problem })
    }

    fn in_dotenv(&self, name: Name, clean: Clean) -> Result<Option<String>, Error> {
        for dotenv in &self.dotenvs {
            let text = dotenv
                .as_ref()
                .map_err(|error| Error::Unreadable(error.clone()))?;
            if let Some(value) = from_dotenv(text, name, clean)? {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }
}

fn trim(value: &str) -> Result<Option<String>, Problem> {
    let value = value.trim();
    Ok((!value.is_empty()).then(|| value.to_owned()))
}

/// The key without the quotes and spaces that copying leaves around it. An empty one is none.
fn clean(value: &str) -> Result<Option<String>, Problem> {
    let key = value.trim_matches(|c: char| c.is_whitespace() || "\"'“”‘’\u{200b}".contains(c));
    if key.is_empty() {
        return Ok(None);
    }
    if key.contains(|c: char| !c.is_ascii_graphic() || "\"'\\".contains(c)) {
        return Err(Problem::OddCharacters);
    }
    Ok(Some(key.to_owned()))
}

/// Only the lines that name the variable are parsed, so that another tool's syntax does no harm.
fn from_dotenv(text: &str, name: Name, clean: Clean) -> Result<Option<String>, Error> {
    let mut found = None;
    for (line, number) in text.lines().zip(1..) {
        let in_line = |problem| Error::Line {
            number,
            name,
            problem,
        };
        let Some(value) = value_in_line(line, name, clean).map_err(in_line)? else {
            continue;
        };
        if let Some(earlier) = &found
            && *earlier != value
        {
            return Err(in_line(Problem::SetTwice));
        }
        found = Some(value);
    }
    Ok(found)
}

fn value_in_line(line: &str, name: Name, clean: Clean) -> Result<Option<String>, Problem> {
    let line = line.replace('\u{a0}', " ");
    let Some(at) = line.to_ascii_uppercase().find(name) else {
        return Ok(None);
    };
    let before = &line[..at];
    let after = &line[at + name.len()..];
    if is_about_something_else(before, after) {
        return Ok(None);
    }
    let value = assigned_value(before, after).ok_or(Problem::NotAssigned)?;
    let assignment = format!("KEY={value}");
    let Some(Ok((_, parsed))) = dotenvy::from_read_iter(assignment.as_bytes()).next() else {
        return Err(Problem::Unparsable);
    };
    if parsed.is_empty() && value.contains('$') && !value.starts_with('#') {
        return Err(Problem::UnsetVariable);
    }
    clean(&parsed)
}

/// Whether the name stands in a comment, in another variable's value, or inside a longer name.
fn is_about_something_else(before: &str, after: &str) -> bool {
    let is_in_name = |c: char| c == '_' || c.is_alphanumeric();
    let rest_of_name = if after.starts_with(' ') {
        ""
    } else {
        after.trim_start()
    };
    before.trim_start().starts_with('#')
        || before.contains('=')
        || before.ends_with(is_in_name)
        || rest_of_name.starts_with(is_in_name)
}

/// What follows the `=` or `:`, if the line is an assignment in some shell's way of writing.
fn assigned_value<'a>(before: &str, after: &'a str) -> Option<&'a str> {
    const QUOTES: [char; 2] = ['"', '\''];
    let keyword = before.trim().trim_matches(QUOTES).trim().to_lowercase();
    if !KEYWORDS.contains(&keyword.as_str()) {
        return None;
    }
    let after_name = after.trim().trim_start_matches(QUOTES).trim_start();
    Some(after_name.strip_prefix(['=', ':'])?.trim())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::gemini::environment::GEMINI_KEY;

    #[test]
    fn every_way_of_writing_the_line_gives_the_key() {
        for line in [
            "GEMINI_API_KEY=Ab-c1",
            "export GEMINI_API_KEY=\"Ab-c1\"",
            "  GEMINI_API_KEY = 'Ab-c1'  # mine",
            "gemini_api_key=Ab-c1 ",
            "$env:GEMINI_API_KEY=\"Ab-c1\"",
            "set GEMINI_API_KEY=Ab-c1",
            "GEMINI_API_KEY: Ab-c1",
            "GEMINI_API_KEY=“Ab-c1”",
            "GEMINI_API_KEY=\nGEMINI_API_KEY=\" Ab-c1 \"",
            "OTHER=two words\nOLD_GEMINI_API_KEY=x\nGEMINI_API_KEY_2=y\nGEMINI_API_KEY=Ab-c1",
        ] {
            assert_eq!(key_in(line).unwrap().unwrap(), "Ab-c1", "{line}");
        }
        assert_eq!(
            key_in("# GEMINI_API_KEY=x\nGEMINI_API_KEY=\n").unwrap(),
            None
        );
    }

    #[test]
    fn an_ambiguous_line_is_named_and_never_quoted() {
        for text in [
            "\nGEMINI_API_KEY=\"hidden",
            "\nGEMINI_API_KEY hidden",
            "GEMINI_API_KEY=other\nGEMINI_API_KEY=hidden",
            "\nGEMINI_API_KEY=hidden too",
        ] {
            let error = key_in(text).unwrap_err().to_string();
            assert!(error.starts_with(".env:2:") && !error.contains("hidden"));
        }
    }

    fn key_in(text: &str) -> Result<Option<String>, Error> {
        from_dotenv(text, GEMINI_KEY, clean)
    }
}
