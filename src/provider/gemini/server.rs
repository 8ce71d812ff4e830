//! What a server sends: read by sessions, written by the emulator.

use serde_json::{Map, Value, json};

use super::blob;
use super::fields::{Fields, present};
use crate::audio::MODEL_RATE;
use crate::conversation::{Activity, Call, Pcm, ServerMessage, Usage};

impl Call {
    fn read(call: &mut Fields) -> Result<Self, String> {
        let (id, name) = (
            call.string("id")?.unwrap_or_default(),
            call.string("name")?.unwrap_or_default(),
        );
        Ok(Self {
            id,
            name,
            args: call.data("args")?,
        })
    }

    fn encode(&self) -> Value {
        json!({"id": self.id, "name": self.name, "args": self.args})
    }
}

/// The messages of one frame, causes before effects.
pub(crate) fn decode(frame: &[u8]) -> Result<Vec<ServerMessage>, String> {
    use ServerMessage as M;
    let mut top = Fields::parse(frame)?;
    let mut all = Vec::new();
    all.extend(top.within("setupComplete", |_| Ok(M::SetupComplete))?);
    all.extend(top.within("sessionResumptionUpdate", |update| {
        let (handle, resumable) = (update.string("newHandle")?, update.flag("resumable")?);
        Ok(M::Resumption(
            handle.filter(|handle| resumable && !handle.is_empty()),
        ))
    })?);
    let activity = top.within("voiceActivity", |activity| {
        let mut kind = |name| activity.choice(name, Activity::ALL);
        let Some(kind) = kind("type").or_else(|| kind("voiceActivityType")) else {
            return Ok(None);
        };
        Ok(Some(M::Activity {
            kind,
            audio_offset: activity.string("audioOffset")?,
        }))
    })?;
    all.extend(activity.flatten());
    let cancelled = top.within("toolCallCancellation", |cancellation| {
        cancellation.list("ids")
    })?;
    all.extend(cancelled.map(|ids| {
        M::Cancellation(
            ids.iter()
                .filter_map(Value::as_str)
                .map(String::from)
                .collect(),
        )
    }));
    let ending = top.within("serverContent", |content| read_content(content, &mut all))?;
    let calls = top.within("toolCall", |calls| calls.each("functionCalls", Call::read))?;
    all.extend(calls.into_iter().flatten().map(M::Call));
    all.extend(ending.into_iter().flatten());
    all.extend(top.within("usageMetadata", |usage| {
        let mut count = |name| usage.number(name).map(Option::unwrap_or_default);
        let (prompt, total) = (count("promptTokenCount")?, count("totalTokenCount")?);
        let response = count("responseTokenCount")?.max(count("candidatesTokenCount")?);
        Ok(M::Usage(Usage {
            prompt,
            response,
            total,
            details: std::mem::take(usage).rest(),
        }))
    })?);
    all.extend(top.within("goAway", |away| {
        Ok(M::GoAway {
            time_left: away.string("timeLeft")?,
        })
    })?);
    all.extend(top.rest().map(M::Unknown));
    Ok(all)
}

/// Adds the content to `all`, and returns what ends the turn, which belongs after any call.
fn read_content(
    content: &mut Fields,
    all: &mut Vec<ServerMessage>,
) -> Result<Vec<ServerMessage>, String> {
    use ServerMessage as M;
    let text = |transcript: &mut Fields| transcript.string("text");
    all.extend(
        content
            .within("inputTranscription", text)?
            .flatten()
            .map(M::InputTranscript),
    );
    content.within("modelTurn", |turn| {
        turn.skip("role");
        turn.each("parts", |part| {
            all.extend(
                part.within("inlineData", |blob| blob::read(blob, MODEL_RATE))?
                    .flatten()
                    .map(M::Audio),
            );
            all.extend(part.within("functionCall", Call::read)?.map(M::CallPart));
            // A thought is not said to the user. It stays among the unknown.
            if part.0.get("thought") != Some(&Value::Bool(true)) {
                all.extend(part.string("text")?.map(M::Transcript));
            }
            Ok(())
        })
    })?;
    all.extend(
        content
            .within("outputTranscription", text)?
            .flatten()
            .map(M::Transcript),
    );
    all.extend(content.flag("interrupted")?.then_some(M::Interrupted));
    let more = content
        .0
        .get("interactionStatus")
        .is_some_and(|status| status == "IN_PROGRESS");
    let idle = content
        .0
        .get("interactionStatus")
        .is_some_and(|status| status == "IDLE");
    let generated = content
        .flag("generationComplete")?
        .then_some(M::GenerationComplete);
    Ok(generated
        .into_iter()
        .chain((content.flag("turnComplete")? || idle).then_some(M::TurnComplete { more }))
        .collect())
}

/// One frame that says all of `messages`.
pub(crate) fn encode(messages: &[ServerMessage]) -> Vec<u8> {
    use ServerMessage as M;
    if let [M::Audio(pcm)] = messages {
        let parts = [
            r#"{"serverContent":{"modelTurn":{"role":"model","parts":[{"inlineData":"#,
            &blob::encode(pcm),
            "}]}}}",
        ];
        return parts.concat().into_bytes();
    }
    let mut frame = Value::Object(Map::new());
    let append = |list: &mut Value, item| match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    };
    let add_part = |frame: &mut Value, part| {
        frame["serverContent"]["modelTurn"]["role"] = "model".into();
        append(&mut frame["serverContent"]["modelTurn"]["parts"], part);
    };
    for message in messages {
        match message {
            M::SetupComplete => frame["setupComplete"] = json!({}),
            M::Resumption(handle) => {
                frame["sessionResumptionUpdate"] =
                    present(json!({"newHandle": handle, "resumable": handle.is_some()}));
            }
            M::Activity { kind, audio_offset } => {
                frame["voiceActivity"] =
                    present(json!({"type": kind, "audioOffset": audio_offset}));
            }
            M::InputTranscript(text) => {
                frame["serverContent"]["inputTranscription"] = json!({"text": text})
            }
            M::Audio(pcm) => {
                add_part(
                    &mut frame,
                    json!({"inlineData": {"mimeType": Pcm::mime_type(pcm.rate), "data": pcm.base64}}),
                );
            }
            M::Transcript(text) => {
                frame["serverContent"]["outputTranscription"] = json!({"text": text})
            }
            M::Call(call) => append(&mut frame["toolCall"]["functionCalls"], call.encode()),
            M::CallPart(call) => add_part(&mut frame, json!({"functionCall": call.encode()})),
            M::Cancellation(ids) => frame["toolCallCancellation"] = json!({"ids": ids}),
            M::Interrupted => frame["serverContent"]["interrupted"] = true.into(),
            M::GenerationComplete => frame["serverContent"]["generationComplete"] = true.into(),
            M::TurnComplete { .. } => frame["serverContent"]["turnComplete"] = true.into(),
            M::Usage(Usage {
                prompt,
                response,
                total,
                ..
            }) => {
                frame["usageMetadata"] = json!({"promptTokenCount": prompt, "responseTokenCount": response, "totalTokenCount": total});
            }
            M::GoAway { time_left } => frame["goAway"] = present(json!({"timeLeft": time_left})),
            M::Unknown(_) => {}
        }
    }
    frame.to_string().into_bytes()
}
