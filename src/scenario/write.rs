//! A scenario as a file that a person can read and edit: only what differs from the defaults.

use serde_json::{Value, json};

use super::{Scenario, Step, Tool, moves};
use crate::clock::Span;
use crate::language::key::Args;

impl Scenario {
    pub(crate) fn to_toml(&self) -> String {
        let mut top = json!(self);
        for table in [
            "tool",
            "user",
            "second_caller",
            "disturbance",
            "faults",
            "expect",
            "study",
        ] {
            top[table] = Value::Null;
        }
        // Nothing is left to the default that says how the file is to be read.
        let mut text = format!("format = {}\n", self.format) + &keys(&top, &json!(Self::default()));
        let nameless = Tool {
            name: String::new(),
            ..Tool::default()
        };
        for tool in &self.tool {
            text += &table("[[tool]]", &json!(tool), &json!(nameless));
        }
        text += &steps("[[user]]", &self.user);
        text += &steps("[[second_caller]]", &self.second_caller);
        for disturbance in &self.disturbance {
            let usual = json!({"delay": Span(0)});
            text += &table("[[disturbance]]", &json!(disturbance), &usual);
        }
        text += &table(
            "[faults]",
            &json!(self.faults),
            &json!(Self::default().faults),
        );
        if let Some(expect) = &self.expect {
            let usual = json!({"absent": [], "present": [], "at": expect.at});
            text += &table("[expect]", &json!(expect), &usual);
        }
        text
    }
}

fn steps(header: &str, all: &[Step]) -> String {
    let mut text = String::new();
    for (at, step) in all.iter().enumerate() {
        let usual = Step {
            label: format!("step-{}", at + 1),
            ..Step::default()
        };
        let escape = |all: &[Args]| all.iter().map(moves::escaped).collect();
        let written = Step {
            wants: escape(&step.wants),
            withdraws: escape(&step.withdraws),
            ..step.clone()
        };
        text += &table(header, &json!(written), &json!(usual));
    }
    text
}

fn table(header: &str, fields: &Value, defaults: &Value) -> String {
    match keys(fields, defaults) {
        keys if keys.is_empty() => keys,
        keys => format!("\n{header}\n{keys}"),
    }
}

fn keys(fields: &Value, defaults: &Value) -> String {
    let mut text = String::new();
    for (name, value) in fields.as_object().into_iter().flatten() {
        if *value != defaults[name]
            && let Some(value) = inline(value)
        {
            text += &format!("{name} = {value}\n");
        }
    }
    text
}

/// TOML has no null, so those are left out.
fn inline(value: &Value) -> Option<toml::Value> {
    match value {
        Value::Array(items) => Some(toml::Value::Array(
            items.iter().filter_map(inline).collect(),
        )),
        Value::Object(fields) => {
            let fields = fields.iter();
            let given = fields.filter_map(|(name, value)| Some((name.clone(), inline(value)?)));
            Some(toml::Value::Table(given.collect()))
        }
        _ => toml::Value::try_from(value).ok(),
    }
}
