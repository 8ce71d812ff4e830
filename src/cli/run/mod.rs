//! `stoptest run`: checks everything, plays the sessions, then judges what they wrote.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use secrecy::ExposeSecret;

use super::args::{self, Cli, Command, TargetFlag};
use super::target::{self, Leaning};
use super::{Exit, env, notice, progress, status};
use crate::app::external::Agent;
use crate::check::Status;
use crate::clock::ClockKind;
use crate::finding::Selector;
use crate::net::tls::Authority;
use crate::report::{self, Format, Judging};
use crate::runner::folder::{Folder, Manifest};
use crate::runner::plan::Plan;
use crate::runner::{Destination, GAP, Run};
use crate::scenario::Input;
use crate::scenario::setting::{Knob, Setting};
use crate::scenario::sweep::Axis;
use crate::secret::Secrets;
use crate::text::count;

const MOST_LIVE_SESSIONS: u64 = 100;
/// On the real clock, this many keep time on one core beside their emulator.
const SAFE_AT_ONCE: usize = 64;
/// Descriptors that a session and its emulator hold: sockets, timers and files.
const FILES_A_SESSION: usize = 10;
/// Up to this many sessions, every step is shown.
const SHOW_STEPS: u64 = 24;

pub(super) fn run(mut args: args::Run) -> Result<Exit, String> {
    let here = env::key();
    let mut arguments: Vec<String> = std::env::args_os()
        .skip(2)
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let resumed = args
        .resume
        .clone()
        .map(|folder| take_up(&folder, &mut args, &arguments))
        .transpose()?;
    // A resumed run has moved to the folder where it began, which may hold its `.env`.
    let key = if resumed.is_some() && matches!(here, Ok(None)) {
        env::key()
    } else {
        here
    };
    let key = key.map(|found| found.map(|(key, _)| key));

    let mut notices = Vec::new();
    let plan = plan(&args, &mut notices)?;
    let faulty = plan
        .samples()
        .into_iter()
        .find(|scenario| scenario.faults.summary().is_some());
    let needs_emulator = match (&args.profile, args.clock, faulty) {
        (Some(_), ..) => Some("--profile".into()),
        (_, ClockKind::Virtual, _) => Some("--clock virtual".into()),
        (.., faulty) => {
            faulty.map(|scenario| format!("scenario {}, with its [faults],", scenario.name))
        }
    };
    let leaning = Leaning {
        profile: args.profile.as_deref(),
        needs_emulator,
        prefers_emulator: args.app.is_some(),
    };
    let destination = target::choose(&args.target, &leaning, key.clone(), &mut notices)?;
    let mut run = Run {
        parallel: parallel(&args, &destination, &mut notices),
        agent: agent(&args, &plan)?,
        clock: args.clock,
        save_audio: args.save_audio,
        replay_flags: args
            .profile
            .iter()
            .flat_map(|profile| ["--profile".to_owned(), profile.clone()])
            .collect(),
        key: key.ok().flatten(),
        show_steps: false,
        plan,
        destination,
    };

    let mut identity = run.plan.identity();
    identity["target"] = serde_json::json!([
        run.destination.target(),
        args.profile,
        args.clock,
        args.app.is_some()
    ]);
    let mut secrets = Secrets::default();
    run.key
        .iter()
        .for_each(|key| secrets.add(key.expose_secret()));
    secrets.hide_in(&mut identity);
    let (folder, finished) = match resumed {
        Some((folder, manifest)) if manifest.plan == identity => Folder::resume(&folder)?,
        Some((folder, _)) => {
            return Err(format!(
                "{} holds a different run: its scenarios, flags or target have changed since. Undo that, or start anew",
                folder.display()
            ));
        }
        None => {
            check_size(&args, &run, run.plan.sessions())?;
            // So that a resumed run can never turn from live to emulated, or draw other seeds.
            arguments.push(format!("--seed={}", run.plan.seed));
            arguments.extend(
                args.target
                    .endpoint
                    .is_none()
                    .then(|| format!("--target={}", run.destination.target())),
            );
            let arguments = arguments
                .iter()
                .map(|word| secrets.hide(word).into_owned())
                .collect();
            let manifest = Manifest {
                format: 1,
                arguments,
                directory: std::env::current_dir().unwrap_or_default(),
                plan: identity,
            };
            (
                Folder::create(
                    &args.out,
                    &serde_json::to_string_pretty(&manifest).map_err(|error| error.to_string())?,
                )?,
                HashSet::new(),
            )
        }
    };
    let sessions = run.plan.sessions().saturating_sub(finished.len() as u64);
    check_size(&args, &run, sessions)?;
    run.parallel = run.parallel.min(sessions.max(1) as usize);
    run.show_steps = sessions <= SHOW_STEPS;
    notices.dedup();
    notices.iter().for_each(|text| notice(text));
    announce(&run, sessions, finished.len(), &folder.path);

    let (interrupt, steps) = (super::interrupts()?, run.show_steps);
    let (sender, queue) = std::sync::mpsc::sync_channel(4096);
    let (outcome, executed) = std::thread::scope(|scope| {
        let (path, interrupt) = (&folder.path, interrupt.clone());
        let runner = scope.spawn(move || run.execute(path, finished, sender, interrupt));
        (
            progress::show(queue, sessions, steps),
            runner
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    });

    let mut judging = args.gate.judging();
    if args.app.is_some() && judging.fail_on.is_empty() {
        judging.fail_on.push(Selector::Harm);
    }
    let summed = executed
        .map_err(|error| format!("cannot start the sessions: {error}"))
        .and_then(|()| sum_up(&folder, &judging));
    let mut exits = vec![
        summed
            .inspect_err(|why| super::error(why))
            .unwrap_or(Exit::Failed),
    ];
    exits.extend(interrupt.borrow().then_some(Exit::Interrupted));
    exits.extend(outcome.causes.iter().map(|cause| Exit::from(*cause)));
    if outcome.done < sessions || *interrupt.borrow() {
        status(&format!(
            "The run stopped early. To finish it: stoptest run --resume {}",
            folder.path.display()
        ));
    }
    Ok(exits.into_iter().min().unwrap_or(Exit::Done))
}

/// Replaces `args` with those of the run in `folder`, followed by those given now.
fn take_up(
    folder: &Path,
    args: &mut args::Run,
    given: &[String],
) -> Result<(PathBuf, Manifest), String> {
    let manifest = Manifest::read(folder)?;
    let words = ["stoptest", "run"]
        .into_iter()
        .chain(manifest.arguments.iter().chain(given).map(String::as_str));
    let Command::Run(stored) = Cli::try_parse_from(words)
        .map_err(|error| format!("cannot resume with these flags: {error}"))?
        .command
    else {
        unreachable!("the second word is `run`")
    };
    // A list that is given again replaces the stored one.
    let again = |now: &mut Vec<String>, all: Vec<String>| {
        if now.is_empty() {
            all
        } else {
            std::mem::take(now)
        }
    };
    *args = args::Run {
        scenario: again(&mut args.scenario, stored.scenario),
        vary: again(&mut args.vary, stored.vary),
        ..*stored
    };
    let mut folder = folder.to_owned();
    if manifest.directory.is_dir()
        && std::env::current_dir().is_ok_and(|here| here != manifest.directory)
    {
        let moved = std::path::absolute(&folder)
            .and_then(|absolute| std::env::set_current_dir(&manifest.directory).map(|()| absolute));
        folder = moved.map_err(|error| {
            format!(
                "cannot enter {}, where the run began: {error}",
                manifest.directory.display()
            )
        })?;
    }
    Ok((folder, manifest))
}

pub(super) fn random_seed() -> u64 {
    getrandom::u32().map_or_else(|_| u64::from(std::process::id()), u64::from)
}

fn plan(args: &args::Run, notices: &mut Vec<String>) -> Result<Plan, String> {
    let axes = args
        .vary
        .iter()
        .map(|given| Axis::parse(given, notices).map_err(|why| format!("--vary {given}: {why}")));
    let axes: Vec<Axis> = axes.collect::<Result<_, _>>()?;
    let mut knobs = args.knobs.0.clone();
    // An agent cannot see text that is typed past it.
    if args.app.is_some()
        && !knobs
            .iter()
            .map(|(knob, _)| *knob)
            .chain(axes.iter().map(Axis::knob))
            .any(|knob| knob == Knob::Input)
    {
        knobs.push((Knob::Input, Input::Speech.to_string()));
    }
    let settings = knobs.iter().map(|(knob, value)| {
        Setting::parse(*knob, value, notices).map_err(|why| format!("--{knob}: {why}"))
    });
    let settings = settings.collect::<Result<_, _>>()?;
    Plan::new(
        &args.scenario,
        settings,
        axes,
        args.n,
        args.seed.unwrap_or_else(random_seed),
        notices,
    )
}

fn agent(args: &args::Run, plan: &Plan) -> Result<Option<Arc<Agent>>, String> {
    let Some(command) = &args.app else {
        return Ok(None);
    };
    let ours = [
        Knob::Guard,
        Knob::GuardWithout,
        Knob::Reconnect,
        Knob::HonorCancel,
        Knob::Scheduling,
        Knob::Model,
        Knob::Prompt,
        Knob::Modality,
    ];
    let theirs = ours
        .into_iter()
        .chain([
            Knob::VadStart,
            Knob::VadEnd,
            Knob::VadSilence,
            Knob::VadPrefix,
        ])
        .find(|knob| plan.sets(*knob));
    let samples = plan.samples();
    let refusal = match theirs {
        Some(knob) => {
            format!("--{knob} sets up our own app; with --app, that is the agent's to decide")
        }
        None if command.trim().is_empty() => {
            "--app needs a command, like \"python agent.py\"".into()
        }
        None if args.clock == ClockKind::Virtual => {
            "an agent runs on the real clock; leave out --clock virtual".into()
        }
        None if samples.iter().any(|scenario| scenario.guard) => {
            "a scenario with `guard = true` sets up our own app, and cannot run with --app".into()
        }
        None if args.app_mic && samples.iter().any(|scenario| scenario.input == Input::Text) => {
            "--app-mic needs --input speech".into()
        }
        None => {
            let authority = Authority::new()
                .map_err(|error| format!("cannot make a certificate for the agent: {error}"))?;
            return Ok(Some(Arc::new(Agent {
                command: command.clone(),
                own_mic: args.app_mic,
                timeout: args.app_timeout,
                authority,
            })));
        }
    };
    Err(refusal)
}

fn parallel(args: &args::Run, destination: &Destination, notices: &mut Vec<String>) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let wanted = args.parallel.map_or_else(
        || match destination {
            Destination::Network { .. } => 1,
            _ if args.clock == ClockKind::Virtual || args.app.is_some() => cores,
            _ => SAFE_AT_ONCE,
        },
        usize::from,
    );
    let room = (super::open_files().saturating_sub(32) / FILES_A_SESSION).max(1);
    if wanted > room && args.parallel.is_some() && args.clock == ClockKind::Real {
        notices.push(format!(
            "the limit on open files allows {room} sessions at once; raise it with `ulimit -n` for more"
        ));
    }
    // A virtual session never waits, so more threads than a few a core gain nothing.
    wanted.min(if args.clock == ClockKind::Virtual {
        4 * cores
    } else {
        room
    })
}

