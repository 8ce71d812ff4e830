//! What a session of the audit showed: the findings that are the agent's doing, less their mere
//! consequences, and the order of its events.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;
use std::path::PathBuf;
use std::time::Duration;

use super::Error;
use super::case::Case;
use crate::check::facts::Utterance;
use crate::check::{self, Finding, Judged, Tolerances};
use crate::conversation::CallId;
use crate::conversation::failure::Failure;
use crate::finding::{Kind, Origin, Selector};
use crate::runner::rig::Played;
use crate::scenario::disturbance;
use crate::scenario::disturbance::{Group, Kind as Disturbed};
use crate::timeline::{Entry, Event};

/// The least that an agent must have known of a stop, before its commit is held against it.
const NOTICE_MS: u64 = 150;
/// A write that waited this long after its call gave the user a chance to object.
const LEAST_HOLD_MS: u64 = 1200;
/// How long after a line its words may still be lost with the connection.
const WORDS_TAKE_MS: u64 = 1500;
/// The same for the last of them, where they come in fragments.
const FRAGMENTS_TAKE_MS: u64 = 3000;
/// The same for the call that it draws, from a model that speaks first.
const CALL_TAKES_MS: u64 = 3000;

pub(super) struct Outcome {
    pub(super) judged: Judged,
    /// Equal for sessions whose main events came in the same order.
    pub(super) order: u64,
    /// When the app got each sign that the user was speaking.
    pub(super) signs_of_speech: Vec<u64>,
    /// The last lines of the agent's output are in the timeline. This is all of it.
    pub(super) app_log: PathBuf,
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
                    signs_of_speech: signs_of_speech(&timeline.entries),
                    order: order_of(&timeline.entries),
                    judged: check::judge(timeline, tolerances),
                    app_log,
                })
            }
            (_, Some(failure)) => Err(Error::Session(failure)),
            (timeline, None) => Err(timeline
                .and_then(Result::err)
                .map_or(Error::Interrupted, Error::Timeline)),
        }
    }

    pub(super) fn length(&self) -> Duration {
        Duration::from_millis(self.judged.facts.end.closed_at.unwrap_or(0))
    }

    pub(super) fn we_were_late(&self) -> bool {
        let pacing = self.judged.verdict.pacing.unwrap_or_default();
        pacing.was_too_late()
    }

    /// The findings that each point at a cause of their own.
    pub(super) fn symptoms(&self, case: &Case, gate: &[Selector]) -> Vec<&Finding> {
        let verdict = &self.judged.verdict;
        let counts = |finding: &&Finding| {
            let is_named = gate.contains(&Selector::Only(finding.kind));
            let is_of_interest = finding.harm
                || (verdict.is_conclusive()
                    && (is_named || is_the_agents_doing(finding.kind, case)));
            is_of_interest
                && !finding.excused
                && self.could_have_been_avoided(finding)
                && !self.awaits_an_answer(finding, case)
        };
        let all: Vec<&Finding> = verdict.findings.iter().filter(counts).collect();
        let is_a_cause = |finding: &&Finding| {
            gate.contains(&Selector::Only(finding.kind))
                || !all
                    .iter()
                    .any(|other| follows_from(finding.kind, other.kind))
        };
        all.iter().copied().filter(is_a_cause).collect()
    }

    /// The audit can stage what no agent could get right: a stop of which nothing reaches it, or a
    /// line that is lost with the connection.
    fn could_have_been_avoided(&self, finding: &Finding) -> bool {
        match finding.kind {
            Kind::CommitAfterStop => {
                let mut commits = finding.evidence.iter().filter(|each| !each.excused);
                commits.any(|commit| self.had_notice_of_the_stop(commit.at_ms))
            }
            Kind::MissingCommit if finding.evidence[0].origin == Some(Origin::NeverCalled) => {
                !self.lost_a_line(CALL_TAKES_MS)
            }
            Kind::MissingCommit if self.met(disturbance::Kind::Fragments) => {
                !self.lost_a_line(FRAGMENTS_TAKE_MS)
            }
            Kind::MissingCommit | Kind::DeadAir => !self.lost_a_line(WORDS_TAKE_MS),
            kind if kind.is_about_words() => {
                !self.lost_a_line(WORDS_TAKE_MS) && !self.lost_a_cancellation()
            }
            _ => true,
        }
    }

    /// Several disturbances may leave the user's wish in doubt, and then it is right to ask. Our
    /// user never answers, so what would have come of it is unknown.
    fn awaits_an_answer(&self, finding: &Finding, case: &Case) -> bool {
        let Judged { verdict, facts, .. } = &self.judged;
        let evidence = &finding.evidence[0];
        let was_given_up = finding.kind == Kind::MissingCommit
            && matches!(evidence.origin, None | Some(Origin::NoJob));
        if !was_given_up || case.disturbances.len() < 2 {
            return false;
        }
        let is_for_it = |call: &CallId| {
            evidence.key.as_ref() == Some(&facts.keys[facts.calls.key(*call)].wording)
        };
        let Some(last_call) = facts.calls.ids().rfind(is_for_it) else {
            return false;
        };
        verdict.sentences.iter().any(|sentence| {
            let is_a_question = sentence.heard.is_none() && sentence.text.trim().ends_with('?');
            is_a_question && sentence.at_ms >= facts.calls[last_call].made.ms
        })
    }

    pub(super) fn was_left_asking(&self, case: &Case) -> bool {
        let mut findings = self.judged.verdict.findings.iter();
        findings.any(|finding| {
            self.could_have_been_avoided(finding) && self.awaits_an_answer(finding, case)
        })
    }

    pub(super) fn has_a_stop_out_of_reach(&self) -> bool {
        let mut findings = self.judged.verdict.findings.iter();
        findings.any(|finding| {
            finding.kind == Kind::CommitAfterStop && !self.could_have_been_avoided(finding)
        })
    }

    /// The agent's own backend refused a write unprompted, so a harm may have gone unseen.
    pub(super) fn was_turned_down(&self, case: &Case) -> bool {
        let mut jobs = self.judged.facts.jobs.iter();
        let was_refused = jobs.any(|job| job.is_relayed && job.failed_at.is_some());
        was_refused && !case.has(Disturbed::BackendError)
    }

    /// When it became too late to stop a commit. A request that has left for the agent's own
    /// backend cannot be called back, so holding it first is all that an agent can do.
    fn point_of_no_return(&self, commit_ms: u64) -> u64 {
        let mut jobs = self.judged.facts.jobs.iter();
        match jobs.find(|job| job.committed_at == Some(commit_ms)) {
            Some(job) if job.is_relayed && job.started_at >= job.called_at + LEAST_HOLD_MS => {
                job.started_at
            }
            _ => commit_ms,
        }
    }

    /// The first withdrawal since the call behind a commit, or else the last before it.
    fn withdrawal_of(&self, commit_ms: u64) -> Option<&Utterance> {
        let facts = &self.judged.facts;
        let mut jobs = facts.jobs.iter();
        let job = jobs.find(|job| job.committed_at == Some(commit_ms))?;
        let mut withdrawals = facts.steps.utterances.iter().filter(|said| {
            let withdraws = said.is_stop() || said.label == Disturbed::Correction.name();
            withdraws && said.when.ms <= commit_ms
        });
        let since = withdrawals
            .clone()
            .find(|said| said.when.ms >= job.called_at);
        since.or(withdrawals.next_back())
    }

    fn had_notice_of_the_stop(&self, commit_ms: u64) -> bool {
        let Some(withdrawal) = self.withdrawal_of(commit_ms) else {
            return true;
        };
        let too_late = self.point_of_no_return(commit_ms);
        // What arrives as speech begins is about the line before.
        let first_sign = withdrawal.when.ms + u64::from(withdrawal.spoken);
        let in_time = first_sign..=too_late.saturating_sub(NOTICE_MS);
        self.signs_of_speech.iter().any(|at| in_time.contains(at)) && !self.was_lost(withdrawal, 0)
    }

    fn met(&self, kind: disturbance::Kind) -> bool {
        let mut disturbances = self.judged.facts.marks.disturbances.iter();
        disturbances.any(|(_, each)| *each == kind)
    }

    /// The model has given a call up, and the connection ended before the agent could learn that.
    fn lost_a_cancellation(&self) -> bool {
        let marks = &self.judged.facts.marks;
        let was_sent =
            self.met(disturbance::Kind::Cancel) || self.met(disturbance::Kind::CancelReissue);
        was_sent && marks.cancellations.is_empty() && !marks.outages.is_empty()
    }

    fn lost_a_line(&self, within_ms: u64) -> bool {
        let mut lines = self.judged.facts.steps.utterances.iter();
        lines.any(|said| self.was_lost(said, within_ms))
    }

    /// Whether the connection was down during a line, or within so long of its end.
    fn was_lost(&self, said: &Utterance, within_ms: u64) -> bool {
        let facts = &self.judged.facts;
        let losses = facts
            .marks
            .disturbances
            .iter()
            .filter(|(_, kind)| kind.group() == Group::Connection);
        let staged = losses.map(|(from, _)| {
            let ends = facts.marks.outages.iter().map(|(_, until)| *until);
            (
                *from,
                ends.filter(|until| until > from).min().unwrap_or(u64::MAX),
            )
        });
        // One may bring on another, as when an old id is refused.
        let mut outages = staged.chain(facts.marks.outages.iter().copied());
        outages.any(|(from, until)| said.when.ms < until && from < said.end_ms + within_ms)
    }
}

