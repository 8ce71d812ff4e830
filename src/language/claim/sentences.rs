//! Where one sentence ends and the next begins.

use std::ops::Range;

use crate::text::among;

/// The sentences of `text`, as byte ranges without the space between them.
pub(crate) fn sentences(text: &str) -> Vec<Range<usize>> {
    let mut all = Vec::new();
    let mut start = 0;
    for (at, mark) in text.match_indices(['.', '!', '?', '\n']) {
        let after = text[at + 1..].trim_start_matches(['"', '”', '\'', '’', ')']);
        if at >= start && ends_sentence(&text[start..at], mark, after) {
            let end = text.len() - after.len();
            all.extend(trimmed(text, start..end));
            start = end;
        }
    }
    all.extend(trimmed(text, start..text.len()));
    all
}

/// `range` without the space at its ends, unless it holds no word.
fn trimmed(text: &str, range: Range<usize>) -> Option<Range<usize>> {
    let piece = &text[range.clone()];
    let start = range.end - piece.trim_start().len();
    piece
        .contains(char::is_alphanumeric)
        .then_some(start..start + piece.trim().len())
}

fn ends_sentence(before: &str, mark: &str, after: &str) -> bool {
    let next = after.trim_start();
    if mark != "." {
        return !next.starts_with(['.', '!', '?']);
    }
    let last_word = before
        .rsplit(|c: char| !c.is_alphabetic() && c != '.')
        .next();
    let last_word = last_word.unwrap_or("").to_lowercase();
    let capital_follows = next.starts_with(char::is_uppercase);
    if among(&last_word, "a.m p.m") {
        let next_word = first_word(next).to_lowercase();
        let is_day_or_zone = next_word.ends_with("day")
            || among(
                &next_word,
                "est edt pst pdt cet cest gmt utc eastern pacific",
            );
        return capital_follows && !is_day_or_zone;
    }
    let is_abbreviation = among(&last_word, "dr mr mrs ms st e.g i.e vs approx a p")
        || (last_word == "no" && next.starts_with(char::is_numeric));
    if is_abbreviation || before.ends_with('.') {
        return false;
    }
    after.starts_with(char::is_whitespace) || (capital_follows && last_word.len() > 1)
}

fn first_word(text: &str) -> &str {
    text.trim_start()
        .split(|c: char| !c.is_alphabetic())
        .next()
        .unwrap_or("")
}

/// Whether `text` can only be the start of a sentence, not the rest of one.
pub(crate) fn opens_sentence(text: &str) -> bool {
    const OPENERS: &str =
        "The I Your It That This No Nothing Okay OK Sorry Understood Alright We You There Yes";
    among(first_word(text), OPENERS)
}

/// A note, with what stands between round brackets as one clause. An app puts a request's values
/// there, and their commas and stops part nothing.
pub(crate) fn with_brackets_as_one_clause(note: &str) -> String {
    let mut joined = String::new();
    let mut rest = note;
    while let Some((before, after)) = rest.split_once('(')
        && let Some((inside, after)) = after.split_once(')')
    {
        let words = inside.split_whitespace();
        let words: Vec<&str> = words
            .map(|word| word.trim_end_matches([',', ';', ':', '.', '!', '?']))
            .collect();
        joined += &format!("{before}({})", words.join(" "));
        rest = after;
    }
    joined + rest
}
