//! Turns the flags into a [`Run`], and refuses one that could not work. Nothing is written yet.

use crate::agent::host::OwnMic;
use crate::cli::agent::{self, AppError};
use crate::cli::args::{self, TargetFlag};
use crate::cli::env::Environment;
use crate::cli::notice::Notice;
use crate::cli::target::{self, EmulatorOnly, Needs};
use crate::cli::{Error, system};
use crate::clock::ClockKind;
use crate::conversation::{Provider, Scheduling, SchedulingIn};
use crate::provider;
use crate::runner::plan::{Plan, PlanError};
use crate::runner::rig::{Destination, Rig};
use crate::runner::run::{QUOTA_WAIT, Run};
use crate::scenario::setting::{Change, Setting};
use crate::scenario::sweep::Axis;
use crate::scenario::{self, Input, Scenario};

const MOST_LIVE_SESSIONS: u64 = 100;
/// On the real clock, this many keep time on one core beside their emulator.
const SAFE_AT_ONCE: usize = 64;

pub(super) fn prepare(
    args: &args::Run,
    environment: &Environment,
    notices: &mut Vec<Notice>,
) -> Result<Run, Error> {
    let mut about_scenarios = Vec::new();
    let mut plan = plan(args, environment, &mut about_scenarios)?;
    let answerer = agent::answerer(&args.agent);
    plan.leave_out(|scenario| scenario.lack(answerer), &mut about_scenarios)?;
    notices.extend(about_scenarios.into_iter().map(Notice::Scenario));

    let mut samples = plan.samples();
    // A scenario that is skipped must not choose the target.
    let can_be_played = |scenario: &Scenario| scenario.lack(answerer).is_none();
    if samples.iter().any(can_be_played) {
        samples.retain(can_be_played);
    }
    check_providers_have_the_settings(&samples)?;
    if args.agent.app.is_none() {
        plan.check_results()?;
        point_out_schema_losses(&samples, notices);
    }
    let needs = Needs {
        providers: samples.iter().map(|scenario| scenario.provider).collect(),
        profile: args.profile.as_deref(),
        emulator_only: emulator_only(args, &samples),
        has_agent: args.agent.app.is_some(),
    };
    let destination = target::choose(&args.target, &needs, environment, notices)?;
    check_agent(args, &plan)?;
    find_speech(args, &mut plan, &destination, notices)?;
    let parallel = parallel(args, &destination, notices);
    let rig = Rig {
        destination,
        clock: args.clock,
        agent: None,
        calling: None,
        save_audio: args.save_audio,
        secrets: Default::default(),
        quota_wait: QUOTA_WAIT,
    };
    Ok(Run {
        parallel,
        replay_flags: replay_flags(args),
        show_steps: false,
        plan,
        rig: agent::add_to(rig, &args.agent, OwnMic::Never, environment, notices)?,
    })
}

fn replay_flags(args: &args::Run) -> Vec<String> {
    let mut flags = Vec::new();
    if let Some(profile) = &args.profile {
        flags.extend(["--profile".to_owned(), profile.clone()]);
    }
    if let Some(tts) = &args.tts {
        flags.extend(["--tts".to_owned(), tts.command.clone()]);
    }
    flags
}

/// Lines with no clip get real speech from `--tts`, or else a stand-in where that is understood.
fn find_speech(
    args: &args::Run,
    plan: &mut Plan,
    destination: &Destination,
    notices: &mut Vec<Notice>,
) -> Result<(), PlanError> {
    if let Some(tts) = &args.tts {
        return plan.synthesize(tts);
    }
    if let Err(no_clip) = plan.check_clips() {
        if !may_be_an_emulator(args, destination) {
            return Err(no_clip.into());
        }
        notices.push(Notice::StandIns);
    }
    Ok(())
}

/// A loopback endpoint may be `stoptest serve`, unless the user says that it is live.
fn may_be_an_emulator(args: &args::Run, destination: &Destination) -> bool {
    match destination {
        Destination::Emulator(_) => true,
        Destination::Network { routes, .. } => {
            args.target.target != TargetFlag::Live
                && routes.iter().all(|route| route.endpoint.is_loopback())
        }
    }
}

fn check_providers_have_the_settings(samples: &[Scenario]) -> Result<(), Error> {
    for scenario in samples {
        let uses_field = scenario.scheduling != Scheduling::None
            && scenario.scheduling_in != SchedulingIn::Response;
        if uses_field && scenario.provider == Provider::Vertex {
            return Err(Error::SchedulingOnVertex(scenario.name.clone()));
        }
    }
    Ok(())
}

