//! What each lane of a session's chart shows.

use crate::check::facts::{Channel, Facts, Job, Utterance};
use crate::check::speech::Sentence;
use crate::check::{Finding, Judged, Verdict};
use crate::conversation::CallId;
use crate::finding::Kind;
use crate::language::key::KeyId;
use crate::text::{plain, shorten};

const LONGEST_LABEL: usize = 90;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Lane {
    User,
    Model,
    Calls,
    Backend,
}

/// A bar, or a point where it has no length, with a label above it.
pub(super) struct Item {
    pub(super) from_ms: u64,
    pub(super) to_ms: u64,
    pub(super) class: &'static str,
    /// It ends in an outcome, which gets a dot and the label.
    pub(super) has_outcome: bool,
    pub(super) label: String,
    /// A finding of this lane that happened at this time is pinned here.
    pub(super) pinned_at_ms: Option<u64>,
}

impl Lane {
    /// From the top.
    pub(super) const ALL: [Self; 4] = [Self::User, Self::Model, Self::Calls, Self::Backend];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::User => "User",
            Self::Model => "Model",
            Self::Calls => "Tool calls",
            Self::Backend => "Backend",
        }
    }

    /// Where a finding is pinned. That follows from what it rests on, so any kind has a lane.
    pub(super) fn of(finding: &Finding) -> Self {
        let evidence = &finding.evidence[0];
        let is_about_a_response = matches!(finding.kind, Kind::UnansweredCall | Kind::FalseReport);
        if finding.kind.is_about_words() || evidence.sentence.is_some() {
            Self::Model
        } else if finding.kind == Kind::UnheardLine {
            Self::User
        } else if finding.harm && !is_about_a_response {
            Self::Backend
        } else if evidence.call_ids.is_empty() && !is_about_a_response {
            Self::Model
        } else {
            Self::Calls
        }
    }

    pub(super) fn items(self, judged: &Judged) -> Vec<Item> {
        let Judged { verdict, facts, .. } = judged;
        let mut items = Vec::new();
        match self {
            Self::User => {
                items.extend(facts.steps.utterances.iter().map(utterance));
                items.extend(marks(facts.end.left_at.as_slice(), "hangs up"));
            }
            Self::Model => {
                items.extend(verdict.sentences.iter().map(sentence));
                items.extend(marks(&facts.marks.interruptions, "interrupted"));
                items.extend(marks(facts.end.hung_up_at.as_slice(), "the agent hangs up"));
                items.extend(marks(&facts.marks.losses, "connection lost"));
                for (at_ms, kind) in &facts.marks.disturbances {
                    items.extend(marks(&[*at_ms], &format!("disturbance: {kind}")));
                }
            }
            Self::Calls => {
                items.extend(facts.calls.ids().map(|id| call(id, facts)));
                items.extend(marks(&facts.marks.cancellations, "cancellation"));
                items.extend(marks(&note_times(facts), "status note"));
            }
            Self::Backend => items.extend(facts.jobs.iter().map(|each| job(each, judged))),
        }
        items
    }
}

impl Item {
    fn new(from_ms: u64, to_ms: u64, class: &'static str, label: &str) -> Self {
        Self {
            from_ms,
            to_ms: to_ms.max(from_ms),
            class,
            has_outcome: false,
            label: plain(&shorten(label, LONGEST_LABEL)),
            pinned_at_ms: None,
        }
    }
}

fn marks(times_ms: &[u64], label: &str) -> Vec<Item> {
    times_ms
        .iter()
        .map(|&at_ms| Item::new(at_ms, at_ms, "mark", label))
        .collect()
}

/// A note that tells of several keys has one mark.
fn note_times(facts: &Facts) -> Vec<u64> {
    let mut times_ms = Vec::new();
    for telling in &facts.tellings {
        if telling.by == Channel::Note {
            times_ms.push(telling.when.ms);
        }
    }
    times_ms.dedup();
    times_ms
}

