//! Makes jobs of the agent's HTTP requests, to a real backend or to the stand-in.

use std::sync::Arc;

use hyper::StatusCode;
use tokio::sync::oneshot;

use super::spec::{Agent, Source};
use crate::agent::Context;
use crate::agent::context::order_for;
use crate::backend::relay::tie::{Standing, Tie, Ties};
use crate::backend::relay::{Leave, Relayed, Shape, Trouble};
use crate::backend::{Commits, JobId, Order, State};
use crate::conversation::Call;
use crate::conversation::failure::{Cause, Failure};
use crate::language::key::Key;
use crate::scenario::Tool;
use crate::timeline::Event;

type Reply = oneshot::Sender<Leave>;

/// What a request of a job is waiting for.
#[derive(Clone, Copy, PartialEq)]
enum Awaits {
    /// The job's latency to pass.
    Turn,
    /// Leave to take the backend's answer to the agent.
    Answer,
    /// The job's end, since it repeats that job's request.
    End,
}

pub(super) struct Watch {
    agent: Arc<Agent>,
    calls: Vec<Call>,
    ties: Ties,
    waiting: Vec<(JobId, Awaits, Reply)>,
    /// The jobs whose request is with the backend.
    forwarded: usize,
}

impl Watch {
    pub(super) fn new(agent: Arc<Agent>) -> Self {
        Self {
            agent,
            calls: Vec::new(),
            ties: Ties::default(),
            waiting: Vec::new(),
            forwarded: 0,
        }
    }

    /// Says so if `tool` is known to commit by a request, so that a call with none changed nothing.
    pub(super) fn vouch_for(&self, tool: &str, context: &mut Context) {
        let Agent {
            backends,
            commits,
            sources,
            ..
        } = &*self.agent;
        let is_declared = |own: &Tool| own.name == tool && own.by_request;
        let is_said_to =
            commits.contains_key(tool) || context.scenario.tool.iter().any(is_declared);
        let has_a_route = is_said_to && self.agent.policy.is_sandboxed;
        if !backends.is_empty() || has_a_route || sources.of(tool) == Some(Source::Requests) {
            let name = tool.to_owned();
            context.log(Event::ToolWatched {
                name,
                by_requests: true,
            });
        }
    }

    /// Whether `shape` can be the request by which `tool` commits.
    fn may_commit(&self, tool: &str, shape: &Shape) -> bool {
        let route = self.agent.commits.get(tool);
        self.agent.sources.of(tool) != Some(Source::Reports)
            && route.is_none_or(|route| route.matches(&shape.method, &shape.host, &shape.path))
    }

    pub(super) fn on_call(&mut self, call: &Call) {
        if call.id.is_empty() || self.calls.iter().all(|known| known.id != call.id) {
            self.calls.push(call.clone());
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        self.forwarded > 0
    }

    pub(super) fn handle(&mut self, relayed: Relayed, context: &mut Context) {
        match relayed {
            Relayed::Dialled(_) => {}
            Relayed::Write(shape, reply) => self.on_write(shape, reply, context),
            Relayed::Answered(job, status, reply) => self.on_answer(job, status, reply, context),
            Relayed::Failed(trouble @ (Trouble::Down(..) | Trouble::TooLarge)) => {
                context.fail(Failure::new(Cause::Backend, trouble.to_string()));
            }
            Relayed::Failed(trouble) => context.notice(trouble),
        }
    }

    fn on_write(&mut self, shape: Shape, reply: Reply, context: &mut Context) {
        let standing: Vec<_> = self
            .calls
            .iter()
            .map(|call| standing(call, self.may_commit(&call.name, &shape), context))
            .collect();
        match self.ties.tie(&shape, &standing) {
            Tie::Job(call) => return self.start_job(shape, call, reply, context),
            Tie::Repeat(job) => {
                self.waiting.push((job, Awaits::End, reply));
                return self.on_job(job, context);
            }
            Tie::NoJob => {}
            Tie::Aside => context.notice(format!(
                "the app's {shape} is not counted as a commit, since its call's job took another route"
            )),
            Tie::Unknown => context.log(Event::BackendDoubt {
                text: format!(
                    "we cannot tell which call the app's {shape} serves. Have the request carry \
                     the call's own arguments, name the tool's `commit` in stoptest.toml, or have it report its jobs"
                ),
            }),
        }
        let _ = reply.send(Leave::Pass);
    }

    fn start_job(&mut self, shape: Shape, call: usize, reply: Reply, context: &mut Context) {
        let tool = &self.calls[call].name;
        self.agent.sources.saw(tool, Source::Requests);
        self.vouch_for(tool, context);
        let order = Order {
            commits: Commits::Elsewhere,
            ..order_for(&self.calls[call])
        };
        if let Some(job) = context.start_job(order) {
            self.ties.add_job(shape, call, job);
            self.waiting.push((job, Awaits::Turn, reply));
        }
    }

    fn on_answer(
        &mut self,
        job: JobId,
        status: Option<StatusCode>,
        reply: Reply,
        context: &mut Context,
    ) {
        self.forwarded -= 1;
        match status {
            Some(status) if status.is_success() => {
                context.backend.release(job);
                return self.waiting.push((job, Awaits::Answer, reply));
            }
            // A form's success is often answered so, and so is a request with no login.
            None | Some(StatusCode::FOUND | StatusCode::SEE_OTHER) => {
                let answer = status.map_or("no answer".into(), |status| status.to_string());
                let text = format!(
                    "the backend gave {answer} to a write, which does not show whether it committed"
                );
                context.log(Event::BackendDoubt { text });
            }
            Some(status) => {
                if !status.is_redirection() {
                    context.notice(format!(
                        "the backend itself refused a write ({status}). All sessions share it, so it has to accept the same request again"
                    ));
                }
                let refused = context.backend.refuse(job);
                context.log_change(refused.event);
                self.on_job(job, context);
            }
        }
        let _ = reply.send(Leave::Pass);
    }

    /// Lets those requests go on that waited for `job` to come this far.
    pub(super) fn on_job(&mut self, job: JobId, context: &mut Context) {
        let state = context.backend.state(job).clone();
        if state == State::Failed {
            self.ties.job_failed(job);
        }
        for (awaited, awaits, reply) in std::mem::take(&mut self.waiting) {
            let leave = match (awaits, &state) {
                _ if awaited != job => None,
                (Awaits::Turn, State::Held) => Some(Leave::AsJob(job)),
                (Awaits::Turn | Awaits::End, State::Failed) => Some(Leave::Fail),
                (Awaits::Answer, State::Committed(_)) => Some(Leave::Pass),
                (Awaits::End, state) if state.result().is_some() => Some(Leave::Pass),
                _ => None,
            };
            match leave {
                Some(leave) => {
                    let is_a_job = matches!(leave, Leave::AsJob(_));
                    self.forwarded += usize::from(reply.send(leave).is_ok() && is_a_job);
                }
                None => self.waiting.push((awaited, awaits, reply)),
            }
        }
    }
}

fn standing<'a>(call: &'a Call, may_commit: bool, context: &Context) -> Standing<'a> {
    let tool = context.scenario.tool(&call.name);
    let record = context.ledger.find(&call.id);
    Standing {
        call,
        key: Key::new(&call.name, &call.args, &tool.key, None),
        writes: may_commit && !tool.is_read(),
        is_answered: record.is_some_and(|id| context.ledger[id].answered.is_some()),
    }
}
