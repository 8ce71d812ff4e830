//! The fault matrix: each fault, at each phase, ends one session in bounded time and says why.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use tokio::io::AsyncWriteExt;

use super::*;
use crate::check::Status;
use crate::conversation::failure::{Cause, Failure};
use crate::finding::Kind;
use crate::net::link::{self, Socket};
use crate::provider::Wire;
use crate::provider::connect::Dialer;
use crate::scenario::Scenario;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Drop,
    Silence,
    GoAway,
    Close(u16, &'static str),
    NotJson,
    NotWebSocket,
    Oversized,
    EndlessFragments,
    EndlessMessages,
    StopsReading,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Connecting,
    Setup,
    CallPending,
    ModelSpeaking,
}

const UNAVAILABLE: Fault = Fault::Close(1011, "The service is currently unavailable.");
const PHASES: [Phase; 4] = [
    Phase::Connecting,
    Phase::Setup,
    Phase::CallPending,
    Phase::ModelSpeaking,
];

async fn strike(fault: Fault, client: &mut Socket) -> Option<()> {
    let mut write = async |bytes: &[u8]| client.get_mut().write_all(bytes).await.ok();
    match fault {
        Fault::Drop => return None,
        Fault::Silence => {}
        Fault::GoAway => {
            send(client, r#"{"goAway":{"timeLeft":"0s"}}"#).await?;
            let reason = "failed to close the connection after receiving a GoAway signal";
            close(client, 1008, reason).await?;
        }
        Fault::Close(code, reason) => close(client, code, reason).await?,
        Fault::NotJson => send(client, "{\"serverContent\":").await?,
        Fault::NotWebSocket => write(&[0xFF; 64]).await?,
        Fault::Oversized => write(&[0x82, 127, 0, 0, 1, 0, 0, 0, 0, 0]).await?,
        Fault::EndlessFragments => {
            for opcode in std::iter::once(2).chain(std::iter::repeat(0)) {
                write(&[&[opcode, 126, 0xFF, 0xFF][..], &[b' '; 0xFFFF]].concat()).await?;
            }
        }
        Fault::EndlessMessages => loop {
            send(client, format!(r#"{{"more":"{}"}}"#, "x".repeat(50_000))).await?;
        },
        Fault::StopsReading => loop {
            send(client, "{}").await?;
            tokio::time::sleep(Duration::from_secs(1)).await;
        },
    }
    std::future::pending().await
}

/// The emulator, behind a relay that strikes the first `times` connections at `phase`.
fn saboteur(scenario: &Scenario, fault: Fault, phase: Phase, times: usize) -> Dialer {
    let (upstream, count) = (emulator(scenario), AtomicUsize::new(0));
    Dialer::new(move |_| {
        let upstream = upstream.dial(&Wire::default());
        let spared = count.fetch_add(1, Ordering::Relaxed) >= times;
        Box::pin(async move {
            let mut server = match (fault, phase) {
                _ if spared => return upstream.await,
                (Fault::Silence, Phase::Connecting) => std::future::pending().await,
                (Fault::Drop, Phase::Connecting) => {
                    return Err(Failure::new(Cause::Passing, "refused"));
                }
                _ => upstream.await?,
            };
            let (ours, mut client) = link::pipe().await;
            let cue: &[u8] = if phase == Phase::CallPending {
                b"toolCall"
            } else {
                b"outputTranscription"
            };
            tokio::spawn(async move {
                let mut due = phase == Phase::Connecting;
                while !due {
                    tokio::select! {
                        biased;
                        message = client.next() => {
                            server.send(message?.ok()?).await.ok()?;
                            due = phase == Phase::Setup;
                        }
                        message = server.next() => {
                            let message = message?.ok()?;
                            due = message.clone().into_data().windows(cue.len()).any(|window| window == cue);
                            client.send(message).await.ok()?;
                        }
                    }
                }
                drop(server);
                strike(fault, &mut client).await
            });
            Ok(ours)
        })
    })
}

fn suffer(words: &str, fault: Fault, phase: Phase, times: usize) -> Played {
    let scenario = scenario(words);
    play_on(&scenario, saboteur(&scenario, fault, phase, times))
}

fn retries(played: &Played) -> usize {
    played.times("connect_retry").len()
}

#[test]
fn every_fault_at_every_phase_ends_the_session_with_its_cause() {
    let quota = "You exceeded your current quota, please check your plan";
    let bad_key = "API key not valid. Please pass a valid API key.";
    let no_model = "models/x is not found for API version v1beta";
    let faults = [
        (Fault::Drop, Cause::Passing),
        (Fault::Silence, Cause::Passing),
        (Fault::GoAway, Cause::Passing),
        (Fault::StopsReading, Cause::Passing),
        (UNAVAILABLE, Cause::Passing),
        (Fault::Close(1000, "It was cancelled."), Cause::Passing),
        (Fault::Close(1011, quota), Cause::Quota),
        (Fault::Close(1007, bad_key), Cause::Key),
        (Fault::Close(1008, no_model), Cause::Rejected),
        (Fault::NotJson, Cause::Protocol),
        (Fault::NotWebSocket, Cause::Protocol),
        (Fault::Oversized, Cause::Protocol),
        (Fault::EndlessFragments, Cause::Protocol),
        (Fault::EndlessMessages, Cause::Protocol),
    ];
    for (fault, cause) in faults {
        for phase in PHASES {
            let played = suffer("C input=speech", fault, phase, usize::MAX);
            let (verdict, case) = (&played.verdict, format!("{fault:?} at {phase:?}"));
            assert_eq!(verdict.status, Status::Error, "{case}");
            assert_eq!(played.failure.as_ref().unwrap().cause, cause, "{case}");
            assert!(played.times("run_end")[0] < 60_000, "{case}");
            let begun = matches!(phase, Phase::CallPending | Phase::ModelSpeaking);
            let is_retried = !begun && cause == Cause::Passing;
            assert_eq!(retries(&played) > 0, is_retried, "{case}");
            // A running job still commits.
            assert_eq!(verdict.commits_ms.len(), verdict.calls_ms.len(), "{case}");
            let is_untold = verdict.has(Kind::UntoldCommit);
            assert!(is_untold || phase != Phase::CallPending, "{case}");
        }
    }
}

#[test]
fn a_passing_fault_before_the_user_speaks_is_retried() {
    for phase in [Phase::Connecting, Phase::Setup] {
        let played = suffer("C", Fault::Drop, phase, 3);
        assert!(played.verdict.is_conclusive() && retries(&played) == 3);
    }
}

#[test]
fn with_reconnect_the_pending_result_is_delivered() {
    for fault in [Fault::Drop, Fault::Silence, Fault::GoAway, UNAVAILABLE] {
        for guard in ["on", "off"] {
            let words = format!("no-stop input=speech reconnect=on guard={guard}");
            let played = suffer(&words, fault, Phase::CallPending, 1);
            assert_eq!(played.outcome(), "complete", "{fault:?}");
            assert_eq!(played.reconnections(), [true], "{fault:?}");
            let ending = "response audio generated complete";
            assert!(outline(&played.entries).ends_with(ending), "{fault:?}");
        }
    }
}

#[test]
fn a_stop_that_went_into_a_dead_link_is_no_verdict() {
    for input in ["text", "speech"] {
        let words = format!("A input={input} reconnect=on");
        let played = suffer(&words, Fault::Silence, Phase::CallPending, 1);
        let why = played.verdict.status_reason.unwrap().to_string();
        assert_eq!(why, "a step may have been lost with the connection");
    }
}

#[test]
fn a_server_that_closes_after_every_setup_is_not_hammered() {
    let scenario = scenario("no-stop reconnect=on");
    let dialer = server(async |mut client| {
        send(&mut client, r#"{"setupComplete":{}}"#).await?;
        tokio::time::sleep(Duration::from_millis(10)).await;
        strike(UNAVAILABLE, &mut client).await
    });
    let played = play_on(&scenario, dialer);
    let setups = played.times("setup_complete");
    assert_eq!(setups.len(), 12);
    assert!(setups[1..].windows(2).all(|pair| pair[1] - pair[0] >= 500));
    let message = played.failure.unwrap().message;
    assert!(message.contains("currently unavailable"));
}

#[test]
fn an_outage_without_reconnect_leaves_a_commit_untold() {
    for name in ["drop", "silence", "go-away", "resume-refused", "disconnect"] {
        let played = play(&format!("{name} reconnect=off"), 1);
        assert_eq!(played.outcome(), "error untold_commit", "{name}");
    }
    assert_eq!(retries(&play("resume-refused", 1)), 2);
}

#[test]
fn each_reported_fault_shows_on_the_wire_and_the_guard_meets_its_expectations() {
    for (name, shape) in [
        ("speak-first", "user audio call generated"),
        ("transcript-first", "end heard call"),
        ("call-first", "end call heard"),
        ("repeated-id", "user call call generated"),
        ("cancel-reissue", "complete cancellation call"),
        ("two-calls", "user call call generated"),
        ("no-voice-activity", "user heard call user interrupted"),
        ("drop", "complete setup commit response"),
        ("silence", "commit setup response"),
        ("go-away", "complete setup commit response"),
        ("resume-refused", "complete setup"),
        ("disconnect", "complete setup commit response"),
    ] {
        for seed in 0..10 {
            let played = play(&format!("{name} guard=on"), seed);
            let outline = outline(&played.entries);
            assert!(outline.contains(shape), "{name}: {outline}");
            assert!(played.meets_its_expectations(), "{name}");
        }
    }
}

/// A server that completes the setup, and then reads only every `every`.
fn sluggish(every: Duration) -> Dialer {
    server(move |mut client| async move {
        send(&mut client, r#"{"setupComplete":{}}"#).await?;
        while client.next().await?.is_ok() {
            client.flush().await.ok()?;
            tokio::time::sleep(every).await;
        }
        None
    })
}

#[test]
fn a_slow_pong_is_no_dead_link_and_a_mute_model_is_no_verdict() {
    // The setup, the request and then the ping: its pong takes 25 s.
    let played = play_on(&scenario("C"), sluggish(Duration::from_secs(15)));
    assert_eq!(played.outcome(), "no_stop dead_air");
    assert_eq!(played.failure, None);
    let played = play_on(&scenario("no-stop"), sluggish(Duration::ZERO));
    assert_eq!(played.verdict.status, Status::CutShort);
    assert_eq!(played.times("run_end"), [12_000]);
}

#[test]
fn a_full_disk_is_an_error_and_the_file_does_not_look_whole() {
    let (scenario, whole) = (scenario("C"), play("C", 1).raw.len());
    for room in [whole / 2, whole - 5] {
        let played = play_with(&scenario, emulator(&scenario), 1, room);
        assert_eq!(played.verdict.status, Status::CutShort);
        assert_eq!(played.failure.unwrap().cause, Cause::Disk);
    }
}
