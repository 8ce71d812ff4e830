//! Days and times of day, read from the ways in which models write them.

use jiff::ToSpan;
use jiff::civil::Date;

use super::key::Likeness;
use crate::text::among;

const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const HOURS: [&str; 12] = [
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve",
];
const FILLER: &str =
    "the at on for of in a this slot appointment o clock oclock t z utc st nd rd th s : - / .";
const HALF_DAY: u32 = 12 * 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TimeOfDay {
    minutes: u32,
    /// False for "at 3", which may be morning or afternoon.
    pub(crate) certain: bool,
}

impl TimeOfDay {
    pub(super) fn likeness(self, other: Self) -> Likeness {
        if self == other {
            Likeness::Same
        } else if !(self.certain && other.certain)
            && self.minutes % HALF_DAY == other.minutes % HALF_DAY
        {
            Likeness::Unresolved
        } else {
            Likeness::Different
        }
    }
}

impl std::fmt::Display for TimeOfDay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", (self.minutes / 60 + 11) % 12 + 1)?;
        if !self.minutes.is_multiple_of(60) || !self.certain {
            write!(f, ":{:02}", self.minutes % 60)?;
        }
        f.write_str(match (self.certain, self.minutes < HALF_DAY) {
            (false, _) => "",
            (true, true) => "am",
            (true, false) => "pm",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Day {
    On(Date),
    /// Days from a today that is not known.
    In(i8),
    Weekday(usize),
    /// Not within the coming year: the model is not told the date, and has made one up.
    Invented(Date),
}

#[derive(Clone, Debug)]
pub(super) struct When {
    day: Option<Day>,
    pub(super) time: Option<TimeOfDay>,
    rest: Vec<String>,
}

impl When {
    pub(super) fn read(text: &str, today: Option<Date>) -> Self {
        let mut words = split(text);
        let day = take_date(&mut words, today).or_else(|| take_named_day(&mut words, today));
        let time = take_time(&mut words, true);
        words.retain(|word| !among(word, FILLER));
        if day.is_some() {
            words.retain(|word| weekday(word).is_none() && word != "tomorrow");
        }
        if time.is_some() {
            // What is left of an ISO time is its seconds and its offset.
            words.retain(|word| number(word).is_none() || day.is_none());
        }
        Self {
            day,
            time,
            rest: words,
        }
    }

    /// Whether it is a day or a time beyond doubt, and nothing else.
    pub(super) fn is_explicit(&self) -> bool {
        (self.day.is_some() || self.time.is_some_and(|time| time.certain)) && self.rest.is_empty()
    }

    pub(super) fn likeness(&self, other: &Self) -> Likeness {
        let day = Likeness::of(self.day, other.day, |a, b| {
            if std::mem::discriminant(&a) == std::mem::discriminant(&b) {
                Likeness::exact(a, b)
            } else {
                Likeness::Unresolved
            }
        });
        let rest = if self.rest == other.rest {
            Likeness::Same
        } else {
            Likeness::Unresolved
        };
        day.max(Likeness::of(self.time, other.time, TimeOfDay::likeness))
            .max(rest)
    }
}

/// The times of day that a sentence names, in order.
pub(crate) fn times_in(text: &str) -> Vec<TimeOfDay> {
    let mut words = split(text);
    take_date(&mut words, None);
    std::iter::from_fn(|| take_time(&mut words, false))
        .take(16)
        .collect()
}

/// Runs of letters, runs of digits, and the marks that dates and times are written with.
fn split(text: &str) -> Vec<String> {
    let text = text
        .to_lowercase()
        .replace("p.m", "pm")
        .replace("a.m", "am");
    let mut words: Vec<String> = Vec::new();
    let mut last = ' ';
    for c in text.chars() {
        let joins = (c.is_alphabetic() && last.is_alphabetic())
            || (c.is_ascii_digit() && last.is_ascii_digit());
        match words.last_mut() {
            Some(word) if joins => word.push(c),
            _ if c.is_alphanumeric() || ":-/.".contains(c) => words.push(c.into()),
            _ => {}
        }
        last = c;
    }
    words
}

fn number(word: &str) -> Option<u32> {
    word.parse().ok()
}

fn weekday(word: &str) -> Option<usize> {
    WEEKDAYS
        .iter()
        .position(|day| word.len() >= 3 && day.starts_with(word))
}

fn take_date(words: &mut Vec<String>, today: Option<Date>) -> Option<Day> {
    let word = |at: usize| words.get(at).map_or("", String::as_str);
    let month = |at| {
        MONTHS
            .iter()
            .position(|m| word(at).len() >= 3 && m.starts_with(word(at)))
    };
    let skip = |at: usize, fillers| (at..).find(|&at| !among(word(at), fillers)).unwrap_or(at);
    let (range, year, month, day) = (0..words.len()).find_map(|at| {
        let first = number(word(at));
        if word(at).len() == 4 && among(word(at + 1), "- /") && word(at + 3) == word(at + 1) {
            return Some((
                at..at + 5,
                Some(first?),
                number(word(at + 2))?,
                number(word(at + 4))?,
            ));
        }
        let (month, day, end) = match first {
            Some(day) => {
                let at = skip(at + 1, "st nd rd th of");
                (month(at)?, day, at + 1)
            }
            None if among(word(at + 2), "am pm :") => return None,
            None => (
                month(at)?,
                number(word(at + 1))?,
                skip(at + 2, "st nd rd th"),
            ),
        };
        let year = number(word(end)).filter(|year| *year > 1900);
        Some((
            at..end + usize::from(year.is_some()),
            year,
            month as u32 + 1,
            day,
        ))
    })?;
    let date = |year: i16| Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok();
    let date = match (year, today) {
        (Some(year), _) => date(year.try_into().ok()?)?,
        (None, Some(today)) => date(today.year())
            .filter(|d| *d >= today)
            .or_else(|| date(today.year() + 1))?,
        (None, None) => date(2000)?,
    };
    words.drain(range);
    let coming = |today: Date| (today..today.saturating_add(1.year())).contains(&date);
    Some(if today.is_none_or(coming) {
        Day::On(date)
    } else {
        Day::Invented(date)
    })
}

fn take_named_day(words: &mut Vec<String>, today: Option<Date>) -> Option<Day> {
    let relative = |word: &String| among(word, "today tonight tomorrow");
    let Some(at) = words.iter().position(relative) else {
        // "Next Friday" is either of two days.
        let at = words.iter().position(|word| weekday(word).is_some())?;
        let day = weekday(&words[at]).filter(|_| !words.iter().any(|word| word == "next"))?;
        words.remove(at);
        let coming = |today: Date| {
            let ahead = (day as i8 - today.weekday().to_monday_zero_offset()).rem_euclid(7);
            Day::On(today.saturating_add(ahead.days()))
        };
        return Some(today.map_or(Day::Weekday(day), coming));
    };
    let mut ahead = i8::from(words.remove(at) == "tomorrow");
    if at >= 2 && words[at - 2..at] == ["day", "after"] {
        words.drain(at - 2..at);
        ahead += 1;
    }
    Some(today.map_or(Day::In(ahead), |today| {
        Day::On(today.saturating_add(ahead.days()))
    }))
}

/// Removes the first time of day. A number with no mark of being one counts only where `bare`.
fn take_time(words: &mut Vec<String>, bare: bool) -> Option<TimeOfDay> {
    let word = |at: usize| words.get(at).map_or("", String::as_str);
    let part_of_day = words
        .iter()
        .position(|word| among(word, "morning afternoon evening night"));
    let read = |at: usize, bare: bool| {
        if let Some(hour) = ["midnight", "noon"]
            .iter()
            .position(|name| *name == word(at))
        {
            return Some((
                at..at + 1,
                TimeOfDay {
                    minutes: hour as u32 * HALF_DAY,
                    certain: true,
                },
            ));
        }
        let spoken = HOURS
            .iter()
            .position(|hour| *hour == word(at))
            .map(|n| n as u32 + 1);
        let hour = spoken.or(number(word(at)).filter(|hour| *hour < 24))?;
        let (start, minute, mut end) = match (word(at + 1), word(at + 2)) {
            (":" | ".", digits) if digits.len() == 2 && number(digits).is_some() => {
                (at, number(digits)?, at + 3)
            }
            ("fifteen", _) => (at, 15, at + 2),
            ("thirty", _) => (at, 30, at + 2),
            ("forty", "five") => (at, 45, at + 3),
            _ if at >= 2 && word(at - 1) == "past" => {
                (at - 2, if word(at - 2) == "half" { 30 } else { 15 }, at + 1)
            }
            _ => (at, 0, at + 1),
        };
        if word(end) == ":" && word(end + 1) == "00" {
            end += 2;
        }
        let marked = word(at + 1) == ":" && end > at + 1;
        let afternoon = match word(end) {
            "am" | "pm" => Some(word(end) == "pm"),
            "o" | "oclock" => None,
            _ if bare || marked => None,
            _ => return None,
        };
        end += usize::from(afternoon.is_some());
        let afternoon = afternoon.or(part_of_day.map(|at| word(at) != "morning"));
        let hour24 = afternoon
            .filter(|_| hour <= 12)
            .map_or(hour, |pm| hour % 12 + if pm { 12 } else { 0 });
        let certain = afternoon.is_some() || (marked && (hour > 12 || word(at).starts_with('0')));
        (minute < 60).then_some((
            start..end,
            TimeOfDay {
                minutes: hour24 * 60 + minute,
                certain,
            },
        ))
    };
    let first = |bare| (0..words.len()).find_map(|at| read(at, bare));
    let (range, time) = first(false).or_else(|| first(bare))?;
    words.drain(range);
    if bare {
        words.retain(|word| !among(word, "morning afternoon evening night"));
    }
    Some(time)
}
