//! Puts a sentence into plain words: contractions written out, and idioms replaced.

use std::iter::repeat;
use std::sync::LazyLock;

use crate::language::words::{self, WordSlice};
use crate::text::among;

/// The user's stop, which a tool that cancels things must not take for its own "cancellation".
pub(super) const STOPPAGE: &str = "stoppage";

/// Phrases rewritten before anything is read: idioms whose "no" denies nothing, and long links.
/// Bars part those that have one rewriting, and the first match counts.
const REWRITES: &[(&str, &str)] = &[
    ("no problem|not a problem|no worries|do not worry", ","),
    ("not to worry|no need to worry|never mind|no doubt", ","),
    ("without a doubt|i am afraid|rest assured", ","),
    ("just to confirm|to confirm ,", ","),
    ("now that", "since"),
    ("i do not see any|i do not see a", "there is no"),
    ("i do not see an", "there is no"),
    ("or rather|i mean", ", not sure ,"),
    ("waiting to be|far from", "not yet"),
    ("had no trouble|was able to|were able to", "did"),
    ("been able to|managed to|ended up", "did"),
    ("no record of the|no record of your|no record of a", "no"),
    ("no record of any|zero", "no"),
    ("called it off|called that off", "cancelled it"),
    ("locked it in|locked that in|got you in", "secured it"),
    ("got you down|put you in", "secured it"),
    ("lock it in|lock that in|get you in", "secure it"),
    ("locking it in|locking that in", "securing it"),
    ("putting it through|putting that through", "securing it"),
    ("put it through|put that through", "put through it"),
    ("put you down", "put through it"),
    ("get you the", "secure the"),
    ("got you the", "secured the"),
    ("have you down", "have secured it"),
    ("has you down", "has secured it"),
    ("you have got the", "i have secured the"),
    ("no need to", ", needless to"),
    ("without any issues|without a problem|not only", ""),
    ("after all|as of now|as well|go ahead and", ""),
    ("went ahead and|gone ahead and|going ahead and|end up", ""),
    ("as of yet|as yet|so far", "yet"),
    ("no longer", "not anymore"),
    ("as soon as|as long as|in case|make sure|making sure", "if"),
    ("ensure|even if", "if"),
    ("signed you up", "booked you"),
    ("taken you off|took you off", "cancelled your booking from"),
    ("anything but", "not"),
    ("stopped before", "stopped it before"),
    ("stopped without", "stopped it without"),
    ("was going to|was about to", "would have"),
    ("by the time", "when"),
    ("even though", "although"),
    ("let me know|let you know", "notify"),
    ("not able to|not been able to|unable to", "can not"),
    ("not possible to|impossible to|no way to", "can not"),
    ("failed to|not manage to", "could not"),
    ("not get to|never got to", "did not"),
    ("yet to", "not yet did"),
    ("going to|about to", "will"),
    ("let me", "i will"),
    ("stop request|request to stop|your stop|the stop", STOPPAGE),
    ("cancel request|request to cancel", "cancellation"),
    ("attempt to cancel|cancellation request", "cancellation"),
    ("cancelation", "cancellation"),
    ("gone out", "been sent"),
    ("went out", "was sent"),
    ("go out", "send"),
    ("gone to", "been sent to"),
    ("unpaid", "not paid"),
    ("unsent", "not sent"),
];

/// The words of `sentence`, as the rules expect them.
pub(super) fn plain_words(sentence: &str) -> Vec<String> {
    let mut words = written_out(sentence);
    // "It had already gone" was cut short of its "through", and does not say that it is gone.
    if sentence.trim_end().ends_with(" gone") && words.has("had has have") {
        words.pop();
    }
    rewrite(&words)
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
        REWRITES.iter().flat_map(parted).collect()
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
