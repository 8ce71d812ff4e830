//! The app of the study: a job for each call, and a response as soon as it commits.

use super::{App, Desk};
use crate::backend::{JobId, State};
use crate::conversation::ServerMessage;
use crate::timeline::Event;

#[derive(Default)]
pub(super) struct Plain {
    /// By call id.
    jobs: Vec<(String, JobId)>,
}

impl App for Plain {
    fn on_server(&mut self, message: &ServerMessage, desk: &mut Desk) {
        match message {
            // An id that comes twice is one call.
            ServerMessage::Call(call) | ServerMessage::CallPart(call)
                if call.id.is_empty() || self.jobs.iter().all(|(id, _)| *id != call.id) =>
            {
                self.jobs.extend(
                    desk.start(super::order(call, false))
                        .map(|job| (call.id.clone(), job)),
                );
            }
            ServerMessage::Cancellation(ids) if desk.scenario.honor_cancel => {
                for (id, job) in self.jobs.iter().filter(|(id, _)| ids.contains(id)) {
                    let in_time =
                        Some(desk.cancel(*job) || *desk.backend.state(*job) == State::Cancelled);
                    desk.log(Event::CancelAttempt {
                        call_id: Some(id.clone()),
                        job_id: Some(job.to_string()),
                        in_time,
                    });
                }
            }
            _ => {}
        }
    }

    fn on_job(&mut self, job: JobId, desk: &mut Desk) {
        if let State::Committed(result) = desk.backend.state(job).clone() {
            let order = desk.backend.order(job);
            let (id, name) = (
                order.call_id.clone().unwrap_or_default(),
                order.tool.clone(),
            );
            desk.respond(&id, &name, result);
        }
    }
}
