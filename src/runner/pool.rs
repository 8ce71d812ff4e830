//! The one pool: it plays what a [`Feed`] orders, until that has no more or the pool halts.
//!
//! On the real clock one thread keeps every session's time, and the emulator and the disk have one
//! each. On the virtual clock each session has a paused runtime of its own, on any core.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::runtime::{Handle, Runtime};
use tokio::sync::{Notify, oneshot, watch};
use tokio::task::{JoinSet, LocalSet};

use super::fleet::Fleet;
use super::rig::{Berth, Order, Played, Progress, Rig};
use super::throttle::{Load, Share, Throttle};
use super::{folder, memory};
use crate::agent::host::Takes;
use crate::agent::host::Tenure;
use crate::clock::{ClockKind, ms};
use crate::conversation::failure::{Cause, Failure};
use crate::session::Watcher;
use crate::timeline::writer::Disk;

/// The first starts are spread over this, so that their chunks do not fall due together.
const STAGGER_OVER: Duration = Duration::from_secs(2);
/// No multiple of a chunk's usual length, for the same reason.
const WIDEST_STAGGER: Duration = ms(137);
/// More sessions at once than this trade up to 2 ms of a chunk's punctuality for CPU time.
const CROWD: usize = 128;
/// Virtual sessions are ordered so far ahead and taken back in turn, whatever the cores. So a feed
/// that learns from them orders the same on any machine.
const AHEAD: usize = 64;

/// Orders sessions, and takes in what came of them.
pub(crate) trait Feed {
    /// What it needs to know an order again.
    type Ticket: Send + 'static;
    type Outcome: Send + 'static;

    /// With none, more may come once the sessions that are out are back.
    fn next(&mut self) -> Option<(Self::Ticket, Order)>;
    /// The same, while no further process can be started.
    fn next_shared(&mut self) -> Option<(Self::Ticket, Order)> {
        None
    }
    /// It runs on the session's own thread.
    fn digest(ticket: Self::Ticket, played: Played) -> Self::Outcome;
    fn take(&mut self, outcome: Self::Outcome);
}

/// How many sessions run at once.
#[derive(Clone, Copy)]
pub(crate) enum Pace {
    /// So many, each followed by `gap`.
    Steady { at_once: usize, gap: Duration },
    /// As many as the machine bears, up to so many.
    Throttled { most: usize },
}

impl Pace {
    fn most(self) -> usize {
        let (Self::Steady { at_once: most, .. } | Self::Throttled { most }) = self;
        most
    }

    /// What the `nth` session waits before it starts.
    fn wait(self, nth: usize) -> Duration {
        match self {
            Self::Steady { at_once, gap } if nth >= at_once => gap,
            Self::Steady { at_once, .. } => {
                (STAGGER_OVER / at_once as u32).min(WIDEST_STAGGER) * nth as u32
            }
            Self::Throttled { .. } => Duration::ZERO,
        }
    }
}

pub(crate) struct Pool {
    rig: Rig,
    pace: Pace,
    folder: PathBuf,
    interrupt: watch::Receiver<bool>,
    /// A session failed in a way that every other would.
    halted: AtomicBool,
    pub(super) progress: Option<SyncSender<Progress>>,
    /// Report each event to `progress`.
    pub(super) show_steps: bool,
    fleet: Fleet,
    /// That of the real clock. The kept processes' servers run on it, from one feed to the next.
    runtime: OnceLock<Runtime>,
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.get() {
            runtime.block_on(self.fleet.end());
        }
    }
}

type Job<F> = (
    <F as Feed>::Ticket,
    Order,
    SyncSender<io::Result<<F as Feed>::Outcome>>,
);

impl Pool {
    pub(crate) fn new(
        rig: Rig,
        pace: Pace,
        folder: PathBuf,
        interrupt: watch::Receiver<bool>,
    ) -> Self {
        Self {
            rig,
            pace,
            folder,
            interrupt,
            halted: AtomicBool::new(false),
            progress: None,
            show_steps: false,
            fleet: Fleet::default(),
            runtime: OnceLock::new(),
        }
    }

    pub(crate) fn play(self: &Arc<Self>, feed: &mut impl Feed) -> io::Result<()> {
        match self.rig.clock {
            ClockKind::Virtual => self.on_virtual_clock(feed),
            ClockKind::Real => {
                let server_runtime = ClockKind::Real.runtime()?;
                let server = server_runtime.handle().clone();
                // The emulator's thread ends when this is dropped.
                let (_serving, over) = oneshot::channel::<()>();
                std::thread::spawn(move || server_runtime.block_on(over));
                let runtime = ClockKind::Real.runtime()?;
                LocalSet::new().block_on(
                    self.runtime.get_or_init(|| runtime),
                    self.on_real_clock(feed, server),
                );
                Ok(())
            }
        }
    }

    fn goes_on(&self) -> bool {
        !self.halted.load(Ordering::Relaxed) && !*self.interrupt.borrow()
    }

    fn on_virtual_clock<F: Feed>(&self, feed: &mut F) -> io::Result<()> {
        std::thread::scope(|scope| {
            let (jobs, queue) = sync_channel::<Job<F>>(AHEAD);
            let queue = Arc::new(Mutex::new(queue));
            for queue in std::iter::repeat_n(queue, self.pace.most()) {
                scope.spawn(move || self.work::<F>(&queue));
            }
            let mut out = VecDeque::new();
            loop {
                while out.len() < AHEAD
                    && self.goes_on()
                    && let Some((ticket, order)) = feed.next()
                {
                    let (reply, outcome) = sync_channel(1);
                    let _ = jobs.send((ticket, order, reply));
                    out.push_back(outcome);
                }
                match out.pop_front().map(|outcome| outcome.recv()) {
                    Some(Ok(outcome)) => feed.take(outcome?),
                    // It was passed over.
                    Some(Err(_)) => {}
                    None => return Ok(()),
                }
            }
        })
    }

