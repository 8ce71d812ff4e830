//! Puts a sentence into plain words: contractions written out, and idioms replaced.

use crate::language::words::{self, WordSlice};
use crate::text::among;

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
    ("no need to", ", needless to"),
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
    ("gone out", "been sent"),
    ("went out", "was sent"),
    ("go out", "send"),
    ("gone to", "been sent to"),
    ("unpaid", "not paid"),
    ("unsent", "not sent"),
    ("put you in", "secured it"),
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
    let mut rewritten = Vec::with_capacity(words.len());
    while let Some(first) = words.first() {
        if let Some((from, to)) = REWRITES.iter().find(|(from, _)| begins_with(words, from)) {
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
