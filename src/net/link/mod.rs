//! An open WebSocket that never makes its owner wait to send, and says when its peer is gone.

mod liveness;
mod stirred;

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::error::{Error, ProtocolError};
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};

use crate::clock::{Clock, soonest};
use crate::conversation::failure::{Cause, Close, Failure};
use liveness::Liveness;
use stirred::Stirred;

/// The largest message, whole or in fragments. A model's audio frames are some 20 KB.
const LARGEST_MESSAGE: usize = 4 << 20;
/// What may wait for a peer that is not reading.
const LARGEST_BACKLOG: usize = 8 << 20;
/// Between the pings that show how busy a process is.
pub(crate) const PROBE_EVERY: Duration = Duration::from_millis(250);
const STALLED_AFTER: Duration = Duration::from_secs(10);
const CLOSE_WITHIN: Duration = Duration::from_secs(1);
/// RFC 6455. Past it, some clients lose the reason altogether.
const LONGEST_REASON: usize = 123;
/// Stands for a close frame with no code, and may not be sent itself.
const NO_CODE: u16 = 1005;
/// After our close frame, so that a peer that floods us is not waited for.
const MOST_LAST_FRAMES: usize = 256;

/// Whatever carries a WebSocket: TCP, TLS, a tunnel or memory.
pub(crate) trait Io: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Io for T {}

pub(crate) type Socket = WebSocketStream<Box<dyn Io>>;

pub(crate) fn config() -> WebSocketConfig {
    WebSocketConfig::default()
        // So much is zeroed at every poll, whether or not anything has come.
        .read_buffer_size(4 << 10)
        .write_buffer_size(0)
        .max_write_buffer_size(LARGEST_BACKLOG)
        .max_message_size(Some(LARGEST_MESSAGE))
        .max_frame_size(Some(LARGEST_MESSAGE))
}

/// A client's and a server's socket, joined in memory.
pub(crate) async fn pipe() -> (Socket, Socket) {
    let (client, server) = tokio::io::duplex(64 << 10);
    let client = Socket::from_raw_socket(Box::new(client), Role::Client, Some(config())).await;
    let server = Socket::from_raw_socket(Box::new(server), Role::Server, Some(config())).await;
    (client, server)
}

/// Reads up to the first text or binary message.
pub(crate) async fn first_frame(socket: &mut Socket) -> Option<Frame> {
    loop {
        if let message @ (Message::Text(_) | Message::Binary(_)) = socket.next().await?.ok()? {
            return Some(Frame(message));
        }
    }
}

/// A text or binary message.
#[derive(Clone, Debug)]
pub(crate) struct Frame(Message);

impl Frame {
    pub(crate) fn text(json: String) -> Self {
        Self(Message::text(json))
    }

    pub(crate) fn binary(json: impl Into<Bytes>) -> Self {
        Self(Message::binary(json))
    }

    pub(crate) fn is_text(&self) -> bool {
        self.0.is_text()
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        match &self.0 {
            Message::Text(text) => text.as_bytes(),
            Message::Binary(bytes) => bytes,
            _ => &[],
        }
    }
}

/// Why a link will give no more frames.
#[derive(Clone, Debug)]
pub(crate) enum Ended {
    Closed(Close),
    Failed(Failure),
}

/// A socket, with a queue for what it cannot take yet and a watch on its peer.
///
/// It has no task or timer of its own. Its owner keeps awaiting [`next`](Self::next), which also
/// writes what is queued, and calls [`watch`](Self::watch) at each [`deadline`](Self::deadline).
pub(crate) struct Link {
    socket: Socket,
    stirred: Arc<Stirred>,
    clock: Clock,
    outbox: VecDeque<Message>,
    /// The bytes in `outbox`.
    backlog: usize,
    /// Since when the peer has taken nothing of what waits for it.
    blocked_since: Option<Duration>,
    liveness: Liveness,
    role: Role,
    /// The peer sent a close frame with no code.
    closed_without_code: bool,
    /// Why a write failed. `next` reports it once there is nothing left to read.
    broken: Option<Failure>,
}

