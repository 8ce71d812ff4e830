//! One process of the user's agent, with our servers around it. It is a session's own, or it is
//! kept and takes the calls of many, as it would when deployed.
//!
//! Each session has a [`seat`] there. The [`switchboard`] passes on what the process does, and the
//! [`board`] says whose that is.

mod board;
mod connections;
mod exception;
mod made;
mod output;
mod process;
mod seat;
mod spec;
mod switchboard;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};
use tokio::task::JoinSet;

use super::sandbox::{Cell, WayIn};
use crate::backend::{relay, routes};
use crate::gateway::{Entrance, ForARoom, Place};
use crate::net::network::Network;
use crate::provider;
use crate::scenario::Scenario;
use crate::secret::{self, Secrets};
use board::{Board, SharedBoard};
pub(crate) use board::{SeatCall, job_suffix};
pub(crate) use connections::Expects;
pub(crate) use made::Seen;
use output::Output;
pub(crate) use output::Stopped;
pub(crate) use process::Exit;
use process::Process;
pub(crate) use seat::Seat;
pub(crate) use spec::{Agent, OwnMic, Takes};

/// How often a call that waits for a busy process looks at it again.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// The switchboard may itself be waiting for a session whose queue is full.
const FLUSHED_WITHIN: Duration = Duration::from_secs(1);

/// A Pipecat bot has one core for them all, and falls seconds behind with six or seven.
const MOST_WEBRTC_CALLS: usize = 4;

/// How long a process lasts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tenure {
    /// One session has it to itself. It ends with that, unless it is [kept](Host::is_kept) for the next.
    Own,
    Shared,
}

/// An agent that has its place, and has yet to be told of its line.
pub(crate) struct Starting {
    agent: Arc<Agent>,
    cell: Cell,
    refused_sockets: mpsc::Receiver<PathBuf>,
    /// Its variables so far, and the port on which it waits for a call.
    pub(crate) variables: Vec<(String, String)>,
    pub(crate) port: Option<u16>,
    pub(crate) rooms: Option<mpsc::Sender<ForARoom>>,
}

pub(crate) struct Host {
    pub(crate) agent: Arc<Agent>,
    pub(crate) tenure: Tenure,
    /// What the process is given in confidence.
    tokens: [String; 2],
    life: Mutex<Life>,
    exit: watch::Sender<Option<Exit>>,
    output: Output,
    board: SharedBoard,
    flush: mpsc::Sender<oneshot::Sender<()>>,
    /// One call rings at a time, so that the connection that follows is known to be its own.
    ringing: Arc<Semaphore>,
    /// Dropping these ends them.
    _servers: (Entrance, JoinSet<()>, Cell),
}

enum Life {
    /// It starts with its first session, which has all that it prints.
    Unstarted(WayIn),
    Running(Process),
    Over,
}

/// A session's turn to ring.
pub(crate) struct Turn {
    pub(crate) host: Arc<Host>,
    permit: Option<OwnedSemaphorePermit>,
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
            rooms: None,
        })
    }

    pub(crate) fn network(&self) -> &Network {
        &self.cell.network
    }

    /// Opens our servers. The variables are those that `scenario` asks for.
    pub(crate) async fn open(self, scenario: &Scenario, tenure: Tenure) -> io::Result<Host> {
        let Self {
            agent,
            cell,
            mut variables,
            refused_sockets,
            port,
            rooms,
        } = self;
        let (network, policy) = (&cell.network, &agent.policy);
        let (to_model, arrivals) = mpsc::channel(64);
        let (to_watch, relayed) = mpsc::channel(64);
        let entrance = Entrance::open(
            policy.clone(),
            &Place {
                network,
                port,
                rooms,
            },
            to_model,
            to_watch.clone(),
        )
        .await?;
        let to_reach_it = provider::environment(
            &policy.authority,
            entrance.port,
            &entrance.token,
            scenario.provider,
        )?;
        variables.extend(
            to_reach_it
                .into_iter()
                .map(|(name, value)| (name.into(), value)),
        );
        // With no sandbox, these vendors are reached for real.
        let keys =
            provider::cascade::key_variables(&policy.allowed).filter(|_| policy.is_sandboxed);
        variables.extend(keys.map(|name| (name.into(), entrance.token.clone())));
        variables.push((
            "STOPTEST_APP_MIC".into(),
            u8::from(agent.own_mic != OwnMic::Never).to_string(),
        ));
        variables.extend(behavior_variables(scenario));

        let mut servers = JoinSet::new();
        let (to_serve, requests) = mpsc::channel(64);
        let (listener, path) = (network.listen().await?, secret::token()?);
        let mut ports = vec![entrance.port, listener.local_addr()?.port()];
        variables.push((
            "STOPTEST_URL".into(),
            format!("http://{}/{path}", listener.local_addr()?),
        ));
        servers.spawn(routes::serve(listener, path.clone(), to_serve));
        for watched in &agent.backends {
            let listener = network.listen().await?;
            let port = listener.local_addr()?.port();
            ports.push(port);
            variables.push((watched.variable.clone(), watched.at(port)));
            servers.spawn(relay::serve(listener, watched.clone(), to_watch.clone()));
        }
        let board = SharedBoard::default();
        let (flush, flushes) = mpsc::channel(64);
        let sources = switchboard::Sources {
            flushes,
            arrivals,
            relayed,
            requests,
            refused_sockets,
        };
        servers.spawn(switchboard::run(sources, board.clone()));

        let mut way_in = agent.sandbox.way_in(&cell, policy, &ports)?;
        way_in.variables.extend(variables);
        Ok(Host {
            tenure,
            tokens: [entrance.token.clone(), path],
            life: Mutex::new(Life::Unstarted(way_in)),
            exit: watch::Sender::default(),
            output: Output::default(),
            board,
            flush,
            ringing: Arc::new(Semaphore::new(1)),
            _servers: (entrance, servers, cell),
            agent,
        })
    }
}

