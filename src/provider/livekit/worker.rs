//! The socket on which a worker registers, and is given jobs.

use prost::Message;

use super::messages::{Assignment, Empty, Id, Job, Registered, Room, ServerMessage, WorkerMessage};
use crate::net::link::Frame;

/// From this `JobStatus` on, a job is over.
const SUCCEEDED: i32 = 2;

pub(crate) enum FromWorker {
    /// With its name for dispatch, and our answer.
    Register(String, Frame),
    /// Of the job for this room.
    Job(String, JobNews),
    Ping(Frame),
}

pub(crate) enum JobNews {
    Accepted {
        identity: String,
    },
    /// It may take it later.
    Busy,
    /// Its own code will not have it.
    Rejected,
    Ended {
        error: String,
    },
}

pub(crate) fn read(frame: &Frame) -> Option<FromWorker> {
    let message = WorkerMessage::decode(frame.bytes()).ok()?;
    if let Some(register) = message.register {
        let registered = Registered {
            worker_id: "AW_stoptest".into(),
            server_info: Some(Empty {}),
        };
        let answer = to_worker(|it| it.register = Some(registered));
        return Some(FromWorker::Register(register.agent_name, answer));
    }
    if let Some(answer) = message.availability {
        let news = match answer {
            _ if answer.available => JobNews::Accepted {
                identity: answer.identity,
            },
            _ if answer.terminate => JobNews::Rejected,
            _ => JobNews::Busy,
        };
        return Some(FromWorker::Job(answer.job_id, news));
    }
    if let Some(job) = message.update_job.filter(|job| job.status >= SUCCEEDED) {
        return Some(FromWorker::Job(
            job.job_id,
            JobNews::Ended { error: job.error },
        ));
    }
    let ping = message.ping?;
    Some(FromWorker::Ping(to_worker(|it| it.pong = Some(ping))))
}

fn to_worker(set: impl FnOnce(&mut ServerMessage)) -> Frame {
    let mut message = ServerMessage::default();
    set(&mut message);
    Frame::binary(message.encode_to_vec())
}

/// A job. Its id is its room's name.
pub(crate) struct Dispatch<'a> {
    pub(crate) room: &'a str,
    pub(crate) agent_name: &'a str,
    pub(crate) metadata: &'a str,
}

impl Dispatch<'_> {
    pub(crate) fn ask(&self) -> Frame {
        to_worker(|it| it.availability = Some(self.with_token(String::new())))
    }

    pub(crate) fn assign(&self, identity: &str) -> Frame {
        to_worker(|it| it.assignment = Some(self.with_token(super::token(self.room, identity))))
    }

    fn with_token(&self, token: String) -> Assignment {
        let job = Job {
            id: self.room.into(),
            room: Some(Room::named(self.room)),
            metadata: self.metadata.into(),
            agent_name: self.agent_name.into(),
        };
        Assignment {
            job: Some(job),
            token,
        }
    }
}

pub(crate) fn terminate(room: &str) -> Frame {
    to_worker(|it| it.termination = Some(Id { id: room.into() }))
}
