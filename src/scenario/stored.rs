//! What is stored of a scenario, and how what an earlier release stored is read today.
//!
//! A session's parameters put it in its group, and `--resume` compares whole scenarios. Neither may
//! break when a setting is added, so **what a stored run does not mention, it ran at the default**.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::setting::Setting;
use super::table::rank;
use super::{Params, Scenario, Step, Tool};

// Users' scripts and spreadsheets rely on the order that the first release gave to its flags and
// parameters. These two lists never grow: later settings follow, in the table's order.
const FIRST_PARAMS: &str = "input behavior latency_ms stop_anchor stop_after_ms honor_cancel \
    scheduling modality steps model guard guard_without reconnect send_method prompt script \
    stop_wording voice chunk_ms noise snr_db echo vad_start vad_end vad_silence_ms vad_prefix_ms \
    faults";

impl Scenario {
    /// Everything that can make one group of sessions differ from another.
    pub(crate) fn params(&self) -> Params {
        // These four describe the file, and no flag changes them.
        let mut params = vec![
            ("stop_anchor", json!(self.stop().map(|step| step.after))),
            ("steps", json!(self.user.len())),
            ("script", json!(self.lines_besides_stop().join(" / "))),
            ("faults", json!(self.staged_faults())),
        ];
        for setting in Setting::all() {
            if let Some(param) = &setting.param {
                params.push((&param.name, (param.value)(self)));
            }
        }
        params.sort_by_cached_key(|(name, _)| rank(FIRST_PARAMS, name));
        params
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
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

/// Adds to a stored session's parameters those that have come since.
pub(crate) fn complete_params(stored: &mut Params) {
    static DEFAULTS: LazyLock<Params> = LazyLock::new(|| defaults().params());
    add_missing_params(stored, &DEFAULTS);
}

fn add_missing_params(stored: &mut Params, defaults: &Params) {
    // What another program wrote states only some parameters, and the rest are unknown.
    let is_ours = FIRST_PARAMS
        .split(' ')
        .all(|name| stored.contains_key(name));
    let is_complete = defaults.keys().all(|name| stored.contains_key(name));
    if !is_ours || is_complete {
        return;
    }
    // Built on the defaults, so that the keys come in the order of a session run today.
    let mut complete = defaults.clone();
    complete.extend(std::mem::take(stored));
    *stored = complete;
}

/// Adds to a stored scenario the keys that have come since.
pub(crate) fn complete_scenario(stored: &mut Value) {
    add_missing_keys(stored, &json!(defaults()));
}

fn add_missing_keys(stored: &mut Value, defaults: &Value) {
    match (stored, defaults) {
        (Value::Object(stored), Value::Object(defaults)) => {
            for (key, default) in defaults {
                match stored.get_mut(key) {
                    Some(value) => add_missing_keys(value, default),
                    None => {
                        stored.insert(key.clone(), default.clone());
                    }
                }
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
        let params = defaults().params();
        for setting in Setting::all() {
            assert!(
                !setting.help.is_empty() && setting.param.is_some(),
                "{setting}"
            );
        }
        assert_eq!(params.len(), Setting::all().len() + 4);
        for name in FIRST_PARAMS.split(' ') {
            assert!(params.contains_key(name), "{name}");
        }
    }

    #[test]
    fn a_stored_session_joins_the_group_that_has_a_later_setting_at_its_default() {
        let mut later_defaults = defaults().params();
        later_defaults.insert("later".into(), json!(7));
        let mut stored = scenario("C guard=on").params();
        let mut today = stored.clone();
        today.insert("later".into(), json!(7));
        today.insert("profile".into(), json!("documented"));
        stored.insert("profile".into(), json!("documented"));

        add_missing_params(&mut stored, &later_defaults);
        assert_eq!(json!(stored).to_string(), json!(today).to_string());

        let mut foreign = Params::from_iter([("input".to_owned(), json!("text"))]);
        add_missing_params(&mut foreign, &later_defaults);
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
