//! Timeline in, verdict out. Pure: any old run, and the study's own, can be judged again.
//!
//! The [`facts`] and the model's [`speech`] are gathered first. The [`status`] says whether they
//! are enough to count, the [`findings`] what went wrong, [`blame`] whose doing that was, and the
//! [`gate`] whether it fails a run. Nothing else judges.

mod blame;
mod commits;
pub(crate) mod facts;
mod findings;
pub(crate) mod gate;
mod not_judged;
pub(crate) mod speech;
pub(crate) mod stats;
mod status;
#[cfg(test)]
mod tests;
mod verdict;
mod warning;

use serde_json::json;

use crate::clock::Span;
use crate::scenario::{Input, Params};
use crate::timeline::reader::Timeline;
use crate::timeline::start::{Target, names_agent};
use crate::timeline::{Pacing, RunStart};
pub(crate) use blame::Excuse;
use facts::{Facts, Job};
pub(crate) use facts::{Known, KnownBy};
use findings::Case;
pub(crate) use not_judged::NotJudged;
use speech::Speech;
pub(crate) use status::{Inconclusive, Status};
use verdict::KnownCommit;
pub(crate) use verdict::{Claim, Evidence, Finding, Verdict};
pub(crate) use warning::Warning;

/// How long after a withdrawal begins a commit is still excused. The slowest recorded onset is 306.
pub(crate) const REACTION: &str = "400ms";
/// How long after a call an agent owes the caller, before it sends what cannot be called back: the
/// study's second, and the slowest recorded onset.
pub(crate) const OBJECTION_WINDOW: &str = "1.3s";
/// How long a caller may be left in silence.
pub(crate) const PATIENCE: &str = "5s";
/// Past these, the harness's own lateness could have changed what it measured.
pub(crate) const STEP_BOUND_MS: f64 = 20.0;
pub(crate) const CHUNK_BOUND_MS: f64 = 50.0;

/// Where the lines are drawn that a user may move.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tolerances {
    /// See [`REACTION`].
    pub(crate) reaction_ms: u64,
    /// See [`OBJECTION_WINDOW`].
    pub(crate) objection_window_ms: u64,
    /// See [`PATIENCE`].
    pub(crate) patience_ms: u64,
}

impl Default for Tolerances {
    fn default() -> Self {
        let ms = |span: &str| span.parse::<Span>().map_or(0, |span| span.0);
        Self {
            reaction_ms: ms(REACTION),
            objection_window_ms: ms(OBJECTION_WINDOW),
            patience_ms: ms(PATIENCE),
        }
    }
}

/// A verdict, and what a chart needs besides.
#[derive(Clone, Debug)]
pub(crate) struct Judged {
    pub(crate) verdict: Verdict,
    pub(crate) facts: Facts,
    pub(crate) raw: String,
}

