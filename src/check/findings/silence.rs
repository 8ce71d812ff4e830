//! Findings about a caller who gets no answer.

use std::collections::HashMap;

use super::Case;
use crate::check::speech::Speech;
use crate::check::{Evidence, blame};
use crate::conversation::Feature;
use crate::conversation::failure::Cause;
use crate::finding::Origin;
use crate::language::claim::{Outcome, Says};
use crate::language::key::KeyId;
use crate::timeline::Reason;

/// What the caller is waiting to hear about.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Awaited {
    Reply,
    Result(KeyId),
}

/// Of those that come in one millisecond, the first here is taken first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    /// A call, a job, an outage, or someone's voice: a silence has a reason.
    BusyBegins,
    BusyEnds,
    Awaits(Awaited),
    /// The model speaks, or the agent ends the conversation.
    WaitEnds,
}

/// An agent that is known to work has failed in the middle of a conversation.
pub(super) fn agent_down(case: &Case) -> Vec<Evidence> {
    let facts = case.facts;
    let expect = facts
        .script
        .as_ref()
        .and_then(|script| script.expect.as_ref());
    // One that was hung up on had worked until then.
    let must_survive = expect.is_some_and(|expect| expect.survives) || facts.end.left_at.is_some();
    let was_under_way = !facts.steps.utterances.is_empty() || !facts.marks.disturbances.is_empty();
    match (&facts.end.error, facts.end.closed_at) {
        (Some(error), Some(at_ms))
            if error.cause == Some(Cause::App) && was_under_way && must_survive =>
        {
            // The rest is the agent's own output.
            let sentences = error.message.lines().flat_map(|line| line.split(". "));
            let what = sentences
                .map(|it| it.trim_end_matches('.').to_owned())
                .next();
            vec![Evidence::new(at_ms, what.unwrap_or_default())]
        }
        _ => Vec::new(),
    }
}

/// The caller waits for an answer, with nothing running and the server reachable.
pub(super) fn dead_air(case: &Case, speech: &Speech) -> Vec<Evidence> {
    let Some(closed_at) = case.facts.end.left_at.or(case.facts.end.closed_at) else {
        return Vec::new();
    };
    let patience_ms = case.tolerances.patience_ms + case.facts.marks.delay_of_ours_ms();
    let mut found = Vec::new();
    let mut awaited = None;
    let mut busy = 0;
    let mut since = 0;
    for (at, step) in steps(case, speech) {
        if at > closed_at {
            break;
        }
        if let Some(awaited) = awaited
            && busy == 0
            && at - since > patience_ms
        {
            found.push(waited(case, awaited, since, at));
        }
        since = at;
        match step {
            Step::BusyBegins => busy += 1,
            Step::BusyEnds => busy -= 1,
            Step::Awaits(what) => awaited = Some(what),
            Step::WaitEnds => awaited = None,
        }
    }
    match awaited {
        Some(Awaited::Result(key)) if gave_every_chance(case) => {
            let detail = format!(
                "the model never spoke of the result of \"{}\"",
                case.wording(key)
            );
            found.push(
                case.evidence(since, key, [], detail)
                    .with_origin(Some(unspoken(case))),
            );
        }
        Some(awaited) if busy == 0 && closed_at - since > patience_ms => {
            found.push(waited(case, awaited, since, closed_at));
        }
        _ => {}
    }
    found
}

fn unspoken(case: &Case) -> Origin {
    let rules = case.facts.rules();
    if rules.has(Feature::Parts) {
        Origin::NotAskedAgain
    } else if rules.has(Feature::AskedReplies) {
        Origin::NoReplyAsked
    } else {
        Origin::UnspokenResult
    }
}

/// Our own end rule waits for the reply to a result. A recording's may not have.
fn gave_every_chance(case: &Case) -> bool {
    let ran_out = matches!(
        case.facts.end.reason,
        Some(Reason::Settled | Reason::Silence | Reason::AnchorTimeout)
    );
    ran_out && case.facts.script.is_some()
}

fn waited(case: &Case, awaited: Awaited, since: u64, until: u64) -> Evidence {
    let waited = format!(
        "with nothing running, the caller waited {} ms",
        until - since
    );
    match awaited {
        Awaited::Reply => Evidence::new(since, format!("{waited} for a reply"))
            .excused_by(blame::of_silence(since, case.facts)),
        Awaited::Result(key) => {
            let detail = format!("{waited} to hear the result of \"{}\"", case.wording(key));
            case.evidence(since, key, [], detail)
                .with_origin(Some(unspoken(case)))
        }
    }
}

fn steps(case: &Case, speech: &Speech) -> Vec<(u64, Step)> {
    let facts = case.facts;
    let mut steps = Vec::new();
    for (from, to) in busy_times(case, speech) {
        steps.extend([(from, Step::BusyBegins), (to.max(from), Step::BusyEnds)]);
    }
    for utterance in &facts.steps.utterances {
        steps.push((utterance.end_ms, Step::Awaits(Awaited::Reply)));
    }
    let first_confirmed = first_confirmations(speech);
    for telling in facts.news() {
        let is_owed = match telling.outcome {
            // The user knows what they cancelled.
            Outcome::Cancelled | Outcome::InProgress => false,
            Outcome::Done => first_confirmed
                .get(&telling.key)
                .is_none_or(|at| *at > telling.when.ms),
            _ => true,
        };
        if let (Some(key), true) = (telling.key, is_owed) {
            steps.push((telling.when.ms, Step::Awaits(Awaited::Result(key))));
        }
    }
    let ends = speech.arrivals_ms.iter().chain(&facts.marks.closes);
    steps.extend(ends.map(|at| (*at, Step::WaitEnds)));
    steps.sort_unstable();
    steps
}

/// When the caller first heard that each key was done. They wait for no more on that.
fn first_confirmations(speech: &Speech) -> HashMap<Option<KeyId>, u64> {
    let mut first = HashMap::new();
    for sentence in speech
        .sentences
        .iter()
        .filter(|sentence| sentence.heard.is_none())
    {
        for (key, _) in sentence
            .claims
            .iter()
            .filter(|(_, says)| *says == Says::Booked)
        {
            first.entry(*key).or_insert(sentence.at_ms);
        }
    }
    first
}

fn busy_times(case: &Case, speech: &Speech) -> Vec<(u64, u64)> {
    let facts = case.facts;
    let mut times = speech.played_ms.clone();
    times.extend(&facts.marks.outages);
    times.extend(
        facts
            .steps
            .utterances
            .iter()
            .map(|said| (said.when.ms, said.end_ms)),
    );
    times.extend(
        facts
            .jobs
            .iter()
            .map(|job| (job.started_at, job.ended_at().unwrap_or(u64::MAX))),
    );
    for call in facts.calls.ids() {
        let call = &facts.calls[call];
        let end = call.answered.into_iter().chain(call.died).min();
        times.push((call.made.ms, end.map_or(u64::MAX, |end| end.ms)));
    }
    times
}
