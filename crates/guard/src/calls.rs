//! The calls that are owed an answer.
//!
//! A call is live from its arrival until it is answered or the server drops it. A dropped call is
//! kept until its outcome is known, and is never answered.

use std::collections::VecDeque;

use crate::history::Made;
use crate::notes::News;
use crate::{JobId, Outcome, Status, remember};

const MOST_IDS: usize = 1024;

/// How a request ended: for the response, and for a note should the response not arrive.
#[derive(Clone, Debug)]
pub(crate) struct Answer<T> {
    pub(crate) outcome: Outcome<T>,
    /// A read has none, since it changes nothing.
    pub(crate) news: Option<News>,
}

/// What a call asks for.
#[derive(Clone, Debug)]
pub(crate) struct Wish {
    pub(crate) key: String,
    pub(crate) subject: String,
    pub(crate) kind: Kind,
    /// Each call for it is meant to run.
    pub(crate) repeats: bool,
}

impl Wish {
    pub(crate) fn new(key: String, subject: String, kind: Kind) -> Self {
        Self {
            key,
            subject,
            kind,
            repeats: false,
        }
    }

    pub(crate) fn news(&self, status: Status, quote: Option<String>) -> Option<News> {
        (self.kind != Kind::Read).then(|| News {
            key: self.key.clone(),
            subject: self.subject.clone(),
            status,
            quote,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Write,
    Read,
    /// A call to a tool that can write, whose arguments say that it only looks something up.
    Lookup,
    /// It reverses this key.
    Undo(String),
}

#[derive(Debug)]
pub(crate) enum Owed<T> {
    /// That depends on words of the user's that have yet to come, or to be read.
    Undecided(Wish, Made),
    /// The outcome of this job, once it has one.
    OutcomeOf(JobId),
    Answer(Answer<T>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Life {
    /// It blocks a turn that has not completed, so an `interrupted` would kill it.
    InOpenTurn,
    Live,
    Dropped,
    /// The app made it, and gets its answer whatever becomes of the connection.
    #[cfg(feature = "json")]
    Own,
}

#[derive(Debug)]
pub(crate) struct Call<T> {
    pub(crate) id: String,
    pub(crate) life: Life,
    pub(crate) owed: Owed<T>,
    /// How often the connection has ended right behind its response.
    pub(crate) closes: u8,
}

impl<T> Call<T> {
    pub(crate) fn news(&self) -> Option<&News> {
        match &self.owed {
            Owed::Answer(answer) => answer.news.as_ref(),
            Owed::Undecided(..) | Owed::OutcomeOf(_) => None,
        }
    }

    fn awaits(&self, job: JobId) -> bool {
        self.life != Life::Dropped && matches!(self.owed, Owed::OutcomeOf(own) if own == job)
    }
}

#[derive(Debug)]
pub(crate) struct Calls<T> {
    /// In the order of their arrival.
    pub(crate) open: Vec<Call<T>>,
    seen_ids: VecDeque<String>,
}

impl<T: Clone> Calls<T> {
    pub(crate) fn new() -> Self {
        Self {
            open: Vec::new(),
            seen_ids: VecDeque::new(),
        }
    }

    /// Whether a call with this id has come before. Calls with no id are all different.
    pub(crate) fn has_seen(&self, id: &str) -> bool {
        !id.is_empty() && self.seen_ids.iter().any(|seen| seen == id)
    }

    /// A new session may use the old one's ids again.
    pub(crate) fn forget_ids(&mut self) {
        self.seen_ids.clear();
    }

    pub(crate) fn add(&mut self, id: String, wish: Wish, made: Made, life: Life) {
        remember(&mut self.seen_ids, id.clone(), MOST_IDS);
        self.open.push(Call {
            id,
            life,
            owed: Owed::Undecided(wish, made),
            closes: 0,
        });
    }

    pub(crate) fn any_in_open_turn(&self) -> bool {
        self.open.iter().any(|call| call.life == Life::InOpenTurn)
    }

    /// Whether the model has a live call for `job`. If not, it thinks that the job never happened.
    pub(crate) fn await_job(&self, job: JobId) -> bool {
        self.open.iter().any(|call| call.awaits(job))
    }

    /// The job that the call `id` waits for, unless another call waits for it too.
    pub(crate) fn job_awaited_only_by(&self, id: &str) -> Option<JobId> {
        let is_live = |call: &&Call<T>| call.id == id && call.life != Life::Dropped;
        let Owed::OutcomeOf(job) = self.open.iter().find(is_live)?.owed else {
            return None;
        };
        let shared = self
            .open
            .iter()
            .any(|call| call.awaits(job) && call.id != id);
        if shared { None } else { Some(job) }
    }

    pub(crate) fn does_not_block(&mut self, id: &str) {
        if let Some(call) = self.open.iter_mut().rfind(|call| call.id == id)
            && call.life == Life::InOpenTurn
        {
            call.life = Life::Live;
        }
    }

    pub(crate) fn turn_completed(&mut self) {
        for call in &mut self.open {
            if call.life == Life::InOpenTurn {
                call.life = Life::Live;
            }
        }
    }

    pub(crate) fn drop_those(&mut self, is_dead: impl Fn(&Call<T>) -> bool) {
        for call in &mut self.open {
            if is_dead(call) {
                call.life = Life::Dropped;
            }
        }
    }

    pub(crate) fn job_ended(&mut self, job: JobId, answer: &Answer<T>) {
        for call in &mut self.open {
            if matches!(call.owed, Owed::OutcomeOf(own) if own == job) {
                // Of a dropped call, the job's end has already given the news.
                let news = answer.news.clone().filter(|_| call.life != Life::Dropped);
                call.owed = Owed::Answer(Answer {
                    outcome: answer.outcome.clone(),
                    news,
                });
            }
        }
    }

    #[cfg(test)]
    pub(crate) fn footprint(&self) -> usize {
        self.open.len() + self.seen_ids.len()
    }
}
