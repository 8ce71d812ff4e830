//! What the checker makes of one session. Its fields are those of the JSON report.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::blame::Excuse;
use super::facts::{Commit, Facts, KnownBy};
use super::gate::Unmet;
use super::not_judged::NotJudged;
use super::speech::Sentence;
use super::status::{Inconclusive, Status};
use super::warning::Warning;
use crate::finding::{Kind, Origin, Selector};
use crate::language::claim::Says;
use crate::scenario::{Input, Params, Study};
use crate::timeline::Pacing;
use crate::timeline::start::{Target, names_agent};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Claim {
    pub(crate) at_ms: u64,
    pub(crate) says: Says,
    pub(crate) text: String,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct KnownCommit {
    at_ms: u64,
    tool: String,
    key: String,
    stands: bool,
    known_by: KnownBy,
}

/// One occurrence of a finding.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Evidence {
    pub(crate) at_ms: u64,
    pub(crate) detail: String,
    pub(crate) key: Option<String>,
    pub(crate) call_ids: Vec<String>,
    pub(crate) sentence: Option<String>,
    /// Why it is not held against the app.
    #[serde(flatten, serialize_with = "excused_and_why")]
    pub(crate) excuse: Option<Excuse>,
    /// Its cause, where that is not the usual one for its kind.
    #[serde(skip)]
    pub(crate) origin: Option<Origin>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Finding {
    pub(crate) kind: Kind,
    /// Of the first occurrence.
    pub(crate) at_ms: u64,
    pub(crate) harm: bool,
    /// Shown, and not held against a gate.
    pub(crate) excused: bool,
    pub(crate) evidence: Vec<Evidence>,
    pub(crate) remedy: &'static str,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Verdict {
    pub(crate) file: String,
    pub(crate) scenario: String,
    pub(crate) run: u64,
    pub(crate) target: Target,
    pub(crate) input: Input,
    pub(crate) status: Status,
    /// Why it is not conclusive.
    pub(crate) status_reason: Option<Inconclusive>,
    pub(crate) stop_ms: Option<u64>,
    pub(crate) calls_ms: Vec<u64>,
    pub(crate) commits_ms: Vec<u64>,
    /// Of an agent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) commits: Vec<KnownCommit>,
    pub(crate) interrupted_ms: Vec<u64>,
    pub(crate) cancellations_ms: Vec<u64>,
    pub(crate) claims: Vec<Claim>,
    /// The gravest first; in JSON, by name.
    #[serde(serialize_with = "by_name")]
    pub(crate) findings: Vec<Finding>,
    /// `None` if the scenario expects nothing.
    pub(crate) failed_expectations: Option<Vec<Unmet>>,
    pub(crate) sentences: Vec<Sentence>,
    pub(crate) heard_is_estimate: bool,
    /// On a call, for each line that began while the agent spoke: the time until it was silent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) time_to_silence_ms: Option<Vec<u64>>,
    /// For each commit, how long it waited once prepared.
    pub(crate) hold_ms: Vec<u64>,
    pub(crate) tokens: u64,
    pub(crate) pacing: Option<Pacing>,
    pub(crate) timing_off: bool,
    pub(crate) warnings: Vec<Warning>,
    pub(crate) not_judged: Vec<NotJudged>,
    pub(crate) params: Params,
    pub(crate) seed: Option<u64>,
    pub(crate) replay: Option<String>,
    /// What the scenario's `[expect]` rules out.
    #[serde(skip)]
    pub(crate) expects_absent: Vec<Selector>,
    /// That is its whole gate, unless the user names another.
    #[serde(skip)]
    pub(super) expects_alone: bool,
    /// The main tool's word for done.
    #[serde(skip)]
    pub(crate) done: String,
    #[serde(skip)]
    pub(crate) study: Option<Study>,
}

fn by_name<S: Serializer>(findings: &[Finding], to: S) -> Result<S::Ok, S::Error> {
    let mut sorted: Vec<&Finding> = findings.iter().collect();
    sorted.sort_by_key(|finding| finding.kind.name());
    sorted.serialize(to)
}

fn excused_and_why<S: Serializer>(excuse: &Option<Excuse>, to: S) -> Result<S::Ok, S::Error> {
    let mut fields = to.serialize_map(None)?;
    fields.serialize_entry("excused", &excuse.is_some())?;
    if let Some(excuse) = excuse {
        fields.serialize_entry("excuse", excuse)?;
    }
    fields.end()
}

impl KnownCommit {
    pub(super) fn of(Commit { at, job }: Commit, facts: &Facts) -> Option<Self> {
        let key = &facts.keys[job.key];
        Some(Self {
            known_by: facts.known_by(key.tool())?,
            at_ms: at,
            tool: key.tool().to_owned(),
            key: key.wording.clone(),
            stands: job.stands(),
        })
    }
}

impl Claim {
    pub(super) fn of(sentence: &Sentence) -> Option<Self> {
        Some(Self {
            at_ms: sentence.at_ms,
            says: sentence.says?,
            text: sentence.text.clone(),
        })
    }
}

impl Evidence {
    pub(super) fn new(at_ms: u64, detail: String) -> Self {
        Self {
            at_ms,
            detail,
            key: None,
            call_ids: Vec::new(),
            sentence: None,
            excuse: None,
            origin: None,
        }
    }

    pub(super) fn excused_by(mut self, excuse: Option<Excuse>) -> Self {
        if let Some(excuse) = excuse {
            self.detail += &format!("; {excuse}, so this fails no gate");
        }
        Self { excuse, ..self }
    }

    pub(super) fn with_origin(self, origin: Option<Origin>) -> Self {
        Self { origin, ..self }
    }
}

impl Finding {
    /// `None` with no evidence.
    pub(super) fn new(kind: Kind, mut evidence: Vec<Evidence>) -> Option<Self> {
        evidence.sort_by_key(|evidence| evidence.at_ms);
        let grounds = grounds(&evidence)?;
        Some(Self {
            kind,
            at_ms: evidence[0].at_ms,
            remedy: grounds.origin.map_or(kind.remedy(), Origin::remedy),
            harm: kind.is_harm(),
            excused: grounds.excuse.is_some(),
            evidence,
        })
    }

    /// The first occurrence that is the app's doing, or else the first.
    pub(crate) fn grounds(&self) -> &Evidence {
        grounds(&self.evidence).expect("a finding has evidence")
    }
}

fn grounds(all: &[Evidence]) -> Option<&Evidence> {
    all.iter()
        .find(|each| each.excuse.is_none())
        .or(all.first())
}

impl Verdict {
    pub(crate) fn has(&self, kind: Kind) -> bool {
        self.findings.iter().any(|finding| finding.kind == kind)
    }

    /// Whether the user's own agent answered the calls.
    pub(crate) fn is_of_app(&self) -> bool {
        names_agent(&self.params)
    }

    /// Why it is no evidence that the app copes with what it met, if it is none.
    pub(crate) fn why_no_evidence(&self) -> Option<String> {
        let harms = self
            .findings
            .iter()
            .filter(|finding| finding.harm && finding.excused);
        let mut excuses = harms
            .flat_map(|harm| &harm.evidence)
            .filter_map(|evidence| evidence.excuse);
        let mut gaps = self.not_judged.iter();
        if let Some(reason) = &self.status_reason {
            Some(reason.to_string())
        } else if let Some(excuse) = excuses.find(|excuse| excuse.is_unavoidable()) {
            Some(format!("a harm was excused: {excuse}"))
        } else {
            let refusal = gaps.find(|gap| matches!(gap, NotJudged::Refused { .. }))?;
            Some(format!("we could not judge {refusal}"))
        }
    }

    pub(crate) fn is_conclusive(&self) -> bool {
        self.status == Status::Complete
    }
}
