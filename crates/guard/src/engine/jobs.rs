//! A job from its start to its outcome.

use std::time::Duration;

use super::Guard;
use crate::calls::{Answer, Kind, Owed, Wish};
use crate::notes::News;
use crate::{Action, Config, JobId, Outcome, Status};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    Preparing,
    Prepared,
    /// It can no longer be stopped.
    Committing,
    /// The same, and the user has objected since.
    CommittingTooLate,
}

#[derive(Debug)]
pub(super) struct Job {
    pub(super) id: JobId,
    pub(super) wish: Wish,
    pub(super) called_at: Duration,
    pub(super) phase: Phase,
    /// Whether the utterance behind its call has been read. It may still have been open then.
    pub(super) admitted: bool,
    /// How many utterances there had been when it was admitted.
    pub(super) asked_after: u64,
    /// It is an undo that the user asked for with a stop, so another stop says the same again.
    pub(super) serves_a_stop: bool,
    /// The server cancelled its call for no reason that we heard. It ends then, unless asked again.
    pub(super) expires_at: Option<Duration>,
    /// Its call crossed a note about an earlier try, which the model will take for this one's end.
    pub(super) crossed_a_note: bool,
}

impl Job {
    pub(super) fn is_read(&self) -> bool {
        self.wish.kind == Kind::Read
    }

    pub(super) fn is_committing(&self) -> bool {
        matches!(self.phase, Phase::Committing | Phase::CommittingTooLate)
    }

    fn grace_ends(&self, config: &Config) -> Duration {
        self.called_at.saturating_add(config.grace)
    }

    pub(super) fn deadlines(&self, config: &Config) -> [Option<Duration>; 2] {
        let grace_ends = (!self.is_read()).then(|| self.grace_ends(config));
        [self.expires_at, grace_ends]
    }
}

impl<T: Clone> Guard<T> {
    pub(super) fn start_job(&mut self, call: &str, wish: Wish) -> Owed<T> {
        self.jobs_started += 1;
        let id = JobId(self.jobs_started);
        let admitted = !self.is_listening();
        let serves_a_stop = matches!(wish.kind, Kind::Undo(_)) && !self.was_asked_for(&wish);
        let crossed_a_note = self.notes.awaits_reply_about(&wish.key);
        if wish.kind != Kind::Read {
            self.notes.retract(&wish.key);
        }
        self.jobs.push(Job {
            id,
            wish,
            called_at: self.now,
            phase: Phase::Preparing,
            admitted,
            asked_after: self.history.utterances,
            serves_a_stop,
            expires_at: None,
            crossed_a_note,
        });
        self.actions.push(Action::Prepare {
            job: id,
            call: call.to_owned(),
        });
        Owed::OutcomeOf(id)
    }

    /// Whether the model takes `job` to be over, so that only a note can put it right.
    pub(super) fn is_lost_to_the_model(&self, job: &Job) -> bool {
        job.crossed_a_note || !self.calls.await_job(job.id)
    }

    pub(super) fn on_prepared(&mut self, id: JobId) {
        if let Some(job) = self.jobs.iter_mut().find(|job| job.id == id)
            && job.phase == Phase::Preparing
        {
            job.phase = Phase::Prepared;
        }
    }

    pub(super) fn on_receipt(&mut self, id: JobId, text: &str) {
        if let Some(job) = self.jobs.iter().find(|job| job.id == id) {
            self.keys.keep_receipt(&job.wish.key, text);
        }
    }

    pub(super) fn commit_or_expire(&mut self, at: usize) {
        let user_is_quiet = !self.is_listening();
        let job = &mut self.jobs[at];
        let id = job.id;
        let is_clear =
            user_is_quiet && self.now >= job.grace_ends(&self.config) && job.expires_at.is_none();
        let has_expired = user_is_quiet && job.expires_at.is_some_and(|time| self.now >= time);
        if job.phase == Phase::Prepared && (is_clear || job.is_read() || !self.config.hold) {
            job.phase = Phase::Committing;
            self.actions.push(Action::Commit(id));
        } else if has_expired && !job.is_committing() {
            let key = job.wish.key.clone();
            self.expire(id, &key);
        }
    }

    /// The user has not objected to a job that expires, so a fresh call for it may run.
    fn expire(&mut self, id: JobId, key: &str) {
        let is_the_first = self.history.outcome_of(key).is_none();
        self.abort_job(id, Outcome::Unconfirmed);
        if is_the_first {
            self.history.forget(key);
        }
    }

    pub(super) fn abort_job(&mut self, id: JobId, outcome: Outcome<T>) {
        self.actions.push(Action::Abort(id));
        self.end_job(id, outcome);
    }

    pub(super) fn end_job(&mut self, id: JobId, outcome: Outcome<T>) {
        let Some(at) = self.jobs.iter().position(|job| job.id == id) else {
            return;
        };
        let job = self.jobs.remove(at);
        if let (Kind::Undo(undone), Outcome::Committed(_)) = (&job.wish.kind, &outcome) {
            self.on_undone(undone);
        }
        let status = match (outcome.status(), job.phase) {
            (Status::Committed, Phase::CommittingTooLate) => Status::TooLate,
            (status, _) => status,
        };
        let news = job.wish.news(status);
        if let Some(news) = &news {
            // A plain result under a live id needs no note, unless a note is about to replace its reply.
            let is_plain = match status {
                Status::Committed => true,
                // The model may be answering the user as if it had gone through.
                Status::Failed | Status::Unknown => !self.is_listening(),
                _ => false,
            };
            if !is_plain || self.is_lost_to_the_model(&job) || self.notes.has_news() {
                self.notes.tell(news.clone());
            }
            self.keep_outcome(outcome.clone(), news.clone(), job.asked_after);
        }
        self.calls.job_ended(id, &Answer { outcome, news });
    }

    /// Where one more of a key was withdrawn, the first still stands, and a repeat must not run it.
    fn keep_outcome(&mut self, outcome: Outcome<T>, news: News, asked_after: u64) {
        match self.earlier_outcome(&news.key).cloned() {
            Some(first) if first.outcome.may_stand() && !outcome.may_stand() => {
                self.key_ended(first.outcome, first.news, asked_after);
            }
            _ => self.key_ended(outcome, news, asked_after),
        }
    }

    pub(super) fn on_undone(&mut self, key: &str) {
        let Some(ended) = self.history.outcome_of(key) else {
            return;
        };
        let news = News {
            status: Status::Cancelled,
            ..ended.news.clone()
        };
        self.key_ended(Outcome::Cancelled, news, self.history.utterances);
        self.notes.retract(key);
    }
}
