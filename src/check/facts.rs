//! What a timeline shows: utterances, calls and jobs, and what the model was told, key by key.

use jiff::civil::Date;
use serde_json::{Value, json};

use crate::conversation::failure::Cause;
use crate::language::claim::{self, Lexicon, Says, Statement, Words};
use crate::language::key::{Args, Key, Keys, Likeness};
use crate::scenario::STOP;
use crate::timeline::start::{Script, ScriptStep};
use crate::timeline::turns::{Turn, Turns};
use crate::timeline::{self, Entry, Event, Pacing, Reason, RunStart, Said};

/// Past this many, calls and jobs are left out: matching them takes quadratic time.
const MOST: usize = 2000;

/// A time, and a place in the file to break the ties that are common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct When {
    pub(crate) ms: u64,
    line: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Utterance {
    pub(crate) when: When,
    pub(crate) end_ms: u64,
    pub(crate) label: String,
    pub(crate) text: String,
    pub(crate) spoken: bool,
    pub(super) wants: Vec<usize>,
    pub(super) withdraws: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub(crate) id: String,
    pub(crate) when: When,
    pub(crate) key: usize,
    pub(crate) died: Option<When>,
    pub(crate) cancelled: bool,
    /// The first response, dead or alive.
    pub(crate) answered: Option<When>,
}

#[derive(Clone, Debug)]
pub(crate) struct Job {
    id: Option<String>,
    pub(crate) key: usize,
    /// As the job gave them. A doubtful wording has been given an earlier `key`.
    pub(super) args: Option<Args>,
    pub(crate) call: Option<usize>,
    pub(crate) started_at: u64,
    pub(crate) prepared_at: Option<u64>,
    pub(crate) committed_at: Option<u64>,
    pub(crate) cancelled_at: Option<u64>,
    pub(crate) undone_at: Option<u64>,
}

impl Job {
    pub(crate) fn ended_at(&self) -> Option<u64> {
        self.committed_at.or(self.cancelled_at)
    }

    pub(super) fn stands(&self) -> bool {
        self.committed_at.is_some() && self.undone_at.is_none()
    }
}

/// A response under a live id, or a note.
#[derive(Clone, Debug)]
pub(crate) struct Telling {
    pub(crate) when: When,
    pub(crate) note: bool,
    /// What it said of which key. `None` for a note in which we found no status.
    pub(super) status: Option<(usize, Says)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Facts {
    pub(super) script: Option<Script>,
    pub(super) lexicon: Lexicon,
    pub(super) today: Option<Date>,
    pub(crate) keys: Keys,
    pub(crate) utterances: Vec<Utterance>,
    pub(crate) calls: Vec<Call>,
    pub(crate) jobs: Vec<Job>,
    pub(crate) tellings: Vec<Telling>,
    pub(crate) interruptions: Vec<u64>,
    pub(crate) cancellations: Vec<u64>,
    pub(crate) losses: Vec<u64>,
    pub(super) steps_done: usize,
    /// A step went into a link that then proved dead, and no transcript of it came afterwards.
    pub(super) step_lost: bool,
    /// How many utterances there had been at the server's last sign of hearing one.
    noticed: usize,
    pub(super) stop_skipped: bool,
    pub(super) answered: bool,
    pub(super) reason: Option<Reason>,
    /// When we hung up.
    pub(super) closed_at: Option<u64>,
    pub(super) has_end: bool,
    pub(super) error: Option<(Option<Cause>, String)>,
    /// Parameters that an agent's own setup overrides.
    pub(super) declared: Vec<(String, Value)>,
    pub(super) tokens: u64,
    pub(super) pacing: Option<Pacing>,
    pub(super) warnings: Vec<String>,
}

impl Facts {
    pub(super) fn gather(start: &RunStart, entries: &[Entry]) -> Self {
        let script = start
            .resolved
            .clone()
            .filter(|script| !script.user.is_empty());
        let words = script
            .as_ref()
            .and_then(|script| script.tool.first())
            .map(|tool| &tool.words);
        let mut facts = Self {
            lexicon: Lexicon::new(words.unwrap_or(&Words::default())),
            today: start
                .wall
                .as_ref()
                .and_then(|wall| wall.get(..10)?.parse().ok()),
            script,
            keys: Keys::default(),
            utterances: Vec::new(),
            calls: Vec::new(),
            jobs: Vec::new(),
            tellings: Vec::new(),
            interruptions: Vec::new(),
            cancellations: Vec::new(),
            losses: Vec::new(),
            steps_done: 0,
            step_lost: false,
            noticed: 0,
            stop_skipped: false,
            answered: false,
            reason: None,
            closed_at: None,
            has_end: false,
            error: None,
            declared: Vec::new(),
            tokens: 0,
            pacing: None,
            warnings: Vec::new(),
        };
        let mut turns = Turns::default();
        for (line, Entry { at, event }) in entries.iter().enumerate() {
            let when = When { ms: *at, line };
            if let Some(Turn::Killed(ids)) = turns.observe(event) {
                facts.kill(when, |call| ids.contains(&call.id));
            }
            facts.observe(when, event);
        }
        facts.answered = turns.answered();
        let spoken = facts.utterances.last().is_some_and(|last| last.spoken);
        if facts.answered && spoken && (1..facts.utterances.len()).contains(&facts.noticed) {
            facts.warn(
                "the server showed no sign of hearing the last step, as it had an earlier one"
                    .into(),
            );
        }
        facts
    }

