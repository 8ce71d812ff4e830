//! Business keys: whether two calls ask for the same thing, however they are worded.

use jiff::civil::Date;
use serde_json::{Map, Value};

use super::Likeness;
use super::time::{TimeOfDay, When, times_in};
use super::words::{WordSlice, is_alphanumeric, letters, name_words, normalise, tokens, words};
use crate::text::among;

/// A call's arguments.
pub(crate) type Args = Map<String, Value>;

/// One argument, as it is compared.
#[derive(Clone, Debug)]
enum Part {
    When(When),
    Number(f64),
    /// Its letters and digits.
    Text(String),
    /// The same, of words that may stand for a number or a time: "fifty", "tomorrow or so".
    Loose(String),
    /// An id or a code, exactly as it is written.
    Code(String),
}

impl Part {
    fn read(name: &str, value: &Value, today: Option<Date>) -> Self {
        let text = spell(value);
        let when = When::read(&text, today);
        if names_a_code(name) || (looks_like_a_code(&text) && !when.is_explicit()) {
            return Self::Code(text.trim().to_owned());
        }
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
        if when.has_a_day_or_time() || has_a_number(&text) {
            Self::Loose(kept.collect())
        } else {
            Self::Text(kept.collect())
        }
    }

    /// Adds the value to `all`, or those inside it.
    fn read_each(name: &str, value: &Value, today: Option<Date>, all: &mut Vec<Self>) {
        match value {
            Value::Array(items) => {
                for item in items {
                    Self::read_each(name, item, today, all);
                }
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    Self::read_each(name, field, today, all);
                }
            }
            _ => all.push(Self::read(name, value, today)),
        }
    }

    fn likeness(&self, other: &Self) -> Likeness {
        match (self, other) {
            (Self::When(a), Self::When(b)) => a.likeness(b),
            (Self::Number(a), Self::Number(b)) => Likeness::exact(a, b),
            (Self::Text(a) | Self::Loose(a), Self::Text(b) | Self::Loose(b))
            | (Self::Code(a), Self::Code(b)) => Likeness::exact(a, b),
            (Self::Code(_), Self::Number(_)) | (Self::Number(_), Self::Code(_)) => {
                Likeness::Different
            }
            (Self::Text(_), _) | (_, Self::Text(_)) => Likeness::Different,
            _ => Likeness::Unresolved,
        }
    }

    /// The letters and digits by which a sentence would give it. A time is looked for apart.
    fn spoken(&self) -> Option<String> {
        match self {
            Self::When(_) => None,
            Self::Number(number) => Some(letters(&number.to_string())),
            Self::Text(text) | Self::Loose(text) | Self::Code(text) => Some(letters(text)),
        }
    }
}

fn has_a_number(text: &str) -> bool {
    const NUMBERS: &str = "zero half dozen thirteen fourteen fifteen sixteen seventeen eighteen nineteen \
        twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million";
    text.contains(|letter: char| letter.is_ascii_digit()) || name_words(text).has(NUMBERS)
}

fn names_a_code(argument: &str) -> bool {
    among(
        name_words(argument).last_word(),
        "id ids uuid code ref reference sku",
    )
}

/// "A7", "s-41" or "00123": one word that has a digit, and a letter or a leading zero.
fn looks_like_a_code(text: &str) -> bool {
    let text = text.trim();
    let is_one_word = text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_#".contains(c));
    let is_all_digits = text.chars().all(|c| c.is_ascii_digit());
    let is_mixed =
        text.contains(|c: char| c.is_ascii_digit()) && text.contains(char::is_alphabetic);
    is_one_word && (is_mixed || (is_all_digits && text.len() > 1 && text.starts_with('0')))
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

/// A key's place among the [`Keys`] of its conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct KeyId(usize);

impl KeyId {
    pub(crate) fn index(self) -> usize {
        self.0
    }
}

impl std::fmt::Display for KeyId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug)]
struct Entry {
    key: Key,
    is_wanted: bool,
    /// The last doubtful wording that was counted as this key.
    alias: Option<Key>,
}

/// The distinct keys of one conversation, in the order in which they came up.
#[derive(Clone, Debug, Default)]
pub(crate) struct Keys(Vec<Entry>);

impl Keys {
    /// The id of `key`, and how it compared with the nearest earlier one. A wording that cannot be
    /// told from an earlier key counts as that key, so that doubt never hides a second commit.
    pub(crate) fn identify(&mut self, key: Key) -> (KeyId, Likeness) {
        let distance = |entry: &Entry| {
            let is_taken = entry
                .alias
                .as_ref()
                .is_some_and(|alias| alias.likeness(&key) == Likeness::Different);
            (entry.key.likeness(&key), is_taken)
        };
        let latest_first = self.ids().rev().map(|id| (id, distance(&self.0[id.0])));
        match latest_first.min_by_key(|(_, distance)| *distance) {
            Some((id, (Likeness::Same, _))) => (id, Likeness::Same),
            Some((id, (Likeness::Unresolved, _))) => {
                self.0[id.0].alias = Some(key);
                (id, Likeness::Unresolved)
            }
            _ => (self.add(key), Likeness::Different),
        }
    }

    /// The id of a key that a scenario wants. Two that it words differently are never one.
    pub(crate) fn identify_wanted(&mut self, key: Key) -> KeyId {
        let likeness = |entry: &Entry| match entry.key.likeness(&key) {
            Likeness::Unresolved if entry.is_wanted => Likeness::Different,
            likeness => likeness,
        };
        let latest_first = self.ids().rev().map(|id| (id, likeness(&self.0[id.0])));
        let id = match latest_first.min_by_key(|(_, likeness)| *likeness) {
            Some((id, likeness)) if likeness != Likeness::Different => id,
            _ => self.add(key),
        };
        self.0[id.0].is_wanted = true;
        id
    }

    /// Adds `key` as one of its own, with no look at the others.
    pub(crate) fn add(&mut self, key: Key) -> KeyId {
        self.0.push(Entry {
            key,
            is_wanted: false,
            alias: None,
        });
        KeyId(self.0.len() - 1)
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = KeyId> + use<> {
        (0..self.0.len()).map(KeyId)
    }
}

impl std::ops::Index<KeyId> for Keys {
    type Output = Key;

    fn index(&self, id: KeyId) -> &Key {
        &self.0[id.0].key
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
                "next Friday 3pm|next Wednesday 3pm|2026-10-05T15:00|2026-09-30T16:00|the day after tomorrow at 3pm|tomorrow at noon",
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
            assert_eq!(
                key(json!({name: a})).likeness(&key(json!({name: b}))),
                expected,
                "{a} {b}"
            );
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
