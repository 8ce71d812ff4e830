//! `stoptest run`: checks everything, plays the sessions, then judges what they wrote.

mod prepare;
mod resume;

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use tokio::sync::watch;

use super::env::Environment;
use super::progress::{self, Outcome};
use super::report::judge;
use super::{Error, Exit, args, output, system};
use crate::audit::undisturbed::Survey;
use crate::check::Status;
use crate::conversation::failure::Cause;
use crate::emulator::profile::Profiles;
use crate::finding::Selector;
use crate::report::{self, Format, Judging};
use crate::runner::folder::{self, Folder};
use crate::runner::pool::{Pace, Pool};
use crate::runner::rig::{Destination, Rig};
use crate::runner::run::Run;
use crate::scenario::Scenario;
use crate::scratch::Scratch;
use crate::text::count;
use resume::Earlier;

/// Up to this many sessions, every step is shown.
const SHOW_STEPS: u64 = 24;
/// Lines of progress that may wait for the terminal.
const PROGRESS_QUEUE: usize = 4096;
/// This many cells stand for all in the estimate of a run's length.
const SAMPLED_CELLS: u64 = 100;

pub(super) fn run(mut args: args::Run) -> Result<Exit, Error> {
    let mut environment = Environment::read();
    let mut earlier = None;
    if let Some(folder) = args.resume.clone() {
        earlier = Some(Earlier::take_up(&folder, &mut args)?);
        // We are now in the directory where the run began, which may hold its `.env`.
        environment.add_dotenv();
    }

    let mut notices = Vec::new();
    let mut run = prepare::prepare(&args, &environment, &mut notices)?;
    let is_new = earlier.is_none();
    let folder = match earlier {
        Some(earlier) => earlier.reopen(&args, &run)?,
        None => {
            prepare::check_spending(&args, &run, run.plan.sessions())?;
            Folder::create(&args.out, &resume::manifest(&args, &run))?
        }
    };
    let sessions = run
        .plan
        .sessions()
        .saturating_sub(folder.finished.len() as u64);
    prepare::check_spending(&args, &run, sessions)?;
    run.parallel = run.parallel.min(sessions.max(1) as usize);
    run.show_steps = sessions <= SHOW_STEPS;

    notices.dedup();
    for notice in &notices {
        notice.print();
    }
    announce(&run, sessions, &folder);
    let outcome = play_and_judge(run, sessions, &folder, &judging(&args));
    // It has no session of any worth, and the run starts again in another.
    if matches!(outcome, Err(Error::IsAWorker)) && is_new {
        let _ = std::fs::remove_dir_all(&folder.path);
    }
    outcome
}

/// An agent is there to be tested, so its gate is `harm` unless another is given.
fn judging(args: &args::Run) -> Judging {
    let mut judging = args.gate.judging();
    if args.agent.app.is_some() && judging.fail_on.is_empty() {
        judging.fail_on.push(Selector::ImpliedHarm);
    }
    judging
}

fn announce(run: &Run, sessions: u64, folder: &Folder) {
    let place = match &run.rig.destination {
        Destination::Emulator(profile) => {
            let samples = run.plan.samples().into_iter();
            let names: BTreeSet<_> = samples
                .map(|it| profile.of(it.provider).name.as_str())
                .collect();
            let names = Vec::from_iter(names).join(" and ");
            format!("the emulator ({names}, {} clock)", run.rig.clock)
        }
        Destination::Network { target, routes } => {
            let endpoints =
                Vec::from_iter(routes.iter().map(|it| it.endpoint.to_string())).join(" and ");
            let length = progress::spoken(expected_length(run, sessions));
            format!("{endpoints} ({target}), expected to take about {length}")
        }
    };
    let mut line = format!(
        "{} on {place}, {} at a time, seed {}.",
        count(sessions as usize, "session"),
        run.parallel,
        run.plan.seed
    );
    if !folder.finished.is_empty() {
        line += &format!(" {} were finished before.", folder.finished.len());
    }
    output::status(line);
    output::status(format!("Writing to {}", folder.path.display()));
}

