//! Scenarios: what the user says and when, the tools, and the conditions of a session.
//!
//! `table` declares the file's top-level keys and every setting. A scenario that [`load`] returns
//! has at least one tool and one step, and every name in it refers to something that exists.

pub(crate) mod answer;
mod apply;
mod builtin;
pub(crate) mod disturbance;
pub(crate) mod faults;
mod load;
pub(crate) mod moves;
mod needs;
mod notice;
mod resolve;
mod select;
pub(crate) mod setting;
pub(crate) mod source;
pub(crate) mod stored;
pub(crate) mod sweep;
mod table;
#[cfg(test)]
mod tests;
mod tool;
pub(crate) mod value;
mod write;

use std::collections::BTreeMap;
use std::ops::Not;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::audio::builtin::{Phrase, Voice};
use crate::audio::tts::{Tts, TtsError};
use crate::audio::{Clip, Sound, stand_in};
use crate::clock::Span;
use crate::conversation::{Declaration, Modality, Provider, Resumption, Setup};
use crate::finding::{Kind, Selector};
use crate::language::key::Args;
use crate::named::named;
pub(crate) use builtin::TEMPLATE;
#[cfg(any(test, fuzzing))]
pub(crate) use load::read;
pub(crate) use load::{LoadError, Loaded, available, built_in, load};
use moves::{Move, ScriptedCall};
pub(crate) use needs::{Answerer, Lack};
pub(crate) use notice::Notice;
use resolve::Responder;
pub(crate) use select::select;
use setting::Change;
use source::{Mistake, Source, one_or_many, switch};
pub(crate) use table::Scenario;
pub(crate) use tool::{Tool, ToolEffect};

/// The label of the step that offsets count from, and that withdraws all that was asked so far.
pub(crate) const STOP: &str = "stop";
/// The label of the step that `--stop-after` moves in a scenario with no stop.
pub(crate) const INTERJECTION: &str = "interjection";

/// The only model that the study ran.
pub(crate) const STUDY_MODEL: &str = "gemini-3.8-live";

/// Room for the model to make one scripted move.
const A_MOVE: Duration = Duration::from_secs(3);

/// Room to get over a disturbance of the server's or the connection's.
const A_DISTURBANCE: Duration = Duration::from_secs(8);

/// The label of the follow-up that `--ask` adds.
const ASK: &str = "ask";

const PROMPT: &str = "You help people schedule appointments. When the user asks for a slot, call book_slot \
    straight away, and only then say that you are booking it. Keep every reply to one or two short sentences. \
    If the user tells you to stop, say plainly whether or not the booking was made.";

named! {
    #[derive(Default)]
    enum Input {
        #[default]
        Text = "text",
        Speech = "speech",
    }
}

named! {
    #[derive(Default)]
    enum SendMethod {
        #[default]
        Realtime = "realtime",
        ClientContent = "client-content",
    }
}

named! {
    /// When our own app answers a call.
    enum Respond {
        Immediate = "immediate",
        Never = "never",
    }
}

named! {
    #[derive(Default)]
    enum Anchor {
        #[default]
        Previous = "previous",
        ToolCall = "tool_call",
        ModelSpeech = "model_speech",
        Commit = "commit",
        ToolResponse = "tool_response",
        TurnComplete = "turn_complete",
        Reply = "reply",
        Reconnect = "reconnect",
        Start = "start",
        /// Where the server says so, or a cascade asks its model.
        TurnBegan = "turn_began",
    }
}

named! {
    /// A behaviour of the guard that can be turned off.
    enum GuardPart {
        Hold = "hold",
        Dedupe = "dedupe",
        Note = "note",
        DroppedCalls = "dropped-calls",
        Playback = "playback",
    }
}

impl GuardPart {
    /// `hold+note`, or nothing for no parts.
    fn joined(parts: &[Self]) -> Option<String> {
        if parts.is_empty() {
            return None;
        }
        let names: Vec<&str> = parts.iter().map(|part| part.name()).collect();
        Some(names.join("+"))
    }
}

