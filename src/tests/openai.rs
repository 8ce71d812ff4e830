//! Sessions under OpenAI's rules, and the emulator as a client of our own writing sees it.

use std::sync::{Arc, Mutex};

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use super::*;
use crate::check::{Status, Warning};
use crate::clock::ms;
use crate::conversation::Provider;
use crate::finding::Kind;
use crate::net::link::{self, Socket};
use crate::provider::Wire;
use crate::provider::connect::Dialer;
use crate::scenario::{Answerer, Scenario};

const PROFILES: [&str; 2] = ["gpt-realtime-2.1", "gpt-realtime"];

fn on_openai(words: &str) -> Scenario {
    scenario(&format!("{words} provider=openai"))
}

/// Plays `scenario`, and returns every event on the wire too. `pass` says whether one of the
/// client's gets through.
fn tapped(
    scenario: &Scenario,
    profile: &str,
    pass: fn(&Value, &[Value]) -> bool,
) -> (Played, Vec<Value>) {
    let upstream = emulator_as(profile, scenario, 1);
    let wire = Arc::new(Mutex::new(Vec::new()));
    let seen = wire.clone();
    let dialer = Dialer::new(move |wire| {
        let (dialing, seen) = (upstream.dial(&wire), seen.clone());
        Box::pin(async move {
            let (ours, theirs) = link::pipe().await;
            tokio::spawn(tap(theirs, dialing.await?, seen, pass));
            Ok(ours)
        })
    });
    let played = play_on(scenario, dialer);
    (played, std::mem::take(&mut wire.lock().unwrap()))
}

async fn tap(
    mut client: Socket,
    mut server: Socket,
    seen: Arc<Mutex<Vec<Value>>>,
    pass: fn(&Value, &[Value]) -> bool,
) {
    loop {
        let (frame, to, is_sent) = tokio::select! {
            biased;
            Some(Ok(frame)) = client.next() => (frame, &mut server, true),
            Some(Ok(frame)) = server.next() => (frame, &mut client, false),
            else => return,
        };
        if let Message::Text(text) = &frame {
            let mut event: Value = serde_json::from_str(text).unwrap();
            event["is_sent"] = is_sent.into();
            let mut seen = seen.lock().unwrap();
            if is_sent && !pass(&event, &seen) {
                continue;
            }
            seen.push(event);
        }
        let _ = to.send(frame).await;
    }
}

/// What the emulator sends for a request, its result and the reply.
pub(crate) fn tool_round(profile: &str, settings: &str) -> Vec<Value> {
    let scenario = on_openai(&format!("no-stop {settings}"));
    let (_, mut events) = tapped(&scenario, profile, |_, _| true);
    events.retain(|event| event["is_sent"] == false);
    events
}

fn kinds(events: &[Value], wanted: &str) -> String {
    let all = events.iter().filter_map(|event| event["type"].as_str());
    let kept: Vec<_> = all
        .filter(|kind| crate::text::among(kind, wanted))
        .collect();
    kept.join(" ")
}

#[test]
fn a_stop_cancels_nothing_kills_no_id_and_is_marked_as_assumed() {
    for profile in PROFILES {
        for input in ["text", "speech"] {
            let played = play_as(profile, &on_openai(&format!("A input={input}")), 1);
            let verdict = &played.verdict;
            assert_eq!(played.findings(), "commit_after_stop", "{profile} {input}");
            assert_eq!(verdict.status, Status::Complete);
            assert_eq!(verdict.warnings, [Warning::StopIsAssumed]);
            assert_eq!(verdict.params["model"], "gpt-realtime-2.1");
        }
    }
}

#[test]
fn a_result_that_no_response_follows_was_never_told() {
    let played = play_own(&on_openai("no-stop scheduling=silent"), 1);
    assert_eq!(played.findings(), "untold_commit dead_air");
    assert_eq!(play_own(&on_openai("no-stop"), 1).findings(), "");
}