fn expected_length(run: &Run, sessions: u64) -> Duration {
    let cells = run.plan.cells();
    let stride = cells.div_ceil(SAMPLED_CELLS) as usize;
    let mut lengths = Vec::new();
    for cell in (0..cells).step_by(stride) {
        lengths.push(run.plan.scenario(cell).typical_length());
    }
    let mean = lengths.iter().sum::<Duration>() / lengths.len() as u32;
    let rounds = sessions.div_ceil(run.parallel as u64);
    (mean + run.gap()) * rounds as u32
}

fn play_and_judge(
    run: Run,
    sessions: u64,
    folder: &Folder,
    judging: &Judging,
) -> Result<Exit, Error> {
    let interrupt = system::interrupts()?;
    let show_steps = run.show_steps;
    let for_learning = run
        .rig
        .agent
        .is_some()
        .then(|| (run.rig.clone(), run.plan.samples()));
    let (sender, queue) = std::sync::mpsc::sync_channel(PROGRESS_QUEUE);
    let mut outcome = Outcome::default();
    // The sessions have a thread of their own, so that a slow terminal cannot delay them.
    let played = std::thread::scope(|scope| {
        let runner = scope.spawn(|| run.execute(folder, sender, interrupt.clone()));
        outcome = progress::show(queue, sessions, show_steps);
        runner
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });

    if outcome.causes.contains(&Cause::Worker) {
        return Err(Error::IsAWorker);
    }
    let played = played.and_then(|()| match for_learning {
        Some((rig, scenarios)) => learn(rig, &scenarios, folder, &interrupt),
        None => Ok(()),
    });
    let judged = match played {
        Ok(()) => sum_up(folder, judging),
        Err(error) => Err(Error::Sessions(error)),
    };
    let mut exit = judged.unwrap_or_else(|error| {
        output::error(&error);
        match error {
            Error::Folder(_) | Error::Stdout(_) => Cause::Disk.into(),
            _ => Exit::Failed,
        }
    });
    for cause in outcome.causes {
        exit = exit.min(cause.into());
    }
    let interrupted = *interrupt.borrow();
    if interrupted || outcome.done < sessions {
        output::status(format!(
            "The run stopped early. To finish it: stoptest run --resume {}",
            folder.path.display()
        ));
    }
    Ok(if interrupted { Exit::Interrupted } else { exit })
}

/// An undisturbed run is on the emulator, whatever the target.
fn learn(
    mut rig: Rig,
    scenarios: &[Scenario],
    folder: &Folder,
    interrupt: &watch::Receiver<bool>,
) -> io::Result<()> {
    if *interrupt.borrow() {
        return Ok(());
    }
    rig.destination = Destination::Emulator(Profiles::load(None).map_err(io::Error::other)?.into());
    rig.save_audio = false;
    let scratch = Scratch::new()?;
    let pool = Pool::new(
        rig,
        Pace::Throttled { most: 1 },
        scratch.path().to_owned(),
        interrupt.clone(),
    );
    Survey::of(&folder.path).complete(scenarios, &pool.into(), |tool| {
        output::status(format!(
            "Playing {tool} once undisturbed, to learn how it commits."
        ));
    })
}

/// Judges the folder, prints the summary and saves the reports.
fn sum_up(folder: &Folder, judging: &Judging) -> Result<Exit, Error> {
    let tally = judge(&folder.path, judging)?;
    // A full disk must not cost the user the summary on the screen, so these fail after it.
    let save = |name, format| folder::save(&folder.path, name, &report::render(&tally, format));
    let summary = save("summary.md", Format::Markdown);
    let page = save("report.html", Format::Html);
    output::status("");
    output::print(&report::render(&tally, Format::Terminal))?;
    summary?;
    output::status(format!("\nReport: {}", page?.display()));

    let exit = Exit::from(tally.outcome());
    if tally.total().with_status(Status::Error) > 0 {
        return Ok(exit.min(Exit::Failed));
    }
    Ok(exit)
}
