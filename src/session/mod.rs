//! One session: the user, the model, the app and the backend, on one task and one clock.
//!
//! This file has its loop and its end. The session acts as the [`user`] and as the model's
//! [`client`], and the [`recorder`] writes down all that happens.

mod client;
mod connection;
mod ending;
mod events;
mod line;
mod outbox;
mod parts;
mod recorder;
mod restore;
mod user;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::sync::{oneshot, watch};

use crate::agent::external::External;
use crate::agent::host::Turn;
use crate::agent::{App, Connects, Context, Effect, Guarded, Plain};
use crate::backend::{Backend, Commits, State};
use crate::caller::answers::Vocabulary;
use crate::caller::line::{Line, News, Number};
use crate::caller::mic::Mic;
use crate::caller::script::Script;
use crate::clock::{Clock, ClockKind, soonest};
use crate::conversation::failure::{Cause, Failure};
use crate::emulator::Emulator;
use crate::provider::Wire;
use crate::provider::connect::Dialer;
use crate::scenario::disturbance::Kind;
use crate::scenario::{Input, Scenario};
use crate::timeline::start::Target;
use crate::timeline::writer::Writer;
use crate::timeline::{Event, Reason, RunStart};
use connection::{Connection, Opening};
use ending::End;
use outbox::{Outbox, Outgoing};
use parts::Parts;
pub(crate) use recorder::Watcher;
use recorder::{Recorder, SegmentEnd, Speaker};

/// How much of its scenario a session plays.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    Whole,
    /// It ends as soon as the agent has declared a tool.
    UntilTools,
}

/// Everything that a session needs.
pub(crate) struct Spec<'a> {
    pub(crate) scenario: &'a Scenario,
    pub(crate) start: RunStart,
    pub(crate) extent: Extent,
    pub(crate) clock: ClockKind,
    pub(crate) dialer: Dialer,
    /// The server that `dialer` reaches, if it is ours, to stage the scenario's disturbances.
    pub(crate) emulator: Option<Arc<Emulator>>,
    /// With none, one of our own apps answers.
    pub(crate) agent: Option<io::Result<Turn>>,
    /// Where that is called, if it waits for a call.
    pub(crate) number: Option<Number>,
    /// Has the scenario's second caller ring.
    pub(crate) second_caller: Option<oneshot::Sender<()>>,
    pub(crate) writer: Writer,
    pub(crate) save_audio: bool,
    /// Hundreds of sessions share this thread.
    pub(crate) crowded: bool,
    pub(crate) watcher: Option<Watcher>,
    /// Turns true on Ctrl-C.
    pub(crate) interrupt: watch::Receiver<bool>,
}

impl Spec<'_> {
    fn speaker(&self) -> Speaker {
        if self.number.is_some() {
            Speaker::Callers
        } else if self.save_audio || self.scenario.echo.is_some() {
            Speaker::Taped
        } else {
            Speaker::Unheeded
        }
    }
}

struct Session<'a, A> {
    scenario: &'a Scenario,
    extent: Extent,
    clock: Clock,
    /// When the loop last woke. All that it then does is stamped with this.
    now: Duration,
    crowded: bool,
    save_audio: bool,
    interrupt: watch::Receiver<bool>,
    was_interrupted: bool,
    app: A,
    backend: Backend,
    connection: Connection,
    /// In its place, for a cascade.
    parts: Option<Box<Parts>>,
    emulator: Option<Arc<Emulator>>,
    outbox: Outbox,
    mic: Option<Mic>,
    line: Line,
    second_caller: Option<oneshot::Sender<()>>,
    recorder: Recorder<'a>,
    /// Once this is set the connection is closed, and only the jobs go on.
    ended: Option<Reason>,
    failure: Option<Failure>,
}

