//! The fake service. Each job is a task that prepares for its latency, then commits when released.

pub(crate) mod routes;
pub(crate) mod service;

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, JoinSet};

use crate::clock::Clock;
use crate::language::claim::Lexicon;
use crate::language::key::Args;
use crate::scenario::Tool;
use crate::timeline::{self, Event};

/// Per session. A conversation needs a handful.
pub(crate) const MOST_JOBS: usize = 500;

/// Counts from 0; the timeline's `job-1` is `JobId(0)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct JobId(usize);

impl std::fmt::Display for JobId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "job-{}", self.0 + 1)
    }
}

pub(crate) struct Order {
    pub(crate) tool: String,
    pub(crate) args: Args,
    pub(crate) call_id: Option<String>,
    /// Wait for `release` once prepared.
    pub(crate) hold: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum State {
    Preparing,
    Held,
    /// Released, and about to commit.
    Committing,
    Committed(Args),
    Cancelled,
}

struct Job {
    order: Order,
    state: State,
    /// The result's `status`.
    done: String,
    release: Option<oneshot::Sender<()>>,
    task: AbortHandle,
}

enum Report {
    Prepared(JobId),
    Committed(JobId, Duration),
}

pub(crate) struct Backend {
    clock: Clock,
    jobs: Vec<Job>,
    commits: usize,
    /// Dropping these aborts them.
    tasks: JoinSet<()>,
    reporter: mpsc::Sender<Report>,
    reports: mpsc::Receiver<Report>,
}

impl Backend {
    pub(crate) fn new(clock: Clock) -> Self {
        let (reporter, reports) = mpsc::channel(2 * MOST_JOBS);
        Self {
            clock,
            jobs: Vec::new(),
            commits: 0,
            tasks: JoinSet::new(),
            reporter,
            reports,
        }
    }

    /// Starts a job as slow as `tool` says, unless the session has had its share.
    pub(crate) fn start(&mut self, order: Order, tool: &Tool) -> Option<(JobId, Event)> {
        let id = Some(JobId(self.jobs.len())).filter(|id| id.0 < MOST_JOBS)?;
        let (release, released) = oneshot::channel();
        let (clock, reporter, hold) = (self.clock, self.reporter.clone(), order.hold);
        let ready_at = clock.now() + tool.latency.duration();
        let task = self.tasks.spawn(async move {
            clock.timer().until(Some(ready_at)).await;
            // The channel has room for both reports of every job.
            if !hold || (reporter.try_send(Report::Prepared(id)).is_ok() && released.await.is_ok())
            {
                let _ = reporter.try_send(Report::Committed(id, clock.now()));
            }
        });
        let (name, args) = (Some(order.tool.clone()), Some(order.args.clone()));
        let done = Lexicon::new(&tool.words).done().to_owned();
        self.jobs.push(Job {
            order,
            state: State::Preparing,
            done,
            release: Some(release),
            task,
        });
        let job = timeline::Job {
            tool: name,
            args,
            latency_s: Some(tool.latency.seconds()),
            ..self.describe(id)
        };
        Some((id, Event::ServiceJobStarted(job)))
    }

    pub(crate) fn release(&mut self, id: JobId) {
        let job = &mut self.jobs[id.0];
        if job.state == State::Held
            && job
                .release
                .take()
                .is_some_and(|release| release.send(()).is_ok())
        {
            job.state = State::Committing;
        }
    }

    /// Aborts a job, if it is not too late. Jobs run on the caller's thread, so none can commit
    /// between the check and the abort.
    pub(crate) fn cancel(&mut self, id: JobId) -> Option<Event> {
        let job = &mut self.jobs[id.0];
        if job.task.is_finished() || job.state == State::Cancelled {
            return None;
        }
        job.task.abort();
        job.state = State::Cancelled;
        Some(Event::ServiceJobCancelled(self.describe(id)))
    }

    /// The next job to be prepared or to commit. Safe to cancel.
    pub(crate) async fn next(&mut self) -> (JobId, Event) {
        loop {
            match self.reports.recv().await {
                Some(Report::Prepared(id)) if self.jobs[id.0].state == State::Preparing => {
                    self.jobs[id.0].state = State::Held;
                    return (id, Event::ServicePrepared(self.describe(id)));
                }
                Some(Report::Committed(id, at)) => {
                    self.commits += 1;
                    let job = &mut self.jobs[id.0];
                    let mut result = Args::from_iter([("status".to_owned(), json!(job.done))]);
                    result.extend(
                        job.order
                            .args
                            .clone()
                            .into_iter()
                            .filter(|(name, _)| name != "status"),
                    );
                    result.insert(
                        "confirmation_id".into(),
                        format!("BK-{}", 1000 + self.commits).into(),
                    );
                    job.state = State::Committed(result);
                    let job = timeline::Job {
                        committed_at: Some(at.as_millis() as u64),
                        ..self.describe(id)
                    };
                    return (id, Event::ServiceCommitted(job));
                }
                _ => {}
            }
        }
    }

    pub(crate) fn order(&self, id: JobId) -> &Order {
        &self.jobs[id.0].order
    }

    pub(crate) fn state(&self, id: JobId) -> &State {
        &self.jobs[id.0].state
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = JobId> + use<> {
        (0..self.jobs.len()).map(JobId)
    }

    /// Whether some job will move on by itself.
    pub(crate) fn is_working(&self) -> bool {
        self.jobs
            .iter()
            .any(|job| matches!(job.state, State::Preparing | State::Committing))
    }

    fn describe(&self, id: JobId) -> timeline::Job {
        let order = self.order(id);
        let slot: Option<Value> = order.args.get("slot").cloned();
        timeline::Job {
            job_id: Some(id.to_string()),
            call_id: order.call_id.clone(),
            slot,
            ..timeline::Job::default()
        }
    }
}
