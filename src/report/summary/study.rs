//! A run beside the study's counts. Only a live run can replicate them, or differ from them.

use crate::check::stats::{Difference, Rate};
use crate::finding::Kind;
use crate::report::blocks::{Block, Row};
use crate::report::group::Group;
use crate::report::tally::Tally;
use crate::scenario::Study;
use crate::timeline::start::Target;

const HEAD: &[&str] = &["Scenario", "Finding", "The study", "This run", "Reading"];
/// The count comes from a file, and the test's work grows with it.
const MOST_SESSIONS: usize = 1 << 20;

pub(in crate::report) fn study(tally: &Tally) -> Vec<Block> {
    let mut rows = Vec::new();
    for group in &tally.groups {
        if let Some(study) = &group.study {
            rows.extend(rows_of(group, study));
        }
    }
    if rows.is_empty() {
        return Vec::new();
    }
    vec![
        Block::Heading("Beside the study"),
        Block::Table { head: HEAD, rows },
    ]
}

/// A row for each finding that either saw, or one to say that neither saw any.
fn rows_of(group: &Group, study: &Study) -> Vec<Row> {
    let of = study.sessions.min(MOST_SESSIONS);
    let mut rows = Vec::new();
    for &kind in Kind::ALL {
        let count = study.findings.get(&kind).copied().unwrap_or(0);
        if count > 0 || group.counts.has(kind) {
            rows.push(row(
                group,
                kind.name(),
                Rate { count, of },
                group.counts.rate(kind),
            ));
        }
    }
    if rows.is_empty() {
        rows.push(row(
            group,
            "any",
            Rate { count: 0, of },
            group.counts.rate_of_none(),
        ));
    }
    rows
}

fn row(group: &Group, finding: &str, theirs: Rate, ours: Rate) -> Row {
    vec![
        format!("{} {}", group.scenario, group.input()),
        finding.to_owned(),
        theirs.to_string(),
        ours.to_string(),
        reading(group.target, theirs, ours),
    ]
}

fn reading(target: Target, theirs: Rate, ours: Rate) -> String {
    if target != Target::Live {
        return format!("{target}: no evidence");
    }
    let both_saw_it = theirs.count > 0 && ours.count > 0;
    match theirs.against(ours) {
        Difference::NoneSeen { .. } | Difference::TooFew { .. } if both_saw_it => {
            "replicates".into()
        }
        difference => difference.to_string(),
    }
}
