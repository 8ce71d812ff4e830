//! The values that a lookup has found, for an argument that has to name one.

use serde_json::Value;

use crate::language::key::Args;
use crate::language::loose_json;
use crate::language::words::{WordSlice, name_words};

const DEEPEST: usize = 8;
const WRAPPERS: &str = "result results data items output response";

/// A call that only reads, and its result.
#[derive(Clone, Debug)]
pub(in crate::audit) struct Lookup {
    pub(in crate::audit) tool: String,
    pub(in crate::audit) args: Args,
    pub(in crate::audit) result: Value,
}

impl Lookup {
    pub(super) fn values_for(&self, argument: &str) -> Vec<Value> {
        let mut search = Search {
            wanted: name_words(argument),
            found: Vec::new(),
        };
        search.visit(&name_words(&self.tool), &[], &self.result, 0);
        // What it was asked, it has not found.
        search
            .found
            .retain(|value| self.args.values().all(|asked| asked != value));
        search.found
    }
}

struct Search {
    wanted: Vec<String>,
    found: Vec<Value>,
}

impl Search {
    /// `value` stands under the name `own`, which stands under those of `owners`.
    fn visit(&mut self, owners: &[String], own: &[String], value: &Value, depth: usize) {
        match value {
            _ if depth > DEEPEST => {}
            Value::Object(fields) => {
                let only_wraps = own.has_only(WRAPPERS);
                let owners = if only_wraps { owners } else { own };
                for (name, field) in fields {
                    self.visit(owners, &name_words(name), field, depth + 1);
                }
            }
            Value::Array(items) => items
                .iter()
                .for_each(|item| self.visit(owners, own, item, depth + 1)),
            Value::String(text) if let Some(inner) = loose_json::parse(text) => {
                self.visit(owners, own, &inner, depth + 1)
            }
            Value::String(_) | Value::Number(_) if self.is_wanted(owners, own) => {
                self.found.push(value.clone())
            }
            Value::String(prose) if own.has_only(WRAPPERS) => {
                let found = prose.lines().filter_map(|line| self.in_prose(owners, line));
                self.found.extend(Vec::from_iter(found.map(Value::from)));
            }
            _ => {}
        }
    }

    /// What follows the argument's last word and `=`, or else an id in a list of what it names.
    fn in_prose<'a>(&self, owners: &[String], line: &'a str) -> Option<&'a str> {
        let mut words = line.split(|it: char| it.is_whitespace() || "[](),;\"'".contains(it));
        let labelled = words.find_map(|word| {
            let (label, value) = word.split_once('=')?;
            let is_its_label = self.wanted.ends_with(&name_words(label)) && !label.is_empty();
            (is_its_label && !value.is_empty()).then_some(value.trim_end_matches('.'))
        });
        match &self.wanted[..] {
            [.., noun, id] if id == "id" && owners.iter().any(|word| is(word, noun)) => {
                labelled.or_else(|| id_in(line))
            }
            _ => labelled,
        }
    }

    /// `opening_id` is an `opening_id`, the `id` of one of the `openings`, or one of the `openings`.
    fn is_wanted(&self, owners: &[String], own: &[String]) -> bool {
        let is_a_list_of = |wanted: &str| own.last_word() != wanted && is(own.last_word(), wanted);
        match &self.wanted[..] {
            [only] if ["status", "message", "name"].contains(&only.as_str()) => false,
            wanted if own == wanted => true,
            [.., noun, id] if id == "id" => {
                is_a_list_of(noun) || own == ["id"] && owners.iter().any(|word| is(word, noun))
            }
            [.., last] => is_a_list_of(last),
            [] => false,
        }
    }
}

fn is(word: &str, wanted: &str) -> bool {
    word == wanted || word.strip_suffix('s') == Some(wanted)
}

/// Its first word that no one would say, such as `ST_ayk` or `B12`. A time begins with a digit.
fn id_in(line: &str) -> Option<&str> {
    let mut words = line.split(|it: char| !it.is_ascii_alphanumeric() && !"_-".contains(it));
    words.find(|word| {
        word.starts_with(char::is_alphabetic)
            && word.contains(|it: char| it == '_' || it.is_numeric())
    })
}
