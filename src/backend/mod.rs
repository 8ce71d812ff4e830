//! The fake service. Each job is a task that prepares for its latency, then commits when released.
//!
//! Jobs run on their session's thread, so none can commit between a look at its state and an abort.

pub(crate) mod records;
pub(crate) mod relay;
pub(crate) mod routes;

use std::fmt;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, JoinSet};

use crate::clock::Clock;
use crate::language::key::Args;
use crate::scenario::disturbance::BackendFault;
use crate::scenario::{Tool, ToolEffect};
use crate::timeline::{self, Event};

/// Per session. A conversation needs a handful.
pub(crate) const MOST_JOBS: usize = 500;

/// How long our own apps wait for the answer to a commit.
const TIMEOUT: Duration = Duration::from_secs(3);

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
    pub(crate) idempotency_key: Option<String>,
    pub(crate) commits: Commits,
    /// Of a request. Any other job that commits elsewhere is a watched tool's run.
    pub(crate) route: Option<String>,
    /// An earlier step of its call has waited out the latency.
    pub(crate) has_waited: bool,
}

/// When a job commits, once it is prepared.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Commits {
    AtOnce,
    WhenReleased,
    /// The agent's request or its watched tool then goes on, and it is released if that succeeds.
    Elsewhere,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum State {
    Preparing,
    Held,
    /// Released, and its answer is about to come.
    Committing,
    /// With its result.
    Committed(Args),
    /// It has committed with this result, and the answer is lost.
    Unanswered(Args),
    /// The same, for so long that our own apps give up.
    TimedOut(Args),
    Cancelled,
    Failed,
    /// It will never commit, nor be answered.
    Abandoned,
    /// It was carried out elsewhere, and its answer shows no commit of its own.
    Answered,
}

impl State {
    /// The result of a job that has committed, whether or not its answer arrived.
    pub(crate) fn result(&self) -> Option<&Args> {
        match self {
            Self::Committed(result) | Self::Unanswered(result) | Self::TimedOut(result) => {
                Some(result)
            }
            _ => None,
        }
    }
}

/// What a job that fails is answered.
pub(crate) const FAILURE: &str = "the backend could not carry this out";

/// A job has moved on.
pub(crate) struct Change {
    pub(crate) job: JobId,
    /// The event that says so. A lookup leaves none, since it changes nothing.
    pub(crate) event: Option<Event>,
}

struct Job {
    order: Order,
    state: State,
    tool: Tool,
    fault: Option<BackendFault>,
    release: Option<oneshot::Sender<()>>,
    task: AbortHandle,
}

/// What a job's task tells the backend.
enum Progress {
    Prepared(JobId),
    Committed(JobId, Duration),
    Failed(JobId, State),
    TimedOut(JobId),
    /// The late answer to a commit has come.
    Answered(JobId, Args),
}

pub(crate) struct Backend {
    clock: Clock,
    jobs: Vec<Job>,
    commits: usize,
    /// Until it strikes the first write.
    fault: Option<BackendFault>,
    /// Dropping these aborts them.
    tasks: JoinSet<()>,
    reporter: mpsc::Sender<Progress>,
    progress: mpsc::Receiver<Progress>,
}

impl Backend {
    pub(crate) fn new(clock: Clock, fault: Option<BackendFault>) -> Self {
        // Room for every report of every job.
        let (reporter, progress) = mpsc::channel(3 * MOST_JOBS);
        Self {
            clock,
            jobs: Vec::new(),
            commits: 0,
            fault,
            tasks: JoinSet::new(),
            reporter,
            progress,
        }
    }

    /// Has `fault` strike the next write.
    pub(crate) fn disturb(&mut self, fault: BackendFault) {
        self.fault = Some(fault);
    }

    /// Starts a job as slow as `tool` says, unless the session has had its share.
    pub(crate) fn start(&mut self, order: Order, tool: &Tool) -> Option<Change> {
        if self.jobs.len() == MOST_JOBS {
            return None;
        }
        let id = JobId(self.jobs.len());
        let (release, released) = oneshot::channel();
        let fault = self.fault.take_if(|_| tool.effect() == ToolEffect::Write);
        let mut latency = if order.has_waited {
            Duration::ZERO
        } else {
            tool.latency.duration()
        };
        match fault {
            Some(BackendFault::Slow) => latency *= BackendFault::SLOWER,
            Some(BackendFault::Stall) => latency = latency.max(BackendFault::STALL),
            _ => {}
        }
        let ready_at = self.clock.now() + latency;
        let released = (order.commits != Commits::AtOnce).then_some(released);
        let (clock, reporter) = (self.clock, self.reporter.clone());
        let task = match fault {
            Some(BackendFault::Error) => {
                self.report_at(ready_at, Progress::Failed(id, State::Failed))
            }
            Some(BackendFault::Silent) => {
                // Of two steps, it is the commit that gets no answer.
                let released = released.filter(|_| order.commits == Commits::WhenReleased);
                self.tasks
                    .spawn(abandon(id, clock, ready_at, released, reporter))
            }
            _ => self
                .tasks
                .spawn(work(id, clock, ready_at, released, reporter)),
        };
        self.jobs.push(Job {
            order,
            state: State::Preparing,
            tool: tool.clone(),
            fault,
            release: Some(release),
            task,
        });
        let order = self.order(id);
        let event = Event::ServiceJobStarted(timeline::Job {
            tool: Some(order.tool.clone()),
            args: Some(order.args.clone()),
            latency_s: Some(latency.as_secs_f64()),
            relayed: order.commits == Commits::Elsewhere,
            ..self.describe(id)
        });
        Some(self.change(id, event))
    }

