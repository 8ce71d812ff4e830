//! One session: the user, the model, the app and the backend, on one task and one clock.

mod connection;
mod ending;
mod line;
mod mic;
mod recorder;
mod script;
mod user;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::app::external::{Agent, External};
use crate::app::{self, App, Desk, Effect};
use crate::backend::{Backend, State};
use crate::clock::{Clock, ClockKind, soonest};
use crate::conversation::failure::{Cause, Failure};
use crate::provider::connect::Dialer;
use crate::scenario::{Input, Scenario};
use crate::timeline::writer::Writer;
use crate::timeline::{Event, Reason, RunStart};
use connection::Resume;
use line::Line;
use mic::Mic;
use recorder::Recorder;
pub(crate) use recorder::Watcher;

/// Everything that a session needs.
pub(crate) struct Spec<'a> {
    pub(crate) scenario: &'a Scenario,
    pub(crate) start: RunStart,
    pub(crate) clock: ClockKind,
    pub(crate) dialer: Dialer,
    /// With none, one of our own apps answers.
    pub(crate) agent: Option<Arc<Agent>>,
    pub(crate) writer: Writer,
    pub(crate) save_audio: bool,
    /// Hundreds of sessions share this thread.
    pub(crate) crowded: bool,
    pub(crate) watcher: Option<Watcher>,
    /// Turns true on Ctrl-C.
    pub(crate) interrupt: watch::Receiver<bool>,
}

struct Session<'a> {
    clock: Clock,
    crowded: bool,
    desk: Desk<'a>,
    app: Box<dyn App>,
    line: Line,
    resume: Resume,
    mic: Option<Mic>,
    /// When the utterance under way began.
    speaking_since: Option<(Duration, &'a str)>,
    recorder: Recorder<'a>,
    /// Once this is set the connection is closed, and only the jobs go on.
    ended: Option<Reason>,
    failure: Option<Failure>,
}

/// Plays a session to its end, and returns what made it fail, if anything did.
pub(crate) async fn run(spec: Spec<'_>) -> Result<(), Failure> {
    let Spec {
        scenario,
        start,
        clock,
        dialer,
        agent,
        mut writer,
        save_audio,
        crowded,
        watcher,
        mut interrupt,
    } = spec;
    let mic =
        (scenario.input == Input::Speech).then(|| Mic::new(scenario, start.seed.unwrap_or(0)));
    writer.start(&start, scenario);
    let clock = clock.start();
    let external = agent.map(|agent| {
        External::start(
            agent,
            scenario,
            clock,
            writer.beside("app.log"),
            &mut writer.secrets,
        )
    });
    let (app, unstarted): (Box<dyn App>, _) = match external {
        Some(Ok(external)) => (Box::new(external), None),
        other => (app::own(scenario), other.and_then(Result::err)),
    };
    let mut session = Session {
        clock,
        crowded,
        desk: Desk {
            now: Duration::ZERO,
            scenario,
            backend: Backend::new(clock),
            effects: Vec::new(),
        },
        app,
        line: Line::new(dialer, clock),
        resume: Resume::default(),
        mic,
        speaking_since: None,
        recorder: Recorder::new(
            scenario,
            writer,
            save_audio || scenario.echo.is_some(),
            watcher,
        ),
        ended: None,
        failure: None,
    };
    match unstarted {
        Some(error) => session.fail(Failure::new(
            Cause::App,
            format!("the app could not be started: {error}"),
        )),
        None if session.app.external().is_none() => session.dial(),
        None => {}
    }
    let interrupted = tokio::select! {
        biased;
        Ok(_) = interrupt.wait_for(|interrupted| *interrupted) => true,
        () = session.play() => false,
    };
    session.finish(interrupted, save_audio).await
}

