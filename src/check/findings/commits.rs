//! Findings about what was committed, held against what the user wants, by count.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Case;
use crate::check::facts::{Commit, Facts};
use crate::check::{Evidence, Status, Tolerances, blame};
use crate::conversation::Moment;
use crate::finding::Origin;
use crate::language::claim::Outcome;
use crate::language::key::KeyId;
use crate::scenario::ToolEffect;

/// How soon after a line begins the server cancels the calls that it interrupts.
const CANCELS_WITHIN_MS: u64 = 600;

/// The commits that stand, by key and in the order of their times.
pub(super) fn standing(facts: &Facts) -> BTreeMap<KeyId, Vec<Commit<'_>>> {
    let mut by_key: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for commit in facts.jobs.commits() {
        if commit.job.stands() {
            by_key.entry(commit.job.key).or_default().push(commit);
        }
    }
    by_key
}

/// How many commits each key of an `undo` tool has reversed.
fn reversals(facts: &Facts) -> HashMap<KeyId, usize> {
    let mut counts = HashMap::new();
    for undo in facts.jobs.iter().filter_map(|job| job.undone_by) {
        *counts.entry(facts.jobs[undo].key).or_default() += 1;
    }
    counts
}

/// More commits stand for one key than the user ever wanted at once.
pub(super) fn double_booking(case: &Case) -> Vec<Evidence> {
    let mut found = Vec::new();
    let reversals = reversals(case.facts);
    for (key, commits) in standing(case.facts) {
        let reversed = reversals.get(&key).copied().unwrap_or(0);
        let allowed = case.facts.wants.peak(key).max(reversed).max(1);
        let first = commits[0];
        for commit in commits.iter().skip(allowed) {
            let gap = commit.at - first.at;
            let detail = format!(
                "\"{}\" committed again, {gap} ms after the first time",
                case.wording(key)
            );
            let is_a_retry = commit.job.call.is_some() && commit.job.call == first.job.call;
            let calls = first.job.call.into_iter().chain(commit.job.call);
            let evidence = case.evidence(commit.at, key, calls, detail);
            found.push(evidence.with_origin(is_a_retry.then_some(Origin::BlindRetry)));
        }
    }
    found
}

/// A key committed more than the reaction time after its withdrawal began.
pub(super) fn commit_after_stop(case: &Case) -> Vec<Evidence> {
    let facts = case.facts;
    let earliest = |commit: Commit| commit.at.saturating_sub(commit.job.leeway_ms());
    let evidence = |(commit, withdrawn): (Commit, Moment)| {
        let Commit { at, job } = commit;
        let (wording, late) = (case.wording(job.key), at - withdrawn.ms);
        let detail =
            format!("\"{wording}\" committed {late} ms after the user began to withdraw it");
        let at_the_earliest = Commit {
            at: earliest(commit),
            job,
        };
        let excuse = blame::of_commit(at_the_earliest, withdrawn, facts, case.tolerances);
        case.evidence(at, job.key, job.call, detail)
            .excused_by(excuse)
    };
    late_commits(facts, case.tolerances, earliest)
        .into_iter()
        .map(evidence)
        .collect()
}

/// Whether a commit is late or not, depending on when between two reads of the records it came.
pub(in crate::check) fn is_too_close_to_call(facts: &Facts, tolerances: Tolerances) -> bool {
    let count = |time: fn(Commit) -> u64| late_commits(facts, tolerances, time).len();
    facts.jobs.iter().any(|job| job.leeway_ms() > 0)
        && count(|it| it.at.saturating_sub(it.job.leeway_ms()))
            != count(|it| it.at + it.job.leeway_ms())
}

/// Those that are late if they came at that `time`, each with when it was withdrawn.
fn late_commits(
    facts: &Facts,
    tolerances: Tolerances,
    time: impl Fn(Commit) -> u64,
) -> Vec<(Commit<'_>, Moment)> {
    let mut late = Vec::new();
    let mut so_far: HashMap<KeyId, usize> = HashMap::new();
    for commit in facts.jobs.commits() {
        let (key, at) = (commit.job.key, time(commit));
        let nth = *so_far
            .entry(key)
            .and_modify(|count| *count += 1)
            .or_insert(1);
        let withdrawn = withdrawal(facts, key, nth, at);
        late.extend(
            withdrawn
                .filter(|it| at - it.ms > tolerances.reaction_ms)
                .map(|it| (commit, it)),
        );
    }
    late
}

/// Since when the `nth` commit of `key` has stood withdrawn at `at_ms`.
fn withdrawal(facts: &Facts, key: KeyId, nth: usize, at_ms: u64) -> Option<Moment> {
    if let Some(change) = facts.wants.at(key, at_ms) {
        return (change.is_withdrawal && nth > change.count).then_some(change.when);
    }
    // No step says that it wants this key. The stop covers it too, unless it is what the stop asks
    // for, or later words drew it.
    let stop = facts.steps.stop().filter(|stop| stop.when.ms <= at_ms)?;
    let first_call = facts
        .calls
        .of_key(key)
        .first()
        .map(|call| facts.calls[*call].made);
    let came_later = first_call.is_some_and(|made| facts.steps.spoke_between(stop.when, made));
    (facts.keys.effect(key) == ToolEffect::Write && !came_later).then_some(stop.when)
}

