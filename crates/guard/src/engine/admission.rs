//! Gives each call what the tables say, in the order of the calls: a job of its own, a share in a
//! running one, or an answer.

use std::time::Duration;

use super::Guard;
use super::repeats::Gets;
use crate::calls::{Answer, Kind, Owed, Wish};
use crate::history::{Made, Write};
use crate::reader::Unread;
use crate::{Action, JobId, Outcome, Request};

/// Of jobs, and of calls that wait for the user's words.
const MOST_AT_ONCE: usize = 1024;
/// Calls that come this close were made together, so the second does not insist on the first.
const TOGETHER: Duration = Duration::from_millis(20);

impl<T: Clone> Guard<T> {
    pub(super) fn wish_of(&mut self, request: &Request) -> Wish {
        self.keys
            .wish_of(request, |key| self.history.may_stand(key))
    }

    /// The model has made a call, which an app may take a while to bring to the guard.
    pub(crate) fn call_made(&mut self, now: Duration) -> Made {
        self.now = self.now.max(now);
        self.link.server_spoke(self.now, &self.config);
        self.listener.model_went_on(self.now);
        self.notes.wait_until(None);
        self.made_now(now)
    }

    pub(crate) fn made_now(&mut self, now: Duration) -> Made {
        self.now = self.now.max(now);
        let has_its_words = self.listener.is_open() || self.history.user_spoke_last(self.now);
        let wait = if has_its_words {
            Duration::ZERO
        } else {
            self.config.round_trip
        };
        Made {
            at: self.now,
            heard_until: self.now,
            after: self.history.utterances + u64::from(self.listener.is_open()),
            words_due_by: self.now.saturating_add(wait),
        }
    }

    /// Takes a call that was `made` earlier, and whose id has since had this `life`.
    #[cfg(feature = "json")]
    pub(crate) fn handle_call(
        &mut self,
        now: Duration,
        id: String,
        request: &Request,
        made: Made,
        life: crate::calls::Life,
    ) -> Vec<Action<T>> {
        self.step(now, |guard| {
            let wish = guard.wish_of(request);
            guard.calls.add(id, wish, made, life);
            guard.drop_calls_if_given_up();
        })
    }

    pub(super) fn decide_calls(&mut self) {
        for at in 0..self.calls.open.len() {
            let call = &self.calls.open[at];
            let Owed::Undecided(wish, made) = &call.owed else {
                continue;
            };
            let (id, wish, made) = (call.id.clone(), wish.clone(), *made);
            self.calls.open[at].owed = match self.decide(&id, &wish, made) {
                Ok(owed) => owed,
                Err(Unread) if self.calls.open.len() - at > MOST_AT_ONCE => too_many(),
                Err(Unread) => return,
            };
        }
    }

    /// When a call that waits for no words may be decided.
    pub(super) fn next_decision(&self) -> Option<Duration> {
        self.calls.open.iter().find_map(|call| match call.owed {
            Owed::Undecided(_, made) => Some(self.settled_at(made)),
            _ => None,
        })
    }

    fn settled_at(&self, made: Made) -> Duration {
        made.at
            .saturating_add(if self.listener.has_only_transcripts() {
                self.config.round_trip
            } else {
                TOGETHER
            })
    }

    fn decide(&mut self, call: &str, wish: &Wish, made: Made) -> Result<Owed<T>, Unread> {
        let gets = match wish.kind {
            Kind::Read => Gets::Run,
            _ => self.look_up_repeat(wish, made)?,
        };
        let is_settled = self.now >= self.settled_at(made);
        // With no voice detection, a call may come ahead of any sign of the words that drew it.
        let words_may_follow = !is_settled && self.listener.has_only_transcripts();
        match gets {
            Gets::Run if self.jobs.len() >= MOST_AT_ONCE => Ok(too_many()),
            // The job is held until the words have come.
            Gets::Run if wish.kind == Kind::Read || self.is_listening() => {
                Ok(self.start_job(call, wish, made, None))
            }
            Gets::Run => match self.words_on(wish, made).objection(None)? {
                None => Ok(self.start_job(call, wish, made, Some(self.history.utterances))),
                Some(_) if words_may_follow => Err(Unread),
                Some(objection) => Ok(self.keep_back(wish, made, objection)),
            },
            Gets::ThatJob(job) if words_may_follow && self.calls.await_job(job) => Err(Unread),
            Gets::ThatJob(job) => Ok(self.join(job)),
            Gets::Answer(outcome) => {
                let news = self.history.latest_that_ran(&wish.key);
                let news = news.map(|write| write.news.clone());
                Ok(Owed::Answer(Answer { outcome, news }))
            }
            Gets::DoneOnce(_) if !is_settled => Err(Unread),
            Gets::DoneOnce(result) => {
                self.history.repeat_answered(&wish.key, self.now);
                let news = self.history.latest_that_ran(&wish.key);
                Ok(Owed::Answer(Answer {
                    outcome: Outcome::Repeated(result),
                    news: news.map(|write| write.news.clone()),
                }))
            }
        }
    }

    fn join(&mut self, id: JobId) -> Owed<T> {
        for job in self.jobs.iter_mut().filter(|job| job.id == id) {
            job.expires_at = None;
        }
        // What the model said while it thought the job lost is not fit to play.
        if self.config.playback && !self.calls.await_job(id) {
            self.actions.push(Action::DropPlayback);
        }
        Owed::OutcomeOf(id)
    }

    /// Answers a call that gets no job.
    fn keep_back(&mut self, wish: &Wish, made: Made, outcome: Outcome<T>) -> Owed<T> {
        let news = wish.news(outcome.status(), outcome.quote());
        let earlier = self.history.latest(&wish.key).map(Write::status);
        if let Some(news) = &news {
            if earlier != Some(news.status) {
                self.notes.tell(news.clone());
            }
            self.write_ended(outcome.clone(), news.clone(), made, None);
        }
        Owed::Answer(Answer { outcome, news })
    }
}

fn too_many<T>() -> Owed<T> {
    Owed::Answer(Answer {
        outcome: Outcome::Failed("too many requests at once".into()),
        news: None,
    })
}
