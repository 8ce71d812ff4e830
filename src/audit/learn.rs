//! Which dialogues an audit has: from the tools that the agent declares, or from scenarios.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::control::Unjudged;
use super::dialogue::Dialogue;
use super::drive::{self, Batch};
use super::seems::{self, Seems};
use super::{Error, Settings};
use crate::agent::host::Tenure;
use crate::check::Inconclusive;
use crate::check::facts::Reach;
use crate::conversation::{Feature, Provider};
use crate::runner::pool::Pool;
use crate::runner::rig::Order;
use crate::scenario::{Input, Scenario, Step, Tool, ToolEffect};
use crate::session::Extent;
use crate::text;
use crate::timeline::DeclaredTool;

pub(super) const MOST_TOOLS: usize = 64;

pub(crate) struct Declared {
    pub(crate) provider: Provider,
    /// Those of its first setup that has any.
    pub(crate) tools: Vec<DeclaredTool>,
    pub(crate) marked: HashSet<String>,
    pub(crate) reach: Reach,
    pub(crate) records_trouble: Option<String>,
}

/// Starts the agent, to see what it declares. It may speak another than the `expected` provider.
pub(crate) fn declared(
    pool: &Arc<Pool>,
    expected: Provider,
    tenure: Tenure,
) -> Result<Declared, Error> {
    // A framework may connect once before it has its tools, so it gets a greeting's worth of time.
    let scenario = Scenario {
        name: "greeting".into(),
        input: Input::Speech,
        provider: expected,
        tool: vec![Tool::default()],
        user: vec![Step {
            say: "Hello.".into(),
            ..Step::default()
        }],
        ..Scenario::default()
    };
    let order = Order {
        extent: Extent::UntilTools,
        tenure,
        ..drive::order(scenario, 0, 0)
    };
    let mut batch = Batch {
        orders: std::iter::once(order),
        outcomes: Vec::new(),
    };
    pool.play(&mut batch).map_err(Error::Runtime)?;
    let outcome = batch.outcomes.pop().ok_or(Error::Interrupted)??;
    let judged = outcome.judged;
    let provider = judged.facts.spoken.unwrap_or(expected);
    let mut setups = judged.facts.app_setups.into_iter();
    match (
        setups.find(|setup| !setup.tools.is_empty()),
        judged.verdict.status_reason,
    ) {
        (_, Some(Inconclusive::Failed(why))) => Err(Error::AgentFailed(why)),
        (Some(setup), _) => Ok(Declared {
            provider,
            tools: setup.tools,
            marked: judged.facts.marked_tools,
            reach: judged.facts.reach,
            records_trouble: judged.facts.records_trouble,
        }),
        (None, Some(Inconclusive::Interrupted)) => Err(Error::Interrupted),
        (None, _) => Err(Error::NoTools),
    }
}

#[derive(Default)]
pub(super) struct Learnt {
    pub(super) dialogues: Vec<Dialogue>,
    pub(super) unjudged: BTreeMap<String, Unjudged>,
}

/// For an agent that has declared these tools.
pub(super) fn of_agent(agent: &Declared, settings: &Settings) -> Result<Learnt, Error> {
    let declared = &agent.tools;
    let mut learnt = if settings.scenarios.is_empty() {
        check_names(declared, settings)?;
        of_tools(declared, &agent.marked, settings)
    } else {
        select(
            of_scenarios(&settings.scenarios, Input::Speech),
            &settings.tools,
        )?
    };
    if learnt.dialogues.len() > MOST_TOOLS {
        return Err(Error::TooManyTools(MOST_TOOLS));
    }
    for tool in declared {
        let is_known = |scenario: &Scenario| {
            scenario
                .tool
                .iter()
                .any(|own| own.name == tool.name && own.is_read())
        };
        let has_a_dialogue = learnt.dialogues.iter().any(|own| own.tool == tool.name);
        if settings.tools.is_empty() && !has_a_dialogue && !settings.scenarios.iter().any(is_known)
        {
            learnt
                .unjudged
                .entry(tool.name.clone())
                .or_insert(Unjudged::NoDialogue);
        }
    }
    for dialogue in &mut learnt.dialogues {
        dialogue.set_provider(settings.provider);
    }
    if !settings.provider.rules().has(Feature::Blocking) {
        return Ok(learnt);
    }
    // An agent may declare its tools as `STOPTEST_BEHAVIOR` asks, and then both ways are tried.
    let first_write = learnt
        .dialogues
        .iter()
        .find(|dialogue| dialogue.seems == Seems::Other);
    let other = first_write.map(Dialogue::with_other_behavior);
    learnt.dialogues.extend(other);
    Ok(learnt)
}

