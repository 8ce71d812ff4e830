//! Days and times of day, read from the ways in which people and models write them.

use std::fmt;
use std::ops::Range;

use jiff::ToSpan;
use jiff::civil::Date;

use super::Likeness;
use super::words::{WordSlice, is_alphanumeric, normalise, tokens};
use crate::text::among;

const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const RELATIVE_DAYS: &str = "today tonight tomorrow";
const MONTHS: &str =
    "january february march april may june july august september october november december";
const HOURS: &str = "one two three four five six seven eight nine ten eleven twelve";
const PARTS_OF_DAY: &str = "morning afternoon evening night";
const ORDINAL_ENDINGS: &str = "st nd rd th";
const MARKS: &str = ": - / .";
const FILLER: &str =
    "the at on for of in a this slot appointment o clock oclock t z utc st nd rd th s : - / .";
const HALF_DAY: u32 = 12 * 60;
/// Nobody calls today or tomorrow "next Friday".
const NEVER_CALLED_NEXT: i8 = 1;
const MOST_TIMES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TimeOfDay {
    minutes: u32,
    /// False for "at 3", which may be morning or afternoon.
    pub(crate) certain: bool,
}

impl TimeOfDay {
    pub(super) fn likeness(self, other: Self) -> Likeness {
        let same_on_a_dial = self.minutes % HALF_DAY == other.minutes % HALF_DAY;
        if self == other {
            Likeness::Same
        } else if same_on_a_dial && !(self.certain && other.certain) {
            Likeness::Unresolved
        } else {
            Likeness::Different
        }
    }
}

