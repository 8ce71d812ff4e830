//! An audit under way: it hands out trials and takes in their outcomes. No I/O and no clock.
//!
//! The controls come first, those of the lookups ahead of the rest, and then the floor.
//! Then what was found is shrunk and tried again, and the
//! search has the time that is left.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::rc::Rc;

use super::Settings;
use super::arguments::{Lookup, OTHER_WEEKS};
use super::case::Case;
use super::control::{self, Unjudged};
use super::dialogue::Dialogue;
use super::fault::{Faults, Witness};
use super::floor::{Floor, NeedId};
use super::outcome::Outcome;
use super::requests::{Marks, Numbers, Requests};
use super::search::{Search, Strategy};
use super::seems::Seems;
use crate::chance;
use crate::check::Known;
use crate::check::facts::Reach;
use crate::report::gate::{self, Gate};
use crate::scenario::Scenario;
use crate::scenario::disturbance::Kind;

/// How often a control that is refused is tried with other arguments.
const OTHER_ARGUMENTS: usize = 2;
const RAN_LATE: &str = "this machine ran late. Lower -j, or free the machine";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    Control,
    Floor(NeedId),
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
    /// Its place among the audit's sessions, and the variants that it asks for.
    number: usize,
    variants: Numbers,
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
    controls_back: usize,
    /// The other controls wait for these, whose results may be their arguments.
    lookups_out: usize,
    after_lookups: Vec<usize>,
    requests: Requests,
    /// The dialogues whose control passed.
    usable: Vec<usize>,
    pub(super) unjudged: BTreeMap<String, Unjudged>,
    floor: Floor,
    search: Option<Search>,
    tried: HashSet<Case>,
    begun: usize,
    pub(super) sessions: usize,
    /// Sessions with more than one disturbance.
    pub(super) combined: usize,
    /// How many sessions settled nothing, by the reason.
    pub(super) unsettled: BTreeMap<String, usize>,
    pub(super) faults: Faults,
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
            settings,
            dialogues,
            waiting: VecDeque::new(),
            controls_back: 0,
            lookups_out: 0,
            after_lookups: Vec::new(),
            requests: Requests::default(),
            known: BTreeMap::new(),
            usable: Vec::new(),
            unjudged,
            floor: Floor::default(),
            search: None,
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
        let (lookups, others): (Vec<usize>, _) =
            (0..audit.dialogues.len()).partition(|at| audit.dialogues[*at].seems == Seems::Lookup);
        (audit.lookups_out, audit.after_lookups) = (lookups.len(), others.clone());
        audit.add_controls(if lookups.is_empty() { others } else { lookups });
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
        Trial {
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
    pub(super) fn next(&mut self, time_for: TimeFor) -> Option<Trial> {
        let trial = self.choose(time_for)?;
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

    fn choose(&mut self, time_for: TimeFor) -> Option<Trial> {
        self.waiting
            .retain(|trial| time_for.search || trial.purpose != Purpose::Search);
        if let Some(trial) = self.waiting.pop_front() {
            return Some(trial);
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
    }

    /// What a session showed while we ourselves were late proves nothing, so it is played once more.
    fn set_aside(&mut self, trial: Trial, outcome: &Outcome) {
        if !trial.is_a_repeat {
            *self.unsettled.entry(RAN_LATE.into()).or_default() += 1;
            let variants = self.requests.numbers_for(&trial.case);
            return self.waiting.push_back(Trial {
                is_a_repeat: true,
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
        if let Some(why) = shortfall.clone().filter(|_| !has_faults) {
            *self.unsettled.entry(why).or_default() += 1;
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

    /// Returns whether the tool is a write, as the control's scenario took it to be.
    fn on_control(&mut self, trial: &Trial, outcome: &Outcome) -> bool {
        let at = trial.case.dialogue;
        let has_harm = outcome
            .causes(&trial.case, &[])
            .iter()
            .any(|finding| finding.harm);
        let facts = &outcome.judged.facts;
        let dialogue = &mut self.dialogues[at];
        dialogue.use_variants(&trial.variants);
        dialogue.take_behavior(facts);
        let window_ms = self.settings.tolerances.objection_window_ms;
        let assessment = control::assess(dialogue, outcome, has_harm, window_ms);
        let is_a_write = matches!(assessment, Ok(()) | Err(Unjudged::Harmful));
        let (tool, was_a_lookup) = (dialogue.tool.clone(), dialogue.seems == Seems::Lookup);
        let may_try_others =
            dialogue.is_made_up() && dialogue.skipped < OTHER_ARGUMENTS * OTHER_WEEKS;
        match assessment {
            Ok(()) => {
                dialogue.seems = Seems::Other;
                self.usable.push(at);
            }
            Err(why)
                if why.may_be_for_its_arguments(self.settings.reads_records)
                    && may_try_others
                    && !was_a_lookup =>
            {
                dialogue.skipped += OTHER_WEEKS;
                self.unjudged.entry(tool).or_insert(why);
                let again = self.trial(Case::control(at), Purpose::Control);
                self.waiting.push_back(again);
                return false;
            }
            Err(why) => drop(self.unjudged.insert(tool.clone(), why)),
        }
        if let Some(known) = facts
            .known
            .iter()
            .find(|known| is_a_write && known.tool == tool)
        {
            self.known.insert(tool, known.clone());
        }
        if was_a_lookup {
            self.on_lookup(at, outcome);
        }
        self.controls_back += 1;
        if self.controls_back == self.dialogues.len() {
            self.begin_search();
        }
        is_a_write
    }

    fn on_lookup(&mut self, at: usize, outcome: &Outcome) {
        let (tool, args) = (
            self.dialogues[at].tool.clone(),
            self.dialogues[at].request().wants[0].clone(),
        );
        if let Some(result) = outcome
            .result_of(&tool)
            .cloned()
            .filter(|_| !self.usable.contains(&at))
        {
            let lookup = Lookup { tool, args, result };
            for &write in &self.after_lookups {
                self.dialogues[write].take_from(&lookup);
            }
        }
        self.lookups_out -= 1;
        if self.lookups_out == 0 {
            self.add_controls(self.after_lookups.clone());
        }
    }

    fn begin_search(&mut self) {
        let all = &self.dialogues;
        self.usable.sort_unstable();
        let mut usable: Vec<usize> = Vec::new();
        for &at in &self.usable {
            // An agent that declares its tool as it likes has made two dialogues into one.
            if usable.iter().all(|other| !all[*other].is_like(&all[at])) {
                usable.push(at);
            }
            self.unjudged.remove(&all[at].tool);
        }
        let Settings { strategy, seed, .. } = self.settings;
        let allowed = self.settings.allowed();
        self.floor = Floor::new(all, &usable, &allowed);
        let floor = self.floor.first_cases();
        self.search = Some(Search::new(all, usable, &floor, allowed, strategy, seed));
    }

    fn keep_faults(&mut self, trial: &Trial, outcome: &Rc<Outcome>) {
        let is_a_retrial = trial.purpose == Purpose::Retrial;
        if is_a_retrial {
            self.faults.on_retrial(&trial.case, outcome);
        }
        for finding in outcome.causes(&trial.case, &self.settings.fail_on) {
            let witness = Witness {
                case: trial.case.clone(),
                seed: trial.seed,
                finding: finding.clone(),
                outcome: outcome.clone(),
            };
            if let Some(fault) = self.faults.add(witness, self.sessions - self.controls_back) {
                fault.cases += usize::from(!is_a_retrial);
                fault
                    .tools
                    .insert(self.dialogues[trial.case.dialogue].tool.clone());
            }
        }
        self.faults.merge();
    }

    /// What the audit lacks for a pass, each with what would settle it.
    pub(super) fn gaps(&self) -> Vec<String> {
        let mut gaps = self.unjudged_tools(|why| *why != Unjudged::SeemsToRead);
        gaps.extend(self.floor.gaps());
        if self.was_interrupted {
            gaps.push("The rest of the audit, since it was interrupted.".into());
        } else if self.floor.is_empty() && gaps.is_empty() {
            gaps.push("No write was disturbed. Name one in --tool, or skip less.".into());
        }
        gaps
    }

    /// A line for each reason that `is_meant`, with its tools.
    pub(super) fn unjudged_tools(&self, is_meant: impl Fn(&Unjudged) -> bool) -> Vec<String> {
        let meant = self.unjudged.iter().filter(|(_, why)| is_meant(why));
        let line = |alike: Vec<(&String, &Unjudged)>| {
            let tools = Vec::from_iter(alike.iter().map(|(tool, _)| tool.as_str())).join(", ");
            format!("{tools}: {}.", alike[0].1.to_string().trim_end_matches('.'))
        };
        let by_reason = crate::report::group::split(meant, |(_, why)| why.to_string());
        by_reason.into_iter().map(line).collect()
    }

    pub(crate) fn outcome(&self) -> gate::Outcome {
        self.gate.outcome(self.gaps().is_empty())
    }
}
