//! A run against a loopback server that refuses each setup.

use std::net::TcpListener;
use std::sync::mpsc::sync_channel;

use tokio_tungstenite::tungstenite::{self, protocol::CloseFrame};

use super::folder::{Folder, Manifest};
use super::plan::Plan;
use super::rig::{Destination, Progress, Rig};
use super::run::Run;
use crate::clock::{ClockKind, ms};
use crate::conversation::Provider;
use crate::provider::endpoint::Endpoint;
use crate::provider::route::Route;
use crate::timeline::start::Target;

const QUOTA: &str = "You exceeded your current quota, please check your plan and billing details";
const NO_CREDIT: &str = "Your prepayment credits are depleted. Please manage your billing";
const OTHER: &str = "Thinking level must be specified";

/// Closes one connection with each of `reasons`.
fn refusing(reasons: &'static [&str]) -> Route {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for (&reason, stream) in reasons.iter().zip(listener.incoming()) {
            let mut socket = tungstenite::accept(stream.unwrap()).unwrap();
            socket.read().unwrap();
            let frame = CloseFrame {
                code: 1011.into(),
                reason: reason.into(),
            };
            socket.close(Some(frame)).unwrap();
            while socket.read().is_ok() {}
        }
    });
    Route {
        provider: Provider::Gemini,
        endpoint: Endpoint::loopback(port),
        login: None,
        project: None,
    }
}

/// What a run of two sessions reports, then the timelines that it leaves.
fn story(reasons: &'static [&str]) -> Vec<String> {
    let run = Run {
        plan: Plan::new(&["C".into()], Vec::new(), Vec::new(), 2, 1, &mut Vec::new()).unwrap(),
        rig: Rig {
            destination: Destination::Network {
                target: Target::Endpoint,
                routes: vec![refusing(reasons)],
            },
            clock: ClockKind::Real,
            quota_wait: ms(3),
            ..crate::tests::rig()
        },
        parallel: 1,
        replay_flags: Vec::new(),
        show_steps: false,
    };
    let out = tempfile::tempdir().unwrap();
    let folder = Folder::create(out.path(), &Manifest::new(Vec::new(), ().into())).unwrap();
    let (sender, progress) = sync_channel(16);
    let (_interrupter, interrupt) = tokio::sync::watch::channel(false);
    run.execute(&folder, sender, interrupt).unwrap();

    let mut story = Vec::new();
    for item in progress {
        match item {
            Progress::Waiting { session, wait } => story.push(format!("{session} waits {wait:?}")),
            Progress::Done { session, failure } => {
                story.push(format!("{session} {}", failure.unwrap().cause))
            }
            _ => {}
        }
    }
    for file in [".unfinished/C-1.jsonl.1", "C-1.jsonl", "C-2.jsonl"] {
        if folder.path.join(file).exists() {
            story.push(file.to_owned());
        }
    }
    story
}

#[test]
fn a_quota_is_waited_out_once_and_then_stops_the_run() {
    assert_eq!(
        story(&[QUOTA, QUOTA]),
        [
            "C-1 waits 3ms",
            "C-1 quota",
            ".unfinished/C-1.jsonl.1",
            "C-1.jsonl"
        ]
    );
}

#[test]
fn a_run_goes_on_when_the_quota_has_lifted() {
    assert_eq!(
        story(&[QUOTA, OTHER, OTHER])[..3],
        ["C-1 waits 3ms", "C-1 rejected", "C-2 rejected"]
    );
}

#[test]
fn depleted_credit_stops_the_run_at_once() {
    assert_eq!(story(&[NO_CREDIT]), ["C-1 quota", "C-1.jsonl"]);
}
