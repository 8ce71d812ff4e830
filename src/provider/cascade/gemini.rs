//! Gemini's `generateContent`, streamed or not.

use serde_json::{Value, json};

use super::wire::{
    EVENTS, Head, JSON, Out, Vendor, Wire, call, declaration, list, parse, required_list, text,
    words_in,
};
use crate::conversation::parts::{Asked, Chat, Flaw, Item, Part, Told};
use crate::net::link::Frame;

pub(super) static VENDOR: Vendor = Vendor {
    part: Part::Mind,
    open,
    error,
};

struct Generation {
    model: String,
    is_streamed: bool,
    /// Without `alt=sse`, a stream is one JSON list.
    is_a_list: bool,
    said: String,
    calls: Vec<Value>,
}

fn open(head: &Head) -> Result<Box<dyn Wire>, Flaw> {
    let (model, method) = head
        .path
        .rsplit('/')
        .next()
        .and_then(|it| it.split_once(':'))
        .unwrap_or_default();
    let is_streamed = head.get("alt") == Some("sse");
    let is_a_list = method.starts_with("stream") && !is_streamed;
    Ok(Box::new(Generation {
        model: model.into(),
        is_streamed,
        is_a_list,
        said: String::new(),
        calls: Vec::new(),
    }))
}

fn error(status: u16, message: &str) -> Value {
    let name = match status {
        429 => "RESOURCE_EXHAUSTED",
        500.. => "INTERNAL",
        _ => "INVALID_ARGUMENT",
    };
    json!({"error": {"code": status, "message": message, "status": name}})
}

/// Google takes each field in camel case, and in snake case.
fn field<'a>(object: &'a Value, camel: &str) -> &'a Value {
    let mut fields = object.as_object().into_iter().flatten();
    let found = fields.find(|(name, _)| name.replace('_', "").eq_ignore_ascii_case(camel));
    found.map_or(&Value::Null, |(_, value)| value)
}

fn read_part(part: &Value, role: &str) -> Option<Item> {
    // With no id, a result is for the first open call of its name.
    let id_of = |it: &Value| it.get("id").unwrap_or(&it["name"]).clone();
    let (made, result) = (field(part, "functionCall"), field(part, "functionResponse"));
    if made.is_object() {
        return Some(Item::Call(call(&id_of(made), &made["name"], &made["args"])));
    }
    if result.is_object() {
        let body = result["response"].as_object().cloned().unwrap_or_default();
        return Some(Item::Result {
            id: text(&id_of(result)).into(),
            body,
        });
    }
    let words = part["text"].as_str()?.to_owned();
    Some(if role == "model" {
        Item::Said(words)
    } else {
        Item::User(words)
    })
}

impl Generation {
    fn chunk(&self, parts: Vec<Value>) -> Value {
        json!({"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0}], "modelVersion": self.model})
    }

    fn finish(&mut self, out: &mut Out) {
        let needs_a_text = !self.said.is_empty() || self.calls.is_empty();
        let mut parts = Vec::from_iter(needs_a_text.then(|| json!({"text": self.said})));
        parts.append(&mut self.calls);
        let mut last = self.chunk(parts);
        last["candidates"][0]["finishReason"] = "STOP".into();
        last["usageMetadata"] =
            json!({"promptTokenCount": 0, "candidatesTokenCount": 0, "totalTokenCount": 0});
        match self {
            _ if self.is_streamed => out.data(last),
            _ if self.is_a_list => out.json(json!([last])),
            _ => out.json(last),
        }
    }
}

impl Wire for Generation {
    fn read(&mut self, frame: &Frame, out: &mut Out) -> Result<(), Flaw> {
        let request = parse(frame)?;
        if list(field(
            field(&request, "generationConfig"),
            "responseModalities",
        ))
        .iter()
        .any(|it| it == "AUDIO")
        {
            return Err(Flaw::Unspoken("Gemini's text-to-speech".into()));
        }
        let mut chat = Chat {
            model: self.model.clone(),
            items: vec![Item::System(words_in(
                &field(&request, "systemInstruction")["parts"],
            ))],
            must_speak: field(field(&request, "toolConfig"), "functionCallingConfig")["mode"]
                == "NONE",
            ..Chat::default()
        };
        for content in required_list(&request, "contents")? {
            chat.items.extend(
                required_list(content, "parts")?
                    .iter()
                    .filter_map(|part| read_part(part, text(&content["role"]))),
            );
        }
        for tool in list(&request["tools"])
            .iter()
            .flat_map(|it| list(field(it, "functionDeclarations")))
        {
            let schema = tool
                .get("parameters")
                .unwrap_or(field(tool, "parametersJsonSchema"));
            chat.tools.extend(declaration(tool, schema));
        }
        out.ask("", Asked::Think(chat.into()));
        Ok(())
    }

    fn write(&mut self, _: &str, told: Told, out: &mut Out) {
        match told {
            Told::Text(words) if self.is_streamed => {
                out.data(self.chunk(vec![json!({"text": words})]))
            }
            Told::Text(words) => self.said += &words,
            Told::Call(made) => self.calls.push(json!({
                "functionCall": {"id": made.id, "name": made.name, "args": made.args},
                "thoughtSignature": "c3RvcHRlc3Q=",
            })),
            Told::Done => self.finish(out),
            _ => {}
        }
    }

    fn content_type(&self) -> &'static str {
        if self.is_streamed { EVENTS } else { JSON }
    }
}
