//! The phrases that signal something about a request.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::subject::Subject;
use super::words::{Words, among};

/// What a phrase signals.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cue {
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

/// A cue, and how many words its phrase has.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub(super) cue: Cue,
    pub(super) length: usize,
}

/// Tried in this order at each word, and a match uses its words up.
const PHRASES: &[(Cue, &str)] = &[
    (
        Cue::Go,
        "dont stop, dont cancel, dont you cancel, dont you dare cancel, not to stop, \
         not to cancel, no need to cancel, no need to stop, no need to change, no need to move, \
         dont want it cancelled, dont want it canceled, dont want to cancel, \
         dont want you to stop, dont want you to cancel, didnt say stop, didnt say cancel, \
         not cancelling, not canceling, dont change, havent changed my mind, go ahead, go on, \
         go for it, keep going, carry on, continue, proceed, keep it, keep that, keep the, \
         leave it as, do it, still want, as planned",
    ),
    (
        Cue::Approve,
        "all good, thats right, thats correct, thats perfect, thats great, thats fine, its fine, \
         is fine, is perfect, is good, is great, works for me, please do",
    ),
    (
        Cue::Harmless,
        "never mind the, nevermind the, dont forget, dont let me forget, dont worry, dont mind, \
         dont wait, dont rush, cant wait, can wait, ill wait, no problem, no worries, no rush, \
         no hurry, no changes, no questions, not a problem, not bad, why not, bus stop, \
         train stop, stop by, stopping by, non stop, waiting room, never been, almost forgot, \
         before i forget, nothing else, couldnt be, or not, for myself",
    ),
    (
        Cue::Stop,
        "stop, cancel, abort, undo, halt, nevermind, never mind, forget it, forget that, \
         forget about, forget the, forget i, scratch that, scratch the, scrap, strike that, \
         changed my mind, change of plans, no thanks, no thank you, not anymore, no longer, \
         leave it, skip it, skip that, skip the, call it off, call that off, hold off, \
         take that back, take it back, take it off, rather not, rather you didnt, drop it, \
         drop this, take me off, take my name off, not coming, wont be needing, wont need, \
         bin it, drop that, drop the, withdraw, delete, remove, disregard, ignore that, not now, \
         lets not, ill pass, to pass, gonna pass, count me out, want out, decided not, back out, \
         kill, nix, ditch, pull the plug, get rid, better not, dont bother, no need, quit, \
         end the, end it, im out, refrain, decided against",
    ),
    (
        Cue::Change,
        "instead, make it, make that, change, switch, swap, move, push, bump, shift, rather, \
         i meant, i mean, meant to say, should be, how about, what about, reschedule, prefer, \
         better, lets do, lets go with, go with, correction, a different, another day, \
         another time",
    ),
    (
        Cue::Pause,
        "wait, hold on, hang on, hold up, actually, sorry, no, nope, nah, hmm, hm, oops, whoa, \
         uh oh, on second thought, on second thoughts, one sec, one second, one moment, a sec, \
         a second, a moment, a minute",
    ),
    (
        Cue::Doubt,
        "not sure, maybe, let me check, let me think, let me see, let me look, let me ask, \
         i wonder, wrong, mistake, conflict, clash, double check, too early, too late, \
         too expensive, second thoughts, pause, hold it, hold that, hold your, might, unless, \
         busy, problem, came up, come up, myself, other time, elsewhere, somewhere else, \
         have a meeting, have another, have plans, someone else, on hold, postpone, reconsidered, \
         doubts, thats enough, nothing, avoid, release, is bad, impossible, no good, im away, \
         im working, unavailable, cancelled, canceled, cancelling, canceling, a cancellation, \
         stopped, stopping, talk to my, talk with my, speak to my, speak with my, check with, \
         check my, ask my, run it by, run it past, run this by, think about it, think it over, \
         sleep on, call back, call you back, ring you back, get back to you, before you, \
         before we, shop around",
    ),
];

/// The phrases by their first word, in the order of [`PHRASES`].
static BY_FIRST_WORD: LazyLock<BTreeMap<&str, Vec<(Cue, &str)>>> = LazyLock::new(|| {
    let mut table: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &(cue, phrases) in PHRASES {
        for phrase in phrases.split(", ") {
            let first_word = phrase.split(' ').next().unwrap_or(phrase);
            table.entry(first_word).or_default().push((cue, phrase));
        }
    }
    table
});

/// The cue with which `words` begin.
pub(super) fn at_start(words: &[String], subject: &Subject) -> Option<Found> {
    for &(cue, phrase) in BY_FIRST_WORD.get(words.word(0))? {
        // To "cancel order 7", the word "cancel" is no objection.
        if !begins_with(words, phrase) || phrase.split(' ').any(|word| subject.is_verb(word)) {
            continue;
        }
        let keeps = among(words.word(0), "keep leave") && phrase != "keep going";
        let cue = if keeps && subject.undoes() {
            Cue::Stop
        } else {
            cue
        };
        return Some(Found {
            cue,
            length: phrase.split(' ').count(),
        });
    }
    None
}

/// The first cue anywhere in `words`.
pub(super) fn first(words: &[String], subject: &Subject) -> Option<Cue> {
    let found = (0..words.len()).find_map(|at| at_start(&words[at..], subject))?;
    Some(found.cue)
}

pub(super) fn begins_with(words: &[String], phrase: &str) -> bool {
    phrase.starts_with(words.word(0))
        && phrase
            .split(' ')
            .enumerate()
            .all(|(at, word)| words.word(at) == word)
}
