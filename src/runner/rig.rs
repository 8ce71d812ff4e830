//! What all sessions of a run or an audit share, and how an order becomes a session on that.

use std::io::{self, Cursor, Write};
use std::path::PathBuf;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;

use super::fleet::{Deployed, Fleet};
use crate::agent::host::{Agent, OwnMic, Tenure, Turn};
use crate::caller::line::{Calling, Number};
use crate::clock::ClockKind;
use crate::conversation::failure::{Cause, Failure};
use crate::emulator::profile::Profiles;
use crate::emulator::{Emulator, PhraseBook};
use crate::net::listen;
use crate::provider::connect::Dialer;
use crate::provider::endpoint::Endpoint;
use crate::provider::route::Route;
use crate::scenario::Scenario;
use crate::secret::Secrets;
use crate::session::{self, Extent, Spec, Watcher};
use crate::timeline::reader::{self, Reader, Timeline};
use crate::timeline::start::Target;
use crate::timeline::writer::{Disk, Writer};
use crate::timeline::{Event, RunStart};

/// What the sessions talk to.
#[derive(Clone)]
pub(crate) enum Destination {
    Emulator(Arc<Profiles>),
    Network {
        target: Target,
        /// One for each provider of the plan.
        routes: Vec<Route>,
    },
}

impl Destination {
    pub(crate) fn target(&self) -> Target {
        match self {
            Self::Emulator(_) => Target::Emulator,
            Self::Network { target, .. } => *target,
        }
    }
}

/// What the sessions tell whoever shows them.
pub(crate) enum Progress {
    Event {
        session: String,
        at: Duration,
        event: Box<Event>,
    },
    /// The emulator met something that it cannot handle faithfully.
    EmulatorWarning(String),
    /// The session met a quota, and will be tried once more.
    Waiting { session: String, wait: Duration },
    Done {
        session: String,
        failure: Option<Failure>,
    },
}

#[derive(Clone)]
pub(crate) struct Rig {
    pub(crate) destination: Destination,
    pub(crate) clock: ClockKind,
    /// With none, one of our own apps answers.
    pub(crate) agent: Option<Arc<Agent>>,
    pub(crate) calling: Option<Calling>,
    pub(crate) save_audio: bool,
    /// Hidden from everything written, whether or not they are sent.
    pub(crate) secrets: Secrets,
    /// Before a session that met a quota is tried once more.
    pub(crate) quota_wait: Duration,
}

/// One session to play.
pub(crate) struct Order {
    pub(crate) scenario: Scenario,
    /// Its files, without their endings.
    pub(crate) name: String,
    pub(crate) run: u64,
    pub(crate) seed: u64,
    /// The command that gives the same events again.
    pub(crate) replay: Option<String>,
    pub(crate) extent: Extent,
    pub(crate) keep: Keep,
    /// Of the agent's process.
    pub(crate) tenure: Tenure,
}

/// Where a timeline goes. An agent's log goes into the folder either way.
#[derive(Clone, Copy)]
pub(crate) enum Keep {
    OnDisk,
    InMemory,
}

/// What the pool gives a session to run with.
pub(super) struct Berth<'a> {
    pub(super) file: PathBuf,
    pub(super) disk: Disk,
    /// Where the emulator serves its socket. With none, it is reached in memory.
    pub(super) server: Option<&'a Handle>,
    pub(super) crowded: bool,
    pub(super) watcher: Option<Watcher>,
    pub(super) progress: Option<SyncSender<Progress>>,
    pub(super) interrupt: watch::Receiver<bool>,
}

/// The user's agent, for one session.
#[derive(Default)]
struct Answering {
    turn: Option<io::Result<Turn>>,
    number: Option<Number>,
    second_caller: Option<oneshot::Sender<()>>,
}

pub(crate) struct Played {
    pub(crate) failure: Option<Failure>,
    pub(crate) file: PathBuf,
    memory: Memory,
}

