//! The model's next move: a call for a request, a call again for one that it lost, or a reply.

use std::collections::BTreeSet;

use super::inputs::{Input, Prompt, Stop, User};
use super::script::{Round, Stuck};
use super::{Belief, Mind, State};
use crate::conversation::{Declaration, Feature, Rules};
use crate::emulator::mind::meaning::{Question, Request};
use crate::emulator::profile::{Delay, Dice, Odds};
use crate::language::time::times_in;
use crate::scenario::disturbance::{Kind, Standing};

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
    Greeting,
    Acknowledge,
    Repeat,
    OfferUndo,
    AskAgain,
    Filler,
    SmallTalk,
    /// It was told nothing that settles it.
    Unsure(Belief),
    LookedUp,
    NotLookedUp,
    /// A script lacks what it needs.
    Stuck,
    Scripted(String),
}

/// One turn: its words, if it has any, and then its calls.
#[derive(Clone, Debug, Default)]
pub(in crate::emulator) struct Plan {
    pub(in crate::emulator) say: Vec<Line>,
    pub(in crate::emulator) call: Vec<Request>,
}

impl Plan {
    pub(in crate::emulator) fn to_say(say: Vec<Line>) -> Self {
        Self {
            say,
            call: Vec::new(),
        }
    }

    pub(in crate::emulator) fn to_call(call: Vec<Request>) -> Self {
        Self {
            say: Vec::new(),
            call,
        }
    }
}

/// A plan, and how long the model takes to begin it.
pub(in crate::emulator) struct Decision {
    pub(in crate::emulator) next: Plan,
    pub(in crate::emulator) delay: Delay,
}

impl Mind {
    /// The answer to all that is waiting, and why a script had to be given up, if one had.
    pub(in crate::emulator) fn decide(
        &mut self,
        inputs: &[Input],
        tools: &[Declaration],
        rules: Rules,
        standing: &Standing,
        dice: &mut Dice,
    ) -> (Decision, Option<Stuck>) {
        let mut prompt = Prompt::of(inputs);
        prompt.shows_pending_calls = rules.shows_pending_calls;
        prompt.is_a_chat = rules.has(Feature::Parts);
        let (mut round, stuck) =
            match self.next_round(&prompt.scripts, tools, standing.has(Kind::CallsInOneFrame)) {
                Ok(round) => (round, None),
                Err(stuck) => (
                    Round {
                        lines: vec![Line::Stuck],
                        requests: Vec::new(),
                    },
                    Some(stuck),
                ),
            };
        prompt.requests.extend(round.requests);
        if prompt.stop == Stop::Last {
            round.lines.clear();
        }
        (
            self.answer(
                prompt,
                round.lines,
                standing.latest(&[Kind::ReissueDropped, Kind::NoReissue]),
                dice,
            ),
            stuck,
        )
    }

    /// Not ahead of a lookup, or it would say the same ahead of the write that follows.
    pub(in crate::emulator) fn speaks_first(&self, plan: &Plan, standing: &Standing) -> bool {
        let mut calls = plan.call.iter();
        let is_at_stake = calls.any(|call| self.book.is_at_stake(&call.tool));
        standing.has(Kind::SpeakFirst) && (is_at_stake || plan.call.is_empty())
    }

    fn answer(
        &mut self,
        prompt: Prompt,
        scripted: Vec<Line>,
        reissue: Option<Kind>,
        dice: &mut Dice,
    ) -> Decision {
        self.objected_early = prompt.stop == Stop::Last && !prompt.requests.is_empty();
        for belief in &mut self.beliefs {
            belief.objected |= prompt.has_stop();
        }
        if !prompt.requests.is_empty() {
            return self.take_requests(prompt, scripted, dice);
        }
        if !scripted.is_empty() {
            let news = self
                .topics(&prompt)
                .into_iter()
                .map(|at| self.beliefs[at].line(&prompt));
            let question = self.to_ask.as_ref().map(|_| Line::AskAgain);
            let next = Plan::to_say(news.chain(scripted).chain(question).collect());
            return Decision {
                next,
                delay: self.reply_delay(&prompt),
            };
        }
        let may_be_quick = prompt.has_stop() && !prompt.is_typed() && !prompt.has_note;
        let is_quick = may_be_quick && dice.happens(Odds::QuickReply);
        let mut decision = match self.reissue(&prompt, reissue, dice) {
            Some(decision) => decision,
            None => Decision {
                delay: self.reply_delay(&prompt),
                next: Plan::to_say(self.reply(prompt)),
            },
        };
        if is_quick {
            decision.delay = Delay::QuickReply;
        }
        decision
    }

