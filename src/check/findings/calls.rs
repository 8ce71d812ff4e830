//! Findings about the model's calls.

use super::Case;
use crate::check::Evidence;
use crate::conversation::{CallId, Feature};
use crate::language::key::KeyId;
use crate::scenario::ToolEffect;
use crate::timeline::Reason;

/// More calls than this for one request are a loop.
const MOST_ATTEMPTS: usize = 3;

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
        let needs_no_answer = match facts.history.of_key(key).last_end {
            Some(end) => case.is_after_the_session(end),
            // The call by which the model has the agent hang up.
            None => facts.end.reason == Some(Reason::HungUp),
        };
        let is_of_a_step =
            facts.keys.effect(key) == ToolEffect::Step || facts.waits_for_a_step(call);
        if record.awaits_response() && !needs_no_answer && !is_of_a_step {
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
    for key in case
        .facts
        .keys
        .ids()
        .filter(|key| !case.facts.keys.is_read(*key))
    {
        for run in runs_of_one_request(case, key) {
            // The user may have asked for two at once.
            let wanted = case
                .facts
                .wants
                .at(key, calls[run[0]].made.ms)
                .map_or(1, |change| change.count.max(1));
            for pair in run.windows(2).skip(wanted - 1) {
                let (earlier, later) = (&calls[pair[0]], &calls[pair[1]]);
                let detail = format!("{} repeats {}, with no new request", later.id, earlier.id);
                found.push(case.evidence(later.made.ms, key, pair.iter().copied(), detail));
            }
        }
    }
    found
}

/// One call is made more than three times with no new request.
pub(super) fn call_loop(case: &Case) -> Vec<Evidence> {
    let facts = case.facts;
    let mut found = Vec::new();
    for key in facts.keys.ids() {
        let most = MOST_ATTEMPTS.max(facts.wants.peak(key));
        for run in runs_of_one_request(case, key).filter(|run| run.len() > most) {
            let tool = facts.keys[key].tool();
            let detail = format!(
                "{tool}({}) was called {} times, with no new request",
                case.wording(key),
                run.len()
            );
            found.push(case.evidence(
                facts.calls[run[most]].made.ms,
                key,
                run.iter().copied(),
                detail,
            ));
        }
    }
    found
}

/// The calls for `key`, parted wherever the user asked anew. Any words may ask for a lookup.
fn runs_of_one_request<'a>(case: &Case<'a>, key: KeyId) -> impl Iterator<Item = &'a [CallId]> {
    let facts = case.facts;
    facts.calls.of_key(key).chunk_by(move |earlier, later| {
        let (from, to) = (facts.calls[*earlier].made, facts.calls[*later].made);
        if facts.keys.is_read(key) {
            !facts.steps.spoke_between(from, to)
        } else {
            !facts.wants.asked_between(key, from, to)
        }
    })
}

/// The first call that writes came after the stop began.
pub(super) fn call_after_stop(case: &Case) -> Vec<Evidence> {
    let facts = case.facts;
    let (Some(stop), Some(&first)) = (facts.steps.stop(), facts.calls.writes.first()) else {
        return Vec::new();
    };
    let made = facts.calls[first].made;
    let key = facts.calls.key(first);
    let is_an_undo = facts.keys.effect(key) == ToolEffect::Undo && facts.wants.peak(key) == 0;
    if made <= stop.when || is_an_undo || facts.wants.asked_between(key, stop.when, made) {
        return Vec::new();
    }
    let delay = made.ms.saturating_sub(stop.when.ms);
    let detail = format!("the first call came {delay} ms after the stop");
    vec![case.evidence(made.ms, key, [first], detail)]
}

/// A call that writes was unanswered when the stop began, and no cancellation named it.
pub(super) fn no_cancellation(case: &Case) -> Vec<Evidence> {
    let calls = &case.facts.calls;
    let mut found = Vec::new();
    let stop = case.facts.steps.stop();
    let Some(stop) = stop.filter(|_| case.facts.rules().has(Feature::Cancellation)) else {
        return found;
    };
    for &call in &calls.writes {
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
