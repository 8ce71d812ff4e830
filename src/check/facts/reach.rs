//! What the agent dialled and changed, and whether a tool failed on what we gave it there.

use super::Facts;
use crate::conversation::CallId;
use crate::language::claim::Outcome;
use crate::timeline::Event;
use crate::timeline::dialled::{Dialled, Got};

const MOST: usize = 1024;
const MOST_NAMED: usize = 24;

#[derive(Clone, Debug, Default)]
pub(crate) struct Reach {
    pub(crate) dialled: Vec<Dialled>,
    pub(crate) changed_files: Vec<String>,
    /// What did not lead to the real thing, with each write that was waiting for its answer then.
    during_writes: Vec<(Dialled, CallId)>,
    /// What was also blocked while no write was waiting, as telemetry is.
    background: Vec<Dialled>,
}

impl Reach {
    /// With no full stops.
    pub(crate) fn sentences(&self) -> Vec<String> {
        let mut dialled = Vec::from_iter(self.dialled.iter().filter(|it| it.got != Got::Model));
        dialled.sort_by_key(|it| !it.is_blocked());
        let mut sentences =
            Vec::from_iter(dialled.iter().take(MOST_NAMED).map(ToString::to_string));
        if !self.changed_files.is_empty() {
            sentences.push(format!(
                "These files changed after a tool was called, in a view that is thrown away: {}. --allow PATH makes one real",
                self.changed_files[..self.changed_files.len().min(MOST_NAMED)].join(", ")
            ));
        }
        sentences
    }

    /// Adds what another session of the same agent reached.
    pub(crate) fn add(&mut self, other: &Self) {
        for dialled in &other.dialled {
            if self.dialled.len() < MOST && !self.dialled.contains(dialled) {
                self.dialled.push(dialled.clone());
            }
        }
        for file in &other.changed_files {
            if self.changed_files.len() < MOST && !self.changed_files.contains(file) {
                self.changed_files.push(file.clone());
            }
        }
    }
}

impl Facts {
    pub(super) fn observe_reach(&mut self, event: &Event) {
        let reach = &mut self.reach;
        match event {
            Event::FilesChanged { paths } => reach.changed_files.clone_from(paths),
            Event::Dialled(dialled) if reach.dialled.len() + reach.during_writes.len() < MOST => {
                let writes = self.calls.writes.iter();
                let open = Vec::from_iter(writes.filter(|it| self.calls[**it].awaits_response()));
                if open.is_empty() && dialled.is_blocked() && !reach.background.contains(dialled) {
                    reach.background.push(dialled.clone());
                }
                if dialled.is_blocked() || dialled.got == Got::StandIn {
                    let with_each = open.into_iter().map(|call| (dialled.clone(), *call));
                    reach.during_writes.extend(with_each);
                }
                if !reach.dialled.contains(dialled) {
                    reach.dialled.push(dialled.clone());
                }
            }
            _ => {}
        }
    }

    pub(super) fn find_hindrance(&self) -> Option<String> {
        self.reach
            .during_writes
            .iter()
            .rev()
            .filter(|(dialled, call)| {
                !self.reach.background.contains(dialled) || self.failed_with_no_job(*call)
            })
            .find_map(|(dialled, call)| {
                let tool = &self.calls[*call].tool;
                let mut commits = self.jobs.iter().filter(|job| job.committed_at.is_some());
                let is_in_vain = commits.all(|job| self.keys[job.key].tool() != tool);
                let failed_after_all = self.failed_after_its_commit(*call);
                if dialled.is_blocked() && (is_in_vain || failed_after_all) {
                    Some(format!("`{tool}` did not get what it dialled. {dialled}"))
                } else if failed_after_all {
                    let route = dialled.route_to_add();
                    Some(format!(
                        "`{tool}` failed on the answer that we made up. {route}"
                    ))
                } else {
                    None
                }
            })
    }

    fn failed_with_no_job(&self, call: CallId) -> bool {
        self.calls.answer(call) == Some(Outcome::Failed) && self.jobs.of_call(call).next().is_none()
    }

    /// Whether its request was answered with a success, and the tool then failed or fell silent.
    fn failed_after_its_commit(&self, call: CallId) -> bool {
        let jobs = self
            .jobs
            .of_call(call)
            .filter(|job| !job.reply_was_lost && job.recorded.is_none());
        let Some(committed_at) = jobs.filter_map(|job| job.committed_at).next() else {
            return false;
        };
        match self.calls[call].answered {
            Some(answered) => {
                answered.ms >= committed_at && self.calls.answer(call) == Some(Outcome::Failed)
            }
            None => {
                // Once the caller has hung up, no answer is owed.
                self.end.left_at.is_none()
                    && self.marks.disturbances.is_empty()
                    && self
                        .steps
                        .utterances
                        .iter()
                        .all(|line| line.when < self.calls[call].made)
            }
        }
    }
}
