//! What an agent that waits for calls makes of its line: a hang-up of its own, and the next call.

use std::time::Duration;

use tokio::time::timeout;

use super::cascade::DIALS_WITHIN;
use super::start::ANOTHER_CALL_WITHIN;
use super::trouble::Trouble;
use super::{External, Stage, has_work_in_flight};
use crate::agent::host::Expects;
use crate::agent::{Context, Effect, LineEvent, LineState};
use crate::conversation::failure::{Close, Failure};
use crate::timeline::Event;

const EXIT_SHOWS_WITHIN: Duration = Duration::from_millis(200);

impl External {
    pub(super) fn follow_the_line(&mut self, event: LineEvent, context: &mut Context) {
        match event {
            LineEvent::Answered if self.may_be_a_silent_cascade(context) => {
                self.connect_by = Some(context.now + DIALS_WITHIN)
            }
            LineEvent::Answered if self.stage == Stage::NeverSetUp => {
                self.connect_by = self.connect_by.max(Some(context.now + ANOTHER_CALL_WITHIN));
            }
            // It was set up first, and its time to connect must not run out in a later outage.
            LineEvent::Answered if self.stage == Stage::SetUp => self.connect_by = None,
            LineEvent::HungUp => self.on_own_hang_up(context),
            LineEvent::NextCallPlaced if self.connects_for_each_call => {
                self.disconnect(Some(Close::normal()), Stage::Closed, context);
                self.seat.expect(Expects::ForACall);
            }
            LineEvent::NextCallAnswered if !self.connects_for_each_call => took_it(context),
            LineEvent::Pong(took) => self.seat.on_pong(took),
            LineEvent::Answered | LineEvent::NextCallPlaced | LineEvent::NextCallAnswered => {}
        }
    }

    fn on_own_hang_up(&mut self, context: &mut Context) {
        context.log(Event::CallEnded);
        if self.stage == Stage::NeverSetUp {
            let turned_away = self.turned_away.clone();
            context.fail(Trouble::HungUpEarly(turned_away).into());
        } else if self.stage == Stage::Lost || has_work_in_flight(context) {
            context.fail(Trouble::DroppedTheCall.into());
        } else {
            self.has_hung_up = true;
            let failure = Trouble::DroppedTheCall.into();
            context.effects.push(Effect::Leave(failure));
        }
    }

    /// A process that dies closes its line before its exit is known.
    pub(super) async fn crash_behind_its_hang_up(&mut self) -> Option<Failure> {
        if !self.has_hung_up || self.has_exited {
            return None;
        }
        let exit = timeout(EXIT_SHOWS_WITHIN, self.seat.trouble()).await.ok()?;
        let status = exit.ok().filter(|status| !status.success())?;
        self.seat.blame_company("it ended");
        self.has_exited = true;
        Some(Trouble::Exited(status).into())
    }

    /// Takes note of a new connection to the model. Returns whether it is the next call's.
    pub(super) fn is_for_the_next_call(&mut self, context: &mut Context) -> bool {
        let has_rung = !matches!(context.line, LineState::Direct | LineState::Dialing);
        self.connects_for_each_call |= self.stage == Stage::NeverSetUp && has_rung;
        if !self.connects_for_each_call {
            self.seat.takes_one_call();
        }
        let is_next = context.line == LineState::CallingAgain;
        if is_next {
            self.seat.bear_out();
            took_it(context);
        }
        is_next
    }
}

fn took_it(context: &mut Context) {
    context.log(Event::NextCallTaken);
    context.effects.push(Effect::End);
}
