//! `stoptest audit`: searches for an app's faults, shows them as they are found, and saves them.

use std::io::IsTerminal;
use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use super::env::Environment;
use super::notice::Notice;
use super::{Error, Exit, agent, args, output, progress, system};
use crate::agent::host::{OwnMic, Tenure};
use crate::audit::report::{Format, Report};
use crate::audit::{self, Audit, Progress, Settings};
use crate::check::{OBJECTION_WINDOW, PATIENCE, REACTION};
use crate::clock::ClockKind;
use crate::conversation::Provider;
use crate::conversation::failure::Cause;
use crate::emulator::profile::Profiles;
use crate::finding::Selector;
use crate::runner::folder::{self, FolderError};
use crate::runner::rig::Rig;
use crate::scenario::disturbance::Group;
use crate::scenario::{self, Scenario};
use crate::scratch::Scratch;
use crate::secret::Secrets;
use crate::text::{self, count};

/// What our own apps are audited with: a booking, a payment, and a lookup with a write and its undo.
const OWN_DIALOGUES: [&str; 3] = ["no-stop", "payment", "lookup-book-cancel"];
const BUDGET: Duration = Duration::from_secs(3 * 60);
/// How long an audit that was given no limit goes on, to reach its floor.
const FLOOR_BUDGET: Duration = Duration::from_secs(15 * 60);
/// Between two plain lines of progress.
const EVERY: Duration = Duration::from_secs(10);

pub(super) fn audit(args: &args::Audit) -> Result<Exit, Error> {
    let environment = Environment::read();
    let settings = settings(args, &environment)?;
    let scratch = Scratch::new().map_err(Error::Runtime)?;
    let rig = emulated_rig(&args.agent, &environment)?;
    let secrets = rig.secrets.clone();
    let folder = folder::create_dated(&args.out)?;
    let mut length = progress::spoken(settings.budget);
    if settings.floor_budget > settings.budget {
        length += &format!(
            ", or {} if a pass needs that",
            progress::spoken(settings.floor_budget)
        );
    }
    output::status(format!(
        "Auditing on the emulator for up to {length}, seed {}.",
        settings.seed
    ));

    let interrupt = system::interrupts()?;
    let mut screen = Screen::new();
    let audited = audit::run(
        settings,
        rig,
        scratch.path(),
        interrupt.clone(),
        &mut |progress| screen.show(progress),
    );
    screen.bar.finish_and_clear();
    let exit = match audited {
        Ok(audit) => sum_up(&audit, args, &folder, &secrets)?,
        Err(error) => {
            // It holds nothing yet.
            let _ = std::fs::remove_dir(&folder);
            if is_a_worker(&error) {
                return Err(Error::IsAWorker);
            }
            let exit = exit_of(&error);
            if exit == Exit::Failed && matches!(args.format, Format::Terminal | Format::Markdown) {
                output::print("No verdict: nothing could be audited.\n")?;
            }
            output::error(&error);
            exit
        }
    };
    Ok(if *interrupt.borrow() {
        Exit::Interrupted
    } else {
        exit
    })
}

/// Says what the agent may reach, if there is one.
pub(super) fn emulated_rig(
    flags: &args::AgentFlags,
    environment: &Environment,
) -> Result<Rig, Error> {
    let mut rig = Rig::emulated(Profiles::load(None)?);
    if flags.app.is_some() {
        rig.clock = ClockKind::Real;
    }
    let mut notices = Vec::new();
    let rig = agent::add_to(rig, flags, OwnMic::IfItAsks, environment, &mut notices)?;
    notices.iter().for_each(Notice::print);
    Ok(rig)
}

pub(super) fn is_a_worker(error: &audit::Error) -> bool {
    matches!(error, audit::Error::Session(failure) if failure.cause == Cause::Worker)
}

fn exit_of(error: &audit::Error) -> Exit {
    match error {
        audit::Error::NothingWanted
        | audit::Error::UnknownTool { .. }
        | audit::Error::UndeclaredTool { .. }
        | audit::Error::TooManyTools(_) => Exit::Usage,
        audit::Error::Session(failure) => failure.cause.into(),
        _ => Exit::Failed,
    }
}

