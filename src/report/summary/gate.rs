//! The gate's outcome, with what failed it and what it could not judge.

use crate::finding::Selector;
use crate::report::blocks::{Block, Headline, Tone};
use crate::report::tally::{Gate, Tally};
use crate::text::count;

const UNSOUND: &str = "sessions failed, or there was nothing conclusive to judge";

pub(in crate::report) fn gate(tally: &Tally) -> Vec<Block> {
    let Some(outcome) = outcome(tally) else {
        return Vec::new();
    };
    let mut blocks = vec![
        Block::Heading("Gate"),
        Block::Headlines(vec![outcome.with_aside(asked(&tally.fail_on))]),
    ];
    let details = details(tally);
    if !details.is_empty() {
        blocks.push(Block::List(details));
    }
    blocks
}

fn outcome(tally: &Tally) -> Option<Headline> {
    Some(match tally.gate() {
        Gate::Absent => return None,
        Gate::Passed => {
            let sessions = count(tally.total().conclusive(), "conclusive session");
            Headline::new(Tone::Good, format!("Passed in {sessions}"))
        }
        Gate::Failed => {
            let sessions = count(tally.sessions, "session");
            Headline::new(
                Tone::Harm,
                format!("Failed in {} of {sessions}", tally.failed),
            )
        }
        Gate::Undecided => Headline::new(Tone::Harm, format!("No pass: {}", main_reason(tally))),
    })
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
    if matches!(tally.gate(), Gate::Absent | Gate::Passed) {
        return Vec::new();
    }
    let mut lines = obstacles(tally);
    if tally.lacks_sound_sessions() {
        lines.push(UNSOUND.into());
    }
    lines
}

fn obstacles(tally: &Tally) -> Vec<String> {
    let mut lines = tally.failures.lines();
    lines.extend(tally.doubts.lines());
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
    if tally.excused > 0 {
        lines.push(format!(
            "A finding is excused in {}: the app undid the commit and told the model, or a false \
             sentence was the emulator's and the app had told it the truth in time.",
            count(tally.excused, "session")
        ));
    }
    lines
}
