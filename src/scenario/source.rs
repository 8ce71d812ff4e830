//! A TOML file that can point at its own mistakes. Scenarios and profiles are read through it.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use crate::language::key::Args;
use crate::{named, text};

/// The newest version of the scenario and profile formats.
const FORMAT: i64 = 1;

#[derive(Clone, Debug)]
pub(crate) struct Source {
    /// The path, as errors show it.
    pub(crate) name: String,
    pub(crate) text: String,
}

impl Source {
    pub(crate) fn new(name: impl Into<String>, text: &str) -> Self {
        // TOML has only `true` and `false`.
        let line = |line: &str| match line.split_once('=') {
            // A no-break space comes with text that was copied from a page.
            Some((key, value)) if key.contains('\u{a0}') && !key.contains(['"', '\'']) => {
                format!("{}={value}", key.replace('\u{a0}', " "))
            }
            Some((key, value))
                if !key.contains('"')
                    && ["true", "false"].contains(
                        &value
                            .split('#')
                            .next()
                            .unwrap_or("")
                            .trim()
                            .to_lowercase()
                            .as_str(),
                    ) =>
            {
                format!("{key}={}", value.to_ascii_lowercase())
            }
            _ => line.to_owned(),
        };
        Self {
            name: name.into(),
            text: text.split_inclusive('\n').map(line).collect(),
        }
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T, String> {
        let at_fault = |error: toml::de::Error| {
            self.point(error.span().unwrap_or(0..0), &explain(error.message()))
        };
        let table: toml::Table = toml::from_str(&self.text).map_err(at_fault)?;
        // Before the keys, which a newer format may have added to.
        match table.get("format").and_then(toml::Value::as_integer) {
            Some(format) if format != FORMAT => Err(self.error(
                "format",
                &format!("this stoptest reads format {FORMAT}, not {format}; upgrade stoptest"),
            )),
            _ => toml::from_str(&self.text).map_err(at_fault),
        }
    }

    /// Where the value at a path such as `user.1.audio` stands, or as much of that path as exists.
    fn span(&self, path: &str) -> Range<usize> {
        let Ok(root) = DeTable::parse(&self.text) else {
            return 0..0;
        };
        let root = DeValue::Table(root.into_inner());
        let found = path.split('.').scan(&root, |value, part| {
            let next = part
                .parse::<usize>()
                .map_or_else(|_| value.get(part), |index| value.get(index))?;
            *value = next.get_ref();
            Some(next.span())
        });
        found.last().unwrap_or(0..0)
    }

    /// `file:line` of the value at `path`.
    pub(crate) fn locate(&self, path: &str) -> String {
        format!("{}:{}", self.name, self.line(self.span(path).start))
    }

    fn line(&self, offset: usize) -> usize {
        self.text
            .bytes()
            .take(offset)
            .filter(|byte| *byte == b'\n')
            .count()
            + 1
    }

    pub(crate) fn error(&self, path: &str, message: &str) -> String {
        self.point(self.span(path), message)
    }

    fn point(&self, span: Range<usize>, message: &str) -> String {
        let start = self.text.floor_char_boundary(span.start);
        let line_start = self.text[..start].rfind('\n').map_or(0, |at| at + 1);
        let line = self.text[line_start..].lines().next().unwrap_or("");
        let column = |offset: usize| line.floor_char_boundary(offset.saturating_sub(line_start));
        let (number, message) = (self.line(start), text::shorten(message, 600));
        let hint = if line.contains(['“', '”']) {
            "; the line has curly quotes, and TOML needs straight ones"
        } else {
            ""
        };
        let title = format!("{}:{number}: {message}{hint}", self.name);
        if line.trim().is_empty() || line.len() > 500 {
            return title;
        }
        let caret = AnnotationKind::Primary.span(column(start)..column(span.end.max(start)));
        let snippet = Snippet::source(line).line_start(number).annotation(caret);
        let group = annotate_snippets::Group::with_level(Level::ERROR).element(snippet);
        format!("{title}\n{}", Renderer::plain().render(&[group]))
    }
}

/// Serde's message for an unknown field lists every field. One suggestion serves better.
fn explain(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted
        .next()
        .filter(|_| message.starts_with("unknown field"))
    {
        Some(given) => match text::suggestion(given, quoted) {
            hint if hint.is_empty() => message.replace("unknown field", "unknown key"),
            hint => format!("unknown key `{given}`{hint}"),
        },
        None => message.to_owned(),
    }
}

/// A boolean, quoted or not.
pub(super) fn switch<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    named::switch(Value::deserialize(from)?.to_string().trim_matches('"')).map_err(D::Error::custom)
}

pub(super) fn one_or_many<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Args>, D::Error> {
    let items = match Value::deserialize(from)? {
        Value::Array(items) => items,
        one => vec![one],
    };
    let table = |item| match item {
        Value::Object(args) => Ok(args),
        _ => Err(D::Error::custom(
            "expected the tool's arguments, like { slot = \"tomorrow 3pm\" }",
        )),
    };
    items.into_iter().map(table).collect()
}
