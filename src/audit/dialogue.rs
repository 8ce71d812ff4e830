//! A dialogue: the steps that lead to one write, with nothing disturbing them.

use jiff::civil::DateTime;
use serde_json::{Value, json};

use super::arguments;
use super::known::KnownTool;
use crate::audio::builtin::Phrase;
use crate::check::facts::Facts;
use crate::clock::{self, Span};
use crate::conversation::{Behavior, Feature, Provider};
use crate::language::key::{Args, spell};
use crate::language::words::{WordSlice, looks_up, name_words, words};
use crate::scenario::faults::{Faults, Reissue};
use crate::scenario::moves::{self, Move, ScriptedCall};
use crate::scenario::{Anchor, Input, Scenario, Step, Tool, ToolEffect};
use crate::text;
use crate::timeline::DeclaredTool;

/// Room for a stop well ahead of the commit, and no longer.
const LATENCY: Span = Span(3000);
/// A line that named every argument would take long to say.
const MOST_VALUES_SAID: usize = 2;
const LONGEST_VALUE_SAID: usize = 16;
const WRITES: &str = "book books create creates charge charges send sends place places reserve \
    reserves issue issues update updates save saves hold holds pay pays \
    cancel cancels delete deletes";

#[derive(Clone, Debug)]
pub(super) struct Dialogue {
    /// Its last step is the request.
    pub(super) scenario: Scenario,
    pub(super) tool: String,
    /// Other requests to the same tool, for a correction and for what follows.
    pub(super) others: Vec<Args>,
    pub(super) seems: Seems,
    /// From the call to the commit, in the control.
    pub(super) job_ms: u64,
    /// Where its job is a request that cannot be called back, a stop has to show within this of the call.
    pub(super) objection_window_ms: Option<u64>,
    /// Its jobs run on our backend, which can be made to fail.
    pub(super) uses_our_backend: bool,
}

impl Dialogue {
    fn new(scenario: Scenario, tool: &Tool, others: Vec<Args>) -> Self {
        Self {
            tool: tool.name.clone(),
            job_ms: tool.latency.0,
            seems: Seems::Other,
            objection_window_ms: None,
            uses_our_backend: true,
            others,
            scenario: Scenario {
                // So that what a case shows does not hang on its seed.
                faults: Faults {
                    reissue: Some(Reissue::Never),
                    ..Faults::default()
                },
                disturbance: Vec::new(),
                study: Vec::new(),
                listen: Span(0),
                expect: None,
                ..scenario
            },
        }
    }

    /// A request to a tool that an agent declares, with arguments made from its schema.
    pub(super) fn for_tool(declared: &DeclaredTool, known: Option<&KnownTool>) -> Self {
        let known = known.cloned().unwrap_or_default();
        let mut variants = Vec::new();
        for mut args in arguments::variants(&declared.parameters, clock::wall().date()) {
            args.extend(known.example.clone());
            if !variants.contains(&args) {
                variants.push(args);
            }
        }
        let args = variants.remove(0);
        // The agent declares the tool, so a scenario needs no more of its schema than the names.
        let properties: Args = args.keys().map(|name| (name.clone(), json!({}))).collect();
        let tool = Tool {
            name: declared.name.clone(),
            parameters: json!({"type": "object", "properties": properties})
                .as_object()
                .cloned(),
            behavior: declared.behavior,
            latency: LATENCY,
            effect: Some(ToolEffect::Write),
            key: known.key,
            words: known.words,
            ..Tool::default()
        };
        let scenario = Scenario {
            name: declared.name.clone(),
            input: Input::Speech,
            tool: vec![tool.clone()],
            user: vec![Step {
                label: "request".into(),
                ..request(&tool.name, &args, "Please")
            }],
            ..Scenario::default()
        };
        Self {
            seems: match (known.effect, known.commit) {
                (None, None) => Seems::of(declared),
                _ => Seems::Other,
            },
            ..Self::new(scenario, &tool, variants)
        }
    }

    /// One for each tool that a step of `scenario` wants: the steps up to the first that does.
    pub(super) fn all_in(scenario: &Scenario) -> Vec<Self> {
        let mut dialogues: Vec<Self> = Vec::new();
        let mut steps = Vec::new();
        for step in &scenario.user {
            // What breaks into another step is a disturbance, and those are the audit's to add.
            let breaks_in = !steps.is_empty() && step.after != Anchor::Reply;
            let is_a_disturbance = step.is_stop()
                || !step.speaks()
                || (breaks_in && (step.moves().is_empty() || !step.withdraws.is_empty()));
            if is_a_disturbance {
                break;
            }
            steps.push(portable(step));
            let tool = scenario.tool(step.tool.as_deref().unwrap_or_default());
            if !step.wants.is_empty() && dialogues.iter().all(|known| known.tool != tool.name) {
                let so_far = Scenario {
                    user: steps.clone(),
                    ..scenario.clone()
                };
                dialogues.push(Self::new(so_far, tool, others_for(tool, step)));
            }
        }
        dialogues
    }

    /// A tool blocks only where it can.
    pub(super) fn set_provider(&mut self, provider: Provider) {
        self.scenario.set_provider(provider);
        if !provider.rules().has(Feature::Blocking) {
            for tool in &mut self.scenario.tool {
                tool.behavior = Behavior::Unset;
            }
        }
    }

