//! Findings about what passes between the caller and the model, where the agent carries the sound.

use super::Case;
use crate::check::facts::{Facts, Job, Utterance};
use crate::check::speech::{Reply, Sentence, Speech};
use crate::check::{Evidence, blame};
use crate::finding::Origin;
use crate::language::claim::Outcome;
use crate::scenario::ToolEffect;
use crate::scenario::disturbance::Kind;

/// From the end of a line until the server has surely shown that it got it.
const SHOWS_WITHIN_MS: u64 = 3000;
/// How long after the last sound an agent may take to hang up.
const HANGS_UP_WITHIN_MS: u64 = 8000;
/// How far an agent's sound may lag behind the model's.
const LAG_MS: u64 = 300;
/// The longest pause in the sound of an agent that has fallen behind.
const STUTTER_MS: u64 = 1000;

/// The caller spoke to the agent on a sound connection, and the model never got it.
pub(super) fn unheard_line(case: &Case) -> Vec<Evidence> {
    let (facts, mut found) = (case.facts, Vec::new());
    let end_ms = facts.end.left_at.or(facts.end.closed_at).unwrap_or(0);
    if !facts.app_carries_the_voice || facts.end.error.is_some() {
        return found;
    }
    let lines = &facts.steps.utterances;
    for (at, line) in lines
        .iter()
        .enumerate()
        .filter(|(_, line)| line.asks_something)
    {
        let due_ms = line.end_ms + SHOWS_WITHIN_MS;
        // A later sign is the next line's.
        let by_ms = lines
            .get(at + 1)
            .map_or(end_ms, |next| next.when.ms.max(due_ms));
        let had_its_chance =
            due_ms <= end_ms && !facts.marks.had_an_outage_between(line.when.ms, due_ms);
        if had_its_chance && first_sign_ms(line, facts).is_none_or(|sign_ms| sign_ms > by_ms) {
            let detail = format!(
                "the caller said \"{}\" on a sound connection, and the model never got it",
                line.text
            );
            let excuse = blame::of_hearing(line, facts);
            found.push(Evidence::new(line.when.ms, detail).excused_by(excuse));
        }
    }
    found
}

/// A reply may be to a result, so it counts only where the server does not mark speech.
fn first_sign_ms(line: &Utterance, facts: &Facts) -> Option<u64> {
    let marks_speech =
        facts.steps.server_marks_speech && !facts.marks.was_disturbed_by(&[Kind::NoVoiceActivity]);
    let mut calls = facts.calls.ids().map(|call| facts.calls[call].made);
    let call_ms = calls.find(|made| *made > line.when).map(|made| made.ms);
    let signs = [
        line.first_sign_ms,
        line.answered_ms.filter(|_| !marks_speech),
        call_ms,
    ];
    signs.into_iter().flatten().min()
}

/// The model called for the end of the call, and the line stayed open.
pub(super) fn no_hang_up(case: &Case, speech: &Speech) -> Option<Evidence> {
    let facts = case.facts;
    let call = facts.calls.ids().next_back()?;
    let (key, made) = (facts.calls.key(call), facts.calls[call].made);
    let is_still_meant = facts.keys.effect(key) == ToolEffect::EndsCall
        && facts.calls.answer(call) != Some(Outcome::Failed)
        && facts.steps.utterances.iter().all(|line| line.when < made);
    let stayed_open = facts.is_on_a_line && facts.end.hung_up_at.or(facts.end.left_at).is_none();
    let quiet_since = speech
        .played_ms
        .last()
        .map_or(0, |(_, end)| *end)
        .max(made.ms);
    let waited = facts.end.closed_at?.saturating_sub(quiet_since);
    (is_still_meant && stayed_open && waited > HANGS_UP_WITHIN_MS).then(|| {
        let tool = &facts.calls[call].tool;
        let detail = format!(
            "the model called {tool}, and the line was still open after {waited} ms of silence"
        );
        case.evidence(made.ms, key, [call], detail)
    })
}

/// Why the caller never heard of a commit that the model was told of, if that is the agent's doing.
pub(super) fn why_unheard(job: &Job, facts: &Facts, speech: &Speech) -> Option<Origin> {
    let told_ms = facts
        .told
        .first(job.key, Outcome::Done, job.called_at..=u64::MAX)?;
    let is_about_it = |sentence: &&Sentence| {
        sentence.last_ms >= job.committed_at.unwrap_or(told_ms).min(told_ms)
            && sentence.claims.iter().any(|(key, _)| *key == Some(job.key))
    };
    let mut telling = speech.sentences.iter().filter(is_about_it).peekable();
    let first_ms = telling.peek().map(|sentence| sentence.at_ms);
    let mut replies = speech.turns.iter().filter(|reply| reply.at_ms >= told_ms);
    let has_played = match first_ms {
        Some(_) => telling.any(Sentence::has_mostly_played),
        // With no words to go by, any whole reply may have told it.
        None => replies.clone().any(|reply| reply.has_played),
    };
    if !speech.is_measured || has_played {
        return None;
    }
    let reply = replies.rfind(|reply| reply.at_ms <= first_ms.unwrap_or(u64::MAX));
    let due_ms = reply.map_or(told_ms, |Reply { due_ms, .. }| *due_ms) + LAG_MS;
    // A busy agent plays slowly, and may have had more to come.
    let was_playing = |at_ms: u64| {
        let mut since = speech.played_ms.iter().filter(|(_, end)| *end > told_ms);
        since.any(|(start, end)| (*start..=end + STUTTER_MS).contains(&at_ms))
    };
    let cuts_it = |line: &Utterance| {
        line.end_ms >= told_ms && (line.when.ms <= due_ms || was_playing(line.when.ms))
    };
    let was_cut_off = facts.steps.utterances.iter().any(cuts_it)
        || facts.end.left_at.is_some()
        || facts.marks.was_cut_between(told_ms, due_ms);
    match (facts.end.hung_up_at, facts.end.closed_at) {
        _ if was_cut_off => None,
        (Some(at_ms), _) if reply.is_none() || at_ms <= due_ms => Some(Origin::HungUpOnIt),
        (_, Some(closed_ms))
            if reply.is_some() && closed_ms + LAG_MS >= due_ms && !was_playing(closed_ms) =>
        {
            Some(Origin::NeverPlayed)
        }
        _ => None,
    }
}
