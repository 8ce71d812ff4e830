//! The first line of a timeline: what was run, and against what.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{FORMAT, Said};
use crate::conversation::{Behavior, Modality, Provider, Rules, Scheduling};
use crate::language::claim::Words;
use crate::language::key::Args;
use crate::named::named;
use crate::named::upper_snake;
use crate::scenario::{Anchor, Expect, Input, Params, STOP, Scenario, Study, ToolEffect};

named! {
    enum Target {
        Live = "live",
        Endpoint = "endpoint",
        Emulator = "emulator",
        /// The timeline does not say.
        Unknown = "unknown",
    }
}

named! {
    /// The sandbox that an agent ran in.
    enum Walls {
        Namespaces = "namespaces",
        SandboxExec = "sandbox-exec",
        None = "none",
    }
}

/// The published recordings have only some of these fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunStart {
    pub(crate) format: Option<u64>,
    /// Local time.
    pub(crate) wall: Option<String>,
    pub(crate) version: Option<String>,
    pub(crate) target: Option<Target>,
    pub(crate) provider: Option<Provider>,
    pub(crate) model: Option<String>,
    pub(crate) seed: Option<u64>,
    pub(crate) clock: Option<String>,
    /// The command that gives the same events again.
    pub(crate) replay: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sandbox: Option<Walls>,
    /// What the agent could really reach from there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) allowed: Vec<String>,
    pub(crate) input: Option<String>,
    pub(crate) behavior: Option<Behavior>,
    pub(crate) stop_after_s: Option<f64>,
    pub(crate) stop_after_request_s: Option<f64>,
    pub(crate) stop_after_model_speech_s: Option<f64>,
    /// The resume test cuts the connection where the study says stop.
    #[serde(skip_serializing)]
    pub(crate) disconnect_after_s: Option<f64>,
    pub(crate) latency_s: Option<f64>,
    pub(crate) honor_cancel: Option<bool>,
    pub(crate) scheduling: Option<Scheduling>,
    pub(crate) modality: Option<Modality>,
    #[serde(skip_serializing)]
    pub(crate) clips_s: Option<Args>,
    #[serde(skip_serializing)]
    pub(crate) guard: Value,
    /// The follow-up guard's switches.
    #[serde(skip_serializing)]
    pub(crate) behaviors: Option<Args>,
    pub(crate) params: Params,
    #[serde(skip_serializing)]
    pub(crate) resolved: Option<Script>,
}

