//! Business keys: whether two calls ask for the same thing, however they are worded.

use jiff::civil::Date;
use serde_json::{Map, Value};

use super::time::When;
pub(crate) use super::time::{TimeOfDay, times_in};

pub(crate) type Args = Map<String, Value>;

/// In rising order of difference: a key is as far from another as its furthest argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Likeness {
    Same,
    /// The wording does not settle it.
    Unresolved,
    Different,
}

impl Likeness {
    /// Compares two parts that either side may have left out.
    pub(super) fn of<T>(a: Option<T>, b: Option<T>, compare: impl FnOnce(T, T) -> Self) -> Self {
        match (a, b) {
            (Some(a), Some(b)) => compare(a, b),
            (None, None) => Self::Same,
            _ => Self::Unresolved,
        }
    }

    pub(super) fn exact<T: PartialEq>(a: T, b: T) -> Self {
        if a == b { Self::Same } else { Self::Different }
    }
}

#[derive(Clone, Debug)]
enum Part {
    When(When),
    Number(f64),
    Words(String),
}

impl Part {
    fn read(name: &str, value: &Value, today: Option<Date>) -> Self {
        let text = spell(value);
        let when = When::read(&text, today);
        let name = name.to_lowercase();
        if when.is_explicit()
            || ["slot", "time", "date", "when"]
                .iter()
                .any(|n| name.ends_with(n))
        {
            return Self::When(when);
        }
        // A long run of digits is an account number, which a float would round.
        match text
            .trim()
            .trim_start_matches(['$', '€', '£'])
            .replace(',', "")
            .parse::<f64>()
        {
            Ok(number) if number.abs() < 1e15 => Self::Number(number),
            _ => {
                let lower = text.to_lowercase();
                let words = lower.split(|c: char| !c.is_alphanumeric());
                Self::Words(words.filter(|word| *word != "the").collect())
            }
        }
    }

    fn likeness(&self, other: &Self) -> Likeness {
        match (self, other) {
            (Self::When(a), Self::When(b)) => a.likeness(b),
            (Self::Number(a), Self::Number(b)) => Likeness::exact(a, b),
            (Self::Words(a), Self::Words(b)) => Likeness::exact(a, b),
            _ => Likeness::Unresolved,
        }
    }
}

/// A value as a person would say it: no quotes, and nested fields in a fixed order.
fn spell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => {
            let mut sorted = other.clone();
            sorted.sort_all_objects();
            sorted.to_string()
        }
    }
}

/// The arguments' values, for people: "tomorrow 3pm".
pub(crate) fn describe(args: &Args) -> String {
    args.values().map(spell).collect::<Vec<_>>().join(", ")
}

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
        let named = fields.iter().any(|field| args.contains_key(field));
        let args: Args = args
            .iter()
            .filter(|(name, value)| !value.is_null() && (!named || fields.contains(name)))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        let parts = args
            .iter()
            .map(|(name, value)| (name.clone(), Part::read(name, value, today)));
        Self {
            tool: tool.to_owned(),
            parts: parts.collect(),
            wording: describe(&args),
        }
    }

    pub(crate) fn likeness(&self, other: &Self) -> Likeness {
        if self.tool != other.tool {
            return Likeness::Different;
        }
        // An app may call its one argument `time` where the scenario says `slot`.
        if let ([(a_name, a)], [(b_name, b)]) = (&self.parts[..], &other.parts[..])
            && (a_name == b_name || matches!((a, b), (Part::When(_), Part::When(_))))
        {
            return a.likeness(b);
        }
        let names = self.parts.iter().chain(&other.parts).map(|(name, _)| name);
        let each =
            names.map(|name| Likeness::of(self.part(name), other.part(name), Part::likeness));
        each.max().unwrap_or(Likeness::Same)
    }

    pub(crate) fn tool(&self) -> &str {
        &self.tool
    }

    fn part(&self, name: &str) -> Option<&Part> {
        self.parts
            .iter()
            .find(|(n, _)| n == name)
            .map(|(_, part)| part)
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

/// The distinct keys of one conversation, numbered in the order in which they came up.
#[derive(Clone, Debug, Default)]
pub(crate) struct Keys(Vec<Key>);

impl Keys {
    /// The number of `key`, and how it compared. A wording that cannot be told from an earlier
    /// key counts as that key, so that doubt never hides a second commit.
    pub(crate) fn number(&mut self, key: Key) -> (usize, Likeness) {
        let known = self
            .0
            .iter()
            .enumerate()
            .rev()
            .map(|(at, known)| (at, known.likeness(&key)));
        match known.min_by_key(|(_, likeness)| *likeness) {
            Some((at, likeness)) if likeness != Likeness::Different => (at, likeness),
            _ => {
                self.0.push(key);
                (self.0.len() - 1, Likeness::Different)
            }
        }
    }
}

impl std::ops::Deref for Keys {
    type Target = [Key];

    fn deref(&self) -> &[Key] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Likeness::{Different, Same, Unresolved};
    use super::*;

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
