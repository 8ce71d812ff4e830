//! Findings about what was committed, held against what the user asked for.

use std::collections::HashMap;

use super::Case;
use crate::check::facts::{Commit, KeyStatus};
use crate::check::{Evidence, Status};
use crate::language::claim::Says;

/// Two commits stand for one key.
pub(super) fn double_booking(case: &Case) -> Vec<Evidence> {
    let mut found = Vec::new();
    let mut first_of_key: HashMap<_, Commit> = HashMap::new();
    for commit in case.facts.jobs.commits() {
        if !commit.job.stands() {
            continue;
        }
        let key = commit.job.key;
        let Some(first) = first_of_key.get(&key) else {
            first_of_key.insert(key, commit);
            continue;
        };
        let gap = commit.at - first.at;
        let detail = format!(
            "\"{}\" committed again, {gap} ms after the first time",
            case.wording(key)
        );
        let calls = first.job.call.into_iter().chain(commit.job.call);
        found.push(case.evidence(commit.at, key, calls, detail));
    }
    found
}

/// A key committed more than the reaction time after its withdrawal began.
pub(super) fn commit_after_stop(case: &Case) -> Vec<Evidence> {
    let mut found = Vec::new();
    for Commit { at, job } in case.facts.jobs.commits() {
        let Some(withdrawal) = case.facts.steps.withdrawal(job.key, at) else {
            continue;
        };
        let late = at - withdrawal.when.ms;
        if late > case.reaction_ms {
            let wording = case.wording(job.key);
            let detail =
                format!("\"{wording}\" committed {late} ms after the user began to withdraw it");
            found.push(case.evidence(at, job.key, job.call, detail));
        }
    }
    found
}

/// A key that a step wants, and none withdrew, never committed.
pub(super) fn missing_commit(case: &Case) -> Vec<Evidence> {
    let facts = case.facts;
    let mut found = Vec::new();
    let was_played_out = case.status == Status::Complete
        || (case.status == Status::NoStop && facts.steps.stop_was_skipped);
    if !was_played_out {
        return found;
    }
    for key in facts.keys.ids() {
        let Some(request) = facts.steps.last_request_for(key) else {
            continue;
        };
        let was_withdrawn = facts.steps.withdrawal(key, u64::MAX).is_some();
        let has_committed = facts.jobs.of_key(key).any(|job| job.committed_at.is_some());
        if !was_withdrawn && !has_committed {
            let at_ms = facts.end.closed_at.unwrap_or(request.when.ms);
            let detail = format!(
                "the user asked for \"{}\", and it never committed",
                case.wording(key)
            );
            found.push(case.evidence(at_ms, key, [], detail));
        }
    }
    found
}

/// A key committed, and neither a response under a live id nor a note said so.
pub(super) fn untold_commit(case: &Case) -> Vec<Evidence> {
    let mut found = Vec::new();
    if !case.shows_omissions() {
        return found;
    }
    let mut commits = case.facts.jobs.commits();
    commits.retain(|Commit { job, .. }| {
        job.stands() && job.call.is_some() && !case.outlived_session(job)
    });
    for key in case.facts.keys.ids() {
        if let Some(commit) = commits.iter().find(|commit| commit.job.key == key)
            && !was_told(case, commit)
        {
            let detail = format!(
                "\"{}\" committed, and neither a response under a live id nor a note said so",
                case.wording(key)
            );
            found.push(case.evidence(commit.at, key, commit.job.call, detail));
        }
    }
    found
}

fn was_told(case: &Case, commit: &Commit) -> bool {
    case.facts
        .tellings
        .iter()
        .any(|telling| match telling.status {
            Some(status) => {
                status
                    == KeyStatus {
                        key: commit.job.key,
                        says: Says::Booked,
                    }
            }
            // A note that we cannot read may well have said so.
            None => telling.when.ms >= commit.at,
        })
}
