//! The user's own agent: a process, a relay for its frames, a backend that it can call or a
//! watch on its own, and a caller if it waits for one.

mod agent;
mod call;
mod caller;
mod connection;
mod process;
mod relay;
mod service;
mod setup;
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

use super::{App, Connects, Context, Effect, Microphone, Restores};
use crate::backend::relay::Relayed;
use crate::backend::routes::{self, Incoming};
use crate::backend::{self, JobId, State};
use crate::clock::{Clock, soonest};
use crate::conversation::ServerMessage;
use crate::conversation::failure::{Close, Failure};
use crate::net::link::Frame;
use crate::net::listen;
use crate::provider::{self, Reader, Wire};
use crate::scenario::Scenario;
use crate::scenario::faults::BackendFault;
use crate::secret::{self, Secrets};
use crate::{audio, text};
pub(crate) use agent::Agent;
use agent::Variables;
use call::Call;
use caller::{Caller, News};
pub(crate) use caller::{Calling, Carrier, Path, Rates};
use connection::Stage;
pub(crate) use process::kill_every_agent;
use process::{Process, Stopped};
use relay::{Arrival, Relay};
use service::Service;
use trouble::{Trouble, TurnedAway};
use watch::Watch;

/// How long after a call's latency the agent may still report its job.
const REPORT_WITHIN: Duration = Duration::from_millis(1500);

pub(crate) enum FromAgent {
    Relay(Option<Arrival>),
    Backend(Incoming),
    OwnBackend(Relayed),
    Call(Option<News>),
    /// Its process ended, or had to be stopped for this reason.
    Exit(Result<ExitStatus, Stopped>),
}

/// An agent, for the length of one session.
pub(crate) struct External {
    agent: Arc<Agent>,
    process: Process,
    has_exited: bool,
    relay: Relay,
    wire: Wire,
    reader: Reader,
    stage: Stage,
    /// When it must have connected, while it is not.
    connect_by: Option<Duration>,
    turned_away: TurnedAway,
    /// In any of its setups.
    declared_tools: HashSet<String>,
    /// Our backend's routes, and the relays to its own. Dropping this ends them.
    _servers: JoinSet<()>,
    requests: mpsc::Receiver<Incoming>,
    service: Service,
    relayed: mpsc::Receiver<Relayed>,
    watch: Watch,
    call: Option<Call>,
    mic: Option<mpsc::Sender<Bytes>>,
    /// Until then it may yet report a job for the last call, or try one again.
    busy_until: Option<Duration>,
}

