//! A range of times is one slot, and not two.

use crate::language::time::times_in;
use crate::language::words::{WordSlice, normalise, tokens};
use crate::text::among;

const HOURS: &str = "one two three four five six seven eight nine ten eleven twelve noon";
const LINKS: &str = " to | until | till | through |between |-|–|—";
const CHANGING: &str = "moved changed switched rescheduled pushed shifted rebooked moving changing";

/// `sentence`, with each range put as its first hour on the dial. That finds a key at the start of
/// the range, and is too unsure to rule out any other.
pub(super) fn without_ranges(sentence: &str) -> String {
    let text = normalise(sentence);
    if !LINKS.split('|').any(|link| text.contains(link)) {
        return text;
    }
    let tokens: Vec<String> = tokens(&text).into_iter().map(String::from).collect();
    let mut kept = String::new();
    let mut at = 0;
    while at < tokens.len() {
        let Some(range) = Range::at(&tokens, at) else {
            kept += &tokens[at];
            at += 1;
            continue;
        };
        // "Moved from 3pm to 4pm" is about the second.
        if tokens.has(CHANGING) {
            kept += &tokens[range.second..range.end].concat();
        } else {
            kept += &tokens[at..range.first_clock_end].concat();
            kept += " o'clock";
        }
        at = range.end;
    }
    kept
}

/// Places among the tokens.
struct Range {
    /// Of "3:30", without its "pm".
    first_clock_end: usize,
    second: usize,
    end: usize,
}

impl Range {
    fn at(tokens: &[String], at: usize) -> Option<Self> {
        let (first_clock_end, first_end) = time_at(tokens, at)?;
        let before = tokens[..at]
            .iter()
            .rfind(|token| *token != " ")
            .map_or("", String::as_str);
        let link = after_space(tokens, first_end);
        let is_link = among(tokens.word(link), "to until till through - – —")
            || (tokens.word(link) == "and" && before == "between");
        // "Ten to four" is one time, and 10-05 may be part of a date.
        let is_one_thing = among(before, "- / :")
            || (among(&tokens[at], "five ten") && !among(before, "from between"));
        if !is_link || is_one_thing {
            return None;
        }
        let second = after_space(tokens, link + 1);
        let (_, end) = time_at(tokens, second)?;
        let names_a_time = !times_in(&tokens[at..end].concat()).is_empty();
        names_a_time.then_some(Self {
            first_clock_end,
            second,
            end,
        })
    }
}

fn after_space(tokens: &[String], at: usize) -> usize {
    at + usize::from(tokens.word(at) == " ")
}

/// Where the time at `at` ends, without its "pm" and with it.
fn time_at(tokens: &[String], at: usize) -> Option<(usize, usize)> {
    let hour = tokens.word(at);
    if !among(hour, HOURS) && !hour.parse().is_ok_and(|hour: u8| hour < 24) {
        return None;
    }
    let has_minutes = tokens.word(at + 1) == ":" && tokens.word(at + 2).len() == 2;
    let clock_end = if has_minutes { at + 3 } else { at + 1 };
    let suffix = after_space(tokens, clock_end);
    let has_suffix = among(tokens.word(suffix), "am pm");
    Some((clock_end, if has_suffix { suffix + 1 } else { clock_end }))
}
