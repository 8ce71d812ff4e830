//! The caller's answers to the model's questions, as the scenario's wants imply.
//!
//! Asked whether to go ahead, they say yes while something that they want is not done, and no if they
//! have withdrawn it. Where a bare yes could be taken for the wrong request, or would not be understood,
//! they say their request again. So they do to any other question, if that request drew no call.

use std::collections::HashMap;
use std::time::Duration;

use crate::audio::playback::{Control, Playback};
use crate::audio::{self, MODEL_RATE};
use crate::language::Likeness;
use crate::language::asking::{Directive, Question};
use crate::language::key::{Args, Key};
use crate::language::words::{WordSlice, words};
use crate::scenario::answer::{Answer, NO, YES};
use crate::scenario::moves::Move;
use crate::scenario::{Anchor, Scenario, Step};
use crate::text::among;
use crate::timeline::{Event, Job};

/// A caller who is asked more often than this gives up.
const MOST_ANSWERS: usize = 3;
const LONGEST_REPLY: usize = 4096;

/// What the caller can say besides the scenario's lines.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Vocabulary {
    Any,
    /// A real model understands only real speech, and a yes or a no has no clip.
    OwnLines,
}

/// Something that is wanted, and not yet done.
struct Want<'a> {
    step: &'a Step,
    key: Key,
    was_called: bool,
}

pub(super) struct Answers<'a> {
    scenario: &'a Scenario,
    vocabulary: Vocabulary,
    wants: Vec<Want<'a>>,
    has_withdrawn: bool,
    /// By the ids of calls and of jobs.
    keys: HashMap<String, Key>,
    speaker: Playback,
    /// The words of the turn under way.
    reply: String,
    /// The app has told the model to ask. Where its turns have no transcript, that shows the question.
    is_told_to_ask: bool,
    /// Each with how much audio had come by its end.
    questions: Vec<(Question, Duration)>,
    given: usize,
}

impl<'a> Answers<'a> {
    pub(super) fn new(scenario: &'a Scenario, vocabulary: Vocabulary) -> Self {
        Self {
            scenario,
            vocabulary,
            wants: Vec::new(),
            has_withdrawn: false,
            keys: HashMap::new(),
            speaker: Playback::default(),
            reply: String::new(),
            is_told_to_ask: false,
            questions: Vec::new(),
            given: 0,
        }
    }

    pub(super) fn step_began(&mut self, step: &'a Step) {
        // A question whether to go ahead stays open, though the caller first says something else.
        self.questions
            .retain(|(question, _)| *question != Question::Other);
        self.has_withdrawn |= step.is_stop() || !step.withdraws.is_empty();
        if step.is_stop() {
            self.wants.clear();
        }
        let tool = step.tool.as_deref().unwrap_or_default();
        for args in &step.withdraws {
            self.settle(&self.key(tool, args));
        }
        for args in &step.wants {
            let key = self.key(tool, args);
            self.wants.push(Want {
                step,
                key,
                was_called: false,
            });
        }
    }

    pub(super) fn answer_began(&mut self) {
        self.questions.clear();
        self.given += 1;
    }

    pub(super) fn observe(&mut self, now: Duration, event: &Event) {
        match event {
            Event::ToolCallReceived {
                call_id,
                name,
                args,
                ..
            } if !self.wants.is_empty() => {
                let key = self.key(name, args);
                for want in &mut self.wants {
                    want.was_called |= want.key.likeness(&key) != Likeness::Different;
                }
                self.keys.insert(call_id.clone(), key);
            }
            Event::ServiceJobStarted(job) => {
                self.keys.extend(job.job_id.clone().zip(self.key_of(job)))
            }
            Event::ServiceCommitted(job) => {
                if let Some(key) = self.key_of(job) {
                    self.settle(&key);
                }
            }
            Event::RecordChanged(record) if record.is_a_write() => {
                let words = words(&record.holds.join(" "));
                let is_met = |want: &Want| {
                    want.was_called && (words.is_empty() || want.key.is_mentioned_in(&words))
                };
                if let Some(at) = self.wants.iter().position(is_met) {
                    self.wants.remove(at);
                }
            }
            Event::AppNoteSent { text } => {
                self.is_told_to_ask = Directive::in_note(text) == Some(Directive::AskToGoAhead)
            }
            Event::ToolResponseSent { response, .. } => {
                self.is_told_to_ask |= Directive::in_response(response).is_some()
            }
            _ => self.listen(now, event),
        }
    }

