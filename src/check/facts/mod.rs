//! What a timeline shows, key by key: what the user asked for, what was called and committed, and
//! what the model was told. Nothing here judges.

mod backend;
mod calls;
mod history;
mod jobs;
mod keys;
mod known;
mod marks;
mod reach;
mod steps;
mod subject;
mod tellings;
mod tools;
mod wants;

use std::collections::{HashMap, HashSet};

use super::warning::{Warning, Warnings};
use crate::conversation::failure::Cause;
use crate::conversation::{Activity, CallId, Feature, Moment, Provider, Rules};
use crate::language::claim::{Lexicon, Outcome, Words};
use crate::language::key::{Args, KeyId};
use crate::scenario::ToolEffect;
use crate::scenario::answer::Answer;
use crate::scenario::disturbance::{self, BackendFault};
use crate::timeline::start::{Script, ScriptStep};
use crate::timeline::turns::Turns;
use crate::timeline::{DeclaredTool, Entry, Event, Pacing, Reason, RunStart, Said};
pub(crate) use calls::Calls;
use history::History;
pub(crate) use jobs::{Commit, Job, Jobs};
pub(crate) use keys::SessionKeys;
pub(crate) use known::{Known, KnownBy};
use marks::Marks;
pub(crate) use reach::Reach;
pub(crate) use steps::{Steps, Utterance};
pub(crate) use subject::About;
pub(crate) use tellings::{Channel, Telling};
use tellings::{Sent, Told};
use tools::Tools;
use wants::Wants;

/// Past these, calls and jobs are left out. Each new wording is compared with every earlier key.
const MOST_CALLS_AND_JOBS: usize = 200_000;
const MOST_WORDINGS: usize = 2000;
const MOST_TOKENS_A_TURN: u64 = 1 << 32;

/// How the session ended.
#[derive(Clone, Debug, Default)]
pub(crate) struct End {
    pub(crate) reason: Option<Reason>,
    /// When we hung up.
    pub(crate) closed_at: Option<u64>,
    /// When the user did, before that.
    pub(crate) left_at: Option<u64>,
    /// When the agent did.
    pub(crate) hung_up_at: Option<u64>,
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
pub(crate) struct AppSetup {
    pub(super) model: String,
    pub(crate) tools: Vec<DeclaredTool>,
    /// How many calls the model had made.
    pub(crate) calls_before: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Facts {
    /// The published recordings have none.
    pub(super) script: Option<Script>,
    pub(crate) keys: SessionKeys,
    pub(crate) steps: Steps,
    pub(crate) wants: Wants,
    pub(crate) calls: Calls,
    pub(crate) jobs: Jobs,
    pub(crate) tellings: Vec<Telling>,
    /// These two are built last, from the jobs and the tellings.
    pub(super) history: History,
    pub(super) told: Told,
    pub(super) first_lookup_ms: Option<u64>,
    pub(crate) marks: Marks,
    pub(super) turns: Turns,
    pub(crate) end: End,
    pub(crate) app_setups: Vec<AppSetup>,
    /// The caller speaks to the agent, and not past it.
    pub(super) app_carries_the_voice: bool,
    pub(crate) opened_mic: bool,
    pub(super) is_on_a_line: bool,
    pub(crate) exception: Option<String>,
    /// Its process has taken other calls, and why that leaves this one unknown, if it does.
    pub(crate) had_company: bool,
    pub(crate) company_doubt: Option<String>,
    /// We had the backend fail a write.
    pub(super) backend_fails_once: bool,
    /// The provider that the agent spoke, where the run was set up for another.
    pub(crate) spoken: Option<Provider>,
    /// When the model's last turn began, and when the server took each response in.
    last_turn: Option<Moment>,
    accepted: HashMap<CallId, Moment>,
    watched_tools: HashSet<String>,
    /// Those of them that the agent itself has marked.
    pub(crate) marked_tools: HashSet<String>,
    pub(crate) reach: Reach,
    /// For each write tool of an agent that was called.
    pub(crate) known: Vec<Known>,
    /// Why a tool did not work, if the sandbox may be the cause. What follows from that is no evidence.
    pub(super) hindrance: Option<String>,
    /// Why a request to the agent's own backend may have been a commit that we do not count.
    pub(super) backend_doubt: Option<String>,
    /// Why the user's records could not be read or trusted.
    pub(crate) records_trouble: Option<String>,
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
        facts.finish();
        facts
    }

