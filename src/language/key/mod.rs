//! Business keys: whether two calls ask for the same thing, however they are worded.

mod part;
mod set;

use jiff::civil::Date;
use serde_json::{Map, Value};

use super::Likeness;
use super::time::{TimeOfDay, times_in};
use super::words::{name_words, words};
use part::Part;
pub(crate) use set::{KeyId, Keys};

/// A call's arguments.
pub(crate) type Args = Map<String, Value>;

/// A value as a person would say it: no quotes, and nested fields in a fixed order.
pub(crate) fn spell(value: &Value) -> String {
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

/// The texts and numbers in `value`, however deep, each with the name that it stands under.
pub(crate) fn fields_in<'a>(name: &'a str, value: &'a Value) -> Vec<(&'a str, String)> {
    match value {
        Value::Object(all) => fields_of(all),
        Value::Array(all) => all.iter().flat_map(|each| fields_in(name, each)).collect(),
        Value::String(text) if !text.is_empty() => vec![(name, text.clone())],
        Value::Number(number) => vec![(name, number.to_string())],
        _ => Vec::new(),
    }
}

pub(crate) fn fields_of(args: &Args) -> Vec<(&str, String)> {
    args.iter()
        .flat_map(|(name, value)| fields_in(name, value))
        .collect()
}

pub(crate) fn values_of(args: &Args) -> Vec<String> {
    fields_of(args)
        .into_iter()
        .map(|(_, value)| value)
        .collect()
}

/// What a call asks for: its tool, and the arguments that tell it from another request.
#[derive(Clone, Debug)]
pub(crate) struct Key {
    tool: String,
    parts: Vec<(String, Part)>,
    /// The values by which a sentence may name it, those inside a list or an object too.
    values: Vec<Part>,
    /// The wording in which it was first seen.
    pub(crate) wording: String,
}

