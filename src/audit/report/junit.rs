//! The report as JUnit XML: a case for each fault, and one for each tool that had none.

use std::collections::BTreeSet;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{Report, summary};
use crate::report::gate::Outcome;
use crate::text::plain;

pub(super) fn render(report: &Report) -> String {
    let audit = report.audit;
    let mut suite = TestSuite::new("stoptest audit");
    let mut faulty = BTreeSet::new();
    for saved in report.groups.iter().flatten() {
        let fault = saved.fault;
        let advice = format!(
            "{}\n{}",
            fault.witness.finding.remedy,
            plain(&saved.command)
        );
        let mut status = TestCaseStatus::success();
        if audit.fails_on(fault) {
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            faulty.insert(&fault.witness.tool);
        }
        status
            .set_type(fault.kind().name())
            .set_message(plain(&fault.witness.finding.grounds().detail))
            .set_description(advice);
        suite.add_test_case(TestCase::new(plain(&fault.sentence(audit)), status));
    }
    let tools: BTreeSet<&String> = audit
        .dialogues
        .iter()
        .map(|dialogue| &dialogue.tool)
        .chain(audit.unjudged.keys())
        .collect();
    for tool in tools.difference(&faulty) {
        let mut status = TestCaseStatus::success();
        if let Some(why) = audit.unjudged.get(*tool) {
            status = TestCaseStatus::skipped();
            status.set_message(plain(&why.to_string()));
        }
        suite.add_test_case(TestCase::new(plain(tool), status));
    }
    if audit.outcome() == Outcome::Undecided {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status
            .set_type("undecided")
            .set_message(plain(&summary::gaps(audit).join(" ")));
        suite.add_test_case(TestCase::new("the gate", status));
    }
    let mut xml = quick_junit::Report::new("stoptest");
    xml.add_test_suite(suite);
    xml.to_string().expect("XML can be written to a string")
}