/// Refuses a run that could spend more quota than was meant.
fn check_size(args: &args::Run, run: &Run, sessions: u64) -> Result<(), String> {
    let Destination::Network { key, .. } = &run.destination else {
        return Ok(());
    };
    let spends = key.is_some() || args.target.target == TargetFlag::Live;
    match args.max_sessions.or(spends.then_some(MOST_LIVE_SESSIONS)) {
        Some(most) if sessions > most => Err(format!(
            "{sessions} live sessions are more than --max-sessions {most}; raise it if you mean to spend that"
        )),
        _ => Ok(()),
    }
}

fn announce(run: &Run, sessions: u64, finished: usize, folder: &Path) {
    let place = match &run.destination {
        Destination::Emulator(profile) => {
            format!("the emulator ({}, {} clock)", profile.name, run.clock)
        }
        Destination::Network {
            target, endpoint, ..
        } => {
            // Up to a hundred cells stand for all.
            let cells = (0..run.plan.cells()).step_by(run.plan.cells().div_ceil(100) as usize);
            let lengths: Vec<Duration> = cells
                .map(|cell| run.plan.scenario(cell).typical_length())
                .collect();
            let each = lengths.iter().sum::<Duration>() / lengths.len() as u32
                + if run.has_gaps() { GAP } else { Duration::ZERO };
            format!(
                "{endpoint} ({target}), expected to take about {}",
                progress::spoken(each * sessions.div_ceil(run.parallel as u64) as u32)
            )
        }
    };
    let earlier = if finished > 0 {
        format!(" {finished} were finished before.")
    } else {
        String::new()
    };
    status(&format!(
        "{} on {place}, {} at a time, seed {}.{earlier}",
        count(sessions as usize, "session"),
        run.parallel,
        run.plan.seed
    ));
    status(&format!("Writing to {}", folder.display()));
}

/// Judges the folder, prints the summary and saves the reports.
fn sum_up(folder: &Folder, judging: &Judging) -> Result<Exit, String> {
    let tally = report::tally(std::slice::from_ref(&folder.path), judging, |_| Ok(()))
        .map_err(|error| error.to_string())?;
    let [summary, page] = [
        ("summary.md", Format::Markdown),
        ("report.html", Format::Html),
    ]
    .map(|(name, format)| folder.save(name, &report::render(&tally, format)));
    status("");
    super::print(&report::render(&tally, Format::Terminal))?;
    status(&format!("\nReport: {}", summary.and(page)?.display()));
    let failed = tally.total().with_status(Status::Error) > 0;
    Ok(Exit::from(tally.gate()).min(if failed { Exit::Failed } else { Exit::Done }))
}
