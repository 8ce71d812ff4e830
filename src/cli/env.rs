//! Finds the key: in the environment, or in `.env`. No message here quotes a value.

use std::path::Path;

use secrecy::SecretString;

use crate::text::{self, ReadError};

const NAME: &str = "GEMINI_API_KEY";
const MEND: &str = "Mend the file, or pass --target emulator";
/// What shells allow before the name.
const KEYWORDS: [&str; 4] = ["", "export", "set", "$env:"];

#[derive(Debug, thiserror::Error)]
pub(super) enum KeyError {
    #[error("{NAME} {0}")]
    Environment(Problem),
    #[error("{0}. {MEND}")]
    Unreadable(#[from] ReadError),
    #[error(".env:{number}: {NAME} {problem}. {MEND}")]
    Line { number: usize, problem: Problem },
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("holds spaces or other characters that no key has; copy it again")]
    OddCharacters,
    #[error("is not assigned; write {NAME}=...")]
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
    /// Where it was found.
    pub(super) place: &'static str,
}

/// The outcome of looking for the key. An error matters only to a run that needs the key.
pub(super) type Lookup = Result<Option<Key>, KeyError>;

pub(super) fn key() -> Lookup {
    let value = std::env::var_os(NAME).unwrap_or_default();
    if let Some(key) = clean(&value.to_string_lossy()).map_err(KeyError::Environment)? {
        return Ok(Some(Key {
            secret: key.into(),
            place: "the environment",
        }));
    }
    let path = Path::new(".env");
    // Python users keep a virtual environment under that name.
    if path.symlink_metadata().is_err() || path.join("pyvenv.cfg").exists() {
        return Ok(None);
    }
    let key = from_dotenv(&text::read(path)?)?;
    Ok(key.map(|key| Key {
        secret: key.into(),
        place: ".env",
    }))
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

/// Only the lines that name the key are parsed, so that another tool's syntax does no harm.
fn from_dotenv(text: &str) -> Result<Option<String>, KeyError> {
    let mut found = None;
    for (line, number) in text.lines().zip(1..) {
        let in_line = |problem| KeyError::Line { number, problem };
        let Some(key) = key_in_line(line).map_err(in_line)? else {
            continue;
        };
        if let Some(earlier) = &found
            && *earlier != key
        {
            return Err(in_line(Problem::SetTwice));
        }
        found = Some(key);
    }
    Ok(found)
}

fn key_in_line(line: &str) -> Result<Option<String>, Problem> {
    let line = line.replace('\u{a0}', " ");
    let Some(at) = line.to_ascii_uppercase().find(NAME) else {
        return Ok(None);
    };
    let before = &line[..at];
    let after = &line[at + NAME.len()..];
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
            assert_eq!(from_dotenv(line).unwrap(), Some("Ab-c1".into()), "{line}");
        }
        assert_eq!(
            from_dotenv("# GEMINI_API_KEY=x\nGEMINI_API_KEY=\n").unwrap(),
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
            let error = from_dotenv(text).unwrap_err().to_string();
            assert!(
                error.starts_with(".env:2:") && !error.contains("hidden"),
                "{error}"
            );
        }
    }
}
