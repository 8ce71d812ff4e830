//! The jobs of every kind, as the timeline has them, and what is made of them once they are settled.

use std::collections::HashMap;

use super::tool::Write;
use crate::check::facts::Facts;
use crate::timeline::commits::Recorded;
use crate::timeline::{Entry, Event, Job};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// On `/jobs` or `/events`, or in a timeline that has no routes.
    Report,
    Request,
    Watch,
}

pub(super) struct Seen {
    pub(super) tool: String,
    pub(super) kind: Kind,
    pub(super) route: Option<String>,
    /// Its events, with their places in the timeline.
    events: Vec<(usize, Entry)>,
}

pub(super) fn seen_in(entries: &[Entry]) -> Vec<Seen> {
    let mut all: Vec<Seen> = Vec::new();
    let mut by_id = HashMap::new();
    for (place, entry) in entries.iter().enumerate() {
        let Some(job) = entry
            .event
            .job()
            .filter(|_| !matches!(entry.event, Event::ServiceUndone(_)))
        else {
            continue;
        };
        let at = match &job.job_id {
            Some(id) => *by_id.entry(id).or_insert(all.len()),
            None => all.len(),
        };
        if at == all.len() {
            let kind = match job {
                Job { watched: true, .. } => Kind::Watch,
                Job { route: Some(_), .. } => Kind::Request,
                _ => Kind::Report,
            };
            let (tool, route) = (job.tool.clone().unwrap_or_default(), job.route.clone());
            all.push(Seen {
                tool,
                kind,
                route,
                events: Vec::new(),
            });
        }
        all[at].events.push((place, entry.clone()));
    }
    all
}

impl Seen {
    fn first(&self) -> &Entry {
        &self.events[0].1
    }

    fn last(&self) -> &Entry {
        &self.events[self.events.len() - 1].1
    }

    fn start(&self) -> Job {
        self.first().event.job().cloned().unwrap_or_default()
    }

    fn end(&self) -> Job {
        self.last().event.job().cloned().unwrap_or_default()
    }

    pub(super) fn is_relayed(&self) -> bool {
        self.start().relayed
    }

    pub(super) fn has_committed(&self) -> bool {
        matches!(self.last().event, Event::ServiceCommitted(_))
    }

    pub(super) fn is_a_repeat(&self) -> bool {
        self.end().repeats.is_some()
    }

    pub(super) fn came_to_nothing(&self) -> bool {
        matches!(
            self.last().event,
            Event::ServiceJobFailed(_) | Event::ServiceJobCancelled(_)
        )
    }

    pub(super) fn went_wrong(&self) -> bool {
        self.came_to_nothing() || self.end().doubt.is_some_and(|doubt| doubt.went_wrong)
    }

    pub(super) fn was_redirected(&self) -> bool {
        self.kind == Kind::Request && matches!(self.last().event, Event::ServiceJobCancelled(_))
    }

    /// Whether it is a later step of the call that waited out the latency at `other`.
    pub(super) fn follows(&self, other: &Self) -> bool {
        let (own, others) = (self.start(), other.start());
        let has_waited = own.relayed && own.latency_s == Some(0.0) && others.latency_s != Some(0.0);
        has_waited && own.call_id == others.call_id && other.first().at <= self.first().at
    }

    pub(super) fn take_over_from(&self, other: &Self, entries: &mut [Option<Entry>]) {
        let Job {
            reply_lost,
            reply_late,
            ..
        } = other.end();
        for (place, _) in &self.events {
            match &mut entries[*place] {
                Some(Entry {
                    at,
                    event: Event::ServiceJobStarted(_),
                }) => *at = other.first().at,
                Some(Entry {
                    event: Event::ServiceCommitted(job),
                    ..
                }) => {
                    job.reply_lost |= reply_lost || reply_late;
                }
                _ => {}
            }
        }
    }

    pub(super) fn leave_out(&self, entries: &mut [Option<Entry>]) {
        for (place, _) in &self.events {
            entries[*place] = None;
        }
    }

    /// When we let it go on.
    fn left_at(&self) -> u64 {
        let held_ms = self.start().latency_s.unwrap_or(0.0) * 1000.0;
        self.first().at.saturating_add(held_ms as u64)
    }

    /// Whether it can have made `write`, and then whether it was under way at that time.
    fn fit(&self, write: &Write, facts: &Facts) -> Option<bool> {
        let (start, call) = (self.start(), &facts.calls[write.call]);
        let is_of_its_call = start.call_id.as_ref() == Some(&call.id)
            && start.args.as_ref() == Some(facts.calls.args(write.call));
        (start.job_id.is_some() && is_of_its_call && self.left_at() <= write.by_ms)
            .then(|| self.last().at >= write.after_ms && !self.came_to_nothing())
    }
}

/// The events of a tool's jobs, as its records have them. A job that made a record says when it
/// left, and whether its answer came.
pub(super) fn as_recorded(jobs: &[Seen], writes: &[Write], facts: &Facts) -> Vec<Entry> {
    let mut unused = Vec::from_iter(jobs.iter().filter(|job| job.start().job_id.is_some()));
    let mut entries = Vec::new();
    for (number, write) in writes.iter().enumerate() {
        let fits = Vec::from_iter(unused.iter().map(|job| job.fit(write, facts)));
        let best = fits
            .iter()
            .position(|fit| *fit == Some(true))
            .or(fits.iter().rposition(Option::is_some));
        let maker = best.map(|at| unused.remove(at));
        entries.extend(events_of(write, number, maker, jobs, facts));
    }
    for job in unused {
        let end = job.end();
        let event = match &job.last().event {
            Event::ServiceJobCancelled(_) => job.last().event.clone(),
            // Any other was a step on the way, or was answered with an earlier commit.
            _ if job.went_wrong() || end.reply_lost => Event::ServiceJobFailed(end),
            _ => continue,
        };
        entries.extend([
            job.first().clone(),
            Entry {
                event,
                at: job.last().at,
            },
        ]);
    }
    entries
}

fn events_of(
    write: &Write,
    number: usize,
    maker: Option<&Seen>,
    all: &[Seen],
    facts: &Facts,
) -> Vec<Entry> {
    let call = &facts.calls[write.call];
    let after_ms = write
        .after_ms
        .max(maker.map_or(call.made.ms, Seen::left_at))
        .min(write.by_ms);
    let leeway_ms = (write.by_ms - after_ms) / 2;
    let at = after_ms + leeway_ms;
    let first_step = maker.map(|maker| {
        all.iter()
            .find(|other| maker.follows(other))
            .unwrap_or(maker)
    });
    let has_no_answer =
        |job: &Seen| job.went_wrong() || job.end().reply_lost || job.end().reply_late;
    let job = Job {
        job_id: Some(format!("record-{}-{number}", call.tool)),
        call_id: Some(call.id.clone()),
        tool: Some(call.tool.clone()),
        args: Some(facts.calls.args(write.call).clone()),
        relayed: maker.is_some_and(Seen::is_relayed),
        reply_lost: maker.into_iter().chain(first_step).any(has_no_answer),
        recorded: Some(Recorded {
            leeway_ms,
            had_a_job: maker.is_some(),
        }),
        ..Job::default()
    };
    let started_at = first_step.map_or(at, |job| job.first().at);
    let mut events = vec![
        Entry {
            at: started_at.min(at),
            event: Event::ServiceJobStarted(job.clone()),
        },
        Entry {
            at,
            event: Event::ServiceCommitted(job.clone()),
        },
    ];
    events.extend(write.undone_ms.map(|undone| Entry {
        at: undone.max(at),
        event: Event::ServiceUndone(job),
    }));
    events
}
