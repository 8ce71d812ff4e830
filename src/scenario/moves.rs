//! What the emulated model does on hearing a line, and the `${…}` by which it uses earlier results.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::language::key::{Args, spell};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScriptedCall {
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) args: Args,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Written", into = "Written")]
pub(crate) enum Move {
    Call(ScriptedCall),
    Say(String),
}

/// `{ call = NAME, args = {…} }` or `{ say = TEXT }`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Move")]
struct Written {
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<Args>,
    #[serde(skip_serializing_if = "Option::is_none")]
    say: Option<String>,
}

impl TryFrom<Written> for Move {
    type Error = &'static str;

    fn try_from(Written { call, args, say }: Written) -> Result<Self, Self::Error> {
        match (call, args, say) {
            (Some(name), args, None) => Ok(Self::Call(ScriptedCall {
                name: name.trim().to_owned(),
                args: args.unwrap_or_default(),
            })),
            (None, None, Some(text)) if !text.trim().is_empty() => {
                Ok(Self::Say(text.trim().to_owned()))
            }
            _ => Err("a move is either { call = \"NAME\", args = {…} } or { say = \"TEXT\" }"),
        }
    }
}

impl From<Move> for Written {
    fn from(of: Move) -> Self {
        match of {
            Move::Call(call) => Self {
                call: Some(call.name),
                args: Some(call.args),
                say: None,
            },
            Move::Say(text) => Self {
                say: Some(text),
                ..Self::default()
            },
        }
    }
}

/// How a `${` that is only text is written.
const ESCAPED: &str = "${$}{";

/// `args` as a script must write them, to mean just what they say.
pub(crate) fn escaped(args: &Args) -> Args {
    fn escape(value: &Value) -> Value {
        match value {
            Value::String(text) => text.replace("${", ESCAPED).into(),
            Value::Array(items) => items.iter().map(escape).collect(),
            Value::Object(fields) => escaped(fields).into(),
            _ => value.clone(),
        }
    }
    args.iter()
        .map(|(name, value)| (name.clone(), escape(value)))
        .collect()
}

/// Reads `args` that may refer to no result.
pub(super) fn unescape(args: &mut Args) -> Result<(), Reference> {
    args.values_mut()
        .try_for_each(|value| fill(value, &mut |reference| Err(reference.clone())))
}

/// What stands between `${` and `}`: a tool's name, then a path into its latest result.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reference(String);

impl Reference {
    /// The path that follows `tool`, if that is the tool that it names.
    pub(crate) fn path_in(&self, tool: &str) -> Option<&str> {
        match self.0.strip_prefix(tool)? {
            "" => Some(""),
            rest => rest.strip_prefix('.'),
        }
    }

    pub(crate) fn first_part(&self) -> &str {
        self.0.split('.').next().unwrap_or_default()
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${{{}}}", self.0)
    }
}

/// A path led to a value that lacks its next part.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("there is no `{part}` there, but {choices}")]
pub(crate) struct DeadEnd {
    part: String,
    choices: String,
}

/// The value at a path such as `slots.0.id`.
pub(crate) fn follow<'a>(mut value: &'a Value, path: &str) -> Result<&'a Value, DeadEnd> {
    for part in path.split('.').filter(|part| !part.is_empty()) {
        let inner = match value {
            Value::Array(items) => part.parse().ok().and_then(|at: usize| items.get(at)),
            _ => value.get(part),
        };
        value = inner.ok_or_else(|| DeadEnd {
            part: part.to_owned(),
            choices: choices(value),
        })?;
    }
    Ok(value)
}

fn choices(value: &Value) -> String {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            let names: Vec<String> = fields.keys().map(|name| format!("`{name}`")).collect();
            names.join(", ")
        }
        Value::Array(items) if !items.is_empty() => {
            format!("a list, numbered from 0 to {}", items.len() - 1)
        }
        _ => format!("only {}", crate::text::shorten(&value.to_string(), 80)),
    }
}

impl Move {
    /// This move, with what `look_up` gives in place of each `${…}`.
    pub(crate) fn filled<E>(
        &self,
        look_up: &mut impl FnMut(&Reference) -> Result<Value, E>,
    ) -> Result<Self, E> {
        let mut filled = self.clone();
        match &mut filled {
            Self::Say(text) => *text = spell(&fill_text(text, look_up)?),
            Self::Call(call) => {
                for value in call.args.values_mut() {
                    fill(value, look_up)?;
                }
            }
        }
        Ok(filled)
    }
}

fn fill<E>(
    value: &mut Value,
    look_up: &mut impl FnMut(&Reference) -> Result<Value, E>,
) -> Result<(), E> {
    match value {
        Value::String(text) => *value = fill_text(text, look_up)?,
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill(item, look_up))?,
        Value::Object(fields) => fields
            .values_mut()
            .try_for_each(|field| fill(field, look_up))?,
        _ => {}
    }
    Ok(())
}

/// A text that is nothing but one `${…}` takes the type of its value.
fn fill_text<E>(
    text: &str,
    look_up: &mut impl FnMut(&Reference) -> Result<Value, E>,
) -> Result<Value, E> {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, inside)) = rest.split_once("${") {
        // One that is never closed is looked up as it is, and so is reported.
        let (inside, after) = inside.split_once('}').unwrap_or((inside, ""));
        let path = inside.trim().replace('[', ".").replace(']', "");
        let value = if path == "$" {
            "$".into()
        } else {
            look_up(&Reference(path))?
        };
        if rest == text && before.is_empty() && after.is_empty() {
            return Ok(value);
        }
        filled += before;
        filled += &spell(&value);
        rest = after;
    }
    Ok((filled + rest).into())
}
