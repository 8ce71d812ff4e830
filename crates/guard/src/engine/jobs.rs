//! A job from its start to its outcome.
//!
//! Jobs go in the order in which they were ready, lookups too, and keep their distance. So they meet
//! each other's effects as they would with no guard.

use std::time::Duration;

use super::Guard;
use crate::calls::{Answer, Kind, Owed, Wish};
use crate::history::{Made, Run, Write};
use crate::notes::News;
use crate::{Action, JobId, Outcome, Status};

/// Jobs that were ready this close together go together.
const NO_DISTANCE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, Debug)]
enum Phase {
    Preparing,
    ReadyAt(Duration),
    /// It can no longer be stopped.
    Committing {
        held_for: Duration,
        run: Run,
    },
}

#[derive(Debug)]
pub(super) struct Job {
    pub(super) id: JobId,
    pub(super) wish: Wish,
    pub(super) made: Made,
    phase: Phase,
    /// How many utterances have had their say on it. None until those ahead of its call have.
    pub(super) judged: Option<u64>,
    pub(super) was_stopped_too_late: bool,
    /// The server cancelled its call for no reason that we heard. It ends then, unless asked again.
    pub(super) expires_at: Option<Duration>,
    /// Its call crossed the news of an earlier try, which the model will take for this one's end.
    crossed_a_note: bool,
    pub(super) was_resumed: bool,
    receipt: Option<String>,
}

impl Job {
    pub(super) fn is_read(&self) -> bool {
        self.wish.kind == Kind::Read
    }

    pub(super) fn is_committing(&self) -> bool {
        matches!(self.phase, Phase::Committing { .. })
    }

    /// None unless it may be changing something.
    pub(super) fn run(&self) -> Option<Run> {
        match (self.phase, &self.wish.kind) {
            (Phase::Committing { run, .. }, Kind::Write | Kind::Undo(_)) => Some(run),
            _ => None,
        }
    }
}

impl<T: Clone> Guard<T> {
    pub(super) fn start_job(
        &mut self,
        call: &str,
        wish: &Wish,
        made: Made,
        judged: Option<u64>,
    ) -> Owed<T> {
        self.jobs_started += 1;
        let id = JobId(self.jobs_started);
        let earlier = self.history.latest(&wish.key);
        let crossed_its_end =
            earlier.is_some_and(|it| it.status().was_kept_back() && it.ended_at > made.at);
        let crossed_a_note =
            crossed_its_end || self.notes.would_cross(&wish.key, made.at, &self.config);
        if !self.history.may_stand(&wish.key) {
            self.notes.retract(&wish.key);
        }
        // The model is doing what the note would have it offer.
        if let Kind::Undo(undone) = &wish.kind {
            self.notes.retract(undone);
        }
        self.jobs.push(Job {
            id,
            wish: wish.clone(),
            made,
            phase: Phase::Preparing,
            judged,
            was_stopped_too_late: false,
            expires_at: None,
            crossed_a_note,
            was_resumed: false,
            receipt: None,
        });
        self.actions.push(Action::Prepare {
            job: id,
            call: call.to_owned(),
        });
        Owed::OutcomeOf(id)
    }

    /// Whether the model may take `job` to be over, so that only a note can put it right.
    pub(super) fn is_lost_to_the_model(&self, job: &Job) -> bool {
        // A resumed session may have forgotten the call, and would tell the user so.
        let was_spoken_over = job.was_resumed && job.made.after < self.history.utterances;
        // Its answer to a stop is a guess until the commit has ended.
        let is_guessed_at = was_spoken_over || job.was_stopped_too_late;
        job.crossed_a_note || is_guessed_at || !self.calls.await_job(job.id)
    }

    pub(super) fn on_prepared(&mut self, id: JobId) {
        let is_it = |job: &Job| job.id == id && matches!(job.phase, Phase::Preparing);
        if let Some(at) = self.jobs.iter().position(is_it) {
            let mut job = self.jobs.remove(at);
            job.phase = Phase::ReadyAt(self.now);
            self.jobs.push(job);
        }
    }

