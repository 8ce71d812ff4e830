//! OpenAI's Responses, by HTTP or on a socket.

use std::collections::HashMap;

use super::completions;
use serde_json::{Value, json};

use super::wire::{
    EVENTS, Head, JSON, Out, Vendor, Wire, arguments, call, declaration, halves, invalid, list,
    parse, required_text, text, words_in,
};
use crate::conversation::Call;
use crate::conversation::parts::{Asked, Chat, Flaw, Item, Part, Told, body_of};
use crate::net::link::Frame;

pub(super) static VENDOR: Vendor = Vendor {
    part: Part::Mind,
    open,
    error,
};

const MOST_AT_ONCE: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Socket,
    Events,
    Whole,
}

struct Responses {
    way: Way,
    requests: u64,
    open: HashMap<String, Open>,
}

/// A response that is being written.
struct Open {
    way: Way,
    response: Value,
    /// Pipecat discards an abandoned response by this.
    stream_id: Value,
    sequence: u64,
    output: Vec<Value>,
    said: String,
}

fn open(head: &Head) -> Result<Box<dyn Wire>, Flaw> {
    let way = if head.is_a_socket {
        Way::Socket
    } else {
        Way::Whole
    };
    Ok(Box::new(Responses {
        way,
        requests: 0,
        open: HashMap::new(),
    }))
}

fn error(status: u16, message: &str) -> Value {
    let mut body = completions::error(status, message);
    (body["type"], body["status"]) = ("error".into(), status.into());
    body
}

fn read_item(item: &Value) -> Option<Item> {
    let words = words_in(&item["content"]);
    Some(match (text(&item["type"]), text(&item["role"])) {
        ("function_call", _) => {
            Item::Call(call(&item["call_id"], &item["name"], &item["arguments"]))
        }
        ("function_call_output", _) => Item::Result {
            id: text(&item["call_id"]).into(),
            body: body_of(&words_in(&item["output"])),
        },
        (_, "system" | "developer") => Item::System(words),
        (_, "user") => Item::User(words),
        (_, "assistant") => Item::Said(words),
        _ => return None,
    })
}

fn read_chat(request: &Value) -> Result<Chat, Flaw> {
    let previous = request["previous_response_id"].as_str().map(String::from);
    let prompt = request["instructions"]
        .as_str()
        .filter(|_| previous.is_none());
    let mut items = Vec::from_iter(prompt.map(|it| Item::System(it.into())));
    items.extend(request["input"].as_str().map(|it| Item::User(it.into())));
    items.extend(list(&request["input"]).iter().filter_map(read_item));
    Ok(Chat {
        model: required_text(request, "model")?.into(),
        previous,
        items,
        tools: list(&request["tools"])
            .iter()
            .filter_map(|it| declaration(it, &it["parameters"]))
            .collect(),
        must_speak: request["tool_choice"] == "none",
        results_may_trail: true,
    })
}

impl Open {
    fn send(&mut self, kind: &str, mut event: Value, out: &mut Out) {
        (event["type"], event["sequence_number"]) =
            (format!("response.{kind}").into(), self.sequence.into());
        self.sequence += 1;
        if !self.stream_id.is_null() {
            event["stream_id"] = self.stream_id.clone();
        }
        match self.way {
            Way::Socket => out.json(event),
            Way::Events => out.event(event),
            Way::Whole => {}
        }
    }

    /// An event about the item that is being written.
    fn send_part(&mut self, kind: &str, mut event: Value, out: &mut Out) {
        (event["item_id"], event["output_index"]) =
            (self.item_id().into(), self.output.len().into());
        self.send(kind, event, out);
    }

    fn item_id(&self) -> String {
        format!("item_{}_{}", self.output.len(), text(&self.response["id"]))
    }

    fn message(&self, status: &str, content: Value) -> Value {
        json!({"type": "message", "id": self.item_id(), "role": "assistant", "status": status, "content": content})
    }

    fn call(&self, made: &Call, status: &str, arguments: &str) -> Value {
        json!({"type": "function_call", "id": self.item_id(), "call_id": made.id, "name": made.name, "arguments": arguments, "status": status})
    }

