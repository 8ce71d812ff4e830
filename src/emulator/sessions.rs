//! The sessions that a later connection can resume.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::mind::Mind;
use crate::conversation::Refusal;

const MOST_SESSIONS: usize = 4096;

pub(super) struct Saved {
    pub(super) handle: String,
    pub(super) mind: Mind,
    /// When its connection ended, if it has.
    pub(super) left_at: Option<Instant>,
}

/// The oldest is forgotten first.
#[derive(Default)]
pub(super) struct Sessions(VecDeque<Saved>);

impl Sessions {
    pub(super) fn save(&mut self, saved: Saved) {
        if let Some(at) = self
            .0
            .iter()
            .rposition(|known| known.handle == saved.handle)
        {
            self.0.remove(at);
        } else if self.0.len() == MOST_SESSIONS {
            self.0.pop_front();
        }
        self.0.push_back(saved);
    }

    /// The mind behind `handle`. `refused_for` counts from the end of its last connection.
    pub(super) fn resume(
        &self,
        handle: &str,
        refused_for: Option<Duration>,
    ) -> Result<Mind, Refusal> {
        let saved = self
            .0
            .iter()
            .find(|saved| saved.handle == handle)
            .ok_or(Refusal::UnknownHandle)?;
        let idle_for = saved.left_at.map(|at| at.elapsed());
        match refused_for {
            Some(time) if idle_for.is_none_or(|idle| idle < time) => Err(Refusal::ResumeRefused),
            _ => Ok(saved.mind.clone()),
        }
    }
}