/// `STOPTEST_BEHAVIOR` for the main tool, and `STOPTEST_BEHAVIOR_BOOK_SLOT` for each by its name.
fn behavior_variables(scenario: &Scenario) -> Vec<(String, String)> {
    const PREFIX: &str = "STOPTEST_BEHAVIOR";
    let mut variables = vec![(PREFIX.to_owned(), scenario.main_tool().behavior.to_string())];
    for tool in &scenario.tool {
        let name = tool
            .name
            .to_uppercase()
            .replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        variables.push((format!("{PREFIX}_{name}"), tool.behavior.to_string()));
    }
    variables
}

impl Host {
    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.get()
    }

    fn life(&self) -> MutexGuard<'_, Life> {
        self.life.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until no other call rings or is about to reconnect, and the process keeps up with those that it has.
    pub(crate) async fn turn(self: &Arc<Self>) -> Turn {
        let permit = self.ringing.clone().acquire_owned().await.ok();
        while self.tenure == Tenure::Shared && self.board().is_busy() && !self.has_died() {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        Turn {
            host: self.clone(),
            permit,
        }
    }

    /// Whether it outlasts its sessions.
    pub(crate) fn is_kept(&self) -> bool {
        let is_meant_to = match (self.tenure, self.agent.takes) {
            (Tenure::Shared, _) => !self.board().is_a_cascade,
            (Tenure::Own, Takes::Jobs) => true,
            // It is shared by none, and too slow to start for each.
            (Tenure::Own, Takes::WebRtc) => self.board().is_a_cascade,
            (Tenure::Own, Takes::Sockets) => false,
        };
        is_meant_to && !self.has_died() && !self.takes_one_call()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.agent.takes == Takes::WebRtc && self.board().seated() >= MOST_WEBRTC_CALLS
    }

    pub(crate) fn has_died(&self) -> bool {
        self.exit.borrow().is_some()
    }

    /// Whether it has shown that it takes no more than one call.
    pub(crate) fn takes_one_call(&self) -> bool {
        self.board().takes_one_call
    }

    /// Whether it declares the tools of `scenario` as that wants, as far as it has shown.
    pub(crate) fn suits(&self, scenario: &Scenario) -> bool {
        let board = self.board();
        scenario.tool.iter().all(|tool| {
            board
                .behaviors
                .get(&tool.name)
                .is_none_or(|own| *own == tool.behavior)
        })
    }

    fn start(&self, secrets: &Secrets) -> io::Result<()> {
        let mut life = self.life();
        *life = match std::mem::replace(&mut *life, Life::Over) {
            Life::Unstarted(way_in) => {
                let spawned = Process::spawn(
                    &self.agent,
                    way_in,
                    &self.output,
                    secrets.clone(),
                    self.exit.clone(),
                );
                self.board().takes_one_call = spawned.is_err();
                Life::Running(spawned?)
            }
            other => other,
        };
        Ok(())
    }

    /// Waits until the sessions have all that the process has done so far.
    async fn flush(&self) {
        let (asked, flushed) = oneshot::channel();
        if self.flush.try_send(asked).is_ok() {
            let _ = tokio::time::timeout(FLUSHED_WITHIN, flushed).await;
        }
    }

    pub(crate) async fn end(&self) {
        let life = std::mem::replace(&mut *self.life(), Life::Over);
        if let Life::Running(process) = life {
            process.end().await;
        }
    }
}
