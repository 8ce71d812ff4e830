//! What an agent's commits are known by. Where two kinds of evidence differ, the better wins.
//!
//! The timeline has every kind. This leaves the jobs of the best kind that each tool has, and a
//! doubt where that does not settle them.

mod jobs;
mod records;
mod routes;
mod tool;

use super::facts::{Facts, Known, KnownBy};
use crate::timeline::{Entry, Event, RunStart};
use jobs::{Kind, Seen};
use records::Records;
use tool::{Gap, Tool};

/// The facts of an agent's session, with only the jobs that count.
pub(super) fn gather(start: &RunStart, entries: &[Entry]) -> Facts {
    let all = Facts::gather(start, entries);
    let mut seen = jobs::seen_in(entries);
    let records = Records::in_session(entries, &all);
    let mut settled = Vec::from_iter(entries.iter().cloned().map(Some));
    let (mut known, mut added) = (Vec::new(), Vec::new());
    for tool in Tool::all_in(start, entries, &all) {
        let own = Vec::from_iter(seen.extract_if(.., |job| job.tool == tool.name));
        let mut settling = Settling {
            tool,
            jobs: own,
            entries: &mut settled,
            known: Known::default(),
            added: Vec::new(),
        };
        if let Err(gap) = settling.settle(records.as_ref()) {
            settling.leave_open(gap);
        }
        known.push(settling.known);
        added.extend(settling.added);
    }
    // The records also settle a request that serves no call.
    let are_all_recorded = known
        .iter()
        .all(|tool| tool.known_by == Some(KnownBy::Records));
    let is_overruled = |entry: &Entry| {
        are_all_recorded && !known.is_empty() && matches!(entry.event, Event::BackendDoubt { .. })
    };
    let mut entries = Vec::from_iter(
        settled
            .into_iter()
            .flatten()
            .filter(|entry| !is_overruled(entry)),
    );
    for entry in added {
        let place = entries.iter().rposition(|own| own.at <= entry.at);
        entries.insert(place.map_or(0, |at| at + 1), entry);
    }
    let mut facts = Facts::gather(start, &entries);
    facts.known = known;
    // What the sandbox did to a tool is the likelier cause of a doubt.
    if facts.may_have_changed_unseen() {
        facts.hindrance = all.hindrance;
    }
    facts
}

/// One tool's evidence, as it is being settled.
struct Settling<'a> {
    tool: Tool<'a>,
    jobs: Vec<Seen>,
    /// The timeline, less what does not count.
    entries: &'a mut [Option<Entry>],
    added: Vec<Entry>,
    known: Known,
}

impl Settling<'_> {
    fn settle(&mut self, records: Option<&Result<Records, String>>) -> Result<(), Gap> {
        let name = self.tool.name.to_owned();
        (self.known.tool, self.known.learnt.name) = (name.clone(), name);
        let route = routes::write_route(&self.tool, &self.jobs);
        self.known.learnt.routes = routes::learnt(&self.tool, &self.jobs);
        match records {
            _ if self.tool.learnt.record_changes == Some(0) => self.pass_records_by(),
            Some(Err(trouble)) => return Err(Gap::Doubt(trouble.clone())),
            Some(Ok(records)) if records.cover(&self.tool, &self.jobs)? => {
                return self.go_by(records);
            }
            Some(Ok(_)) => self.pass_records_by(),
            None => {}
        }
        let has = |kind| self.jobs.iter().any(|job| job.kind == kind);
        if has(Kind::Report) {
            let is_reported = !self.jobs.iter().all(Seen::is_relayed);
            self.known.known_by = Some(if is_reported {
                KnownBy::Reports
            } else {
                KnownBy::Request
            });
            self.known.learnt.routes = Some(Vec::new());
            self.keep_only(|job| job.kind == Kind::Report);
        } else if let Some(route) = route? {
            self.known.known_by = Some(KnownBy::Request);
            self.keep_only(|job| job.route.as_ref() == Some(&route));
        } else {
            self.known.known_by = has(Kind::Watch).then_some(KnownBy::Watch);
            self.keep_only(|job| job.kind == Kind::Watch);
        }
        Ok(())
    }

    fn pass_records_by(&mut self) {
        self.known.learnt.record_changes = Some(0);
        self.known.aside = Some(
            "since an undisturbed run of it changed no record. The --records command sees only what --allow makes real".into(),
        );
    }

    fn go_by(&mut self, records: &Records) -> Result<(), Gap> {
        let writes = records.of(&self.tool, &self.jobs)?;
        self.known.known_by = Some(KnownBy::Records);
        self.known.learnt.record_changes = writes
            .iter()
            .map(|write| write.changes)
            .max()
            .or(self.tool.is_undisturbed().then_some(0));
        self.known.held = writes
            .iter()
            .flat_map(|write| write.holds.clone())
            .collect();
        let successes = self.jobs.iter().filter(|job| job.has_committed()).count();
        if successes > 0 && writes.is_empty() {
            self.known.aside = Some("which do not show what its jobs were answered as".into());
        }
        for job in &self.jobs {
            job.leave_out(self.entries);
        }
        self.added = jobs::as_recorded(&self.jobs, &writes, self.tool.facts);
        Ok(())
    }

    /// What we did to a job that does not count still befell its call.
    fn keep_only(&mut self, counts: impl Fn(&Seen) -> bool) {
        let (kept, others): (Vec<&Seen>, Vec<_>) = self
            .jobs
            .iter()
            .partition(|job| counts(job) && !job.is_a_repeat());
        for other in others {
            let next = kept.iter().find(|job| job.follows(other));
            if let Some(next) = next {
                next.take_over_from(other, self.entries);
            }
            if next.is_some() || !other.came_to_nothing() {
                other.leave_out(self.entries);
            }
        }
    }

    fn leave_open(&mut self, gap: Gap) {
        self.known.needs_learning = matches!(gap, Gap::Unlearnt(_));
        for job in &self.jobs {
            job.leave_out(self.entries);
        }
        let (Gap::Doubt(text) | Gap::Unlearnt(text)) = gap;
        self.added.push(Entry {
            at: 0,
            event: Event::BackendDoubt { text },
        });
    }
}
