//! A session's jobs, as the backend or the agent reported them.

use crate::conversation::CallId;
use crate::language::key::{Args, KeyId};
use crate::timeline;

#[derive(Clone, Debug)]
pub(crate) struct Job {
    /// An agent's own jobs have none.
    id: Option<String>,
    pub(crate) key: KeyId,
    /// As the job gave them. A doubtful wording has been given an earlier `key`.
    pub(crate) args: Option<Args>,
    pub(crate) call: Option<CallId>,
    /// When its call was made, or with no call, when it started.
    pub(crate) called_at: u64,
    pub(crate) started_at: u64,
    pub(crate) prepared_at: Option<u64>,
    pub(crate) committed_at: Option<u64>,
    pub(crate) cancelled_at: Option<u64>,
    pub(crate) undone_at: Option<u64>,
}

impl Job {
    pub(super) fn new(
        report: &timeline::Job,
        key: KeyId,
        call: Option<CallId>,
        called_at: u64,
        started_at: u64,
    ) -> Self {
        Self {
            id: report.job_id.clone(),
            key,
            args: report.args.clone(),
            call,
            called_at,
            started_at,
            prepared_at: None,
            committed_at: None,
            cancelled_at: None,
            undone_at: None,
        }
    }

    pub(crate) fn ended_at(&self) -> Option<u64> {
        self.committed_at.or(self.cancelled_at)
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

#[derive(Clone, Copy)]
pub(super) struct JobId(usize);

#[derive(Clone, Debug, Default)]
pub(crate) struct Jobs(Vec<Job>);

impl Jobs {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Job> {
        self.0.iter()
    }

    pub(crate) fn of_key(&self, key: KeyId) -> impl Iterator<Item = &Job> {
        self.iter().filter(move |job| job.key == key)
    }

    /// In the order of their times.
    pub(crate) fn commits(&self) -> Vec<Commit<'_>> {
        let mut all = Vec::new();
        for job in &self.0 {
            if let Some(at) = job.committed_at {
                all.push(Commit { at, job });
            }
        }
        all.sort_by_key(|commit| commit.at);
        all
    }

    pub(super) fn add(&mut self, job: Job) -> &mut Job {
        self.0.push_mut(job)
    }

    pub(super) fn with_id(&self, id: &str) -> Option<JobId> {
        self.0
            .iter()
            .position(|job| job.id.as_deref() == Some(id))
            .map(JobId)
    }

    /// The first of an agent's own jobs for `key` that has not ended.
    pub(super) fn first_open(&self, key: KeyId) -> Option<JobId> {
        let is_open = |job: &Job| job.id.is_none() && job.key == key && job.ended_at().is_none();
        self.0.iter().position(is_open).map(JobId)
    }

    /// Whether some job belongs to `call`.
    pub(super) fn serve(&self, call: CallId) -> bool {
        self.iter().any(|job| job.call == Some(call))
    }

    /// Reverses the standing job with this `id`, or with none, the last that stands for `key`.
    pub(super) fn undo(&mut self, at: u64, id: Option<&str>, key: KeyId) {
        let is_meant = |job: &Job| match id {
            Some(id) => job.id.as_deref() == Some(id),
            None => job.key == key,
        };
        if let Some(job) = self.0.iter_mut().rfind(|job| job.stands() && is_meant(job)) {
            job.undone_at = Some(at);
        }
    }
}

impl std::ops::Index<JobId> for Jobs {
    type Output = Job;

    fn index(&self, job: JobId) -> &Job {
        &self.0[job.0]
    }
}

impl std::ops::IndexMut<JobId> for Jobs {
    fn index_mut(&mut self, job: JobId) -> &mut Job {
        &mut self.0[job.0]
    }
}
