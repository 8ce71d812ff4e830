//! Sums over sessions, and the gate's outcome.
//!
//! A tally takes one session at a time. It keeps only a few of them, and a hash of each, so a
//! report's memory hardly grows with the number of sessions.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::BuildHasher;
use std::path::Path;

use super::counts::Counts;
use super::gate::{self, Gate};
use super::group::{self, Families, Group};
use super::remarks::Remarks;
use super::runs::ShortRun;
use crate::check::{Inconclusive, Judged, Status, Verdict, Warning};
use crate::finding::{Kind, Selector};
use crate::scenario::Input;
use crate::timeline::start::Target;

/// Sessions kept whole for charts: this many from the start, and as many that show something new.
pub(super) const CHARTED: usize = 30;
/// Verdicts kept for the table of sessions.
const LISTED: usize = 200;
/// These do no harm, but a caller notices them, so their remedies are shown unasked.
const FELT_BY_THE_CALLER: [Kind; 4] = [
    Kind::RepeatedReply,
    Kind::DeadAir,
    Kind::TalkOver,
    Kind::CallLoop,
];

/// One kind of finding may have a remedy for each of its causes.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Remedy {
    pub(super) kind: Kind,
    pub(super) text: &'static str,
}

/// How a session went. Two with one outcome would make much the same chart.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Outcome {
    scenario: String,
    input: Input,
    status: Status,
    findings: Vec<Kind>,
}

/// What two sessions of a group share if one is no new evidence.
#[derive(Hash)]
enum Origin<'a> {
    /// The seed decides all that the emulator and our own apps do.
    Seed(u64),
    /// Elsewhere only a copy is a repeat.
    Text { first_line: &'a str, length: usize },
}

#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(super) gate: Gate,
    pub(crate) sessions: usize,
    pub(super) groups: Vec<Group>,
    /// The place in `groups` of each scenario, target and set of parameters, written as JSON.
    places: HashMap<String, usize>,
    /// A hash of each session's group and [`Origin`].
    origins: HashSet<u64>,

    pub(super) listed: Vec<Verdict>,
    pub(super) charted: Vec<Judged>,
    outcomes: HashSet<Outcome>,

    pub(crate) warnings: Remarks<Warning>,
    pub(super) reasons: Remarks<Inconclusive>,
    /// In how many sessions each thing was not judged.
    pub(super) not_judged: BTreeMap<String, usize>,
    pub(super) short_runs: Vec<ShortRun>,
    pub(super) remedies: BTreeSet<Remedy>,
}

impl Tally {
    pub(crate) fn new(fail_on: Vec<Selector>) -> Self {
        Self {
            gate: Gate::new(fail_on),
            ..Self::default()
        }
    }

    /// Adds a warning about a file.
    pub(super) fn warn(&mut self, text: String) {
        self.warnings.add(Warning::Notice(text.clone()), text, None);
    }

    pub(crate) fn add(&mut self, judged: Judged) {
        let verdict = &judged.verdict;
        self.sessions += 1;
        let place = self.place_of(verdict);
        self.groups[place].counts += &Counts::of(verdict);
        let origin = self.origins.hasher().hash_one((place, Origin::of(&judged)));
        self.origins.insert(origin);

        let session = format!("{} run {}", verdict.file, verdict.run);
        self.add_remarks(verdict, &session);
        self.gate.add(verdict, &session);
        self.add_remedies(verdict);
        self.keep(judged);
    }

    fn place_of(&mut self, verdict: &Verdict) -> usize {
        let identity = (&verdict.scenario, verdict.target, &verdict.params);
        let identity = serde_json::to_string(&identity).unwrap_or_default();
        let place = *self.places.entry(identity).or_insert(self.groups.len());
        if place == self.groups.len() {
            self.groups.push(Group::like(verdict));
        }
        place
    }

    fn add_remarks(&mut self, verdict: &Verdict, session: &str) {
        for warning in &verdict.warnings {
            self.warnings.add(warning.clone(), warning, Some(session));
        }
        let gaps: BTreeSet<String> = verdict.not_judged.iter().map(ToString::to_string).collect();
        for gap in gaps {
            *self.not_judged.entry(gap).or_default() += 1;
        }
        if let Some(reason) = &verdict.status_reason {
            let text = format!("{}: {reason}", verdict.status);
            self.reasons
                .add(in_general(reason, verdict), text, Some(session));
        }
    }

