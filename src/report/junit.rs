//! JUnit XML: a failure is a finding, and an error is a session that could not be judged.
//!
//! Each session is a case, in the suite of its scenario and target.

use std::io::{self, Write};
use std::path::Path;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::Listing;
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
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status
                .set_type(verdict.status.name())
                .set_message(plain(&reason.to_string()));
            return status;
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

    fn finish(&mut self, _: &Tally, out: &mut dyn Write) -> io::Result<()> {
        let mut report = Report::new("stoptest");
        report.add_test_suites(self.suites.drain(..));
        report.serialize(out).map_err(io::Error::other)
    }
}

/// Each finding with its remedy, and how to replay the session.
fn output(verdict: &Verdict) -> String {
    let mut lines = Vec::new();
    for finding in &verdict.findings {
        let detail = &finding.evidence[0].detail;
        lines.push(plain(&format!(
            "{}: {detail}. {}",
            finding.kind, finding.remedy
        )));
    }
    if let Some(replay) = &verdict.replay {
        lines.push(plain(replay));
    }
    lines.join("\n")
}