    fn work<F: Feed>(&self, queue: &Mutex<Receiver<Job<F>>>) {
        let next = || queue.lock().ok()?.recv().ok();
        while let Some((ticket, order, reply)) = next() {
            if self.goes_on() {
                let play = self.play_one(&order, Disk::Inline, None, || self.reporter(&order));
                let played = ClockKind::Virtual
                    .runtime()
                    .map(|runtime| runtime.block_on(play));
                let _ = reply.send(played.map(|played| F::digest(ticket, played)));
            }
        }
    }

    async fn on_real_clock<F: Feed>(self: &Arc<Self>, feed: &mut F, server: Handle) {
        let disk = Disk::thread();
        let takes = self
            .rig
            .agent
            .as_ref()
            .map_or(Takes::Sockets, |it| it.takes);
        let load = Rc::new(Load {
            throttle: RefCell::new(Throttle::new(self.pace.most(), takes)),
            has_eased: Notify::new(),
        });
        let mut running = JoinSet::new();
        let mut begun = 0;
        loop {
            while self.goes_on()
                && let Some((ticket, order)) = self.next_with_room(feed, running.len(), &load)
            {
                let tenure = if self.fleet.shares() {
                    order.tenure
                } else {
                    Tenure::Own
                };
                let (pool, disk, server) = (self.clone(), disk.clone(), server.clone());
                let share =
                    matches!(self.pace, Pace::Throttled { .. }).then(|| Share::of(&load, tenure));
                let wait = self.pace.wait(begun);
                begun += 1;
                running.spawn_local(async move {
                    pool.rest(wait).await.then_some(())?;
                    let watcher = || {
                        share
                            .as_ref()
                            .map(Share::watcher)
                            .or_else(|| pool.reporter(&order))
                    };
                    // Boxed, so that one that only waits holds no session's worth of memory.
                    let played =
                        Box::pin(pool.play_one(&order, disk, Some(&server), watcher)).await;
                    Some((share, F::digest(ticket, played)))
                });
            }
            let joined = tokio::select! {
                joined = running.join_next() => joined,
                () = load.has_eased.notified() => continue,
            };
            let Some(joined) = joined else { return };
            let joined =
                joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            if let Some((share, outcome)) = joined {
                if let Some(share) = share {
                    share.ended(running.len());
                }
                feed.take(outcome);
            }
        }
    }

    fn next_with_room<F: Feed>(
        &self,
        feed: &mut F,
        running: usize,
        load: &Load,
    ) -> Option<(F::Ticket, Order)> {
        let throttle = load.throttle.borrow();
        match self.pace {
            Pace::Steady { at_once, .. } if running < at_once => feed.next(),
            Pace::Steady { .. } => None,
            _ if !throttle.has_room(running) || running > 0 && !memory::has_room() => None,
            _ if throttle.may_start_another() => feed.next(),
            _ if self.fleet.shares() => feed.next_shared(),
            _ => None,
        }
    }

    /// Waits, and returns whether the pool still goes on.
    async fn rest(&self, wait: Duration) -> bool {
        let mut interrupt = self.interrupt.clone();
        let interrupted = interrupt.wait_for(|interrupted| *interrupted);
        let _ = tokio::time::timeout(wait, interrupted).await;
        self.goes_on()
    }

    /// Plays `order`, and once more if it met a quota that may lift.
    async fn play_one(
        &self,
        order: &Order,
        disk: Disk,
        server: Option<&Handle>,
        watcher: impl Fn() -> Option<Watcher>,
    ) -> Played {
        let berth = || Berth {
            file: self.folder.join(format!("{}.jsonl", order.name)),
            disk: disk.clone(),
            server,
            crowded: server.is_some()
                && matches!(self.pace, Pace::Steady { at_once, .. } if at_once > CROWD),
            watcher: watcher(),
            progress: self.progress.clone(),
            interrupt: self.interrupt.clone(),
        };
        let mut played = self.rig.play(order, berth(), &self.fleet).await;
        let met_a_quota = played.failure.as_ref().is_some_and(|it| it.is_worth_a_wait);
        if met_a_quota && self.goes_on() && self.wait_out_quota(&order.name).await {
            match folder::set_session_aside(&self.folder, &order.name) {
                Ok(()) => played = self.rig.play(order, berth(), &self.fleet).await,
                Err(error) => played.failure = Some(Failure::new(Cause::Disk, error.to_string())),
            }
        }
        if played.failure.as_ref().is_some_and(Failure::ends_the_run) {
            self.halted.store(true, Ordering::Relaxed);
        }
        played
    }

    async fn wait_out_quota(&self, session: &str) -> bool {
        let (session, wait) = (session.to_owned(), self.rig.quota_wait);
        if let Some(progress) = &self.progress {
            let _ = progress.send(Progress::Waiting { session, wait });
        }
        self.rest(wait).await
    }

    fn reporter(&self, order: &Order) -> Option<Watcher> {
        let progress = self.progress.clone().filter(|_| self.show_steps)?;
        let session = order.name.clone();
        Some(Box::new(move |at, event| {
            // A terminal that cannot keep up loses lines, and delays nothing.
            let (session, event) = (session.clone(), Box::new(event));
            let _ = progress.try_send(Progress::Event { session, at, event });
        }))
    }
}
