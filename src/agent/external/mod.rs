//! The user's own agent, in one session: a seat at its process, a gateway for its frames, and a
//! backend that it can call or a watch on its own.

mod cascade;
mod connection;
mod lag;
mod line;
mod own_jobs;
mod reach;
mod service;
mod setup;
mod start;
mod transcription;
mod trouble;

use std::collections::HashSet;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::future::OptionFuture;
use tokio::sync::mpsc;

use super::host::{Agent, Exit, Expects, OwnMic, Seat};
use super::{App, Connects, Context, Effect, Last, LineEvent, LineState, Microphone, Restores};
use crate::backend::records::Following;
use crate::backend::relay::{Relayed, Write};
use crate::backend::routes::Incoming;
use crate::backend::{JobId, State};
use crate::clock::{Clock, soonest};
use crate::conversation::failure::{Close, Failure};
use crate::conversation::{ClientMessage, ServerMessage, Setup};
use crate::gateway::{Arrival, Gateway};
use crate::net::link::Frame;
use crate::provider::preset::Preset;
use crate::provider::{OVERRIDES, Reader, Wire};
use crate::scenario::disturbance::BackendFault;
use crate::timeline::Event;
use crate::timeline::dialled::{Dialled, Got};
use crate::{audio, text};
use connection::Stage;
use own_jobs::OwnJobs;
use reach::Reach;
use service::Service;
use transcription::Transcription;
use trouble::{Trouble, TurnedAway};

const MOST_FILES_NAMED: usize = 20;
/// How long an agent that has dialled what we do not speak is given to dial what we do.
const ANOTHER_MODEL_WITHIN: Duration = Duration::from_secs(5);
/// How long after a call's latency the agent may still report its job.
const REPORT_WITHIN: Duration = Duration::from_millis(1500);
/// How long a backend that has only accepted a request is given to change a record.
const CARRIED_OUT_WITHIN: Duration = Duration::from_secs(8);

pub(crate) enum FromAgent {
    Gateway(Option<Arrival>),
    Backend(Incoming),
    OwnBackend(Relayed),
    Record(Box<Event>),
    TranscriptionClosed,
    /// Its process ended, or had to be stopped for this reason.
    Exit(Exit),
}

/// An agent, for the length of one session.
pub(crate) struct External {
    agent: Arc<Agent>,
    seat: Seat,
    has_exited: bool,
    has_hung_up: bool,
    first_line: lag::FirstLine,
    /// The last that it printed from its first setup until the session's end.
    exception: Option<String>,
    clock: Clock,
    gateway: Gateway,
    wire: Wire,
    /// Then it has no use for the gateway's connection, or for `wire`.
    is_a_cascade: bool,
    reader: Reader,
    stage: Stage,
    /// When it must have connected, while it is not.
    connect_by: Option<Duration>,
    turned_away: TurnedAway,
    /// In any of its setups.
    declared_tools: HashSet<String>,
    /// The latest, whose tools an update may replace.
    setup: Option<Setup>,
    /// From its latest request for a token.
    preset: Option<Preset>,
    transcription: Option<Transcription>,
    requests: mpsc::Receiver<Incoming>,
    service: Service,
    relayed: mpsc::Receiver<Relayed>,
    reach: Reach,
    own_jobs: OwnJobs,
    records: Option<Following>,
    /// It opens a connection to the model for each call, and not one as it starts.
    connects_for_each_call: bool,
    mic: Option<mpsc::Sender<Bytes>>,
    /// Until then it may yet report a job for the last call, or try one again.
    busy_until: Option<Duration>,
}

impl External {
    fn on_request(&mut self, incoming: Incoming, context: &mut Context) {
        match incoming {
            Incoming::Request(request, reply) => {
                if let Some(tool) = request.reporting_tool() {
                    self.own_jobs.on_report(tool);
                }
                self.service.handle(request, reply, context);
            }
            Incoming::Watched(run, reply) => self.own_jobs.on_run(run, reply, context),
            Incoming::Refused(what) => {
                let what = text::shorten(&what, 300);
                context.notice(format!("the backend refused the app's {what}"));
            }
            Incoming::Mic(sender) if self.agent.own_mic != OwnMic::Never => {
                if self.mic.replace(sender).is_none() {
                    context.log(Event::AppOpenedMic);
                }
            }
            Incoming::Mic(_) => {
                context.notice("the app asked for /mic, which is silent without --app-mic");
            }
        }
    }

