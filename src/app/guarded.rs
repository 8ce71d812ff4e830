//! The commit guard, wired to the Live API and the backend. It uses only the guard's public API.

use std::collections::HashMap;
use std::time::Duration;

use super::{App, Desk, Effect};
use crate::backend::{self, State};
use crate::conversation::Activity;
use crate::conversation::ClientMessage;
use crate::conversation::failure::Failure;
use crate::conversation::{Call, ServerMessage};
use crate::guard::{self, Action, Config, Guard, Outcome};
use crate::language::key::{Args, Key, Keys};
use crate::scenario::{GuardPart, Scenario};
use crate::timeline::Event;

pub(super) struct Guarded {
    guard: Guard<Args>,
    keys: Keys,
    calls: HashMap<String, Call>,
    jobs: Vec<(guard::JobId, backend::JobId)>,
}

impl Guarded {
    pub(super) fn new(scenario: &Scenario) -> Self {
        let on = |part| !scenario.guard_without.contains(&part);
        let mut config = Config::default();
        config.hold = on(GuardPart::Hold);
        config.dedupe = on(GuardPart::Dedupe);
        config.note = on(GuardPart::Note);
        config.dropped_calls = on(GuardPart::DroppedCalls);
        config.playback = on(GuardPart::Playback);
        Self {
            guard: Guard::new(config),
            keys: Keys::default(),
            calls: HashMap::new(),
            jobs: Vec::new(),
        }
    }

    fn feed(&mut self, event: guard::Event<Args>, desk: &mut Desk) {
        for action in self.guard.handle(desk.now, event) {
            let ours = |job| {
                self.jobs
                    .iter()
                    .find(|(guards, _)| *guards == job)
                    .map(|(_, ours)| *ours)
            };
            match action {
                Action::Prepare { job, call } => {
                    let started = self
                        .calls
                        .get(&call)
                        .and_then(|call| desk.start(super::order(call, true)));
                    self.jobs.extend(started.map(|ours| (job, ours)));
                }
                Action::Commit(job) => ours(job)
                    .into_iter()
                    .for_each(|job| desk.backend.release(job)),
                Action::Abort(job) => drop(ours(job).map(|job| desk.cancel(job))),
                Action::Respond { call, outcome } => {
                    desk.respond(
                        &call,
                        self.calls.get(&call).map_or("", |call| &call.name),
                        body(outcome),
                    );
                }
                Action::Note(note) => desk.effects.push(Effect::Send(ClientMessage::Content {
                    text: note.to_string(),
                    complete: true,
                })),
                Action::HoldPlayback => desk.log(Event::PlaybackHeld),
                Action::DropPlayback => desk.log(Event::PlaybackDropped),
                Action::ResumePlayback => desk.log(Event::PlaybackResumed),
                _ => {}
            }
        }
    }

    fn call(&mut self, call: &Call, scenario: &Scenario) -> guard::Event<Args> {
        let key = Key::new(
            &call.name,
            &call.args,
            &scenario.tool(&call.name).key,
            Some(crate::clock::wall().date()),
        );
        let subject = format!("{} {}", call.name.replace('_', " "), key.wording);
        self.calls.insert(call.id.clone(), call.clone());
        guard::Event::Call {
            id: call.id.clone(),
            key: self.keys.number(key).0.to_string(),
            subject,
        }
    }
}

fn body(outcome: Outcome<Args>) -> Args {
    let (status, detail) = match outcome {
        Outcome::Committed(result) => return result,
        Outcome::Cancelled => (
            "cancelled",
            "The user withdrew this in time, so it did not happen.".into(),
        ),
        Outcome::Unconfirmed => (
            "unconfirmed",
            "This did not happen. Ask whether the user still wants it.".into(),
        ),
        Outcome::Failed(why) => ("failed", why),
        _ => ("failed", String::new()),
    };
    Args::from_iter([
        ("ok".into(), false.into()),
        ("status".into(), status.into()),
        ("detail".into(), detail.into()),
    ])
}

impl App for Guarded {
    fn on_server(&mut self, message: &ServerMessage, desk: &mut Desk) {
        let event = match message {
            ServerMessage::Call(call) | ServerMessage::CallPart(call) => {
                self.call(call, desk.scenario)
            }
            ServerMessage::Cancellation(ids) => {
                return ids
                    .iter()
                    .for_each(|id| self.feed(guard::Event::Cancelled(id.clone()), desk));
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
        self.feed(event, desk);
    }

    fn on_job(&mut self, job: backend::JobId, desk: &mut Desk) {
        let Some(&(guards, _)) = self.jobs.iter().find(|(_, ours)| *ours == job) else {
            return;
        };
        let event = match desk.backend.state(job) {
            State::Committed(result) => guard::Event::Committed(guards, result.clone()),
            _ => guard::Event::Prepared(guards),
        };
        self.feed(event, desk);
    }

    fn on_typed(&mut self, text: &str, desk: &mut Desk) {
        self.feed(guard::Event::Typed(text.to_owned()), desk);
    }

    fn on_lost(&mut self, _: Option<&Failure>, desk: &mut Desk) {
        self.feed(guard::Event::SpeechEnded, desk);
        self.feed(guard::Event::TurnComplete, desk);
    }

    fn deadline(&self) -> Option<Duration> {
        self.guard.deadline()
    }

    fn on_deadline(&mut self, desk: &mut Desk) {
        self.feed(guard::Event::Tick, desk);
    }

    fn is_busy(&self) -> bool {
        !self.guard.is_idle()
    }
}
