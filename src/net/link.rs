//! An open WebSocket that never makes its owner wait to send, and says when its peer is gone.

use std::collections::VecDeque;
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

/// The largest message, whole or in fragments. Google's audio frames are some 20 KB.
const LARGEST_MESSAGE: usize = 4 << 20;
/// What may wait for a peer that is not reading.
const LARGEST_BACKLOG: usize = 8 << 20;
const STALLED_AFTER: Duration = Duration::from_secs(10);
const PING_AFTER: Duration = Duration::from_secs(5);
/// Google's pongs have been reported to take up to 30 s.
const PONG_WITHIN: Duration = Duration::from_secs(35);
const CLOSE_WITHIN: Duration = Duration::from_secs(1);
/// RFC 6455. Past it, some clients lose the reason altogether.
const LONGEST_REASON: usize = 123;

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
    let socket = |end, role| Socket::from_raw_socket(Box::new(end), role, Some(config()));
    (
        socket(client, Role::Client).await,
        socket(server, Role::Server).await,
    )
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

pub(crate) struct Link {
    socket: Socket,
    clock: Clock,
    outbox: VecDeque<Message>,
    backlog: usize,
    /// Since when the peer has taken nothing of what waits for it.
    blocked_since: Option<Duration>,
    heard_at: Duration,
    pinged_at: Option<Duration>,
    broken: Option<Failure>,
}

impl Link {
    pub(crate) fn new(socket: Socket, clock: Clock) -> Self {
        let heard_at = clock.now();
        Self {
            socket,
            clock,
            outbox: VecDeque::new(),
            backlog: 0,
            blocked_since: None,
            heard_at,
            pinged_at: None,
            broken: None,
        }
    }

    /// Writes at once if the socket has room, and queues otherwise. A failure shows in `next`.
    pub(crate) fn send(&mut self, frame: Frame) {
        self.push(frame.0);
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
        let mut drain = || {
            loop {
                ready!(self.socket.poll_flush_unpin(cx))?;
                self.blocked_since = None;
                let Some(message) = self.outbox.pop_front() else {
                    return Poll::Ready(Ok(()));
                };
                self.backlog -= message.len();
                self.socket.start_send_unpin(message)?;
            }
        };
        match drain() {
            Poll::Pending => drop(self.blocked_since.get_or_insert(self.clock.now())),
            Poll::Ready(Ok(())) => {}
            Poll::Ready(Err(error)) => drop(self.broken.get_or_insert(failure(error))),
        }
    }

    /// The next frame, or why there will be none. `None` is a pong. Safe to cancel.
    pub(crate) async fn next(&mut self) -> Result<Option<Frame>, Ended> {
        std::future::poll_fn(|cx| {
            if self.blocked_since.is_some() {
                self.write(cx);
            }
            // Read even after a failed write: the close frame that explains it may be waiting.
            let message = match (self.socket.poll_next_unpin(cx), &self.broken) {
                (Poll::Pending, None) => return Poll::Pending,
                (Poll::Pending, Some(failure)) => {
                    return Poll::Ready(Err(Ended::Failed(failure.clone())));
                }
                (Poll::Ready(message), _) => message
                    .unwrap_or(Err(Error::ConnectionClosed))
                    .map_err(|error| Ended::Failed(failure(error)))?,
            };
            (self.heard_at, self.pinged_at) = (self.clock.now(), None);
            Poll::Ready(match message {
                Message::Close(Some(frame)) => Err(Ended::Closed(Close::new(
                    frame.code.into(),
                    frame.reason.as_str(),
                ))),
                Message::Close(None) => Err(Ended::Closed(Close::new(1005, ""))),
                Message::Text(_) | Message::Binary(_) => Ok(Some(Frame(message))),
                _ => Ok(None),
            })
        })
        .await
    }

    /// When `watch` next has something to do.
    pub(crate) fn deadline(&self) -> Option<Duration> {
        let silence = self
            .pinged_at
            .map_or(self.heard_at + PING_AFTER, |at| at + PONG_WITHIN);
        soonest([
            Some(silence),
            self.blocked_since.map(|since| since + STALLED_AFTER),
        ])
    }

    /// Pings a quiet peer, and fails if it neither answers nor reads.
    pub(crate) fn watch(&mut self, now: Duration) -> Result<(), Failure> {
        if self.backlog > LARGEST_BACKLOG
            || self
                .blocked_since
                .is_some_and(|since| now >= since + STALLED_AFTER)
        {
            return Err(stalled());
        }
        if self.pinged_at.is_some_and(|at| now >= at + PONG_WITHIN) {
            let why = format!(
                "the link is dead: no frame and no pong for {} s. Check the network",
                PONG_WITHIN.as_secs()
            );
            return Err(Failure::new(Cause::Passing, why));
        }
        if now >= self.heard_at + PING_AFTER {
            self.ping(now);
        }
        Ok(())
    }

    /// Whether the peer has yet to take something that we sent.
    pub(crate) fn is_blocked(&self) -> bool {
        self.blocked_since.is_some()
    }

    /// When the peer last showed life.
    pub(crate) fn heard_at(&self) -> Duration {
        self.heard_at
    }

    /// Whether the peer has shown life after `since`. Pings it if not.
    pub(crate) fn is_alive_after(&mut self, since: Duration, now: Duration) -> bool {
        if self.heard_at < since {
            self.ping(now);
        }
        self.heard_at >= since
    }

    fn ping(&mut self, now: Duration) {
        if self.pinged_at.is_none() {
            self.pinged_at = Some(now);
            self.push(Message::Ping(Bytes::new()));
        }
    }

    /// Sends what is queued and a close frame, and waits briefly for the peer's.
    pub(crate) async fn close(mut self, Close { code, reason }: Close) {
        let reason = &reason[..reason.floor_char_boundary(LONGEST_REASON)];
        // 1005 stands for a close frame with no code, and may not be sent itself.
        let frame = (code != 1005).then(|| CloseFrame {
            code: code.into(),
            reason: reason.into(),
        });
        self.push(Message::Close(frame));
        // A peer that floods us is not waited for either.
        let farewell = async {
            for _ in 0..256 {
                self.next().await?;
            }
            Ok::<_, Ended>(())
        };
        let _ = tokio::time::timeout(CLOSE_WITHIN, farewell).await;
    }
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
        | Error::Protocol(ProtocolError::ResetWithoutClosingHandshake) => Failure::new(
            Cause::Passing,
            "the connection dropped with no close frame (1006). Check the network, or try --reconnect",
        ),
        error => Failure::new(
            Cause::Protocol,
            format!("a malformed WebSocket frame arrived: {error}"),
        ),
    }
}
