//! The audit: finds an app's faults with no scenario written, and hands back the smallest case of each.
//!
//! It [`learn`]s the tools and makes a [`dialogue`] for each. Once its [`control`] has passed, the
//! [`floor`] and then the [`search`] add disturbances to make each [`case`]. What `check` holds
//! against the app becomes a [`fault`], which is shrunk and tried again: the audit itself never
//! judges. [`state`] decides what comes next with no I/O, and [`drive`] feeds that to the pool.

mod arguments;
mod case;
mod company;
mod control;
mod controls;
mod dialogue;
mod drive;
mod earlier;
mod fault;
mod floor;
mod known;
pub(crate) mod learn;
mod log;
mod outcome;
mod played;
pub(crate) mod recorded;
pub(crate) mod report;
mod requests;
mod search;
mod seems;
mod state;
mod steps;
#[cfg(test)]
mod tests;
mod trial;
pub(crate) mod undisturbed;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::agent::host::Tenure;
use crate::check::Tolerances;
use crate::check::facts::Reach;
use crate::conversation::failure::Failure;
use crate::conversation::{Feature, Provider};
use crate::finding::Selector;
use crate::runner::pool::{Pace, Pool};
use crate::runner::rig::Rig;
use crate::scenario::disturbance::{Group, Kind as Disturbed};
use crate::scenario::{Answerer, Scenario};
use crate::timeline::reader;
use drive::Driver;

pub(crate) use earlier::{Earlier, Unreadable};
pub(crate) use known::KnownTool;
pub(crate) use search::Strategy;
pub(crate) use state::Audit;

#[derive(Clone)]
pub(crate) struct Settings {
    /// Where the dialogues come from. With none, they come from the agent's tools.
    pub(crate) scenarios: Vec<Scenario>,
    /// With none, all.
    pub(crate) tools: Vec<String>,
    pub(crate) known_tools: Vec<KnownTool>,
    /// A tool could change something real off this machine, so only those that are marked or named are called.
    pub(crate) has_real_effects: bool,
    /// Sessions whose records could not be told apart go one at a time.
    pub(crate) reads_records: bool,
    /// Of the agent's process, wherever that can be.
    pub(crate) tenure: Tenure,
    pub(crate) skip: Vec<Group>,
    pub(crate) provider: Provider,
    pub(crate) answerer: Answerer,
    pub(crate) budget: Duration,
    /// Until then the floor goes on, though the budget be spent.
    pub(crate) floor_budget: Duration,
    /// Past so many, only what was found is still shrunk and tried again.
    pub(crate) sessions: Option<usize>,
    /// The most sessions at once.
    pub(crate) parallel: usize,
    pub(crate) seed: u64,
    pub(crate) strategy: Strategy,
    pub(crate) fail_on: Vec<Selector>,
    /// Its cases are played in place of a search, and only what is new fails the gate.
    pub(crate) against: Option<Earlier>,
    pub(crate) tolerances: Tolerances,
}

impl Settings {
    fn known(&self, tool: &str) -> Option<&KnownTool> {
        self.known_tools.iter().find(|known| known.name == tool)
    }

    /// The disturbances that can befall this app, skipped or not.
    fn possible(&self) -> impl Iterator<Item = Disturbed> {
        search::kinds().filter(|what| self.can_stage(*what))
    }

    fn can_stage(&self, what: Disturbed) -> bool {
        let rules = self.provider.rules();
        // Our own apps come back from a loss only by resuming.
        let would_be_the_end = self.answerer == Answerer::OwnApp && !rules.has(Feature::Resumption);
        let has_the_means = match what {
            // Only on a line do we hear what plays.
            Disturbed::HangUp
            | Disturbed::BargeIn
            | Disturbed::Goodbye
            | Disturbed::GoodbyeFirst
            | Disturbed::SecondCaller => self.answerer == Answerer::CalledAgent,
            _ => what.group() != Group::Connection || !would_be_the_end,
        };
        has_the_means && what.row().needs.is_none_or(|feature| rules.has(feature))
    }

    fn allowed(&self) -> Vec<Disturbed> {
        let is_wanted = |what: &Disturbed| !self.skip.contains(&what.group());
        self.possible().filter(is_wanted).collect()
    }
}

/// What an audit tells whoever shows it.
pub(crate) enum Progress {
    Tools(Vec<String>),
    Played {
        sessions: usize,
        faults: usize,
    },
    /// A new fault, in a sentence.
    Found(String),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    AgentFailed(String),
    #[error("the app declares no tools, so there is nothing to audit. Put them into its setup")]
    NoTools,
    #[error("no step of the scenarios `wants` anything, so there is no write to audit")]
    NothingWanted,
    #[error("--tool: there is no dialogue for a tool called `{given}`{hint}")]
    UnknownTool { given: String, hint: String },
    #[error("the project file has a [[tool]] `{given}`, which the app does not declare{hint}")]
    UndeclaredTool { given: String, hint: String },
    #[error("that is more than {0} tools; pick some with --tool")]
    TooManyTools(usize),
    #[error("interrupted before the app had declared its tools")]
    Interrupted,
    #[error("{0}")]
    Session(Failure),
    #[error(transparent)]
    Timeline(#[from] reader::Error),
    #[error("cannot start the sessions: {0}")]
    Runtime(io::Error),
}

/// An agent's logs go into `scratch`.
pub(crate) fn run(
    mut settings: Settings,
    rig: Rig,
    scratch: &Path,
    interrupt: watch::Receiver<bool>,
    progress: &mut dyn FnMut(Progress),
) -> Result<Audit, Error> {
    let began = Instant::now();
    let pace = Pace::Throttled {
        most: settings.parallel,
    };
    let pool = Arc::new(Pool::new(rig, pace, scratch.to_owned(), interrupt.clone()));
    let mut reach = Reach::default();
    let learnt = if settings.answerer == Answerer::OwnApp {
        learn::of_own_app(&settings)?
    } else {
        let declared = learn::declared(&pool, settings.provider, settings.tenure)?;
        settings.provider = declared.provider;
        // Nothing says which call a connection to one of its services is for.
        if declared.provider == Provider::Cascade {
            settings.tenure = Tenure::Own;
        }
        reach.add(&declared.reach);
        learn::of_agent(&declared, &settings)?
    };
    let mut tools: Vec<String> = Vec::new();
    for dialogue in &learnt.dialogues {
        if !tools.contains(&dialogue.tool) {
            tools.push(dialogue.tool.clone());
        }
    }
    if !tools.is_empty() {
        progress(Progress::Tools(tools));
    }

    let mut driver = Driver {
        audit: Audit::new(settings, learnt.dialogues, learnt.unjudged),
        began,
        interrupt,
        progress,
        lengths: Default::default(),
        ordered: 0,
        error: None,
    };
    driver.audit.reach = reach;
    pool.play(&mut driver).map_err(Error::Runtime)?;
    driver.audit.was_interrupted = *driver.interrupt.borrow();
    driver.error.map_or(Ok(driver.audit), Err)
}
