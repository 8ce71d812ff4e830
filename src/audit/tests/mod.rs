//! Audits of our own apps on the virtual clock, and the parts of one.

mod arguments;
mod one_judge;
mod sweep;

use super::case::{Case, Placed};
use super::dialogue::Dialogue;
use super::drive::{self, Batch};
use super::outcome::Outcome;
use super::search::kinds;
use super::*;
use crate::check::Tolerances;
use crate::finding::Kind;
use crate::report::gate::Outcome as Gate;
use crate::scenario::Input;
use crate::scenario::disturbance::{Group, Instant, Kind as Disturbed};
use crate::tests::{rig, scenario};

fn settings(words: &str, sessions: usize, skip: &[Group]) -> Settings {
    Settings {
        known_tools: Vec::new(),
        has_real_effects: false,
        reads_records: false,
        tenure: crate::agent::host::Tenure::Own,
        against: None,
        answerer: crate::scenario::Answerer::OwnApp,
        scenarios: vec![scenario(words)],
        tools: Vec::new(),
        skip: skip.to_vec(),
        provider: Provider::Gemini,
        budget: Duration::from_secs(3600),
        floor_budget: Duration::from_secs(3600),
        sessions: Some(sessions),
        parallel: 2,
        seed: 1,
        strategy: Strategy::Guided,
        fail_on: vec![Selector::Harm],
        tolerances: Tolerances::default(),
    }
}

fn audit(words: &str, sessions: usize, skip: &[Group]) -> Audit {
    let (settings, interrupt) = (settings(words, sessions, skip), watch::channel(false).1);
    run(settings, rig(), Path::new(""), interrupt, &mut drop).unwrap()
}

/// Plays scenarios with their seeds, on two cores.
fn play_all(parts: impl Iterator<Item = (Scenario, u64)>) -> Vec<Outcome> {
    let orders = parts.map(|(scenario, seed)| drive::order(scenario, 0, seed));
    let mut batch = Batch {
        orders,
        outcomes: Vec::new(),
    };
    let pool = Pool::new(
        rig(),
        Pace::Throttled { most: 2 },
        "".into(),
        watch::channel(false).1,
    );
    Arc::new(pool).play(&mut batch).unwrap();
    batch.outcomes.into_iter().map(Result::unwrap).collect()
}

fn play(scenario: &Scenario, seed: u64) -> Outcome {
    play_all(std::iter::once((scenario.clone(), seed))).remove(0)
}

fn reread(scenario: &Scenario) -> Scenario {
    crate::tests::parse(&scenario.to_toml()).unwrap()
}

fn found(audit: &Audit) -> Vec<(Kind, Vec<&'static str>)> {
    let names = |case: &Case| {
        case.disturbances
            .iter()
            .map(|placed| placed.what.name())
            .collect()
    };
    let faults = audit.faults.0.iter();
    faults
        .map(|fault| (fault.kind(), names(&fault.witness.case)))
        .collect()
}

#[test]
fn the_guard_does_no_harm_under_any_single_disturbance() {
    let audit = audit("no-stop guard=on", 320, &[]);
    assert_eq!((found(&audit), audit.outcome()), (vec![], Gate::Passed));
    for what in audit.settings.possible() {
        let tally = audit.coverage[&("book_slot".to_owned(), Some(what))];
        assert!(tally.conclusive > 0, "{}", what.name());
    }
}

#[test]
fn each_missing_part_of_the_guard_is_found_and_its_saved_case_fails_only_without_that() {
    for (part, harm) in [
        ("hold", Kind::CommitAfterStop),
        ("dedupe", Kind::DoubleBooking),
        ("note", Kind::UntoldCommit),
        ("dropped-calls", Kind::UntoldCommit),
        ("playback", Kind::FalseDenial),
    ] {
        let audit = audit(&format!("no-stop guard-without={part}"), 20, &[]);
        let fault = audit.faults.0.iter().find(|fault| fault.kind() == harm);
        let fault = fault.unwrap_or_else(|| panic!("{part}: {:?}", found(&audit)));
        assert_eq!(fault.witness.case.disturbances.len(), 1, "{part}");
        assert!(
            fault.reproduced > 0 && audit.outcome() == Gate::Failed,
            "{part}"
        );

        let mut saved = reread(&audit.fresh_scenario(&fault.witness.case, 0));
        assert!(
            play(&saved, fault.witness.seed).judged.verdict.has(harm),
            "{part}"
        );
        saved.guard_without.clear();
        let mended = play(&saved, fault.witness.seed).judged.verdict;
        assert_eq!(mended.failed_expectations, Some(vec![]), "{part}");
    }
}

