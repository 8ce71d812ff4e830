//! The user's own agent: a process, a relay for its frames, and a backend that it can call.

mod process;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::{App, Desk, Effect};
use crate::backend::JobId;
use crate::backend::routes as http;
use crate::backend::service::Service;
use crate::clock::{Clock, Span, soonest};
use crate::conversation::Behavior;
use crate::conversation::ServerMessage;
use crate::conversation::failure::{Cause, Failure};
use crate::conversation::{ClientMessage, Setup};
use crate::net::link::{Frame, Link, Socket};
use crate::net::listen;
use crate::net::tls::Authority;
use crate::provider::Wire;
use crate::provider::accept;
use crate::scenario::{Input, Scenario};
use crate::secret::{self, Secrets};
use crate::timeline::{DeclaredTool, Event};
use process::Process;

/// How long after a call's latency the agent may still report its job.
const REPORT_WITHIN: Duration = Duration::from_millis(1500);
/// How long it may take to come back once it has been connected.
const RECONNECT_WITHIN: Duration = Duration::from_secs(15);
/// On loopback, a ping unanswered for this long means that it hangs.
const HUNG_AFTER: Duration = Duration::from_secs(11);
const MOST_HANDSHAKES: usize = 16;

/// What a run knows of the agent.
pub(crate) struct Agent {
    pub(crate) command: String,
    /// It reads the user's voice from us and forwards it itself.
    pub(crate) own_mic: bool,
    /// How long it may take to connect.
    pub(crate) timeout: Span,
    pub(crate) authority: Authority,
}

/// Something from the agent's side.
pub(crate) struct FromAgent(Arrival);

enum Arrival {
    Socket(Box<(Socket, Wire)>),
    TurnedAway(String),
    Frame(Result<Option<Frame>, crate::net::link::Ended>),
    Http(http::Incoming),
    Exit(Result<std::process::ExitStatus, String>),
}

