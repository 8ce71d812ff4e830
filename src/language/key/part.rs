//! One argument of a key: a time, a number, a code or text, and when two are alike.

use jiff::civil::Date;
use serde_json::Value;

use super::spell;
use crate::language::Likeness;
use crate::language::time::When;
use crate::language::words::{WordSlice, is_alphanumeric, letters, name_words, normalise, tokens};
use crate::text::among;

/// One argument, as it is compared.
#[derive(Clone, Debug)]
pub(super) enum Part {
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
    pub(super) fn read(name: &str, value: &Value, today: Option<Date>) -> Self {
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
    pub(super) fn read_each(name: &str, value: &Value, today: Option<Date>, all: &mut Vec<Self>) {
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

    pub(super) fn likeness(&self, other: &Self) -> Likeness {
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
    pub(super) fn spoken(&self) -> Option<String> {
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
