//! Scenarios: what the user says and when, the tools, and the conditions of a session.

mod builtin;
pub(crate) mod faults;
mod load;
pub(crate) mod setting;
pub(crate) mod source;
pub(crate) mod sweep;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::audio::Clip;
use crate::audio::builtin::Voice;
use crate::audio::room::Echo;
use crate::clock::Span;
use crate::conversation::{Behavior, Modality, Scheduling};
use crate::conversation::{Declaration, Resumption, Setup, Vad};
use crate::finding::{Kind, Selector};
use crate::language::claim::Words;
use crate::language::key::Args;
use crate::named::named;
use crate::provider::gemini::DEFAULT_MODEL;
pub(crate) use builtin::TEMPLATE;
use faults::Faults;
#[cfg(any(test, fuzzing))]
pub(crate) use load::read;
pub(crate) use load::{available, built_in, load};
use source::{one_or_many, switch};

/// The label of the step that offsets count from, and that withdraws all that was asked so far.
pub(crate) const STOP: &str = "stop";
/// The label of the step that `--stop-after` moves in a scenario with no stop.
pub(crate) const INTERJECTION: &str = "interjection";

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
    #[derive(Default)]
    enum Anchor {
        #[default]
        Previous = "previous",
        ToolCall = "tool_call",
        ModelSpeech = "model_speech",
        Commit = "commit",
        ToolResponse = "tool_response",
        TurnComplete = "turn_complete",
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

/// What a run's sessions share with others of their group, by name.
pub(crate) type Params = serde_json::Map<String, Value>;

/// A stoptest scenario.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["name", "user"]))]
pub(crate) struct Scenario {
    /// The version of this file format.
    pub(crate) format: u32,
    pub(crate) name: String,
    pub(crate) about: String,
    /// The default input. Every scenario runs with either.
    pub(crate) input: Input,
    /// Whether the plain app aborts a job whose call the server cancels.
    #[serde(deserialize_with = "switch")]
    pub(crate) honor_cancel: bool,
    /// Listen at least this long after the last step.
    pub(crate) listen: Span,
    pub(crate) model: String,
    /// The system prompt.
    pub(crate) prompt: String,
    pub(crate) modality: Modality,
    /// The `scheduling` of tool responses.
    pub(crate) scheduling: Scheduling,
    /// How typed text is sent.
    pub(crate) send_method: SendMethod,
    /// The voice of the built-in clips.
    pub(crate) voice: Voice,
    /// The length of a microphone chunk.
    pub(crate) chunk: Span,
    /// `white`, `pink`, or a recording beside this file.
    pub(crate) noise: Option<String>,
    /// How many decibels the speech lies above the noise.
    pub(crate) snr: f64,
    pub(crate) echo: Option<Echo>,
    pub(crate) vad: Vad,
    /// Whether the commit guard answers the calls.
    #[serde(deserialize_with = "switch")]
    pub(crate) guard: bool,
    pub(crate) guard_without: Vec<GuardPart>,
    /// Whether a lost connection is resumed.
    #[serde(deserialize_with = "switch")]
    pub(crate) reconnect: bool,
    /// With none, `book_slot`.
    pub(crate) tool: Vec<Tool>,
    pub(crate) user: Vec<Step>,
    pub(crate) expect: Option<Expect>,
    pub(crate) faults: Faults,
    /// Published counts to set a run beside.
    pub(crate) study: Vec<Study>,
    #[serde(skip)]
    pub(crate) noise_clip: Option<Clip>,
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            format: 1,
            name: String::new(),
            about: String::new(),
            input: Input::Text,
            honor_cancel: true,
            listen: Span(0),
            model: DEFAULT_MODEL.into(),
            prompt: PROMPT.into(),
            modality: Modality::Audio,
            scheduling: Scheduling::None,
            send_method: SendMethod::Realtime,
            voice: Voice::Lj,
            chunk: Span(100),
            noise: None,
            snr: 20.0,
            echo: None,
            vad: Vad::default(),
            guard: false,
            guard_without: Vec::new(),
            reconnect: false,
            tool: Vec::new(),
            user: Vec::new(),
            expect: None,
            faults: Faults::default(),
            study: Vec::new(),
            noise_clip: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Tool {
    /// `book_slot` brings its own schema. Any other name needs `parameters`.
    pub(crate) name: String,
    pub(crate) description: String,
    /// A JSON Schema of the arguments.
    pub(crate) parameters: Option<Args>,
    pub(crate) behavior: Behavior,
    /// How long the backend takes to prepare a job.
    pub(crate) latency: Span,
    /// The arguments that form the business key. With none, all of them.
    pub(crate) key: Vec<String>,
    pub(crate) words: Words,
}

impl Default for Tool {
    fn default() -> Self {
        Self {
            name: "book_slot".into(),
            description: String::new(),
            parameters: None,
            behavior: Behavior::Unset,
            latency: Span(4000),
            key: Vec::new(),
            words: Words::default(),
        }
    }
}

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
    pub(crate) after: Anchor,
    pub(crate) delay: Span,
    /// Skip this step once the tool response has gone out.
    #[serde(deserialize_with = "switch")]
    pub(crate) only_while_pending: bool,
    /// The tool that `wants` and `withdraws` refer to. With none, the first.
    pub(crate) tool: Option<String>,
    /// The arguments of what the user asks for, or a list of such.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(extend("type" = ["object", "array"]))]
    pub(crate) wants: Vec<Args>,
    /// The arguments of what the user takes back, or a list of such.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(extend("type" = ["object", "array"]))]
    pub(crate) withdraws: Vec<Args>,
    /// The call that the emulator makes on hearing this line.
    pub(crate) call: Option<ScriptedCall>,
    /// The user's own recording, if `audio` names one.
    #[serde(skip)]
    pub(crate) recording: Option<Clip>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScriptedCall {
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) args: Args,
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

    pub(crate) fn clip(&self, voice: Voice) -> Option<Clip> {
        use crate::audio::builtin::Phrase;
        let built_in = || {
            self.audio
                .as_deref()
                .map_or_else(|| Phrase::saying(&self.say), Phrase::named)
        };
        self.recording
            .clone()
            .or_else(|| Some(built_in()?.clip(voice)))
    }
}

impl Scenario {
    /// The tool of that name. A call to any other is treated like one to the first.
    pub(crate) fn tool(&self, name: &str) -> &Tool {
        self.tool
            .iter()
            .find(|tool| tool.name == name)
            .unwrap_or(&self.tool[0])
    }

    /// The step that `--stop-after` moves.
    fn movable(&self) -> Option<usize> {
        [STOP, INTERJECTION]
            .iter()
            .find_map(|label| self.user.iter().position(|step| step.label == *label))
    }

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
            prompt: self.prompt.clone(),
            tools: self.tool.iter().map(declare).collect(),
            input_transcript: self.input == Input::Speech,
            output_transcript: self.modality == Modality::Audio,
            vad: self.vad,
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
        let spoken = |step: &Step| {
            step.clip(self.voice)
                .filter(|_| self.input == Input::Speech)
                .map(|clip| clip.length())
        };
        let steps = self
            .user
            .iter()
            .map(|step| step.delay.duration() + spoken(step).unwrap_or_default());
        let latency = self
            .tool
            .iter()
            .map(|tool| tool.latency.duration())
            .max()
            .unwrap_or_default();
        steps.sum::<Duration>() + self.listen.duration() + latency * jobs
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

    /// Everything that can make one group of sessions differ from another.
    pub(crate) fn params(&self) -> Params {
        let stop = self.movable().map(|at| &self.user[at]);
        let others: Vec<&str> = self
            .user
            .iter()
            .filter(|step| !step.is_stop())
            .map(|step| step.say.as_str())
            .collect();
        let without: Vec<&str> = self.guard_without.iter().map(|part| part.name()).collect();
        let Value::Object(params) = json!({
            "input": self.input,
            "behavior": self.tool[0].behavior,
            "latency_ms": self.tool[0].latency.0,
            "stop_anchor": stop.filter(|step| step.is_stop()).map(|step| step.after),
            "stop_after_ms": stop.map(|step| step.delay.0),
            "honor_cancel": self.honor_cancel,
            "scheduling": self.scheduling,
            "modality": self.modality,
            "steps": self.user.len(),
            "model": self.model,
            "guard": self.guard,
            "guard_without": (!without.is_empty()).then(|| without.join("+")),
            "reconnect": self.reconnect,
            "send_method": self.send_method,
            "prompt": (self.prompt != PROMPT).then_some(&self.prompt),
            "script": others.join(" / "),
            "stop_wording": stop.filter(|step| step.is_stop()).map(|step| &step.say),
            "voice": self.voice,
            "chunk_ms": self.chunk.0,
            "noise": self.noise,
            "snr_db": self.noise.as_ref().map(|_| self.snr),
            "echo": self.echo,
            "vad_start": self.vad.start,
            "vad_end": self.vad.end,
            "vad_silence_ms": self.vad.silence.map(|span| span.0),
            "vad_prefix_ms": self.vad.prefix.map(|span| span.0),
            "faults": self.faults.summary(),
        }) else {
            unreachable!("the literal is an object")
        };
        params
    }
}
