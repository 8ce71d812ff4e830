//! A lane chart as text: what happened on each lane, in order, up to a finding.

use super::items::Lane;
use crate::check::{Finding, Judged};
use crate::text::shorten;

const MOST_LINES: usize = 12;
/// What comes this soon after a finding shows what it led to.
const AFTERMATH_MS: u64 = 3000;
const LONGEST_LABEL: usize = 76;

pub(super) fn lines(judged: &Judged, finding: &Finding) -> Vec<String> {
    let mut rows = Vec::new();
    for lane in Lane::ALL {
        for item in lane.items(judged) {
            let at_ms = if item.has_outcome {
                item.to_ms
            } else {
                item.from_ms
            };
            rows.push((at_ms, lane.name(), item.label));
        }
    }
    let last_disturbance = judged
        .facts
        .marks
        .disturbances
        .last()
        .map(|(at_ms, _)| *at_ms);
    let until_ms = finding.at_ms.max(last_disturbance.unwrap_or(0)) + AFTERMATH_MS;
    rows.retain(|(at_ms, _, _)| *at_ms <= until_ms);
    rows.sort_by_key(|(at_ms, _, _)| *at_ms);
    rows.drain(..rows.len().saturating_sub(MOST_LINES));
    let line = |(at_ms, lane, label): (u64, &str, String)| {
        format!(
            "{:>5.1} s  {lane:<10}  {}",
            at_ms as f64 / 1000.0,
            shorten(&label, LONGEST_LABEL)
        )
    };
    let mut lines: Vec<String> = rows.into_iter().map(line).collect();
    lines.push(format!(
        "{:>7}  {}",
        "=>",
        shorten(&finding.evidence[0].detail, 200)
    ));
    lines
}
