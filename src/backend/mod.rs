//! The fake service. Each job is a task that prepares for its latency, then commits when released.
//!
//! Jobs run on their session's thread, so none can commit between a look at its state and an abort.

pub(crate) mod routes;

use std::fmt;
use std::time::Duration;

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

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "job-{}", self.0 + 1)
    }
}

/// What a job is to do.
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
    /// With its result.
    Committed(Args),
    Cancelled,
}

/// A job has moved on, and this is the event that says so.
pub(crate) struct Change {
    pub(crate) job: JobId,
    pub(crate) event: Event,
}

struct Job {
    order: Order,
    state: State,
    /// The result's `status`.
    done: String,
    release: Option<oneshot::Sender<()>>,
    task: AbortHandle,
}

/// What a job's task tells the backend.
enum Progress {
    Prepared(JobId),
    Committed(JobId, Duration),
}

pub(crate) struct Backend {
    clock: Clock,
    jobs: Vec<Job>,
    commits: usize,
    /// Dropping these aborts them.
    tasks: JoinSet<()>,
    reporter: mpsc::Sender<Progress>,
    progress: mpsc::Receiver<Progress>,
}

impl Backend {
    pub(crate) fn new(clock: Clock) -> Self {
        // Room for both reports of every job.
        let (reporter, progress) = mpsc::channel(2 * MOST_JOBS);
        Self {
            clock,
            jobs: Vec::new(),
            commits: 0,
            tasks: JoinSet::new(),
            reporter,
            progress,
        }
    }

    /// Starts a job as slow as `tool` says, unless the session has had its share.
    pub(crate) fn start(&mut self, order: Order, tool: &Tool) -> Option<Change> {
        if self.jobs.len() == MOST_JOBS {
            return None;
        }
        let id = JobId(self.jobs.len());
        let (release, released) = oneshot::channel();
        let ready_at = self.clock.now() + tool.latency.duration();
        let released = order.hold.then_some(released);
        let task = self.tasks.spawn(work(
            id,
            self.clock,
            ready_at,
            released,
            self.reporter.clone(),
        ));
        let done = Lexicon::new(&tool.words).done().to_owned();
        self.jobs.push(Job {
            order,
            state: State::Preparing,
            done,
            release: Some(release),
            task,
        });
        let order = self.order(id);
        let event = Event::ServiceJobStarted(timeline::Job {
            tool: Some(order.tool.clone()),
            args: Some(order.args.clone()),
            latency_s: Some(tool.latency.seconds()),
            ..self.describe(id)
        });
        Some(Change { job: id, event })
    }

    /// Lets a held job commit.
    pub(crate) fn release(&mut self, id: JobId) {
        let job = &mut self.jobs[id.0];
        if job.state == State::Held
            && let Some(release) = job.release.take()
            && release.send(()).is_ok()
        {
            job.state = State::Committing;
        }
    }

    /// Aborts a job, if it is not too late.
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
    pub(crate) async fn next(&mut self) -> Change {
        loop {
            match self.progress.recv().await {
                Some(Progress::Prepared(job)) if *self.state(job) == State::Preparing => {
                    self.jobs[job.0].state = State::Held;
                    return Change {
                        job,
                        event: Event::ServicePrepared(self.describe(job)),
                    };
                }
                Some(Progress::Committed(job, at)) => return self.commit(job, at),
                // It was cancelled meanwhile.
                Some(Progress::Prepared(_)) | None => {}
            }
        }
    }

    fn commit(&mut self, id: JobId, at: Duration) -> Change {
        self.commits += 1;
        let job = &mut self.jobs[id.0];
        job.state = State::Committed(receipt(job, self.commits));
        let committed_at = Some(at.as_millis() as u64);
        let event = Event::ServiceCommitted(timeline::Job {
            committed_at,
            ..self.describe(id)
        });
        Change { job: id, event }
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
        timeline::Job {
            job_id: Some(id.to_string()),
            call_id: order.call_id.clone(),
            slot: order.args.get("slot").cloned(),
            ..timeline::Job::default()
        }
    }
}

/// A job's task. With `released`, it waits for that between preparing and committing.
async fn work(
    id: JobId,
    clock: Clock,
    ready_at: Duration,
    released: Option<oneshot::Receiver<()>>,
    reporter: mpsc::Sender<Progress>,
) {
    clock.timer().until(Some(ready_at)).await;
    if let Some(released) = released {
        let _ = reporter.try_send(Progress::Prepared(id));
        if released.await.is_err() {
            return;
        }
    }
    let _ = reporter.try_send(Progress::Committed(id, clock.now()));
}

/// The result of a session's `nth` commit.
fn receipt(job: &Job, nth: usize) -> Args {
    let mut receipt = Args::new();
    receipt.insert("status".into(), job.done.clone().into());
    for (name, value) in &job.order.args {
        receipt.entry(name).or_insert(value.clone());
    }
    receipt.insert(
        "confirmation_id".into(),
        format!("BK-{}", 1000 + nth).into(),
    );
    receipt
}