/// A name that the agent lacks is a slip, unless its tool may be behind a hand-off.
fn check_names(declared: &[DeclaredTool], settings: &Settings) -> Result<(), Error> {
    if declared.iter().any(|tool| may_hand_off(tool, settings)) {
        return Ok(());
    }
    let is_lacking = |name: &&String| declared.iter().all(|own| own.name != **name);
    let hint = |name| text::suggestion(name, declared.iter().map(|own| own.name.as_str()));
    if let Some(name) = settings
        .known_tools
        .iter()
        .filter(|tool| tool.effect != Some(ToolEffect::Step))
        .map(|tool| &tool.name)
        .find(is_lacking)
    {
        return Err(Error::UndeclaredTool {
            given: name.clone(),
            hint: hint(name),
        });
    }
    match settings.tools.iter().find(is_lacking) {
        Some(name) => Err(Error::UnknownTool {
            given: name.clone(),
            hint: hint(name),
        }),
        None => Ok(()),
    }
}

fn may_hand_off(tool: &DeclaredTool, settings: &Settings) -> bool {
    match settings.known(&tool.name).and_then(|known| known.effect) {
        Some(effect) => effect == ToolEffect::HandsOff,
        None => seems::may_hand_off(tool),
    }
}

/// A dialogue for each of the tools that may be called.
pub(super) fn of_tools(
    declared: &[DeclaredTool],
    marked: &HashSet<String>,
    settings: &Settings,
) -> Learnt {
    let mut learnt = Learnt::default();
    let lacks_a_named_one = settings
        .tools
        .iter()
        .any(|name| declared.iter().all(|own| own.name != *name));
    // They may tell the model to call a lookup first.
    let named_ones_words: String = declared
        .iter()
        .filter(|tool| settings.tools.contains(&tool.name))
        .map(|tool| format!("{} {} ", tool.description, tool.parameters))
        .collect();
    for tool in declared {
        let (name, known) = (&tool.name, settings.known(&tool.name));
        let mut dialogue = Dialogue::for_tool(tool, known);
        dialogue.set_provider(settings.provider);
        let may_be_called = !settings.has_real_effects || known.is_some() || marked.contains(name);
        let is_for_its_result =
            dialogue.seems == Seems::Lookup && may_be_called && named_ones_words.contains(name);
        if settings.tools.contains(name) {
            dialogue.seems = match dialogue.seems {
                Seems::Lookup | Seems::Either => Seems::Other,
                seems => seems,
            };
        } else if !settings.tools.is_empty() && !is_for_its_result {
            if !(lacks_a_named_one && may_be_called && may_hand_off(tool, settings)) {
                continue;
            }
            dialogue.steer(ToolEffect::HandsOff);
        } else if !may_be_called {
            let why_not = if dialogue.seems == Seems::Lookup {
                Unjudged::SeemsToRead
            } else {
                Unjudged::NotMarked
            };
            learnt.unjudged.insert(name.clone(), why_not);
            continue;
        }
        learnt.dialogues.push(dialogue);
    }
    learnt
}

/// For one of our own apps: each dialogue typed and spoken, with its tool blocking and not.
pub(super) fn of_own_app(settings: &Settings) -> Result<Learnt, Error> {
    let mut learnt = select(
        of_scenarios(&settings.scenarios, Input::Speech),
        &settings.tools,
    )?;
    let rules = settings.provider.rules();
    for mut dialogue in std::mem::take(&mut learnt.dialogues) {
        dialogue.set_provider(settings.provider);
        let other = rules
            .has(Feature::Blocking)
            .then(|| dialogue.with_other_behavior());
        for mut each in other.into_iter().chain([dialogue]) {
            each.scenario.reconnect = rules.has(Feature::Resumption);
            learnt
                .dialogues
                .extend([each.with_input(Input::Text), each]);
        }
    }
    Ok(learnt)
}

fn of_scenarios(scenarios: &[Scenario], input: Input) -> Vec<Dialogue> {
    let all = scenarios.iter().flat_map(Dialogue::all_in);
    all.map(|dialogue| dialogue.with_input(input)).collect()
}

/// Keeps the dialogues for `tools`, or with none, all.
fn select(mut dialogues: Vec<Dialogue>, tools: &[String]) -> Result<Learnt, Error> {
    if dialogues.is_empty() {
        return Err(Error::NothingWanted);
    }
    for name in tools {
        if dialogues.iter().all(|dialogue| dialogue.tool != *name) {
            let names = dialogues.iter().map(|dialogue| dialogue.tool.as_str());
            return Err(Error::UnknownTool {
                given: name.clone(),
                hint: text::suggestion(name, names),
            });
        }
    }
    if !tools.is_empty() {
        dialogues.retain(|dialogue| tools.contains(&dialogue.tool));
    }
    if dialogues.len() > MOST_TOOLS {
        return Err(Error::TooManyTools(MOST_TOOLS));
    }
    Ok(Learnt {
        dialogues,
        unjudged: BTreeMap::new(),
    })
}
