//! Plays one scenario of the audit on the emulator, and judges it. Its timeline stays in memory.

use std::io::{self, Cursor, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::Error;
use super::outcome::Outcome;
use crate::agent::external::Agent;
use crate::caller::line::Calling;
use crate::check::Tolerances;
use crate::clock::ClockKind;
use crate::emulator::Emulator;
use crate::emulator::PhraseBook;
use crate::emulator::profile::Profiles;
use crate::runner;
use crate::scenario::Scenario;
use crate::secret::Secrets;
use crate::session::{self, Spec, Watcher};
use crate::timeline::RunStart;
use crate::timeline::reader::Reader;
use crate::timeline::start::Target;
use crate::timeline::writer::{Disk, Writer};

/// What every session of an audit shares.
pub(crate) struct Rig {
    /// With none, one of our own apps answers, on the virtual clock.
    pub(crate) agent: Option<Arc<Agent>>,
    pub(crate) calling: Option<Calling>,
    pub(crate) profile: Arc<Profiles>,
    pub(crate) tolerances: Tolerances,
    pub(crate) secrets: Secrets,
    /// Where an agent's output goes.
    pub(crate) scratch: PathBuf,
}

/// What is particular to one session.
pub(super) struct Part<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) seed: u64,
    /// It differs from session to session.
    pub(super) number: usize,
    pub(super) server: Option<&'a Handle>,
    pub(super) watcher: Option<Watcher>,
    pub(super) interrupt: watch::Receiver<bool>,
}

#[derive(Clone, Default)]
struct Memory(Arc<Mutex<Vec<u8>>>);

impl Memory {
    fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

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
    pub(super) fn clock(&self) -> ClockKind {
        match self.agent {
            Some(_) => ClockKind::Real,
            None => ClockKind::Virtual,
        }
    }

    pub(super) async fn play(&self, part: Part<'_>) -> Result<Outcome, Error> {
        let scenario = part.scenario;
        let mut book = PhraseBook::default();
        book.learn(scenario);
        let emulator = Emulator::new(
            self.profile.clone(),
            scenario.faults.lower(),
            book,
            part.seed,
            self.clock(),
            drop,
        );
        let mut serving = JoinSet::new();
        let dialer =
            runner::reach(emulator.clone(), part.server, &mut serving).map_err(Error::Session)?;

        let path = self.scratch.join(format!("{}.jsonl", part.number));
        let memory = Memory::default();
        let mut writer = Writer::new(
            Disk::Inline,
            path.clone(),
            Box::new(memory.clone()),
            &scenario.name,
            1,
        );
        writer.secrets = self.secrets.clone();
        let app_log = self.agent.as_ref().map(|_| writer.beside("app.log"));
        let spec = Spec {
            scenario,
            start: self.run_start(scenario, part.seed),
            clock: self.clock(),
            dialer,
            emulator: Some(emulator),
            agent: self.agent.clone(),
            calling: self.calling.clone(),
            writer,
            save_audio: false,
            crowded: false,
            watcher: part.watcher,
            interrupt: part.interrupt,
        };
        // Any other failure is in the timeline, and is judged.
        if let Err(failure) = session::run(spec).await
            && failure.ends_the_run()
        {
            return Err(Error::Session(failure));
        }
        let mut reader = Reader::new(&path, Box::new(Cursor::new(memory.take())));
        let timeline = reader.next().expect("a session writes its first line")?;
        Ok(Outcome {
            app_log,
            ..Outcome::of(timeline, self.tolerances)
        })
    }

    fn run_start(&self, scenario: &Scenario, seed: u64) -> RunStart {
        let mut start = RunStart {
            target: Some(Target::Emulator),
            seed: Some(seed),
            clock: Some(self.clock().to_string()),
            ..RunStart::of(scenario)
        };
        start.name_the_parties(
            Some(&self.profile.of(scenario.provider).name),
            session::parties(self.agent.as_deref(), self.calling.as_ref()),
        );
        start
    }
}
