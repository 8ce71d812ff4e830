//! The tables of rates: a row for each group, but for a long sweep the windows of each finding.

use super::Room;
use crate::finding::Kind;
use crate::report::blocks::{Block, Row};
use crate::report::counts::Counts;
use crate::report::group::{self, Families, Group};
use crate::report::params::flag_name;
use crate::report::sweep::{self, Series};
use crate::text::count;

const GROUPS_HEAD: &[&str] = &[
    "Scenario",
    "Input",
    "Conclusive",
    "Finding",
    "Sessions (95% interval)",
];
const SWEEPS_HEAD: &[&str] = &[
    "Scenario",
    "Varied",
    "Conclusive",
    "Finding",
    "Seen at",
    "Sessions there",
];

pub(in crate::report) fn scenarios(families: &Families, room: Room) -> Vec<Block> {
    let mut groups = Vec::new();
    let mut long_sweeps = Vec::new();
    for family in families.iter() {
        match sweep::long_param(family) {
            Some(param) => long_sweeps.extend(sweep::along(family, param)),
            None => groups.extend(&family.groups),
        }
    }
    let mut blocks = Vec::new();
    if !groups.is_empty() {
        blocks.push(Block::Heading("Scenarios"));
        blocks.push(groups_table(&groups, families, room));
    }
    if !long_sweeps.is_empty() {
        blocks.push(Block::Heading("Sweeps"));
        blocks.extend(sweeps_table(&long_sweeps, families, room));
    }
    blocks
}

fn sweeps_table(sweeps: &[Series], families: &Families, room: Room) -> Vec<Block> {
    if sweeps.len() > room.groups {
        return vec![too_many(sweeps.len(), "sweep")];
    }
    let rows = sweeps
        .iter()
        .flat_map(|series| sweep_rows(series, families))
        .collect();
    vec![
        Block::Table {
            head: SWEEPS_HEAD,
            rows,
        },
        Block::Paragraph("`stoptest report --format json` has the rates of each cell.".into()),
    ]
}

/// A row for each finding, of which the first names the sweep.
fn sweep_rows(series: &Series, families: &Families) -> Vec<Row> {
    let counts = group::total(series.cells.iter().copied());
    let mut findings = Vec::new();
    for &kind in Kind::ALL {
        if let Some(windows) = series.describe_windows(kind) {
            let rate = group::total(series.windows(kind).concat()).rate(kind);
            findings.push([
                kind.to_string(),
                windows,
                format!("{} of {}", rate.count, rate.of),
            ]);
        }
    }
    if findings.is_empty() {
        let none = if counts.conclusive() > 0 { "none" } else { "" };
        findings.push([none.into(), String::new(), String::new()]);
    }
    let title = families.with_target(series.title.clone(), series.cells[0].target);
    let range = format!("{} {}", flag_name(series.param), series.span(&series.cells));
    let mut heading = [title, range, conclusive(&counts)];
    let mut rows = Vec::new();
    for finding in findings {
        rows.push([std::mem::take(&mut heading), finding].concat());
    }
    rows
}

fn groups_table(groups: &[&Group], families: &Families, room: Room) -> Block {
    if groups.len() > room.groups {
        return too_many(groups.len(), "group");
    }
    Block::Table {
        head: GROUPS_HEAD,
        rows: groups
            .iter()
            .map(|group| group_row(group, families))
            .collect(),
    }
}

fn too_many(rows: usize, noun: &str) -> Block {
    Block::Paragraph(format!(
        "{} are too many to list here. `stoptest report --format json` has them all.",
        count(rows, noun)
    ))
}

fn group_row(group: &Group, families: &Families) -> Row {
    let mut kinds = Vec::new();
    let mut rates = Vec::new();
    for &kind in Kind::ALL {
        if group.counts.has(kind) {
            kinds.push(kind.name());
            rates.push(group.counts.rate(kind).to_string());
        }
    }
    if kinds.is_empty() && group.counts.conclusive() > 0 {
        kinds.push("none");
    }
    vec![
        families.group_label(group),
        group.input(),
        conclusive(&group.counts),
        kinds.join("\n"),
        rates.join("\n"),
    ]
}

/// "2 of 3", and on a second line what became of the others.
fn conclusive(counts: &Counts) -> String {
    let mut text = format!("{} of {}", counts.conclusive(), counts.sessions());
    if let Some(left_out) = counts.left_out() {
        text += &format!("\n{left_out}");
    }
    text
}
