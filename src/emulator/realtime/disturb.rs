//! What the model does when a scenario's disturbance strikes. All of it is assumed.

use std::time::Duration;

use super::{Realtime, Task, Turn};
use crate::audio::MODEL_RATE;
use crate::clock::ms;
use crate::conversation::{Call, Pcm, ServerMessage};
use crate::emulator::mind::meaning::Request;
use crate::emulator::mind::{Line, Plan, reword};
use crate::emulator::profile::Delay;
use crate::scenario::disturbance::{Kind, UNDECLARED_TOOL};

/// How often one that has to wait for the floor is tried again.
const TRY_AGAIN: Duration = ms(100);

impl Realtime {
    pub(in crate::emulator) fn disturb(&mut self, now: Duration, kind: Kind) {
        self.standing.keep(kind);
        match kind {
            Kind::Reissue | Kind::RewordedReissue => self.call_again(now, kind),
            // A new session cannot repeat an id that it has never known.
            Kind::RepeatId if self.memory.calls_made > 0 => {
                if let Some(call) = self.memory.last_call.clone() {
                    self.call_out_of_turn(now, call);
                }
            }
            // A turn that has been cut off can hold nothing more.
            Kind::UndeclaredCall
                if self.waits_to_be_asked() && matches!(self.turn, Turn::Closing { .. }) =>
            {
                self.agenda.add(now + TRY_AGAIN, Task::Disturb(kind));
            }
            Kind::UndeclaredCall => {
                let call = Call {
                    id: self.new_call_id("call"),
                    name: UNDECLARED_TOOL.into(),
                    args: Default::default(),
                };
                self.call_out_of_turn(now, call);
            }
            Kind::Cancel => self.cancel(now),
            Kind::CancelReissue => self.cancel_and_reissue(now, self.memory.mind.pending_ids()),
            Kind::TurnComplete => self.complete_early(now),
            Kind::StrayTurn => self.stray(now),
            Kind::MidReply => self.chat(now),
            Kind::Drop
            | Kind::BriefDrop
            | Kind::RefusedResume
            | Kind::Lockout
            | Kind::SlowSetup
            | Kind::Silence
            | Kind::GoAway => self.strike(now, kind),
            Kind::CloseOnInput => self.closes_on_input = true,
            Kind::OldIdsRefused => {
                let ids = self.memory.mind.pending_ids();
                self.memory.mind.lose(&ids);
                self.memory.refused_ids = ids;
                // A client cannot know that its last response arrived, and may send it again.
                let last = self.memory.last_call.as_ref().map(|call| call.id.clone());
                self.memory.refused_ids.extend(last);
                self.strike(now, kind);
            }
            _ => {}
        }
    }

    fn call_again(&mut self, now: Duration, kind: Kind) {
        let is_busy = self.turn.is_audible()
            || matches!(self.turn, Turn::Calling { .. } | Turn::Closing { .. });
        if is_busy || self.user_is_speaking {
            return self.agenda.add(now + TRY_AGAIN, Task::Disturb(kind));
        }
        let Some(call) = self.memory.last_call.clone() else {
            return;
        };
        let latest = self.memory.mind.latest().map(|belief| &belief.request);
        let same = latest.filter(|request| request.tool == call.name && request.args == call.args);
        let mut request = Request {
            then: same.map_or(Vec::new(), |request| request.then.clone()),
            tool: call.name,
            args: call.args,
        };
        if kind == Kind::RewordedReissue {
            reword(&mut request);
        }
        self.give_up_plan();
        self.turn = self.call_silently(now, vec![request]);
    }

    /// Begins a long turn that is about nothing, if the model is free to speak.
    fn chat(&mut self, now: Duration) {
        if !matches!(self.turn, Turn::Idle) || self.user_is_speaking {
            return;
        }
        if self.waits_to_be_asked() {
            self.send(ServerMessage::TurnBegan);
        }
        self.turn = Turn::Planned {
            at: now,
            next: Plan::to_say(vec![Line::SmallTalk]),
            inputs: Vec::new(),
        };
    }

    /// Sends a call that the model does not wait for.
    fn call_out_of_turn(&mut self, now: Duration, call: Call) {
        self.note_a_call(now);
        self.send(ServerMessage::Call(call));
        if matches!(self.turn, Turn::Idle) {
            self.close_turn(now);
        }
    }

    fn close_turn(&mut self, now: Duration) {
        self.turn = Turn::Closing {
            at: now + self.dice.delay(Delay::CallTurnComplete),
            owes_generation_complete: true,
        };
    }

    fn cancel(&mut self, now: Duration) {
        let ids = self.memory.mind.pending_ids();
        if ids.is_empty() {
            return;
        }
        self.memory.mind.lose(&ids);
        self.calls.blocking.clear();
        self.send(ServerMessage::Cancellation(ids));
        if matches!(self.turn, Turn::Blocked) {
            self.close_turn(now);
        }
    }

    /// A `turnComplete` that ends no reply. A blocking call's response is still taken after it.
    fn complete_early(&mut self, now: Duration) {
        match self.turn {
            Turn::Blocked => self.turn = self.complete_turn(now),
            Turn::Idle | Turn::Planned { .. } => self.send(ServerMessage::TurnComplete {
                more: false,
                reason: None,
            }),
            Turn::Speaking { .. }
            | Turn::Calling { .. }
            | Turn::Playing { .. }
            | Turn::Closing { .. } => {}
        }
    }

    /// A sliver of audio. While a call is pending, nothing ends its turn until the reply does.
    fn stray(&mut self, now: Duration) {
        self.send(ServerMessage::Audio(Pcm::new(&[0; 240], MODEL_RATE)));
        if matches!(self.turn, Turn::Idle) && self.memory.mind.pending_ids().is_empty() {
            self.close_turn(now);
        }
    }
}
