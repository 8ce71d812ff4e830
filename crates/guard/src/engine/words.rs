//! The second table: what the user's words do to a write. The first row that fits decides.

use std::time::Duration;

use super::Guard;
use crate::calls::{Kind, Wish};
use crate::english::stop::{self, Aim};
use crate::history::{Follows, Heard, History, Made, Write};
use crate::reader::{Reader, Unread};
use crate::{Intent, Outcome, Status};

/// Why a write does not go on, if it does not.
pub(super) type Objection<T> = Option<Outcome<T>>;

/// The user's words, as they bear on one call.
pub(super) struct Words<'a, T> {
    history: &'a History<T>,
    reader: &'a mut Reader,
    now: Duration,
    wish: &'a Wish,
    made: Made,
    /// The last that became of an equal call.
    earlier: Option<&'a Write<T>>,
}

impl<T: Clone> Guard<T> {
    pub(super) fn words_on<'a>(&'a mut self, wish: &'a Wish, made: Made) -> Words<'a, T> {
        let earlier = self.history.latest(&wish.key);
        Words {
            history: &self.history,
            reader: &mut self.reader,
            now: self.now,
            wish,
            made,
            earlier: earlier.filter(|_| self.config.dedupe),
        }
    }
}

impl<'a, T> Words<'a, T> {
    /// The first `judged` utterances have had their say. With none, nothing has.
    pub(super) fn objection(&mut self, judged: Option<u64>) -> Result<Objection<T>, Unread> {
        let (history, made) = (self.history, self.made);
        let new = || history.heard_after(judged.unwrap_or(0));

        // Words that had reached the model when it made the call.
        if (judged.is_none() || new().any(|heard| heard.had_reached(made)))
            && let Some(objection) = self.ahead_of_the_call()?
        {
            return Ok(Some(objection));
        }

        let mut objection = None;
        for heard in new().filter(|heard| !heard.had_reached(made)) {
            match self.meaning(heard)? {
                // It may be the very correction that drew the call, with more said after it.
                Intent::Change if heard.number <= made.after => objection = Some(hand_back(heard)),
                // They came later, and plainly stop it.
                Intent::Stop | Intent::Replace | Intent::Change => {
                    if !self.repeats_the_stop_that_it_serves(heard)? {
                        return Ok(Some(Outcome::Cancelled));
                    }
                }
                // They came later, and are surely harmless.
                Intent::Agree | Intent::Neutral | Intent::Request | Intent::Another => {}
                // Anything else.
                Intent::Unsure | Intent::Unplaced | Intent::Foreign => {
                    objection = Some(hand_back(heard));
                }
            }
        }
        Ok(objection)
    }

    /// It goes on, unless the last words plainly stop this very request. One that was cancelled
    /// stays so until there is a new request. If that is in doubt, the model is to ask.
    fn ahead_of_the_call(&mut self) -> Result<Objection<T>, Unread> {
        if self.awaits_an_answer_after_a_stop()? {
            return Ok(Some(Outcome::Unconfirmed));
        }
        let was_cancelled = self.was_withdrawn()?;
        let mut is_the_last_word = true;
        for heard in self.before_the_call().rev() {
            if !was_cancelled && !heard.is_recent_at(self.made.at) {
                break;
            }
            if heard.utterance.was_lost {
                return Ok(Some(Outcome::Unconfirmed));
            }
            if self.has_had_its_say(heard) {
                break;
            }
            match self.meaning(heard)? {
                Intent::Stop | Intent::Replace => {
                    let objection = self.stopped_by(heard);
                    let in_doubt = |it| {
                        if is_the_last_word {
                            it
                        } else {
                            Outcome::Unconfirmed
                        }
                    };
                    return Ok(objection.map(in_doubt));
                }
                Intent::Change if self.has_just_failed() => return Ok(Some(Outcome::Cancelled)),
                intent if heard.says_yes_to_a_question(intent) => return Ok(None),
                // "Uh-huh" does not take back the stop before it, and nor does a question.
                Intent::Agree => {}
                Intent::Neutral if was_cancelled || heard.follows == Follows::Nothing => {}
                Intent::Neutral => is_the_last_word = false,
                Intent::Unplaced | Intent::Foreign if was_cancelled && !self.is_named_in(heard) => {
                    return Ok(Some(Outcome::Unconfirmed));
                }
                Intent::Unsure if was_cancelled => return Ok(Some(Outcome::Unconfirmed)),
                _ => return Ok(None),
            }
        }
        Ok(was_cancelled.then_some(Outcome::Cancelled))
    }