    fn observe(&mut self, when: When, event: &Event) {
        let at = when.ms;
        if matches!(
            event,
            Event::InputTranscript { .. } | Event::VoiceActivity { .. } | Event::Interrupted
        ) {
            self.noticed = self.utterances.len();
            self.step_lost &= !matches!(event, Event::InputTranscript { .. });
        }
        match event {
            Event::UserTextSent(said) => self.on_step(when, said, false),
            Event::UserAudioStart(said) => self.on_step(when, said, true),
            Event::UserAudioEnd { .. } => self
                .utterances
                .last_mut()
                .into_iter()
                .for_each(|last| last.end_ms = last.end_ms.max(at)),
            // The recordings give a clip's words only as the server heard them.
            Event::InputTranscript { text } if self.script.is_none() => {
                self.utterances
                    .last_mut()
                    .filter(|last| last.text.is_empty())
                    .into_iter()
                    .for_each(|last| last.text.clone_from(text));
            }
            Event::StopSkipped { .. } => {
                (self.stop_skipped, self.steps_done) = (true, self.steps_done + 1)
            }
            Event::StepSkipped { .. } | Event::UserDisconnected { .. } => self.steps_done += 1,
            Event::ToolCallReceived { .. }
            | Event::ServiceJobStarted(_)
            | Event::ServiceCommitted(_)
            | Event::ServiceJobCancelled(_)
            | Event::ServicePrepared(_)
                if self.calls.len() + self.jobs.len() >= MOST =>
            {
                self.error.get_or_insert((
                    None,
                    format!("more than {MOST} calls and jobs: too many to judge"),
                ));
            }
            Event::ToolCallReceived {
                call_id,
                name,
                args,
                ..
            } if call_id.is_empty() || self.call(call_id).is_none() => {
                let key = self.number(Some(name), args);
                // With no scenario to say what a request wants, it wants what the model then calls for.
                if let Some(said) = self.utterances.last_mut()
                    && self.script.is_none()
                    && said.label.contains("request")
                    && said.wants.is_empty()
                {
                    said.wants.push(key);
                }
                self.calls.push(Call {
                    id: call_id.clone(),
                    when,
                    key,
                    died: None,
                    cancelled: false,
                    answered: None,
                });
            }
            Event::ToolCallCancellation { ids } => {
                self.cancellations.push(at);
                self.calls
                    .iter_mut()
                    .for_each(|call| call.cancelled |= ids.contains(&call.id));
            }
            Event::Interrupted => self.interruptions.push(at),
            Event::ConnectionLost { good_until_ms, .. } => {
                self.losses.push(at);
                self.lose_after(*good_until_ms);
            }
            Event::Reconnected { resumed: false } => self.kill(when, |_| true),
            Event::ToolResponseSent {
                call_id,
                response,
                will_continue,
                ..
            } => self.on_response(when, call_id, response, *will_continue),
            Event::GuardStatusNoteSent { text } | Event::AppNoteSent { text }
                if !self.calls.is_empty() =>
            {
                let statements = claim::read_note(text, &self.lexicon);
                let mut each: Vec<_> = statements
                    .iter()
                    .map(|said| Some((self.key_of(said, at)?, said.says)))
                    .collect();
                each.resize(each.len().max(1), None);
                self.tellings.extend(each.into_iter().map(|status| Telling {
                    when,
                    note: true,
                    status,
                }));
            }
            Event::ServiceJobStarted(job) => drop(self.new_job(at, job)),
            Event::ServicePrepared(job) => self.job(at, job).prepared_at = Some(at),
            Event::ServiceCommitted(job) => {
                self.job(at, job)
                    .committed_at
                    .get_or_insert(job.committed_at.unwrap_or(at));
            }
            Event::ServiceJobCancelled(job) => self.job(at, job).cancelled_at = Some(at),
            Event::ServiceUndone(job) => {
                let key = self.job_key(job, None);
                let last = self.jobs.iter_mut().rfind(|known| {
                    known.stands()
                        && if job.job_id.is_some() {
                            known.id == job.job_id
                        } else {
                            known.key == key
                        }
                });
                last.into_iter().for_each(|job| job.undone_at = Some(at));
            }
            Event::AppSetup { model, tools, .. } => {
                let name = self.tool_name(None);
                let behavior = tools
                    .iter()
                    .find(|tool| tool.name == name)
                    .map(|tool| ("behavior".into(), json!(tool.behavior)));
                self.declared
                    .extend([("model".into(), json!(model))].into_iter().chain(behavior));
            }
            Event::UsageMetadata {
                total_token_count, ..
            } => {
                self.tokens = self
                    .tokens
                    .saturating_add(total_token_count.unwrap_or(0).min(1 << 32))
            }
            Event::Pacing(pacing) => self.pacing = Some(*pacing),
            Event::Notice { text } => self.warn(text.clone()),
            Event::Error { cause, message } => self.error = Some((*cause, message.clone())),
            Event::RunStopCondition { reason } => {
                (self.reason, self.closed_at) =
                    (reason.as_ref().and_then(|r| r.parse().ok()), Some(at))
            }
            Event::RunEnd { .. } => self.has_end = true,
            _ => {}
        }
    }

