//! Old counts against new ones, finding by finding.

use super::pairs::{Pair, differences};
use crate::check::stats::{Difference, Rate};
use crate::finding::Kind;
use crate::report::blocks::{Headline, Row, Tone};
use crate::report::counts::Counts;
use crate::report::params::{flag_name, show};

pub(super) struct Contrast {
    name: String,
    /// What differs between the two sides, a line each.
    changes: Vec<String>,
    /// One for each finding that either side has, or one to say that neither has any.
    pub(super) tests: Vec<Test>,
}

pub(super) struct Test {
    /// `None` where neither side has any finding.
    kind: Option<Kind>,
    old: Rate,
    new: Rate,
    pub(super) difference: Difference,
    /// It is of one cell, and the sum of the cells has shown the same.
    is_told: bool,
}

impl Contrast {
    pub(super) fn new(name: String, pair: Pair, old: &Counts, new: &Counts) -> Self {
        let mut tests = Vec::new();
        for &kind in Kind::ALL {
            let both_can_show = pair.old.can_show(kind) && pair.new.can_show(kind);
            if both_can_show && (old.has(kind) || new.has(kind)) {
                tests.push(Test::new(Some(kind), old.rate(kind), new.rate(kind)));
            }
        }
        if tests.is_empty() {
            tests.push(Test::new(None, old.rate_of_none(), new.rate_of_none()));
        }
        Self {
            name,
            changes: changes(pair),
            tests,
        }
    }

    /// Keeps out of this cell's headlines the differences that `sum` has too.
    pub(super) fn defer_to(&mut self, sum: &Self) {
        for test in &mut self.tests {
            test.is_told = sum.tests.iter().any(|summed| {
                summed.kind == test.kind && summed.is_real() && summed.rose() == test.rose()
            });
        }
    }

    pub(super) fn has_news(&self) -> bool {
        self.tests.iter().any(Test::is_news)
    }

    /// One for each real difference.
    pub(super) fn headlines(&self) -> Vec<Headline> {
        self.tests
            .iter()
            .filter_map(|test| test.headline(&self.name))
            .collect()
    }

    pub(super) fn rows(&self) -> Vec<Row> {
        let mut rows: Vec<Row> = self.tests.iter().map(Test::row).collect();
        let mut title = vec![self.name.as_str()];
        title.extend(self.changes.iter().map(String::as_str));
        rows[0][0] = title.join("\n");
        rows
    }
}

fn changes(Pair { old, new }: Pair) -> Vec<String> {
    let mut lines = Vec::new();
    if old.scenario != new.scenario {
        lines.push(format!("old: {}", old.scenario));
    }
    for name in differences(old, new) {
        if old.follows_provider(name) && new.follows_provider(name) {
            continue;
        }
        let from = show(&old.params, name);
        let to = show(&new.params, name);
        lines.push(format!("{}: {from} to {to}", flag_name(name)));
    }
    lines
}

impl Test {
    fn new(kind: Option<Kind>, old: Rate, new: Rate) -> Self {
        Self {
            kind,
            old,
            new,
            difference: old.against(new),
            is_told: false,
        }
    }

    fn is_real(&self) -> bool {
        matches!(self.difference, Difference::Real { .. })
    }

    fn is_news(&self) -> bool {
        self.is_real() && !self.is_told
    }

    fn rose(&self) -> bool {
        self.new.value() > self.old.value()
    }

    fn headline(&self, name: &str) -> Option<Headline> {
        let kind = self.kind?;
        if !self.is_news() {
            return None;
        }
        let tone = if !kind.is_harm() {
            Tone::Plain
        } else if self.rose() {
            Tone::Harm
        } else {
            Tone::Good
        };
        let Self { old, new, .. } = self;
        let text = format!(
            "{name}: {kind} went from {} of {} to {} of {}",
            old.count, old.of, new.count, new.of
        );
        Some(Headline::new(tone, text))
    }

    /// With no title.
    fn row(&self) -> Row {
        vec![
            String::new(),
            self.kind.map_or("any", Kind::name).into(),
            self.old.to_string(),
            self.new.to_string(),
            self.difference.to_string(),
        ]
    }
}
