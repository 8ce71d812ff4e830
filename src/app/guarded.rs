//! The commit guard, wired to a session and the backend. It uses only the guard's public API.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::time::Duration;

use super::context::{not_done, order_for};
use super::{App, Context};
use crate::backend::{self, Order, State};
use crate::clock;
use crate::conversation::failure::Failure;
use crate::conversation::{Activity, Behavior, Call, ClientMessage, ServerMessage};
use crate::guard::{self, Action, Config, Guard, Outcome};
use crate::language::Likeness;
use crate::language::key::{Args, Key, KeyId, Keys};
use crate::scenario::{GuardPart, Scenario, Tool};
use crate::timeline::Event;

pub(crate) struct Guarded {
    guard: Guard<Args>,
    keys: Keys,
    /// What each key committed with, by which an undo may name it.
    receipts: HashMap<KeyId, String>,
    calls: HashMap<String, (Call, KeyId)>,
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
            receipts: HashMap::new(),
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
                if let Some((call, _)) = self.calls.get(&call)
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
                if let Some((call, _)) = self.calls.get(&call) {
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

    fn keep_receipt(&mut self, order: &Order, result: &Args) {
        if let Some((_, key)) = order.call_id.as_ref().and_then(|id| self.calls.get(id)) {
            self.receipts
                .insert(*key, serde_json::Value::from(result.clone()).to_string());
        }
    }

    /// The key of this conversation that a call to `tool` would reverse.
    fn undone_by(&self, tool: &Tool, undo: &Key) -> Option<KeyId> {
        let keys = self
            .keys
            .ids()
            .rev()
            .filter(|key| Some(self.keys[*key].tool()) == tool.undoes.as_deref());
        let receipt = |key| self.receipts.get(&key).map_or("", String::as_str);
        let compared = keys.map(|key| (key, undo.reverses(&self.keys[key], receipt(key))));
        let (key, likeness) = compared.min_by_key(|(_, likeness)| *likeness)?;
        (likeness != Likeness::Different).then_some(key)
    }

    /// A read passes the guard at once.
    fn look_up(call: &Call, context: &mut Context) {
        let has_its_id = |job| context.backend.order(job).call_id.as_ref() == Some(&call.id);
        if call.id.is_empty() || !context.backend.ids().any(has_its_id) {
            context.start_job(order_for(call));
        }
    }

    fn on_call(&mut self, call: &Call, context: &mut Context) {
        let tool = context.scenario.tool(&call.name);
        if tool.is_read() {
            return Self::look_up(call, context);
        }
        let key = Key::new(
            &call.name,
            &call.args,
            &tool.key,
            Some(clock::wall().date()),
        );
        let subject = format!("{} {}", call.name.replace('_', " "), key.wording);
        let undone = self.undone_by(tool, &key);
        let (key, _) = self.keys.identify(key);
        self.calls.insert(call.id.clone(), (call.clone(), key));
        let (id, key) = (call.id.clone(), key.to_string());
        let event = match undone {
            Some(undone) => guard::Event::Undo {
                id,
                key,
                subject,
                undoes: undone.to_string(),
            },
            None => guard::Event::Call { id, key, subject },
        };
        self.feed(event, context);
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
        Outcome::Unknown => Args::from_iter([
            ("status".into(), "unknown".into()),
            (
                "detail".into(),
                "This may or may not have happened. Say so, and do not try it again.".into(),
            ),
        ]),
        Outcome::Failed(why) => not_done("failed", &why),
        _ => not_done(
            "unconfirmed",
            "This did not happen. Ask whether the user still wants it.",
        ),
    }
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
        if context.backend.is_lookup(job) {
            return context.pass_on(job);
        }
        let Some((&guards, _)) = self.jobs.iter().find(|(_, ours)| **ours == job) else {
            return;
        };
        let event = match context.backend.state(job) {
            State::Held => guard::Event::Prepared(guards),
            State::Committed(result) => {
                self.keep_receipt(context.backend.order(job), result);
                guard::Event::Committed(guards, result.clone())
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
