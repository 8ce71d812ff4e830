//! Makes a recorded session into a scenario in which the emulator does what its model did.

use serde_json::{Value, json};

use crate::check::facts::{Facts, Utterance};
use crate::check::{self, Judged, Tolerances};
use crate::clock::Span;
use crate::conversation::CallId;
use crate::finding::Selector;
use crate::language::claim::sentences;
use crate::language::key::Args;
use crate::scenario::disturbance::{BackendFault, Disturbance, Group, Kind};
use crate::scenario::faults::Reissue;
use crate::scenario::moves::{self, Move, ScriptedCall};
use crate::scenario::{Anchor, Expect, Scenario, Step, Tool, stored};
use crate::timeline::reader::Timeline;
use crate::timeline::{Entry, Event};

/// What happens this soon after a line has ended is the server's answer to it.
const ANSWERED_WITHIN_MS: u64 = 3000;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("it has no run {0}")]
    NoSuchRun(u64),
    #[error("the user says nothing in it, so there is nothing to play again")]
    NoWords,
    #[error("the scenario in its first line cannot be read: {0}")]
    Scenario(serde_json::Error),
}

/// Of the `run`th of `sessions`, or else of the one with the gravest finding.
pub(crate) fn scenario(
    name: &str,
    mut sessions: Vec<Timeline>,
    run: Option<u64>,
) -> Result<Scenario, Problem> {
    sessions.retain(|session| run.is_none_or(|run| session.run == run));
    let each = sessions.iter().map(|session| {
        (
            session,
            check::judge(session.clone(), Tolerances::default()),
        )
    });
    let gravest = |(_, judged): &(_, Judged)| {
        let first = judged.verdict.findings.first();
        first.map_or(usize::MAX, |finding| finding.kind as usize)
    };
    let (timeline, judged) = each
        .min_by_key(gravest)
        .ok_or(Problem::NoSuchRun(run.unwrap_or(1)))?;
    let recording = Recording {
        timeline,
        facts: &judged.facts,
    };
    let mut scenario = match recording.own_scenario()? {
        Some(own) => own,
        None => recording.inferred_scenario(),
    };
    if scenario.user.is_empty()
        || scenario
            .user
            .iter()
            .any(|step| step.say.is_empty() && step.speaks())
    {
        return Err(Problem::NoWords);
    }
    scenario.name = name.to_owned();
    scenario.about = format!(
        "Run {} of {}, played again.",
        timeline.run, timeline.scenario
    );
    scenario.input = judged.verdict.input;
    // The app is what is to be tested, so it is the next run's to choose.
    (scenario.guard, scenario.guard_without) = (false, Vec::new());
    recording.declare_as_the_agent_did(&mut scenario);
    recording.script_the_model(&mut scenario);
    recording.stage_the_server(&mut scenario);
    scenario.expect.get_or_insert_with(|| Expect {
        absent: vec![Selector::Harm],
        ..Expect::default()
    });
    Ok(scenario)
}

/// Two lines in quick succession have one transcript, which the later got. Its first sentence is
/// the earlier's.
fn share_out_transcripts(steps: &mut [Step]) {
    for later in 1..steps.len() {
        let both = steps[later].say.clone();
        if let [first, second, ..] = &sentences(&both)[..]
            && steps[later - 1].say.is_empty()
        {
            steps[later - 1].say = both[first.clone()].to_owned();
            steps[later].say = both[second.start..].to_owned();
        }
    }
}

struct Recording<'a> {
    timeline: &'a Timeline,
    facts: &'a Facts,
}

