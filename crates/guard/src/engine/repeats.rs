//! The first table: what a call gets that equals an earlier one. The first row that fits decides.

use super::Guard;
use super::jobs::Job;
use crate::calls::{Kind, Wish};
use crate::english::asking::{self, Line, Times};
use crate::english::stop;
use crate::history::{Follows, Heard, Made, Run, Write};
use crate::reader::Unread;
use crate::{Classifier, English, Intent, JobId, Outcome, Status};

pub(super) enum Gets<T> {
    /// A job of its own, if the user's words allow.
    Run,
    ThatJob(JobId),
    Answer(Outcome<T>),
    /// An answer that says it was done once, with this result.
    DoneOnce(T),
}

impl<T: Clone> Guard<T> {
    pub(super) fn look_up_repeat(&mut self, wish: &Wish, made: Made) -> Result<Gets<T>, Unread> {
        let pending = self.jobs_for(&wish.key).last().map(|job| job.id);
        let first = self.history.latest_that_ran(&wish.key).cloned();
        if !self.config.dedupe || pending.is_none() && self.is_new_or_handed_back(wish) {
            return Ok(Gets::Run);
        }

        // The model never got the first one's outcome.
        let is_lost = |job: &&Job| !self.calls.await_job(job.id);
        if let Some(job) = self.jobs_for(&wish.key).find(is_lost) {
            return Ok(Gets::ThatJob(job.id));
        }
        let is_untold = |first: &&Write<T>| first.told_from.is_none_or(|told| made.at < told);
        let untold = first
            .as_ref()
            .filter(|it| pending.is_none() && is_untold(it));
        if let Some(first) = untold.filter(|first| !first.was_told_at_once()) {
            return Ok(Gets::Answer(first.outcome.clone()));
        }

        // The first one's outcome is unknown.
        if first.as_ref().map(Write::status) == Some(Status::Unknown) {
            return Ok(Gets::Answer(Outcome::Unknown));
        }

        // The tool repeats.
        if wish.repeats {
            return Ok(Gets::Run);
        }

        // The user asked for another, or for a count.
        if self.is_listening() {
            return Err(Unread);
        }
        if self.is_wanted_more_often(wish, made)? {
            return Ok(Gets::Run);
        }

        // The first is still pending, or was when the call was made.
        if let Some(job) = pending {
            return Ok(Gets::ThatJob(job));
        }
        if let Some(first) = untold {
            return Ok(Gets::Answer(first.outcome.clone()));
        }
        let Some(first) = first else {
            return Ok(Gets::Run);
        };

        // The first failed, or the user wants another try, or has asked since another write.
        if first.status() == Status::Failed
            || first.status() == Status::Unclear && self.said_to_try_again(&first)
            || self.has_asked_since_another_write(wish, &first)?
        {
            return Ok(Gets::Run);
        }

        // Any other, unless the model insists and the user has asked since the first call.
        if self.insists_and_was_asked(wish, made, &first)? {
            return Ok(Gets::Run);
        }
        Ok(match first.outcome.result() {
            Some(result) => Gets::DoneOnce(result.clone()),
            None => Gets::Answer(first.outcome),
        })
    }

    /// Whether the tool repeats, or the user may want `request` more often than it has run.
    #[cfg(feature = "json")]
    pub(crate) fn may_run_again(&mut self, request: &crate::Request) -> bool {
        let (wish, made) = (self.wish_of(request), self.made_now(self.now));
        wish.repeats || self.is_wanted_more_often(&wish, made).unwrap_or(true)
    }

    fn jobs_for<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Job> {
        self.jobs.iter().filter(move |job| job.wish.key == key)
    }

    /// A call that was handed back had passed this table.
    fn is_new_or_handed_back(&self, wish: &Wish) -> bool {
        let latest = self.history.latest(&wish.key).map(Write::status);
        self.history.latest_that_ran(&wish.key).is_none()
            || matches!(latest, Some(Status::HandedBack | Status::Unconfirmed))
    }

    fn is_wanted_more_often(&mut self, wish: &Wish, made: Made) -> Result<bool, Unread> {
        let said = || {
            self.history
                .heard_after(0)
                .filter(|it| it.had_reached(made))
        };
        let times = |heard: &Heard| asking::times(heard.text(), &wish.subject);

        // "Another" holds only until the user says something else.
        if let Some(last) = said().rfind(|heard| asking::line(heard.text()) == Line::More) {
            let more = match (
                times(last),
                self.reader.meaning(self.now, last, &wish.subject)?,
            ) {
                (Some(Times::More(count)), _) => count,
                (_, Intent::Another) => 1,
                _ => 0,
            };
            if self.runs_since(last, wish) < more {
                return Ok(true);
            }
        }

        // To restate a count is not to ask for that many more.
        let Some(Times::InAll(count)) = said().rev().find_map(times) else {
            return Ok(false);
        };
        let first_said = said().find(|heard| times(heard) == Some(Times::InAll(count)));
        Ok(first_said.is_some_and(|heard| self.runs_since(heard, wish) < count))
    }

