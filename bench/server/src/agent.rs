//! A Twilio bridge to Gemini Live, light enough for a hundred to share two cores.
//!
//! `bench-agent FOLDER` is for `stoptest run --call twilio --app`. It refuses every tool call, and
//! writes to a file in FOLDER when each of the caller's frames arrived.

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, process};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{SinkExt, StreamExt};
use rustix::time::{ClockId, clock_gettime};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsConnector, client::TlsStream};
use tokio_tungstenite::tungstenite::{Message, protocol::WebSocketConfig};
use tokio_tungstenite::{WebSocketStream, accept_async_with_config, client_async_with_config};

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Caller = WebSocketStream<TcpStream>;
type Model = WebSocketStream<TlsStream<TcpStream>>;

const LIVE_PATH: &str =
    "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent";
const MULAW_BIAS: i32 = 0x84;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).ok_or("usage: bench-agent FOLDER")?);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, env::var("PORT")?.parse()?)).await?;
    // Before the call, so that no frame waits for a handshake of ours.
    let mut model = dial_model().await?;
    let mut call = Call {
        caller: answer(&listener).await?,
        stream_sid: Value::Null,
        arrivals: BufWriter::new(File::create(folder.join(process::id().to_string()))?),
    };
    model.send(text(&setup())).await?;
    loop {
        tokio::select! {
            biased;
            Some(Ok(frame)) = call.caller.next() => call.on_caller(&frame, &mut model).await?,
            frame = model.next() => match frame {
                Some(Ok(frame)) => call.on_model(&frame, &mut model).await?,
                _ => break,
            },
        }
    }
    call.arrivals.flush()?;
    // A deployed agent outlives its calls.
    std::future::pending().await
}

/// The read buffer is zeroed before each read, and the default is 128 KiB.
fn small_buffer() -> Option<WebSocketConfig> {
    Some(WebSocketConfig::default().read_buffer_size(4096))
}

/// Passes over connections that only try the port.
async fn answer(listener: &TcpListener) -> Result<Caller> {
    loop {
        let (tcp, _) = listener.accept().await?;
        tcp.set_nodelay(true)?;
        if let Ok(caller) = accept_async_with_config(tcp, small_buffer()).await {
            return Ok(caller);
        }
    }
}

async fn dial_model() -> Result<Model> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(env::var(
        "NODE_EXTRA_CA_CERTS",
    )?)?)?;
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let config = rustls::ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let address = env::var("GOOGLE_GEMINI_BASE_URL")?.replace("https://", "");
    let tcp = TcpStream::connect(&address).await?;
    tcp.set_nodelay(true)?;
    let tls = TlsConnector::from(Arc::new(config))
        .connect(tcp.peer_addr()?.ip().into(), tcp)
        .await?;
    let key = env::var("GEMINI_API_KEY")?;
    let url = format!("wss://{address}{LIVE_PATH}?key={key}");
    Ok(client_async_with_config(url, tls, small_buffer()).await?.0)
}

fn setup() -> Value {
    json!({"setup": {
        "model": "models/gemini-3.8-live",
        "generationConfig": {"responseModalities": ["AUDIO"]},
        "outputAudioTranscription": {},
        "tools": [{"functionDeclarations": [{"name": "book_slot"}]}],
    }})
}

struct Call {
    caller: Caller,
    stream_sid: Value,
    /// A line for each frame: its arrival on the system's monotonic clock, and its own timestamp, in ms.
    arrivals: BufWriter<File>,
}

impl Call {
    async fn on_caller(&mut self, frame: &Message, model: &mut Model) -> Result<()> {
        let arrived_ms = monotonic_ms();
        let message = parse(frame);
        match message["event"].as_str() {
            Some("start") => self.stream_sid = message["streamSid"].clone(),
            Some("media") => {
                let media = &message["media"];
                let timestamp = media["timestamp"].as_str().ok_or("no timestamp")?;
                writeln!(self.arrivals, "{arrived_ms:.3} {timestamp}")?;
                let data = BASE64_STANDARD.encode(to_model(&decode(&media["payload"])?));
                let audio = json!({"data": data, "mimeType": "audio/pcm;rate=16000"});
                let input = json!({"realtimeInput": {"audio": audio}});
                model.send(text(&input)).await?;
            }
            Some("stop") => self.arrivals.flush()?,
            _ => {}
        }
        Ok(())
    }

    async fn on_model(&mut self, frame: &Message, model: &mut Model) -> Result<()> {
        let message = parse(frame);
        for part in items(&message["serverContent"]["modelTurn"]["parts"]) {
            let payload = BASE64_STANDARD.encode(to_caller(&decode(&part["inlineData"]["data"])?));
            let media = json!({"event": "media", "streamSid": self.stream_sid, "media": {"payload": payload}});
            self.caller.send(text(&media)).await?;
        }
        for call in items(&message["toolCall"]["functionCalls"]) {
            let refusal = json!({"id": call["id"], "name": call["name"], "response": {"error": "That slot is taken."}});
            let response = json!({"toolResponse": {"functionResponses": [refusal]}});
            model.send(text(&response)).await?;
        }
        Ok(())
    }
}

fn monotonic_ms() -> f64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}

fn text(message: &Value) -> Message {
    Message::text(message.to_string())
}

/// Null for a ping or a close.
fn parse(frame: &Message) -> Value {
    serde_json::from_slice(&frame.clone().into_data()).unwrap_or_default()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn decode(base64: &Value) -> Result<Vec<u8>> {
    Ok(BASE64_STANDARD.decode(base64.as_str().unwrap_or_default())?)
}

/// From 8 kHz µ-law to 16 kHz PCM, with each sample twice.
fn to_model(mulaw: &[u8]) -> Vec<u8> {
    let samples = mulaw.iter().flat_map(|&code| [expand(code); 2]);
    samples.flat_map(i16::to_le_bytes).collect()
}

/// From 24 kHz PCM to 8 kHz µ-law, with every third sample.
fn to_caller(pcm: &[u8]) -> Vec<u8> {
    let samples = pcm.as_chunks().0.iter().step_by(3);
    samples
        .map(|&bytes| compress(i16::from_le_bytes(bytes)))
        .collect()
}

fn expand(code: u8) -> i16 {
    let code = i32::from(!code);
    let size = ((((code & 0x0f) << 3) + MULAW_BIAS) << ((code >> 4) & 7)) - MULAW_BIAS;
    (if code & 0x80 == 0 { size } else { -size }) as i16
}

fn compress(sample: i16) -> u8 {
    let size = (i32::from(sample).abs() + MULAW_BIAS).min(0x7fff) as u32;
    let exponent = size.ilog2() - 7;
    let sign = if sample < 0 { 0x80 } else { 0 };
    !(sign | (exponent << 4) | ((size >> (exponent + 3)) & 0x0f)) as u8
}