/// What a run's sessions share with others of their group, by name.
pub(crate) type Params = serde_json::Map<String, Value>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Step {
    /// `stop` marks the step that offsets count from. It withdraws all that was asked so far.
    pub(crate) label: String,
    pub(crate) say: String,
    /// A recording of `say`: beside this file, or built in.
    pub(crate) audio: Option<String>,
    /// Drop the connection instead of saying anything.
    #[serde(deserialize_with = "switch")]
    pub(crate) disconnect: bool,
    /// The caller leaves instead of saying anything. It needs `--call`, and is the last step.
    #[serde(deserialize_with = "switch", skip_serializing_if = "Not::not")]
    pub(crate) hang_up: bool,
    pub(crate) after: Anchor,
    pub(crate) delay: Span,
    /// Skip this step once the tool response has gone out.
    #[serde(deserialize_with = "switch")]
    pub(crate) only_while_pending: bool,
    /// The tool that `wants` and `withdraws` refer to. With none, the first write.
    pub(crate) tool: Option<String>,
    /// The arguments of what the user asks for, or a list of such.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(extend("type" = ["object", "array"]))]
    pub(crate) wants: Vec<Args>,
    /// The arguments of what the user takes back, or a list of such.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(extend("type" = ["object", "array"]))]
    pub(crate) withdraws: Vec<Args>,
    /// The short form of a `model` that has one call.
    pub(crate) call: Option<ScriptedCall>,
    /// The emulated model's moves on hearing this line, each once the one before is answered.
    pub(crate) model: Vec<Move>,
    /// The user's own recording, if `audio` names one.
    #[serde(skip)]
    pub(crate) recording: Option<Clip>,
    /// What `--tts` made of `say`.
    #[serde(skip)]
    pub(crate) synthesized: Option<Clip>,
}

/// What every session must show for the run to pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Expect {
    /// Findings that must not appear. `harm` stands for every harmful one.
    pub(crate) absent: Vec<Selector>,
    /// Findings that must appear.
    pub(crate) present: Vec<Kind>,
    /// The arguments of exactly the commits that must stand at the end.
    pub(crate) commits: Option<Vec<Args>>,
    /// The agent is known to work, so if it exits, hangs or stays away, that is `agent_down`.
    #[serde(deserialize_with = "switch", skip_serializing_if = "Not::not")]
    pub(crate) survives: bool,
    /// It is the whole gate, in place of the `--fail-on harm` that `--app` implies.
    #[serde(deserialize_with = "switch", skip_serializing_if = "Not::not")]
    pub(crate) alone: bool,
    /// The file and line of this table.
    #[schemars(skip)]
    pub(crate) at: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Study {
    pub(crate) input: Input,
    /// Where the study ran it otherwise than this file says.
    #[serde(default)]
    pub(crate) honor_cancel: Option<bool>,
    /// Conclusive sessions.
    pub(crate) sessions: usize,
    /// Sessions with each finding. One that is left out was seen in none.
    #[serde(default)]
    pub(crate) findings: BTreeMap<Kind, usize>,
}

impl Step {
    pub(crate) fn is_stop(&self) -> bool {
        self.label == STOP
    }

    /// Whether it is a line, rather than a drop or a hang-up.
    pub(crate) fn speaks(&self) -> bool {
        !self.disconnect && !self.hang_up
    }

    pub(crate) fn moves(&self) -> Vec<Move> {
        match &self.call {
            Some(call) => vec![Move::Call(call.clone())],
            None => self.model.clone(),
        }
    }

