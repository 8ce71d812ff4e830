//! An audit under way: it hands out trials and takes in their outcomes. No I/O and no clock.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::rc::Rc;

use super::Settings;
use super::case::Case;
use super::control::{self, Unjudged};
use super::dialogue::Dialogue;
use super::fault::{Fault, TRIES, Witness};
use super::outcome::Outcome;
use super::search::Search;
use crate::chance;
use crate::report::tally::Gate;
use crate::scenario::Scenario;
use crate::scenario::disturbance::Kind as Disturbed;

/// More different causes than this are not told apart.
const MOST_FAULTS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    Control,
    Search,
    Shrink,
    Retrial,
}

/// One session to play.
#[derive(Clone, Debug)]
pub(super) struct Trial {
    pub(super) case: Case,
    pub(super) purpose: Purpose,
    pub(super) seed: u64,
    /// We were late in it once already.
    is_a_repeat: bool,
}

/// How far the time lets an audit go.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Stage {
    Searching,
    Shrinking,
    /// Only what has been found is still tried again.
    Closing,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) tried: usize,
    pub(super) conclusive: usize,
}

pub(crate) struct Audit {
    pub(super) settings: Settings,
    pub(super) dialogues: Vec<Dialogue>,
    /// The controls at first, and later what has to be played once more.
    waiting: VecDeque<Trial>,
    controls_out: usize,
    /// The dialogues whose control passed.
    usable: Vec<usize>,
    pub(super) unjudged: BTreeMap<String, Unjudged>,
    search: Option<Search>,
    tried: HashSet<Case>,
    begun: usize,
    ordered: usize,
    searches_begun: usize,
    pub(super) sessions: usize,
    controls: usize,
    /// Sessions with more than one disturbance.
    pub(super) combined: usize,
    /// Sessions in which we were too late to trust what they showed.
    pub(super) set_aside: usize,
    /// Sessions with a commit after a stop that the agent could not have prevented.
    pub(super) out_of_reach: usize,
    /// Sessions in which the agent gave up a write and had the user asked, who never answers.
    pub(super) left_asking: usize,
    /// How many disturbed sessions settled nothing, by the reason.
    pub(super) inconclusive: BTreeMap<String, usize>,
    pub(super) faults: Vec<Fault>,
    /// By tool and disturbance. The control has none.
    pub(super) coverage: BTreeMap<(String, Option<Disturbed>), Tally>,
    /// What a conclusive session left open, that could hide a finding of the gate's.
    pub(super) doubts: Vec<String>,
    pub(super) was_interrupted: bool,
}

impl Audit {
    pub(super) fn new(
        settings: Settings,
        dialogues: Vec<Dialogue>,
        unjudged: BTreeMap<String, Unjudged>,
    ) -> Self {
        let mut audit = Self {
            settings,
            controls_out: dialogues.len(),
            dialogues,
            waiting: VecDeque::new(),
            usable: Vec::new(),
            unjudged,
            search: None,
            tried: HashSet::new(),
            begun: 0,
            ordered: 0,
            searches_begun: 0,
            sessions: 0,
            controls: 0,
            combined: 0,
            set_aside: 0,
            out_of_reach: 0,
            left_asking: 0,
            inconclusive: BTreeMap::new(),
            faults: Vec::new(),
            coverage: BTreeMap::new(),
            doubts: Vec::new(),
            was_interrupted: false,
        };
        for at in 0..audit.dialogues.len() {
            let control = audit.trial(Case::control(at), Purpose::Control);
            audit.waiting.push_back(control);
        }
        audit
    }

    fn trial(&mut self, case: Case, purpose: Purpose) -> Trial {
        self.tried.insert(case.clone());
        self.begun += 1;
        Trial {
            case,
            purpose,
            seed: chance::nth_seed(self.settings.seed, self.begun as u64),
            is_a_repeat: false,
        }
    }

    pub(super) fn scenario(&self, case: &Case) -> Scenario {
        case.scenario(&self.dialogues[case.dialogue])
    }

    /// Numbers the next session.
    pub(super) fn ordered(&mut self) -> usize {
        self.ordered += 1;
        self.ordered
    }

    pub(super) fn has_searched(&self) -> bool {
        self.searches_begun > 0
    }

    pub(super) fn left_of_plan(&self) -> usize {
        self.search.as_ref().map_or(0, Search::left_of_plan)
    }

