//! Parameters as a user would type them.

use serde_json::Value;

use crate::clock::Span;
use crate::scenario::Params;
use crate::text::shorten;

const LONGEST_VALUE: usize = 40;

/// The flag that sets a parameter: `stop-after` for `stop_after_ms`.
pub(super) fn flag_name(name: &str) -> String {
    name.trim_end_matches("_ms")
        .trim_end_matches("_db")
        .replace('_', "-")
}

pub(super) fn is_duration(name: &str) -> bool {
    name.ends_with("_ms")
}

/// The value of one parameter: `1.5s`.
pub(super) fn show(params: &Params, name: &str) -> String {
    let value = params.get(name).unwrap_or(&Value::Null);
    if is_duration(name)
        && let Some(ms) = value.as_u64()
    {
        return Span(ms).to_string();
    }
    if let Some(number) = value.as_f64() {
        return number.to_string();
    }
    match value {
        Value::Null => "none".into(),
        Value::String(text) => shorten(text, LONGEST_VALUE),
        other => other.to_string(),
    }
}

/// Some of the parameters: `stop-after=1.5s guard=true`.
pub(super) fn settings(params: &Params, names: &[&str]) -> String {
    let mut words = Vec::new();
    for name in names {
        words.push(format!("{}={}", flag_name(name), show(params, name)));
    }
    words.join(" ")
}

/// A scenario's name, followed by some of its parameters.
pub(super) fn describe(scenario: &str, params: &Params, names: &[&str]) -> String {
    if names.is_empty() {
        return scenario.to_owned();
    }
    format!("{scenario} {}", settings(params, names))
}
