//! The clauses that surely leave a request alone. Any other may be an objection in other words.

use super::specifics::is_specific;
use super::subject::Subject;
use super::words::{BESIDES, FUNCTION_WORDS, NEGATIONS, Words, among};

pub(super) const YES: &str = "yes yeah yea yep yup ok okay sure right alright correct exactly \
    absolutely definitely indeed confirm confirmed good great perfect fine cool nice lovely \
    awesome wonderful excellent fantastic works work sounds agree true suits approved";
pub(super) const THANKS: &str =
    "thanks thank thankyou cheers appreciate appreciated grateful helpful";
pub(super) const NODS: &str = "mhm mm mmm huh see gotcha understood got";
const FAREWELLS: &str = "all everything finished bye goodbye hello hi wow";
/// These say nothing beside the words above.
const PADDING: &str = "very much really lot bunch ton million many again been youve youre need \
    needed needing wanted what today day done set looking assistance help helping helped thatll \
    seems looks such ah sound think details information plan";
/// How a clause begins that approves, with no word of praise.
const APPROVES: &str = "thats what, that is what, that was what, its what, thats it, that is it, \
    that will, thatll, i like, i would like that, im done, im ready, were done, you got it";

/// They hold a negation, and refuse nothing.
const IDIOMS: &str = "no problem, no worries, no rush, if you dont mind, nothing else, \
    cant wait, dont need anything else, wont need anything else";
const GO_AHEADS: &str = "go ahead, go on, go for it, keep going, carry on, continue, proceed, do it, \
    take your time";
const NOT_STOPPING: &str = "dont stop, dont cancel, keep it";

const OPENS_A_QUESTION: &str = "what whats when where wheres which who whos how is are does was \
    were has did";
const ASKS_TO_BE_TOLD: &str = "tell, let me know, know, find out, check if, check whether, do they, do you, do i need, whether, \
    will i, will it, will they, will there, will the";
/// After "give me" or "can I have", these show that only words are wanted.
const FACTS: &str = "address phone contact number price cost name total details information";
const COURTESIES: &str = "and also so oh um uh please just then now can could would may will you i \
    id like want need to ok okay yes yeah thanks thank great at from in";
/// With one of these, a question may be an objection.
const SECOND_THOUGHTS: &str = "cancel stop undo change switch move modify make instead rather \
    actually wait different other another else later earlier sooner late possible wrong mistake \
    sure say said ask asked doing too better cheaper still";

/// `words`, with each idiom as the "fine" that it means.
pub(super) fn without_idioms(words: &[String]) -> Vec<String> {
    let mut plain = Vec::new();
    let mut rest = words;
    while let [first, after_first @ ..] = rest {
        let after_idiom = rest.after_phrase(IDIOMS);
        plain.push(after_idiom.map_or(first.clone(), |_| "fine".into()));
        rest = after_idiom.unwrap_or(after_first);
    }
    plain
}

fn is_assent(word: &str) -> bool {
    [YES, THANKS, NODS, FAREWELLS]
        .iter()
        .any(|list| among(word, list))
}

fn is_small(word: &str) -> bool {
    among(word, FUNCTION_WORDS) || among(word, PADDING) || is_assent(word)
}

pub(super) fn assents(words: &[String]) -> bool {
    let is_bare = words.has_only("i do will it is that thats please and so oh um uh well for now");
    let approves = words.after_any(YES).after_phrase(APPROVES).is_some();
    // "I'd like one" and "the other one is good" choose something.
    let is_plain = (approves || words.iter().any(|word| is_assent(word)))
        && words.iter().all(|word| is_small(word))
        && !words.has("one");
    let thanks = words.after_any(YES);
    let thanks_for_something = among(thanks.word(0), "thanks thank")
        && thanks
            .after_any("thanks thank you so very much a lot")
            .word(0)
            == "for";
    is_bare || is_plain || thanks_for_something && !has_second_thoughts(words)
}

pub(super) fn goes_ahead(words: &[String], subject: &Subject) -> bool {
    let start = words.after_any("yes yeah ok okay please just no and so then you can");
    let spared = start
        .after_phrase(NOT_STOPPING)
        .filter(|_| !subject.undoes());
    if let Some(rest) = start.after_phrase(GO_AHEADS).or(spared) {
        let rest = rest.after_any("after all anyway");
        let rest = rest.after_any("with the my booking reservation order request");
        return has_only_its_words(rest, subject);
    }
    match start {
        [request @ .., after, all] if after == "after" && all == "all" => {
            restates(request, subject)
        }
        [request @ .., anyway] if anyway == "anyway" => restates(request, subject),
        _ => false,
    }
}

pub(super) fn restates(words: &[String], subject: &Subject) -> bool {
    // To a request that cancels something, "cancel that" may be said either way.
    let is_ambiguous = subject.undoes() && words.has_only("cancel stop undo that this please");
    subject.is_named_in(words) && has_only_its_words(words, subject) && !is_ambiguous
}

fn has_only_its_words(words: &[String], subject: &Subject) -> bool {
    let is_known = |word: &String| {
        among(word, FUNCTION_WORDS)
            || is_assent(word)
            || is_specific(word)
            || subject.has(word)
            || word == "said"
    };
    // "I have a three o'clock" has only such words.
    words.iter().all(is_known) && !words.has("have has") && subject.has_every_value_in(words)
}

/// A question that asks only to be told something, or a further order of the same kind.
pub(super) fn is_an_aside(words: &[String], subject: &Subject) -> bool {
    if words
        .after_phrase("while you, in the meantime, by the way")
        .is_some()
    {
        return words.has_only("while you do that in the meantime by way");
    }
    if has_second_thoughts(words) {
        return false;
    }
    let is_a_further_order = words.has(BESIDES)
        && subject.is_verb(words.after_any(COURTESIES).word(0))
        && subject.is_contradicted_by(words);
    is_a_further_order || asks_to_be_told(words) && subject.has_every_value_in(words)
}

fn asks_to_be_told(words: &[String]) -> bool {
    let courtesies = words.len() - words.after_any(COURTESIES).len();
    let start = &words[courtesies..];
    // "Do you have a blue one?"
    let proposes = among(start.word(1), "about if")
        || start.after_phrase("do you have, do you mind").is_some() && !start.has(FACTS);
    if proposes {
        return false;
    }
    let asks_for_a_fact = among(start.word(0), "give get have provide") && start.has(FACTS);
    among(start.word(0), OPENS_A_QUESTION)
        || asks_for_a_fact
        || (0..=courtesies).any(|at| words[at..].after_phrase(ASKS_TO_BE_TOLD).is_some())
}

fn has_second_thoughts(words: &[String]) -> bool {
    words.has(SECOND_THOUGHTS) || words.has(NEGATIONS) || words.has("no")
}
