//! Whether two values of an argument mean the same.
//!
//! A model that calls again may reword a time. Anything else that differs is another request.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Date;
use crate::english::specifics::{self, Specific, WEEKDAYS, is_specific};
use crate::english::words::{among, clauses};

const MONTHS: &str =
    "january february march april may june july august september october november december";
/// These add nothing to a time.
const FILLERS: &str = "at on the for of t z half quarter past st nd rd th slot";
/// In bytes. A longer value is kept only as a digest.
const LONGEST: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Wording {
    /// An id or a code exactly, or else words without their case and punctuation.
    Text(String),
    Digest(u64),
    Occasion(Occasion),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Occasion {
    days: Vec<Day>,
    /// Minutes from midnight.
    times: Vec<u32>,
    /// Its other words and numbers, such as "next".
    rest: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
enum Day {
    Date(Date),
    /// A word whose date is not known.
    Named(String),
}

impl Wording {
    pub(super) fn of(text: &str, today: Option<Date>) -> Self {
        let text = text.trim();
        if text.len() > LONGEST {
            let mut digest = DefaultHasher::new();
            plain(text).hash(&mut digest);
            return Self::Digest(digest.finish());
        }
        if is_a_code(text) {
            return Self::Text(text.to_owned());
        }
        let occasion = Occasion::of(text, today);
        if occasion.days.is_empty() && occasion.times.is_empty() {
            Self::Text(plain(text))
        } else {
            Self::Occasion(occasion)
        }
    }

    /// "3pm" may mean "tomorrow 3pm". To run both would book twice.
    pub(super) fn may_mean(&self, other: &Self) -> bool {
        let (Self::Occasion(a), Self::Occasion(b)) = (self, other) else {
            return self == other;
        };
        let same_day = a.days == b.days || a.days.is_empty() || b.days.is_empty();
        same_day && a.times == b.times && a.rest == b.rest
    }

    /// Whether it is one of the ids or words in `text`.
    pub(super) fn is_among(&self, text: &str) -> bool {
        let Self::Text(own) = self else { return false };
        let mut parts = text.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
        parts.any(|part| part.eq_ignore_ascii_case(own))
    }
}

/// One word that is no time or day: `fri-1100`, `A7`, `50.5`, `ann@example.com`.
fn is_a_code(text: &str) -> bool {
    let is_of_a_clock = |c: char| c.is_ascii_digit() || ":.apmAPM".contains(c);
    let is_a_time = text.starts_with(|c: char| c.is_ascii_digit())
        && text.contains([':', 'm', 'M'])
        && text.chars().all(is_of_a_clock);
    let is_a_word = text.chars().all(char::is_alphabetic);
    !text.contains(' ') && !is_a_word && !is_a_time && Date::parse(text).is_none()
}

fn plain(text: &str) -> String {
    let words = text.split_whitespace();
    let bare: Vec<&str> = words
        .map(|word| word.trim_end_matches(['.', ',', '!', '?']))
        .collect();
    bare.join(" ").to_lowercase()
}

impl Occasion {
    fn of(text: &str, today: Option<Date>) -> Self {
        let mut occasion = Self::default();
        let mut undated = String::new();
        for word in text.split_whitespace() {
            let date = Date::parse(word);
            occasion.days.extend(date.map(Day::Date));
            undated += if date.is_some() { &word[10..] } else { word };
            undated.push(' ');
        }
        let mut words = clauses(&undated).concat();
        if let Some(date) = today.and_then(|today| take_month_and_day(&mut words, today)) {
            occasion.days.push(Day::Date(date));
        }
        for specific in specifics::read(&words) {
            match specific {
                Specific::Time(time) => occasion.times.push(time.minutes()),
                Specific::Day(name) => occasion.days.push(Day::named(name, today)),
                Specific::Number(number) | Specific::DayOfMonth(number) => {
                    occasion.rest.push(number.to_string())
                }
            }
        }
        words.retain(|word| !is_specific(word) && !among(word, FILLERS));
        occasion.rest.append(&mut words);
        occasion.days.dedup();
        occasion
    }
}

/// Removes "January 5th" or "5th of January" from `words`, and returns its date.
fn take_month_and_day(words: &mut Vec<String>, today: Date) -> Option<Date> {
    words.retain(|word| !among(word, "of the st nd rd th"));
    let at = words.iter().position(|word| among(word, MONTHS))?;
    let month = MONTHS.split(' ').position(|name| name == words[at])? as u8 + 1;
    let is_an_hour = |at: usize| words.get(at + 1).is_some_and(|next| among(next, "am pm"));
    let (day_at, day) = [at + 1, at.wrapping_sub(1)].into_iter().find_map(|at| {
        let day: u8 = words.get(at)?.parse().ok()?;
        (!is_an_hour(at)).then_some((at, day))
    })?;
    let date = today.upcoming(month, day)?;
    words.drain(at.min(day_at)..=at.max(day_at));
    Some(date)
}

impl Day {
    fn named(name: String, today: Option<Date>) -> Self {
        let Some(today) = today else {
            return Self::Named(name);
        };
        let ahead = match WEEKDAYS.split(' ').position(|weekday| weekday == name) {
            // On a Friday, "Friday" may be today or in a week.
            Some(weekday) if weekday == today.weekday() => return Self::Named(name),
            Some(weekday) => (weekday + 7 - today.weekday()) % 7,
            None => usize::from(name == "tomorrow"),
        };
        Self::Date((0..ahead).fold(today, |date, _| date.next()))
    }
}
