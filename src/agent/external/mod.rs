//! The user's own agent: a process, a gateway for its frames, and a backend that it can call or a
//! watch on its own.

mod connection;
mod line;
mod process;
mod service;
mod setup;
mod spec;
mod trouble;
mod watch;

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::{App, Connects, Context, Effect, LineEvent, LineState, Microphone, Restores};
use crate::backend::relay::Relayed;
use crate::backend::routes::{self, Incoming};
use crate::backend::{self, JobId, State};
use crate::clock::{Clock, soonest};
use crate::conversation::failure::{Close, Failure};
use crate::conversation::{ServerMessage, Setup};
use crate::gateway::{Arrival, Gateway};
use crate::net::link::Frame;
use crate::net::listen;
use crate::provider::{Reader, Wire};
use crate::scenario::Scenario;
use crate::scenario::disturbance::BackendFault;
use crate::secret::{self, Secrets};
use crate::{audio, text};
use connection::Stage;
pub(crate) use process::kill_every_agent;
use process::{Process, Stopped};
use service::Service;
pub(crate) use spec::Agent;
use trouble::{Trouble, TurnedAway};
use watch::Watch;

/// How long after a call's latency the agent may still report its job.
const REPORT_WITHIN: Duration = Duration::from_millis(1500);

pub(crate) enum FromAgent {
    Gateway(Option<Arrival>),
    Backend(Incoming),
    OwnBackend(Relayed),

    /// Its process ended, or had to be stopped for this reason.
    Exit(Result<ExitStatus, Stopped>),
}

/// An agent, for the length of one session.
pub(crate) struct External {
    agent: Arc<Agent>,
    process: Process,
    has_exited: bool,
    gateway: Gateway,
    wire: Wire,
    reader: Reader,
    stage: Stage,
    /// When it must have connected, while it is not.
    connect_by: Option<Duration>,
    turned_away: TurnedAway,
    /// In any of its setups.
    declared_tools: HashSet<String>,
    /// The latest, whose tools an update may replace.
    setup: Option<Setup>,
    /// Our backend's routes, and the relays to its own. Dropping this ends them.
    _servers: JoinSet<()>,
    requests: mpsc::Receiver<Incoming>,
    service: Service,
    relayed: mpsc::Receiver<Relayed>,
    watch: Watch,
    /// It opens a connection to the model for each call, and not one as it starts.
    connects_for_each_call: bool,
    mic: Option<mpsc::Sender<Bytes>>,
    /// Until then it may yet report a job for the last call, or try one again.
    busy_until: Option<Duration>,
}

impl External {
    /// Starts the agent with `environment`, and adds what it is given in confidence to `secrets`.
    pub(crate) fn start(
        agent: Arc<Agent>,
        scenario: &Scenario,
        mut environment: Vec<(String, String)>,
        clock: Clock,
        log: PathBuf,
        secrets: &mut Secrets,
    ) -> std::io::Result<Self> {
        let (gateway, to_reach_it) =
            Gateway::open(&agent.authority, scenario.provider, secrets, clock)?;
        environment.extend(to_reach_it);
        let path = secret::token()?;
        secrets.add(&path);
        environment.push((
            "STOPTEST_APP_MIC".into(),
            u8::from(agent.own_mic).to_string(),
        ));
        environment.extend(setup::behavior_variables(scenario));

        let mut servers = JoinSet::new();
        let (sender, requests) = mpsc::channel(64);
        let listener = listen::listen(0)?;
        let url = format!("http://{}/{path}", listener.local_addr()?);
        environment.push(("STOPTEST_URL".into(), url));
        servers.spawn(routes::serve(listener, path, sender));

        let (sender, relayed) = mpsc::channel(64);
        for watched in &agent.backends {
            let listener = listen::listen(0)?;
            let url = watched.stand_in(listener.local_addr()?.port());
            environment.push((watched.variable.clone(), url));
            servers.spawn(backend::relay::serve(
                listener,
                watched.clone(),
                sender.clone(),
            ));
        }

        let process = Process::spawn(&agent, &environment, log, secrets.clone())?;

        Ok(Self {
            process,
            has_exited: false,
            gateway,
            wire: Wire::default(),
            reader: Reader::new(&Wire::default()),
            stage: Stage::NeverSetUp,
            connect_by: Some(clock.now() + agent.timeout.duration()),
            turned_away: TurnedAway::default(),
            declared_tools: HashSet::new(),
            setup: None,
            _servers: servers,
            requests,
            service: Service::default(),
            relayed,
            watch: Watch::default(),
            connects_for_each_call: false,
            mic: None,
            busy_until: None,
            agent,
        })
    }

    fn on_request(&mut self, incoming: Incoming, context: &mut Context) {
        match incoming {
            Incoming::Request(request, reply) => self.service.handle(request, reply, context),
            Incoming::Refused(what) => {
                let what = text::shorten(&what, 300);
                context.notice(format!("the backend refused the app's {what}"));
            }
            Incoming::Mic(sender) if self.agent.own_mic => self.mic = Some(sender),
            Incoming::Mic(_) => {
                context.notice("the app asked for /mic, which is silent without --app-mic");
            }
        }
    }

    fn on_exit(&mut self, exit: Result<ExitStatus, Stopped>, context: &mut Context) {
        self.has_exited = true;
        self.busy_until = None;
        let has_connected = self.stage != Stage::NeverSetUp;
        let is_on_purpose = exit.as_ref().is_ok_and(ExitStatus::success)
            && self.stage != Stage::Lost
            && !context.line.was_left();
        let trouble = match exit {
            Ok(status) if context.line.is_unanswered() && !has_connected => {
                Trouble::exit_unanswered(status)
            }
            Ok(status) => Trouble::exit(status, has_connected, self.turned_away.clone()),
            Err(why) => Trouble::Stopped(why),
        };
        if is_on_purpose && !has_work_in_flight(context) {
            context.effects.push(Effect::Leave(trouble.into()));
        } else {
            context.fail(trouble.into());
        }
    }

