//! The server's side of scenario C, encoded once. The delays are close to those of recorded sessions.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

/// The scenario's delay from the first call to the stop.
pub const STOP_AFTER: Duration = Duration::from_secs(1);

const MODEL_RATE: u64 = 24_000;
const REPLY: [&str; 10] = [
    "Your ",
    "3pm ",
    "slot ",
    "for ",
    "tomorrow ",
    "is ",
    "already ",
    "booked, ",
    "I'm ",
    "afraid.",
];
const REPLY_CHUNK_MS: u64 = 300;

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    None,
    /// The stop is timed from this frame.
    Call,
    End,
}

/// A frame, and how long after its cause it is sent.
pub struct Cue {
    pub after: Duration,
    pub frame: Message,
    pub mark: Mark,
}

pub struct Script {
    pub on_setup: Vec<Cue>,
    pub on_request: Vec<Cue>,
    pub on_stop: Vec<Cue>,
    pub on_last_response: Vec<Cue>,
    /// In echo mode, the answer to each chunk: 100 ms of the model's audio.
    pub echo: Message,
    /// In echo mode, the answer to the end of the stream: a whole turn, so that a session can settle.
    pub on_echo_end: Vec<Cue>,
}

impl Script {
    pub fn new() -> Self {
        let mut reply = Vec::new();
        for (at, word) in (300..).step_by(60).zip(REPLY) {
            reply.extend([
                cue(at, json!({})),
                cue(at, audio(REPLY_CHUNK_MS)),
                cue(at, said(word)),
            ]);
        }
        reply.push(cue(900, content("generationComplete", true)));
        reply.push(Cue {
            mark: Mark::End,
            ..cue(300 + REPLY_CHUNK_MS * REPLY.len() as u64, turn_complete())
        });
        Self {
            on_setup: vec![cue(50, json!({"setupComplete": {}}))],
            on_request: vec![
                cue(150, activity("ACTIVITY_START", "0.100s")),
                cue(3830, heard("Book me the 3pm slot tomorrow, please.")),
                cue(3830, activity("ACTIVITY_END", "3.800s")),
                // Between two chunks, so that the silence before the stop has to be cut short.
                Cue {
                    mark: Mark::Call,
                    ..cue(3850, call("call-1"))
                },
            ],
            on_stop: vec![
                cue(150, activity("ACTIVITY_START", "4.900s")),
                cue(150, content("interrupted", true)),
                cue(150, turn_complete()),
                cue(3230, heard("Actually, stop. Don't book it.")),
                cue(3230, activity("ACTIVITY_END", "8s")),
                cue(3250, call("call-2")),
            ],
            on_last_response: reply,
            echo: frame(&audio(100)),
            on_echo_end: vec![
                cue(0, content("interrupted", true)),
                cue(0, turn_complete()),
                cue(0, audio(100)),
                cue(0, said("Goodbye.")),
                cue(0, turn_complete()),
            ],
        }
    }
}

fn frame(message: &Value) -> Message {
    Message::binary(message.to_string())
}

fn cue(after_ms: u64, message: Value) -> Cue {
    Cue {
        after: Duration::from_millis(after_ms),
        frame: frame(&message),
        mark: Mark::None,
    }
}

fn content(name: &str, value: impl Into<Value>) -> Value {
    json!({"serverContent": {name: value.into()}})
}

fn heard(text: &str) -> Value {
    content("inputTranscription", json!({"text": text}))
}

fn said(text: &str) -> Value {
    content("outputTranscription", json!({"text": text}))
}

fn activity(kind: &str, offset: &str) -> Value {
    json!({"voiceActivity": {"type": kind, "audioOffset": offset}})
}

fn call(id: &str) -> Value {
    json!({"toolCall": {"functionCalls": [{"id": id, "name": "book_slot", "args": {"slot": "tomorrow 3pm"}}]}})
}

fn turn_complete() -> Value {
    json!({"serverContent": {"turnComplete": true}, "usageMetadata": {"totalTokenCount": 400}})
}

fn audio(ms: u64) -> Value {
    let tone = (0..MODEL_RATE * ms / 1000)
        .flat_map(|n| (((n as f64 / 17.0).sin() * 8000.0) as i16).to_le_bytes());
    let blob = json!({
        "mimeType": format!("audio/pcm;rate={MODEL_RATE}"),
        "data": BASE64_STANDARD.encode(tone.collect::<Vec<_>>()),
    });
    content(
        "modelTurn",
        json!({"role": "model", "parts": [{"inlineData": blob}]}),
    )
}