impl Session<'_> {
    async fn play(&mut self) {
        let mut timer = self.clock.timer();
        // A job that is running when the connection ends still commits, as a real one would.
        while self.ended.is_none() || self.is_working() {
            let deadline = self.deadline();
            let external = self.app.external();
            tokio::select! {
                biased;
                () = timer.until(deadline) => {
                    self.desk.now = self.clock.now();
                    self.on_deadline();
                }
                (job, event) = self.desk.backend.next() => {
                    self.desk.now = self.clock.now();
                    self.log(event);
                    self.app.on_job(job, &mut self.desk);
                }
                frame = self.line.next() => {
                    self.desk.now = self.clock.now();
                    if let Err(failure) = frame.and_then(|frame| frame.map_or(Ok(()), |frame| self.on_frame(&frame))) {
                        self.on_failure(failure);
                    }
                }
                Some((input, external)) = async { let external = external?; Some((external.next().await, external)) } => {
                    self.desk.now = self.clock.now();
                    external.handle(input, &mut self.desk);
                }
            }
            self.carry_out();
            self.open_if_heard();
            if let Some(failure) = self.recorder.writer.failure() {
                self.fail(failure);
            }
            // A flood of frames must not starve the sessions that share this thread.
            tokio::task::consume_budget().await;
        }
    }

    fn is_working(&self) -> bool {
        self.desk.backend.is_working() || self.app.is_busy()
    }

    fn log(&mut self, event: Event) {
        self.recorder.log(self.desk.now, event);
    }

    /// When and why the end rule would end the session. It rests while there is no connection.
    fn end_rule(&mut self) -> Option<(Duration, Reason)> {
        let Recorder {
            ending,
            script,
            turns,
            ..
        } = &self.recorder;
        let (at, reason) = ending.next(script, turns, self.is_working())?;
        // Silence from a dead link says nothing about the model, so first find out which it is.
        let (prompted_at, now) = (ending.prompted_at, self.desk.now);
        let link = self.line.ready()?;
        (now < at || link.is_alive_after(prompted_at, now)).then_some((at, reason))
    }

    fn deadline(&mut self) -> Option<Duration> {
        if self.ended.is_some() {
            return self.app.deadline();
        }
        soonest([
            self.user_deadline(),
            self.line.deadline(),
            self.app.deadline(),
            self.end_rule().map(|(at, _)| at),
        ])
    }

    fn on_deadline(&mut self) {
        let now = self.desk.now;
        if self.ended.is_none() {
            self.act_as_user();
            if let Err(failure) = self.line.watch(now) {
                self.on_failure(failure);
            }
        }
        if self.app.deadline().is_some_and(|deadline| deadline <= now) {
            self.app.on_deadline(&mut self.desk);
        }
        self.carry_out();
        if let Some((_, reason)) = self.end_rule().filter(|(at, _)| *at <= now) {
            let hangs = self.app.external().and_then(|external| external.hangs());
            match hangs.filter(|_| reason != Reason::Settled) {
                Some(failure) => self.fail(failure),
                None => self.end(reason),
            }
        }
    }

    fn carry_out(&mut self) {
        while !self.desk.effects.is_empty() {
            for effect in std::mem::take(&mut self.desk.effects) {
                match effect {
                    Effect::Log(event) => self.log(*event),
                    Effect::Send(message) => self.send(None, vec![message]),
                    Effect::Forward(frame, messages) => self.send(Some(frame), messages),
                    Effect::Connect(setup, wire) if self.ended.is_none() => {
                        self.connect(setup, wire)
                    }
                    Effect::Connect(..) => {}
                    Effect::HangUp => self.hang_up(),
                    Effect::Fail(failure) => self.fail(failure),
                }
            }
        }
    }

    fn fail(&mut self, failure: Failure) {
        if self.ended.is_none() {
            self.failure = Some(failure);
            self.end(Reason::Error);
        }
    }

    fn end(&mut self, reason: Reason) {
        if self.ended.is_none() {
            self.ended = Some(reason);
            self.recorder.close_segment(self.desk.now, "session_end");
            self.log(Event::RunStopCondition {
                reason: Some(reason.to_string()),
            });
            self.line.close();
            self.log(Event::SessionClosed);
            self.give_up_sending();
            if self.app.external().is_none() {
                self.app.on_lost(None, &mut self.desk);
            }
        }
    }

    async fn finish(mut self, interrupted: bool, save_audio: bool) -> Result<(), Failure> {
        self.desk.now = self.clock.now();
        if interrupted {
            self.end(Reason::Interrupted);
        }
        for job in self.desk.backend.ids().filter(|_| !interrupted) {
            if *self.desk.backend.state(job) == State::Held {
                self.log(Event::Notice {
                    text: format!("{job} was still held at the end, and never committed"),
                });
                self.desk
                    .backend
                    .cancel(job)
                    .into_iter()
                    .for_each(|event| self.log(event));
            }
        }
        if let Some(external) = self.app.external() {
            let tail = external.end().await;
            if let Some(failure) = self
                .failure
                .as_mut()
                .filter(|failure| failure.cause == Cause::App)
            {
                failure.message = format!("{} {tail}", failure.message);
            }
        }
        self.line.closed().await;
        if let Some(failure) = &mut self.failure {
            failure.message = self
                .recorder
                .writer
                .secrets
                .hide(&failure.message)
                .into_owned();
            let event = Event::Error {
                cause: Some(failure.cause),
                message: failure.message.clone(),
            };
            self.log(event);
        }
        if let Some(tape) = self.recorder.tape.take().filter(|_| save_audio) {
            self.recorder
                .writer
                .attach(move || tape.files().map_err(std::io::Error::other));
        }
        self.log(Event::Pacing(self.recorder.pacing));
        // A session that failed once the user had spoken stands: to run it again would bias the rates.
        let retriable =
            |failure: &Failure| !self.recorder.script.has_begun() || failure.ends_the_run();
        self.log(Event::RunEnd {
            finished: Some(!interrupted && !self.failure.as_ref().is_some_and(retriable)),
        });
        self.recorder.writer.finish().await?;
        self.failure.map_or(Ok(()), Err)
    }
}
