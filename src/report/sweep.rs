//! Groups that differ in one parameter, lined up along it.
//!
//! A window is a stretch of neighbouring values at each of which a finding was seen. A value with no
//! conclusive session shows nothing, so it neither ends a window nor belongs to one.

use super::group::{self, Families, Family, Group};
use super::params;
use crate::finding::Kind;

/// A sweep with more cells than this is long: it is not shown cell by cell.
pub(super) const MOST_CELLS_LISTED: usize = 6;

pub(super) struct Series<'a> {
    /// The scenario, and the parameters that are held fixed.
    pub(super) title: String,
    pub(super) param: &'a str,
    /// In rising order, where the values are numbers. There is at least one.
    pub(super) cells: Vec<&'a Group>,
}

/// For each family, its series along each number that varies; or, if none does, along the rest.
pub(super) fn series<'a>(families: &Families<'a>) -> Vec<Series<'a>> {
    let mut all = Vec::new();
    for family in families.iter() {
        let mut params = varied_numbers(family);
        if params.is_empty() {
            params.clone_from(&family.varied);
        }
        for param in params {
            all.extend(along(family, param));
        }
    }
    all.retain(|series| series.cells.len() > 1);
    all
}

/// The number with the most values, if the family's sweep of it is long.
pub(super) fn long_param<'a>(family: &Family<'a>) -> Option<&'a str> {
    let values = |name: &&str| group::by_values(&family.groups, &[name]).len();
    let longest = varied_numbers(family).into_iter().max_by_key(values)?;
    (values(&longest) > MOST_CELLS_LISTED).then_some(longest)
}

fn varied_numbers<'a>(family: &Family<'a>) -> Vec<&'a str> {
    let mut names = family.varied.clone();
    names.retain(|name| is_number(&family.groups, name));
    names
}

pub(super) fn is_number(groups: &[&Group], name: &str) -> bool {
    groups.iter().all(|group| group.number(name).is_some())
}

/// A series along `param` for each setting of the family's other parameters.
pub(super) fn along<'a>(family: &Family<'a>, param: &'a str) -> Vec<Series<'a>> {
    let mut fixed = family.varied.clone();
    fixed.retain(|name| *name != param);
    let mut all = Vec::new();
    for cells in group::by_values(&family.groups, &fixed) {
        let title = params::describe(family.scenario, &cells[0].params, &fixed);
        all.push(Series::new(title, param, cells));
    }
    all
}

impl<'a> Series<'a> {
    pub(super) fn new(title: String, param: &'a str, mut cells: Vec<&'a Group>) -> Self {
        let number = |cell: &Group| cell.number(param).unwrap_or(0.0);
        cells.sort_by(|a, b| number(a).total_cmp(&number(b)));
        Self {
            title,
            param,
            cells,
        }
    }

    /// The cells that have a conclusive session.
    pub(super) fn judged(&self) -> Vec<&'a Group> {
        let mut cells = self.cells.clone();
        cells.retain(|cell| cell.counts.conclusive() > 0);
        cells
    }

    /// The cells of each window of `kind`.
    pub(super) fn windows(&self, kind: Kind) -> Vec<Vec<&'a Group>> {
        let mut windows = Vec::new();
        for stretch in self
            .judged()
            .chunk_by(|a, b| a.counts.has(kind) == b.counts.has(kind))
        {
            if stretch[0].counts.has(kind) {
                windows.push(stretch.to_vec());
            }
        }
        windows
    }

    /// "0s to 1.5s, 4s", unless `kind` has no window.
    pub(super) fn describe_windows(&self, kind: Kind) -> Option<String> {
        let spans: Vec<String> = self
            .windows(kind)
            .iter()
            .map(|cells| self.span(cells))
            .collect();
        if spans.is_empty() {
            return None;
        }
        Some(spans.join(", "))
    }

    /// From the value of the first of these cells to that of the last.
    pub(super) fn span(&self, cells: &[&Group]) -> String {
        let first = params::show(&cells[0].params, self.param);
        match cells {
            [_, .., last] => format!("{first} to {}", params::show(&last.params, self.param)),
            _ => first,
        }
    }
}
