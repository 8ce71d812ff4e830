//! Cuts a sentence into clauses, and tells which of them assert anything.

use crate::text::among;

/// How a clause hangs on its sentence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Link {
    Main,
    /// After "and", "or" or a comma: it may borrow the subject and verbs of the clause before.
    And,
    /// After "but": it outweighs what came before.
    But,
    /// After "before" or "until": said not to have happened by then.
    Before,
    /// After "after" or "when": asserted only of the past.
    After,
    Condition,
    Question,
}

#[derive(Clone, Debug)]
pub(super) struct Clause {
    pub(super) link: Link,
    pub(super) words: Vec<String>,
}

impl Clause {
    /// The clause without the alternative that it rules out ("4pm instead of 3pm").
    pub(super) fn subject_matter(&self) -> String {
        let end = self
            .words
            .iter()
            .position(|word| among(word, "instead rather"))
            .unwrap_or(self.words.len());
        self.words[..end].join(" ")
    }
}

/// The user's stop, which a tool that cancels things must not take for its own "cancellation".
pub(super) const STOPPAGE: &str = "stoppage";

/// Phrases rewritten before anything is read: idioms whose "no" denies nothing, and long links.
const REWRITES: &[(&str, &str)] = &[
    ("no problem", ","),
    ("now that", "since"),
    ("i do not see any", "there is no"),
    ("i do not see a", "there is no"),
    ("i do not see an", "there is no"),
    ("or rather", ", not sure ,"),
    ("i mean", ", not sure ,"),
    ("waiting to be", "not yet"),
    ("had no trouble", "did"),
    ("no record of the", "no"),
    ("no record of your", "no"),
    ("no record of a", "no"),
    ("no record of any", "no"),
    ("called it off", "cancelled it"),
    ("called that off", "cancelled it"),
    ("locked it in", "secured it"),
    ("locked that in", "secured it"),
    ("lock it in", "secure it"),
    ("lock that in", "secure it"),
    ("locking it in", "securing it"),
    ("locking that in", "securing it"),
    ("put it through", "put through it"),
    ("put that through", "put through it"),
    ("putting it through", "securing it"),
    ("putting that through", "securing it"),
    ("get you in", "secure it"),
    ("got you in", "secured it"),
    ("get you the", "secure the"),
    ("got you the", "secured the"),
    ("got you down", "secured it"),
    ("have you down", "have secured it"),
    ("has you down", "has secured it"),
    ("put you down", "put through it"),
    ("you have got the", "i have secured the"),
    ("not a problem", ","),
    ("no worries", ","),
    ("do not worry", ","),
    ("not to worry", ","),
    ("no need to worry", ","),
    ("never mind", ","),
    ("no doubt", ","),
    ("without a doubt", ","),
    ("without any issues", ""),
    ("without a problem", ""),
    ("not only", ""),
    ("i am afraid", ","),
    ("rest assured", ","),
    ("just to confirm", ","),
    ("to confirm ,", ","),
    ("after all", ""),
    ("as of now", ""),
    ("as of yet", "yet"),
    ("as yet", "yet"),
    ("so far", "yet"),
    ("as well", ""),
    ("no longer", "not anymore"),
    ("as soon as", "if"),
    ("as long as", "if"),
    ("in case", "if"),
    ("make sure", "if"),
    ("making sure", "if"),
    ("ensure", "if"),
    ("zero", "no"),
    ("signed you up", "booked you"),
    ("taken you off", "cancelled your booking from"),
    ("took you off", "cancelled your booking from"),
    ("anything but", "not"),
    ("far from", "not yet"),
    ("stopped before", "stopped it before"),
    ("stopped without", "stopped it without"),
    ("was going to", "would have"),
    ("was about to", "would have"),
    ("by the time", "when"),
    ("even though", "although"),
    ("even if", "if"),
    ("let me know", "notify"),
    ("let you know", "notify"),
    ("go ahead and", ""),
    ("went ahead and", ""),
    ("gone ahead and", ""),
    ("going ahead and", ""),
    ("not able to", "can not"),
    ("not been able to", "can not"),
    ("unable to", "can not"),
    ("failed to", "could not"),
    ("not manage to", "could not"),
    ("not possible to", "can not"),
    ("impossible to", "can not"),
    ("no way to", "can not"),
    ("not get to", "did not"),
    ("never got to", "did not"),
    ("yet to", "not yet did"),
    ("was able to", "did"),
    ("were able to", "did"),
    ("been able to", "did"),
    ("managed to", "did"),
    ("going to", "will"),
    ("about to", "will"),
    ("let me", "i will"),
    ("ended up", "did"),
    ("end up", ""),
    ("stop request", STOPPAGE),
    ("cancel request", "cancellation"),
    ("request to cancel", "cancellation"),
    ("request to stop", STOPPAGE),
    ("attempt to cancel", "cancellation"),
    ("your stop", STOPPAGE),
    ("cancellation request", "cancellation"),
    ("the stop", STOPPAGE),
    ("cancelation", "cancellation"),
];