    /// How many calls for `wish` that `heard` may have drawn have run, or are about to.
    fn runs_since(&self, heard: &Heard, wish: &Wish) -> usize {
        let stands = |it: &&Write<T>| it.news.key == wish.key && it.status().may_stand();
        let ended = self.history.writes().filter(stands).map(|write| write.made);
        let pending = self.jobs_for(&wish.key).map(|job| job.made);
        let all = ended.chain(pending);
        all.filter(|made| heard.had_reached(*made)).count()
    }

    fn said_to_try_again(&self, first: &Write<T>) -> bool {
        self.history.heard_after(first.ended_after).any(|heard| {
            let accepts = heard.follows == Follows::OfferToTryAgain
                && asking::line(heard.text()) == Line::Yes;
            accepts || asking::says_to_try_again(heard.text())
        })
    }

    fn has_asked_since_another_write(
        &mut self,
        wish: &Wish,
        first: &Write<T>,
    ) -> Result<bool, Unread> {
        let ended = self.history.writes().map(|it| (&it.news.key, it.run));
        let running = self.jobs.iter().map(|job| (&job.wish.key, job.run()));
        let others = ended.chain(running).filter(|(key, _)| **key != wish.key);
        let is_since = |run: &Run| first.run.is_none_or(|first| run.number > first.number);
        let since = others.filter_map(|(_, run)| run).filter(is_since);
        let Some(after) = since.map(|run| run.after).min() else {
            return Ok(false);
        };
        // What it takes back was done anew, and a stop is all the asking that an undo gets.
        let undoes_anew = matches!(&wish.kind, Kind::Undo(key) if self.history.may_stand(key))
            && first.status() == Status::Committed;
        let counts = |heard: &Heard| {
            heard.number > after && !stop::names_other_values(heard.text(), &wish.subject)
        };
        Ok(undoes_anew || self.has_asked(wish, counts)?)
    }

    /// A question or a further request is no ground for a second write. Words that come after our
    /// answer begin another repeat, unless they are plainly about this request.
    fn insists_and_was_asked(
        &mut self,
        wish: &Wish,
        made: Made,
        first: &Write<T>,
    ) -> Result<bool, Unread> {
        let Some(answered_at) = first.repeat_answered_at.filter(|at| made.at >= *at) else {
            return Ok(false);
        };
        // To ask for it after a stop that came too late only takes that stop back.
        let mut after_stops = Vec::new();
        for heard in self.history.heard_after(first.made.after) {
            if self.reader.meaning(self.now, heard, &wish.subject)? == Intent::Stop {
                after_stops.push(heard.number + 1);
            }
            let is_a_stop = |sentence| English.classify(sentence, &wish.subject) == Intent::Stop;
            if heard.text().split_inclusive(['.', '!']).any(is_a_stop) {
                after_stops.push(heard.number);
            }
        }
        self.has_asked(wish, |heard| {
            let is_about_it = match asking::line(heard.text()) {
                _ if after_stops.contains(&heard.number) => false,
                Line::Question => false,
                _ if stop::is_about_another(heard.text(), &wish.subject) => false,
                Line::More
                    if heard.utterance.spoken_by > answered_at || heard.text().ends_with('?') =>
                {
                    stop::is_named_in(heard.text(), &wish.subject)
                }
                _ => true,
            };
            is_about_it && !heard.had_reached(first.made)
        })
    }

    /// Whether the user said more than a yes, a thanks or a backchannel, or said yes to a question.
    fn has_asked(&mut self, wish: &Wish, counts: impl Fn(&Heard) -> bool) -> Result<bool, Unread> {
        // Then the call answers "Did you get that?", whatever came before.
        let mut lines = self
            .history
            .heard_after(0)
            .map(|heard| asking::line(heard.text()));
        if lines.rfind(|line| *line != Line::Nod) == Some(Line::Check) {
            return Ok(false);
        }
        for heard in self.history.heard_after(0).filter(|heard| counts(heard)) {
            let intent = self.reader.meaning(self.now, heard, &wish.subject)?;
            let says_more = matches!(asking::line(heard.text()), Line::More | Line::Question)
                && !matches!(intent, Intent::Agree | Intent::Stop | Intent::Replace);
            if says_more || heard.says_yes_to_a_question(intent) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
