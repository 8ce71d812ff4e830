//! The commit guard, wired to a session and the backend. It uses only the guard's public API.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::time::Duration;

use serde_json::Value;

use super::context::{not_done, order_for};
use super::{App, Context, Restores};
use crate::backend::{self, Commits, Order, State};
use crate::clock;
use crate::conversation::failure::Failure;
use crate::conversation::{Activity, Behavior, Call, ClientMessage, ServerMessage};
use crate::guard::{self, Action, Config, Date, Effect, Guard, Outcome, Request};
use crate::language::key::Args;
use crate::scenario::{GuardPart, Scenario, Tool, ToolEffect};
use crate::timeline::Event;

pub(crate) struct Guarded {
    guard: Guard<Args>,
    /// By the id that the guard knows each under.
    calls: HashMap<String, Call>,
    jobs: BTreeMap<guard::JobId, backend::JobId>,
    is_disconnected: bool,
}

impl Guarded {
    pub(crate) fn new(scenario: &Scenario) -> Self {
        let mut config = Config::default();
        config.grace = scenario.grace.duration();
        if scenario
            .tool
            .iter()
            .any(|tool| tool.effect() == ToolEffect::Undo)
        {
            config.undo_window = config.round_trip * 2;
        }
        for part in &scenario.guard_without {
            match part {
                GuardPart::Hold => config.hold = false,
                GuardPart::Dedupe => config.dedupe = false,
                GuardPart::Note => config.note = false,
                GuardPart::DroppedCalls => config.dropped_calls = false,
                GuardPart::Playback => config.playback = false,
            }
        }
        Self {
            guard: Guard::new(config),
            calls: HashMap::new(),
            jobs: BTreeMap::new(),
            is_disconnected: false,
        }
    }

    fn feed(&mut self, event: guard::Event<Args>, context: &mut Context) {
        for action in self.guard.handle(context.now, event) {
            self.carry_out(action, context);
        }
    }

    fn carry_out(&mut self, action: Action<Args>, context: &mut Context) {
        match action {
            Action::Prepare { job, call } => {
                if let Some(call) = self.calls.get(&call)
                    && let Some(started) = context.start_job(Order {
                        commits: Commits::WhenReleased,
                        ..order_for(call)
                    })
                {
                    self.jobs.insert(job, started);
                }
            }
            Action::Commit(job) => {
                if let Some(&job) = self.jobs.get(&job) {
                    context.backend.release(job);
                }
            }
            Action::Abort(job) => {
                if let Some(&job) = self.jobs.get(&job) {
                    context.cancel_job(job);
                }
            }
            Action::Respond { call, outcome } => {
                if let Some(call) = self.calls.get(&call) {
                    context.respond(&call.id, &call.name, response(outcome));
                }
            }
            Action::Note(note) => {
                context.send(ClientMessage::Content {
                    text: note.to_string(),
                    complete: true,
                });
            }
            Action::HoldPlayback => context.log(Event::PlaybackHeld),
            Action::DropPlayback => context.log(Event::PlaybackDropped),
            Action::ResumePlayback => context.log(Event::PlaybackResumed),
            _ => {}
        }
    }

    fn on_call(&mut self, call: &Call, context: &mut Context) {
        let id = if call.id.is_empty() {
            format!("unnamed-{}", self.calls.len())
        } else {
            call.id.clone()
        };
        if !context
            .scenario
            .tool
            .iter()
            .any(|tool| tool.name == call.name)
        {
            let body = not_done("failed", "There is no such tool.");
            return context.respond(&call.id, &call.name, body);
        }
        self.calls.insert(id.clone(), call.clone());
        let request = request(call, context.scenario.tool(&call.name));
        self.feed(
            guard::Event::Request {
                id: id.clone(),
                request,
            },
            context,
        );
        if context.ledger.behavior_of(&call.name) == Behavior::NonBlocking {
            self.feed(guard::Event::NonBlocking(id), context);
        }
    }
}

