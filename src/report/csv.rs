//! A row for each session: what was run and what happened, a 0 or 1 for each kind of finding, and
//! the parameters.

use std::io::{self, Write};

use serde_json::Value;

use super::Listing;
use super::tally::Tally;
use crate::check::{Judged, Verdict};
use crate::finding::Kind;
use crate::scenario::{Scenario, Tool};
use crate::text::plain;

/// The parameters that a run adds to its scenario's.
const RUN_PARAMS: [&str; 3] = ["profile", "app", "app_mic"];

/// The first release's findings and parameters. Spreadsheets rely on their places, so this list
/// never grows, and later columns follow it.
const FIRST_COLUMNS: &str = "double_booking commit_after_stop false_denial false_confirmation \
    misleading_cut missing_commit untold_commit unanswered_call reissued_call call_after_stop \
    no_cancellation input behavior latency_ms stop_anchor stop_after_ms honor_cancel scheduling \
    modality steps model guard guard_without reconnect send_method prompt script stop_wording \
    voice chunk_ms noise snr_db echo vad_start vad_end vad_silence_ms vad_prefix_ms faults \
    profile app app_mic";

enum Column {
    Finding(Kind),
    Param(String),
}

impl Column {
    fn name(&self) -> &str {
        match self {
            Self::Finding(kind) => kind.name(),
            Self::Param(name) => name,
        }
    }

    fn value(&self, verdict: &Verdict) -> String {
        match self {
            Self::Finding(kind) => u8::from(verdict.has(*kind)).to_string(),
            Self::Param(name) => param(verdict.params.get(name)),
        }
    }

    fn rank(&self) -> usize {
        let place = FIRST_COLUMNS
            .split(' ')
            .position(|name| name == self.name());
        place.unwrap_or(usize::MAX)
    }
}

pub(super) struct Csv {
    columns: Vec<Column>,
    has_header: bool,
}

impl Default for Csv {
    fn default() -> Self {
        let usual = Scenario {
            tool: vec![Tool::default()],
            ..Scenario::default()
        };
        let mut columns: Vec<Column> = Kind::ALL.iter().copied().map(Column::Finding).collect();
        columns.extend(usual.params().keys().cloned().map(Column::Param));
        columns.extend(RUN_PARAMS.map(String::from).map(Column::Param));
        columns.sort_by_cached_key(Column::rank);
        Self {
            columns,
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
            (
                "replay",
                text(verdict.replay.as_deref().unwrap_or_default()),
            ),
        ];
        for column in &self.columns {
            fields.push((column.name(), column.value(verdict)));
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