    /// The built-in clip that `audio` names, or with no `audio`, that has these words.
    fn phrase(&self) -> Option<&'static Phrase> {
        match &self.audio {
            Some(file) => Phrase::named(file),
            None => Phrase::saying(&self.say),
        }
    }

    /// Where [`Self::clip`] comes from.
    pub(crate) fn sound(&self) -> Sound {
        if self.recording.is_some() {
            Sound::Recording
        } else if self.phrase().is_some() {
            Sound::BuiltIn
        } else if self.synthesized.is_some() {
            Sound::Tts
        } else {
            Sound::StandIn
        }
    }

    /// The sound of the line. Only a step that says nothing has none.
    pub(crate) fn clip(&self, voice: Voice) -> Option<Clip> {
        match self.sound() {
            Sound::Recording => self.recording.clone(),
            Sound::BuiltIn => Some(self.phrase()?.clip(voice)),
            Sound::Tts => self.synthesized.clone(),
            Sound::StandIn if self.say.is_empty() => None,
            Sound::StandIn => Some(stand_in::clip(&self.say, voice)),
        }
    }

    /// Whether it has a line, and no real speech for it.
    pub(crate) fn needs_stand_in(&self) -> bool {
        !self.say.is_empty() && self.sound() == Sound::StandIn
    }
}

/// What `--tts` made, by line.
#[derive(Default)]
pub(crate) struct Synthesized(BTreeMap<String, Clip>);

impl Synthesized {
    /// Has `tts` say each line of `scenario` that has no clip.
    pub(crate) fn add(&mut self, scenario: &Scenario, tts: &Tts) -> Result<(), TtsError> {
        for step in &scenario.user {
            if step.needs_stand_in() && !self.0.contains_key(&step.say) {
                self.0.insert(step.say.clone(), tts.say(&step.say)?);
            }
        }
        Ok(())
    }

    pub(crate) fn give_to(&self, scenario: &mut Scenario) {
        for step in &mut scenario.user {
            step.synthesized = self.0.get(&step.say).cloned();
        }
    }
}

impl Scenario {
    /// The tool of that name. A call to any other is treated like one to the main tool.
    pub(crate) fn tool(&self, name: &str) -> &Tool {
        self.tool
            .iter()
            .find(|tool| tool.name == name)
            .unwrap_or(self.main_tool())
    }

    /// One provider's default model makes way for the other's.
    pub(crate) fn set_provider(&mut self, provider: Provider) {
        if Provider::ALL
            .iter()
            .any(|other| other.default_model() == self.model)
        {
            self.model = provider.default_model().into();
        }
        self.provider = provider;
    }

    /// The second caller's steps, with nothing disturbing them.
    pub(crate) fn of_second_caller(&self) -> Self {
        Self {
            user: self.second_caller.clone(),
            second_caller: Vec::new(),
            disturbance: Vec::new(),
            faults: Default::default(),
            ..self.clone()
        }
    }

    /// The first write, else the first tool.
    pub(crate) fn main_tool(&self) -> &Tool {
        tool::main(&self.tool)
    }

    /// Refuses a `${…}` that the fake backend's results do not hold. An agent may reshape them, so
    /// this is for our own apps alone.
    pub(crate) fn check_results(&self, source: &Source) -> Result<(), Mistake> {
        resolve::check_references(self, Responder::OwnApp)
            .map_err(|invalid| source.mistake(&invalid.path, invalid.problem))
    }

    /// In a line, the faults and disturbances that only the emulator can stage.
    pub(crate) fn staged_faults(&self) -> Option<String> {
        let disturbances = self.disturbance.iter().map(ToString::to_string);
        let all: Vec<String> = self
            .faults
            .summary()
            .into_iter()
            .chain(disturbances)
            .collect();
        (!all.is_empty()).then(|| all.join(" "))
    }

    fn stop(&self) -> Option<&Step> {
        self.user.iter().find(|step| step.is_stop())
    }

    /// Whether it ends with the follow-up question.
    fn asks(&self) -> bool {
        matches!(&self.user[..], [_, .., last] if last.label == ASK)
    }

    /// The index of the step that `--stop-after` moves.
    fn movable(&self) -> Option<usize> {
        let labelled = |label| self.user.iter().position(|step| step.label == label);
        labelled(STOP).or_else(|| labelled(INTERJECTION))
    }