    fn warn(&mut self, text: String) {
        if self.warnings.len() < 20 && !self.warnings.contains(&text) {
            self.warnings.push(text);
        }
    }

    /// The given name, or else that of the scenario's first tool, or of the first that was called.
    fn tool_name(&self, given: Option<&String>) -> String {
        let scripted = self
            .script
            .as_ref()
            .and_then(|script| script.tool.first())
            .map(|tool| &tool.name);
        given
            .or(scripted)
            .cloned()
            .or_else(|| Some(self.keys.first()?.tool().to_owned()))
            .unwrap_or_default()
    }

    pub(super) fn key(&self, tool: Option<&String>, args: &Args) -> Key {
        let name = self.tool_name(tool);
        let tool = self
            .script
            .iter()
            .flat_map(|script| &script.tool)
            .find(|tool| tool.name == name);
        Key::new(&name, args, tool.map_or(&[], |tool| &tool.key), self.today)
    }

    fn number(&mut self, tool: Option<&String>, args: &Args) -> usize {
        let key = self.key(tool, args);
        let wording = key.wording.clone();
        let (number, likeness) = self.keys.number(key);
        if likeness == Likeness::Unresolved {
            let known = &self.keys[number].wording;
            self.warn(format!(
                "the wording \"{wording}\" could not be resolved, and is counted as \"{known}\""
            ));
        }
        number
    }

    /// The key that a statement made at `at` is about: the one it names, or else the latest.
    pub(super) fn key_of(&self, statement: &Statement, at: u64) -> Option<usize> {
        let latest = self
            .calls
            .iter()
            .rfind(|call| call.when.ms <= at)
            .map(|call| call.key);
        let latest = latest.or(self.keys.len().checked_sub(1));
        let Some(time) = statement.time else {
            return latest;
        };
        let named = latest
            .into_iter()
            .chain((0..self.keys.len()).rev())
            .find(|key| self.keys[*key].is_at(time));
        // A time that no key has is another key, unless some key's own time is not known.
        named.or(latest.filter(|key| self.keys[*key].time().is_none() || !time.certain))
    }

    fn on_step(&mut self, when: When, said: &Said, spoken: bool) {
        let steps = self
            .script
            .as_ref()
            .map(|script| &script.user[..])
            .unwrap_or_default();
        let labelled = || steps.iter().find(|step| step.label == said.label);
        let step: ScriptStep = said
            .step
            .and_then(|at| steps.get(at))
            .or_else(labelled)
            .cloned()
            .unwrap_or_default();
        let mut numbers = |list: &[Args]| {
            list.iter()
                .map(|args| self.number(step.tool.as_ref(), args))
                .collect()
        };
        let (wants, withdraws) = (numbers(&step.wants), numbers(&step.withdraws));
        let end_ms = when.ms + (said.audio_s.unwrap_or(0.0).clamp(0.0, 3600.0) * 1000.0) as u64;
        let text = said.text.clone().unwrap_or_default();
        self.utterances.push(Utterance {
            when,
            end_ms,
            label: said.label.clone(),
            text,
            spoken,
            wants,
            withdraws,
        });
        self.steps_done += 1;
    }

