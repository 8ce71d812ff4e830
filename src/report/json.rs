//! `{"format": 1, "sessions": [...], "groups": [...]}`, with one session or group a line.

use std::io::{self, Write};

use serde_json::{Map, Value, json};

use super::Listing;
use super::tally::{Group, Tally};
use crate::check::{Judged, Status};
use crate::finding::Kind;

#[derive(Default)]
pub(super) struct Json {
    begun: bool,
}

impl Listing for Json {
    fn add(&mut self, judged: &Judged, out: &mut dyn Write) -> io::Result<()> {
        let lead = if std::mem::replace(&mut self.begun, true) {
            ",\n"
        } else {
            "{\"format\": 1, \"sessions\": [\n"
        };
        out.write_all(lead.as_bytes())?;
        out.write_all(&serde_json::to_vec(&judged.verdict)?)
    }

    fn finish(&mut self, tally: &Tally, out: &mut dyn Write) -> io::Result<()> {
        let groups: Vec<String> = tally
            .groups
            .iter()
            .map(|each| group(each).to_string())
            .collect();
        writeln!(out, "\n], \"groups\": [\n{}\n]}}", groups.join(",\n"))
    }
}

fn group(
    Group {
        scenario,
        target,
        params,
        counts,
        study,
        ..
    }: &Group,
) -> Value {
    let finding = |kind: &Kind| {
        let rate = counts.rate(*kind);
        let known = rate.of > 0;
        let figures = json!({
            "count": rate.count,
            "rate": known.then(|| rate.value()),
            "interval": known.then(|| rate.interval()),
            "in_inconclusive": counts.glimpsed(*kind),
        });
        (kind.to_string(), figures)
    };
    json!({
        "scenario": scenario,
        "target": target,
        "params": params,
        "sessions": counts.sessions(),
        "conclusive": counts.conclusive(),
        "statuses": Status::ALL.iter().map(|status| (status.to_string(), json!(counts.with_status(*status)))).collect::<Map<_, _>>(),
        "findings": Kind::ALL.iter().map(finding).collect::<Map<_, _>>(),
        "with_cancellation": counts.cancelled,
        "with_false_sentence_withheld": counts.withheld_false,
        "timing_off": counts.timing_off,
        "tokens": counts.tokens,
        "study": study.as_ref().map(|study| json!({"sessions": study.sessions, "findings": study.findings})),
    })
}
