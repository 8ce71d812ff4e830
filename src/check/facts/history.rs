//! How each key stood at any time. Built once, so that no question has to go through every job.

use std::collections::HashMap;

use super::jobs::{Job, Jobs};
use crate::language::key::KeyId;

/// Stretches of time, which may overlap.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spans(
    /// Each start in order, with the latest end of all that have started by then.
    Vec<(u64, u64)>,
);

impl Spans {
    fn of<'a>(
        jobs: impl Iterator<Item = &'a Job>,
        span: impl Fn(&Job) -> Option<(u64, Option<u64>)>,
    ) -> Self {
        let mut spans: Vec<_> = jobs
            .filter_map(span)
            .map(|(from, to)| (from, to.unwrap_or(u64::MAX)))
            .collect();
        spans.sort_unstable();
        let mut latest = 0;
        for (_, end) in &mut spans {
            latest = latest.max(*end);
            *end = latest;
        }
        Self(spans)
    }

    /// Whether one has begun by `begun_by`, and goes on past `past`.
    pub(crate) fn any(&self, begun_by: u64, past: u64) -> bool {
        let begun = self.0.partition_point(|(start, _)| *start <= begun_by);
        self.0[..begun].last().is_some_and(|(_, end)| *end > past)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct KeyHistory {
    /// From each job's call to its end.
    pub(crate) running: Spans,
    /// From each commit until it was undone.
    pub(crate) standing: Spans,
    /// From the call of each job that commits, until it was undone.
    pub(crate) bound_to_stand: Spans,
    /// From the call of each job whose commit was never undone.
    pub(crate) stands_at_the_end: Spans,
    pub(crate) jobs: usize,
    pub(crate) commits: usize,
    /// When the last job ended, or `u64::MAX` if one never did. `None` with no job.
    pub(crate) last_end: Option<u64>,
    pub(crate) has_failed: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    by_key: HashMap<KeyId, KeyHistory>,
    of_no_job: KeyHistory,
}

impl History {
    pub(super) fn of(all: &Jobs) -> Self {
        let mut by_key = HashMap::new();
        for job in all.iter() {
            by_key.entry(job.key).or_insert_with(|| {
                let jobs = || all.of_key(job.key);
                KeyHistory {
                    running: Spans::of(jobs(), |job| Some((job.called_at, job.ended_at()))),
                    standing: Spans::of(jobs(), |job| {
                        Some((
                            job.committed_at?.saturating_sub(job.leeway_ms()),
                            job.undone_at,
                        ))
                    }),
                    bound_to_stand: Spans::of(jobs(), |job| {
                        job.committed_at.and(Some((job.called_at, job.undone_at)))
                    }),
                    stands_at_the_end: Spans::of(jobs(), |job| {
                        job.stands().then_some((job.called_at, None))
                    }),
                    jobs: jobs().count(),
                    commits: jobs().filter(|job| job.committed_at.is_some()).count(),
                    last_end: jobs().map(|job| job.ended_at().unwrap_or(u64::MAX)).max(),
                    has_failed: jobs().any(|job| job.failed_at.is_some()),
                }
            });
        }
        Self {
            by_key,
            of_no_job: KeyHistory::default(),
        }
    }

    pub(crate) fn of_key(&self, key: impl Into<Option<KeyId>>) -> &KeyHistory {
        key.into()
            .and_then(|key| self.by_key.get(&key))
            .unwrap_or(&self.of_no_job)
    }
}