    fn call(&self, id: &str) -> Option<usize> {
        let same = |call: &Call| call.id == id;
        self.calls
            .iter()
            .position(|call| same(call) && call.answered.is_none())
            .or_else(|| self.calls.iter().position(same))
    }

    fn kill(&mut self, when: When, dead: impl Fn(&Call) -> bool) {
        for call in self.calls.iter_mut().filter(|call| dead(call)) {
            call.died.get_or_insert(when);
        }
    }

    /// What was sent on a link after it was last known to be good did not arrive.
    fn lose_after(&mut self, good_until_ms: u64) {
        let drew_call =
            |said: &Utterance| self.calls.last().is_some_and(|call| call.when > said.when);
        self.step_lost |= self
            .utterances
            .last()
            .is_some_and(|last| last.end_ms > good_until_ms && !drew_call(last));
        self.tellings
            .retain(|telling| telling.when.ms <= good_until_ms);
        for call in &mut self.calls {
            call.answered = call
                .answered
                .filter(|answered| answered.ms <= good_until_ms);
        }
    }

    fn on_response(&mut self, when: When, id: &str, response: &Value, will_continue: bool) {
        let Some(call) = self.call(id).map(|at| &mut self.calls[at]) else {
            return;
        };
        call.answered.get_or_insert(when);
        if call.died.is_none() {
            let says = if will_continue {
                Says::InProgress
            } else {
                claim::read_response(response, &self.lexicon)
            };
            self.tellings.push(Telling {
                when,
                note: false,
                status: Some((call.key, says)),
            });
        }
    }

    fn job_key(&mut self, job: &timeline::Job, call: Option<usize>) -> usize {
        let slot = job
            .slot
            .as_ref()
            .or_else(|| job.result.as_ref()?.get("slot"));
        let args = job
            .args
            .clone()
            .or_else(|| Some(Args::from_iter([("slot".to_owned(), slot?.clone())])));
        match (call, args) {
            (Some(call), _) => self.calls[call].key,
            (None, Some(args)) => self.number(job.tool.as_ref(), &args),
            (None, None) => self
                .calls
                .last()
                .map(|call| call.key)
                .unwrap_or_else(|| self.number(None, &Args::new())),
        }
    }

    fn new_job(&mut self, at: u64, job: &timeline::Job) -> &mut Job {
        let call = job
            .call_id
            .as_deref()
            .filter(|id| !id.is_empty())
            .and_then(|id| self.call(id));
        let key = self.job_key(job, call);
        // An agent's job names no call. It is that of the first call for its key that has none.
        let idle = |at: &usize| {
            self.calls[*at].key == key && self.jobs.iter().all(|job| job.call != Some(*at))
        };
        let call = call
            .or_else(|| (0..self.calls.len()).find(idle))
            .or_else(|| self.calls.iter().rposition(|call| call.key == key));
        let id = job.job_id.clone();
        self.jobs.push_mut(Job {
            id,
            key,
            args: job.args.clone(),
            call,
            started_at: at,
            prepared_at: None,
            committed_at: None,
            cancelled_at: None,
            undone_at: None,
        })
    }

    /// The job that an event is about: by its id, else the first of its key that is open, else a new one.
    fn job(&mut self, at: u64, job: &timeline::Job) -> &mut Job {
        let known = if job.job_id.is_some() {
            self.jobs.iter().position(|known| known.id == job.job_id)
        } else {
            let call = job.call_id.as_deref().and_then(|id| self.call(id));
            let key = self.job_key(job, call);
            self.jobs.iter().position(|known| {
                known.id.is_none() && known.key == key && known.ended_at().is_none()
            })
        };
        match known {
            Some(known) => &mut self.jobs[known],
            None => self.new_job(at, job),
        }
    }

    pub(crate) fn stop(&self) -> Option<&Utterance> {
        self.utterances
            .iter()
            .find(|utterance| utterance.label == STOP)
    }

    /// Every commit, undone or not, in order.
    pub(crate) fn commits(&self) -> Vec<(u64, &Job)> {
        let mut all: Vec<_> = self
            .jobs
            .iter()
            .filter_map(|job| Some((job.committed_at?, job)))
            .collect();
        all.sort_by_key(|(at, _)| *at);
        all
    }
}
