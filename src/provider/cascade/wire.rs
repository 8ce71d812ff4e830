//! What each vendor's file provides, and what they all need.

use std::collections::HashMap;

use serde_json::Value;

use crate::conversation::parts::{Asked, Context, Flaw, Part, Told};
use crate::conversation::{Call, Declaration};
use crate::language::key::Args;
use crate::net::link::Frame;

pub(super) const JSON: &str = "application/json";
pub(super) const EVENTS: &str = "text/event-stream";
/// Stands for the id of a request or a session, which no client reads.
pub(super) const ID: &str = "00000000-0000-4000-8000-000000000000";

pub(crate) struct Vendor {
    pub(super) part: Part,
    pub(super) open: fn(&Head) -> Result<Box<dyn Wire>, Flaw>,
    /// The body of a refusal, or on a socket its frame, from a status and a message.
    pub(super) error: fn(u16, &str) -> Value,
}

/// One socket, or one request and its response.
pub(super) trait Wire: Send {
    fn greet(&mut self, _out: &mut Out) {}

    /// Takes a frame, or the request's body.
    fn read(&mut self, frame: &Frame, out: &mut Out) -> Result<(), Flaw>;

    fn write(&mut self, context: &str, told: Told, out: &mut Out);

    /// Of the response, once the request has been read.
    fn content_type(&self) -> &'static str {
        JSON
    }
}

pub(super) struct Head {
    pub(super) is_a_socket: bool,
    pub(super) path: String,
    pub(super) query: HashMap<String, String>,
}

impl Head {
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    pub(super) fn number(&self, name: &str) -> Option<u64> {
        self.get(name)?.parse().ok()
    }

    pub(super) fn is_on(&self, name: &str) -> bool {
        self.get(name)
            .is_some_and(|it| it.eq_ignore_ascii_case("true"))
    }
}

#[derive(Default)]
pub(super) struct Out {
    pub(super) asked: Vec<(Context, Asked)>,
    /// For the client: frames, or pieces of the response's body.
    pub(super) frames: Vec<Frame>,
    /// The socket is to close.
    pub(super) is_over: bool,
}

impl Out {
    pub(super) fn ask(&mut self, context: &str, asked: Asked) {
        self.asked.push((context.into(), asked));
    }

    /// Has all of `text` spoken.
    pub(super) fn ask_to_say(&mut self, text: &str) {
        self.ask("", Asked::Say(text.into()));
        self.ask("", Asked::EndOfText);
    }

    pub(super) fn json(&mut self, value: Value) {
        self.frames.push(Frame::text(value.to_string()));
    }

    pub(super) fn bytes(&mut self, bytes: Vec<u8>) {
        self.frames
            .extend((!bytes.is_empty()).then(|| Frame::binary(bytes)));
    }

    /// A server-sent event, with no name.
    pub(super) fn data(&mut self, data: impl std::fmt::Display) {
        self.frames.push(Frame::text(format!("data: {data}\n\n")));
    }

    /// One that is named after its type.
    pub(super) fn event(&mut self, value: Value) {
        self.frames.push(Frame::text(format!(
            "event: {}\ndata: {value}\n\n",
            text(&value["type"])
        )));
    }
}

pub(super) fn invalid(why: impl ToString) -> Flaw {
    Flaw::Invalid(why.to_string())
}

pub(super) fn parse(frame: &Frame) -> Result<Value, Flaw> {
    let value = serde_json::from_slice(frame.bytes())
        .ok()
        .filter(Value::is_object);
    value.ok_or_else(|| invalid("The request is not a JSON object."))
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn required_text<'a>(object: &'a Value, name: &str) -> Result<&'a str, Flaw> {
    object[name]
        .as_str()
        .ok_or_else(|| invalid(format!("`{name}` is required, and is a string.")))
}

pub(super) fn required_list<'a>(object: &'a Value, name: &str) -> Result<&'a [Value], Flaw> {
    let items = Some(list(&object[name])).filter(|items| !items.is_empty());
    items.ok_or_else(|| {
        invalid(format!(
            "`{name}` is required, and is a list that is not empty."
        ))
    })
}

/// A message's content is a text, or a list of parts.
pub(super) fn words_in(content: &Value) -> String {
    let parts = list(content)
        .iter()
        .filter_map(|part| part["text"].as_str());
    Vec::from_iter(content.as_str().into_iter().chain(parts)).join(" ")
}

/// `args` is an object, or one written as a text.
pub(super) fn call(id: &Value, name: &Value, args: &Value) -> Call {
    let written = || serde_json::from_str::<Args>(text(args)).unwrap_or_default();
    Call {
        id: text(id).into(),
        name: text(name).into(),
        args: args.as_object().cloned().unwrap_or_else(written),
    }
}

pub(super) fn declaration(tool: &Value, parameters: &Value) -> Option<Declaration> {
    Some(Declaration {
        name: tool["name"].as_str()?.into(),
        description: text(&tool["description"]).into(),
        parameters: parameters.clone(),
        ..Declaration::default()
    })
}

pub(super) fn arguments(call: &Call) -> String {
    Value::from(call.args.clone()).to_string()
}

/// The two pieces in which its arguments are streamed.
pub(super) fn halves(call: &Call) -> (String, String) {
    let mut first = arguments(call);
    let second = first.split_off(first.floor_char_boundary(first.len() / 2));
    (first, second)
}
