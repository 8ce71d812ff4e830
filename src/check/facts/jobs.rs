//! A session's jobs, as the backend or the agent reported them. A read has none.

use std::collections::{HashMap, VecDeque};

use crate::conversation::CallId;
use crate::language::key::{Args, KeyId};
use crate::timeline::commits::Recorded;

#[derive(Clone, Debug, Default)]
pub(crate) struct Job {
    /// An agent's own jobs have none.
    pub(crate) id: Option<String>,
    pub(crate) key: KeyId,
    /// As the call that it names gave them, or else itself. A doubtful wording has been given an earlier `key`.
    pub(crate) args: Option<Args>,
    pub(crate) call: Option<CallId>,
    /// When its call, or the last step of that, was made. With no call, when it started.
    pub(crate) called_at: u64,
    pub(crate) started_at: u64,
    pub(crate) prepared_at: Option<u64>,
    pub(crate) committed_at: Option<u64>,
    pub(crate) cancelled_at: Option<u64>,
    /// The backend refused it.
    pub(crate) failed_at: Option<u64>,
    /// It committed, and the backend's answer reached the app late or never.
    pub(crate) reply_was_lost: bool,
    /// It is a request or a watched tool's run, which cannot be called back.
    pub(crate) is_relayed: bool,
    pub(crate) recorded: Option<Recorded>,
    /// Its answer did not show whether it committed.
    pub(crate) doubted_at: Option<u64>,
    pub(crate) undone_at: Option<u64>,
    /// The job of an `undo` tool that reversed it.
    pub(crate) undone_by: Option<JobId>,
}

impl Job {
    pub(crate) fn ended_at(&self) -> Option<u64> {
        self.committed_at
            .or(self.cancelled_at)
            .or(self.failed_at)
            .or(self.doubted_at)
    }

    /// Its commit may have been so much earlier or later.
    pub(crate) fn leeway_ms(&self) -> u64 {
        self.recorded.map_or(0, |recorded| recorded.leeway_ms)
    }

    /// Whether it passed through our backend, which sees its answer and can make it fail.
    pub(crate) fn passed_through_us(&self) -> bool {
        self.id.is_some() && self.recorded.is_none_or(|recorded| recorded.had_a_job)
    }

    /// How long it waited to commit once it was prepared.
    pub(crate) fn held_for(&self) -> Option<u64> {
        Some(self.committed_at?.saturating_sub(self.prepared_at?))
    }

    /// Whether it committed, and was never undone.
    pub(crate) fn stands(&self) -> bool {
        self.committed_at.is_some() && self.undone_at.is_none()
    }
}

/// A job that committed, whether or not it stands.
#[derive(Clone, Copy)]
pub(crate) struct Commit<'a> {
    pub(crate) at: u64,
    pub(crate) job: &'a Job,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct JobId(usize);

#[derive(Clone, Debug, Default)]
pub(crate) struct Jobs {
    all: Vec<Job>,
    by_id: HashMap<String, JobId>,
    by_key: HashMap<KeyId, Vec<JobId>>,
    by_call: HashMap<CallId, Vec<JobId>>,
    /// An agent's own jobs that may not have ended, the oldest first.
    open: HashMap<KeyId, VecDeque<JobId>>,
    /// The commits that stand, the latest last.
    standing: HashMap<KeyId, Vec<JobId>>,
}

impl Jobs {
    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    pub(crate) fn iter(&self) -> std::slice::Iter<'_, Job> {
        self.all.iter()
    }

    pub(crate) fn of_key(&self, key: KeyId) -> impl Iterator<Item = &Job> {
        let jobs = self.by_key.get(&key).into_iter().flatten();
        jobs.map(|job| &self[*job])
    }

    pub(crate) fn of_call(&self, call: CallId) -> impl Iterator<Item = &Job> {
        let jobs = self.by_call.get(&call).into_iter().flatten();
        jobs.map(|job| &self[*job])
    }

    /// How many commits of `key` stand.
    pub(crate) fn standing(&self, key: KeyId) -> usize {
        self.standing.get(&key).map_or(0, Vec::len)
    }

    /// In the order of their times.
    pub(crate) fn commits(&self) -> Vec<Commit<'_>> {
        let mut all = Vec::new();
        for job in &self.all {
            if let Some(at) = job.committed_at {
                all.push(Commit { at, job });
            }
        }
        all.sort_by_key(|commit| commit.at);
        all
    }

    pub(super) fn add(&mut self, job: Job) -> JobId {
        let id = JobId(self.all.len());
        match &job.id {
            Some(name) => {
                self.by_id.entry(name.clone()).or_insert(id);
            }
            None => self.open.entry(job.key).or_default().push_back(id),
        }
        self.by_key.entry(job.key).or_default().push(id);
        if let Some(call) = job.call {
            self.by_call.entry(call).or_default().push(id);
        }
        self.all.push(job);
        id
    }

    pub(super) fn with_id(&self, id: &str) -> Option<JobId> {
        self.by_id.get(id).copied()
    }

    /// The agent's own job that has not ended: the last of `call`, else the first for `key`.
    pub(super) fn open_job(&mut self, key: KeyId, call: Option<CallId>) -> Option<JobId> {
        let has_ended = |job: &JobId| self.all[job.0].ended_at().is_some();
        let of_call = call.and_then(|call| self.by_call.get(&call)?.last());
        if let Some(job) = of_call.filter(|job| !has_ended(job)) {
            return Some(*job);
        }
        let open = self.open.get_mut(&key)?;
        while open.front().is_some_and(has_ended) {
            open.pop_front();
        }
        open.front().copied()
    }

    /// Returns whether this is news.
    pub(super) fn commit(&mut self, id: JobId, at: u64) -> bool {
        if self[id].committed_at.is_some() {
            return false;
        }
        self[id].committed_at = Some(at);
        self.standing.entry(self[id].key).or_default().push(id);
        true
    }

    /// Reverses the standing commit of `key` that is `meant`, or with none, the last.
    pub(super) fn undo(&mut self, at: u64, key: KeyId, meant: Option<JobId>) -> Option<&mut Job> {
        let standing = self.standing.get_mut(&key)?;
        let place = standing
            .iter()
            .rposition(|job| meant.is_none_or(|meant| meant == *job))?;
        let job = &mut self.all[standing.remove(place).0];
        job.undone_at = Some(at);
        Some(job)
    }
}

impl std::ops::Index<JobId> for Jobs {
    type Output = Job;

    fn index(&self, job: JobId) -> &Job {
        &self.all[job.0]
    }
}

impl std::ops::IndexMut<JobId> for Jobs {
    fn index_mut(&mut self, job: JobId) -> &mut Job {
        &mut self.all[job.0]
    }
}
