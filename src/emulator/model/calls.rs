//! The model's calls: making them, losing them, and the faults that befall them.

use std::time::Duration;

use super::{Model, Task, Turn};
use crate::conversation::{Behavior, Call, ServerMessage};
use crate::emulator::meaning::Request;
use crate::emulator::mind::Move;
use crate::emulator::profile::Delay;
use crate::scenario::faults::Order;

const TOKENS_A_CALL: u64 = 15;

impl Model {
    /// Whether the turn must wait for the responses to these.
    pub(super) fn blocks(&self, requests: &[Request]) -> bool {
        let mut blocking = self
            .setup
            .tools
            .iter()
            .filter(|tool| tool.behavior == Behavior::Blocking);
        blocking.any(|tool| requests.iter().any(|request| request.tool == tool.name))
    }

    pub(super) fn call(&mut self, now: Duration, requests: Vec<Request>) {
        let is_first = self.mind.calls_made == 0;
        // As the recorded ids begin.
        let prefix = if self.blocks(&requests) { "fc" } else { "call" };
        let mut messages = Vec::new();
        for request in requests {
            let call = self.new_call(prefix, request);
            if self.faults.repeat_call_id {
                messages.push(ServerMessage::CallPart(call.clone()));
            }
            messages.push(ServerMessage::Call(call));
        }
        self.send_calls(messages);
        if is_first {
            self.schedule_faults(now);
        }
    }

    fn new_call(&mut self, prefix: &str, request: Request) -> Call {
        let digits = 100_000 + self.dice.chance.below(900_000);
        let id = format!("{prefix}_{}{digits}", self.mind.calls_made + 1);
        self.mind.called(&id, &request);
        self.turn_calls.push(id.clone());
        self.turn_tokens += TOKENS_A_CALL;
        Call {
            id,
            name: request.tool,
            args: request.args,
        }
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

    fn schedule_faults(&mut self, now: Duration) {
        if self.faults.cancel_and_reissue {
            self.schedule(
                now,
                Delay::Fault,
                Task::CancelAndReissue(self.turn_calls.clone()),
            );
        }
        if let Some(outage) = self.faults.outage {
            self.schedule(now, Delay::Fault, Task::Outage(outage));
        }
    }

    /// Input has reached an open turn. Its calls are dropped, and the documented server cancels all.
    pub(super) fn drop_calls(&mut self) {
        let mut ids = std::mem::take(&mut self.turn_calls);
        if self.dice.profile.cancels_calls {
            ids = self.mind.pending_ids();
            self.cancelled_calls.extend(ids.clone());
        }
        self.mind.lose(&ids);
    }

    /// The call `id` has its response. Returns whether the turn was waiting for that.
    pub(super) fn unblock(&mut self, id: &str) -> bool {
        let was_waiting =
            matches!(self.turn, Turn::Blocked) && self.turn_calls.iter().any(|own| own == id);
        self.turn_calls.retain(|own| own != id);
        if was_waiting && self.turn_calls.is_empty() {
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
        if pending.is_empty() || !matches!(self.turn, Turn::Idle | Turn::Blocked) {
            return;
        }
        self.mind.lose(&ids);
        self.send(ServerMessage::Cancellation(ids));
        let at = now + self.dice.delay(Delay::TypedReissue);
        self.turn = Turn::Planned {
            at,
            next: Move::Call(pending),
            inputs: Vec::new(),
        };
    }
}
