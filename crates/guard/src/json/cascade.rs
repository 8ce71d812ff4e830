//! What is particular to a cascade: a call knows only the words that were in its request, and an
//! outcome is told only if the framework asks its model again.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::Value;

use super::Ticket;
use crate::history::Made;
use crate::remember;

const MOST_REMEMBERED: usize = 256;
const MOST_REMINDERS: u8 = 3;
/// How long the framework has to ask by itself, from an outcome, a failure or the model's last word.
const ASKS_WITHIN: Duration = Duration::from_millis(1500);
/// And from the user's last word, since a turn detector may wait for 3 s.
const TURN_ENDS_WITHIN: Duration = Duration::from_millis(3800);

/// An outcome that the user has yet to hear of.
struct Untold {
    note: String,
    /// When a request that had it was made.
    asked_at: Option<Duration>,
    /// The user or a failure has got in the way, so that the framework may never ask.
    is_at_risk: bool,
}

#[derive(Default)]
pub(super) struct Cascade {
    requests: VecDeque<(u64, Made)>,
    /// Each of the model's calls, by its id, and its request.
    requested: VecDeque<(String, Made)>,
    /// Those that wait for their outcome: what each asks for, and whether the user has spoken since.
    open: VecDeque<(Ticket, String, bool)>,
    untold: Vec<Untold>,
    reminders: u8,
    user_speaks: bool,
    model_speaks: bool,
    remind_at: Duration,
}

impl Cascade {
    pub(super) fn on_request(&mut self, number: u64, made: Made) {
        remember(&mut self.requests, (number, made), MOST_REMEMBERED);
        for outcome in &mut self.untold {
            outcome.asked_at = Some(made.at);
        }
    }

    pub(super) fn on_requested(&mut self, number: u64, id: String) {
        if let Some(&(_, made)) = self.requests.iter().rfind(|(own, _)| *own == number) {
            remember(&mut self.requested, (id, made), MOST_REMEMBERED);
        }
    }

    /// The call `id` has reached its tool. Returns `made`, less the words that its request lacked.
    pub(super) fn on_call(
        &mut self,
        call: Ticket,
        id: Option<&str>,
        subject: String,
        made: Made,
    ) -> Made {
        let request = self
            .requested
            .iter()
            .rfind(|(own, _)| Some(own.as_str()) == id);
        let request = request.map_or(made, |(_, request)| *request);
        remember(
            &mut self.open,
            (
                call,
                subject,
                self.user_speaks || made.after > request.after,
            ),
            MOST_REMEMBERED,
        );
        Made {
            at: made.at,
            ..request
        }
    }

    pub(super) fn on_answer(&mut self, now: Duration, call: Ticket, response: &Value) {
        let at = self.open.iter().position(|(own, ..)| *own == call);
        if let Some((_, subject, is_at_risk)) = at.and_then(|at| self.open.remove(at))
            && self.untold.len() < MOST_REMEMBERED
        {
            let note = format!("[Status note] The result of \"{subject}\" is {response}");
            self.untold.push(Untold {
                note,
                asked_at: None,
                is_at_risk,
            });
            self.reminders = 0;
            self.wait(now, ASKS_WITHIN);
        }
    }

    pub(super) fn on_users_voice(&mut self, now: Duration, speaks: bool) {
        self.user_speaks = speaks;
        self.wait(now, TURN_ENDS_WITHIN);
        self.open
            .iter_mut()
            .for_each(|(.., is_at_risk)| *is_at_risk = true);
        if speaks {
            // That drops the reply that was on its way.
            self.on_failure(now);
        }
    }

    pub(super) fn on_models_voice(&mut self, now: Duration, speaks: bool) {
        self.model_speaks = speaks;
        self.wait(now, ASKS_WITHIN);
        // A reply may follow on from the one before, with no silence between.
        let least = if speaks { Duration::ZERO } else { ASKS_WITHIN };
        self.untold
            .retain(|it| it.asked_at.is_none_or(|at| now < at.saturating_add(least)));
    }

    pub(super) fn on_failure(&mut self, now: Duration) {
        self.wait(now, ASKS_WITHIN);
        for outcome in &mut self.untold {
            (outcome.asked_at, outcome.is_at_risk) = (None, true);
        }
    }

    fn wait(&mut self, now: Duration, time: Duration) {
        self.remind_at = self.remind_at.max(now.saturating_add(time));
    }

    fn forgotten(&self) -> impl Iterator<Item = &Untold> {
        self.untold
            .iter()
            .filter(|it| it.is_at_risk && it.asked_at.is_none())
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        let is_free = !self.user_speaks && !self.model_speaks && self.reminders < MOST_REMINDERS;
        (is_free && self.forgotten().next().is_some()).then_some(self.remind_at)
    }

    /// The note that has the model tell what it has not, if one is due.
    pub(super) fn reminder(&mut self, now: Duration) -> Option<String> {
        self.deadline().filter(|due| *due <= now)?;
        self.reminders += 1;
        self.wait(now, TURN_ENDS_WITHIN);
        let notes = Vec::from_iter(self.forgotten().map(|it| it.note.as_str()));
        Some(notes.join("\n") + "\nTell the user the outcome.")
    }
}
