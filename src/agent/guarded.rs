//! The commit guard, between our client's frames and the connection. It is the code that the Python
//! and JavaScript packages ship, with the backend's jobs for tools.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::Duration;

use serde_json::Value;

use super::context::order_for;
use super::{App, Context, Effect, OwnFrame, Restores, Sends};
use crate::backend::{self, Commits, JobId, Order, State};
use crate::clock;
use crate::conversation::failure::Failure;
use crate::conversation::{Call, ClientMessage, Feature, ServerMessage};
use crate::guard::Config;
use crate::guard::json::{Asked, Conversation, Input, Options, Output, Ticket};
use crate::net::link::Frame;
use crate::provider::{Client, Reader, Wire};
use crate::scenario::{GuardPart, Respond, Scenario, Tool};
use crate::timeline::Event;

pub(crate) struct Guarded {
    conversation: Conversation,
    wire: Wire,
    reader: Reader,
    /// The frame whose messages the session is recording.
    arrived: Option<Frame>,
    /// By ticket.
    calls: Vec<(Call, Option<JobId>)>,
}

impl Guarded {
    pub(crate) fn new(scenario: &Scenario) -> Self {
        let mut config = Config::default();
        config.grace = scenario.grace.duration();
        for part in &scenario.guard_without {
            match part {
                GuardPart::Hold => config.hold = false,
                GuardPart::Dedupe => config.dedupe = false,
                GuardPart::Note => config.note = false,
                GuardPart::DroppedCalls => config.dropped_calls = false,
                GuardPart::Playback => config.playback = false,
            }
        }
        let wire = Wire::new(scenario.provider, &scenario.model);
        Self {
            conversation: Conversation::new(config),
            reader: Reader::new(&wire),
            wire,
            arrived: None,
            calls: Vec::new(),
        }
    }

    fn feed(&mut self, input: Input, context: &mut Context) {
        let own = match &input {
            Input::FromApp { frame } => Some(frame.clone()),
            _ => None,
        };
        let mut outputs = VecDeque::from(self.conversation.handle(context.now, input));
        while let Some(output) = outputs.pop_front() {
            match output {
                // The session has recorded its own.
                Output::ToServer { frame } if own.as_ref() == Some(&frame) => {
                    let forward = Effect::Forward(Frame::text(frame), Vec::new());
                    context.effects.push(forward);
                }
                Output::Run { id, name, args } => {
                    let call = self.bring(Call { id, name, args }, context.scenario);
                    outputs.extend(self.conversation.handle(context.now, call));
                }
                output => self.carry_out(output, context),
            }
        }
    }

    fn bring(&mut self, call: Call, scenario: &Scenario) -> Input {
        self.reader.saw_call(&call);
        let input = Input::Call {
            call: self.calls.len() as Ticket,
            id: Some(call.id.clone()),
            request: Box::new(asked(scenario.tool(&call.name))),
            behavior: Default::default(),
            model: String::new(),
        };
        self.calls.push((call, None));
        input
    }

    fn job_of(&self, call: Ticket) -> Option<JobId> {
        self.calls.get(call as usize)?.1
    }

    fn carry_out(&mut self, output: Output, context: &mut Context) {
        match output {
            Output::ToServer { frame } => self.send(Frame::text(frame), context),
            Output::Prepare { call } => {
                if let Some((call, job)) = self.calls.get_mut(call as usize) {
                    *job = context.start_job(Order {
                        commits: Commits::WhenReleased,
                        ..order_for(call)
                    });
                }
            }
            Output::Commit { call } => {
                if let Some(job) = self.job_of(call) {
                    context.backend.release(job);
                }
            }
            Output::Abort { call } => {
                if let Some(job) = self.job_of(call) {
                    context.cancel_job(job);
                }
            }
            // The session's speaker has all of the model's audio, and so is steered.
            Output::HoldPlayback => context.log(Event::PlaybackHeld),
            Output::DropPlayback => context.log(Event::PlaybackDropped),
            Output::ResumePlayback => context.log(Event::PlaybackResumed),
            Output::Log { text } => context.notice(format!("the guard {text}")),
            _ => {}
        }
    }