    fn on_write(&mut self, write: Write, context: &mut Context) {
        if self.records.is_some() && write.is_only_accepted() {
            self.stay_busy_for(CARRIED_OUT_WITHIN, context);
        }
        self.own_jobs.on_write(write, context);
    }

    fn on_dialled(&mut self, dialled: Dialled, context: &mut Context) {
        if dialled.got == Got::Unspoken && self.stage == Stage::NeverSetUp {
            let soon = context.now + ANOTHER_MODEL_WITHIN;
            self.connect_by = self.connect_by.map(|by| by.min(soon));
        }
        if dialled.got == Got::NoRoom && context.line == LineState::Direct {
            context.fail(Trouble::IsAWorker.into());
        }
        self.reach.record(dialled, context);
        self.give_up_on_the_unspoken(context);
    }

    /// What may have kept it from working, the likeliest first.
    fn causes(&self, exception: Option<&str>) -> Vec<String> {
        let mut causes = Vec::from_iter(exception.map(|exception| {
            let is_about_a_file = exception.to_lowercase().contains("read-only file system");
            let remedy = if is_about_a_file {
                " --allow PATH lets it write there."
            } else {
                ""
            };
            format!("It raised {exception}.{remedy}")
        }));
        causes.extend(self.reach.blocked());
        if self.stage == Stage::NeverSetUp && !self.agent.policy.is_sandboxed && causes.is_empty() {
            causes.push(OVERRIDES.into());
        }
        causes
    }

