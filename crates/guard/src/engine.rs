//! Decides which jobs commit, and answers their calls.

use std::collections::VecDeque;
use std::time::Duration;

use super::listener::{Listener, Utterance};
use super::teller::{News, Teller};
use super::{Action, Classifier, Config, English, Event, Intent, JobId, Outcome, Status, remember};

/// How long a stop bars a call that has not come yet, and a commit can be what a stop is about.
const RECENT: Duration = Duration::from_secs(30);
/// How long the call that a correction asks for may take to come.
const NEW_CALL_WITHIN: Duration = Duration::from_secs(2);
const MOST_JOBS: usize = 64;
const MOST_KEYS: usize = 1024;
const MOST_UTTERANCES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Preparing,
    Prepared,
    Committing,
}

#[derive(Debug)]
struct Job {
    id: JobId,
    key: String,
    subject: String,
    called_at: Duration,
    phase: Phase,
    /// Whether the utterance behind its call has been read. It may still have been open then.
    admitted: bool,
    /// The server cancelled its call for no reason that we heard. It ends then, unless asked again.
    expires_at: Option<Duration>,
    /// The user objected when it could no longer be stopped.
    too_late: bool,
}

#[derive(Debug)]
struct LiveCall<T> {
    id: String,
    job: Option<JobId>,
    /// Its turn has not completed, so an `interrupted` would kill it.
    in_open_turn: bool,
    answer: Option<(Outcome<T>, News)>,
}

#[derive(Debug)]
struct Ended<T> {
    news: News,
    outcome: Outcome<T>,
    at: Duration,
    /// The number of the last utterance before it ended.
    after: u64,
}

#[derive(Debug)]
struct Heard {
    number: u64,
    utterance: Utterance,
    /// The model spoke since the utterance before, so this one may be an answer.
    follows_reply: bool,
}