    /// Whether the model was told to ask about a request that had been stopped, and the user has yet to answer.
    fn awaits_an_answer_after_a_stop(&mut self) -> Result<bool, Unread> {
        let is_open = |it: &Write<T>| {
            it.status() == Status::Unconfirmed && it.ended_after == self.history.utterances
        };
        if !self.earlier.is_some_and(is_open) {
            return Ok(false);
        }
        for heard in self.before_the_call().rev().take(2) {
            if matches!(self.meaning(heard)?, Intent::Stop | Intent::Replace) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether an equal call was cancelled, or failed as the user was stopping it.
    fn was_withdrawn(&mut self) -> Result<bool, Unread> {
        let (history, made) = (self.history, self.made);
        let Some(earlier) = self.earlier else {
            return Ok(false);
        };
        if earlier.status() != Status::Failed {
            return Ok(earlier.status() == Status::Cancelled);
        }
        let mut since = history.heard_after(0).filter(|it| it.had_reached(made));
        match since.find(|it| !it.had_reached(earlier.made)) {
            Some(heard) => Ok(self.meaning(heard)? == Intent::Stop),
            None => Ok(false),
        }
    }

    /// The words that ended an equal call are read anew for one with other details.
    fn has_had_its_say(&self, heard: &Heard) -> bool {
        self.earlier.is_some_and(|earlier| {
            let is_the_same = earlier.news.subject == self.wish.subject;
            let is_read_anew = earlier.status() == Status::Cancelled && !is_the_same;
            heard.number + u64::from(is_read_anew) <= earlier.ended_after
        })
    }

    /// Then this call is not the one that a correction asks for.
    fn has_just_failed(&self) -> bool {
        let last = self.history.writes().next();
        last.is_some_and(|it| it.status() == Status::Failed && it.news.subject == self.wish.subject)
    }

    /// "Stop" may be about something else, or be what asks for this call.
    fn stopped_by(&self, stop: &Heard) -> Objection<T> {
        let before = self.before_the_call().filter(|it| it.number < stop.number);
        let before: Vec<&str> = before.map(Heard::text).collect();
        let was_kept_back = self.earlier.is_some_and(|it| it.status().was_kept_back());
        let mut writes = self.history.recent_writes(stop.utterance.opened_at);
        let nothing_came_between = stop.follows == Follows::Nothing && writes.next().is_none();
        match stop::aim(stop.text(), &before, &self.wish.subject) {
            _ if was_kept_back => Some(Outcome::Cancelled),
            Aim::AtIt => Some(Outcome::Cancelled),
            Aim::Elsewhere => None,
            _ if matches!(self.wish.kind, Kind::Undo(_)) => None,
            Aim::AtWhateverIsNext if nothing_came_between => Some(Outcome::Cancelled),
            Aim::AtWhateverIsNext | Aim::Unclear => Some(hand_back(stop)),
        }
    }

    /// An undo that the user did not ask for in so many words serves their stop, and so another
    /// stop says the same again.
    fn repeats_the_stop_that_it_serves(&mut self, stop: &Heard) -> Result<bool, Unread> {
        let Kind::Undo(key) = &self.wish.kind else {
            return Ok(false);
        };
        let Some(done) = self.history.latest_that_ran(key) else {
            return Ok(false);
        };
        let since = self.before_the_call().chain([stop]);
        let mut since = since.filter(|it| !it.had_reached(done.made));
        let stops_that = self.reader.meaning(self.now, stop, &done.news.subject)?;
        Ok(stops_that.objects()
            && !since.any(|heard| stop::is_asked_for_in(heard.text(), &self.wish.subject)))
    }

    fn is_named_in(&self, heard: &Heard) -> bool {
        stop::is_named_in(heard.text(), &self.wish.subject)
    }

    fn before_the_call(&self) -> impl DoubleEndedIterator<Item = &'a Heard> + use<'a, T> {
        let made = self.made;
        let all = self.history.heard_after(0);
        all.filter(move |heard| heard.had_reached(made))
    }

    fn meaning(&mut self, heard: &Heard) -> Result<Intent, Unread> {
        self.reader.meaning(self.now, heard, &self.wish.subject)
    }
}

fn hand_back<T>(heard: &Heard) -> Outcome<T> {
    let words = heard.utterance.text.clone();
    words.map_or(Outcome::Unconfirmed, Outcome::HandedBack)
}
