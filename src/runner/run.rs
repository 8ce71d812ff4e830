//! A run: a plan, fed to the pool.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use tokio::sync::watch;

use super::folder::Folder;
use super::plan::{Plan, Slot};
use super::pool::{Feed, Pace, Pool};
use super::rig::{Keep, Order, Played, Progress, Rig};
use crate::agent::host::Tenure;
use crate::clock::ClockKind;
use crate::session::Extent;
use crate::timeline::start::Target;

/// Between two sessions that run one at a time on a real service, as the study had it.
const GAP: Duration = Duration::from_secs(2);
/// Long enough for a quota that is counted by the minute.
pub(crate) const QUOTA_WAIT: Duration = Duration::from_secs(60);

/// Everything that was decided before the first session.
pub(crate) struct Run {
    pub(crate) plan: Plan,
    pub(crate) rig: Rig,
    pub(crate) parallel: usize,
    /// The flags that a replay needs besides the plan's.
    pub(crate) replay_flags: Vec<String>,
    /// Report each event, and not only each session's end.
    pub(crate) show_steps: bool,
}

impl Run {
    /// Plays every session that `folder` does not hold finished.
    pub(crate) fn execute(
        self,
        folder: &Folder,
        progress: SyncSender<Progress>,
        interrupt: watch::Receiver<bool>,
    ) -> io::Result<()> {
        let pace = Pace::Steady {
            at_once: self.parallel,
            gap: self.gap(),
        };
        let mut feed = Planned {
            slots: self.plan.slots(),
            plan: &self.plan,
            folder,
            // Only the virtual clock gives the same events again.
            replay_flags: (self.rig.clock == ClockKind::Virtual).then_some(&self.replay_flags),
            progress: progress.clone(),
        };
        let mut pool = Pool::new(self.rig, pace, folder.path.clone(), interrupt);
        (pool.progress, pool.show_steps) = (Some(progress), self.show_steps);
        Arc::new(pool).play(&mut feed)
    }

    /// The pause between one session and the next.
    pub(crate) fn gap(&self) -> Duration {
        if self.parallel == 1 && self.rig.destination.target() != Target::Emulator {
            GAP
        } else {
            Duration::ZERO
        }
    }
}

struct Planned<'a> {
    plan: &'a Plan,
    slots: Box<dyn Iterator<Item = Slot> + Send>,
    folder: &'a Folder,
    replay_flags: Option<&'a [String]>,
    progress: SyncSender<Progress>,
}

impl Feed for Planned<'_> {
    type Ticket = String;
    type Outcome = Progress;

    fn next(&mut self) -> Option<(String, Order)> {
        let plan = self.plan;
        let mut named = self.slots.by_ref().map(|slot| (slot, plan.name(slot)));
        let (slot, name) = named.find(|(_, name)| !self.folder.finished.contains(name))?;
        let order = Order {
            scenario: plan.scenario(slot.cell),
            name: name.clone(),
            run: slot.run,
            seed: plan.seed_of(slot),
            replay: self.replay_flags.map(|flags| plan.replay(slot, flags)),
            extent: Extent::Whole,
            keep: Keep::OnDisk,
            tenure: Tenure::Own,
        };
        Some((name, order))
    }

    fn digest(session: String, Played { failure, .. }: Played) -> Progress {
        Progress::Done { session, failure }
    }

    fn take(&mut self, done: Progress) {
        let _ = self.progress.send(done);
    }
}
