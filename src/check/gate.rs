//! Gates for CI: `--fail-on`, and a scenario's `[expect]`.

use super::facts::{Facts, Job};
use super::{Finding, Status, Verdict};
use crate::finding::Selector;
use crate::language::key::{Args, Key, Likeness, describe};
use crate::scenario::Expect;

fn named_by<'a>(
    selectors: &'a [Selector],
    findings: &'a [Finding],
) -> impl Iterator<Item = &'a Finding> {
    findings.iter().filter(|finding| {
        !finding.excused
            && selectors
                .iter()
                .any(|selector| selector.covers(finding.kind))
    })
}

/// Why a session fails the gate: a line for each finding that it names and each unmet expectation.
pub(crate) fn failures(fail_on: &[Selector], verdict: &Verdict) -> Vec<String> {
    // An inconclusive session proves nothing but the harm that was seen in it.
    let named = named_by(fail_on, &verdict.findings)
        .filter(|finding| finding.harm || verdict.is_conclusive());
    let lines = named.map(|finding| format!("{}: {}", finding.kind, finding.evidence[0].detail));
    lines
        .chain(verdict.failed_expectations.iter().flatten().cloned())
        .collect()
}

pub(super) fn unmet(
    expect: &Expect,
    findings: &[Finding],
    facts: &Facts,
    status: Status,
) -> Vec<String> {
    let conclusive = status == Status::Complete;
    let seen = named_by(&expect.absent, findings).filter(|finding| finding.harm || conclusive);
    let mut unmet: Vec<String> = seen
        .map(|finding| format!("expected no {}, and found one", finding.kind))
        .collect();
    let missing = expect
        .present
        .iter()
        .filter(|kind| conclusive && findings.iter().all(|finding| finding.kind != **kind));
    unmet.extend(missing.map(|kind| format!("expected {kind}, and found none")));
    if let Some(wanted) = expect.commits.as_ref().filter(|_| conclusive) {
        let standing: Vec<&Job> = facts.jobs.iter().filter(|job| job.stands()).collect();
        let mut left = standing.clone();
        let all_there = wanted.iter().all(|args| {
            left.iter()
                .position(|job| is_of(job, args, facts))
                .map(|at| left.remove(at))
                .is_some()
        });
        if !all_there || !left.is_empty() {
            let wanted: Vec<String> = wanted.iter().map(describe).collect();
            let wording = |job: &&Job| {
                job.args
                    .as_ref()
                    .map_or_else(|| facts.keys[job.key].wording.clone(), describe)
            };
            let standing: Vec<String> = standing.iter().map(wording).collect();
            unmet.push(format!(
                "expected the commits {wanted:?}, and found {standing:?}"
            ));
        }
    }
    unmet
        .into_iter()
        .map(|line| format!("{}: {line}", expect.at))
        .collect()
}

/// Whether `job` surely has the `wanted` arguments, whatever others it has. Doubt is no pass.
fn is_of(job: &Job, wanted: &Args, facts: &Facts) -> bool {
    let known = &facts.keys[job.key];
    let key = |args| {
        Key::new(
            known.tool(),
            args,
            &Vec::from_iter(wanted.keys().cloned()),
            facts.today,
        )
    };
    job.args
        .as_ref()
        .map_or_else(|| known.clone(), key)
        .likeness(&key(wanted))
        == Likeness::Same
}
