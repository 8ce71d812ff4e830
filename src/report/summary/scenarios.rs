//! The table of rates: a row for each group.

use super::Room;
use crate::finding::Kind;
use crate::report::blocks::{Block, Row};
use crate::report::counts::Counts;
use crate::report::group::{Families, Group};
use crate::text::count;

const GROUPS_HEAD: &[&str] = &[
    "Scenario",
    "Input",
    "Conclusive",
    "Finding",
    "Sessions (95% interval)",
];

pub(in crate::report) fn scenarios(families: &Families, room: Room) -> Vec<Block> {
    let groups: Vec<&Group> = families
        .iter()
        .flat_map(|family| &family.groups)
        .copied()
        .collect();
    vec![
        Block::Heading("Scenarios"),
        groups_table(&groups, families, room),
    ]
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
