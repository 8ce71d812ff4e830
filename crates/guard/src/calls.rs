//! The calls that are owed an answer.
//!
//! A call is live from its arrival until it is answered or the server drops it. A dropped call is
//! forgotten, so nothing can answer it.

use std::collections::VecDeque;

use crate::notes::News;
use crate::{JobId, Outcome, remember};

const MOST_IDS: usize = 1024;

/// How a request ended: for the response, and for a note should the response not arrive.
#[derive(Clone, Debug)]
pub(crate) struct Answer<T> {
    pub(crate) outcome: Outcome<T>,
    pub(crate) news: News,
}

#[derive(Debug)]
pub(crate) enum Owed<T> {
    /// The outcome of this job, once it has one.
    OutcomeOf(JobId),
    Answer(Answer<T>),
}

#[derive(Debug)]
pub(crate) struct LiveCall<T> {
    pub(crate) id: String,
    /// It blocks a turn that has not completed, so an `interrupted` would kill it.
    pub(crate) in_open_turn: bool,
    pub(crate) owed: Owed<T>,
}

impl<T> LiveCall<T> {
    fn job(&self) -> Option<JobId> {
        match self.owed {
            Owed::OutcomeOf(job) => Some(job),
            Owed::Answer(_) => None,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Calls<T> {
    live: Vec<LiveCall<T>>,
    seen_ids: VecDeque<String>,
}

impl<T: Clone> Calls<T> {
    pub(crate) fn new() -> Self {
        Self {
            live: Vec::new(),
            seen_ids: VecDeque::new(),
        }
    }

    /// Whether a call with this id has come before. Calls with no id are all different.
    pub(crate) fn has_seen(&self, id: &str) -> bool {
        !id.is_empty() && self.seen_ids.iter().any(|seen| seen == id)
    }

    pub(crate) fn add(&mut self, id: String, owed: Owed<T>) {
        remember(&mut self.seen_ids, id.clone(), MOST_IDS);
        self.live.push(LiveCall {
            id,
            in_open_turn: true,
            owed,
        });
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.live.is_empty()
    }

    pub(crate) fn any_in_open_turn(&self) -> bool {
        self.live.iter().any(|call| call.in_open_turn)
    }

    /// Whether the model has a live call for `job`. If not, it thinks that the job never happened.
    pub(crate) fn await_job(&self, job: JobId) -> bool {
        self.live.iter().any(|call| call.job() == Some(job))
    }

    /// The job that the call `id` waits for, unless another call waits for it too.
    pub(crate) fn job_awaited_only_by(&self, id: &str) -> Option<JobId> {
        let job = self.live.iter().find(|call| call.id == id)?.job()?;
        let shared = self
            .live
            .iter()
            .any(|call| call.job() == Some(job) && call.id != id);
        if shared { None } else { Some(job) }
    }

    pub(crate) fn does_not_block(&mut self, id: &str) {
        if let Some(call) = self.live.iter_mut().rfind(|call| call.id == id) {
            call.in_open_turn = false;
        }
    }

    pub(crate) fn turn_completed(&mut self) {
        for call in &mut self.live {
            call.in_open_turn = false;
        }
    }

    pub(crate) fn job_ended(&mut self, job: JobId, answer: &Answer<T>) {
        for call in &mut self.live {
            if call.job() == Some(job) {
                call.owed = Owed::Answer(answer.clone());
            }
        }
    }

    /// Removes and returns the calls that `pick` selects.
    pub(crate) fn take(&mut self, pick: impl Fn(&LiveCall<T>) -> bool) -> Vec<LiveCall<T>> {
        self.live.extract_if(.., |call| pick(call)).collect()
    }

    #[cfg(test)]
    pub(crate) fn footprint(&self) -> usize {
        self.live.len() + self.seen_ids.len()
    }
}
