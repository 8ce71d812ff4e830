//! What is stored of a scenario, and how what an earlier release stored is read today.
//!
//! A session's parameters put it in its group, and `--resume` compares whole scenarios. Neither may
//! break when a setting is added, so **what a stored run does not mention, it ran at the default**.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::setting::Setting;
use super::{Params, Scenario, Step, Tool};

pub(crate) static DEFAULT_PARAMS: LazyLock<Params> = LazyLock::new(|| defaults().params());

impl Scenario {
    /// Everything that can make one group of sessions differ from another.
    pub(crate) fn params(&self) -> Params {
        let mut params = Params::new();
        for param in Setting::all().iter().filter_map(|it| it.param.as_ref()) {
            params.insert(param.name.clone(), (param.value)(self));
        }
        // These four describe the file, and no flag changes them.
        let of_file = [
            ("stop_anchor", json!(self.stop().map(|step| step.after))),
            ("steps", json!(self.user.len())),
            ("script", json!(self.lines_besides_stop().join(" / "))),
            ("faults", json!(self.staged_faults())),
        ];
        params.extend(of_file.map(|(name, value)| (name.to_owned(), value)));
        params
    }

    fn lines_besides_stop(&self) -> Vec<&str> {
        let others = self.user.iter().filter(|step| !step.is_stop());
        others.map(|step| step.say.as_str()).collect()
    }
}

/// A scenario with every key at its default, those of a tool and of a step included.
fn defaults() -> Scenario {
    Scenario {
        tool: vec![Tool::default()],
        user: vec![Step::default()],
        ..Scenario::default()
    }
}

/// Adds to a stored session's parameters those that have come since, and puts all in today's order.
pub(crate) fn complete_params(stored: &mut Params) {
    // What another program wrote states only some parameters, and the rest are unknown.
    let is_ours = stored.contains_key("script") && stored.contains_key("faults");
    let is_todays = DEFAULT_PARAMS
        .keys()
        .eq(stored.keys().take(DEFAULT_PARAMS.len()));
    if is_ours && !is_todays {
        let given = std::mem::replace(stored, DEFAULT_PARAMS.clone());
        stored.extend(given);
    }
}

/// Adds to a stored scenario the keys that have come since.
pub(crate) fn complete_scenario(stored: &mut Value) {
    add_missing_keys(stored, &json!(defaults()));
}

fn add_missing_keys(stored: &mut Value, defaults: &Value) {
    match (stored, defaults) {
        (Value::Object(stored), Value::Object(defaults)) => {
            for (key, default) in defaults {
                add_missing_keys(stored.entry(key).or_insert(default.clone()), default);
            }
        }
        (Value::Array(items), Value::Array(defaults)) => {
            if let Some(default) = defaults.first() {
                for item in items {
                    add_missing_keys(item, default);
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::scenario;

    #[test]
    fn every_setting_has_help_and_a_parameter_of_its_own() {
        assert!(Setting::all().iter().all(|it| !it.help.is_empty()));
        assert_eq!(DEFAULT_PARAMS.len(), Setting::all().len() + 4);
    }

    #[test]
    fn a_stored_session_joins_the_group_that_has_a_later_setting_at_its_default() {
        let today = scenario("C guard=on").params();
        let mut stored = Params::from_iter(today.clone().into_iter().rev());
        stored.remove("grace_ms").unwrap();
        complete_params(&mut stored);
        assert_eq!(json!(stored).to_string(), json!(today).to_string());

        let mut foreign = Params::from_iter([("input".to_owned(), json!("text"))]);
        complete_params(&mut foreign);
        assert_eq!(foreign.len(), 1);
    }

    #[test]
    fn a_stored_scenario_that_lacks_a_key_equals_only_one_that_has_its_default() {
        let today = json!(scenario("C"));
        let mut stored = today.clone();
        for (table, key) in [
            ("", "reconnect"),
            ("/vad", "end"),
            ("/tool/0", "words"),
            ("/user/1", "disconnect"),
        ] {
            let table = stored.pointer_mut(table).unwrap().as_object_mut().unwrap();
            table.remove(key).unwrap();
        }
        complete_scenario(&mut stored);
        assert_eq!(stored, today);
        assert_ne!(stored, json!(scenario("C reconnect=on")));
    }
}
