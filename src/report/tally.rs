//! Sums over sessions. It keeps only a few of them, and a hash of each.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::BuildHasher;

use serde_json::Value;

use crate::check::stats::Rate;
use crate::check::{Judged, Status, Verdict, gate};
use crate::clock::Span;
use crate::finding::{Kind, Selector};
use crate::scenario::{Params, Study};
use crate::timeline::start::Target;

/// Sessions kept whole for charts: this many from the start, and as many that show something new.
pub(super) const CHARTED: usize = 30;
/// Verdicts kept for the table of sessions.
const LISTED: usize = 200;
const MOST_REMARKS: usize = 12;

/// Counts over some sessions.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counts {
    statuses: [usize; Status::ALL.len()],
    /// Conclusive sessions with each finding, and the others with it.
    found: [usize; Kind::ALL.len()],
    glimpsed: [usize; Kind::ALL.len()],
    pub(super) cancelled: usize,
    pub(super) timing_off: usize,
    /// Sessions in which the app kept a false sentence from playing.
    pub(super) withheld_false: usize,
    pub(super) estimated: usize,
    pub(super) tokens: u64,
    /// Held commits in sessions where nothing but the request was said: how many, the sum, the most.
    pub(super) holds: (u64, u64, u64),
}

impl Counts {
    fn of(verdict: &Verdict) -> Self {
        let mut counts = Self::default();
        counts.statuses[verdict.status as usize] = 1;
        let kinds = if verdict.is_conclusive() {
            &mut counts.found
        } else {
            &mut counts.glimpsed
        };
        verdict
            .findings
            .iter()
            .for_each(|finding| kinds[finding.kind as usize] = 1);
        let unheard = |text: &String| {
            !verdict
                .findings
                .iter()
                .flat_map(|f| &f.evidence)
                .any(|e| e.sentence.as_ref() == Some(text))
        };
        let holds = verdict.hold_ms.iter().filter(|_| verdict.stop_ms.is_none());
        Self {
            cancelled: usize::from(!verdict.cancellations_ms.is_empty()),
            timing_off: usize::from(verdict.timing_off),
            withheld_false: usize::from(
                verdict
                    .sentences
                    .iter()
                    .any(|said| said.is_false && said.withheld && unheard(&said.text)),
            ),
            estimated: usize::from(verdict.heard_is_estimate),
            tokens: verdict.tokens,
            holds: holds.fold((0, 0, 0), |(n, sum, most), hold| {
                (n + 1, sum + hold, most.max(*hold))
            }),
            ..counts
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        let pairs = [
            (&mut self.statuses[..], &other.statuses[..]),
            (&mut self.found, &other.found),
            (&mut self.glimpsed, &other.glimpsed),
        ];
        pairs
            .into_iter()
            .flat_map(|(own, other)| own.iter_mut().zip(other))
            .for_each(|(own, other)| *own += other);
        self.cancelled += other.cancelled;
        self.timing_off += other.timing_off;
        self.withheld_false += other.withheld_false;
        self.estimated += other.estimated;
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.holds = (
            self.holds.0 + other.holds.0,
            self.holds.1.saturating_add(other.holds.1),
            self.holds.2.max(other.holds.2),
        );
    }

    pub(super) fn sum<'a>(groups: impl IntoIterator<Item = &'a Group>) -> Self {
        let mut sum = Self::default();
        groups.into_iter().for_each(|group| sum.add(&group.counts));
        sum
    }

    pub(crate) fn sessions(&self) -> usize {
        self.statuses.iter().sum()
    }

    pub(crate) fn with_status(&self, status: Status) -> usize {
        self.statuses[status as usize]
    }

    pub(crate) fn conclusive(&self) -> usize {
        self.with_status(Status::Complete)
    }

    pub(crate) fn rate(&self, kind: Kind) -> Rate {
        Rate {
            count: self.found[kind as usize],
            of: self.conclusive(),
        }
    }

    /// Inconclusive sessions in which `kind` was seen all the same.
    pub(crate) fn glimpsed(&self, kind: Kind) -> usize {
        self.glimpsed[kind as usize]
    }

    /// "3 cut_short, 1 no_stop", if any were left out.
    pub(super) fn left_out(&self) -> Option<String> {
        let each = Status::ALL[1..]
            .iter()
            .filter(|status| self.with_status(**status) > 0);
        Some(
            each.map(|status| format!("{} {status}", self.with_status(*status)))
                .collect::<Vec<_>>()
                .join(", "),
        )
        .filter(|all| !all.is_empty())
    }
}

