//! A fault: one cause, with the simplest case that shows it, and how often that showed it again.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::case::{Case, Placed};
use super::dialogue::Dialogue;
use super::outcome::Outcome;
use crate::check::Finding;
use crate::finding::Kind;
use crate::scenario::disturbance::{Group, Instant};

/// How often a fault's simplest case is played again.
pub(super) const TRIES: usize = 3;

/// A session that showed a fault.
pub(super) struct Witness {
    pub(super) case: Case,
    pub(super) seed: u64,
    pub(super) finding: Finding,
    pub(super) outcome: std::rc::Rc<Outcome>,
}

pub(crate) struct Fault {
    pub(super) witness: Witness,
    /// How many sessions had been played, the controls aside, when it was first seen.
    pub(super) first_session: usize,
    pub(super) cases: usize,
    pub(super) tools: BTreeSet<String>,
    /// These three are of the witness's case.
    pub(super) tries_begun: usize,
    pub(super) tries: usize,
    pub(super) reproduced: usize,
}

impl Fault {
    pub(super) fn new(witness: Witness, first_session: usize) -> Self {
        Self {
            witness,
            first_session,
            cases: 0,
            tools: BTreeSet::new(),
            tries_begun: 0,
            tries: 0,
            reproduced: 0,
        }
    }

    pub(super) fn kind(&self) -> Kind {
        self.witness.finding.kind
    }

    pub(super) fn is_flaky(&self) -> bool {
        self.reproduced < self.tries
    }

    /// Whether a finding of this kind in `case` is likely to have the same cause. It is, if the same
    /// goes wrong in the same part of the agent, or with only more or fewer disturbances.
    pub(super) fn explains(&self, kind: Kind, case: &Case) -> bool {
        let own = &self.witness.case;
        let is_the_same_harm = kind == self.kind()
            || (is_about_telling(kind)
                && is_about_telling(self.kind())
                && part(own) == Some(Group::Connection));
        is_the_same_harm && (part(own) == part(case) || own.is_within(case) || case.is_within(own))
    }

    /// Takes `witness` in place of its own, if that is simpler.
    pub(super) fn consider(&mut self, witness: Witness) {
        if complexity(&witness.case) < complexity(&self.witness.case) {
            self.witness = witness;
            (self.tries_begun, self.tries, self.reproduced) = (0, 0, 0);
        }
    }

    /// The cases that are simpler than its own, the simplest first.
    pub(super) fn simpler_cases(&self, dialogue: &Dialogue) -> Vec<Case> {
        let own = &self.witness.case;
        let mut cases = Vec::new();
        // Each bit says whether a disturbance is kept. With none, a further request may be the cause.
        for kept in usize::from(!own.has_further_request)..1_usize << own.disturbances.len() {
            let subset = subset(&own.disturbances, kept);
            let rounded = subset.iter().map(|placed| Placed {
                offset_ms: 0,
                ..*placed
            });
            let usual = subset.iter().map(|placed| match placed.at {
                Instant::Next => Placed::new(placed.what, Instant::Next),
                _ => Placed::usual(placed.what),
            });
            for disturbances in [rounded.collect(), usual.collect(), subset] {
                cases.push(Case {
                    disturbances,
                    ..own.clone()
                });
            }
        }
        // After a lost connection, only a further request shows that all is well again.
        if !own.has_group(Group::Connection) {
            cases.push(Case {
                has_further_request: false,
                ..own.clone()
            });
        }
        cases.retain(|case| complexity(case) < complexity(own) && case.makes_sense(dialogue));
        cases.sort_by_key(complexity);
        cases
    }
}

fn subset(all: &[Placed], kept: usize) -> Vec<Placed> {
    let is_kept = |at: usize| kept >> at & 1 == 1;
    let mut subset = Vec::new();
    for (at, placed) in all.iter().enumerate().filter(|(at, _)| is_kept(*at)) {
        let has_lost_its_lead = placed.at == Instant::Next && !is_kept(at - 1) && subset.is_empty();
        subset.push(if has_lost_its_lead {
            Placed::usual(placed.what)
        } else {
            *placed
        });
    }
    subset
}

/// The fewest disturbances, then the roundest delays, then the commonest, then the shortest dialogue.
fn complexity(case: &Case) -> (usize, usize, usize, Reverse<u32>, bool) {
    let all = &case.disturbances;
    let offsets = all.iter().filter(|placed| placed.offset_ms > 0).count();
    let is_unusual =
        |placed: &&Placed| ![placed.what.row().instants[0], Instant::Next].contains(&placed.at);
    (
        all.len(),
        offsets,
        all.iter().filter(is_unusual).count(),
        Reverse(all.iter().map(|placed| placed.what.row().weight).sum()),
        case.has_further_request,
    )
}

/// What deals with the connection or with the backend is apart from what follows the conversation.
fn part(case: &Case) -> Option<Group> {
    let mut parts = [Group::Connection, Group::Backend].into_iter();
    parts.find(|group| case.has_group(*group))
}

fn is_about_telling(kind: Kind) -> bool {
    kind.is_about_words() || matches!(kind, Kind::UntoldCommit | Kind::UnansweredCall)
}