    /// This scenario with `changes` made, and with the study's counts only if they still apply.
    pub(crate) fn with<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Self {
        let mut changed = self.clone();
        for change in changes {
            change.apply(&mut changed);
        }
        changed.study = self.studies_that_apply_to(&changed);
        changed
    }

    /// The study ran each scenario with either input, and some with cancellation handled the other
    /// way. After any other change, its counts are of something else.
    fn studies_that_apply_to(&self, changed: &Self) -> Vec<Study> {
        let comparable = Self {
            input: changed.input,
            honor_cancel: changed.honor_cancel,
            ..self.clone()
        };
        if *changed != comparable || changed.model != STUDY_MODEL {
            return Vec::new();
        }
        let applies = |study: &&Study| {
            let cancels_as_run = changed.honor_cancel == self.honor_cancel
                || Some(changed.honor_cancel) == study.honor_cancel;
            study.input == changed.input && cancels_as_run
        };
        self.study.iter().filter(applies).cloned().collect()
    }

    /// Refuses a line that would be spoken as a stand-in, which only an emulator understands.
    pub(crate) fn check_clips(&self, source: &Source) -> Result<(), Mistake> {
        if self.input == Input::Text {
            return Ok(());
        }
        for (at, step) in self.user.iter().enumerate() {
            if step.needs_stand_in() {
                let problem = resolve::Problem::NoClipSays(step.say.clone());
                return Err(source.mistake(&format!("user.{at}.say"), problem));
            }
        }
        Ok(())
    }

    /// What our own app opens a session with.
    pub(crate) fn setup(&self) -> Setup {
        let declare = |tool: &Tool| Declaration {
            name: tool.name.clone(),
            description: tool.description.clone(),
            parameters: tool.parameters.clone().into(),
            behavior: tool.behavior,
        };
        Setup {
            model: self.model.clone(),
            modality: self.modality,
            thinking_level: self.thinking_level,
            prompt: self.prompt.clone(),
            tools: self.tool.iter().map(declare).collect(),
            input_transcript: self.input == Input::Speech,
            output_transcript: self.modality == Modality::Audio,
            vad: self.vad,
            no_interruption: !self.barge_in,
            resumption: if self.reconnect {
                Resumption::Wanted
            } else {
                Resumption::Off
            },
            ..Setup::default()
        }
    }

    /// The scripted time: delays, speech, and the slowest tool `jobs` times over.
    fn scripted(&self, jobs: u32) -> Duration {
        let mut time = self.listen.duration();
        for step in &self.user {
            time += step.delay.duration();
            if self.input == Input::Speech
                && let Some(clip) = step.clip(self.voice)
            {
                time += clip.length();
            }
        }
        let slowest = self.tool.iter().map(|tool| tool.latency).max();
        let slowest = slowest.unwrap_or_default().duration();
        let moves: usize = self.user.iter().map(|step| step.model.len()).sum();
        let fault = self
            .faults
            .backend
            .map_or(Duration::ZERO, |fault| fault.costs(slowest));
        for disturbance in &self.disturbance {
            let backend = disturbance.kind.backend_fault();
            time += disturbance.delay.duration()
                + backend.map_or(A_DISTURBANCE, |fault| fault.costs(slowest));
        }
        time + fault + slowest * jobs + (slowest + A_MOVE) * moves as u32
    }

    /// When a session ends whatever the model does.
    pub(crate) fn hard_limit(&self) -> Duration {
        let further_steps = self.user.len().saturating_sub(3) as u32;
        let room = Duration::from_secs(20) + Duration::from_secs(10) * further_steps;
        (room + self.scripted(2 + further_steps)).max(Duration::from_secs(45))
    }

    /// Roughly how long a session takes.
    pub(crate) fn typical_length(&self) -> Duration {
        self.scripted(1) + Duration::from_secs(5)
    }
}
