//! The words that tell one request from another: times, numbers and days.

use super::english::among;

const NUMBERS: [&str; 12] = [
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve",
];
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const RELATIVE_DAYS: &str = "today tonight tomorrow";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Specific {
    /// `afternoon` is known for "3pm" and "15:00", not for "3:00".
    Time {
        hour: u32,
        minute: u32,
        afternoon: Option<bool>,
    },
    Number(u32),
    Day(String),
}

impl Specific {
    /// Whether two name the same thing, or `None` if they are not of a kind to compare.
    pub(super) fn agrees(&self, other: &Self) -> Option<bool> {
        use Specific::{Day, Number, Time};
        match (self, other) {
            (
                Time {
                    hour,
                    minute,
                    afternoon,
                },
                Time {
                    hour: h,
                    minute: m,
                    afternoon: a,
                },
            ) => Some((hour, minute) == (h, m) && afternoon.zip(*a).is_none_or(|(x, y)| x == y)),
            (Number(n), Time { hour, minute, .. }) | (Time { hour, minute, .. }, Number(n)) => {
                (*n < 24).then_some((n % 12, 0) == (*hour, *minute))
            }
            (Number(a), Number(b)) => Some(a == b),
            // Tomorrow may be Friday.
            (Day(a), Day(b)) => (among(a, WEEKDAYS) == among(b, WEEKDAYS)).then_some(a == b),
            _ => None,
        }
    }
}

pub(super) fn is_specific(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
        || NUMBERS.contains(&word)
        || [WEEKDAYS, RELATIVE_DAYS, "am pm oclock noon fifteen thirty"]
            .iter()
            .any(|list| among(word, list))
}

pub(super) fn read(words: &[String]) -> Vec<Specific> {
    let word = |at: usize| words.get(at).map_or("", String::as_str);
    let mut all = Vec::new();
    let mut at = 0;
    while at < words.len() {
        let (head, tail) = word(at).split_once(':').unwrap_or((word(at), ""));
        let spoken = NUMBERS
            .iter()
            .position(|name| *name == head)
            .map(|n| n as u32 + 1);
        // "The later one" holds no number.
        let spoken =
            spoken.filter(|n| *n > 1 || among(word(at + 1), "am pm oclock thirty fifteen"));
        let half_past = at > 0 && word(at - 1) == "past";
        at += 1;
        let Some(number) = spoken
            .or(head.parse().ok())
            .or((head == "noon").then_some(12))
        else {
            all.extend(
                (among(head, WEEKDAYS) || among(head, RELATIVE_DAYS))
                    .then(|| Specific::Day(head.into())),
            );
            continue;
        };
        if number > 1900
            && head.len() == 4
            && [at, at + 1]
                .iter()
                .all(|at| word(*at).len() == 2 && word(*at).parse::<u8>().is_ok())
        {
            // The rest of an ISO date would pass for hours.
            at += 2;
            continue;
        }
        let minute = match word(at) {
            "thirty" => Some(30),
            "fifteen" => Some(15),
            _ if half_past => Some(if at >= 3 && word(at - 3) == "half" {
                30
            } else {
                15
            }),
            _ => tail.get(..2).and_then(|digits| digits.parse().ok()),
        };
        at += usize::from(among(word(at), "thirty fifteen"));
        let afternoon = among(word(at), "am pm")
            .then(|| word(at) == "pm")
            .or((number > 12 || head == "noon").then_some(true));
        let is_time =
            number < 24 && (minute.is_some() || among(word(at), "am pm oclock") || head == "noon");
        all.push(if is_time {
            Specific::Time {
                hour: number % 12,
                minute: minute.unwrap_or(0),
                afternoon,
            }
        } else {
            Specific::Number(number)
        });
    }
    all
}
