//! Two result sets side by side, paired by their parameters.

mod contrast;
mod pairs;

use super::blocks::{Block, Headline, Tone};
use super::group::{self, Families, Group};
use super::params::flag_name;
use super::tally::Tally;
use super::{Format, markdown, summary, terminal};
use crate::check::stats::Difference;
use crate::text::count;
use contrast::Contrast;
use pairs::Pair;

const HEAD: &[&str] = &["Group", "Finding", "Old", "New", "Fisher's exact test"];
const METHOD: &str = "Intervals are Wilson's, at 95%. Each row is tested alone at p < 0.05, so \
    about one in twenty may pass by chance.";

/// One of the two result sets.
struct Side<'a> {
    name: &'static str,
    tally: &'a Tally,
    families: Families<'a>,
    groups: Vec<Group>,
}

pub(crate) fn render(old: &Tally, new: &Tally, format: Format) -> String {
    let blocks = blocks(&Side::new("Old", old), &Side::new("New", new));
    if format == Format::Markdown {
        markdown::render(&blocks)
    } else {
        terminal::render(&blocks)
    }
}

fn blocks(old: &Side, new: &Side) -> Vec<Block> {
    let pairs = pairs::nearest(&old.groups, &new.groups);
    let mut contrasts = Vec::new();
    for &pair in &pairs {
        contrasts.push(Contrast::new(
            new.label(pair.new),
            pair,
            &pair.old.counts,
            &pair.new.counts,
        ));
    }

    let mut blocks = vec![Block::Headlines(headlines(&contrasts))];
    blocks.extend(old.background());
    blocks.extend(new.background());
    if !contrasts.is_empty() {
        let rows = contrasts.iter().flat_map(Contrast::rows).collect();
        blocks.push(Block::Table { head: HEAD, rows });
        blocks.push(Block::Paragraph(METHOD.into()));
    }
    let mut unpaired = old.unpaired(new, &pairs);
    unpaired.extend(new.unpaired(old, &pairs));
    if !unpaired.is_empty() {
        blocks.push(Block::List(unpaired));
    }
    blocks
}

fn headlines(contrasts: &[Contrast]) -> Vec<Headline> {
    let headlines: Vec<Headline> = contrasts.iter().flat_map(Contrast::headlines).collect();
    if !headlines.is_empty() {
        return headlines;
    }
    let tests = contrasts.iter().flat_map(|contrast| &contrast.tests);
    let too_few = tests
        .filter(|test| matches!(test.difference, Difference::TooFew { .. }))
        .count();
    let text = if contrasts.is_empty() {
        "No group of one side has the parameters of a group of the other".into()
    } else if too_few == 0 {
        "No difference was seen".into()
    } else {
        let comparisons = count(too_few, "comparison");
        format!("No difference was shown; in {comparisons} there are too few to tell")
    };
    vec![Headline::new(Tone::Plain, text)]
}

impl<'a> Side<'a> {
    fn new(name: &'static str, tally: &'a Tally) -> Self {
        Self {
            name,
            tally,
            families: tally.families(),
            groups: pairs::merge_alike(&tally.groups),
        }
    }

    /// A group's label, which here always tells its input.
    fn label(&self, group: &Group) -> String {
        let label = self.families.group_label(group);
        if self
            .families
            .varied(&group.scenario, group.target)
            .contains(&"input")
        {
            return label;
        }
        format!("{label} {}", group.input())
    }

    /// What produced its sessions, and which of them do not count.
    fn background(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        if let Some(warning) = summary::repeats(self.tally) {
            blocks.push(Block::Paragraph(format!("{}: {warning}", self.name)));
        }
        for groups in group::by_target(&self.groups) {
            let mut text = format!("{}. {}", self.name, summary::source(&groups));
            if let Some(left_out) = group::total(groups).left_out() {
                text += &format!(" Left out: {left_out}.");
            }
            blocks.push(Block::Paragraph(text));
        }
        blocks
    }

    /// A line for each of its groups that has no partner.
    fn unpaired(&self, other: &Side, pairs: &[Pair]) -> Vec<String> {
        let mut lines = Vec::new();
        for group in &self.groups {
            if pairs.iter().any(|pair| pair.includes(group)) {
                continue;
            }
            let differences = other
                .groups
                .iter()
                .map(|other| pairs::differences(group, other));
            let fewest = differences.min_by_key(Vec::len).unwrap_or_default();
            let flags: Vec<String> = fewest.into_iter().map(flag_name).collect();
            lines.push(format!(
                "Only in {}: {} (the nearest differs in {})",
                self.name.to_lowercase(),
                self.label(group),
                flags.join(", ")
            ));
        }
        lines
    }
}