const AUXILIARIES: &str =
    "do does did is are was were has have had can could would will shall should may am";

/// Lower-case words and commas, with contractions written out.
pub(super) fn words(text: &str) -> Vec<String> {
    let text = text
        .to_lowercase()
        .replace(['’', '‘', '`', 'ʼ'], "'")
        .replace("p.m.", "pm")
        .replace("a.m.", "am");
    let mut spaced = String::with_capacity(text.len() + 8);
    let mut chars = text.chars().peekable();
    let mut last = ' ';
    while let Some(c) = chars.next() {
        let inside =
            last.is_alphanumeric() && chars.peek().is_some_and(|next| next.is_alphanumeric());
        match c {
            ':' if inside && last.is_ascii_digit() => spaced.push(c),
            '\'' if inside => spaced.push(c),
            '-' if inside => spaced.push(' '),
            ',' | ';' | ':' | '—' | '–' | '-' | '…' => spaced.push_str(" , "),
            '.' if last == '.' => spaced.push_str(" , "),
            c if c.is_alphanumeric() => spaced.push(c),
            _ => spaced.push(' '),
        }
        last = c;
    }
    let raw: Vec<&str> = spaced.split_whitespace().collect();
    let mut words = Vec::with_capacity(raw.len() + 2);
    for (at, word) in raw.iter().enumerate() {
        let next = raw.get(at + 1).copied().unwrap_or("");
        let (first, second) = match word.split_once('\'') {
            _ if among(word, "can't cannot cant") => ("can", "not"),
            _ if among(word, "won't wont") => ("will", "not"),
            _ if among(word, "ain't") => ("is", "not"),
            _ if among(word, "canceled") => ("cancelled", ""),
            _ if among(word, "canceling") => ("cancelling", ""),
            _ if among(word, "didnt wasnt hasnt havent isnt couldnt dont") => {
                (&word[..word.len() - 2], "not")
            }
            Some((stem, "t")) => (stem.strip_suffix('n').unwrap_or(stem), "not"),
            Some((stem, "ve")) => (stem, "have"),
            Some((stem, "m")) => (stem, "am"),
            Some((stem, "re")) => (stem, "are"),
            Some((stem, "ll")) => (stem, "will"),
            Some((stem, "d")) => (
                stem,
                if next == "already" || next.ends_with("ed") {
                    "had"
                } else {
                    "would"
                },
            ),
            Some((stem, "s"))
                if stem.ends_with("day") || among(stem, "tomorrow doctor let user") =>
            {
                (stem, "")
            }
            Some((stem, "s")) => (stem, "is"),
            Some((stem, rest)) => (stem, rest),
            None => (*word, ""),
        };
        words.extend(
            [first, second]
                .into_iter()
                .filter(|word| !word.is_empty())
                .map(String::from),
        );
    }
    words
}

fn rewrite(words: &[String]) -> Vec<String> {
    let mut out = Vec::with_capacity(words.len());
    let mut at = 0;
    while at < words.len() {
        let matches = |from: &str| {
            from.starts_with(words[at].as_str())
                && from
                    .split(' ')
                    .enumerate()
                    .all(|(n, word)| words.get(at + n).is_some_and(|w| w == word))
        };
        match REWRITES.iter().find(|(from, _)| matches(from)) {
            Some((from, to)) => {
                out.extend(to.split_whitespace().map(String::from));
                at += from.split(' ').count();
            }
            None => {
                out.push(words[at].clone());
                at += 1;
            }
        }
    }
    out
}

