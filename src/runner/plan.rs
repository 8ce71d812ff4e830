//! Which sessions a run holds, in what order, and with which seeds.

use crate::chance::{self, Chance, Stream};
use crate::scenario::setting::{Knob, Setting};
use crate::scenario::source::Source;
use crate::scenario::sweep::{Axis, MOST_SESSIONS};
use crate::scenario::{self, Scenario};

/// One session: a cell is a scenario with one value of each axis, and runs count from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Slot {
    pub(crate) cell: u64,
    pub(crate) run: u64,
}

struct Base {
    /// As it was named on the command line.
    given: String,
    scenario: Scenario,
    source: Source,
}

pub(crate) struct Plan {
    bases: Vec<Base>,
    settings: Vec<Setting>,
    axes: Vec<Axis>,
    pub(crate) runs: u64,
    pub(crate) seed: u64,
}

impl Plan {
    /// Loads the scenarios, and refuses a plan of which any session could not run.
    pub(crate) fn new(
        names: &[String],
        settings: Vec<Setting>,
        axes: Vec<Axis>,
        runs: u64,
        seed: u64,
        notices: &mut Vec<String>,
    ) -> Result<Self, String> {
        let sessions = axes
            .iter()
            .map(Axis::len)
            .chain([names.len() as u64, runs])
            .try_fold(1u64, u64::checked_mul);
        if sessions.is_none_or(|sessions| sessions > MOST_SESSIONS) {
            return Err("that is more than a million sessions; lower --n, or vary less".into());
        }
        for (at, axis) in axes.iter().enumerate() {
            let earlier = settings
                .iter()
                .map(|setting| setting.knob)
                .chain(axes[..at].iter().map(Axis::knob));
            if earlier.into_iter().any(|knob| knob == axis.knob()) {
                return Err(format!(
                    "`{}` is given twice; set it or vary it, once",
                    axis.knob()
                ));
            }
        }
        let mut bases: Vec<Base> = Vec::new();
        for given in names {
            let (scenario, source) = scenario::load(given, notices)?;
            if bases
                .iter()
                .any(|base| slug(&base.scenario.name).eq_ignore_ascii_case(&slug(&scenario.name)))
            {
                return Err(source.error(
                    "name",
                    "two scenarios of this run have this name, or names that give the same file name",
                ));
            }
            bases.push(Base {
                given: given.clone(),
                scenario,
                source,
            });
        }
        let plan = Self {
            bases,
            settings,
            axes,
            runs,
            seed,
        };
        plan.check(notices)?;
        Ok(plan)
    }

    fn check(&self, notices: &mut Vec<String>) -> Result<(), String> {
        let knobs: Vec<Knob> = self
            .settings
            .iter()
            .map(|setting| setting.knob)
            .chain(self.axes.iter().map(Axis::knob))
            .collect();
        let mut works = vec![false; knobs.len()];
        let mut idle = Vec::new();
        for base in &self.bases {
            let variants = self.variants(base);
            variants
                .iter()
                .try_for_each(|scenario| scenario.check_clips(&base.source))?;
            let waits = variants[0].user.iter().map(|step| step.delay);
            let longest = waits
                .chain(variants[0].tool.iter().map(|tool| tool.latency))
                .map(|span| span.0)
                .max();
            if let Some(seconds) = longest
                .map(|ms| ms / 1000)
                .filter(|seconds| *seconds >= 100)
            {
                notices.push(format!(
                    "scenario {} waits {seconds} s. A bare number is seconds; for milliseconds, write {seconds}ms",
                    base.scenario.name
                ));
            }
            for (knob, works) in knobs.iter().zip(&mut works) {
                match variants
                    .iter()
                    .map(|scenario| knob.is_idle_in(scenario))
                    .min()
                    .flatten()
                {
                    Some(why) => idle.push((
                        *knob,
                        format!(
                            "--{knob} does nothing in scenario {}: {why}",
                            base.scenario.name
                        ),
                    )),
                    None => *works = true,
                }
            }
        }
        for (knob, message) in idle {
            if !knobs
                .iter()
                .zip(&works)
                .any(|(known, works)| *known == knob && *works)
            {
                return Err(message);
            }
            notices.push(message);
        }
        Ok(())
    }

    /// `base` under each combination of the axes that decide what else can work.
    fn variants(&self, base: &Base) -> Vec<Scenario> {
        let decisive = self
            .axes
            .iter()
            .filter(|axis| matches!(axis.knob(), Knob::Input | Knob::StopWording | Knob::Noise));
        decisive.fold(vec![base.scenario.with(&self.settings)], |all, axis| {
            let values: Vec<Setting> = (0..axis.len()).filter_map(|at| axis.get(at).ok()).collect();
            all.iter()
                .flat_map(|scenario| values.iter().map(|value| scenario.with([value])))
                .collect()
        })
    }

