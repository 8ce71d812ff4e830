//! Feeds an audit's trials to the pool, until its time is spent.

use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::outcome::Outcome;
use super::state::{Audit, Room, TimeFor};
use super::trial::{Purpose, Trial};
use super::{Error, Progress};
use crate::agent::host::Tenure;
use crate::check::Tolerances;
use crate::runner::pool::Feed;
use crate::runner::rig::{Keep, Order, Played};
use crate::scenario::{Answerer, Scenario};
use crate::session::Extent;

pub(super) fn order(scenario: Scenario, number: usize, seed: u64) -> Order {
    Order {
        scenario,
        name: number.to_string(),
        run: 1,
        seed,
        replay: None,
        extent: Extent::Whole,
        keep: Keep::InMemory,
        tenure: Tenure::Own,
    }
}

/// Plays `orders`, and keeps their outcomes in the same order on the virtual clock.
pub(super) struct Batch<Orders> {
    pub(super) orders: Orders,
    pub(super) outcomes: Vec<Result<Outcome, Error>>,
}

impl<Orders: Iterator<Item = Order>> Feed for Batch<Orders> {
    type Ticket = ();
    type Outcome = Result<Outcome, Error>;

    fn next(&mut self) -> Option<((), Order)> {
        Some(((), self.orders.next()?))
    }

    fn digest((): (), played: Played) -> Self::Outcome {
        Outcome::of(played, Tolerances::default())
    }

    fn take(&mut self, outcome: Self::Outcome) {
        self.outcomes.push(outcome);
    }
}

pub(super) struct Driver<'a> {
    pub(super) audit: Audit,
    pub(super) began: Instant,
    pub(super) interrupt: watch::Receiver<bool>,
    pub(super) progress: &'a mut dyn FnMut(Progress),
    pub(super) lengths: Lengths,
    pub(super) ordered: usize,
    pub(super) error: Option<Error>,
}

impl Driver<'_> {
    /// The search's last sessions end about on time. What they find is still shrunk and tried again.
    fn time_for(&self) -> TimeFor {
        let settings = &self.audit.settings;
        let a_session = match settings.answerer {
            Answerer::OwnApp => Duration::ZERO,
            Answerer::Agent | Answerer::CalledAgent => self.lengths.usual(),
        };
        let spent = self.began.elapsed();
        let end_of = |budget: Duration| budget.saturating_sub(a_session).max(budget / 2);
        // Against an earlier audit, what there is to play is fixed.
        let budget = match settings.against {
            Some(_) => settings.floor_budget,
            None => settings.budget,
        };
        TimeFor {
            floor: spent < end_of(settings.floor_budget),
            search: spent < end_of(budget),
            shrinking: spent < end_of(budget) + a_session * 3 / 2 || a_session.is_zero(),
        }
    }

    fn next_for(&mut self, room: Room) -> Option<((Trial, Tolerances), Order)> {
        if self.error.is_some() {
            return None;
        }
        let trial = self.audit.next(self.time_for(), room)?;
        self.ordered += 1;
        let order = Order {
            tenure: trial.tenure,
            ..order(self.audit.scenario_of(&trial), self.ordered, trial.seed)
        };
        Some(((trial, self.audit.settings.tolerances), order))
    }

    fn record(&mut self, trial: Trial, outcome: Outcome) {
        self.lengths.add(trial.purpose, outcome.length());
        let audit = &mut self.audit;
        let known = audit.faults.0.len();
        audit.record(trial, outcome);
        for (at, fault) in audit.faults.0.iter().enumerate().skip(known) {
            if audit.faults.opens_a_group(at) && !fault.is_known() {
                (self.progress)(Progress::Found(fault.sentence(audit)));
            }
        }
        (self.progress)(Progress::Played {
            sessions: audit.sessions,
            faults: audit.faults.0.len(),
        });
    }
}

impl Feed for Driver<'_> {
    type Ticket = (Trial, Tolerances);
    type Outcome = (Trial, Result<Outcome, Error>);

    fn next(&mut self) -> Option<(Self::Ticket, Order)> {
        self.next_for(Room::Any)
    }

    fn next_shared(&mut self) -> Option<(Self::Ticket, Order)> {
        self.next_for(Room::OnlyShared)
    }

    fn digest((trial, tolerances): Self::Ticket, played: Played) -> Self::Outcome {
        (trial, Outcome::of(played, tolerances))
    }

    fn take(&mut self, (trial, outcome): Self::Outcome) {
        match outcome {
            Err(error) => self.error = Some(error),
            // A session that was cut off proves nothing.
            Ok(_) if *self.interrupt.borrow() => {}
            Ok(outcome) => self.record(trial, outcome),
        }
    }
}

/// How long the sessions have been.
#[derive(Default)]
pub(super) struct Lengths {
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
