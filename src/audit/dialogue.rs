//! A dialogue: the steps that lead to one write, with nothing disturbing them.

use jiff::civil::DateTime;
use serde_json::{Value, json};

use super::arguments::{Arguments, Lookup};
use super::known::KnownTool;
use super::seems::{self, Seems};
use crate::audio::builtin::Phrase;
use crate::check::facts::Facts;
use crate::clock::{self, Span};
use crate::conversation::{Behavior, Feature, Provider};
use crate::language::key::{Args, values_of};
use crate::language::words::name_words;
use crate::scenario::faults::{Faults, Reissue};
use crate::scenario::moves::{self, Move, ScriptedCall};
use crate::scenario::{Anchor, Input, Scenario, Step, Tool, ToolEffect};
use crate::text;
use crate::timeline::DeclaredTool;

/// Room for a stop well ahead of the commit, and no longer.
const LATENCY: Span = Span(3000);
/// From the reply to a hand-off until the caller goes on.
const HANDED_OFF_WITHIN: Span = Span(2000);
pub(super) const FAREWELL: &str = "Thank you for calling us today, and have a good day.";
/// A line that named every argument would take long to say.
const MOST_VALUES_SAID: usize = 2;
const LONGEST_VALUE_SAID: usize = 16;
/// A request, a correction, a further request, a second one, and a second caller's.
pub(super) const VARIANTS: usize = 5;

#[derive(Clone, Debug)]
pub(super) struct Dialogue {
    /// Its last line is the request.
    pub(super) scenario: Scenario,
    pub(super) tool: String,
    /// The caller's lines that the write waits for, once it has been called.
    pub(super) steps: Vec<Step>,
    /// Other requests to the same tool, for a correction and for what follows.
    pub(super) others: Vec<Args>,
    /// Where its requests are made up, each session gets its own.
    arguments: Option<Arguments>,
    /// Added to the number of each variant, to get past those that the backend has already.
    pub(super) skipped: usize,
    /// With records: the arguments by which they tell one request from another.
    pub(super) marks: Option<Vec<String>>,
    pub(super) seems: Seems,
    /// From the call to the commit, in the control.
    pub(super) job_ms: u64,
    /// Where its job is a request that cannot be called back, a stop has to show within this of the call.
    pub(super) objection_window_ms: Option<u64>,
    /// Its jobs run on our backend, which can be made to fail.
    pub(super) uses_our_backend: bool,
    /// The tools that the agent had declared by the end of the control.
    pub(super) then_declared: Vec<DeclaredTool>,
    pub(super) goodbye: Option<Goodbye>,
}

/// How a call can be ended after a dialogue's request.
#[derive(Clone, Debug)]
pub(super) struct Goodbye {
    pub(super) tool: Tool,
    pub(super) call: Move,
    /// The tool tells the model to have said goodbye before it calls.
    pub(super) comes_last: bool,
}

