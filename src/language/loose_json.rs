//! A table or list within a string, as JSON or as Python prints it. Frameworks send both.

use serde_json::Value;

pub(crate) fn parse(text: &str) -> Option<Value> {
    let text = text.trim();
    if !text.starts_with(['{', '[']) {
        return None;
    }
    serde_json::from_str(text)
        .or_else(|_| serde_json::from_str(&from_python(text)))
        .ok()
}

fn from_python(mut rest: &str) -> String {
    let mut json = String::new();
    while let Some(at) = rest.find(['\'', '"']) {
        json += &constants(&rest[..at]);
        let (string, after) = take_string(&rest[at..]);
        json += &Value::from(string).to_string();
        rest = after;
    }
    json + &constants(rest)
}

fn constants(code: &str) -> String {
    code.replace("True", "true")
        .replace("False", "false")
        .replace("None", "null")
}

/// The string whose opening quote begins `text`, and what follows it.
fn take_string(text: &str) -> (String, &str) {
    let mut letters = text.chars();
    let quote = letters.next();
    let mut string = String::new();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => string.extend(letters.next()),
            _ if Some(letter) == quote => break,
            _ => string.push(letter),
        }
    }
    (string, letters.as_str())
}