fn settings(args: &args::Audit, environment: &Environment) -> Result<Settings, Error> {
    if args.provider == Some(Provider::Cascade) && args.agent.app.is_none() {
        return Err(Error::NoAgent);
    }
    let mut fail_on = args.gate.fail_on.clone();
    if fail_on.is_empty() {
        fail_on.push(Selector::ImpliedHarm);
    }
    let implied = agent::implied_provider(&args.agent, environment);
    let room = match args.agent.app {
        None => std::thread::available_parallelism().map_or(1, usize::from),
        Some(_) if agent::runs_alone(&args.agent) => 1,
        Some(_) => system::room_for_agents(),
    };
    // A kept process would hold the one port that a session of its own needs too.
    let can_share = args.agent.call.is_some()
        && !args.skip.contains(&Group::Callers)
        && !agent::runs_alone(&args.agent);
    let scenarios = scenarios(args)?;
    let budget = args.budget.map_or(BUDGET, |budget| budget.duration());
    let written = scenarios.first().map(|scenario| scenario.provider);
    Ok(Settings {
        scenarios,
        tools: args
            .tool
            .iter()
            .map(|name| name.trim().to_owned())
            .collect(),
        known_tools: args.agent.project.tools.clone(),
        has_real_effects: agent::has_real_effects(&args.agent),
        reads_records: args.agent.records.is_some(),
        tenure: if can_share {
            Tenure::Shared
        } else {
            Tenure::Own
        },
        skip: args.skip.clone(),
        provider: args.provider.or(implied).or(written).unwrap_or_default(),
        answerer: agent::answerer(&args.agent),
        budget,
        floor_budget: if args.budget.is_some() || args.sessions.is_some() {
            budget
        } else {
            FLOOR_BUDGET
        },
        sessions: args.sessions.map(|most| most as usize),
        parallel: args.parallel.map_or(room, |wanted| room.min(wanted.into())),
        seed: args.seed.unwrap_or_else(system::random_seed),
        strategy: args.strategy,
        fail_on,
        against: args
            .against
            .as_deref()
            .map(audit::Earlier::read)
            .transpose()?,
        tolerances: args.gate.tolerances.get(),
    })
}

fn scenarios(args: &args::Audit) -> Result<Vec<Scenario>, Error> {
    let has_agent = args.agent.app.is_some();
    let names = match &args.scenario[..] {
        [] if has_agent => Vec::new(),
        [] => OWN_DIALOGUES.map(String::from).to_vec(),
        given => scenario::select(given)?,
    };
    let mut notices = Vec::new();
    let mut scenarios = Vec::new();
    for name in names {
        let loaded = scenario::load(&name, &mut notices)?;
        if !has_agent {
            loaded
                .scenario
                .check_results(&loaded.source)
                .map_err(scenario::LoadError::from)?;
        }
        let mut scenario = Scenario {
            guard: args.guard || !args.guard_without.is_empty(),
            guard_without: args.guard_without.clone(),
            ..loaded.scenario
        };
        scenario.set_provider(args.provider.unwrap_or(scenario.provider));
        scenarios.push(scenario);
    }
    for notice in notices {
        Notice::Scenario(notice).print();
    }
    Ok(scenarios)
}

/// What `stoptest run` needs besides a fault's scenario.
fn replay_flags(args: &args::Audit) -> Vec<String> {
    let mut flags = match &args.agent.app {
        Some(_) => agent::words(&args.agent),
        None => vec!["--clock".into(), "virtual".into()],
    };
    let tolerances = &args.gate.tolerances;
    for (flag, given, usual) in [
        ("--reaction", tolerances.reaction, REACTION),
        (
            "--objection-window",
            tolerances.objection_window,
            OBJECTION_WINDOW,
        ),
        ("--patience", tolerances.patience, PATIENCE),
    ] {
        if given.to_string() != usual {
            flags.extend([flag.into(), given.to_string()]);
        }
    }
    flags
}

fn sum_up(
    audit: &Audit,
    args: &args::Audit,
    folder: &Path,
    secrets: &Secrets,
) -> Result<Exit, Error> {
    let flags = Vec::from_iter(replay_flags(args).iter().map(|word| secrets.hide_all(word)));
    let report = Report::save(audit, folder, &flags).map_err(|error| FolderError::Save {
        path: folder.to_owned(),
        error,
    })?;
    // Neither a full disk nor a full standard output may cost the user the other's report.
    let page = folder::save(folder, "audit.json", &report.render(Format::Json))
        .and_then(|_| folder::save(folder, "audit.md", &report.render(Format::Markdown)))
        .and_then(|_| folder::save(folder, "report.html", &report.page()));
    output::status("");
    output::print(&report.render(args.format))?;
    output::status(format!("\nReport: {}", page?.display()));
    Ok(audit.outcome().into())
}

struct Screen {
    /// A terminal gets this, and anything else plain lines.
    bar: ProgressBar,
    began: Instant,
    last_line: Instant,
}

impl Screen {
    fn new() -> Self {
        let is_terminal = std::io::stderr().is_terminal();
        Self {
            bar: if is_terminal {
                ProgressBar::new_spinner()
            } else {
                ProgressBar::hidden()
            },
            began: Instant::now(),
            last_line: Instant::now(),
        }
    }

    fn show(&mut self, progress: Progress) {
        let spent = progress::spoken(self.began.elapsed());
        match progress {
            Progress::Tools(tools) => self.say(format!(
                "Trying {} undisturbed.",
                text::shorten(&tools.join(", "), 400)
            )),
            Progress::Found(sentence) => self.say(format!("Found after {spent}. {sentence}.")),
            Progress::Played { sessions, faults } => {
                let line = format!(
                    "{} in {spent}, {}",
                    count(sessions, "session"),
                    count(faults, "fault")
                );
                if !self.bar.is_hidden() {
                    self.bar.set_message(line);
                } else if self.last_line.elapsed() >= EVERY {
                    self.say(line);
                }
            }
        }
    }

    fn say(&mut self, line: String) {
        self.bar.suspend(|| output::status(line));
        self.last_line = Instant::now();
    }
}
