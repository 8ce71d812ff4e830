//! The user's steps: which comes next, and when it is due.

use std::time::Duration;

use crate::scenario::{Anchor, Step};
use crate::timeline::Event;
use crate::timeline::turns::Turn;

/// What the microphone can know of the next utterance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Horizon {
    At(Duration),
    /// Its anchor has not come, and will give this much notice.
    Notice(Duration),
}

pub(super) struct Script<'a> {
    steps: &'a [Step],
    next: usize,
    /// A step is being spoken.
    speaking: bool,
    /// No step is due before this. `None` while the user cannot be heard.
    open_from: Option<Duration>,
    /// When each anchor first came, by its number.
    anchors: [Option<Duration>; Anchor::ALL.len()],
    last_call: Option<Duration>,
    /// When the horizon last moved.
    pub(super) changed_at: Duration,
}

impl<'a> Script<'a> {
    pub(super) fn new(steps: &'a [Step]) -> Self {
        Self {
            steps,
            next: 0,
            speaking: false,
            open_from: None,
            anchors: Default::default(),
            last_call: None,
            changed_at: Duration::ZERO,
        }
    }

    /// The user can be heard from `from` on, or not at all.
    pub(super) fn open(&mut self, now: Duration, from: Option<Duration>) {
        (self.open_from, self.changed_at) = (from, now);
        if !self.has_begun() {
            self.anchors[Anchor::Previous as usize] = from;
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.open_from.is_some()
    }

    pub(super) fn has_begun(&self) -> bool {
        self.next > 0
    }

    pub(super) fn is_done(&self) -> bool {
        self.next == self.steps.len() && !self.speaking
    }

    pub(super) fn last_call(&self) -> Option<Duration> {
        self.last_call
    }

    fn step(&self) -> Option<&'a Step> {
        self.steps.get(self.next).filter(|_| !self.speaking)
    }

    /// When the last step ended, or the first could have begun.
    pub(super) fn idle_since(&self) -> Option<Duration> {
        self.anchors[Anchor::Previous as usize].filter(|_| !self.speaking)
    }

    pub(super) fn due(&self) -> Option<Duration> {
        let step = self.step()?;
        let due = self.anchors[step.after as usize]? + step.delay.duration();
        Some(due.max(self.idle_since()?).max(self.open_from?))
    }

    /// Whether the next step is one to speak, rather than to drop the connection.
    pub(super) fn speaks_next(&self) -> bool {
        self.step().is_some_and(|step| !step.disconnect)
    }

    pub(super) fn horizon(&self) -> Horizon {
        let notice = self
            .step()
            .filter(|_| self.speaks_next())
            .map_or(Duration::MAX, |step| step.delay.duration());
        self.due()
            .filter(|_| self.speaks_next())
            .map_or(Horizon::Notice(notice), Horizon::At)
    }

    /// Begins the step that is due, and returns it with its number.
    pub(super) fn begin(&mut self) -> (usize, &'a Step) {
        let (number, step) = (self.next, &self.steps[self.next]);
        (self.next, self.speaking) = (number + 1, true);
        // The call, its commit and its response belong to the last request; the rest, to the last step.
        let asks = !step.wants.is_empty();
        for &anchor in Anchor::ALL {
            let of_request = matches!(
                anchor,
                Anchor::ToolCall | Anchor::Commit | Anchor::ToolResponse
            );
            self.anchors[anchor as usize].take_if(|_| asks || !of_request);
        }
        (number, step)
    }

    pub(super) fn end(&mut self, now: Duration) {
        (self.speaking, self.changed_at) = (false, now);
        self.anchors[Anchor::Previous as usize] = Some(now);
    }

    pub(super) fn observe(&mut self, now: Duration, event: &Event, turn: Option<&Turn>) {
        let needs_call = self
            .steps
            .get(self.next)
            .is_some_and(|step| step.only_while_pending);
        let anchor = match (event, turn) {
            (Event::ToolCallReceived { .. }, _) => {
                self.last_call = Some(now);
                Anchor::ToolCall
            }
            (Event::ServiceCommitted(_), _) => Anchor::Commit,
            (Event::ToolResponseSent { .. }, _) => Anchor::ToolResponse,
            (_, Some(Turn::SpeechBegan))
                if !needs_call || self.anchors[Anchor::ToolCall as usize].is_some() =>
            {
                Anchor::ModelSpeech
            }
            (_, Some(Turn::Completed)) if !self.speaking => Anchor::TurnComplete,
            _ => return,
        };
        if self.anchors[anchor as usize].is_none() {
            (self.anchors[anchor as usize], self.changed_at) = (Some(now), now);
        }
    }

    /// Passes over the next step if it was only for while the call was pending, and that is over.
    pub(super) fn skip(&mut self) -> Option<Event> {
        let answered = self.anchors[Anchor::ToolResponse as usize].is_some();
        let step = self
            .step()
            .filter(|step| step.only_while_pending && answered)?;
        self.next += 1;
        Some(match step.is_stop() {
            true => Event::StopSkipped {
                reason: Some("tool_response_already_sent".into()),
            },
            false => Event::StepSkipped {
                step: self.next - 1,
                label: step.label.clone(),
            },
        })
    }
}
