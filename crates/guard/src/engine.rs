//! Decides which jobs commit, and answers their calls.
//!
//! Whatever the order of events: a key commits at most once, nothing commits while the user speaks,
//! and each live call gets exactly one answer.

use std::time::Duration;

use crate::calls::{Answer, Calls, LiveCall, Owed};
use crate::history::{Ended, History};
use crate::listener::{Listener, Utterance};
use crate::notes::{Moment, News, Notes};
use crate::{Action, Classifier, Config, English, Event, Intent, JobId, Outcome, Status};

/// How long the call that a correction asks for may take to come.
const NEW_CALL_WITHIN: Duration = Duration::from_secs(2);
const MOST_JOBS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Preparing,
    Prepared,
    /// It can no longer be stopped.
    Committing {
        user_objected: bool,
    },
}

#[derive(Debug)]
struct Job {
    id: JobId,
    key: String,
    subject: String,
    /// The key that it reverses.
    undoes: Option<String>,
    called_at: Duration,
    phase: Phase,
    /// Whether the utterance behind its call has been read. It may still have been open then.
    admitted: bool,
    /// The server cancelled its call for no reason that we heard. It ends then, unless asked again.
    expires_at: Option<Duration>,
}

impl Job {
    fn is_committing(&self) -> bool {
        matches!(self.phase, Phase::Committing { .. })
    }

    fn grace_ends(&self, config: &Config) -> Duration {
        self.called_at.saturating_add(config.grace)
    }

    /// Whether the utterance that resolves `now` is the one that drew this job's call. A
    /// transcript and the call that it causes come together, in either order.
    fn is_caused_by_utterance(&self, now: Duration, config: &Config) -> bool {
        !self.admitted && now <= self.called_at.saturating_add(config.round_trip)
    }
}

/// A response that went out while its call's turn was open. It may have crossed an `interrupted`.
#[derive(Debug)]
struct RiskyResponse {
    call: String,
    sent_at: Duration,
    news: News,
}

/// The guard of one conversation. It remembers the outcomes of the last 1,024 keys.
pub struct Guard<T> {
    config: Config,
    classifier: Box<dyn Classifier + Send + Sync>,
    now: Duration,
    listener: Listener,
    notes: Notes,
    calls: Calls<T>,
    history: History<T>,
    jobs: Vec<Job>,
    jobs_started: u64,
    /// Until then, an `interrupted` is the effect of text that we sent.
    own_text_until: Option<Duration>,
    risky_response: Option<RiskyResponse>,
    actions: Vec<Action<T>>,
}

impl<T: Clone> Guard<T> {
    /// A guard that reads the user with [`English`].
    pub fn new(config: Config) -> Self {
        Self::with_classifier(config, English)
    }

    /// A guard that reads the user with your own classifier.
    pub fn with_classifier(
        config: Config,
        classifier: impl Classifier + Send + Sync + 'static,
    ) -> Self {
        Self {
            config,
            classifier: Box::new(classifier),
            now: Duration::ZERO,
            listener: Listener::default(),
            notes: Notes::default(),
            calls: Calls::new(),
            history: History::new(),
            jobs: Vec::new(),
            jobs_started: 0,
            own_text_until: None,
            risky_response: None,
            actions: Vec::new(),
        }
    }

    /// Takes one event, and returns what to do, in order. `now` counts from any fixed moment.
    #[must_use]
    pub fn handle(&mut self, now: Duration, event: Event<T>) -> Vec<Action<T>> {
        self.now = self.now.max(now);
        let was_listening = self.listener.is_open();
        self.take_in(event);
        if self.listener.is_open() && !was_listening {
            self.notes.user_spoke();
        }
        self.advance();
        std::mem::take(&mut self.actions)
    }

    /// When to send [`Event::Tick`] if nothing else happens. It changes with every event.
    pub fn deadline(&self) -> Option<Duration> {
        let mut times = vec![
            self.listener.deadline(&self.config),
            self.notes.deadline(),
            self.own_text_until,
        ];
        for job in &self.jobs {
            times.push(job.expires_at);
            times.push(Some(job.grace_ends(&self.config)));
        }
        times
            .into_iter()
            .flatten()
            .filter(|time| *time > self.now)
            .min()
    }

