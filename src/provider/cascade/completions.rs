//! Chat completions, as OpenAI and the many like it serve them.

use serde_json::{Value, json};

use super::wire::{
    EVENTS, Head, JSON, Out, Vendor, Wire, arguments, call, declaration, halves, invalid, list,
    parse, required_list, required_text, text, words_in,
};
use crate::conversation::Call;
use crate::conversation::parts::{Asked, Chat, Flaw, Item, Part, Told, body_of};
use crate::net::link::Frame;

pub(super) static VENDOR: Vendor = Vendor {
    part: Part::Mind,
    open,
    error,
};

#[derive(Default)]
struct Completion {
    id: String,
    model: String,
    is_streamed: bool,
    wants_usage: bool,
    said: String,
    calls: Vec<Value>,
}

fn open(_: &Head) -> Result<Box<dyn Wire>, Flaw> {
    Ok(Box::<Completion>::default())
}

pub(super) fn error(status: u16, message: &str) -> Value {
    let kind = match status {
        429 => "rate_limit_exceeded",
        500.. => "server_error",
        _ => "invalid_request_error",
    };
    json!({"error": {"message": message, "type": kind, "param": null, "code": kind}})
}

fn read_message(message: &Value, items: &mut Vec<Item>) -> Result<(), Flaw> {
    let words = words_in(&message["content"]);
    items.push(match required_text(message, "role")? {
        "system" | "developer" => Item::System(words),
        "user" => Item::User(words),
        "assistant" => Item::Said(words),
        "tool" => Item::Result {
            id: required_text(message, "tool_call_id")?.into(),
            body: body_of(&words),
        },
        "function" => Item::ResultOf {
            tool: required_text(message, "name")?.into(),
            body: body_of(&words),
        },
        other => return Err(invalid(format!("`{other}` is no role."))),
    });
    for each in list(&message["tool_calls"]) {
        items.push(Item::Call(call(
            &each["id"],
            &each["function"]["name"],
            &each["function"]["arguments"],
        )));
    }
    Ok(())
}

impl Completion {
    fn envelope(&self, object: &str, choices: Value) -> Value {
        json!({"id": self.id, "object": object, "created": 0, "model": self.model, "choices": choices})
    }

    fn stream(&self, delta: Value, finish_reason: Option<&str>, out: &mut Out) {
        if self.is_streamed {
            let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
            out.data(self.envelope("chat.completion.chunk", choices));
        }
    }

    fn finish(&self, out: &mut Out) {
        let reason = if self.calls.is_empty() {
            "stop"
        } else {
            "tool_calls"
        };
        let with_usage = |mut body: Value| {
            body["usage"] = json!({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0});
            body
        };
        if self.is_streamed {
            self.stream(json!({}), Some(reason), out);
            if self.wants_usage {
                out.data(with_usage(
                    self.envelope("chat.completion.chunk", json!([])),
                ));
            }
            return out.data("[DONE]");
        }
        let mut message =
            json!({"role": "assistant", "content": Some(&self.said).filter(|it| !it.is_empty())});
        if !self.calls.is_empty() {
            message["tool_calls"] = json!(self.calls);
        }
        let choices = json!([{"index": 0, "message": message, "finish_reason": reason}]);
        out.json(with_usage(self.envelope("chat.completion", choices)));
    }
}

fn written(made: &Call, arguments: &str) -> Value {
    json!({"id": made.id, "type": "function", "function": {"name": made.name, "arguments": arguments}})
}

impl Wire for Completion {
    fn read(&mut self, frame: &Frame, out: &mut Out) -> Result<(), Flaw> {
        let request = parse(frame)?;
        self.model = text(&request["model"]).into();
        self.is_streamed = request["stream"] == true;
        self.wants_usage = request["stream_options"]["include_usage"] == true;
        let functions = list(&request["tools"]).iter().map(|tool| &tool["function"]);
        let mut chat = Chat {
            model: self.model.clone(),
            tools: functions
                .filter_map(|it| declaration(it, &it["parameters"]))
                .collect(),
            must_speak: request["tool_choice"] == "none",
            ..Chat::default()
        };
        for message in required_list(&request, "messages")? {
            read_message(message, &mut chat.items)?;
        }
        out.ask("", Asked::Think(chat.into()));
        Ok(())
    }

    fn write(&mut self, _: &str, told: Told, out: &mut Out) {
        let index = self.calls.len();
        match told {
            Told::Begins(id) => {
                self.id = id;
                self.stream(json!({"role": "assistant", "content": ""}), None, out);
            }
            Told::Text(words) => {
                self.said += &words;
                self.stream(json!({"content": words}), None, out);
            }
            Told::CallBegan(made) => {
                let mut first = written(&made, "");
                first["index"] = index.into();
                self.stream(json!({"tool_calls": [first]}), None, out);
                self.stream(json!({"tool_calls": [{"index": index, "function": {"arguments": halves(&made).0}}]}), None, out);
            }
            Told::Call(made) => {
                self.stream(json!({"tool_calls": [{"index": index, "function": {"arguments": halves(&made).1}}]}), None, out);
                self.calls.push(written(&made, &arguments(&made)));
            }
            Told::Done => self.finish(out),
            _ => {}
        }
    }

    fn content_type(&self) -> &'static str {
        if self.is_streamed { EVENTS } else { JSON }
    }
}
