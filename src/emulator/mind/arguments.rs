//! Arguments for a tool, from its schema and the user's words.

use serde_json::{Value, json};

use crate::conversation::Declaration;
use crate::language::key::Args;

/// `main` for the tool's first text parameter, and the best guess for any other that is required.
pub(super) fn guess(tool: &Declaration, main: &str, words: &[String]) -> Args {
    let mut properties: Vec<_> = tool.parameters["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .collect();
    properties.sort_by_key(|(name, _)| !takes_a_time(name));
    let mut main = Some(main);
    let mut args = Args::new();
    for (name, schema) in properties {
        let is_free_text = type_of(schema) == "string" && schema["enum"].is_null();
        if is_free_text && let Some(main) = main.take() {
            args.insert(name.clone(), main.into());
        } else if is_required(tool, name) {
            args.insert(name.clone(), value_for(schema, words));
        }
    }
    args
}

fn takes_a_time(parameter: &str) -> bool {
    ["slot", "time", "when"]
        .iter()
        .any(|part| parameter.contains(part))
}

fn is_required(tool: &Declaration, parameter: &str) -> bool {
    let required = tool.parameters["required"].as_array();
    required.is_some_and(|names| names.iter().any(|name| name == parameter))
}

fn type_of(schema: &Value) -> String {
    schema["type"].as_str().unwrap_or("string").to_lowercase()
}

fn value_for(schema: &Value, words: &[String]) -> Value {
    match type_of(schema).as_str() {
        "number" | "integer" => json!(
            words
                .iter()
                .find_map(|word| word.parse::<u64>().ok())
                .unwrap_or(1)
        ),
        "boolean" => json!(true),
        "array" => json!([]),
        "object" => json!({}),
        _ => {
            let options = schema["enum"].as_array().map_or(&[][..], Vec::as_slice);
            let said = options
                .iter()
                .find(|option| words.iter().any(|word| *option == word));
            said.or(options.first())
                .cloned()
                .unwrap_or(json!("unknown"))
        }
    }
}
