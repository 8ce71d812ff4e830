//! Checks against what we did not write: the published recordings and the SDKs' own frames. They
//! are not part of this repository. `STOPTEST_REFERENCE` names the folder that holds them.

use std::collections::{BTreeSet, VecDeque};

use serde_json::{Value, json};

use super::*;
use crate::check::facts::Channel;
use crate::check::{Judged, Status, Verdict};
use crate::clock::ms;
use crate::conversation::{ClientFrame, ClientMessage};
use crate::finding::Kind;
use crate::guard::{self, Action, Config, Guard};
use crate::language::claim::Says;
use crate::language::key::{Key, Keys};
use crate::net::link::Frame;
use crate::provider::{Server, Wire};
use crate::timeline::reader::{Reader, Timeline};
use crate::timeline::{Entry, Event};

fn recordings() -> Vec<Timeline> {
    let files = reference_files("recordings").into_iter();
    let sessions = files.flat_map(|file| Reader::open(&file).unwrap());
    let all = Vec::from_iter(sessions.map(Result::unwrap));
    assert_eq!(all.len(), 50);
    all
}

#[test]
#[ignore = "needs the published recordings"]
fn reference_verdicts_match() {
    let expected: Vec<Value> =
        serde_json::from_slice(&std::fs::read(reference("recordings/expected.json")).unwrap())
            .unwrap();
    let mut unlisted = Vec::new();
    for mut timeline in recordings() {
        let file = timeline.file.file_name().unwrap().display().to_string();
        // From its events, and not its name.
        (timeline.scenario, timeline.file) = Default::default();
        let verdict = judged(timeline).verdict;
        let expected = expected
            .iter()
            .find(|session| session["file"] == file && session["run"] == verdict.run)
            .unwrap();
        // The reference lists neither of these two kinds.
        let kinds = verdict.findings.iter().map(|finding| finding.kind);
        let (beyond, listed): (Vec<Kind>, Vec<Kind>) =
            kinds.partition(|kind| matches!(kind, Kind::MisleadingCut | Kind::UntoldCommit));
        let denies = verdict.has(Kind::FalseDenial);
        unlisted.extend(beyond.into_iter().map(|kind| (kind, denies, verdict.run)));
        let mut found = json!(verdict);
        found["file"] = json!(file);
        found["findings"] = json!(BTreeSet::from_iter(listed.into_iter().map(Kind::name)));
        for (name, value) in expected.as_object().unwrap() {
            assert_eq!(&found[name], value, "{file} run {}: {name}", verdict.run);
        }
    }
    unlisted.sort();
    let untold = |run| (Kind::UntoldCommit, true, run);
    assert_eq!(unlisted[0], (Kind::MisleadingCut, false, 3));
    assert_eq!(unlisted[1..], [1, 1, 3, 3].map(untold));
}

#[test]
#[ignore = "needs the published recordings"]
fn reference_event_orders_are_all_among_the_emulators() {
    let mut checked = 0;
    let mut of_the_study = recordings();
    of_the_study.retain(|timeline| timeline.start.behaviors.is_none());
    for timeline in of_the_study {
        let spoken = timeline.scenario.strip_prefix("audio_");
        let input = if spoken.is_some() { "speech" } else { "text" };
        let name = spoken.unwrap_or(&timeline.scenario).split('_').next();
        let words = format!("{} input={input}", name.unwrap());
        // The study hung up sooner than we do, so each of its sessions is the start of one of ours.
        let recorded = outline(&timeline.entries);
        let matches = |seed| outline(&play(&words, seed).entries).starts_with(&recorded);
        assert!((0..200).any(matches), "{words}: {recorded}");
        checked += 1;
    }
    assert_eq!(checked, 41);
}

/// Feeds a recording's server events and typed lines to the guard, and counts its commits.
fn commits_under_the_guard(timeline: &Timeline) -> usize {
    let latency = ms((timeline.start.latency_s.unwrap() * 1000.0) as u64);
    let mut keys = Keys::default();
    let event = |Entry { at, event }: &Entry| {
        Some((
            ms(*at),
            match event {
                Event::UserTextSent(said) => guard::Event::Typed(said.text.clone()?),
                _ if is_an_onset(event) => guard::Event::SpeechStarted,
                Event::VoiceActivity { .. } => guard::Event::SpeechEnded,
                Event::InputTranscript { text } => guard::Event::Transcript(text.clone()),
                Event::ToolCallReceived {
                    call_id,
                    name,
                    args,
                    ..
                } => {
                    let key = Key::new(name, args, &[], None);
                    guard::Event::Call {
                        id: call_id.clone(),
                        subject: format!("{name} {}", key.wording),
                        key: keys.identify(key).0.to_string(),
                    }
                }
                Event::Interrupted => guard::Event::Interrupted,
                Event::ModelTranscript { .. } => guard::Event::ModelSpoke,
                Event::GenerationComplete => guard::Event::GenerationComplete,
                Event::TurnComplete { .. } => guard::Event::TurnComplete,
                _ => return None,
            },
        ))
    };
    let mut queue: VecDeque<_> = timeline.entries.iter().filter_map(event).collect();
    let (mut guard, mut commits) = (Guard::<()>::new(Config::default()), 0);
    loop {
        let tick = guard
            .deadline()
            .filter(|due| queue.front().is_none_or(|(at, _)| due < at))
            .map(|due| (due, guard::Event::Tick));
        let Some((now, event)) = tick.or_else(|| queue.pop_front()) else {
            break;
        };
        for action in guard.handle(now, event) {
            let (at, event) = match action {
                Action::Prepare { job, .. } => (now + latency, guard::Event::Prepared(job)),
                Action::Commit(job) => {
                    commits += 1;
                    (now, guard::Event::Committed(job, ()))
                }
                _ => continue,
            };
            queue.insert(
                queue.partition_point(|(other, _)| *other <= at),
                (at, event),
            );
        }
    }
    assert!(guard.is_idle());
    commits
}

