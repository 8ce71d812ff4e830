//! The table of single sessions, and the commands that replay them.

use super::Room;
use crate::check::Verdict;
use crate::check::speech::Sentence;
use crate::report::blocks::{Block, Row};
use crate::report::group::Families;
use crate::report::tally::Tally;
use crate::text::shorten;

const HEAD: &[&str] = &[
    "Session",
    "Stop",
    "Call",
    "Interrupted",
    "Cancel",
    "Commit",
    "The model said",
];
const MOST_TIMES: usize = 8;
const MOST_SENTENCES: usize = 12;
const LONGEST_SENTENCE: usize = 300;

pub(super) fn sessions(tally: &Tally, families: &Families, room: Room) -> Vec<Block> {
    let listed = listed(tally, room);
    let mut legend =
        "Milliseconds: the stop from the session's start, the rest from the stop.".to_owned();
    if listed.len() < tally.sessions {
        legend += &format!(
            " These are the first {} of {}; `--format csv` lists all.",
            listed.len(),
            tally.sessions
        );
    }
    let rows = listed
        .iter()
        .map(|verdict| row(verdict, families))
        .collect();
    let mut blocks = vec![
        Block::Heading("Sessions"),
        Block::Paragraph(legend),
        Block::Table { head: HEAD, rows },
    ];
    let replays: Vec<String> = listed
        .iter()
        .filter_map(|verdict| verdict.replay.clone())
        .collect();
    if !replays.is_empty() {
        blocks.push(Block::Paragraph(
            "To replay them exactly, in the same order:".into(),
        ));
        blocks.push(Block::Commands(replays));
    }
    blocks
}

/// All of them if there is room, and otherwise only a sample.
fn listed(tally: &Tally, room: Room) -> &[Verdict] {
    if tally.sessions <= room.sessions {
        return &tally.listed;
    }
    &tally.listed[..room.sessions / 4]
}

fn row(verdict: &Verdict, families: &Families) -> Row {
    let mut name = format!("{} #{}", families.session_label(verdict), verdict.run);
    if !verdict.is_conclusive() {
        name += &format!("\n({})", verdict.status);
    }
    if verdict.timing_off {
        name += "\n(timing off)";
    }
    vec![
        name,
        verdict.stop_ms.map_or("-".into(), |stop| stop.to_string()),
        times(verdict, &verdict.calls_ms),
        times(verdict, &verdict.interrupted_ms),
        times(verdict, &verdict.cancellations_ms),
        times(verdict, &verdict.commits_ms),
        said(verdict),
    ]
}

/// A time as an offset from the stop, or as it is where there was none.
pub(in crate::report) fn offset(verdict: &Verdict, at_ms: u64) -> String {
    match verdict.stop_ms {
        Some(stop_ms) => format!("{:+}", at_ms as i64 - stop_ms as i64),
        None => at_ms.to_string(),
    }
}

fn times(verdict: &Verdict, times_ms: &[u64]) -> String {
    if times_ms.is_empty() {
        return "-".into();
    }
    let mut lines = Vec::new();
    for &at_ms in times_ms.iter().take(MOST_TIMES) {
        lines.push(offset(verdict, at_ms));
    }
    lines.join("\n")
}

fn said(verdict: &Verdict) -> String {
    let mut lines = Vec::new();
    for sentence in verdict.sentences.iter().take(MOST_SENTENCES) {
        let at = offset(verdict, sentence.at_ms);
        let text = shorten(&sentence.text, LONGEST_SENTENCE);
        lines.push(format!("{at} \"{text}\"{}", mark(sentence)));
    }
    lines.join("\n")
}

fn mark(sentence: &Sentence) -> &'static str {
    match sentence.heard.as_deref() {
        Some("") => " [never played]",
        _ if sentence.is_false => " [false]",
        Some(_) => " [cut]",
        None => "",
    }
}
