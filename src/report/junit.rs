//! JUnit XML: a failure is a finding, and an error is a session that could not be judged.

use std::io::{self, Write};

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::Listing;
use super::tally::Tally;
use crate::check::{Judged, gate};
use crate::finding::Selector;
use crate::text::plain;

pub(super) struct Junit {
    fail_on: Vec<Selector>,
    suites: Vec<(String, TestSuite)>,
}

impl Junit {
    pub(super) fn new(fail_on: Vec<Selector>) -> Self {
        Self {
            fail_on,
            suites: Vec::new(),
        }
    }
}

impl Listing for Junit {
    fn add(&mut self, Judged { verdict, .. }: &Judged, _: &mut dyn Write) -> io::Result<()> {
        // With no gate at all, any harm is a failure.
        let ungated = self.fail_on.is_empty() && verdict.failed_expectations.is_none();
        let failures: Vec<String> = gate::failures(
            if ungated {
                &[Selector::Harm]
            } else {
                &self.fail_on
            },
            verdict,
        )
        .iter()
        .map(|line| plain(&line.to_string()))
        .collect();
        let mut status = TestCaseStatus::success();
        if let Some(first) = failures.first() {
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status
                .set_type("finding")
                .set_message(first)
                .set_description(failures.join("\n"));
        } else if let Some(why) = &verdict.status_reason {
            status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status
                .set_type(verdict.status.name())
                .set_message(plain(&why.to_string()));
        }
        let name = plain(&format!("{} ({})", verdict.scenario, verdict.target));
        let file = std::path::Path::new(&verdict.file)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let mut case = TestCase::new(plain(&format!("{file} run {}", verdict.run)), status);
        case.set_classname(&name);
        let found = verdict.findings.iter().map(|finding| {
            format!(
                "{}: {}. {}",
                finding.kind, finding.evidence[0].detail, finding.remedy
            )
        });
        let lines: Vec<String> = found
            .chain(verdict.replay.clone())
            .map(|line| plain(&line))
            .collect();
        if !lines.is_empty() {
            case.set_system_out(lines.join("\n"));
        }
        match self.suites.iter_mut().rfind(|(known, _)| *known == name) {
            Some((_, suite)) => suite,
            None => &mut self.suites.push_mut((name.clone(), TestSuite::new(name))).1,
        }
        .add_test_case(case);
        Ok(())
    }

    fn finish(&mut self, _: &Tally, out: &mut dyn Write) -> io::Result<()> {
        let mut report = Report::new("stoptest");
        report.add_test_suites(self.suites.drain(..).map(|(_, suite)| suite));
        report.serialize(out).map_err(io::Error::other)
    }
}
