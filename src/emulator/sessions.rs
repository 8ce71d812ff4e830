//! The sessions that a later connection can resume.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::mind::{Input, Mind};
use super::voice::Voice;
use crate::conversation::{Call, Refusal};

const MOST_SESSIONS: usize = 4096;

/// What outlives a connection.
#[derive(Clone, Default)]
pub(super) struct Memory {
    pub(super) mind: Mind,
    pub(super) voice: Voice,
    pub(super) calls_made: u64,
    pub(super) last_call: Option<Call>,
    /// Lines that the server has shown that it has, until a turn takes them up.
    pub(super) unanswered: Vec<Input>,
    /// A response to one of these ends the connection.
    pub(super) refused_ids: Vec<String>,
    /// The disturbances that strike a conversation once have done so, or are about to.
    pub(super) has_met_its_faults: bool,
    pub(super) was_cut: bool,
    pub(super) was_busy: bool,
    /// The context so far.
    pub(super) tokens: u64,
}

impl Memory {
    /// That of a new session, by which a client has come back after it lost this one.
    fn successor(&self) -> Self {
        Self {
            mind: self.mind.successor(),
            calls_made: 0,
            unanswered: Vec::new(),
            refused_ids: Vec::new(),
            has_met_its_faults: true,
            tokens: 0,
            ..self.clone()
        }
    }
}

pub(super) struct Saved {
    pub(super) handle: String,
    pub(super) memory: Memory,
    /// `None` while the server takes its connection to be open.
    pub(super) left: Option<Left>,
}

/// The end of a session's connection, as the server saw it.
#[derive(Clone, Copy)]
pub(super) struct Left {
    pub(super) at: Instant,
    pub(super) while_speaking: bool,
}

/// For how long after the end of its connection a session cannot be resumed.
pub(super) struct Lock {
    pub(super) if_idle: Duration,
    pub(super) always: Duration,
}

#[derive(Default)]
pub(super) struct Sessions {
    /// The oldest is forgotten first.
    saved: VecDeque<Saved>,
    /// An outage has struck, and no conversation has since come to an orderly end. New sessions are
    /// taken for that client's way back, and are spared.
    pub(super) is_recovering: bool,
}

impl Sessions {
    pub(super) fn save(&mut self, saved: Saved) {
        if let Some(at) = self
            .saved
            .iter()
            .rposition(|known| known.handle == saved.handle)
        {
            self.saved.remove(at);
        } else if self.saved.len() == MOST_SESSIONS {
            self.saved.pop_front();
        }
        self.saved.push_back(saved);
    }

    pub(super) fn start(&self, mind: Mind) -> Memory {
        match self.saved.back() {
            Some(lost) if self.is_recovering => lost.memory.successor(),
            _ => Memory {
                mind,
                ..Memory::default()
            },
        }
    }

    pub(super) fn resume(&self, handle: &str, lock: Lock) -> Result<Memory, Refusal> {
        let saved = self.saved.iter().find(|saved| saved.handle == handle);
        let saved = saved.ok_or(Refusal::UnknownHandle)?;
        let left = saved.left.ok_or(Refusal::ResumeRefused)?;
        let locked_for = if left.while_speaking {
            lock.always
        } else {
            lock.always.max(lock.if_idle)
        };
        if left.at.elapsed() < locked_for {
            return Err(Refusal::ResumeRefused);
        }
        Ok(saved.memory.clone())
    }
}
