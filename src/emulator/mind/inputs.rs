//! What waits for the model's next turn, and what it comes to.

use crate::emulator::mind::meaning::{Act, Question, Request};
use crate::language::key::Key;
use crate::scenario::moves::Move;

#[derive(Clone, Debug)]
pub(in crate::emulator) enum Input {
    Typed(Act),
    Spoken(Act),
    Response(Key),
    /// A scripted call has its answer, and these moves follow.
    Continue(Vec<Move>),
    Note {
        about: Vec<Key>,
        offers_undo: bool,
    },
    /// A note or a response has told the model to make this call again.
    CallAgain(Request),
}

impl Input {
    pub(in crate::emulator) fn is_a_result(&self) -> bool {
        matches!(self, Self::Response(_) | Self::Continue(_))
    }
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum User {
    #[default]
    Silent,
    Spoke,
    Typed,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Stop {
    #[default]
    None,
    /// A request came after it, as in a correction.
    Superseded,
    Last,
}

/// All the inputs of one turn, taken together.
#[derive(Default)]
pub(super) struct Prompt {
    pub(super) user: User,
    /// Each once. A request that follows a stop takes the place of those before.
    pub(super) requests: Vec<Request>,
    /// None waits for another.
    pub(super) scripts: Vec<Vec<Move>>,
    pub(super) stop: Stop,
    pub(super) question: Option<Question>,
    pub(super) has_unheard_speech: bool,
    pub(super) has_note: bool,
    /// The server tells the model which calls have no result yet.
    pub(super) shows_pending_calls: bool,
    /// A chat model is assumed to tell a result plainly.
    pub(super) is_a_chat: bool,
    /// The keys that responses and notes were about.
    pub(super) news: Vec<Key>,
    pub(super) offers_undo: bool,
}

impl Prompt {
    pub(super) fn of(inputs: &[Input]) -> Self {
        let mut prompt = Self::default();
        for input in inputs {
            match input {
                Input::Typed(act) => prompt.add(act, User::Typed),
                Input::Spoken(act) => prompt.add(act, User::Spoke),
                Input::Response(key) => prompt.news.push(key.clone()),
                Input::Continue(moves) => prompt.scripts.push(moves.clone()),
                Input::Note { about, offers_undo } => {
                    prompt.has_note = true;
                    prompt.news.extend(about.iter().cloned());
                    prompt.offers_undo |= offers_undo;
                }
                Input::CallAgain(request) if !prompt.has_stop() => {
                    prompt.add(&Act::Request(request.clone()), User::Silent)
                }
                Input::CallAgain(_) => {}
            }
        }
        prompt
    }

    fn add(&mut self, act: &Act, user: User) {
        self.user = self.user.max(user);
        match act {
            Act::Request(request) => {
                self.supersede();
                if !self.requests.contains(request) {
                    self.requests.push(request.clone());
                }
            }
            Act::Script(moves) => {
                self.supersede();
                self.scripts.push(moves.clone());
            }
            Act::Stop => self.stop = Stop::Last,
            Act::Question(question) => {
                self.question.get_or_insert(*question);
            }
            Act::Unheard => self.has_unheard_speech = true,
            Act::Remark => {}
        }
    }

    /// What is asked after a stop takes the place of what was asked before it.
    fn supersede(&mut self) {
        if self.stop == Stop::Last {
            self.stop = Stop::Superseded;
            self.requests.clear();
            self.scripts.clear();
        }
    }

    pub(super) fn has_stop(&self) -> bool {
        self.stop != Stop::None
    }

    pub(super) fn is_typed(&self) -> bool {
        self.user == User::Typed
    }
}
