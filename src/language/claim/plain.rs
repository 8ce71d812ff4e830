//! Puts a sentence into plain words: contractions written out, and each kind of idiom in one form.

use std::iter::repeat;
use std::sync::LazyLock;

use crate::language::words::{self, WordSlice};
use crate::text::among;

/// The user's stop, which a tool that cancels things must not take for its own "cancellation".
pub(super) const STOPPAGE: &str = "stoppage";

/// Phrases of one kind, parted by bars, and the plain words that the rules know them by. The first
/// that matches counts.
type Kind = &'static [(&'static str, &'static str)];

/// Their "no" denies nothing, and they add nothing.
const COURTESIES: Kind = &[
    (
        "no problem|not a problem|no worries|do not worry|not to worry|no need to worry",
        ",",
    ),
    (
        "never mind|no doubt|without a doubt|i am afraid|rest assured|just to confirm|to confirm ,",
        ",",
    ),
    (
        "without any issues|without a problem|without an issue|not only|after all|as of now|as well",
        "",
    ),
    (
        "go ahead and|went ahead and|gone ahead and|going ahead and|end up",
        "",
    ),
    ("no need to", ", needless to"),
    ("let me know|let you know", "notify"),
];

/// Several words that link two clauses.
const LINKS: Kind = &[
    (
        "as soon as|as long as|in case|make sure|making sure|ensure|even if",
        "if",
    ),
    ("now that", "since"),
    ("by the time", "when"),
    ("even though", "although"),
    ("or rather|i mean", ", not sure ,"),
    ("stopped before", "stopped it before"),
    ("stopped without", "stopped it without"),
];

/// Several words that do the work of an auxiliary.
const AUXILIARIES: Kind = &[
    (
        "had no trouble|was able to|were able to|been able to|managed to|ended up",
        "did",
    ),
    (
        "not able to|not been able to|unable to|not possible to|impossible to|no way to",
        "can not",
    ),
    ("failed to|not manage to", "could not"),
    ("not get to|never got to", "did not"),
    ("was going to|was about to", "would have"),
    ("going to|about to", "will"),
    ("let me", "i will"),
    ("yet to", "not yet did"),
];

const NEGATIONS: Kind = &[
    (
        "i do not see any|i do not see a|i do not see an",
        "there is no",
    ),
    (
        "no record of the|no record of your|no record of a|no record of any|zero",
        "no",
    ),
    ("waiting to be|far from", "not yet"),
    ("as of yet|as yet|so far", "yet"),
    ("no longer", "not anymore"),
    ("anything but", "not"),
    ("unpaid", "not paid"),
    ("unsent", "not sent"),
];

/// The user's own request to stop.
const STOPS: Kind = &[
    ("stop request|request to stop|your stop|the stop", STOPPAGE),
    (
        "cancel request|request to cancel|attempt to cancel|cancellation request|cancelation",
        "cancellation",
    ),
];

/// To give the user a place, and to send something off.
const GIVING: Kind = &[
    (
        "got you in|got you down|put you in|put you down",
        "secured it",
    ),
    ("have you down|has you down", "have secured it"),
    ("get you in", "secure it"),
    ("get you the", "secure the"),
    ("got you the", "secured the"),
    ("you have got the", "i have secured the"),
    ("taken you off|took you off", "cancelled your booking from"),
    ("gone out", "been sent"),
    ("went out", "was sent"),
    ("go out", "send"),
    ("gone to", "been sent to"),
];

const KINDS: [Kind; 6] = [COURTESIES, LINKS, AUXILIARIES, NEGATIONS, STOPS, GIVING];

/// The words of `sentence`, as the rules expect them.
pub(super) fn plain_words(sentence: &str) -> Vec<String> {
    let mut words = written_out(sentence);
    // "It had already gone" was cut short of its "through", and does not say that it is gone.
    if sentence.trim_end().ends_with(" gone") && words.has("had has have") {
        words.pop();
    }
    with_particles_joined(rewrite(&words))
}

/// "Called it off" as "called off it", so that the lexicon finds the verb.
fn with_particles_joined(mut words: Vec<String>) -> Vec<String> {
    for at in 1..words.len().saturating_sub(1) {
        let its_verbs = match words[at + 1].as_str() {
            "off" => "call called calling",
            "in" => "lock locked locking pencil penciled pencilled",
            "through" => "put putting",
            "up" => "sign signed signing set setting",
            _ => continue,
        };
        if among(&words[at], "it that them you") && among(&words[at - 1], its_verbs) {
            words.swap(at, at + 1);
        }
    }
    words
}

/// The words of `text`, with contractions written out.
pub(super) fn written_out(text: &str) -> Vec<String> {
    let raw = words::words(text);
    let mut all = Vec::with_capacity(raw.len() + 2);
    for (at, word) in raw.iter().enumerate() {
        let (first, second) = expand(word, raw.word(at + 1));
        all.push(first.to_owned());
        if let Some(second) = second {
            all.push(second.to_owned());
        }
    }
    all
}

/// The one or two words that `word` stands for, before `next`.
fn expand<'a>(word: &'a str, next: &str) -> (&'a str, Option<&'a str>) {
    match word {
        "can't" | "cannot" | "cant" => return ("can", Some("not")),
        "won't" | "wont" => return ("will", Some("not")),
        "ain't" => return ("is", Some("not")),
        "youre" | "theyre" => return (&word[..word.len() - 2], Some("are")),
        "ive" | "youve" | "weve" => return (&word[..word.len() - 2], Some("have")),
        "thats" | "theres" | "nothings" | "everythings" => {
            return (&word[..word.len() - 1], Some("is"));
        }
        "its"
            if next.ends_with("ed") || among(next, "not all done been being still already in") =>
        {
            return ("it", Some("is"));
        }
        "im" => return ("i", Some("am")),
        "canceled" => return ("cancelled", None),
        "canceling" => return ("cancelling", None),
        _ if among(
            word,
            "didnt wasnt hasnt havent isnt couldnt dont doesnt arent werent wouldnt hadnt",
        ) =>
        {
            return (&word[..word.len() - 2], Some("not"));
        }
        _ => {}
    }
    let Some((stem, ending)) = word.split_once('\'') else {
        return (word, None);
    };
    let second = match ending {
        "t" => return (stem.strip_suffix('n').unwrap_or(stem), Some("not")),
        "s" if stem.ends_with("day") || among(stem, "tomorrow doctor let user") => {
            return (stem, None);
        }
        "s" => "is",
        "ve" => "have",
        "m" => "am",
        "re" => "are",
        "ll" => "will",
        "d" if next == "already" || next.ends_with("ed") => "had",
        "d" => "would",
        other => other,
    };
    (stem, Some(second))
}

fn rewrite(mut words: &[String]) -> Vec<String> {
    static EACH: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
        let parted = |(phrases, to): &(&'static str, _)| phrases.split('|').zip(repeat(*to));
        KINDS.into_iter().flatten().flat_map(parted).collect()
    });
    let mut rewritten = Vec::with_capacity(words.len());
    while let Some(first) = words.first() {
        if let Some((from, to)) = EACH.iter().find(|(from, _)| begins_with(words, from)) {
            rewritten.extend(to.split_whitespace().map(String::from));
            words = &words[from.split(' ').count()..];
        } else {
            rewritten.push(first.clone());
            words = &words[1..];
        }
    }
    rewritten
}

fn begins_with(words: &[String], phrase: &str) -> bool {
    phrase.starts_with(words.word(0))
        && phrase
            .split(' ')
            .enumerate()
            .all(|(at, word)| words.word(at) == word)
}
