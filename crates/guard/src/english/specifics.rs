//! The words that tell one request from another: times, numbers and days.

use super::words::{Words, among};

const NUMBERS: &str = "one two three four five six seven eight nine ten eleven twelve";
pub(crate) const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const RELATIVE_DAYS: &str = "today tonight tomorrow";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Time {
    /// From 0 to 11.
    hour: u32,
    minute: u32,
    /// Known for "3pm" and "15:00", not for "3:00".
    afternoon: Option<bool>,
}

impl Time {
    /// From midnight. "3:00" and "9:00" are both taken to be in the daytime.
    pub(crate) fn minutes(self) -> u32 {
        let is_afternoon = self.afternoon.unwrap_or(self.hour < 7);
        (self.hour + if is_afternoon { 12 } else { 0 }) * 60 + self.minute
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Specific {
    Time(Time),
    Number(u32),
    Day(String),
    /// The 25 of 2027-01-25.
    DayOfMonth(u32),
}

/// How two specifics compare, in rising order of likeness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Agreement {
    /// They are not of a kind to compare.
    Unrelated,
    Differs,
    Agrees,
}

impl Specific {
    pub(crate) fn compare(&self, other: &Self) -> Agreement {
        let same = match (self, other) {
            (Self::Time(a), Self::Time(b)) => {
                let same_half = match (a.afternoon, b.afternoon) {
                    (Some(a), Some(b)) => a == b,
                    _ => true,
                };
                a.hour == b.hour && a.minute == b.minute && same_half
            }
            (Self::Number(number), Self::Time(time)) | (Self::Time(time), Self::Number(number))
                if *number < 24 =>
            {
                number % 12 == time.hour && time.minute == 0
            }
            (Self::Number(a), Self::Number(b)) => a == b,
            (Self::Number(a), Self::DayOfMonth(b)) | (Self::DayOfMonth(a), Self::Number(b))
                if a == b =>
            {
                true
            }
            // Tomorrow may be Friday.
            (Self::Day(a), Self::Day(b)) if among(a, WEEKDAYS) == among(b, WEEKDAYS) => a == b,
            _ => return Agreement::Unrelated,
        };
        if same {
            Agreement::Agrees
        } else {
            Agreement::Differs
        }
    }

    pub(crate) fn is_day(&self) -> bool {
        matches!(self, Self::Day(_))
    }

    pub(crate) fn is_time(&self) -> bool {
        matches!(self, Self::Time(_))
    }
}

fn is_day(word: &str) -> bool {
    among(word, WEEKDAYS) || among(word, RELATIVE_DAYS)
}

/// Whether `word` is a specific, or a part of one.
pub(crate) fn is_specific(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
        || is_day(word)
        || among(word, NUMBERS)
        || among(word, "am pm oclock noon fifteen thirty")
}

pub(crate) fn read(words: &[String]) -> Vec<Specific> {
    let mut all = Vec::new();
    let mut at = 0;
    while at < words.len() {
        let head = before_colon(&words[at]);
        match number_at(words, at) {
            // The rest of an ISO date would pass for hours.
            Some(year) if year > 1900 && is_iso_date(words, at) => {
                at += 2;
                all.extend(words[at].parse().map(Specific::DayOfMonth));
            }
            Some(number) => {
                all.push(time_or_number(number, words, at));
                if among(words.word(at + 1), "thirty fifteen") {
                    at += 1;
                }
            }
            None if is_day(head) => all.push(Specific::Day(head.into())),
            None => {}
        }
        at += 1;
    }
    all
}

fn before_colon(word: &str) -> &str {
    word.split(':').next().unwrap_or(word)
}

fn number_at(words: &[String], at: usize) -> Option<u32> {
    let word = before_colon(&words[at]);
    if word == "noon" {
        return Some(12);
    }
    // "The later one" holds no number.
    if word == "one" && !among(words.word(at + 1), "am pm oclock thirty fifteen") {
        return None;
    }
    match NUMBERS.split(' ').position(|name| name == word) {
        Some(index) => Some(index as u32 + 1),
        None => word.parse().ok(),
    }
}

fn is_iso_date(words: &[String], at: usize) -> bool {
    let is_two_digits = |word: &str| word.len() == 2 && word.parse::<u8>().is_ok();
    before_colon(&words[at]).len() == 4
        && is_two_digits(words.word(at + 1))
        && is_two_digits(words.word(at + 2))
}

/// Reads the `number` at `at` with the words around it.
fn time_or_number(number: u32, words: &[String], at: usize) -> Specific {
    let minute = minute_of(words, at);
    let spoken_minute = among(words.word(at + 1), "thirty fifteen");
    let suffix = words.word(if spoken_minute { at + 2 } else { at + 1 });
    let is_noon = before_colon(&words[at]) == "noon";
    if number >= 24 || !(minute.is_some() || is_noon || among(suffix, "am pm oclock")) {
        return Specific::Number(number);
    }
    let afternoon = match suffix {
        "am" => Some(false),
        "pm" => Some(true),
        _ if number > 12 || is_noon => Some(true),
        _ if words[at].starts_with('0') => Some(false),
        _ => None,
    };
    Specific::Time(Time {
        hour: number % 12,
        minute: minute.unwrap_or(0),
        afternoon,
    })
}

/// The minutes of the hour at `at`: "three thirty", "half past three", "3:30".
fn minute_of(words: &[String], at: usize) -> Option<u32> {
    match (&words[..at], words.word(at + 1)) {
        (_, "thirty") => Some(30),
        (_, "fifteen") => Some(15),
        ([.., half, past], _) if half == "half" && past == "past" => Some(30),
        ([.., past], _) if past == "past" => Some(15),
        _ => words[at].split_once(':')?.1.get(..2)?.parse().ok(),
    }
}