    fn on_exit(&mut self, exit: Exit, context: &mut Context) {
        self.seat.blame_company("it ended");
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
            if context.line == LineState::Talking {
                context.log(Event::CallEnded);
            }
            context.effects.push(Effect::Leave(trouble.into()));
        } else {
            context.fail(trouble.into());
        }
    }

    /// Whether the user's voice reaches the model through it.
    fn carries_the_voice(&self, line: LineState) -> bool {
        let needs_to = self
            .setup
            .as_ref()
            .is_some_and(|setup| setup.manual_activity)
            || self.is_a_cascade;
        line != LineState::Direct
            || match self.agent.own_mic {
                OwnMic::Never => false,
                OwnMic::IfItAsks => self.mic.is_some() || needs_to,
                OwnMic::Always => true,
            }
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
            ServerMessage::Resumption(Some(handle)) => self.seat.on_handle(handle),
            ServerMessage::Activity { .. } => self.on_onset(),
            ServerMessage::GoAway { .. } => self.seat.expect(Expects::Again),
            ServerMessage::SetupComplete if self.microphone(context.line) != Microphone::Closed => {
                self.connect_by = None;
                if self.is_a_cascade {
                    self.stage = Stage::SetUp;
                }
            }
            ServerMessage::Call(call) | ServerMessage::CallPart(call) => {
                self.reader.saw_call(call);
                self.reach.first_call_at.get_or_insert_with(SystemTime::now);
                self.seat.on_call(self.own_jobs.describe(call, context));
                if self.declared_tools.contains(&call.name) {
                    self.own_jobs.on_call(call, context);
                }
                let tool = context.scenario.tool(&call.name);
                if !tool.is_read() {
                    self.records
                        .iter()
                        .for_each(|records| records.add_call(call));
                    self.stay_busy_for(tool.latency.duration() + REPORT_WITHIN, context);
                }
            }
            _ => {}
        }
    }

    fn on_client(&mut self, message: &ClientMessage, context: &mut Context) {
        match message {
            ClientMessage::Setup(setup) => self.on_setup(setup, context),
            ClientMessage::Responses(all) => {
                all.iter().for_each(|it| self.seat.on_response(&it.id))
            }
            _ => {}
        }
    }

    fn on_job(&mut self, job: JobId, context: &mut Context) {
        self.service.on_job(job, context);
        self.own_jobs.on_job(job, context);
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
        self.seat.has_rung();
        self.seat.expect_nothing();
        self.exception = self.seat.log.take_exception();
        if self.stage == Stage::NeverSetUp && self.seat.has_company() {
            self.seat.takes_one_call();
            self.seat.blame_company("it did not take this one");
        }
        if context.ledger.len() > 0 && !context.line.was_left() {
            // An agent may try a job again on just this. One that is kept would connect again.
            if !self.seat.host.is_kept() {
                self.gateway.detach(Some(Close::normal()));
            }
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
                _ if self.may_be_a_silent_cascade(context) => self.serve(None, context),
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
            // Ahead of what the agent says of it.
            Some(relayed) = self.relayed.recv() => FromAgent::OwnBackend(relayed),
            Some(event) = OptionFuture::from(self.records.as_mut().map(Following::next)) => FromAgent::Record(event.into()),
            arrival = self.gateway.next() => FromAgent::Gateway(arrival),
            Some(incoming) = self.requests.recv() => FromAgent::Backend(incoming),
            Some(()) = OptionFuture::from(self.transcription.as_mut().map(Transcription::serve)) => {
                FromAgent::TranscriptionClosed
            }
            exit = self.seat.trouble(), if !self.has_exited => FromAgent::Exit(exit),
        }
    }

    fn on_input(&mut self, input: FromAgent, context: &mut Context) {
        match input {
            FromAgent::Gateway(Some(arrival)) => self.on_arrival(arrival, context),
            FromAgent::Gateway(None) => self.on_pong(),
            FromAgent::OwnBackend(Relayed::Dialled(dialled)) => self.on_dialled(dialled, context),
            FromAgent::OwnBackend(Relayed::Write(write)) => self.on_write(*write, context),
            FromAgent::OwnBackend(Relayed::HangUp(path)) => {
                context.effects.push(Effect::CompleteCall(path))
            }
            FromAgent::Record(event) => context.log(*event),
            FromAgent::Backend(incoming) => self.on_request(incoming, context),
            FromAgent::TranscriptionClosed => self.transcription = None,
            FromAgent::Exit(exit) => self.on_exit(exit, context),
        }
    }

    fn on_speech(&mut self, event: &Event) {
        self.seat.has_rung();
        self.on_callers_line();
        if let Some(transcription) = &mut self.transcription {
            transcription.on_speech(event);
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
        self.ping_if_on_webrtc();
        if let Some(mic) = &self.mic {
            // One that has fallen far behind loses chunks, as it would from a sound card.
            let _ = mic.try_send(audio::to_bytes(samples).into());
        }
    }

    fn is_busy(&self) -> bool {
        self.busy_until.is_some() || self.own_jobs.is_busy()
    }

    fn hangs(&self) -> Option<Failure> {
        self.gateway.hangs().then(|| Trouble::Hangs.into())
    }

    /// A job may ask its model for a summary as it ends, and would wait for that.
    fn close_the_door(&mut self) {
        if self.is_a_cascade {
            self.gateway.turn_callers_away();
        }
    }

    async fn finish(&mut self) -> Last {
        let crash = self.crash_behind_its_hang_up().await;
        let mut events = Vec::new();
        if let Some(since) = self.reach.first_call_at {
            let changed = self.agent.sandbox.changed(since).await;
            let named = changed.iter().take(MOST_FILES_NAMED);
            let paths = Vec::from_iter(named.map(|path| path.display().to_string()));
            events.extend((!paths.is_empty()).then_some(Event::FilesChanged { paths }));
        }
        self.seat.leave().await;
        // What it dialled last may be why it exited.
        while let Ok(relayed) = self.relayed.try_recv() {
            // One that we have ended breaks off the handshakes that it was in.
            if let Relayed::Dialled(dialled) = relayed
                && (self.has_exited || dialled.got != Got::Distrusted)
            {
                events.extend(self.reach.add(dialled, 0));
            }
        }
        if let Some(records) = self.records.take() {
            events.extend(records.finish().await);
        }
        let at = self.clock.now();
        self.requests.close();
        self.relayed.close();
        while self.requests.try_recv().is_ok() {}
        let (doubt, has_company) = (self.seat.doubt().await, self.seat.has_company());
        // Its last lines may be read only after its exit.
        let last = self
            .seat
            .log
            .take_exception()
            .filter(|_| self.has_exited || self.stage == Stage::NeverSetUp);
        let exception = last.or(self.exception.take()).filter(|_| !has_company);
        let words = format!(
            "{}\n{}",
            self.causes(exception.as_deref()).join(" "),
            self.seat.log.end()
        );
        events.extend(exception.map(|text| Event::AppRaised { text }));
        events.extend((has_company || doubt.is_some()).then_some(Event::OtherCalls { doubt }));
        Last {
            events,
            at,
            words: Some(words),
            crash,
        }
    }
}
