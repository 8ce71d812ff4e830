//! What a server sends: read by sessions, written by the emulator.

use serde_json::{Value, json};

use super::blob;
use super::fields::{Fields, Malformed, without_nulls};
use crate::audio::MODEL_RATE;
use crate::conversation::{Activity, Call, Pcm, Provider, ServerMessage, Usage};

/// The messages of one frame, causes before effects.
pub(crate) fn decode(frame: &[u8]) -> Result<Vec<ServerMessage>, Malformed> {
    let mut top = Fields::parse(frame)?;
    let mut messages = Vec::new();
    messages.extend(top.within("setupComplete", |_| Ok(ServerMessage::SetupComplete))?);
    messages.extend(top.within("sessionResumptionUpdate", read_resumption)?);
    messages.extend(top.within("voiceActivity", read_activity)?.flatten());
    messages.extend(top.within("toolCallCancellation", read_cancellation)?);
    let ending = top.within("serverContent", |content| {
        read_content(content, &mut messages)?;
        read_ending(content)
    })?;
    // A call belongs to the turn that its frame ends.
    messages.extend(top.within("toolCall", read_calls)?.unwrap_or_default());
    messages.extend(ending.unwrap_or_default());
    messages.extend(top.within("usageMetadata", read_usage)?);
    messages.extend(top.within("goAway", read_go_away)?);
    messages.extend(top.rest().map(ServerMessage::Unknown));
    Ok(messages)
}

fn read_resumption(update: &mut Fields) -> Result<ServerMessage, Malformed> {
    let handle = update.string("newHandle")?;
    let resumable = update.flag("resumable")?;
    let usable = handle.filter(|handle| resumable && !handle.is_empty());
    Ok(ServerMessage::Resumption(usable))
}

fn read_activity(activity: &mut Fields) -> Result<Option<ServerMessage>, Malformed> {
    for name in ["type", "voiceActivityType"] {
        if let Some(kind) = activity.choice(name, Activity::ALL) {
            let audio_offset = activity.string("audioOffset")?;
            return Ok(Some(ServerMessage::Activity { kind, audio_offset }));
        }
    }
    Ok(None)
}

fn read_cancellation(cancellation: &mut Fields) -> Result<ServerMessage, Malformed> {
    let ids = cancellation.list("ids")?;
    let ids = ids.iter().filter_map(Value::as_str).map(String::from);
    Ok(ServerMessage::Cancellation(ids.collect()))
}

fn read_content(content: &mut Fields, messages: &mut Vec<ServerMessage>) -> Result<(), Malformed> {
    if let Some(text) = content.within("inputTranscription", read_text)?.flatten() {
        messages.push(ServerMessage::InputTranscript(text));
    }
    content.within("modelTurn", |turn| {
        turn.skip("role");
        turn.each("parts", |part| read_part(part, messages))
    })?;
    if let Some(text) = content.within("outputTranscription", read_text)?.flatten() {
        messages.push(ServerMessage::Transcript(text));
    }
    if content.flag("interrupted")? {
        messages.push(ServerMessage::Interrupted);
    }
    Ok(())
}

fn read_part(part: &mut Fields, messages: &mut Vec<ServerMessage>) -> Result<(), Malformed> {
    if let Some(pcm) = part.within("inlineData", read_audio)?.flatten() {
        messages.push(ServerMessage::Audio(pcm));
    }
    if let Some(call) = part.within("functionCall", read_call)? {
        messages.push(ServerMessage::CallPart(call));
    }
    let text = read_text(part)?;
    if part.flag("thought")? {
        messages.push(ServerMessage::Thought(text.unwrap_or_default()));
    } else if let Some(text) = text {
        messages.push(ServerMessage::Transcript(text));
    }
    Ok(())
}

fn read_text(fields: &mut Fields) -> Result<Option<String>, Malformed> {
    fields.string("text")
}

fn read_audio(blob: &mut Fields) -> Result<Option<Pcm>, Malformed> {
    blob::read(blob, MODEL_RATE)
}

/// What ends the generation or the turn.
fn read_ending(content: &mut Fields) -> Result<Vec<ServerMessage>, Malformed> {
    let status = content.peek("interactionStatus");
    let more = status == "IN_PROGRESS";
    let idle = status == "IDLE";
    let mut ending = Vec::new();
    if content.flag("generationComplete")? {
        ending.push(ServerMessage::GenerationComplete);
    }
    if content.flag("turnComplete")? || idle {
        let reason = content.string("turnCompleteReason")?;
        ending.push(ServerMessage::TurnComplete { more, reason });
    }
    Ok(ending)
}

fn read_calls(fields: &mut Fields) -> Result<Vec<ServerMessage>, Malformed> {
    let calls = fields.each("functionCalls", read_call)?;
    Ok(calls.into_iter().map(ServerMessage::Call).collect())
}

fn read_call(call: &mut Fields) -> Result<Call, Malformed> {
    Ok(Call {
        id: call.string("id")?.unwrap_or_default(),
        name: call.string("name")?.unwrap_or_default(),
        args: call.data("args")?,
    })
}