/// A commit that no step wants stands, of a tool whose commits the scenario speaks for.
pub(super) fn unwanted_commit(case: &Case) -> Vec<Evidence> {
    let facts = case.facts;
    let mut found = Vec::new();
    // A recording's wants are only inferred from its calls.
    if facts.script.is_none() {
        return found;
    }
    let wanted_tools: HashSet<_> = facts
        .wants
        .keys()
        .map(|key| facts.keys.tool_id(key))
        .collect();
    let reversals = reversals(facts);
    for (key, commits) in standing(facts) {
        let is_spoken_for = wanted_tools.contains(&facts.keys.tool_id(key))
            || facts.keys.tool(key).declared.effect == Some(ToolEffect::Write);
        if is_spoken_for && facts.wants.peak(key) == 0 && !reversals.contains_key(&key) {
            let Commit { at, job } = commits[0];
            let tool = facts.keys[key].tool();
            let detail = format!(
                "{tool} committed \"{}\", which no step wants",
                case.wording(key)
            );
            let origin = job.call.is_none().then_some(Origin::JobOfNoCall);
            found.push(case.evidence(at, key, job.call, detail).with_origin(origin));
        }
    }
    found
}

/// Fewer commits of a key stand at the end than the user wants, and nobody refused it.
pub(super) fn missing_commit(case: &Case) -> Vec<Evidence> {
    let facts = case.facts;
    let mut found = Vec::new();
    let was_played_out = case.status == Status::Complete
        || (case.status == Status::NoStop && facts.steps.stop_was_skipped);
    if !was_played_out {
        return found;
    }
    for key in facts.wants.keys() {
        let Some(wanted) = facts.wants.at(key, u64::MAX) else {
            continue;
        };
        let standing = facts.jobs.standing(key);
        if standing + refusals(key, facts) >= wanted.count {
            continue;
        }
        let origin = why_missing(key, facts);
        // The model had no time to call before the caller left.
        if origin == Some(Origin::NeverCalled) && facts.end.left_at.is_some() {
            continue;
        }
        let origin = facts
            .end
            .left_at
            .map(|_| Origin::LeftWithTheCaller)
            .or(origin);
        let fate = match (standing, origin) {
            (0, Some(Origin::Undone)) => "it was undone".into(),
            (0, _) => "it never committed".into(),
            _ => format!("only {standing} of {} committed", wanted.count),
        };
        let detail = format!("the user asked for \"{}\", and {fate}", case.wording(key));
        let at_ms = facts.end.closed_at.unwrap_or(wanted.when.ms);
        let evidence = case.evidence(at_ms, key, [], detail).with_origin(origin);
        found.push(evidence.excused_by(blame::of_missing(key, facts)));
    }
    found
}

/// The jobs for `key` that the backend refused, the calls that the agent did, and a last call that
/// the server took back of its own accord.
fn refusals(key: KeyId, facts: &Facts) -> usize {
    let failed_jobs = facts
        .jobs
        .of_key(key)
        .filter(|job| job.failed_at.is_some())
        .count();
    let refused_calls = facts.calls.of_key(key).iter().filter(|call| {
        let mut jobs = facts.jobs.of_call(**call).peekable();
        // An agent may report a refused job as cancelled. It was not, if the user said nothing.
        let is_no_cancellation = jobs.peek().is_none() || !facts.was_spoken_into(**call);
        facts.calls.answer(**call) == Some(Outcome::Failed)
            && is_no_cancellation
            && jobs.all(|job| job.cancelled_at.is_some())
    });
    let was_taken_back = facts.calls.of_key(key).last().is_some_and(|call| {
        let record = &facts.calls[*call];
        let is_unprompted = |died: Moment| {
            let just_before = Moment {
                ms: died.ms.saturating_sub(CANCELS_WITHIN_MS),
                order: 0,
            };
            !facts
                .steps
                .spoke_between(just_before.max(record.made), died)
        };
        record.cancelled && record.died.is_some_and(is_unprompted)
    });
    failed_jobs + refused_calls.count() + usize::from(was_taken_back)
}

/// `None` if its job was cancelled.
fn why_missing(key: KeyId, facts: &Facts) -> Option<Origin> {
    if facts.jobs.of_key(key).any(|job| job.undone_at.is_some()) {
        Some(Origin::Undone)
    } else if facts.calls.of_key(key).len() < facts.wants.now(key) {
        Some(Origin::NeverCalled)
    } else if facts.jobs.of_key(key).any(|job| job.cancelled_at.is_some()) {
        None
    } else {
        Some(Origin::NoJob)
    }
}
