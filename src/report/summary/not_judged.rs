//! What the sessions' evidence left open, so that silence is not taken for a pass.

use crate::report::blocks::Block;
use crate::report::tally::Tally;
use crate::text::count;

pub(in crate::report) fn not_judged(tally: &Tally) -> Vec<Block> {
    let lines = left_open(tally);
    if lines.is_empty() {
        return Vec::new();
    }
    vec![Block::Heading("What was not judged"), Block::List(lines)]
}

/// A line for the inconclusive sessions, and one for each gap in the evidence.
pub(in crate::report) fn left_open(tally: &Tally) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(statuses) = tally.total().left_out() {
        lines.push(format!(
            "Inconclusive, and in no rate: {} of {} ({statuses}).",
            tally.inconclusive(),
            count(tally.sessions, "session")
        ));
    }
    lines.extend(gaps(tally));
    lines
}

pub(in crate::report) fn gaps(tally: &Tally) -> Vec<String> {
    let all = count(tally.sessions, "session");
    let mut lines = Vec::new();
    for (what, sessions) in &tally.not_judged {
        lines.push(format!("Not judged in {sessions} of {all}: {what}."));
    }
    lines
}
