//! The values that a description names.

use std::fmt::Display;

use serde_json::Value;

use crate::language::words::{WordSlice, looks_up, name_words};
use crate::text::among;

/// What follows one of these is all that the argument may be.
const LIST_OPENERS: [&str; 8] = [
    "one of", "either", "must be", "can be", "options", "values", ":", "(",
];
const SAMPLE_OPENERS: [&str; 5] = ["e.g.", "eg.", "such as", "example", "like "];
const LONGEST_CHOICE: usize = 3;

/// Its own description, or its line in the tool's, as a docstring has it.
pub(super) fn about(name: &str, schema: &Value, of_the_tool: &str) -> String {
    let in_the_tools = of_the_tool.lines().find_map(|line| {
        let (label, rest) = line
            .trim_start_matches([' ', '-', '*'])
            .trim_start_matches(":param ")
            .split_once(':')?;
        (label.split([' ', '(']).next() == Some(name)).then_some(rest)
    });
    schema["description"]
        .as_str()
        .or(in_the_tools)
        .unwrap_or_default()
        .trim()
        .to_owned()
}

pub(super) fn examples(schema: &Value) -> Vec<String> {
    let listed = schema["examples"].as_array().into_iter().flatten();
    listed
        .chain([&schema["example"]])
        .filter_map(Value::as_str)
        .map(String::from)
        .collect()
}

/// "One of: sales, billing or support"; "'sms' or 'email'".
pub(super) fn choices(about: &str) -> Vec<String> {
    // Brackets hold either the list, or what each choice means.
    let outside = String::from_iter(about.split(['(', ')']).step_by(2));
    let all = choices_in(&outside);
    if all.is_empty() {
        choices_in(about)
    } else {
        all
    }
}

fn choices_in(about: &str) -> Vec<String> {
    if after_any(about, &SAMPLE_OPENERS).is_some() {
        return Vec::new();
    }
    let mut all = quoted(about);
    if all.is_empty() {
        all = listed(after_any(about, &LIST_OPENERS).unwrap_or(about));
    }
    if all.len() < 2 { Vec::new() } else { all }
}

/// "The service, e.g. haircut".
pub(super) fn samples(about: &str) -> Vec<String> {
    let rest = after_any(about, &SAMPLE_OPENERS).unwrap_or_default();
    let all = quoted(rest);
    if all.is_empty() { listed(rest) } else { all }
}

fn after_any<'a>(text: &'a str, openers: &[&str]) -> Option<&'a str> {
    let lower = text.to_ascii_lowercase();
    openers
        .iter()
        .find_map(|opener| Some(&text[lower.find(opener)? + opener.len()..]))
}

fn quoted(text: &str) -> Vec<String> {
    let mut all = Vec::new();
    let mut rest = text;
    while let Some(at) = rest.find(['\'', '"', '`']) {
        let (mark, is_an_apostrophe) =
            (&rest[at..=at], rest[..at].ends_with(char::is_alphanumeric));
        rest = &rest[at + 1..];
        if !is_an_apostrophe && let Some((inside, after)) = rest.split_once(mark) {
            all.extend((!inside.is_empty()).then(|| inside.to_owned()));
            rest = after;
        }
    }
    all
}

/// None, unless each is short, as prose is not.
fn listed(text: &str) -> Vec<String> {
    let text = text.trim_start_matches([':', ',', ' ', '(', '[']);
    let list = text.split([')', ']', ';', '\n']).next().unwrap_or_default();
    let list = list
        .split(". ")
        .next()
        .unwrap_or_default()
        .replace(" or ", ",");
    let items = list
        .split([',', '|', '/'])
        .map(|item| item.trim_matches([' ', '.']));
    let items = Vec::from_iter(
        items
            .filter(|item| !item.is_empty() && !among(item, "etc similar"))
            .map(String::from),
    );
    let is_prose = |item: &String| {
        let words = name_words(item);
        item.split(' ').count() > LONGEST_CHOICE
            || words.has("the a an of if for to optional required s")
    };
    if items.iter().any(is_prose) {
        Vec::new()
    } else {
        items
    }
}

pub(super) fn is_an_action(name: &str) -> bool {
    name_words(name).has("action operation op command")
}

/// Of several actions it is always the one that makes something.
pub(super) fn choose<T: Clone + Display>(name: &str, choices: &[T], nth: usize) -> T {
    let words = |choice: &T| name_words(&choice.to_string());
    let makes = choices
        .iter()
        .find(|it| words(it).has("create add book make schedule new place send save"));
    let writes = choices.iter().find(|it| !looks_up(&words(it)));
    let action = makes.or(writes).filter(|_| is_an_action(name));
    action.unwrap_or(&choices[nth % choices.len()]).clone()
}
