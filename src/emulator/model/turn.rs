//! The model's own turns: planning one, speaking, calling, and being interrupted.

use std::time::Duration;

use super::{Model, Output, Task, Turn};
use crate::conversation::Behavior;
use crate::conversation::{Call, ServerMessage as Message, Usage};
use crate::emulator::meaning::{Act, Request};
use crate::emulator::mind::{Input, Line, Move};
use crate::emulator::profile::Delay;
use crate::emulator::speech::{self, Speech};
use crate::scenario::faults::Order;

const AUDIO_TOKENS_A_SECOND: f64 = 25.0;

impl Model {
    pub(super) fn is_open(&self) -> bool {
        matches!(
            self.turn,
            Turn::Speaking(..) | Turn::Playing { .. } | Turn::Blocked
        )
    }

    /// Gives up a reply that has not begun, so that the next covers what it would have.
    pub(super) fn rethink(&mut self) -> bool {
        let Turn::Thinking { inputs, .. } = &mut self.turn else {
            return false;
        };
        self.inputs.splice(..0, inputs.drain(..));
        self.turn = Turn::Idle;
        true
    }

    /// Input has reached an open turn. Its calls are dropped, and the documented server cancels all.
    pub(super) fn drop_calls(&mut self) {
        let mut ids = std::mem::take(&mut self.turn_calls);
        if self.dice.profile.cancels_calls {
            ids = self.mind.pending_ids();
            self.cancelled.extend(ids.clone());
        }
        self.mind.lose(&ids);
    }

    pub(super) fn interrupt(&mut self, now: Duration) {
        self.agenda
            .retain(|(_, task)| !matches!(task, Task::Interrupt));
        self.drop_calls();
        let cancelled = std::mem::take(&mut self.cancelled);
        if !cancelled.is_empty() {
            self.send(Message::Cancellation(cancelled));
        }
        self.send(Message::Interrupted);
        if let Turn::Speaking(_, unmade) = &mut self.turn {
            self.inputs.splice(
                ..0,
                unmade
                    .drain(..)
                    .map(|request| Input::Spoken(Act::Request(request))),
            );
        }
        self.turn = Turn::Closing {
            at: now + self.dice.delay(Delay::InterruptTurnComplete),
            generated: true,
        };
    }

    /// Plans the next turn, if anything waits for one and nobody is speaking.
    pub(super) fn consider(&mut self, now: Duration) {
        if !self.ready
            || self.user_speaking
            || self.inputs.is_empty()
            || !matches!(self.turn, Turn::Idle)
        {
            return;
        }
        let inputs = std::mem::take(&mut self.inputs);
        let (next, delay) = self.mind.decide(&inputs, &mut self.dice);
        let at = match delay {
            Delay::ResponseReply if self.freed_at > self.prompted_at => {
                self.freed_at + self.dice.delay(Delay::WaitingReply)
            }
            delay => self.prompted_at + self.dice.delay(delay),
        };
        self.turn = Turn::Thinking {
            at: at.max(now),
            next,
            inputs,
        };
    }

    pub(super) fn continue_turn(&mut self, now: Duration) {
        self.turn = match std::mem::replace(&mut self.turn, Turn::Idle) {
            Turn::Thinking {
                next: Move::Call(requests),
                ..
            } if self.faults.speak_first => self.speak(now, &[Line::Filler], requests),
            Turn::Thinking {
                next: Move::Call(requests),
                ..
            } => match self.call(now, requests) {
                true => Turn::Blocked,
                false => Turn::Closing {
                    at: now + self.dice.delay(Delay::CallTurnComplete),
                    generated: false,
                },
            },
            Turn::Thinking {
                next: Move::Say(lines),
                ..
            } => self.speak(now, &lines, Vec::new()),
            Turn::Speaking(speech, requests) => self.speak_on(now, speech, requests),
            ended @ (Turn::Playing { .. } | Turn::Closing { .. }) => {
                if matches!(
                    ended,
                    Turn::Closing {
                        generated: false,
                        ..
                    }
                ) {
                    self.send(Message::GenerationComplete);
                }
                let (prompt, response) = (self.mind.tokens, std::mem::take(&mut self.produced));
                self.mind.tokens += response;
                let usage = Usage {
                    prompt,
                    response,
                    total: prompt + response,
                    details: None,
                };
                self.out.push_back(Output::Frame(vec![
                    Message::TurnComplete { more: false },
                    Message::Usage(usage),
                ]));
                self.turn_calls.clear();
                self.freed_at = now;
                Turn::Idle
            }
            waiting @ (Turn::Idle | Turn::Blocked) => waiting,
        };
    }

