//! The report's words: each fault, what a pass lacks, what was covered, and what was not.

use std::collections::BTreeSet;

use super::{Report, Saved};
use crate::audit::state::{Audit, Tally};
use crate::report::blocks::{Block, Headline, Tone};
use crate::report::gate::Outcome;
use crate::report::lanes;
use crate::scenario::Answerer;
use crate::scenario::disturbance::{Group, Kind as Disturbed};
use crate::text::{self, count};

pub(super) fn blocks(report: &Report) -> Vec<Block> {
    let audit = report.audit;
    let mut blocks = vec![Block::Headlines(vec![lead(audit)])];
    let (known, others): (Vec<_>, Vec<_>) = report
        .groups
        .iter()
        .partition(|group| group[0].fault.is_known());
    for (number, group) in (1..).zip(others) {
        blocks.extend(fault(number, group, audit));
    }
    let mended = audit
        .settings
        .against
        .iter()
        .flat_map(|earlier| audit.log.mended(earlier));
    for (heading, lines) in [
        (
            "Mended",
            mended.map(|fault| format!("{}.", fault.summary)).collect(),
        ),
        (
            "Known",
            known
                .into_iter()
                .map(|group| known_group(group, audit))
                .collect(),
        ),
        ("What a pass lacks", gaps(audit)),
        (
            "Commits",
            audit
                .known
                .values()
                .filter_map(|known| Some(known.sentence()? + "."))
                .collect(),
        ),
        ("What it dialled and changed", audit.reach.sentences()),
        ("Excused", audit.gate.excuses.lines()),
    ] {
        if !lines.is_empty() {
            blocks.extend([Block::Heading(heading), Block::List(lines)]);
        }
    }
    let covered = covered(audit);
    if !covered.is_empty() {
        blocks.push(Block::Heading("Covered"));
        blocks.push(Block::Paragraph(
            "Conclusive sessions, of those tried with a disturbance of each group. They are from the emulator, and no evidence about a provider.".into(),
        ));
        blocks.push(Block::Table {
            head: &["Tool", "user", "server", "connection", "backend", "callers"],
            rows: covered,
        });
    }
    blocks.push(Block::Heading("Not covered"));
    blocks.push(Block::List(not_covered(audit)));
    blocks
}

fn lead(audit: &Audit) -> Headline {
    let sessions = count(audit.sessions, "session");
    let all = &audit.faults.0;
    let has_harm = all.iter().any(|fault| fault.kind().is_harm());
    let faults = count(all.len(), if has_harm { "fault" } else { "lesser fault" });
    let headline = match audit.outcome() {
        Outcome::Passed | Outcome::Failed if audit.settings.against.is_some() => {
            news(audit, &sessions)
        }
        Outcome::Undecided if all.is_empty() => Headline::new(
            Tone::Plain,
            format!("No verdict after {sessions}: see what a pass lacks"),
        ),
        Outcome::Undecided => Headline::new(
            Tone::Plain,
            format!("No verdict after {sessions} and {faults}: see what a pass lacks"),
        ),
        _ if all.is_empty() => Headline::new(Tone::Good, format!("No fault in {sessions}")),
        _ if has_harm => Headline::new(Tone::Harm, format!("{faults} in {sessions}")),
        _ => Headline::new(Tone::Plain, format!("No harm in {sessions}, and {faults}")),
    };
    headline.with_aside(format!("seed {}", audit.settings.seed))
}

fn news(audit: &Audit, sessions: &str) -> Headline {
    let all = &audit.faults.0;
    let new = all.iter().filter(|fault| audit.fails_on(fault)).count();
    let known = all.iter().filter(|fault| fault.is_known()).count();
    let rest = format!("in {sessions}, and {known} known");
    match new {
        0 if known < all.len() => Headline::new(
            Tone::Plain,
            format!("No new fault that fails the gate {rest}"),
        ),
        0 => Headline::new(Tone::Good, format!("No new fault {rest}")),
        _ => Headline::new(Tone::Harm, format!("{} {rest}", count(new, "new fault"))),
    }
}

fn known_group(group: &[Saved], audit: &Audit) -> String {
    let sentence = group[0].fault.sentence(audit);
    match group.len() - 1 {
        0 => format!("{sentence}."),
        more => format!("{sentence}; and {more} like it."),
    }
}