pub(crate) struct External {
    agent: Arc<Agent>,
    clock: Clock,
    process: Process,
    exited: bool,
    /// The listeners, and links that are being closed. Dropping these ends them.
    tasks: JoinSet<()>,
    arrivals: mpsc::Receiver<Arrival>,
    requests: mpsc::Receiver<http::Incoming>,
    link: Option<Link>,
    wire: Wire,
    /// The link has sent its setup.
    set_up: bool,
    connections: usize,
    /// When it must have connected, while it is not.
    connect_by: Option<Duration>,
    turned_away: Option<String>,
    mic: Option<mpsc::Sender<Bytes>>,
    service: Service,
    /// Until then a job may yet be reported for the last call.
    busy_until: Option<Duration>,
    /// The real key, which must not reach the agent even if the server echoes it.
    key: Secrets,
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
        let (key, token, path) = (secrets.clone(), secret::token()?, secret::token()?);
        secrets.add(&token);
        secrets.add(&path);
        let (relay, backend) = (listen::listen(0)?, listen::listen(0)?);
        let mut environment =
            crate::provider::environment(&agent.authority, relay.local_addr()?.port(), &token);
        environment.push((
            "STOPTEST_URL",
            format!("http://{}/{path}", backend.local_addr()?),
        ));
        environment.push(("STOPTEST_BEHAVIOR", scenario.tool[0].behavior.to_string()));
        environment.push(("STOPTEST_APP_MIC", u8::from(agent.own_mic).to_string()));
        let process = Process::spawn(&agent.command, &environment, log, secrets.clone())?;
        let (sender, arrivals) = mpsc::channel(64);
        let mut tasks = JoinSet::new();
        tasks.spawn(admit(
            relay,
            agent.authority.acceptor.clone(),
            token,
            sender.clone(),
        ));
        let (sender, requests) = mpsc::channel(64);
        tasks.spawn(http::serve(backend, path, sender));
        let connect_by = Some(clock.now() + agent.timeout.duration());
        Ok(Self {
            agent,
            clock,
            process,
            tasks,
            arrivals,
            requests,
            connect_by,
            key,
            exited: false,
            link: None,
            wire: Wire::default(),
            set_up: false,
            connections: 0,
            turned_away: None,
            mic: None,
            service: Service::default(),
            busy_until: None,
        })
    }

    /// Safe to cancel.
    pub(crate) async fn next(&mut self) -> FromAgent {
        FromAgent(tokio::select! {
            biased;
            Some(frame) = async { Some(self.link.as_mut()?.next().await) } => Arrival::Frame(frame),
            Some(arrival) = self.arrivals.recv() => arrival,
            Some(request) = self.requests.recv() => Arrival::Http(request),
            trouble = self.process.trouble(), if !self.exited => Arrival::Exit(trouble),
            else => std::future::pending().await,
        })
    }

    pub(crate) fn handle(&mut self, FromAgent(arrival): FromAgent, desk: &mut Desk) {
        match arrival {
            Arrival::Socket(upgraded) => {
                let (socket, wire) = *upgraded;
                self.hang_up(Some((1001, "The app opened another connection.")), desk);
                (self.link, self.wire) = (Some(Link::new(socket, self.clock)), wire);
            }
            Arrival::TurnedAway(why) => self.turned_away = Some(why),
            Arrival::Frame(Ok(frame)) => frame
                .into_iter()
                .for_each(|frame| self.on_frame(frame, desk)),
            Arrival::Frame(Err(crate::net::link::Ended::Failed(failure)))
                if failure.cause == Cause::Protocol =>
            {
                fail(desk, format!("broke the protocol: {failure}"))
            }
            Arrival::Frame(Err(_)) => self.hang_up(Some((1000, "")), desk),
            Arrival::Http(http::Incoming::Request(request, reply)) => {
                self.service.handle(request, reply, desk)
            }
            Arrival::Http(http::Incoming::Refused(what)) => desk.log(Event::Notice {
                text: format!(
                    "the backend refused the app's {}",
                    crate::text::shorten(&what, 300)
                ),
            }),
            Arrival::Http(http::Incoming::Mic(sender)) if self.agent.own_mic => {
                self.mic = Some(sender)
            }
            Arrival::Http(http::Incoming::Mic(_)) => desk.log(Event::Notice {
                text: "the app asked for /mic, which is silent without --app-mic".into(),
            }),
            Arrival::Exit(trouble) => {
                self.exited = true;
                fail(
                    desk,
                    match trouble {
                        Ok(status) if matches!(status.code(), Some(126 | 127 | 9009)) => {
                            format!("could not be started ({status}). Check --app")
                        }
                        Ok(status) if self.connections == 0 => {
                            format!("exited before it connected ({status}){}", self.refusal())
                        }
                        Ok(status) => format!("exited before the session ended ({status})"),
                        Err(why) => format!("was stopped: {why}"),
                    },
                );
            }
        }
    }

    fn refusal(&self) -> String {
        self.turned_away.as_ref().map_or_else(String::new, |why| {
            format!("; the relay turned a caller away ({why})")
        })
    }

    fn on_frame(&mut self, frame: Frame, desk: &mut Desk) {
        // What we cannot read goes on as it is, for the server to judge.
        let messages = Wire::default()
            .decode_client(frame.bytes())
            .unwrap_or_default()
            .messages;
        if !std::mem::replace(&mut self.set_up, true) {
            if let Some(ClientMessage::Setup(setup)) = messages.first() {
                self.inspect(setup, desk);
            }
            self.connections += 1;
            desk.effects.push(Effect::Connect(frame, self.wire));
        } else if self.agent.own_mic
            || messages.is_empty()
            || !messages.iter().all(ClientMessage::is_mic)
        {
            desk.effects.push(Effect::Forward(frame, messages));
        }
    }

    /// Records what the agent declares, and says where that is not what the scenario is about.
    fn inspect(&self, setup: &Setup, desk: &mut Desk) {
        let scenario = desk.scenario;
        let tools = setup.tools.iter().map(|tool| DeclaredTool {
            name: tool.name.clone(),
            behavior: tool.behavior,
        });
        desk.log(Event::AppSetup {
            model: setup.model.clone(),
            tools: tools.collect(),
            prompt: setup.prompt.clone(),
        });
        if setup.manual_activity && !self.agent.own_mic && scenario.input == Input::Speech {
            let remedy =
                "Run with --app-mic, and have it read the user's voice from $STOPTEST_URL/mic";
            fail(
                desk,
                format!(
                    "turns the server's voice detection off, so speech sent past it is never heard. {remedy}"
                ),
            );
        }
        let blocks = |behavior| behavior == Behavior::Blocking;
        let mut notices = Vec::new();
        // A framework may connect once before it has its tools.
        for wanted in scenario.tool.iter().filter(|_| !setup.tools.is_empty()) {
            match setup.tools.iter().find(|tool| tool.name == wanted.name) {
                None => notices.push(format!("the app declares no tool `{}`; name its tool in the scenario (see `stoptest init`)", wanted.name)),
                Some(tool) if blocks(tool.behavior) != blocks(wanted.behavior) => notices.push(format!(
                    "the app declares `{}` with behavior {}, and the scenario asks for {}: what was tested is the app's (STOPTEST_BEHAVIOR gives it the scenario's)",
                    tool.name, tool.behavior, wanted.behavior
                )),
                Some(_) => {}
            }
        }
        if !setup.output_transcript && !setup.tools.is_empty() {
            notices.push(
                "the app does not ask for output transcription, so the model's sentences cannot be judged"
                    .into(),
            );
        }
        notices
            .into_iter()
            .for_each(|text| desk.log(Event::Notice { text }));
    }

    /// Ends the agent's connection: with a close frame, or by dropping it.
    fn hang_up(&mut self, close: Option<(u16, &str)>, desk: &mut Desk) {
        if let (Some(link), Some((code, reason))) = (self.link.take(), close) {
            let reason = self.key.hide(reason).into_owned();
            self.tasks.spawn(async move {
                link.close(crate::conversation::failure::Close::new(code, reason))
                    .await
            });
        }
        if std::mem::take(&mut self.set_up) {
            self.connect_by.get_or_insert(desk.now + RECONNECT_WITHIN);
            desk.effects.push(Effect::HangUp);
        }
    }

    /// Passes a server's frame on.
    pub(crate) fn relay(&mut self, frame: &Frame) {
        let hidden = str::from_utf8(frame.bytes())
            .ok()
            .map(|text| self.key.hide(text));
        if let Some(link) = &mut self.link {
            link.send(if let Some(std::borrow::Cow::Owned(text)) = hidden {
                Frame::binary(text)
            } else {
                frame.clone()
            });
        }
    }

    /// Whether the user can be heard.
    pub(crate) fn is_listening(&self) -> bool {
        !self.agent.own_mic || self.mic.is_some()
    }

    /// Hands a chunk to an agent that forwards the microphone itself. False for any other.
    pub(crate) fn take_chunk(&mut self, samples: &[i16]) -> bool {
        // One that has fallen far behind loses chunks, as it would from a sound card.
        self.mic
            .iter()
            .for_each(|mic| drop(mic.try_send(crate::audio::to_bytes(samples).into())));
        self.agent.own_mic
    }

    pub(crate) fn hangs(&self) -> Option<Failure> {
        let silent = self
            .link
            .as_ref()
            .is_some_and(|link| self.clock.now() > link.heard_at() + HUNG_AFTER);
        silent.then(|| {
            failure("hangs: it stopped reading its connection, and answers no ping".into())
        })
    }

    /// Ends the process, and returns the end of its log.
    pub(crate) async fn end(&mut self) -> String {
        self.process.end().await
    }
}

