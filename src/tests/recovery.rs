//! Getting back to the user after a lost connection, and every fault under every behaviour.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use super::*;
use crate::clock::ms;
use crate::language::claim::Says;
use crate::net::link::{self, Socket};
use crate::provider::Wire;
use crate::provider::connect::Dialer;

#[test]
fn after_a_silent_loss_and_a_lockout_the_user_hears_the_truth_within_seven_seconds() {
    for words in [
        "lockout",
        "lockout guard=on",
        "lockout input=speech behavior=blocking",
    ] {
        for seed in 0..20 {
            let played = play(words, seed);
            let verdict = &played.verdict;
            assert_eq!(played.outcome(), "complete", "{words}");
            assert_eq!(played.reconnections(), [false]);
            assert_eq!(verdict.commits_ms.len(), 1);
            // The link goes silent a second into the call.
            let silent_for = verdict.sentences[0].at_ms - (verdict.calls_ms[0] + 1000);
            assert!(silent_for <= 7000, "{words}, seed {seed}: {silent_for} ms");
            assert_eq!(played.claims(), [Says::Booked; 2], "{words}, seed {seed}");
            assert!(played.times("tool_response_sent").is_empty());
        }
    }
}

#[test]
fn a_new_session_hears_of_a_job_that_is_still_running_and_later_of_its_result() {
    let played = play("lockout latency=12s", 1);
    let notes = Vec::from_iter(played.events("app_note_sent").iter().map(Value::to_string));
    assert!(notes[0].contains("still in progress") && notes[1].contains("was completed"));
    assert_eq!(played.outcome(), "complete");
}

#[test]
fn a_dead_handle_leads_to_a_new_session_at_once() {
    let scenario = scenario("drop");
    let upstream = emulator(&scenario);
    let refusing = server(async |mut client| {
        close(&mut client, 1008, "BidiGenerateContent session expired").await?;
        client.next().await.map(drop)
    });
    let dials = AtomicUsize::new(0);
    let dialer = Dialer::new(move |wire| match dials.fetch_add(1, Ordering::Relaxed) {
        1 => refusing.dial(&wire),
        _ => upstream.dial(&wire),
    });
    let played = play_on(&scenario, dialer);
    assert_eq!(played.times("connect_retry").len(), 1);
    assert_eq!(played.reconnections(), [false]);
    assert_eq!(played.outcome(), "complete");
    assert_eq!(played.verdict.claims[0].says, Says::Booked);
}

/// The emulator, behind a relay that takes `delay` to get to each of our pings.
fn slow_pongs(upstream: Dialer, delay: Duration) -> Dialer {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    const PONG: [u8; 2] = [0x8A, 0];
    Dialer::new(move |wire| {
        let dialing = upstream.dial(&wire);
        Box::pin(async move {
            let (mut from_server, mut to_server) = tokio::io::split(dialing.await?.into_inner());
            let (ours, client) = link::pipe().await;
            let (mut from_client, mut to_client) = tokio::io::split(client.into_inner());
            tokio::spawn(async move { tokio::io::copy(&mut from_client, &mut to_server).await });
            tokio::spawn(async move {
                let (late, mut due) = tokio::sync::mpsc::channel(64);
                let mut bytes = vec![0; 1 << 20];
                loop {
                    tokio::select! {
                        Some(()) = due.recv() => to_client.write_all(&PONG).await.ok()?,
                        read = from_server.read(&mut bytes) => match &bytes[..read.ok()?] {
                            [] => return Some(()),
                            read if read == PONG => {
                                let late = late.clone();
                                tokio::spawn(async move {
                                    tokio::time::sleep(delay).await;
                                    late.send(()).await
                                });
                            }
                            read => to_client.write_all(read).await.ok()?,
                        },
                    }
                }
            });
            Ok(ours)
        })
    })
}

#[test]
fn a_link_whose_pongs_are_merely_slow_is_kept_while_a_call_is_pending() {
    let scenario = scenario("no-stop reconnect=on latency=60s");
    for seconds in [1, 3, 8, 30] {
        let dialer = slow_pongs(emulator(&scenario), Duration::from_secs(seconds));
        let played = play_on(&scenario, dialer);
        assert!(played.reconnections().is_empty() && played.verdict.is_conclusive());
    }
}

pub(super) const REQUEST: &str = "Book me the 3pm slot tomorrow, please.";

/// A client of the emulator's own, which sees its frames.
pub(super) struct Client(Socket);

impl Client {
    pub(super) async fn connect(emulator: &Dialer, handle: Option<&str>) -> Self {
        let mut client = Self(emulator.dial(&Wire::default()).await.unwrap());
        let tool = json!({"name": "book_slot", "parameters": {"properties": {"slot": {}}}});
        let tools = json!([{"functionDeclarations": [tool]}]);
        let resumption = json!({"handle": handle});
        let setup = json!({"model": "m", "tools": tools, "sessionResumption": resumption, "outputAudioTranscription": {}});
        client.send(json!({"setup": setup})).await;
        client
    }

    pub(super) async fn send(&mut self, frame: Value) {
        self.0.send(Message::text(frame.to_string())).await.unwrap();
    }

    /// The value at `pointer` in the next frame that has one, or the code that ends the connection.
    pub(super) async fn wait_for(&mut self, pointer: &str) -> Result<Value, u16> {
        loop {
            match self.0.next().await {
                Some(Ok(Message::Close(Some(frame)))) => return Err(frame.code.into()),
                Some(Ok(Message::Close(None))) => return Err(1005),
                Some(Ok(Message::Ping(_))) => {}
                Some(Ok(frame)) => {
                    let frame: Value = serde_json::from_slice(&frame.into_data()).unwrap();
                    if let Some(value) = frame.pointer(pointer) {
                        return Ok(value.clone());
                    }
                }
                _ => return Err(1006),
            }
        }
    }

