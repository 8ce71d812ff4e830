//! Keeps out of a timeline what an agent's results and reports hold under a name like a secret's.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::Event;
use crate::secret::{MASK, names};

#[derive(Default)]
pub(super) struct NamedSecrets {
    /// The texts in the model's calls. They are no secrets, and they tell one request from another.
    asked: HashSet<String>,
}

impl NamedSecrets {
    /// `event` without them, if it has any.
    pub(super) fn hide_in(&mut self, event: &Event) -> Option<Event> {
        match event {
            Event::ToolCallReceived { args, .. } => args.values().for_each(|it| self.add(it)),
            Event::ToolResponseSent { .. } | Event::AppNoteSent { .. } | Event::AppSetup { .. } => {
            }
            _ if event.job().is_some() => {}
            _ => return None,
        }
        let whole = json!(event);
        let mut hidden = whole.clone();
        self.hide("", &mut hidden);
        (hidden != whole).then(|| serde_json::from_value(hidden).unwrap_or(Event::Unknown))
    }

    fn add(&mut self, value: &Value) {
        match value {
            Value::String(text) => drop(self.asked.insert(text.clone())),
            Value::Array(all) => all.iter().for_each(|each| self.add(each)),
            Value::Object(all) => all.values().for_each(|each| self.add(each)),
            _ => {}
        }
    }

    fn hide(&self, name: &str, value: &mut Value) {
        match value {
            Value::String(text) if self.asked.contains(text) => {}
            Value::String(text) if names::is_named_like_one(name) => *text = MASK.into(),
            Value::String(text) => *text = names::hide_by_name(text).into_owned(),
            Value::Array(all) => all.iter_mut().for_each(|each| self.hide("", each)),
            Value::Object(all) => all
                .iter_mut()
                .for_each(|(name, each)| self.hide(name, each)),
            _ => {}
        }
    }
}
