//! What a tool response tells the model. One that reports no trouble reports success.

use serde_json::{Map, Value};

use super::{Lexicon, Says, read_note};
use crate::language::words::{WordSlice, words};

/// Where a status may stand, the most telling first.
const STATUS_FIELDS: [&str; 8] = [
    "status", "state", "outcome", "result", "output", "response", "value", "message",
];
const FAILURE: &str =
    "error failed failure rejected refused denied declined unconfirmed cancelled canceled";
const PROGRESS: &str = "running started queued accepted pending progress processing";

pub(crate) fn read_response(response: &Value, lexicon: &Lexicon) -> Says {
    match response {
        Value::String(text) => match serde_json::from_str(text) {
            Ok(Value::Object(fields)) => read_fields(&fields, lexicon),
            _ => read_status(text, lexicon),
        },
        Value::Object(fields) => read_fields(fields, lexicon),
        _ => Says::Booked,
    }
}

fn read_fields(fields: &Map<String, Value>, lexicon: &Lexicon) -> Says {
    if flags_failure(fields, lexicon) {
        return Says::NotBooked;
    }
    match STATUS_FIELDS.iter().find_map(|name| fields.get(*name)) {
        Some(status) => read_response(status, lexicon),
        None => Says::Booked,
    }
}

fn flags_failure(fields: &Map<String, Value>, lexicon: &Lexicon) -> bool {
    let flag = |name: &str| fields.get(name).and_then(Value::as_bool);
    let has_error = fields
        .get("error")
        .is_some_and(|error| !error.is_null() && error != false && error != "");
    has_error
        || flag("cancelled") == Some(true)
        || ["ok", "success", lexicon.done()]
            .into_iter()
            .any(|name| flag(name) == Some(false))
}

fn read_status(text: &str, lexicon: &Lexicon) -> Says {
    let text = text.to_lowercase().replace('_', " ");
    if let Some(statement) = read_note(&text, lexicon).first() {
        return statement.says;
    }
    let words = words(&text);
    if words.has(FAILURE) {
        Says::NotBooked
    } else if words.has(PROGRESS) {
        Says::InProgress
    } else {
        Says::Booked
    }
}
