//! Plausible values, by what an argument is called. Each variant has its own.

use jiff::ToSpan;
use jiff::civil::{Date, DateTime};

use crate::language::key::{Args, values_of};
use crate::language::time::times_in;
use crate::language::words::{WordSlice, name_words};
use crate::text::among;

/// These two counts share no factor, so that every pair of them comes up.
pub(super) const DAYS: usize = 40;
pub(super) const HOURS: [i8; 7] = [15, 16, 10, 11, 14, 9, 13];
const WEEKDAYS: &str = "Tuesday Wednesday Thursday Monday Friday";
const NAMES: &str = "Ada Ben Cleo Dev Elif Finn Gita Hugo Iris Jon Kira Leo Mona Nils Opal Piet Rosa Sami Tess Uma Vera Wim Yara";
const SURNAMES: &str =
    "Abbot Brook Castle Dale Ember Frost Grove Heath Irons Jasper Knight Lowe Marsh";
const CITIES: &str =
    "Lisbon Oslo Dublin Vienna Madrid Prague Boston Denver Seattle Chicago Toronto";
const WORDS: &str = "amber birch cedar delta elder fern grove hazel ivory jade kelp linen maple nutmeg olive pearl \
    quartz reed sage thyme umber violet willow";
const AREA_CODES: &str = "202 212 312 415 617";

/// How a description writes a form, with a digit for each `0`, and that form. The longest is first.
const FORMS: [(&str, &str); 14] = [
    ("YYYY-MM-DDTHH:MM:SSZ", "%Y-%m-%dT%H:%M:00Z"),
    ("YYYY-MM-DDTHH:MM:SS+", "%Y-%m-%dT%H:%M:00+00:00"),
    ("YYYY-MM-DDTHH:MM:SS-", "%Y-%m-%dT%H:%M:00+00:00"),
    ("YYYY-MM-DDTHH:MM:SS", "%Y-%m-%dT%H:%M:00"),
    ("YYYY-MM-DDTHH:MM", "%Y-%m-%dT%H:%M"),
    ("YYYY-MM-DD HH:MM:SS", "%Y-%m-%d %H:%M:00"),
    ("YYYY-MM-DD HH:MM", "%Y-%m-%d %H:%M"),
    ("YYYY-MM-DD", "%Y-%m-%d"),
    ("MM/DD/YYYY", "%m/%d/%Y"),
    ("DD/MM/YYYY", "%d/%m/%Y"),
    ("DD-MM-YYYY", "%d-%m-%Y"),
    ("DD.MM.YYYY", "%d.%m.%Y"),
    ("HH:MM:SS", "%H:%M:00"),
    ("HH:MM", "%H:%M"),
];

#[derive(Clone, Copy)]
pub(super) struct Variant {
    pub(super) nth: usize,
    pub(super) today: Date,
    /// Then the days can come round again, and stay near.
    pub(super) has_a_time: bool,
}

impl Variant {
    /// In office hours, on a weekday from the next week on.
    fn moment(self) -> DateTime {
        let Self { nth, today, .. } = self;
        let day = if self.has_a_time {
            nth % DAYS + nth / (DAYS * HOURS.len()) * DAYS
        } else {
            nth
        };
        let to_monday = 14 - i64::from(today.weekday().to_monday_zero_offset());
        let days = to_monday + (day / 5 * 7 + day % 5).min(36_500) as i64;
        today
            .saturating_add(days.days())
            .at(HOURS[nth % HOURS.len()], 0, 0, 0)
    }

    fn written(self, form: &str) -> String {
        self.moment().strftime(form).to_string()
    }
}

pub(super) fn has_a_time(args: &Args) -> bool {
    values_of(args)
        .iter()
        .any(|value| value.contains(":00") || !times_in(value).is_empty())
}

pub(super) fn of_format(format: &str, variant: Variant) -> Option<String> {
    Some(match format {
        "date-time" => variant.written("%Y-%m-%dT%H:%M:00Z"),
        "date" => variant.written("%Y-%m-%d"),
        "time" => variant.written("%H:%M:00"),
        "email" => email(variant.nth),
        "uri" | "url" => format!(
            "https://example.com/{}",
            word(variant.nth).replace(' ', "-")
        ),
        "uuid" => format!("00000000-0000-4000-8000-{:012}", variant.nth + 1),
        _ => return None,
    })
}