fn failure(what: String) -> Failure {
    Failure::new(Cause::App, format!("the app {what}."))
}

fn fail(desk: &mut Desk, what: String) {
    desk.effects.push(Effect::Fail(failure(what)));
}

async fn admit(
    listener: TcpListener,
    tls: TlsAcceptor,
    token: String,
    session: mpsc::Sender<Arrival>,
) {
    let mut handshakes = JoinSet::new();
    loop {
        let tcp = listen::next_caller(&listener).await;
        while handshakes.try_join_next().is_some() {}
        if handshakes.len() < MOST_HANDSHAKES {
            let (upgrade, session) = (
                accept::upgrade(tcp, Some(tls.clone()), Some(token.clone())),
                session.clone(),
            );
            handshakes.spawn(async move {
                let arrival = upgrade
                    .await
                    .map(Box::new)
                    .map_or_else(Arrival::TurnedAway, Arrival::Socket);
                drop(session.send(arrival).await);
            });
        }
    }
}

impl App for External {
    fn on_server(&mut self, message: &ServerMessage, desk: &mut Desk) {
        match message {
            ServerMessage::SetupComplete if self.is_listening() => self.connect_by = None,
            ServerMessage::Call(call) | ServerMessage::CallPart(call) => {
                self.busy_until = Some(
                    desk.now + desk.scenario.tool(&call.name).latency.duration() + REPORT_WITHIN,
                );
            }
            _ => {}
        }
    }

    fn on_job(&mut self, job: JobId, desk: &mut Desk) {
        self.service.on_job(job, desk);
    }

    fn on_lost(&mut self, failure: Option<&Failure>, desk: &mut Desk) {
        let close = failure.and_then(|failure| failure.close.as_ref());
        if self.set_up {
            self.hang_up(close.map(|close| (close.code, close.reason.as_str())), desk);
        }
    }

    fn deadline(&self) -> Option<Duration> {
        soonest([
            self.connect_by,
            self.busy_until,
            self.link.as_ref().and_then(Link::deadline),
        ])
    }

    fn on_deadline(&mut self, desk: &mut Desk) {
        let now = desk.now;
        self.busy_until.take_if(|until| now >= *until);
        if let Some(Err(why)) = self.link.as_mut().map(|link| link.watch(now)) {
            self.link = None;
            fail(desk, format!("hangs: {why}"));
        }
        if self.connect_by.take_if(|by| now >= *by).is_some() {
            let within = self.agent.timeout;
            match (self.set_up, self.link.is_some(), self.connections) {
                (true, ..) if self.is_listening() => {}
                (true, ..) => fail(
                    desk,
                    format!(
                        "did not open $STOPTEST_URL/mic within {within}, which --app-mic needs"
                    ),
                ),
                (false, true, _) => fail(desk, "connected, and sent no setup".into()),
                (false, false, 0) => fail(
                    desk,
                    format!(
                        "never connected within {within}{}. It must use GOOGLE_GEMINI_BASE_URL and GEMINI_API_KEY as it finds them; --app-timeout allows more time",
                        self.refusal()
                    ),
                ),
                (false, false, _) => fail(
                    desk,
                    format!(
                        "did not connect again within {} s of its connection's end",
                        RECONNECT_WITHIN.as_secs()
                    ),
                ),
            }
        }
    }

    fn is_busy(&self) -> bool {
        self.busy_until.is_some()
    }

    fn external(&mut self) -> Option<&mut External> {
        Some(self)
    }
}
