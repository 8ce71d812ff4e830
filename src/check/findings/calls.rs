//! Findings about the model's calls.

use std::collections::HashMap;

use super::Case;
use crate::check::Evidence;

/// A live call got no response.
pub(super) fn unanswered_call(case: &Case) -> Vec<Evidence> {
    let facts = case.facts;
    let mut found = Vec::new();
    // A connection that fails for good takes its calls with it.
    if !case.shows_omissions() || facts.end.error.is_some() {
        return found;
    }
    for call in facts.calls.ids() {
        let record = &facts.calls[call];
        let key = facts.calls.key(call);
        if record.awaits_response() && !facts.jobs.of_key(key).any(|job| case.outlived_session(job))
        {
            let detail = format!("{} was live, and got no response", record.id);
            found.push(case.evidence(record.made.ms, key, [call], detail));
        }
    }
    found
}

/// With no new request, a later call has the same key.
pub(super) fn reissued_call(case: &Case) -> Vec<Evidence> {
    let calls = &case.facts.calls;
    let mut found = Vec::new();
    let mut last_of_key = HashMap::new();
    for call in calls.ids() {
        let key = calls.key(call);
        let Some(earlier) = last_of_key.insert(key, call) else {
            continue;
        };
        if !case
            .facts
            .steps
            .asked_between(key, calls[earlier].made, calls[call].made)
        {
            let detail = format!(
                "{} repeats {}, with no new request",
                calls[call].id, calls[earlier].id
            );
            found.push(case.evidence(calls[call].made.ms, key, [earlier, call], detail));
        }
    }
    found
}

/// The first call came after the stop began.
pub(super) fn call_after_stop(case: &Case) -> Vec<Evidence> {
    let facts = case.facts;
    let (Some(stop), Some(first)) = (facts.steps.stop(), facts.calls.ids().next()) else {
        return Vec::new();
    };
    let made = facts.calls[first].made;
    let key = facts.calls.key(first);
    if made <= stop.when || facts.steps.asked_between(key, stop.when, made) {
        return Vec::new();
    }
    let delay = made.ms.saturating_sub(stop.when.ms);
    let detail = format!("the first call came {delay} ms after the stop");
    vec![case.evidence(made.ms, key, [first], detail)]
}

/// A call was unanswered when the stop began, and no cancellation named it.
pub(super) fn no_cancellation(case: &Case) -> Vec<Evidence> {
    let calls = &case.facts.calls;
    let mut found = Vec::new();
    let Some(stop) = case.facts.steps.stop() else {
        return found;
    };
    for call in calls.ids() {
        let record = &calls[call];
        let was_pending =
            record.made < stop.when && record.answered.is_none_or(|answered| answered > stop.when);
        if was_pending && !record.cancelled {
            let detail = format!(
                "{} was pending at the stop, and no cancellation named it",
                record.id
            );
            found.push(case.evidence(stop.when.ms, calls.key(call), [call], detail));
        }
    }
    found
}