    pub(crate) fn known_by(&self, tool: &str) -> Option<KnownBy> {
        self.known.iter().find(|known| known.tool == tool)?.known_by
    }

    /// Whether the records show each commit of `key`, so that with no job it has none.
    pub(super) fn is_recorded(&self, key: KeyId) -> bool {
        self.known_by(self.keys[key].tool()) == Some(KnownBy::Records)
    }

    fn finish(&mut self) {
        let unplayed = self
            .script
            .iter()
            .flat_map(|script| &script.user)
            .skip(self.steps.played);
        for step in unplayed {
            for args in &step.wants {
                self.wants.add_unplayed(self.keys.identify_wanted(
                    u64::MAX,
                    step.tool.as_deref(),
                    args,
                ));
            }
        }
        self.history = History::of(&self.jobs);
        self.hindrance = self.find_hindrance();
        self.told = Told::of(
            self.tellings
                .iter()
                .filter(|telling| self.drew_a_turn(telling)),
        );
        for warning in std::mem::take(&mut self.keys.warnings).0 {
            self.warnings.add(warning);
        }
        if self.turns.answered() && self.steps.last_went_unheard() {
            self.warnings.add(Warning::LastStepUnheard);
        }
    }

    fn new(start: &RunStart) -> Self {
        let script = start
            .resolved
            .clone()
            .filter(|script| !script.user.is_empty());
        let tools = Tools::new(script.as_ref().map_or(&[], |script| &script.tool));
        let is = |param, value| start.params.get(param) == Some(&value);
        Self {
            script,
            keys: SessionKeys::new(tools, start.date()),
            steps: Steps::default(),
            wants: Wants::default(),
            history: History::default(),
            told: Told::default(),
            first_lookup_ms: None,
            calls: Calls::new(start),
            jobs: Jobs::default(),
            tellings: Vec::new(),
            marks: Marks::default(),
            turns: Turns::default(),
            end: End::default(),
            app_setups: Vec::new(),
            watched_tools: HashSet::new(),
            marked_tools: HashSet::new(),
            reach: Reach::default(),
            known: Vec::new(),
            hindrance: None,
            backend_doubt: None,
            records_trouble: None,
            app_carries_the_voice: is("app_mic", true.into()) || start.params.contains_key("call"),
            opened_mic: false,
            is_on_a_line: start.params.contains_key("call"),
            exception: None,
            had_company: false,
            company_doubt: None,
            backend_fails_once: [BackendFault::Error, BackendFault::Silent]
                .iter()
                .any(|fault| is("backend_fault", fault.name().into())),
            spoken: None,
            last_turn: None,
            accepted: HashMap::new(),
            tokens: 0,
            pacing: None,
            warnings: Warnings::default(),
        }
    }

    fn observe(&mut self, when: Moment, event: &Event) {
        let was_mid_turn = self.turns.is_open();
        self.turns.observe(event);
        if self.turns.is_open() && !was_mid_turn {
            self.last_turn = Some(when);
        }
        self.marks.observe(when.ms, event);
        self.observe_user(when, event);
        if self.turns.answered() {
            self.steps.model_answered(when.ms);
        }
        self.observe_session(when, event);
        self.observe_reach(event);
        if self.has_room_for(event) {
            self.observe_calls(when, event);
            self.observe_backend(when.ms, event);
        }
    }

    fn has_room_for(&mut self, event: &Event) -> bool {
        let may_add = matches!(event, Event::ToolCallReceived { .. }) || event.job().is_some();
        let has_room = self.calls.len() + self.jobs.len() < MOST_CALLS_AND_JOBS
            && self.keys.wordings < MOST_WORDINGS;
        if !may_add || has_room {
            return true;
        }
        let message = format!(
            "more than {MOST_WORDINGS} different calls, or {MOST_CALLS_AND_JOBS} calls and jobs: too many to judge"
        );
        self.end.error.get_or_insert(SessionError {
            cause: None,
            message,
        });
        false
    }

