//! The server's side of a socket that only transcribes. No recording shows one, so all of it is assumed.

use serde_json::{Value, json};

use super::text;
use crate::net::link::Frame;

#[derive(Default)]
pub(crate) struct Transcriber {
    /// It says nothing of speech that it was never sent.
    has_audio: bool,
    lines: usize,
}

impl Transcriber {
    pub(crate) fn greeting() -> Frame {
        let session = json!({"type": "transcription", "object": "realtime.transcription_session"});
        event("session.created", json!({"session": session}))
    }

    pub(crate) fn answer(&mut self, frame: &Frame) -> Option<Frame> {
        let given: Value = serde_json::from_slice(frame.bytes()).ok()?;
        let kind = text(&given["type"]);
        self.has_audio |= kind == "input_audio_buffer.append";
        let updated = || event(&format!("{kind}d"), json!({"session": given["session"]}));
        kind.ends_with("session.update").then(updated)
    }

    pub(crate) fn speech_began(&mut self) -> Vec<Frame> {
        self.lines += 1;
        self.about_the_line([(
            "input_audio_buffer.speech_started",
            json!({"audio_start_ms": 0}),
        )])
    }

    pub(crate) fn speech_ended(&self, words: &str) -> Vec<Frame> {
        let usage = json!({"type": "duration", "seconds": 0});
        self.about_the_line([
            (
                "input_audio_buffer.speech_stopped",
                json!({"audio_end_ms": 0}),
            ),
            ("input_audio_buffer.committed", json!({})),
            (
                "conversation.item.input_audio_transcription.delta",
                json!({"content_index": 0, "delta": words}),
            ),
            (
                "conversation.item.input_audio_transcription.completed",
                json!({"content_index": 0, "transcript": words, "usage": usage}),
            ),
        ])
    }

    fn about_the_line<const N: usize>(&self, events: [(&str, Value); N]) -> Vec<Frame> {
        let frame = |(kind, mut fields): (&str, Value)| {
            fields["item_id"] = format!("item_line{}", self.lines).into();
            event(kind, fields)
        };
        events
            .into_iter()
            .filter(|_| self.has_audio)
            .map(frame)
            .collect()
    }
}

fn event(kind: &str, mut fields: Value) -> Frame {
    fields["type"] = kind.into();
    fields["event_id"] = "event_emulated".into();
    Frame::text(fields.to_string())
}
