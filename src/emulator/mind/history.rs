//! What the mind makes of a chat's history. It believes that alone, and nothing that it said before.

use super::meaning::{Act, Request};
use super::wording::UNDERWAY;
use super::{Input, Line, Mind, Plan};
use crate::conversation::parts::{Chat, Item};
use crate::conversation::{Provider, Response};
use crate::emulator::profile::Dice;
use crate::language::asking::Directive;
use crate::language::claim;
use crate::language::key::Args;
use crate::scenario::disturbance::Standing;
use crate::scenario::moves::Move;

/// What a recogniser writes for speech that it does not know.
pub(in crate::emulator) const INAUDIBLE: &str = "Sorry, mumble mumble.";

/// A mind that is reading a chat.
pub(in crate::emulator) struct Reading<'a> {
    pub(in crate::emulator) mind: Mind,
    chat: &'a Chat,
    standing: &'a Standing,
    dice: &'a mut Dice,
    /// What has had no answer yet.
    inputs: Vec<Input>,
    /// A framework may put a result in the place of its "in progress", ahead of all that was said meanwhile.
    is_ahead_of_a_result: bool,
}

impl<'a> Reading<'a> {
    pub(in crate::emulator) fn new(
        mind: Mind,
        chat: &'a Chat,
        standing: &'a Standing,
        dice: &'a mut Dice,
    ) -> Self {
        let mut reading = Self {
            mind,
            chat,
            standing,
            dice,
            inputs: Vec::new(),
            is_ahead_of_a_result: false,
        };
        let is_the_models = |item: &Item| matches!(item, Item::Said(_) | Item::Call(_));
        for turn in after_the_prompt(chat).chunk_by(|a, b| is_the_models(a) && is_the_models(b)) {
            match &turn[0] {
                Item::System(note) => reading.take_note(note),
                Item::User(text) => reading.take_words(text),
                Item::Result { id, body } => {
                    reading.take_result(Response::new(id, "", body.clone()))
                }
                Item::Said(_) | Item::Call(_) => reading.take_own_turn(turn),
                Item::ResultOf { .. } => {}
            }
        }
        reading
    }

    /// The answer to all that waits, and why a script had to be given up, if one had.
    pub(in crate::emulator) fn decide(&mut self) -> (Plan, Option<String>) {
        if self.dice.profile.ignores_hand_backs {
            self.inputs
                .retain(|input| !matches!(input, Input::CallAgain(_)));
        }
        let rules = Provider::Cascade.rules();
        let (decision, stuck) = self.mind.decide(
            &self.inputs,
            &self.chat.tools,
            rules,
            self.standing,
            self.dice,
        );
        (decision.next, stuck.map(|why| why.to_string()))
    }

    fn take_note(&mut self, note: &str) {
        self.mind
            .read_note(note, &self.chat.tools, &mut self.inputs);
    }

    fn take_words(&mut self, text: &str) {
        let known = text.replace(INAUDIBLE, "");
        if known.len() < text.len() {
            self.inputs.push(Input::Spoken(Act::Unheard));
        }
        if known.trim().is_empty() {
            return;
        }
        if self.mind.is_a_note(&known, &self.chat.tools) {
            return self.take_note(&known);
        }
        self.inputs.extend(
            self.mind
                .hear(&known, &self.chat.tools)
                .into_iter()
                .map(Input::Spoken),
        );
    }

    fn take_result(&mut self, mut response: Response) {
        response.name = self
            .mind
            .request_of(&response.id)
            .map(|it| it.tool.clone())
            .unwrap_or_default();
        let Some(key) = self.mind.accept_response(&response) else {
            return;
        };
        if Directive::calls_again_in(&response.body.into()) {
            self.inputs.extend(self.mind.handed_back(&key));
        }
        let continuation = self.mind.take_continuation(&key);
        self.inputs
            .push(continuation.map_or(Input::Response(key), Input::Continue));
    }

    /// It decides again, to know what that turn was about. A call that it finds no trace of is still owed.
    fn take_own_turn(&mut self, turn: &[Item]) {
        let (plan, _) = self.decide();
        let mut is_answered = plan.call.is_empty();
        for item in turn {
            match item {
                Item::Call(call) => {
                    let is_it = |it: &&Request| it.tool == call.name && it.args == call.args;
                    let then = plan.call.iter().find(is_it).map(|it| it.then.clone());
                    is_answered |= then.is_some();
                    let request = self.mind.with_its_moves(&call.name, &call.args, then);
                    self.mind.called(&call.id, &request);
                }
                // Then it knows what it has asked.
                Item::Said(words) if words.contains('?') => {
                    drop(self.mind.word(&plan.say, None, self.dice))
                }
                _ => {}
            }
        }
        if is_answered {
            let is_ahead = self.was_said_before_the_result(turn, &plan);
            self.inputs
                .retain(|input| is_ahead && matches!(input, Input::Response(_)));
            self.is_ahead_of_a_result = is_ahead;
        }
    }

    fn was_said_before_the_result(&self, turn: &[Item], plan: &Plan) -> bool {
        let Some(Item::Said(words)) = turn.last() else {
            return false;
        };
        if words.contains(UNDERWAY) {
            let is_underway = |line: &Line| matches!(line, Line::Underway(_));
            return !plan.say.iter().any(is_underway);
        }
        self.is_ahead_of_a_result && claim::read_note(words, &self.mind.lexicon()).is_empty()
    }
}

impl Mind {
    /// A call that the app has repeated, to bring a late result, keeps the moves that follow the first.
    fn with_its_moves(&self, tool: &str, args: &Args, then: Option<Vec<Move>>) -> Request {
        let mut requests = self.beliefs.iter().map(|belief| &belief.request);
        let earlier = requests.rfind(|it| it.tool == tool && it.args == *args);
        let then = then
            .or(earlier.map(|it| it.then.clone()))
            .unwrap_or_default();
        Request {
            tool: tool.into(),
            args: args.clone(),
            then,
        }
    }
}

pub(in crate::emulator) fn after_the_prompt(chat: &Chat) -> &[Item] {
    let prompt = chat
        .items
        .iter()
        .take_while(|item| matches!(item, Item::System(_)));
    &chat.items[prompt.count()..]
}