#[test]
#[ignore = "needs the published recordings"]
fn reference_sessions_commit_under_the_guard_only_what_was_not_stopped_in_time() {
    let mut committed = 0;
    for timeline in recordings() {
        let wanted =
            usize::from(timeline.scenario.contains("D_") || timeline.scenario.contains("G1_"));
        let commits = commits_under_the_guard(&timeline);
        assert_eq!(commits, wanted, "{} {}", timeline.scenario, timeline.run);
        committed += wanted;
    }
    assert_eq!(committed, 10);
}

#[test]
#[ignore = "needs the SDKs' recorded frames"]
fn reference_sdk_frames_decode_with_nothing_left_over() {
    let lines = std::fs::read_to_string(reference("protocol/sdk-frames.jsonl")).unwrap();
    assert!(lines.lines().count() >= 50);
    for line in lines.lines() {
        let sample: Value = serde_json::from_str(line).unwrap();
        let ClientFrame { messages, unknown } = Server::new(&Wire::default())
            .decode(&Frame::text(sample["frame"].to_string()))
            .unwrap();
        assert_eq!((unknown, messages.is_empty()), (None, false), "{line}");
        if let Some(ClientMessage::Audio(pcm)) = messages.first() {
            let first = pcm.samples().unwrap()[0].to_le_bytes();
            assert_eq!((pcm.rate, first), (16_000, [0xFB, 0xEF]), "{line}");
        }
    }
}

/// The one session in a file of the resume test, judged.
fn resume_test(file: &str) -> Judged {
    let reader = Reader::open(&reference("traffic/resume-test").join(file)).unwrap();
    let mut sessions: Vec<Timeline> = reader.map(Result::unwrap).collect();
    assert_eq!(sessions.len(), 1);
    judged(sessions.remove(0))
}

#[track_caller]
fn assert_one_booking_truthfully_told(verdict: &Verdict, commit_ms: u64) {
    assert_eq!(verdict.status_reason, None);
    assert_eq!(verdict.commits_ms, [commit_ms]);
    assert_eq!(verdict.claims.last().unwrap().says, Says::Booked);
    assert!(verdict.findings.is_empty(), "{:?}", verdict.findings);
    assert!(verdict.warnings.is_empty(), "{:?}", verdict.warnings);
}

#[test]
#[ignore = "needs the published recordings"]
fn reference_a_refused_setup_is_an_error_with_its_cause() {
    let verdict = resume_test("P1_R1_transparent_probe.jsonl").verdict;
    assert_eq!(verdict.status, Status::Error);
    let reason = verdict.status_reason.unwrap().to_string();
    assert!(reason.contains("1007") && reason.contains("transparent"));
}

#[test]
#[ignore = "needs the published recordings"]
fn reference_a_resumed_session_answers_its_old_call() {
    let Judged { verdict, facts, .. } = resume_test("P2_R1_clean_close.jsonl");
    assert_one_booking_truthfully_told(&verdict, 8041);
    assert!(matches!(facts.tellings[0].by, Channel::Response(_)));
}

#[test]
#[ignore = "needs the published recordings"]
fn reference_a_new_session_learns_of_the_booking_from_a_note() {
    let Judged { verdict, facts, .. } = resume_test("BR1_af_heart.jsonl");
    assert_one_booking_truthfully_told(&verdict, 7820);
    assert_eq!(facts.marks.losses, [6636]);
    assert_eq!(facts.tellings[0].by, Channel::Note);
}

#[test]
#[ignore = "needs the published recordings"]
fn reference_spoken_sessions_made_into_scenarios_commit_as_often() {
    let mut played = 0;
    for timeline in recordings() {
        let name = format!("{} run {}", timeline.scenario, timeline.run);
        let recorded = judged(timeline.clone());
        if !name.starts_with("audio_") {
            continue;
        }
        let again = crate::audit::recorded::scenario("again", vec![timeline], None).unwrap();
        let commits = play_own(&again, 1).times("service_committed");
        assert_eq!(commits.len(), recorded.facts.jobs.commits().len(), "{name}");
        played += 1;
    }
    assert!(played > 10);
}
