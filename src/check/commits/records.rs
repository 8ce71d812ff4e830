//! The commits that the records show, each with its call.

use super::jobs::Seen;
use super::tool::{Gap, Tool, Write};
use crate::check::facts::Facts;
use crate::conversation::CallId;
use crate::language::claim::Outcome;
use crate::language::key::values_of;
use crate::scenario::ToolEffect;
use crate::timeline::commits::{Change, RecordChange};
use crate::timeline::{Entry, Event};

/// A record that changes more often than this holds a clock or a counter.
const MOST_CHANGES: usize = 4;

pub(super) struct Records {
    writes: Vec<Write>,
    /// The old records that were made for the same request as a call's.
    old: Vec<RecordChange>,
}

impl Records {
    /// `None` if none were read. An error says why they cannot be trusted.
    pub(super) fn in_session(entries: &[Entry], facts: &Facts) -> Option<Result<Self, String>> {
        let mut records = Self {
            writes: Vec::new(),
            old: Vec::new(),
        };
        let (mut were_read, mut doubt) = (false, facts.records_trouble.clone());
        for Entry { at, event } in entries {
            match event {
                Event::RecordsRead { .. } => {}
                Event::RecordChanged(record) if record.change == Change::Existed => {
                    records.old.push(record.clone())
                }
                Event::RecordChanged(record) => {
                    doubt = doubt.or(records.add(record, *at, facts).err())
                }
                _ => continue,
            }
            were_read = true;
        }
        were_read.then(|| doubt.map_or(Ok(records), Err))
    }

    fn add(&mut self, record: &RecordChange, at: u64, facts: &Facts) -> Result<(), String> {
        let is_the_same = |write: &Write| write.record == record.id && write.undone_ms.is_none();
        let earlier = self
            .writes
            .iter()
            .rposition(is_the_same)
            .filter(|_| record.change != Change::Appeared);
        let Some(earlier) = earlier else {
            let call = self.call_for(record, at, &facts.calls.writes, facts)?;
            self.add_write(call, record, at);
            return Ok(());
        };
        // Another request that is under way, such as an undo, is likelier than the record's own.
        let own = facts.calls.key(self.writes[earlier].call);
        let is_another = |call: &CallId| {
            let has_written = self.writes.iter().any(|write| write.call == *call);
            let key = facts.calls.key(*call);
            let may_mean_it = facts.keys.tool_id(key) != facts.keys.tool_id(own)
                || held(*call, record, facts) > 0;
            key != own && may_mean_it && !has_written && is_pending(*call, record, at, facts)
        };
        let others = Vec::from_iter(facts.calls.writes.iter().copied().filter(is_another));
        let other = self.call_for(record, at, &others, facts).ok();
        let is_an_undo =
            other.is_some_and(|call| facts.keys.effect(facts.calls.key(call)) == ToolEffect::Undo);
        let write = &mut self.writes[earlier];
        if record.change == Change::Restored && !is_an_undo {
            write.undone_ms = Some(record.after_ms);
        } else if other.is_none() {
            (write.changes, write.by_ms) = (write.changes + 1, at);
        }
        if let Some(call) = other {
            self.add_write(call, record, at);
        }
        Ok(())
    }

    /// Each record that appears is a commit. What a call does to old ones goes with its first.
    fn add_write(&mut self, call: CallId, record: &RecordChange, at: u64) {
        let has_appeared = record.change == Change::Appeared;
        let goes_with = |write: &&mut Write| {
            write.call == call && write.undone_ms.is_none() && !(has_appeared && write.has_appeared)
        };
        match self.writes.iter_mut().find(goes_with) {
            Some(write) if has_appeared => {
                (write.record, write.has_appeared) = (record.id.clone(), true)
            }
            Some(_) => {}
            None => self.writes.push(Write {
                call,
                record: record.id.clone(),
                after_ms: record.after_ms,
                by_ms: at,
                changes: 1,
                has_appeared,
                undone_ms: None,
                holds: record.holds.clone(),
            }),
        }
    }

