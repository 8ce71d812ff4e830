//! The one door out of an agent. It takes the place of the provider, for one connection at a time,
//! and in the sandbox that of every other service too. The real key never passes it.

mod arrival;
#[cfg(target_os = "linux")]
mod closed_ports;
mod door;
mod everywhere;
mod names;
mod policy;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::backend::relay::{Relayed, StandIn};
use crate::clock::Clock;
use crate::conversation::failure::{Close, Failure};
use crate::net::link::{self, Frame, Link, Socket};
use crate::net::network::Network;
use crate::secret::{self, Secrets};
pub(crate) use arrival::{Arrival, ForARoom};
use door::Door;
pub(crate) use policy::Policy;
#[cfg(target_os = "linux")]
pub(crate) use {everywhere::REDIRECT_PORT, names::AGENTS_ADDRESS};

/// On loopback, a ping unanswered for this long means that it hangs.
const HUNG_AFTER: Duration = Duration::from_secs(11);

/// Where an agent's process is.
pub(crate) struct Place<'a> {
    pub(crate) network: &'a Network,
    /// The one on which it waits for our call.
    pub(crate) port: Option<u16>,
    /// Who answers as LiveKit's server, if it is called as a worker.
    pub(crate) rooms: Option<mpsc::Sender<ForARoom>>,
}

/// Where all of one process's connections come in. Dropping it ends them.
pub(crate) struct Entrance {
    /// What the agent is told of, and its key there.
    pub(crate) port: u16,
    pub(crate) token: String,
    _tasks: JoinSet<()>,
}

impl Entrance {
    /// What is for the model goes to `arrivals`, and the rest to `session`.
    pub(crate) async fn open(
        policy: Arc<Policy>,
        place: &Place<'_>,
        arrivals: mpsc::Sender<Arrival>,
        session: mpsc::Sender<Relayed>,
    ) -> std::io::Result<Self> {
        let door = Arc::new(Door {
            stand_in: Arc::new(StandIn::new(policy.routes.clone())),
            policy,
            token: secret::token()?,
            agents_port: place.port,
            rooms: place.rooms.clone(),
            worker: Default::default(),
            arrivals,
            session,
        });
        let mut tasks = JoinSet::new();
        if place.network.is_its_own() {
            everywhere::listen(place.network, &door, &mut tasks).await?;
        }
        let listener = place.network.listen().await?;
        let (port, token) = (listener.local_addr()?.port(), door.token.clone());
        tasks.spawn(door.serve(listener, |_| None));
        Ok(Self {
            port,
            token,
            _tasks: tasks,
        })
    }
}

/// One session's end of the agent's connection to the model.
pub(crate) struct Gateway {
    clock: Clock,
    /// Links that are being closed.
    tasks: JoinSet<()>,
    callers: mpsc::Receiver<Arrival>,
    link: Option<Link>,
    ping_at: Duration,
    /// The real key, which must not reach the agent even if the server echoes it.
    key: Secrets,
}

impl Gateway {
    pub(crate) fn new(callers: mpsc::Receiver<Arrival>, key: Secrets, clock: Clock) -> Self {
        Self {
            clock,
            tasks: JoinSet::new(),
            callers,
            link: None,
            ping_at: Duration::ZERO,
            key,
        }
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

    pub(crate) fn turn_callers_away(&mut self) {
        self.callers.close();
        while self.callers.try_recv().is_ok() {}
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

    pub(crate) fn ping_now_and_then(&mut self) {
        let now = self.clock.now();
        if let Some(link) = self.link.as_mut().filter(|_| now >= self.ping_at) {
            link.ping(now);
            self.ping_at = now + link::PROBE_EVERY;
        }
    }

    pub(crate) fn take_round_trip(&mut self) -> Option<Duration> {
        self.link.as_mut()?.take_round_trip()
    }

    pub(crate) fn hangs(&self) -> bool {
        self.link
            .as_ref()
            .is_some_and(|link| self.clock.now() > link.heard_at() + HUNG_AFTER)
    }
}