/// Plays a session to its end, and returns what made it fail, if anything did.
pub(crate) async fn run(mut spec: Spec<'_>) -> Result<(), Failure> {
    let scenario = spec.scenario;
    // Before the clock starts, since these take time.
    let seed = spec.start.seed.unwrap_or(0);
    let mut mic = (scenario.input == Input::Speech).then(|| Mic::new(scenario, seed));
    if spec.speaker() == Speaker::Callers {
        mic = mic.map(Mic::on_a_call);
    }
    spec.writer.start(&spec.start, scenario);
    let clock = spec.clock.start();
    if spec.crowded {
        mic = mic.map(|mic| mic.in_a_crowd(clock));
    }

    let Some(turn) = spec.agent.take() else {
        return if scenario.guard {
            Session::new(spec, clock, mic, Guarded::new(scenario))
                .run()
                .await
        } else {
            Session::new(spec, clock, mic, Plain::default()).run().await
        };
    };
    match start_agent(turn, &mut spec, clock).await {
        Ok((line, external)) => {
            let mut session = Session::new(spec, clock, mic, external);
            session.line = line;
            session.run().await
        }
        Err(error) => {
            let mut session = Session::new(spec, clock, mic, Plain::default());
            session.fail(Failure::of_starting_app(&error));
            session.finish().await
        }
    }
}

async fn start_agent(
    turn: io::Result<Turn>,
    spec: &mut Spec<'_>,
    clock: Clock,
) -> io::Result<(Line, External)> {
    let (turn, log) = (turn?, spec.writer.beside("app.log"));
    let answer_within = turn.host.agent.timeout.duration();
    // Boxed, so that a session with no agent keeps no room for it.
    let external = Box::pin(External::start(turn, clock, log, &mut spec.writer.secrets)).await?;
    let Some(mut number) = spec.number.clone() else {
        return Ok((Line::Direct, external));
    };
    number.callers_before = external.place();
    Ok((Line::open(number, clock, answer_within), external))
}

impl<'a, A: App> Session<'a, A> {
    /// Boxed, since every future that takes a session by value would keep room for a copy.
    fn new(spec: Spec<'a>, clock: Clock, mic: Option<Mic>, app: A) -> Box<Self> {
        let scenario = spec.scenario;
        let speaker = spec.speaker();
        let rules = spec.start.rules();
        let needs_clips =
            scenario.input == Input::Speech && spec.start.target() != Target::Emulator;
        let vocabulary = if needs_clips {
            Vocabulary::OwnLines
        } else {
            Vocabulary::Any
        };
        let script = Script::new(scenario, vocabulary);
        Box::new(Self {
            scenario,
            extent: spec.extent,
            clock,
            now: Duration::ZERO,
            crowded: spec.crowded,
            save_audio: spec.save_audio,
            interrupt: spec.interrupt,
            was_interrupted: false,
            app,
            backend: Backend::new(
                clock,
                scenario
                    .faults
                    .lower()
                    .kinds()
                    .find_map(Kind::backend_fault),
            ),
            connection: Connection::new(
                spec.dialer,
                clock,
                Wire::new(scenario.provider, &scenario.model),
                A::SENDS,
            ),
            parts: None,
            emulator: spec.emulator,
            outbox: Outbox::default(),
            mic,
            line: Line::Direct,
            second_caller: spec.second_caller,
            recorder: Recorder::new(scenario, script, rules, spec.writer, speaker, spec.watcher),
            ended: None,
            failure: None,
        })
    }

    async fn run(mut self: Box<Self>) -> Result<(), Failure> {
        if A::CONNECTS == Connects::BySession {
            self.dial();
        }
        let mut interrupt = self.interrupt.clone();
        self.was_interrupted = tokio::select! {
            biased;
            Ok(_) = interrupt.wait_for(|interrupted| *interrupted) => true,
            () = self.play() => false,
        };
        self.now = self.clock.now();
        if self.was_interrupted {
            self.end(Reason::Interrupted);
        } else {
            self.cancel_held_jobs();
        }
        self.finish().await
    }