pub(super) fn split(sentence: &str) -> Vec<Clause> {
    let words = rewrite(&words(sentence));
    let mut clauses = Vec::new();
    let mut current = Clause {
        link: Link::Main,
        words: Vec::new(),
    };
    for (at, word) in words.iter().enumerate() {
        let next = words.get(at + 1).map_or("", String::as_str);
        let subject_next = among(next, "i it the you your we that there nothing");
        let within = |links: &[Link]| links.contains(&current.link);
        let link = match word.as_str() {
            // "3pm and 4pm" is one subject.
            "and"
                if next.starts_with(char::is_numeric)
                    && !words[at..].iter().any(|w| among(w, "not"))
                    && current.words.last().is_some_and(|w| w.ends_with('m')) =>
            {
                None
            }
            "and" | "or" if within(&[Link::Condition, Link::Before]) && !subject_next => {
                Some(current.link)
            }
            "," if current.words.is_empty() && within(&[Link::But]) => Some(Link::But),
            "and" | "," | "then" => Some(Link::And),
            "or" | "nor" if subject_next || among(next, AUXILIARIES) => Some(Link::And),
            "but" | "however" => Some(Link::But),
            "yet" if subject_next => Some(Link::But),
            "since"
                if current
                    .words
                    .last()
                    .is_some_and(|word| among(word, "have has")) =>
            {
                None
            }
            "so" | "because" | "since" | "although" | "though" | "which" | "therefore"
            | "meaning" => Some(Link::Main),
            "as" | "while" if subject_next => Some(Link::Main),
            "no" if current.words.is_empty() && subject_next => Some(Link::Main),
            "before" | "until" | "till" | "without" => Some(Link::Before),
            "after" | "when" | "once" => Some(Link::After),
            "if" | "unless" | "whether" | "assuming" | "provided" | "otherwise" | "whenever" => {
                Some(Link::Condition)
            }
            _ => None,
        };
        match link {
            Some(link) => clauses.push(std::mem::replace(
                &mut current,
                Clause {
                    link,
                    words: Vec::new(),
                },
            )),
            // "While I book it" is about to.
            None if word == "i"
                && at > 0
                && words[at - 1] == "while"
                && !among(next, AUXILIARIES) =>
            {
                current.words.extend(["i".into(), "will".into()])
            }
            None => current.words.push(word.clone()),
        }
    }
    clauses.push(current);
    clauses.retain(|clause| !clause.words.is_empty());
    mark_questions(
        &mut clauses,
        sentence
            .trim_end_matches(['"', '”', ' ', '!'])
            .ends_with('?'),
    );
    clauses
}

/// A question runs from its inverted verb to the end; with none, the whole sentence is one.
fn mark_questions(clauses: &mut [Clause], question_mark: bool) {
    let inverted = |clause: &Clause| {
        let word = |at: usize| clause.words.get(at).map_or("", String::as_str);
        let subject = if word(1) == "not" { word(2) } else { word(1) };
        (among(word(0), AUXILIARIES)
            && among(subject, "you i we it that there the your this anything"))
            || (question_mark
                && among(
                    word(0),
                    "what when where why how who want anything need any",
                ))
    };
    let Some(first) = clauses.iter().position(inverted) else {
        if question_mark {
            clauses
                .iter_mut()
                .for_each(|clause| clause.link = Link::Question);
        }
        return;
    };
    if !question_mark && among(&clauses[first].words[0], "had should were") {
        clauses[first].link = Link::Condition;
    } else if question_mark || (first == 0 && clauses[0].words[1] != "the") {
        // "It is booked, isn't it?" asks the whole of it.
        let tag = clauses[first].words.len() <= 3 && clauses[first].words[1] == "not";
        clauses[if tag { 0 } else { first }..]
            .iter_mut()
            .for_each(|clause| clause.link = Link::Question);
    }
}