    fn speak(&mut self, now: Duration, lines: &[Line], then: Vec<Request>) -> Turn {
        self.withheld
            .take()
            .into_iter()
            .for_each(|transcript| self.send(transcript));
        let text = speech::compose(
            lines,
            self.cut.take(),
            self.mind.has_several(),
            &self.book,
            &mut self.dice,
        );
        Turn::Speaking(Speech::new(text, now, &mut self.dice), then)
    }

    fn speak_on(&mut self, now: Duration, mut speech: Speech, then: Vec<Request>) -> Turn {
        if let Some(piece) = speech.next() {
            self.produced += (piece.audio.as_secs_f64() * AUDIO_TOKENS_A_SECOND) as u64;
            self.out.push_back(Output::Frame(Vec::new()));
            let transcript = piece
                .text
                .filter(|_| self.setup.output_transcript)
                .map(Message::Transcript);
            let audio = Message::Audio(speech::hum(speech.sent_audio() - piece.audio, piece.audio));
            self.out.push_back(Output::Frame(
                [audio].into_iter().chain(transcript).collect(),
            ));
        }
        if speech.next_at().is_some() {
            return Turn::Speaking(speech, then);
        }
        let blocks = !then.is_empty() && self.call(now, then);
        self.send(Message::GenerationComplete);
        if blocks {
            Turn::Blocked
        } else {
            Turn::Playing {
                until: speech.ends_at + self.dice.delay(Delay::PlaybackTurnComplete),
            }
        }
    }

    /// Makes the calls, and returns whether the turn must wait for them.
    fn call(&mut self, now: Duration, requests: Vec<Request>) -> bool {
        let first = self.mind.calls_made == 0;
        let blocks = requests.iter().any(|request| {
            self.setup
                .tools
                .iter()
                .any(|tool| tool.name == request.tool && tool.behavior == Behavior::Blocking)
        });
        let mut frames: Vec<Vec<Message>> = Vec::new();
        for request in requests {
            let id = format!(
                "{}_{}{}",
                if blocks { "fc" } else { "call" },
                self.mind.calls_made + 1,
                100_000 + self.dice.chance.below(900_000)
            );
            self.mind.called(&id, &request);
            self.turn_calls.push(id.clone());
            self.produced += 15;
            let call = Call {
                id,
                name: request.tool,
                args: request.args,
            };
            frames.extend(
                self.faults
                    .repeat_call_id
                    .then(|| vec![Message::CallPart(call.clone())]),
            );
            frames.push(vec![Message::Call(call)]);
        }
        if self.faults.calls_in_one_frame {
            frames = vec![frames.concat()];
        }
        if let Some(transcript) = self.withheld.take() {
            frames.insert(
                if self.faults.transcript_with_call == Some(Order::CallFirst) {
                    frames.len()
                } else {
                    0
                },
                vec![transcript],
            );
        }
        self.out.extend(frames.into_iter().map(Output::Frame));
        if first && self.faults.cancel_and_reissue {
            self.after(now, Delay::Fault, Task::Recall(self.turn_calls.clone()));
        }
        if let Some(outage) = self.faults.outage.filter(|_| first) {
            self.after(now, Delay::Fault, Task::Outage(outage));
        }
        blocks
    }
}
