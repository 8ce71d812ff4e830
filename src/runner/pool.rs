//! A run under way: workers that take sessions from one queue until it is empty or the run halts.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::SyncSender;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};
use tokio::task::{JoinSet, LocalSet};

use super::folder::{self, Folder};
use super::plan::Slot;
use super::{Progress, Run};
use crate::clock::{ClockKind, ms};
use crate::conversation::failure::{Cause, Failure};
use crate::timeline::writer::Disk;

/// The first starts are spread over this, so that their chunks do not fall due together.
const STAGGER_OVER: Duration = Duration::from_secs(2);
/// No multiple of a chunk's usual length, for the same reason.
const WIDEST_STAGGER: Duration = ms(137);

pub(super) struct Pool {
    pub(super) run: Run,
    pub(super) folder: PathBuf,
    pub(super) progress: SyncSender<Progress>,
    pub(super) interrupt: watch::Receiver<bool>,
    queue: Mutex<Box<dyn Iterator<Item = Slot> + Send>>,
    /// Sessions that an earlier run finished.
    finished: HashSet<String>,
    /// A session failed in a way that every other would.
    halted: AtomicBool,
}

impl Pool {
    pub(super) fn new(
        run: Run,
        folder: &Folder,
        progress: SyncSender<Progress>,
        interrupt: watch::Receiver<bool>,
    ) -> Self {
        Self {
            queue: Mutex::new(run.plan.slots()),
            run,
            folder: folder.path.clone(),
            progress,
            interrupt,
            finished: folder.finished.clone(),
            halted: AtomicBool::new(false),
        }
    }

    pub(super) fn play_all(self) -> io::Result<()> {
        match self.run.clock {
            ClockKind::Real => self.on_real_clock(),
            ClockKind::Virtual => self.on_virtual_clock(),
        }
    }

    fn next(&self) -> Option<Slot> {
        if !self.goes_on() {
            return None;
        }
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        queue.find(|slot| !self.is_finished(*slot))
    }

    fn is_finished(&self, slot: Slot) -> bool {
        !self.finished.is_empty() && self.finished.contains(&self.run.plan.name(slot))
    }

    fn goes_on(&self) -> bool {
        !self.halted.load(Ordering::Relaxed) && !*self.interrupt.borrow()
    }

    /// A thread for each worker.
    fn on_virtual_clock(&self) -> io::Result<()> {
        std::thread::scope(|scope| {
            let mut workers = Vec::new();
            for _ in 0..self.run.parallel {
                workers.push(scope.spawn(|| self.virtual_worker()));
            }
            for worker in workers {
                worker
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            }
            Ok(())
        })
    }

    /// Each session has a paused runtime of its own, so none can move another's clock.
    fn virtual_worker(&self) -> io::Result<()> {
        while let Some(slot) = self.next() {
            let runtime = ClockKind::Virtual.runtime()?;
            runtime.block_on(self.play_and_report(slot, Disk::Inline, None));
        }
        Ok(())
    }

    /// One thread keeps every session's time. The emulator and the disk have one each.
    fn on_real_clock(self) -> io::Result<()> {
        let disk = Disk::thread();
        let server_runtime = ClockKind::Real.runtime()?;
        let server = server_runtime.handle().clone();
        // The emulator's thread ends when this function drops the sender.
        let (_serving, over) = oneshot::channel::<()>();
        std::thread::spawn(move || server_runtime.block_on(over));

        let parallel = self.run.parallel as u32;
        let stagger = (STAGGER_OVER / parallel).min(WIDEST_STAGGER);
        let pool = Rc::new(self);
        let mut workers = JoinSet::new();
        let local = LocalSet::new();
        for worker in 0..parallel {
            let work = pool
                .clone()
                .real_worker(stagger * worker, disk.clone(), server.clone());
            workers.spawn_local_on(work, &local);
        }
        local.block_on(&ClockKind::Real.runtime()?, workers.join_all());
        Ok(())
    }

    async fn real_worker(self: Rc<Self>, first_wait: Duration, disk: Disk, server: Handle) {
        let mut wait = first_wait;
        while let Some(slot) = self.next() {
            self.rest(wait).await;
            if self.goes_on() {
                // Boxed, so that a worker that only waits holds no session's worth of memory.
                Box::pin(self.play_and_report(slot, disk.clone(), Some(&server))).await;
            }
            wait = self.run.gap();
        }
    }

    /// Waits, unless the run is interrupted.
    async fn rest(&self, wait: Duration) {
        let mut interrupt = self.interrupt.clone();
        let interrupted = interrupt.wait_for(|interrupted| *interrupted);
        let _ = tokio::time::timeout(wait, interrupted).await;
    }

    /// Whether the run still goes on after the wait.
    async fn wait_out_quota(&self, session: &str) -> bool {
        if self.goes_on() {
            let wait = self.run.quota_wait;
            let session = session.to_owned();
            let _ = self.progress.send(Progress::Waiting { session, wait });
            self.rest(wait).await;
        }
        self.goes_on()
    }

    async fn play_and_report(&self, slot: Slot, disk: Disk, server: Option<&Handle>) {
        let session = self.run.plan.name(slot);
        let mut failure = self.play(slot, &session, disk.clone(), server).await.err();
        if failure
            .as_ref()
            .is_some_and(|failure| failure.is_worth_a_wait)
            && self.wait_out_quota(&session).await
        {
            failure = match folder::set_session_aside(&self.folder, &session) {
                Ok(()) => self.play(slot, &session, disk, server).await.err(),
                Err(error) => Some(Failure::new(Cause::Disk, error.to_string())),
            };
        }
        if let Some(failure) = &failure
            && failure.ends_the_run()
        {
            self.halted.store(true, Ordering::Relaxed);
        }
        let _ = self.progress.send(Progress::Done { session, failure });
    }
}