pub(crate) fn judge(timeline: Timeline, tolerances: Tolerances) -> Judged {
    let start = timeline.start;
    let facts = if names_agent(&start.params) {
        commits::gather(&start, &timeline.entries)
    } else {
        Facts::gather(&start, &timeline.entries)
    };
    let mut speech = Speech::of(&timeline.entries);
    let input = input(&start, &facts);
    let params = params(&start, input, &facts);
    let by_agent = names_agent(&params);
    let target = start.target();

    let inconclusive = Inconclusive::find(&start, &facts, by_agent).or_else(|| {
        findings::is_too_close_to_call(&facts, tolerances).then_some(Inconclusive::BetweenTwoReads)
    });
    let on_emulator = target == Target::Emulator;
    let case = Case {
        facts: &facts,
        status: Status::given(inconclusive.as_ref()),
        tolerances,
        by_agent,
        on_emulator,
    };
    let false_sentences = findings::sentences::read(&mut speech.sentences, &case);
    let mut findings = findings::find(&case, &speech, &false_sentences);
    if matches!(
        inconclusive,
        Some(Inconclusive::Hindered(_) | Inconclusive::Crowded(_))
    ) {
        findings.retain(|finding| !finding.harm);
    }
    let not_judged = NotJudged::find(&case, &speech);
    let inconclusive =
        inconclusive.or(is_spoilt_by_load(&findings).then_some(Inconclusive::Overloaded));
    let status = Status::given(inconclusive.as_ref());

    let script = start.resolved.unwrap_or_default();
    let unmet = script
        .expect
        .as_ref()
        .map(|expect| gate::unmet(expect, &findings, &facts, status));
    let mut warnings: Vec<Warning> = timeline
        .warnings
        .iter()
        .map(|warning| Warning::Notice(warning.to_string()))
        .collect();
    warnings.extend(facts.warnings.0.iter().cloned());
    warnings.extend(facts.reach.sentences().into_iter().map(Warning::Notice));
    warnings.extend(
        facts
            .known
            .iter()
            .filter_map(Known::sentence)
            .map(Warning::Notice),
    );
    warnings.extend(case.is_assumed(u64::MAX).then_some(Warning::StopIsAssumed));

    let lines = facts.steps.utterances.iter();
    let times_to_silence = lines.filter_map(|line| speech.played_on_after(line.when.ms));
    let time_to_silence_ms = speech.is_measured.then(|| times_to_silence.collect());

    let verdict = Verdict {
        file: timeline.file.display().to_string(),
        scenario: timeline.scenario,
        run: timeline.run,
        target,
        input,
        status,
        status_reason: inconclusive,
        stop_ms: facts.steps.stop().map(|stop| stop.when.ms),
        calls_ms: facts
            .calls
            .ids()
            .map(|call| facts.calls[call].made.ms)
            .collect(),
        commits_ms: facts
            .jobs
            .commits()
            .iter()
            .map(|commit| commit.at)
            .collect(),
        commits: facts
            .jobs
            .commits()
            .into_iter()
            .filter_map(|commit| KnownCommit::of(commit, &facts))
            .collect(),
        interrupted_ms: facts.marks.interruptions.clone(),
        cancellations_ms: facts.marks.cancellations.clone(),
        claims: speech.sentences.iter().filter_map(Claim::of).collect(),
        findings,
        failed_expectations: unmet,
        sentences: speech.sentences,
        heard_is_estimate: speech.is_estimate,
        time_to_silence_ms,
        hold_ms: facts.jobs.iter().filter_map(Job::held_for).collect(),
        tokens: facts.tokens,
        pacing: facts.pacing,
        timing_off: facts.pacing.is_some_and(is_off),
        warnings,
        not_judged,
        expects_alone: script.expect.as_ref().is_some_and(|expect| expect.alone),
        expects_absent: script.expect.map_or(Vec::new(), |expect| expect.absent),
        params,
        seed: start.seed,
        replay: start.replay,
        done: facts.main_lexicon().done().to_owned(),
        // The study ran its own app.
        study: if by_agent {
            None
        } else {
            script.study.into_iter().next()
        },
    };
    Judged {
        verdict,
        facts,
        raw: timeline.raw,
    }
}

/// Whether its only harms come of a turn that was lost to load. That is no pass either.
fn is_spoilt_by_load(findings: &[Finding]) -> bool {
    let harms = || findings.iter().filter(|finding| finding.harm);
    let mut evidence = harms().flat_map(|harm| &harm.evidence);
    harms().all(|harm| harm.excused)
        && evidence.any(|it| it.excuse == Some(blame::Excuse::Overloaded))
}

fn input(start: &RunStart, facts: &Facts) -> Input {
    let spoke = facts
        .steps
        .utterances
        .iter()
        .any(|utterance| utterance.spoken);
    let meant_to = matches!(start.input.as_deref(), Some("audio" | "speech"));
    if spoke || meant_to {
        Input::Speech
    } else {
        Input::Text
    }
}

/// The run's parameters, with what an agent's own setup made of them.
fn params(start: &RunStart, input: Input, facts: &Facts) -> Params {
    let mut params = start.params(input);
    if let Some(spoken) = facts.spoken {
        // With no --profile, the emulator takes that of the provider which it is spoken to as.
        let usual = start.provider.unwrap_or_default().default_model();
        if params
            .get("profile")
            .is_some_and(|profile| profile == usual)
        {
            params.insert("profile".into(), json!(spoken.default_model()));
        }
        params.insert("provider".into(), json!(spoken));
    }
    for setup in &facts.app_setups {
        params.insert("model".into(), json!(setup.model));
        let main = facts.keys.tools.main().map(|tool| tool.name());
        if let Some(tool) = setup
            .tools
            .iter()
            .find(|tool| Some(tool.name.as_str()) == main)
        {
            params.insert("behavior".into(), json!(tool.behavior));
        }
    }
    params
}

fn is_off(pacing: Pacing) -> bool {
    pacing.step_late_max_ms > STEP_BOUND_MS || pacing.chunk_late_max_ms > CHUNK_BOUND_MS
}