    fn end_item(&mut self, item: Value, out: &mut Out) {
        self.send_part("output_item.done", json!({"item": item}), out);
        self.output.push(item);
    }

    fn say(&mut self, words: &str, out: &mut Out) {
        if self.said.is_empty() {
            self.send_part(
                "output_item.added",
                json!({"item": self.message("in_progress", json!([]))}),
                out,
            );
            self.send_part(
                "content_part.added",
                json!({"content_index": 0, "part": output_text("")}),
                out,
            );
        }
        self.said += words;
        self.send_part(
            "output_text.delta",
            json!({"content_index": 0, "delta": words, "logprobs": []}),
            out,
        );
    }

    fn end_words(&mut self, out: &mut Out) {
        let said = std::mem::take(&mut self.said);
        if !said.is_empty() {
            self.send_part(
                "output_text.done",
                json!({"content_index": 0, "text": said, "logprobs": []}),
                out,
            );
            self.end_item(self.message("completed", json!([output_text(&said)])), out);
        }
    }

    fn finish(mut self, out: &mut Out) {
        self.end_words(out);
        let mut response = self.response.clone();
        (response["status"], response["output"]) = ("completed".into(), json!(self.output));
        response["usage"] = json!({
            "input_tokens": 0, "output_tokens": 0, "total_tokens": 0,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0},
        });
        match self.way {
            Way::Whole => out.json(response),
            _ => self.send("completed", json!({"response": response}), out),
        }
    }
}

fn output_text(words: &str) -> Value {
    json!({"type": "output_text", "text": words, "annotations": []})
}

impl Wire for Responses {
    fn read(&mut self, frame: &Frame, out: &mut Out) -> Result<(), Flaw> {
        let request = parse(frame)?;
        match self.way {
            Way::Socket if required_text(&request, "type")? != "response.create" => return Ok(()),
            Way::Socket if self.open.len() == MOST_AT_ONCE => {
                return Err(invalid("Too many responses at once."));
            }
            Way::Whole if request["stream"] == true => self.way = Way::Events,
            _ => {}
        }
        let chat = read_chat(&request)?;
        let response = json!({
            "object": "response", "created_at": 0, "model": chat.model, "status": "in_progress", "output": [],
            "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        });
        self.requests += 1;
        let stream_id = request["stream_id"].clone();
        let open = Open {
            way: self.way,
            response,
            stream_id,
            sequence: 0,
            output: Vec::new(),
            said: String::new(),
        };
        self.open.insert(self.requests.to_string(), open);
        out.ask(&self.requests.to_string(), Asked::Think(chat.into()));
        Ok(())
    }

    fn write(&mut self, context: &str, told: Told, out: &mut Out) {
        let Some(mut open) = self.open.remove(context) else {
            return;
        };
        match told {
            Told::Begins(id) => {
                open.response["id"] = id.into();
                open.send("created", json!({"response": open.response}), out);
            }
            Told::Text(words) => open.say(&words, out),
            Told::CallBegan(made) => {
                open.end_words(out);
                open.send_part(
                    "output_item.added",
                    json!({"item": open.call(&made, "in_progress", "")}),
                    out,
                );
                open.send_part(
                    "function_call_arguments.delta",
                    json!({"delta": halves(&made).0}),
                    out,
                );
            }
            Told::Call(made) => {
                open.send_part(
                    "function_call_arguments.delta",
                    json!({"delta": halves(&made).1}),
                    out,
                );
                open.send_part(
                    "function_call_arguments.done",
                    json!({"name": made.name, "arguments": arguments(&made)}),
                    out,
                );
                open.end_item(open.call(&made, "completed", &arguments(&made)), out);
            }
            Told::Done => return open.finish(out),
            _ => {}
        }
        self.open.insert(context.into(), open);
    }

    fn content_type(&self) -> &'static str {
        if self.way == Way::Events {
            EVENTS
        } else {
            JSON
        }
    }
}