    fn listen(&mut self, now: Duration, event: &Event) {
        match event {
            Event::ModelTranscript { text } if self.reply.len() < LONGEST_REPLY => {
                self.reply += text
            }
            Event::AudioChunk { bytes, rate } => {
                let length = audio::length(*bytes as usize / 2, rate.unwrap_or(MODEL_RATE));
                self.speaker.push(now, length);
            }
            Event::TurnComplete { .. } | Event::GenerationComplete if !self.reply.is_empty() => {
                let question = Question::in_reply(&std::mem::take(&mut self.reply));
                self.take_in(question);
            }
            Event::AudioSegment { .. } if self.reply.is_empty() && self.is_told_to_ask => {
                self.take_in(Some(Question::StillWanted));
            }
            Event::Interrupted | Event::ConnectionLost { .. } => self.reply.clear(),
            _ => {}
        }
        let control = event
            .playback()
            .or((*event == Event::CallCleared).then_some(Control::Drop));
        if let Some(control) = control
            && let Some(dropped) = self.speaker.control(now, control).first()
        {
            self.questions.retain(|(_, end)| *end <= dropped.from);
        }
    }

    fn take_in(&mut self, question: Option<Question>) {
        self.is_told_to_ask = false;
        self.questions.retain(|(own, _)| Some(*own) != question);
        self.questions
            .extend(question.map(|question| (question, self.speaker.received())));
    }

    /// What the caller would say now, ahead of the scenario's `next` step.
    pub(super) fn answer(&self, next: Option<&Step>) -> Option<(Answer, &'a Step)> {
        let (question, _) = self
            .questions
            .iter()
            .max()
            .filter(|_| self.given < MOST_ANSWERS)?;
        if next.is_some_and(|next| self.is_an_answer(next)) {
            return None;
        }
        let has_words = self.vocabulary == Vocabulary::Any;
        // Whether to go ahead is asked of what the model has called for.
        let is_meant = |want: &&Want| want.was_called && *question == Question::StillWanted;
        match (
            question,
            self.wants.iter().rfind(is_meant).or(self.wants.last()),
        ) {
            // The scenario's further steps may be what leads to the call.
            (_, Some(want)) if !want.was_called => {
                next.is_none().then_some((Answer::Again, want.step))
            }
            (Question::Other, _) => None,
            (_, Some(_)) if has_words && !self.has_withdrawn => Some((Answer::Yes, &YES)),
            (_, Some(want)) => Some((Answer::Again, want.step)),
            (Question::StillWanted, None) if has_words && self.has_withdrawn => {
                Some((Answer::No, &NO))
            }
            (_, None) => None,
        }
    }

    /// Whether the scenario's author wrote `step` to answer a question.
    fn is_an_answer(&self, step: &Step) -> bool {
        let is_a_question = |each: &Move| matches!(each, Move::Say(text) if text.contains('?'));
        let mut moves = self.scenario.user.iter().flat_map(|step| &step.model);
        let says_yes_or_no = among(words(&step.say).word(0), "yes yeah yep sure no nope");
        let withdraws = step.is_stop() || !step.withdraws.is_empty();
        step.after == Anchor::Reply && (says_yes_or_no || withdraws || moves.any(is_a_question))
    }

    fn settle(&mut self, key: &Key) {
        let each = self
            .wants
            .iter()
            .map(|want| want.key.likeness(key))
            .enumerate();
        if let Some((at, Likeness::Same | Likeness::Unresolved)) =
            each.min_by_key(|(_, likeness)| *likeness)
        {
            self.wants.remove(at);
        }
    }

    fn key(&self, tool: &str, args: &Args) -> Key {
        let tool = self.scenario.tool(tool);
        Key::new(&tool.name, args, &tool.key, None)
    }

    fn key_of(&self, job: &Job) -> Option<Key> {
        let mut ids = [&job.call_id, &job.job_id].into_iter().flatten();
        let known = ids.find_map(|id| self.keys.get(id)).cloned();
        known.or_else(|| Some(self.key(job.tool.as_deref()?, job.args.as_ref()?)))
    }
}