    async fn play(&mut self) {
        let mut timer = self.clock.timer();
        // A job that is running when the connection ends still commits, as a real one would.
        while self.ended.is_none() || self.is_working() {
            let deadline = self.deadline();
            let tick_due = self.tick_due();
            tokio::select! {
                biased;
                () = timer.until(deadline) => {
                    self.now = self.clock.now();
                    self.on_deadline();
                }
                () = self.clock.tick(tick_due) => {
                    self.now = self.clock.now();
                    self.act_as_user();
                }
                change = self.backend.next() => {
                    self.now = self.clock.now();
                    if let Some(event) = change.event {
                        self.log(event);
                    }
                    self.with_app(|app, context| app.on_job(change.job, context));
                }
                received = self.connection.next() => {
                    self.now = self.clock.now();
                    self.on_received(received);
                }
                input = self.app.next_input() => {
                    self.now = self.clock.now();
                    self.with_app(|app, context| app.on_input(input, context));
                }
                Some(asked) = OptionFuture::from(self.parts.as_mut().map(|parts| parts.next())) => {
                    self.now = self.clock.now();
                    self.on_port(asked);
                }
                news = self.line.next() => {
                    self.now = self.clock.now();
                    self.on_news(news);
                }
            }
            self.pass_own_frames();
            self.let_the_parts_answer();
            self.let_user_speak_if_heard();
            // Before anything else happens, so that one with no delay can overtake its anchor's frame.
            self.disturb();
            self.watch_closely_if_pending();
            if let Some(failure) = self.recorder.writer.failure() {
                self.fail(failure);
            }
            // A flood of frames must not starve the sessions that share this thread.
            tokio::task::consume_budget().await;
        }
    }

    fn is_working(&self) -> bool {
        self.backend.is_working() || self.app.is_busy() || self.line.state().was_left()
    }

    fn log(&mut self, event: Event) {
        let declares_tools = matches!(&event, Event::AppSetup { tools, .. } if !tools.is_empty());
        if matches!(event, Event::UserAudioStart(_) | Event::UserAudioEnd { .. }) {
            self.app.on_speech(&event);
        }
        self.recorder.log(self.now, event);
        if declares_tools && self.extent == Extent::UntilTools {
            self.end(Reason::Interrupted);
        }
    }

    /// Lets the app act, and carries out what it asks for.
    fn with_app(&mut self, act: impl FnOnce(&mut A, &mut Context)) {
        let mut context = Context {
            now: self.now,
            scenario: self.scenario,
            ledger: &self.recorder.ledger,
            backend: &mut self.backend,
            line: self.line.state(),
            effects: Vec::new(),
        };
        act(&mut self.app, &mut context);
        for effect in context.effects {
            self.carry_out(effect);
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Log(event) => self.log(*event),
            Effect::Send(message) => self.send(Outgoing::Own(message)),
            Effect::Forward(frame, messages) => self.send(Outgoing::Relayed(frame, messages)),
            Effect::Connect(setup, wire) => {
                self.parts = None;
                self.connect(Opening::Relayed(setup), wire);
            }
            Effect::Serve(port) => self.serve(port),
            Effect::HangUp => self.hang_up(),
            Effect::CompleteCall(path) if self.line.is_named_in(&path) => {
                self.on_news(Some(News::HungUp))
            }
            Effect::CompleteCall(_) => {}
            Effect::End => self.end(Reason::HungUp),
            Effect::Leave(_) if self.recorder.script.has_begun() => self.end(Reason::HungUp),
            Effect::Leave(failure) | Effect::Fail(failure) => self.fail(failure),
        }
    }

    /// A disturbance waits for a connection to strike.
    fn disturbance_due(&self) -> Option<Duration> {
        let due = self.recorder.script.cues.due();
        due.filter(|_| self.is_connected())
    }

    fn disturb(&mut self) {
        while self.is_connected()
            && let Some(kind) = self.recorder.script.cues.take(self.now)
        {
            self.log(Event::Disturbed { kind });
            match (kind.backend_fault(), &self.emulator) {
                _ if kind == Kind::SecondCaller => {
                    let _ = self.second_caller.take().map(|rings| rings.send(()));
                }
                (Some(fault), _) => self.backend.disturb(fault),
                (None, _) if let Some(parts) = &mut self.parts => {
                    parts.cascade.disturb(kind);
                    self.let_the_parts_answer();
                }
                (None, Some(emulator)) => emulator.disturb(kind),
                (None, None) => {}
            }
        }
    }

    fn deadline(&mut self) -> Option<Duration> {
        let of_the_parts = self
            .parts
            .as_ref()
            .and_then(|parts| parts.cascade.deadline());
        if self.ended.is_some() {
            return soonest([self.app.deadline(), of_the_parts]);
        }
        let end = self.end_rule().map(|end| end.at);
        soonest([
            self.disturbance_due(),
            self.user_deadline(),
            self.connection.deadline(),
            self.app.deadline(),
            self.line.deadline(),
            of_the_parts,
            end,
        ])
    }

