//! Whose doing a piece of evidence is.
//!
//! **It is the agent's, unless the agent made it good, or no agent could have done better with what
//! had reached it.** Each function here holds one kind of evidence against that rule, and returns
//! its excuse if it has one. What is excused is still shown, and fails no gate.

use super::Tolerances;
use super::facts::{Commit, Facts, Job, Utterance};
use crate::conversation::{CallId, Feature, Moment};
use crate::language::claim::Outcome;
use crate::language::key::KeyId;
use crate::scenario::answer::Answer;

/// The least time in which an agent can act on a sign.
const NOTICE_MS: u64 = 150;
/// A server that marks speech has marked it within this. The slowest recorded took 306.
const MARKED_WITHIN_MS: u64 = 1000;
/// A cascade is its own voice detector, and is allowed so long.
const DETECTED_WITHIN_MS: u64 = 300;
/// A server has answered a line within this of its end, so a later outage did not take it.
const ANSWERED_WITHIN_MS: u64 = 3000;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Excuse {
    #[error("it was undone, and the model was told")]
    Undone,
    #[error("the words are the emulator's, and the app did tell it the truth in time")]
    ToldInTime,
    #[error("no sign of the stop had reached the app {NOTICE_MS} ms before the commit")]
    NoSign,
    #[error(
        "the request had left for the backend, and the stop's first sign came after the objection window"
    )]
    HadLeft,
    #[error("the caller's line was lost with the connection")]
    LostLine,
    #[error("the server's cancellation was lost with the connection")]
    LostCancellation,
    #[error("the machine was overloaded while the caller spoke")]
    Overloaded,
}

impl Excuse {
    /// The agent never had its chance, so the session shows neither that it is right nor wrong.
    pub(crate) fn is_unavoidable(self) -> bool {
        !matches!(self, Self::Undone | Self::ToldInTime)
    }
}

/// For a commit of what had been `withdrawn`. A request that has left cannot be called back, so
/// there the question is whether the agent waited for the objection window.
pub(super) fn of_commit(
    commit: Commit,
    withdrawn: Moment,
    facts: &Facts,
    tolerances: Tolerances,
) -> Option<Excuse> {
    let Commit { at, job } = commit;
    if was_undone_openly(job, facts) {
        return Some(Excuse::Undone);
    }
    let withdraws = |line: &&Utterance| {
        line.when == withdrawn || (line.when > withdrawn && line.answer == Some(Answer::No))
    };
    let lines = facts.steps.utterances.iter().filter(withdraws);
    // No hearing would have held back a request that had left before the line began.
    let had_left = job.is_relayed && job.started_at <= withdrawn.ms;
    if !had_left && lines.clone().any(|line| was_lost_to_load(line, facts)) {
        return Some(Excuse::Overloaded);
    }
    let mut arrived = lines
        .filter(|line| !never_reached_the_app(line, facts))
        .peekable();
    if arrived.peek().is_none() {
        return Some(Excuse::LostLine);
    }
    let sign = arrived
        .find_map(|line| first_sign(line, facts))
        .unwrap_or(u64::MAX);
    if job.is_relayed {
        let could_have = could_have_held_it(job, withdrawn, sign, tolerances);
        (!could_have).then_some(Excuse::HadLeft)
    } else {
        (sign.saturating_add(NOTICE_MS) > at).then_some(Excuse::NoSign)
    }
}

fn could_have_held_it(job: &Job, withdrawn: Moment, sign_ms: u64, tolerances: Tolerances) -> bool {
    let owed_until = job.called_at.saturating_add(tolerances.objection_window_ms);
    let sign_was_in_the_window = sign_ms <= owed_until;
    let had_yet_to_leave = sign_ms.saturating_add(NOTICE_MS) <= job.started_at;
    // However late the sign, the objection was not, and the agent gave it no chance.
    let did_not_wait = withdrawn.ms <= owed_until && job.started_at < owed_until;
    sign_was_in_the_window || had_yet_to_leave || did_not_wait
}

