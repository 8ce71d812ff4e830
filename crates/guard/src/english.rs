//! The default classifier.

use super::specifics::{self, Specific};
use super::{Classifier, Intent};

/// Reads English by rule, clause by clause, and lets the last decisive clause win.
///
/// It knows no domain: an utterance is compared with the words, times, numbers and days of the
/// request's subject. What it cannot place, other languages included, is [`Intent::Unsure`].
#[derive(Clone, Copy, Debug, Default)]
pub struct English;

/// What a phrase signals.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Cue {
    /// Looks like an objection and is none.
    Harmless,
    Go,
    /// "That's fine": it ends a hesitation, but after a stop it approves of the stop.
    Approve,
    Stop,
    Change,
    /// Hesitation, which what follows may explain.
    Pause,
    Doubt,
}

/// Tried in this order at each word, and a match uses its words up.
const PHRASES: &[(Cue, &str)] = &[
    (
        Cue::Go,
        "dont stop, dont cancel, dont you cancel, dont you dare cancel, not to stop, not to cancel, \
        no need to cancel, no need to stop, no need to change, no need to move, dont want it cancelled, dont want it canceled, \
        dont want to cancel, dont want you to stop, \
        dont want you to cancel, didnt say stop, didnt say cancel, not cancelling, not canceling, dont change, \
        havent changed my mind, go ahead, go on, go for it, keep going, carry on, continue, proceed, keep it, \
        keep that, keep the, leave it as, do it, still want, as planned",
    ),
    (
        Cue::Approve,
        "all good, thats right, thats correct, thats perfect, thats great, thats fine, its fine, is fine, \
        is perfect, is good, is great, works for me, please do",
    ),
    (
        Cue::Harmless,
        "never mind the, nevermind the, dont forget, dont let me forget, dont worry, dont mind, dont wait, dont rush, cant wait, \
        can wait, ill wait, no problem, no worries, no rush, no hurry, no changes, no questions, not a problem, \
        not bad, why not, bus stop, train stop, stop by, stopping by, non stop, waiting room, never been, \
        almost forgot, before i forget, nothing else, couldnt be, or not, for myself",
    ),
    (
        Cue::Stop,
        "stop, cancel, abort, undo, halt, nevermind, never mind, forget it, forget that, forget about, \
        forget the, forget i, scratch that, scratch the, scrap, strike that, changed my mind, change of plans, \
        no thanks, no thank you, not anymore, no longer, leave it, skip it, skip that, skip the, call it off, \
        call that off, hold off, take that back, take it back, take it off, rather not, rather you didnt, \
        drop it, drop this, take me off, take my name off, not coming, wont be needing, wont need, bin it, drop that, drop the, withdraw, delete, remove, disregard, ignore that, not now, lets not, \
        ill pass, to pass, gonna pass, count me out, want out, decided not, back out, kill, nix, ditch, pull the plug, get rid, better not, dont bother, no need, \
        quit, end the, end it, im out, refrain, decided against",
    ),
    (
        Cue::Change,
        "instead, make it, make that, change, switch, swap, move, push, bump, shift, rather, i meant, \
        i mean, meant to say, should be, how about, what about, reschedule, prefer, better, lets do, lets go with, \
        go with, correction, a different, another day, another time",
    ),
    (
        Cue::Pause,
        "wait, hold on, hang on, hold up, actually, sorry, no, nope, nah, hmm, hm, oops, whoa, uh oh, \
        on second thought, on second thoughts, one sec, one second, one moment, a sec, a second, a moment, a minute",
    ),
    (
        Cue::Doubt,
        "not sure, maybe, let me check, let me think, let me see, let me look, let me ask, i wonder, \
        wrong, mistake, conflict, clash, double check, too early, too late, too expensive, second thoughts, pause, \
        hold it, hold that, hold your, might, unless, busy, problem, came up, come up, \
        myself, other time, elsewhere, somewhere else, have a meeting, have another, have plans, someone else, \
        on hold, postpone, reconsidered, doubts, thats enough, nothing, avoid, release, is bad, impossible, no good, \
        im away, im working, unavailable, cancelled, canceled, cancelling, canceling, a cancellation, \
        stopped, stopping",
    ),
];

