//! The session object: the whole of it, and the updates that a client makes.

use serde_json::{Value, json};

use super::format::RATE;
use super::rejection::Rejection;
use super::text;
use crate::clock::Span;
use crate::conversation::{Declaration, Modality, Provider, Setup, Vad};

const TRANSCRIBER: &str = "gpt-live-transcribe";
const FIELDS: &str = "type object id model output_modalities instructions tools tool_choice audio \
    max_output_tokens tracing truncation prompt include reasoning parallel_tool_calls expires_at";
const LASTS_SECONDS: i64 = 3600;

/// What our own apps ask for.
pub(super) fn update(setup: &Setup) -> Value {
    let declare = |tool: &Declaration| {
        let mut fields =
            json!({"type": "function", "name": tool.name, "description": tool.description});
        if !tool.parameters.is_null() {
            fields["parameters"] = tool.parameters.clone();
        }
        fields
    };
    let mut detection = json!({"type": "server_vad", "interrupt_response": !setup.no_interruption});
    for (name, span) in [
        ("silence_duration_ms", setup.vad.silence),
        ("prefix_padding_ms", setup.vad.prefix),
    ] {
        if let Some(span) = span {
            detection[name] = span.0.into();
        }
    }
    let mut session = json!({
        "type": "realtime",
        "instructions": setup.prompt,
        "output_modalities": [setup.modality],
        "audio": {
            "input": {"format": pcm(), "turn_detection": detection},
            "output": {"format": pcm()},
        },
        "tools": setup.tools.iter().map(declare).collect::<Vec<_>>(),
    });
    if setup.input_transcript {
        session["audio"]["input"]["transcription"] = json!({"model": TRANSCRIBER});
    }
    if let Some(level) = setup.thinking_level {
        session["reasoning"] = json!({"effort": level});
    }
    session
}

fn pcm() -> Value {
    json!({"type": "audio/pcm", "rate": RATE})
}

fn detection(kind: &str) -> Value {
    let mut fields = match kind {
        "semantic_vad" => json!({"type": kind, "eagerness": "auto"}),
        _ => json!({
            "type": "server_vad",
            "threshold": 0.5,
            "prefix_padding_ms": 300,
            "silence_duration_ms": usual_silence().0,
            "idle_timeout_ms": null,
        }),
    };
    fields["create_response"] = true.into();
    fields["interrupt_response"] = true.into();
    fields
}

fn usual_silence() -> Span {
    Span(Provider::OpenAi.rules().usual_silence.as_millis() as u64)
}

#[derive(Default)]
pub(super) struct Session(pub(super) Value);

impl Session {
    pub(super) fn new(model: &str) -> Self {
        Self(json!({
            "type": "realtime",
            "object": "realtime.session",
            "id": "sess_emulated",
            "model": model,
            "output_modalities": ["audio"],
            "instructions": "",
            "tools": [],
            "tool_choice": "auto",
            "max_output_tokens": "inf",
            "tracing": null,
            "truncation": "auto",
            "prompt": null,
            "expires_at": jiff::Timestamp::now().as_second() + LASTS_SECONDS,
            "audio": {
                "input": {
                    "format": pcm(),
                    "transcription": null,
                    "noise_reduction": null,
                    "turn_detection": detection("server_vad"),
                },
                "output": {"format": pcm(), "voice": "marin", "speed": 1.0},
            },
            "include": null,
        }))
    }

    /// Takes in a part of the session, or else none of it.
    pub(super) fn merge(&mut self, update: &Value) -> Result<(), Rejection> {
        check(update)?;
        for (name, value) in update.as_object().into_iter().flatten() {
            if !matches!(name.as_str(), "audio" | "model") {
                self.0[name] = value.clone();
            }
        }
        for direction in ["input", "output"] {
            for (name, value) in update["audio"][direction].as_object().into_iter().flatten() {
                self.0["audio"][direction][name] = with_defaults(name, value);
            }
        }
        Ok(())
    }

    pub(super) fn replies_in_text(&self) -> bool {
        self.0["output_modalities"][0] == "text"
    }

    pub(super) fn detects_speech(&self) -> bool {
        self.0["audio"]["input"]["turn_detection"].is_object()
    }

    pub(super) fn setup(&self) -> Setup {
        let input = &self.0["audio"]["input"];
        let detection = &input["turn_detection"];
        let declare = |tool: &Value| Declaration {
            name: text(&tool["name"]).into(),
            description: text(&tool["description"]).into(),
            parameters: tool["parameters"].clone(),
            ..Declaration::default()
        };
        let tools = self.0["tools"].as_array().into_iter().flatten();
        // The emulator knows only whole lines, and a shorter silence would part them at their commas.
        let silence = detection["silence_duration_ms"].as_u64().map(Span);
        Setup {
            model: text(&self.0["model"]).into(),
            modality: if self.replies_in_text() {
                Modality::Text
            } else {
                Modality::Audio
            },
            prompt: text(&self.0["instructions"]).into(),
            tools: tools
                .filter(|tool| tool["name"].is_string())
                .map(declare)
                .collect(),
            input_transcript: input["transcription"].is_object(),
            output_transcript: true,
            vad: Vad {
                silence: silence.map(|given| given.clamp(usual_silence(), Span(60_000))),
                ..Vad::default()
            },
            manual_activity: !self.detects_speech(),
            no_interruption: detection["interrupt_response"] != true,
            no_reply_to_speech: detection["create_response"] != true,
            ..Setup::default()
        }
    }
}

/// A table that is given takes the place of the old one, with defaults for what it leaves out.
fn with_defaults(name: &str, value: &Value) -> Value {
    let mut whole = match (name, text(&value["type"])) {
        _ if !value.is_object() => return value.clone(),
        ("turn_detection", kind) => detection(kind),
        ("format", "audio/pcm" | "") => pcm(),
        _ => json!({}),
    };
    for (field, given) in value.as_object().into_iter().flatten() {
        if !given.is_null() {
            whole[field] = given.clone();
        }
    }
    whole
}

fn check(update: &Value) -> Result<(), Rejection> {
    let fields = update.as_object().ok_or(Rejection::Missing("session"))?;
    if !fields.contains_key("type") {
        return Err(Rejection::Missing("session.type"));
    }
    if let Some(name) = fields.keys().find(|name| !crate::text::among(name, FIELDS)) {
        return Err(Rejection::Unknown(format!("session.{name}")));
    }
    let modalities = &update["output_modalities"];
    if modalities.as_array().is_some_and(|all| all.len() != 1) {
        let wanted = "Supported combinations are: ['text'] and ['audio'].";
        return Err(Rejection::invalid(
            "session.output_modalities",
            modalities,
            wanted,
        ));
    }
    for (direction, param) in [
        ("input", "session.audio.input.format.rate"),
        ("output", "session.audio.output.format.rate"),
    ] {
        let format = &update["audio"][direction]["format"];
        if format["type"] == "audio/pcm" && !format["rate"].is_null() && format["rate"] != RATE {
            return Err(Rejection::invalid(
                param,
                &format["rate"],
                "Value must be 24000.",
            ));
        }
    }
    Ok(())
}
