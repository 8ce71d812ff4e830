//! `--records`: reads what the user's backend has stored, and tells each session of its changes.
//!
//! One thread runs the command for all sessions, while there are any.

mod command;
mod listing;
mod sessions;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use crate::clock::{Clock, ClockKind};
use crate::conversation::Call;
use crate::timeline::Event;
use command::Trouble;
use listing::Listing;
use sessions::{SessionId, Sessions};

const EVERY: Duration = Duration::from_millis(100);
/// A database may be locked for a moment. A command that fails for longer is in trouble.
const FAILS_FOR: Duration = Duration::from_secs(2);
/// A session with more changes than this has trouble anyway.
const MOST_WAITING: usize = 256;

pub(crate) struct Records {
    sessions: Arc<Mutex<Sessions>>,
    /// All that happened before then has been told, or the trouble that hides it.
    told_until: watch::Receiver<Instant>,
}

/// The records, for one session.
pub(crate) struct Following {
    id: SessionId,
    sessions: Arc<Mutex<Sessions>>,
    told_until: watch::Receiver<Instant>,
    changes: mpsc::Receiver<Event>,
}

fn lock(sessions: &Mutex<Sessions>) -> MutexGuard<'_, Sessions> {
    sessions.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Records {
    pub(crate) fn new(command: String) -> std::io::Result<Self> {
        let sessions = Arc::default();
        let (tell, told_until) = watch::channel(Instant::now());
        let reader = Reader {
            command,
            sessions: Arc::downgrade(&sessions),
            tell,
            failing_since: None,
        };
        let runtime = ClockKind::Real.runtime()?;
        std::thread::spawn(move || runtime.block_on(reader.run()));
        Ok(Self {
            sessions,
            told_until,
        })
    }

    /// Returns once the old records are known.
    pub(crate) async fn follow(&self, clock: Clock) -> Following {
        let (sender, changes) = mpsc::channel(MOST_WAITING);
        let mut following = Following {
            id: lock(&self.sessions).join(clock, sender),
            sessions: self.sessions.clone(),
            told_until: self.told_until.clone(),
            changes,
        };
        following.catch_up().await;
        following
    }
}

impl Following {
    pub(crate) fn add_call(&self, call: &Call) {
        lock(&self.sessions).add_call(self.id, call);
    }

    /// Safe to cancel.
    pub(crate) async fn next(&mut self) -> Event {
        match self.changes.recv().await {
            Some(change) => change,
            None => std::future::pending().await,
        }
    }

    /// Reads once more, and returns the events that are left.
    pub(crate) async fn finish(mut self) -> Vec<Event> {
        self.catch_up().await;
        let trouble = lock(&self.sessions).trouble(self.id);
        let mut events = Vec::from_iter(std::iter::from_fn(|| self.changes.try_recv().ok()));
        events.push(Event::RecordsRead { trouble });
        events
    }

    async fn catch_up(&mut self) {
        let now = Instant::now();
        let _ = self.told_until.wait_for(|until| *until >= now).await;
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        lock(&self.sessions).leave(self.id);
    }
}

struct Reader {
    command: String,
    sessions: Weak<Mutex<Sessions>>,
    tell: watch::Sender<Instant>,
    failing_since: Option<Instant>,
}

impl Reader {
    async fn run(mut self) {
        while let Some(sessions) = self.sessions.upgrade() {
            let began = Instant::now();
            if lock(&sessions).needs_a_read() {
                self.read_for(&sessions, began).await;
            }
            drop(sessions);
            tokio::time::sleep_until(began + EVERY).await;
        }
    }

    async fn read_for(&mut self, sessions: &Mutex<Sessions>, began: Instant) {
        let mut read = self.read().await;
        // A file that is being written anew is short for a moment.
        if read
            .as_ref()
            .is_ok_and(|listing| lock(sessions).is_shorter(listing))
        {
            read = self.read().await;
        }
        match read {
            Ok(listing) => {
                self.failing_since = None;
                lock(sessions).take_in(listing, began);
            }
            Err(_) if self.failing_since.get_or_insert(began).elapsed() < FAILS_FOR => return,
            Err(trouble) => lock(sessions).fail(&trouble.to_string()),
        }
        self.tell.send_replace(began);
    }

    async fn read(&self) -> Result<Listing, Trouble> {
        Ok(Listing::of(&command::run(&self.command).await?))
    }
}
