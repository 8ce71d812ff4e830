//! Which groups of two result sets are held against each other.
//!
//! Two groups pair if they were run under the same conditions: they differ in nothing but the
//! subjects of a comparison. Their scenarios' names do not matter.

use crate::report::group::Group;

/// What a comparison is about, besides the target.
pub(super) const SUBJECTS: [&str; 7] = [
    "provider",
    "model",
    "prompt",
    "profile",
    "guard",
    "guard_without",
    "app",
];

#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub(super) old: &'a Group,
    pub(super) new: &'a Group,
}

impl Pair<'_> {
    pub(super) fn includes(self, group: &Group) -> bool {
        std::ptr::eq(self.old, group) || std::ptr::eq(self.new, group)
    }

    /// In how many subjects the two differ. `None` if they differ in anything else.
    fn distance(self) -> Option<usize> {
        let differing = differences(self.old, self.new);
        if !differing.iter().all(|name| SUBJECTS.contains(name)) {
            return None;
        }
        Some(differing.len() + usize::from(self.old.target != self.new.target))
    }
}

/// One group for each target and set of parameters, whatever its scenarios were called.
pub(super) fn merge_alike(groups: &[Group]) -> Vec<Group> {
    let mut merged: Vec<Group> = Vec::new();
    for group in groups {
        let alike = merged
            .iter_mut()
            .find(|known| known.target == group.target && known.params == group.params);
        match alike {
            Some(alike) => {
                alike.counts += &group.counts;
                alike.scenario += &format!(" + {}", group.scenario);
            }
            None => merged.push(group.clone()),
        }
    }
    merged
}

/// Each old group, with the new ones that are nearest to it.
pub(super) fn nearest<'a>(old_groups: &'a [Group], new_groups: &'a [Group]) -> Vec<Pair<'a>> {
    let mut pairs = Vec::new();
    for old in old_groups {
        let candidates = new_groups.iter().map(|new| Pair { old, new });
        if let Some(least) = candidates.clone().filter_map(Pair::distance).min() {
            pairs.extend(candidates.filter(|pair| pair.distance() == Some(least)));
        }
    }
    pairs
}

/// The parameters that both state and in which they differ. A recording states only some.
pub(super) fn differences<'a>(one: &'a Group, other: &Group) -> Vec<&'a str> {
    let mut names = Vec::new();
    for (name, value) in &one.params {
        if other.params.get(name).is_some_and(|other| other != value) {
            names.push(name.as_str());
        }
    }
    names
}