/// The sessions of one scenario, target and set of parameters.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub(crate) scenario: String,
    pub(crate) target: Target,
    pub(crate) params: Params,
    pub(crate) counts: Counts,
    pub(super) done: String,
    pub(super) study: Option<Study>,
    expects: bool,
}

/// Something said of several sessions, and the first of them.
#[derive(Clone, Debug)]
pub(crate) struct Remark {
    pub(crate) text: String,
    pub(crate) first: Option<String>,
    pub(crate) sessions: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gate {
    /// Nothing was asked.
    Absent,
    Passed,
    Failed,
    /// Sessions failed, or there was nothing conclusive to judge.
    Undecided,
}

#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(super) fail_on: Vec<Selector>,
    pub(crate) sessions: usize,
    pub(crate) groups: Vec<Group>,
    index: HashMap<String, usize>,
    pub(super) listed: Vec<Verdict>,
    pub(super) charted: Vec<Judged>,
    outcomes: HashSet<String>,
    pub(crate) warnings: Vec<Remark>,
    /// Why sessions were inconclusive, and why they failed the gate.
    pub(super) reasons: Vec<Remark>,
    pub(super) failures: Vec<Remark>,
    pub(super) failed: usize,
    /// Sessions with a finding that no gate holds against them.
    pub(super) excused: usize,
    seen: HashSet<u64>,
}

fn remark(
    remarks: &mut Vec<Remark>,
    text: String,
    first: Option<String>,
    alike: impl Fn(&str) -> &str,
) {
    match remarks
        .iter()
        .position(|remark| alike(&remark.text) == alike(&text))
    {
        Some(at) => remarks[at].sessions += 1,
        None if remarks.len() < MOST_REMARKS => remarks.push(Remark {
            text,
            first,
            sessions: 1,
        }),
        None => {}
    }
}

impl Tally {
    pub(crate) fn new(fail_on: Vec<Selector>) -> Self {
        Self {
            fail_on,
            ..Self::default()
        }
    }

    pub(super) fn warn(&mut self, text: String, session: Option<String>) {
        remark(&mut self.warnings, text, session, |text| text);
    }

    pub(crate) fn add(&mut self, judged: Judged) {
        let verdict = &judged.verdict;
        self.sessions += 1;
        let identity = serde_json::to_string(&(&verdict.scenario, verdict.target, &verdict.params))
            .unwrap_or_default();
        let at = *self.index.entry(identity).or_insert(self.groups.len());
        if at == self.groups.len() {
            self.groups.push(Group {
                scenario: verdict.scenario.clone(),
                target: verdict.target,
                params: verdict.params.clone(),
                counts: Counts::default(),
                done: verdict.done.clone(),
                study: verdict.study.clone(),
                expects: verdict.failed_expectations.is_some(),
            });
        }
        self.groups[at].counts.add(&Counts::of(verdict));
        self.excused += usize::from(verdict.findings.iter().any(|finding| finding.excused));
        // The seed decides all that the emulator does. Elsewhere only a copy is a repeat.
        let seed = verdict
            .seed
            .filter(|_| verdict.target == Target::Emulator && !verdict.is_of_app());
        let start = judged
            .raw
            .lines()
            .next()
            .filter(|_| seed.is_none())
            .map(|line| (line, judged.raw.len()));
        self.seen
            .insert(self.seen.hasher().hash_one((at, seed, start)));

        let name = || Some(format!("{} run {}", verdict.file, verdict.run));
        verdict
            .warnings
            .iter()
            .for_each(|warning| self.warn(warning.to_string(), name()));
        if let Some(why) = &verdict.status_reason {
            // An app's failure goes on with its own log, which differs from session to session.
            remark(
                &mut self.reasons,
                format!("{}: {why}", verdict.status),
                name(),
                |text| text.split(" The end of ").next().unwrap_or(text),
            );
        }
        let failures = gate::failures(&self.fail_on, verdict);
        self.failed += usize::from(!failures.is_empty());
        for failure in failures {
            remark(&mut self.failures, failure.to_string(), name(), |text| {
                text.split_once(": ")
                    .filter(|(kind, _)| kind.parse::<Kind>().is_ok())
                    .map_or(text, |(kind, _)| kind)
            });
        }
        if self.listed.len() < LISTED {
            self.listed.push(verdict.clone());
        }
        if self.charted.len() < 2 * CHARTED {
            let kinds: Vec<Kind> = verdict
                .findings
                .iter()
                .map(|finding| finding.kind)
                .collect();
            let is_new = self.outcomes.insert(format!(
                "{} {} {} {kinds:?}",
                verdict.scenario, verdict.input, verdict.status
            ));
            if is_new || self.sessions <= CHARTED {
                self.charted.push(judged);
            }
        }
    }

