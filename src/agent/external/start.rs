//! Seats a session at its agent's process.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::own_jobs::OwnJobs;
use super::service::Service;
use super::{External, Stage};
use crate::agent::host::{self, Expects, Turn};
use crate::clock::Clock;
use crate::gateway::Gateway;
use crate::provider::{Reader, Wire};
use crate::secret::Secrets;

/// How long a process that has taken a call already may take to connect for another.
pub(super) const ANOTHER_CALL_WITHIN: Duration = Duration::from_secs(10);

impl External {
    /// Adds what the process is given in confidence to `secrets`.
    pub(crate) async fn start(
        turn: Turn,
        clock: Clock,
        log: PathBuf,
        secrets: &mut Secrets,
    ) -> io::Result<Self> {
        let (agent, key) = (turn.host.agent.clone(), secrets.only_ours());
        let records = match &agent.records {
            Some(records) => Some(records.follow(clock).await),
            None => None,
        };
        let (seat, inbox) = turn.take_seat(log, secrets)?;
        seat.expect(Expects::ForACall);
        let connect_within = if seat.number == 0 {
            agent.timeout.duration()
        } else {
            ANOTHER_CALL_WITHIN
        };
        Ok(Self {
            has_exited: false,
            has_hung_up: false,
            first_line: super::lag::FirstLine::Unsaid,
            exception: None,
            clock,
            gateway: Gateway::new(inbox.arrivals, key, clock),
            wire: Wire::default(),
            is_a_cascade: false,
            reader: Reader::new(&Wire::default()),
            stage: Stage::NeverSetUp,
            connect_by: Some(clock.now() + connect_within),
            turned_away: Default::default(),
            declared_tools: HashSet::new(),
            setup: None,
            preset: None,
            transcription: None,
            requests: inbox.requests,
            service: Service::new(host::job_suffix(seat.number)),
            relayed: inbox.relayed,
            reach: Default::default(),
            own_jobs: OwnJobs::new(agent.clone()),
            records,
            connects_for_each_call: false,
            mic: None,
            busy_until: None,
            seat,
            agent,
        })
    }

    /// How many sessions its process has had before this one.
    pub(crate) fn place(&self) -> usize {
        self.seat.number
    }
}
