//! The course of a call to an agent that waits for one: its answer, its end, and after the caller
//! has hung up, a next call that shows whether the agent lives.

use std::time::Duration;

use super::caller::{Caller, News};
use super::trouble::Trouble;
use super::{External, Stage, has_work_in_flight};
use crate::app::{Context, Effect};
use crate::conversation::failure::Close;
use crate::timeline::Event;

const NEXT_CALL_WITHIN: Duration = Duration::from_secs(10);
/// How often the next call looks whether the jobs of the first have ended.
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub(super) struct Call {
    pub(super) caller: Caller,
    phase: Phase,
    /// The agent opens a connection to the model for each call, and not one as it starts.
    connects_for_each: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    First,
    Left { next_at: Duration },
    Next { by: Duration },
    Over,
}

impl Call {
    pub(super) fn new(caller: Caller) -> Self {
        Self {
            caller,
            phase: Phase::First,
            connects_for_each: false,
        }
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        match self.phase {
            Phase::Left { next_at: at } | Phase::Next { by: at } => Some(at),
            Phase::First | Phase::Over => None,
        }
    }

    pub(super) fn leave(&mut self, context: &Context) {
        self.caller.hang_up();
        let next_at = context.now + context.scenario.linger.duration();
        self.phase = Phase::Left { next_at };
    }

    /// Whether the agent has yet to show that it outlives the caller's leaving.
    pub(super) fn was_left(&self) -> bool {
        self.deadline().is_some()
    }

    pub(super) fn end(&mut self) {
        self.caller.hang_up();
        self.phase = Phase::Over;
    }
}

impl External {
    pub(super) fn on_news(&mut self, news: News, context: &mut Context) {
        let Some(call) = &mut self.call else { return };
        match (call.phase, news) {
            (Phase::First, News::Answered) => context.log(Event::CallAnswered),
            (Phase::First, News::Audio(samples, rate)) => {
                context.effects.push(Effect::Play(samples, rate));
            }
            (Phase::First, News::Cleared) => context.log(Event::CallCleared),
            (Phase::First, News::NotAnswered(why)) => context.fail(Trouble::NoAnswer(why).into()),
            (Phase::First, News::Garbled(why)) => context.fail(Trouble::Garbled(why).into()),
            (Phase::First, News::HungUp) => self.on_agents_hang_up(context),
            (Phase::Next { .. }, News::Answered) if !call.connects_for_each => took_it(context),
            (Phase::Next { .. }, News::NotAnswered(why)) => {
                context.fail(Trouble::NoNextCall(why.to_string()).into());
            }
            (Phase::Next { .. }, News::HungUp) => {
                context.fail(Trouble::NoNextCall("hung up on it".into()).into());
            }
            _ => {}
        }
    }

    fn on_agents_hang_up(&mut self, context: &mut Context) {
        if self.stage == Stage::NeverSetUp {
            let turned_away = self.turned_away.clone();
            context.fail(Trouble::HungUpEarly(turned_away).into());
        } else if self.stage == Stage::Lost || has_work_in_flight(context) {
            context.fail(Trouble::DroppedTheCall.into());
        } else {
            let failure = Trouble::DroppedTheCall.into();
            context.effects.push(Effect::Leave(failure));
        }
    }

    /// Takes note of a new connection to the model. Returns whether it is the next call's.
    pub(super) fn is_for_the_next_call(&mut self, context: &mut Context) -> bool {
        let Some(call) = &mut self.call else {
            return false;
        };
        call.connects_for_each |= self.stage == Stage::NeverSetUp && call.caller.has_rung();
        let is_next = matches!(call.phase, Phase::Next { .. });
        if is_next {
            took_it(context);
        }
        is_next
    }

    pub(super) fn go_on_with_the_call(&mut self, context: &mut Context) {
        let is_at_work = context.backend.is_working() || self.watch.is_busy();
        let may_yet_work = self.busy_until.is_some();
        let Some(call) = &mut self.call else { return };
        match call.phase {
            _ if call.deadline().is_none_or(|at| at > context.now) => {}
            Phase::Left { .. } if is_at_work || may_yet_work => {
                let next_at = context.now + LOOK_EVERY;
                call.phase = Phase::Left { next_at };
            }
            Phase::Left { .. } => {
                let by = context.now + NEXT_CALL_WITHIN;
                call.phase = Phase::Next { by };
                call.caller.call_again();
                if call.connects_for_each {
                    self.disconnect(Some(Close::normal()), Stage::Closed, context);
                }
            }
            _ => {
                let seconds = NEXT_CALL_WITHIN.as_secs();
                let why = format!("was not ready to talk within {seconds} s");
                context.fail(Trouble::NoNextCall(why).into());
            }
        }
    }
}

fn took_it(context: &mut Context) {
    context.log(Event::NextCallTaken);
    context.effects.push(Effect::End);
}