/// The guard of one conversation. It remembers the outcomes of the last 1,024 keys.
pub struct Guard<T> {
    config: Config,
    classifier: Box<dyn Classifier + Send + Sync>,
    now: Duration,
    listener: Listener,
    teller: Teller,
    jobs: Vec<Job>,
    started: u64,
    /// Unanswered.
    calls: Vec<LiveCall<T>>,
    seen_ids: VecDeque<String>,
    ended: VecDeque<Ended<T>>,
    heard: VecDeque<Heard>,
    model_replied: bool,
    /// Until then, an `interrupted` is the effect of text that we sent.
    own_text_until: Option<Duration>,
    /// The last answer to a call whose turn was open. It may have crossed an `interrupted`.
    answered: Option<(Duration, News)>,
    out: Vec<Action<T>>,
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
            teller: Teller::default(),
            jobs: Vec::new(),
            started: 0,
            calls: Vec::new(),
            seen_ids: VecDeque::new(),
            ended: VecDeque::new(),
            heard: VecDeque::new(),
            model_replied: false,
            own_text_until: None,
            answered: None,
            out: Vec::new(),
        }
    }

    /// Takes one event, and returns what to do, in order. `now` counts from any fixed moment.
    #[must_use]
    pub fn handle(&mut self, now: Duration, event: Event<T>) -> Vec<Action<T>> {
        self.now = self.now.max(now);
        let now = self.now;
        let was_listening = self.listener.is_open();
        match event {
            Event::Call { id, key, subject } => self.on_call(id, key, subject),
            Event::Cancelled(id) => self.on_cancelled(&id),
            Event::SpeechStarted => self.listener.started(now),
            Event::SpeechEnded => self.listener.ended(now),
            Event::Transcript(text) => self.listener.transcript(now, &text),
            Event::Typed(text) => {
                self.own_text_until = Some(now.saturating_add(self.config.round_trip));
                self.teller.user_spoke();
                self.on_utterance(Utterance {
                    opened_at: now,
                    closed_at: now,
                    text: Some(text),
                });
            }
            Event::Interrupted => self.on_interrupted(),
            Event::ModelSpoke => {
                self.model_replied = true;
                self.teller.model_spoke(now, &self.config);
            }
            Event::GenerationComplete => self.teller.generated(),
            Event::TurnComplete => {
                self.teller.generated();
                self.calls
                    .iter_mut()
                    .for_each(|call| call.in_open_turn = false);
                self.answered = None;
            }
            Event::Prepared(id) => {
                let preparing = self
                    .jobs
                    .iter_mut()
                    .filter(|job| job.id == id && job.phase == Phase::Preparing);
                preparing.for_each(|job| job.phase = Phase::Prepared);
            }
            Event::Committed(id, result) => self.end(id, Outcome::Committed(result)),
            Event::Failed(id, why) => self.end(id, Outcome::Failed(why)),
            Event::Undone(key) => self.on_undone(&key),
            Event::Tick => {}
        }
        if self.listener.is_open() && !was_listening {
            self.teller.user_spoke();
        }
        self.advance();
        std::mem::take(&mut self.out)
    }

    /// When to send [`Event::Tick`] if nothing else happens. It changes with every event.
    pub fn deadline(&self) -> Option<Duration> {
        let jobs = self
            .jobs
            .iter()
            .flat_map(|job| [job.expires_at, Some(self.due(job))]);
        let rest = [
            self.listener.deadline(&self.config),
            self.teller.deadline(),
            self.own_text_until,
        ];
        jobs.chain(rest)
            .flatten()
            .filter(|time| *time > self.now)
            .min()
    }

    /// Whether every job has ended, every live call has its answer, and nothing is left to tell.
    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty() && self.calls.is_empty() && !self.teller.has_news()
    }

    fn due(&self, job: &Job) -> Duration {
        job.called_at.saturating_add(self.config.grace)
    }

    fn on_call(&mut self, id: String, key: String, subject: String) {
        if !id.is_empty() && self.seen_ids.contains(&id) {
            return;
        }
        remember(&mut self.seen_ids, id.clone(), MOST_KEYS);
        self.teller.wait_until(None);
        let mut call = LiveCall {
            id: id.clone(),
            job: None,
            in_open_turn: true,
            answer: None,
        };
        let twin = self
            .jobs
            .iter()
            .position(|job| self.config.dedupe && job.key == key);
        if let Some(at) = twin {
            // What the model said while it thought the job lost is not fit to play.
            if self.config.playback && self.is_orphan(&self.jobs[at]) {
                self.out.push(Action::DropPlayback);
            }
            (call.job, self.jobs[at].expires_at) = (Some(self.jobs[at].id), None);
            return self.calls.push(call);
        }
        let admitted = !self.listener.is_open();
        let outcome = match self.earlier(&key) {
            Some(Ended {
                outcome: outcome @ Outcome::Committed(_),
                ..
            }) => Some(outcome.clone()),
            _ if self.jobs.len() >= MOST_JOBS => {
                Some(Outcome::Failed("too many requests at once".into()))
            }
            _ if admitted => self.objection(&key, &subject),
            _ => None,
        };
        if let Some(outcome) = outcome {
            let news = News {
                key,
                subject,
                status: status(&outcome),
            };
            if self.earlier(&news.key).is_none() {
                self.teller.tell(news.clone());
                self.record(news.clone(), outcome.clone());
            }
            call.answer = Some((outcome, news));
        } else {
            self.started += 1;
            let job = JobId(self.started);
            self.teller.retract(|news| news.key == key);
            let (called_at, phase) = (self.now, Phase::Preparing);
            self.jobs.push(Job {
                id: job,
                key,
                subject,
                called_at,
                phase,
                admitted,
                expires_at: None,
                too_late: false,
            });
            self.out.push(Action::Prepare { job, call: id });
            call.job = Some(job);
        }
        self.calls.push(call);
    }

    fn earlier(&self, key: &str) -> Option<&Ended<T>> {
        self.ended
            .iter()
            .rfind(|ended| self.config.dedupe && ended.news.key == key)
    }

    fn intent(&self, utterance: &Utterance, subject: &str) -> Intent {
        utterance.text.as_ref().map_or(Intent::Unsure, |text| {
            self.classifier.classify(text, subject)
        })
    }

    /// Why a new job for `key` may not commit, going by the last thing that the user said about it.
    fn objection(&self, key: &str, subject: &str) -> Option<Outcome<T>> {
        let closed = self.earlier(key);
        let counts = |heard: &&Heard| match closed {
            Some(closed) => heard.number > closed.after,
            None => self.now <= heard.utterance.closed_at + RECENT,
        };
        let was_refused = closed.is_some_and(|closed| closed.news.status == Status::Cancelled);
        for heard in self.heard.iter().rev().take_while(counts) {
            match self.intent(&heard.utterance, subject) {
                Intent::Request | Intent::Change => return None,
                Intent::Agree if heard.follows_reply && !was_refused => return None,
                Intent::Stop | Intent::Replace => return Some(Outcome::Cancelled),
                Intent::Unsure => return Some(Outcome::Unconfirmed),
                Intent::Agree | Intent::Neutral => {}
            }
        }
        closed.map(|closed| closed.outcome.clone())
    }

    fn on_utterance(&mut self, utterance: Utterance) {
        let number = self.heard.back().map_or(1, |heard| heard.number + 1);
        let follows_reply = std::mem::take(&mut self.model_replied);
        remember(
            &mut self.heard,
            Heard {
                number,
                utterance: utterance.clone(),
                follows_reply,
            },
            MOST_UTTERANCES,
        );
        let objects = |intent| matches!(intent, Intent::Stop | Intent::Replace | Intent::Change);
        let mut intents = Vec::new();

        let recent = |ended: &&Ended<T>| utterance.opened_at <= ended.at + RECENT;
        for ended in self.ended.iter().rev().take_while(recent) {
            let intent = self.intent(&utterance, &ended.news.subject);
            match ended.outcome {
                Outcome::Committed(_) if objects(intent) => self.teller.tell(News {
                    status: Status::TooLate,
                    ..ended.news.clone()
                }),
                Outcome::Committed(_) => continue,
                _ if intent == Intent::Request => {
                    self.teller.retract(|news| news.key == ended.news.key)
                }
                _ => continue,
            }
            intents.push(intent);
        }

        let mut call_came = false;
        for at in (0..self.jobs.len()).rev() {
            let job = &self.jobs[at];
            let intent = self.intent(&utterance, &job.subject);
            // The transcript and the call that it causes come together, in either order.
            let caused =
                !job.admitted && self.now <= job.called_at.saturating_add(self.config.round_trip);
            let outcome = match intent {
                Intent::Change if caused => None,
                intent if objects(intent) => Some(Outcome::Cancelled),
                Intent::Unsure => Some(Outcome::Unconfirmed),
                _ if !job.admitted => self.objection(&job.key, &job.subject),
                _ => None,
            };
            call_came |= caused;
            intents.push(intent);
            let job = &mut self.jobs[at];
            (job.admitted, job.expires_at) = (job.admitted || !self.listener.is_open(), None);
            match outcome {
                Some(_) if job.phase == Phase::Committing => job.too_late |= objects(intent),
                Some(outcome) => self.abort(at, outcome),
                None => {}
            }
        }
        // A note now would cut off the call that the correction asks for.
        if !call_came
            && intents
                .iter()
                .any(|intent| matches!(intent, Intent::Replace | Intent::Change))
        {
            self.teller.wait_until(Some(self.now + NEW_CALL_WITHIN));
        }
    }

    fn on_cancelled(&mut self, id: &str) {
        let explained =
            self.listener.is_open() || self.own_text_until.is_some_and(|until| self.now < until);
        let job = self
            .calls
            .iter()
            .find(|call| call.id == id)
            .and_then(|call| call.job);
        self.kill(|call| call.id == id);
        let wanted = self
            .calls
            .iter()
            .any(|call| call.job == job && call.id != id);
        if let Some(job) = self
            .jobs
            .iter_mut()
            .find(|known| Some(known.id) == job && !explained && !wanted)
        {
            job.expires_at = Some(self.now.saturating_add(self.config.transcript_timeout));
        }
    }

    fn on_interrupted(&mut self) {
        if self.own_text_until.is_none_or(|until| self.now >= until) {
            self.listener.interrupted(self.now);
        }
        self.teller.interrupted(self.now);
        self.kill(|call| call.in_open_turn);
        if let Some((at, news)) = self.answered.take()
            && self.now < at.saturating_add(self.config.round_trip)
            && self.config.dropped_calls
            && !self.teller.has_news()
        {
            self.teller.tell(news);
        }
    }

    /// Forgets calls that the server has dropped. An answer that one was due goes into a note.
    fn kill(&mut self, dead: impl Fn(&LiveCall<T>) -> bool) {
        for call in self
            .calls
            .extract_if(.., |call| self.config.dropped_calls && dead(call))
        {
            if let Some((_, news)) = call.answer {
                self.teller.tell(news);
            }
        }
    }

    fn on_undone(&mut self, key: &str) {
        if let Some(ended) = self.ended.iter().rfind(|ended| ended.news.key == key) {
            self.record(
                News {
                    status: Status::Cancelled,
                    ..ended.news.clone()
                },
                Outcome::Cancelled,
            );
            self.teller.retract(|news| news.key == key);
        }
    }

    /// The model has no live call for this job, and so thinks that it never happened.
    fn is_orphan(&self, job: &Job) -> bool {
        !self.calls.iter().any(|call| call.job == Some(job.id))
    }

    fn abort(&mut self, at: usize, outcome: Outcome<T>) {
        self.out.push(Action::Abort(self.jobs[at].id));
        self.end(self.jobs[at].id, outcome);
    }

    fn end(&mut self, id: JobId, outcome: Outcome<T>) {
        let Some(at) = self.jobs.iter().position(|job| job.id == id) else {
            return;
        };
        let job = self.jobs.remove(at);
        let (orphan, status) = (self.is_orphan(&job), status(&outcome));
        let status = if job.too_late && status == Status::Committed {
            Status::TooLate
        } else {
            status
        };
        let news = News {
            key: job.key,
            subject: job.subject,
            status,
        };
        // A plain result under a live id needs no note, unless a note is about to replace its reply.
        if orphan || self.teller.has_news() || !matches!(status, Status::Committed | Status::Failed)
        {
            self.teller.tell(news.clone());
        }
        for call in self.calls.iter_mut().filter(|call| call.job == Some(id)) {
            call.answer = Some((outcome.clone(), news.clone()));
        }
        self.record(news, outcome);
    }

    fn record(&mut self, news: News, outcome: Outcome<T>) {
        if !matches!(outcome, Outcome::Failed(_)) {
            self.ended.retain(|ended| ended.news.key != news.key);
            let after = self.heard.back().map_or(0, |heard| heard.number);
            remember(
                &mut self.ended,
                Ended {
                    news,
                    outcome,
                    at: self.now,
                    after,
                },
                MOST_KEYS,
            );
        }
    }

    /// Does whatever has become possible.
    fn advance(&mut self) {
        let now = self.now;
        self.own_text_until.take_if(|until| now >= *until);
        if let Some(utterance) = self.listener.resolve(now, &self.config) {
            self.on_utterance(utterance);
        }
        let listening = self.listener.is_open();
        for at in (0..self.jobs.len()).rev() {
            let job = &self.jobs[at];
            let clear = !listening && now >= self.due(job) && job.expires_at.is_none();
            if job.phase == Phase::Prepared && (clear || !self.config.hold) {
                self.out.push(Action::Commit(job.id));
                self.jobs[at].phase = Phase::Committing;
            } else if job.phase != Phase::Committing
                && !listening
                && job.expires_at.is_some_and(|time| now >= time)
            {
                self.abort(at, Outcome::Unconfirmed);
            }
        }

        // Text that we have just sent is about to kill the calls of the open turn.
        let doomed = self.config.dropped_calls && self.own_text_until.is_some();
        for call in self.calls.extract_if(.., |call| {
            call.answer.is_some() && !(doomed && call.in_open_turn)
        }) {
            let Some((outcome, news)) = call.answer else {
                continue;
            };
            self.answered = call.in_open_turn.then_some((now, news));
            self.out.push(Action::Respond {
                call: call.id,
                outcome,
            });
        }

        let may_send = !listening && !self.calls.iter().any(|call| call.in_open_turn);
        let at_stake = !self.jobs.is_empty()
            || self
                .ended
                .back()
                .is_some_and(|ended| now <= ended.at + RECENT);
        let at_risk = (listening && at_stake) || self.jobs.iter().any(|job| self.is_orphan(job));
        if self
            .teller
            .advance(now, may_send, at_risk, &self.config, &mut self.out)
        {
            self.own_text_until = Some(now.saturating_add(self.config.round_trip));
            self.answered = None;
        }
    }

    /// How many things it remembers.
    #[cfg(test)]
    pub(super) fn footprint(&self) -> usize {
        self.jobs.len()
            + self.calls.len()
            + self.seen_ids.len()
            + self.ended.len()
            + self.heard.len()
            + self.teller.footprint()
    }
}

fn status<T>(outcome: &Outcome<T>) -> Status {
    match outcome {
        Outcome::Committed(_) => Status::Committed,
        Outcome::Cancelled => Status::Cancelled,
        Outcome::Unconfirmed => Status::Unconfirmed,
        Outcome::Failed(_) => Status::Failed,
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