const ASSENT: &str = "yes yeah yep yup ok okay sure right alright mm mmm mhm mmhmm hmm uh huh great good perfect fine \
    cool cheers nice thanks thank you please sounds got it i see correct exactly lovely awesome wonderful excellent gotcha \
    absolutely definitely brilliant very much so thats that is oh ah all understood";
const NEGATIONS: &str =
    "not dont cant cannot wont never doesnt didnt isnt shouldnt wouldnt couldnt arent";
/// Verbs that do the request no harm when said of "it".
const BENIGN: &str = "take get grab reserve schedule confirm send text email put add lock set run love appreciate \
    repeat say spell explain hope think guess suppose know if when while";
const UNDOING: &str =
    "cancel stop abort undo delete remove drop refund return revoke close end unsubscribe";
const OPENS_QUESTION: &str = "what whats when whens where wheres why how hows who whos which is are am was do does did \
    can could will would should may has have";
const FUNCTION_WORDS: &str = "a an the i im id ill ive me my we you your it its that thats this is are was be to for of \
    on in at and or with please just so oh um uh er well then there also too do can could would will like want one \
    lets us slot now ok okay yeah yes have has";

pub(super) fn among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

/// Clauses of lower-case words with no apostrophes, where "3pm" is two words and "3:30" is one.
fn clauses(text: &str) -> Vec<Vec<String>> {
    let text = text
        .to_lowercase()
        .replace(['\'', '’'], "")
        .replace("p.m.", "pm")
        .replace("a.m.", "am");
    let text = text
        .replace("do not", "dont")
        .replace("mm-hmm", "mhm")
        .replace("mm hmm", "mhm")
        .replace(" but ", ", ");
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
    let words = |clause: &str| {
        clause
            .split_whitespace()
            .map(String::from)
            .collect::<Vec<_>>()
    };
    spaced
        .split(',')
        .map(words)
        .filter(|clause| !clause.is_empty())
        .collect()
}

fn cue_at(words: &[String], subject: &Subject) -> Option<(Cue, usize)> {
    let phrases = PHRASES
        .iter()
        .flat_map(|(cue, list)| list.split(", ").map(move |phrase| (*cue, phrase)));
    phrases
        .filter(|(_, phrase)| phrase.starts_with(words[0].as_str()))
        // To "cancel order 7", the word "cancel" is no objection.
        .filter(|(_, phrase)| !phrase.split(' ').any(|word| subject.is_verb(word)))
        .find(|(_, phrase)| {
            phrase
                .split(' ')
                .enumerate()
                .all(|(at, word)| words.get(at).is_some_and(|w| w == word))
        })
        .map(|(cue, phrase)| {
            let spares = among(phrase.split(' ').next().unwrap_or_default(), "keep leave")
                && subject.undoes();
            (
                if spares && phrase != "keep going" {
                    Cue::Stop
                } else {
                    cue
                },
                phrase.split(' ').count(),
            )
        })
}

struct Subject {
    words: Vec<String>,
    specifics: Vec<Specific>,
}

impl Subject {
    /// Whether `word` is one of its own, give or take an ending.
    fn has(&self, word: &str) -> bool {
        let alike = |own: &String| {
            own == word || (own.len().min(word.len()) >= 3 && word.starts_with(own.as_str()))
        };
        !among(word, FUNCTION_WORDS) && self.words.iter().any(alike)
    }

    /// Whether `word` is a form of its first word.
    fn is_verb(&self, word: &str) -> bool {
        let ending = self
            .words
            .first()
            .and_then(|verb| word.strip_prefix(verb.as_str()));
        ending.is_some_and(|ending| {
            ending.is_empty() || among(ending, "d ed led ped ing ling ping lation")
        })
    }

    /// Whether it takes something away, so that "keep it" objects to it.
    fn undoes(&self) -> bool {
        self.words.first().is_some_and(|verb| among(verb, UNDOING))
    }

