//! Our client against real traffic of other Live models, which is not part of this repository.
//! `STOPTEST_REFERENCE` names the folder that holds it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{client, server};
use crate::conversation::ServerMessage;
use crate::tests::reference_files;
use crate::text::among;

/// The fields that become messages of their own.
const READ: &str = "/sessionResumptionUpdate/newHandle /sessionResumptionUpdate/resumable \
    /serverContent/generationComplete /serverContent/turnComplete /toolCall/functionCalls \
    /serverContent/inputTranscription/text /serverContent/outputTranscription/text \
    /serverContent/modelTurn/role /serverContent/modelTurn/parts/text \
    /serverContent/modelTurn/parts/thought /serverContent/modelTurn/parts/inlineData \
    /usageMetadata/promptTokenCount /usageMetadata/responseTokenCount \
    /usageMetadata/candidatesTokenCount /usageMetadata/totalTokenCount";
/// When empty, these hold nothing that could be lost.
const ENVELOPES: &str = "/setupComplete /serverContent /serverContent/outputTranscription";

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
        !path.is_empty()
            && !among(path, ENVELOPES)
            && !READ.split(' ').any(|read| path.starts_with(read))
    });
    assert_eq!(kept, unread, "{frame}");
}

fn assert_one_message_for_each_field(frame: &Value, messages: &[ServerMessage]) {
    let text = frame.to_string();
    let in_frame = |field: &str| text.matches(field).count();
    let mut read = [0; 5];
    for message in messages {
        match message {
            ServerMessage::Thought(_) => read[0] += 1,
            ServerMessage::Transcript(_) | ServerMessage::InputTranscript(_) => read[1] += 1,
            ServerMessage::Audio(_) => read[2] += 1,
            ServerMessage::Call(_) => read[3] += 1,
            ServerMessage::TurnComplete { .. } => read[4] += 1,
            _ => {}
        }
    }
    let [texts, audio, calls, ends] = ["text", "inlineData", "name", "turnComplete"]
        .map(|name| in_frame(&format!("\"{name}\":")));
    let thoughts = in_frame("\"thought\":true");
    assert_eq!(read, [thoughts, texts - thoughts, audio, calls, ends]);
}

#[test]
#[ignore = "needs the recorded traffic"]
fn reference_traffic_is_read_and_nothing_unknown_is_lost() {
    let files = reference_files("traffic/gemini");
    assert_eq!(files.len(), 7);
    for file in files {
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
}
