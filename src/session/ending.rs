//! The end rule: a session ends when nothing more is due from anyone, or nothing comes.

use std::time::Duration;

use crate::audio::playback::{Control, Playback};
use crate::audio::{self, MODEL_RATE};
use crate::caller::script::Script;
use crate::conversation::{Feature, Ledger};
use crate::scenario::{Scenario, ToolEffect};
use crate::timeline::turns::{Turn, Turns};
use crate::timeline::{Event, Job, Reason};

/// A response that gets no turn of its own is given this much quiet.
const QUIET: Duration = Duration::from_secs(3);
/// A cascade's turn detector may itself wait for 3 s.
const CASCADES_QUIET: Duration = Duration::from_secs(5);
const SILENCE: Duration = Duration::from_secs(12);
const GIVE_UP_ON_CALL: Duration = Duration::from_secs(10);
const ANCHOR_WITHIN: Duration = Duration::from_secs(15);
/// How far an agent's audio may lag behind the model's. Later sound is not waited for.
const LONGEST_LAG: Duration = Duration::from_secs(5);
/// An agent that paces its audio sends the next of it within this.
const BETWEEN_FRAMES: Duration = Duration::from_millis(250);
/// An app may need a few notes to tell one outcome. More are nudges, which could go on for ever.
const MOST_IDLE_NOTES: usize = 3;

/// When a session ends if nothing more happens, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct End {
    pub(super) at: Duration,
    pub(super) reason: Reason,
}

pub(super) struct Ending {
    listen: Duration,
    longest: Duration,
    /// Counts from the first setup.
    hard_limit: Option<Duration>,
    last_event_at: Duration,
    /// The model's audio as the server reckons it plays, whatever the app does with it.
    playback: Playback,
    /// Until then a caller hears the agent.
    heard_until: Duration,
    /// The user's words, a response and a note can each draw a turn of their own. One that was
    /// planned before a response is not that response's turn, so they are counted.
    turns_due: usize,
    /// A job has ended or is ready to commit, and the app has sent nothing since.
    has_untold_outcome: bool,
    /// Jobs that an agent reported as started on a backend of its own, and not as ended.
    agents_own_jobs: usize,
    /// Notes since the user spoke or a job ended.
    idle_notes: usize,
    /// A disturbance may take until then to show.
    disturbed_until: Duration,
    /// The connection was lost since the user spoke, and a reply may have been lost with it.
    may_have_lost_its_reply: bool,
    /// The tools that end the call, and whether one has been called since the user spoke.
    last_tools: Vec<String>,
    awaits_a_hang_up: bool,
    /// When we last sent something that should draw a reply.
    pub(super) prompted_at: Duration,
}

impl Ending {
    pub(super) fn new(scenario: &Scenario) -> Self {
        Self {
            listen: scenario.listen.duration(),
            longest: scenario.hard_limit(),
            hard_limit: None,
            last_event_at: Duration::ZERO,
            playback: Playback::default(),
            heard_until: Duration::ZERO,
            turns_due: 0,
            has_untold_outcome: false,
            agents_own_jobs: 0,
            idle_notes: 0,
            disturbed_until: Duration::ZERO,
            may_have_lost_its_reply: false,
            last_tools: scenario
                .tool
                .iter()
                .filter(|tool| tool.effect() == ToolEffect::EndsCall)
                .map(|tool| tool.name.clone())
                .collect(),
            awaits_a_hang_up: false,
            prompted_at: Duration::ZERO,
        }
    }