    fn report_at(&mut self, at: Duration, progress: Progress) -> AbortHandle {
        let (clock, reporter) = (self.clock, self.reporter.clone());
        self.tasks.spawn(async move {
            clock.timer().until(Some(at)).await;
            let _ = reporter.try_send(progress);
        })
    }

    fn change(&self, job: JobId, event: Event) -> Change {
        Change {
            job,
            event: (!self.is_lookup(job)).then_some(event),
        }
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

    /// Ends a job with no commit, and returns what its last event is to say of it.
    pub(crate) fn end(&mut self, id: JobId, state: State) -> timeline::Job {
        self.jobs[id.0].task.abort();
        self.jobs[id.0].state = state;
        self.describe(id)
    }

    /// Aborts a job, if it is not too late.
    pub(crate) fn cancel(&mut self, id: JobId) -> Option<Change> {
        let job = &mut self.jobs[id.0];
        if job.task.is_finished() || job.state == State::Cancelled {
            return None;
        }
        job.task.abort();
        job.state = State::Cancelled;
        Some(self.change(id, Event::ServiceJobCancelled(self.describe(id))))
    }

    /// The next job to move on. Safe to cancel.
    pub(crate) async fn next(&mut self) -> Change {
        loop {
            match self.progress.recv().await {
                Some(Progress::Prepared(job)) if *self.state(job) == State::Preparing => {
                    self.jobs[job.0].state = State::Held;
                    if self.order(job).commits == Commits::Elsewhere {
                        return Change { job, event: None };
                    }
                    return self.change(job, Event::ServicePrepared(self.describe(job)));
                }
                Some(Progress::Committed(job, at)) => return self.commit(job, at),
                Some(Progress::Failed(job, state)) => {
                    let event = Event::ServiceJobFailed(self.end(job, state));
                    return self.change(job, event);
                }
                Some(Progress::TimedOut(job)) => {
                    let result = self.state(job).result().cloned().unwrap_or_default();
                    self.jobs[job.0].state = State::TimedOut(result);
                    return Change { job, event: None };
                }
                Some(Progress::Answered(job, result)) => {
                    self.jobs[job.0].state = State::Committed(result);
                    return Change { job, event: None };
                }
                // It was cancelled meanwhile.
                Some(Progress::Prepared(_)) | None => {}
            }
        }
    }

    fn commit(&mut self, id: JobId, at: Duration) -> Change {
        self.commits += usize::from(!self.is_lookup(id));
        let job = &self.jobs[id.0];
        let result = job.tool.result(&job.order.args, self.commits);
        let reply_lost = job.fault == Some(BackendFault::LostReply);
        let reply_late = job.fault == Some(BackendFault::LateReply);
        self.jobs[id.0].state = if reply_lost {
            self.report_at(at + TIMEOUT, Progress::TimedOut(id));
            State::Unanswered(result)
        } else if reply_late {
            self.report_at(at + BackendFault::LATER, Progress::Answered(id, result));
            State::Committing
        } else {
            State::Committed(result)
        };
        let committed_at = Some(at.as_millis() as u64);
        let event = Event::ServiceCommitted(timeline::Job {
            committed_at,
            reply_lost,
            reply_late,
            ..self.describe(id)
        });
        self.change(id, event)
    }

    pub(crate) fn is_lookup(&self, id: JobId) -> bool {
        self.jobs[id.0].tool.is_read()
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
        self.jobs.iter().any(|job| {
            matches!(
                job.state,
                State::Preparing | State::Committing | State::Unanswered(_)
            )
        })
    }

    fn describe(&self, id: JobId) -> timeline::Job {
        let order = self.order(id);
        timeline::Job {
            job_id: Some(id.to_string()),
            call_id: order.call_id.clone(),
            slot: order.args.get("slot").cloned(),
            route: order.route.clone(),
            watched: order.commits == Commits::Elsewhere && order.route.is_none(),
            ..timeline::Job::default()
        }
    }
}

/// A job's task.
async fn work(
    id: JobId,
    clock: Clock,
    ready_at: Duration,
    released: Option<oneshot::Receiver<()>>,
    reporter: mpsc::Sender<Progress>,
) {
    if prepare(id, clock, ready_at, released, &reporter).await {
        let _ = reporter.try_send(Progress::Committed(id, clock.now()));
    }
}

/// The task of a job that is never answered.
async fn abandon(
    id: JobId,
    clock: Clock,
    ready_at: Duration,
    released: Option<oneshot::Receiver<()>>,
    reporter: mpsc::Sender<Progress>,
) {
    let at = clock.now() + BackendFault::ABANDONED_AFTER;
    if prepare(id, clock, ready_at, released, &reporter).await {
        clock.timer().until(Some(at)).await;
        let _ = reporter.try_send(Progress::Failed(id, State::Abandoned));
    }
}

/// Waits out the latency, and then for `released` if there is one. Returns whether the job goes on.
async fn prepare(
    id: JobId,
    clock: Clock,
    ready_at: Duration,
    released: Option<oneshot::Receiver<()>>,
    reporter: &mpsc::Sender<Progress>,
) -> bool {
    // A timer costs some system calls, which a relayed request would wait for.
    if ready_at > clock.now() {
        clock.timer().until(Some(ready_at)).await;
    }
    let Some(released) = released else {
        return true;
    };
    let _ = reporter.try_send(Progress::Prepared(id));
    released.await.is_ok()
}
