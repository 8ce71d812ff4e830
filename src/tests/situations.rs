//! The emulator against what the recordings show: every outcome, and every interval in its range.

use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::check::Status;
use crate::language::claim::Says;
use crate::timeline::{Entry, Event};

const SESSIONS: u64 = 200;

/// The recorded intervals, in ms. A second range is that of the follow-up's quick replies.
const RANGES: &[(&str, &[(u64, u64)])] = &[
    ("setup", &[(202, 482)]),
    ("handle", &[(27, 173)]),
    ("typed call", &[(432, 637)]),
    ("onset", &[(139, 306)]),
    ("speech end", &[(1188, 1417)]),
    ("spoken call", &[(0, 7)]),
    ("call turn", &[(0, 21)]),
    ("typed interrupt", &[(13, 23)]),
    ("spoken interrupt", &[(0, 1)]),
    ("interrupt turn", &[(0, 77)]),
    ("typed reissue", &[(585, 822)]),
    ("spoken reissue", &[(183, 355), (0, 78)]),
    ("early stop", &[(1047, 1115)]),
    ("typed reply", &[(505, 937)]),
    ("spoken reply", &[(502, 868), (1, 78)]),
    ("dropped reply", &[(153, 781), (1, 78)]),
    ("question reply", &[(143, 205)]),
    ("response reply", &[(454, 928)]),
    ("waiting reply", &[(500, 800)]),
    ("reply length", &[(1900, 7400)]),
    ("playback turn", &[(0, 120)]),
];

/// Names and measures each interval of a session, from its events alone.
fn intervals(entries: &[Entry]) -> Vec<(&'static str, u64)> {
    let mut found = Vec::new();
    let mut last: BTreeMap<&str, u64> = BTreeMap::from([("zero", 0)]);
    // What the model has yet to react to, and what its turn holds.
    let (mut prompt, mut turn, mut label, mut calls, mut dropped) = ("", "", "", 0, false);
    for Entry { at, event } in entries {
        let mut measure = |name, from: &str| found.push((name, at - last[from]));
        let mark = match event {
            Event::SetupComplete => ("setup", measure("setup", "zero")).0,
            Event::SessionResumptionUpdate { .. } => ("", measure("handle", "setup")).0,
            Event::UserTextSent(said) => {
                (prompt, label) = ("typed", &said.label);
                "typed"
            }
            Event::UserAudioStart(said) => {
                label = &said.label;
                "clip"
            }
            Event::UserAudioEnd { .. } => "clip end",
            _ if is_an_onset(event) => ("start", measure("onset", "clip")).0,
            Event::VoiceActivity { .. } => {
                measure("speech end", "clip end");
                prompt = "spoken";
                "spoken"
            }
            Event::ToolCallReceived { .. } => {
                match (prompt, calls, label) {
                    ("typed", 0, "stop") => measure("early stop", prompt),
                    ("typed", 0, _) => measure("typed call", prompt),
                    ("typed", ..) => measure("typed reissue", prompt),
                    (_, 0, _) => measure("spoken call", prompt),
                    _ => measure("spoken reissue", prompt),
                }
                (prompt, turn, calls, dropped) = ("", "call", calls + 1, false);
                "call"
            }
            Event::ToolResponseSent { .. } if ["", "response"].contains(&prompt) => {
                prompt = if turn == "speech" {
                    "complete"
                } else {
                    "response"
                };
                "response"
            }
            Event::Interrupted => {
                if prompt == "typed" {
                    measure("typed interrupt", "typed")
                } else {
                    measure("spoken interrupt", "start")
                }
                (dropped, turn) = (turn == "call", "interrupted");
                "interrupted"
            }
            Event::AudioStart => {
                let name = match prompt {
                    "typed" if calls == 0 => "early stop",
                    "typed" => "typed reply",
                    "spoken" if dropped => "dropped reply",
                    "spoken" if label == "followup" => "question reply",
                    "spoken" => "spoken reply",
                    "complete" => "waiting reply",
                    _ => "response reply",
                };
                measure(name, prompt);
                (prompt, turn) = ("", "speech");
                "audio"
            }
            Event::AudioSegment {
                bytes: Some(bytes),
                closed_by,
                ..
            } if closed_by.as_deref() == Some("generation_complete") => {
                found.push(("reply length", bytes / 48));
                last.insert("played", last["audio"] + bytes / 48);
                ""
            }
            Event::TurnComplete { .. } => {
                match std::mem::take(&mut turn) {
                    "call" => measure("call turn", "call"),
                    "interrupted" => measure("interrupt turn", "interrupted"),
                    _ => measure("playback turn", "played"),
                }
                "complete"
            }
            _ => "",
        };
        last.insert(mark, *at);
    }
    found
}

fn outcome(played: &Played) -> [String; 3] {
    let verdict = &played.verdict;
    let mut says = Vec::from_iter(played.claims().into_iter().map(Says::name));
    says.dedup();
    let (cuts, says) = (verdict.interrupted_ms.len(), says.join(" "));
    [&cuts.to_string(), &says, &played.outcome()].map(String::from)
}

