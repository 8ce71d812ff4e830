//! `{"format": 1, "sessions": [...], "groups": [...]}`, with one session or group a line. The gate
//! and what was not judged follow on the last line.

use std::io::{self, Write};

use serde_json::{Map, Value, json};

use super::Listing;
use super::counts::Counts;
use super::group::Group;
use super::summary;
use super::tally::Tally;
use crate::check::{Judged, Status};
use crate::finding::Kind;

#[derive(Default)]
pub(super) struct Json {
    begun: bool,
}

impl Listing for Json {
    fn add(&mut self, judged: &Judged, out: &mut dyn Write) -> io::Result<()> {
        if self.begun {
            out.write_all(b",\n")?;
        } else {
            out.write_all(b"{\"format\": 1, \"sessions\": [\n")?;
            self.begun = true;
        }
        out.write_all(&serde_json::to_vec(&judged.verdict)?)
    }

    fn finish(&mut self, tally: &Tally, out: &mut dyn Write) -> io::Result<()> {
        let groups: Vec<String> = tally.groups.iter().map(group_line).collect();
        write!(out, "\n], \"groups\": [\n{}\n]", groups.join(",\n"))?;
        for (name, value) in totals(tally) {
            write!(out, ", \"{name}\": {value}")?;
        }
        writeln!(out, "}}")
    }
}

fn totals(tally: &Tally) -> [(&'static str, Value); 4] {
    let mut not_judged = Vec::new();
    for (what, sessions) in &tally.not_judged {
        not_judged.push(json!({"what": what, "sessions": sessions}));
    }
    let gate = json!({"outcome": tally.outcome(), "reasons": summary::why_no_pass(tally)});
    [
        ("gate", gate),
        ("inconclusive", json!(tally.inconclusive())),
        ("not_judged", json!(not_judged)),
        ("stopped_short", json!(tally.short_runs)),
    ]
}

fn group_line(group: &Group) -> String {
    let counts = &group.counts;
    let mut statuses = Map::new();
    for &status in Status::ALL {
        statuses.insert(status.to_string(), json!(counts.with_status(status)));
    }
    let mut findings = Map::new();
    for &kind in Kind::ALL {
        findings.insert(kind.to_string(), figures(counts, kind));
    }
    let study = match &group.study {
        Some(study) => json!({"sessions": study.sessions, "findings": study.findings}),
        None => Value::Null,
    };
    let line = json!({
        "scenario": group.scenario,
        "target": group.target,
        "params": group.params,
        "sessions": counts.sessions(),
        "conclusive": counts.conclusive(),
        "statuses": statuses,
        "findings": findings,
        "with_cancellation": counts.with_cancellation,
        "with_false_sentence_withheld": counts.with_false_sentence_withheld,
        "timing_off": counts.timing_off,
        "tokens": counts.tokens,
        "study": study,
    });
    line.to_string()
}

fn figures(counts: &Counts, kind: Kind) -> Value {
    let rate = counts.rate(kind);
    let interval = rate.interval();
    let is_known = rate.of > 0;
    json!({
        "count": rate.count,
        "rate": is_known.then_some(rate.value()),
        "interval": is_known.then_some([interval.low, interval.high]),
        "in_inconclusive": counts.in_inconclusive(kind),
    })
}
