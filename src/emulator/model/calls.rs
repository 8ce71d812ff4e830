//! The model's calls: making them, losing them, and the faults that befall them.

use std::time::Duration;

use super::{Model, Task, Turn};
use crate::conversation::{Behavior, Call, Declaration, Feature, ServerMessage};
use crate::emulator::meaning::Request;
use crate::emulator::mind::Plan;
use crate::emulator::profile::Delay;
use crate::scenario::faults::Order;

const TOKENS_A_CALL: u64 = 15;

impl Model {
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
        let is_at_stake = requests
            .iter()
            .any(|request| self.book.is_at_stake(&request.tool));
        let mut ids = Vec::new();
        let mut messages = Vec::new();
        for request in requests {
            let call = self.new_call(request);
            ids.push(call.id.clone());
            if self.faults.repeat_call_id {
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
            .begun_call
            .take()
            .unwrap_or_else(|| self.new_call_id(prefix));
        self.mind
            .called(&id, &request, self.book.effect(&request.tool));
        if blocks {
            self.blocking_calls.push(id.clone());
        }
        self.turn_tokens += TOKENS_A_CALL;
        let call = Call {
            id,
            name: request.tool,
            args: request.args,
        };
        self.mind.last_call = Some(call.clone());
        call
    }

    pub(super) fn new_call_id(&mut self, prefix: &str) -> String {
        let digits = 100_000 + self.dice.chance.below(900_000);
        format!("{prefix}_{}{digits}", self.mind.calls_made + 1)
    }

    fn send_calls(&mut self, messages: Vec<ServerMessage>) {
        if self.faults.transcript_with_call != Some(Order::CallFirst) {
            self.send_withheld_transcript();
        }
        if self.faults.calls_in_one_frame {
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
        if std::mem::replace(&mut self.mind.has_met_its_faults, true) {
            return;
        }
        if self.faults.cancel_and_reissue {
            self.schedule(now, Delay::Fault, Task::CancelAndReissue(ids));
        }
        if let Some(outage) = self.faults.outage {
            self.schedule(now, Delay::Fault, Task::Outage(outage));
        }
    }

    /// Input has reached an open turn. Its blocking calls are dropped, and the documented server cancels all.
    pub(super) fn drop_calls(&mut self) {
        let mut ids = std::mem::take(&mut self.blocking_calls);
        let cancels = self.dice.profile.cancels_calls || self.faults.cancels_calls;
        if cancels && self.rules.has(Feature::Cancellation) {
            ids = self.mind.pending_ids();
            self.cancelled_calls.extend(ids.clone());
        }
        self.mind.lose(&ids);
    }

    /// The call `id` has its response. Returns whether the turn was waiting for that.
    pub(super) fn unblock(&mut self, id: &str) -> bool {
        let was_waiting =
            matches!(self.turn, Turn::Blocked) && self.blocking_calls.iter().any(|own| own == id);
        self.blocking_calls.retain(|own| own != id);
        if was_waiting && self.blocking_calls.is_empty() {
            self.turn = Turn::Idle;
        }
        was_waiting
    }

    pub(super) fn cancel_and_reissue(&mut self, now: Duration, ids: Vec<String>) {
        let pending: Vec<Request> = ids
            .iter()
            .filter_map(|id| self.mind.request_of(id))
            .cloned()
            .collect();
        if pending.is_empty() {
            return;
        }
        if !matches!(self.turn, Turn::Idle | Turn::Blocked) {
            // It waits for the model to finish what it is saying.
            return self.schedule(now, Delay::Fault, Task::CancelAndReissue(ids));
        }
        self.mind.lose(&ids);
        self.blocking_calls.clear();
        self.send(ServerMessage::Cancellation(ids));
        let at = now + self.dice.delay(Delay::TypedReissue);
        self.turn = Turn::Planned {
            at,
            next: Plan::to_call(pending),
            inputs: Vec::new(),
        };
    }
}