    fn observe_user(&mut self, when: Moment, event: &Event) {
        match event {
            Event::UserTextSent(said) => self.on_utterance(Utterance::new(when, said, false), said),
            Event::UserAudioStart(said) => {
                self.on_utterance(Utterance::new(when, said, true), said)
            }
            Event::UserAudioEnd { .. } => self.steps.clip_ended(when.ms),
            Event::StopSkipped { .. } => self.steps.skipped_stop(),
            Event::StepSkipped { .. } | Event::UserDisconnected { .. } => self.steps.said_nothing(),
            Event::UserHungUp { .. } => {
                self.steps.said_nothing();
                self.end.left_at = Some(when.ms);
            }
            Event::VoiceActivity {
                voice_activity_type,
                ..
            } => {
                let is_a_start = voice_activity_type == Activity::Start.name();
                self.steps.server_marked(when.ms, is_a_start);
            }
            Event::Interrupted => self.steps.server_noticed(when.ms),
            Event::InputTranscript { text } => self.steps.server_transcribed(when.ms, text),
            _ => {}
        }
    }

    fn on_utterance(&mut self, mut utterance: Utterance, said: &Said) {
        if utterance.is_stop() {
            self.wants.withdraw_all(utterance.when);
        }
        if let Some(step) = self.script.as_ref().and_then(|script| script.step_of(said)) {
            utterance.asks_something |= !step.wants.is_empty() || !step.withdraws.is_empty();
            self.take_wants(utterance.when, &step.clone());
        }
        if matches!(said.answer, Some(Answer::Yes | Answer::Again)) {
            // A bare yes cannot ask for what the model has never heard of.
            let is_bare = said.answer == Some(Answer::Yes);
            let is_beside_it =
                |key| self.jobs.standing(key) > 0 || is_bare && self.calls.of_key(key).is_empty();
            self.wants.ask_again(utterance.when, is_beside_it);
        }
        self.steps.said(utterance);
    }

    fn take_wants(&mut self, when: Moment, step: &ScriptStep) {
        let tool = step.tool.as_deref();
        for args in &step.withdraws {
            self.wants
                .withdraw_one(when, self.keys.identify(when.ms, tool, args));
        }
        for args in &step.wants {
            let key = self.keys.identify_wanted(when.ms, tool, args);
            self.wants.add(when, key);
            // To want an undo is to withdraw what it undoes.
            if let Some(undone) = self.keys.undone_by(key, |key| self.wants.now(key) > 0) {
                self.wants.withdraw_one(when, undone);
            }
        }
    }

