//! Two result sets side by side, paired by their parameters.

mod contrast;
mod pairs;
mod pool;

use super::blocks::{Block, Headline, Tone};
use super::group::{self, Families, Group};
use super::params::{self, flag_name};
use super::sweep::MOST_CELLS_LISTED;
use super::tally::Tally;
use super::{Format, markdown, summary, terminal};
use crate::check::stats::Difference;
use crate::text::count;
use contrast::Contrast;
use pairs::Pair;
use pool::Pool;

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
    let mut notes = Vec::new();
    for pool in pool::pools(&pairs) {
        if !pool.is_sweep() {
            contrasts.extend(cell_by_cell(&pool, new));
        } else if pool.is_balanced() {
            contrasts.extend(summed(&pool, new));
        } else {
            contrasts.extend(cell_by_cell(&pool, new));
            notes.push(format!(
                "Not pooled: {}. The two sides spread their sessions differently over these.",
                new.pool_label(&pool)
            ));
        }
    }

    let mut blocks = vec![Block::Headlines(headlines(&contrasts))];
    blocks.extend(old.background());
    blocks.extend(new.background());
    if !contrasts.is_empty() {
        let rows = contrasts.iter().flat_map(Contrast::rows).collect();
        blocks.push(Block::Table { head: HEAD, rows });
        blocks.push(Block::Paragraph(METHOD.into()));
    }
    notes.extend(old.unpaired(new, &pairs));
    notes.extend(new.unpaired(old, &pairs));
    if !notes.is_empty() {
        blocks.push(Block::List(notes));
    }
    blocks
}

fn cell_by_cell(pool: &Pool, new: &Side) -> Vec<Contrast> {
    let mut contrasts = Vec::new();
    for &pair in &pool.pairs {
        contrasts.push(Contrast::new(
            new.label(pair.new),
            pair,
            &pair.old.counts,
            &pair.new.counts,
        ));
    }
    contrasts
}

/// The sum of a sweep's cells, and then the cells. Of a long sweep, only those that show something
/// which the sum does not.
fn summed(pool: &Pool, new: &Side) -> Vec<Contrast> {
    let sum = Contrast::new(
        new.pool_label(pool),
        pool.pairs[0],
        &group::total(pool.old_cells()),
        &group::total(pool.new_cells()),
    );
    let mut contrasts = cell_by_cell(pool, new);
    for cell in &mut contrasts {
        cell.defer_to(&sum);
    }
    if contrasts.len() > MOST_CELLS_LISTED {
        contrasts.retain(Contrast::has_news);
    }
    contrasts.insert(0, sum);
    contrasts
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

    /// "C guard=true, 7 cells of stop-after".
    fn pool_label(&self, pool: &Pool) -> String {
        let cells = pool.new_cells();
        let first = cells[0];
        let swept = group::varied(&cells);
        let mut fixed = self.families.varied(&first.scenario, first.target).to_vec();
        fixed.retain(|name| !swept.contains(name));
        let name = params::describe(&first.scenario, &first.params, &fixed);
        let flags: Vec<String> = swept.into_iter().map(flag_name).collect();
        format!(
            "{}, {} of {}",
            self.families.with_target(name, first.target),
            count(cells.len(), "cell"),
            flags.join(" and ")
        )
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
        let short_runs = self.tally.short_runs.iter().map(ToString::to_string);
        for line in short_runs.chain(summary::gaps(self.tally)) {
            blocks.push(Block::Paragraph(format!("{}: {line}", self.name)));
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