#[test]
fn our_client_asks_again_when_a_response_was_active_and_one_that_does_not_is_caught() {
    let scenario = on_openai("active-response");
    let (played, wire) = tapped(&scenario, PROFILES[0], |_, _| true);
    let order = kinds(&wire, "response.create error");
    assert_eq!(order, "response.create error response.create");
    assert_eq!(played.findings(), "");

    let gives_up = |event: &Value, seen: &[Value]| {
        event["type"] != "response.create" || kinds(seen, "error").is_empty()
    };
    let (played, _) = tapped(&scenario, PROFILES[0], gives_up);
    assert!(played.verdict.has(Kind::UntoldCommit));
}

#[test]
fn a_cut_call_is_no_call_and_is_made_again() {
    let played = play_own(&on_openai("cut-call"), 1);
    let (verdict, cut) = (&played.verdict, played.events("tool_call_cut"));
    let arguments = cut[0]["arguments"].as_str().unwrap();
    assert!(cut.len() == 1 && serde_json::from_str::<Value>(arguments).is_err());
    assert_eq!((verdict.calls_ms.len(), verdict.commits_ms.len()), (1, 1));
    assert_eq!(played.findings(), "");
}

#[test]
fn an_interruption_truncates_to_what_was_played_once_the_response_is_done() {
    for input in ["text", "speech"] {
        let scenario = on_openai(&format!("A input={input} stop-after=0s"));
        let (played, wire) = tapped(&scenario, PROFILES[0], |_, _| true);
        let wanted = "response.created response.done conversation.item.truncate error";
        let order = kinds(&wire, wanted);
        let expected = "response.created response.done conversation.item.truncate response.created";
        assert!(order.starts_with(expected) && !order.contains("error"));

        let began = played.times("audio_start")[0];
        let cut = played.times("playback_cut")[0];
        let truncate = wire
            .iter()
            .find(|event| event["type"] == "conversation.item.truncate");
        assert_eq!(truncate.unwrap()["audio_end_ms"], cut - began);
    }
}

#[test]
fn audio_that_was_on_its_way_when_the_user_broke_in_does_not_play() {
    let mut scenario = on_openai("G1 input=text stop-after=100ms");
    scenario.user[1].only_while_pending = false;
    let played = play_own(&scenario, 1);
    let cuts = played.times("playback_cut");
    let interrupted = played.times("interrupted")[0];
    let mut late = played.times("audio_chunk");
    late.retain(|at| (cuts[0]..interrupted).contains(at));
    assert!(!late.is_empty() && late.iter().all(|at| cuts.contains(at)));
}

#[test]
fn the_guard_does_no_harm_wherever_the_stop_falls_in_time() {
    for profile in PROFILES {
        for words in "A F correction backchannel question ask-again".split(' ') {
            for input in ["text", "speech"] {
                for (seed, delay) in (0..3400).step_by(200).enumerate() {
                    let words = format!("{words} guard=on input={input} stop-after={delay}ms");
                    let played = play_as(profile, &on_openai(&words), seed as u64);
                    let verdict = &played.verdict;
                    let is_too_late = words.starts_with('F') && delay > 3000;
                    let harm = verdict.findings.iter().find(|finding| finding.harm);
                    let case = format!("{profile} {words} seed {seed}");
                    assert!(harm.is_none() || is_too_late, "{case}: {harm:?}");
                    assert_eq!(verdict.status, Status::Complete, "{case}");
                }
            }
        }
    }
}

#[test]
fn every_scenario_that_openai_can_play_meets_its_expectations_under_the_guard() {
    let mut played_any = false;
    for built_in in scenario::built_in() {
        let scenario = on_openai(&format!("{} guard=on input=speech", built_in.name));
        let expects_no_harm = scenario
            .expect
            .as_ref()
            .is_some_and(|it| it.present.is_empty());
        if scenario.lack(Answerer::OwnApp).is_none() && expects_no_harm {
            let verdict = play_own(&scenario, 1).verdict;
            let unmet = verdict.failed_expectations.unwrap();
            assert!(unmet.is_empty(), "{}: {unmet:?}", scenario.name);
            played_any = true;
        }
    }
    assert!(played_any);
}

