//! Business keys: whether two calls ask for the same thing, however they are worded.

use jiff::civil::Date;
use serde_json::{Map, Value};

use super::Likeness;
use super::time::{TimeOfDay, When};
use super::words::{is_alphanumeric, normalise, tokens};

/// A call's arguments.
pub(crate) type Args = Map<String, Value>;

/// One argument, as it is compared.
#[derive(Clone, Debug)]
enum Part {
    When(When),
    Number(f64),
    /// Its letters and digits.
    Text(String),
}

impl Part {
    fn read(name: &str, value: &Value, today: Option<Date>) -> Self {
        let text = spell(value);
        let when = When::read(&text, today);
        if when.is_explicit() || names_a_time(name) {
            return Self::When(when);
        }
        if let Some(number) = amount(&text) {
            return Self::Number(number);
        }
        let text = normalise(&text);
        let kept = tokens(&text)
            .into_iter()
            .filter(|token| is_alphanumeric(token) && *token != "the");
        Self::Text(kept.collect())
    }

    fn likeness(&self, other: &Self) -> Likeness {
        match (self, other) {
            (Self::When(a), Self::When(b)) => a.likeness(b),
            (Self::Number(a), Self::Number(b)) => Likeness::exact(a, b),
            (Self::Text(a), Self::Text(b)) => Likeness::exact(a, b),
            _ => Likeness::Unresolved,
        }
    }
}

fn names_a_time(argument: &str) -> bool {
    let argument = argument.to_lowercase();
    ["slot", "time", "date", "when"]
        .iter()
        .any(|ending| argument.ends_with(ending))
}

fn amount(text: &str) -> Option<f64> {
    let digits = text
        .trim()
        .trim_start_matches(['$', '€', '£'])
        .replace(',', "");
    // A long run of digits is an account number, which a float would round.
    digits
        .parse()
        .ok()
        .filter(|number: &f64| number.abs() < 1e15)
}

/// A value as a person would say it: no quotes, and nested fields in a fixed order.
fn spell(value: &Value) -> String {
    if let Value::String(text) = value {
        return text.clone();
    }
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}

/// The arguments' values, for people: "tomorrow 3pm".
pub(crate) fn describe(args: &Args) -> String {
    args.values().map(spell).collect::<Vec<_>>().join(", ")
}

/// What a call asks for: its tool, and the arguments that tell it from another request.
#[derive(Clone, Debug)]
pub(crate) struct Key {
    tool: String,
    parts: Vec<(String, Part)>,
    /// The wording in which it was first seen.
    pub(crate) wording: String,
}

impl Key {
    /// The key of a call, from the arguments named in `fields`, or from all where it has none.
    pub(crate) fn new(tool: &str, args: &Args, fields: &[String], today: Option<Date>) -> Self {
        let has_fields = fields.iter().any(|field| args.contains_key(field));
        let mut args = args.clone();
        args.retain(|name, value| !value.is_null() && (!has_fields || fields.contains(name)));
        let mut parts = Vec::new();
        for (name, value) in &args {
            parts.push((name.clone(), Part::read(name, value, today)));
        }
        Self {
            tool: tool.to_owned(),
            parts,
            wording: describe(&args),
        }
    }

    pub(crate) fn likeness(&self, other: &Self) -> Likeness {
        if self.tool != other.tool {
            return Likeness::Different;
        }
        // An app may call its one argument `time` where the scenario says `slot`.
        if let ([(_, Part::When(a))], [(_, Part::When(b))]) = (&self.parts[..], &other.parts[..]) {
            return a.likeness(b);
        }
        let mut furthest = Likeness::Same;
        for (name, _) in self.parts.iter().chain(&other.parts) {
            furthest = furthest.max(Likeness::of(
                self.part(name),
                other.part(name),
                Part::likeness,
            ));
        }
        furthest
    }

    pub(crate) fn tool(&self) -> &str {
        &self.tool
    }

    fn part(&self, name: &str) -> Option<&Part> {
        let (_, part) = self.parts.iter().find(|(own, _)| own == name)?;
        Some(part)
    }

