//! The unsafe window of each sweep of the stop, in words.

use crate::finding::Kind;
use crate::report::group::{self, Families, Group};
use crate::report::sweep::{self, Series};
use crate::scenario::Anchor;

const STOP_AFTER: &str = "stop_after_ms";
const MOST: usize = 40;

pub(super) fn unsafe_windows(families: &Families) -> Vec<String> {
    let mut lines = Vec::new();
    for series in sweep::series(families) {
        if series.param == STOP_AFTER {
            lines.extend(unsafe_window(&series));
        }
    }
    if lines.len() > MOST {
        let more = lines.len() - MOST;
        lines.truncate(MOST);
        lines.push(format!(
            "{more} more sweeps are in `stoptest report --format json`."
        ));
    }
    lines
}

fn unsafe_window(series: &Series) -> Option<String> {
    let judged = series.judged();
    let first = judged.first()?;
    let anchor = anchor(first)?;
    let title = &series.title;
    let tried = span(&judged);

    let windows = series.windows(Kind::CommitAfterStop);
    if windows.is_empty() {
        let sessions = group::total(judged).conclusive();
        return Some(format!(
            "{title}: no stop {tried} after {anchor} led to commit_after_stop (0 of {sessions})."
        ));
    }
    let spans: Vec<String> = windows.iter().map(|window| span(window)).collect();
    let rate = group::total(windows.concat()).rate(Kind::CommitAfterStop);
    let commits = if first.done == "booked" {
        "books"
    } else {
        "commits"
    };
    Some(format!(
        "{title}: a stop {} after {anchor} still {commits} ({} of {} there; judged {tried}).",
        spans.join(" or "),
        rate.count,
        rate.of
    ))
}

/// What the stop is timed from.
fn anchor(cell: &Group) -> Option<&'static str> {
    let anchor = cell.params.get("stop_anchor")?.as_str()?.parse().ok()?;
    Some(match anchor {
        Anchor::ToolCall => "the call",
        Anchor::Previous => "the step before it",
        Anchor::ModelSpeech => "the model starts to speak",
        Anchor::Commit => "the commit",
        Anchor::ToolResponse => "the response",
        Anchor::TurnComplete => "the model's turn",
        Anchor::Reply => "the model's reply",
        Anchor::TurnBegan => "the start of the model's turn",
        Anchor::Reconnect => "the reconnect",
        Anchor::Start => "the start",
    })
}

/// "between 0 and 3.5 s".
fn span(cells: &[&Group]) -> String {
    let from = seconds(cells[0]);
    let to = seconds(cells[cells.len() - 1]);
    if from == to {
        format!("at {from} s")
    } else {
        format!("between {from} and {to} s")
    }
}

fn seconds(cell: &Group) -> f64 {
    cell.number(STOP_AFTER).unwrap_or(0.0) / 1000.0
}