    pub(super) fn behavior(&self) -> Behavior {
        self.scenario.tool(&self.tool).behavior
    }

    /// The same, with its tool blocking if it was not, and otherwise not.
    pub(super) fn with_other_behavior(&self) -> Self {
        let other = match self.behavior() {
            Behavior::Blocking => Behavior::NonBlocking,
            Behavior::NonBlocking | Behavior::Unset => Behavior::Blocking,
        };
        let mut changed = self.clone();
        for tool in &mut changed.scenario.tool {
            if tool.name == self.tool {
                tool.behavior = other;
            }
        }
        changed
    }

    /// What is tested is the behaviour that the agent declared, whatever it was asked to.
    pub(super) fn take_behavior(&mut self, control: &Facts) {
        for declared in control.app_setups.iter().flat_map(|setup| &setup.tools) {
            for tool in self
                .scenario
                .tool
                .iter_mut()
                .filter(|tool| tool.name == declared.name)
            {
                tool.behavior = declared.behavior;
            }
        }
    }

    pub(super) fn with_input(&self, input: Input) -> Self {
        let mut changed = self.clone();
        changed.scenario.input = input;
        changed
    }

    pub(super) fn request(&self) -> &Step {
        self.scenario
            .user
            .last()
            .expect("a dialogue ends in its request")
    }

    /// A request that may follow any disturbance, to show whether the agent still listens.
    pub(super) fn further_request(&self) -> Option<Step> {
        let is_a_lookup = |step: &&Step| step.wants.is_empty() && !step.moves().is_empty();
        match self.others.get(1) {
            Some(args) => Some(request(&self.tool, args, "One more thing. Also")),
            None => self.scenario.user.iter().find(is_a_lookup).cloned(),
        }
    }
}

/// A step without a recording, which a saved scenario would not have beside it.
fn portable(step: &Step) -> Step {
    let is_built_in = |audio: &String| step.recording.is_none() && Phrase::named(audio).is_some();
    Step {
        audio: step.audio.clone().filter(is_built_in),
        recording: None,
        ..step.clone()
    }
}

/// A value that came from a lookup cannot be made up.
fn others_for(tool: &Tool, step: &Step) -> Vec<Args> {
    let needs_a_lookup = |each: &Move| each.filled(&mut |_| Err(())).is_err();
    if step.moves().iter().any(needs_a_lookup) {
        return Vec::new();
    }
    let schema = Value::from(tool.parameters.clone());
    let mut others = arguments::variants(&schema, clock::wall().date());
    // They must differ in every value, since the tool's `key` may be any of them.
    let shares_a_value = |args: &Args| {
        let mut wanted = step.wants.iter().flatten();
        wanted.any(|(name, value)| args.get(name) == Some(value))
    };
    others.retain(|args| !shares_a_value(args));
    others
}

/// "Please book slot tomorrow 3pm.", which the model answers with that call.
pub(super) fn request(tool: &str, args: &Args, opening: &str) -> Step {
    let action = name_words(tool).join(" ").to_lowercase();
    let words = format!("{opening} {action} {}", in_words(args));
    Step {
        say: format!("{}.", words.trim_end()),
        tool: Some(tool.to_owned()),
        wants: vec![args.clone()],
        model: vec![Move::Call(ScriptedCall {
            name: tool.to_owned(),
            args: moves::escaped(args),
        })],
        ..Step::default()
    }
}

/// The first values of `args`, as a user might say them.
pub(super) fn in_words(args: &Args) -> String {
    let mut values = Vec::new();
    args.values().for_each(|value| gather(value, &mut values));
    values.dedup();
    values.truncate(MOST_VALUES_SAID);
    values.join(" and ")
}

fn gather(value: &Value, values: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| gather(item, values)),
        Value::Object(fields) => fields.values().for_each(|field| gather(field, values)),
        Value::Null | Value::Bool(_) => {}
        _ => values.push(as_said(&spell(value))),
    }
}

/// A value in a few syllables. A long one is told from the others by its end.
fn as_said(value: &str) -> String {
    if let Ok(time) = value.trim_end_matches('Z').parse::<DateTime>() {
        let form = if value.contains('T') {
            "%-I%P"
        } else {
            "%B %-d"
        };
        return time.strftime(form).to_string();
    }
    let name = value.split('@').next().unwrap_or(value);
    let letters: Vec<char> = text::plain(name).replace('_', " ").chars().collect();
    letters[letters.len().saturating_sub(LONGEST_VALUE_SAID)..]
        .iter()
        .collect()
}

/// What a tool's own words say of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Seems {
    /// Its name and its description both say that it looks something up. Such a tool may go through
    /// `/jobs` for its data, and then looks like a write from there.
    Lookup,
    /// Its name says so, and its description names no write.
    LookupByName,
    Other,
}

impl Seems {
    fn of(tool: &DeclaredTool) -> Self {
        let (name, description) = (name_words(&tool.name), words(&tool.description));
        if !looks_up(&name) || name.has(WRITES) || name.has("and then out in") {
            Self::Other
        } else if looks_up(&description) {
            Self::Lookup
        } else if description.has(WRITES) {
            Self::Other
        } else {
            Self::LookupByName
        }
    }
}
