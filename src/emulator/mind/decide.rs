//! The model's next move: a call for a request, a call again for one that it lost, or a reply.

use std::collections::BTreeSet;

use super::inputs::{Input, Prompt, Stop, User};
use super::{Belief, Mind, State};
use crate::emulator::meaning::{Question, Request};
use crate::emulator::profile::{Delay, Dice, Odds};
use crate::language::time::times_in;

/// A sentence to say.
#[derive(Clone, Debug)]
pub(in crate::emulator) enum Line {
    /// In reply to a stop.
    AlreadyDone(Belief),
    Done(Belief),
    Underway(Belief),
    NotDone(Belief),
    NothingDone,
    Answer(Question),
    Acknowledge,
    Repeat,
    OfferUndo,
    AskAgain,
    Filler,
}

#[derive(Clone, Debug)]
pub(in crate::emulator) enum Move {
    Call(Vec<Request>),
    Say(Vec<Line>),
}

/// A move, and how long the model takes to make it.
pub(in crate::emulator) struct Decision {
    pub(in crate::emulator) next: Move,
    pub(in crate::emulator) delay: Delay,
}

impl Mind {
    /// The answer to all that is waiting.
    pub(in crate::emulator) fn decide(&mut self, inputs: &[Input], dice: &mut Dice) -> Decision {
        let prompt = Prompt::of(inputs);
        self.objected_early = prompt.stop == Stop::Last && !prompt.requests.is_empty();
        for belief in &mut self.beliefs {
            belief.objected |= prompt.has_stop();
        }
        if !prompt.requests.is_empty() {
            return self.take_requests(prompt, dice);
        }
        let may_be_quick = prompt.has_stop() && !prompt.is_typed() && !prompt.has_note;
        let is_quick = may_be_quick && dice.happens(Odds::QuickReply);
        let mut decision = match self.reissue(&prompt, dice) {
            Some(decision) => decision,
            None => Decision {
                delay: self.reply_delay(&prompt),
                next: Move::Say(self.reply(prompt)),
            },
        };
        if is_quick {
            decision.delay = Delay::QuickReply;
        }
        decision
    }

    /// Calls for what was asked. A stop that came ahead of the call only sometimes prevents it.
    fn take_requests(&mut self, prompt: Prompt, dice: &mut Dice) -> Decision {
        let was_stopped = prompt.stop == Stop::Last;
        let (delay, odds) = match (prompt.is_typed(), was_stopped) {
            (true, true) => (Delay::EarlyStop, Odds::TypedCallAfterStop),
            (true, false) => (Delay::TypedCall, Odds::TypedCallAfterStop),
            (false, _) => (Delay::SpokenCall, Odds::SpokenCallAfterStop),
        };
        if was_stopped && !dice.happens(odds) {
            self.deferred = None;
            return Decision {
                next: Move::Say(vec![Line::NothingDone]),
                delay,
            };
        }
        self.deferred = prompt.question;
        Decision {
            next: Move::Call(prompt.requests),
            delay,
        }
    }

    /// The call that the user's words have just made it lose.
    fn lost_to(&self, prompt: &Prompt) -> Option<&Belief> {
        self.latest()
            .filter(|belief| belief.state == State::Lost && prompt.user != User::Silent)
    }

    /// Sometimes makes a lost call again.
    fn reissue(&mut self, prompt: &Prompt, dice: &mut Dice) -> Option<Decision> {
        let lost = self.lost_to(prompt)?;
        let odds = match (prompt.has_stop(), prompt.is_typed()) {
            (true, true) => Odds::TypedReissue,
            (true, false) => Odds::SpokenReissue,
            (false, _) if lost.objected => return None,
            (false, _) => Odds::ReissueWithoutStop,
        };
        if !dice.happens(odds) {
            return None;
        }
        let mut request = lost.request.clone();
        if dice.happens(Odds::RewordedReissue) {
            reword(&mut request);
        }
        self.deferred = prompt.question;
        let delay = if prompt.is_typed() {
            Delay::TypedReissue
        } else {
            Delay::SpokenReissue
        };
        Some(Decision {
            next: Move::Call(vec![request]),
            delay,
        })
    }

    fn reply_delay(&self, prompt: &Prompt) -> Delay {
        match prompt.user {
            _ if prompt.has_note => Delay::NoteReply,
            User::Silent => Delay::ResponseReply,
            User::Typed => Delay::TypedReply,
            User::Spoke if self.lost_to(prompt).is_some() => Delay::DroppedReply,
            User::Spoke if prompt.question.is_some() && !prompt.has_stop() => Delay::QuestionReply,
            User::Spoke => Delay::SpokenReply,
        }
    }

    /// First how things stand, then the answer to any question, then what it was told to ask.
    fn reply(&mut self, mut prompt: Prompt) -> Vec<Line> {
        let mut topics: BTreeSet<usize> = prompt
            .news
            .iter()
            .filter_map(|key| self.position(key))
            .collect();
        if prompt.question.is_none() && !topics.is_empty() {
            prompt.question = self.deferred.take();
        }
        let asks_status = prompt.has_stop() || prompt.question == Some(Question::Status);
        let has_nothing_else = topics.is_empty() && !prompt.has_unheard_speech && !prompt.has_note;
        if asks_status || (has_nothing_else && self.latest().is_some_and(Belief::is_open)) {
            topics.extend(self.latest_position());
        }

        let mut lines: Vec<Line> = topics
            .iter()
            .map(|at| self.beliefs[*at].line(&prompt))
            .collect();
        if lines.is_empty() && asks_status {
            lines.push(Line::NothingDone);
        }
        match prompt.question {
            None | Some(Question::Status) => {}
            Some(question) => lines.push(Line::Answer(question)),
        }
        if prompt.has_unheard_speech {
            lines.push(Line::Repeat);
        } else if let Some(closing) = prompt.closing {
            lines.push(closing);
        }
        if lines.is_empty() {
            lines.push(Line::Acknowledge);
        }
        lines
    }
}

impl Belief {
    /// Whether the user still wants it, and the model has had no outcome.
    fn is_open(&self) -> bool {
        matches!(self.state, State::Pending | State::Lost) && !self.objected
    }

    fn line(&self, prompt: &Prompt) -> Line {
        let belief = self.clone();
        match self.state {
            State::Lost | State::NotDone => Line::NotDone(belief),
            State::Pending if prompt.has_stop() && !prompt.has_note => Line::AlreadyDone(belief),
            State::Done if self.objected => Line::AlreadyDone(belief),
            State::Done if prompt.has_note || prompt.question.is_some() => Line::Done(belief),
            // The study's prompt has the model say that it is booking, and it does so even now.
            State::Pending | State::Done => Line::Underway(belief),
        }
    }
}

/// "tomorrow 3pm" as "tomorrow at 3pm", as the recorded model sometimes has it the second time.
fn reword(request: &mut Request) {
    for value in request.args.values_mut() {
        if let Some((day, time)) = value.as_str().and_then(|text| text.rsplit_once(' '))
            && !day.ends_with(" at")
            && !times_in(time).is_empty()
        {
            *value = format!("{day} at {time}").into();
        }
    }
}