    pub(super) fn on_receipt(&mut self, id: JobId, text: String) {
        if let Some(job) = self.jobs.iter_mut().find(|job| job.id == id) {
            self.keys.keep_receipt(&job.wish.key, &text);
            job.receipt = Some(text);
        }
    }

    /// The place of the job that is next to go, and when it was ready.
    fn next_in_line(&self) -> Option<(usize, Duration)> {
        let mut all = self.jobs.iter().enumerate();
        all.find_map(|(at, job)| match job.phase {
            Phase::ReadyAt(ready_at) => Some((at, ready_at)),
            _ => None,
        })
    }

    /// When the next job may go, if the user is quiet then.
    pub(super) fn next_release(&self) -> Option<Duration> {
        let (at, ready_at) = self.next_in_line()?;
        let job = &self.jobs[at];
        if !self.config.hold {
            return Some(ready_at);
        }
        let delays = self.jobs.iter().map(|running| match running.phase {
            Phase::Committing { held_for, .. } => held_for.saturating_sub(NO_DISTANCE),
            _ => Duration::ZERO,
        });
        let at_its_distance = ready_at.saturating_add(delays.max().unwrap_or_default());
        if job.is_read() {
            return Some(at_its_distance);
        }
        let grace_ends = job.made.at.saturating_add(self.grace());
        job.expires_at
            .is_none()
            .then_some(at_its_distance.max(grace_ends))
    }

    fn grace(&self) -> Duration {
        let usual = self.config.grace;
        if self.hears_late {
            usual.saturating_add(usual / 3)
        } else {
            usual
        }
    }

    pub(super) fn release_jobs(&mut self) {
        while let Some((at, ready_at)) = self.next_in_line()
            && self.next_release().is_some_and(|time| time <= self.now)
            && (self.jobs[at].is_read() || !self.config.hold || !self.is_listening())
        {
            self.runs += 1;
            self.jobs[at].phase = Phase::Committing {
                held_for: self.now - ready_at,
                run: Run {
                    number: self.runs,
                    after: self.history.utterances,
                },
            };
            self.actions.push(Action::Commit(self.jobs[at].id));
        }
    }

    pub(super) fn expire_jobs(&mut self) {
        while let Some(job) = self
            .jobs
            .iter()
            .find(|job| !job.is_committing() && job.expires_at.is_some_and(|time| self.now >= time))
            && !self.is_listening()
        {
            self.abort_job(job.id, Outcome::Unconfirmed);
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
        let status = outcome.status();
        if let (Kind::Undo(undone), Status::Committed) = (&job.wish.kind, status) {
            self.on_undone(undone);
        }
        let news = job
            .wish
            .news(status, job.receipt.clone().or(outcome.quote()));
        if let Some(news) = &news {
            if job.was_stopped_too_late && status.may_stand() {
                self.notes.tell(news.clone().too_late());
            } else if self.needs_a_note(&job, status) {
                self.notes.tell(news.clone());
            }
            let run = job.run().filter(|_| status.may_stand());
            self.write_ended(outcome.clone(), news.clone(), job.made, run);
        }
        self.calls.job_ended(id, &Answer { outcome, news });
    }

    /// A result under a live id needs none, unless a note is about to replace its reply.
    fn needs_a_note(&self, job: &Job, status: Status) -> bool {
        status.was_kept_back() || self.is_lost_to_the_model(job) || self.notes.has_news()
    }

    pub(super) fn write_ended(
        &mut self,
        outcome: Outcome<T>,
        news: News,
        made: Made,
        run: Option<Run>,
    ) {
        self.history.write_ended(Write {
            outcome,
            news,
            made,
            run,
            ended_at: self.now,
            ended_after: self.history.utterances,
            told_from: None,
            repeat_answered_at: None,
        });
    }

    pub(super) fn on_undone(&mut self, key: &str) {
        let Some(write) = self.history.latest(key).cloned() else {
            return;
        };
        self.history.forget(key);
        self.write_ended(Outcome::Cancelled, write.news.cancelled(), write.made, None);
        self.notes.retract(key);
    }
}