    /// Of `calls`, the one whose values the record holds most of, and then the one under way.
    fn call_for(
        &self,
        record: &RecordChange,
        at: u64,
        calls: &[CallId],
        facts: &Facts,
    ) -> Result<CallId, String> {
        let made = facts.calls.made_by(calls, at);
        let has_written = |call: CallId| self.writes.iter().any(|write| write.call == call);
        let fit = |call: &CallId| {
            (
                held(*call, record, facts),
                is_pending(*call, record, at, facts),
            )
        };
        let best = made.iter().map(fit).max();
        let mut keys = Vec::from_iter(
            made.iter()
                .filter(|call| Some(fit(call)) == best)
                .map(|call| facts.calls.key(*call)),
        );
        keys.dedup();
        let [key] = keys[..] else {
            return Err(format!(
                "the record `{}` fits {}. Have the --records command print the arguments of the call that made it",
                record.id,
                if keys.is_empty() {
                    "no call"
                } else {
                    "several calls"
                }
            ));
        };
        let own = facts
            .calls
            .made_by(facts.calls.of_key(key), at)
            .iter()
            .copied();
        let unlikeliness = |call: &CallId| {
            let was_turned_down = facts.calls.answer(*call).is_some_and(Outcome::is_not_done);
            let has_left = facts
                .jobs
                .of_call(*call)
                .any(|job| job.failed_at.or(job.cancelled_at).is_none());
            let may_have_written = has_left || is_pending(*call, record, at, facts);
            (
                !may_have_written,
                has_written(*call),
                !has_left,
                was_turned_down,
            )
        };
        own.min_by_key(unlikeliness).ok_or_else(String::new)
    }

    fn writes_of<'a>(&'a self, tool: &'a Tool) -> impl Iterator<Item = &'a Write> {
        self.writes
            .iter()
            .filter(|write| tool.calls.contains(&write.call))
    }

    /// Whether they show the commits of `tool`.
    pub(super) fn cover(&self, tool: &Tool, jobs: &[Seen]) -> Result<bool, Gap> {
        if self.writes_of(tool).next().is_some() || tool.learnt.record_changes.is_some() {
            return Ok(true);
        }
        self.check_old_records(tool, jobs)?;
        if !jobs.is_empty() && jobs.iter().all(Seen::went_wrong) {
            return Ok(true);
        }
        if tool.is_undisturbed() {
            return Ok(tool.said_not_done());
        }
        Err(Gap::Unlearnt(format!(
            "no record changed, and no undisturbed run has shown that `{}` changes one. See that the --records command prints what it writes, and that --allow makes that real",
            tool.name
        )))
    }

    pub(super) fn of(&self, tool: &Tool, jobs: &[Seen]) -> Result<Vec<Write>, Gap> {
        self.check_old_records(tool, jobs)?;
        let writes = Vec::from_iter(self.writes_of(tool).cloned());
        for write in writes.iter().filter(|write| write.undone_ms.is_none()) {
            let why = |than: &str| {
                format!(
                    "the record `{}` changed {}, {than}. Have the --records command print only the records that stand, with no column that changes by itself",
                    write.record,
                    crate::text::count(write.changes, "time")
                )
            };
            match tool.learnt.record_changes {
                _ if write.changes > MOST_CHANGES => return Err(Gap::Doubt(why("like a clock"))),
                Some(usual) if write.changes != usual => {
                    return Err(Gap::Doubt(why(&format!(
                        "against {usual} in an undisturbed run"
                    ))));
                }
                None if write.changes > 1 && !tool.is_undisturbed() => {
                    return Err(Gap::Unlearnt(why("which may be more than usual")));
                }
                _ => {}
            }
        }
        Ok(writes)
    }

    /// A request that was there already may succeed, and change nothing.
    fn check_old_records(&self, tool: &Tool, jobs: &[Seen]) -> Result<(), Gap> {
        let calls = &tool.facts.calls;
        for &call in &tool.calls {
            let has_written = self
                .writes
                .iter()
                .any(|write| calls.key(write.call) == calls.key(call));
            let may_have_succeeded =
                tool.call_said_done(call) || jobs.iter().any(Seen::has_committed);
            let old = self
                .old
                .iter()
                .find(|old| old.holds == values_of(calls.args(call)));
            if let Some(old) = old.filter(|_| may_have_succeeded && !has_written) {
                return Err(Gap::Doubt(format!(
                    "the record `{}` was there for this request already, so that no record changed proves nothing. Remove it",
                    old.id
                )));
            }
        }
        Ok(())
    }
}

/// How much of the call's values the record holds.
fn held(call: CallId, record: &RecordChange, facts: &Facts) -> usize {
    let values = values_of(facts.calls.args(call));
    values
        .iter()
        .filter(|value| record.holds.contains(value))
        .map(String::len)
        .sum()
}

/// Whether the call had no answer yet, or a job under way, when the record changed.
fn is_pending(call: CallId, record: &RecordChange, at: u64, facts: &Facts) -> bool {
    let own = &facts.calls[call];
    let has_a_job = facts
        .jobs
        .of_call(call)
        .any(|job| job.ended_at().is_none_or(|end| end >= record.after_ms));
    own.made.ms <= at
        && (has_a_job
            || own
                .answered
                .is_none_or(|answered| answered.ms >= record.after_ms))
}
