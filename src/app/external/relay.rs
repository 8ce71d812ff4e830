//! The agent's end of the relay: it takes the agent's connections, one at a time, in place of the
//! provider.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::clock::Clock;
use crate::conversation::failure::{Close, Failure};
use crate::net::link::{Ended, Frame, Link, Socket};
use crate::net::listen;
use crate::provider::Wire;
use crate::provider::accept::{self, Caller};
use crate::secret::Secrets;

/// On loopback, a ping unanswered for this long means that it hangs.
const HUNG_AFTER: Duration = Duration::from_secs(11);
const MOST_HANDSHAKES: usize = 16;

/// Something from the agent's side of the relay.
pub(crate) enum Arrival {
    Connection(Box<Socket>, Wire),
    TurnedAway(Arc<accept::Error>),
    Frame(Frame),
    Ended(Ended),
}

pub(super) struct Relay {
    clock: Clock,
    /// The listener, and links that are being closed. Dropping these ends them.
    tasks: JoinSet<()>,
    callers: mpsc::Receiver<Arrival>,
    link: Option<Link>,
    /// The real key, which must not reach the agent even if the server echoes it.
    key: Secrets,
}

impl Relay {
    /// Admits callers who give `token` as their key.
    pub(super) fn start(
        listener: TcpListener,
        tls: TlsAcceptor,
        token: String,
        key: Secrets,
        clock: Clock,
    ) -> Self {
        let (sender, callers) = mpsc::channel(64);
        let mut tasks = JoinSet::new();
        tasks.spawn(admit(listener, tls, token, sender));
        Self {
            clock,
            tasks,
            callers,
            link: None,
            key,
        }
    }

    /// `None` for a mere sign of life. Safe to cancel.
    pub(super) async fn next(&mut self) -> Option<Arrival> {
        let Some(link) = &mut self.link else {
            return self.callers.recv().await;
        };
        tokio::select! {
            biased;
            frame = link.next() => match frame {
                Ok(frame) => frame.map(Arrival::Frame),
                Err(ended) => Some(Arrival::Ended(ended)),
            },
            caller = self.callers.recv() => caller,
        }
    }

    pub(super) fn attach(&mut self, socket: Socket) {
        self.link = Some(Link::accepted(socket, self.clock));
    }

    pub(super) fn is_attached(&self) -> bool {
        self.link.is_some()
    }

    /// Ends the agent's connection: with a close frame, or by dropping it.
    pub(super) fn detach(&mut self, close: Option<Close>) {
        if let (Some(link), Some(close)) = (self.link.take(), close) {
            self.tasks
                .spawn(link.close(Close::new(close.code, self.key.hide(&close.reason))));
        }
    }

    /// Passes a server's frame on.
    pub(super) fn pass_on(&mut self, frame: &Frame) {
        let Some(link) = &mut self.link else { return };
        match str::from_utf8(frame.bytes()).map(|text| self.key.hide(text)) {
            Ok(Cow::Owned(hidden)) if frame.is_text() => link.send(Frame::text(hidden)),
            Ok(Cow::Owned(hidden)) => link.send(Frame::binary(hidden)),
            _ => link.send(frame.clone()),
        }
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        self.link.as_ref()?.deadline()
    }

    /// Pings a quiet agent, and lets go of one that neither answers nor reads.
    pub(super) fn watch(&mut self, now: Duration) -> Result<(), Failure> {
        let Some(link) = &mut self.link else {
            return Ok(());
        };
        let outcome = link.watch(now);
        if outcome.is_err() {
            self.link = None;
        }
        outcome
    }

    pub(super) fn hangs(&self) -> bool {
        self.link
            .as_ref()
            .is_some_and(|link| self.clock.now() > link.heard_at() + HUNG_AFTER)
    }
}

async fn admit(
    listener: TcpListener,
    tls: TlsAcceptor,
    token: String,
    relay: mpsc::Sender<Arrival>,
) {
    let mut handshakes = JoinSet::new();
    loop {
        let tcp = listen::next_caller(&listener).await;
        while handshakes.try_join_next().is_some() {}
        if handshakes.len() >= MOST_HANDSHAKES {
            continue;
        }
        let upgrade = accept::upgrade(tcp, Some(tls.clone()), Some(token.clone()));
        let relay = relay.clone();
        handshakes.spawn(async move {
            let arrival = match upgrade.await {
                Ok(Caller::Socket(socket, wire)) => Arrival::Connection(socket, wire),
                Ok(Caller::GivenToken) => return,
                Err(why) => Arrival::TurnedAway(Arc::new(why)),
            };
            let _ = relay.send(arrival).await;
        });
    }
}