impl Key {
    /// The key of a call, from the arguments named in `fields`, or from all where it has none.
    pub(crate) fn new(tool: &str, args: &Args, fields: &[String], today: Option<Date>) -> Self {
        let has_fields = fields.iter().any(|field| args.contains_key(field));
        let mut args = args.clone();
        args.retain(|name, value| !value.is_null() && (!has_fields || fields.contains(name)));
        let (mut parts, mut values) = (Vec::new(), Vec::new());
        for (name, value) in &args {
            Part::read_each(name, value, today, &mut values);
            parts.push((name.clone(), Part::read(name, value, today)));
        }
        Self {
            tool: tool.to_owned(),
            parts,
            values,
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

    /// Whether it has every argument of `other`, whatever else it has.
    pub(crate) fn has_all_of(&self, other: &Self) -> bool {
        other.parts.iter().all(|(name, part)| {
            self.part(name)
                .is_some_and(|own| own.likeness(part) == Likeness::Same)
        })
    }

    /// Whether this key of an undo names `done`: by the arguments that the two share, or else by
    /// a value from its `receipts`.
    pub(crate) fn reverses(&self, done: &Self, receipts: &str) -> Likeness {
        let shared = self
            .parts
            .iter()
            .filter_map(|(name, part)| Some(part.likeness(done.part(name)?)));
        if let Some(likeness) = shared.max() {
            return likeness;
        }
        let has_its_value = |(_, own): &(String, Part)| {
            done.parts
                .iter()
                .any(|(_, part)| own.likeness(part) == Likeness::Same)
        };
        if self.parts.iter().any(has_its_value) || self.is_mentioned_in(&name_words(receipts)) {
            Likeness::Same
        } else if self.parts.is_empty() {
            Likeness::Unresolved
        } else {
            Likeness::Different
        }
    }

    /// Whether `words` give one of its values.
    pub(crate) fn is_mentioned_in(&self, words: &[String]) -> bool {
        self.values_in(words) > 0
    }

    /// How many of its values `sentence` gives, with a time of day counted apart from its day.
    pub(crate) fn mentions_in(&self, sentence: &str) -> usize {
        let has_its_time = times_in(sentence).into_iter().any(|time| self.is_at(time));
        self.values_in(&words(sentence)) + usize::from(has_its_time)
    }

    fn values_in(&self, words: &[String]) -> usize {
        let is_given = |part: &&Part| match part {
            Part::When(when) => when.is_on_a_day_in(words),
            _ => part.spoken().is_some_and(|value| spells(words, &value)),
        };
        self.values.iter().filter(is_given).count()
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

/// Whether some words in a row have exactly these letters and digits.
fn spells(words: &[String], wanted: &str) -> bool {
    !wanted.is_empty()
        && (0..words.len()).any(|start| {
            let mut rest = wanted;
            for word in &words[start..] {
                match rest.strip_prefix(word.as_str()) {
                    Some("") => return true,
                    Some(after) => rest = after,
                    None => return false,
                }
            }
            false
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::language::Likeness::{Different, Same, Unresolved};

    fn key(args: Value) -> Key {
        let today = Some(jiff::civil::date(2026, 9, 29));
        Key::new("tool", args.as_object().unwrap(), &[], today)
    }

    #[test]
    fn a_slot_survives_rewording() {
        let table = "
        Same       | tomorrow at 3 PM / 3:00 p.m. tomorrow / Tomorrow, 15:00 / the 3pm slot tomorrow / 3.00pm tomorrow
        Same       | 2026-09-30T15:00:00 / 2026-09-30 15:00 / 2026-09-30T15:00:00-07:00 / 2026-09-30T15:00:00.000Z
        Same       | Wednesday 3pm / September 30th at 3pm / 30 Sep 2026 3 PM / three pm tomorrow / tomorrow_3pm
        Same       | tomorrow at 3 in the afternoon / tomorrow afternoon at three o'clock
        Different  | tomorrow 4pm / tomorrow 3am / tomorrow 3:30pm / today 3pm / Friday 3pm / tomorrow at 4
        Different  | next Friday 3pm / next Wednesday 3pm / 2026-10-05T15:00 / 2026-09-30T16:00 / the day after tomorrow at 3pm / tomorrow at noon
        Different  | tomorrow three thirty pm / tomorrow at half past three
        Unresolved | 3pm / tomorrow afternoon / the usual / tomorrow at 3 / 2024-05-22T15:00:00 / 10/09 3pm / ";
        let wanted = key(json!({"slot": "tomorrow 3pm"}));
        for [expected, wordings] in crate::tests::rows(table) {
            for wording in wordings.split(" /") {
                let likeness = wanted.likeness(&key(json!({"slot": wording.trim()})));
                assert_eq!(format!("{likeness:?}"), expected, "{wording}");
            }
        }
    }

    #[test]
    fn an_id_or_a_code_is_exact_text() {
        for (name, a, b, expected) in [
            ("account", json!("007"), json!(7), Different),
            ("account", json!("7"), json!(7), Same),
            ("order_id", json!("1e3"), json!(1000), Different),
            ("orderId", json!(42), json!(" 42"), Same),
            ("slot", json!("r2-b"), json!("r2b"), Different),
            ("to", json!("the bank"), json!(5550100), Different),
            ("room", json!("May-3a"), json!("May-3b"), Different),
        ] {
            let likeness = key(json!({name: a})).likeness(&key(json!({name: b})));
            assert_eq!(likeness, expected, "{a} {b}");
        }
    }

    #[test]
    fn what_a_scenario_tells_apart_is_never_one_key() {
        let mut keys = Keys::default();
        let [first, second] = ["the early one", "the late one"]
            .map(|slot| keys.identify_wanted(key(json!({"slot": slot}))));
        assert_ne!(first, second);
        let mut call = |slot| keys.identify(key(json!({"slot": slot}))).0;
        assert_eq!(call("the early one"), first);
        assert_ne!(call("9am"), call("5pm"));
    }

    #[test]
    fn other_arguments_compare_by_value() {
        let bill = key(json!({"payee": "The Power Co.", "amount": 50}));
        let like =
            |payee, amount: Value| bill.likeness(&key(json!({"amount": amount, "payee": payee})));
        assert_eq!(like("power co", json!("$50.00")), Same);
        assert_eq!(like("Power Co", json!(5)), Different);
        assert_eq!(like("Water Co", json!(50)), Different);
        assert_eq!(like("Power Co", json!("fifty")), Unresolved);
    }
}