    /// A response goes out as the scenario says.
    fn send(&mut self, mut frame: Frame, context: &mut Context) {
        let mut messages = self.reader.decode(frame.bytes());
        if let [ClientMessage::Responses(all)] = &mut messages[..] {
            let scenario = context.scenario;
            if scenario.respond == Respond::Never {
                return;
            }
            if context.ledger.rules.has(Feature::Scheduling) {
                let plain = std::mem::take(all).into_iter();
                all.extend(
                    plain.map(|it| it.scheduled(scenario.scheduling, scenario.scheduling_in)),
                );
                let scheduled = Client::new(&self.wire).encode(&messages[0]).pop();
                frame = scheduled.unwrap_or(frame);
            }
        }
        context.effects.push(Effect::Forward(frame, messages));
    }
}

/// The guard has the model's own arguments from its frames.
fn asked(tool: &Tool) -> Asked {
    Asked {
        tool: tool.name.clone(),
        key: (!tool.key.is_empty()).then(|| tool.key.clone()),
        read: tool.is_read(),
        undoes: tool.undoes.clone(),
        today: Some(clock::wall().date().to_string()),
        ..Asked::default()
    }
}

fn text_of(frame: &Frame) -> String {
    String::from_utf8_lossy(frame.bytes()).into_owned()
}

impl App for Guarded {
    type Input = Infallible;
    const RESTORES: Restores = Restores::ByItself;
    const SENDS: Sends = Sends::ThroughApp;

    fn on_frame(&mut self, frame: &Frame) {
        self.arrived = Some(frame.clone());
    }

    fn on_server(&mut self, _: &ServerMessage, _: &mut Context) {}

    fn after_frame(&mut self, context: &mut Context) {
        if let Some(frame) = self.arrived.take() {
            let frame = text_of(&frame);
            self.feed(Input::FromServer { frame }, context);
        }
    }

    fn on_own_frame(&mut self, frame: OwnFrame, context: &mut Context) {
        match frame {
            OwnFrame::Unsent(frame) => {
                let frame = text_of(&frame);
                self.feed(Input::FromApp { frame }, context);
            }
            OwnFrame::Opening(frame) => {
                let tools = context.scenario.tool.iter();
                let options = Options {
                    marked: tools.map(|tool| tool.name.clone()).collect(),
                    runs_tools: true,
                    ..Options::default()
                };
                self.feed(Input::Open { options }, context);
                // It has gone out already, and asks for the transcripts that the guard would.
                let frame = text_of(&frame);
                let _ = self
                    .conversation
                    .handle(context.now, Input::FromApp { frame });
            }
        }
    }

    fn on_job(&mut self, job: JobId, context: &mut Context) {
        let Some(at) = self.calls.iter().position(|(_, own)| *own == Some(job)) else {
            return;
        };
        let call = at as Ticket;
        let raised = |name: &str, message: &str| Input::Raised {
            call,
            names: vec![name.into()],
            message: message.into(),
            may_have_committed: true,
        };
        let input = match context.backend.state(job) {
            State::Held => Input::Prepared { call },
            State::Committed(result) => Input::Returned {
                call,
                tool: self.calls[at].0.name.clone(),
                result: Value::from(result.clone()),
                went_ahead: true,
            },
            State::Failed => raised("Refused", backend::FAILURE),
            State::TimedOut(_) | State::Abandoned => raised("TimeoutError", ""),
            _ => return,
        };
        self.feed(input, context);
    }

    fn on_lost(&mut self, _: &Failure, context: &mut Context) {
        self.feed(Input::Closed, context);
    }

    fn on_hang_up(&mut self, context: &mut Context) {
        self.feed(Input::Finish, context);
    }

    fn deadline(&self) -> Option<Duration> {
        self.conversation.deadline()
    }

    fn on_deadline(&mut self, context: &mut Context) {
        self.feed(Input::Tick, context);
    }

    fn is_busy(&self) -> bool {
        !self.conversation.is_idle()
    }
}
