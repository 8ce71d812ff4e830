//! Our two ends against real traffic, which is not part of this repository. `STOPTEST_REFERENCE`
//! names the folder that holds it.

use std::path::Path;

use serde_json::Value;

use super::{Client, Server, text};
use crate::conversation::ServerMessage;
use crate::net::link::Frame;
use crate::tests::openai::tool_round;
use crate::tests::{reference, reference_files};

/// The lines of a file, with some audio put back where it was cut out.
fn lines(file: &Path) -> Vec<Value> {
    let mut lines = Vec::new();
    for line in std::fs::read_to_string(file).unwrap().lines() {
        let mut line: Value = serde_json::from_str(line).unwrap();
        for pointer in ["/event/delta", "/event/audio", "/frame/audio"] {
            if let Some(cut) = line.pointer_mut(pointer).filter(|field| field.is_object()) {
                *cut = "AAAAAAAA".into();
            }
        }
        lines.push(line);
    }
    lines
}

fn events(file: &Path, direction: &str) -> Vec<Value> {
    let mut lines = lines(file);
    lines.retain(|line| line["direction"] == direction);
    Vec::from_iter(lines.iter_mut().map(|line| line["event"].take()))
}

#[test]
#[ignore = "needs the recorded traffic"]
fn reference_openai_traffic_is_read_with_every_call_word_and_turn() {
    let files = reference_files("traffic/openai");
    assert!(files.len() >= 11);
    for file in files {
        let events = events(&file, "received");
        let mut client = Client::default();
        let read = |event: &Value| client.receive(event.to_string().as_bytes()).unwrap();
        let (mut calls, mut words, mut turns) = (Vec::new(), String::new(), 0);
        for message in events.iter().flat_map(read) {
            match message {
                ServerMessage::Call(call) => calls.push((call.id, Value::from(call.args))),
                ServerMessage::Transcript(piece) => words += &piece,
                ServerMessage::TurnComplete { .. } => turns += 1,
                ServerMessage::Unknown(fields) => {
                    assert!(fields["rate_limits"].is_array(), "{fields}")
                }
                _ => {}
            }
        }
        // What the server itself sums up, in events that we take none of this from.
        let done = Vec::from_iter(events.iter().filter(|it| it["type"] == "response.done"));
        let outputs = done.iter().map(|it| it["response"]["output"].as_array());
        let items = outputs.flat_map(Option::unwrap);
        let mut expected = Vec::new();
        for item in items {
            if item["type"] == "function_call" {
                let args: Value = serde_json::from_str(text(&item["arguments"])).unwrap();
                expected.push((text(&item["call_id"]).to_owned(), args));
            } else if item["status"] == "completed" {
                let part = &item["content"][0];
                let said = part["text"].as_str().unwrap_or(text(&part["transcript"]));
                assert!(words.contains(said), "{file:?}: {said}");
            }
        }
        assert_eq!((calls, turns), (expected, done.len()), "{file:?}");
    }
}

#[test]
#[ignore = "needs the SDKs' recorded frames"]
fn reference_openai_sdk_frames_are_all_understood() {
    let lines = lines(&reference("protocol/openai-sdk-frames.jsonl"));
    let frames: Vec<_> = lines.iter().filter_map(|line| line.get("frame")).collect();
    assert!(frames.len() >= 10);
    for frame in frames {
        let mut reader = super::Reader::new("model");
        assert_eq!(reader.read(frame).err(), None, "{frame}");
    }
}

#[test]
#[ignore = "needs the recorded traffic"]
fn reference_the_emulator_refuses_the_item_that_openai_did_in_its_words() {
    let file = reference("traffic/openai/history-refused-item.jsonl");
    let mut server = Server::new("model");
    server.send(&[ServerMessage::SetupComplete]);
    for event in events(&file, "sent") {
        server.receive(&Frame::text(event.to_string()));
    }
    let frames = server.take_frames().into_iter();
    let ours = frames.map(|frame| serde_json::from_slice(frame.bytes()).unwrap());
    let errors =
        |all: Vec<Value>| Vec::from_iter(all.iter().filter_map(|it| it.get("error").cloned()));
    assert_eq!(errors(ours.collect()), errors(events(&file, "received")));
    assert_eq!(errors(events(&file, "received")).len(), 1);
}

/// The kinds of event, and of item. Pieces are left out, and so is what runs on its own schedule.
fn order(events: &[Value]) -> Vec<String> {
    let is_in_order = |event: &&Value| {
        let kind = text(&event["type"]);
        !kind.ends_with(".delta")
            && !kind.contains("transcription")
            && !kind.starts_with("rate_limits")
    };
    let name = |event: &Value| format!("{} {}", text(&event["type"]), text(&event["item"]["type"]));
    events.iter().filter(is_in_order).map(name).collect()
}

#[test]
#[ignore = "needs the recorded traffic"]
fn reference_the_emulators_tool_round_has_the_recorded_order() {
    for (file, profile, settings) in [
        ("tool-typed-2.1", "gpt-realtime-2.1", "modality=text"),
        ("tool-typed", "gpt-realtime", "modality=text"),
        ("tool-typed-gateway", "gpt-realtime", "modality=text"),
        ("tool-spoken-azure", "gpt-realtime", "input=speech"),
    ] {
        let file = reference(&format!("traffic/openai/{file}.jsonl"));
        let ours = order(&tool_round(profile, settings));
        assert_eq!(ours, order(&events(&file, "received")), "{file:?}");
    }
}