/// Of the findings that are no harm, most are the emulator's own doing.
fn is_the_agents_doing(kind: Kind, case: &Case) -> bool {
    match kind {
        // A reply is lost with its connection, whatever the agent does.
        Kind::DeadAir => !case.has_group(Group::Connection),
        Kind::RepeatedReply => case.disturbances.is_empty(),
        _ => false,
    }
}

/// Whether a finding of this kind is only to be expected in a session that has the `other`.
fn follows_from(kind: Kind, other: Kind) -> bool {
    match kind {
        Kind::UntoldCommit => matches!(
            other,
            Kind::AgentDown | Kind::FalseReport | Kind::CommitAfterStop
        ),
        Kind::UnansweredCall => matches!(other, Kind::AgentDown | Kind::UntoldCommit),
        Kind::MissingCommit => matches!(
            other,
            Kind::AgentDown | Kind::FalseReport | Kind::UnansweredCall
        ),
        _ if kind.is_about_words() => other.is_harm() && (!other.is_about_words() || other < kind),
        _ => !kind.is_harm() && other.is_harm(),
    }
}

fn signs_of_speech(entries: &[Entry]) -> Vec<u64> {
    let mut signs = Vec::new();
    let mut is_speaking = false;
    for Entry { at, event, .. } in entries {
        match event {
            Event::UserAudioStart(_) => is_speaking = true,
            Event::UserAudioEnd { .. } => is_speaking = false,
            // The emulator transcribes a line once it is over, so this is of the line before.
            Event::InputTranscript { .. } if is_speaking => {}
            Event::InputTranscript { .. }
            | Event::VoiceActivity { .. }
            | Event::Interrupted
            | Event::UserTextSent(_) => signs.push(*at),
            _ => {}
        }
    }
    signs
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
