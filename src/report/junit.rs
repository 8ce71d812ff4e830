//! JUnit XML: a failure is a finding, and an error is a session that could not be judged.
//!
//! Each session is a case, in the suite of its scenario and target. A last suite says what was not
//! judged, and has an error for each run that stopped short of its plan.

use std::io::{self, Write};
use std::path::Path;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::Listing;
use super::summary;
use super::tally::Tally;
use crate::check::{Judged, Verdict, gate};
use crate::finding::Selector;
use crate::text::plain;

pub(super) struct Junit {
    fail_on: Vec<Selector>,
    suites: Vec<TestSuite>,
}

impl Junit {
    pub(super) fn new(fail_on: Vec<Selector>) -> Self {
        Self {
            fail_on,
            suites: Vec::new(),
        }
    }

    /// With no gate at all, any harm is a failure.
    fn gate_for(&self, verdict: &Verdict) -> &[Selector] {
        if self.fail_on.is_empty() && verdict.failed_expectations.is_none() {
            return &[Selector::Harm];
        }
        &self.fail_on
    }

    fn status(&self, verdict: &Verdict) -> TestCaseStatus {
        let mut failures = Vec::new();
        for failure in gate::failures(self.gate_for(verdict), verdict) {
            failures.push(plain(&failure.to_string()));
        }
        if let Some(first) = failures.first() {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status
                .set_type("finding")
                .set_message(first)
                .set_description(failures.join("\n"));
            return status;
        }
        if let Some(reason) = &verdict.status_reason {
            return error(verdict.status.name(), &reason.to_string());
        }
        if let Some(doubt) = gate::doubt(self.gate_for(verdict), verdict) {
            return error("not_judged", &format!("no pass, because {doubt}"));
        }
        TestCaseStatus::success()
    }

    fn suite(&mut self, name: &str) -> &mut TestSuite {
        match self
            .suites
            .iter()
            .rposition(|suite| suite.name.as_str() == name)
        {
            Some(place) => &mut self.suites[place],
            None => self.suites.push_mut(TestSuite::new(name)),
        }
    }
}

impl Listing for Junit {
    fn add(&mut self, judged: &Judged, _: &mut dyn Write) -> io::Result<()> {
        let verdict = &judged.verdict;
        let suite = plain(&format!("{} ({})", verdict.scenario, verdict.target));
        let file = Path::new(&verdict.file).file_stem().unwrap_or_default();
        let name = plain(&format!("{} run {}", file.display(), verdict.run));
        let mut case = TestCase::new(name, self.status(verdict));
        case.set_classname(&suite);
        let output = output(verdict);
        if !output.is_empty() {
            case.set_system_out(output);
        }
        self.suite(&suite).add_test_case(case);
        Ok(())
    }

    fn finish(&mut self, tally: &Tally, out: &mut dyn Write) -> io::Result<()> {
        let mut report = Report::new("stoptest");
        report.add_test_suites(self.suites.drain(..));
        report.add_test_suites(not_judged(tally));
        report.serialize(out).map_err(io::Error::other)
    }
}

fn error(kind: &str, message: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
    status.set_type(kind).set_message(plain(message));
    status
}

fn not_judged(tally: &Tally) -> Option<TestSuite> {
    const NAME: &str = "not judged";
    let lines: Vec<String> = summary::left_open(tally)
        .iter()
        .map(|line| plain(line))
        .collect();
    if lines.is_empty() && tally.short_runs.is_empty() {
        return None;
    }
    let mut suite = TestSuite::new(NAME);
    for run in &tally.short_runs {
        let mut case = TestCase::new(plain(&run.folder), error("stopped_short", &run.to_string()));
        case.set_classname(NAME);
        suite.add_test_case(case);
    }
    if !lines.is_empty() {
        suite.set_system_out(lines.join("\n"));
    }
    Some(suite)
}

/// Each finding with its remedy, what was not judged, and how to replay the session.
fn output(verdict: &Verdict) -> String {
    let mut lines = Vec::new();
    for finding in &verdict.findings {
        let detail = &finding.grounds().detail;
        lines.push(plain(&format!(
            "{}: {detail}. {}",
            finding.kind, finding.remedy
        )));
    }
    for gap in &verdict.not_judged {
        lines.push(plain(&format!("Not judged: {gap}.")));
    }
    if let Some(replay) = &verdict.replay {
        lines.push(plain(replay));
    }
    lines.join("\n")
}
