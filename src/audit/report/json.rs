//! The report as JSON.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Report, Saved, summary};
use crate::audit::Audit;
use crate::audit::fault::State;
use crate::scenario::disturbance::Kind as Disturbed;

const FORMAT: u32 = 1;

pub(super) fn of(report: &Report) -> Value {
    let audit = report.audit;
    let mut faults = Vec::new();
    for (number, group) in (1..).zip(&report.groups) {
        let tools = BTreeSet::from_iter(group.iter().map(|saved| saved.fault.tool()));
        faults.extend(
            group
                .iter()
                .map(|saved| fault(saved, number, &tools, audit)),
        );
    }
    let mended = audit
        .settings
        .against
        .as_ref()
        .map(|earlier| audit.log.mended(earlier));
    let mut coverage = Vec::new();
    for ((tool, what), tally) in &audit.coverage {
        coverage.push(json!({
            "tool": tool,
            "disturbance": what.map_or("none", Disturbed::name),
            "group": what.map(Disturbed::group),
            "tried": tally.tried,
            "conclusive": tally.conclusive,
        }));
    }
    let unjudged = audit.unjudged.iter();
    let unjudged: Vec<Value> = unjudged
        .map(|(tool, why)| json!({"tool": tool, "why": why.to_string()}))
        .collect();
    json!({
        "format": FORMAT,
        "target": "emulator",
        "seed": audit.settings.seed,
        "sessions": audit.sessions,
        "gate": audit.outcome(),
        "gaps": summary::gaps(audit),
        "excused": audit.gate.excuses.lines(),
        "dialled": audit.reach.dialled,
        "changed_files": audit.reach.changed_files,
        "interrupted": audit.was_interrupted,
        "faults": faults,
        "mended": mended.unwrap_or_default(),
        "lacks": audit.lacks(),
        "cases": audit.log.lines(),
        "coverage": coverage,
        "known_by": Value::from_iter(audit.known.iter().map(|(tool, known)| (tool, json!(known.known_by)))),
        "unjudged_tools": unjudged,
        "not_covered": ([summary::gaps(audit), summary::not_covered(audit)].concat()),
    })
}

fn fault(saved: &Saved, group: usize, tools: &BTreeSet<&str>, audit: &Audit) -> Value {
    let fault = saved.fault;
    let (case, finding) = (&fault.witness.case, &fault.witness.finding);
    let disturbances: Vec<&str> = case
        .disturbances
        .iter()
        .map(|placed| placed.what.name())
        .collect();
    json!({
        "kind": finding.kind,
        "harm": finding.harm,
        "tool": fault.tool(),
        "state": fault.witness.state.unwrap_or(State::New),
        "group": group,
        "tools": tools,
        "disturbances": disturbances,
        "summary": fault.sentence(audit),
        "detail": finding.grounds().detail,
        "scenario": saved.scenario.to_string_lossy(),
        "command": saved.command,
        "reproduced": fault.reproduced,
        "tries": fault.tries,
        "flaky": fault.is_flaky(),
        "cases": fault.cases,
        "first_session": fault.first_session,
        "exception": fault.exception,
        "remedy": finding.remedy,
    })
}