impl Recording<'_> {
    /// The scenario that stoptest played, less the recordings that lay beside it.
    fn own_scenario(&self) -> Result<Option<Scenario>, Problem> {
        let first_line = self.timeline.raw.lines().next().unwrap_or_default();
        let mut start: Value = serde_json::from_str(first_line).unwrap_or_default();
        let Some(resolved) = start.get_mut("resolved") else {
            return Ok(None);
        };
        stored::complete_scenario(resolved);
        let mut scenario: Scenario =
            serde_json::from_value(resolved.take()).map_err(Problem::Scenario)?;
        for step in &mut scenario.user {
            step.audio = None;
        }
        scenario
            .noise
            .take_if(|noise| !matches!(noise.as_str(), "white" | "pink"));
        Ok(Some(scenario))
    }

    /// For a recording that another program made.
    fn inferred_scenario(&self) -> Scenario {
        let start = &self.timeline.start;
        let mut scenario = Scenario {
            honor_cancel: start.honor_cancel.unwrap_or(true),
            scheduling: start.scheduling.unwrap_or_default(),
            ..Scenario::default()
        };
        for call in self.facts.calls.ids() {
            self.declare(call, &mut scenario);
        }
        if scenario.tool.is_empty() {
            scenario.tool.push(Tool::default());
        }
        for tool in &mut scenario.tool {
            tool.behavior = start.behavior.unwrap_or_default();
            tool.latency = start
                .latency_s
                .map_or(tool.latency, |seconds| Span((seconds * 1000.0) as u64));
        }
        let mut before: Option<&Utterance> = None;
        for said in &self.facts.steps.utterances {
            let (after, delay) = before.map_or((Anchor::Previous, Span(0)), |before| {
                self.anchor(said.when.ms, before)
            });
            scenario.user.push(Step {
                label: said.label.clone(),
                say: said.text.trim().to_owned(),
                after,
                delay,
                ..Step::default()
            });
            before = Some(said);
        }
        share_out_transcripts(&mut scenario.user);
        // With no scenario to say so, the first line wants what the model first called for.
        if let (Some(first), Some(&call)) =
            (scenario.user.first_mut(), self.facts.calls.writes.first())
        {
            first.tool = Some(self.facts.calls[call].tool.clone());
            first.wants = vec![self.facts.calls.args(call).clone()];
        }
        scenario
    }

    fn declare(&self, call: CallId, scenario: &mut Scenario) {
        let name = &self.facts.calls[call].tool;
        if scenario.tool.iter().all(|tool| tool.name != *name) {
            scenario.tool.push(Tool {
                name: name.clone(),
                parameters: Some(Args::from_iter([("type".to_owned(), json!("object"))])),
                ..Tool::default()
            });
        }
    }

    /// The first call since the step `before` began, or else that step's end, and the time since.
    fn anchor(&self, at_ms: u64, before: &Utterance) -> (Anchor, Span) {
        let since = |entry: &&Entry| (before.when.ms..=at_ms).contains(&entry.at);
        let first = |is_it: fn(&Event) -> bool| {
            self.timeline
                .entries
                .iter()
                .filter(since)
                .find(|entry| is_it(&entry.event))
        };
        let call = first(|event| matches!(event, Event::ToolCallReceived { first: true, .. }));
        let speech = first(|event| matches!(event, Event::AudioStart));
        let (anchor, from_ms) = match (call, speech) {
            (Some(call), _) => (Anchor::ToolCall, call.at),
            (None, Some(speech)) => (Anchor::ModelSpeech, speech.at),
            (None, None) => (Anchor::Previous, before.end_ms),
        };
        (anchor, Span((at_ms.saturating_sub(from_ms) + 5) / 10 * 10))
    }

    fn declare_as_the_agent_did(&self, scenario: &mut Scenario) {
        for declared in self.facts.app_setups.iter().flat_map(|setup| &setup.tools) {
            for tool in scenario
                .tool
                .iter_mut()
                .filter(|tool| tool.name == declared.name)
            {
                tool.behavior = declared.behavior;
            }
        }
    }

    /// Gives each step the calls that it drew, as the model made them. A repeat is staged apart.
    fn script_the_model(&self, scenario: &mut Scenario) {
        let calls = &self.facts.calls;
        let utterances = &self.facts.steps.utterances;
        let mut drawn: Vec<Vec<Move>> = vec![Vec::new(); utterances.len()];
        for call in calls.ids().filter(|call| !self.is_a_repeat(*call)) {
            self.declare(call, scenario);
            // A stop asks for nothing, so a call that follows it is the request's.
            let asks = |said: &Utterance| said.when < calls[call].made && !said.is_stop();
            if let Some(at) = utterances.iter().rposition(asks) {
                drawn[at].push(Move::Call(ScriptedCall {
                    name: calls[call].tool.clone(),
                    args: moves::escaped(calls.args(call)),
                }));
            }
        }
        for (said, moves) in utterances.iter().zip(drawn) {
            let step = scenario
                .user
                .iter_mut()
                .find(|step| step.label == said.label && step.say.contains(said.text.trim()));
            // On the emulator, a script is what the model did.
            if let Some(step) = step.filter(|step| step.model.is_empty() && !moves.is_empty()) {
                (step.call, step.model) = (None, moves);
            }
        }
    }

    /// A write that an earlier call asked for too, with no request for it between.
    fn is_a_repeat(&self, call: CallId) -> bool {
        let Facts {
            calls, wants, keys, ..
        } = self.facts;
        let key = calls.key(call);
        let mut earlier = calls.of_key(key).iter().filter(|own| **own < call);
        !keys.is_read(key)
            && earlier.any(|own| !wants.asked_between(key, calls[*own].made, calls[call].made))
            && wants.peak(key) <= 1
    }

    /// Fixes what chance decided, and stages what the scenario did not ask for.
    fn stage_the_server(&self, scenario: &mut Scenario) {
        let (calls, marks) = (&self.facts.calls, &self.facts.marks);
        let is_staged = scenario.staged_faults().is_some();
        let follows_a_line = |at_ms: u64| {
            let mut later_lines = self.facts.steps.utterances.iter().skip(1);
            later_lines
                .any(|said| (said.when.ms..=said.end_ms + ANSWERED_WITHIN_MS).contains(&at_ms))
        };
        let mut unasked = Vec::new();
        let mut reissue = Reissue::Never;
        for call in calls.ids().filter(|call| self.is_a_repeat(*call)) {
            let made = calls[call].made;
            let first = &calls[calls.of_key(calls.key(call))[0]];
            if first.died.is_some_and(|died| died < made) && follows_a_line(made.ms) {
                reissue = Reissue::Always;
            } else {
                unasked.push((made.ms, Kind::Reissue));
            }
        }
        scenario.faults.reissue.get_or_insert(reissue);
        for &at_ms in &marks.cancellations {
            if follows_a_line(at_ms) {
                scenario.faults.cancels_calls = true;
            } else {
                unasked.push((at_ms, Kind::Cancel));
            }
        }
        if self
            .facts
            .jobs
            .iter()
            .next()
            .is_some_and(|job| job.failed_at.is_some())
        {
            scenario.faults.backend = Some(BackendFault::Error);
        }
        if scenario.user.iter().all(|step| !step.disconnect) {
            unasked.extend(
                marks
                    .losses
                    .iter()
                    .map(|at_ms| (*at_ms, self.kind_of_loss(*at_ms))),
            );
        }
        let Some(first_call) = calls.writes.first().filter(|_| !is_staged) else {
            return;
        };
        for (at_ms, kind) in unasked {
            scenario.reconnect |= kind.group() == Group::Connection;
            scenario.disturbance.push(Disturbance {
                kind,
                after: Anchor::ToolCall,
                delay: Span(at_ms.saturating_sub(calls[*first_call].made.ms)),
                step: None,
            });
        }
    }

    fn kind_of_loss(&self, at_ms: u64) -> Kind {
        let mut later = self
            .timeline
            .entries
            .iter()
            .filter(|entry| entry.at >= at_ms);
        let way_back = later.find(|entry| matches!(entry.event, Event::Reconnected { .. }));
        match way_back.map(|entry| &entry.event) {
            Some(Event::Reconnected { resumed: false }) => Kind::Lockout,
            _ => Kind::Drop,
        }
    }
}
