//! A fault: one cause, with the simplest case that shows it, and how often that showed it again.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use super::case::{Case, Placed};
use super::dialogue::Dialogue;
use super::outcome::Outcome;
use crate::check::Finding;
use crate::finding::Kind;
use crate::scenario::disturbance::{Group, Instant};

/// How often a fault's simplest case is played again.
const TRIES: usize = 3;
/// More different causes than this are not told apart.
const MOST_FAULTS: usize = 64;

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
    tries_begun: usize,
    pub(super) tries: usize,
    pub(super) reproduced: usize,
}

impl Fault {
    fn new(witness: Witness, first_session: usize) -> Self {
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
    fn explains(&self, kind: Kind, case: &Case) -> bool {
        let own = &self.witness.case;
        let is_the_same_harm = kind == self.kind()
            || (is_about_telling(kind)
                && is_about_telling(self.kind())
                && part(own) == Some(Group::Connection));
        is_the_same_harm && (part(own) == part(case) || own.is_within(case) || case.is_within(own))
    }

    /// Takes `witness` in place of its own, if that is simpler.
    fn consider(&mut self, witness: Witness) {
        if complexity(&witness.case) < complexity(&self.witness.case) {
            self.witness = witness;
            (self.tries_begun, self.tries, self.reproduced) = (0, 0, 0);
        }
    }

    /// The cases that are simpler than its own, the simplest first.
    fn simpler_cases(&self, dialogue: &Dialogue) -> Vec<Case> {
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

/// In the order in which they were found.
#[derive(Default)]
pub(super) struct Faults(pub(super) Vec<Fault>);

impl Faults {
    /// The fault that `witness` shows, a known or a new one, unless there are too many.
    pub(super) fn add(&mut self, witness: Witness, session: usize) -> Option<&mut Fault> {
        let explains = |fault: &Fault| fault.explains(witness.finding.kind, &witness.case);
        match self.0.iter().position(explains) {
            Some(at) => {
                self.0[at].consider(witness);
                Some(&mut self.0[at])
            }
            None if self.0.len() == MOST_FAULTS => None,
            None => Some(self.0.push_mut(Fault::new(witness, session))),
        }
    }

    pub(super) fn simpler_case(
        &self,
        dialogues: &[Dialogue],
        tried: &HashSet<Case>,
    ) -> Option<Case> {
        self.0.iter().find_map(|fault| {
            let mut simpler = fault
                .simpler_cases(&dialogues[fault.witness.case.dialogue])
                .into_iter();
            simpler.find(|case| !tried.contains(case))
        })
    }

    /// A fault's case: first with the seed of its command, and then with any.
    pub(super) fn next_retrial(&mut self) -> Option<(Case, Option<u64>)> {
        let fault = self.0.iter_mut().find(|fault| fault.tries_begun < TRIES)?;
        fault.tries_begun += 1;
        let seed = (fault.tries_begun == 1).then_some(fault.witness.seed);
        Some((fault.witness.case.clone(), seed))
    }

    /// A retrial of a case counts for every fault that has it, as far as each still needs one.
    pub(super) fn on_retrial(&mut self, case: &Case, outcome: &Outcome) {
        for fault in &mut self.0 {
            if fault.witness.case == *case && fault.tries < TRIES {
                let mut findings = outcome.judged.verdict.findings.iter();
                fault.tries += 1;
                fault.reproduced += usize::from(
                    findings.any(|finding| finding.kind == fault.kind() && !finding.excused),
                );
            }
        }
    }

    /// Shrinking may show two faults to be one.
    pub(super) fn merge(&mut self) {
        for later in (1..self.0.len()).rev() {
            let (kind, case) = (self.0[later].kind(), &self.0[later].witness.case);
            let Some(earlier) = self.0[..later]
                .iter()
                .position(|fault| fault.explains(kind, case))
            else {
                continue;
            };
            let merged = self.0.remove(later);
            let fault = &mut self.0[earlier];
            fault.cases += merged.cases;
            fault.tools.extend(merged.tools);
            fault.consider(merged.witness);
        }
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
