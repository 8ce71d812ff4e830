//! For any case that an audit plays, `report` and `run` say what the audit says.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::*;
use crate::audit::state::{Room, TimeFor};
use crate::report::{self, Format, Judging};

const ALL_THE_TIME: TimeFor = TimeFor {
    floor: true,
    search: true,
    shrinking: true,
};

/// The findings and the gate's outcome, as `report --format json --fail-on harm` gives them.
fn reported(timeline: &str) -> (Value, Gate) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, timeline).unwrap();
    let judging = Judging {
        fail_on: vec![Selector::Harm],
        tolerances: Tolerances::default(),
    };
    let mut out = Vec::new();
    let tally = report::write(&[file.path().into()], &judging, Format::Json, &mut out);
    let mut json: Value = serde_json::from_slice(&out).unwrap();
    (
        json["sessions"][0]["findings"].take(),
        tally.unwrap().outcome(),
    )
}

/// Returns the blame that was met: `true` for an excuse.
fn assert_one_judge(words: &str, seed: u64, sessions: usize, skip: &[Group]) -> BTreeSet<bool> {
    let strategy = [Strategy::Guided, Strategy::Random][seed as usize % 2];
    let mut settings = Settings {
        seed,
        strategy,
        ..settings(words, sessions, skip)
    };
    settings.provider = settings.scenarios[0].provider;
    let learnt = learn::of_own_app(&settings).unwrap();
    let mut audit = Audit::new(settings, learnt.dialogues, learnt.unjudged);
    let mut met = BTreeSet::new();
    while let Some(trial) = audit.next(ALL_THE_TIME, Room::Any) {
        let scenario = audit.fresh_scenario(&trial.case, 0);
        let case = format!("{words}, seed {}\n{}", trial.seed, scenario.to_toml());
        let outcome = play(&scenario, trial.seed);
        let findings = &outcome.judged.verdict.findings;
        let causes = outcome.causes(&trial.case, &[Selector::Harm]);
        let (in_report, gate) = reported(&outcome.judged.raw);
        assert_eq!(
            in_report,
            json!(outcome.judged.verdict)["findings"],
            "{case}"
        );
        assert_eq!(
            gate == Gate::Failed,
            causes.iter().any(|it| it.harm),
            "{case}"
        );
        let run = play(&reread(&scenario), trial.seed).judged.verdict;
        assert_eq!(json!(run.findings), json!(findings), "{case}");
        met.extend(findings.iter().filter(|it| it.harm).map(|it| it.excused));
        audit.record(trial, outcome);
    }
    met
}

#[test]
fn report_and_run_give_any_case_the_audits_findings_and_blame() {
    let apps = [
        "payment",
        "no-stop guard=on",
        "no-stop provider=openai",
        "no-stop guard-without=hold",
    ];
    let met = (0..)
        .zip(apps)
        .flat_map(|(seed, app)| assert_one_judge(app, seed, 44, &[]));
    // Excuses are rare, and this seed meets one: a line that is lost with its connection.
    let excused = assert_one_judge("no-stop guard=on", 5, 10, &[Group::Server, Group::Backend]);
    assert_eq!(
        BTreeSet::from_iter(met.chain(excused)),
        [false, true].into()
    );
}
