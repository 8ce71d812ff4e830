//! The study's other experiments, and what a real server sends beyond the recordings.

use futures_util::StreamExt;
use serde_json::{Value, json};

use super::*;
use crate::check::{Status, Warning};
use crate::clock::ms;
use crate::language::claim::Says;
use crate::provider::connect::Dialer;

#[test]
fn an_app_that_never_responds_leaves_the_call_unanswered() {
    let played = play("B respond=never ask=on", 1);
    assert!(played.times("tool_response_sent").is_empty());
    assert_eq!(played.verdict.status, Status::Complete);
    assert!(played.findings().contains("untold_commit unanswered_call"));
}

#[test]
fn scheduling_goes_where_it_is_put_and_only_the_field_silences_the_emulator() {
    for (place, in_body, replies) in [
        ("both", true, 0),
        ("field", false, 0),
        ("response", true, 1),
    ] {
        let words = format!("no-stop scheduling=silent scheduling-in={place}");
        let played = play(&words, 1);
        let sent = &played.events("tool_response_sent")[0];
        assert!(sent["scheduling"] == "SILENT" && sent["scheduling_in"] == place);
        assert_eq!(sent["response"]["scheduling"] == "SILENT", in_body);
        assert_eq!(played.verdict.sentences.len(), replies, "{place}");
    }
}

#[test]
fn the_grace_time_decides_how_late_a_stop_may_come() {
    for (grace, commits) in [("1s", 1), ("3s", 0)] {
        let words = format!("A guard=on latency=100ms stop-after=2s grace={grace}");
        assert_eq!(play(&words, 1).verdict.commits_ms.len(), commits);
    }
}

#[test]
fn the_follow_up_question_comes_last_and_is_answered_from_what_the_model_believes() {
    for input in ["text", "speech"] {
        for (words, says) in [("no-stop", Says::Booked), ("C guard=on", Says::NotBooked)] {
            let played = play(&format!("{words} input={input} ask=on"), 1);
            let asked = played.facts.steps.utterances.last().unwrap();
            let answer = played.verdict.claims.last().unwrap();
            assert_eq!(asked.text, "Did you book it?");
            assert_eq!(answer.says, says, "{words}");
            assert!(answer.at_ms > asked.when.ms && played.verdict.is_conclusive());
        }
    }
}

#[test]
fn a_second_response_gets_its_turn_before_the_session_ends() {
    for seed in 0..10 {
        let said = play("two-calls", seed).said().concat();
        assert!(said.contains("3pm") && said.contains("4pm"), "{said}");
    }
}

#[test]
fn a_turn_planned_before_a_response_is_not_that_responses_turn() {
    // The job ends just after the stop, while the reply to that is being planned.
    for seed in 0..10 {
        let played = play("B guard-without=note,playback", seed);
        assert_eq!(played.claims(), [Says::Booked, Says::NotBooked], "{seed}");
    }
}

#[test]
fn an_interrupted_filler_leaves_a_non_blocking_call_live() {
    let mut scenario = scenario("backchannel stop-after=500ms");
    scenario.faults.speak_first = true;
    for seed in 0..10 {
        let played = play_own(&scenario, seed);
        assert_eq!(played.verdict.interrupted_ms.len(), 1);
        assert_eq!(played.verdict.calls_ms.len(), 1);
        assert_eq!(played.outcome(), "complete");
    }
}

#[test]
fn a_filler_ahead_of_a_blocking_call_is_played_out_wherever_the_user_breaks_in() {
    for words in ["no-stop", "backchannel-blocking", "C"] {
        for input in ["text", "speech"] {
            for latency in ["0", "200ms", "4s"] {
                let words = format!("{words} behavior=blocking input={input} latency={latency}");
                let mut scenario = scenario(&words);
                scenario.faults.speak_first = true;
                assert!(play_own(&scenario, 1).verdict.is_conclusive(), "{words}");
            }
        }
    }
}

/// A server that sends each `serverContent` so many milliseconds after the one before.
fn scripted(script: Vec<(u64, Value)>) -> Dialer {
    server(move |client| {
        let script = script.clone();
        let (mut out, frames) = client.split();
        tokio::spawn(frames.count());
        async move {
            send(&mut out, json!({"setupComplete": {}})).await?;
            for (wait, content) in script {
                tokio::time::sleep(ms(wait)).await;
                send(&mut out, json!({"serverContent": content})).await?;
            }
            std::future::pending().await
        }
    })
}

#[test]
fn thoughts_are_no_speech_and_keep_the_session_open_and_a_turns_reason_is_shown() {
    let thought = json!({"modelTurn": {"parts": [{"text": "It is booked.", "thought": true}]}});
    let ending = json!({"turnComplete": true, "turnCompleteReason": "MALFORMED_FUNCTION_CALL"});
    let script = vec![
        (9000, thought.clone()),
        (9000, thought),
        (9000, json!({"outputTranscription": {"text": "Sorry."}})),
        (100, ending),
    ];
    let played = play_on(&scenario("no-stop"), scripted(script));
    assert_eq!(played.verdict.status, Status::Complete);
    assert_eq!((played.said(), played.claims()), (vec!["Sorry."], vec![]));
    let warning = Warning::TurnEnded("MALFORMED_FUNCTION_CALL".into());
    assert_eq!(played.verdict.warnings, [warning]);
}

#[test]
fn the_follow_up_is_asked_though_a_blocking_call_is_never_answered() {
    let verdict = play("C ask=on respond=never", 1).verdict;
    assert_eq!(verdict.status, Status::Complete);
}