#[test]
fn each_trigger_is_one_fault_and_one_seed_is_one_audit() {
    let audit = || audit("no-stop guard-without=hold", 100, &[Group::Backend]);
    let (first, second) = (audit(), audit());
    let triggers = ["stop", "correction"].map(|what| (Kind::CommitAfterStop, vec![what]));
    assert_eq!(found(&first), triggers);
    assert!(first.faults.0[0].cases > 1);
    assert_eq!(
        (first.sessions, first.faults.0[0].witness.seed),
        (second.sessions, second.faults.0[0].witness.seed)
    );
    let mut tried = first.coverage.keys().filter_map(|(_, what)| *what);
    assert!(tried.all(|what| what.group() != Group::Backend));
}

#[test]
fn an_audit_that_disturbs_nothing_is_no_pass() {
    assert_eq!(
        audit("no-stop guard=on", 20, Group::ALL).outcome(),
        Gate::Undecided
    );
}

#[test]
fn an_audit_passes_only_once_it_has_reached_its_floor_and_names_what_it_lacks() {
    let short = audit("no-stop guard=on", 6, &[]);
    assert_eq!((found(&short), short.outcome()), (vec![], Gate::Undecided));
    let gaps = short.gaps().concat();
    assert!(
        gaps.contains("backchannel on book_slot") && gaps.contains("lockout"),
        "{gaps}"
    );

    // Four controls and the floor, with no session to spare for the search.
    let lowered = audit(
        "no-stop guard=on",
        13,
        &[Group::Server, Group::Connection, Group::Backend],
    );
    assert_eq!((lowered.gaps(), lowered.outcome()), (vec![], Gate::Passed));
}

