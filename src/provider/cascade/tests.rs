//! What all the wires have in common. Each is also used by a real client, in `tests/rooms`.

use serde_json::{Value, json};

use super::wire::{Head, Out};
use super::*;
use crate::conversation::parts::{Asked, Flaw, Item, Part};
use crate::net::link::Frame;

/// Each wire's host and path. `ws` marks a socket.
const ALL: &str = "ws api.deepgram.com /v1/listen
    ws api.deepgram.com /v2/listen
    ws agent-gateway.livekit.cloud /v1/stt
    post api.openai.com /v1/audio/transcriptions
    post api.groq.com /openai/v1/chat/completions
    post api.openai.com /v1/responses
    ws api.openai.com /v1/responses
    post api.anthropic.com /v1/messages
    post generativelanguage.googleapis.com /v1beta/models/gemini:streamGenerateContent
    ws api.cartesia.ai /tts/websocket
    post api.cartesia.ai /tts/bytes
    ws api.elevenlabs.io /v1/text-to-speech/voice/multi-stream-input
    post api.elevenlabs.io /v1/text-to-speech/voice/stream
    ws api.deepgram.com /v1/speak
    post api.deepgram.com /v1/speak
    ws agent-gateway.livekit.cloud /v1/tts
    post api.openai.com /v1/audio/speech";

fn route(line: &str) -> Option<(&'static Vendor, Head)> {
    let [how, host, path] = Vec::from_iter(line.split_whitespace())[..] else {
        panic!("{line}")
    };
    let request = match how {
        "ws" => Request::get(path)
            .header("upgrade", "websocket")
            .header("connection", "upgrade"),
        _ => Request::post(path),
    };
    let head = Head {
        is_a_socket: how == "ws",
        path: path.into(),
        query: [("encoding".into(), "linear16".into())].into(),
    };
    Some((vendor_of(host, &request.body(()).unwrap())?, head))
}

fn read(line: &str, body: &str) -> Result<Vec<Asked>, Flaw> {
    let (vendor, head) = route(line).expect(line);
    let mut out = Out::default();
    (vendor.open)(&head)?.read(&Frame::text(body.to_owned()), &mut out)?;
    Ok(out.asked.into_iter().map(|(_, asked)| asked).collect())
}

#[test]
fn a_bad_request_is_refused_in_the_vendors_own_shape() {
    let odd = r#"{"type": 1, "messages": [7], "input": {}, "contents": [null], "text": [], "transcript": 2}"#;
    for line in ALL.lines() {
        let (vendor, head) = route(line).expect(line);
        for body in ["", "{", "[]", "\u{0}é"] {
            let is_plain_text = line.contains("post api.deepgram.com") && !body.is_empty();
            assert_eq!(read(line, body).is_ok(), is_plain_text, "{line}: {body}");
        }
        assert!(read(line, odd).is_err() || head.is_a_socket, "{line}");
        assert!(
            (vendor.error)(400, "Why.").to_string().contains("Why."),
            "{line}"
        );
    }
}

#[test]
fn a_backends_route_is_not_taken_for_a_vendors() {
    for path in ["/v1/messages", "/v1/speak", "/v1/listen", "/v1/tts"] {
        assert!(
            route(&format!("post api.example.com {path}")).is_none(),
            "{path}"
        );
    }
}

#[test]
fn each_chat_models_wire_gives_the_same_history() {
    let (args, result) = (json!({"slot": "3pm"}), json!({"ok": true}));
    let (written, output) = (args.to_string(), result.to_string());
    let asks = json!({"role": "user", "content": "Book."});
    let bodies: [Value; 4] = [
        json!({"model": "m", "messages": [asks,
            {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "book", "arguments": written}}]},
            {"role": "tool", "tool_call_id": "1", "content": output}]}),
        json!({"model": "m", "input": [asks,
            {"type": "function_call", "call_id": "1", "name": "book", "arguments": written},
            {"type": "function_call_output", "call_id": "1", "output": output}]}),
        json!({"model": "m", "max_tokens": 9, "messages": [asks,
            {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "book", "input": args}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": output}]}]}),
        json!({"contents": [{"role": "user", "parts": [{"text": "Book."}]},
            {"role": "model", "parts": [{"functionCall": {"id": "1", "name": "book", "args": args}}]},
            {"role": "user", "parts": [{"functionResponse": {"id": "1", "name": "book", "response": result}}]}]}),
    ];
    let is_a_minds =
        |line: &&str| line.contains("post") && route(line).unwrap().0.part == Part::Mind;
    for (line, body) in ALL.lines().filter(is_a_minds).zip(bodies) {
        let [Asked::Think(chat)] = &read(line, &body.to_string()).unwrap()[..] else {
            panic!("{line}")
        };
        let is_blank =
            |item: &&Item| matches!(item, Item::System(it) | Item::Said(it) if it.is_empty());
        let items = Vec::from_iter(chat.items.iter().filter(|item| !is_blank(item)));
        let [
            Item::User(words),
            Item::Call(call),
            Item::Result { id, body },
        ] = items[..]
        else {
            panic!("{line}: {items:?}")
        };
        assert_eq!(
            (words.as_str(), &call.id, call.name.as_str()),
            ("Book.", id, "book")
        );
        assert_eq!(json!([call.args, body]), json!([args, result]), "{line}");
    }
}
