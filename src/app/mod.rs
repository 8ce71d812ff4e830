//! The parties that answer tool calls.

pub(crate) mod external;
mod guarded;
mod plain;

use std::time::Duration;

use crate::backend::{Backend, JobId, Order};
use crate::conversation::failure::{Cause, Failure};
use crate::conversation::{Call, ServerMessage};
use crate::conversation::{ClientMessage, Response};
use crate::language::key::Args;
use crate::net::link::Frame;
use crate::provider::Wire;
use crate::scenario::Scenario;
use crate::timeline::Event;

/// What an app asks of its session.
#[derive(Debug)]
pub(crate) enum Effect {
    Log(Box<Event>),
    /// Send this, now or once the connection is back.
    Send(ClientMessage),
    /// Open a connection with this setup frame, in place of any other.
    Connect(Frame, Wire),
    /// Send a frame as it is. These are its messages.
    Forward(Frame, Vec<ClientMessage>),
    /// Close the connection.
    HangUp,
    Fail(Failure),
}

/// What an app works with.
pub(crate) struct Desk<'a> {
    pub(crate) now: Duration,
    pub(crate) scenario: &'a Scenario,
    pub(crate) backend: Backend,
    pub(crate) effects: Vec<Effect>,
}

impl Desk<'_> {
    pub(crate) fn log(&mut self, event: Event) {
        self.effects.push(Effect::Log(Box::new(event)));
    }

    pub(crate) fn start(&mut self, order: Order) -> Option<JobId> {
        let tool = self.scenario.tool(&order.tool);
        let (job, event) = self.backend.start(order, tool).unzip();
        let too_many = || {
            Failure::new(
                Cause::Protocol,
                format!(
                    "more than {} jobs in one session",
                    crate::backend::MOST_JOBS
                ),
            )
        };
        match event {
            Some(event) => self.log(event),
            None => self.effects.push(Effect::Fail(too_many())),
        }
        job
    }

    /// Whether the job could still be aborted.
    pub(crate) fn cancel(&mut self, job: JobId) -> bool {
        self.backend
            .cancel(job)
            .map(|event| self.log(event))
            .is_some()
    }

    fn respond(&mut self, id: &str, name: &str, body: Args) {
        let response = Response::new(id, name, body, self.scenario.scheduling);
        self.effects
            .push(Effect::Send(ClientMessage::Responses(vec![response])));
    }
}

fn order(call: &Call, hold: bool) -> Order {
    Order {
        tool: call.name.clone(),
        args: call.args.clone(),
        call_id: Some(call.id.clone()),
        hold,
    }
}

/// An app sees what a real one would: the server's messages, its own user's typing, its backend.
pub(crate) trait App {
    fn on_server(&mut self, message: &ServerMessage, desk: &mut Desk);

    /// A job was prepared, or has committed.
    fn on_job(&mut self, job: JobId, desk: &mut Desk);

    fn on_typed(&mut self, _text: &str, _desk: &mut Desk) {}

    /// The connection is gone.
    fn on_lost(&mut self, _failure: Option<&Failure>, _desk: &mut Desk) {}

    fn deadline(&self) -> Option<Duration> {
        None
    }

    fn on_deadline(&mut self, _desk: &mut Desk) {}

    /// Whether it is sure to act again by itself.
    fn is_busy(&self) -> bool {
        false
    }

    /// The user's own agent, which has connections and a process besides.
    fn external(&mut self) -> Option<&mut external::External> {
        None
    }
}

/// One of our own apps, as the scenario asks.
pub(crate) fn own(scenario: &Scenario) -> Box<dyn App> {
    if scenario.guard {
        Box::new(guarded::Guarded::new(scenario))
    } else {
        Box::new(plain::Plain::default())
    }
}