    fn on_deadline(&mut self) {
        if self.ended.is_none() {
            self.disturb();
            self.act_as_user();
            if let Err(failure) = self.connection.watch(self.now) {
                self.on_failure(failure);
            }
        }
        if self
            .app
            .deadline()
            .is_some_and(|deadline| deadline <= self.now)
        {
            self.with_app(|app, context| app.on_deadline(context));
        }
        self.go_on_with_the_line();
        if let Some(end) = self.end_rule()
            && end.at <= self.now
        {
            match self.app.hangs() {
                Some(failure) if end.reason != Reason::Settled => self.fail(failure),
                _ => self.end(end.reason),
            }
        }
    }

    /// When and why the end rule would end the session. It rests while there is no connection.
    fn end_rule(&mut self) -> Option<End> {
        let end = self.recorder.end_rule(self.is_working())?;
        if self.parts.is_some() {
            return self.is_connected().then_some(end);
        }
        let link = self.connection.ready()?;
        // Silence from a dead link says nothing about the model, so first find out which it is.
        if end.at <= self.now && !link.is_alive_after(self.recorder.prompted_at(), self.now) {
            return None;
        }
        Some(end)
    }

    fn fail(&mut self, failure: Failure) {
        if self.ended.is_none() {
            self.failure = Some(failure);
            self.end(Reason::Error);
        }
    }

    fn end(&mut self, reason: Reason) {
        if self.ended.is_some() {
            return;
        }
        self.ended = Some(reason);
        self.recorder.close_segment(self.now, SegmentEnd::Session);
        self.log(Event::RunStopCondition {
            reason: Some(reason.to_string()),
        });
        self.connection.close();
        self.log(Event::SessionClosed);
        self.give_up_sending();
        self.with_app(|app, context| app.on_hang_up(context));
        self.line.end();
    }

    fn cancel_held_jobs(&mut self) {
        for job in self.backend.ids() {
            // One that is carried out elsewhere may yet commit.
            let is_ours = self.backend.order(job).commits != Commits::Elsewhere;
            if *self.backend.state(job) != State::Held || !is_ours {
                continue;
            }
            let text = format!("{job} was still held at the end, and never committed");
            self.log(Event::Notice { text });
            if let Some(event) = self
                .backend
                .cancel(job)
                .and_then(|cancelled| cancelled.event)
            {
                self.log(event);
            }
        }
    }

    /// Ends the app and the connection, and writes the timeline's last lines.
    async fn finish(mut self: Box<Self>) -> Result<(), Failure> {
        self.app.close_the_door();
        self.line.closed().await;
        let last = self.app.finish().await;
        self.now = self.now.max(last.at);
        for event in last.events {
            self.log(event);
        }
        self.connection.closed().await;
        if self.recorder.is_on_a_call() {
            self.measure_the_call().await;
        }
        if let Some(mut failure) = self.failure.take().or(last.crash) {
            if let (Cause::App, Some(last_words)) = (failure.cause, last.words) {
                let gap = if last_words.starts_with('\n') {
                    ""
                } else {
                    " "
                };
                failure.message = format!("{}{gap}{last_words}", failure.message);
            }
            failure.message = self
                .recorder
                .writer
                .secrets
                .hide(&failure.message)
                .into_owned();
            self.log(Event::Error {
                cause: Some(failure.cause),
                message: failure.message.clone(),
            });
            self.failure = Some(failure);
        }
        let stands = self.stands();
        self.recorder
            .finish(self.now, stands, self.save_audio)
            .await?;
        self.failure.map_or(Ok(()), Err)
    }

    /// Whether `--resume` is to leave this session as it is.
    fn stands(&self) -> bool {
        if self.was_interrupted {
            return false;
        }
        // One that failed once the user had spoken stands: to run it again would bias the rates.
        let has_begun = self.recorder.script.has_begun();
        self.failure
            .as_ref()
            .is_none_or(|failure| has_begun && !failure.ends_the_run())
    }
}
