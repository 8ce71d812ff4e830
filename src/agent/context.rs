//! What an app works with, and what it can ask of its session.

use std::time::Duration;

use super::LineState;
use crate::backend::{self, Backend, Commits, JobId, MOST_JOBS, Order, State};
use crate::conversation::failure::{Cause, Failure};
use crate::conversation::parts::Port;
use crate::conversation::{Call, ClientMessage, Ledger, Response};
use crate::language::key::Args;
use crate::net::link::Frame;
use crate::provider::Wire;
use crate::scenario::{Respond, Scenario};
use crate::timeline::Event;

#[derive(Debug)]
pub(crate) enum Effect {
    Log(Box<Event>),
    /// Send this, now or once the connection is back.
    Send(ClientMessage),
    /// Open a connection with this setup frame, if one comes first, in place of any other.
    Connect(Option<Frame>, Wire),
    /// Serve a cascade, and this connection of its if it has opened one.
    Serve(Option<Port>),
    /// Send a frame as it is. These are its messages.
    Forward(Frame, Vec<ClientMessage>),

    /// Close the connection.
    HangUp,
    /// The agent has asked the carrier to end the call at this path.
    CompleteCall(String),
    /// End the session, which the user has left.
    End,
    /// End the session, as the agent meant to. Before the user has spoken, that is this failure.
    Leave(Failure),
    Fail(Failure),
}

pub(crate) struct Context<'a> {
    pub(crate) now: Duration,
    pub(crate) scenario: &'a Scenario,
    /// It already holds the message that is being handled.
    pub(crate) ledger: &'a Ledger,
    pub(crate) backend: &'a mut Backend,
    pub(crate) line: LineState,
    /// Carried out in order, once the app returns.
    pub(crate) effects: Vec<Effect>,
}

impl Context<'_> {
    pub(super) fn log(&mut self, event: Event) {
        self.effects.push(Effect::Log(Box::new(event)));
    }

    pub(super) fn notice(&mut self, text: impl ToString) {
        let text = text.to_string();
        self.log(Event::Notice { text });
    }

    pub(super) fn send(&mut self, message: ClientMessage) {
        self.effects.push(Effect::Send(message));
    }

    pub(super) fn respond(&mut self, id: &str, name: &str, body: Args) {
        let Scenario {
            respond,
            scheduling,
            scheduling_in,
            ..
        } = *self.scenario;
        if respond == Respond::Never {
            return;
        }
        let response = Response::new(id, name, body).scheduled(scheduling, scheduling_in);
        self.send(ClientMessage::Responses(vec![response]));
    }

    pub(super) fn fail(&mut self, failure: Failure) {
        self.effects.push(Effect::Fail(failure));
    }

    pub(super) fn start_job(&mut self, order: Order) -> Option<JobId> {
        let tool = self.scenario.tool(&order.tool);
        let Some(started) = self.backend.start(order, tool) else {
            let why = format!("more than {MOST_JOBS} jobs in one session");
            self.fail(Failure::new(Cause::Protocol, why));
            return None;
        };
        self.log_change(started.event);
        Some(started.job)
    }

    /// Aborts a job, and returns whether it still could be.
    pub(super) fn cancel_job(&mut self, job: JobId) -> bool {
        let Some(cancelled) = self.backend.cancel(job) else {
            return false;
        };
        self.log_change(cancelled.event);
        true
    }

    pub(super) fn log_change(&mut self, event: Option<Event>) {
        if let Some(event) = event {
            self.log(event);
        }
    }

    /// Answers the call of `job` with what the backend said of it, once it has said anything.
    pub(super) fn pass_on(&mut self, job: JobId) {
        let body = match self.backend.state(job) {
            State::Committed(result) => result.clone(),
            State::Failed => not_done("failed", backend::FAILURE),
            State::TimedOut(_) | State::Abandoned => {
                not_done("timeout", "The backend did not answer.")
            }
            _ => return,
        };
        let order = self.backend.order(job);
        let (id, name) = (
            order.call_id.clone().unwrap_or_default(),
            order.tool.clone(),
        );
        self.respond(&id, &name, body);
    }
}

pub(super) fn not_done(status: &str, detail: &str) -> Args {
    Args::from_iter([
        ("ok".into(), false.into()),
        ("status".into(), status.into()),
        ("detail".into(), detail.into()),
    ])
}

/// The order for a job that commits as soon as it is prepared.
pub(super) fn order_for(call: &Call) -> Order {
    Order {
        tool: call.name.clone(),
        args: call.args.clone(),
        call_id: Some(call.id.clone()),
        idempotency_key: None,
        commits: Commits::AtOnce,
        route: None,
        has_waited: false,
    }
}
