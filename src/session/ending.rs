//! The end rule.

use std::time::Duration;

use super::script::Script;
use crate::audio::{self, MODEL_RATE};
use crate::scenario::Scenario;
use crate::timeline::turns::{Turn, Turns};
use crate::timeline::{Event, Reason};

/// A response that gets no turn of its own is given this much quiet.
const QUIET: Duration = Duration::from_secs(3);
const SILENCE: Duration = Duration::from_secs(12);
const ANCHOR_WITHIN: Duration = Duration::from_secs(15);

pub(super) struct Ending {
    listen: Duration,
    room: Duration,
    hard_limit: Option<Duration>,
    /// When anything last happened, or the model's audio will have played.
    active_until: Duration,
    playing_until: Duration,
    /// Something happened that the model may want to speak about.
    owed: bool,
    /// The open turn began after that.
    paying: bool,
    unanswered: Vec<String>,
    /// Jobs that an agent reported as started on a backend of its own, and not as ended.
    reported: usize,
    /// When we last sent something that should draw a reply.
    pub(super) prompted_at: Duration,
}

impl Ending {
    pub(super) fn new(scenario: &Scenario) -> Self {
        Self {
            listen: scenario.listen.duration(),
            room: scenario.hard_limit(),
            hard_limit: None,
            active_until: Duration::ZERO,
            playing_until: Duration::ZERO,
            owed: false,
            paying: false,
            unanswered: Vec::new(),
            reported: 0,
            prompted_at: Duration::ZERO,
        }
    }

    pub(super) fn observe(&mut self, now: Duration, event: &Event, turn: Option<&Turn>) {
        match event {
            Event::SessionResumptionUpdate { .. }
            | Event::ServerMessage { .. }
            | Event::UsageMetadata { .. }
            | Event::Notice { .. } => return,
            Event::SetupComplete => drop(self.hard_limit.get_or_insert(now + self.room)),
            // Time without a connection is not held against the model.
            Event::Reconnected { .. } => {
                self.hard_limit = self.hard_limit.max(Some(now + self.room / 2))
            }
            Event::AudioChunk { bytes, rate } => {
                self.playing_until = self.playing_until.max(now)
                    + audio::length(*bytes as usize / 2, rate.unwrap_or(MODEL_RATE));
            }
            Event::Interrupted => (self.playing_until, self.active_until) = (now, now),
            Event::ToolCallReceived { call_id, .. } if !self.unanswered.contains(call_id) => {
                self.unanswered.push(call_id.clone())
            }
            Event::ToolResponseSent {
                call_id,
                scheduling,
                ..
            } => {
                self.unanswered.retain(|id| id != call_id);
                (self.owed, self.paying) = (true, false);
                if scheduling.as_deref() != Some("SILENT") {
                    self.prompted_at = now;
                }
            }
            Event::UserTextSent(_) | Event::UserAudioEnd { .. } => self.prompted_at = now,
            Event::GuardStatusNoteSent { .. } | Event::AppNoteSent { .. } => {
                (self.owed, self.paying, self.prompted_at) = (true, false, now)
            }
            Event::ServiceJobStarted(job) => self.reported += usize::from(job.job_id.is_none()),
            Event::ServiceCommitted(job) | Event::ServiceJobCancelled(job) => {
                self.reported = self
                    .reported
                    .saturating_sub(usize::from(job.job_id.is_none()));
                (self.owed, self.paying) = (true, false);
            }
            _ => {}
        }
        match turn {
            Some(Turn::SpeechBegan) => self.paying = true,
            Some(Turn::Completed) if self.paying => self.owed = false,
            Some(Turn::Killed(ids)) => self.unanswered.retain(|id| !ids.contains(id)),
            _ => {}
        }
        self.active_until = self.active_until.max(now).max(self.playing_until);
    }

    /// When and why the session ends if nothing more happens. `working`: a job or the app will act.
    pub(super) fn next(
        &self,
        script: &Script,
        turns: &Turns,
        working: bool,
    ) -> Option<(Duration, Reason)> {
        let hard_limit = (self.hard_limit?, Reason::HardLimit);
        let Some(idle_since) = script
            .idle_since()
            .filter(|_| !working && script.due().is_none())
        else {
            return Some(hard_limit);
        };
        let silence = (self.active_until + SILENCE, Reason::Silence);
        let soonest = if script.is_done() {
            let settled = turns.answered()
                && !turns.is_open()
                && self.unanswered.is_empty()
                && self.reported == 0;
            let quiet = if self.owed {
                self.active_until + QUIET
            } else {
                Duration::ZERO
            };
            let (at, reason) = if settled {
                (quiet, Reason::Settled)
            } else {
                silence
            };
            (at.max(idle_since + self.listen), reason)
        } else {
            silence.min((idle_since + ANCHOR_WITHIN, Reason::AnchorTimeout))
        };
        Some(soonest.min(hard_limit))
    }
}