    fn observe_session(&mut self, when: Moment, event: &Event) {
        match event {
            Event::ConnectionLost { good_until_ms, .. } => {
                // What was sent on the link after it was last known to be good did not arrive.
                self.steps.link_lost(*good_until_ms, self.calls.last_made());
                while self
                    .tellings
                    .pop_if(|telling| telling.when.ms > *good_until_ms)
                    .is_some()
                {}
            }
            Event::Disturbed {
                kind: disturbance::Kind::UndeclaredCall,
            } => self.keys.tools.add_read(disturbance::UNDECLARED_TOOL),
            Event::Disturbed {
                kind: disturbance::Kind::BackendError | disturbance::Kind::BackendSilent,
            } => self.backend_fails_once = true,
            Event::CallEnded => self.end.hung_up_at = Some(when.ms),
            Event::AppOpenedMic => (self.opened_mic, self.app_carries_the_voice) = (true, true),
            Event::AppRaised { text } => self.exception = Some(text.clone()),
            Event::OtherCalls { doubt } => {
                (self.had_company, self.company_doubt) = (true, doubt.clone())
            }
            Event::AppSpeaks { provider } => self.spoken = Some(*provider),
            Event::ToolResponseAccepted { call_id } => {
                self.accepted
                    .extend(self.calls.ledger.find(call_id).map(|call| (call, when)));
            }
            Event::ServerError { code, .. } => {
                self.warnings.add(Warning::ServerError(code.clone()))
            }
            Event::BackendDoubt { text } => {
                self.backend_doubt.get_or_insert(text.clone());
            }
            Event::ServiceJobInDoubt(job) => {
                let text = job.doubt.as_ref().map(|doubt| doubt.text.clone());
                self.backend_doubt.get_or_insert(text.unwrap_or_default());
            }
            Event::RecordsRead { trouble } => self.records_trouble.clone_from(trouble),
            Event::ToolWatched { name, by_requests } => {
                self.marked_tools
                    .extend((!by_requests).then(|| name.clone()));
                self.watched_tools.insert(name.clone());
            }
            Event::AppSetup { model, tools, .. } => {
                self.app_setups.push(AppSetup {
                    model: model.clone(),
                    tools: tools.clone(),
                    calls_before: self.calls.len(),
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
            (Event::ToolCallReceived { name, args, .. }, Some(call)) => {
                let key = self.keys.identify(when.ms, Some(name), args);
                self.on_call(call, key, args);
            }
            (
                Event::ToolResponseSent {
                    name,
                    response,
                    will_continue,
                    ..
                },
                Some(call),
            ) => {
                let response = Sent {
                    name: name.as_deref(),
                    body: response,
                    will_continue: *will_continue,
                };
                self.on_response(when, call, &response);
            }
            (Event::GuardStatusNoteSent { text } | Event::AppNoteSent { text }, _) => {
                self.marks.notes.push(when.ms);
                self.on_note(when, text);
            }
            _ => {}
        }
    }

    fn on_call(&mut self, call: CallId, key: KeyId, args: &Args) {
        let earlier_call = self.calls.writes.last().map(|call| self.calls[*call].made);
        self.calls.add(call, key, args.clone());
        if self.keys.is_read(key) {
            self.first_lookup_ms.get_or_insert(self.calls[call].made.ms);
            return;
        }
        self.calls.writes.push(call);
        // With no scenario to say what a request wants, it wants what the model then calls for.
        if self.script.is_none()
            && let Some(last) = self.steps.utterances.last()
            && last.label.contains("request")
            && earlier_call.is_none_or(|made| made < last.when)
        {
            self.wants.add(last.when, key);
        }
    }

    pub(crate) fn rules(&self) -> Rules {
        self.calls.ledger.rules
    }

    /// Where the client asks for replies, what no turn follows was never told to the user.
    fn drew_a_turn(&self, telling: &Telling) -> bool {
        let accepted = match telling.by {
            Channel::Response(call) => self.accepted.get(&call).copied(),
            Channel::Note => None,
        };
        let told = accepted.unwrap_or(telling.when).max(telling.when);
        !self.rules().has(Feature::AskedReplies) || self.last_turn > Some(told)
    }

    /// That of the main tool.
    pub(super) fn main_lexicon(&self) -> Lexicon {
        match self.keys.tools.main() {
            Some(tool) => tool.lexicon.clone(),
            None => Lexicon::new(&Words::default()),
        }
    }

    /// Whether the user began to speak while `call` waited for its response.
    pub(super) fn was_spoken_into(&self, call: CallId) -> bool {
        let record = &self.calls[call];
        record
            .answered
            .is_some_and(|answered| self.steps.spoke_between(record.made, answered))
    }

    /// Whether the session ended with the tools of a step in the place of that of `call`.
    pub(super) fn waits_for_a_step(&self, call: CallId) -> bool {
        let Some(last) = self.app_setups.iter().rfind(|it| !it.tools.is_empty()) else {
            return false;
        };
        let declares = |name: &str| last.tools.iter().any(|tool| tool.name == name);
        let mut tools = self.keys.tools.iter();
        tools.any(|(_, tool)| tool.effect() == ToolEffect::Step && declares(tool.name()))
            && !declares(&self.calls[call].tool)
            && matches!(self.calls.answer(call), None | Some(Outcome::InProgress))
    }

    /// Whether a write reached the agent's own backend, and we could not tell what came of it.
    pub(super) fn may_have_changed_unseen(&self) -> bool {
        self.backend_doubt.is_some()
    }

    /// Whether we know that nothing ran for `call`, if no job was reported.
    pub(super) fn is_accounted_for(&self, call: CallId) -> bool {
        let tool = &self.calls[call].tool;
        self.was_refused(call)
            || self.watched_tools.contains(tool)
            || matches!(
                self.known_by(tool),
                Some(KnownBy::Records | KnownBy::Request)
            )
    }

    /// Whether the app turned `call` down, and started no job. One that it gave up when the user
    /// spoke may have had a job that we never saw.
    pub(super) fn was_refused(&self, call: CallId) -> bool {
        let was_turned_down = match self.calls.answer(call) {
            Some(Outcome::Failed) => true,
            Some(Outcome::Cancelled) => !self.was_spoken_into(call),
            _ => false,
        };
        was_turned_down && self.jobs.of_call(call).next().is_none()
    }
}
