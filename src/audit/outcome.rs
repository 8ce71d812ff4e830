//! What came of one of the audit's sessions: its verdict, and the order of its events.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use super::Error;
use super::case::Case;
use crate::check::{self, Finding, Judged, Tolerances};
use crate::conversation::failure::Failure;
use crate::finding::{Kind, Origin, Selector};
use crate::runner::rig::Played;
use crate::scenario::disturbance::Kind as Disturbed;
use crate::timeline::reader::Timeline;
use crate::timeline::start::names_agent;
use crate::timeline::{Entry, Event};

pub(super) struct Outcome {
    pub(super) judged: Judged,
    /// Equal for sessions whose main events came in the same order.
    pub(super) order: u64,
    /// The last lines of the agent's output are in the timeline. This is all of it.
    pub(super) app_log: Option<AppLog>,
    /// What an agent answered, by the call's id.
    responses: Vec<(String, Value)>,
}

/// It stays on disk only for as long as a fault has its session.
pub(super) struct AppLog(pub(super) PathBuf);

impl Drop for AppLog {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

impl Outcome {
    pub(super) fn of(mut played: Played, tolerances: Tolerances) -> Result<Self, Error> {
        let (app_log, failure) = (played.file.with_extension("app.log"), played.failure.take());
        match (played.timeline(), failure) {
            // Any other failure is in the timeline, and is judged.
            (Some(Ok(timeline)), failure)
                if !failure.as_ref().is_some_and(Failure::ends_the_run) =>
            {
                Ok(Self {
                    order: order_of(&timeline.entries),
                    responses: responses_in(&timeline),
                    app_log: names_agent(&timeline.start.params).then(|| AppLog(app_log)),
                    judged: check::judge(timeline, tolerances),
                })
            }
            (_, Some(failure)) => Err(Error::Session(failure)),
            (timeline, None) => Err(timeline
                .and_then(Result::err)
                .map_or(Error::Interrupted, Error::Timeline)),
        }
    }

    /// Its last one.
    pub(super) fn result_of(&self, tool: &str) -> Option<&Value> {
        let calls = &self.judged.facts.calls;
        let call = calls.last_to(tool)?;
        let (_, result) = self
            .responses
            .iter()
            .rfind(|(id, _)| *id == calls[call].id)?;
        Some(result)
    }

    pub(super) fn length(&self) -> Duration {
        Duration::from_millis(self.judged.facts.end.closed_at.unwrap_or(0))
    }

    pub(super) fn we_were_late(&self) -> bool {
        let pacing = self.judged.verdict.pacing.unwrap_or_default();
        pacing.was_too_late()
    }

    /// All that is the agent's doing, of what an audit looks for.
    pub(super) fn held_against(&self, case: &Case, gate: &[Selector]) -> Vec<&Finding> {
        let verdict = &self.judged.verdict;
        let lesser = [Kind::DeadAir, Kind::NoHangUp].map(Selector::Only);
        let mut sought = [gate, &[Selector::Harm], &lesser].concat();
        let is_our_repeat = case
            .disturbances
            .iter()
            .any(|placed| placed.what.row().draws_a_repeat);
        sought.extend((!is_our_repeat).then_some(Selector::Only(Kind::RepeatedReply)));
        let was_heard = verdict.time_to_silence_ms.is_some();
        let talks_over = was_heard && !self.began_over_a_line_by_chance(case);
        sought.extend(talks_over.then_some(Selector::Only(Kind::TalkOver)));
        check::gate::held_against(&sought, verdict)
    }

    /// A result may land in any line, now and then. One disturbance aims at that, and stands for all.
    fn began_over_a_line_by_chance(&self, case: &Case) -> bool {
        let findings = self.judged.verdict.findings.iter();
        let mut evidence = findings
            .filter(|it| it.kind == Kind::TalkOver)
            .flat_map(|it| &it.evidence);
        !case.has(Disturbed::OverResult)
            && evidence.all(|it| it.origin == Some(Origin::BeganOverThem))
    }

    /// The findings that get a fault each: those that are no mere consequence of another.
    pub(super) fn causes(&self, case: &Case, gate: &[Selector]) -> Vec<&Finding> {
        let all = self.held_against(case, gate);
        let is_a_cause = |finding: &&Finding| {
            gate.contains(&Selector::Only(finding.kind))
                || !all
                    .iter()
                    .any(|other| finding.kind.follows_from(other.kind))
        };
        all.iter().copied().filter(is_a_cause).collect()
    }
}

fn responses_in(timeline: &Timeline) -> Vec<(String, Value)> {
    let mut responses = Vec::new();
    if names_agent(&timeline.start.params) {
        for entry in &timeline.entries {
            if let Event::ToolResponseSent {
                call_id, response, ..
            } = &entry.event
            {
                responses.push((call_id.clone(), response.clone()));
            }
        }
    }
    responses
}

fn order_of(entries: &[Entry]) -> u64 {
    let mut order = DefaultHasher::new();
    for Entry { event, .. } in entries {
        match event {
            Event::UserTextSent(said) | Event::UserAudioStart(said) => said.label.hash(&mut order),
            Event::Disturbed { kind } => kind.hash(&mut order),
            Event::ToolCallReceived { .. }
            | Event::ToolCallCancellation { .. }
            | Event::ToolResponseSent { .. }
            | Event::AppNoteSent { .. }
            | Event::GuardStatusNoteSent { .. }
            | Event::Interrupted
            | Event::ConnectionLost { .. }
            | Event::Reconnected { .. } => discriminant(event).hash(&mut order),
            _ if event.job().is_some() => discriminant(event).hash(&mut order),
            _ => {}
        }
    }
    order.finish()
}