impl Link {
    /// Our end of a connection that a client opened to us.
    pub(crate) fn accepted(socket: Socket, clock: Clock) -> Self {
        Self {
            role: Role::Server,
            ..Self::new(socket, clock)
        }
    }

    /// Our end of a connection that we opened.
    pub(crate) fn new(socket: Socket, clock: Clock) -> Self {
        Self {
            socket,
            stirred: Arc::default(),
            clock,
            outbox: VecDeque::new(),
            backlog: 0,
            blocked_since: None,
            liveness: Liveness::new(clock.now()),
            role: Role::Client,
            closed_without_code: false,
            broken: None,
        }
    }

    /// Writes at once if the socket has room, and queues otherwise. A failure shows in `next`.
    pub(crate) fn send(&mut self, frame: Frame) {
        self.push(frame.0);
    }

    pub(crate) fn send_all(&mut self, frames: Vec<Frame>) {
        frames.into_iter().for_each(|frame| self.send(frame));
    }

    fn push(&mut self, message: Message) {
        if self.backlog > LARGEST_BACKLOG {
            self.broken.get_or_insert_with(stalled);
            return;
        }
        self.backlog += message.len();
        self.outbox.push_back(message);
        // `next` polls again with the task's own waker if anything is left.
        self.write(&mut Context::from_waker(Waker::noop()));
    }

    fn write(&mut self, cx: &mut Context<'_>) {
        match self.poll_drain(cx) {
            Poll::Ready(Ok(())) => {}
            Poll::Ready(Err(error)) => {
                self.broken.get_or_insert(failure(error));
            }
            Poll::Pending => {
                self.blocked_since.get_or_insert(self.clock.now());
            }
        }
    }