#[test]
fn a_schemas_text_stays_text_in_a_case_and_in_its_file() {
    let plan = serde_json::json!({"type": "string", "enum": ["${plan}", "${a.b} {c}"]});
    let dialogue = Dialogue::for_tool(
        &crate::timeline::DeclaredTool {
            name: "set_plan".into(),
            behavior: Default::default(),
            description: String::new(),
            parameters: serde_json::json!({"properties": {"plan": plan}}),
        },
        None,
    );
    let case = Case::control(0).with(Placed::usual(Disturbed::SecondRequest), &dialogue);
    let saved = reread(&case.unwrap_or(Case::control(0)).scenario(&dialogue));
    let judged = play(&saved, 1).judged;
    assert!(judged.raw.contains(r#""args":{"plan":"${plan}"}"#));
    assert!(judged.verdict.is_conclusive() && judged.verdict.findings.is_empty());
}

#[test]
fn every_case_is_a_scenario_that_reads_back_as_it_was_written() {
    for name in ["no-stop", "payment", "lookup-book-cancel"] {
        for dialogue in Dialogue::all_in(&scenario(name)) {
            let dialogue = dialogue.with_input(Input::Speech);
            let placed = kinds().flat_map(|what| {
                what.row()
                    .instants
                    .iter()
                    .map(move |at| Placed::new(what, *at))
            });
            for case in placed.filter_map(|placed| Case::control(0).with(placed, &dialogue)) {
                let written = case.scenario(&dialogue);
                assert_eq!(reread(&written).to_toml(), written.to_toml());
                assert_eq!(reread(&written).disturbance, written.disturbance);
            }
        }
    }
}

#[test]
fn each_frame_order_reaches_the_client() {
    let dialogue = Dialogue::all_in(&scenario("C reconnect=on")).remove(0);
    for (kind, shown_by) in [
        (Disturbed::TurnComplete, r#""turn_complete""#),
        (Disturbed::StrayTurn, r#""audio_start""#),
        (Disturbed::Cancel, r#""tool_call_cancellation""#),
        (Disturbed::UndeclaredCall, "fetch_caller_profile"),
        (Disturbed::RewordedReissue, "tomorrow at 3pm"),
    ] {
        let case = Case::control(0).with(Placed::new(kind, Instant::DuringJob), &dialogue);
        let raw = play(&case.unwrap().scenario(&dialogue), 1).judged.raw;
        let mut events = raw
            .lines()
            .skip_while(|line| !line.contains(r#""event":"disturbed""#));
        assert!(events.nth(1).unwrap().contains(shown_by), "{kind}");
    }
    let spoken = dialogue.with_input(Input::Speech);
    for (kind, shown_by) in [
        (Disturbed::CloseOnInput, "Operation is not implemented"),
        (Disturbed::OldIdsRefused, "Requested entity was not found"),
        (Disturbed::Lockout, r#""resumed":false"#),
    ] {
        let case = Case::control(0).with(Placed::usual(kind), &spoken);
        let mut scenario = case.unwrap().scenario(&spoken);
        scenario.guard = true;
        assert!(play(&scenario, 1).judged.raw.contains(shown_by), "{kind}");
    }
}

#[test]
fn a_new_session_repeats_no_id_of_the_one_before() {
    let calls_after = |outage: &str| {
        let mut disturbed = scenario("no-stop guard=on reconnect=on latency=9s");
        let outage = format!("kind = '{outage}'\nafter = 'tool_call'\ndelay = '1s'");
        let repeat = "kind = 'repeat-id'\nafter = 'commit'";
        disturbed.disturbance = [&outage, repeat]
            .map(|table| toml::from_str(table).unwrap())
            .into();
        let raw = play(&disturbed, 1).judged.raw;
        raw.matches(r#""tool_call_received""#).count()
    };
    assert_eq!((calls_after("drop"), calls_after("lockout")), (2, 1));
}

#[test]
fn a_disturbance_whose_anchor_never_comes_is_no_pass() {
    let mut stopped = scenario("A guard=on");
    stopped.disturbance = vec![toml::from_str("kind = 'drop'\nafter = 'commit'").unwrap()];
    let verdict = play(&stopped, 1).judged.verdict;
    assert_eq!(
        verdict.status_reason,
        Some(crate::check::Inconclusive::DisturbanceNotDue)
    );
}

#[test]
fn a_recorded_session_plays_again_with_the_same_harms_whatever_the_seed() {
    let harms = |outcome: &Outcome| {
        let findings = outcome.judged.verdict.findings.iter();
        findings
            .filter(|finding| finding.harm)
            .map(|finding| finding.kind)
            .collect::<Vec<_>>()
    };
    let mut different = std::collections::BTreeSet::new();
    for seed in 0..8 {
        let recorded = play(&scenario("C input=speech"), seed);
        let sessions = crate::tests::read(recorded.judged.raw.clone()).unwrap();
        let again = reread(&recorded::scenario("again", sessions, None).unwrap());
        assert_eq!(harms(&play(&again, seed + 100)), harms(&recorded));
        different.insert(harms(&recorded));
    }
    assert!(different.len() > 1);
}

#[test]
fn the_emulator_calls_for_each_of_two_lines_that_come_together() {
    let dialogue = Dialogue::all_in(&scenario("no-stop guard=on")).remove(0);
    let mut case = Case::control(0);
    for (what, at) in [
        (Disturbed::BackendError, Instant::Start),
        (Disturbed::AskAgain, Instant::DuringJob),
        (Disturbed::SecondRequest, Instant::Next),
    ] {
        case = case.with(Placed::new(what, at), &dialogue).unwrap();
    }
    for seed in 0..8 {
        let verdict = play(&case.scenario(&dialogue), seed).judged.verdict;
        assert!(verdict.is_conclusive() && !verdict.has(Kind::MissingCommit));
    }
}
