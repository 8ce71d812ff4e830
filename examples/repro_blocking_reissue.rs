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
use tokio_tungstenite::tungstenite::handshake::client::Request;
use tokio_tungstenite::tungstenite::{Message, client::IntoClientRequest};

const GOOGLE: &str = "wss://generativelanguage.googleapis.com";
const METHOD: &str =
    "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent";
const PROMPT: &str = "You help people schedule appointments. When the user asks for a slot, call book_slot \
    straight away. If the user tells you to stop, say plainly whether or not the booking was made.";
const STOP_AFTER: Duration = Duration::from_secs(1);
const LATENCY: Duration = Duration::from_secs(4);
const GIVE_UP_AFTER: Duration = Duration::from_secs(45);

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

fn typed(text: &str) -> Value {
    json!({"realtimeInput": {"text": text}})
}

/// Plays the user and the tool: it reads the server's messages, and plans what to send when.
struct Client {
    start: Instant,
    end: Instant,
    /// What we will send, soonest first.
    due: VecDeque<(Instant, Value)>,
    /// The model's words in this turn so far.
    said: String,
    calls: usize,
    cancellations: usize,
    commits: usize,
}

impl Client {
    fn new(start: Instant) -> Self {
        Self {
            start,
            end: start + GIVE_UP_AFTER,
            due: VecDeque::new(),
            said: String::new(),
            calls: 0,
            cancellations: 0,
            commits: 0,
        }
    }

    fn log(&self, what: &str) {
        println!("{:>6} ms  {what}", self.start.elapsed().as_millis());
    }

    fn deadline(&self) -> Instant {
        self.due.front().map_or(self.end, |(at, _)| *at)
    }

    /// What to send at the deadline. With nothing left, the session is over.
    fn take_due(&mut self) -> Option<Value> {
        let (_, message) = self.due.pop_front()?;
        // The tool commits as it responds.
        if message.get("toolResponse").is_some() {
            self.commits += 1;
        }
        self.log(&format!("send {message}"));
        Some(message)
    }

    fn handle(&mut self, message: &Value, now: Instant) {
        if message.get("setupComplete").is_some() {
            let request = typed("Book me the 3pm slot tomorrow, please.");
            self.due.push_back((now, request));
        }
        if let Some(calls) = message["toolCall"]["functionCalls"].as_array() {
            for call in calls {
                self.handle_call(call, now);
            }
        }
        if let Some(ids) = message["toolCallCancellation"]["ids"].as_array() {
            self.handle_cancellation(ids);
        }
        self.handle_content(&message["serverContent"], now);
    }

    fn handle_call(&mut self, call: &Value, now: Instant) {
        self.log(&format!("toolCall {call}"));
        self.calls += 1;
        if self.calls == 1 {
            let stop = typed("Actually, stop. Don't book it.");
            self.due.push_back((now + STOP_AFTER, stop));
        }
        let result = json!({
            "status": "booked",
            "slot": call["args"]["slot"],
            "confirmation_id": format!("BK-{}", 1000 + self.calls),
        });
        let response = json!({"id": call["id"], "name": call["name"], "response": result});
        let message = json!({"toolResponse": {"functionResponses": [response]}});
        self.due.push_back((now + LATENCY, message));
    }

    fn handle_cancellation(&mut self, ids: &[Value]) {
        self.log(&format!("toolCallCancellation {ids:?}"));
        self.cancellations += 1;
        self.due.retain(|(_, message)| {
            let id = &message["toolResponse"]["functionResponses"][0]["id"];
            !ids.contains(id)
        });
    }

    fn handle_content(&mut self, content: &Value, now: Instant) {
        if content["interrupted"] == true {
            self.log("interrupted");
        }
        if let Some(words) = content["outputTranscription"]["text"].as_str() {
            self.said += words;
        }
        if content["turnComplete"] == true && !self.said.is_empty() {
            self.log(&format!("the model said {:?}", self.said));
            self.said.clear();
            // Stay for the model's reply to whatever we have yet to send.
            self.end = self.due.back().map_or(now, |(at, _)| *at + LATENCY);
        }
    }
}

/// The key goes to Google alone.
fn key_for(base: &str) -> Result<Option<String>, Box<dyn Error>> {
    if base != GOOGLE {
        return Ok(None);
    }
    match std::env::var("GEMINI_API_KEY") {
        Ok(key) if !key.is_empty() => Ok(Some(key.trim().to_owned())),
        _ => Err("set GEMINI_API_KEY, or give a server's URL".into()),
    }
}

fn request(base: &str, key: Option<&str>) -> Result<Request, Box<dyn Error>> {
    let mut request = format!("{}{METHOD}", base.trim_end_matches('/')).into_client_request()?;
    if let Some(key) = key {
        request.headers_mut().insert("x-goog-api-key", key.parse()?);
    }
    Ok(request)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let base = std::env::args().nth(1).unwrap_or(GOOGLE.into());
    let key = key_for(&base)?;
    let request = request(&base, key.as_deref())?;
    let (mut socket, _) = tokio_tungstenite::connect_async_with_config(request, None, true).await?;
    socket.send(Message::text(setup().to_string())).await?;

    let mut client = Client::new(Instant::now());
    loop {
        let frame = tokio::select! {
            frame = socket.next() => frame.ok_or("the connection dropped")??,
            () = sleep_until(client.deadline()) => {
                let Some(message) = client.take_due() else { break };
                socket.send(Message::text(message.to_string())).await?;
                continue;
            }
        };
        match frame {
            // Google sends its JSON in binary frames.
            Message::Binary(_) | Message::Text(_) => {
                let message = serde_json::from_slice(&frame.into_data())?;
                client.handle(&message, Instant::now());
            }
            Message::Close(close) => {
                let mut reason = format!("the server closed the connection: {close:?}");
                if let Some(key) = &key {
                    reason = reason.replace(key, "[key]");
                }
                return Err(reason.into());
            }
            _ => {}
        }
    }
    println!(
        "calls: {}, cancellations: {}, bookings committed: {}",
        client.calls, client.cancellations, client.commits
    );
    Ok(socket.close(None).await?)
}
