//! What the records' command printed, and how two listings differ.

use std::collections::HashMap;

use serde_json::Value;

use crate::language::key::spell;
use crate::language::words::{is_alphanumeric, tokens};

/// A record's text by its id. Records may share an id, as equal lines of a file do.
#[derive(Default)]
pub(super) struct Listing(Vec<Record>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Record {
    id: String,
    text: String,
}

#[derive(Debug, PartialEq)]
pub(super) struct Difference {
    pub(super) id: String,
    pub(super) before: Option<String>,
    pub(super) after: Option<String>,
}

impl Listing {
    /// A line for each record, or JSON with a list of them.
    pub(super) fn of(printed: &str) -> Self {
        let json = serde_json::from_str::<Value>(printed).ok();
        Self(match json {
            Some(json @ (Value::Object(_) | Value::Array(_))) => records_in(&json),
            _ => printed.lines().filter_map(Record::of_line).collect(),
        })
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Its first line, if that has no digit, as a header has none.
    pub(super) fn possible_header(&self) -> Option<&str> {
        let first = self.0.first().map(|record| record.text.as_str());
        first.filter(|text| !text.contains(|letter: char| letter.is_ascii_digit()))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|record| (record.id.as_str(), record.text.as_str()))
    }

    pub(super) fn differences_from(&self, earlier: &Self) -> Vec<Difference> {
        let mut gone: HashMap<&str, Vec<&Record>> = HashMap::new();
        let left = earlier.without(self);
        for record in left.iter().rev() {
            gone.entry(&record.id).or_default().push(record);
        }
        let mut all = Vec::new();
        for Record { id, text } in self.without(earlier) {
            let before = gone.get_mut(id.as_str()).and_then(Vec::pop);
            all.push(Difference {
                id: id.clone(),
                before: before.map(|it| it.text.clone()),
                after: Some(text.clone()),
            });
        }
        for Record { id, .. } in left {
            if let Some(record) = gone.get_mut(id.as_str()).and_then(Vec::pop) {
                all.push(Difference {
                    id: id.clone(),
                    before: Some(record.text.clone()),
                    after: None,
                });
            }
        }
        all
    }

    fn without(&self, other: &Self) -> Vec<&Record> {
        let mut counts: HashMap<&Record, usize> = HashMap::new();
        for record in &other.0 {
            *counts.entry(record).or_default() += 1;
        }
        let mut surplus = Vec::new();
        for record in &self.0 {
            match counts.get_mut(&record) {
                Some(count) if *count > 0 => *count -= 1,
                _ => surplus.push(record),
            }
        }
        surplus
    }
}

/// A list, also as in `{"count": 2, "bookings": [...]}`; records by their names; or just one.
fn records_in(json: &Value) -> Vec<Record> {
    let Value::Object(fields) = json else {
        return json
            .as_array()
            .into_iter()
            .flatten()
            .map(Record::of_json)
            .collect();
    };
    let is_a_list = |value: &&Value| {
        value
            .as_array()
            .is_some_and(|items| items.iter().all(Value::is_object))
    };
    let only_wraps = |value: &&Value| {
        let is_a_table = value
            .as_object()
            .is_some_and(|inner| inner.values().all(Value::is_object));
        let has_a_list = value
            .as_object()
            .is_some_and(|inner| inner.values().any(|it| is_a_list(&it)));
        fields.len() == 1 && (is_a_table || has_a_list && fields.contains_key("data"))
    };
    match fields
        .values()
        .find(is_a_list)
        .or(fields.values().find(only_wraps))
    {
        Some(inner) if !fields.contains_key("id") => records_in(inner),
        _ if fields.values().all(Value::is_object) => {
            let named = |(id, value): (&String, &Value)| Record {
                id: id.clone(),
                text: format!("{id} {value}"),
            };
            fields.iter().map(named).collect()
        }
        _ => vec![Record::of_json(json)],
    }
}

impl Record {
    fn of_json(json: &Value) -> Self {
        let first = match json {
            Value::Object(fields) => fields.get("id").or(fields.values().next()),
            Value::Array(items) => items.first(),
            _ => None,
        };
        Self {
            id: spell(first.unwrap_or(json)),
            text: json.to_string(),
        }
    }

    /// A table's padding, rules and count of rows change with its rows, and are no records.
    fn of_line(line: &str) -> Option<Self> {
        if let Ok(json @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(line) {
            return Some(Self::of_json(&json));
        }
        let text = Vec::from_iter(line.split_whitespace()).join(" ");
        let is_a_count =
            text.starts_with('(') && (text.ends_with(" row)") || text.ends_with(" rows)"));
        let mut fields = text.split([' ', '|', '│', ',', ';']);
        let id = fields
            .find(|field| field.contains(char::is_alphanumeric))?
            .to_owned();
        (!is_a_count).then_some(Self { id, text })
    }
}

/// The letters and digits of `text`, so that a value is found however a backend spells it:
/// `2027-01-05T15:00:00Z` is in `7|2027-01-05 15:00:00+00`.
pub(super) fn searchable(text: &str) -> String {
    let text = text.to_lowercase();
    let mut parts = tokens(&text);
    parts.retain(|part| is_alphanumeric(part) && !matches!(*part, "t" | "z"));
    format!(" {} ", parts.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differences(before: &str, after: &str) -> String {
        let sign = |it: &Difference| match (&it.before, &it.after) {
            (None, _) => format!("+{}", it.id),
            (_, None) => format!("-{}", it.id),
            _ => format!("~{}", it.id),
        };
        let all = Listing::of(after).differences_from(&Listing::of(before));
        Vec::from_iter(all.iter().map(sign)).join(" ")
    }

    #[test]
    fn each_way_of_printing_records_gives_the_same_changes() {
        for (before, after) in [
            ("1|Ada\n2|Ben\n3|Cy", "3|Cy\n2|Benjamin\n4|Dee"),
            ("id,name\n1,Ada\n2,Ben\n", "id,name\n2,Benjamin\n4,Dee\n\n"),
            (
                " id | name\n----+-----\n  1 | Ada\n  2 | Ben\n  3 | Cy\n(3 rows)",
                " id |   name\n----+---------\n  2 | Benjamin\n  3 | Cy      \n  4 | Dee\n(4 rows)",
            ),
            (
                "{\"n\": \"Ada\", \"id\": 1}\n{\"id\": 2}",
                "{\"id\": 2, \"n\": 0}\n{\"id\": 4}",
            ),
            (
                r#"{"1": {"n": 1}, "2": {"n": 1}}"#,
                "{\n\"2\": {\"n\": 0},\n\"4\": {\"n\": 0}\n}",
            ),
            (
                r#"{"data": {"all": [{"id": 1}, {"id": 2}]}}"#,
                r#"{"data": {"all": [{"id": 2, "n": 0}, {"id": 4}]}}"#,
            ),
            ("[[1], [2]]", "[\n [2, 0],\n [4]\n]"),
            (
                r#"{"count": 2, "all": [{"id": 1}, {"id": 2}]}"#,
                r#"{"count": 9, "all": [{"id": 2, "n": 0}, {"id": 4}]}"#,
            ),
        ] {
            assert_eq!(differences(before, after), "~2 +4 -1", "{after}");
        }
    }

    #[test]
    fn an_equal_line_is_another_record() {
        assert_eq!(
            differences("Ada 3pm", "Ada 3pm\nAda 3pm\nAda 4pm"),
            "+Ada +Ada"
        );
    }

    #[test]
    fn a_value_is_found_whole_however_it_is_spelled() {
        let record = searchable("7|2027-01-05 15:00:00+00|ADA");
        let found = ["2027-01-05T15:00:00Z", "Ada", "Ad", "2027-01-06"]
            .map(|value| record.contains(&searchable(value)));
        assert_eq!(found, [true, true, false, false]);
    }
}
