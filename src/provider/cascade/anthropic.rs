//! Anthropic's Messages.

use crate::language::key::Args;
use serde_json::{Value, json};

use super::wire::{
    EVENTS, Head, JSON, Out, Vendor, Wire, call, declaration, halves, invalid, list, parse,
    required_list, required_text, text, words_in,
};
use crate::conversation::parts::{Asked, Chat, Flaw, Item, Part, Told, body_of};
use crate::net::link::Frame;

pub(super) static VENDOR: Vendor = Vendor {
    part: Part::Mind,
    open,
    error,
};

#[derive(Default)]
struct Messages {
    is_streamed: bool,
    message: Value,
    /// Those that are whole.
    blocks: Vec<Value>,
    said: String,
}

fn open(_: &Head) -> Result<Box<dyn Wire>, Flaw> {
    Ok(Box::<Messages>::default())
}

fn error(status: u16, message: &str) -> Value {
    let kind = match status {
        429 => "rate_limit_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({"type": "error", "error": {"type": kind, "message": message}})
}

fn read_message(message: &Value, items: &mut Vec<Item>) -> Result<(), Flaw> {
    let spoken = match required_text(message, "role")? {
        "user" => Item::User,
        "assistant" => Item::Said,
        "system" => Item::System,
        other => return Err(invalid(format!("`{other}` is no role."))),
    };
    items.extend(message["content"].as_str().map(|it| spoken(it.into())));
    for block in list(&message["content"]) {
        items.push(match text(&block["type"]) {
            "text" => spoken(text(&block["text"]).into()),
            "tool_use" => Item::Call(call(&block["id"], &block["name"], &block["input"])),
            "tool_result" => Item::Result {
                id: text(&block["tool_use_id"]).into(),
                body: result_in(block),
            },
            _ => continue,
        });
    }
    Ok(())
}

fn result_in(block: &Value) -> Args {
    let words = words_in(&block["content"]);
    if block["is_error"] == true {
        Args::from_iter([("error".into(), words.into())])
    } else {
        body_of(&words)
    }
}

impl Messages {
    fn stream(&self, event: Value, out: &mut Out) {
        if self.is_streamed {
            out.event(event);
        }
    }

    fn begin_block(&self, block: Value, out: &mut Out) {
        self.stream(json!({"type": "content_block_start", "index": self.blocks.len(), "content_block": block}), out);
    }

    fn add_to_block(&self, delta: Value, out: &mut Out) {
        self.stream(
            json!({"type": "content_block_delta", "index": self.blocks.len(), "delta": delta}),
            out,
        );
    }

    fn end_block(&mut self, block: Value, out: &mut Out) {
        self.stream(
            json!({"type": "content_block_stop", "index": self.blocks.len()}),
            out,
        );
        self.blocks.push(block);
    }

    fn end_words(&mut self, out: &mut Out) {
        let said = std::mem::take(&mut self.said);
        if !said.is_empty() {
            self.end_block(json!({"type": "text", "text": said}), out);
        }
    }

    fn finish(&mut self, out: &mut Out) {
        self.end_words(out);
        let has_called = self.blocks.iter().any(|block| block["type"] == "tool_use");
        let reason = if has_called { "tool_use" } else { "end_turn" };
        if self.is_streamed {
            out.event(json!({"type": "message_delta", "delta": {"stop_reason": reason, "stop_sequence": null}, "usage": {"output_tokens": 0}}));
            return out.event(json!({"type": "message_stop"}));
        }
        (self.message["stop_reason"], self.message["content"]) =
            (reason.into(), json!(self.blocks));
        out.json(self.message.take());
    }
}

impl Wire for Messages {
    fn read(&mut self, frame: &Frame, out: &mut Out) -> Result<(), Flaw> {
        let request = parse(frame)?;
        self.is_streamed = request["stream"] == true;
        let mut chat = Chat {
            model: required_text(&request, "model")?.into(),
            items: vec![Item::System(words_in(&request["system"]))],
            tools: list(&request["tools"])
                .iter()
                .filter_map(|it| declaration(it, &it["input_schema"]))
                .collect(),
            must_speak: request["tool_choice"]["type"] == "none",
            ..Chat::default()
        };
        for message in required_list(&request, "messages")? {
            read_message(message, &mut chat.items)?;
        }
        self.message = json!({
            "type": "message", "role": "assistant", "model": chat.model, "content": [],
            "stop_reason": null, "stop_sequence": null, "usage": {"input_tokens": 0, "output_tokens": 0},
        });
        out.ask("", Asked::Think(chat.into()));
        Ok(())
    }

    fn write(&mut self, _: &str, told: Told, out: &mut Out) {
        match told {
            Told::Begins(id) => {
                self.message["id"] = id.into();
                self.stream(
                    json!({"type": "message_start", "message": self.message}),
                    out,
                );
            }
            Told::Text(words) => {
                if self.said.is_empty() {
                    self.begin_block(json!({"type": "text", "text": ""}), out);
                }
                self.said += &words;
                self.add_to_block(json!({"type": "text_delta", "text": words}), out);
            }
            Told::CallBegan(made) => {
                self.end_words(out);
                self.begin_block(
                    json!({"type": "tool_use", "id": made.id, "name": made.name, "input": {}}),
                    out,
                );
                self.add_to_block(
                    json!({"type": "input_json_delta", "partial_json": halves(&made).0}),
                    out,
                );
            }
            Told::Call(made) => {
                self.add_to_block(
                    json!({"type": "input_json_delta", "partial_json": halves(&made).1}),
                    out,
                );
                self.end_block(json!({"type": "tool_use", "id": made.id, "name": made.name, "input": made.args}), out);
            }
            Told::Done => self.finish(out),
            _ => {}
        }
    }

    fn content_type(&self) -> &'static str {
        if self.is_streamed { EVENTS } else { JSON }
    }
}