    /// Those of the harms, of what a caller notices, and of any other finding that the gate names.
    fn add_remedies(&mut self, verdict: &Verdict) {
        for finding in &verdict.findings {
            let is_gated = self
                .gate
                .fail_on
                .iter()
                .any(|selector| selector.covers(finding.kind));
            if finding.harm || is_gated || FELT_BY_THE_CALLER.contains(&finding.kind) {
                self.remedies.insert(Remedy {
                    kind: finding.kind,
                    text: finding.remedy,
                });
            }
        }
    }

    /// Keeps a session for the table and for a chart, while there is room.
    fn keep(&mut self, judged: Judged) {
        if self.listed.len() < LISTED {
            self.listed.push(judged.verdict.clone());
        }
        if self.charted.len() < 2 * CHARTED {
            let is_new = self.outcomes.insert(Outcome::of(&judged.verdict));
            if is_new || self.sessions <= CHARTED {
                self.charted.push(judged);
            }
        }
    }

    pub(crate) fn total(&self) -> Counts {
        group::total(&self.groups)
    }

    pub(super) fn inconclusive(&self) -> usize {
        self.sessions - self.total().conclusive()
    }

    pub(super) fn families(&self) -> Families<'_> {
        Families::of(&self.groups)
    }

    /// How many sessions repeat another, and so are no new evidence.
    pub(super) fn repeats(&self) -> usize {
        self.sessions - self.origins.len()
    }

    /// The scenarios that have no conclusive session.
    pub(super) fn untested(&self) -> BTreeSet<&str> {
        let mut scenarios = BTreeSet::new();
        for group in &self.groups {
            scenarios.insert(group.scenario.as_str());
        }
        for group in &self.groups {
            if group.counts.conclusive() > 0 {
                scenarios.remove(group.scenario.as_str());
            }
        }
        scenarios
    }

    pub(crate) fn outcome(&self) -> gate::Outcome {
        self.gate
            .outcome(!self.lacks_sound_sessions() && self.short_runs.is_empty())
    }

    /// Whether sessions ended in an error, or there was nothing conclusive to judge.
    pub(super) fn lacks_sound_sessions(&self) -> bool {
        let total = self.total();
        total.conclusive() == 0
            || total.with_status(Status::Error) > 0
            || self.has_untested_expectation()
    }

    fn has_untested_expectation(&self) -> bool {
        let untested = self.untested();
        self.groups
            .iter()
            .any(|group| group.expects && untested.contains(group.scenario.as_str()))
    }
}

/// A reason, less what is the session's own. An agent's failure names the session's log, which is
/// named after its timeline, and quotes it on further lines.
fn in_general(reason: &Inconclusive, verdict: &Verdict) -> Inconclusive {
    let Inconclusive::Failed(message) = reason else {
        return reason.clone();
    };
    if !verdict.is_of_app() {
        return reason.clone();
    }
    let first_line = message.lines().next().unwrap_or_default();
    let stem = Path::new(&verdict.file).file_stem().unwrap_or_default();
    Inconclusive::Failed(first_line.replace(&format!("{}.", stem.display()), ""))
}

impl Outcome {
    fn of(verdict: &Verdict) -> Self {
        Self {
            scenario: verdict.scenario.clone(),
            input: verdict.input,
            status: verdict.status,
            findings: verdict
                .findings
                .iter()
                .map(|finding| finding.kind)
                .collect(),
        }
    }
}

impl<'a> Origin<'a> {
    fn of(judged: &'a Judged) -> Self {
        let verdict = &judged.verdict;
        match verdict.seed {
            Some(seed) if verdict.target == Target::Emulator && !verdict.is_of_app() => {
                Self::Seed(seed)
            }
            _ => Self::Text {
                first_line: judged.raw.lines().next().unwrap_or_default(),
                length: judged.raw.len(),
            },
        }
    }
}
