//! The end rule: a session ends when nothing more is due from anyone, or nothing comes.

use std::time::Duration;

use super::script::Script;
use crate::audio::playback::{Control, Playback};
use crate::audio::{self, MODEL_RATE};
use crate::conversation::{Ledger, Rules};
use crate::scenario::Scenario;
use crate::timeline::turns::{Turn, Turns};
use crate::timeline::{Event, Reason};

/// A response that gets no turn of its own is given this much quiet.
const QUIET: Duration = Duration::from_secs(3);
const SILENCE: Duration = Duration::from_secs(12);
const ANCHOR_WITHIN: Duration = Duration::from_secs(15);

/// When a session ends if nothing more happens, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct End {
    pub(super) at: Duration,
    pub(super) reason: Reason,
}

/// Whether something happened that the model may want to speak about.
#[derive(Clone, Copy, PartialEq)]
enum News {
    None,
    Untold,
    /// The open turn began after it.
    BeingTold,
}

pub(super) struct Ending {
    rules: Rules,
    listen: Duration,
    longest: Duration,
    /// Counts from the first setup.
    hard_limit: Option<Duration>,
    last_event_at: Duration,
    /// The model's audio as the server reckons it plays, whatever the app does with it.
    playback: Playback,
    news: News,
    /// Jobs that an agent reported as started on a backend of its own, and not as ended.
    agents_own_jobs: usize,
    /// When we last sent something that should draw a reply.
    pub(super) prompted_at: Duration,
}

impl Ending {
    pub(super) fn new(scenario: &Scenario, rules: Rules) -> Self {
        Self {
            rules,
            listen: scenario.listen.duration(),
            longest: scenario.hard_limit(),
            hard_limit: None,
            last_event_at: Duration::ZERO,
            playback: Playback::default(),
            news: News::None,
            agents_own_jobs: 0,
            prompted_at: Duration::ZERO,
        }
    }

    pub(super) fn observe(&mut self, now: Duration, event: &Event, turn: Option<Turn>) {
        match event {
            // These come whether or not anything is going on.
            Event::SessionResumptionUpdate { .. }
            | Event::ServerMessage { .. }
            | Event::UsageMetadata { .. }
            | Event::Notice { .. } => return,
            Event::SetupComplete if self.hard_limit.is_none() => {
                self.hard_limit = Some(now + self.longest);
            }
            // Time without a connection is not held against the model.
            Event::Reconnected { .. } => {
                self.hard_limit = self.hard_limit.max(Some(now + self.longest / 2));
            }
            Event::AudioChunk { bytes, rate } => {
                self.playback.push(
                    now,
                    audio::length(*bytes as usize / 2, rate.unwrap_or(MODEL_RATE)),
                );
            }
            Event::Interrupted => {
                self.playback.control(now, Control::Drop);
            }
            Event::UserTextSent(_) | Event::UserAudioEnd { .. } => self.prompted_at = now,
            Event::ToolResponseSent { scheduling, .. } => {
                self.news = News::Untold;
                if self.rules.response_draws_reply && scheduling.as_deref() != Some("SILENT") {
                    self.prompted_at = now;
                }
            }
            Event::GuardStatusNoteSent { .. } | Event::AppNoteSent { .. } => {
                self.news = News::Untold;
                self.prompted_at = now;
            }
            Event::ServiceJobStarted(job) if job.job_id.is_none() => self.agents_own_jobs += 1,
            Event::ServiceCommitted(job) | Event::ServiceJobCancelled(job) => {
                self.news = News::Untold;
                if job.job_id.is_none() {
                    self.agents_own_jobs = self.agents_own_jobs.saturating_sub(1);
                }
            }
            _ => {}
        }
        self.news = match (self.news, turn) {
            (News::Untold, Some(Turn::SpeechBegan)) => News::BeingTold,
            (News::BeingTold, Some(Turn::Completed)) => News::None,
            (news, _) => news,
        };
        self.last_event_at = now;
    }

    /// `is_working`: a job or the app will act by itself.
    pub(super) fn next(
        &self,
        script: &Script,
        turns: &Turns,
        ledger: &Ledger,
        is_working: bool,
    ) -> Option<End> {
        let hard_limit = End {
            at: self.hard_limit?,
            reason: Reason::HardLimit,
        };
        let Some(last_step_at) = script.idle_since() else {
            return Some(hard_limit);
        };
        if is_working || script.due().is_some() {
            return Some(hard_limit);
        }
        let quiet_since = self.last_event_at.max(self.playback.silent_from());
        let silence = End {
            at: quiet_since + SILENCE,
            reason: Reason::Silence,
        };
        if !script.is_done() {
            let no_anchor = End {
                at: last_step_at + ANCHOR_WITHIN,
                reason: Reason::AnchorTimeout,
            };
            return Some(silence.min(no_anchor).min(hard_limit));
        }
        let is_settled = turns.answered()
            && !turns.is_open()
            && !ledger.awaits_a_response()
            && self.agents_own_jobs == 0;
        let end = match (is_settled, self.news) {
            (false, _) => silence,
            (true, News::None) => End {
                at: Duration::ZERO,
                reason: Reason::Settled,
            },
            (true, _) => End {
                at: quiet_since + QUIET,
                reason: Reason::Settled,
            },
        };
        Some(
            End {
                at: end.at.max(last_step_at + self.listen),
                ..end
            }
            .min(hard_limit),
        )
    }
}
