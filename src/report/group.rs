//! Groups of sessions, and the families that they form.
//!
//! A group is the sessions of one scenario, target and set of parameters: one cell of a sweep. A
//! family is the groups of one scenario and target. What was varied is read from their parameters,
//! so it makes no difference whether one run or several made them.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::counts::Counts;
use super::params;
use crate::check::Verdict;
use crate::conversation::{Feature, Provider};
use crate::finding::Kind;
use crate::scenario::{Params, Study};
use crate::timeline::start::Target;

#[derive(Clone, Debug)]
pub(super) struct Group {
    pub(super) scenario: String,
    pub(super) target: Target,
    pub(super) params: Params,
    pub(super) counts: Counts,
    /// The tool's word for done.
    pub(super) done: String,
    pub(super) study: Option<Study>,
    /// The scenario has an `[expect]`.
    pub(super) expects: bool,
}

impl Group {
    /// The group that `verdict` belongs to, with no session counted yet.
    pub(super) fn like(verdict: &Verdict) -> Self {
        Self {
            scenario: verdict.scenario.clone(),
            target: verdict.target,
            params: verdict.params.clone(),
            counts: Counts::default(),
            done: verdict.done.clone(),
            study: verdict.study.clone(),
            expects: verdict.failed_expectations.is_some(),
        }
    }

    pub(super) fn input(&self) -> String {
        params::show(&self.params, "input")
    }

    pub(super) fn value(&self, name: &str) -> &Value {
        self.params.get(name).unwrap_or(&Value::Null)
    }

    pub(super) fn number(&self, name: &str) -> Option<f64> {
        self.value(name).as_f64()
    }

    /// A timeline that names none is Gemini's.
    pub(super) fn provider(&self) -> Provider {
        let name = self.value("provider").as_str();
        name.and_then(|name| name.parse().ok()).unwrap_or_default()
    }

    /// Whether a finding applies under its provider's rules. If not, its absence says nothing.
    pub(super) fn can_show(&self, kind: Kind) -> bool {
        kind != Kind::NoCancellation || self.provider().rules().has(Feature::Cancellation)
    }

    /// Whether a parameter has the value that comes with the provider.
    pub(super) fn follows_provider(&self, name: &str) -> bool {
        matches!(name, "model" | "profile") && self.value(name) == self.provider().default_model()
    }
}

pub(super) fn total<'a>(groups: impl IntoIterator<Item = &'a Group>) -> Counts {
    let mut sum = Counts::default();
    for group in groups {
        sum += &group.counts;
    }
    sum
}

/// The groups of each target that has any, in the order of [`Target::ALL`].
pub(super) fn by_target(groups: &[Group]) -> Vec<Vec<&Group>> {
    let mut sets = split(groups, |group| group.target);
    sets.sort_by_key(|set| set[0].target);
    sets
}

/// The sets of groups that agree in these parameters.
pub(super) fn by_values<'a>(groups: &[&'a Group], names: &[&str]) -> Vec<Vec<&'a Group>> {
    let values = |group: &&'a Group| Vec::from_iter(names.iter().map(|name| group.value(name)));
    split(groups.iter().copied(), values)
}

/// The sets of items that have one key, in the order in which they first come. None is empty.
pub(crate) fn split<T, K: std::hash::Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut sets: Vec<Vec<T>> = Vec::new();
    let mut places = HashMap::new();
    for item in items {
        let place = *places.entry(key(&item)).or_insert(sets.len());
        if place == sets.len() {
            sets.push(Vec::new());
        }
        sets[place].push(item);
    }
    sets
}

/// The parameters in which some of `groups` differ, other than by following the provider. One that
/// is not stated is taken as not set.
pub(super) fn varied<'a>(groups: &[&'a Group]) -> Vec<&'a str> {
    let mut names = Vec::new();
    let mut seen = HashSet::new();
    for name in groups.iter().flat_map(|group| group.params.keys()) {
        if !seen.insert(name) {
            continue;
        }
        let differs = |group: &&Group| group.value(name) != groups[0].value(name);
        if groups.iter().any(differs) && !groups.iter().all(|group| group.follows_provider(name)) {
            names.push(name.as_str());
        }
    }
    names
}

pub(super) fn add_new<'a>(names: &mut Vec<&'a str>, more: &[&'a str]) {
    for name in more {
        if !names.contains(name) {
            names.push(name);
        }
    }
}

pub(super) struct Family<'a> {
    pub(super) scenario: &'a str,
    pub(super) target: Target,
    pub(super) groups: Vec<&'a Group>,
    pub(super) varied: Vec<&'a str>,
}

/// All the families of a report. They know what sets each group apart from the others.
pub(super) struct Families<'a>(Vec<Family<'a>>);

impl<'a> Families<'a> {
    pub(super) fn of(groups: &'a [Group]) -> Self {
        let mut families = Vec::new();
        for groups in split(groups, |group| (group.scenario.as_str(), group.target)) {
            families.push(Family {
                scenario: &groups[0].scenario,
                target: groups[0].target,
                varied: varied(&groups),
                groups,
            });
        }
        Self(families)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Family<'a>> {
        self.0.iter()
    }

    pub(super) fn varied(&self, scenario: &str, target: Target) -> &[&'a str] {
        let family = self
            .iter()
            .find(|family| family.scenario == scenario && family.target == target);
        family.map_or(&[], |family| &family.varied)
    }

    /// The parameters that were varied in any scenario on this target.
    pub(super) fn varied_on(&self, target: Target) -> Vec<&'a str> {
        let mut names = Vec::new();
        for family in self.iter().filter(|family| family.target == target) {
            add_new(&mut names, &family.varied);
        }
        names
    }

    pub(super) fn group_label(&self, group: &Group) -> String {
        self.label(&group.scenario, group.target, &group.params)
    }

    pub(super) fn session_label(&self, verdict: &Verdict) -> String {
        self.label(&verdict.scenario, verdict.target, &verdict.params)
    }

    fn label(&self, scenario: &str, target: Target, params: &Params) -> String {
        let label = params::describe(scenario, params, self.varied(scenario, target));
        self.with_target(label, target)
    }

    /// Adds the target to a label, if the report has more than one.
    pub(super) fn with_target(&self, label: String, target: Target) -> String {
        if self.iter().all(|family| family.target == target) {
            return label;
        }
        format!("{label} [{target}]")
    }
}