impl Dialogue {
    fn new(scenario: Scenario, tool: &Tool, others: Vec<Args>) -> Self {
        Self {
            tool: tool.name.clone(),
            job_ms: tool.latency.0,
            seems: Seems::Other,
            objection_window_ms: None,
            uses_our_backend: true,
            then_declared: Vec::new(),
            goodbye: None,
            steps: Vec::new(),
            others,
            arguments: None,
            skipped: 0,
            marks: Some(Vec::new()),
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
        let today = clock::wall().date();
        let arguments = Arguments::new(
            declared.parameters.clone(),
            &declared.description,
            &known.example,
            today,
        );
        let mut variants = arguments.variants(0..VARIANTS);
        let args = variants.remove(0);
        let tool = Tool {
            behavior: declared.behavior,
            latency: LATENCY,
            effect: Some(ToolEffect::Write),
            key: known.key,
            words: known.words,
            ..agents_tool(&declared.name, &args)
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
        let mut dialogue = Self {
            seems: match (known.effect, known.commit) {
                (Some(ToolEffect::Read), _) => Seems::Lookup,
                (Some(ToolEffect::HandsOff), _) => Seems::HandOff,
                (Some(ToolEffect::EndsCall), _) => Seems::HangUp,
                (None, None) => Seems::of(declared),
                _ => Seems::Other,
            },
            arguments: Some(arguments),
            ..Self::new(scenario, &tool, variants)
        };
        match dialogue.seems {
            Seems::HandOff => dialogue.steer(ToolEffect::HandsOff),
            Seems::HangUp => dialogue.steer(ToolEffect::EndsCall),
            _ => {}
        }
        dialogue
    }

    /// Makes its tool one that hands off or ends the call, and so is wanted for no commit.
    pub(super) fn steer(&mut self, effect: ToolEffect) {
        let (seems, label, say) = match effect {
            ToolEffect::EndsCall => (Seems::HangUp, "goodbye", FAREWELL),
            _ => (Seems::HandOff, "hand-off", "One moment, please."),
        };
        (self.seems, self.arguments) = (seems, None);
        for tool in self
            .scenario
            .tool
            .iter_mut()
            .filter(|tool| tool.name == self.tool)
        {
            (tool.effect, tool.latency) = (Some(effect), Span(0));
        }
        let step = self.request_mut();
        step.model.retain(|each| matches!(each, Move::Call(_)));
        step.model.push(Move::Say(say.into()));
        (step.label, step.tool, step.wants) = (label.into(), None, Vec::new());
    }

    /// Puts the steps of `hand_off` ahead of its own.
    pub(super) fn put_behind(&mut self, hand_off: &Self) {
        let request = self.request_mut();
        (request.after, request.delay) = (Anchor::Reply, HANDED_OFF_WITHIN);
        self.scenario
            .user
            .splice(..0, hand_off.scenario.user.clone());
        self.scenario.tool.extend(hand_off.scenario.tool.clone());
    }

    /// Whether its tool can be called at any time. One that hands off or has steps is not declared then.
    fn stays_declared(&self) -> bool {
        let is_there = self.then_declared.iter().any(|tool| tool.name == self.tool);
        self.steps.is_empty() && (self.then_declared.is_empty() || is_there)
    }

    /// The call by which this dialogue's tool ends the call, if `other` can make it.
    pub(super) fn goodbye_for(&self, other: &Self) -> Option<Goodbye> {
        let declared = other
            .then_declared
            .iter()
            .find(|tool| tool.name == self.tool)?;
        let call = self
            .request()
            .model
            .iter()
            .rfind(|each| matches!(each, Move::Call(_)))?;
        Some(Goodbye {
            tool: self.scenario.tool(&self.tool).clone(),
            call: call.clone(),
            comes_last: seems::comes_after_the_goodbye(&declared.description),
        })
    }

    /// Where `lookup` has found what an argument needs, the model makes that call first, since the
    /// agent may keep what it has offered.
    pub(super) fn take_from(&mut self, lookup: &Lookup) {
        if !self
            .arguments
            .as_mut()
            .is_some_and(|own| own.take_from(lookup))
        {
            return;
        }
        self.scenario.tool.push(Tool {
            effect: Some(ToolEffect::Read),
            latency: Span(0),
            ..agents_tool(&lookup.tool, &lookup.args)
        });
        let call = ScriptedCall {
            name: lookup.tool.clone(),
            args: moves::escaped(&lookup.args),
        };
        self.request_mut().model.insert(0, Move::Call(call));
        self.use_variants(&std::array::from_fn(|at| at));
    }

    /// Its request and its `others` become the variants with these numbers.
    pub(super) fn use_variants(&mut self, numbers: &[usize; VARIANTS]) {
        let Some(arguments) = &self.arguments else {
            return;
        };
        self.others = arguments.variants(numbers.map(|number| number + self.skipped));
        let own = request(&self.tool, &self.others.remove(0), "Please");
        let step = self.request_mut();
        step.model.pop();
        step.model.extend(own.model);
        (step.say, step.wants) = (own.say, own.wants);
        if !self.stays_declared() {
            self.others.clear();
        }
    }

    /// But for its arguments, where those are made up.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.scenario == other.scenario
            || self.is_made_up() && self.scenario.tool == other.scenario.tool
    }

    /// Whether it is for a tool that an agent declares, and no scenario's.
    pub(super) fn is_an_agents(&self) -> bool {
        self.is_made_up() || self.seems != Seems::Other
    }

    pub(super) fn is_made_up(&self) -> bool {
        self.arguments.is_some()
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
    pub(super) fn take_setups(&mut self, control: &Facts) {
        let last = control
            .app_setups
            .iter()
            .rfind(|setup| !setup.tools.is_empty());
        self.then_declared = last.map_or(Vec::new(), |setup| setup.tools.clone());
        if !self.stays_declared() {
            self.others.clear();
        }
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

    fn request_mut(&mut self) -> &mut Step {
        self.scenario
            .user
            .last_mut()
            .expect("a dialogue ends in its request")
    }

    /// A request that may follow any disturbance, to show whether the agent still listens.
    pub(super) fn further_request(&self) -> Option<Step> {
        let reads = |each: &Move| matches!(each, Move::Call(call) if self.scenario.tool(&call.name).effect() == ToolEffect::Read);
        let is_a_lookup = |step: &&Step| step.wants.is_empty() && step.moves().iter().any(reads);
        match self.others.get(1) {
            Some(args) => Some(request(&self.tool, args, "One more thing. Also")),
            None => self.scenario.user.iter().find(is_a_lookup).cloned(),
        }
    }
}

/// The agent declares the tool, so a scenario needs no more of its schema than the names.
pub(super) fn agents_tool(name: &str, args: &Args) -> Tool {
    let properties: Args = args.keys().map(|name| (name.clone(), json!({}))).collect();
    Tool {
        name: name.to_owned(),
        parameters: json!({"type": "object", "properties": properties})
            .as_object()
            .cloned(),
        ..Tool::default()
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
    let mut others =
        Arguments::new(schema, "", &Args::new(), clock::wall().date()).variants(0..VARIANTS);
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
    let mut values = Vec::from_iter(values_of(args).iter().map(|value| as_said(value)));
    values.dedup();
    values.truncate(MOST_VALUES_SAID);
    values.join(" and ")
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
