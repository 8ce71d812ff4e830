//! The secrets that we know only by their place: under a name like a key's, or in a URL.

use std::borrow::Cow;
use std::ops::Range;

use super::MASK;
use crate::text::among;

const SECRETS: &str = "secret password passwd passphrase";
const LAST_WORDS: &str = "key token pass pwd auth authorization";
/// `SECRET_FILE` holds none.
const ABOUT_ONE: &str = "file path dir url uri name id length ttl";
const QUOTES: [char; 2] = ['"', '\''];

/// `STRIPE_KEY`, `apiKey` and `--db-password` are. `KEYBOARD` and `MAX_TOKENS` are not.
pub(crate) fn is_named_like_one(name: &str) -> bool {
    let mut words = String::new();
    for (letter, next) in name.chars().zip(name.chars().skip(1).chain([' '])) {
        words.push(if letter.is_alphabetic() {
            letter.to_ascii_lowercase()
        } else {
            ' '
        });
        if letter.is_lowercase() && next.is_uppercase() {
            words.push(' ');
        }
    }
    let words = Vec::from_iter(words.split_whitespace());
    let Some(&last) = words.last() else {
        return false;
    };
    let is_run_together = |end| last.ends_with(end);
    let is_the_shells = name == "PWD" || words.contains(&"idempotency");
    let is_one = among(last, LAST_WORDS)
        || ["apikey", "token", "password", "secret", "accesskey"]
            .into_iter()
            .any(is_run_together)
        || words.iter().any(|word| among(word, SECRETS))
        || words.windows(2).any(|pair| pair == ["api", "key"]);
    is_one && !is_the_shells && !among(last, ABOUT_ONE)
}

/// `text` with a mask over each password of a URL, and each value that is named like a secret.
pub(crate) fn hide_by_name(text: &str) -> Cow<'_, str> {
    let mut hidden = Cow::Borrowed(text);
    let mut places = places_in(text);
    places.sort_by_key(|place| place.start);
    places.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        earlier.end = if overlaps {
            earlier.end.max(later.end)
        } else {
            earlier.end
        };
        overlaps
    });
    if !places.is_empty() {
        let (mut whole, mut from) = (String::new(), 0);
        for place in places {
            whole.extend([&text[from..place.start], MASK]);
            from = place.end;
        }
        hidden = Cow::Owned(whole + &text[from..]);
    }
    hidden
}

/// What [`hide_by_name`] would hide.
pub(crate) fn found_in(text: &str) -> impl Iterator<Item = &str> {
    places_in(text).into_iter().map(|place| &text[place])
}

fn places_in(text: &str) -> Vec<Range<usize>> {
    let passwords = text
        .match_indices("://")
        .filter_map(|(at, _)| password_at(text, at + 3));
    let mut places = Vec::from_iter(passwords);
    let mut from = 0;
    for (at, _) in text.match_indices(['=', ':', ' ']) {
        if let Some(place) = (at >= from).then(|| value_at(text, at)).flatten() {
            from = place.end;
            places.push(place);
        }
    }
    places
}

/// In the URL whose authority begins at `start`.
fn password_at(text: &str, start: usize) -> Option<Range<usize>> {
    let authority = text[start..]
        .split(|c: char| c.is_whitespace() || c == '/')
        .next()?;
    let login = &authority[..authority.rfind('@')?];
    Some(start + login.find(':')? + 1..start + login.len()).filter(|place| !place.is_empty())
}

/// After the sign at `at`: in `NAME=value`, `"name": "value"` or `--name value`.
fn value_at(text: &str, at: usize) -> Option<Range<usize>> {
    let (before, sign, after) = (&text[..at], &text[at..=at], &text[at + 1..]);
    let unquoted = before.strip_suffix(QUOTES).unwrap_or(before);
    let is_in_a_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let name = &unquoted[unquoted.trim_end_matches(is_in_a_name).len()..];
    let is_assigned = match sign {
        "=" => true,
        // "Unexpected token: }" is a sentence.
        ":" => !among(name, "key token pass auth") || unquoted.len() < before.len(),
        _ => name.starts_with("--") && !after.starts_with('-'),
    };
    if !is_assigned || !is_named_like_one(name) {
        return None;
    }
    let rest = after
        .strip_prefix(' ')
        .filter(|_| sign == ":")
        .unwrap_or(after);
    let rest = rest.strip_prefix("Bearer ").unwrap_or(rest);
    let value = match rest.chars().next()? {
        quote @ ('"' | '\'') => rest[1..].split(quote).next()?,
        '[' | '{' | '$' | '<' => return None,
        _ => rest
            .split(|c: char| c.is_whitespace() || "\"',;&)}".contains(c))
            .next()?,
    };
    let start = text.len() - rest.len() + usize::from(rest.starts_with(QUOTES));
    (!value.is_empty()).then_some(start..start + value.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_says_whether_its_value_is_a_secret() {
        for name in "STRIPE_KEY apiKey --db-password PGPASSWORD x-api-key SECRET_KEY_BASE API_KEY_2"
            .split(' ')
        {
            assert!(is_named_like_one(name), "{name}");
        }
        for name in
            "KEYBOARD MAX_TOKENS TOKEN_URL SECRET_FILE PWD monkey idempotency_key".split(' ')
        {
            assert!(!is_named_like_one(name), "{name}");
        }
    }

    #[test]
    fn each_secret_is_hidden_in_its_place_and_the_rest_stays() {
        let table = r##"
            A=1 STRIPE_KEY=sk python a.py           | A=1 STRIPE_KEY=# python a.py
            a.py --api-key 'two words' --port 1     | a.py --api-key '#' --port 1
            postgres://me:p@ss@db:5432/x?token=t&a  | postgres://me:#@db:5432/x?token=#&a
            book(slot='3pm', api_key='é')           | book(slot='3pm', api_key='#')
            {"token": "t", "key": ["slot"]}         | {"token": "#", "key": ["slot"]}
            Authorization: Bearer abc               | Authorization: Bearer #
            KEY=$MINE Unexpected token: x           | KEY=$MINE Unexpected token: x"##;
        for [text, hidden] in crate::tests::rows(table) {
            assert_eq!(hide_by_name(text), hidden.replace('#', MASK));
        }
    }
}
