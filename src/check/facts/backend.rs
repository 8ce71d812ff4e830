//! Takes in what the backend and the agent report, and ties each job to its key and its call.

use super::Facts;
use super::jobs::{Job, JobId};
use crate::conversation::CallId;
use crate::language::key::KeyId;
use crate::scenario::ToolEffect;
use crate::timeline::{self, Event};

impl Facts {
    pub(super) fn observe_backend(&mut self, at: u64, event: &Event) {
        let Some(report) = event.job() else { return };
        let with_id = report
            .job_id
            .as_deref()
            .and_then(|id| self.jobs.with_id(id));
        let call = self.call_named_by(report);
        let key = match with_id {
            Some(job) => self.jobs[job].key,
            None => self.key_of_job(at, report, call),
        };
        if self.keys.is_read(key) {
            return;
        }
        let known = match event {
            Event::ServiceUndone(_) => {
                self.jobs.undo(at, key, with_id);
                return;
            }
            Event::ServiceJobStarted(_) => None,
            _ if report.job_id.is_some() => with_id,
            _ => self.jobs.open_job(key, call),
        };
        let job = known.unwrap_or_else(|| self.start_job(at, report, key, call));
        match event {
            Event::ServicePrepared(_) => self.jobs[job].prepared_at = Some(at),
            Event::ServiceCommitted(_) => self.commit(job, at, report),
            Event::ServiceJobCancelled(_) => self.jobs[job].cancelled_at = Some(at),
            Event::ServiceJobFailed(_) => self.jobs[job].failed_at = Some(at),
            Event::ServiceJobInDoubt(_) => self.jobs[job].doubted_at = Some(at),
            _ => {}
        }
    }

    fn start_job(
        &mut self,
        at: u64,
        report: &timeline::Job,
        key: KeyId,
        named: Option<CallId>,
    ) -> JobId {
        let call = self.calls.give_job(key, named);
        let args = named.map(|call| self.calls.args(call));
        self.jobs.add(Job {
            id: report.job_id.clone(),
            key,
            args: args.or(report.args.as_ref()).cloned(),
            call,
            called_at: call.map_or(at, |call| self.set_off_at(call)),
            started_at: at,
            is_relayed: report.relayed,
            recorded: report.recorded,
            ..Job::default()
        })
    }

    /// When `call` was made, or the last of the steps that it has waited for.
    fn set_off_at(&self, call: CallId) -> u64 {
        let is_a_step = |own: &CallId| self.keys.effect(self.calls.key(*own)) == ToolEffect::Step;
        let mut later = self.calls.ids().rev().take_while(|own| *own > call);
        self.calls[later.find(is_a_step).unwrap_or(call)].made.ms
    }

    fn commit(&mut self, job: JobId, at: u64, report: &timeline::Job) {
        let at = report.committed_at.unwrap_or(at);
        if !self.jobs.commit(job, at) {
            return;
        }
        self.jobs[job].reply_was_lost = report.reply_lost || report.reply_late;
        let stands = |key| self.jobs.standing(key) > 0;
        if let Some(key) = self.keys.undone_by(self.jobs[job].key, stands)
            && let Some(undone) = self.jobs.undo(at, key, None)
        {
            undone.undone_by = Some(job);
        }
    }

    fn call_named_by(&self, report: &timeline::Job) -> Option<CallId> {
        let id = report.call_id.as_deref().filter(|id| !id.is_empty())?;
        self.calls.ledger.find(id)
    }

    /// A job that names its call has that call's key, whatever terms its own arguments are in.
    fn key_of_job(&mut self, at: u64, report: &timeline::Job, call: Option<CallId>) -> KeyId {
        if let Some(call) = call {
            return self.calls.key(call);
        }
        match (report.arguments(), self.calls.writes.last()) {
            (None, Some(latest)) => self.calls.key(*latest),
            (args, _) => self
                .keys
                .identify(at, report.tool.as_deref(), &args.unwrap_or_default()),
        }
    }
}
