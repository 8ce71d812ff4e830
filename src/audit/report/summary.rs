//! The report's words: each fault, then what was covered, then what was not.

use std::collections::BTreeSet;

use super::{Report, Saved};
use crate::audit::state::{Audit, Tally};
use crate::report::blocks::{Block, Headline, Tone};
use crate::report::lanes;
use crate::report::tally::Gate;
use crate::scenario::Answerer;
use crate::scenario::disturbance::{Group, Kind as Disturbed};
use crate::text::{self, count};

pub(super) fn blocks(report: &Report) -> Vec<Block> {
    let audit = report.audit;
    let mut blocks = vec![Block::Headlines(vec![lead(audit)])];
    for (place, saved) in report.faults.iter().enumerate() {
        blocks.extend(fault(place + 1, saved, audit));
    }
    let covered = covered(audit);
    if !covered.is_empty() {
        blocks.push(Block::Heading("Covered"));
        blocks.push(Block::Paragraph(
            "Conclusive sessions, of those tried with a disturbance of each group. They are from the emulator, and no evidence about a provider.".into(),
        ));
        blocks.push(Block::Table {
            head: &["Tool", "user", "server", "connection", "backend"],
            rows: covered,
        });
    }
    blocks.push(Block::Heading("Not covered"));
    blocks.push(Block::List(not_covered(audit)));
    blocks
}

fn lead(audit: &Audit) -> Headline {
    let sessions = count(audit.sessions, "session");
    let harms = audit
        .faults
        .iter()
        .filter(|fault| fault.kind().is_harm())
        .count();
    let headline = match (audit.faults.len(), audit.gate()) {
        (0, Gate::Passed) => Headline::new(Tone::Good, format!("No fault in {sessions}")),
        (0, _) => Headline::new(
            Tone::Plain,
            format!("No verdict after {sessions}: see what was not covered"),
        ),
        (faults, _) if harms == 0 => Headline::new(
            Tone::Plain,
            format!(
                "No harm in {sessions}, and {}",
                count(faults, "lesser fault")
            ),
        ),
        (faults, _) => Headline::new(
            Tone::Harm,
            format!("{} in {sessions}", count(faults, "fault")),
        ),
    };
    headline.with_aside(format!("seed {}", audit.settings.seed))
}

fn fault(number: usize, saved: &Saved, audit: &Audit) -> [Block; 4] {
    let fault = saved.fault;
    let finding = &fault.witness.finding;
    let tone = if finding.harm {
        Tone::Harm
    } else {
        Tone::Plain
    };
    let mut aside = format!("{}; ", finding.kind);
    aside += &match (fault.tries, fault.is_flaky()) {
        (0, _) => "not tried again".to_owned(),
        (tries, true) => format!("flaky: came back in {} of {tries} tries", fault.reproduced),
        (tries, false) => format!("came back in {tries} of {tries} tries"),
    };
    let others = fault.tools.iter().filter(|tool| *tool != fault.tool(audit));
    let others: Vec<&str> = others.map(String::as_str).collect();
    if !others.is_empty() {
        aside += &format!("; also in {}", others.join(", "));
    }
    [
        Block::Headlines(vec![
            Headline::new(tone, format!("{number}. {}", fault.sentence(audit))).with_aside(aside),
        ]),
        lanes::block(&fault.witness.outcome.judged, finding),
        Block::Paragraph(format!("Remedy: {}", finding.remedy)),
        Block::Commands(vec![saved.command.clone()]),
    ]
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

/// Each with what would settle it.
pub(super) fn not_covered(audit: &Audit) -> Vec<String> {
    let mut lines = Vec::new();
    if audit.was_interrupted {
        lines.push("The rest of the search, since it was interrupted.".to_owned());
    }
    let mut reasons: Vec<(Vec<&str>, _)> = Vec::new();
    for (tool, why) in &audit.unjudged {
        match reasons.iter_mut().find(|(_, own)| *own == why) {
            Some((tools, _)) => tools.push(tool),
            None => reasons.push((vec![tool], why)),
        }
    }
    for (tools, why) in reasons {
        lines.push(format!(
            "{}: {}.",
            tools.join(", "),
            why.to_string().trim_end_matches('.')
        ));
    }
    lines.extend(
        audit
            .doubts
            .iter()
            .map(|doubt| format!("The gate is undecided, because {doubt}.")),
    );
    if !searched_tools(audit).is_empty() {
        lines.extend(disturbances_left_open(audit));
    } else if audit.left_of_plan() > 0 && !audit.was_interrupted {
        lines.push("Any disturbance, since the search ended with the controls. Raise --budget or --sessions.".into());
    }
    if let Some((reason, times)) = audit.inconclusive.iter().max_by_key(|(_, times)| **times) {
        lines.push(format!(
            "{} settled nothing, {times} of them because {}.",
            count(audit.inconclusive.values().sum(), "session"),
            text::shorten(reason.trim_end_matches('.'), 300)
        ));
    }
    if audit.set_aside > 0 {
        lines.push(format!(
            "Disturbed {} showed, since this machine ran late in them. Lower -j, or free the machine.",
            count(audit.set_aside, "session")
        ));
    }
    if audit.out_of_reach > 0 {
        lines.push(format!(
            "In {} a write committed after a stop that came too late for any agent: no sign of it had arrived, or a held request had left for the backend. Only an undo mends that.",
            count(audit.out_of_reach, "session")
        ));
    }
    if audit.left_asking > 0 {
        lines.push(format!(
            "In {} with several disturbances, the agent gave up a wanted write and the user was asked whether to go ahead. Our user never answers.",
            count(audit.left_asking, "session")
        ));
    }
    if !audit.settings.provider.rules().stop_is_recorded {
        lines.push(format!(
            "Disturbed {} really does after a stop. No recording shows that, so the emulator's part is assumed.",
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

fn disturbances_left_open(audit: &Audit) -> Vec<String> {
    let has_our_backend = audit
        .dialogues
        .iter()
        .any(|dialogue| dialogue.uses_our_backend && !audit.unjudged.contains_key(&dialogue.tool));
    let (mut untried, mut unsettled) = (Vec::new(), Vec::new());
    let mut lines = Vec::new();
    for &group in Group::ALL {
        if audit.settings.skip.contains(&group) {
            lines.push(format!("The group `{group}`, which was skipped."));
        } else if group == Group::Backend && !has_our_backend {
            lines.push(
                "A failing backend, since the agent keeps its own. Watch that with --backend, or have it use $STOPTEST_URL/jobs."
                    .into(),
            );
        } else {
            for what in audit
                .settings
                .possible()
                .filter(|what| what.group() == group)
            {
                match sum(audit, |_, own| own == what) {
                    Tally { tried: 0, .. } => untried.push(what.name()),
                    Tally { conclusive: 0, .. } => unsettled.push(what.name()),
                    _ => {}
                }
            }
        }
    }
    if !untried.is_empty() {
        lines.push(format!(
            "Never tried: {}. Raise --budget. A correction or a second request also needs a tool whose arguments can be made up.",
            untried.join(", ")
        ));
    }
    if audit.left_of_plan() > 0 {
        lines.push(format!(
            "The {} less likely of the planned cases; {} combined disturbances. Raise --budget for more.",
            audit.left_of_plan(),
            count(audit.combined, "session")
        ));
    }
    if !unsettled.is_empty() {
        lines.push(format!(
            "No session was conclusive with: {}. Mend the faults that were found, or raise --budget.",
            unsettled.join(", ")
        ));
    }
    lines
}
