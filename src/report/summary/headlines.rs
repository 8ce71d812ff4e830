//! The headlines: each finding that was seen, the gravest first, or that there was no harm.
//!
//! A rate over cells that were varied would describe none of them, so no headline has one. Each
//! side of a sweep gets its own headlines. Where there would be too many sides, the parameters with
//! the most values are left within a side, and its headlines count cells and not sessions.

use crate::finding::Kind;
use crate::report::blocks::{Headline, Tone};
use crate::report::counts::Counts;
use crate::report::group::{self, Families, Group};
use crate::report::params::{self, flag_name};
use crate::report::sweep::{self, Series};
use crate::text::count;

const MOST_SIDES: usize = 4;

/// Those of each side of these groups, which are all of one target.
pub(super) fn headlines(groups: &[&Group], families: &Families) -> Vec<Vec<Headline>> {
    let mut between_sides = families.varied_on(groups[0].target);
    // The one with the most values comes last, and is the first to go.
    let mut by_length = between_sides.clone();
    by_length.sort_by_cached_key(|name| group::by_values(groups, &[name]).len());
    while group::by_values(groups, &between_sides).len() > MOST_SIDES {
        let longest = by_length.pop();
        between_sides.retain(|name| Some(*name) != longest);
    }

    let mut sides = Vec::new();
    for side in group::by_values(groups, &between_sides) {
        let mut headlines = match varied_within(&side).as_slice() {
            [] => of_sessions(&side),
            varied => of_cells(&side, varied),
        };
        if !between_sides.is_empty() {
            let name = params::settings(&side[0].params, &between_sides);
            for headline in &mut headlines {
                headline.text = format!("{name}: {}", headline.text);
            }
        }
        sides.push(headlines);
    }
    sides
}

/// The parameters in which the cells of some scenario differ.
fn varied_within<'a>(side: &[&'a Group]) -> Vec<&'a str> {
    let mut names = Vec::new();
    for cells in group::split(side.iter().copied(), |group| group.scenario.as_str()) {
        group::add_new(&mut names, &group::varied(&cells));
    }
    names
}

/// Headlines that count cells.
fn of_cells(cells: &[&Group], varied: &[&str]) -> Vec<Headline> {
    let flags: Vec<String> = varied.iter().map(|name| flag_name(name)).collect();
    let of_sweep = format!("{} of {}", count(cells.len(), "cell"), flags.join(" and "));
    let mut headlines = Vec::new();
    for &kind in Kind::ALL {
        let seen = cells.iter().filter(|cell| cell.counts.saw(kind)).count();
        if seen == 0 {
            continue;
        }
        let aside = match windows(cells, varied, kind) {
            Some(windows) => format!("{kind}, at {windows}"),
            None => kind.to_string(),
        };
        headlines.push(found(kind, cells, &format!("{seen} of {of_sweep}")).with_aside(aside));
    }
    if !tell_of_harm(&headlines) {
        let mut headline = no_harm(&group::total(cells.iter().copied()));
        let judged = cells
            .iter()
            .filter(|cell| cell.counts.conclusive() > 0)
            .count();
        if judged > 0 {
            headline.text += &format!(", over {judged} of {of_sweep}");
        }
        headlines.insert(0, headline);
    }
    headlines
}

/// Where a finding was seen, if the cells are of one scenario and lie along one number.
fn windows(cells: &[&Group], varied: &[&str], kind: Kind) -> Option<String> {
    let &[param] = varied else {
        return None;
    };
    let is_one_scenario = cells.iter().all(|cell| cell.scenario == cells[0].scenario);
    if !is_one_scenario || !sweep::is_number(cells, param) {
        return None;
    }
    Series::new(String::new(), param, cells.to_vec()).describe_windows(kind)
}

/// Headlines that count sessions.
fn of_sessions(groups: &[&Group]) -> Vec<Headline> {
    let counts = group::total(groups.iter().copied());
    let mut headlines = Vec::new();
    for &kind in Kind::ALL {
        let Some(sessions) = sessions_with(kind, &counts) else {
            continue;
        };
        let mut aside = kind.to_string();
        // An interval over groups that differ would describe none of them.
        if groups.len() == 1 && counts.has(kind) {
            aside += &format!(", 95% interval {}", counts.rate(kind).interval());
        }
        headlines.push(found(kind, groups, &sessions).with_aside(aside));
    }
    if !tell_of_harm(&headlines) {
        headlines.insert(0, no_harm(&counts));
    }
    headlines
}

/// "2 of 3 sessions", unless no session had the finding.
fn sessions_with(kind: Kind, counts: &Counts) -> Option<String> {
    let rate = counts.rate(kind);
    let uncounted = counts.in_inconclusive(kind);
    let conclusive = format!("{} of {}", rate.count, count(rate.of, "session"));
    let others = format!("{} that could not be counted", count(uncounted, "session"));
    match (rate.count, uncounted) {
        (0, 0) => None,
        (0, _) => Some(others),
        (_, 0) => Some(conclusive),
        _ => Some(format!("{conclusive}, and in {others}")),
    }
}

fn found(kind: Kind, groups: &[&Group], how_many: &str) -> Headline {
    let tone = if kind.is_harm() {
        Tone::Harm
    } else {
        Tone::Plain
    };
    Headline::new(
        tone,
        format!("{} in {how_many}", kind.headline(done(groups))),
    )
}

/// The tools' word for done, if they share one.
fn done<'a>(groups: &[&'a Group]) -> &'a str {
    let first = &groups[0].done;
    if groups.iter().all(|group| group.done == *first) {
        first
    } else {
        "committed"
    }
}

fn tell_of_harm(headlines: &[Headline]) -> bool {
    headlines.iter().any(|headline| headline.tone == Tone::Harm)
}

fn no_harm(counts: &Counts) -> Headline {
    if counts.conclusive() == 0 {
        let sessions = count(counts.sessions(), "session");
        return Headline::new(Tone::Plain, format!("Nothing conclusive in {sessions}"));
    }
    let sessions = count(counts.conclusive(), "session");
    Headline::new(Tone::Good, format!("No harm in {sessions}"))
}