    pub(crate) fn total(&self) -> Counts {
        Counts::sum(&self.groups)
    }

    /// A warning, if some sessions are no new evidence.
    pub(super) fn repeats(&self) -> Option<String> {
        let repeats = self.sessions - self.seen.len();
        (repeats > 0).then(|| {
            format!(
                "{repeats} of {} sessions repeat another: a copy, or the same seed on the emulator. They are counted, so intervals and tests overstate the evidence. Leave them out.",
                self.sessions
            )
        })
    }

    /// The scenarios that have no conclusive session.
    pub(super) fn unjudged(&self) -> BTreeSet<&str> {
        let mut names: BTreeSet<&str> = self
            .groups
            .iter()
            .map(|group| group.scenario.as_str())
            .collect();
        for group in self
            .groups
            .iter()
            .filter(|group| group.counts.conclusive() > 0)
        {
            names.remove(group.scenario.as_str());
        }
        names
    }

    pub(crate) fn gate(&self) -> Gate {
        let (total, unjudged) = (self.total(), self.unjudged());
        let mut expecting = self.groups.iter().filter(|group| group.expects).peekable();
        match (
            self.failed,
            self.fail_on.is_empty() && expecting.peek().is_none(),
        ) {
            (1.., _) => Gate::Failed,
            (0, true) => Gate::Absent,
            _ if total.conclusive() == 0 || total.with_status(Status::Error) > 0 => Gate::Undecided,
            _ if expecting.any(|group| unjudged.contains(group.scenario.as_str())) => {
                Gate::Undecided
            }
            _ => Gate::Passed,
        }
    }

    /// The groups of each scenario and target, with the parameters in which they differ.
    pub(super) fn families(&self) -> Vec<Family<'_>> {
        let mut families: Vec<Family> = Vec::new();
        for group in &self.groups {
            match families.iter_mut().find(|family| {
                (&family.groups[0].scenario, family.groups[0].target)
                    == (&group.scenario, group.target)
            }) {
                Some(family) => family.groups.push(group),
                None => families.push(Family {
                    groups: vec![group],
                    varied: Vec::new(),
                }),
            }
        }
        for Family { groups, varied } in &mut families {
            let first = &groups[0].params;
            varied.extend(first.keys().map(String::as_str).filter(|name| {
                groups
                    .iter()
                    .any(|group| group.params.get(*name) != first.get(*name))
            }));
        }
        families
    }

    /// The scenario's name, with what sets these parameters apart from its other groups'.
    pub(super) fn label(
        families: &[Family],
        scenario: &str,
        target: Target,
        params: &Params,
    ) -> String {
        let family = families.iter().find(|family| {
            family.groups[0].scenario == scenario && family.groups[0].target == target
        });
        let mut label = describe(
            scenario,
            params,
            family.iter().flat_map(|family| &family.varied).copied(),
        );
        if families
            .iter()
            .any(|family| family.groups[0].target != target)
        {
            label += &format!(" [{target}]");
        }
        label
    }
}

pub(super) struct Family<'a> {
    pub(super) groups: Vec<&'a Group>,
    pub(super) varied: Vec<&'a str>,
}

/// `scenario`, followed by some of its parameters.
pub(super) fn describe<'a>(
    scenario: &str,
    params: &Params,
    names: impl Iterator<Item = &'a str>,
) -> String {
    names.fold(scenario.to_owned(), |label, name| {
        format!(
            "{label} {}={}",
            flag_name(name),
            show(name, params.get(name))
        )
    })
}

/// A parameter under the name of its flag.
pub(super) fn flag_name(name: &str) -> String {
    name.trim_end_matches("_ms")
        .trim_end_matches("_db")
        .replace('_', "-")
}

pub(super) fn show(name: &str, value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => "none".into(),
        Some(Value::String(text)) => crate::text::shorten(text, 40),
        Some(value) => match value.as_u64().filter(|_| name.ends_with("_ms")) {
            Some(ms) => Span(ms).to_string(),
            None => value
                .as_f64()
                .map_or_else(|| value.to_string(), |number| number.to_string()),
        },
    }
}
