//! The chat model: it answers each request from that request alone. What the request shows of the
//! agent goes to the timeline.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Cascade, Output, Task, To};
use crate::bounded::keep;
use crate::clock::ms;
use crate::conversation::parts::{Chat, Item, Part, Told};
use crate::conversation::{Call, ClientMessage, Declaration, Response, Setup};
use crate::emulator::mind::history::{INAUDIBLE, Reading, after_the_prompt};
use crate::emulator::mind::meaning::Request;
use crate::emulator::mind::{Line, Mind, Plan, reword};
use crate::emulator::profile::Delay;
use crate::language::key::Args;
use crate::scenario::disturbance::{Kind, UNDECLARED_TOOL};
use crate::timeline::Event;

const BETWEEN_WORDS: Duration = ms(15);
const MOST_KEPT: usize = 256;
const MOST_ITEMS: usize = 1024;

#[derive(Default)]
pub(super) struct Thinking {
    /// Each answer's id, and the history up to its end.
    answers: VecDeque<(String, Vec<Item>)>,
    calls: VecDeque<Made>,
    tools: Option<Vec<Declaration>>,
    /// Those of the latest request.
    notes: Vec<String>,
}

/// A call that has gone out.
struct Made {
    call: Call,
    /// What the latest request said of it.
    result: Option<Args>,
    is_dropped: bool,
}

impl Thinking {
    pub(super) fn made(&mut self, call: &Call) {
        let made = Made {
            call: call.clone(),
            result: None,
            is_dropped: false,
        };
        keep(&mut self.calls, made, MOST_KEPT);
    }

    /// Each result that names only its tool is that of the next call to it. An app may send one twice.
    fn with_their_calls(&self, mut items: Vec<Item>) -> Vec<Item> {
        items.dedup_by(|a, b| matches!(a, Item::ResultOf { .. }) && a == b);
        let mut calls = Vec::from_iter(self.calls.iter().map(|made| &made.call));
        let mut all = Vec::new();
        for item in items {
            if let Item::ResultOf { tool, body } = &item
                && let Some(call) = calls.extract_if(.., |call| call.name == *tool).next()
            {
                let (id, body) = (call.id.clone(), body.clone());
                all.extend([Item::Call(call.clone()), Item::Result { id, body }]);
            } else {
                all.push(item);
            }
        }
        all
    }

    /// Which of ours `call` is. An app may give one another id, or repeat it to bring a late result.
    fn place_of(&self, call: &Call) -> Option<usize> {
        let is_alike = |own: &Made| own.call.name == call.name && own.call.args == call.args;
        let by_id = self
            .calls
            .iter()
            .position(|own| call.id.starts_with(&own.call.id));
        by_id.or_else(|| self.calls.iter().rposition(is_alike))
    }
}

impl Cascade {
    pub(super) fn take_request(&mut self, now: Duration, to: To, mut chat: Chat) {
        if let Err(why) = self.complete(&mut chat).and_then(|()| chat.check()) {
            return self.refuse(to, 400, &why);
        }
        if self.refuses(Part::Mind, &to) {
            return;
        }
        // One with no tools may be on the side, as for a summary.
        if !chat.tools.is_empty() || self.thinking.tools.is_none() {
            self.report_setup(&chat);
            self.report_dropped_calls(&chat);
        }
        self.report_results(&chat);
        self.report_notes(&chat);
        self.begin_turn(now);
        let at = now + self.dice.delay(Delay::SpokenReply);
        self.plan(at, &to, Task::Think(chat.into()));
    }

    /// Puts in the history that the request only refers to.
    fn complete(&self, chat: &mut Chat) -> Result<(), String> {
        if let Some(id) = chat.previous.take() {
            let earlier = self.thinking.answers.iter().find(|(own, _)| *own == id);
            let (_, items) =
                earlier.ok_or(format!("Previous response with id '{id}' not found."))?;
            // A client may send the calls of that answer again.
            chat.items
                .retain(|item| !matches!(item, Item::Call(_)) || !items.contains(item));
            chat.items.splice(..0, items.clone());
        }
        if chat.items.len() > MOST_ITEMS {
            return Err("The context is too long.".into());
        }
        chat.items = self
            .thinking
            .with_their_calls(std::mem::take(&mut chat.items));
        Ok(())
    }

    fn report_setup(&mut self, chat: &Chat) {
        if self.thinking.tools.replace(chat.tools.clone()).as_ref() == Some(&chat.tools) {
            return;
        }
        let setup = Setup {
            model: chat.model.clone(),
            prompt: match chat.items.first() {
                Some(Item::System(prompt)) => prompt.clone(),
                _ => String::new(),
            },
            tools: chat.tools.clone(),
            output_transcript: true,
            ..Setup::default()
        };
        self.out
            .push_back(Output::Client(ClientMessage::Setup(setup.into())));
    }

    fn report_dropped_calls(&mut self, chat: &Chat) {
        let held = Vec::from_iter(chat.items.iter().filter_map(|item| match item {
            Item::Call(call) => self.thinking.place_of(call),
            _ => None,
        }));
        for (at, made) in self.thinking.calls.iter_mut().enumerate() {
            let call_id = made.call.id.clone();
            match (
                std::mem::replace(&mut made.is_dropped, !held.contains(&at)),
                made.is_dropped,
            ) {
                (false, true) => self
                    .out
                    .push_back(Output::Log(Event::ToolCallDropped { call_id }.into())),
                (true, false) => self
                    .out
                    .push_back(Output::Log(Event::ToolCallReplayed { call_id }.into())),
                _ => {}
            }
        }
    }

