//! One connection. Frames are timed as they are read, and neither their JSON nor their audio is decoded.

use std::collections::VecDeque;
use std::pin::pin;

use futures_util::{SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_tungstenite::tungstenite::{Message, protocol::WebSocketConfig};
use tokio_tungstenite::{WebSocketStream, accept_async_with_config};

use crate::script::{Cue, Mark, STOP_AFTER, Script};
use crate::{Result, tally};

type Socket = WebSocketStream<TlsStream<TcpStream>>;

const MIC_SAMPLES_PER_MS: f64 = 16.0;

/// Plays the script, or echoes if the setup asks for the model `echo`.
pub async fn serve(tcp: TcpStream, tls: TlsAcceptor, script: &Script) -> Result<()> {
    tcp.set_nodelay(true)?;
    // The buffer is zeroed before each read, and the default is 128 KiB.
    let config = WebSocketConfig::default().read_buffer_size(8192);
    let mut socket = accept_async_with_config(tls.accept(tcp).await?, Some(config)).await?;
    let setup = socket.next().await.ok_or("closed before its setup")??;
    if setup.to_text()?.contains("\"models/echo\"") {
        return echo(socket, script).await;
    }
    let mut session = Session::new(script);
    let outcome = session.play(socket).await;
    session.record();
    outcome
}

async fn echo(mut socket: Socket, script: &Script) -> Result<()> {
    socket.send(script.on_setup[0].frame.clone()).await?;
    while let Some(Ok(message)) = socket.next().await {
        let Message::Text(text) = message else {
            continue;
        };
        if audio_in(&text).is_some() {
            socket.send(script.echo.clone()).await?;
        } else {
            for cue in &script.on_echo_end {
                socket.send(cue.frame.clone()).await?;
            }
        }
    }
    Ok(())
}

/// The base64 of an audio chunk.
fn audio_in(frame: &str) -> Option<&str> {
    let (_, rest) = frame.split_once("\"data\":")?;
    Some(rest.split_once('"')?.1.split_once('"')?.0)
}

/// How far the user has got.
enum Phase {
    Before,
    Request,
    Pause,
    Stopped,
}

struct Session<'a> {
    script: &'a Script,
    origin: Instant,
    /// What is to be sent, soonest first.
    queue: VecDeque<(Instant, &'a Cue)>,
    phase: Phase,
    called_at: Option<Instant>,
    finished: bool,
    samples: usize,
    /// For each chunk, its arrival less the length of the audio before it.
    offsets_ms: Vec<f64>,
    stop_late_ms: Option<f64>,
}

impl<'a> Session<'a> {
    fn new(script: &'a Script) -> Self {
        Self {
            script,
            origin: Instant::now(),
            queue: VecDeque::new(),
            phase: Phase::Before,
            called_at: None,
            finished: false,
            samples: 0,
            offsets_ms: Vec::new(),
            stop_late_ms: None,
        }
    }

    async fn play(&mut self, mut socket: Socket) -> Result<()> {
        self.schedule(self.origin, &self.script.on_setup);
        let mut timer = pin!(sleep_until(self.origin));
        loop {
            let next = self.queue.front().copied();
            if let Some((at, _)) = next.filter(|(at, _)| *at != timer.deadline()) {
                timer.as_mut().reset(at);
            }
            tokio::select! {
                biased;
                // Reading also answers pings and closes.
                message = socket.next() => match message {
                    Some(Ok(Message::Text(text))) => self.on_frame(Instant::now(), &text),
                    Some(Ok(_)) => {}
                    Some(Err(error)) if !self.finished => return Err(error.into()),
                    _ => return Ok(()),
                },
                () = &mut timer, if next.is_some() => {
                    let Some((_, cue)) = self.queue.pop_front() else { continue };
                    match cue.mark {
                        Mark::Call => self.called_at = Some(Instant::now()),
                        Mark::End => self.finished = true,
                        Mark::None => {}
                    }
                    socket.send(cue.frame.clone()).await?;
                }
            }
        }
    }

    fn schedule(&mut self, now: Instant, cues: &'a [Cue]) {
        self.queue
            .extend(cues.iter().map(|cue| (now + cue.after, cue)));
        self.queue.make_contiguous().sort_by_key(|(at, _)| *at);
    }

    fn ms(&self, at: Instant) -> f64 {
        (at - self.origin).as_secs_f64() * 1000.0
    }

    fn on_frame(&mut self, now: Instant, frame: &str) {
        let Some(data) = audio_in(frame) else {
            if frame.contains("\"call-2\"") {
                self.schedule(now, &self.script.on_last_response);
            }
            return;
        };
        self.offsets_ms
            .push(self.ms(now) - self.samples as f64 / MIC_SAMPLES_PER_MS);
        let data = data.trim_end_matches('=');
        self.samples += data.len() * 3 / 4 / 2;
        // Both clips have sound from their first sample, and the request has no chunk of silence.
        let voiced = data.bytes().take(64).any(|digit| digit != b'A');
        match (&self.phase, voiced) {
            (Phase::Before, true) => {
                self.phase = Phase::Request;
                self.schedule(now, &self.script.on_request);
            }
            (Phase::Request, false) => self.phase = Phase::Pause,
            (Phase::Pause, true) => {
                self.phase = Phase::Stopped;
                self.stop_late_ms = self
                    .called_at
                    .map(|call| self.ms(now) - self.ms(call + STOP_AFTER));
                self.schedule(now, &self.script.on_stop);
            }
            _ => {}
        }
    }

    /// A stream's schedule is anchored at its most punctual chunk, since we cannot see when the client
    /// opened it. Anchored at its first chunk, a late start would make all the others look early.
    fn record(&self) {
        let anchor = self
            .offsets_ms
            .iter()
            .copied()
            .fold(f64::INFINITY, f64::min);
        let mut tally = tally();
        tally
            .chunk_late_ms
            .extend(self.offsets_ms.iter().map(|offset| offset - anchor));
        tally.stop_late_ms.extend(self.stop_late_ms);
        tally.finished += usize::from(self.finished && self.stop_late_ms.is_some());
    }
}
