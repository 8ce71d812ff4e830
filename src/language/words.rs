//! The tokeniser, and questions about runs of words.
//!
//! Word lists are space-separated strings throughout, so that a rule reads as it would be said:
//! `words.has("will shall")`.

use crate::text::among;

/// What [`words`] gives for any mark that parts two clauses.
pub(crate) const COMMA: &str = ",";

/// Lower case, with one kind of apostrophe, and no full stops in "p.m.".
pub(crate) fn normalise(text: &str) -> String {
    text.to_lowercase()
        .replace(['’', '‘', '`', 'ʼ'], "'")
        .replace("p.m.", "pm")
        .replace("a.m.", "am")
        .replace("p.m", "pm")
        .replace("a.m", "am")
}

/// Runs of letters, runs of digits, and every other character by itself.
pub(crate) fn tokens(text: &str) -> Vec<&str> {
    let mut all = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let end = if first.is_alphabetic() {
            rest.find(|c: char| !c.is_alphabetic())
        } else if first.is_ascii_digit() {
            rest.find(|c: char| !c.is_ascii_digit())
        } else {
            Some(first.len_utf8())
        };
        let (token, after) = rest.split_at(end.unwrap_or(rest.len()));
        all.push(token);
        rest = after;
    }
    all
}

pub(crate) fn is_alphanumeric(token: &str) -> bool {
    token.starts_with(char::is_alphanumeric)
}

/// The letters and digits of `text`, by which two spellings of one line are the same.
pub(crate) fn letters(text: &str) -> String {
    normalise(text)
        .chars()
        .filter(|c| c.is_alphanumeric())
        .collect()
}

/// The words of an identifier, in lower case: `slot_id`, `slotId` and `slot-id` are the same two.
pub(crate) fn name_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for letter in name.chars() {
        if follows_lower_case && letter.is_uppercase() {
            spaced.push(' ');
        }
        follows_lower_case = letter.is_lowercase();
        spaced.push(letter);
    }
    let spaced = spaced.to_lowercase();
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

/// Whether the words of a name or a description open as those of a lookup do.
pub(crate) fn looks_up(words: &[String]) -> bool {
    const LOOKS_UP: &str = "list find search get look lookup fetch query show view read check describe \
    retrieve lists finds searches gets looks fetches queries shows reads checks returns retrieves";
    among(words.word(0), LOOKS_UP)
}

/// The words of `text` in lower case ("don't", "3pm", "3:30"), with a [`COMMA`] at each pause.
pub(crate) fn words(text: &str) -> Vec<String> {
    let text = normalise(text);
    let tokens = tokens(&text);
    let mut all = Vec::new();
    let mut word = String::new();
    let mut last = "";
    for (at, &token) in tokens.iter().enumerate() {
        let next = tokens.get(at + 1).copied().unwrap_or("");
        let is_inside_word = is_alphanumeric(last) && is_alphanumeric(next);
        let joins = match token {
            "'" => is_inside_word,
            ":" => is_inside_word && last.starts_with(|c: char| c.is_ascii_digit()),
            _ => is_alphanumeric(token),
        };
        let pauses = match token {
            "-" => !is_inside_word,
            "." => last == ".",
            _ => matches!(token, "," | ";" | ":" | "—" | "–" | "…"),
        };
        last = token;
        if joins {
            word.push_str(token);
            continue;
        }
        if !word.is_empty() {
            all.push(std::mem::take(&mut word));
        }
        if pauses {
            all.push(COMMA.to_owned());
        }
    }
    if !word.is_empty() {
        all.push(word);
    }
    all
}

/// Questions about a run of words.
pub(crate) trait WordSlice {
    /// The word at `at`, or nothing past the end.
    fn word(&self, at: usize) -> &str;
    fn last_word(&self) -> &str;
    fn has(&self, list: &str) -> bool;
    fn has_only(&self, list: &str) -> bool;
    /// Whether a word of `first` is followed at once by one of `second`.
    fn has_pair(&self, first: &str, second: &str) -> bool;
    fn find(&self, list: &str) -> Option<usize>;
    fn count(&self, list: &str) -> usize;
}

impl WordSlice for [String] {
    fn word(&self, at: usize) -> &str {
        self.get(at).map_or("", String::as_str)
    }

    fn last_word(&self) -> &str {
        self.last().map_or("", String::as_str)
    }

    fn has(&self, list: &str) -> bool {
        self.find(list).is_some()
    }

    fn has_only(&self, list: &str) -> bool {
        self.iter().all(|word| among(word, list))
    }

    fn has_pair(&self, first: &str, second: &str) -> bool {
        self.windows(2)
            .any(|pair| among(&pair[0], first) && among(&pair[1], second))
    }

    fn find(&self, list: &str) -> Option<usize> {
        self.iter().position(|word| among(word, list))
    }

    fn count(&self, list: &str) -> usize {
        self.iter().filter(|word| among(word, list)).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_contractions_stay_whole_and_every_pause_is_a_comma() {
        let all = words("It’s at 3:30 P.M. — no, well-known: 4pm... OK?");
        assert_eq!(
            all.join(" "),
            "it's at 3:30 pm , no , well known , 4pm , , ok"
        );
    }
}
