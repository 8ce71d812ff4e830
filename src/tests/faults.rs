//! The fault matrix: each fault, at each phase, ends one session in bounded time and says why.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use tokio::io::AsyncWriteExt;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;

use super::{PROFILES, Played, emulator, outline, play, play_on, scenario};
use crate::check::Status;
use crate::conversation::failure::{Cause, Failure};
use crate::finding::Kind;
use crate::net::link::{self, Socket};
use crate::provider::Wire;
use crate::provider::connect::Dialer;
use crate::scenario::Scenario;
use crate::timeline::Event;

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

const PHASES: [Phase; 4] = [
    Phase::Connecting,
    Phase::Setup,
    Phase::CallPending,
    Phase::ModelSpeaking,
];

async fn strike(fault: Fault, client: &mut Socket) -> Option<()> {
    let close = |code: u16, reason: &str| {
        Message::Close(Some(CloseFrame {
            code: code.into(),
            reason: reason.into(),
        }))
    };
    match fault {
        Fault::Drop => return None,
        Fault::Silence => {}
        Fault::GoAway => {
            client
                .send(Message::binary(r#"{"goAway":{"timeLeft":"0s"}}"#))
                .await
                .ok()?;
            client
                .send(close(
                    1008,
                    "failed to close the connection after receiving a GoAway signal",
                ))
                .await
                .ok()?;
        }
        Fault::Close(code, reason) => client.send(close(code, reason)).await.ok()?,
        Fault::NotJson => client
            .send(Message::binary("{\"serverContent\":"))
            .await
            .ok()?,
        Fault::NotWebSocket => client.get_mut().write_all(&[0xFF; 64]).await.ok()?,
        Fault::Oversized => client
            .get_mut()
            .write_all(&[0x82, 127, 0, 0, 1, 0, 0, 0, 0, 0])
            .await
            .ok()?,
        Fault::EndlessFragments => {
            for opcode in std::iter::once(2).chain(std::iter::repeat(0)) {
                client
                    .get_mut()
                    .write_all(&[&[opcode, 126, 0xFF, 0xFF][..], &[b' '; 0xFFFF]].concat())
                    .await
                    .ok()?;
            }
        }
        Fault::EndlessMessages => loop {
            client
                .send(Message::binary(format!(
                    r#"{{"more":"{}"}}"#,
                    "x".repeat(50_000)
                )))
                .await
                .ok()?;
        },
        Fault::StopsReading => loop {
            client.send(Message::binary("{}")).await.ok()?;
            tokio::time::sleep(Duration::from_secs(1)).await;
        },
    }
    std::future::pending().await
}

/// The emulator, behind a relay that strikes the first `times` connections at `phase`.
fn saboteur(scenario: &Scenario, fault: Fault, phase: Phase, times: usize) -> Dialer {
    let (upstream, count) = (
        emulator(scenario, PROFILES[0], 1),
        Arc::new(AtomicUsize::new(0)),
    );
    Dialer::new(move |_| {
        let (upstream, spared) = (
            upstream.dial(&Wire::default()),
            count.fetch_add(1, Ordering::Relaxed) >= times,
        );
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
    play_on(
        &scenario,
        saboteur(&scenario, fault, phase, times),
        1,
        usize::MAX,
    )
}

fn retries(played: &Played) -> usize {
    played
        .times(|event| matches!(event, Event::ConnectRetry { .. }))
        .len()
}

#[test]
fn every_fault_at_every_phase_ends_the_session_with_its_cause() {
    let faults = [
        (Fault::Drop, Cause::Passing),
        (Fault::Silence, Cause::Passing),
        (Fault::GoAway, Cause::Passing),
        (Fault::StopsReading, Cause::Passing),
        (
            Fault::Close(1011, "Internal error encountered."),
            Cause::Passing,
        ),
        (
            Fault::Close(1000, "The operation was cancelled."),
            Cause::Passing,
        ),
        (
            Fault::Close(
                1011,
                "You exceeded your current quota, please check your plan",
            ),
            Cause::Quota,
        ),
        (
            Fault::Close(1007, "API key not valid. Please pass a valid API key."),
            Cause::Key,
        ),
        (
            Fault::Close(1008, "models/x is not found for API version v1beta"),
            Cause::Rejected,
        ),
        (Fault::NotJson, Cause::Protocol),
        (Fault::NotWebSocket, Cause::Protocol),
        (Fault::Oversized, Cause::Protocol),
        (Fault::EndlessFragments, Cause::Protocol),
        (Fault::EndlessMessages, Cause::Protocol),
    ];
    for (fault, cause) in faults {
        for phase in PHASES {
            let played = suffer("C input=speech", fault, phase, usize::MAX);
            let (verdict, case) = (&played.judged.verdict, format!("{fault:?} at {phase:?}"));
            assert_eq!(
                (
                    verdict.status,
                    played.failure.as_ref().map(|failure| failure.cause)
                ),
                (Status::Error, Some(cause)),
                "{case}"
            );
            let last = played.entries.last().unwrap();
            assert!(
                matches!(last.event, Event::RunEnd { .. }) && last.at < 60_000,
                "{case}: ended at {}",
                last.at
            );
            let begun = matches!(phase, Phase::CallPending | Phase::ModelSpeaking);
            assert_eq!(
                retries(&played) > 0,
                !begun && cause == Cause::Passing,
                "{case}"
            );
            assert_eq!(
                verdict.commits_ms.len(),
                verdict.calls_ms.len(),
                "{case}: a running job still commits"
            );
            assert!(
                phase != Phase::CallPending || verdict.has(Kind::UntoldCommit),
                "{case}"
            );
        }
    }
}

#[test]
fn a_passing_fault_before_the_user_speaks_is_retried() {
    for phase in [Phase::Connecting, Phase::Setup] {
        let played = suffer("C", Fault::Drop, phase, 3);
        assert_eq!(
            (played.judged.verdict.status, retries(&played)),
            (Status::Complete, 3)
        );
    }
}

#[test]
fn with_reconnect_the_pending_result_is_delivered() {
    for fault in [
        Fault::Drop,
        Fault::Silence,
        Fault::GoAway,
        Fault::Close(1011, "The service is currently unavailable."),
    ] {
        for guard in ["on", "off"] {
            let played = suffer(
                &format!("no-stop input=speech reconnect=on guard={guard}"),
                fault,
                Phase::CallPending,
                1,
            );
            assert_eq!(
                (played.judged.verdict.status, played.findings().as_str()),
                (Status::Complete, ""),
                "{fault:?}"
            );
            assert_eq!(
                played
                    .times(|event| *event == Event::Reconnected { resumed: true })
                    .len(),
                1,
                "{fault:?}"
            );
            assert!(
                outline(&played.entries).ends_with("response audio generated complete"),
                "{fault:?}"
            );
        }
    }
}

#[test]
fn a_stop_that_went_into_a_dead_link_is_no_verdict() {
    for input in ["text", "speech"] {
        let played = suffer(
            &format!("A input={input} reconnect=on"),
            Fault::Silence,
            Phase::CallPending,
            1,
        );
        let why = played.judged.verdict.status_reason.unwrap();
        assert_eq!(
            why.to_string(),
            "a step may have been lost with the connection"
        );
    }
}

#[test]
fn a_server_that_closes_after_every_setup_is_not_hammered() {
    let scenario = scenario("no-stop reconnect=on");
    let dialer = Dialer::new(|_| {
        Box::pin(async {
            let (ours, mut client) = link::pipe().await;
            tokio::spawn(async move {
                client
                    .send(Message::text(r#"{"setupComplete":{}}"#))
                    .await
                    .ok()?;
                tokio::time::sleep(Duration::from_millis(10)).await;
                strike(
                    Fault::Close(1011, "The service is currently unavailable."),
                    &mut client,
                )
                .await
            });
            Ok(ours)
        })
    });
    let played = play_on(&scenario, dialer, 1, usize::MAX);
    let setups = played.times(|event| *event == Event::SetupComplete);
    assert!(
        setups.len() == 12 && setups[1..].windows(2).all(|pair| pair[1] - pair[0] >= 500),
        "{setups:?}"
    );
    assert!(
        played
            .failure
            .unwrap()
            .message
            .contains("currently unavailable")
    );
}

#[test]
fn an_outage_without_reconnect_leaves_a_commit_untold() {
    for name in ["drop", "silence", "go-away", "resume-refused", "disconnect"] {
        let played = play(&scenario(&format!("{name} reconnect=off")), PROFILES[0], 1);
        assert_eq!(
            (played.judged.verdict.status, played.findings().as_str()),
            (Status::Error, "untold_commit"),
            "{name}"
        );
    }
    assert_eq!(
        retries(&play(&scenario("resume-refused"), PROFILES[0], 1)),
        2
    );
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
            let played = play(&scenario(&format!("{name} guard=on")), PROFILES[0], seed);
            assert!(
                outline(&played.entries).contains(shape),
                "{name}: {}",
                outline(&played.entries)
            );
            assert_eq!(
                (
                    played.judged.verdict.status,
                    played.judged.verdict.failed_expectations
                ),
                (Status::Complete, Some(Vec::new())),
                "{name}"
            );
        }
    }
}

/// A server that completes the setup, and then reads only every `every`.
fn sluggish(every: Duration) -> Dialer {
    Dialer::new(move |_| {
        Box::pin(async move {
            let (ours, mut client) = link::pipe().await;
            tokio::spawn(async move {
                client
                    .send(Message::text(r#"{"setupComplete":{}}"#))
                    .await
                    .ok()?;
                while client.next().await?.is_ok() {
                    client.flush().await.ok()?;
                    tokio::time::sleep(every).await;
                }
                Some(())
            });
            Ok(ours)
        })
    })
}

#[test]
fn a_slow_pong_is_no_dead_link_and_a_mute_model_is_no_verdict() {
    // The setup, the request and then the ping: its pong takes 25 s.
    let played = play_on(
        &scenario("C"),
        sluggish(Duration::from_secs(15)),
        1,
        usize::MAX,
    );
    assert_eq!(
        (
            played.findings().as_str(),
            played.judged.verdict.status,
            &played.failure
        ),
        ("dead_air", Status::NoStop, &None)
    );
    let played = play_on(
        &scenario("no-stop"),
        sluggish(Duration::ZERO),
        1,
        usize::MAX,
    );
    assert_eq!(
        (
            played.judged.verdict.status,
            played.entries.last().unwrap().at
        ),
        (Status::CutShort, 12_000)
    );
}

#[test]
fn a_full_disk_is_an_error_and_the_file_does_not_look_whole() {
    let scenario = scenario("C");
    let whole = play(&scenario, PROFILES[0], 1).judged.raw.len();
    for room in [whole / 2, whole - 5] {
        let played = play_on(&scenario, emulator(&scenario, PROFILES[0], 1), 1, room);
        assert_eq!(
            (played.judged.verdict.status, played.failure.unwrap().cause),
            (Status::CutShort, Cause::Disk)
        );
    }
}
