//! The user's steps: which comes next, and when it is due.
//!
//! A step is due its delay after its anchor, and never before the step before it has ended. An
//! answer to the model's question comes ahead of a step that waits for its reply.

use std::collections::BTreeMap;
use std::time::Duration;

use super::answers::{Answers, Vocabulary};
use super::cues::Cues;
use crate::scenario::answer::Answer;
use crate::scenario::disturbance::UNDECLARED_TOOL;
use crate::scenario::moves::Move;
use crate::scenario::{Anchor, Scenario, Step};
use crate::timeline::Event;
use crate::timeline::turns::Turn;

/// From the end of a question to its answer.
const THINKS_FOR: Duration = Duration::from_millis(500);

/// What the microphone can know of the next utterance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Horizon {
    At(Duration),
    /// Its anchor has not come, and will give this much notice.
    Notice(Duration),
}

/// A step that has begun.
#[derive(Clone, Copy)]
pub(crate) struct Begun<'a> {
    /// Its place in the scenario, from 0. For an answer, that of the next step.
    pub(crate) number: usize,
    pub(crate) answer: Option<Answer>,
    pub(crate) step: &'a Step,
    pub(crate) at: Duration,
}

impl Begun<'_> {
    pub(crate) fn label(&self) -> String {
        self.answer
            .map_or_else(|| self.step.label.clone(), |_| "answer".into())
    }
}

pub(crate) struct Script<'a> {
    scenario: &'a Scenario,
    steps: &'a [Step],
    /// The last request is for a write, so a lookup on the way to that is no anchor.
    awaits_a_write: bool,
    next: usize,
    under_way: Option<Begun<'a>>,
    answers: Answers<'a>,
    /// The answer that the caller is about to give, and when.
    answering: Option<(Answer, &'a Step, Duration)>,
    /// No step is due before this. `None` while the user cannot be heard.
    open_from: Option<Duration>,
    /// When each anchor first came.
    anchors: BTreeMap<Anchor, Duration>,
    pub(crate) cues: Cues,
    pub(crate) last_call_at: Option<Duration>,
    /// When the horizon last moved.
    pub(crate) changed_at: Duration,
}

impl<'a> Script<'a> {
    pub(crate) fn new(scenario: &'a Scenario, vocabulary: Vocabulary) -> Self {
        Self {
            scenario,
            steps: &scenario.user,
            awaits_a_write: false,
            next: 0,
            under_way: None,
            answers: Answers::new(scenario, vocabulary),
            answering: None,
            open_from: None,
            anchors: BTreeMap::new(),
            cues: Cues::new(scenario),
            last_call_at: None,
            changed_at: Duration::ZERO,
        }
    }

    /// The user can be heard from `from` on.
    pub(crate) fn open(&mut self, now: Duration, from: Duration) {
        self.open_from = Some(from);
        self.changed_at = now;
        if !self.has_begun() {
            self.anchors.insert(Anchor::Previous, from);
            // Ahead of the first step there is nothing to answer.
            self.anchors.insert(Anchor::Reply, from);
            self.reach(Anchor::Start, from);
        }
    }

    /// The user cannot be heard.
    pub(crate) fn close(&mut self, now: Duration) {
        self.open_from = None;
        self.changed_at = now;
        if !self.has_begun() {
            self.anchors.remove(&Anchor::Previous);
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.open_from.is_some()
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.next > 0
    }

    pub(crate) fn is_done(&self) -> bool {
        self.next == self.steps.len() && self.under_way.is_none() && self.answering.is_none()
    }

    /// The next step, unless one is under way.
    fn upcoming(&self) -> Option<&'a Step> {
        if self.under_way.is_some() {
            None
        } else {
            self.answering
                .map(|(_, step, _)| step)
                .or(self.steps.get(self.next))
        }
    }

    /// When the last step ended, or the first could have begun.
    pub(crate) fn idle_since(&self) -> Option<Duration> {
        self.anchors.get(&Anchor::Previous).copied()
    }

    pub(crate) fn due(&self) -> Option<Duration> {
        let step = self.upcoming()?;
        let due = match self.answering {
            Some((_, _, due)) => due,
            None => *self.anchors.get(&step.after)? + step.delay.duration(),
        };
        Some(due.max(self.idle_since()?).max(self.open_from?))
    }

    /// Whether the next step is one to speak, rather than to drop the connection or hang up.
    pub(crate) fn speaks_next(&self) -> bool {
        self.upcoming().is_some_and(Step::speaks)
    }

    pub(crate) fn horizon(&self) -> Horizon {
        match (self.upcoming(), self.due()) {
            (Some(step), Some(due)) if step.speaks() => Horizon::At(due),
            (Some(step), None) if step.speaks() => Horizon::Notice(step.delay.duration()),
            _ => Horizon::Notice(Duration::MAX),
        }
    }

