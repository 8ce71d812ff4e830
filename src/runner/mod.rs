//! Many sessions: their order, how many at once, and the folder that they go into.

pub(crate) mod folder;
pub(crate) mod plan;
mod play;
mod pool;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use tokio::sync::watch;

use crate::agent::external::Agent;
use crate::caller::line::Calling;
use crate::clock::ClockKind;
use crate::conversation::failure::Failure;
use crate::emulator::profile::Profiles;
use crate::provider::route::Route;
use crate::secret::Secrets;
use crate::timeline::Event;
use crate::timeline::start::Target;
use folder::Folder;
use plan::Plan;
pub(crate) use play::reach;
use pool::Pool;

/// Between two sessions that run one at a time on a real service, as the study had it.
const GAP: Duration = Duration::from_secs(2);
/// Long enough for a quota that is counted by the minute.
pub(crate) const QUOTA_WAIT: Duration = Duration::from_secs(60);

/// What the sessions talk to.
#[derive(Clone)]
pub(crate) enum Destination {
    Emulator(Arc<Profiles>),
    Network {
        target: Target,
        /// One for each provider of the plan.
        routes: Vec<Route>,
    },
}

impl Destination {
    pub(crate) fn target(&self) -> Target {
        match self {
            Self::Emulator(_) => Target::Emulator,
            Self::Network { target, .. } => *target,
        }
    }
}

/// What a run tells whoever shows it.
pub(crate) enum Progress {
    Event {
        session: String,
        at: Duration,
        event: Box<Event>,
    },
    /// The emulator met something that it cannot handle faithfully.
    EmulatorWarning(String),
    /// The session met a quota, and will be tried once more.
    Waiting { session: String, wait: Duration },
    Done {
        session: String,
        failure: Option<Failure>,
    },
}

/// Everything that was decided before the first session.
pub(crate) struct Run {
    pub(crate) plan: Plan,
    pub(crate) destination: Destination,
    pub(crate) clock: ClockKind,
    pub(crate) parallel: usize,
    pub(crate) agent: Option<Arc<Agent>>,
    pub(crate) calling: Option<Calling>,
    pub(crate) save_audio: bool,
    /// The flags that a replay needs besides the plan's.
    pub(crate) replay_flags: Vec<String>,
    /// Hidden from everything written, whether or not they are sent.
    pub(crate) secrets: Secrets,
    /// Before a session that met a quota is tried once more.
    pub(crate) quota_wait: Duration,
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
        Pool::new(self, folder, progress, interrupt).play_all()
    }

    /// The pause between one session and the next.
    pub(crate) fn gap(&self) -> Duration {
        if self.parallel == 1 && self.destination.target() != Target::Emulator {
            GAP
        } else {
            Duration::ZERO
        }
    }
}
