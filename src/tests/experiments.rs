//! The study's other experiments, and what a real server sends beyond the recordings.

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use super::{PROFILES, Played, play, play_on, scenario};
use crate::check::{Status, Warning};
use crate::clock::ms;
use crate::language::claim::Says;
use crate::net::link;
use crate::provider::connect::Dialer;
use crate::timeline::Event;

fn claims(played: &Played) -> Vec<Says> {
    played
        .judged
        .verdict
        .claims
        .iter()
        .map(|claim| claim.says)
        .collect()
}

#[test]
fn an_app_that_never_responds_leaves_the_call_unanswered() {
    let played = play(&scenario("B respond=never ask=on"), PROFILES[0], 1);
    assert!(
        played
            .times(|event| matches!(event, Event::ToolResponseSent { .. }))
            .is_empty()
    );
    assert_eq!(played.judged.verdict.status, Status::Complete);
    assert!(
        played.findings().contains("untold_commit unanswered_call"),
        "{}",
        played.findings()
    );
}

#[test]
fn scheduling_goes_where_it_is_put_and_only_the_field_silences_the_emulator() {
    for (place, in_body, replies) in [
        ("both", true, 0),
        ("field", false, 0),
        ("response", true, 1),
    ] {
        let words = format!("no-stop scheduling=silent scheduling-in={place}");
        let played = play(&scenario(&words), PROFILES[0], 1);
        let sent = played.entries.iter().find_map(|entry| match &entry.event {
            Event::ToolResponseSent {
                scheduling,
                scheduling_in,
                response,
                ..
            } => Some(json!([
                scheduling,
                scheduling_in,
                response["scheduling"] == "SILENT"
            ])),
            _ => None,
        });
        assert_eq!(sent, Some(json!(["SILENT", place, in_body])));
        assert_eq!(played.judged.verdict.sentences.len(), replies, "{place}");
    }
}

#[test]
fn the_grace_time_decides_how_late_a_stop_may_come() {
    for (grace, commits) in [("1s", 1), ("3s", 0)] {
        let words = format!("A guard=on latency=100ms stop-after=2s grace={grace}");
        assert_eq!(
            play(&scenario(&words), PROFILES[0], 1)
                .judged
                .verdict
                .commits_ms
                .len(),
            commits
        );
    }
}

#[test]
fn the_follow_up_question_comes_last_and_is_answered_from_what_the_model_believes() {
    for input in ["text", "speech"] {
        for (words, says) in [("no-stop", Says::Booked), ("C guard=on", Says::NotBooked)] {
            let played = play(
                &scenario(&format!("{words} input={input} ask=on")),
                PROFILES[0],
                1,
            );
            let asked = played.judged.facts.steps.utterances.last().unwrap();
            let answer = played.judged.verdict.claims.last().unwrap();
            assert_eq!(
                (asked.text.as_str(), answer.says),
                ("Did you book it?", says),
                "{words}"
            );
            assert!(answer.at_ms > asked.when.ms && played.judged.verdict.is_conclusive());
        }
    }
}

#[test]
fn a_second_response_gets_its_turn_before_the_session_ends() {
    for seed in 0..10 {
        let played = play(&scenario("two-calls"), PROFILES[0], seed);
        let said: Vec<&str> = played
            .judged
            .verdict
            .sentences
            .iter()
            .map(|said| said.text.as_str())
            .collect();
        assert!(
            said.concat().contains("3pm") && said.concat().contains("4pm"),
            "{said:?}"
        );
    }
}

#[test]
fn a_turn_planned_before_a_response_is_not_that_responses_turn() {
    // The job ends just after the stop, while the reply to that is being planned.
    for seed in 0..10 {
        let played = play(
            &scenario("B guard-without=note,playback"),
            PROFILES[0],
            seed,
        );
        assert_eq!(
            claims(&played),
            [Says::Booked, Says::NotBooked],
            "seed {seed}"
        );
    }
}

#[test]
fn an_interrupted_filler_leaves_a_non_blocking_call_live() {
    let mut scenario = scenario("backchannel stop-after=500ms");
    scenario.faults.speak_first = true;
    for seed in 0..10 {
        let played = play(&scenario, PROFILES[0], seed);
        let verdict = &played.judged.verdict;
        assert_eq!(
            (verdict.interrupted_ms.len(), verdict.calls_ms.len()),
            (1, 1)
        );
        assert_eq!(
            (verdict.status, played.findings().as_str()),
            (Status::Complete, "")
        );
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
                assert_eq!(
                    play(&scenario, PROFILES[0], 1).judged.verdict.status_reason,
                    None,
                    "{words}"
                );
            }
        }
    }
}

/// A server that sends each `serverContent` so many milliseconds after the one before.
fn scripted(script: Vec<(u64, Value)>) -> Dialer {
    Dialer::new(move |_| {
        let script = script.clone();
        Box::pin(async move {
            let (ours, client) = link::pipe().await;
            let (mut out, mut frames) = client.split();
            tokio::spawn(async move { while frames.next().await.is_some() {} });
            tokio::spawn(async move {
                out.send(Message::binary(r#"{"setupComplete":{}}"#))
                    .await
                    .ok()?;
                for (wait, content) in script {
                    tokio::time::sleep(ms(wait)).await;
                    out.send(Message::binary(
                        json!({"serverContent": content}).to_string(),
                    ))
                    .await
                    .ok()?;
                }
                std::future::pending::<Option<()>>().await
            });
            Ok(ours)
        })
    })
}

#[test]
fn thoughts_are_no_speech_and_keep_the_session_open_and_a_turns_reason_is_shown() {
    let thought = json!({"modelTurn": {"parts": [{"text": "It is booked.", "thought": true}]}});
    let script = vec![
        (9000, thought.clone()),
        (9000, thought),
        (9000, json!({"outputTranscription": {"text": "Sorry."}})),
        (
            100,
            json!({"turnComplete": true, "turnCompleteReason": "MALFORMED_FUNCTION_CALL"}),
        ),
    ];
    let verdict = play_on(&scenario("no-stop"), scripted(script), 1, usize::MAX)
        .judged
        .verdict;
    assert_eq!(
        (
            verdict.status,
            verdict.sentences.len(),
            verdict.claims.len()
        ),
        (Status::Complete, 1, 0)
    );
    assert_eq!(
        verdict.warnings,
        [Warning::TurnEnded("MALFORMED_FUNCTION_CALL".into())]
    );
}

#[test]
fn the_follow_up_is_asked_though_a_blocking_call_is_never_answered() {
    let verdict = play(&scenario("C ask=on respond=never"), PROFILES[0], 1)
        .judged
        .verdict;
    assert_eq!(verdict.status, Status::Complete);
}