    /// What to play next. With nothing, more may come once the trials that are out are back.
    pub(super) fn next(&mut self, stage: Stage) -> Option<Trial> {
        if stage != Stage::Searching {
            self.waiting
                .retain(|trial| trial.purpose != Purpose::Search);
        }
        if let Some(trial) = self.waiting.pop_front() {
            return Some(trial);
        }
        if stage < Stage::Closing
            && let Some(simpler) = self.simpler_case()
        {
            return Some(self.trial(simpler, Purpose::Shrink));
        }
        if let Some(retrial) = self.retrial() {
            return Some(retrial);
        }
        let has_room = self.settings.sessions.is_none_or(|most| self.begun < most);
        if stage != Stage::Searching || !has_room {
            return None;
        }
        let case = self.search.as_mut()?.next(&self.dialogues, &self.tried)?;
        self.searches_begun += 1;
        Some(self.trial(case, Purpose::Search))
    }

    fn simpler_case(&self) -> Option<Case> {
        self.faults.iter().find_map(|fault| {
            let dialogue = &self.dialogues[fault.witness.case.dialogue];
            let mut simpler = fault.simpler_cases(dialogue).into_iter();
            simpler.find(|case| !self.tried.contains(case))
        })
    }

    fn retrial(&mut self) -> Option<Trial> {
        let fault = self
            .faults
            .iter_mut()
            .find(|fault| fault.tries_begun < TRIES)?;
        fault.tries_begun += 1;
        // First as its command would, and then with other seeds.
        let own_seed = (fault.tries_begun == 1).then_some(fault.witness.seed);
        let case = fault.witness.case.clone();
        let mut trial = self.trial(case, Purpose::Retrial);
        trial.seed = own_seed.unwrap_or(trial.seed);
        Some(trial)
    }

    /// Takes in a trial's outcome, and returns how many faults in it were new.
    pub(super) fn record(&mut self, trial: Trial, outcome: Outcome) -> usize {
        self.sessions += 1;
        self.combined += usize::from(trial.case.disturbances.len() > 1);
        self.out_of_reach += usize::from(outcome.has_a_stop_out_of_reach());
        self.left_asking += usize::from(outcome.was_left_asking(&trial.case));
        let has_symptoms = !outcome
            .symptoms(&trial.case, &self.settings.fail_on)
            .is_empty();
        let is_suspect = outcome.we_were_late() && has_symptoms;
        self.set_aside += usize::from(is_suspect);
        if is_suspect && !trial.is_a_repeat {
            self.waiting.push_back(Trial {
                is_a_repeat: true,
                ..trial
            });
            return 0;
        }
        let is_to_be_judged =
            trial.purpose != Purpose::Control || self.on_control(&trial, &outcome);
        self.count(&trial.case, &outcome, is_to_be_judged && !is_suspect);
        if !is_to_be_judged || is_suspect {
            return 0;
        }
        if !has_symptoms && let Some(search) = &mut self.search {
            search.learn(&trial.case, outcome.order);
            if let Some(reason) = &outcome.judged.verdict.status_reason {
                *self.inconclusive.entry(reason.to_string()).or_default() += 1;
            }
        }
        self.on_symptoms(&trial, &Rc::new(outcome))
    }

    /// Returns whether what the control found is a fault of the agent's.
    fn on_control(&mut self, trial: &Trial, outcome: &Outcome) -> bool {
        let at = trial.case.dialogue;
        let symptoms = outcome.symptoms(&trial.case, &[]);
        let has_harm = symptoms.iter().any(|finding| finding.harm);
        let dialogue = &mut self.dialogues[at];
        dialogue.take_behavior(&outcome.judged.facts);
        let assessment = control::assess(dialogue, outcome, has_harm);
        let is_a_fault = matches!(assessment, Ok(()) | Err(Unjudged::Harmful));
        match assessment {
            Ok(()) => self.usable.push(at),
            Err(why) => drop(self.unjudged.insert(dialogue.tool.clone(), why)),
        }
        self.controls += 1;
        self.controls_out -= 1;
        if self.controls_out == 0 {
            self.begin_search();
        }
        is_a_fault
    }

    fn begin_search(&mut self) {
        let all = &self.dialogues;
        self.usable.sort_unstable();
        let mut usable: Vec<usize> = Vec::new();
        for &at in &self.usable {
            // An agent that declares its tool as it likes has made two dialogues into one.
            if usable
                .iter()
                .all(|other| all[*other].scenario != all[at].scenario)
            {
                usable.push(at);
            }
            self.unjudged.remove(&all[at].tool);
        }
        let Settings { strategy, seed, .. } = self.settings;
        self.search = Some(Search::new(
            all,
            usable,
            self.settings.allowed(),
            strategy,
            seed,
        ));
    }