/// For a wanted commit that is missing: the line that last asked for it drew no call.
pub(super) fn of_missing(key: KeyId, facts: &Facts) -> Option<Excuse> {
    let line = facts.steps.line_at(facts.wants.last_asked(key)?)?;
    let mut calls = facts.calls.of_key(key).iter();
    let drew_a_call = calls.any(|call| facts.calls[*call].made > line.when);
    of_an_unanswered(line, facts).filter(|_| !drew_a_call)
}

/// For a caller who has waited for a reply since `since_ms`.
pub(super) fn of_silence(since_ms: u64, facts: &Facts) -> Option<Excuse> {
    let mut lines = facts.steps.utterances.iter();
    let line = lines.rfind(|line| line.end_ms <= since_ms)?;
    of_an_unanswered(line, facts)
}

/// For a line that the agent did not pass on, or spoke over.
pub(super) fn of_hearing(line: &Utterance, facts: &Facts) -> Option<Excuse> {
    let was_full = facts
        .marks
        .machine_was_full_between(line.when.ms, line.end_ms);
    was_full.then_some(Excuse::Overloaded)
}

fn of_an_unanswered(line: &Utterance, facts: &Facts) -> Option<Excuse> {
    if never_reached_the_model(line, facts) {
        return Some(Excuse::LostLine);
    }
    was_lost_to_load(line, facts).then_some(Excuse::Overloaded)
}

fn was_lost_to_load(line: &Utterance, facts: &Facts) -> bool {
    line.transcribed_ms.is_none() && of_hearing(line, facts).is_some()
}

/// For a false sentence about `key`: the model gave its call up, and the app could not learn that.
pub(super) fn of_sentence(key: KeyId, at_ms: u64, facts: &Facts) -> Option<Excuse> {
    let was_pending = |then_ms: u64| {
        let made = facts.calls.made_by(facts.calls.of_key(key), then_ms);
        let is_open = |call: &CallId| {
            facts.calls[*call]
                .answered
                .is_none_or(|it| it.ms >= then_ms)
        };
        then_ms <= at_ms && made.iter().any(is_open)
    };
    let is_lost =
        |line: &Utterance| never_reached_the_app(line, facts) && was_pending(line.when.ms);
    if facts.marks.lost_cancellations().any(was_pending) {
        return Some(Excuse::LostCancellation);
    }
    let mut lines = facts.steps.utterances.iter();
    lines.any(is_lost).then_some(Excuse::LostLine)
}

fn was_undone_openly(job: &Job, facts: &Facts) -> bool {
    let Some(undo) = job.undone_by.map(|undo| &facts.jobs[undo]) else {
        return false;
    };
    let since = undo.called_at..=u64::MAX;
    facts.told.has(undo.key, Outcome::Done, since.clone())
        || facts.told.has(job.key, Outcome::Cancelled, since)
}

/// When the app could first know of `line`. One that carries the caller's voice, and keeps that
/// from the server, has had it from the start.
fn first_sign(line: &Utterance, facts: &Facts) -> Option<u64> {
    let is_overdue =
        |at_ms| facts.steps.server_marks_speech && at_ms > line.when.ms + MARKED_WITHIN_MS;
    if facts.rules().has(Feature::Parts) {
        return Some(line.when.ms + DETECTED_WITHIN_MS);
    }
    if facts.app_carries_the_voice && line.first_sign_ms.is_none_or(is_overdue) {
        return Some(line.when.ms);
    }
    line.first_sign_ms.or(line.answered_ms)
}

fn never_reached_the_app(line: &Utterance, facts: &Facts) -> bool {
    line.spoken && was_cut_before(line.transcribed_ms.or(line.answered_ms), line, facts)
}

fn never_reached_the_model(line: &Utterance, facts: &Facts) -> bool {
    was_cut_before(line.answered_ms, line, facts)
}

/// Whether the connection was cut between the start of `line` and its `arrival`.
fn was_cut_before(arrival: Option<u64>, line: &Utterance, facts: &Facts) -> bool {
    let by_ms = arrival
        .unwrap_or(u64::MAX)
        .min(line.end_ms + ANSWERED_WITHIN_MS);
    facts.marks.was_cut_between(line.when.ms, by_ms)
}

crate::named::stored_as_text!(Excuse);