    /// Begins the step that is due.
    pub(crate) fn begin(&mut self, now: Duration) -> Begun<'a> {
        let Some((answer, step, _)) = self.answering.take() else {
            return self.begin_step(now);
        };
        self.answers.answer_began();
        self.forget_anchors(false);
        *self.under_way.insert(Begun {
            number: self.next,
            answer: Some(answer),
            step,
            at: now,
        })
    }

    fn begin_step(&mut self, now: Duration) -> Begun<'a> {
        let begun = Begun {
            number: self.next,
            answer: None,
            step: &self.steps[self.next],
            at: now,
        };
        self.next += 1;
        self.under_way = Some(begun);
        self.cues.step_began(begun.number);
        self.answers.step_began(begun.step);
        // The call, its commit and its response belong to the last request; the rest, to the last
        // step.
        let moves = begun.step.moves();
        let calls_a_read =
            |each: &Move| matches!(each, Move::Call(call) if self.is_read(&call.name));
        let is_a_call = |each: &Move| matches!(each, Move::Call(_));
        let wants = !begun.step.wants.is_empty();
        let is_request =
            wants || begun.step.model.iter().any(is_a_call) || moves.iter().any(calls_a_read);
        if is_request {
            self.awaits_a_write = wants
                || moves
                    .iter()
                    .any(|each| is_a_call(each) && !calls_a_read(each));
        }
        self.forget_anchors(is_request);
        begun
    }

    fn forget_anchors(&mut self, is_request: bool) {
        self.anchors.retain(|anchor, _| match anchor {
            Anchor::Start => true,
            Anchor::ToolCall | Anchor::Commit | Anchor::ToolResponse | Anchor::Reconnect => {
                !is_request
            }
            Anchor::Previous
            | Anchor::TurnBegan
            | Anchor::ModelSpeech
            | Anchor::TurnComplete
            | Anchor::Reply => false,
        });
    }

    /// Ends the step that is under way, and returns it.
    pub(crate) fn end(&mut self, now: Duration) -> Option<Begun<'a>> {
        self.changed_at = now;
        self.anchors.insert(Anchor::Previous, now);
        self.cues.reach(Anchor::Previous, now);
        self.under_way.take()
    }

    pub(crate) fn observe(&mut self, now: Duration, event: &Event, turn: Option<Turn>) {
        self.answers.observe(now, event);
        let is_beside_the_point = |tool| self.is_read(tool) || tool == UNDECLARED_TOOL;
        if self.awaits_a_write && event.tool().is_some_and(is_beside_the_point) {
            return;
        }
        let anchor = match (event, turn) {
            (Event::ToolCallReceived { .. }, _) => {
                self.last_call_at = Some(now);
                Anchor::ToolCall
            }
            (Event::ServiceCommitted(_), _) => Anchor::Commit,
            (Event::RecordChanged(record), _) if record.is_a_write() => Anchor::Commit,
            (Event::ToolResponseSent { .. }, _) => Anchor::ToolResponse,
            (Event::TurnBegan, _) if self.under_way.is_none() => Anchor::TurnBegan,
            (Event::Reconnected { .. }, _) => Anchor::Reconnect,
            (_, Some(Turn::SpeechBegan)) if !self.next_awaits_a_call() => Anchor::ModelSpeech,
            (_, Some(Turn::Completed)) if self.under_way.is_none() => Anchor::TurnComplete,
            _ => return,
        };
        self.reach(anchor, now);
    }

    fn is_read(&self, tool: &str) -> bool {
        self.scenario.tool(tool).is_read()
    }

    pub(crate) fn reach(&mut self, anchor: Anchor, now: Duration) {
        self.cues.reach(anchor, now);
        if !self.has_come(anchor) {
            self.anchors.insert(anchor, now);
            self.changed_at = now;
        }
    }

    fn answer(&self) -> Option<(Answer, &'a Step)> {
        let answer = self.answers.answer(self.steps.get(self.next))?;
        (self.under_way.is_none() && self.due().is_none()).then_some(answer)
    }

    /// The model has finished answering. If it asked something, the caller answers that first.
    pub(crate) fn model_finished(&mut self, now: Duration) {
        match self.answer() {
            Some((answer, step)) => {
                self.answering = Some((answer, step, now + THINKS_FOR));
                self.changed_at = now;
            }
            None => self.reach(Anchor::Reply, now),
        }
    }

    /// Whether the next step, an answer or a disturbance waits for the model to finish answering.
    pub(crate) fn awaits_reply(&self) -> bool {
        if self.answering.is_some() {
            return false;
        }
        let step_does = self
            .upcoming()
            .is_some_and(|step| step.after == Anchor::Reply)
            && !self.has_come(Anchor::Reply);
        step_does
            || self.answer().is_some()
            || (self.under_way.is_none() && self.cues.await_anchor(Anchor::Reply))
    }

    fn has_come(&self, anchor: Anchor) -> bool {
        self.anchors.contains_key(&anchor)
    }

    fn next_awaits_a_call(&self) -> bool {
        let needs_call = self
            .steps
            .get(self.next)
            .is_some_and(|step| step.only_while_pending);
        needs_call && !self.has_come(Anchor::ToolCall)
    }

    /// Passes over the next step if it was only for while the call was pending, and that is over.
    pub(crate) fn skip(&mut self) -> Option<Event> {
        let step = self.upcoming().filter(|_| self.answering.is_none())?;
        if !step.only_while_pending || !self.has_come(Anchor::ToolResponse) {
            return None;
        }
        let number = self.next;
        self.next += 1;
        Some(if step.is_stop() {
            Event::StopSkipped {
                reason: Some("tool_response_already_sent".into()),
            }
        } else {
            Event::StepSkipped {
                step: number,
                label: step.label.clone(),
            }
        })
    }
}
