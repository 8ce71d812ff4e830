//! A row for each session: what was run and what happened, a 0 or 1 for each kind of finding, and
//! the parameters.

use std::io::{self, Write};

use serde_json::Value;

use super::Listing;
use super::tally::Tally;
use crate::check::{Judged, Verdict};
use crate::finding::Kind;
use crate::scenario::stored;
use crate::text::plain;

/// The parameters that a run adds to its scenario's.
const RUN_PARAMS: [&str; 3] = ["profile", "app", "app_mic"];

pub(super) struct Csv {
    params: Vec<String>,
    has_header: bool,
}

impl Default for Csv {
    fn default() -> Self {
        let of_scenario = stored::DEFAULT_PARAMS.keys().cloned();
        Self {
            params: of_scenario.chain(RUN_PARAMS.map(String::from)).collect(),
            has_header: false,
        }
    }
}

impl Listing for Csv {
    fn add(&mut self, judged: &Judged, out: &mut dyn Write) -> io::Result<()> {
        let fields = self.fields(&judged.verdict);
        let mut writer = csv::Writer::from_writer(Vec::new());
        if !self.has_header {
            writer.write_record(fields.iter().map(|(name, _)| name))?;
        }
        writer.write_record(fields.iter().map(|(_, value)| value))?;
        self.has_header = true;
        writer.flush()?;
        out.write_all(writer.get_ref())
    }

    fn finish(&mut self, _: &Tally, _: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}

impl Csv {
    /// Each column's name, with this session's value.
    fn fields(&self, verdict: &Verdict) -> Vec<(&str, String)> {
        let kinds = verdict.findings.iter().map(|finding| finding.kind);
        let sentences = verdict.sentences.iter().map(|sentence| &sentence.text);
        let mut fields = vec![
            ("file", text(&verdict.file)),
            ("scenario", text(&verdict.scenario)),
            ("run", verdict.run.to_string()),
            ("target", verdict.target.to_string()),
            ("status", verdict.status.to_string()),
            ("stop_ms", optional(verdict.stop_ms)),
            ("calls_ms", spaced(&verdict.calls_ms)),
            ("commits_ms", spaced(&verdict.commits_ms)),
            ("interrupted_ms", spaced(&verdict.interrupted_ms)),
            ("cancellations_ms", spaced(&verdict.cancellations_ms)),
            ("findings", spaced(kinds)),
            ("said", text(&spaced(sentences))),
            ("tokens", verdict.tokens.to_string()),
            ("timing_off", verdict.timing_off.to_string()),
            ("seed", optional(verdict.seed)),
            ("replay", text(verdict.replay.as_deref().unwrap_or(""))),
        ];
        for &kind in Kind::ALL {
            fields.push((kind.name(), u8::from(verdict.has(kind)).to_string()));
        }
        for name in &self.params {
            fields.push((name, param(verdict.params.get(name))));
        }
        fields
    }
}

/// Text that a spreadsheet does not take for a formula.
fn text(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        return format!("'{}", plain(text));
    }
    plain(text)
}

fn param(value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(value)) => text(value),
        Some(value) => value.to_string(),
    }
}

fn optional(number: Option<u64>) -> String {
    number.map(|number| number.to_string()).unwrap_or_default()
}

fn spaced(items: impl IntoIterator<Item = impl ToString>) -> String {
    let words: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    words.join(" ")
}
