//! A call to a marked tool, as a request.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{Date, Effect, Request};

/// A call's arguments, and how its tool is marked.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Asked {
    /// The tool's name.
    pub tool: String,
    /// Those that JSON can hold.
    pub args: Map<String, Value>,
    /// The names of the others.
    pub opaque: Vec<String>,
    /// To give an argument its default is to leave it out.
    pub defaults: Map<String, Value>,
    /// The arguments that tell one request from another. With none, all of them.
    pub key: Option<Vec<String>>,
    /// The kind of object that the tool is a method of, and which one.
    pub receiver: Option<(String, u64)>,
    /// It changes nothing.
    pub read: bool,
    /// Each call is meant to run.
    pub repeats: bool,
    /// The tool whose commit it reverses.
    pub undoes: Option<String>,
    /// The user's date, as `2027-01-05`.
    pub today: Option<String>,
}

impl Asked {
    /// Goes by what the model gave, and not by what a framework made of that or added to it.
    pub(super) fn as_the_model_made_it(&mut self, args: &Map<String, Value>) {
        self.args = args.clone();
        self.opaque.clear();
        if let Some((_, which)) = &mut self.receiver {
            *which = 0;
        }
        // Then the key is in the function's own words, and every call would repeat the first.
        self.key
            .take_if(|key| !key.is_empty() && !key.iter().any(|name| args.contains_key(name)));
    }

    pub(super) fn request(&self) -> Request {
        let is_in_key = |name: &String| self.key.as_ref().is_none_or(|key| key.contains(name));
        let (mut args, mut details) = (Vec::new(), Vec::new());
        for (name, value) in &self.args {
            let kept = if is_in_key(name) {
                &mut args
            } else {
                &mut details
            };
            if self.defaults.get(name) != Some(value) {
                flatten(name.clone(), value, kept);
            }
        }
        let mut request = Request::new(&self.tool, args);
        request.details = details.into_iter().map(|(_, value)| value).collect();
        request.effect = match &self.undoes {
            _ if self.read => Effect::Read,
            Some(tool) => Effect::Undo(tool.clone()),
            None => Effect::Write,
        };
        request.today = self.today.as_deref().and_then(Date::parse);
        if let Some((kind, which)) = &self.receiver {
            request.receiver = format!("{kind} {which}");
        }
        request.repeats = self.repeats;
        request.is_unique = self.opaque.iter().any(is_in_key);
        request
    }
}

/// Adds each plain value under its path. 50 and 50.0 have the same text.
fn flatten(path: String, value: &Value, args: &mut Vec<(String, String)>) {
    let text = match value {
        Value::Null => return,
        Value::Array(items) if !items.is_empty() => {
            let each = items.iter().enumerate();
            return each.for_each(|(at, item)| flatten(format!("{path}.{at}"), item, args));
        }
        Value::Object(fields) if !fields.is_empty() => {
            let each = fields.iter();
            return each.for_each(|(name, field)| flatten(format!("{path}.{name}"), field, args));
        }
        Value::String(text) if !text.trim().is_empty() => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or(0.0).to_string(),
        other => other.to_string(),
    };
    args.push((path, text));
}
