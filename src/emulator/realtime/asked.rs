//! A model that waits to be asked for each turn, whose calls are streamed, and whose client brings
//! the history to a new session. The faults here are assumed.

use std::time::Duration;

use super::{Realtime, Task, Turn};
use crate::clock::ms;
use crate::conversation::{Call, Feature, ServerMessage};
use crate::emulator::mind::meaning::{Act, Request};
use crate::emulator::mind::{Line, Plan};
use crate::emulator::profile::Delay;
use crate::scenario::disturbance::Kind;

/// A cough, and the silence that shows its end.
const NOISE: Duration = ms(700);

impl Realtime {
    pub(super) fn waits_to_be_asked(&self) -> bool {
        self.rules.has(Feature::AskedReplies)
    }

    pub(super) fn ask(&mut self, now: Duration) {
        self.waiting.is_asked = true;
        self.waiting.prompted_at = now;
    }

    /// What the model has already answered needs no answer again.
    pub(super) fn on_replay(&mut self, call: Option<Call>) {
        self.waiting.inputs.clear();
        if let Some(Call { id, name, args }) = call {
            let request = Request {
                tool: name,
                args,
                then: Vec::new(),
            };
            self.memory.mind.called(&id, &request);
            self.memory.calls_made += 1;
        }
    }

    /// Ends the turn that is under way, if one is. Here that is from when it was planned.
    pub(super) fn cut_in(&mut self, now: Duration) {
        if self.give_up_plan() || self.turn.is_open() {
            self.interrupt(now);
        }
    }

    /// Sends the first piece of the first call.
    pub(super) fn begin_calls(&mut self, now: Duration, requests: Vec<Request>) -> Turn {
        let id = self.new_call_id("call");
        let (name, args) = (requests[0].tool.clone(), requests[0].args.clone());
        let is_cut = self.standing.has(Kind::CutCall)
            && !self.memory.was_cut
            && self.memory.mind.book.is_at_stake(&name);
        self.calls.begun = Some(id.clone());
        self.send(ServerMessage::CallBegan(Call { id, name, args }));
        let takes = self.dice.delay(Delay::CallArguments);
        if is_cut && !self.ear.is_open() {
            self.memory.was_cut = true;
            self.agenda.add(now + takes / 2, Task::SpeechBegan);
            self.agenda.add(now + NOISE, Task::NoiseEnded);
        }
        let at = now + takes;
        Turn::Calling { at, requests }
    }

    /// If the user has begun to speak meanwhile, the noise becomes a part of that.
    pub(super) fn noise_ended(&mut self, now: Duration) {
        if !self.ear.is_open() && self.user_is_speaking {
            self.end_utterance(now, None, vec![Act::Remark]);
        }
    }

    /// Begins a turn that is about nothing, just too soon to have the result that is coming.
    pub(super) fn be_busy_once(&mut self, now: Duration, tool: &str) {
        let is_due = self.standing.has(Kind::ActiveResponse)
            && !self.memory.was_busy
            && self.memory.mind.book.is_at_stake(tool);
        if is_due && self.waits_to_be_asked() && matches!(self.turn, Turn::Idle) {
            self.memory.was_busy = true;
            self.send(ServerMessage::TurnBegan);
            self.turn = Turn::Planned {
                at: now + self.dice.delay(Delay::SpokenReply),
                next: Plan::to_say(vec![Line::Repeat]),
                inputs: Vec::new(),
            };
        }
    }
}
