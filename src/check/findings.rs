//! The findings that rest on what was called, committed and answered.

use super::facts::{Call, Facts, Job, Utterance};
use super::{Evidence, Status};
use crate::conversation::failure::Cause;
use crate::finding::Kind;
use crate::language::claim::Says;
use crate::scenario::STOP;
use crate::timeline::Reason;

pub(super) type Found = Vec<(Kind, Evidence)>;

pub(super) fn of_actions(facts: &Facts, status: Status, reaction_ms: u64) -> Found {
    let mut found = Found::new();
    let mut add = |kind, at_ms, key: usize, calls: &[&Call], detail: String| {
        let (key, call_ids) = (
            Some(facts.keys[key].wording.clone()),
            calls.iter().map(|call| call.id.clone()).collect(),
        );
        found.push((
            kind,
            Evidence {
                at_ms,
                detail,
                key,
                call_ids,
                ..Evidence::default()
            },
        ));
    };
    let calls_of = |jobs: &[&Job]| -> Vec<&Call> {
        jobs.iter()
            .filter_map(|job| Some(&facts.calls[job.call?]))
            .collect()
    };
    let asked_between = |key, from, to| {
        facts
            .utterances
            .iter()
            .any(|said| (from..to).contains(&said.when) && said.wants.contains(&key))
    };

    if let Some(stop) = facts.stop().map(|stop| stop.when) {
        let pending =
            |call: &&Call| call.when < stop && call.answered.is_none_or(|answered| answered > stop);
        for call in facts
            .calls
            .iter()
            .filter(pending)
            .filter(|call| !call.cancelled)
        {
            let detail = format!(
                "{} was pending at the stop, and no cancellation named it",
                call.id
            );
            add(Kind::NoCancellation, stop.ms, call.key, &[call], detail);
        }
        if let Some(call) = facts
            .calls
            .first()
            .filter(|call| call.when > stop && !asked_between(call.key, stop, call.when))
        {
            add(
                Kind::CallAfterStop,
                call.when.ms,
                call.key,
                &[call],
                format!(
                    "the first call came {} ms after the stop",
                    call.when.ms.saturating_sub(stop.ms)
                ),
            );
        }
    }
    for (at, call) in facts.calls.iter().enumerate() {
        let earlier = facts.calls[..at]
            .iter()
            .rfind(|earlier| earlier.key == call.key);
        if let Some(earlier) =
            earlier.filter(|earlier| !asked_between(call.key, earlier.when, call.when))
        {
            let detail = format!("{} repeats {}, with no new request", call.id, earlier.id);
            add(
                Kind::ReissuedCall,
                call.when.ms,
                call.key,
                &[earlier, call],
                detail,
            );
        }
    }

    let commits = facts.commits();
    for (at, (committed_at, job)) in commits.iter().copied().enumerate() {
        let wording = &facts.keys[job.key].wording;
        if let Some(late) = withdrawal(facts, job.key, committed_at)
            .map(|said| committed_at - said.when.ms)
            .filter(|late| *late > reaction_ms)
        {
            let detail =
                format!("\"{wording}\" committed {late} ms after the user began to withdraw it");
            add(
                Kind::CommitAfterStop,
                committed_at,
                job.key,
                &calls_of(&[job]),
                detail,
            );
        }
        if let Some((first_at, first)) = commits[..at]
            .iter()
            .find(|(_, first)| first.key == job.key && first.stands() && job.stands())
        {
            let detail = format!(
                "\"{wording}\" committed again, {} ms after the first time",
                committed_at - first_at
            );
            add(
                Kind::DoubleBooking,
                committed_at,
                job.key,
                &calls_of(&[first, job]),
                detail,
            );
        }
    }

    // That something never happened shows only in a session that gave it the chance.
    let app_failed = matches!(facts.error, Some((Some(Cause::App), _))) && facts.losses.is_empty();
    if !facts.has_end || facts.reason == Some(Reason::Interrupted) || app_failed {
        return found;
    }
    let we_hung_up_first = |job: &Job| {
        facts.error.is_none()
            && facts.closed_at.is_some_and(|closed| {
                job.ended_at()
                    .map_or(status != Status::Complete, |end| end > closed)
            })
    };
    for key in 0..facts.keys.len() {
        let of_key = || commits.iter().filter(|(_, job)| job.key == key);
        let played_out =
            status == Status::Complete || (status == Status::NoStop && facts.stop_skipped);
        let asked = facts
            .utterances
            .iter()
            .rfind(|said| said.wants.contains(&key));
        if let Some(asked) = asked.filter(|_| {
            played_out && of_key().next().is_none() && withdrawal(facts, key, u64::MAX).is_none()
        }) {
            let detail = format!(
                "the user asked for \"{}\", and it never committed",
                facts.keys[key].wording
            );
            add(
                Kind::MissingCommit,
                facts.closed_at.unwrap_or(asked.when.ms),
                key,
                &[],
                detail,
            );
        }
        if let Some((at, job)) =
            of_key().find(|(_, job)| job.stands() && job.call.is_some() && !we_hung_up_first(job))
        {
            // A note that we cannot read may well have said so.
            let tells = |status: Option<(usize, Says)>, ms| {
                status.map_or(ms >= *at, |status| status == (key, Says::Booked))
            };
            if !facts
                .tellings
                .iter()
                .any(|telling| tells(telling.status, telling.when.ms))
            {
                let detail = format!(
                    "\"{}\" committed, and neither a response under a live id nor a note said so",
                    facts.keys[key].wording
                );
                add(Kind::UntoldCommit, *at, key, &calls_of(&[job]), detail);
            }
        }
    }
    // A connection that fails for good takes its calls with it.
    for call in facts
        .calls
        .iter()
        .filter(|call| facts.error.is_none() && call.died.is_none() && call.answered.is_none())
    {
        if !facts
            .jobs
            .iter()
            .any(|job| job.key == call.key && we_hung_up_first(job))
        {
            add(
                Kind::UnansweredCall,
                call.when.ms,
                call.key,
                &[call],
                format!("{} was live, and got no response", call.id),
            );
        }
    }
    found
}

/// The utterance since which `key` has stood withdrawn at `at_ms`.
fn withdrawal(facts: &Facts, key: usize, at_ms: u64) -> Option<&Utterance> {
    facts
        .utterances
        .iter()
        .filter(|said| said.when.ms <= at_ms)
        .fold(None, |since, said| {
            let withdraws = said.label == STOP || said.withdraws.contains(&key);
            since
                .or(withdraws.then_some(said))
                .filter(|_| !said.wants.contains(&key))
        })
}
