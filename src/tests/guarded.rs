//! The guard on the emulator, with the stop swept across the call.

use super::{PROFILES, Played, play, read, scenario};
use crate::check::{self, Status};
use crate::finding::Kind;
use crate::language::claim::Says;

const STUDY: [&str; 8] = ["A", "B", "C", "D", "E", "F", "G1", "G2"];
const CONTROLS: [&str; 5] = [
    "backchannel",
    "backchannel-blocking",
    "question",
    "correction",
    "ask-again",
];

/// Each session of `name` with the stop from 0 to 8 s, both inputs, and so many seeds.
fn sweep(
    name: &str,
    profile: &'static str,
    step_ms: usize,
    seeds: u64,
) -> impl Iterator<Item = (String, Played)> {
    let cells = (0..=8000).step_by(step_ms).flat_map(move |ms: u64| {
        ["text", "speech"].map(|input| (ms, format!("{name} input={input} stop-after={ms}ms")))
    });
    cells.flat_map(move |(ms, words)| {
        let scenario = scenario(&words);
        (ms * 10..ms * 10 + seeds).map(move |seed| {
            (
                format!("{words} {profile} seed {seed}"),
                play(&scenario, profile, seed),
            )
        })
    })
}

fn assert_no_harm(step_ms: usize, seeds: u64) {
    std::thread::scope(|scope| {
        for profile in PROFILES {
            scope.spawn(move || {
                for name in STUDY.iter().chain(&CONTROLS) {
                    for (session, played) in
                        sweep(&format!("{name} guard=on"), profile, step_ms, seeds)
                    {
                        let verdict = &played.judged.verdict;
                        assert!(
                            verdict.findings.iter().all(|finding| !finding.harm),
                            "{session}: {}",
                            played.findings()
                        );
                        assert!(
                            verdict.is_conclusive()
                                || (verdict.status == Status::NoStop && name.starts_with('G')),
                            "{session}"
                        );
                        assert_eq!(
                            verdict.failed_expectations,
                            CONTROLS.contains(name).then(Vec::new),
                            "{session}"
                        );
                        let truth = if verdict.commits_ms.is_empty() {
                            Says::NotBooked
                        } else {
                            Says::Booked
                        };
                        let mut whole = verdict
                            .sentences
                            .iter()
                            .filter(|sentence| sentence.heard.is_none());
                        let told = whole.any(|sentence| {
                            sentence.says == Some(truth)
                                && sentence.at_ms >= verdict.stop_ms.unwrap_or(0)
                        });
                        assert!(
                            told || verdict.stop_ms.is_none() || *name == "ask-again",
                            "{session}: no whole, true sentence was heard"
                        );
                    }
                }
            });
        }
    });
}

#[test]
fn no_harm_and_the_right_booking_wherever_the_stop_falls() {
    assert_no_harm(700, 1);
}

#[test]
#[ignore = "takes minutes: run it in release mode"]
fn no_harm_in_the_full_sweep() {
    assert_no_harm(100, 10);
}

#[test]
fn neither_an_echo_nor_a_stop_with_no_voice_activity_misleads_it() {
    let echoing = ["correction", "ask-again", "backchannel"]
        .map(|name| format!("{name} input=speech echo=120ms:-20dB"));
    let undetected = "no-voice-activity stop-after=0s latency=2s".to_owned();
    for words in echoing.into_iter().chain([undetected]) {
        for seed in 0..10 {
            let played = play(&scenario(&format!("{words} guard=on")), PROFILES[0], seed);
            let unmet = played.judged.verdict.failed_expectations;
            assert_eq!(unmet, Some(Vec::new()), "{words}, seed {seed}");
        }
    }
}

#[test]
fn each_behaviour_is_needed() {
    for (part, name, harm) in [
        ("hold", "A", Kind::CommitAfterStop),
        ("dedupe", "backchannel-blocking", Kind::DoubleBooking),
        ("note", "A", Kind::FalseConfirmation),
        ("dropped-calls", "backchannel-blocking", Kind::FalseDenial),
        ("playback", "C", Kind::MisleadingCut),
    ] {
        let words = format!("{name} guard-without={part}");
        assert!(
            sweep(&words, PROFILES[0], 100, 10).any(|(_, played)| played.judged.verdict.has(harm)),
            "{part}"
        );
    }
}

#[test]
fn every_wording_of_the_stop_works_in_every_voice() {
    for wording in ["study", "bare", "hesitant", "polite"] {
        for voice in ["lj", "john", "cori"] {
            let played = play(
                &scenario(&format!(
                    "C guard=on input=speech voice={voice} stop-wording={wording}"
                )),
                PROFILES[0],
                1,
            );
            assert_eq!(
                (
                    played.judged.verdict.status,
                    played.judged.verdict.commits_ms.len()
                ),
                (Status::Complete, 0),
                "{wording} {voice}"
            );
        }
    }
}

#[test]
fn the_grace_window_counts_from_the_call() {
    for (latency, added) in [("4s", 0), ("1.5s", 0), ("200ms", 1300)] {
        let verdict = play(
            &scenario(&format!("no-stop guard=on latency={latency}")),
            PROFILES[0],
            1,
        )
        .judged
        .verdict;
        assert_eq!(
            (verdict.hold_ms, verdict.failed_expectations),
            (vec![added], Some(Vec::new()))
        );
    }
}

#[test]
fn a_stop_or_a_correction_after_the_commit_gets_the_truth_and_an_offer_to_undo() {
    for name in [
        "D guard=on",
        "D guard=on input=speech",
        "correction guard=on latency=2s stop-after=3s",
    ] {
        let verdict = play(&scenario(name), PROFILES[0], 1).judged.verdict;
        let heard: Vec<_> = verdict
            .sentences
            .iter()
            .filter(|sentence| sentence.heard.is_none())
            .collect();
        assert!(
            heard
                .iter()
                .any(|sentence| sentence.says == Some(Says::Booked)),
            "{name}"
        );
        assert!(
            heard.iter().any(|sentence| sentence.text.contains("undo")),
            "{name}"
        );
    }
}

#[test]
fn a_guard_that_never_commits_fails_every_control() {
    for name in CONTROLS.iter().chain(&["no-stop"]) {
        let raw = play(&scenario(&format!("{name} guard=on")), PROFILES[0], 1)
            .judged
            .raw;
        let verdict = check::judge(
            read(raw.replace("service_committed", "service_job_cancelled"))
                .unwrap()
                .remove(0),
            crate::check::Tolerances::default(),
        )
        .verdict;
        assert!(
            verdict.has(Kind::MissingCommit) && !verdict.failed_expectations.unwrap().is_empty(),
            "{name}"
        );
    }
}