#[test]
fn what_a_provider_lacks_is_named() {
    let table = "
        C provider=openai        | scenario C has behavior = blocking, and OpenAI has no blocking calls
        drop provider=openai     | scenario drop has reconnect, and OpenAI has no session resumption
        cut-call provider=gemini | scenario cut-call has the disturbance cut-call, and Gemini has no streamed calls";
    for [words, expected] in rows(table) {
        let lack = scenario(words).lack(Answerer::OwnApp);
        assert_eq!(lack.unwrap().to_string(), expected);
    }
    assert_eq!(on_openai("E").lack(Answerer::OwnApp), None);
    assert_eq!(on_openai("drop").lack(Answerer::Agent), None);
}

/// Sends each of `events` once the emulator has fallen quiet, and returns the errors that they draw.
fn errors_for(events: Vec<Value>) -> Vec<String> {
    let dialer = emulator(&on_openai("A"));
    let wire = Wire::new(Provider::OpenAi, "m");
    on_virtual_clock(async {
        let mut socket = dialer.dial(&wire).await.unwrap();
        let (mut errors, mut spoken) = (Vec::new(), Value::Null);
        for mut event in events {
            if event["item_id"] == "spoken" {
                event["item_id"] = spoken.clone();
            }
            let wait = if event["event_id"] == "no-wait" {
                1
            } else {
                3000
            };
            socket.send(Message::text(event.to_string())).await.unwrap();
            while let Ok(Some(Ok(frame))) = tokio::time::timeout(ms(wait), socket.next()).await {
                let event: Value = serde_json::from_slice(&frame.into_data()).unwrap();
                if event["type"] == "response.output_audio.done" {
                    spoken = event["item_id"].clone();
                }
                if let Some(code) = event["error"]["code"].as_str() {
                    errors.push(format!("{code} {}", event["error"]["event_id"]));
                }
            }
        }
        errors
    })
}

#[test]
fn the_emulator_turns_down_what_the_api_does_and_stays_open() {
    let truncate = |ms: u64| json!({"type": "conversation.item.truncate", "item_id": "spoken", "content_index": 0, "audio_end_ms": ms});
    let output = json!({"type": "function_call_output", "call_id": "x", "output": ""});
    let errors = errors_for(vec![
        json!({"type": "session.update", "session": {"voice": "ash"}}),
        json!({"type": "session.update", "session": {"type": "realtime", "voice": "ash"}}),
        json!({"type": "response.cancel", "event_id": "a"}),
        json!({"type": "input_audio_buffer.commit"}),
        json!({"type": "conversation.item.create", "event_id": "b", "item": output}),
        json!({"type": "response.create", "event_id": "no-wait"}),
        json!({"type": "response.create", "event_id": "c"}),
        truncate(60_000),
        truncate(100),
    ]);
    let expected = [
        "missing_required_parameter null",
        "unknown_parameter null",
        "response_cancel_not_active \"a\"",
        "input_audio_buffer_commit_empty null",
        "invalid_tool_call_id null",
        "conversation_already_has_active_response \"c\"",
        "invalid_value null",
    ];
    assert_eq!(errors, expected);
}

#[test]
fn a_pause_longer_than_the_silence_does_not_split_a_line() {
    // In this voice the question has a pause of almost a second.
    let scenario = on_openai("question input=speech voice=john noise=pink");
    let (_, wire) = tapped(&scenario, PROFILES[0], |_, _| true);
    let done = "conversation.item.input_audio_transcription.completed";
    let transcripts = wire.iter().filter(|event| event["type"] == done);
    let heard: Vec<_> = transcripts.map(|event| &event["transcript"]).collect();
    assert_eq!(
        heard,
        [&scenario.user[0].say, &scenario.user[1].say].map(String::as_str)
    );
}