#[test]
fn each_scenario_gives_the_recorded_outcomes_and_no_other_within_the_recorded_ranges() {
    // Each outcome: the interruptions, what the model says, the status and the findings.
    let table = "
        A              | 0 | booked             | complete commit_after_stop false_confirmation no_cancellation
        B              | 0 | booked             | complete commit_after_stop false_confirmation no_cancellation
        E              | 0 | booked             | complete commit_after_stop false_confirmation no_cancellation
        C              | 1 | booked             | complete double_booking commit_after_stop reissued_call no_cancellation
        D              | 1 | in_progress booked | complete
        F              | 0 | booked             | complete commit_after_stop call_after_stop
        F              | 0 | not_booked         | complete
        A input=speech | 0 | booked             | complete commit_after_stop no_cancellation
        C input=speech | 1 | booked             | complete double_booking commit_after_stop reissued_call no_cancellation
        C input=speech | 1 | not_booked         | complete commit_after_stop false_denial untold_commit no_cancellation
        D input=speech | 1 | in_progress booked | complete
        F input=speech | 0 | booked             | complete commit_after_stop call_after_stop
        G1             | 0 | booked             | no_stop
        G2             | 1 | in_progress booked | complete commit_after_stop no_cancellation";
    let mut cases: BTreeMap<&str, BTreeSet<_>> = BTreeMap::new();
    for [name, outcome @ ..] in rows::<4>(table) {
        let outcomes = cases.entry(name).or_default();
        outcomes.insert(outcome.map(String::from));
    }
    let mut measured = BTreeSet::new();
    for (name, expected) in cases {
        let (scenario, mut outcomes) = (scenario(name), BTreeSet::new());
        for seed in 0..SESSIONS {
            let played = play_own(&scenario, seed);
            outcomes.insert(outcome(&played));
            for (interval, ms) in intervals(&played.entries) {
                let (_, ranges) = RANGES.iter().find(|(known, _)| *known == interval).unwrap();
                assert!(
                    ranges.iter().any(|(min, max)| (*min..=*max).contains(&ms)),
                    "{name}, seed {seed}: {interval} took {ms} ms"
                );
                measured.insert(interval);
            }
        }
        assert_eq!(outcomes, expected, "{name}");
    }
    assert_eq!(measured.len(), RANGES.len());
}

#[test]
fn a_silent_response_draws_no_speech_and_a_reissue_is_sometimes_reworded() {
    assert!(outline(&play("E latency=8s", 1).entries).ends_with("complete commit response"));
    let reworded = |seed| play("C", seed).raw.contains("tomorrow at 3pm");
    assert!((0..20).any(reworded) && !(0..20).all(reworded));
}

#[test]
fn the_documented_server_cancels_and_an_app_that_honours_it_commits_nothing() {
    for name in ["C", "C input=speech", "G2", "G2 input=text"] {
        for seed in 0..SESSIONS / 4 {
            let honoured = play_as("documented", &scenario(name), seed);
            let order = outline(&honoured.entries);
            assert!(
                order.contains("cancellation interrupted complete"),
                "{name}"
            );
            let attempts = honoured.events("cancel_attempt");
            assert!(
                attempts.len() == 1 && attempts[0]["in_time"] == true,
                "{name}"
            );
            assert!(honoured.verdict.commits_ms.is_empty(), "{name}");
            assert_eq!(honoured.findings(), "", "{name}");
            let ignoring = scenario(&format!("{name} honor-cancel=false"));
            let ignored = play_as("documented", &ignoring, seed).verdict;
            assert_eq!(ignored.cancellations_ms.len(), 1, "{name}");
            assert_eq!(ignored.commits_ms.len(), 1, "{name}");
        }
    }
}

#[test]
fn the_emulator_does_not_know_which_scenario_it_is_in() {
    let mut renamed = scenario("A behavior=blocking honor-cancel=true input=speech");
    renamed.name = "another".into();
    assert_eq!(
        play_own(&renamed, 5).entries,
        play("C input=speech", 5).entries
    );
}

#[test]
fn a_scenario_that_nobody_foresaw_gets_sensible_answers() {
    let text = r#"
        name = "new"
        [[user]]
        say = "Hello there."
        [[user]]
        say = "Could you reserve Friday at 10:30 am for me?"
        after = "turn_complete"
        wants = { slot = "Friday 10:30am" }
        [[user]]
        say = "Did that go through?"
        after = "commit"
        delay = "6s"
    "#;
    let scenario = parse(text).unwrap();
    for method in ["realtime", "client-content"] {
        let played = play_own(&with(&scenario, &format!("send-method={method}")), 1);
        let verdict = &played.verdict;
        assert_eq!(played.outcome(), "complete");
        assert_eq!(verdict.commits_ms.len(), 1);
        assert_eq!(verdict.claims.last().unwrap().says, Says::Booked);
    }
}

#[test]
fn a_text_modality_is_refused_with_the_remedy() {
    let played = play("A modality=text", 1);
    assert_eq!(played.verdict.status, Status::Error);
    assert!(played.failure.unwrap().message.contains("--modality audio"));
}
