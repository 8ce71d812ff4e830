//! Cuts an utterance into clauses and words, and knows the small words.

pub(crate) const NEGATIONS: &str = "not dont cant cannot wont never doesnt didnt isnt shouldnt \
    wouldnt couldnt arent nothing";

pub(crate) const BESIDES: &str = "also too";

pub(crate) const FUNCTION_WORDS: &str = "a an the i im id ill ive me my we you your it its that \
    thats this is are was be to for of on in at and or with please just so oh um uh er well then \
    there also too do can could would will like want one lets us slot now ok okay yeah yes have has";

/// Whether `word` is one of the space-separated `list`.
pub(crate) fn among(word: &str, list: &str) -> bool {
    let mut all = list.as_bytes().split(|byte| *byte == b' ');
    !word.is_empty() && all.any(|known| known == word.as_bytes())
}

/// Questions about a run of words. Each list is space-separated.
pub(crate) trait Words {
    /// The word at `at`, or nothing past the end.
    fn word(&self, at: usize) -> &str;
    fn has(&self, list: &str) -> bool;
    fn has_only(&self, list: &str) -> bool;
    /// What is left once the first words that are in `list` are passed over.
    fn after_any(&self, list: &str) -> &Self;
    /// What follows, if they begin with one of the `phrases`, which commas part.
    fn after_phrase(&self, phrases: &str) -> Option<&Self>;
}

impl Words for [String] {
    fn word(&self, at: usize) -> &str {
        self.get(at).map_or("", String::as_str)
    }

    fn has(&self, list: &str) -> bool {
        self.iter().any(|word| among(word, list))
    }

    fn has_only(&self, list: &str) -> bool {
        self.iter().all(|word| among(word, list))
    }

    fn after_any(&self, list: &str) -> &Self {
        &self[self.iter().take_while(|word| among(word, list)).count()..]
    }

    fn after_phrase(&self, phrases: &str) -> Option<&Self> {
        let first = self.first()?;
        let mut candidates = phrases
            .split(", ")
            .filter(|it| it.starts_with(first.as_str()));
        candidates.find_map(|phrase| {
            phrase.split(' ').try_fold(self, |rest, word| {
                (rest.word(0) == word).then(|| &rest[1..])
            })
        })
    }
}

/// Clauses of lower-case words with no apostrophes, where "3pm" is two words and "3:30" is one.
pub(crate) fn clauses(text: &str) -> Vec<Vec<String>> {
    let text = text
        .to_lowercase()
        .replace(['\'', '’'], "")
        .replace("p.m.", "pm")
        .replace("a.m.", "am")
        .replace("do not", "dont")
        .replace("mm-hmm", "mhm")
        .replace("mm hmm", "mhm")
        .replace(" but ", ", ")
        .replace(" and please ", ", please ")
        .replace(" and i ", ", i ");
    let mut all = Vec::new();
    for clause in with_spaces_and_commas(&text).split(',') {
        let words: Vec<String> = clause.split_whitespace().map(String::from).collect();
        if !words.is_empty() {
            all.push(words);
        }
    }
    all
}

/// `text` with a space between any two words, and a comma between any two clauses.
fn with_spaces_and_commas(text: &str) -> String {
    let mut spaced = String::new();
    let mut last = ' ';
    for c in text.chars() {
        if c.is_alphanumeric() && last.is_alphanumeric() && c.is_numeric() != last.is_numeric() {
            spaced.push(' ');
        }
        spaced.push(match c {
            ':' if last.is_numeric() => c,
            ',' | '.' | ';' | '!' | '?' | ':' | '—' | '…' => ',',
            c if c.is_alphanumeric() => c,
            _ => ' ',
        });
        last = c;
    }
    spaced
}