    /// `is_mid_turn`: the model's turn was open before this event.
    pub(super) fn observe(
        &mut self,
        now: Duration,
        event: &Event,
        turn: Option<Turn>,
        is_mid_turn: bool,
        ledger: &Ledger,
    ) {
        let says_when_turns_begin = ledger.rules.has(Feature::AskedReplies);
        if let Event::ToolCallReceived { name, .. } = event {
            self.awaits_a_hang_up = self.last_tools.contains(name);
        }
        match event {
            // These come whether or not anything is going on.
            Event::SessionResumptionUpdate { .. }
            | Event::ServerMessage { .. }
            | Event::UsageMetadata { .. }
            | Event::Dialled(_)
            | Event::RecordChanged(_)
            | Event::Notice { .. } => return,
            Event::SetupComplete if self.hard_limit.is_none() => {
                self.hard_limit = Some(now + self.longest);
            }
            // Time without a connection is not held against the model.
            Event::Reconnected { .. } => {
                self.hard_limit = self.hard_limit.max(Some(now + self.longest / 2));
                self.may_have_lost_its_reply = true;
            }
            // The scenario left no room for what an answer brings about.
            Event::UserAudioStart(said) | Event::UserTextSent(said) if said.answer.is_some() => {
                self.hard_limit = self.hard_limit.map(|limit| limit + self.longest / 2);
                self.user_spoke(now);
            }
            Event::Disturbed { .. } => self.disturbed_until = now + QUIET,
            Event::AudioChunk { bytes, rate } => {
                self.playback.push(
                    now,
                    audio::length(*bytes as usize / 2, rate.unwrap_or(MODEL_RATE)),
                );
            }
            // It covers all that came before.
            Event::TurnBegan => self.turns_due = 0,
            Event::Interrupted | Event::PlaybackCut => {
                self.playback.control(now, Control::Drop);
            }
            Event::UserTextSent(_) | Event::UserAudioEnd { .. } => self.user_spoke(now),
            // The turn that was under way may not have had the response.
            Event::ToolResponseAccepted { .. } => self.turns_due = self.turns_due.max(1),
            Event::ToolCallReceived { .. } if !is_mid_turn => {
                self.turns_due = self.turns_due.saturating_sub(1);
            }
            Event::ToolResponseSent {
                call_id,
                scheduling,
                ..
            } => {
                // The server ignores a dead id, so any one turn that follows settles that response.
                if ledger
                    .find(call_id)
                    .is_some_and(|call| !ledger[call].is_live())
                {
                    self.turns_due = self.turns_due.saturating_sub(1);
                }
                self.app_spoke();
                if !says_when_turns_begin && scheduling.as_deref() != Some("SILENT") {
                    self.prompted_at = now;
                }
            }
            Event::GuardStatusNoteSent { .. } | Event::AppNoteSent { .. } => {
                self.idle_notes += 1;
                self.app_spoke();
                self.prompted_at = now;
            }
            Event::ServiceJobStarted(job) if is_the_agents_own(job) => self.agents_own_jobs += 1,
            Event::ServicePrepared(_) => self.has_untold_outcome = true,
            Event::ServiceCommitted(job)
            | Event::ServiceJobCancelled(job)
            | Event::ServiceJobInDoubt(job)
            | Event::ServiceJobFailed(job) => {
                self.idle_notes = 0;
                self.has_untold_outcome = true;
                if is_the_agents_own(job) {
                    self.agents_own_jobs = self.agents_own_jobs.saturating_sub(1);
                }
            }
            _ => {}
        }
        if turn == Some(Turn::SpeechBegan) && !says_when_turns_begin {
            self.turns_due = self.turns_due.saturating_sub(1);
        }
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
        if is_working || script.due().is_some() || script.cues.due().is_some() {
            return Some(hard_limit);
        }
        let silence = End {
            at: self.quiet_since() + SILENCE,
            reason: Reason::Silence,
        };
        if script.awaits_reply() {
            return Some(silence.min(hard_limit));
        }
        if !script.is_done() {
            let no_anchor = End {
                at: last_step_at + ANCHOR_WITHIN,
                reason: Reason::AnchorTimeout,
            };
            return Some(silence.min(no_anchor).min(hard_limit));
        }
        let end = match self.settled_at(turns, ledger) {
            Some(at) => End {
                at,
                reason: Reason::Settled,
            },
            None => silence,
        };
        Some(
            End {
                at: end.at.max(last_step_at + self.listen),
                ..end
            }
            .min(hard_limit),
        )
    }

    /// When the model has finished answering the last step, tool rounds included.
    pub(super) fn answered_at(&self, turns: &Turns, ledger: &Ledger) -> Option<Duration> {
        // A call that is never answered must not keep the user from going on.
        let patience = if turns.answered() || ledger.awaits_a_response() {
            Some(GIVE_UP_ON_CALL)
        } else {
            self.may_have_lost_its_reply.then_some(QUIET)
        };
        let gives_up_at = patience.map(|patience| self.quiet_since() + patience);
        self.settled_at(turns, ledger).or(gives_up_at)
    }

    fn settled_at(&self, turns: &Turns, ledger: &Ledger) -> Option<Duration> {
        if ledger.awaits_a_response() || self.agents_own_jobs > 0 || self.awaits_a_hang_up {
            None
        } else if self.idle_notes > MOST_IDLE_NOTES && turns.answered() {
            Some(self.last_event_at)
        } else if turns.is_open() || !turns.answered() {
            None
        } else if self.turns_due > 0 || self.has_untold_outcome {
            Some(
                self.quiet_since()
                    + if ledger.rules.has(Feature::Parts) {
                        CASCADES_QUIET
                    } else {
                        QUIET
                    },
            )
        } else if ledger.rules.turn_waits_for_playback {
            Some(
                self.last_event_at
                    .max(self.disturbed_until)
                    .max(self.heard_until),
            )
        } else {
            Some(self.quiet_since().max(self.disturbed_until))
        }
    }

    pub(super) fn is_owed_a_turn(&self) -> bool {
        self.turns_due > 0
    }

    fn quiet_since(&self) -> Duration {
        self.last_event_at.max(self.silent_from())
    }

    pub(super) fn silent_from(&self) -> Duration {
        self.playback.silent_from().max(self.heard_until)
    }

    pub(super) fn caller_hears_until(&mut self, end: Duration) {
        let latest = self.playback.silent_from() + LONGEST_LAG;
        self.heard_until = (end + BETWEEN_FRAMES).min(latest);
    }

    fn user_spoke(&mut self, now: Duration) {
        // The reply to the user covers all that came before.
        self.turns_due = 1;
        self.may_have_lost_its_reply = false;
        self.awaits_a_hang_up = false;
        self.idle_notes = 0;
        self.prompted_at = now;
    }

    fn app_spoke(&mut self) {
        self.turns_due += 1;
        self.has_untold_outcome = false;
    }
}

/// Only the agent can say when such a job ends.
fn is_the_agents_own(job: &Job) -> bool {
    job.job_id.is_none() || job.watched
}
