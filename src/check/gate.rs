//! Gates for CI: `--fail-on`, and a scenario's `[expect]`.
//!
//! An inconclusive session proves nothing but the harm that was seen in it.

use std::fmt;

use super::facts::{Facts, Job};
use super::{Finding, Inconclusive, NotJudged, Status, Verdict};
use crate::finding::{Kind, Selector};
use crate::language::Likeness;
use crate::language::key::{Args, Key, describe};
use crate::scenario::Expect;

/// Why a session fails its gate.
#[derive(Clone, Copy, Debug)]
pub(crate) enum GateFailure<'a> {
    Found(&'a Finding),
    Unmet(&'a Unmet),
}

/// An expectation that a session did not meet.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Unmet {
    /// The file and line of the `[expect]`.
    at: String,
    shortfall: Shortfall,
}

#[derive(Clone, Debug, PartialEq)]
enum Shortfall {
    Found(Kind),
    NotFound(Kind),
    OtherCommits {
        wanted: Vec<String>,
        standing: Vec<String>,
    },
}

/// The findings that fail a gate on these kinds.
pub(crate) fn held_against<'a>(fail_on: &[Selector], verdict: &'a Verdict) -> Vec<&'a Finding> {
    let (fail_on, findings) = (for_session(fail_on, verdict), verdict.findings.iter());
    findings
        .filter(|finding| counts_against(fail_on, finding, verdict.status))
        .collect()
}

pub(crate) fn failures<'a>(fail_on: &[Selector], verdict: &'a Verdict) -> Vec<GateFailure<'a>> {
    let found = held_against(fail_on, verdict).into_iter();
    let mut failures: Vec<_> = found.map(GateFailure::Found).collect();
    failures.extend(
        verdict
            .failed_expectations
            .iter()
            .flatten()
            .map(GateFailure::Unmet),
    );
    failures
}

/// Why a session keeps a gate from passing, however the other sessions went: a finding that the
/// gate names may be there unseen.
pub(crate) fn doubt(fail_on: &[Selector], verdict: &Verdict) -> Option<String> {
    let gate = || {
        for_session(fail_on, verdict)
            .iter()
            .chain(&verdict.expects_absent)
    };
    gate().next()?;
    if let Some(reason @ Inconclusive::JobNeverEnded) = &verdict.status_reason {
        return Some(reason.to_string());
    }
    let is_gated = |kind: Kind| gate().any(|selector| selector.covers(kind));
    let hides_one = |gap: &&NotJudged| {
        Kind::ALL
            .iter()
            .any(|kind| is_gated(*kind) && gap.hides(*kind))
    };
    let gap = verdict.not_judged.iter().find(hides_one)?;
    Some(format!("it could not judge {gap}"))
}

fn for_session<'a>(fail_on: &'a [Selector], verdict: &Verdict) -> &'a [Selector] {
    match fail_on {
        [Selector::ImpliedHarm] if verdict.expects_alone => &[],
        _ => fail_on,
    }
}

fn counts_against(gate: &[Selector], finding: &Finding, status: Status) -> bool {
    gate.iter().any(|selector| selector.covers(finding.kind))
        && !finding.excused
        && (finding.harm || status == Status::Complete)
}

pub(super) fn unmet(
    expect: &Expect,
    findings: &[Finding],
    facts: &Facts,
    status: Status,
) -> Vec<Unmet> {
    let mut shortfalls = Vec::new();
    for finding in findings {
        if counts_against(&expect.absent, finding, status) {
            shortfalls.push(Shortfall::Found(finding.kind));
        }
    }
    if status == Status::Complete {
        for &kind in &expect.present {
            if !findings.iter().any(|finding| finding.kind == kind) {
                shortfalls.push(Shortfall::NotFound(kind));
            }
        }
        if let Some(wanted) = &expect.commits {
            shortfalls.extend(other_commits(wanted, facts));
        }
    }
    shortfalls
        .into_iter()
        .map(|shortfall| Unmet {
            at: expect.at.clone(),
            shortfall,
        })
        .collect()
}

/// The shortfall, unless exactly the `wanted` commits stand.
fn other_commits(wanted: &[Args], facts: &Facts) -> Option<Shortfall> {
    // An undo and the commit that it reversed leave nothing between them.
    let reversing: Vec<&Job> = facts
        .jobs
        .iter()
        .filter_map(|job| Some(&facts.jobs[job.undone_by?]))
        .collect();
    let stands =
        |job: &&Job| job.stands() && !reversing.iter().any(|undo| std::ptr::eq(*undo, *job));
    let standing: Vec<&Job> = facts.jobs.iter().filter(stands).collect();
    let mut unmatched = standing.clone();
    for args in wanted {
        if let Some(at) = unmatched
            .iter()
            .position(|job| surely_has(job, args, facts))
        {
            unmatched.remove(at);
        }
    }
    if unmatched.is_empty() && standing.len() == wanted.len() {
        return None;
    }
    let wording = |job: &Job| match &job.args {
        Some(args) => describe(args),
        None => facts.keys[job.key].wording.clone(),
    };
    Some(Shortfall::OtherCommits {
        wanted: wanted.iter().map(describe).collect(),
        standing: standing.into_iter().map(wording).collect(),
    })
}

/// Whether `job` has the `wanted` arguments, whatever others it has. Doubt is no pass.
fn surely_has(job: &Job, wanted: &Args, facts: &Facts) -> bool {
    let known = &facts.keys[job.key];
    let fields: Vec<String> = wanted.keys().cloned().collect();
    let key_of = |args| Key::new(known.tool(), args, &fields, facts.keys.today);
    let own = job.args.as_ref().map_or_else(|| known.clone(), key_of);
    own.likeness(&key_of(wanted)) == Likeness::Same
}

impl fmt::Display for GateFailure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Found(finding) => write!(f, "{}: {}", finding.kind, finding.grounds().detail),
            Self::Unmet(unmet) => unmet.fmt(f),
        }
    }
}

impl fmt::Display for Unmet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // An audit's case has no file.
        if !self.at.is_empty() {
            write!(f, "{}: ", self.at)?;
        }
        match &self.shortfall {
            Shortfall::Found(kind) => write!(f, "expected no {kind}, and found one"),
            Shortfall::NotFound(kind) => write!(f, "expected {kind}, and found none"),
            Shortfall::OtherCommits { wanted, standing } => {
                write!(f, "expected the commits {wanted:?}, and found {standing:?}")
            }
        }
    }
}

crate::named::stored_as_text!(Unmet);