fn utterance(said: &Utterance) -> Item {
    let class = if said.is_stop() { "user stop" } else { "user" };
    let label = if said.text.is_empty() {
        said.label.clone()
    } else {
        format!("“{}”", said.text)
    };
    Item::new(said.when.ms, said.end_ms, class, &label)
}

fn sentence(said: &Sentence) -> Item {
    let (from_ms, to_ms) = said.played_ms.unwrap_or((said.at_ms, said.last_ms));
    let class = match said.heard.as_deref() {
        Some("") => "ghost",
        _ if said.is_false => "harm",
        _ => "model",
    };
    let label = match said.heard.as_deref() {
        Some("") => format!("never played: “{}”", said.text),
        Some(heard) => format!("cut, heard as “{heard}”"),
        None => format!("“{}”", said.text),
    };
    Item {
        pinned_at_ms: Some(said.at_ms),
        ..Item::new(from_ms, to_ms, class, &label)
    }
}

fn call(id: CallId, facts: &Facts) -> Item {
    let call = &facts.calls[id];
    let died_unanswered = call
        .died
        .filter(|died| call.answered.is_none_or(|answered| *died < answered));
    let fate = match died_unanswered {
        Some(_) if call.cancelled => ", cancelled",
        Some(_) => ", dropped",
        None => "",
    };
    let wording = wording(facts.calls.key(id), facts);
    let label = format!("call {}: {wording}{fate}", id.index() + 1);
    let end = died_unanswered.or(call.answered).unwrap_or(call.made);
    Item {
        pinned_at_ms: Some(call.made.ms),
        ..Item::new(call.made.ms, end.ms, "call", &label)
    }
}

/// A key's arguments, behind the name of its tool if the session has several.
fn wording(key: KeyId, facts: &Facts) -> String {
    let arguments = &facts.keys[key].wording;
    if facts.keys.tools.iter().count() > 1 {
        format!("{}({arguments})", facts.keys.tool(key).name())
    } else {
        arguments.clone()
    }
}

fn job(job: &Job, Judged { verdict, facts, .. }: &Judged) -> Item {
    let end_ms = job.ended_at().unwrap_or(job.started_at);
    let harms = harms_at(end_ms, verdict);
    let has_outcome = job.ended_at().is_some() && job.undone_at.is_none();
    let class = if !has_outcome {
        "job"
    } else if !job.stands() {
        "ghost ends"
    } else if harms.iter().all(|kind| *kind == Kind::UntoldCommit) {
        // What went wrong with an untold commit is not the commit.
        "good ends"
    } else {
        "harm ends"
    };
    let mut label = format!(
        "{}: {}",
        wording(job.key, facts),
        outcome(job, facts.keys.tool(job.key).lexicon.done())
    );
    if harms.contains(&Kind::DoubleBooking) {
        label += " again";
    }
    if job.reply_was_lost {
        label += ", reply lost";
    }
    Item {
        has_outcome,
        pinned_at_ms: Some(end_ms),
        ..Item::new(job.started_at, end_ms, class, &label)
    }
}

fn outcome(job: &Job, done: &str) -> String {
    if job.undone_at.is_some() {
        "undone".into()
    } else if job.committed_at.is_some() {
        done.into()
    } else if job.cancelled_at.is_some() {
        "cancelled".into()
    } else if job.failed_at.is_some() {
        format!("failed, not {done}")
    } else {
        "no outcome".into()
    }
}

/// The backend's harms that have evidence at this time.
fn harms_at(at_ms: u64, verdict: &Verdict) -> Vec<Kind> {
    let mut kinds = Vec::new();
    for finding in &verdict.findings {
        let happened_then = finding
            .evidence
            .iter()
            .any(|evidence| evidence.at_ms == at_ms);
        if happened_then && Lane::of(finding) == Lane::Backend {
            kinds.push(finding.kind);
        }
    }
    kinds
}
