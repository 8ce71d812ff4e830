//! An audit under way: it hands out trials and takes in their outcomes. No I/O and no clock.
//!
//! The controls come first, those of the lookups ahead of the rest, and then the floor.
//! Then what was found is shrunk and tried again, and the
//! search has the time that is left.

mod controls;
mod gaps;
mod shared;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::rc::Rc;

use super::Settings;
use super::case::Case;
use super::company::Company;
use super::control::Unjudged;
use super::controls::Controls;
use super::dialogue::Dialogue;
use super::fault::{Fault, Faults, Witness};
use super::floor::Floor;
use super::log::Log;
use super::outcome::Outcome;
use super::played::Portable;
use super::requests::{Marks, Numbers, Requests};
use super::search::{Search, Strategy};
use super::seems::Seems;
use super::trial::{Purpose, Trial};
use crate::agent::host::Tenure;
use crate::chance;
use crate::check::Known;
use crate::check::facts::Reach;
use crate::finding::Kind as Finding;
use crate::report::gate::Gate;
use crate::scenario::Scenario;
use crate::scenario::disturbance::Kind;

const MOST_REASONS: usize = 256;
const RAN_LATE: &str = "this machine ran late. Lower -j, or free the machine";

/// What the pool has room for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Room {
    Any,
    OnlyShared,
}

/// What there is still time for. What has been found is always tried again.
#[derive(Clone, Copy)]
pub(super) struct TimeFor {
    pub(super) floor: bool,
    pub(super) search: bool,
    pub(super) shrinking: bool,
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
    pub(super) controls: Controls,
    requests: Requests,
    pub(super) unjudged: BTreeMap<String, Unjudged>,
    floor: Floor,
    search: Option<Search>,
    /// Those of the earlier audit's cases that have yet to be played.
    replays: VecDeque<Case>,
    pub(super) log: Log,
    tried: HashSet<Case>,
    begun: usize,
    pub(super) sessions: usize,
    /// Sessions with more than one disturbance.
    pub(super) combined: usize,
    /// How many sessions settled nothing, by the reason.
    pub(super) unsettled: BTreeMap<String, usize>,
    pub(super) faults: Faults,
    pub(super) company: Company,
    /// By tool and disturbance. The control has none.
    pub(super) coverage: BTreeMap<(String, Option<Kind>), Tally>,
    pub(super) gate: Gate,
    pub(super) reach: Reach,
    /// What each tool's control showed of how it commits.
    pub(super) known: BTreeMap<String, Known>,
    pub(super) was_interrupted: bool,
}

impl Audit {
    pub(super) fn new(
        settings: Settings,
        dialogues: Vec<Dialogue>,
        unjudged: BTreeMap<String, Unjudged>,
    ) -> Self {
        let mut audit = Self {
            gate: Gate::new(settings.fail_on.clone()),
            company: Company::new(settings.tenure),
            settings,
            dialogues,
            waiting: VecDeque::new(),
            controls: Controls::default(),
            requests: Requests::default(),
            known: BTreeMap::new(),
            unjudged,
            floor: Floor::default(),
            search: None,
            replays: VecDeque::new(),
            log: Log::default(),
            tried: HashSet::new(),
            begun: 0,
            sessions: 0,
            combined: 0,
            unsettled: BTreeMap::new(),
            faults: Faults::default(),
            coverage: BTreeMap::new(),
            reach: Reach::default(),
            was_interrupted: false,
        };
        let first = audit
            .controls
            .add(0..audit.dialogues.len(), &audit.dialogues);
        audit.add_controls(first);
        audit
    }

    fn add_controls(&mut self, dialogues: Vec<usize>) {
        for at in dialogues {
            let control = self.trial(Case::control(at), Purpose::Control);
            self.waiting.push_back(control);
        }
    }

    fn trial(&mut self, case: Case, purpose: Purpose) -> Trial {
        self.tried.insert(case.clone());
        self.begun += 1;
        // Trying such a fault again would take every other call with it.
        let may_end_the_process = matches!(purpose, Purpose::Shrink | Purpose::Retrial)
            && self.faults.0.iter().any(|fault| {
                fault.exception.is_some()
                    && fault.kind() == Finding::AgentDown
                    && case.is_within(&fault.witness.case)
            });
        Trial {
            tenure: if may_end_the_process {
                Tenure::Own
            } else {
                self.company.tenure
            },
            suspected: Vec::new(),
            variants: self.requests.numbers_for(&case),
            number: self.begun,
            case,
            purpose,
            seed: chance::nth_seed(self.settings.seed, self.begun as u64),
            is_a_repeat: false,
        }
    }

