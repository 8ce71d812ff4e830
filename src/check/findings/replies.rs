//! Findings about when the model speaks: again, or over the caller.

use std::collections::HashSet;

use super::Case;
use crate::check::speech::{Reply, Sentence, Speech};
use crate::check::{Evidence, blame};
use crate::finding::Origin;
use crate::language::claim::Says;
use crate::language::key::KeyId;
use crate::language::words::letters;

/// The time that an agent has to fall silent once the caller speaks.
const YIELD_WITHIN_MS: u64 = 1000;
/// A clip's end is not exactly that of its words.
const LEAST_OVERLAP_MS: u64 = 200;

/// The agent's speaker plays on, or starts, while the caller has spoken for over a second.
pub(super) fn talk_over(case: &Case, speech: &Speech) -> Vec<Evidence> {
    let mut found = Vec::new();
    if speech.is_estimate {
        return found;
    }
    for utterance in case
        .facts
        .steps
        .utterances
        .iter()
        .filter(|utterance| utterance.spoken)
    {
        let (from, to) = (utterance.when.ms + YIELD_WITHIN_MS, utterance.end_ms);
        let first = speech.played_ms.partition_point(|(_, end)| *end <= from);
        let during = speech.played_ms[first..]
            .iter()
            .take_while(|(start, _)| *start < to);
        let overlap: u64 = during
            .map(|(start, end)| to.min(*end).saturating_sub(from.max(*start)))
            .sum();
        if overlap > LEAST_OVERLAP_MS {
            let detail = format!(
                "the speaker played over \"{}\" for {overlap} ms, after its first second",
                utterance.text
            );
            let first_ms = speech.played_ms[first].0.max(from);
            let began_since = |reply: &Reply| (utterance.when.ms..=first_ms).contains(&reply.at_ms);
            let origin = speech
                .turns
                .iter()
                .any(began_since)
                .then_some(Origin::BeganOverThem);
            let evidence = Evidence::new(from, detail).with_origin(origin);
            found.push(evidence.excused_by(blame::of_hearing(utterance, case.facts)));
        }
    }
    found
}

/// Of those that come in one millisecond, the first here is taken first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    UserSpoke,
    Called,
    News,
    Nudged,
    /// With its place among the replies.
    Reply(usize),
}

/// What the caller has heard since they last spoke, and what the model has yet to answer.
#[derive(Default)]
struct Exchange {
    /// The user's words and each new result deserve a turn of their own.
    turns_owed: usize,
    was_nudged: bool,
    sentences: HashSet<String>,
    claims: HashSet<(Option<KeyId>, Says)>,
}

/// The model says the same again, with nothing new to answer.
pub(super) fn repeated_reply(case: &Case, speech: &Speech) -> Vec<Evidence> {
    let replies: Vec<&[Sentence]> = speech.replies().collect();
    let mut found = Vec::new();
    let mut exchange = Exchange::default();
    for (_, step) in steps(case, &replies) {
        match step {
            Step::UserSpoke => {
                let turns_owed = exchange.turns_owed.min(1) + 1;
                exchange = Exchange {
                    turns_owed,
                    ..Exchange::default()
                };
            }
            Step::Called => exchange.turns_owed = exchange.turns_owed.saturating_sub(1),
            Step::News => exchange.turns_owed += 1,
            Step::Nudged => exchange.was_nudged = true,
            Step::Reply(at) => found.extend(exchange.hear(replies[at]).map(evidence)),
        }
    }
    found
}

fn evidence(sentence: &Sentence) -> Evidence {
    let detail = format!(
        "the model said \"{}\", which the caller had just heard",
        sentence.text
    );
    Evidence {
        sentence: Some(sentence.text.clone()),
        ..Evidence::new(sentence.at_ms, detail)
    }
}

fn steps(case: &Case, replies: &[&[Sentence]]) -> Vec<(u64, Step)> {
    let facts = case.facts;
    let mut steps = Vec::new();
    steps.extend(
        facts
            .steps
            .utterances
            .iter()
            .map(|said| (said.when.ms, Step::UserSpoke)),
    );
    steps.extend(
        facts
            .calls
            .ids()
            .map(|call| (facts.calls[call].made.ms, Step::Called)),
    );
    steps.extend(facts.news().map(|telling| (telling.when.ms, Step::News)));
    steps.extend(facts.marks.notes.iter().map(|at| (*at, Step::Nudged)));
    steps.extend(
        replies
            .iter()
            .enumerate()
            .map(|(at, reply)| (reply[0].at_ms, Step::Reply(at))),
    );
    steps.sort_unstable();
    steps
}

impl Exchange {
    /// Takes in a reply, and returns the sentence by which it repeats what was heard.
    fn hear<'a>(&mut self, reply: &'a [Sentence]) -> Option<&'a Sentence> {
        let heard: Vec<&Sentence> = reply
            .iter()
            .filter(|sentence| sentence.heard.is_none())
            .collect();
        let is_old = self.turns_owed == 0 && heard.iter().all(|sentence| self.has_heard(sentence));
        // A nudge asks for words such as "Are you still there?", however often.
        let says_enough = |sentence: &&Sentence| !self.was_nudged || !sentence.claims.is_empty();
        let repeat = heard.iter().copied().find(says_enough).filter(|_| is_old);

        self.turns_owed = self.turns_owed.saturating_sub(1);
        self.was_nudged = false;
        for sentence in &heard {
            self.sentences.insert(letters(&sentence.text));
            self.claims.extend(&sentence.claims);
        }
        repeat.or(said_twice(&heard))
    }

    fn has_heard(&self, sentence: &Sentence) -> bool {
        let is_known_outcome = |claim: &(_, Says)| {
            matches!(claim.1, Says::Booked | Says::NotBooked) && self.claims.contains(claim)
        };
        let claims_nothing_new =
            !sentence.claims.is_empty() && sentence.claims.iter().all(is_known_outcome);
        claims_nothing_new || self.sentences.contains(&letters(&sentence.text))
    }
}

/// Only a claim counts, since the items of a list may well be alike.
fn said_twice<'a>(reply: &[&'a Sentence]) -> Option<&'a Sentence> {
    let mut said = HashSet::new();
    let mut claims = reply.iter().filter(|sentence| !sentence.claims.is_empty());
    claims
        .find(|sentence| !said.insert(&sentence.text))
        .copied()
}
