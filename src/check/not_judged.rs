//! What a session's evidence left open. Each says what would settle it.

use super::facts::{Facts, Job};
use super::findings::{self, Case};
use super::speech::{Sentence, Speech};
use crate::conversation::CallId;
use crate::finding::Kind;
use crate::language::claim::Outcome;
use crate::language::foreign::{is_foreign, is_surely_foreign};
use crate::language::key::KeyId;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum NotJudged {
    #[error(
        "the model's sentences, since its replies had no transcript. Ask for output transcription in the setup"
    )]
    Untranscribed,
    #[error("the emulator's sentences, since the agent asks for no output transcription")]
    UntranscribedEmulator,
    #[error(
        "the model's sentences, since some are not in English. Have it reply in English, or gate on the findings that are not about words"
    )]
    OtherLanguage,
    #[error(
        "what `{tool}` told the model, since its response has no status that we can read. Give it a `status`, an `ok` or an `error`"
    )]
    Response { tool: String },
    #[error(
        "whether the app's note told the model the outcome, since it has no status that we can read. Say plainly in it whether the request went through"
    )]
    Note,
    #[error(
        "whether the commits of `{tool}` were wanted, since no step says so. Give a step `wants`, or the tool `effect = \"write\"`"
    )]
    Wants { tool: String },
    #[error(
        "what `{tool}` does with a job, since the agent refused every call to it. Give it arguments that it accepts"
    )]
    AlwaysRefused { tool: String },
    #[error(
        "what becomes of `{tool}` with \"{request}\", since the backend or the agent refused that unprompted. Give it arguments that are still free, or reset the backend"
    )]
    Refused { tool: String, request: String },
    #[error(
        "what the caller really heard, since the agent's speaker is not in view, or on a call plays sounds of its own. Audio counts as played from its arrival until an interruption"
    )]
    Speaker,
}

impl NotJudged {
    pub(super) fn find(case: &Case, speech: &Speech) -> Vec<Self> {
        let mut all = Vec::from_iter(Self::of_sentences(case, speech));
        all.extend(findings::unread(case));
        all.extend(Self::of_tools(case));
        if case.by_agent && !speech.is_measured {
            all.push(Self::Speaker);
        }
        all
    }

    fn of_sentences(case: &Case, speech: &Speech) -> Option<Self> {
        match (case.on_emulator, speech.lacks_a_transcript) {
            (true, true) => Some(Self::UntranscribedEmulator),
            (true, false) => None,
            (false, true) => Some(Self::Untranscribed),
            (false, false) => speech
                .replies()
                .any(is_in_another_language)
                .then_some(Self::OtherLanguage),
        }
    }

    fn of_tools(case: &Case) -> Vec<Self> {
        let facts = case.facts;
        let mut all = Vec::new();
        for (id, tool) in facts.keys.tools.iter() {
            let keys = || {
                facts
                    .keys
                    .ids()
                    .filter(|key| facts.keys.tool_id(*key) == id)
            };
            let mut calls = keys().flat_map(|key| facts.calls.of_key(key)).peekable();
            let name = tool.name().to_owned();
            if !tool.effect().commits() || calls.peek().is_none() {
                continue;
            }
            let is_spoken_for =
                tool.declared.effect.is_some() || keys().any(|key| facts.wants.peak(key) > 0);
            if case.by_agent && calls.all(|call| facts.was_refused(*call)) {
                all.push(Self::AlwaysRefused { tool: name.clone() });
            } else if facts.script.is_some() && !is_spoken_for {
                all.push(Self::Wants { tool: name.clone() });
            }
            if let Some(key) = keys().find(|key| facts.wants.peak(*key) > 0)
                && case.by_agent
                && was_refused_unprompted(key, facts)
            {
                let request = facts.keys[key].wording.clone();
                all.push(Self::Refused {
                    tool: name,
                    request,
                });
            }
        }
        all
    }

    /// Whether a finding of this kind may be there unseen, so that a gate on it cannot pass.
    pub(crate) fn hides(&self, kind: Kind) -> bool {
        match self {
            Self::Untranscribed | Self::OtherLanguage => kind.is_about_words(),
            Self::Response { .. } | Self::Note => {
                matches!(kind, Kind::UntoldCommit | Kind::FalseReport)
            }
            Self::UntranscribedEmulator
            | Self::Wants { .. }
            | Self::AlwaysRefused { .. }
            | Self::Refused { .. }
            | Self::Speaker => false,
        }
    }
}

/// Whether a request could not have committed, whatever the agent made of the user's words.
fn was_refused_unprompted(key: KeyId, facts: &Facts) -> bool {
    let was_wanted = |at_ms| {
        facts
            .wants
            .at(key, at_ms)
            .is_some_and(|change| change.count > 0)
    };
    // An agent may report as failed what it gave up for the user's sake.
    let is_refusal = |job: &Job| {
        job.failed_at
            .is_some_and(|at_ms| job.is_relayed || was_wanted(at_ms))
    };
    let refused_jobs = facts.jobs.of_key(key).filter(|job| is_refusal(job)).count();
    let history = facts.history.of_key(key);
    let mut calls = facts.calls.of_key(key).iter();
    let is_turned_down = |call: &CallId| facts.calls.answer(*call) == Some(Outcome::Failed);
    let got_no_job = history.jobs == 0 && was_wanted(u64::MAX) && calls.any(is_turned_down);
    history.commits == 0 && (got_no_job || refused_jobs > usize::from(facts.backend_fails_once))
}

fn is_in_another_language(reply: &[Sentence]) -> bool {
    let texts: Vec<&str> = reply
        .iter()
        .map(|sentence| sentence.text.as_str())
        .collect();
    is_foreign(&texts.join(" ")) || texts.into_iter().any(is_surely_foreign)
}

crate::named::stored_as_text!(NotJudged);