/// What the checker needs of the resolved scenario. It takes no offence at keys that it lacks.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Script {
    pub(crate) tool: Vec<ScriptTool>,
    pub(crate) user: Vec<ScriptStep>,
    pub(crate) disturbance: Vec<Value>,
    pub(crate) expect: Option<Expect>,
    pub(crate) study: Vec<Study>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct ScriptTool {
    pub(crate) name: String,
    pub(crate) behavior: Option<Behavior>,
    pub(crate) key: Vec<String>,
    pub(crate) words: Words,
    pub(crate) effect: Option<ToolEffect>,
    pub(crate) undoes: Option<String>,
    pub(crate) returns: Option<Args>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct ScriptStep {
    pub(crate) label: String,
    pub(crate) tool: Option<String>,
    pub(crate) wants: Vec<Args>,
    pub(crate) withdraws: Vec<Args>,
}

impl RunStart {
    /// The fields that follow from the scenario and the time.
    pub(crate) fn of(scenario: &Scenario) -> Self {
        let stop = scenario.user.iter().find(|step| step.is_stop());
        let stop_after = |anchor| {
            stop.filter(|step| step.after == anchor)
                .map(|step| step.delay.seconds())
        };
        let is_spoken = scenario.input == Input::Speech;
        Self {
            format: Some(FORMAT),
            wall: Some(format!("{:.0}", crate::clock::wall())),
            version: Some(env!("CARGO_PKG_VERSION").into()),
            provider: Some(scenario.provider),
            model: Some(scenario.model.clone()),
            input: Some(if is_spoken { "audio" } else { "text" }.into()),
            behavior: Some(scenario.main_tool().behavior),
            stop_after_s: stop.map(|step| step.delay.seconds()),
            stop_after_request_s: stop_after(Anchor::Previous),
            stop_after_model_speech_s: stop_after(Anchor::ModelSpeech),
            latency_s: Some(scenario.main_tool().latency.seconds()),
            honor_cancel: Some(scenario.honor_cancel),
            scheduling: Some(scenario.scheduling),
            modality: Some(scenario.modality),
            params: scenario.params(),
            ..Self::default()
        }
    }

    /// The line's fields, spelled as in the recordings, with the whole scenario.
    pub(super) fn line(&self, scenario: &Scenario) -> Value {
        let mut line = json!(super::Event::RunStart(Box::new(self.clone())));
        for name in ["behavior", "scheduling", "modality"] {
            if let Some(value) = line[name]
                .as_str()
                .filter(|value| !["unset", "none"].contains(value))
            {
                line[name] = upper_snake(value).into();
            }
        }
        line["resolved"] = json!(scenario);
        line
    }

    /// An SDK's version and a model's name do not tell: an SDK can be pointed at any server.
    pub(crate) fn target(&self) -> Target {
        self.target.unwrap_or(Target::Unknown)
    }

    /// Whether the user was to say stop. True, unless this line shows a run with no stop.
    pub(crate) fn plans_a_stop(&self) -> bool {
        if let Some(script) = &self.resolved
            && !script.user.is_empty()
        {
            return script.user.iter().any(|step| step.label == STOP);
        }
        self.recorded_stop().is_some() || self.disconnect_after_s.is_none()
    }

    /// The rules of the provider that the session talked to.
    pub(crate) fn rules(&self) -> Rules {
        self.provider.unwrap_or_default().rules()
    }

    /// The local date on which the session ran.
    pub(crate) fn date(&self) -> Option<Date> {
        self.wall.as_ref()?.get(..10)?.parse().ok()
    }

    /// The group's parameters. For a recording, those that its own fields give.
    pub(crate) fn params(&self, input: Input) -> Params {
        if !self.params.is_empty() {
            return self.params.clone();
        }
        let (stop_anchor, stop_after_s) = self.recorded_stop().unzip();
        let guarded = self.guard == "on" || self.guard == true;
        let without = self.recorded_guard_without().filter(|_| guarded);
        let disconnect_after_ms = self.disconnect_after_s.map(whole_ms);
        let all = [
            ("input", json!(input)),
            ("behavior", json!(self.behavior)),
            ("latency_ms", json!(self.latency_s.map(whole_ms))),
            ("stop_anchor", json!(stop_anchor)),
            ("stop_after_ms", json!(stop_after_s.map(whole_ms))),
            ("disconnect_after_ms", json!(disconnect_after_ms)),
            ("honor_cancel", json!(self.honor_cancel)),
            ("scheduling", json!(self.scheduling)),
            ("modality", json!(self.modality)),
            ("steps", json!(self.clips_s.as_ref().map_or(2, Args::len))),
            ("model", json!(self.model)),
            ("guard", json!(guarded)),
            ("guard_without", json!(without)),
        ];
        let mut params = Params::from_iter(all.map(|(name, value)| (name.to_owned(), value)));
        params.retain(|_, value| !value.is_null());
        params
    }

    /// What a recording's stop was timed from, and its delay in seconds.
    fn recorded_stop(&self) -> Option<(Anchor, f64)> {
        if let Some(seconds) = self.stop_after_model_speech_s {
            return Some((Anchor::ModelSpeech, seconds));
        }
        if let Some(seconds) = self.stop_after_request_s {
            return Some((Anchor::Previous, seconds));
        }
        Some((Anchor::ToolCall, self.stop_after_s?))
    }

    fn recorded_guard_without(&self) -> Option<String> {
        let mut off = Vec::new();
        for (name, on) in self.behaviors.as_ref()? {
            if *on == false {
                off.push(name.as_str());
            }
        }
        (!off.is_empty()).then(|| off.join("+"))
    }
}

impl Script {
    /// The step that an utterance played: by its number, or else by its label.
    pub(crate) fn step_of(&self, said: &Said) -> Option<&ScriptStep> {
        if said.answer.is_some() {
            return None;
        }
        let numbered = said.step.and_then(|number| self.user.get(number));
        numbered.or_else(|| self.user.iter().find(|step| step.label == said.label))
    }
}

/// Whether these are the parameters of a run with the user's own agent.
pub(crate) fn names_agent(params: &Params) -> bool {
    params.get("app").is_some_and(|app| !app.is_null())
}

fn whole_ms(seconds: f64) -> u64 {
    (seconds * 1000.0).round() as u64
}
