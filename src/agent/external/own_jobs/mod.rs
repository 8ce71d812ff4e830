//! Makes jobs of what an agent does by its own means: its HTTP [`requests`], and the [`runs`] of its
//! watched tools. Each is written down, and `check` settles which of them count.

mod calls;
mod requests;
mod runs;

use std::sync::Arc;

use crate::agent::Context;
use crate::agent::host::{Agent, SeatCall};
use crate::backend::JobId;
use crate::backend::relay::Write;
use crate::backend::routes::{Reply, WatchedRun};
use crate::conversation::Call;
use crate::timeline::Event;
use crate::timeline::commits::Learnt;
use calls::Calls;
use requests::Requests;
use runs::Runs;

pub(super) struct OwnJobs {
    calls: Calls,
    requests: Requests,
    runs: Runs,
}

impl OwnJobs {
    pub(super) fn new(agent: Arc<Agent>) -> Self {
        Self {
            calls: Calls::new(agent),
            requests: Requests::default(),
            runs: Runs::default(),
        }
    }

    /// Writes down what is known of how a declared tool commits.
    pub(super) fn on_tool(&self, name: &str, context: &mut Context) {
        let agent = &self.calls.agent;
        let route = self.calls.route_of(name, context);
        let own = context.scenario.tool.iter().find(|tool| tool.name == name);
        let learnt = Learnt {
            name: name.to_owned(),
            routes: route.map(|route| vec![route.to_string()]),
            record_changes: own.and_then(|tool| tool.record_changes),
        };
        if !agent.backends.is_empty() {
            context.log(Event::ToolWatched {
                name: name.to_owned(),
                by_requests: true,
            });
        }
        if learnt.routes.is_some() || learnt.record_changes.is_some() {
            context.log(Event::ToolLearnt(learnt));
        }
    }

    pub(super) fn on_call(&mut self, call: &Call, context: &Context) {
        self.calls.add(call, context);
    }

    /// A call, as its process needs to know it, to tell which requests are for this session.
    pub(super) fn describe(&self, call: &Call, context: &Context) -> SeatCall {
        SeatCall {
            call: call.clone(),
            route: self.calls.route_of(&call.name, context),
            writes: self.calls.needs_jobs(&call.name, context),
            is_open: true,
        }
    }

    /// `tool` has told of a job itself, so nothing else of it needs to be one.
    pub(super) fn on_report(&mut self, tool: &str) {
        self.calls.add_reporting(tool);
    }

    pub(super) fn on_write(&mut self, write: Write, context: &mut Context) {
        self.requests.handle(write, &mut self.calls, context);
    }

    pub(super) fn on_run(&mut self, run: WatchedRun, reply: Reply, context: &mut Context) {
        self.runs.handle(run, reply, &mut self.calls, context);
    }

    pub(super) fn on_job(&mut self, job: JobId, context: &mut Context) {
        self.requests.on_job(job, context);
        self.runs.on_job(job, context);
    }

    pub(super) fn is_busy(&self) -> bool {
        self.requests.are_out()
    }
}
