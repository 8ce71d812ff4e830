//! A row for each session.

use std::io::{self, Write};

use serde_json::Value;

use super::Listing;
use super::tally::Tally;
use crate::check::Judged;
use crate::finding::Kind;
use crate::scenario::Scenario;
use crate::text::plain;

#[derive(Default)]
pub(super) struct Csv {
    /// The columns for parameters. Empty until the header is out.
    params: Vec<String>,
}

/// A spreadsheet takes a cell that begins with one of these for a formula.
fn text(cell: &str) -> String {
    let quote = if cell.trim_start().starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    format!("{quote}{}", plain(cell))
}

fn joined(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}

impl Listing for Csv {
    fn add(&mut self, Judged { verdict, .. }: &Judged, out: &mut dyn Write) -> io::Result<()> {
        let first = self.params.is_empty();
        if first {
            let usual = Scenario {
                tool: vec![Default::default()],
                ..Scenario::default()
            }
            .params();
            self.params = usual
                .keys()
                .map(String::as_str)
                .chain(["profile", "app", "app_mic"])
                .map(String::from)
                .collect();
        }
        let mut cells = vec![
            ("file", text(&verdict.file)),
            ("scenario", text(&verdict.scenario)),
            ("run", verdict.run.to_string()),
            ("target", verdict.target.to_string()),
            ("status", verdict.status.to_string()),
            ("stop_ms", joined(verdict.stop_ms, "")),
            ("calls_ms", joined(&verdict.calls_ms, " ")),
            ("commits_ms", joined(&verdict.commits_ms, " ")),
            ("interrupted_ms", joined(&verdict.interrupted_ms, " ")),
            ("cancellations_ms", joined(&verdict.cancellations_ms, " ")),
            (
                "findings",
                joined(verdict.findings.iter().map(|finding| finding.kind), " "),
            ),
            (
                "said",
                text(&joined(
                    verdict.sentences.iter().map(|sentence| &sentence.text),
                    " ",
                )),
            ),
            ("tokens", verdict.tokens.to_string()),
            ("timing_off", verdict.timing_off.to_string()),
            ("seed", joined(verdict.seed, "")),
            (
                "replay",
                text(verdict.replay.as_deref().unwrap_or_default()),
            ),
        ];
        cells.extend(
            Kind::ALL
                .iter()
                .map(|kind| (kind.name(), u8::from(verdict.has(*kind)).to_string())),
        );
        cells.extend(self.params.iter().map(|name| {
            (
                name.as_str(),
                match verdict.params.get(name) {
                    None | Some(Value::Null) => String::new(),
                    Some(Value::String(value)) => text(value),
                    Some(value) => value.to_string(),
                },
            )
        }));
        let mut row = Vec::new();
        let mut writer = csv::Writer::from_writer(&mut row);
        if first {
            writer.write_record(cells.iter().map(|(name, _)| name))?;
        }
        writer.write_record(cells.iter().map(|(_, cell)| cell))?;
        drop(writer);
        out.write_all(&row)
    }

    fn finish(&mut self, _: &Tally, _: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}