    /// A scenario for every kind of cell, for checks that go beyond the plan.
    pub(crate) fn samples(&self) -> Vec<Scenario> {
        self.bases
            .iter()
            .flat_map(|base| self.variants(base))
            .collect()
    }

    pub(crate) fn sets(&self, knob: Knob) -> bool {
        self.settings.iter().any(|setting| setting.knob == knob)
            || self.axes.iter().any(|axis| axis.knob() == knob)
    }

    fn cells_per_scenario(&self) -> u64 {
        self.axes.iter().map(Axis::len).product()
    }

    pub(crate) fn cells(&self) -> u64 {
        self.bases.len() as u64 * self.cells_per_scenario()
    }

    pub(crate) fn sessions(&self) -> u64 {
        self.cells() * self.runs
    }

    fn cell(&self, cell: u64) -> (&Base, Vec<Setting>) {
        let (mut rest, mut settings) = (cell, self.settings.clone());
        for axis in self.axes.iter().rev() {
            settings.insert(
                self.settings.len(),
                axis.get(rest % axis.len())
                    .expect("both ends of a range were checked"),
            );
            rest /= axis.len();
        }
        (&self.bases[rest as usize], settings)
    }

    pub(crate) fn scenario(&self, cell: u64) -> Scenario {
        let (base, settings) = self.cell(cell);
        base.scenario.with(&settings)
    }

    /// Round by round, so that drift in the service falls on every cell alike. A sweep's rounds
    /// are shuffled too, or drift within one would look like a trend.
    pub(crate) fn slots(&self) -> Box<dyn Iterator<Item = Slot> + Send> {
        let (cells, shuffled) = (self.cells(), !self.axes.is_empty());
        let mut chance = Chance::new(self.seed, Stream::Order);
        Box::new((1..=self.runs).flat_map(move |run| {
            let mut round: Vec<Slot> = (0..cells).map(|cell| Slot { cell, run }).collect();
            if shuffled {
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
        let each = self.cells_per_scenario();
        let scenario = slug(&self.bases[(slot.cell / each) as usize].scenario.name);
        match self.axes.is_empty() {
            true => format!("{scenario}-{}", slot.run),
            false => format!("{scenario}-cell{}-{}", slot.cell % each + 1, slot.run),
        }
    }

    /// The command that plays this one session again.
    pub(crate) fn replay(&self, slot: Slot, flags: &[String]) -> String {
        let (base, settings) = self.cell(slot.cell);
        let (scenario, seed) = (
            base.scenario.with(&settings),
            self.seed_of(slot).to_string(),
        );
        let quote = |word: &str| {
            shlex::try_quote(word).map_or_else(|_| word.to_owned(), |word| word.into_owned())
        };
        let own = settings
            .iter()
            .filter(|setting| setting.knob.is_idle_in(&scenario).is_none());
        let own = own.map(|setting| format!("--{}={}", setting.knob, quote(&setting.value)));
        let words = [
            "stoptest",
            "run",
            "--scenario",
            &base.given,
            "--clock",
            "virtual",
            "--n",
            "1",
            "--seed",
            &seed,
        ];
        words
            .into_iter()
            .chain(flags.iter().map(String::as_str))
            .map(quote)
            .chain(own)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// What a resumed run must have in common with the first.
    pub(crate) fn identity(&self) -> serde_json::Value {
        let axis = |axis: &Axis| match axis {
            Axis::List(settings) => settings
                .iter()
                .map(|setting| setting.value.clone())
                .collect::<Vec<_>>()
                .join("|"),
            Axis::Range {
                from, step, count, ..
            } => format!("{from}+{step}*{count}"),
        };
        let scenarios = self.bases.iter().map(|base| Scenario {
            expect: None,
            ..base.scenario.with(&self.settings)
        });
        serde_json::json!({
            "scenarios": scenarios.collect::<Vec<_>>(),
            "vary": self.axes.iter().map(|each| (each.knob().name(), axis(each))).collect::<Vec<_>>(),
            "n": self.runs,
            "seed": self.seed,
        })
    }
}

/// A name that is safe as a file's on any system.
fn slug(name: &str) -> String {
    name.chars()
        .take(48)
        .map(|c| {
            if c.is_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        })
        .collect()
}
