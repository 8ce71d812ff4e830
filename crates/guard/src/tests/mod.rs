//! An app for the tests, which checks the guard's promises as it goes.

mod calls;
mod connection;
mod hearing;
mod properties;
mod requests;
mod tables;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::*;

const STOP: &str = "Actually, stop. Don't book it.";

/// An app that does as it is told, and checks the guard's promises as it goes.
struct App {
    guard: Guard<u64>,
    now: Duration,
    log: Vec<Action<u64>>,
    keys: HashMap<String, String>,
    /// Jobs that have not ended, with their keys.
    jobs: HashMap<JobId, String>,
    committed: HashSet<String>,
    /// Calls that are owed an answer, and those among them whose turn is open.
    live: HashSet<String>,
    in_turn: HashSet<String>,
    speaking: bool,
    held: bool,
    /// The test itself says when a commit has ended.
    commits_slowly: bool,
    /// The user may ask for a key again.
    may_repeat: bool,
}

impl App {
    fn new() -> Self {
        Self::around(Guard::new(Config::default()))
    }

    fn around(guard: Guard<u64>) -> Self {
        let (log, keys, jobs, committed, live, in_turn) = Default::default();
        Self {
            guard,
            now: Duration::ZERO,
            log,
            keys,
            jobs,
            committed,
            live,
            in_turn,
            speaking: false,
            held: false,
            commits_slowly: false,
            may_repeat: false,
        }
    }

    fn wait(&mut self, ms: u64) -> &mut Self {
        let until = self.now + Duration::from_millis(ms);
        while let Some(due) = self.guard.deadline().filter(|due| *due <= until) {
            assert!(due > self.now);
            self.now = due;
            self.send(Event::Tick);
        }
        self.now = until;
        self
    }

    fn send(&mut self, event: Event<u64>) -> &mut Self {
        match &event {
            Event::Call { id, key, .. } if !self.keys.contains_key(id) => {
                self.keys.insert(id.clone(), key.clone());
                self.live.insert(id.clone());
                self.in_turn.insert(id.clone());
            }
            Event::Cancelled(id) => self.live.retain(|live| live != id),
            Event::NonBlocking(id) => self.in_turn.retain(|open| open != id),
            Event::Interrupted => self.live.retain(|id| !self.in_turn.contains(id)),
            Event::TurnComplete => self.in_turn.clear(),
            Event::SpeechStarted => self.speaking = true,
            Event::SpeechEnded => self.speaking = false,
            Event::Undone(key) => drop(self.committed.remove(key)),
            Event::Failed(job, _) => drop(self.jobs.remove(job)),
            _ => {}
        }
        let mut done = Vec::new();
        for action in self.guard.handle(self.now, event) {
            match &action {
                Action::Prepare { job, call } => {
                    assert!(self.jobs.insert(*job, self.keys[call].clone()).is_none())
                }
                Action::Commit(job) => {
                    let is_new = self.committed.insert(self.jobs.remove(job).unwrap());
                    assert!(is_new || self.may_repeat, "a key committed twice");
                    assert!(!self.speaking, "a commit during speech");
                    if !self.commits_slowly {
                        done.push(Event::Committed(*job, job.0));
                    }
                }
                Action::Abort(job) => assert!(self.jobs.remove(job).is_some()),
                Action::Respond { call, .. } => {
                    assert!(
                        self.live.remove(call),
                        "{call} is dead or was answered before"
                    )
                }
                Action::HoldPlayback => assert!(!std::mem::replace(&mut self.held, true)),
                Action::ResumePlayback => assert!(std::mem::take(&mut self.held)),
                _ => {}
            }
            self.log.push(action);
        }
        done.into_iter().fold(self, Self::send)
    }

    /// A call for "tomorrow {time}" whose job is prepared at once, and whose turn stays open.
    fn blocking(&mut self, id: &str, time: &str) -> &mut Self {
        self.send(Event::Call {
            id: id.into(),
            key: time.into(),
            subject: format!("book slot tomorrow {time}"),
        })
        .prepare()
    }

    fn call(&mut self, id: &str, time: &str) -> &mut Self {
        self.blocking(id, time).send(Event::TurnComplete)
    }

    fn prepare(&mut self) -> &mut Self {
        let mut jobs: Vec<JobId> = self.jobs.keys().copied().collect();
        jobs.sort();
        jobs.into_iter().map(Event::Prepared).fold(self, Self::send)
    }

    fn say(&mut self, text: &str, ms: u64) -> &mut Self {
        self.send(Event::SpeechStarted)
            .wait(ms)
            .send(Event::Transcript(text.into()))
            .send(Event::SpeechEnded)
    }

    fn commits(&mut self) -> Vec<String> {
        let mut keys: Vec<String> = self.wait(60_000).committed.iter().cloned().collect();
        keys.sort();
        keys
    }

    fn responses(&self) -> Vec<(&str, Outcome<u64>)> {
        let mut all = Vec::new();
        for action in &self.log {
            if let Action::Respond { call, outcome } = action {
                all.push((call.as_str(), outcome.clone()));
            }
        }
        all
    }

    fn notes(&self) -> Vec<Status> {
        self.log
            .iter()
            .flat_map(|action| {
                if let Action::Note(note) = action {
                    &note.items[..]
                } else {
                    &[]
                }
            })
            .map(|(_, status)| *status)
            .collect()
    }
}

const NONE: [&str; 0] = [];
