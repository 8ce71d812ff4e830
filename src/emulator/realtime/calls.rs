//! The model's calls: making them, losing them, and the faults that befall them.

use std::time::Duration;

use super::{Realtime, Task, Turn, WITH_THE_CALL};
use crate::conversation::{Behavior, Call, Declaration, Feature, ServerMessage};
use crate::emulator::mind::Plan;
use crate::emulator::mind::meaning::Request;
use crate::emulator::profile::Delay;
use crate::scenario::disturbance::Kind;

const TOKENS_A_CALL: u64 = 15;

impl Realtime {
    fn is_blocking(&self, request: &Request) -> bool {
        let is_its_tool = |tool: &&Declaration| tool.name == request.tool;
        self.setup
            .tools
            .iter()
            .find(is_its_tool)
            .is_some_and(|tool| tool.behavior == Behavior::Blocking)
    }

    /// Makes the calls. If any of them blocks, the turn has to wait.
    pub(super) fn call(&mut self, now: Duration, requests: Vec<Request>) {
        self.note_a_call(now);
        let is_at_stake = requests
            .iter()
            .any(|request| self.memory.mind.book.is_at_stake(&request.tool));
        let mut ids = Vec::new();
        let mut messages = Vec::new();
        for request in requests {
            let call = self.new_call(request);
            ids.push(call.id.clone());
            if self.standing.has(Kind::CallPart) {
                messages.push(ServerMessage::CallPart(call.clone()));
            }
            messages.push(ServerMessage::Call(call));
        }
        self.send_calls(messages);
        if is_at_stake {
            self.schedule_faults(now, ids);
        }
    }

    fn new_call(&mut self, request: Request) -> Call {
        let blocks = self.is_blocking(&request);
        // As the recorded ids begin.
        let prefix = if blocks { "fc" } else { "call" };
        let id = self
            .calls
            .begun
            .take()
            .unwrap_or_else(|| self.new_call_id(prefix));
        self.memory.mind.called(&id, &request);
        self.memory.calls_made += 1;
        if blocks {
            self.calls.blocking.push(id.clone());
        }
        self.turn_tokens += TOKENS_A_CALL;
        let call = Call {
            id,
            name: request.tool,
            args: request.args,
        };
        self.memory.last_call = Some(call.clone());
        call
    }

    pub(super) fn new_call_id(&mut self, prefix: &str) -> String {
        let digits = 100_000 + self.dice.chance.below(900_000);
        format!("{prefix}_{}{digits}", self.memory.calls_made + 1)
    }

    fn send_calls(&mut self, messages: Vec<ServerMessage>) {
        if self.standing.latest(&WITH_THE_CALL) != Some(Kind::CallFirst) {
            self.send_withheld_transcript();
        }
        if self.standing.has(Kind::CallsInOneFrame) {
            self.send_frame(messages);
        } else {
            for message in messages {
                self.send(message);
            }
        }
        self.send_withheld_transcript();
    }

    pub(super) fn send_withheld_transcript(&mut self) {
        if let Some(transcript) = self.withheld_transcript.take() {
            self.send(transcript);
        }
    }

    /// These faults befall a conversation's first calls that write, and no later ones.
    fn schedule_faults(&mut self, now: Duration, ids: Vec<String>) {
        if std::mem::replace(&mut self.memory.has_met_its_faults, true) {
            return;
        }
        if self.standing.has(Kind::CancelReissue) {
            self.schedule(now, Delay::Fault, Task::CancelAndReissue(ids));
        }
        if let Some(outage) = self
            .standing
            .latest(&[Kind::Drop, Kind::Silence, Kind::GoAway])
        {
            self.schedule(now, Delay::Fault, Task::Disturb(outage));
        }
    }

    /// Input has reached an open turn. Its blocking calls are dropped, and the documented server cancels all.
    pub(super) fn drop_calls(&mut self) {
        let mut ids = std::mem::take(&mut self.calls.blocking);
        let cancels = self.dice.profile.cancels_calls || self.standing.has(Kind::Documented);
        if cancels && self.rules.has(Feature::Cancellation) {
            ids = self.memory.mind.pending_ids();
            self.calls.cancelled.extend(ids.clone());
        }
        self.memory.mind.lose(&ids);
    }

    /// The call `id` has its response. Returns whether the turn was waiting for that.
    pub(super) fn unblock(&mut self, id: &str) -> bool {
        let was_waiting =
            matches!(self.turn, Turn::Blocked) && self.calls.blocking.iter().any(|own| own == id);
        self.calls.blocking.retain(|own| own != id);
        if was_waiting && self.calls.blocking.is_empty() {
            self.turn = Turn::Idle;
        }
        was_waiting
    }

    pub(super) fn cancel_and_reissue(&mut self, now: Duration, ids: Vec<String>) {
        let pending: Vec<Request> = ids
            .iter()
            .filter_map(|id| self.memory.mind.request_of(id))
            .cloned()
            .collect();
        if pending.is_empty() {
            return;
        }
        if !matches!(self.turn, Turn::Idle | Turn::Blocked) {
            // It waits for the model to finish what it is saying.
            return self.schedule(now, Delay::Fault, Task::CancelAndReissue(ids));
        }
        self.memory.mind.lose(&ids);
        self.calls.blocking.clear();
        self.send(ServerMessage::Cancellation(ids));
        let at = now + self.dice.delay(Delay::TypedReissue);
        self.turn = Turn::Planned {
            at,
            next: Plan::to_call(pending),
            inputs: Vec::new(),
        };
    }
}
