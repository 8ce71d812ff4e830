//! When each of a scenario's disturbances is due: its delay after its anchor.

use std::time::Duration;

use crate::scenario::disturbance::{Disturbance, Kind};
use crate::scenario::{Anchor, Scenario};

struct Cue {
    disturbance: Disturbance,
    /// The step, from 0, that must have begun before an anchor counts.
    waits_for: Option<usize>,
    due: Option<Duration>,
}

/// Those that have yet to strike.
pub(crate) struct Cues(Vec<Cue>);

impl Cues {
    pub(crate) fn new(scenario: &Scenario) -> Self {
        let first_request = scenario.user.iter().position(|step| !step.wants.is_empty());
        let cue = |&disturbance: &Disturbance| {
            let step = disturbance.step.map(|number| number - 1).or(first_request);
            Cue {
                disturbance,
                waits_for: (disturbance.after != Anchor::Start).then_some(step.unwrap_or(0)),
                due: None,
            }
        };
        Self(scenario.disturbance.iter().map(cue).collect())
    }

    pub(crate) fn step_began(&mut self, number: usize) {
        for cue in &mut self.0 {
            cue.waits_for.take_if(|step| *step <= number);
        }
    }

    pub(crate) fn reach(&mut self, anchor: Anchor, now: Duration) {
        for cue in self.0.iter_mut().filter(|cue| cue.awaits(anchor)) {
            cue.due = Some(now + cue.disturbance.delay.duration());
        }
    }

    pub(crate) fn await_anchor(&self, anchor: Anchor) -> bool {
        self.0.iter().any(|cue| cue.awaits(anchor))
    }

    pub(crate) fn due(&self) -> Option<Duration> {
        self.0.iter().filter_map(|cue| cue.due).min()
    }

    /// Removes and returns the first that is due by `now`.
    pub(crate) fn take(&mut self, now: Duration) -> Option<Kind> {
        let is_due = |cue: &Cue| cue.due.is_some_and(|due| due <= now);
        let at = self.0.iter().position(is_due)?;
        Some(self.0.remove(at).disturbance.kind)
    }
}

impl Cue {
    fn awaits(&self, anchor: Anchor) -> bool {
        self.waits_for.is_none() && self.due.is_none() && self.disturbance.after == anchor
    }
}
