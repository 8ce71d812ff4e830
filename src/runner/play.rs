//! One slot of the plan, made into a session: its emulator, its file and its first line.

use std::io;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::plan::Slot;
use super::pool::Pool;
use super::{Destination, Progress};
use crate::clock::ClockKind;
use crate::conversation::failure::{Cause, Failure};
use crate::emulator::Emulator;
use crate::emulator::PhraseBook;
use crate::emulator::profile::Profiles;
use crate::net::listen;
use crate::provider::connect::Dialer;
use crate::provider::endpoint::Endpoint;
use crate::scenario::Scenario;
use crate::session::{self, Spec, Watcher};
use crate::timeline::RunStart;
use crate::timeline::writer::{Disk, Writer};

/// More sessions at once than this trade up to 2 ms of a chunk's punctuality for CPU time.
const CROWD: usize = 128;

impl Pool {
    pub(super) async fn play(
        &self,
        slot: Slot,
        name: &str,
        disk: Disk,
        server: Option<&Handle>,
    ) -> Result<(), Failure> {
        let run = &self.run;
        let scenario = run.plan.scenario(slot.cell);
        // Ends this session's emulator when it is dropped.
        let mut serving = JoinSet::new();
        let mut secrets = run.secrets.clone();
        let mut own_emulator = None;
        let dialer = match &run.destination {
            Destination::Network { routes, .. } => {
                let route = routes
                    .iter()
                    .find(|route| route.provider == scenario.provider);
                route
                    .expect("each provider of the plan has a route")
                    .dialer(&mut secrets)
                    .await
            }
            Destination::Emulator(profile) => {
                let emulator = self.emulator(profile, &scenario, slot);
                own_emulator = Some(emulator.clone());
                reach(emulator, server, &mut serving)?
            }
        };
        let file = self.folder.join(format!("{name}.jsonl"));
        let mut writer = Writer::create(disk, file, &scenario.name, slot.run)?;
        writer.secrets = secrets;
        session::run(Spec {
            scenario: &scenario,
            start: self.run_start(&scenario, slot),
            clock: run.clock,
            dialer,
            emulator: own_emulator,
            agent: run.agent.clone(),
            calling: run.calling.clone(),
            writer,
            save_audio: run.save_audio,
            crowded: run.parallel > CROWD && run.clock == ClockKind::Real,
            watcher: run.show_steps.then(|| self.watcher(name)),
            interrupt: self.interrupt.clone(),
        })
        .await
    }

    fn emulator(&self, profile: &Arc<Profiles>, scenario: &Scenario, slot: Slot) -> Arc<Emulator> {
        let mut book = PhraseBook::default();
        book.learn(scenario);
        let seed = self.run.plan.seed_of(slot);
        let progress = self.progress.clone();
        Emulator::new(
            profile.clone(),
            scenario.faults.lower(),
            book,
            seed,
            self.run.clock,
            move |warning| {
                let _ = progress.try_send(Progress::EmulatorWarning(warning));
            },
        )
    }

    fn run_start(&self, scenario: &Scenario, slot: Slot) -> RunStart {
        let run = &self.run;
        let mut start = RunStart {
            target: Some(run.destination.target()),
            seed: Some(run.plan.seed_of(slot)),
            clock: Some(run.clock.to_string()),
            ..RunStart::of(scenario)
        };
        // Only the virtual clock gives the same events again.
        if run.clock == ClockKind::Virtual {
            start.replay = Some(run.plan.replay(slot, &run.replay_flags));
        }
        let profile = match &run.destination {
            Destination::Emulator(profile) => Some(profile.of(scenario.provider).name.as_str()),
            Destination::Network { .. } => None,
        };
        start.name_the_parties(
            profile,
            session::parties(run.agent.as_deref(), run.calling.as_ref()),
        );
        start
    }

    fn watcher(&self, session: &str) -> Watcher {
        let progress = self.progress.clone();
        let session = session.to_owned();
        Box::new(move |at, event| {
            // A terminal that cannot keep up loses lines, and delays nothing.
            let _ = progress.try_send(Progress::Event {
                session: session.clone(),
                at,
                event: Box::new(event),
            });
        })
    }
}

/// With a `server` runtime, the way to `emulator` is through a socket, and otherwise in memory.
pub(crate) fn reach(
    emulator: Arc<Emulator>,
    server: Option<&Handle>,
    serving: &mut JoinSet<()>,
) -> Result<Dialer, Failure> {
    match server {
        Some(server) => serve(emulator, server, serving).map_err(cannot_listen),
        None => Ok(emulator.dialer()),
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
