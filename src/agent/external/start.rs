//! Starts an agent: its cell, our servers there, and then its process.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::own_jobs::OwnJobs;
use super::process::Process;
use super::{Agent, External, Stage, setup};
use crate::agent::sandbox::Cell;
use crate::backend::{relay, routes};
use crate::clock::Clock;
use crate::gateway::{Gateway, Place};
use crate::net::network::Network;
use crate::provider::{self, Reader, Wire};
use crate::scenario::Scenario;
use crate::secret::{self, Secrets};

/// An agent that has its place for a session, and has yet to be started there.
pub(crate) struct Starting {
    agent: Arc<Agent>,
    cell: Cell,
    refused_sockets: mpsc::Receiver<PathBuf>,
    /// Its variables so far, and the port on which it waits for a call.
    pub(crate) variables: Vec<(String, String)>,
    pub(crate) port: Option<u16>,
}

impl Starting {
    pub(crate) async fn new(agent: Arc<Agent>) -> io::Result<Self> {
        let (sender, refused_sockets) = mpsc::channel(64);
        Ok(Self {
            cell: agent.sandbox.cell(sender).await?,
            agent,
            refused_sockets,
            variables: Vec::new(),
            port: None,
        })
    }

    pub(crate) fn network(&self) -> &Network {
        &self.cell.network
    }

    /// Adds what it is given in confidence to `secrets`.
    pub(crate) async fn start(
        self,
        scenario: &Scenario,
        clock: Clock,
        log: PathBuf,
        secrets: &mut Secrets,
    ) -> io::Result<External> {
        let Self {
            agent,
            cell,
            mut variables,
            ..
        } = self;
        let (network, policy) = (&cell.network, &agent.policy);
        let place = Place {
            network,
            port: self.port,
        };
        let (to_watch, relayed) = mpsc::channel(64);
        let key = secrets.only_ours();
        let gateway = Gateway::open(policy.clone(), &place, to_watch.clone(), key, clock).await?;
        secrets.add(&gateway.token);
        let to_reach_it = provider::environment(
            &policy.authority,
            gateway.port,
            &gateway.token,
            scenario.provider,
        )?;
        variables.extend(
            to_reach_it
                .into_iter()
                .map(|(name, value)| (name.into(), value)),
        );
        variables.push((
            "STOPTEST_APP_MIC".into(),
            u8::from(agent.own_mic).to_string(),
        ));
        variables.extend(setup::behavior_variables(scenario));

        let mut servers = JoinSet::new();
        let (to_serve, requests) = mpsc::channel(64);
        let (listener, path) = (network.listen().await?, secret::token()?);
        secrets.add(&path);
        let mut ports = vec![gateway.port, listener.local_addr()?.port()];
        variables.push((
            "STOPTEST_URL".into(),
            format!("http://{}/{path}", listener.local_addr()?),
        ));
        servers.spawn(routes::serve(listener, path, to_serve));
        for watched in &agent.backends {
            let listener = network.listen().await?;
            let port = listener.local_addr()?.port();
            ports.push(port);
            variables.push((watched.variable.clone(), watched.at(port)));
            servers.spawn(relay::serve(listener, watched.clone(), to_watch.clone()));
        }

        let records = match &agent.records {
            Some(records) => Some(records.follow(clock).await),
            None => None,
        };
        let mut way_in = agent.sandbox.way_in(&cell, policy, &ports)?;
        way_in.variables.extend(variables);
        Ok(External {
            process: Process::spawn(&agent, way_in, log, secrets.clone())?,
            has_exited: false,
            clock,
            gateway,
            wire: Wire::default(),
            reader: Reader::new(&Wire::default()),
            stage: Stage::NeverSetUp,
            connect_by: Some(clock.now() + agent.timeout.duration()),
            turned_away: Default::default(),
            declared_tools: HashSet::new(),
            setup: None,
            preset: None,
            transcription: None,
            _servers: servers,
            requests,
            service: Default::default(),
            relayed,
            refused_sockets: self.refused_sockets,
            reach: Default::default(),
            own_jobs: OwnJobs::new(agent.clone()),
            records,
            connects_for_each_call: false,
            mic: None,
            busy_until: None,
            agent,
        })
    }
}
