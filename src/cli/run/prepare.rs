//! Turns the flags into a [`Run`], and refuses one that could not work. Nothing is written yet.

use std::sync::Arc;

use crate::app::external::Agent;
use crate::cli::args::{self, TargetFlag};
use crate::cli::error::Shown;
use crate::cli::notice::Notice;
use crate::cli::target::{self, EmulatorOnly, Needs};
use crate::cli::{Error, env, system};
use crate::clock::ClockKind;
use crate::net::tls::Authority;
use crate::runner::plan::Plan;
use crate::runner::{Destination, Run};
use crate::scenario::setting::{Change, Setting};
use crate::scenario::sweep::Axis;
use crate::scenario::{self, Input};

const MOST_LIVE_SESSIONS: u64 = 100;
/// On the real clock, this many keep time on one core beside their emulator.
const SAFE_AT_ONCE: usize = 64;
/// Descriptors that a session and its emulator hold: sockets, timers and files.
const FILES_A_SESSION: usize = 10;
/// Descriptors that the process needs besides.
const FILES_RESERVED: usize = 32;

/// Why `--app` cannot go with the rest of the run.
#[derive(Debug, thiserror::Error)]
pub(in crate::cli) enum AppError {
    #[error("--{0} sets up our own app; with --app, that is the agent's to decide")]
    OwnAppSetting(&'static Setting),
    #[error("--app needs a command, like \"python agent.py\"")]
    NoCommand,
    #[error("an agent runs on the real clock; leave out --clock virtual")]
    VirtualClock,
    #[error("a scenario with `guard = true` sets up our own app, and cannot run with --app")]
    GuardedScenario,
    #[error("--app-mic needs --input speech")]
    MicWithoutSpeech,
    #[error("cannot make a certificate for the agent: {0}")]
    Certificate(Shown),
}

pub(super) fn prepare(
    args: &args::Run,
    key: env::Lookup,
    notices: &mut Vec<Notice>,
) -> Result<Run, Error> {
    let mut about_scenarios = Vec::new();
    let plan = plan(args, &mut about_scenarios)?;
    notices.extend(about_scenarios.into_iter().map(Notice::Scenario));

    let secret = match &key {
        Ok(Some(key)) => Some(key.secret.clone()),
        _ => None,
    };
    let needs = Needs {
        profile: args.profile.as_deref(),
        emulator_only: emulator_only(args, &plan),
        has_agent: args.app.is_some(),
    };
    let destination = target::choose(&args.target, &needs, key, notices)?;
    let replay_flags = match &args.profile {
        Some(profile) => vec!["--profile".to_owned(), profile.clone()],
        None => Vec::new(),
    };
    Ok(Run {
        parallel: parallel(args, &destination, notices),
        agent: agent(args, &plan)?,
        clock: args.clock,
        save_audio: args.save_audio,
        replay_flags,
        key: secret,
        show_steps: false,
        plan,
        destination,
    })
}

fn plan(args: &args::Run, notices: &mut Vec<scenario::Notice>) -> Result<Plan, Error> {
    let mut axes = Vec::new();
    for given in &args.vary {
        let axis = Axis::parse(given, notices).map_err(|error| Error::Vary {
            given: given.clone(),
            error,
        })?;
        axes.push(axis);
    }
    let mut changes = Vec::new();
    for given in &args.settings.0 {
        changes.push(change(given.setting, &given.value, notices)?);
    }
    // An agent cannot see text that is typed past it.
    let input = Setting::named("input").expect("the table has `input`");
    let input_is_given = changes.iter().any(|change| change.setting == input)
        || axes.iter().any(|axis| axis.setting == input);
    if args.app.is_some() && !input_is_given {
        changes.push(change(input, Input::Speech.name(), notices)?);
    }
    let seed = args.seed.unwrap_or_else(system::random_seed);
    Ok(Plan::new(
        &args.scenario,
        changes,
        axes,
        args.n,
        seed,
        notices,
    )?)
}

fn change(
    setting: &'static Setting,
    value: &str,
    notices: &mut Vec<scenario::Notice>,
) -> Result<Change, Error> {
    Change::parse(setting, value, notices).map_err(|error| Error::Setting { setting, error })
}

fn emulator_only(args: &args::Run, plan: &Plan) -> Option<EmulatorOnly> {
    if args.profile.is_some() {
        return Some(EmulatorOnly::Profile);
    }
    if args.clock == ClockKind::Virtual {
        return Some(EmulatorOnly::VirtualClock);
    }
    let mut samples = plan.samples().into_iter();
    let faulty = samples.find(|scenario| scenario.faults.summary().is_some())?;
    Some(EmulatorOnly::Faults {
        scenario: faulty.name,
    })
}

fn agent(args: &args::Run, plan: &Plan) -> Result<Option<Arc<Agent>>, AppError> {
    let Some(command) = &args.app else {
        return Ok(None);
    };
    if let Some(setting) = plan
        .settings()
        .into_iter()
        .find(|setting| setting.own_app_only)
    {
        return Err(AppError::OwnAppSetting(setting));
    }
    if command.trim().is_empty() {
        return Err(AppError::NoCommand);
    }
    if args.clock == ClockKind::Virtual {
        return Err(AppError::VirtualClock);
    }
    let samples = plan.samples();
    if samples.iter().any(|scenario| scenario.guard) {
        return Err(AppError::GuardedScenario);
    }
    if args.app_mic && samples.iter().any(|scenario| scenario.input == Input::Text) {
        return Err(AppError::MicWithoutSpeech);
    }
    let authority = Authority::new().map_err(|error| AppError::Certificate(error.into()))?;
    Ok(Some(Arc::new(Agent {
        command: command.clone(),
        own_mic: args.app_mic,
        timeout: args.app_timeout,
        authority,
    })))
}

/// How many sessions run at once.
fn parallel(args: &args::Run, destination: &Destination, notices: &mut Vec<Notice>) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let is_virtual = args.clock == ClockKind::Virtual;
    let usual = match destination {
        Destination::Network { .. } => 1,
        Destination::Emulator(_) if is_virtual || args.app.is_some() => cores,
        Destination::Emulator(_) => SAFE_AT_ONCE,
    };
    let wanted = args.parallel.map_or(usual, usize::from);
    let files = system::raise_open_files().saturating_sub(FILES_RESERVED);
    if is_virtual {
        // A virtual session never waits, so more threads than a few a core gain nothing.
        return wanted.min(4 * cores);
    }
    let room = (files / FILES_A_SESSION).max(1);
    if wanted > room && args.parallel.is_some() {
        notices.push(Notice::FewOpenFiles { sessions: room });
    }
    wanted.min(room)
}

/// Refuses a run that could spend more quota than was meant.
pub(super) fn check_spending(args: &args::Run, run: &Run, sessions: u64) -> Result<(), Error> {
    let Destination::Network { key, .. } = &run.destination else {
        return Ok(());
    };
    let spends = key.is_some() || args.target.target == TargetFlag::Live;
    let most = match args.max_sessions {
        Some(most) => most,
        None if spends => MOST_LIVE_SESSIONS,
        None => return Ok(()),
    };
    if sessions > most {
        return Err(Error::TooManySessions { sessions, most });
    }
    Ok(())
}
