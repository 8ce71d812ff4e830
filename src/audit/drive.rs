//! Plays an audit's trials until its budget is spent: an agent's on the real clock, as many at once
//! as the machine bears, and our own apps' on the virtual clock, on every core.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::outcome::Outcome;
use super::pace::Pace;
use super::play::{Part, Rig};
use super::state::{Audit, Purpose, Stage, Trial};
use super::{Error, Progress};
use crate::clock::{ClockKind, ms};
use crate::scenario::Scenario;
use crate::timeline::Event;

/// Virtual trials are drawn so many at a time whatever the cores, so that a seed gives one audit.
const BATCH: usize = 64;
const LOOK_EVERY: Duration = ms(20);

pub(super) struct Driver<'a> {
    pub(super) rig: Rc<Rig>,
    pub(super) began: Instant,
    pub(super) interrupt: watch::Receiver<bool>,
    pub(super) progress: &'a mut dyn FnMut(Progress),
}

impl Driver<'_> {
    fn is_interrupted(&self) -> bool {
        *self.interrupt.borrow()
    }

    /// The search's last sessions end about on time. What they find is still shrunk and tried again.
    fn stage(&self, audit: &Audit, a_session: Duration) -> Stage {
        let budget = audit.settings.budget;
        let spent = self.began.elapsed();
        let search_ends = budget.saturating_sub(a_session).max(budget / 2);
        // Controls that were slow must not leave an audit with nothing tried.
        if spent < search_ends || !audit.has_searched() {
            Stage::Searching
        } else if spent < search_ends + a_session * 3 / 2 || a_session.is_zero() {
            Stage::Shrinking
        } else {
            Stage::Closing
        }
    }

    fn record(&mut self, audit: &mut Audit, trial: Trial, outcome: Outcome) {
        let known = audit.faults.len();
        if audit.record(trial, outcome) > 0 {
            for fault in audit.faults.iter().skip(known) {
                (self.progress)(Progress::Found(fault.sentence(audit)));
            }
        }
        (self.progress)(Progress::Played {
            sessions: audit.sessions,
            faults: audit.faults.len(),
        });
    }

    pub(super) fn on_virtual_clock(&mut self, audit: &mut Audit) -> Result<(), Error> {
        while !self.is_interrupted() {
            let stage = self.stage(audit, Duration::ZERO);
            let trials: Vec<Trial> = std::iter::from_fn(|| audit.next(stage))
                .take(BATCH)
                .collect();
            if trials.is_empty() {
                break;
            }
            let parts: Vec<_> = trials
                .iter()
                .map(|trial| (audit.scenario(&trial.case), trial.seed))
                .collect();
            let outcomes = play_batch(&self.rig, &parts, audit.settings.parallel)?;
            for (trial, outcome) in trials.into_iter().zip(outcomes) {
                self.record(audit, trial, outcome);
            }
        }
        audit.was_interrupted = self.is_interrupted();
        Ok(())
    }

    /// It must run on a `LocalSet`.
    pub(super) async fn on_real_clock(
        &mut self,
        audit: &mut Audit,
        server: &Handle,
    ) -> Result<(), Error> {
        let pace = Rc::new(RefCell::new(Pace::new(audit.settings.parallel)));
        let mut running = JoinSet::new();
        let mut lengths = Lengths::default();
        loop {
            while !self.is_interrupted()
                && pace.borrow().has_room(running.len())
                && let Some(trial) = audit.next(self.stage(audit, lengths.usual()))
            {
                let number = pace.borrow_mut().starting();
                let session = Session {
                    rig: self.rig.clone(),
                    pace: pace.clone(),
                    scenario: audit.scenario(&trial.case),
                    number,
                    server: server.clone(),
                    interrupt: self.interrupt.clone(),
                };
                running.spawn_local(async move { (number, session.play(&trial).await, trial) });
            }
            let Ok(joined) = tokio::time::timeout(LOOK_EVERY, running.join_next()).await else {
                continue;
            };
            let Some(joined) = joined else { break };
            let (number, outcome, trial) =
                joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            let outcome = outcome?;
            // A session that was cut off proves nothing.
            if !self.is_interrupted() {
                pace.borrow_mut()
                    .ended(number, outcome.we_were_late(), running.len());
                lengths.add(trial.purpose, outcome.length());
                self.record(audit, trial, outcome);
            }
        }
        audit.was_interrupted = self.is_interrupted();
        Ok(())
    }
}

/// How long the sessions have been.
#[derive(Default)]
struct Lengths {
    sum: Duration,
    count: u32,
}

impl Lengths {
    fn add(&mut self, purpose: Purpose, length: Duration) {
        // A case has a further request, and so is about twice its control.
        self.sum += length * if purpose == Purpose::Control { 2 } else { 1 };
        self.count += 1;
    }

    fn usual(&self) -> Duration {
        self.sum
            .checked_div(self.count)
            .unwrap_or(Duration::from_secs(1))
    }
}

/// A session with an agent.
struct Session {
    rig: Rc<Rig>,
    pace: Rc<RefCell<Pace>>,
    scenario: Scenario,
    number: usize,
    server: Handle,
    interrupt: watch::Receiver<bool>,
}

impl Session {
    async fn play(self, trial: &Trial) -> Result<Outcome, Error> {
        let has_started = Rc::new(Cell::new(false));
        let (pace, started) = (self.pace.clone(), has_started.clone());
        let watcher = Box::new(move |at, event| {
            if matches!(event, Event::AppSetup { .. }) && !started.replace(true) {
                pace.borrow_mut().started(Some(at));
            }
        });
        let part = Part {
            scenario: &self.scenario,
            seed: trial.seed,
            number: self.number,
            server: Some(&self.server),
            watcher: Some(watcher),
            interrupt: self.interrupt.clone(),
        };
        let outcome = Box::pin(self.rig.play(part)).await;
        if !has_started.get() {
            self.pace.borrow_mut().started(None);
        }
        outcome
    }
}

/// Plays scenarios with their seeds, and returns the outcomes in the same order.
fn play_batch(
    rig: &Rig,
    parts: &[(Scenario, u64)],
    most_threads: usize,
) -> Result<Vec<Outcome>, Error> {
    let taken = AtomicUsize::new(0);
    let (_never, interrupt) = watch::channel(false);
    let work = || {
        let mut played = Vec::new();
        loop {
            let number = taken.fetch_add(1, Ordering::Relaxed);
            let Some((scenario, seed)) = parts.get(number) else {
                return Ok(played);
            };
            let part = Part {
                scenario,
                seed: *seed,
                number,
                server: None,
                watcher: None,
                interrupt: interrupt.clone(),
            };
            let runtime = ClockKind::Virtual.runtime().map_err(Error::Runtime)?;
            played.push((number, runtime.block_on(rig.play(part))?));
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut all = Vec::new();
    std::thread::scope(|scope| -> Result<(), Error> {
        let threads: Vec<_> = (0..cores.min(most_threads))
            .map(|_| scope.spawn(work))
            .collect();
        for thread in threads {
            let played: Result<_, Error> = thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            all.extend(played?);
        }
        Ok(())
    })?;
    all.sort_by_key(|(number, _)| *number);
    Ok(all.into_iter().map(|(_, outcome)| outcome).collect())
}