impl fmt::Display for TimeOfDay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hour = (self.minutes / 60 + 11) % 12 + 1;
        let minute = self.minutes % 60;
        let half = if self.minutes < HALF_DAY { "am" } else { "pm" };
        match (self.certain, minute) {
            (true, 0) => write!(f, "{hour}{half}"),
            (true, _) => write!(f, "{hour}:{minute:02}{half}"),
            (false, _) => write!(f, "{hour}:{minute:02}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Day {
    On(Date),
    /// Days from a today that is not known.
    In(i8),
    /// From 0 for Monday, where today is not known.
    Weekday(i8),
    /// "Next Friday": this date, or the one a week on.
    OnOrAWeekAfter(Date),
    /// The same, where today is not known.
    NextWeekday(i8),
    /// Not within the coming year: the model is not told the date, and has made one up.
    Invented(Date),
}

impl Day {
    fn likeness(self, other: Self) -> Likeness {
        if std::mem::discriminant(&self) == std::mem::discriminant(&other) {
            Likeness::exact(self, other)
        } else if self.rules_out(other) || other.rules_out(self) {
            Likeness::Different
        } else {
            Likeness::Unresolved
        }
    }

    fn rules_out(self, other: Self) -> bool {
        match (self, other) {
            (Self::OnOrAWeekAfter(first), Self::On(date)) => {
                ![first, first.saturating_add(1.week())].contains(&date)
            }
            (Self::NextWeekday(own), Self::Weekday(day)) => own != day,
            (Self::NextWeekday(_), Self::In(ahead)) => ahead <= NEVER_CALLED_NEXT,
            _ => false,
        }
    }
}

/// An argument that may name a day, a time, or both.
#[derive(Clone, Debug)]
pub(super) struct When {
    day: Option<Day>,
    /// The word for its day, if it has one: "friday".
    day_word: Option<String>,
    pub(super) time: Option<TimeOfDay>,
    /// The words that are neither.
    rest: Vec<String>,
}

impl When {
    pub(super) fn read(text: &str, today: Option<Date>) -> Self {
        let mut words = pieces(text);
        let day_word = day_in(&words).cloned();
        let day = take_date(&mut words, today)
            .or_else(|| take_relative_day(&mut words, today))
            .or_else(|| take_weekday(&mut words, today));
        let time = take_time(&mut words, Bare::No).or_else(|| take_time(&mut words, Bare::Yes));
        words.retain(|word| !among(word, FILLER));
        if time.is_some() {
            words.retain(|word| !among(word, PARTS_OF_DAY));
        }
        if day.is_some() {
            words.retain(|word| weekday(word).is_none() && word != "tomorrow");
        }
        if day.is_some() && time.is_some() {
            // What is left of an ISO time is its seconds and its offset.
            words.retain(|word| number(word).is_none());
        }
        Self {
            day,
            day_word,
            time,
            rest: words,
        }
    }

    /// Whether it is a day or a time beyond doubt, and nothing else.
    pub(super) fn is_explicit(&self) -> bool {
        (self.day.is_some() || self.time.is_some_and(|time| time.certain)) && self.rest.is_empty()
    }

    pub(super) fn has_a_day_or_time(&self) -> bool {
        self.day.is_some() || self.time.is_some()
    }

    pub(super) fn is_on_a_day_in(&self, words: &[String]) -> bool {
        self.day_word
            .as_ref()
            .is_some_and(|day| words.contains(day))
    }

    pub(super) fn likeness(&self, other: &Self) -> Likeness {
        let day = Likeness::of(self.day, other.day, Day::likeness);
        let time = Likeness::of(self.time, other.time, TimeOfDay::likeness);
        let rest = if self.rest == other.rest {
            Likeness::Same
        } else {
            Likeness::Unresolved
        };
        day.max(time).max(rest)
    }
}

/// The times of day that a sentence names, in order.
pub(crate) fn times_in(text: &str) -> Vec<TimeOfDay> {
    let mut words = pieces(text);
    take_date(&mut words, None);
    let mut times = Vec::new();
    while times.len() < MOST_TIMES
        && let Some(time) = take_time(&mut words, Bare::No)
    {
        times.push(time);
    }
    times
}

/// The first of `words` that names a day: "tomorrow", "friday".
pub(crate) fn day_in(words: &[String]) -> Option<&String> {
    words
        .iter()
        .find(|word| among(word, WEEKDAYS) || among(word, RELATIVE_DAYS))
}

/// Letters, digits, and the marks that dates and times are written with.
fn pieces(text: &str) -> Vec<String> {
    let text = normalise(text);
    let kept = tokens(&text)
        .into_iter()
        .filter(|token| is_alphanumeric(token) || among(token, MARKS));
    kept.map(String::from).collect()
}

fn number(word: &str) -> Option<u32> {
    word.parse().ok()
}

/// The place in `names` of the one that `word` spells or shortens.
fn abbreviation(word: &str, names: &str) -> Option<u32> {
    if word.len() < 3 {
        return None;
    }
    Some(names.split(' ').position(|name| name.starts_with(word))? as u32)
}

pub(super) fn is_month(word: &str) -> bool {
    among(word, MONTHS)
}

fn weekday(word: &str) -> Option<i8> {
    Some(abbreviation(word, WEEKDAYS)? as i8)
}

/// A date as it was written, and the words that it takes up.
struct WrittenDate {
    span: Range<usize>,
    year: Option<u32>,
    month: u32,
    day: u32,
}

impl WrittenDate {
    /// "2027-01-05", "5th of January" or "January 5 2027", beginning at word `at`.
    fn at(words: &[String], at: usize) -> Option<Self> {
        let separator = words.word(at + 1);
        if words[at].len() == 4 && among(separator, "- /") && words.word(at + 3) == separator {
            return Some(Self {
                span: at..at + 5,
                year: Some(number(&words[at])?),
                month: number(words.word(at + 2))?,
                day: number(words.word(at + 4))?,
            });
        }
        let (month_at, day, end) = match number(&words[at]) {
            Some(day) => {
                let month_at = skip(words, skip(words, at + 1, ORDINAL_ENDINGS), "of");
                (month_at, day, month_at + 1)
            }
            // "May 3pm" names no day.
            None if among(words.word(at + 2), "am pm :") => return None,
            None => (
                at,
                number(words.word(at + 1))?,
                skip(words, at + 2, ORDINAL_ENDINGS),
            ),
        };
        let month = abbreviation(words.word(month_at), MONTHS)? + 1;
        let year = number(words.word(end)).filter(|year| *year > 1900);
        let end = if year.is_some() { end + 1 } else { end };
        Some(Self {
            span: at..end,
            year,
            month,
            day,
        })
    }

    fn in_year(&self, year: i16) -> Option<Date> {
        Date::new(year, self.month.try_into().ok()?, self.day.try_into().ok()?).ok()
    }

    /// With no year, the next such date.
    fn resolve(&self, today: Option<Date>) -> Option<Date> {
        const A_LEAP_YEAR: i16 = 2000;
        match (self.year, today) {
            (Some(year), _) => self.in_year(year.try_into().ok()?),
            (None, Some(today)) => match self.in_year(today.year()) {
                Some(date) if date >= today => Some(date),
                _ => self.in_year(today.year() + 1),
            },
            (None, None) => self.in_year(A_LEAP_YEAR),
        }
    }
}

/// The first word from `at` on that is not in `list`.
fn skip(words: &[String], mut at: usize, list: &str) -> usize {
    while among(words.word(at), list) {
        at += 1;
    }
    at
}

fn take_date(words: &mut Vec<String>, today: Option<Date>) -> Option<Day> {
    let written = (0..words.len()).find_map(|at| WrittenDate::at(words, at))?;
    let date = written.resolve(today)?;
    words.drain(written.span);
    match today {
        Some(today) if date < today || date >= today.saturating_add(1.year()) => {
            Some(Day::Invented(date))
        }
        _ => Some(Day::On(date)),
    }
}

fn take_relative_day(words: &mut Vec<String>, today: Option<Date>) -> Option<Day> {
    let at = words.find(RELATIVE_DAYS)?;
    let mut ahead = if words.remove(at) == "tomorrow" { 1 } else { 0 };
    if at >= 2 && words[at - 2..at] == ["day", "after"] {
        words.drain(at - 2..at);
        ahead += 1;
    }
    Some(match today {
        Some(today) => Day::On(today.saturating_add(ahead.days())),
        None => Day::In(ahead),
    })
}

fn take_weekday(words: &mut Vec<String>, today: Option<Date>) -> Option<Day> {
    let at = words.iter().position(|word| weekday(word).is_some())?;
    let is_next = at > 0 && words[at - 1] == "next";
    // As in "Friday of next week", which we do not work out.
    if words.has("next") && !is_next {
        return None;
    }
    let day = weekday(&words.remove(at))?;
    if is_next {
        words.remove(at - 1);
    }
    let Some(today) = today else {
        return Some(if is_next {
            Day::NextWeekday(day)
        } else {
            Day::Weekday(day)
        });
    };
    let ahead = (day - today.weekday().to_monday_zero_offset()).rem_euclid(7);
    let coming = today.saturating_add(ahead.days());
    Some(match is_next {
        false => Day::On(coming),
        true if ahead <= NEVER_CALLED_NEXT => Day::On(coming.saturating_add(1.week())),
        true => Day::OnOrAWeekAfter(coming),
    })
}

/// Whether a number with no mark of being a time counts as one.
#[derive(Clone, Copy, PartialEq)]
enum Bare {
    Yes,
    No,
}

/// Removes the first time of day.
fn take_time(words: &mut Vec<String>, bare: Bare) -> Option<TimeOfDay> {
    let (span, time) = (0..words.len()).find_map(|at| time_at(words, at, bare))?;
    words.drain(span);
    Some(time)
}

/// The time whose hour is word `at`, and the words that it takes up.
fn time_at(words: &[String], at: usize, bare: Bare) -> Option<(Range<usize>, TimeOfDay)> {
    if let Some(half) = ["midnight", "noon"].iter().position(|it| *it == words[at]) {
        let (minutes, certain) = (half as u32 * HALF_DAY, true);
        return Some((at..at + 1, TimeOfDay { minutes, certain }));
    }
    let hour = hour(&words[at])?;
    let (mut span, minute) = minute_of(words, at);
    if words.word(span.end) == ":" && words.word(span.end + 1) == "00" {
        span.end += 2;
    }
    let has_colon = words.word(at + 1) == ":" && span.end > at + 1;
    let suffix = words.word(span.end);
    if minute >= 60 || !(bare == Bare::Yes || has_colon || among(suffix, "am pm o oclock")) {
        return None;
    }
    let afternoon = if among(suffix, "am pm") {
        span.end += 1;
        Some(suffix == "pm")
    } else {
        words
            .find(PARTS_OF_DAY)
            .map(|part| words[part] != "morning")
    };
    let is_24_hour = has_colon && (hour > 12 || words[at].starts_with('0'));
    let hour = match afternoon {
        Some(true) if hour <= 12 => hour % 12 + 12,
        Some(false) if hour <= 12 => hour % 12,
        _ => hour,
    };
    let (minutes, certain) = (hour * 60 + minute, afternoon.is_some() || is_24_hour);
    Some((span, TimeOfDay { minutes, certain }))
}

fn hour(word: &str) -> Option<u32> {
    match HOURS.split(' ').position(|name| name == word) {
        Some(index) => Some(index as u32 + 1),
        None => number(word).filter(|hour| *hour < 24),
    }
}

/// The minutes that go with the hour at `at`, and the words of both.
fn minute_of(words: &[String], at: usize) -> (Range<usize>, u32) {
    let (next, after) = (words.word(at + 1), words.word(at + 2));
    if among(next, ": .")
        && after.len() == 2
        && let Some(minute) = number(after)
    {
        return (at..at + 3, minute);
    }
    match (&words[..at], next, after) {
        (_, "fifteen", _) => (at..at + 2, 15),
        (_, "thirty", _) => (at..at + 2, 30),
        (_, "forty", "five") => (at..at + 3, 45),
        ([.., part, past], ..) if past == "past" => {
            (at - 2..at + 1, if part == "half" { 30 } else { 15 })
        }
        _ => (at..at + 1, 0),
    }
}
