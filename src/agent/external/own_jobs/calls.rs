//! The calls that an agent's own jobs may serve.

use std::collections::HashSet;
use std::sync::Arc;

use crate::agent::Context;
use crate::agent::context::order_for;
use crate::agent::host::Agent;
use crate::backend::{Commits, JobId, Order};
use crate::conversation::Call;
use crate::net::pattern::Pattern;
use crate::scenario::ToolEffect;

pub(super) struct Calls {
    pub(super) agent: Arc<Agent>,
    pub(super) all: Vec<Call>,
    /// The tools that report their jobs.
    reporting: HashSet<String>,
    /// The route of each call's first job, which is none for a watched run.
    first_steps: Vec<(usize, Option<String>)>,
    /// The write that a step has let go on, until it has a job. An "in progress" may have answered it.
    going_on: Option<usize>,
}

impl Calls {
    pub(super) fn new(agent: Arc<Agent>) -> Self {
        Self {
            agent,
            all: Vec::new(),
            reporting: HashSet::new(),
            first_steps: Vec::new(),
            going_on: None,
        }
    }

    pub(super) fn add(&mut self, call: &Call, context: &Context) {
        let tool = |call: &Call| context.scenario.tool(&call.name);
        if tool(call).effect() == ToolEffect::Step {
            self.going_on = self.all.iter().rposition(|own| !tool(own).is_read());
        } else if call.id.is_empty() || self.all.iter().all(|known| known.id != call.id) {
            self.all.push(call.clone());
        }
    }

    pub(super) fn is_going_on(&self, at: usize) -> bool {
        self.going_on == Some(at)
    }

    pub(super) fn add_reporting(&mut self, tool: &str) {
        if self.all.iter().any(|call| call.name == tool) {
            self.reporting.insert(tool.to_owned());
        }
    }

    /// Whether it is for us to make jobs of what `tool` does.
    pub(super) fn needs_jobs(&self, tool: &str, context: &Context) -> bool {
        !self.reporting.contains(tool) && !context.scenario.tool(tool).is_read()
    }

    /// The write route of `tool`, where the project file or the scenario has it, and we see requests.
    pub(super) fn route_of(&self, tool: &str, context: &Context) -> Option<Pattern> {
        if !self.agent.policy.is_sandboxed && self.agent.backends.is_empty() {
            return None;
        }
        let own = context.scenario.tool.iter().find(|own| own.name == tool);
        self.agent
            .commits
            .get(tool)
            .or(own.and_then(|own| own.commit.as_ref()))
            .cloned()
    }

    /// A call waits out the latency at its first step, and again only if it tries that again.
    pub(super) fn start_job(
        &mut self,
        call: usize,
        route: Option<String>,
        context: &mut Context,
    ) -> Option<JobId> {
        self.going_on.take_if(|own| *own == call);
        let first = self.first_steps.iter().find(|(own, _)| *own == call);
        let has_waited = first.is_some_and(|(_, first)| *first != route);
        if first.is_none() {
            self.first_steps.push((call, route.clone()));
        }
        context.start_job(Order {
            commits: Commits::Elsewhere,
            route,
            has_waited,
            ..order_for(&self.all[call])
        })
    }
}