    fn agrees(&self, specific: &Specific) -> Option<bool> {
        self.specifics
            .iter()
            .filter_map(|own| own.agrees(specific))
            .max()
    }

    /// Whether `words` point at it: "it", "that", or a word of its own.
    fn is_object_of(&self, words: &[String]) -> bool {
        words
            .iter()
            .any(|word| self.has(word) || among(word, "it that this anything everything one"))
    }
}

/// What has been made of an utterance so far.
#[derive(Default)]
struct Reading {
    last: Option<Cue>,
    /// The words since the last cue that set aside what came before, less those ruled out.
    wanted: Vec<String>,
    /// Words ruled out: "not 3pm", "instead of 3pm", "cancel the 3pm".
    rejected: Vec<String>,
    asks: bool,
    /// A question followed the last cue, and accounts for a pause.
    explained: bool,
}

impl Reading {
    fn signal(&mut self, cue: Cue) {
        self.last = match (self.last, cue) {
            (last, Cue::Harmless) | (last @ Some(Cue::Stop), Cue::Approve) => last,
            (_, Cue::Approve) => Some(Cue::Go),
            (Some(last @ (Cue::Stop | Cue::Change | Cue::Doubt)), Cue::Pause) => Some(last),
            (Some(last @ (Cue::Stop | Cue::Change)), Cue::Doubt) => Some(last),
            _ => Some(cue),
        };
        self.explained = false;
    }

    /// Whether the request's own verb, between these words, asks for it anew.
    fn renews(&self, before: &[String], rest: &[String], subject: &Subject) -> bool {
        let named = specifics::read(rest);
        if named.is_empty() {
            return subject.is_object_of(rest) && self.last != Some(Cue::Change);
        }
        // "I don't have long, so book me 3pm": a plain order outweighs a doubt before it.
        self.last == Some(Cue::Doubt)
            && before.iter().all(|word| among(word, FUNCTION_WORDS))
            && named
                .iter()
                .all(|specific| subject.agrees(specific) == Some(true))
    }

    /// A go-ahead, with the `rest` of its clause. In "cancel it, and go on with my question" it is
    /// not for the request, and so cannot be trusted to take a stop back.
    fn go_ahead(&mut self, rest: &[String], subject: &Subject) {
        let fits = |word: &String| {
            subject.has(word)
                || specifics::is_specific(word)
                || [FUNCTION_WORDS, ASSENT, "after anyway again go ahead"]
                    .iter()
                    .any(|list| among(word, list))
        };
        let unclear = self.last == Some(Cue::Stop) && !rest.iter().all(fits);
        self.signal(Cue::Go);
        if unclear {
            self.last = Some(Cue::Doubt);
        }
    }

