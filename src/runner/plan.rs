//! Which sessions a run holds, in what order, and with which seeds.
//!
//! A cell is a scenario with one value of each axis. Cells are numbered, and not written out, so a
//! plan of a million sessions is as small as one of three.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::{Value, json};

use crate::audio::tts::{Tts, TtsError};
use crate::chance::{self, Chance, Stream};
use crate::scenario::setting::{Change, Idle, Setting};
use crate::scenario::source::{Mistake, Source};
use crate::scenario::sweep::Axis;
use crate::scenario::{self, Input, Lack, LoadError, Loaded, Notice, Scenario, Synthesized};

const MOST_SESSIONS: u64 = 1_000_000;
/// A wait of this many seconds was probably meant as milliseconds.
const LONG_WAIT_SECONDS: u64 = 100;
const LONGEST_SLUG: usize = 48;

#[derive(Debug, thiserror::Error)]
pub(crate) enum PlanError {
    #[error("that is more than a million sessions; lower --n, or vary less")]
    TooLarge,
    #[error("`{0}` is given twice; set it or vary it, once")]
    GivenTwice(&'static Setting),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Mistake(#[from] Mistake),
    #[error(transparent)]
    Idle(#[from] Idle),
    #[error(transparent)]
    Lack(#[from] Lack),
    #[error(transparent)]
    Tts(#[from] TtsError),
}

/// One session of the plan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Slot {
    pub(crate) cell: u64,
    /// Counts from 1.
    pub(crate) run: u64,
}

/// A scenario before any change.
struct Base {
    /// The name or path that selects it alone.
    given: String,
    scenario: Scenario,
    source: Source,
}

pub(crate) struct Plan {
    bases: Vec<Base>,
    /// Made in every cell.
    changes: Vec<Change>,
    axes: Vec<Axis>,
    synthesized: Synthesized,
    /// The cells that cannot be played.
    left_out: HashSet<u64>,
    pub(crate) runs: u64,
    pub(crate) seed: u64,
}

impl Plan {
    /// Loads the scenarios, and refuses a plan of which any session could not run.
    pub(crate) fn new(
        names: &[String],
        changes: Vec<Change>,
        axes: Vec<Axis>,
        runs: u64,
        seed: u64,
        notices: &mut Vec<Notice>,
    ) -> Result<Self, PlanError> {
        let mut plan = Self {
            bases: Vec::new(),
            changes,
            axes,
            synthesized: Synthesized::default(),
            left_out: HashSet::new(),
            runs,
            seed,
        };
        let names = scenario::select(names)?;
        plan.check_size(names.len())?;
        plan.check_given_once()?;
        for given in &names {
            plan.add_scenario(given, notices)?;
        }
        plan.check_scenarios(notices)?;
        Ok(plan)
    }

    fn check_size(&self, scenarios: usize) -> Result<(), PlanError> {
        let mut sessions = self.runs.saturating_mul(scenarios as u64);
        for axis in &self.axes {
            sessions = sessions.saturating_mul(axis.len());
        }
        if sessions > MOST_SESSIONS {
            return Err(PlanError::TooLarge);
        }
        Ok(())
    }

    fn check_given_once(&self) -> Result<(), PlanError> {
        let settings = self.settings();
        for (at, setting) in settings.iter().enumerate() {
            if settings[..at].contains(setting) {
                return Err(PlanError::GivenTwice(setting));
            }
        }
        Ok(())
    }

    fn add_scenario(&mut self, given: &str, notices: &mut Vec<Notice>) -> Result<(), PlanError> {
        let Loaded { scenario, source } = scenario::load(given, notices)?;
        let file_name = slug(&scenario.name);
        for base in &self.bases {
            if slug(&base.scenario.name).eq_ignore_ascii_case(&file_name) {
                let problem = "two scenarios of this run have this name, or names that give the same file name";
                return Err(source.mistake("name", problem).into());
            }
        }
        self.bases.push(Base {
            given: given.to_owned(),
            scenario,
            source,
        });
        Ok(())
    }

    /// Every setting must do something in at least one scenario.
    fn check_scenarios(&self, notices: &mut Vec<Notice>) -> Result<(), PlanError> {
        let mut working = Vec::new();
        let mut idle = Vec::new();
        for base in &self.bases {
            let variants = self.variants(base);
            notices.extend(long_wait(&variants[0]));
            for setting in self.settings() {
                match why_idle_in_all(setting, &variants) {
                    Some(why) => idle.push(Idle {
                        setting,
                        scenario: base.scenario.name.clone(),
                        why,
                    }),
                    None => working.push(setting),
                }
            }
        }
        for idle in idle {
            if !working.contains(&idle.setting) {
                return Err(idle.into());
            }
            notices.push(Notice::Idle(idle));
        }
        Ok(())
    }

    /// Leaves out the cells that `lacks` finds something wanting in, with a notice for each scenario.
    /// If that is all of them, the plan is refused.
    pub(crate) fn leave_out(
        &mut self,
        lacks: impl Fn(&Scenario) -> Option<Lack>,
        notices: &mut Vec<Notice>,
    ) -> Result<(), PlanError> {
        let mut all = Vec::new();
        for cell in 0..self.cells() {
            let Some(lack) = lacks(&self.scenario(cell)) else {
                continue;
            };
            self.left_out.insert(cell);
            if !all.contains(&lack) {
                all.push(lack);
            }
        }
        if self.sessions() == 0 {
            return Err(all.swap_remove(0).into());
        }
        notices.extend(all.into_iter().map(Notice::Skipped));
        Ok(())
    }

    /// Has `tts` say every spoken line that has no clip.
    pub(crate) fn synthesize(&mut self, tts: &Tts) -> Result<(), PlanError> {
        for scenario in self.samples() {
            if scenario.input == Input::Speech {
                self.synthesized.add(&scenario, tts)?;
            }
        }
        Ok(())
    }

    /// Points at the first line that is spoken and has no clip.
    pub(crate) fn check_clips(&self) -> Result<(), Mistake> {
        for base in &self.bases {
            for variant in self.variants(base) {
                variant.check_clips(&base.source)?;
            }
        }
        Ok(())
    }

    /// Refuses a `${…}` that our own apps' results would not hold.
    pub(crate) fn check_results(&self) -> Result<(), PlanError> {
        for base in &self.bases {
            for variant in self.variants(base) {
                variant.check_results(&base.source)?;
            }
        }
        Ok(())
    }

    /// `base` under each combination of the axes that decide what else can work.
    fn variants(&self, base: &Base) -> Vec<Scenario> {
        let mut variants = vec![base.scenario.with(&self.changes)];
        for axis in self.axes.iter().filter(|axis| axis.setting.affects_checks) {
            for variant in std::mem::take(&mut variants) {
                for at in 0..axis.len() {
                    variants.push(variant.with([&axis.get(at)]));
                }
            }
        }
        variants
    }

    /// A scenario for every kind of cell, for checks that go beyond the plan.
    pub(crate) fn samples(&self) -> Vec<Scenario> {
        self.bases
            .iter()
            .flat_map(|base| self.variants(base))
            .collect()
    }

    /// The settings that are set, then those that are varied.
    pub(crate) fn settings(&self) -> Vec<&'static Setting> {
        let set = self.changes.iter().map(|change| change.setting);
        let varied = self.axes.iter().map(|axis| axis.setting);
        set.chain(varied).collect()
    }

    fn cells_per_scenario(&self) -> u64 {
        self.axes.iter().map(Axis::len).product()
    }

    pub(crate) fn cells(&self) -> u64 {
        self.bases.len() as u64 * self.cells_per_scenario()
    }

    pub(crate) fn sessions(&self) -> u64 {
        (self.cells() - self.left_out.len() as u64) * self.runs
    }

    fn base_of(&self, cell: u64) -> &Base {
        &self.bases[(cell / self.cells_per_scenario()) as usize]
    }

    /// A cell's number has a digit for each axis, and the last axis turns fastest.
    fn changes_of(&self, cell: u64) -> Vec<Change> {
        let mut changes = self.changes.clone();
        let mut cells_per_value = self.cells_per_scenario();
        for axis in &self.axes {
            cells_per_value /= axis.len();
            changes.push(axis.get(cell / cells_per_value % axis.len()));
        }
        changes
    }

    pub(crate) fn scenario(&self, cell: u64) -> Scenario {
        let mut scenario = self.base_of(cell).scenario.with(&self.changes_of(cell));
        self.synthesized.give_to(&mut scenario);
        scenario
    }

    /// Round by round, so that drift in the service falls on every cell alike. A sweep's rounds
    /// are shuffled too, or drift within one would look like a trend.
    pub(crate) fn slots(&self) -> Box<dyn Iterator<Item = Slot> + Send> {
        let cells = self.cells();
        let is_sweep = !self.axes.is_empty();
        let left_out = self.left_out.clone();
        let mut chance = Chance::new(self.seed, Stream::Order);
        Box::new((1..=self.runs).flat_map(move |run| {
            let mut round: Vec<Slot> = (0..cells).map(|cell| Slot { cell, run }).collect();
            round.retain(|slot| !left_out.contains(&slot.cell));
            if is_sweep {
                chance.shuffle(&mut round);
            }
            round
        }))
    }

    pub(crate) fn seed_of(&self, slot: Slot) -> u64 {
        chance::nth_seed(self.seed, (slot.run - 1) * self.cells() + slot.cell)
    }

    /// The session's file, without its ending.
    pub(crate) fn name(&self, slot: Slot) -> String {
        let scenario = slug(&self.base_of(slot.cell).scenario.name);
        if self.axes.is_empty() {
            return format!("{scenario}-{}", slot.run);
        }
        let cell = slot.cell % self.cells_per_scenario() + 1;
        format!("{scenario}-cell{cell}-{}", slot.run)
    }

    /// The command that plays this one session again.
    pub(crate) fn replay(&self, slot: Slot, flags: &[String]) -> String {
        let base = self.base_of(slot.cell);
        let mut command = format!(
            "stoptest run --scenario {} --clock virtual --n 1 --seed {}",
            quote(&base.given),
            self.seed_of(slot)
        );
        for flag in flags {
            command += &format!(" {}", quote(flag));
        }
        let changes = self.changes_of(slot.cell);
        let scenario = base.scenario.with(&changes);
        for change in changes {
            // With no other scenario in the run, an idle setting would be refused.
            if change.setting.why_idle_in(&scenario).is_none() {
                command += &format!(" --{}={}", change.setting, quote(&change.value));
            }
        }
        command
    }

    /// What a resumed run must have in common with the first. Expectations may change in between.
    pub(crate) fn identity(&self) -> Value {
        let mut scenarios = Vec::new();
        for base in &self.bases {
            scenarios.push(Scenario {
                expect: None,
                ..base.scenario.with(&self.changes)
            });
        }
        let mut vary = Vec::new();
        for axis in &self.axes {
            vary.push(json!([axis.setting.name, axis.identity()]));
        }
        let mut identity =
            json!({ "scenarios": scenarios, "vary": vary, "n": self.runs, "seed": self.seed });
        if !self.left_out.is_empty() {
            identity["skipped_cells"] = self.left_out.len().into();
        }
        identity
    }
}

/// Whether the identity that this or an earlier release stored is the same as `today`'s.
pub(crate) fn is_same_identity(stored: &Value, today: &Value) -> bool {
    let mut stored = stored.clone();
    if let Some(Value::Array(scenarios)) = stored.get_mut("scenarios") {
        for scenario in scenarios {
            scenario::stored::complete_scenario(scenario);
        }
    }
    stored == *today
}

/// Why `setting` does nothing in any of `variants`, unless it works in one.
fn why_idle_in_all(setting: &Setting, variants: &[Scenario]) -> Option<&'static str> {
    let mut reasons = Vec::new();
    for variant in variants {
        reasons.push(setting.why_idle_in(variant)?);
    }
    reasons.into_iter().min()
}

fn long_wait(scenario: &Scenario) -> Option<Notice> {
    let delays = scenario.user.iter().map(|step| step.delay);
    let latencies = scenario.tool.iter().map(|tool| tool.latency);
    let seconds = delays.chain(latencies).max()?.duration().as_secs();
    if seconds < LONG_WAIT_SECONDS {
        return None;
    }
    Some(Notice::LongWait {
        scenario: scenario.name.clone(),
        seconds,
    })
}

/// One word for a shell.
fn quote(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or(word.into())
}

/// A name that is safe as a file's on any system.
fn slug(name: &str) -> String {
    let safe = |c: char| {
        if c.is_alphanumeric() || c == '-' {
            c
        } else {
            '_'
        }
    };
    name.chars().take(LONGEST_SLUG).map(safe).collect()
}
