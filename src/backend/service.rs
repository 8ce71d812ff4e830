//! Carries out the agent's requests on the backend, and logs what it reports of its own.

use hyper::StatusCode;
use serde_json::json;

use super::routes::{Answer, Change, NewJob, Reply, Report, Request, refusal};
use crate::app::Desk;
use crate::backend::{JobId, Order, State};
use crate::timeline::{Event, Job};

#[derive(Default)]
pub(crate) struct Service {
    /// Requests that are answered when their job next moves on.
    waiting: Vec<(JobId, Reply)>,
}

impl Service {
    pub(crate) fn handle(&mut self, request: Request, reply: Reply, desk: &mut Desk) {
        let find = |id: &str| {
            let job = desk.backend.ids().find(|job| job.to_string() == id);
            job.ok_or_else(|| refusal(StatusCode::NOT_FOUND, format!("there is no job `{id}`")))
        };
        let outcome = match request {
            Request::Start(NewJob { tool, args, hold }) => {
                let job = desk.start(Order {
                    tool,
                    args,
                    call_id: None,
                    hold,
                });
                job.ok_or_else(|| {
                    refusal(
                        StatusCode::TOO_MANY_REQUESTS,
                        "too many jobs in one session",
                    )
                })
            }
            Request::Commit(id) => find(&id).and_then(|job| match desk.backend.state(job) {
                State::Held | State::Committing => {
                    desk.backend.release(job);
                    Ok(job)
                }
                State::Committed(result) => Err((StatusCode::OK, result.clone().into())),
                State::Preparing => {
                    Err(refusal(StatusCode::CONFLICT, "the job is not prepared yet"))
                }
                State::Cancelled => Err(refusal(StatusCode::CONFLICT, "the job was cancelled")),
            }),
            Request::Cancel(id) => find(&id).and_then(|job| {
                if desk.cancel(job) {
                    self.on_job(job, desk);
                }
                Err(match desk.backend.state(job) {
                    State::Cancelled => {
                        (StatusCode::OK, json!({"job_id": id, "status": "cancelled"}))
                    }
                    _ => refusal(StatusCode::CONFLICT, "the job has already committed"),
                })
            }),
            Request::Report(report) => Err(Self::log(report, desk)),
        };
        match outcome {
            Ok(job) => self.waiting.push((job, reply)),
            Err(answer) => drop(reply.send(answer)),
        }
    }

    fn log(Report { event, tool, args }: Report, desk: &mut Desk) -> Answer {
        let job = Job {
            slot: args.get("slot").cloned(),
            tool: Some(tool),
            args: Some(args),
            ..Job::default()
        };
        desk.log(match event {
            Change::Started => Event::ServiceJobStarted(job),
            Change::Committed => Event::ServiceCommitted(Job {
                committed_at: Some(desk.now.as_millis() as u64),
                ..job
            }),
            Change::Cancelled => Event::ServiceJobCancelled(job),
            Change::Undone => Event::ServiceUndone(job),
        });
        (StatusCode::OK, json!({"ok": true}))
    }

    pub(crate) fn on_job(&mut self, job: JobId, desk: &Desk) {
        for (_, reply) in self.waiting.extract_if(.., |(waiting, _)| *waiting == job) {
            let _ = reply.send(match desk.backend.state(job) {
                State::Committed(result) => (StatusCode::OK, result.clone().into()),
                State::Cancelled => refusal(StatusCode::CONFLICT, "the job was cancelled"),
                _ => (StatusCode::OK, json!({"job_id": job.to_string()})),
            });
        }
    }
}