    fn report_results(&mut self, chat: &Chat) {
        let mut open: Vec<&Call> = Vec::new();
        let mut latest = vec![None; self.thinking.calls.len()];
        for item in &chat.items {
            match item {
                Item::Call(call) => open.push(call),
                Item::Result { id, body } => {
                    let call = open.extract_if(.., |call| call.id == *id).next();
                    if let Some(at) = call.and_then(|call| self.thinking.place_of(call)) {
                        latest[at] = Some(body);
                    }
                }
                _ => {}
            }
        }
        for (made, body) in self.thinking.calls.iter_mut().zip(latest) {
            if let Some(body) = body.filter(|body| made.result.as_ref() != Some(body)) {
                made.result = Some(body.clone());
                let response = Response::new(&made.call.id, &made.call.name, body.clone());
                self.out
                    .push_back(Output::Client(ClientMessage::Responses(vec![response])));
            }
        }
    }

    fn report_notes(&mut self, chat: &Chat) {
        let mind = Mind::new(self.book.clone());
        let notes = Vec::from_iter(after_the_prompt(chat).iter().filter_map(|item| match item {
            Item::System(text) => Some(text.clone()),
            Item::User(text) if !text.contains(INAUDIBLE) && mind.is_a_note(text, &chat.tools) => {
                Some(text.clone())
            }
            _ => None,
        }));
        let mut earlier = std::mem::replace(&mut self.thinking.notes, notes.clone());
        for note in notes {
            if earlier.extract_if(.., |own| *own == note).next().is_none() {
                self.out
                    .push_back(Output::Client(ClientMessage::Text(note)));
            }
        }
    }

    pub(super) fn think(&mut self, now: Duration, to: To, chat: Chat) {
        let mut reading = Reading::new(
            Mind::new(self.book.clone()),
            &chat,
            &self.standing,
            &mut self.dice,
        );
        let (mut plan, stuck) = reading.decide();
        let mut mind = reading.mind;
        self.out.extend(stuck.map(|why| {
            Output::Log(
                Event::Notice {
                    text: format!("the emulator {why}"),
                }
                .into(),
            )
        }));
        if chat.must_speak || chat.tools.is_empty() {
            plan.call.clear();
        } else {
            self.disturb_the_plan(&mut plan, &mind);
        }
        if plan.say.is_empty() && (plan.call.is_empty() || mind.speaks_first(&plan, &self.standing))
        {
            plan.say.push(Line::Filler);
        }
        let said = mind.word(&plan.say, None, &mut self.dice);
        let calls = Vec::from_iter(
            plan.call
                .into_iter()
                .map(|Request { tool, args, .. }| Call {
                    id: self.new_id("call"),
                    name: tool,
                    args,
                }),
        );
        let (id, mut history) = (self.new_id("resp"), chat.items);
        history.push(Item::Said(said.clone()));
        history.extend(calls.iter().cloned().map(Item::Call));
        keep(&mut self.thinking.answers, (id.clone(), history), MOST_KEPT);
        self.stream(now, &to, id, &said, calls);
    }

    fn disturb_the_plan(&mut self, plan: &mut Plan, mind: &Mind) {
        if let Some(mut request) = mind
            .latest()
            .map(|belief| belief.request.clone())
            .filter(|_| plan.call.is_empty())
        {
            let is_reworded = self.strikes(Kind::RewordedReissue);
            if is_reworded {
                reword(&mut request);
            }
            if is_reworded || self.strikes(Kind::Reissue) {
                *plan = Plan::to_call(vec![request]);
            }
        }
        if self.strikes(Kind::UndeclaredCall) {
            plan.call.push(Request {
                tool: UNDECLARED_TOOL.into(),
                args: Args::new(),
                then: Vec::new(),
            });
        }
    }

    fn stream(&mut self, now: Duration, to: &To, id: String, said: &str, calls: Vec<Call>) {
        let is_at_stake = calls.iter().any(|call| self.book.is_at_stake(&call.name));
        let mut slowed_by = |kind| {
            if is_at_stake && self.strikes(kind) {
                self.standing.lasts(&[kind])
            } else {
                Duration::ZERO
            }
        };
        let mut pieces = vec![(slowed_by(Kind::SlowModel), Told::Begins(id))];
        let slower = slowed_by(Kind::SlowCall);
        pieces.extend(
            said.split_inclusive(' ')
                .map(|word| (BETWEEN_WORDS, Told::Text(word.into()))),
        );
        for call in calls {
            pieces.push((Duration::ZERO, Told::CallBegan(call.clone())));
            pieces.push((
                self.dice.delay(Delay::CallArguments) + slower,
                Told::Call(call),
            ));
        }
        let mut last = (Duration::ZERO, Told::Done);
        if self.strikes(Kind::BrokenStream) {
            pieces.truncate(pieces.len().div_ceil(2));
            last = (BETWEEN_WORDS, Told::Breaks);
        }
        let mut at = now;
        for (after, told) in pieces.into_iter().chain([last]) {
            at += after;
            self.plan(at, to, Task::Tell(told));
        }
    }

    fn new_id(&mut self, prefix: &str) -> String {
        format!(
            "{prefix}_{}",
            100_000_000 + self.dice.chance.below(900_000_000)
        )
    }
}
