//! A fault: a kind of finding, a tool and the fewest disturbances that show it. Faults that are
//! likely to have one cause form a group.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::case::{Case, Placed};
use super::dialogue::Dialogue;
use super::outcome::Outcome;
use crate::check::Finding;
use crate::finding::Kind;
use crate::named::named;
use crate::scenario::disturbance::{Group, Instant};

/// How often a fault's simplest case is played again.
const TRIES: usize = 3;
/// More than this are not told apart.
const MOST_FAULTS: usize = 256;

named! {
    /// Against an earlier audit.
    enum State {
        New = "new",
        Known = "known",
    }
}

/// A session that showed a fault.
pub(super) struct Witness {
    pub(super) tool: String,
    pub(super) state: Option<State>,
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
    /// From a session that had its process to itself, which the witness may not have had.
    pub(super) exception: Option<String>,
    /// These three are of the witness's case.
    tries_begun: usize,
    pub(super) tries: usize,
    pub(super) reproduced: usize,
}

impl Fault {
    fn new(witness: Witness, first_session: usize) -> Self {
        Self {
            exception: witness.outcome.judged.facts.exception.clone(),
            witness,
            first_session,
            cases: 0,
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

    pub(super) fn tool(&self) -> &str {
        &self.witness.tool
    }

    pub(super) fn is_known(&self) -> bool {
        self.witness.state == Some(State::Known)
    }

    /// One that seldom comes back may have been there unseen in the earlier audit.
    pub(super) fn is_a_regression(&self) -> bool {
        self.witness.state == Some(State::New) && self.reproduced * 2 > self.tries
    }

    /// Whether `witness` shows this very fault, with only more or fewer disturbances.
    fn explains(&self, witness: &Witness) -> bool {
        let (own, case) = (&self.witness.case, &witness.case);
        witness.finding.kind == self.kind()
            && witness.tool == self.tool()
            && witness.state == self.witness.state
            && (own.is_within(case) || case.is_within(own))
    }

    fn is_like(&self, other: &Self) -> bool {
        self.witness.state == other.witness.state
            && are_alike(
                (self.kind(), &self.witness.case),
                (other.kind(), &other.witness.case),
            )
    }

    /// Takes `witness` in place of its own, if that is simpler.
    fn consider(&mut self, witness: Witness) {
        if complexity(&witness.case) < complexity(&self.witness.case) {
            let facts = &witness.outcome.judged.facts;
            if !facts.had_company {
                self.exception.clone_from(&facts.exception);
            }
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
        let explains = |fault: &Fault| fault.explains(&witness);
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
        self.0
            .iter()
            .filter(|fault| !fault.is_known())
            .find_map(|fault| {
                let mut simpler = fault
                    .simpler_cases(&dialogues[fault.witness.case.dialogue])
                    .into_iter();
                simpler.find(|case| !tried.contains(case))
            })
    }

    /// Places in this list: what is new first, and then the gravest. The simplest leads its group.
    pub(super) fn groups(&self) -> Vec<Vec<usize>> {
        let mut places = Vec::from_iter(0..self.0.len());
        places.sort_by_cached_key(|at| {
            let fault = &self.0[*at];
            (
                fault.is_known(),
                fault.kind(),
                complexity(&fault.witness.case),
            )
        });
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for at in places {
            match groups
                .iter_mut()
                .find(|group| self.0[group[0]].is_like(&self.0[at]))
            {
                Some(group) => group.push(at),
                None => groups.push(vec![at]),
            }
        }
        groups
    }

    pub(super) fn opens_a_group(&self, at: usize) -> bool {
        self.0[..at]
            .iter()
            .all(|earlier| !earlier.is_like(&self.0[at]))
    }

    /// The case of a fault that is new or leads its group: first with the seed of its command, and
    /// then with any.
    pub(super) fn next_retrial(&mut self) -> Option<(Case, Option<u64>)> {
        let leaders = Vec::from_iter(self.groups().iter().map(|group| group[0]));
        let is_due = |(at, fault): &(usize, &mut Fault)| {
            let matters = fault
                .witness
                .state
                .map_or(leaders.contains(at), |state| state == State::New);
            matters && fault.tries_begun < TRIES
        };
        let (_, fault) = self.0.iter_mut().enumerate().find(is_due)?;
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
            let Some(earlier) = self.0[..later]
                .iter()
                .position(|fault| fault.explains(&self.0[later].witness))
            else {
                continue;
            };
            let merged = self.0.remove(later);
            let fault = &mut self.0[earlier];
            fault.cases += merged.cases;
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

/// Whether the same goes wrong in the same part of the agent.
pub(super) fn are_alike((kind, own): (Kind, &Case), (other, case): (Kind, &Case)) -> bool {
    let is_the_same_harm = other == kind
        || (is_about_telling(other)
            && is_about_telling(kind)
            && part(own) == Some(Group::Connection));
    is_the_same_harm && (part(own) == part(case) || own.is_within(case))
}

/// What deals with the connection or with the backend is apart from what follows the conversation.
fn part(case: &Case) -> Option<Group> {
    if case
        .disturbances
        .iter()
        .any(|placed| placed.what.is_a_goodbye())
    {
        return Some(Group::User);
    }
    let mut parts = [Group::Callers, Group::Connection, Group::Backend].into_iter();
    parts.find(|group| case.has_group(*group))
}

fn is_about_telling(kind: Kind) -> bool {
    kind.is_about_words() || matches!(kind, Kind::UntoldCommit | Kind::UnansweredCall)
}