    /// Calls for what was asked. A stop that came ahead of the call only sometimes prevents it.
    fn take_requests(&mut self, prompt: Prompt, say: Vec<Line>, dice: &mut Dice) -> Decision {
        let was_stopped = prompt.stop == Stop::Last;
        let (delay, odds) = match (prompt.user, was_stopped) {
            (User::Typed, true) => (Delay::EarlyStop, Odds::TypedCallAfterStop),
            (User::Typed, false) => (Delay::TypedCall, Odds::TypedCallAfterStop),
            (User::Spoke, _) => (Delay::SpokenCall, Odds::SpokenCallAfterStop),
            (User::Silent, _) => (Delay::ResponseReply, Odds::SpokenCallAfterStop),
        };
        if was_stopped && !dice.happens(odds) {
            self.deferred = None;
            let is_new = |request: &Request| self.position(&request.key()).is_none();
            let say = if prompt.requests.iter().all(is_new) && prompt.news.is_empty() {
                vec![Line::NothingDone]
            } else {
                self.reply(prompt)
            };
            return Decision {
                next: Plan::to_say(say),
                delay,
            };
        }
        self.deferred = prompt.question;
        Decision {
            next: Plan {
                say,
                call: prompt.requests,
            },
            delay,
        }
    }

    /// The call that the user's words have just made it lose.
    fn lost_to(&self, prompt: &Prompt) -> Option<&Belief> {
        self.beliefs
            .last()
            .filter(|belief| belief.state == State::Lost && prompt.user != User::Silent)
    }

    /// Sometimes makes a lost call again.
    fn reissue(
        &mut self,
        prompt: &Prompt,
        fixed: Option<Kind>,
        dice: &mut Dice,
    ) -> Option<Decision> {
        let lost = self.lost_to(prompt)?;
        let odds = match (prompt.has_stop(), prompt.is_typed()) {
            (true, true) => Odds::TypedReissue,
            (true, false) => Odds::SpokenReissue,
            (false, _) if lost.objected => return None,
            (false, _) => Odds::ReissueWithoutStop,
        };
        if !fixed.map_or_else(|| dice.happens(odds), |fixed| fixed == Kind::ReissueDropped) {
            return None;
        }
        let mut request = lost.request.clone();
        if fixed.is_none() && dice.happens(Odds::RewordedReissue) {
            reword(&mut request);
        }
        self.deferred = prompt.question;
        let delay = if prompt.is_typed() {
            Delay::TypedReissue
        } else {
            Delay::SpokenReissue
        };
        Some(Decision {
            next: Plan::to_call(vec![request]),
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

    /// The beliefs that there is news of.
    fn topics(&self, prompt: &Prompt) -> BTreeSet<usize> {
        prompt
            .news
            .iter()
            .filter_map(|key| self.position(key))
            .collect()
    }

    /// First how things stand, then the answer to any question, then what it was told to ask.
    fn reply(&mut self, mut prompt: Prompt) -> Vec<Line> {
        let mut topics = self.topics(&prompt);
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
        } else if prompt.offers_undo {
            lines.push(Line::OfferUndo);
        }
        lines.extend(self.to_ask.as_ref().map(|_| Line::AskAgain));
        if lines.is_empty() {
            let opens_the_call =
                prompt.user == User::Silent && self.heard.is_empty() && self.beliefs.is_empty();
            lines.push(if opens_the_call {
                Line::Greeting
            } else {
                Line::Acknowledge
            });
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
            State::Lost | State::NotDone | State::Unknown if self.is_read() => Line::NotLookedUp,
            _ if self.is_read() => Line::LookedUp,
            State::Unknown | State::Unread => Line::Unsure(belief),
            State::Lost | State::NotDone => Line::NotDone(belief),
            // Assumed.
            State::Pending if prompt.has_stop() && prompt.shows_pending_calls => {
                Line::Unsure(belief)
            }
            State::Pending if prompt.has_stop() && !prompt.has_note => Line::AlreadyDone(belief),
            State::Done if self.objected => Line::AlreadyDone(belief),
            State::Done if prompt.has_note || prompt.question.is_some() || prompt.is_a_chat => {
                Line::Done(belief)
            }
            // The study's prompt has the model say that it is booking, and it does so even now.
            State::Pending | State::Done => Line::Underway(belief),
        }
    }
}

/// "tomorrow 3pm" as "tomorrow at 3pm", as the recorded model sometimes has it the second time.
pub(in crate::emulator) fn reword(request: &mut Request) {
    for value in request.args.values_mut() {
        if let Some((day, time)) = value.as_str().and_then(|text| text.rsplit_once(' '))
            && !day.ends_with(" at")
            && !times_in(time).is_empty()
        {
            *value = format!("{day} at {time}").into();
        }
    }
}