impl Played {
    /// That of an order which was kept in memory.
    pub(crate) fn timeline(self) -> Option<Result<Timeline, reader::Error>> {
        let bytes =
            std::mem::take(&mut *self.memory.0.lock().unwrap_or_else(PoisonError::into_inner));
        Reader::new(&self.file, Box::new(Cursor::new(bytes))).next()
    }
}

#[derive(Clone, Default)]
struct Memory(Arc<Mutex<Vec<u8>>>);

impl Write for Memory {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Rig {
    /// For our own apps on the emulator's default profiles, and on the virtual clock.
    pub(crate) fn emulated(profiles: Profiles) -> Self {
        Self {
            destination: Destination::Emulator(profiles.into()),
            clock: ClockKind::Virtual,
            agent: None,
            calling: None,
            save_audio: false,
            secrets: Secrets::default(),
            quota_wait: Duration::ZERO,
        }
    }

    pub(super) async fn play(&self, order: &Order, berth: Berth<'_>, fleet: &Fleet) -> Played {
        let (file, memory) = (berth.file.clone(), Memory::default());
        let outcome = match &self.agent {
            // Boxed, so that a session with no agent keeps no room for it.
            Some(agent) => {
                Box::pin(self.play_with(agent, order, berth, fleet, memory.clone())).await
            }
            None => {
                self.try_to_play(order, berth, Answering::default(), memory.clone())
                    .await
            }
        };
        Played {
            failure: outcome.err(),
            file,
            memory,
        }
    }

    async fn play_with(
        &self,
        agent: &Arc<Agent>,
        order: &Order,
        berth: Berth<'_>,
        fleet: &Fleet,
        memory: Memory,
    ) -> Result<(), Failure> {
        let (deployed, turn) = match fleet
            .turn(agent, self.calling.as_ref(), &order.scenario, order.tenure)
            .await
        {
            Ok(both) => both,
            Err(error) => {
                let answering = Answering {
                    turn: Some(Err(error)),
                    ..Answering::default()
                };
                return self.try_to_play(order, berth, answering, memory).await;
            }
        };
        let ((rings, rung), (is_over, interrupt)) = (oneshot::channel(), watch::channel(false));
        let seconds_berth = Berth {
            file: berth.file.with_extension("second.jsonl"),
            disk: Disk::Inline,
            watcher: None,
            progress: None,
            interrupt,
            ..berth
        };
        let answering = Answering {
            turn: Some(Ok(turn)),
            number: deployed.number.clone(),
            second_caller: Some(rings),
        };
        let first = async {
            let outcome = self.try_to_play(order, berth, answering, memory).await;
            is_over.send_replace(true);
            outcome
        };
        let second = async {
            if rung.await.is_ok() {
                Box::pin(self.play_second_caller(order, seconds_berth, deployed.clone())).await;
            }
        };
        let (outcome, ()) = tokio::join!(first, second);
        fleet.take_back(deployed).await;
        outcome
    }

    /// Nothing is kept of this call. Only what it does to the first is judged.
    async fn play_second_caller(&self, first: &Order, berth: Berth<'_>, deployed: Deployed) {
        let order = Order {
            scenario: first.scenario.of_second_caller(),
            name: first.name.clone(),
            seed: !first.seed,
            replay: None,
            keep: Keep::InMemory,
            ..*first
        };
        let log = berth.file.with_extension("app.log");
        let answering = Answering {
            turn: Some(Ok(deployed.host.turn().await)),
            number: deployed.number,
            second_caller: None,
        };
        let _ = self
            .try_to_play(&order, berth, answering, Memory::default())
            .await;
        let _ = std::fs::remove_file(log);
    }

