//! What a client sends: read by the emulator and the relay.

use std::collections::HashMap;

use serde_json::Value;

use super::format::Format;
use super::rejection::Rejection;
use super::session::Session;
use super::text;
use crate::conversation::parts::body_of;
use crate::conversation::{Activity, Call, ClientMessage, Response};
use crate::language::key::Args;

const MOST_CALLS: usize = 10_000;

#[derive(Default)]
pub(crate) struct Reader {
    pub(super) session: Session,
    /// The tool of each call, by its id. An output does not name it.
    tools: HashMap<String, String>,
}

impl Reader {
    pub(crate) fn new(model: &str) -> Self {
        Self {
            session: Session::new(model),
            tools: HashMap::new(),
        }
    }

    pub(crate) fn saw_call(&mut self, id: &str, tool: &str) {
        if self.tools.len() < MOST_CALLS {
            self.tools.insert(id.to_owned(), tool.to_owned());
        }
    }

    pub(super) fn knows_call(&self, id: &str) -> bool {
        self.tools.contains_key(id)
    }

    /// The messages of a frame. One that the server will turn down has none.
    pub(crate) fn decode(&mut self, frame: &[u8]) -> Vec<ClientMessage> {
        let event = serde_json::from_slice(frame).unwrap_or_default();
        self.read(&event).unwrap_or_default()
    }

    pub(super) fn read(&mut self, event: &Value) -> Result<Vec<ClientMessage>, Rejection> {
        let message = match event["type"].as_str().ok_or(Rejection::Missing("type"))? {
            "session.update" => {
                self.session.merge(&event["session"])?;
                ClientMessage::Setup(Box::new(self.session.setup()))
            }
            "input_audio_buffer.append" => {
                let audio = event["audio"].as_str().ok_or(Rejection::Missing("audio"))?;
                let pcm = Format::of(&self.session.0, "input").read(audio);
                ClientMessage::Audio(pcm.ok_or(Rejection::Missing("audio"))?)
            }
            "input_audio_buffer.commit" if self.session.detects_speech() => ClientMessage::AudioEnd,
            "input_audio_buffer.commit" => ClientMessage::Activity(Activity::End),
            "conversation.item.create" => {
                return Ok(Vec::from_iter(self.read_item(&event["item"])?));
            }
            "response.create" => return Ok(read_request(&event["response"])),
            "response.cancel" => ClientMessage::CancelReply,
            "input_audio_buffer.clear"
            | "conversation.item.truncate"
            | "conversation.item.retrieve"
            | "conversation.item.delete" => return Ok(Vec::new()),
            _ => {
                let wanted = "It is no event of the Realtime API over a WebSocket.";
                return Err(Rejection::invalid("type", &event["type"], wanted));
            }
        };
        Ok(vec![message])
    }

    fn read_item(&mut self, item: &Value) -> Result<Option<ClientMessage>, Rejection> {
        let message = match item["type"]
            .as_str()
            .ok_or(Rejection::Missing("item.type"))?
        {
            "message" => read_message(item)?,
            "function_call" => {
                let call = read_call(item).unwrap_or_else(|call| call);
                self.saw_call(&call.id, &call.name);
                ClientMessage::Replay(Some(call))
            }
            "function_call_output" => {
                let id = item["call_id"]
                    .as_str()
                    .ok_or(Rejection::Missing("item.call_id"))?;
                let Some(output) = item["output"].as_str() else {
                    let wanted = "Expected a string.";
                    return Err(Rejection::invalid("item.output", &item["output"], wanted));
                };
                let tool = self.tools.get(id).map_or("unknown", String::as_str);
                ClientMessage::Responses(vec![Response::new(id, tool, body_of(output))])
            }
            _ => return Ok(None),
        };
        Ok(Some(message))
    }
}

/// A call, or as an error one whose arguments are no JSON object, without them.
pub(super) fn read_call(item: &Value) -> Result<Call, Call> {
    let call = |args| Call {
        id: text(&item["call_id"]).into(),
        name: text(&item["name"]).into(),
        args,
    };
    match text(&item["arguments"]).trim() {
        "" => Ok(call(Args::new())),
        arguments => serde_json::from_str(arguments)
            .map(call)
            .map_err(|_| call(Args::new())),
    }
}

fn read_message(item: &Value) -> Result<ClientMessage, Rejection> {
    let parts = item["content"]
        .as_array()
        .ok_or(Rejection::Missing("item.content"))?;
    let is_the_models = item["role"] == "assistant";
    let (prefix, wanted) = if is_the_models {
        ("output_", "Value must be 'output_text'.")
    } else {
        ("input_", "Value must be 'input_text'.")
    };
    let mut texts = Vec::new();
    for part in parts {
        if !text(&part["type"]).starts_with(prefix) {
            return Err(Rejection::invalid(
                "item.content[0].type",
                &part["type"],
                wanted,
            ));
        }
        texts.extend(part["text"].as_str().or(part["transcript"].as_str()));
    }
    if is_the_models {
        return Ok(ClientMessage::Replay(None));
    }
    Ok(ClientMessage::Content {
        text: texts.join("\n"),
        complete: false,
    })
}

/// A response outside the conversation is none of the user's business.
pub(super) fn is_out_of_band(request: &Value) -> bool {
    request["conversation"] == "none"
}

fn read_request(request: &Value) -> Vec<ClientMessage> {
    if is_out_of_band(request) {
        return Vec::new();
    }
    let instructions = request["instructions"]
        .as_str()
        .map(|text| ClientMessage::Content {
            text: text.to_owned(),
            complete: false,
        });
    instructions
        .into_iter()
        .chain([ClientMessage::Reply])
        .collect()
}
