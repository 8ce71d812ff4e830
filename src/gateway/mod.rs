//! The one door out of an agent: it takes the agent's connections, one at a time, in place of the
//! provider. The real key never passes it.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::clock::Clock;
use crate::conversation::Provider;
use crate::conversation::failure::{Close, Failure};
use crate::net::link::{Ended, Frame, Link, Socket};
use crate::net::listen;
use crate::net::tls::Authority;
use crate::provider::accept::{self, Caller};
use crate::provider::{self, Wire};
use crate::secret::{self, Secrets};

/// On loopback, a ping unanswered for this long means that it hangs.
const HUNG_AFTER: Duration = Duration::from_secs(11);
const MOST_HANDSHAKES: usize = 16;

/// Something from the agent's side.
pub(crate) enum Arrival {
    Connection(Box<Socket>, Wire),
    TurnedAway(Arc<accept::Error>),
    Frame(Frame),
    Ended(Ended),
}

pub(crate) struct Gateway {
    clock: Clock,
    /// The listener, and links that are being closed. Dropping these ends them.
    tasks: JoinSet<()>,
    callers: mpsc::Receiver<Arrival>,
    link: Option<Link>,
    /// The real key, which must not reach the agent even if the server echoes it.
    key: Secrets,
}

impl Gateway {
    /// Admits callers who give its token as their key, and adds that to `secrets`. Returns the
    /// variables that point an SDK at it.
    pub(crate) fn open(
        authority: &Authority,
        provider: Provider,
        secrets: &mut Secrets,
        clock: Clock,
    ) -> std::io::Result<(Self, Vec<(String, String)>)> {
        let key = secrets.clone();
        let token = secret::token()?;
        secrets.add(&token);
        let listener = listen::listen(0)?;
        let port = listener.local_addr()?.port();
        let variables = provider::environment(authority, port, &token, provider)?.into_iter();
        let variables = variables.map(|(name, value)| (name.into(), value));

        let (sender, callers) = mpsc::channel(64);
        let mut tasks = JoinSet::new();
        tasks.spawn(admit(listener, authority.acceptor.clone(), token, sender));
        let gateway = Self {
            clock,
            tasks,
            callers,
            link: None,
            key,
        };
        Ok((gateway, variables.collect()))
    }

    /// `None` for a mere sign of life. Safe to cancel.
    pub(crate) async fn next(&mut self) -> Option<Arrival> {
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

    pub(crate) fn attach(&mut self, socket: Socket) {
        self.link = Some(Link::accepted(socket, self.clock));
    }

    pub(crate) fn is_attached(&self) -> bool {
        self.link.is_some()
    }

    /// Ends the agent's connection: with a close frame, or by dropping it.
    pub(crate) fn detach(&mut self, close: Option<Close>) {
        if let (Some(link), Some(close)) = (self.link.take(), close) {
            self.tasks
                .spawn(link.close(Close::new(close.code, self.key.hide(&close.reason))));
        }
    }

    /// Passes a server's frame on.
    pub(crate) fn pass_on(&mut self, frame: &Frame) {
        let Some(link) = &mut self.link else { return };
        match str::from_utf8(frame.bytes()).map(|text| self.key.hide(text)) {
            Ok(Cow::Owned(hidden)) if frame.is_text() => link.send(Frame::text(hidden)),
            Ok(Cow::Owned(hidden)) => link.send(Frame::binary(hidden)),
            _ => link.send(frame.clone()),
        }
    }

    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.link.as_ref()?.deadline()
    }

    /// Pings a quiet agent, and lets go of one that neither answers nor reads.
    pub(crate) fn watch(&mut self, now: Duration) -> Result<(), Failure> {
        let Some(link) = &mut self.link else {
            return Ok(());
        };
        let outcome = link.watch(now);
        if outcome.is_err() {
            self.link = None;
        }
        outcome
    }

    pub(crate) fn hangs(&self) -> bool {
        self.link
            .as_ref()
            .is_some_and(|link| self.clock.now() > link.heard_at() + HUNG_AFTER)
    }
}

async fn admit(
    listener: TcpListener,
    tls: TlsAcceptor,
    token: String,
    arrivals: mpsc::Sender<Arrival>,
) {
    let mut handshakes = JoinSet::new();
    loop {
        let tcp = listen::next_caller(&listener).await;
        while handshakes.try_join_next().is_some() {}
        if handshakes.len() >= MOST_HANDSHAKES {
            continue;
        }
        let upgrade = accept::upgrade(tcp, Some(tls.clone()), Some(token.clone()));
        let arrivals = arrivals.clone();
        handshakes.spawn(async move {
            let arrival = match upgrade.await {
                Ok(Caller::Socket(socket, wire)) => Arrival::Connection(socket, wire),
                Ok(Caller::GivenToken) => return,
                Err(why) => Arrival::TurnedAway(Arc::new(why)),
            };
            let _ = arrivals.send(arrival).await;
        });
    }
}