    async fn try_to_play(
        &self,
        order: &Order,
        berth: Berth<'_>,
        answering: Answering,
        memory: Memory,
    ) -> Result<(), Failure> {
        let scenario = &order.scenario;
        // Ends this session's emulator when it is dropped.
        let mut serving = JoinSet::new();
        let mut secrets = self.secrets.clone();
        let (dialer, emulator) = match &self.destination {
            Destination::Network { routes, .. } => {
                let route = routes
                    .iter()
                    .find(|route| route.provider == scenario.provider);
                let route = route.expect("each provider of the plan has a route");
                (route.dialer(&mut secrets).await, None)
            }
            Destination::Emulator(profiles) => {
                let emulator = self.emulator(profiles, order, berth.progress);
                let dialer = match berth.server {
                    Some(server) => {
                        serve(emulator.clone(), server, &mut serving).map_err(cannot_listen)?
                    }
                    None => emulator.clone().dialer(),
                };
                (dialer, Some(emulator))
            }
        };
        let (file, name) = (berth.file, &scenario.name);
        let mut writer = match order.keep {
            Keep::OnDisk => Writer::create(berth.disk, file, name, order.run)?,
            Keep::InMemory => Writer::new(Disk::Inline, file, Box::new(memory), name, order.run),
        };
        writer.secrets = secrets;
        session::run(Spec {
            scenario,
            start: self.run_start(order),
            extent: order.extent,
            clock: self.clock,
            dialer,
            emulator,
            agent: answering.turn,
            number: answering.number,
            second_caller: answering.second_caller,
            writer,
            save_audio: self.save_audio && matches!(order.keep, Keep::OnDisk),
            crowded: berth.crowded,
            watcher: berth.watcher,
            interrupt: berth.interrupt,
        })
        .await
    }

    fn emulator(
        &self,
        profiles: &Arc<Profiles>,
        order: &Order,
        progress: Option<SyncSender<Progress>>,
    ) -> Arc<Emulator> {
        let mut book = PhraseBook::default();
        book.learn(&order.scenario);
        let warn = move |warning| {
            if let Some(progress) = &progress {
                let _ = progress.try_send(Progress::EmulatorWarning(warning));
            }
        };
        let standing = order.scenario.faults.lower();
        Emulator::new(
            profiles.clone(),
            standing,
            book,
            order.seed,
            self.clock,
            warn,
        )
    }

    fn run_start(&self, order: &Order) -> RunStart {
        let mut start = RunStart {
            target: Some(self.destination.target()),
            seed: Some(order.seed),
            clock: Some(self.clock.to_string()),
            replay: order.replay.clone(),
            ..RunStart::of(&order.scenario)
        };
        let profile = match &self.destination {
            Destination::Emulator(profiles) => {
                Some(profiles.of(order.scenario.provider).name.as_str())
            }
            Destination::Network { .. } => None,
        };
        let agent = self.agent.as_deref();
        start.sandbox = agent.map(|agent| agent.sandbox.walls());
        start.allowed = agent.map(|agent| agent.allowed.clone()).unwrap_or_default();
        let params = &mut start.params;
        params.insert("profile".into(), profile.into());
        let command = agent.map(|agent| self.secrets.hide_all(&agent.command));
        params.insert("app".into(), command.into());
        params.insert(
            "app_mic".into(),
            agent
                .is_some_and(|agent| agent.own_mic == OwnMic::Always)
                .into(),
        );
        if let Some(calling) = &self.calling {
            params.insert("call".into(), calling.carrier.name().into());
        }
        start
    }
}

/// Serves `emulator` on a loopback port of its own, from the `server` runtime.
fn serve(
    emulator: Arc<Emulator>,
    server: &Handle,
    serving: &mut JoinSet<()>,
) -> io::Result<Dialer> {
    let _inside = server.enter();
    let listener = listen::listen(0)?;
    let endpoint = Endpoint::loopback(listener.local_addr()?.port());
    serving.spawn(emulator.serve(listener, None));
    Ok(Dialer::anonymous(endpoint))
}

fn cannot_listen(error: io::Error) -> Failure {
    let message = format!("the emulator cannot listen: {error}. Lower --parallel");
    Failure::new(Cause::Passing, message)
}