impl External {
    /// Starts the agent, and adds what it is given in confidence to `secrets`.
    pub(crate) fn start(
        agent: Arc<Agent>,
        scenario: &Scenario,
        clock: Clock,
        log: PathBuf,
        secrets: &mut Secrets,
    ) -> std::io::Result<Self> {
        let real_key = secrets.clone();
        let token = secret::token()?;
        let path = secret::token()?;
        secrets.add(&token);
        secrets.add(&path);

        let relay_listener = listen::listen(0)?;
        let relay_port = relay_listener.local_addr()?.port();
        let ours = provider::environment(&agent.authority, relay_port, &token, scenario.provider)?;
        let mut environment: Variables = ours
            .into_iter()
            .map(|(name, value)| (name.into(), value))
            .collect();
        environment.push((
            "STOPTEST_APP_MIC".into(),
            u8::from(agent.own_mic).to_string(),
        ));
        environment.extend(setup::behavior_variables(scenario));
        let number = agent.number(&mut environment)?;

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
        let tls = agent.authority.acceptor.clone();
        Ok(Self {
            process,
            has_exited: false,
            relay: Relay::start(relay_listener, tls, token, real_key, clock),
            wire: Wire::default(),
            reader: Reader::new(&Wire::default()),
            stage: Stage::NeverSetUp,
            connect_by: Some(clock.now() + agent.timeout.duration()),
            turned_away: TurnedAway::default(),
            declared_tools: HashSet::new(),
            _servers: servers,
            requests,
            service: Service::default(),
            relayed,
            watch: Watch::default(),
            call: number.map(|number| Call::new(Caller::new(number, clock))),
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
            && !self.caller_has_left();
        let is_dialing = self
            .call
            .as_ref()
            .is_some_and(|call| call.caller.is_dialing());
        let trouble = match exit {
            Ok(status) if is_dialing && !has_connected => Trouble::exit_unanswered(status),
            Ok(status) => Trouble::exit(status, has_connected, self.turned_away.clone()),
            Err(why) => Trouble::Stopped(why),
        };
        if is_on_purpose && !has_work_in_flight(context) {
            context.effects.push(Effect::Leave(trouble.into()));
        } else {
            context.fail(trouble.into());
        }
    }

    fn caller_has_left(&self) -> bool {
        self.call.as_ref().is_some_and(Call::was_left)
    }

    fn stay_busy_for(&mut self, time: Duration, context: &Context) {
        if !self.has_exited {
            self.busy_until = self.busy_until.max(Some(context.now + time));
        }
    }
}

async fn news_of(call: &mut Option<Call>) -> Option<News> {
    match call {
        Some(call) => call.caller.next().await,
        None => std::future::pending().await,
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
        self.relay.pass_on(frame);
    }

    fn on_server(&mut self, message: &ServerMessage, context: &mut Context) {
        match message {
            ServerMessage::SetupComplete if self.microphone() != Microphone::Closed => {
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

    fn on_user_left(&mut self, context: &mut Context) {
        match &mut self.call {
            Some(call) => call.leave(context),
            None => context.effects.push(Effect::End),
        }
    }

    fn on_hang_up(&mut self, context: &mut Context) {
        if self.stage != Stage::NeverSetUp {
            setup::point_out_missing_tools(&self.declared_tools, context);
        }
        let has_lingered = self.caller_has_left();
        if let Some(call) = &mut self.call {
            call.end();
        }
        if context.ledger.len() > 0 && !has_lingered {
            // An agent may try a job again on just this.
            self.relay.detach(Some(Close::normal()));
            self.stay_busy_for(context.scenario.linger.duration(), context);
        }
    }

    fn on_lost(&mut self, failure: &Failure, context: &mut Context) {
        if self.stage == Stage::SetUp {
            self.disconnect(failure.close.clone(), Stage::Lost, context);
        }
    }

    fn deadline(&self) -> Option<Duration> {
        let call = self.call.as_ref().and_then(Call::deadline);
        soonest([
            self.connect_by,
            self.busy_until,
            self.relay.deadline(),
            call,
        ])
    }

    fn on_deadline(&mut self, context: &mut Context) {
        let now = context.now;
        if self.busy_until.is_some_and(|until| now >= until) {
            self.busy_until = None;
        }
        self.go_on_with_the_call(context);
        if let Err(failure) = self.relay.watch(now) {
            context.fail(Trouble::LinkDied(failure).into());
        }
        if self.connect_by.is_some_and(|by| now >= by) {
            self.connect_by = None;
            match self.overdue() {
                Some(trouble) if self.stage == Stage::Closed && !self.relay.is_attached() => {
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
            arrival = self.relay.next() => FromAgent::Relay(arrival),
            Some(incoming) = self.requests.recv() => FromAgent::Backend(incoming),
            Some(relayed) = self.relayed.recv() => FromAgent::OwnBackend(relayed),
            news = news_of(&mut self.call) => FromAgent::Call(news),
            exit = self.process.trouble(), if !self.has_exited => FromAgent::Exit(exit),
        }
    }

    fn on_input(&mut self, input: FromAgent, context: &mut Context) {
        match input {
            FromAgent::Relay(Some(arrival)) => self.on_arrival(arrival, context),
            FromAgent::Call(Some(news)) => self.on_news(news, context),
            FromAgent::Relay(None) | FromAgent::Call(None) => {}
            FromAgent::OwnBackend(relayed) => self.watch.handle(relayed, context),
            FromAgent::Backend(incoming) => self.on_request(incoming, context),
            FromAgent::Exit(exit) => self.on_exit(exit, context),
        }
    }

    fn microphone(&self) -> Microphone {
        let is_talking = self
            .call
            .as_ref()
            .is_some_and(|call| call.caller.is_talking());
        if !self.agent.carries_the_voice() {
            Microphone::Direct
        } else if is_talking || self.mic.is_some() {
            Microphone::ThroughApp
        } else {
            Microphone::Closed
        }
    }

    fn on_chunk(&mut self, now: Duration, samples: &[i16]) {
        if let Some(call) = &mut self.call {
            call.caller.say(now, samples);
        }
        if let Some(mic) = &self.mic {
            // One that has fallen far behind loses chunks, as it would from a sound card.
            let _ = mic.try_send(audio::to_bytes(samples).into());
        }
    }

    fn is_busy(&self) -> bool {
        self.busy_until.is_some() || self.watch.is_busy() || self.caller_has_left()
    }

    fn hangs(&self) -> Option<Failure> {
        self.relay.hangs().then(|| Trouble::Hangs.into())
    }

    async fn finish(&mut self) -> Option<String> {
        if let Some(call) = &mut self.call {
            call.caller.closed().await;
        }
        Some(self.process.end().await)
    }
}