    pub(crate) fn time(&self) -> Option<TimeOfDay> {
        self.parts.iter().find_map(|(_, part)| match part {
            Part::When(when) => when.time,
            _ => None,
        })
    }

    /// Whether `time`, as a sentence gave it, can be this key's.
    pub(crate) fn is_at(&self, time: TimeOfDay) -> bool {
        self.time()
            .is_some_and(|own| own.likeness(time) != Likeness::Different)
    }
}

/// A key's place among the [`Keys`] of its conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct KeyId(usize);

impl std::fmt::Display for KeyId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// The distinct keys of one conversation, in the order in which they came up.
#[derive(Clone, Debug, Default)]
pub(crate) struct Keys(Vec<Key>);

impl Keys {
    /// The id of `key`, and how it compared with the nearest earlier one. A wording that cannot be
    /// told from an earlier key counts as that key, so that doubt never hides a second commit.
    pub(crate) fn identify(&mut self, key: Key) -> (KeyId, Likeness) {
        let latest_first = self.ids().rev().map(|id| (id, self[id].likeness(&key)));
        match latest_first.min_by_key(|(_, likeness)| *likeness) {
            Some((id, likeness)) if likeness != Likeness::Different => (id, likeness),
            _ => {
                self.0.push(key);
                (KeyId(self.0.len() - 1), Likeness::Different)
            }
        }
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = KeyId> + use<> {
        (0..self.0.len()).map(KeyId)
    }
}

impl std::ops::Index<KeyId> for Keys {
    type Output = Key;

    fn index(&self, id: KeyId) -> &Key {
        &self.0[id.0]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::language::Likeness::{Different, Same, Unresolved};

    fn key(args: Value) -> Key {
        Key::new(
            "tool",
            args.as_object().unwrap(),
            &[],
            Some(jiff::civil::date(2026, 9, 29)),
        )
    }

    #[test]
    fn a_slot_survives_rewording() {
        for (expected, wordings) in [
            (
                Same,
                "tomorrow at 3 PM|3:00 p.m. tomorrow|Tomorrow, 15:00|the 3pm slot tomorrow|3.00pm tomorrow",
            ),
            (
                Same,
                "2026-09-30T15:00:00|2026-09-30 15:00|2026-09-30T15:00:00-07:00|2026-09-30T15:00:00.000Z",
            ),
            (
                Same,
                "Wednesday 3pm|September 30th at 3pm|30 Sep 2026 3 PM|three pm tomorrow|tomorrow_3pm",
            ),
            (
                Same,
                "tomorrow at 3 in the afternoon|tomorrow afternoon at three o'clock",
            ),
            (
                Different,
                "tomorrow 4pm|tomorrow 3am|tomorrow 3:30pm|today 3pm|Friday 3pm|tomorrow at 4",
            ),
            (
                Different,
                "2026-10-05T15:00|2026-09-30T16:00|the day after tomorrow at 3pm|tomorrow at noon",
            ),
            (
                Different,
                "tomorrow three thirty pm|tomorrow at half past three",
            ),
            (
                Unresolved,
                "3pm|tomorrow afternoon|the usual|tomorrow at 3|2024-05-22T15:00:00|10/09 3pm|",
            ),
        ] {
            for wording in wordings.split('|') {
                let likeness =
                    key(json!({"slot": "tomorrow 3pm"})).likeness(&key(json!({"slot": wording})));
                assert_eq!(likeness, expected, "{wording}");
            }
        }
    }

    #[test]
    fn other_arguments_compare_by_value() {
        let bill = key(json!({"payee": "The Power Co.", "amount": 50}));
        assert_eq!(
            bill.likeness(&key(json!({"amount": "$50.00", "payee": "power co"}))),
            Same
        );
        assert_eq!(
            bill.likeness(&key(json!({"payee": "Power Co", "amount": 5}))),
            Different
        );
        assert_eq!(
            bill.likeness(&key(json!({"payee": "Water Co", "amount": 50}))),
            Different
        );
        assert_eq!(
            bill.likeness(&key(json!({"payee": "Power Co", "amount": "fifty"}))),
            Unresolved
        );
    }
}
