//! The app of the study: a job for each call, and a response as soon as it ends.

use std::collections::BTreeMap;
use std::convert::Infallible;

use super::context::order_for;
use super::{App, Context};
use crate::backend::{JobId, State};
use crate::conversation::{Call, CallId, ServerMessage};
use crate::timeline::Event;

#[derive(Default)]
pub(crate) struct Plain {
    jobs: BTreeMap<CallId, JobId>,
}

impl Plain {
    fn on_call(&mut self, call: &Call, context: &mut Context) {
        let Some(&id) = context.ledger.with_id(&call.id).last() else {
            return;
        };
        if !self.jobs.contains_key(&id)
            && let Some(job) = context.start_job(order_for(call))
        {
            self.jobs.insert(id, job);
        }
    }

    fn on_cancellation(&self, call_id: &str, context: &mut Context) {
        for call in context.ledger.with_id(call_id) {
            let Some(&job) = self.jobs.get(call) else {
                continue;
            };
            context.cancel_job(job);
            context.log(Event::CancelAttempt {
                call_id: Some(call_id.to_owned()),
                job_id: Some(job.to_string()),
                in_time: Some(*context.backend.state(job) == State::Cancelled),
            });
        }
    }
}

impl App for Plain {
    type Input = Infallible;

    fn on_server(&mut self, message: &ServerMessage, context: &mut Context) {
        match message {
            ServerMessage::Call(call) | ServerMessage::CallPart(call) => {
                self.on_call(call, context)
            }
            ServerMessage::Cancellation(ids) if context.scenario.honor_cancel => {
                for id in ids {
                    self.on_cancellation(id, context);
                }
            }
            _ => {}
        }
    }

    fn on_job(&mut self, job: JobId, context: &mut Context) {
        context.pass_on(job);
    }
}
