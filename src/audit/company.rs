//! What becomes of a session that shared its process. What it shows may be another call's doing,
//! so the first of each kind of fault has to come back alone.

use super::case::Case;
use super::fault::are_alike;
use super::outcome::Outcome;
use super::trial::Trial;
use crate::agent::host::Tenure;
use crate::finding::Kind;

/// By so many, the sessions that had to be played again may outnumber those that stood.
const LENIENCY: usize = 24;
const MOST_MISSES: usize = 3;
/// A busy process slips now and then, so one more miss is borne for so many sessions that stood.
const STOOD_PER_MISS: usize = 10;

pub(super) struct Company {
    pub(super) tenure: Tenure,
    stood: usize,
    voided: usize,
    missed: usize,
    /// The trials that are being played alone, to see whether what they showed comes back.
    checks: Vec<Trial>,
    /// Sessions that showed the like, and wait for those.
    held: Vec<(Trial, Outcome)>,
    /// What did not come back, each in a sentence.
    pub(super) misses: Vec<String>,
}

impl Company {
    pub(super) fn new(tenure: Tenure) -> Self {
        Self {
            tenure,
            stood: 0,
            voided: 0,
            missed: 0,
            checks: Vec::new(),
            held: Vec::new(),
            misses: Vec::new(),
        }
    }

    pub(super) fn stands(&mut self) {
        self.stood += 1;
    }

    pub(super) fn is_void(&mut self) {
        self.voided += 1;
        if self.voided > self.stood + LENIENCY {
            self.tenure = Tenure::Own;
        }
    }

    pub(super) fn missed(&mut self, sentence: String) {
        if self.misses.len() < MOST_MISSES {
            self.misses.push(sentence);
        }
        self.missed += 1;
        if self.missed >= MOST_MISSES + self.stood / STOOD_PER_MISS {
            self.tenure = Tenure::Own;
        }
    }

    pub(super) fn is_checking(&self, kind: Kind, case: &Case) -> bool {
        let is_alike = |check: &Trial| {
            check
                .suspected
                .iter()
                .any(|own| are_alike((*own, &check.case), (kind, case)))
        };
        self.checks.iter().any(is_alike)
    }

    pub(super) fn check(&mut self, trial: &Trial) {
        self.checks.push(trial.clone());
    }

    pub(super) fn hold(&mut self, trial: Trial, outcome: Outcome) {
        self.held.push((trial, outcome));
    }

    /// Returns the sessions that are to be looked at again, now that `trial` is back.
    pub(super) fn checked(&mut self, trial: &Trial) -> Vec<(Trial, Outcome)> {
        self.checks.retain(|check| check.number != trial.number);
        std::mem::take(&mut self.held)
    }
}