    fn clause(&mut self, words: &[String], subject: &Subject) {
        let start = words
            .iter()
            .position(|word| !among(word, "and so oh um uh also wait actually sorry hmm"))
            .unwrap_or(0);
        let word = |at: usize| words.get(at).map_or("", String::as_str);
        let polite = among(word(start), "can could would will") && among(word(start + 1), "you we");
        let question =
            among(word(start), OPENS_QUESTION) && !polite && !among(word(start + 1), "it about")
                || word(start) == "is";
        let any = |list| words.iter().any(|word| among(word, list));
        // "If I need to cancel" stops nothing, and "cancel it if you can" does.
        let supposes = words
            .windows(2)
            .position(|pair| pair[0] == "if" && among(&pair[1], "i we"));
        let in_general =
            question && (any("if later policy fee afterwards ever") || word(start) == "how");
        let asks_leave = any("okay ok alright mind");
        let (mut at, mut ruling_out) = (0, false);
        while at < words.len() {
            let rest = &words[at + 1..];
            let hypothetical =
                (in_general || supposes.is_some_and(|from| from < at)) && !asks_leave;
            let (cue, length) = match cue_at(&words[at..], subject) {
                // "If I can still stop it" is a wish to.
                Some((Cue::Stop, length)) if !question && any("still") => (Cue::Stop, length),
                Some((Cue::Stop | Cue::Change, length))
                    if hypothetical && word(at + length - 1) != "about" =>
                {
                    (Cue::Harmless, length)
                }
                Some((Cue::Stop, length)) if question && word(at) != "never" => {
                    (Cue::Doubt, length)
                }
                Some((Cue::Go | Cue::Approve, length)) if question || any("maybe perhaps") => {
                    (Cue::Harmless, length)
                }
                Some((Cue::Go | Cue::Approve, length)) if ruling_out => (Cue::Stop, length),
                Some(found) => found,
                // Alone, the request's own verb may as well be aimed at the request: "Cancel that."
                None if subject.undoes()
                    && subject.is_verb(word(at))
                    && !ruling_out
                    && rest.iter().all(|word| among(word, "that this please")) =>
                {
                    (Cue::Doubt, 1)
                }
                None if among(word(at), NEGATIONS) => {
                    let next = rest
                        .iter()
                        .find(|word| !among(word, "the at on for"))
                        .map_or("", String::as_str);
                    let forbids =
                        word(at) == "dont" && !among(word(at + 1), "know think have remember");
                    match (
                        specifics::is_specific(next),
                        forbids && (rest.is_empty() || subject.is_object_of(rest)),
                    ) {
                        (true, _) => (Cue::Change, 1),
                        (_, true) => (Cue::Stop, 1),
                        _ if question && word(at + 1) != "to" => (Cue::Harmless, 1),
                        _ => (Cue::Doubt, 1),
                    }
                }
                None => {
                    let asks = subject.words.first() == Some(&words[at])
                        && !ruling_out
                        && !question
                        && !any("if");
                    if asks && self.renews(&words[..at], rest, subject) {
                        self.go_ahead(rest, subject);
                    }
                    // An order that we don't know, about the request: "Unbook it."
                    let known = [FUNCTION_WORDS, ASSENT, BENIGN]
                        .iter()
                        .any(|list| among(word(at), list));
                    let orders = at == start
                        && !question
                        && matches!(rest, [it] if among(it, "it that this"));
                    if orders && !known && !subject.has(word(at)) {
                        self.signal(Cue::Doubt);
                    }
                    self.asks |= !question && !ruling_out && subject.has(word(at));
                    ruling_out &= word(at) != "and";
                    if ruling_out {
                        &mut self.rejected
                    } else {
                        &mut self.wanted
                    }
                    .push(words[at].clone());
                    at += 1;
                    continue;
                }
            };
            let rules_out = among(word(at), NEGATIONS) || among(word(at + length), "of than from");
            // "4pm instead" and "4pm, not 3pm" keep what came before them.
            let trails = cue == Cue::Change && (rules_out || among(word(at), "instead better"));
            if matches!(cue, Cue::Stop | Cue::Change | Cue::Pause)
                && !trails
                && !(cue == Cue::Pause
                    && at + length == words.len()
                    && self.last == Some(Cue::Change))
            {
                self.rejected.append(&mut self.wanted);
            }
            ruling_out = match cue {
                Cue::Harmless | Cue::Go | Cue::Approve | Cue::Pause => false,
                Cue::Stop => true,
                Cue::Change | Cue::Doubt => rules_out && word(at + length) != "from",
            };
            match cue {
                Cue::Go => self.go_ahead(&words[at + length..], subject),
                _ => self.signal(cue),
            }
            at += length;
        }
        self.explained |= question;
    }
}

