//! Two result sets side by side, paired by their parameters.

use super::blocks::{Block, Tone};
use super::tally::{Counts, Group, Tally, flag_name, show};
use super::{Format, markdown, summary, terminal};
use crate::check::stats::Difference;
use crate::finding::Kind;
use crate::text::count;
use crate::timeline::start::Target;

/// What a comparison is for. Groups are paired whatever these are.
const SUBJECTS: [&str; 6] = [
    "model",
    "prompt",
    "profile",
    "guard",
    "guard_without",
    "app",
];

/// The parameters that both sides state and in which they differ. A recording states only some.
fn differences<'a>(old: &'a Group, new: &Group) -> Vec<&'a str> {
    let differs = |name: &&String| {
        new.params
            .get(*name)
            .is_some_and(|value| Some(value) != old.params.get(*name))
    };
    old.params
        .keys()
        .filter(differs)
        .map(String::as_str)
        .collect()
}

/// One group for each set of parameters, whatever its scenarios were called.
fn pooled(tally: &Tally) -> Vec<Group> {
    let mut pools: Vec<Group> = Vec::new();
    for group in &tally.groups {
        match pools
            .iter_mut()
            .find(|pool| (pool.target, &pool.params) == (group.target, &group.params))
        {
            Some(pool) => {
                pool.counts.add(&group.counts);
                pool.scenario += &format!(" + {}", group.scenario);
            }
            None => pools.push(group.clone()),
        }
    }
    pools
}

/// Each old group with the new ones that were run under its conditions and are nearest to it.
fn pairs<'a>(old: &'a [Group], new: &'a [Group]) -> Vec<(&'a Group, &'a Group)> {
    let distance = |old: &Group, new: &Group| {
        let differing = differences(old, new);
        differing
            .iter()
            .all(|name| SUBJECTS.contains(name))
            .then(|| differing.len() + usize::from(old.target != new.target))
    };
    let nearest = |old: &'a Group| {
        let least = new.iter().filter_map(|new| distance(old, new)).min();
        new.iter()
            .filter(move |new| least.is_some() && distance(old, new) == least)
            .map(move |new| (old, new))
    };
    old.iter().flat_map(nearest).collect()
}

pub(crate) fn render(old: &Tally, new: &Tally, format: Format) -> String {
    let (old_groups, new_groups) = (pooled(old), pooled(new));
    let pairs = pairs(&old_groups, &new_groups);
    let (old_families, new_families) = (old.families(), new.families());
    let label = |families, group: &Group| {
        let label = Tally::label(families, &group.scenario, group.target, &group.params);
        if label.contains("input=") {
            label
        } else {
            format!("{label} {}", show("input", group.params.get("input")))
        }
    };
    let mut rows = Vec::new();
    let mut headlines = Vec::new();
    let mut too_few = 0;
    for &(a, b) in &pairs {
        let change = |name: &str| {
            format!(
                "\n{}: {} to {}",
                flag_name(name),
                show(name, a.params.get(name)),
                show(name, b.params.get(name))
            )
        };
        let name = label(&new_families, b);
        let old_name = if a.scenario == b.scenario {
            String::new()
        } else {
            format!("\nold: {}", a.scenario)
        };
        let mut title = format!(
            "{name}{old_name}{}",
            differences(a, b)
                .into_iter()
                .map(change)
                .collect::<String>()
        );
        let mut kinds: Vec<Option<Kind>> = Kind::ALL
            .iter()
            .filter(|kind| a.counts.rate(**kind).count + b.counts.rate(**kind).count > 0)
            .copied()
            .map(Some)
            .collect();
        kinds.resize(kinds.len().max(1), None);
        for kind in kinds {
            let [before, after] =
                [a, b].map(|group| group.counts.rate(kind.unwrap_or(Kind::DoubleBooking)));
            let difference = before.against(after);
            too_few += usize::from(matches!(difference, Difference::TooFew { .. }));
            if let (Some(kind), Difference::Real { .. }) = (kind, difference) {
                let tone = [Tone::Good, Tone::Harm][usize::from(after.value() > before.value())];
                let text = format!(
                    "{name}: {kind} went from {} of {} to {} of {}",
                    before.count, before.of, after.count, after.of
                );
                headlines.push((
                    if kind.is_harm() { tone } else { Tone::Plain },
                    text,
                    String::new(),
                ));
            }
            rows.push(vec![
                std::mem::take(&mut title),
                kind.map_or("any", Kind::name).into(),
                before.to_string(),
                after.to_string(),
                difference.to_string(),
            ]);
        }
    }
    if headlines.is_empty() {
        let text = match (pairs.len(), too_few) {
            (0, _) => "No group of one side has the parameters of a group of the other".into(),
            (_, 0) => "No difference was seen".into(),
            (_, n) => {
                format!(
                    "No difference was shown; in {} there are too few to tell",
                    count(n, "comparison")
                )
            }
        };
        headlines.push((Tone::Plain, text, String::new()));
    }
    let mut blocks = vec![Block::Headlines(headlines)];
    for (side, tally, groups) in [("Old", old, &old_groups), ("New", new, &new_groups)] {
        blocks.extend(
            tally
                .repeats()
                .map(|warning| Block::Paragraph(format!("{side}: {warning}"))),
        );
        for &target in Target::ALL {
            let groups: Vec<&Group> = groups
                .iter()
                .filter(|group| group.target == target)
                .collect();
            let left_out = Counts::sum(groups.iter().copied())
                .left_out()
                .map(|which| format!(" Left out: {which}."))
                .unwrap_or_default();
            blocks.extend((!groups.is_empty()).then(|| {
                Block::Paragraph(format!(
                    "{side}. {}{left_out}",
                    summary::source(target, &groups)
                ))
            }));
        }
    }
    if !rows.is_empty() {
        blocks.push(Block::Table {
            head: vec!["Group", "Finding", "Old", "New", "Fisher's exact test"],
            rows,
        });
        blocks.push(Block::Paragraph("Intervals are Wilson's, at 95%. Each row is tested alone at p < 0.05, so about one in twenty may pass by chance.".into()));
    }
    let unpaired = |side: &str, groups: &[Group], families, others: &[Group]| -> Vec<String> {
        let is_paired = |group: &&Group| {
            pairs
                .iter()
                .any(|(a, b)| std::ptr::eq(*a, *group) || std::ptr::eq(*b, *group))
        };
        let line = |group: &Group| {
            let nearest = others
                .iter()
                .map(|other| differences(group, other))
                .min_by_key(Vec::len)
                .unwrap_or_default();
            let names: Vec<String> = nearest.into_iter().map(flag_name).collect();
            format!(
                "Only in {side}: {} (the nearest differs in {})",
                label(families, group),
                names.join(", ")
            )
        };
        groups
            .iter()
            .filter(|group| !is_paired(group))
            .map(line)
            .collect()
    };
    let alone = [
        unpaired("old", &old_groups, &old_families, &new_groups),
        unpaired("new", &new_groups, &new_families, &old_groups),
    ]
    .concat();
    blocks.extend((!alone.is_empty()).then_some(Block::List(alone)));
    if format == Format::Markdown {
        markdown::render(&blocks)
    } else {
        terminal::render(&blocks)
    }
}