    /// With requests that no session has made, so that the backend takes them. Each `nth` has others.
    pub(super) fn fresh_scenario(&self, case: &Case, nth: usize) -> Scenario {
        self.scenario(case, &self.requests.unused(nth))
    }

    pub(super) fn scenario_of(&self, trial: &Trial) -> Scenario {
        self.scenario(&trial.case, &trial.variants)
    }

    /// It expects what the gate asks, so that its timeline fails a report as it fails the audit.
    fn scenario(&self, case: &Case, variants: &Numbers) -> Scenario {
        let dialogue = &self.dialogues[case.dialogue];
        let own = dialogue.is_made_up().then(|| {
            let mut own = dialogue.clone();
            own.use_variants(variants);
            own
        });
        let has_as_many = |own: &&Dialogue| own.others.len() >= dialogue.others.len();
        let mut scenario = case.scenario(own.as_ref().filter(has_as_many).unwrap_or(dialogue));
        scenario.expect.get_or_insert_default().absent = self.settings.fail_on.clone();
        scenario
    }

    pub(super) fn left_of_plan(&self) -> usize {
        self.search.as_ref().map_or(0, Search::left_of_plan)
    }

    /// What to play next. With nothing, more may come once the trials that are out are back.
    pub(super) fn next(&mut self, time_for: TimeFor, room: Room) -> Option<Trial> {
        if room == Room::OnlyShared && self.company.tenure == Tenure::Own {
            return None;
        }
        let mut trial = self.choose(time_for, room)?;
        if self.company.tenure == Tenure::Own {
            trial.tenure = Tenure::Own;
        }
        if room == Room::OnlyShared && trial.tenure == Tenure::Own {
            self.waiting.push_back(trial);
            return self.next(time_for, room);
        }
        let dialogue = &self.dialogues[trial.case.dialogue];
        if self.settings.reads_records && dialogue.seems != Seems::Lookup {
            let marks = Marks::of(&self.scenario_of(&trial), dialogue);
            if !self.requests.admit(trial.number, marks) {
                self.waiting.push_front(trial);
                return None;
            }
        }
        Some(trial)
    }

    fn choose(&mut self, time_for: TimeFor, room: Room) -> Option<Trial> {
        self.waiting.retain(|trial| {
            time_for.search || trial.purpose != Purpose::Search || !trial.suspected.is_empty()
        });
        let fits = |trial: &Trial| room == Room::Any || trial.tenure == Tenure::Shared;
        if let Some(at) = self.waiting.iter().position(fits) {
            return self.waiting.remove(at);
        }
        let has_room = self.settings.sessions.is_none_or(|most| self.begun < most);
        if time_for.floor
            && has_room
            && self.settings.strategy == Strategy::Guided
            && let Some((need, case)) = self.floor.next()
        {
            return Some(self.trial(case, Purpose::Floor(need)));
        }
        if time_for.shrinking
            && let Some(simpler) = self.faults.simpler_case(&self.dialogues, &self.tried)
        {
            return Some(self.trial(simpler, Purpose::Shrink));
        }
        if let Some((case, seed)) = self.faults.next_retrial() {
            let trial = self.trial(case, Purpose::Retrial);
            let seed = seed.unwrap_or(trial.seed);
            return Some(Trial { seed, ..trial });
        }
        if self.settings.against.is_some() {
            self.replays.retain(|case| !self.tried.contains(case));
            let case = self.replays.pop_front_if(|_| time_for.search && has_room)?;
            return Some(self.trial(case, Purpose::Replay));
        }
        let search = self
            .search
            .as_mut()
            .filter(|_| time_for.search && has_room)?;
        let case = search.next(&self.dialogues, &self.tried)?;
        Some(self.trial(case, Purpose::Search))
    }

    /// Takes in a trial's outcome.
    pub(super) fn record(&mut self, trial: Trial, outcome: Outcome) {
        self.sessions += 1;
        self.requests.is_back(trial.number);
        self.reach.add(&outcome.judged.facts.reach);
        self.combined += usize::from(trial.case.disturbances.len() > 1);
        let mut back = vec![(trial, outcome)];
        while let Some((trial, outcome)) = back.pop() {
            if !trial.suspected.is_empty() {
                back.extend(self.company.checked(&trial));
                self.on_check(&trial, &outcome);
            }
            if trial.tenure == Tenure::Shared && outcome.judged.facts.had_company {
                self.on_shared(trial, outcome);
            } else {
                self.accept(trial, outcome);
            }
        }
    }

