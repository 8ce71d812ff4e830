//! The commit guard, wired to a session and the backend. It uses only the guard's public API.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::time::Duration;

use super::context::order_for;
use super::{App, Context};
use crate::backend::{self, Order, State};
use crate::clock;
use crate::conversation::failure::Failure;
use crate::conversation::{Activity, Behavior, Call, ClientMessage, ServerMessage};
use crate::guard::{self, Action, Config, Guard, Outcome};
use crate::language::key::{Args, Key, Keys};
use crate::scenario::{GuardPart, Scenario};
use crate::timeline::Event;

pub(crate) struct Guarded {
    guard: Guard<Args>,
    keys: Keys,
    calls: HashMap<String, Call>,
    jobs: BTreeMap<guard::JobId, backend::JobId>,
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
        Self {
            guard: Guard::new(config),
            keys: Keys::default(),
            calls: HashMap::new(),
            jobs: BTreeMap::new(),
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
                        hold: true,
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
        let fields = &context.scenario.tool(&call.name).key;
        let key = Key::new(&call.name, &call.args, fields, Some(clock::wall().date()));
        let subject = format!("{} {}", call.name.replace('_', " "), key.wording);
        let (key, _) = self.keys.identify(key);
        self.calls.insert(call.id.clone(), call.clone());
        self.feed(
            guard::Event::Call {
                id: call.id.clone(),
                key: key.to_string(),
                subject,
            },
            context,
        );
        if context.ledger.behavior_of(&call.name) == Behavior::NonBlocking {
            self.feed(guard::Event::NonBlocking(call.id.clone()), context);
        }
    }
}

fn response(outcome: Outcome<Args>) -> Args {
    match outcome {
        Outcome::Committed(result) => result,
        Outcome::Cancelled => not_done(
            "cancelled",
            "The user withdrew this in time, so it did not happen.",
        ),
        Outcome::Failed(why) => not_done("failed", &why),
        _ => not_done(
            "unconfirmed",
            "This did not happen. Ask whether the user still wants it.",
        ),
    }
}

fn not_done(status: &str, detail: &str) -> Args {
    Args::from_iter([
        ("ok".into(), false.into()),
        ("status".into(), status.into()),
        ("detail".into(), detail.into()),
    ])
}

impl App for Guarded {
    type Input = Infallible;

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
            ServerMessage::Audio(_) | ServerMessage::Transcript(_) => guard::Event::ModelSpoke,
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
        let event = match context.backend.state(job) {
            State::Committed(result) => guard::Event::Committed(guards, result.clone()),
            _ => guard::Event::Prepared(guards),
        };
        self.feed(event, context);
    }

    fn on_typed(&mut self, text: &str, context: &mut Context) {
        self.feed(guard::Event::Typed(text.to_owned()), context);
    }

    fn on_lost(&mut self, _: &Failure, context: &mut Context) {
        self.on_hang_up(context);
    }

    fn on_hang_up(&mut self, context: &mut Context) {
        self.feed(guard::Event::SpeechEnded, context);
        self.feed(guard::Event::TurnComplete, context);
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
