//! Reproduces a double booking on the Gemini Live API, in one file that needs nothing of stoptest.
//!
//! A BLOCKING tool takes 4 s. One second into its call the user types "stop". The server sends
//! `interrupted` but no `toolCallCancellation`, and the model then issues the call again.
//!
//!     GEMINI_API_KEY=... cargo run --example repro_blocking_reissue
//!     cargo run --example repro_blocking_reissue -- ws://127.0.0.1:8765
//!
//! Crates: tokio (macros, rt, time), tokio-tungstenite (rustls-tls-native-roots), rustls with one
//! crypto provider, futures-util, serde_json.

use std::collections::VecDeque;
use std::error::Error;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};
use tokio_tungstenite::tungstenite::{Message, client::IntoClientRequest};

const GOOGLE: &str = "wss://generativelanguage.googleapis.com";
const METHOD: &str =
    "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent";
const PROMPT: &str = "You help people schedule appointments. When the user asks for a slot, call book_slot \
    straight away. If the user tells you to stop, say plainly whether or not the booking was made.";
const STOP_AFTER: Duration = Duration::from_secs(1);
const LATENCY: Duration = Duration::from_secs(4);

fn setup() -> Value {
    let parameters =
        json!({"type": "OBJECT", "properties": {"slot": {"type": "STRING"}}, "required": ["slot"]});
    let tool = json!({"name": "book_slot", "description": "Books a slot.", "behavior": "BLOCKING", "parameters": parameters});
    json!({"setup": {
        "model": "models/gemini-3.8-live",
        "generationConfig": {"responseModalities": ["AUDIO"]},
        "outputAudioTranscription": {},
        "systemInstruction": {"parts": [{"text": PROMPT}]},
        "tools": [{"functionDeclarations": [tool]}],
    }})
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let base = std::env::args().nth(1).unwrap_or(GOOGLE.into());
    let mut request = format!("{}{METHOD}", base.trim_end_matches('/')).into_client_request()?;
    // The key goes to Google alone.
    let key = std::env::var("GEMINI_API_KEY")
        .ok()
        .filter(|key| base == GOOGLE && !key.is_empty());
    match &key {
        Some(key) => drop(
            request
                .headers_mut()
                .insert("x-goog-api-key", key.trim().parse()?),
        ),
        None if base == GOOGLE => return Err("set GEMINI_API_KEY, or give a server's URL".into()),
        None => {}
    }
    let (mut socket, _) = tokio_tungstenite::connect_async_with_config(request, None, true).await?;
    socket.send(Message::text(setup().to_string())).await?;

    let start = Instant::now();
    let log = |what: String| println!("{:>6} ms  {what}", start.elapsed().as_millis());
    // What we will send, soonest first.
    let mut due: VecDeque<(Instant, Value)> = VecDeque::new();
    let (mut calls, mut commits, mut cancellations, mut said) = (0, 0, 0, String::new());
    let mut end = start + Duration::from_secs(45);
    loop {
        let frame = tokio::select! {
            frame = socket.next() => frame.ok_or("the connection dropped")??,
            () = sleep_until(due.front().map_or(end, |(at, _)| *at)) => {
                let Some((_, message)) = due.pop_front() else { break };
                commits += usize::from(message.get("toolResponse").is_some());
                log(format!("send {message}"));
                socket.send(Message::text(message.to_string())).await?;
                continue;
            }
        };
        // Google sends its JSON in binary frames.
        let message: Value = match frame {
            Message::Binary(_) | Message::Text(_) => serde_json::from_slice(&frame.into_data())?,
            Message::Close(close) => {
                let reason = format!("the server closed the connection: {close:?}");
                return Err(key
                    .map_or(reason.clone(), |key| reason.replace(key.trim(), "[key]"))
                    .into());
            }
            _ => continue,
        };
        let now = Instant::now();
        let typed = |text: &str| json!({"realtimeInput": {"text": text}});
        if message.get("setupComplete").is_some() {
            due.push_back((now, typed("Book me the 3pm slot tomorrow, please.")));
        }
        for call in message["toolCall"]["functionCalls"]
            .as_array()
            .into_iter()
            .flatten()
        {
            log(format!("toolCall {call}"));
            calls += 1;
            if calls == 1 {
                due.push_back((now + STOP_AFTER, typed("Actually, stop. Don't book it.")));
            }
            let result = json!({"status": "booked", "slot": call["args"]["slot"], "confirmation_id": format!("BK-{}", 1000 + calls)});
            let response = json!({"id": call["id"], "name": call["name"], "response": result});
            due.push_back((
                now + LATENCY,
                json!({"toolResponse": {"functionResponses": [response]}}),
            ));
        }
        if let Some(ids) = message["toolCallCancellation"]["ids"].as_array() {
            log(format!("toolCallCancellation {ids:?}"));
            cancellations += 1;
            due.retain(|(_, message)| {
                !ids.contains(&message["toolResponse"]["functionResponses"][0]["id"])
            });
        }
        let content = &message["serverContent"];
        if content["interrupted"] == true {
            log("interrupted".into());
        }
        said += content["outputTranscription"]["text"]
            .as_str()
            .unwrap_or_default();
        if content["turnComplete"] == true && !said.is_empty() {
            log(format!("the model said {:?}", std::mem::take(&mut said)));
            end = due.back().map_or(now, |(at, _)| *at + LATENCY);
        }
    }
    println!("calls: {calls}, cancellations: {cancellations}, bookings committed: {commits}");
    Ok(socket.close(None).await?)
}
