//! The timeline's event for each message.

use crate::audio::MODEL_RATE;
use crate::conversation::{Ledger, Response, Scheduling, ServerMessage};
use crate::named::upper_snake;
use crate::timeline::Event;

/// `None` for what is worth no line.
pub(super) fn of_message(message: &ServerMessage, ledger: &Ledger) -> Option<Event> {
    Some(match message {
        ServerMessage::SetupComplete => Event::SetupComplete,
        ServerMessage::Resumption(handle) => Event::SessionResumptionUpdate {
            resumable: Some(handle.is_some()),
        },
        ServerMessage::Activity { kind, audio_offset } => Event::VoiceActivity {
            voice_activity_type: kind.to_string(),
            audio_offset: audio_offset.clone(),
        },
        ServerMessage::InputTranscript(text) => Event::InputTranscript { text: text.clone() },
        ServerMessage::Audio(pcm) => Event::AudioChunk {
            bytes: pcm.bytes() as u64,
            rate: (pcm.rate != MODEL_RATE).then_some(pcm.rate),
        },
        ServerMessage::Transcript(text) => Event::ModelTranscript { text: text.clone() },
        ServerMessage::Call(call) | ServerMessage::CallPart(call) => Event::ToolCallReceived {
            call_id: call.id.clone(),
            name: call.name.clone(),
            args: call.args.clone(),
            first: ledger.len() == 0,
        },
        ServerMessage::Cancellation(ids) => Event::ToolCallCancellation { ids: ids.clone() },
        ServerMessage::Interrupted => Event::Interrupted,
        ServerMessage::GenerationComplete => Event::GenerationComplete,
        ServerMessage::TurnComplete { more, reason } => Event::TurnComplete {
            more: *more,
            reason: reason.clone(),
        },
        ServerMessage::Thought(text) => Event::ModelThought { text: text.clone() },
        ServerMessage::Usage(usage) => Event::UsageMetadata {
            total_token_count: Some(usage.total),
            prompt_token_count: Some(usage.prompt),
            response_token_count: Some(usage.response),
            details: usage.details.clone(),
        },
        ServerMessage::GoAway { time_left } => Event::GoAway {
            time_left: time_left.clone(),
        },
        ServerMessage::Unknown(fields) => Event::ServerMessage {
            fields: fields.clone(),
        },
        ServerMessage::TurnBegan => Event::TurnBegan,
        ServerMessage::Preamble | ServerMessage::CallBegan(_) => return None,
        ServerMessage::CutCall(call) => Event::ToolCallCut {
            call_id: call.id.clone(),
            name: call.name.clone(),
            arguments: call.arguments.clone(),
        },
        ServerMessage::Accepted(id) => Event::ToolResponseAccepted {
            call_id: id.clone(),
        },
        ServerMessage::Truncated { audio_ms } => Event::Truncated {
            audio_ms: *audio_ms,
        },
        ServerMessage::Error { code, message } => Event::ServerError {
            code: code.clone(),
            message: message.clone(),
        },
    })
}

/// Spelled as in the published recordings.
pub(super) fn of_response(response: &Response, ledger: &Ledger) -> Event {
    let (scheduling, place) = response.schedule();
    let scheduling = match scheduling {
        Scheduling::None => scheduling.to_string(),
        _ => upper_snake(scheduling),
    };
    Event::ToolResponseSent {
        call_id: response.id.clone(),
        name: Some(response.name.clone()),
        call_was_cancelled_by_server: ledger.was_cancelled(&response.id),
        scheduling: Some(scheduling),
        scheduling_in: Some(place.to_string()),
        response: response.body.clone().into(),
        will_continue: response.will_continue,
    }
}
