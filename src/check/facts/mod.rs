//! What a timeline shows, key by key: what the user asked for, what was called and committed, and
//! what the model was told. Nothing here judges.

mod calls;
mod jobs;
mod keys;
mod steps;

use serde_json::Value;

use super::warning::{Warning, Warnings};
use crate::conversation::failure::Cause;
use crate::conversation::{CallId, Moment};
use crate::language::claim::{self, Lexicon, Says, Statement, Words};
use crate::language::key::KeyId;
use crate::timeline::start::Script;
use crate::timeline::turns::Turns;
use crate::timeline::{self, DeclaredTool, Entry, Event, Pacing, Reason, RunStart};
pub(crate) use calls::Calls;
pub(crate) use jobs::{Commit, Job, Jobs};
pub(crate) use keys::SessionKeys;
pub(crate) use steps::{Steps, Utterance};

/// Past this many, calls and jobs are left out: matching them takes quadratic time.
const MOST_CALLS_AND_JOBS: usize = 2000;
const MOST_TOKENS_A_TURN: u64 = 1 << 32;

/// Something that reached the model from the app.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Telling {
    pub(crate) when: Moment,
    pub(crate) by: Channel,
    /// `None` for a note in which we found no status.
    pub(super) status: Option<KeyStatus>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Channel {
    /// Under a live id. A response under a dead one tells the model nothing.
    Response,
    Note,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct KeyStatus {
    pub(super) key: KeyId,
    pub(super) says: Says,
}

/// When the server and the network did what a chart marks.
#[derive(Clone, Debug, Default)]
pub(crate) struct Marks {
    pub(crate) interruptions: Vec<u64>,
    pub(crate) cancellations: Vec<u64>,
    pub(crate) losses: Vec<u64>,
}

/// How the session ended.
#[derive(Clone, Debug, Default)]
pub(super) struct End {
    pub(super) reason: Option<Reason>,
    /// When we hung up.
    pub(super) closed_at: Option<u64>,
    /// The timeline has its last line.
    pub(super) is_recorded: bool,
    pub(super) error: Option<SessionError>,
}

#[derive(Clone, Debug)]
pub(super) struct SessionError {
    pub(super) cause: Option<Cause>,
    pub(super) message: String,
}

/// What an agent's own setup declared.
#[derive(Clone, Debug)]
pub(super) struct AppSetup {
    pub(super) model: String,
    pub(super) tools: Vec<DeclaredTool>,
}

#[derive(Clone, Debug)]
pub(crate) struct Facts {
    /// The published recordings have none.
    pub(super) script: Option<Script>,
    pub(super) lexicon: Lexicon,
    pub(crate) keys: SessionKeys,
    pub(crate) steps: Steps,
    pub(crate) calls: Calls,
    pub(crate) jobs: Jobs,
    pub(crate) tellings: Vec<Telling>,
    pub(crate) marks: Marks,
    pub(super) turns: Turns,
    pub(super) end: End,
    pub(super) app_setups: Vec<AppSetup>,
    pub(super) tokens: u64,
    pub(super) pacing: Option<Pacing>,
    pub(super) warnings: Warnings,
}

impl Facts {
    pub(super) fn gather(start: &RunStart, entries: &[Entry]) -> Self {
        let mut facts = Self::new(start);
        for (order, entry) in entries.iter().enumerate() {
            facts.observe(
                Moment {
                    ms: entry.at,
                    order,
                },
                &entry.event,
            );
        }
        if facts.turns.answered() && facts.steps.last_went_unheard() {
            facts.warnings.add(Warning::LastStepUnheard);
        }
        facts
    }

    fn new(start: &RunStart) -> Self {
        let script = start
            .resolved
            .clone()
            .filter(|script| !script.user.is_empty());
        let tools = script
            .as_ref()
            .map(|script| script.tool.clone())
            .unwrap_or_default();
        let lexicon = Lexicon::new(tools.first().map_or(&Words::default(), |tool| &tool.words));
        Self {
            script,
            lexicon,
            keys: SessionKeys::new(tools, start.date()),
            steps: Steps::default(),
            calls: Calls::new(start),
            jobs: Jobs::default(),
            tellings: Vec::new(),
            marks: Marks::default(),
            turns: Turns::default(),
            end: End::default(),
            app_setups: Vec::new(),
            tokens: 0,
            pacing: None,
            warnings: Warnings::default(),
        }
    }

    fn observe(&mut self, when: Moment, event: &Event) {
        self.turns.observe(event);
        self.observe_user(when, event);
        self.observe_session(when, event);
        if self.has_room_for(event) {
            self.observe_calls(when, event);
            self.observe_backend(when.ms, event);
        }
    }

    fn has_room_for(&mut self, event: &Event) -> bool {
        let may_add = matches!(event, Event::ToolCallReceived { .. }) || event.job().is_some();
        if !may_add || self.calls.len() + self.jobs.len() < MOST_CALLS_AND_JOBS {
            return true;
        }
        let message = format!("more than {MOST_CALLS_AND_JOBS} calls and jobs: too many to judge");
        self.end.error.get_or_insert(SessionError {
            cause: None,
            message,
        });
        false
    }

    fn observe_user(&mut self, when: Moment, event: &Event) {
        match event {
            Event::UserTextSent(said) | Event::UserAudioStart(said) => {
                let mut utterance =
                    Utterance::new(when, said, matches!(event, Event::UserAudioStart(_)));
                if let Some(step) = self.script.as_ref().and_then(|script| script.step_of(said)) {
                    let tool = step.tool.as_deref();
                    for args in &step.wants {
                        utterance
                            .wants
                            .push(self.keys.identify(tool, args, &mut self.warnings));
                    }
                    for args in &step.withdraws {
                        utterance.withdraws.push(self.keys.identify(
                            tool,
                            args,
                            &mut self.warnings,
                        ));
                    }
                }
                self.steps.said(utterance);
            }
            Event::UserAudioEnd { .. } => self.steps.clip_ended(when.ms),
            Event::StopSkipped { .. } => self.steps.skipped_stop(),
            Event::StepSkipped { .. } | Event::UserDisconnected { .. } => self.steps.said_nothing(),
            Event::VoiceActivity { .. } | Event::Interrupted => self.steps.server_noticed(),
            Event::InputTranscript { text } => self.steps.server_transcribed(text),
            _ => {}
        }
    }

    fn observe_session(&mut self, when: Moment, event: &Event) {
        match event {
            Event::Interrupted => self.marks.interruptions.push(when.ms),
            Event::ToolCallCancellation { .. } => self.marks.cancellations.push(when.ms),
            Event::ConnectionLost { good_until_ms, .. } => {
                self.marks.losses.push(when.ms);
                // What was sent on the link after it was last known to be good did not arrive.
                self.steps.link_lost(*good_until_ms, self.calls.last_made());
                self.tellings
                    .retain(|telling| telling.when.ms <= *good_until_ms);
            }
            Event::AppSetup { model, tools, .. } => {
                self.app_setups.push(AppSetup {
                    model: model.clone(),
                    tools: tools.clone(),
                });
            }
            Event::UsageMetadata {
                total_token_count: Some(tokens),
                ..
            } => {
                self.tokens = self.tokens.saturating_add(MOST_TOKENS_A_TURN.min(*tokens));
            }
            Event::TurnComplete {
                reason: Some(reason),
                ..
            } => {
                self.warnings.add(Warning::TurnEnded(reason.clone()));
            }
            Event::Pacing(pacing) => self.pacing = Some(*pacing),
            Event::Notice { text } => self.warnings.add(Warning::Notice(text.clone())),
            Event::Error { cause, message } => {
                self.end.error = Some(SessionError {
                    cause: *cause,
                    message: message.clone(),
                });
            }
            Event::RunStopCondition { reason } => {
                self.end.reason = reason.as_deref().and_then(|reason| reason.parse().ok());
                self.end.closed_at = Some(when.ms);
            }
            Event::RunEnd { .. } => self.end.is_recorded = true,
            _ => {}
        }
    }

    fn observe_calls(&mut self, when: Moment, event: &Event) {
        match (event, event.enter_in(&mut self.calls.ledger, when)) {
            (Event::ToolCallReceived { name, args, .. }, Some(_)) => {
                let key = self.keys.identify(Some(name), args, &mut self.warnings);
                self.calls.add_key(key);
                if self.script.is_none() {
                    self.steps.infer_want(key);
                }
            }
            (
                Event::ToolResponseSent {
                    response,
                    will_continue,
                    ..
                },
                Some(call),
            ) => {
                self.on_response(when, call, response, *will_continue);
            }
            (Event::GuardStatusNoteSent { text } | Event::AppNoteSent { text }, _) => {
                self.on_note(when, text);
            }
            _ => {}
        }
    }

    fn on_response(&mut self, when: Moment, call: CallId, response: &Value, will_continue: bool) {
        if !self.calls[call].is_live() {
            return;
        }
        let says = if will_continue {
            Says::InProgress
        } else {
            claim::read_response(response, &self.lexicon)
        };
        let status = Some(KeyStatus {
            key: self.calls.key(call),
            says,
        });
        self.tellings.push(Telling {
            when,
            by: Channel::Response,
            status,
        });
    }

    fn on_note(&mut self, when: Moment, text: &str) {
        // Ahead of any call, it is the app's context or greeting.
        if self.calls.len() == 0 {
            return;
        }
        let statements = claim::read_note(text, &self.lexicon);
        if statements.is_empty() {
            self.tellings.push(Telling {
                when,
                by: Channel::Note,
                status: None,
            });
        }
        for statement in statements {
            let key = self.key_of(&statement, when.ms);
            let status = key.map(|key| KeyStatus {
                key,
                says: statement.says,
            });
            self.tellings.push(Telling {
                when,
                by: Channel::Note,
                status,
            });
        }
    }

    fn observe_backend(&mut self, at: u64, event: &Event) {
        match event {
            Event::ServiceJobStarted(report) => {
                self.start_job(at, report);
            }
            Event::ServicePrepared(report) => self.job_of(at, report).prepared_at = Some(at),
            Event::ServiceCommitted(report) => {
                let committed_at = report.committed_at.unwrap_or(at);
                self.job_of(at, report)
                    .committed_at
                    .get_or_insert(committed_at);
            }
            Event::ServiceJobCancelled(report) => self.job_of(at, report).cancelled_at = Some(at),
            Event::ServiceUndone(report) => {
                let key = self.key_of_job(report, None);
                self.jobs.undo(at, report.job_id.as_deref(), key);
            }
            _ => {}
        }
    }

    /// The job that a report is about: by its id, else the first of its key that is open, else a
    /// new one.
    fn job_of(&mut self, at: u64, report: &timeline::Job) -> &mut Job {
        let known = match &report.job_id {
            Some(id) => self.jobs.with_id(id),
            None => {
                let key = self.key_of_job(report, self.call_named_by(report));
                self.jobs.first_open(key)
            }
        };
        match known {
            Some(job) => &mut self.jobs[job],
            None => self.start_job(at, report),
        }
    }

    fn start_job(&mut self, at: u64, report: &timeline::Job) -> &mut Job {
        let named = self.call_named_by(report);
        let key = self.key_of_job(report, named);
        // An agent's job names no call. It is that of the first call for its key that has none.
        let call = named
            .or_else(|| self.calls.of_key(key).find(|call| !self.jobs.serve(*call)))
            .or_else(|| self.calls.of_key(key).next_back());
        let called_at = call.map_or(at, |call| self.calls[call].made.ms);
        self.jobs.add(Job::new(report, key, call, called_at, at))
    }

    fn call_named_by(&self, report: &timeline::Job) -> Option<CallId> {
        let id = report.call_id.as_deref().filter(|id| !id.is_empty())?;
        self.calls.ledger.find(id)
    }

    fn key_of_job(&mut self, report: &timeline::Job, call: Option<CallId>) -> KeyId {
        if let Some(call) = call {
            return self.calls.key(call);
        }
        match (report.arguments(), self.calls.latest_key(u64::MAX)) {
            (None, Some(latest)) => latest,
            (args, _) => {
                let args = args.unwrap_or_default();
                self.keys
                    .identify(report.tool.as_deref(), &args, &mut self.warnings)
            }
        }
    }

    /// The key that a statement made at `at_ms` is about: the one it names, or else the latest.
    pub(super) fn key_of(&self, statement: &Statement, at_ms: u64) -> Option<KeyId> {
        let latest = self.calls.latest_key(at_ms).or(self.keys.ids().next_back());
        let Some(time) = statement.time else {
            return latest;
        };
        let mut candidates = latest.into_iter().chain(self.keys.ids().rev());
        if let Some(named) = candidates.find(|key| self.keys[*key].is_at(time)) {
            return Some(named);
        }
        // A time that no key has is another key, unless one of the two times is in doubt.
        latest.filter(|key| self.keys[*key].time().is_none() || !time.certain)
    }
}
