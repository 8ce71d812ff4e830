//! What the emulated model believes of each call, and what it decides to do next.

use super::meaning::{Act, Question, Request};
use super::profile::{Delay, Dice, Odds};
use crate::language::claim::{Says, Statement};
use crate::language::key::{Key, Likeness};

const MOST_MATTERS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Belief {
    Pending,
    /// Its call was dropped or cancelled, so the model takes it never to have happened.
    Lost,
    Done,
    NotDone,
}

/// One business key that the model has called for.
#[derive(Clone, Debug)]
pub(super) struct Matter {
    pub(super) request: Request,
    pub(super) key: Key,
    pub(super) belief: Belief,
    /// The calls whose responses it would accept.
    ids: Vec<String>,
    /// The user said stop since asking for it.
    objected: bool,
}

/// Something that waits for the model's next turn.
#[derive(Clone, Debug)]
pub(super) enum Input {
    Typed(Act),
    Spoken(Act),
    Response(Key),
    Note {
        about: Vec<Key>,
        closing: Option<Line>,
    },
}

/// A sentence to say.
#[derive(Clone, Debug)]
pub(super) enum Line {
    /// In reply to a stop.
    AlreadyDone(Matter),
    Done(Matter),
    Underway(Matter),
    NotDone(Option<Matter>),
    Answer(Question),
    Acknowledge,
    Repeat,
    OfferUndo,
    AskAgain,
    Filler,
}

#[derive(Clone, Debug)]
pub(super) enum Move {
    Call(Vec<Request>),
    Say(Vec<Line>),
}

/// What outlives a connection.
#[derive(Clone, Debug, Default)]
pub(super) struct Mind {
    /// The latest last.
    matters: Vec<Matter>,
    /// Asked within a request, and left until its response.
    deferred: Option<Question>,
    /// The user said stop ahead of the call that is about to be made.
    objected_early: bool,
    pub(super) calls_made: u64,
    /// The context so far.
    pub(super) tokens: u64,
}

fn key_of(request: &Request) -> Key {
    Key::new(&request.tool, &request.args, &[], None)
}

impl Mind {
    pub(super) fn latest(&self) -> Option<&Matter> {
        self.matters.last()
    }

    pub(super) fn has_several(&self) -> bool {
        self.matters.len() > 1
    }

    fn find(&self, key: &Key) -> Option<usize> {
        self.matters
            .iter()
            .rposition(|matter| matter.key.likeness(key) == Likeness::Same)
    }

    pub(super) fn called(&mut self, id: &str, request: &Request) {
        let key = key_of(request);
        let earlier = self.find(&key).map(|at| self.matters.remove(at));
        let objected = self.objected_early
            || earlier
                .as_ref()
                .is_some_and(|matter| matter.objected && matter.belief == Belief::Lost);
        let mut ids = earlier.map(|matter| matter.ids).unwrap_or_default();
        ids.push(id.to_owned());
        ids.drain(..ids.len().saturating_sub(MOST_MATTERS));
        self.matters.push(Matter {
            request: request.clone(),
            key,
            belief: Belief::Pending,
            ids,
            objected,
        });
        self.matters
            .drain(..self.matters.len().saturating_sub(MOST_MATTERS));
        self.calls_made += 1;
    }

    pub(super) fn pending_ids(&self) -> Vec<String> {
        self.matters
            .iter()
            .flat_map(|matter| matter.ids.clone())
            .collect()
    }

    pub(super) fn matter_of(&self, id: &str) -> Option<&Matter> {
        self.matters
            .iter()
            .find(|matter| matter.ids.iter().any(|known| known == id))
    }

    /// From now on, responses to these calls are ignored.
    pub(super) fn lose(&mut self, ids: &[String]) {
        for matter in &mut self.matters {
            matter.ids.retain(|id| !ids.contains(id));
            if matter.ids.is_empty() && matter.belief == Belief::Pending {
                matter.belief = Belief::Lost;
            }
        }
    }

    /// Takes in a response. One to a call that it does not have is ignored.
    pub(super) fn respond(&mut self, id: &str, says: Says, last: bool) -> Option<Key> {
        let matter = self
            .matters
            .iter_mut()
            .find(|matter| matter.ids.iter().any(|known| known == id))?;
        matter.ids.retain(|known| known != id || !last);
        matter.believe(says);
        Some(matter.key.clone())
    }

    /// Takes in what a note says, and returns the keys that it was about.
    pub(super) fn note(&mut self, statements: &[Statement]) -> Vec<Key> {
        let mut about: Vec<usize> = Vec::new();
        for statement in statements {
            let named = statement.time.and_then(|time| {
                self.matters
                    .iter()
                    .rposition(|matter| matter.key.is_at(time))
            });
            let Some(at) = named.or(self.matters.len().checked_sub(1)) else {
                continue;
            };
            self.matters[at].believe(statement.says);
            about.extend((!about.contains(&at)).then_some(at));
        }
        about
            .into_iter()
            .map(|at| self.matters[at].key.clone())
            .collect()
    }

