//! What a server sends, as messages.

use serde_json::{Value, json};

use super::format::Format;
use super::reader::read_call;
use super::{close, text};
use crate::conversation::failure::Failure;
use crate::conversation::{Activity, CutCall, ServerMessage, Usage};

/// These only frame what other events say.
const FRAMING: &str = "session.created session.updated input_audio_buffer.committed \
    input_audio_buffer.cleared conversation.item.added conversation.item.done \
    conversation.item.retrieved conversation.item.deleted response.output_item.added \
    conversation.item.input_audio_transcription.delta response.output_item.done \
    response.content_part.added response.content_part.done response.output_audio.done \
    response.output_audio_transcript.done response.output_text.done \
    response.function_call_arguments.delta response.function_call_arguments.done";

pub(super) fn read(event: &Value, audio: Format) -> Result<Vec<ServerMessage>, Failure> {
    let item = &event["item"];
    let message = match text(&event["type"]) {
        "input_audio_buffer.speech_started" => activity(Activity::Start, &event["audio_start_ms"]),
        "input_audio_buffer.speech_stopped" => activity(Activity::End, &event["audio_end_ms"]),
        "conversation.item.input_audio_transcription.completed" => {
            ServerMessage::InputTranscript(text(&event["transcript"]).into())
        }
        "error" | "conversation.item.input_audio_transcription.failed" => error(&event["error"]),
        "conversation.item.added" if item["type"] == "function_call_output" => {
            ServerMessage::Accepted(text(&item["call_id"]).into())
        }
        "conversation.item.truncated" => ServerMessage::Truncated {
            audio_ms: event["audio_end_ms"].as_u64().unwrap_or(0),
        },
        "response.created" => ServerMessage::TurnBegan,
        "response.output_audio.delta" => match audio.read(text(&event["delta"])) {
            Some(pcm) => ServerMessage::Audio(pcm),
            None => return Ok(Vec::new()),
        },
        "response.output_audio_transcript.delta" | "response.output_text.delta" => {
            ServerMessage::Transcript(text(&event["delta"]).into())
        }
        // One response may hold two messages, with nothing between their words.
        "response.output_item.added" if item["type"] == "message" && event["output_index"] != 0 => {
            ServerMessage::Transcript(" ".into())
        }
        "response.output_item.done" if item["type"] == "function_call" => call(item),
        "response.done" => return ending(&event["response"]),
        "rate_limits.updated" => {
            ServerMessage::Unknown(json!({"rate_limits": event["rate_limits"]}))
        }
        kind if crate::text::among(kind, FRAMING) => return Ok(Vec::new()),
        _ => ServerMessage::Unknown(event.clone()),
    };
    Ok(vec![message])
}

fn activity(kind: Activity, offset_ms: &Value) -> ServerMessage {
    let audio_offset = offset_ms.as_f64().map(|ms| format!("{:.3}s", ms / 1000.0));
    ServerMessage::Activity { kind, audio_offset }
}

fn error(error: &Value) -> ServerMessage {
    ServerMessage::Error {
        code: error["code"]
            .as_str()
            .unwrap_or(text(&error["type"]))
            .into(),
        message: text(&error["message"]).into(),
    }
}

/// A call is real only once its item is completed.
fn call(item: &Value) -> ServerMessage {
    match read_call(item) {
        Ok(call) if item["status"] == "completed" => ServerMessage::Call(call),
        Ok(call) | Err(call) => ServerMessage::CutCall(CutCall {
            id: call.id,
            name: call.name,
            arguments: text(&item["arguments"]).into(),
        }),
    }
}

fn ending(response: &Value) -> Result<Vec<ServerMessage>, Failure> {
    let details = &response["status_details"];
    let mut messages = Vec::new();
    let mut reason = None;
    match text(&response["status"]) {
        "completed" => messages.push(ServerMessage::GenerationComplete),
        "cancelled" => messages.push(ServerMessage::Interrupted),
        "failed" => {
            close::check_failed_response(&details["error"])?;
            reason = Some(format!("failed: {}", text(&details["error"]["message"])));
        }
        status => reason = Some(format!("{status}: {}", text(&details["reason"]))),
    }
    messages.push(ServerMessage::TurnComplete {
        more: false,
        reason,
    });
    messages.extend(usage(&response["usage"]).map(ServerMessage::Usage));
    Ok(messages)
}

fn usage(usage: &Value) -> Option<Usage> {
    let mut details = usage.as_object()?.clone();
    let mut take = |name| {
        details
            .shift_remove(name)
            .and_then(|count| count.as_u64())
            .unwrap_or(0)
    };
    Some(Usage {
        prompt: take("input_tokens"),
        response: take("output_tokens"),
        total: take("total_tokens"),
        details: (!details.is_empty()).then(|| details.into()),
    })
}