    fn accept(&mut self, trial: Trial, outcome: Outcome) {
        let has_faults = !outcome
            .causes(&trial.case, &self.settings.fail_on)
            .is_empty();
        if has_faults && outcome.we_were_late() {
            return self.set_aside(trial, &outcome);
        }
        if trial.purpose == Purpose::Control && !self.on_control(&trial, &outcome) {
            return self.count(&trial.case, false);
        }
        let verdict = &outcome.judged.verdict;
        let tool = &self.dialogues[trial.case.dialogue].tool;
        self.gate
            .add(verdict, &format!("{tool}, {}", trial.case.circumstances()));
        self.settle(&trial, verdict.why_no_evidence(), has_faults);
        if !has_faults && let Some(search) = &mut self.search {
            search.learn(&trial.case, outcome.order);
        }
        self.keep_faults(&trial, &Rc::new(outcome));
        let needs_another = |fault: &Fault| {
            fault
                .witness
                .case
                .disturbances
                .iter()
                .map(|it| it.what)
                .eq([Kind::SecondCaller])
        };
        if self.company.tenure == Tenure::Shared && self.faults.0.iter().any(needs_another) {
            self.stop_sharing();
        }
    }

    /// What a session showed while we ourselves were late proves nothing, so it is played once more.
    fn set_aside(&mut self, trial: Trial, outcome: &Outcome) {
        if !trial.is_a_repeat {
            *self.unsettled.entry(RAN_LATE.into()).or_default() += 1;
            let variants = self.requests.numbers_for(&trial.case);
            return self.waiting.push_back(Trial {
                is_a_repeat: true,
                suspected: Vec::new(),
                variants,
                ..trial
            });
        }
        if trial.purpose == Purpose::Control {
            self.on_control(&trial, outcome);
        }
        self.settle(&trial, Some(RAN_LATE.into()), false);
    }

    fn settle(&mut self, trial: &Trial, shortfall: Option<String>, has_faults: bool) {
        self.count(&trial.case, shortfall.is_none());
        if let Some(why) = shortfall.as_deref().filter(|_| !has_faults) {
            let why = why.lines().next().unwrap_or_default().to_owned();
            if self.unsettled.len() < MOST_REASONS || self.unsettled.contains_key(&why) {
                *self.unsettled.entry(why).or_default() += 1;
            }
        }
        if let Purpose::Floor(need) = trial.purpose {
            self.floor.record(need, shortfall, has_faults);
        }
    }

    fn count(&mut self, case: &Case, is_conclusive: bool) {
        let tool = &self.dialogues[case.dialogue].tool;
        let kinds = case.disturbances.iter().map(|placed| Some(placed.what));
        for kind in kinds.chain(case.disturbances.is_empty().then_some(None)) {
            let tally = self.coverage.entry((tool.clone(), kind)).or_default();
            tally.tried += 1;
            tally.conclusive += usize::from(is_conclusive);
        }
    }

    fn keep_faults(&mut self, trial: &Trial, outcome: &Rc<Outcome>) {
        let is_a_retrial = trial.purpose == Purpose::Retrial;
        if is_a_retrial {
            self.faults.on_retrial(&trial.case, outcome);
        }
        let portable = Portable::of(&trial.case, &self.dialogues);
        let mut is_a_faults = false;
        for finding in outcome.causes(&trial.case, &self.settings.fail_on) {
            let witness = Witness {
                tool: portable.tool.clone(),
                state: self.state_of(finding.kind, &trial.case),
                case: trial.case.clone(),
                seed: trial.seed,
                finding: finding.clone(),
                outcome: outcome.clone(),
            };
            if let Some(fault) = self.faults.add(witness, self.sessions - self.controls.back) {
                fault.cases += usize::from(!is_a_retrial);
                is_a_faults |= fault.witness.case == trial.case;
            }
        }
        if is_a_faults || self.log.has_room() || self.settings.against.is_some() {
            let shown = outcome.held_against(&trial.case, &self.settings.fail_on);
            let is_conclusive = outcome.judged.verdict.why_no_evidence().is_none();
            self.log.add(
                portable,
                shown.iter().map(|finding| finding.kind),
                is_conclusive,
            );
        }
        self.faults.merge();
    }
}