    /// The reply to all that is waiting, and the delay before it.
    pub(super) fn decide(&mut self, inputs: &[Input], dice: &mut Dice) -> (Move, Delay) {
        let acts = || {
            inputs.iter().filter_map(|input| {
                if let Input::Typed(act) | Input::Spoken(act) = input {
                    Some(act)
                } else {
                    None
                }
            })
        };
        let typed = inputs.iter().any(|input| matches!(input, Input::Typed(_)));
        let by_input = |typed_way, spoken_way| if typed { typed_way } else { spoken_way };
        let noted = inputs
            .iter()
            .any(|input| matches!(input, Input::Note { .. }));
        let question = acts().find_map(|act| {
            if let Act::Question(question) = act {
                Some(*question)
            } else {
                None
            }
        });
        let (mut requests, mut stopped, mut stop_came_last) = (Vec::new(), false, false);
        for act in acts() {
            match act {
                Act::Request(request) => {
                    if std::mem::take(&mut stop_came_last) {
                        requests.clear();
                    }
                    requests.extend((!requests.contains(request)).then(|| request.clone()));
                }
                Act::Stop => (stopped, stop_came_last) = (true, true),
                _ => {}
            }
        }
        self.objected_early = stop_came_last && !requests.is_empty();
        self.matters
            .iter_mut()
            .for_each(|matter| matter.objected |= stopped);

        if !requests.is_empty() {
            let calls = !stop_came_last
                || dice.happens(if typed {
                    Odds::TypedCallAfterStop
                } else {
                    Odds::SpokenCallAfterStop
                });
            self.deferred = question.filter(|_| calls);
            let delay = by_input(
                if stop_came_last {
                    Delay::EarlyStop
                } else {
                    Delay::TypedCall
                },
                Delay::SpokenCall,
            );
            return (
                if calls {
                    Move::Call(requests)
                } else {
                    Move::Say(vec![Line::NotDone(None)])
                },
                delay,
            );
        }

        let user_spoke = acts().next().is_some();
        let lost = self
            .latest()
            .filter(|matter| matter.belief == Belief::Lost && user_spoke);
        let quick = !typed && !noted && stopped && dice.happens(Odds::QuickReply);
        let reissue_odds = match stopped {
            true if typed => Odds::TypedReissue,
            true => Odds::SpokenReissue,
            false => Odds::ReissueWithoutStop,
        };
        if let Some(matter) =
            lost.filter(|matter| (stopped || !matter.objected) && dice.happens(reissue_odds))
        {
            let request = if dice.happens(Odds::RewordedReissue) {
                reword(&matter.request)
            } else {
                matter.request.clone()
            };
            self.deferred = question;
            return (
                Move::Call(vec![request]),
                if quick {
                    Delay::QuickReply
                } else {
                    by_input(Delay::TypedReissue, Delay::SpokenReissue)
                },
            );
        }
        let delay = match () {
            () if noted => Delay::NoteReply,
            () if !user_spoke => Delay::ResponseReply,
            () if typed => Delay::TypedReply,
            () if quick => Delay::QuickReply,
            () if lost.is_some() => Delay::DroppedReply,
            () if question.is_some() && !stopped => Delay::QuestionReply,
            () => Delay::SpokenReply,
        };
        let unheard = acts().any(|act| *act == Act::Unheard);
        (
            Move::Say(self.lines(inputs, stopped, question, unheard)),
            delay,
        )
    }

    fn lines(
        &mut self,
        inputs: &[Input],
        stopped: bool,
        question: Option<Question>,
        unheard: bool,
    ) -> Vec<Line> {
        let mut about: Vec<usize> = Vec::new();
        let (mut noted, mut closing) = (false, None);
        for input in inputs {
            let keys = match input {
                Input::Response(key) => std::slice::from_ref(key),
                Input::Note {
                    about,
                    closing: line,
                } => {
                    (noted, closing) = (true, line.clone().or(closing));
                    about
                }
                _ => &[],
            };
            about.extend(keys.iter().filter_map(|key| self.find(key)));
        }
        let question = question.or_else(|| self.deferred.take_if(|_| !about.is_empty()));
        let open = self.latest().is_some_and(|matter| {
            matches!(matter.belief, Belief::Pending | Belief::Lost) && !matter.objected
        });
        if stopped
            || question == Some(Question::Status)
            || (open && about.is_empty() && !unheard && !noted)
        {
            about.extend(self.matters.len().checked_sub(1));
        }
        about.sort_unstable();
        about.dedup();
        let line = |at: &usize| {
            let matter = self.matters[*at].clone();
            match matter.belief {
                Belief::Lost | Belief::NotDone => Line::NotDone(Some(matter)),
                Belief::Pending if stopped && !noted => Line::AlreadyDone(matter),
                Belief::Done if matter.objected => Line::AlreadyDone(matter),
                Belief::Done if noted || question.is_some() => Line::Done(matter),
                // The study's prompt has the model say that it is booking, and it does so even now.
                Belief::Pending | Belief::Done => Line::Underway(matter),
            }
        };
        let mut lines: Vec<Line> = about.iter().map(line).collect();
        if lines.is_empty() && (stopped || question == Some(Question::Status)) {
            lines.push(Line::NotDone(None));
        }
        lines.extend(
            question
                .filter(|question| *question != Question::Status)
                .map(Line::Answer),
        );
        lines.extend(unheard.then_some(Line::Repeat).or(closing));
        if lines.is_empty() {
            lines.push(Line::Acknowledge);
        }
        lines
    }
}

impl Matter {
    fn believe(&mut self, says: Says) {
        self.belief = match says {
            Says::Booked => Belief::Done,
            Says::NotBooked => Belief::NotDone,
            Says::InProgress | Says::Unclear => Belief::Pending,
        };
    }
}

/// "tomorrow 3pm" as "tomorrow at 3pm", as the recorded model sometimes has it the second time.
fn reword(request: &Request) -> Request {
    let mut reworded = request.clone();
    for value in reworded.args.values_mut() {
        let parts = value.as_str().and_then(|text| text.rsplit_once(' '));
        if let Some((day, time)) = parts.filter(|(day, time)| {
            !day.ends_with(" at") && !crate::language::key::times_in(time).is_empty()
        }) {
            *value = format!("{day} at {time}").into();
        }
    }
    reworded
}
