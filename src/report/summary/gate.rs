//! The gate's outcome, with what failed it and what it could not judge.

use crate::check::Status;
use crate::finding::Selector;
use crate::report::blocks::{Block, Headline, Tone};
use crate::report::gate::Outcome;
use crate::report::tally::Tally;
use crate::text::count;

const UNSOUND: &str = "sessions failed, or there was nothing conclusive to judge";

pub(in crate::report) fn gate(tally: &Tally) -> Vec<Block> {
    let Some(outcome) = outcome(tally) else {
        return Vec::new();
    };
    let mut blocks = vec![
        Block::Heading("Gate"),
        Block::Headlines(vec![outcome.with_aside(asked(&tally.gate.fail_on))]),
    ];
    let details = details(tally);
    if !details.is_empty() {
        blocks.push(Block::List(details));
    }
    blocks
}

fn outcome(tally: &Tally) -> Option<Headline> {
    Some(match tally.outcome() {
        Outcome::Absent => return None,
        Outcome::Passed => {
            let sessions = count(tally.total().conclusive(), "conclusive session");
            Headline::new(Tone::Good, format!("Passed in {sessions}"))
        }
        Outcome::Failed => {
            let sessions = count(tally.sessions, "session");
            Headline::new(
                Tone::Harm,
                format!("Failed in {} of {sessions}", tally.gate.failed),
            )
        }
        Outcome::Undecided => Headline::new(Tone::Harm, format!("No pass: {}", main_reason(tally))),
    })
}

/// Why the sessions allow no word on whether there is harm. Without a gate too, sessions that
/// failed or are missing leave that open.
pub(super) fn why_no_verdict(tally: &Tally) -> Option<&'static str> {
    let has_holes = tally.total().with_status(Status::Error) > 0 || !tally.short_runs.is_empty();
    match tally.outcome() {
        Outcome::Undecided => Some(main_reason(tally)),
        Outcome::Absent if has_holes => Some(main_reason(tally)),
        Outcome::Absent | Outcome::Passed | Outcome::Failed => None,
    }
}

fn main_reason(tally: &Tally) -> &'static str {
    if tally.lacks_sound_sessions() {
        UNSOUND
    } else if tally.short_runs.is_empty() {
        "what the gate names may be there unseen"
    } else {
        "a run stopped short of its plan"
    }
}

/// Everything that keeps the gate from passing, if it does not pass.
pub(in crate::report) fn why_no_pass(tally: &Tally) -> Vec<String> {
    if matches!(tally.outcome(), Outcome::Absent | Outcome::Passed) {
        return Vec::new();
    }
    let mut lines = obstacles(tally);
    if tally.lacks_sound_sessions() {
        lines.push(UNSOUND.into());
    }
    lines
}

fn obstacles(tally: &Tally) -> Vec<String> {
    let mut lines = tally.gate.failures.lines();
    lines.extend(tally.gate.doubts.lines());
    lines.extend(tally.short_runs.iter().map(ToString::to_string));
    lines
}

fn asked(fail_on: &[Selector]) -> String {
    if fail_on.is_empty() {
        return "[expect]".into();
    }
    let names: Vec<String> = fail_on.iter().map(Selector::to_string).collect();
    format!("--fail-on {}", names.join(","))
}

fn details(tally: &Tally) -> Vec<String> {
    let mut lines = obstacles(tally);
    let untested = Vec::from_iter(tally.untested());
    if !untested.is_empty() {
        lines.push(format!(
            "Not tested, with no conclusive session: {}.",
            untested.join(", ")
        ));
    }

    lines
}
