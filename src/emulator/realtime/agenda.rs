//! What the emulated server has yet to do, apart from the model's own turn.

use std::time::Duration;

use crate::conversation::ServerMessage;
use crate::scenario::disturbance;

#[derive(PartialEq)]
pub(super) enum Task {
    CompleteSetup {
        handle: String,
    },
    Send(ServerMessage),
    /// Voice detection has noticed an onset.
    SpeechBegan,
    /// Typed text has reached the open turn.
    Interrupt,
    /// The client's wish to end the open turn has reached it.
    CancelReply,
    /// What voice detection took for speech is over.
    NoiseEnded,
    ReadNote {
        text: String,
        sent_at: Duration,
    },
    /// Cancel these calls, and make them again.
    CancelAndReissue(Vec<String>),

    /// A disturbance that is put off, or had to wait.
    Disturb(disturbance::Kind),
    /// The time that `goAway` gave is up.
    Expire,
}

/// Tasks that are due together are done in the order in which they were added.
#[derive(Default)]
pub(super) struct Agenda(Vec<(Duration, Task)>);

impl Agenda {
    pub(super) fn add(&mut self, at: Duration, task: Task) {
        self.0.push((at, task));
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        self.0.iter().map(|(at, _)| *at).min()
    }

    pub(super) fn has(&self, task: &Task) -> bool {
        self.0.iter().any(|(_, own)| own == task)
    }

    pub(super) fn remove(&mut self, task: &Task) {
        self.0.retain(|(_, own)| own != task);
    }

    /// Removes and returns the first task that is due at exactly `due`.
    pub(super) fn take(&mut self, due: Duration) -> Option<Task> {
        let index = self.0.iter().position(|(at, _)| *at == due)?;
        let (_, task) = self.0.remove(index);
        Some(task)
    }
}
