//! A TOML file that can point at its own mistakes. Scenarios and profiles are read through it.

use std::fmt::Display;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use crate::language::key::Args;
use crate::{named, text};

/// The newest version of the scenario and profile formats.
const FORMAT: i64 = 1;

const LONGEST_MESSAGE: usize = 600;
const LONGEST_QUOTED_LINE: usize = 500;

/// Something wrong in a file, and where.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{file}:{line}: {message}{excerpt}")]
pub(crate) struct Mistake {
    file: String,
    line: usize,
    message: String,
    /// Further lines that quote the file with a caret, or nothing.
    excerpt: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Source {
    /// The path, as errors show it.
    pub(crate) name: String,
    pub(crate) text: String,
}

impl Source {
    pub(crate) fn new(name: impl Into<String>, text: &str) -> Self {
        Self {
            name: name.into(),
            text: text.split_inclusive('\n').map(mend_line).collect(),
        }
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T, Mistake> {
        // The format comes before the keys, which a newer one may have added to.
        let table: toml::Table = self.deserialize()?;
        if let Some(format) = table.get("format").and_then(toml::Value::as_integer)
            && format != FORMAT
        {
            let message =
                format!("this stoptest reads format {FORMAT}, not {format}; upgrade stoptest");
            return Err(self.mistake("format", message));
        }
        self.deserialize()
    }

    fn deserialize<T: DeserializeOwned>(&self) -> Result<T, Mistake> {
        toml::from_str(&self.text).map_err(|error| {
            self.mistake_in(error.span().unwrap_or(0..0), &explain(error.message()))
        })
    }

    /// Where the value at a path such as `user.1.audio` stands, or as much of that path as exists.
    fn span(&self, path: &str) -> Range<usize> {
        let mut span = 0..0;
        let Ok(root) = DeTable::parse(&self.text) else {
            return span;
        };
        let root = DeValue::Table(root.into_inner());
        let mut value = &root;
        for part in path.split('.') {
            let inner = match part.parse::<usize>() {
                Ok(index) => value.get(index),
                Err(_) => value.get(part),
            };
            let Some(inner) = inner else { break };
            span = inner.span();
            value = inner.get_ref();
        }
        span
    }

    /// `file:line` of the value at `path`.
    pub(crate) fn locate(&self, path: &str) -> String {
        format!("{}:{}", self.name, self.line_number(self.span(path).start))
    }

    fn line_number(&self, offset: usize) -> usize {
        let before = self.text.bytes().take(offset);
        before.filter(|byte| *byte == b'\n').count() + 1
    }

    /// Points at the value at `path`.
    pub(crate) fn mistake(&self, path: &str, problem: impl Display) -> Mistake {
        self.mistake_in(self.span(path), &problem.to_string())
    }

    fn mistake_in(&self, span: Range<usize>, message: &str) -> Mistake {
        let start = self.text.floor_char_boundary(span.start);
        let end = span.end.max(start);
        let line_start = self.text[..start].rfind('\n').map_or(0, |at| at + 1);
        let line = self.text[line_start..].lines().next().unwrap_or("");
        let number = self.line_number(start);

        let mut message = text::shorten(message, LONGEST_MESSAGE);
        if line.contains(['“', '”']) {
            message += "; the line has curly quotes, and TOML needs straight ones";
        }
        Mistake {
            file: self.name.clone(),
            line: number,
            message,
            excerpt: excerpt(line, number, start - line_start..end - line_start),
        }
    }
}

/// Forgives two slips that TOML would refuse.
fn mend_line(line: &str) -> String {
    let Some((key, value)) = line.split_once('=') else {
        return line.to_owned();
    };
    // A no-break space comes with text that was copied from a page.
    if key.contains('\u{a0}') && !key.contains(['"', '\'']) {
        return format!("{}={value}", key.replace('\u{a0}', " "));
    }
    // Python has `True`, and TOML only `true`.
    let before_comment = value.split('#').next().unwrap_or("");
    let word = before_comment.trim().to_lowercase();
    if !key.contains('"') && (word == "true" || word == "false") {
        return format!("{key}={}", value.to_ascii_lowercase());
    }
    line.to_owned()
}

/// `line` with carets under `columns`, unless it is blank or too long to help.
fn excerpt(line: &str, number: usize, columns: Range<usize>) -> String {
    if line.trim().is_empty() || line.len() > LONGEST_QUOTED_LINE {
        return String::new();
    }
    let columns = line.floor_char_boundary(columns.start)..line.floor_char_boundary(columns.end);
    let snippet = Snippet::source(line)
        .line_start(number)
        .annotation(AnnotationKind::Primary.span(columns));
    let group = Group::with_level(Level::ERROR).element(snippet);
    format!("\n{}", Renderer::plain().render(&[group]))
}

/// Serde's message for an unknown field lists every field. One suggestion serves better.
fn explain(message: &str) -> String {
    if !message.starts_with("unknown field") {
        return message.to_owned();
    }
    let mut quoted = message.split('`').skip(1).step_by(2);
    let Some(given) = quoted.next() else {
        return message.to_owned();
    };
    let hint = text::suggestion(given, quoted);
    if hint.is_empty() {
        return message.replace("unknown field", "unknown key");
    }
    format!("unknown key `{given}`{hint}")
}

/// A boolean, quoted or not.
pub(super) fn switch<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    let given = Value::deserialize(from)?.to_string();
    named::switch(given.trim_matches('"')).map_err(D::Error::custom)
}

/// A tool's arguments, or a list of such.
pub(super) fn one_or_many<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Args>, D::Error> {
    let items = match Value::deserialize(from)? {
        Value::Array(items) => items,
        one => vec![one],
    };
    let mut all = Vec::new();
    for item in items {
        let Value::Object(args) = item else {
            return Err(D::Error::custom(
                "expected the tool's arguments, like { slot = \"tomorrow 3pm\" }",
            ));
        };
        all.push(args);
    }
    Ok(all)
}
