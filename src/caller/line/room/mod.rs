//! Rooms of our own, for a LiveKit worker. Each call is a job for it, and a room in which the caller
//! looks like one who came in by SIP.

mod call;
mod caller;
mod server;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::rtc::Call;
use super::unanswered::DialError;
use crate::clock::Span;
use crate::gateway::ForARoom;
use crate::net::network::Network;
use crate::provider::livekit::signal::Roster;
use crate::provider::livekit::worker::{Dispatch, JobNews};
pub(crate) use caller::Caller;
use server::{Room, Server, ToRoom};

const ASK_EVERY: Duration = Duration::from_millis(250);
const BUSY_MINUTES: u64 = 3;

pub(super) struct Rooms {
    pub(super) door: mpsc::Sender<ForARoom>,
    server: Arc<Server>,
    /// Dropping this ends it.
    _serving: JoinSet<()>,
}

impl Rooms {
    pub(super) fn open() -> Arc<Self> {
        let ((door, requests), server) = (mpsc::channel(64), Arc::new(Server::default()));
        let mut _serving = JoinSet::new();
        _serving.spawn(server.clone().serve(requests));
        Arc::new(Self {
            door,
            server,
            _serving,
        })
    }

    pub(super) fn has_a_worker(&self) -> bool {
        self.server.has_a_worker()
    }

    /// Goes on until the worker registers. Each later step may take as long as `within`.
    pub(super) async fn call(
        &self,
        caller: Caller,
        network: Network,
        within: Span,
    ) -> Result<Call, DialError> {
        let mut room = self.server.new_room()?;
        let identity = self.dispatch(&mut room, &caller.metadata, within).await?;
        let roster = Roster::new(&identity, &caller.identity, caller.attributes);
        Call::place(|handset| call::carry(room, roster, network, within, handset)).await
    }

    /// Offers the job until the worker takes it, and returns the identity that it chose.
    async fn dispatch(
        &self,
        room: &mut Room,
        metadata: &str,
        within: Span,
    ) -> Result<String, DialError> {
        let (name, agent_name) = (room.name.clone(), self.server.workers_name().await);
        let job = Dispatch {
            room: &name,
            agent_name: &agent_name,
            metadata,
        };
        let give_up_at = Instant::now() + Duration::from_mins(BUSY_MINUTES);
        while Instant::now() < give_up_at {
            self.server.tell_worker(job.ask());
            match timeout(within.duration(), room.next()).await {
                Ok(ToRoom::Job(JobNews::Accepted { identity })) => {
                    self.server.tell_worker(job.assign(&identity));
                    return Ok(identity);
                }
                Ok(ToRoom::Job(JobNews::Rejected)) => return Err(DialError::Rejected),
                Ok(_) => tokio::time::sleep(ASK_EVERY).await,
                Err(_) => return Err(DialError::Silent(within)),
            }
        }
        Err(DialError::AlwaysBusy(BUSY_MINUTES))
    }
}