fn point_out_schema_losses(samples: &[Scenario], notices: &mut Vec<Notice>) {
    let tools = samples.iter().flat_map(|scenario| {
        let tools = scenario.setup().tools.into_iter();
        tools.map(|tool| (scenario.provider, tool))
    });
    for (provider, tool) in tools {
        let losses = provider::schema_losses(provider, &tool.parameters);
        if losses.is_empty() {
            continue;
        }
        let notice = Notice::SchemaLosses {
            tool: tool.name,
            losses,
        };
        if !notices.contains(&notice) {
            notices.push(notice);
        }
    }
}

/// The settings that `--app` implies, where they are not given.
fn implied(args: &args::Run, environment: &Environment) -> Vec<(&'static str, &'static str)> {
    if args.agent.app.is_none() {
        return Vec::new();
    }
    // An agent cannot see text that is typed past it.
    let mut implied = vec![("input", Input::Speech.name())];
    if let Some(provider) = agent::implied_provider(&args.agent, environment) {
        implied.push(("provider", provider.name()));
    }
    implied
}

fn plan(
    args: &args::Run,
    environment: &Environment,
    notices: &mut Vec<scenario::Notice>,
) -> Result<Plan, Error> {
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
    for (name, value) in implied(args, environment) {
        let setting = Setting::named(name).expect("the table has it");
        let is_given = changes.iter().any(|change| change.setting == setting)
            || axes.iter().any(|axis| axis.setting == setting);
        if !is_given {
            changes.push(change(setting, value, notices)?);
        }
    }
    let seed = args.seed.unwrap_or_else(system::random_seed);
    Plan::new(&args.scenario, changes, axes, args.n, seed, notices).map_err(Error::Plan)
}

fn change(
    setting: &'static Setting,
    value: &str,
    notices: &mut Vec<scenario::Notice>,
) -> Result<Change, Error> {
    Change::parse(setting, value, notices).map_err(|error| Error::Setting { setting, error })
}

fn emulator_only(args: &args::Run, samples: &[Scenario]) -> Option<EmulatorOnly> {
    if samples.iter().any(|it| it.provider == Provider::Cascade) {
        return Some(EmulatorOnly::Cascade);
    }
    if args.profile.is_some() {
        return Some(EmulatorOnly::Profile);
    }
    if args.clock == ClockKind::Virtual {
        return Some(EmulatorOnly::VirtualClock);
    }
    let faulty = samples
        .iter()
        .find(|scenario| scenario.staged_faults().is_some())?;
    Some(EmulatorOnly::Faults {
        scenario: faulty.name.clone(),
    })
}

fn check_agent(args: &args::Run, plan: &Plan) -> Result<(), AppError> {
    if args.agent.app.is_none() {
        return Ok(());
    }
    let settings = plan.settings();
    if let Some(setting) = settings.iter().find(|setting| setting.own_app_only) {
        return Err(AppError::OwnAppSetting(setting));
    }
    if args.clock == ClockKind::Virtual {
        return Err(AppError::VirtualClock);
    }
    let samples = plan.samples();
    if samples.iter().any(|scenario| scenario.guard) {
        return Err(AppError::GuardedScenario);
    }
    let is_typed = samples.iter().any(|scenario| scenario.input == Input::Text);
    let is_a_call = args.agent.call.is_some();
    if is_typed && args.agent.app_mic {
        return Err(AppError::NoSpeech("--app-mic"));
    }
    if is_typed && is_a_call {
        return Err(AppError::NoSpeech("--call"));
    }
    if is_a_call && settings.iter().any(|setting| setting.name == "chunk") {
        return Err(AppError::ChunkOnACall);
    }
    Ok(())
}

/// How many sessions run at once.
fn parallel(args: &args::Run, destination: &Destination, notices: &mut Vec<Notice>) -> usize {
    // The sessions of a run make the same requests, so their records could not be told apart.
    if agent::runs_alone(&args.agent) || args.agent.records.is_some() {
        return 1;
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let is_virtual = args.clock == ClockKind::Virtual;
    let usual = match destination {
        Destination::Network { .. } => 1,
        Destination::Emulator(_) if is_virtual || args.agent.app.is_some() => cores,
        Destination::Emulator(_) => SAFE_AT_ONCE,
    };
    let wanted = args.parallel.map_or(usual, usize::from);
    let room = match args.agent.app {
        Some(_) => system::room_for_agents(),
        None => system::room_for_sessions(),
    };
    if is_virtual {
        // A virtual session never waits, so more threads than a few a core gain nothing.
        return wanted.min(4 * cores);
    }
    if wanted > room && args.parallel.is_some() {
        notices.push(Notice::FewOpenFiles { sessions: room });
    }
    wanted.min(room)
}

/// Refuses a run that could spend more quota than was meant.
pub(super) fn check_spending(args: &args::Run, run: &Run, sessions: u64) -> Result<(), Error> {
    let Destination::Network { routes, .. } = &run.rig.destination else {
        return Ok(());
    };
    let spends =
        routes.iter().any(|route| route.login.is_some()) || args.target.target == TargetFlag::Live;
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
