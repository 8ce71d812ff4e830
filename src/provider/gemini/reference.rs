//! Our client against real traffic of other Live models, which is not part of this repository.
//! `STOPTEST_REFERENCE` names the folder that holds it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use super::{client, server};
use crate::conversation::ServerMessage;

/// The fields that become messages of their own.
const READ: &[&str] = &[
    "/sessionResumptionUpdate/newHandle",
    "/sessionResumptionUpdate/resumable",
    "/serverContent/generationComplete",
    "/serverContent/turnComplete",
    "/serverContent/inputTranscription/text",
    "/serverContent/outputTranscription/text",
    "/serverContent/modelTurn/role",
    "/serverContent/modelTurn/parts/text",
    "/serverContent/modelTurn/parts/thought",
    "/serverContent/modelTurn/parts/inlineData",
    "/toolCall/functionCalls",
    "/usageMetadata/promptTokenCount",
    "/usageMetadata/responseTokenCount",
    "/usageMetadata/candidatesTokenCount",
    "/usageMetadata/totalTokenCount",
];
/// When empty, these hold nothing that could be lost.
const ENVELOPES: &[&str] = &[
    "",
    "/setupComplete",
    "/serverContent",
    "/serverContent/outputTranscription",
];

/// Adds each value in `value` that holds no other, with its path.
fn add_leaves(value: &Value, path: &str, leaves: &mut BTreeSet<(String, String)>) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (name, field) in fields {
                add_leaves(field, &format!("{path}/{name}"), leaves);
            }
        }
        Value::Array(items) => {
            for item in items {
                add_leaves(item, path, leaves);
            }
        }
        _ => {
            leaves.insert((path.to_owned(), value.to_string()));
        }
    }
}

/// The recordings give only the length of their audio.
fn restore_audio(value: &mut Value) {
    match value {
        Value::Object(fields) if fields.contains_key("bytes") => *value = "AAA=".into(),
        Value::Object(fields) => fields.values_mut().for_each(restore_audio),
        Value::Array(items) => items.iter_mut().for_each(restore_audio),
        _ => {}
    }
}

fn assert_nothing_is_lost(frame: &Value, messages: &[ServerMessage]) {
    let mut kept = BTreeSet::new();
    for message in messages {
        match message {
            ServerMessage::Unknown(fields) => add_leaves(fields, "", &mut kept),
            ServerMessage::Usage(usage) => {
                if let Some(details) = &usage.details {
                    add_leaves(details, "/usageMetadata", &mut kept);
                }
            }
            _ => {}
        }
    }
    let mut unread = BTreeSet::new();
    add_leaves(frame, "", &mut unread);
    unread.retain(|(path, _)| {
        !ENVELOPES.contains(&path.as_str()) && !READ.iter().any(|read| path.starts_with(read))
    });
    assert_eq!(kept, unread, "{frame}");
}

fn assert_one_message_for_each_field(frame: &Value, messages: &[ServerMessage]) {
    let text = frame.to_string();
    let in_frame = |field: &str| text.matches(field).count();
    let read = |is_it: fn(&ServerMessage) -> bool| {
        messages.iter().filter(|message| is_it(message)).count()
    };
    let thoughts = in_frame("\"thought\":true");
    assert_eq!(
        read(|message| matches!(message, ServerMessage::Thought(_))),
        thoughts
    );
    assert_eq!(
        read(|message| matches!(
            message,
            ServerMessage::Transcript(_) | ServerMessage::InputTranscript(_)
        )),
        in_frame("\"text\":") - thoughts
    );
    assert_eq!(
        read(|message| matches!(message, ServerMessage::Audio(_))),
        in_frame("\"inlineData\":")
    );
    assert_eq!(
        read(|message| matches!(message, ServerMessage::Call(_))),
        in_frame("\"name\":")
    );
    assert_eq!(
        read(|message| matches!(message, ServerMessage::TurnComplete { .. })),
        in_frame("\"turnComplete\":")
    );
}

#[test]
#[ignore = "needs the recorded traffic"]
fn reference_traffic_is_read_and_nothing_unknown_is_lost() {
    let root = std::env::var("STOPTEST_REFERENCE").expect("STOPTEST_REFERENCE is not set");
    let mut recordings = 0;
    for entry in PathBuf::from(root)
        .join("traffic/gemini")
        .read_dir()
        .unwrap()
    {
        let file = entry.unwrap().path();
        if file.extension().is_none_or(|ending| ending != "jsonl") {
            continue;
        }
        recordings += 1;
        for line in std::fs::read_to_string(file).unwrap().lines() {
            let mut line: Value = serde_json::from_str(line).unwrap();
            restore_audio(&mut line);
            let frame = &line["event"];
            let bytes = frame.to_string().into_bytes();
            if line["direction"] == "sent" {
                let read = client::decode(&bytes).unwrap();
                assert_eq!((read.messages.len(), read.unknown), (1, None), "{frame}");
            } else {
                let messages = server::decode(&bytes).unwrap();
                assert_nothing_is_lost(frame, &messages);
                assert_one_message_for_each_field(frame, &messages);
            }
        }
    }
    assert_eq!(recordings, 7);
}
