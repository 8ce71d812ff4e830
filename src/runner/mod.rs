//! Many sessions: their order, how many at once, and the folder that they go into.

pub(crate) mod folder;
pub(crate) mod plan;

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::{JoinSet, LocalSet};

use crate::app::external::Agent;
use crate::clock::{ClockKind, ms};
use crate::conversation::failure::{Cause, Failure};
use crate::emulator::Emulator;
use crate::emulator::phrases::PhraseBook;
use crate::emulator::profile::Profile;
use crate::net::listen;
use crate::provider::connect::Dialer;
use crate::provider::endpoint::Endpoint;
use crate::session::{self, Spec, Watcher};
use crate::timeline::start::Target;
use crate::timeline::writer::{Disk, Writer};
use crate::timeline::{Event, RunStart};
use plan::{Plan, Slot};

/// Between two sessions that run one at a time on a real service, as the study had it.
pub(crate) const GAP: Duration = Duration::from_secs(2);
/// The first starts are spread over this, so that their chunks do not fall due together.
const STAGGER_OVER: Duration = Duration::from_secs(2);
/// More sessions at once than this trade up to 2 ms of a chunk's punctuality for CPU time.
const CROWD: usize = 128;

/// What the sessions talk to.
#[derive(Clone)]
pub(crate) enum Destination {
    Emulator(Arc<Profile>),
    Network {
        target: Target,
        endpoint: Endpoint,
        key: Option<SecretString>,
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

pub(crate) enum Progress {
    Event {
        session: String,
        at: Duration,
        event: Box<Event>,
    },
    Warning(String),
    Done {
        session: String,
        failure: Option<Failure>,
    },
}

pub(crate) struct Run {
    pub(crate) plan: Plan,
    pub(crate) destination: Destination,
    pub(crate) clock: ClockKind,
    pub(crate) parallel: usize,
    pub(crate) agent: Option<Arc<Agent>>,
    pub(crate) save_audio: bool,
    /// The flags that a replay needs besides the plan's.
    pub(crate) replay_flags: Vec<String>,
    /// Hidden from everything written, whether or not it is sent.
    pub(crate) key: Option<SecretString>,
    /// Report each event, and not only each session's end.
    pub(crate) show_steps: bool,
}

/// A run under way.
struct Pool {
    run: Run,
    folder: std::path::PathBuf,
    queue: Mutex<Box<dyn Iterator<Item = Slot> + Send>>,
    /// Sessions that an earlier run finished.
    finished: HashSet<String>,
    halted: AtomicBool,
    progress: SyncSender<Progress>,
    interrupt: watch::Receiver<bool>,
}

impl Run {
    /// Plays every session that is not among `finished`.
    pub(crate) fn execute(
        self,
        folder: &Path,
        finished: HashSet<String>,
        progress: SyncSender<Progress>,
        interrupt: watch::Receiver<bool>,
    ) -> io::Result<()> {
        let queue = Mutex::new(self.plan.slots());
        let pool = Pool {
            run: self,
            folder: folder.to_owned(),
            queue,
            finished,
            halted: AtomicBool::new(false),
            progress,
            interrupt,
        };
        match pool.run.clock {
            ClockKind::Real => pool.on_real_clock(),
            ClockKind::Virtual => std::thread::scope(|scope| {
                let workers: Vec<_> = (0..pool.run.parallel)
                    .map(|_| scope.spawn(|| pool.on_virtual_clock()))
                    .collect();
                workers.into_iter().try_for_each(|worker| {
                    worker
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
            }),
        }
    }

    pub(crate) fn has_gaps(&self) -> bool {
        self.parallel == 1 && self.destination.target() != Target::Emulator
    }
}

impl Pool {
    fn next(&self) -> Option<Slot> {
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        queue
            .find(|slot| {
                self.finished.is_empty() || !self.finished.contains(&self.run.plan.name(*slot))
            })
            .filter(|_| self.goes_on())
    }

    fn goes_on(&self) -> bool {
        !self.halted.load(Ordering::Relaxed) && !*self.interrupt.borrow()
    }

    /// Each session has a paused runtime of its own, so none can move another's clock.
    fn on_virtual_clock(&self) -> io::Result<()> {
        while let Some(slot) = self.next() {
            ClockKind::Virtual
                .runtime()?
                .block_on(self.play(slot, Disk::Inline, None));
        }
        Ok(())
    }

    /// One thread keeps every session's time. The emulator and the disk have one each.
    fn on_real_clock(self) -> io::Result<()> {
        let (server, disk) = (ClockKind::Real.runtime()?, Disk::thread());
        let handle = server.handle().clone();
        let (_serving, over) = tokio::sync::oneshot::channel::<()>();
        std::thread::spawn(move || server.block_on(over));
        let (pool, mut workers, local) = (Rc::new(self), JoinSet::new(), LocalSet::new());
        let stagger = (STAGGER_OVER / pool.run.parallel as u32).min(ms(137));
        for worker in 0..pool.run.parallel as u32 {
            let (pool, disk, handle) = (pool.clone(), disk.clone(), handle.clone());
            let work = async move {
                let (mut wait, mut interrupt) = (stagger * worker, pool.interrupt.clone());
                while let Some(slot) = pool.next() {
                    let _ =
                        tokio::time::timeout(wait, interrupt.wait_for(|interrupted| *interrupted))
                            .await;
                    if pool.goes_on() {
                        Box::pin(pool.play(slot, disk.clone(), Some(&handle))).await;
                    }
                    wait = if pool.run.has_gaps() {
                        GAP
                    } else {
                        Duration::ZERO
                    };
                }
            };
            workers.spawn_local_on(work, &local);
        }
        local.block_on(&ClockKind::Real.runtime()?, workers.join_all());
        Ok(())
    }

    async fn play(&self, slot: Slot, disk: Disk, server: Option<&Handle>) {
        let session = self.run.plan.name(slot);
        let failure = self.try_play(slot, &session, disk, server).await.err();
        self.halted.fetch_or(
            failure.as_ref().is_some_and(Failure::ends_the_run),
            Ordering::Relaxed,
        );
        let _ = self.progress.send(Progress::Done { session, failure });
    }

    async fn try_play(
        &self,
        slot: Slot,
        name: &str,
        disk: Disk,
        server: Option<&Handle>,
    ) -> Result<(), Failure> {
        let Run {
            plan,
            destination,
            clock,
            agent,
            ..
        } = &self.run;
        let (scenario, seed) = (plan.scenario(slot.cell), plan.seed_of(slot));
        let mut start = RunStart {
            target: Some(destination.target()),
            seed: Some(seed),
            clock: Some(clock.to_string()),
            ..RunStart::of(&scenario)
        };
        start.replay =
            (*clock == ClockKind::Virtual).then(|| plan.replay(slot, &self.run.replay_flags));
        // Ends this session's emulator when it is dropped.
        let mut serving = JoinSet::new();
        let (dialer, profile) = match destination {
            Destination::Network { endpoint, key, .. } => {
                (Dialer::network(endpoint.clone(), key.clone()), None)
            }
            Destination::Emulator(profile) => {
                let mut book = PhraseBook::default();
                book.learn(&scenario);
                let progress = self.progress.clone();
                let warn = move |warning| {
                    drop(progress.try_send(Progress::Warning(format!("the emulator {warning}"))))
                };
                let emulator =
                    Emulator::new(profile.clone(), scenario.faults, book, seed, *clock, warn);
                let dialer = match server {
                    Some(server) => serve(emulator, server, &mut serving).map_err(|error| {
                        Failure::new(
                            Cause::Passing,
                            format!("the emulator cannot listen: {error}. Lower --parallel"),
                        )
                    })?,
                    None => emulator.dialer(),
                };
                (dialer, Some(&profile.name))
            }
        };
        let mut writer = Writer::create(
            disk,
            self.folder.join(format!("{name}.jsonl")),
            &scenario.name,
            slot.run,
        )?;
        self.run
            .key
            .iter()
            .for_each(|key| writer.secrets.add(key.expose_secret()));
        start
            .params
            .insert("profile".into(), profile.cloned().into());
        start.params.insert(
            "app".into(),
            agent.as_ref().map(|agent| agent.command.clone()).into(),
        );
        start.params.insert(
            "app_mic".into(),
            agent.as_ref().is_some_and(|agent| agent.own_mic).into(),
        );
        let watcher = self.run.show_steps.then(|| -> Watcher {
            let (progress, session) = (self.progress.clone(), name.to_owned());
            // A terminal that cannot keep up loses lines, and delays nothing.
            Box::new(move |at, event| {
                drop(progress.try_send(Progress::Event {
                    session: session.clone(),
                    at,
                    event: Box::new(event),
                }))
            })
        });
        let (agent, interrupt) = (agent.clone(), self.interrupt.clone());
        session::run(Spec {
            scenario: &scenario,
            start,
            clock: *clock,
            dialer,
            agent,
            writer,
            save_audio: self.run.save_audio,
            crowded: self.run.parallel > CROWD && *clock == ClockKind::Real,
            watcher,
            interrupt,
        })
        .await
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
    Ok(Dialer::network(endpoint, None))
}
