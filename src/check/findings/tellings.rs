//! Findings about what the app told the model of its jobs.

use super::commits::standing;
use super::{Case, line};
use crate::check::facts::{Channel, Commit, Facts, Job, Telling};
use crate::check::speech::Speech;
use crate::check::{Evidence, NotJudged};
use crate::conversation::Feature;
use crate::finding::Origin;
use crate::language::claim::Outcome;
use crate::language::key::KeyId;

/// Whether the model learnt of a job's outcome.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Learnt {
    Yes,
    /// Something that we cannot read may have said so.
    Perhaps,
    No,
}

impl Learnt {
    pub(super) fn of(job: &Job, by_ms: u64, facts: &Facts) -> Self {
        let told = |outcome, from_ms| facts.told.has(job.key, outcome, from_ms..=by_ms);
        let had_the_truth = match job.committed_at {
            Some(_) => told(Outcome::Done, job.called_at),
            None => told(Outcome::Failed, job.called_at) || told(Outcome::Cancelled, job.called_at),
        };
        let said_unknown_at = facts
            .told
            .first(job.key, Outcome::Unknown, job.called_at..=by_ms);
        if had_the_truth || said_unknown_at.is_some_and(|at_ms| was_unknown(job, at_ms)) {
            Self::Yes
        } else if told(Outcome::Unreadable, job.ended_at().map_or(job.called_at, |end| end.saturating_sub(job.leeway_ms())))
            // A tool may answer first, and leave its write to a task.
            || (job.is_relayed || job.recorded.is_some()) && facts.told.has(job.key, Outcome::Unreadable, job.called_at..=job.started_at)
        {
            Self::Perhaps
        } else {
            Self::No
        }
    }
}

/// Only of our own backend do we see that the app had its answer.
fn was_unknown(job: &Job, at_ms: u64) -> bool {
    !job.passed_through_us()
        || job.reply_was_lost
        || job
            .ended_at()
            .is_none_or(|end| at_ms <= end + job.leeway_ms())
}

/// The commits that the model should have heard of. A surplus one is a finding of its own.
fn to_be_told<'a>(case: &Case<'a>) -> Vec<Commit<'a>> {
    let mut all = Vec::new();
    if !case.shows_omissions() {
        return all;
    }
    for (key, mut commits) in standing(case.facts) {
        commits.retain(|commit| {
            commit.job.call.is_some()
                && !case.is_after_the_session(commit.at + commit.job.leeway_ms())
        });
        commits.truncate(case.facts.wants.peak(key).max(1));
        all.extend(commits);
    }
    all
}

/// A key committed, and neither a response under a live id nor a note said so. On a line, the
/// sentence that tells it has to play too.
pub(super) fn untold_commit(case: &Case, speech: &Speech) -> Vec<Evidence> {
    let mut found = Vec::new();
    for Commit { at, job } in to_be_told(case) {
        if Learnt::of(job, u64::MAX, case.facts) != Learnt::No {
            if let Some(origin) = line::why_unheard(job, case.facts, speech) {
                let how = if origin == Origin::HungUpOnIt {
                    "the agent hung up before the caller had heard that"
                } else {
                    "the reply that said so never played"
                };
                let detail = format!("\"{}\" committed, and {how}", case.wording(job.key));
                found.push(
                    case.evidence(at, job.key, job.call, detail)
                        .with_origin(Some(origin)),
                );
            }
            continue;
        }
        let says_so = |telling: &Telling| {
            let is_since = telling.when.ms >= job.called_at;
            is_since && telling.key == Some(job.key) && telling.outcome == Outcome::Done
        };
        let is_unspoken = case.facts.rules().has(Feature::AskedReplies)
            && case.facts.tellings.iter().any(says_so);
        let why = if is_unspoken {
            "no response of the model's followed the result, so the user never heard of it"
        } else {
            "neither a response under a live id nor a note said so"
        };
        let detail = format!("\"{}\" committed, and {why}", case.wording(job.key));
        let told = |outcome| {
            case.facts
                .told
                .has(job.key, outcome, job.called_at..=u64::MAX)
        };
        let origin = if case.facts.end.hung_up_at.is_some() && is_unspoken {
            Some(Origin::HungUpOnIt)
        } else if is_unspoken {
            Some(Origin::NoReplyAsked)
        } else if told(Outcome::Empty) {
            Some(Origin::EmptyResponse)
        } else if job.reply_was_lost || told(Outcome::Failed) {
            Some(Origin::NoAnswer)
        } else {
            None
        };
        found.push(
            case.evidence(at, job.key, job.call, detail)
                .with_origin(origin),
        );
    }
    found
}

