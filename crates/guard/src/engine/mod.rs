//! Decides which jobs commit, and answers their calls.
//!
//! Whatever the order of events: nothing commits while the user speaks, jobs commit in the order in
//! which they were ready, and each live call gets one answer, or one more if a lost connection may
//! have taken the first.
//!
//! Two tables hold the rules: [`repeats`], for a call that equals an earlier one, and [`words`], for
//! what the user says. By them a call goes through [`admission`] to one of the [`jobs`], which
//! [`hearing`] may withdraw. [`delivery`] takes its outcome to the model.

mod admission;
mod delivery;
mod hearing;
mod jobs;
mod repeats;
mod words;

use std::time::Duration;

use crate::calls::{Calls, Kind, Life, Wish};
use crate::echo::Speaker;
use crate::history::History;
use crate::listener::{Listener, Sign};
use crate::notes::Notes;
use crate::reader::Reader;
use crate::request::Keys;
use crate::{Action, Classifier, Config, English, Event, Outcome, Request};
pub(crate) use delivery::AppsCalls;
use delivery::Link;
use jobs::Job;

/// The guard of one conversation. It remembers the outcomes of the last 1,024 writes.
pub struct Guard<T> {
    config: Config,
    now: Duration,
    keys: Keys,
    calls: Calls<T>,
    /// Those that are prepared stand in the order in which they were.
    jobs: Vec<Job>,
    jobs_started: u64,
    runs: u64,
    listener: Listener,
    speaker: Speaker,
    reader: Reader,
    /// How many utterances have been held against the writes that had ended.
    applied: u64,
    history: History<T>,
    notes: Notes,
    link: Link<T>,
    pub(crate) apps_calls: AppsCalls,
    /// The first sign of the user's speech may be half a second later than on a plain socket.
    pub(crate) hears_late: bool,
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
        Self::with_reader(config, Reader::Instant(Box::new(classifier)))
    }

    /// A guard that has the app read the user, in its own time: with a model, say. It asks with
    /// [`Action::Classify`], and commits nothing until [`Event::Classified`] has come.
    pub fn with_slow_classifier(config: Config) -> Self {
        let reader = Reader::slow(config.classifier_timeout);
        Self::with_reader(config, reader)
    }

    fn with_reader(config: Config, reader: Reader) -> Self {
        Self {
            config,
            now: Duration::ZERO,
            keys: Keys::default(),
            calls: Calls::new(),
            jobs: Vec::new(),
            jobs_started: 0,
            runs: 0,
            listener: Listener::default(),
            speaker: Speaker::new(),
            reader,
            applied: 0,
            history: History::new(),
            notes: Notes::default(),
            link: Link::new(),
            apps_calls: AppsCalls::default(),
            hears_late: false,
            actions: Vec::new(),
        }
    }

    /// Takes one event, and returns what to do, in order. `now` counts from any fixed moment.
    #[must_use]
    pub fn handle(&mut self, now: Duration, event: Event<T>) -> Vec<Action<T>> {
        self.step(now, |guard| {
            if event.is_from_the_server() {
                guard.link.server_spoke(guard.now, &guard.config);
            }
            guard.take_in(event);
        })
    }

    /// Makes a change, and does whatever has then become possible.
    fn step(&mut self, now: Duration, change: impl FnOnce(&mut Self)) -> Vec<Action<T>> {
        self.now = self.now.max(now);
        let was_listening = self.listener.is_open();
        change(self);
        if self.listener.is_open() && !was_listening {
            self.notes.user_spoke();
        }
        self.hear();
        self.decide_calls();
        self.reader.ask(&mut self.actions);
        self.expire_jobs();
        self.release_jobs();
        self.send_responses();
        self.send_note();
        self.follow_playback();
        std::mem::take(&mut self.actions)
    }

    /// When to send [`Event::Tick`] if nothing else happens. It changes with every event.
    pub fn deadline(&self) -> Option<Duration> {
        let own = [
            self.listener.deadline(&self.config),
            self.reader.deadline(self.now),
            self.notes.deadline(),
            self.link.own_text_until,
            self.next_decision(),
            self.next_release(),
        ];
        own.into_iter()
            .chain(self.jobs.iter().map(|job| job.expires_at))
            .flatten()
            .filter(|time| *time > self.now)
            .min()
    }

    /// Whether every job has ended, every live call has its answer, and nothing is left to tell.
    pub fn is_idle(&self) -> bool {
        let has_news = self.notes.has_news() && !self.link.is_given_up();
        self.jobs.is_empty() && self.calls.open.is_empty() && !has_news
    }

    /// The key that `request` has in this conversation, for [`Event::Undone`].
    pub fn key_of(&self, request: &Request) -> String {
        self.keys.key_of(request)
    }

    #[cfg(feature = "json")]
    pub(crate) fn keys_on_any_receiver(&self, request: &Request) -> Vec<String> {
        self.keys.on_any_receiver(request)
    }

    fn take_in(&mut self, event: Event<T>) {
        let now = self.now;
        let sign = Sign {
            at: now,
            over_speaker: self.speaker.is_audible(now),
        };
        match event {
            Event::Request { id, request } => {
                let wish = self.wish_of(&request);
                self.on_own_call(id, wish);
            }
            Event::Call { id, key, subject } => {
                self.on_own_call(id, Wish::new(key, subject, Kind::Write));
            }
            Event::Undo {
                id,
                key,
                subject,
                undoes,
            } => self.on_own_call(id, Wish::new(key, subject, Kind::Undo(undoes))),
            Event::NonBlocking(id) => self.on_non_blocking(&id),
            Event::Cancelled(id) => self.on_cancelled(&id),
            Event::SpeechStarted => {
                let before = self.listener.started(sign);
                self.on_speech(before);
            }
            Event::SpeechEnded => self.listener.ended(now),
            Event::Transcript(text) => self.listener.transcript(sign, &text),
            Event::Typed(text) => self.on_typed(text),
            Event::Interrupted => self.on_interrupted(sign),
            Event::ModelSpoke => self.on_model_spoke(""),
            Event::ModelSaid(words) => {
                self.speaker.model_said(&words);
                self.on_model_spoke(&words);
            }
            Event::GenerationComplete => self.notes.generated(),
            Event::TurnComplete => self.on_turn_complete(),
            Event::Disconnected => self.on_disconnected(),
            Event::Connected { resumed } => self.on_connected(resumed),
            Event::Classified(question, intent) => self.reader.answered(question, intent),
            Event::Prepared(id) => self.on_prepared(id),
            Event::Receipt(id, text) => self.on_receipt(id, text),
            Event::Committed(id, result) => self.end_job(id, Outcome::Committed(result)),
            Event::Failed(id, why) => self.end_job(id, Outcome::Failed(why)),
            Event::Unknown(id) => self.end_job(id, Outcome::Unknown),
            Event::Returned(id, result, ending) => {
                self.end_job(id, Outcome::Returned(result, ending));
            }
            Event::Undone(key) => self.on_undone(&key),
            Event::Tick => {}
        }
    }

    fn on_own_call(&mut self, id: String, wish: Wish) {
        if !self.calls.has_seen(&id) {
            let made = self.call_made(self.now);
            self.calls.add(id, wish, made, Life::InOpenTurn);
        }
    }

    fn on_model_spoke(&mut self, words: &str) {
        self.history.model_said(words);
        self.listener.model_went_on(self.now);
        self.speaker.model_spoke(self.now);
        self.notes.model_spoke(self.now, words, &self.config);
    }

    fn follow_playback(&mut self) {
        for action in &self.actions {
            match action {
                Action::HoldPlayback => self.speaker.held(self.now),
                Action::DropPlayback => self.speaker.cut(self.now),
                Action::ResumePlayback => self.speaker.resumed(self.now),
                _ => {}
            }
        }
    }

    /// How many things it remembers.
    #[cfg(test)]
    pub(crate) fn footprint(&self) -> usize {
        self.jobs.len() + self.calls.footprint() + self.history.footprint() + self.notes.footprint()
    }
}

impl<T> Event<T> {
    /// Voice detection may be the app's own, and so shows nothing of the link.
    fn is_from_the_server(&self) -> bool {
        matches!(
            self,
            Self::Request { .. }
                | Self::Call { .. }
                | Self::Undo { .. }
                | Self::Interrupted
                | Self::ModelSpoke
                | Self::ModelSaid(_)
                | Self::GenerationComplete
                | Self::TurnComplete
        )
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