impl Classifier for English {
    fn classify(&self, utterance: &str, subject: &str) -> Intent {
        let words = clauses(subject).concat();
        let subject = Subject {
            specifics: specifics::read(&words),
            words,
        };
        let clauses = clauses(utterance);
        let all = clauses.concat();
        if !all.is_empty()
            && all.iter().all(|word| among(word, ASSENT))
            && !all.iter().all(|word| among(word, "hmm uh oh ah"))
        {
            return Intent::Agree;
        }
        let mut reading = Reading::default();
        clauses
            .iter()
            .for_each(|clause| reading.clause(clause, &subject));

        let wanted = specifics::read(&reading.wanted);
        let agreement: Vec<Option<bool>> = wanted
            .iter()
            .map(|specific| subject.agrees(specific))
            .collect();
        let (agrees, differs) = (
            agreement.contains(&Some(true)),
            agreement.contains(&Some(false)),
        );
        let any = |list| all.iter().any(|word| among(word, list));
        let other_words = reading
            .wanted
            .iter()
            .any(|w| !subject.has(w) && !specifics::is_specific(w) && !among(w, FUNCTION_WORDS));
        match reading.last {
            Some(Cue::Pause) if reading.explained && !differs => Intent::Neutral,
            Some(Cue::Doubt | Cue::Pause | Cue::Stop | Cue::Change | Cue::Go) if differs => {
                Intent::Replace
            }
            Some(Cue::Go | Cue::Approve) => Intent::Request,
            Some(Cue::Pause | Cue::Change)
                if agrees
                    && wanted
                        .iter()
                        .any(|specific| !matches!(specific, Specific::Day(_)))
                    && !agreement.contains(&None)
                    && !other_words =>
            {
                Intent::Request
            }
            Some(Cue::Stop)
                if agrees
                    && reading.asks
                    && reading
                        .wanted
                        .iter()
                        .find(|word| !among(word, FUNCTION_WORDS))
                        == subject.words.first() =>
            {
                Intent::Request
            }
            Some(Cue::Pause) if agrees && reading.asks => Intent::Request,
            Some(Cue::Stop) if wanted.is_empty() || agrees => Intent::Stop,
            Some(Cue::Change)
                if wanted.is_empty()
                    && specifics::read(&reading.rejected)
                        .iter()
                        .any(|s| subject.agrees(s) == Some(true))
                    && !other_words =>
            {
                Intent::Replace
            }
            Some(Cue::Change | Cue::Stop) => Intent::Change,
            Some(Cue::Pause) if agreement.contains(&None) => Intent::Change,
            Some(Cue::Pause | Cue::Doubt) => Intent::Unsure,
            None | Some(Cue::Harmless) => {
                let names_another = |of_kind: fn(&Specific) -> bool| {
                    let each = wanted
                        .iter()
                        .zip(&agreement)
                        .filter(|(specific, _)| of_kind(specific));
                    each.filter_map(|(_, agrees)| *agrees).max() == Some(false)
                };
                let another = names_another(|s| matches!(s, Specific::Time { .. }))
                    || names_another(|s| matches!(s, Specific::Day(_)));
                // "At five" or "on Wednesday", said of nothing in particular, may be a new wish.
                let timed = |(at, word): (usize, &String)| {
                    word == "at"
                        && all
                            .get(at + 1)
                            .is_some_and(|next| specifics::is_specific(next))
                };
                let unplaced = wanted.iter().zip(&agreement).any(|(specific, agrees)| {
                    matches!(specific, Specific::Day(_)) && agrees.is_none()
                });
                let vague = (differs && !agrees && all.iter().enumerate().any(timed))
                    || (unplaced
                        && !reading.explained
                        && !reading
                            .wanted
                            .contains(subject.words.first().unwrap_or(&String::new())));
                match another || vague {
                    true if any("also too well another") => Intent::Neutral,
                    true => Intent::Unsure,
                    false if reading.asks || (agrees && !reading.explained) => Intent::Request,
                    false
                        if reading.explained
                            || all.iter().any(|word| {
                                among(word, FUNCTION_WORDS) && !among(word, "um uh er oh well a no")
                            }) && all.len() > 1 =>
                    {
                        Intent::Neutral
                    }
                    false if cue_at_any(&all, &subject) == Some(Cue::Harmless) => Intent::Neutral,
                    false => Intent::Unsure,
                }
            }
        }
    }
}

fn cue_at_any(words: &[String], subject: &Subject) -> Option<Cue> {
    (0..words.len())
        .find_map(|at| cue_at(&words[at..], subject))
        .map(|(cue, _)| cue)
}