/// Its first fault in full, and each other with its scenario.
fn fault(number: usize, group: &[Saved], audit: &Audit) -> Vec<Block> {
    let saved = &group[0];
    let fault = saved.fault;
    let finding = &fault.witness.finding;
    let tone = if finding.harm {
        Tone::Harm
    } else {
        Tone::Plain
    };
    let state = fault
        .witness
        .state
        .map_or(String::new(), |state| format!("{state} "));
    let mut aside = format!("{state}{}; ", finding.kind);
    aside += &match (fault.tries, fault.is_flaky()) {
        (0, _) => "not tried again".to_owned(),
        (tries, true) => format!("flaky: came back in {} of {tries} tries", fault.reproduced),
        (tries, false) => format!("came back in {tries} of {tries} tries"),
    };
    let mut blocks = vec![
        Block::Headlines(vec![
            Headline::new(tone, format!("{number}. {}", fault.sentence(audit))).with_aside(aside),
        ]),
        lanes::block(&fault.witness.outcome.judged, finding),
    ];
    let exception = fault.exception.as_ref();
    blocks.extend(exception.map(|text| Block::Paragraph(format!("The agent raised: {text}"))));
    blocks.extend([
        Block::Paragraph(format!("Remedy: {}", finding.remedy)),
        Block::Commands(vec![saved.command.clone()]),
    ]);
    let trigger = |other: &Saved| {
        let file = other
            .scenario
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let circumstances = other.fault.witness.case.circumstances();
        format!("Also {}, {circumstances}: {file}", other.fault.tool())
    };
    if group.len() > 1 {
        blocks.push(Block::List(group[1..].iter().map(trigger).collect()));
    }
    blocks
}

fn searched_tools(audit: &Audit) -> BTreeSet<&str> {
    let disturbed = audit.coverage.keys().filter(|(_, what)| what.is_some());
    disturbed.map(|(tool, _)| tool.as_str()).collect()
}

fn sum(audit: &Audit, is_counted: impl Fn(&str, Disturbed) -> bool) -> Tally {
    let mut sum = Tally::default();
    for ((tool, what), tally) in &audit.coverage {
        if what.is_some_and(|what| is_counted(tool, what)) {
            sum.tried += tally.tried;
            sum.conclusive += tally.conclusive;
        }
    }
    sum
}

fn covered(audit: &Audit) -> Vec<Vec<String>> {
    let row = |tool: &str| {
        let cells = Group::ALL.iter().map(|group| {
            let Tally { tried, conclusive } =
                sum(audit, |own, what| own == tool && what.group() == *group);
            format!("{conclusive} of {tried}")
        });
        [tool.to_owned()].into_iter().chain(cells).collect()
    };
    searched_tools(audit).into_iter().map(row).collect()
}

/// What keeps the audit from passing, were there no fault. Each says what would settle it.
pub(super) fn gaps(audit: &Audit) -> Vec<String> {
    [audit.gaps(), audit.gate.doubts.lines()].concat()
}

/// What a pass does not vouch for.
pub(super) fn not_covered(audit: &Audit) -> Vec<String> {
    let mut lines = audit.unjudged_tools(|_, why| !why.is_a_gap());
    if let Some(earlier) = &audit.settings.against {
        let mut known = audit.lacks();
        known.retain(|name| earlier.lacks.contains(name));
        lines.extend((!known.is_empty()).then(|| {
            format!(
                "What the earlier audit had no evidence for either: {}.",
                Vec::from_iter(known).join(", ")
            )
        }));
    }
    for group in &audit.settings.skip {
        lines.push(format!("The group `{group}`, which was skipped."));
    }
    if !searched_tools(audit).is_empty() {
        lines.extend(what_did_not_apply(audit));
    }
    if audit.left_of_plan() > 0 {
        lines.push(format!(
"The {} less likely of the planned cases; {} combined disturbances. Raise --budget for more.",
audit.left_of_plan(),
count(audit.combined, "session")
));
    }
    if let Some((reason, times)) = audit.unsettled.iter().max_by_key(|(_, times)| **times) {
        lines.push(format!(
            "{} settled nothing, {times} of them because {}.",
            count(audit.unsettled.values().sum(), "session"),
            text::shorten(reason.trim_end_matches('.'), 300)
        ));
    }
    lines.extend(audit.company.misses.iter().map(|miss| {
        format!("{miss}. That was seen beside other calls, and did not come back alone.")
    }));
    if !audit.settings.provider.rules().stop_is_recorded {
        lines.push(format!(
            "What {} really does after a stop. No recording shows that, so the emulator's part is assumed.",
            audit.settings.provider.title()
        ));
    }
    lines.push(if audit.settings.answerer == Answerer::CalledAgent {
        "How a real model behaves.".into()
    } else {
        "How a real model behaves. A hang-up, and what the caller really hears, which need --call."
            .into()
    });
    lines
}

fn what_did_not_apply(audit: &Audit) -> Vec<String> {
    let judged = || {
        audit
            .dialogues
            .iter()
            .filter(|dialogue| !audit.unjudged.contains_key(&dialogue.tool))
    };
    let mut lines = Vec::new();
    if !judged().any(|dialogue| dialogue.uses_our_backend) {
        lines.push(
            "A slow or failing backend, since no tool is watched, or commits by an HTTP request or by $STOPTEST_URL/jobs."
                .into(),
        );
    }
    if !judged().any(|dialogue| dialogue.others.len() > 2) {
        lines.push(
            "A second request, since each tool has steps, or no arguments from which several can be made up."
                .into(),
        );
    }
    lines
}