/// In the form that is `shown`, or else that its name suggests.
pub(super) fn time(name: &str, shown: &str, variant: Variant) -> Option<String> {
    let words = name_words(name);
    let is = |list| among(words.last_word(), list);
    let is_a_slot = is("slot when start appointment");
    let is_temporal = is_a_slot || words.has("date day time datetime timestamp") || is("at end");
    let shown = shown.to_uppercase();
    let is_iso = shown.contains("ISO");
    let born = words.has("birth birthday birthdate dob");
    let variant = Variant {
        today: variant
            .today
            .saturating_sub(if born { 40 } else { 0 }.years()),
        ..variant
    };
    let form = match form_in(&shown, is_temporal || born) {
        _ if is("id ids") => return None,
        Some("%H:%M") if shown.contains("PM") && !shown.contains("24") => "%-I:%M %p",
        Some(form) => form,
        None if born || is("date") || (is_iso && is("day")) => "%Y-%m-%d",
        None if is_iso && is_temporal || is("datetime timestamp") => "%Y-%m-%dT%H:%M:00",
        None if is("time") && !shown.contains("TOMORROW") => "%H:%M",
        None if (is_a_slot || is("time")) && variant.nth < HOURS.len() => "tomorrow %-I%P",
        None if is_a_slot || is("time") => "%b %-d at %-I%P",
        None if is("day") => return Some(pick(WEEKDAYS, variant.nth).into()),
        None => return None,
    };
    Some(variant.written(form))
}

fn form_in(shown: &str, by_example: bool) -> Option<&'static str> {
    let blank = |text: &str, is_a_digit: fn(char) -> bool| text.replace(is_a_digit, "0");
    let examples = blank(shown, |c| c.is_ascii_digit());
    let is_written = |(written, _): &&(&str, &str)| shown.contains(written);
    let has_an_example = |(written, _): &&(&str, &str)| {
        by_example && examples.contains(&blank(written, |c| "YMDHS".contains(c)))
    };
    let (_, form) = FORMS
        .iter()
        .find(is_written)
        .or(FORMS.iter().find(has_an_example))?;
    Some(form)
}

/// What any caller may give, so that an example of it adds nothing.
pub(super) fn personal(name: &str, nth: usize) -> Option<String> {
    let words = name_words(name);
    let is = |list| among(words.last_word(), list);
    let is_a_persons = words.len() == 1
        || words.has("full first customer guest patient caller client contact user recipient");
    Some(if words.has("email") {
        email(nth)
    } else if words.has("phone mobile telephone") || words.has_pair("callback contact", "number") {
        format!("+1{}55501{:02}", pick(AREA_CODES, nth / 100), nth % 100)
    } else if is("surname") || words.has_pair("last family", "name") {
        pick(SURNAMES, nth).into()
    } else if is("name") && is_a_persons || is("customer guest patient recipient") {
        match nth >= NAMES.split(' ').count() && !words.has("first") {
            true => format!("{} {}", pick(NAMES, nth), pick(SURNAMES, nth)),
            false => pick(NAMES, nth).into(),
        }
    } else if is("amount price quantity count") {
        (20 + nth).to_string()
    } else if is("street address") {
        format!("{} Mill Lane", 11 + nth)
    } else if is("zip postcode") {
        (10_001 + nth).to_string()
    } else {
        return None;
    })
}

pub(super) fn is_free_text(name: &str) -> bool {
    name_words(name).has(
        "title note notes message reason description comment summary text subject content body",
    )
}

pub(super) fn any(name: &str, nth: usize) -> String {
    match name_words(name).last_word() {
        "id" | "ids" | "number" | "code" | "ref" | "reference" | "sku" => format!("A{}", 101 + nth),
        "city" | "town" | "origin" | "destination" => pick(CITIES, nth).into(),
        "name" => pick(NAMES, nth).into(),
        _ => word(nth),
    }
}

fn word(nth: usize) -> String {
    match nth / WORDS.split_whitespace().count() {
        0 => pick(WORDS, nth).into(),
        round => format!(
            "{} {}",
            pick(WORDS, nth),
            pick(SURNAMES, round).to_lowercase()
        ),
    }
}

fn email(nth: usize) -> String {
    format!("{}@example.com", word(nth).replace(' ', "."))
}

fn pick(list: &'static str, nth: usize) -> &'static str {
    list.split_whitespace().cycle().nth(nth).unwrap_or_default()
}