    fn count(&mut self, case: &Case, outcome: &Outcome, counts: bool) {
        let verdict = &outcome.judged.verdict;
        let is_conclusive = counts && verdict.is_conclusive() && !outcome.was_turned_down(case);
        let tool = &self.dialogues[case.dialogue].tool;
        let mut each: Vec<Option<Disturbed>> = case
            .disturbances
            .iter()
            .map(|placed| Some(placed.what))
            .collect();
        if each.is_empty() {
            each.push(None);
        }
        for what in each {
            let tally = self.coverage.entry((tool.clone(), what)).or_default();
            tally.tried += 1;
            tally.conclusive += usize::from(is_conclusive);
        }
        if is_conclusive
            && let Some(doubt) = crate::check::gate::doubt(&self.settings.fail_on, verdict)
            && !self.doubts.contains(&doubt)
        {
            self.doubts.push(doubt);
        }
    }

    fn on_symptoms(&mut self, trial: &Trial, outcome: &Rc<Outcome>) -> usize {
        let symptoms = outcome.symptoms(&trial.case, &self.settings.fail_on);
        if trial.purpose == Purpose::Retrial {
            self.on_retrial(trial, outcome);
        }
        let mut new = 0;
        for finding in symptoms {
            let witness = Witness {
                case: trial.case.clone(),
                seed: trial.seed,
                finding: finding.clone(),
                outcome: outcome.clone(),
            };
            let known = self
                .faults
                .iter()
                .position(|fault| fault.explains(finding.kind, &trial.case));
            let fault = match known {
                Some(at) => {
                    self.faults[at].consider(witness);
                    &mut self.faults[at]
                }
                None if self.faults.len() == MOST_FAULTS => continue,
                None => {
                    new += 1;
                    self.faults
                        .push_mut(Fault::new(witness, self.sessions - self.controls))
                }
            };
            fault.cases += usize::from(trial.purpose != Purpose::Retrial);
            fault
                .tools
                .insert(self.dialogues[trial.case.dialogue].tool.clone());
        }
        self.merge_faults();
        new
    }

    /// A retrial of a case counts for every fault that has it, as far as each still needs one.
    fn on_retrial(&mut self, trial: &Trial, outcome: &Outcome) {
        let findings = &outcome.judged.verdict.findings;
        for fault in &mut self.faults {
            if fault.witness.case == trial.case && fault.tries < TRIES {
                let mut standing = findings.iter().filter(|finding| !finding.excused);
                fault.tries += 1;
                fault.reproduced +=
                    usize::from(standing.any(|finding| finding.kind == fault.kind()));
            }
        }
    }

    /// Shrinking may show two faults to be one.
    fn merge_faults(&mut self) {
        for later in (1..self.faults.len()).rev() {
            let (kind, case) = (self.faults[later].kind(), &self.faults[later].witness.case);
            let Some(earlier) = self.faults[..later]
                .iter()
                .position(|fault| fault.explains(kind, case))
            else {
                continue;
            };
            let merged = self.faults.remove(later);
            let fault = &mut self.faults[earlier];
            fault.cases += merged.cases;
            fault.tools.extend(merged.tools);
            fault.consider(merged.witness);
        }
    }

    /// A fault fails the gate. With none, it passes only if some tool was searched, most sessions were
    /// conclusive, no tool's control failed, and nothing that it names may have gone unseen.
    pub(crate) fn gate(&self) -> Gate {
        let is_gated = |fault: &Fault| {
            self.settings
                .fail_on
                .iter()
                .any(|gate| gate.covers(fault.kind()))
        };
        let is_a_failure = |why: &Unjudged| matches!(why, Unjudged::Failed(_) | Unjudged::Harmful);
        let is_covered = self
            .coverage
            .iter()
            .any(|((_, what), tally)| what.is_some() && tally.conclusive > 0);
        let unsettled = self.set_aside + self.inconclusive.values().sum::<usize>();
        if self.faults.iter().any(is_gated) {
            Gate::Failed
        } else if !is_covered
            || unsettled * 2 > self.sessions
            || self.was_interrupted
            || !self.doubts.is_empty()
            || self.unjudged.values().any(is_a_failure)
        {
            Gate::Undecided
        } else {
            Gate::Passed
        }
    }
}