/// The app told the model that a job succeeded when it did not, or failed when it committed.
pub(super) fn false_report(case: &Case) -> Vec<Evidence> {
    let facts = case.facts;
    let mut found = Vec::new();
    for telling in &facts.tellings {
        let Some(key) = telling.key.filter(|key| !says_both(telling, *key, facts)) else {
            continue;
        };
        let (told, truth, origin) =
            if telling.outcome == Outcome::Done && came_to_nothing(telling, key, facts) {
                ("succeeded", "it did not commit", None)
            } else if telling.outcome.is_not_done() && took_effect(telling, key, facts) {
                let origin = if telling.outcome == Outcome::Failed {
                    Origin::NoAnswer
                } else {
                    Origin::AbortedTooLate
                };
                ("did not go through", "it committed", Some(origin))
            } else {
                continue;
            };
        let detail = format!(
            "the app told the model that \"{}\" {told}, and {truth}",
            case.wording(key)
        );
        let call = match telling.by {
            Channel::Response(call) => Some(call),
            Channel::Note => None,
        };
        found.push(
            case.evidence(telling.when.ms, key, call, detail)
                .with_origin(origin),
        );
    }
    found
}

/// Where one note reads both ways, the misreading is more likely ours.
fn says_both(telling: &Telling, key: KeyId, facts: &Facts) -> bool {
    let says = |outcome| {
        facts
            .told
            .has(key, outcome, telling.when.ms..=telling.when.ms)
    };
    telling.by == Channel::Note && says(Outcome::Done) && says(Outcome::Cancelled)
}

/// Every job of `key` ended, and too few committed for this telling to be of one that did.
fn came_to_nothing(telling: &Telling, key: KeyId, facts: &Facts) -> bool {
    let history = facts.history.of_key(key);
    let is_open = history
        .last_end
        .map_or(!facts.is_recorded(key), |end| end == u64::MAX);
    if is_open {
        return false;
    }
    let own_job_did_not = match telling.by {
        Channel::Response(call) => {
            let mut jobs = facts.jobs.of_call(call).peekable();
            jobs.peek().is_some() && jobs.all(|job| job.committed_at.is_none())
        }
        Channel::Note => false,
    };
    history.commits == 0 || (own_job_did_not && history.commits < facts.wants.peak(key))
}

fn took_effect(telling: &Telling, key: KeyId, facts: &Facts) -> bool {
    let at_ms = telling.when.ms;
    let history = facts.history.of_key(key);
    match telling.by {
        // A repeat that is turned down has no job, and is truly turned down.
        Channel::Response(call) => facts.jobs.of_call(call).any(|job| {
            job.committed_at.is_some() && job.undone_at.is_none_or(|undone| undone > at_ms)
        }),
        // A note does not say which job it means, so it is true if any of them did not commit.
        Channel::Note => {
            history.jobs == history.commits && history.bound_to_stand.any(at_ms, at_ms)
        }
    }
}

/// What we could not read, where it may have been all that the model was told of a job.
pub(in crate::check) fn unread(case: &Case) -> Vec<NotJudged> {
    let facts = case.facts;
    let mut all = Vec::new();
    for telling in &facts.tellings {
        let (Some(key), Outcome::Unreadable) = (telling.key, telling.outcome) else {
            continue;
        };
        let Some(job) = facts.jobs.of_key(key).next() else {
            continue;
        };
        if Learnt::of(job, u64::MAX, facts) == Learnt::Yes {
            continue;
        }
        let tool = facts.keys[key].tool().to_owned();
        let gap = match telling.by {
            Channel::Response(_) => NotJudged::Response { tool },
            Channel::Note => NotJudged::Note,
        };
        if !all.contains(&gap) {
            all.push(gap);
        }
    }
    all
}