    /// Whether the user's voice reaches the model through it.
    fn carries_the_voice(&self, line: LineState) -> bool {
        self.agent.own_mic || line != LineState::Direct
    }

    fn stay_busy_for(&mut self, time: Duration, context: &Context) {
        if !self.has_exited {
            self.busy_until = self.busy_until.max(Some(context.now + time));
        }
    }
}

/// Whether a job runs, or a call to one of the scenario's writes has no answer.
fn has_work_in_flight(context: &Context) -> bool {
    let writes = |name: &str| {
        context
            .scenario
            .tool
            .iter()
            .any(|tool| tool.name == name && !tool.is_read())
    };
    context.backend.is_working() || context.ledger.awaiting().any(|call| writes(&call.tool))
}

impl App for External {
    type Input = FromAgent;
    const CONNECTS: Connects = Connects::ByItself;
    const RESTORES: Restores = Restores::ByItself;

    fn on_frame(&mut self, frame: &Frame) {
        self.gateway.pass_on(frame);
    }

    fn on_server(&mut self, message: &ServerMessage, context: &mut Context) {
        match message {
            ServerMessage::SetupComplete if self.microphone(context.line) != Microphone::Closed => {
                self.connect_by = None;
            }
            ServerMessage::Call(call) | ServerMessage::CallPart(call) => {
                self.reader.saw_call(call);
                if self.declared_tools.contains(&call.name) {
                    self.watch.on_call(call);
                }
                let tool = context.scenario.tool(&call.name);
                if !tool.is_read() {
                    self.stay_busy_for(tool.latency.duration() + REPORT_WITHIN, context);
                }
            }
            _ => {}
        }
    }

    fn on_job(&mut self, job: JobId, context: &mut Context) {
        self.service.on_job(job, context);
        self.watch.on_job(job, context);
        match context.backend.state(job) {
            State::Failed => self.stay_busy_for(context.scenario.linger.duration(), context),
            State::Unanswered(_) => self.stay_busy_for(BackendFault::RECOVERY, context),
            _ => {}
        }
    }

    fn on_line(&mut self, event: LineEvent, context: &mut Context) {
        self.follow_the_line(event, context);
    }

    fn on_hang_up(&mut self, context: &mut Context) {
        if self.stage != Stage::NeverSetUp {
            setup::point_out_missing_tools(&self.declared_tools, context);
        }
        if context.ledger.len() > 0 && !context.line.was_left() {
            // An agent may try a job again on just this.
            self.gateway.detach(Some(Close::normal()));
            self.stay_busy_for(context.scenario.linger.duration(), context);
        }
    }

    fn on_lost(&mut self, failure: &Failure, context: &mut Context) {
        if self.stage == Stage::SetUp {
            self.disconnect(failure.close.clone(), Stage::Lost, context);
        }
    }

    fn deadline(&self) -> Option<Duration> {
        soonest([self.connect_by, self.busy_until, self.gateway.deadline()])
    }

    fn on_deadline(&mut self, context: &mut Context) {
        let now = context.now;
        if self.busy_until.is_some_and(|until| now >= until) {
            self.busy_until = None;
        }

        if let Err(failure) = self.gateway.watch(now) {
            context.fail(Trouble::LinkDied(failure).into());
        }
        if self.connect_by.is_some_and(|by| now >= by) {
            self.connect_by = None;
            match self.overdue(context.line) {
                Some(trouble) if self.stage == Stage::Closed && !self.gateway.is_attached() => {
                    context.effects.push(Effect::Leave(trouble.into()))
                }
                Some(trouble) => context.fail(trouble.into()),
                None => {}
            }
        }
    }

    async fn next_input(&mut self) -> FromAgent {
        tokio::select! {
            biased;
            arrival = self.gateway.next() => FromAgent::Gateway(arrival),
            Some(incoming) = self.requests.recv() => FromAgent::Backend(incoming),
            Some(relayed) = self.relayed.recv() => FromAgent::OwnBackend(relayed),

            exit = self.process.trouble(), if !self.has_exited => FromAgent::Exit(exit),
        }
    }

    fn on_input(&mut self, input: FromAgent, context: &mut Context) {
        match input {
            FromAgent::Gateway(Some(arrival)) => self.on_arrival(arrival, context),

            FromAgent::Gateway(None) => {}
            FromAgent::OwnBackend(relayed) => self.watch.handle(relayed, context),
            FromAgent::Backend(incoming) => self.on_request(incoming, context),
            FromAgent::Exit(exit) => self.on_exit(exit, context),
        }
    }

    fn microphone(&self, line: LineState) -> Microphone {
        if !self.carries_the_voice(line) {
            Microphone::Direct
        } else if line == LineState::Talking || self.mic.is_some() {
            Microphone::ThroughApp
        } else {
            Microphone::Closed
        }
    }

    fn on_chunk(&mut self, samples: &[i16]) {
        if let Some(mic) = &self.mic {
            // One that has fallen far behind loses chunks, as it would from a sound card.
            let _ = mic.try_send(audio::to_bytes(samples).into());
        }
    }

    fn is_busy(&self) -> bool {
        self.busy_until.is_some() || self.watch.is_busy()
    }

    fn hangs(&self) -> Option<Failure> {
        self.gateway.hangs().then(|| Trouble::Hangs.into())
    }

    async fn finish(&mut self) -> Option<String> {
        Some(self.process.end().await)
    }
}