    /// Whether every job has ended, every live call has its answer, and nothing is left to tell.
    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty() && self.calls.is_empty() && !self.notes.has_news()
    }

    fn take_in(&mut self, event: Event<T>) {
        let now = self.now;
        match event {
            Event::Call { id, key, subject } => self.on_call(id, key, subject),
            Event::Undo {
                id,
                key,
                subject,
                undoes,
            } => self.on_undo(id, key, subject, undoes),
            Event::NonBlocking(id) => self.on_non_blocking(&id),
            Event::Cancelled(id) => self.on_cancelled(&id),
            Event::SpeechStarted => self.listener.started(now),
            Event::SpeechEnded => self.listener.ended(now),
            Event::Transcript(text) => self.listener.transcript(now, &text),
            Event::Typed(text) => self.on_typed(text),
            Event::Interrupted => self.on_interrupted(),
            Event::ModelSpoke => {
                self.history.model_spoke();
                self.notes.model_spoke(now, &self.config);
            }
            Event::GenerationComplete => self.notes.generated(),
            Event::TurnComplete => {
                self.notes.generated();
                self.calls.turn_completed();
                self.risky_response = None;
            }
            Event::Prepared(id) => self.on_prepared(id),
            Event::Committed(id, result) => self.end_job(id, Outcome::Committed(result)),
            Event::Failed(id, why) => self.end_job(id, Outcome::Failed(why)),
            Event::Unknown(id) => self.end_job(id, Outcome::Unknown),
            Event::Undone(key) => self.on_undone(&key),
            Event::Tick => {}
        }
    }

    // Calls.

    fn on_call(&mut self, id: String, key: String, subject: String) {
        if self.calls.has_seen(&id) {
            return;
        }
        self.notes.wait_until(None);
        let owed = if let Some(job) = self.join_running_job(&key) {
            Owed::OutcomeOf(job)
        } else if let Some(outcome) = self.outcome_without_a_job(&key, &subject) {
            Owed::Answer(self.answer_at_once(key, subject, outcome))
        } else {
            Owed::OutcomeOf(self.start_job(&id, key, subject, None))
        };
        self.calls.add(id, owed);
    }

    fn on_undo(&mut self, id: String, key: String, subject: String, undoes: String) {
        let may_stand = self
            .history
            .outcome_of(&undoes)
            .is_some_and(|ended| ended.answer.outcome.may_stand());
        let is_underway = self.jobs.iter().any(|job| job.key == key);
        let may_have_run = self
            .earlier_outcome(&key)
            .is_some_and(|ended| matches!(ended.answer.outcome, Outcome::Unknown));
        if !may_stand || is_underway || may_have_run || self.jobs.len() >= MOST_JOBS {
            return self.on_call(id, key, subject);
        }
        if !self.calls.has_seen(&id) {
            // The model is doing what the note would have it offer.
            self.notes.retract(&undoes);
            let job = self.start_job(&id, key, subject, Some(undoes));
            self.calls.add(id, Owed::OutcomeOf(job));
        }
    }

    /// The job that is already running for `key`, which a repeated call shares.
    fn join_running_job(&mut self, key: &str) -> Option<JobId> {
        if !self.config.dedupe {
            return None;
        }
        let job = self.jobs.iter_mut().find(|job| job.key == key)?;
        job.expires_at = None;
        // What the model said while it thought the job lost is not fit to play.
        if self.config.playback && !self.calls.await_job(job.id) {
            self.actions.push(Action::DropPlayback);
        }
        Some(job.id)
    }

    /// The outcome of a call for which no job may start.
    fn outcome_without_a_job(&self, key: &str, subject: &str) -> Option<Outcome<T>> {
        if let Some(ended) = self.earlier_outcome(key)
            && ended.answer.outcome.may_stand()
        {
            return Some(ended.answer.outcome.clone());
        }
        if self.jobs.len() >= MOST_JOBS {
            return Some(Outcome::Failed("too many requests at once".into()));
        }
        if self.listener.is_open() {
            // The words behind the call are still to come, and are read when they do.
            return None;
        }
        self.objection(key, subject)
    }

    fn answer_at_once(&mut self, key: String, subject: String, outcome: Outcome<T>) -> Answer<T> {
        let is_news = self.earlier_outcome(&key).is_none();
        let news = News {
            key,
            subject,
            status: status_of(&outcome),
        };
        let answer = Answer { outcome, news };
        if is_news {
            self.notes.tell(answer.news.clone());
            self.history.key_ended(self.now, answer.clone());
        }
        answer
    }

    fn earlier_outcome(&self, key: &str) -> Option<&Ended<T>> {
        if self.config.dedupe {
            self.history.outcome_of(key)
        } else {
            None
        }
    }

    fn on_non_blocking(&mut self, id: &str) {
        self.calls.does_not_block(id);
        if self
            .risky_response
            .as_ref()
            .is_some_and(|response| response.call == id)
        {
            self.risky_response = None;
        }
    }

    fn on_cancelled(&mut self, id: &str) {
        let user_caused_it = self.listener.is_open() || self.own_text_is_landing();
        let abandoned = self.calls.job_awaited_only_by(id);
        self.drop_calls(|call| call.id == id);
        if !user_caused_it
            && let Some(job) = self.jobs.iter_mut().find(|job| Some(job.id) == abandoned)
        {
            job.expires_at = Some(self.now.saturating_add(self.config.transcript_timeout));
        }
    }

    fn on_interrupted(&mut self) {
        if !self.own_text_is_landing() {
            self.listener.interrupted(self.now);
        }
        self.notes.interrupted(self.now);
        self.drop_calls(|call| call.in_open_turn);
        if let Some(response) = self.risky_response.take()
            && self.now < response.sent_at.saturating_add(self.config.round_trip)
            && self.config.dropped_calls
            && !self.notes.has_news()
        {
            self.notes.tell(response.news);
        }
    }

    /// Forgets calls that the server has dropped. An answer that one was due goes into a note.
    fn drop_calls(&mut self, is_dead: impl Fn(&LiveCall<T>) -> bool) {
        if !self.config.dropped_calls {
            return;
        }
        for call in self.calls.take(is_dead) {
            if let Owed::Answer(answer) = call.owed {
                self.notes.tell(answer.news);
            }
        }
    }

    // The user's words.

    fn on_typed(&mut self, text: String) {
        self.sent_own_text();
        self.notes.user_spoke();
        self.on_utterance(Utterance {
            opened_at: self.now,
            closed_at: self.now,
            text: Some(text),
        });
    }

    fn sent_own_text(&mut self) {
        self.own_text_until = Some(self.now.saturating_add(self.config.round_trip));
    }

    fn own_text_is_landing(&self) -> bool {
        self.own_text_until.is_some_and(|until| self.now < until)
    }

    fn intent(&self, utterance: &Utterance, subject: &str) -> Intent {
        match &utterance.text {
            Some(text) => self.classifier.classify(text, subject),
            None => Intent::Unsure,
        }
    }

    /// Why a new job for `key` may not commit, going by the last thing that the user said about it.
    fn objection(&self, key: &str, subject: &str) -> Option<Outcome<T>> {
        let ended = self.earlier_outcome(key);
        let was_withdrawn =
            ended.is_some_and(|ended| ended.answer.news.status == Status::Cancelled);
        for heard in self.history.utterances_since(ended, self.now) {
            match self.intent(&heard.utterance, subject) {
                Intent::Request | Intent::Change => return None,
                Intent::Agree if heard.follows_reply && !was_withdrawn => return None,
                Intent::Stop | Intent::Replace => return Some(Outcome::Cancelled),
                Intent::Unsure => return Some(Outcome::Unconfirmed),
                Intent::Agree | Intent::Neutral => {}
            }
        }
        Some(ended?.answer.outcome.clone())
    }

    fn on_utterance(&mut self, utterance: Utterance) {
        self.history.user_said(utterance.clone());
        let call_came = self
            .jobs
            .iter()
            .any(|job| job.is_caused_by_utterance(self.now, &self.config));
        let mut corrects = self.apply_to_recent_outcomes(&utterance);
        for at in (0..self.jobs.len()).rev() {
            let intent = self.intent(&utterance, &self.jobs[at].subject);
            corrects |= intent.corrects();
            self.apply_to_job(at, intent);
        }
        // A note now would cut off the call that the correction asks for.
        if corrects && !call_came {
            self.notes.wait_until(Some(self.now + NEW_CALL_WITHIN));
        }
    }

    /// Updates the news of what has just ended. Returns whether the utterance corrects a commit.
    fn apply_to_recent_outcomes(&mut self, utterance: &Utterance) -> bool {
        let mut corrects = false;
        for Answer { outcome, news } in self.history.recent_outcomes(utterance.opened_at) {
            let intent = self.intent(utterance, &news.subject);
            let committed = matches!(outcome, Outcome::Committed(_));
            if committed && intent.objects() {
                self.notes.tell(News {
                    status: Status::TooLate,
                    ..news.clone()
                });
                corrects |= intent.corrects();
            } else if !committed && intent == Intent::Request {
                self.notes.retract(&news.key);
            }
        }
        corrects
    }

    fn apply_to_job(&mut self, at: usize, intent: Intent) {
        let job = &self.jobs[at];
        let refusal = match intent {
            _ if job.undoes.is_some() => None,
            Intent::Change if job.is_caused_by_utterance(self.now, &self.config) => None,
            Intent::Stop | Intent::Replace | Intent::Change => Some(Outcome::Cancelled),
            Intent::Unsure => Some(Outcome::Unconfirmed),
            _ if !job.admitted => self.objection(&job.key, &job.subject),
            _ => None,
        };
        let job = &mut self.jobs[at];
        job.admitted |= !self.listener.is_open();
        job.expires_at = None;
        let Some(outcome) = refusal else { return };
        if let Phase::Committing { user_objected } = &mut job.phase {
            *user_objected |= intent.objects();
        } else {
            let id = job.id;
            self.abort_job(id, outcome);
        }
    }

    // Jobs.

    fn start_job(
        &mut self,
        call: &str,
        key: String,
        subject: String,
        undoes: Option<String>,
    ) -> JobId {
        self.jobs_started += 1;
        let id = JobId(self.jobs_started);
        self.notes.retract(&key);
        self.jobs.push(Job {
            id,
            key,
            subject,
            undoes,
            called_at: self.now,
            phase: Phase::Preparing,
            admitted: !self.listener.is_open(),
            expires_at: None,
        });
        self.actions.push(Action::Prepare {
            job: id,
            call: call.to_owned(),
        });
        id
    }

    fn on_prepared(&mut self, id: JobId) {
        if let Some(job) = self.jobs.iter_mut().find(|job| job.id == id)
            && job.phase == Phase::Preparing
        {
            job.phase = Phase::Prepared;
        }
    }

    fn abort_job(&mut self, id: JobId, outcome: Outcome<T>) {
        self.actions.push(Action::Abort(id));
        self.end_job(id, outcome);
    }

    fn end_job(&mut self, id: JobId, outcome: Outcome<T>) {
        let Some(at) = self.jobs.iter().position(|job| job.id == id) else {
            return;
        };
        let job = self.jobs.remove(at);
        if let (Some(undone), Outcome::Committed(_)) = (&job.undoes, &outcome) {
            self.on_undone(undone);
        }
        let status = match (status_of(&outcome), job.phase) {
            (
                Status::Committed,
                Phase::Committing {
                    user_objected: true,
                },
            ) => Status::TooLate,
            (status, _) => status,
        };
        let answer = Answer {
            outcome,
            news: News {
                key: job.key,
                subject: job.subject,
                status,
            },
        };
        // A plain result under a live id needs no note, unless a note is about to replace its reply.
        let is_plain = matches!(status, Status::Committed | Status::Failed | Status::Unknown);
        if !is_plain || !self.calls.await_job(id) || self.notes.has_news() {
            self.notes.tell(answer.news.clone());
        }
        self.calls.job_ended(id, &answer);
        self.history.key_ended(self.now, answer);
    }

    fn on_undone(&mut self, key: &str) {
        let Some(ended) = self.history.outcome_of(key) else {
            return;
        };
        let news = News {
            status: Status::Cancelled,
            ..ended.answer.news.clone()
        };
        self.history.key_ended(
            self.now,
            Answer {
                outcome: Outcome::Cancelled,
                news,
            },
        );
        self.notes.retract(key);
    }

    // What follows every event.

    /// Does whatever has become possible.
    fn advance(&mut self) {
        if !self.own_text_is_landing() {
            self.own_text_until = None;
        }
        if let Some(utterance) = self.listener.resolve(self.now, &self.config) {
            self.on_utterance(utterance);
        }
        for at in (0..self.jobs.len()).rev() {
            self.commit_or_expire(at);
        }
        self.send_responses();
        self.send_note();
    }

    fn commit_or_expire(&mut self, at: usize) {
        let user_is_quiet = !self.listener.is_open();
        let job = &mut self.jobs[at];
        let id = job.id;
        let is_clear =
            user_is_quiet && self.now >= job.grace_ends(&self.config) && job.expires_at.is_none();
        let has_expired = user_is_quiet && job.expires_at.is_some_and(|time| self.now >= time);
        if job.phase == Phase::Prepared && (is_clear || !self.config.hold) {
            job.phase = Phase::Committing {
                user_objected: false,
            };
            self.actions.push(Action::Commit(id));
        } else if has_expired && !job.is_committing() {
            self.abort_job(id, Outcome::Unconfirmed);
        }
    }

    fn send_responses(&mut self) {
        // Text that we have just sent is about to kill the calls of the open turn.
        let turn_is_doomed = self.config.dropped_calls && self.own_text_is_landing();
        let ready = self.calls.take(|call| {
            matches!(call.owed, Owed::Answer(_)) && !(turn_is_doomed && call.in_open_turn)
        });
        for call in ready {
            let Owed::Answer(Answer { outcome, news }) = call.owed else {
                continue;
            };
            self.risky_response = call.in_open_turn.then_some(RiskyResponse {
                call: call.id.clone(),
                sent_at: self.now,
                news,
            });
            self.actions.push(Action::Respond {
                call: call.id,
                outcome,
            });
        }
    }

    fn send_note(&mut self) {
        let listening = self.listener.is_open();
        let is_at_stake =
            !self.jobs.is_empty() || self.history.recent_outcomes(self.now).next().is_some();
        let has_lost_job = self.jobs.iter().any(|job| !self.calls.await_job(job.id));
        let moment = Moment {
            now: self.now,
            may_send: !listening && !self.calls.any_in_open_turn(),
            model_may_be_wrong: (listening && is_at_stake) || has_lost_job,
        };
        if self.notes.advance(moment, &self.config, &mut self.actions) {
            self.sent_own_text();
            self.risky_response = None;
        }
    }

    /// How many things it remembers.
    #[cfg(test)]
    pub(crate) fn footprint(&self) -> usize {
        self.jobs.len() + self.calls.footprint() + self.history.footprint() + self.notes.footprint()
    }
}

impl<T> Outcome<T> {
    fn may_stand(&self) -> bool {
        matches!(self, Self::Committed(_) | Self::Unknown)
    }
}

impl Intent {
    fn objects(self) -> bool {
        self == Self::Stop || self.corrects()
    }

    fn corrects(self) -> bool {
        matches!(self, Self::Replace | Self::Change)
    }
}

fn status_of<T>(outcome: &Outcome<T>) -> Status {
    match outcome {
        Outcome::Committed(_) => Status::Committed,
        Outcome::Cancelled => Status::Cancelled,
        Outcome::Unconfirmed => Status::Unconfirmed,
        Outcome::Failed(_) => Status::Failed,
        Outcome::Unknown => Status::Unknown,
    }
}

impl<T> std::fmt::Debug for Guard<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Guard")
            .field("config", &self.config)
            .field("jobs", &self.jobs)
            .finish_non_exhaustive()
    }
}
