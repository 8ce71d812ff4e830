//! The model's own turns: planning one, speaking, and being interrupted.

use std::time::Duration;

use super::{Output, Realtime, Task};
use crate::conversation::{Feature, ServerMessage, Usage};
use crate::emulator::mind::meaning::{Act, Request};
use crate::emulator::mind::{Input, Line, Plan};
use crate::emulator::profile::Delay;
use crate::emulator::voice::Speech;
use crate::scenario::disturbance::Kind;

const AUDIO_TOKENS_A_SECOND: f64 = 25.0;

pub(super) enum Turn {
    Idle,
    /// It is decided on, in answer to these inputs, and has not begun.
    Planned {
        at: Duration,
        next: Plan,
        inputs: Vec<Input>,
    },
    Speaking {
        speech: Speech,
        /// The calls to make once the words are out.
        then_call: Vec<Request>,
    },
    /// The arguments of its calls are on their way.
    Calling {
        at: Duration,
        requests: Vec<Request>,
    },
    /// All is sent, and `turnComplete` waits for the audio to have played.
    Playing {
        until: Duration,
    },
    /// A blocking call waits for its response.
    Blocked,
    /// Only its end is left to send, and nothing can interrupt it.
    Closing {
        at: Duration,
        owes_generation_complete: bool,
    },
}

impl Turn {
    /// Whether input would interrupt it.
    pub(super) fn is_open(&self) -> bool {
        self.is_audible() || matches!(self, Self::Calling { .. } | Self::Blocked)
    }

    pub(super) fn is_audible(&self) -> bool {
        matches!(self, Self::Speaking { .. } | Self::Playing { .. })
    }
}

impl Realtime {
    pub(super) fn turn_deadline(&self) -> Option<Duration> {
        match &self.turn {
            Turn::Idle | Turn::Blocked => None,
            // A turn that input has already reached ends by being interrupted.
            Turn::Playing { .. } if self.agenda.has(&Task::Interrupt) => None,
            Turn::Playing { until } => Some(*until),
            Turn::Planned { at, .. } | Turn::Calling { at, .. } | Turn::Closing { at, .. } => {
                Some(*at)
            }
            Turn::Speaking { speech, .. } => speech.next_at(),
        }
    }

    /// Plans the next turn, if it was asked for, or else if anything waits and nobody is speaking.
    pub(super) fn plan_turn(&mut self, now: Duration) {
        let is_due = if self.waits_to_be_asked() {
            self.waiting.is_asked
        } else {
            !self.user_is_speaking && !self.waiting.inputs.is_empty()
        };
        if !is_due || !self.is_set_up || !matches!(self.turn, Turn::Idle) {
            return;
        }
        self.waiting.is_asked = false;
        if self.waits_to_be_asked() {
            self.send(ServerMessage::TurnBegan);
        }
        let mut inputs = std::mem::take(&mut self.waiting.resumed);
        inputs.append(&mut self.waiting.inputs);
        let (decision, stuck) = self.memory.mind.decide(
            &inputs,
            &self.setup.tools,
            self.rules,
            &self.standing,
            &mut self.dice,
        );
        if let Some(stuck) = stuck {
            self.out.push_back(Output::Warning(stuck.to_string()));
        }
        let at = match (decision.delay, self.last_turn_ended_at) {
            // The response had to wait for that turn.
            (Delay::ResponseReply, Some(ended_at)) if ended_at > self.waiting.prompted_at => {
                ended_at + self.dice.delay(Delay::WaitingReply)
            }
            (delay, _) => self.waiting.prompted_at + self.dice.delay(delay),
        };
        self.turn = Turn::Planned {
            at: at.max(now),
            next: decision.next,
            inputs,
        };
    }

    /// Gives up a turn that has not begun, so that the next covers what it would have. Returns
    /// whether there was one.
    pub(super) fn give_up_plan(&mut self) -> bool {
        let Turn::Planned { inputs, .. } = &mut self.turn else {
            return false;
        };
        self.waiting.inputs.splice(..0, inputs.drain(..));
        self.turn = Turn::Idle;
        true
    }

    pub(super) fn interrupt(&mut self, now: Duration) {
        self.agenda.remove(&Task::Interrupt);
        self.encore = None;
        self.drop_calls();
        if !self.calls.cancelled.is_empty() {
            let ids = std::mem::take(&mut self.calls.cancelled);
            self.send(ServerMessage::Cancellation(ids));
        }
        self.send(ServerMessage::Interrupted);
        self.calls.begun = None;
        if let Turn::Speaking { then_call, .. }
        | Turn::Calling {
            requests: then_call,
            ..
        } = &mut self.turn
        {
            let unmade = then_call
                .drain(..)
                .map(|request| Input::Spoken(Act::Request(request)));
            self.waiting.inputs.splice(..0, unmade);
        }
        self.remember_unanswered();
        let at = now + self.dice.delay(Delay::InterruptTurnComplete);
        self.turn = Turn::Closing {
            at,
            owes_generation_complete: false,
        };
    }

    pub(super) fn note_a_call(&mut self, now: Duration) {
        self.calls.last_at = Some(now);
        self.remember_unanswered();
    }