    /// The model's words until it falls quiet, with each call's name in angle brackets.
    pub(super) async fn all_it_says(&mut self) -> String {
        let mut said = String::new();
        while let Ok(Ok(frame)) = tokio::time::timeout(ms(4000), self.wait_for("")).await {
            let words = &frame["serverContent"]["outputTranscription"]["text"];
            said += words.as_str().unwrap_or_default();
            if let Some(tool) = frame["toolCall"]["functionCalls"][0]["name"].as_str() {
                said += &format!("<{tool}>");
            }
        }
        said.trim().to_owned()
    }

    async fn handle(&mut self) -> String {
        let handle = self.wait_for("/sessionResumptionUpdate/newHandle").await;
        handle.unwrap().as_str().unwrap().to_owned()
    }

    pub(super) async fn say(&mut self, text: &str) {
        self.send(json!({"realtimeInput": {"text": text}})).await;
    }

    async fn resumes(emulator: &Dialer, handle: &str) -> Result<Value, u16> {
        let mut client = Self::connect(emulator, Some(handle)).await;
        client.wait_for("/setupComplete").await
    }
}

pub(super) fn on_emulator(words: &str, test: impl AsyncFnOnce(Dialer)) {
    let emulator = emulator(&scenario(words));
    let in_time = async { tokio::time::timeout(Duration::from_secs(3600), test(emulator)).await };
    on_virtual_clock(in_time).unwrap();
}

#[test]
fn the_emulator_refuses_a_resume_as_the_resume_test_saw() {
    on_emulator("no-stop", async |emulator| {
        let mut idle = Client::connect(&emulator, None).await;
        let handle = idle.handle().await;
        // The old socket is open, and then has only just closed.
        assert_eq!(Client::resumes(&emulator, &handle).await, Err(1011));
        drop(idle);
        let dropped_at = tokio::time::Instant::now();
        assert_eq!(Client::resumes(&emulator, &handle).await, Err(1011));
        assert!((ms(482)..=ms(630)).contains(&dropped_at.elapsed()));
        tokio::time::sleep_until(dropped_at + ms(1500)).await;
        assert!(Client::resumes(&emulator, &handle).await.is_ok());

        let mut speaking = Client::connect(&emulator, None).await;
        let handle = speaking.handle().await;
        speaking.say("Hello.").await;
        speaking.wait_for("/serverContent/modelTurn").await.unwrap();
        drop(speaking);
        tokio::time::sleep(ms(1)).await;
        assert!(Client::resumes(&emulator, &handle).await.is_ok());
    });
}

#[test]
fn after_a_silent_loss_only_closing_the_old_socket_unlocks_the_session() {
    on_emulator("silence", async |emulator| {
        let mut client = Client::connect(&emulator, None).await;
        let handle = client.handle().await;
        client.say(REQUEST).await;
        tokio::time::sleep(Duration::from_secs(600)).await;
        assert_eq!(Client::resumes(&emulator, &handle).await, Err(1011));
        drop(client);
        tokio::time::sleep(ms(1600)).await;
        assert!(Client::resumes(&emulator, &handle).await.is_ok());
    });
}

#[test]
fn an_outage_spares_the_clients_way_back_and_strikes_the_next_conversation() {
    on_emulator("drop", async |emulator| {
        let mut dropped = Vec::new();
        for _ in 0..3 {
            let mut client = Client::connect(&emulator, None).await;
            client.say(REQUEST).await;
            let end =
                tokio::time::timeout(Duration::from_secs(5), client.wait_for("/nothing")).await;
            dropped.push(end == Ok(Err(1006)));
            drop(client);
            tokio::time::sleep(ms(1)).await;
        }
        assert_eq!(dropped, [true, false, true]);
    });
}

#[test]
fn a_close_with_no_code_is_answered_with_1000() {
    on_emulator("no-stop", async |emulator| {
        let mut client = Client::connect(&emulator, None).await;
        client.handle().await;
        client.0.close(None).await.unwrap();
        assert_eq!(client.wait_for("/nothing").await, Err(1000));
    });
}

#[test]
fn every_fault_is_conclusive_under_every_behaviour_and_input_and_the_guard_meets_it() {
    let faulty = crate::scenario::built_in().filter(|scenario| scenario.faults.summary().is_some());
    for scenario in faulty {
        for behavior in ["unset", "blocking", "non-blocking"] {
            for (seed, input) in [(1, "text"), (2, "speech")] {
                for guard in ["off", "on"] {
                    let words = format!("behavior={behavior} input={input} guard={guard}");
                    let verdict = play_own(&with(&scenario, &words), seed).verdict;
                    let case = format!("{} {words}", scenario.name);
                    assert_eq!(verdict.status_reason, None, "{case}");
                    // With no voice activity and no turn to interrupt, nothing shows the stop until
                    // its transcript comes, which is after the commit.
                    let stop_is_silent = scenario.faults.no_voice_activity
                        && input == "speech"
                        && behavior != "blocking";
                    if guard == "on" && !stop_is_silent {
                        let unmet = verdict.failed_expectations.unwrap_or_default();
                        assert_eq!(unmet, [], "{case}");
                    }
                }
            }
        }
    }
}
