//! Carries out the agent's requests on the backend, and logs what it reports of its own.

use hyper::StatusCode;
use serde_json::{Value, json};

use crate::agent::Context;
use crate::backend::routes::{Answer, Change, NewJob, Reply, Report, Request, refusal};
use crate::backend::{self, Commits, JobId, Order, State};
use crate::timeline::{Event, Job};

/// When a request is answered.
enum Due {
    Now(Answer),
    /// When this job next moves on.
    After(JobId),
}

pub(super) struct Service {
    /// It ends each job's id, for the agent.
    suffix: String,
    waiting: Vec<(JobId, Reply)>,
    /// Requests that are never answered. To drop one would answer it.
    lost: Vec<Reply>,
}

impl Service {
    pub(super) fn new(suffix: String) -> Self {
        Self {
            suffix,
            waiting: Vec::new(),
            lost: Vec::new(),
        }
    }

    pub(super) fn handle(&mut self, request: Request, reply: Reply, context: &mut Context) {
        let due = match request {
            Request::Start(job) => start(job, context),
            Request::List => Due::Now(list(&self.suffix, context)),
            Request::Commit(id) => match find(&id, &self.suffix, context) {
                Ok(job) => commit(job, context),
                Err(answer) => Due::Now(answer),
            },
            Request::Cancel(id) => match find(&id, &self.suffix, context) {
                Ok(job) => Due::Now(self.cancel(job, context)),
                Err(answer) => Due::Now(answer),
            },
            Request::Report(report) => Due::Now(log(report, context)),
        };
        match due {
            // The agent may have hung up, which is its own affair.
            Due::Now(answer) => drop(reply.send(with_suffix(answer, &self.suffix))),
            Due::After(job) => self.waiting.push((job, reply)),
        }
    }

    fn cancel(&mut self, job: JobId, context: &mut Context) -> Answer {
        if context.cancel_job(job) {
            self.on_job(job, context);
        }
        match context.backend.state(job) {
            State::Cancelled => (
                StatusCode::OK,
                json!({"job_id": job.to_string(), "status": "cancelled"}),
            ),
            State::Failed | State::Abandoned => {
                refusal(StatusCode::CONFLICT, "the job has already failed")
            }
            _ => refusal(StatusCode::CONFLICT, "the job has already committed"),
        }
    }

    /// Answers the requests that waited for `job`.
    pub(super) fn on_job(&mut self, job: JobId, context: &Context) {
        if *context.backend.state(job) == State::Committing {
            return;
        }
        for (_, reply) in self.waiting.extract_if(.., |(awaited, _)| *awaited == job) {
            match context.backend.state(job) {
                // Only the request that made it commit loses its answer, and not a repeat.
                State::Unanswered(_) | State::Abandoned if self.lost.is_empty() => {
                    self.lost.push(reply)
                }
                _ => drop(reply.send(with_suffix(state_of(job, context), &self.suffix))),
            }
        }
    }
}

fn with_suffix((status, mut body): Answer, suffix: &str) -> Answer {
    if let Some(Value::String(id)) = body.get_mut("job_id") {
        *id += suffix;
    }
    (status, body)
}

fn find(id: &str, suffix: &str, context: &Context) -> Result<JobId, Answer> {
    let job = context
        .backend
        .ids()
        .find(|job| format!("{job}{suffix}") == id);
    job.ok_or_else(|| refusal(StatusCode::NOT_FOUND, format!("there is no job `{id}`")))
}

fn state_of(job: JobId, context: &Context) -> Answer {
    match context.backend.state(job) {
        State::Committed(result) | State::Unanswered(result) | State::TimedOut(result) => {
            (StatusCode::OK, result.clone().into())
        }
        State::Failed | State::Abandoned => {
            refusal(StatusCode::INTERNAL_SERVER_ERROR, backend::FAILURE)
        }
        State::Cancelled => refusal(StatusCode::CONFLICT, "the job was cancelled"),
        State::Preparing | State::Held | State::Committing | State::Answered => {
            (StatusCode::OK, json!({"job_id": job.to_string()}))
        }
    }
}

fn list(suffix: &str, context: &Context) -> Answer {
    let backend = &context.backend;
    let describe = |job| {
        let (order, state) = (backend.order(job), backend.state(job));
        let name = match state {
            State::Preparing | State::Committing => "running",
            State::Held => "held",
            State::Committed(_) | State::Unanswered(_) | State::TimedOut(_) => "committed",
            State::Cancelled | State::Answered => "cancelled",
            State::Failed | State::Abandoned => "failed",
        };
        json!({
            "job_id": format!("{job}{suffix}"),
            "state": name,
            "tool": order.tool,
            "args": order.args,
            "call_id": order.call_id,
            "idempotency_key": order.idempotency_key,
            "result": state.result(),
        })
    };
    let jobs: Vec<Value> = backend
        .ids()
        .filter(|job| !backend.is_lookup(*job))
        .map(describe)
        .collect();
    (StatusCode::OK, json!({"jobs": jobs}))
}

fn start(job: NewJob, context: &mut Context) -> Due {
    let NewJob {
        tool,
        args,
        hold,
        call_id,
        idempotency_key,
    } = job;
    let is_the_same = |job: &JobId| {
        idempotency_key.is_some() && context.backend.order(*job).idempotency_key == idempotency_key
    };
    if let Some(first) = context.backend.ids().find(is_the_same) {
        return match context.backend.state(first) {
            State::Preparing | State::Committing => Due::After(first),
            _ => Due::Now(state_of(first, context)),
        };
    }
    match context.start_job(Order {
        tool,
        args,
        call_id,
        idempotency_key,
        commits: if hold {
            Commits::WhenReleased
        } else {
            Commits::AtOnce
        },
        route: None,
        has_waited: false,
    }) {
        Some(job) => Due::After(job),
        None => Due::Now(refusal(
            StatusCode::TOO_MANY_REQUESTS,
            "too many jobs in one session",
        )),
    }
}

fn commit(job: JobId, context: &mut Context) -> Due {
    match context.backend.state(job) {
        State::Held | State::Committing => {
            context.backend.release(job);
            Due::After(job)
        }
        State::Preparing => Due::Now(refusal(StatusCode::CONFLICT, "the job is not prepared yet")),
        _ => Due::Now(state_of(job, context)),
    }
}

fn log(
    Report {
        event,
        tool,
        args,
        call_id,
    }: Report,
    context: &mut Context,
) -> Answer {
    let slot = args.get("slot").cloned();
    let job = Job {
        slot,
        call_id,
        tool: Some(tool),
        args: Some(args),
        ..Job::default()
    };
    let committed_at = Some(context.now.as_millis() as u64);
    context.log(match event {
        Change::Started => Event::ServiceJobStarted(job),
        Change::Committed => Event::ServiceCommitted(Job {
            committed_at,
            ..job
        }),
        Change::Cancelled => Event::ServiceJobCancelled(job),
        Change::Failed => Event::ServiceJobFailed(job),
        Change::Undone => Event::ServiceUndone(job),
        Change::Watched => Event::ToolWatched {
            name: job.tool.unwrap_or_default(),
            by_requests: false,
        },
    });
    taken_in()
}

fn taken_in() -> Answer {
    (StatusCode::OK, json!({"ok": true}))
}