    /// Hands the socket one message at a time, so that each one taken counts as progress.
    fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        loop {
            ready!(self.socket.poll_flush_unpin(cx))?;
            self.blocked_since = None;
            let Some(message) = self.outbox.pop_front() else {
                return Poll::Ready(Ok(()));
            };
            self.backlog -= message.len();
            self.socket.start_send_unpin(message)?;
        }
    }

    /// The next frame, or why there will be none. `None` is a pong. Safe to cancel.
    pub(crate) async fn next(&mut self) -> Result<Option<Frame>, Ended> {
        let message = std::future::poll_fn(|cx| self.poll_message(cx))
            .await
            .map_err(Ended::Failed)?;
        self.liveness.heard(self.clock.now());
        match message {
            Message::Text(_) | Message::Binary(_) => Ok(Some(Frame(message))),
            Message::Close(Some(CloseFrame { code, reason })) => {
                Err(Ended::Closed(Close::new(code.into(), reason.as_str())))
            }
            Message::Close(None) => {
                self.closed_without_code = true;
                Err(Ended::Closed(Close::new(NO_CODE, "")))
            }
            Message::Pong(_) => {
                self.liveness.ponged(self.clock.now());
                Ok(None)
            }
            _ => Ok(None),
        }
    }

    fn poll_message(&mut self, cx: &mut Context<'_>) -> Poll<Result<Message, Failure>> {
        if self.is_blocked() {
            self.write(cx);
        }
        // Read even after a failed write: the close frame that explains it may be waiting.
        match self.stirred.poll(cx, |cx| self.socket.poll_next_unpin(cx)) {
            Poll::Ready(Some(read)) => Poll::Ready(read.map_err(failure)),
            Poll::Ready(None) => Poll::Ready(Err(dropped())),
            Poll::Pending => match &self.broken {
                Some(failure) => Poll::Ready(Err(failure.clone())),
                None => Poll::Pending,
            },
        }
    }

    /// When `watch` next has something to do.
    pub(crate) fn deadline(&self) -> Option<Duration> {
        let silence = self.liveness.dead_at().unwrap_or(self.liveness.ping_at());
        soonest([Some(silence), self.stalled_at()])
    }

    /// Pings a quiet peer, and fails if it neither answers nor reads.
    pub(crate) fn watch(&mut self, now: Duration) -> Result<(), Failure> {
        if self.backlog > LARGEST_BACKLOG || self.stalled_at().is_some_and(|at| now >= at) {
            return Err(stalled());
        }
        if self.liveness.is_dead(now) {
            return Err(dead(self.liveness.patience()));
        }
        if now >= self.liveness.ping_at() {
            self.ping(now);
        }
        Ok(())
    }

    /// When a peer that is not reading will have had its time.
    fn stalled_at(&self) -> Option<Duration> {
        Some(self.blocked_since? + STALLED_AFTER)
    }

    /// Whether a loss is to be noticed within seconds. That needs an earlier [`ping`](Self::ping).
    pub(crate) fn set_urgent(&mut self, is_urgent: bool) {
        self.liveness.is_urgent = is_urgent;
    }

    /// Whether the peer has yet to take something that we sent.
    pub(crate) fn is_blocked(&self) -> bool {
        self.blocked_since.is_some()
    }

    /// When the peer last showed life.
    pub(crate) fn heard_at(&self) -> Duration {
        self.liveness.heard_at
    }

    /// Whether the peer has shown life after `since`. Pings it if not.
    pub(crate) fn is_alive_after(&mut self, since: Duration, now: Duration) -> bool {
        if self.heard_at() < since {
            self.ping(now);
        }
        self.heard_at() >= since
    }

    pub(crate) fn ping(&mut self, now: Duration) {
        if self.liveness.pinged_at.is_none() {
            self.liveness.pinged(now);
            self.push(Message::Ping(Bytes::new()));
        }
    }

    /// How long the latest pong took, once.
    pub(crate) fn take_round_trip(&mut self) -> Option<Duration> {
        self.liveness.last_pong.take()
    }

    /// Sends what is queued and a close frame, and waits briefly for the peer's.
    pub(crate) async fn close(mut self, Close { code, reason }: Close) {
        if self.closed_without_code && self.role == Role::Server {
            // tungstenite has queued an echo, which some clients report as 1005 and take for a
            // fatal error. A new socket on the same stream lets us give our own code.
            self.socket = Socket::from_raw_socket(self.socket.into_inner(), self.role, None).await;
            self.outbox.clear();
            self.push(Message::Close(Some(CloseFrame {
                code: code.into(),
                reason: "".into(),
            })));
            return;
        }
        let reason = &reason[..reason.floor_char_boundary(LONGEST_REASON)];
        let frame = (code != NO_CODE).then(|| CloseFrame {
            code: code.into(),
            reason: reason.into(),
        });
        self.push(Message::Close(frame));
        let _ = tokio::time::timeout(CLOSE_WITHIN, self.read_to_end()).await;
    }

    /// Neither answers nor sends again, and returns when the peer has let go of the connection.
    pub(crate) async fn fall_silent(self) {
        let _ = tokio::io::copy(&mut self.socket.into_inner(), &mut tokio::io::sink()).await;
    }

    async fn read_to_end(&mut self) {
        for _ in 0..MOST_LAST_FRAMES {
            if self.next().await.is_err() {
                return;
            }
        }
    }
}

fn dead(waited: Duration) -> Failure {
    let seconds = waited.as_secs_f64();
    let why = format!("the link is dead: no frame and no pong for {seconds} s. Check the network");
    Failure::new(Cause::Passing, why)
}

fn dropped() -> Failure {
    Failure::new(
        Cause::Passing,
        "the connection dropped with no close frame (1006). Check the network, or try --reconnect",
    )
}

fn stalled() -> Failure {
    Failure::new(
        Cause::Passing,
        "the peer stopped reading what we send. Check the network and the peer",
    )
}

fn failure(error: Error) -> Failure {
    match error {
        Error::Capacity(_) => Failure::new(
            Cause::Protocol,
            format!(
                "a message was over the limit of {} MiB",
                LARGEST_MESSAGE >> 20
            ),
        ),
        Error::Io(_)
        | Error::ConnectionClosed
        | Error::AlreadyClosed
        | Error::Protocol(ProtocolError::ResetWithoutClosingHandshake) => dropped(),
        error => Failure::new(
            Cause::Protocol,
            format!("a malformed WebSocket frame arrived: {error}"),
        ),
    }
}