    /// A client takes an `interrupted` or a call to show that the lines before it have arrived.
    pub(super) fn remember_unanswered(&mut self) {
        let planned = match &self.turn {
            Turn::Planned { inputs, .. } => &inputs[..],
            _ => &[],
        };
        let is_the_users = |input: &&Input| matches!(input, Input::Typed(_) | Input::Spoken(_));
        let all = planned.iter().chain(&self.waiting.inputs);
        self.memory.unanswered = all.filter(is_the_users).cloned().collect();
    }

    /// Takes the turn's next step, which is due.
    pub(super) fn continue_turn(&mut self, now: Duration) {
        self.turn = match std::mem::replace(&mut self.turn, Turn::Idle) {
            Turn::Planned { next, inputs, .. } => self.begin(now, next, &inputs),
            Turn::Speaking { speech, then_call } => self.speak_on(now, speech, then_call),
            Turn::Calling { requests, .. } => self.make_calls(now, requests),
            Turn::Closing {
                owes_generation_complete: true,
                ..
            } => {
                self.send(ServerMessage::GenerationComplete);
                self.complete_turn(now)
            }
            Turn::Playing { .. } | Turn::Closing { .. } => self.complete_turn(now),
            waiting @ (Turn::Idle | Turn::Blocked) => waiting,
        };
    }

    fn begin(&mut self, now: Duration, mut plan: Plan, inputs: &[Input]) -> Turn {
        self.memory.unanswered.clear();
        // Asked for a turn with nothing new to answer, it says the same again. Assumed.
        if let Some(text) = self
            .last_telling
            .take()
            .filter(|_| inputs.is_empty() && matches!(plan.say[..], [Line::Acknowledge]))
        {
            plan.say = vec![Line::Scripted(text)];
        }
        if plan.say.is_empty() && self.memory.mind.speaks_first(&plan, &self.standing) {
            plan.say.push(Line::Filler);
        }
        if plan.say.is_empty() {
            return self.call_silently(now, plan.call);
        }
        self.send_withheld_transcript();
        if !plan.call.is_empty() && self.rules.has(Feature::StreamedCalls) {
            self.send(ServerMessage::Preamble);
        }
        let text = self
            .memory
            .mind
            .word(&plan.say, self.cut.take(), &mut self.dice);
        if plan.call.is_empty() && inputs.iter().any(Input::is_a_result) {
            self.encore = self
                .standing
                .has(Kind::ReplyTwice)
                .then(|| Line::Scripted(text.clone()));
            self.last_telling = Some(text.clone());
        }
        Turn::Speaking {
            speech: self.memory.voice.say(text, now, &mut self.dice),
            then_call: plan.call,
        }
    }

    pub(super) fn call_silently(&mut self, now: Duration, requests: Vec<Request>) -> Turn {
        if self.rules.has(Feature::StreamedCalls) && !requests.is_empty() {
            return self.begin_calls(now, requests);
        }
        self.make_calls(now, requests)
    }

    fn make_calls(&mut self, now: Duration, requests: Vec<Request>) -> Turn {
        self.call(now, requests);
        if !self.calls.blocking.is_empty() {
            return Turn::Blocked;
        }
        let at = now + self.dice.delay(Delay::CallTurnComplete);
        Turn::Closing {
            at,
            owes_generation_complete: true,
        }
    }

    fn speak_on(&mut self, now: Duration, mut speech: Speech, then_call: Vec<Request>) -> Turn {
        self.send_next_piece(&mut speech);
        if speech.next_at().is_some() {
            return Turn::Speaking { speech, then_call };
        }
        if !then_call.is_empty() && self.rules.has(Feature::StreamedCalls) {
            return self.begin_calls(now, then_call);
        } else if !then_call.is_empty() {
            self.call(now, then_call);
        }
        self.send(ServerMessage::GenerationComplete);
        if !self.calls.blocking.is_empty() {
            return Turn::Blocked;
        }
        if !self.rules.turn_waits_for_playback {
            return self.complete_turn(now);
        }
        let until = speech.playback.silent_from() + self.dice.delay(Delay::PlaybackTurnComplete);
        Turn::Playing { until }
    }

    fn send_next_piece(&mut self, speech: &mut Speech) {
        let Some(piece) = speech.next() else { return };
        self.turn_tokens += (piece.length.as_secs_f64() * AUDIO_TOKENS_A_SECOND) as u64;
        // The recorded server sends an empty frame ahead of most chunks.
        self.send_frame(Vec::new());
        let mut frame = vec![ServerMessage::Audio(piece.audio())];
        if self.setup.output_transcript
            && let Some(text) = piece.text
        {
            frame.push(ServerMessage::Transcript(text));
        }
        self.send_frame(frame);
    }

    pub(super) fn complete_turn(&mut self, now: Duration) -> Turn {
        let prompt = self.memory.tokens;
        let response = std::mem::take(&mut self.turn_tokens);
        self.memory.tokens += response;
        let usage = Usage {
            prompt,
            response,
            total: prompt + response,
            details: None,
        };
        self.send_frame(vec![
            ServerMessage::TurnComplete {
                more: false,
                reason: None,
            },
            ServerMessage::Usage(usage),
        ]);
        self.calls.blocking.clear();
        self.agenda.remove(&Task::CancelReply);
        self.last_turn_ended_at = Some(now);
        match self.encore.take() {
            Some(line) => Turn::Planned {
                at: now + self.dice.delay(Delay::WaitingReply),
                next: Plan::to_say(vec![line]),
                inputs: Vec::new(),
            },
            None => Turn::Idle,
        }
    }
}