fn read_usage(usage: &mut Fields) -> Result<ServerMessage, Malformed> {
    let prompt = usage.number("promptTokenCount")?.unwrap_or(0);
    let total = usage.number("totalTokenCount")?.unwrap_or(0);
    // The same count goes by either name.
    let response = usage.number("responseTokenCount")?.unwrap_or(0);
    let candidates = usage.number("candidatesTokenCount")?.unwrap_or(0);
    Ok(ServerMessage::Usage(Usage {
        prompt,
        response: response.max(candidates),
        total,
        details: std::mem::take(usage).rest(),
    }))
}

fn read_go_away(away: &mut Fields) -> Result<ServerMessage, Malformed> {
    let time_left = away.string("timeLeft")?;
    Ok(ServerMessage::GoAway { time_left })
}

/// One frame that says all of `messages`.
pub(crate) fn encode(messages: &[ServerMessage], provider: Provider) -> Vec<u8> {
    // Most frames are audio, perhaps with its words, which is spared the way through `Value`.
    let speech = |pcm, words: &str| {
        let before = r#"{"serverContent":{"modelTurn":{"role":"model","parts":[{"inlineData":"#;
        blob::encode(before, pcm, &["}]}", words, "}}"].concat()).into_bytes()
    };
    match messages {
        [ServerMessage::Audio(pcm)] => return speech(pcm, ""),
        [ServerMessage::Audio(pcm), ServerMessage::Transcript(text)] => {
            return speech(
                pcm,
                &format!(r#","outputTranscription":{}"#, json!({"text": text})),
            );
        }
        _ => {}
    }
    let mut frame = json!({});
    for message in messages {
        add_message(&mut frame, message, provider);
    }
    frame.to_string().into_bytes()
}

fn add_message(frame: &mut Value, message: &ServerMessage, provider: Provider) {
    match message {
        ServerMessage::SetupComplete => frame["setupComplete"] = json!({}),
        ServerMessage::Resumption(handle) => {
            let update = json!({"newHandle": handle, "resumable": handle.is_some()});
            frame["sessionResumptionUpdate"] = without_nulls(update);
        }
        ServerMessage::Activity { kind, audio_offset } => {
            let activity = json!({"type": kind, "audioOffset": audio_offset});
            frame["voiceActivity"] = without_nulls(activity);
        }
        ServerMessage::InputTranscript(text) => {
            frame["serverContent"]["inputTranscription"] = json!({"text": text});
        }
        ServerMessage::Audio(pcm) => {
            let blob = json!({"mimeType": Pcm::mime_type(pcm.rate), "data": pcm.base64});
            add_part(frame, json!({"inlineData": blob}));
        }
        ServerMessage::Transcript(text) => {
            frame["serverContent"]["outputTranscription"] = json!({"text": text});
        }
        ServerMessage::Call(call) => {
            append(&mut frame["toolCall"]["functionCalls"], encode_call(call))
        }
        ServerMessage::CallPart(call) => {
            add_part(frame, json!({"functionCall": encode_call(call)}))
        }
        ServerMessage::Cancellation(ids) => frame["toolCallCancellation"] = json!({"ids": ids}),
        ServerMessage::Interrupted => frame["serverContent"]["interrupted"] = true.into(),
        ServerMessage::GenerationComplete => {
            frame["serverContent"]["generationComplete"] = true.into()
        }
        ServerMessage::TurnComplete { .. } => frame["serverContent"]["turnComplete"] = true.into(),
        ServerMessage::Usage(usage) => {
            let response_count = match provider {
                Provider::Vertex => "candidatesTokenCount",
                _ => "responseTokenCount",
            };
            frame["usageMetadata"] = json!({
                "promptTokenCount": usage.prompt,
                response_count: usage.response,
                "totalTokenCount": usage.total,
            });
        }
        ServerMessage::GoAway { time_left } => {
            frame["goAway"] = without_nulls(json!({"timeLeft": time_left}))
        }
        // The emulator sends no other under Gemini's rules.
        _ => {}
    }
}

fn encode_call(call: &Call) -> Value {
    json!({"id": call.id, "name": call.name, "args": call.args})
}

fn add_part(frame: &mut Value, part: Value) {
    let turn = &mut frame["serverContent"]["modelTurn"];
    turn["role"] = "model".into();
    append(&mut turn["parts"], part);
}

fn append(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = Value::Array(vec![item]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_may_say_nothing() {
        assert_eq!(decode(b"{}").unwrap(), []);
        assert_eq!(decode(br#"{"serverContent":{}}"#).unwrap(), []);
    }

    #[test]
    fn a_frame_may_say_several_things_and_keeps_what_we_do_not_know() {
        let frame = json!({
            "usageMetadata": {"totalTokenCount": 7},
            "serverContent": {
                "turnComplete": true,
                "outputTranscription": {"text": "Hi", "finished": true},
            },
            "voiceActivity": {"type": "ACTIVITY_SOMEDAY"},
            "novelty": [1],
        });
        let usage = Usage {
            total: 7,
            ..Usage::default()
        };
        let unknown = json!({
            "novelty": [1],
            "voiceActivity": {"type": "ACTIVITY_SOMEDAY"},
            "serverContent": {"outputTranscription": {"finished": true}},
        });
        assert_eq!(
            decode(frame.to_string().as_bytes()).unwrap(),
            [
                ServerMessage::Transcript("Hi".into()),
                ServerMessage::TurnComplete {
                    more: false,
                    reason: None
                },
                ServerMessage::Usage(usage),
                ServerMessage::Unknown(unknown),
            ]
        );
    }
}