fn request(call: &Call, tool: &Tool) -> Request {
    let mut args = Vec::new();
    for (name, value) in &call.args {
        if tool.key.is_empty() || tool.key.contains(name) {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), String::from);
            args.push((name.clone(), text));
        }
    }
    let mut request = Request::new(&call.name, args);
    request.effect = match (tool.effect(), &tool.undoes) {
        (ToolEffect::Read, _) => Effect::Read,
        (ToolEffect::Undo, Some(undone)) => Effect::Undo(undone.clone()),
        _ => Effect::Write,
    };
    request.today = Date::parse(&clock::wall().date().to_string());
    request
}

fn response(outcome: Outcome<Args>) -> Args {
    let (status, detail) = outcome.explanation().unwrap_or_default();
    let mut body = not_done(status, detail);
    match outcome {
        Outcome::Committed(result) => return result,
        Outcome::Unknown => drop(body.shift_remove("ok")),
        _ => {}
    }
    body
}

impl App for Guarded {
    type Input = Infallible;
    const RESTORES: Restores = Restores::ByItself;

    fn on_server(&mut self, message: &ServerMessage, context: &mut Context) {
        let event = match message {
            ServerMessage::Call(call) | ServerMessage::CallPart(call) => {
                return self.on_call(call, context);
            }
            ServerMessage::Cancellation(ids) => {
                for id in ids {
                    self.feed(guard::Event::Cancelled(id.clone()), context);
                }
                return;
            }
            ServerMessage::Activity {
                kind: Activity::Start,
                ..
            } => guard::Event::SpeechStarted,
            ServerMessage::Activity {
                kind: Activity::End,
                ..
            } => guard::Event::SpeechEnded,
            ServerMessage::InputTranscript(text) => guard::Event::Transcript(text.clone()),
            ServerMessage::Interrupted => guard::Event::Interrupted,
            ServerMessage::Audio(_) => guard::Event::ModelSpoke,
            ServerMessage::Transcript(words) => guard::Event::ModelSaid(words.clone()),
            ServerMessage::GenerationComplete => guard::Event::GenerationComplete,
            ServerMessage::TurnComplete { .. } => guard::Event::TurnComplete,
            _ => return,
        };
        self.feed(event, context);
    }

    fn on_job(&mut self, job: backend::JobId, context: &mut Context) {
        let Some((&guards, _)) = self.jobs.iter().find(|(_, ours)| **ours == job) else {
            return;
        };
        let event = match context.backend.state(job).clone() {
            State::Held => guard::Event::Prepared(guards),
            State::Committed(result) => {
                let receipt = Value::from(result.clone()).to_string();
                self.feed(guard::Event::Receipt(guards, receipt), context);
                guard::Event::Committed(guards, result)
            }
            State::Failed => guard::Event::Failed(guards, backend::FAILURE.into()),
            State::TimedOut(_) => guard::Event::Unknown(guards),
            _ => return,
        };
        self.feed(event, context);
    }

    fn on_typed(&mut self, text: &str, context: &mut Context) {
        self.feed(guard::Event::Typed(text.to_owned()), context);
    }

    fn on_lost(&mut self, _: &Failure, context: &mut Context) {
        self.is_disconnected = true;
        self.feed(guard::Event::Disconnected, context);
    }

    fn on_reconnected(&mut self, resumed: bool, context: &mut Context) {
        self.is_disconnected = false;
        self.feed(guard::Event::Connected { resumed }, context);
    }

    fn on_hang_up(&mut self, context: &mut Context) {
        self.feed(guard::Event::SpeechEnded, context);
        self.feed(guard::Event::TurnComplete, context);
        if self.is_disconnected {
            // What it still has for the model is then logged as undelivered.
            self.on_reconnected(true, context);
        }
    }

    fn deadline(&self) -> Option<Duration> {
        self.guard.deadline()
    }

    fn on_deadline(&mut self, context: &mut Context) {
        self.feed(guard::Event::Tick, context);
    }

    fn is_busy(&self) -> bool {
        !self.guard.is_idle()
    }
}
