//! Flags, progress and exit codes. The only place that prints.

mod args;
mod doctor;
mod env;
mod progress;
mod run;
mod serve;
mod settings;
mod target;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use clap::{CommandFactory, Parser};
use tokio::sync::watch;

use crate::conversation::failure::Cause;
use crate::emulator::profile::{self, Profile};
use crate::report::tally::Gate;
use crate::report::{self, Format};
use crate::scenario::{self, Scenario};
use crate::text;
use args::{Cli, Command};

/// In the order in which they win over each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Interrupted,
    Usage,
    Finding,
    Quota,
    Failed,
    Done,
}

impl From<Gate> for Exit {
    fn from(gate: Gate) -> Self {
        match gate {
            Gate::Absent | Gate::Passed => Self::Done,
            Gate::Failed => Self::Finding,
            Gate::Undecided => Self::Failed,
        }
    }
}

impl From<Cause> for Exit {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::Key => Self::Usage,
            Cause::Quota => Self::Quota,
            _ => Self::Failed,
        }
    }
}

/// Runs the `stoptest` command line on this process's arguments.
pub fn main() -> ExitCode {
    let filter = tracing_subscriber::EnvFilter::from_default_env();
    let _ = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .try_init();
    let outcome = match Cli::parse().command {
        Command::Run(args) => run::run(*args),
        Command::Report(args) => write_report(&args),
        Command::Compare(args) => compare(&args),
        Command::Serve(args) => serve::serve(&args),
        Command::List => list(),
        Command::Init { file } => init(&file),
        Command::Doctor(args) => doctor::doctor(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "stoptest", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
    };
    ExitCode::from(
        match outcome.inspect_err(|why| error(why)).unwrap_or(Exit::Usage) {
            Exit::Done => 0,
            Exit::Finding => 1,
            Exit::Usage => 2,
            Exit::Quota => 3,
            Exit::Failed => 4,
            Exit::Interrupted => 130,
        },
    )
}

/// Standard output. A reader that has had enough, as `head` does, is no error.
struct Stdout(anstream::AutoStream<std::io::StdoutLock<'static>>);

impl Stdout {
    /// Colours are stripped where they don't belong. Only the terminal format has any.
    fn new(format: Format) -> Self {
        let choice = if format == Format::Terminal {
            anstream::ColorChoice::Auto
        } else {
            anstream::ColorChoice::AlwaysAnsi
        };
        Self(anstream::AutoStream::new(std::io::stdout().lock(), choice))
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        match self.0.write_all(bytes).and_then(|()| self.0.flush()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(bytes.len()),
        }
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn print(text: &str) -> Result<Exit, String> {
    Stdout::new(Format::Terminal)
        .write_all(text.as_bytes())
        .map(|()| Exit::Done)
        .map_err(|error| format!("cannot write to standard output: {error}"))
}

/// A line on standard error. What it quotes cannot steer the terminal.
fn say(label: &str, style: Style, message: &str) {
    let message: Vec<String> = message.lines().map(text::plain).collect();
    let _ = writeln!(
        anstream::stderr(),
        "{style}{label}{style:#}{}",
        message.join("\n")
    );
}

fn error(message: &str) {
    say("error: ", AnsiColor::Red.on_default().bold(), message);
}

fn notice(message: &str) {
    say("note: ", AnsiColor::Yellow.on_default().bold(), message);
}

fn status(message: &str) {
    say("", Style::new(), message);
}

/// Turns true on Ctrl-C or a request to terminate. It listens from the moment that it returns.
fn interrupts() -> Result<watch::Receiver<bool>, String> {
    let listen = || -> std::io::Result<_> {
        let runtime = crate::clock::ClockKind::Real.runtime()?;
        let _inside = runtime.enter();
        #[cfg(unix)]
        let (mut first, mut second) = {
            use tokio::signal::unix::{SignalKind, signal};
            (
                signal(SignalKind::interrupt())?,
                signal(SignalKind::terminate())?,
            )
        };
        #[cfg(windows)]
        let (mut first, mut second) = (
            tokio::signal::windows::ctrl_c()?,
            tokio::signal::windows::ctrl_break()?,
        );
        let (sender, receiver) = watch::channel(false);
        std::thread::spawn(move || {
            runtime.block_on(async {
                // Closing takes a second or two. Whoever asks a third time will not wait.
                for _ in 0..3 {
                    tokio::select! { _ = first.recv() => {}, _ = second.recv() => {} }
                    sender.send_replace(true);
                }
                std::process::exit(130)
            })
        });
        Ok(receiver)
    };
    listen().map_err(|error| format!("cannot listen for Ctrl-C: {error}"))
}

/// Raises the limit on open files as far as it goes, and returns it.
fn open_files() -> usize {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        // macOS has no hard limit, and refuses more than 10,240 all the same.
        let wanted = [65_536, 10_240].map(|most| {
            maximum
                .unwrap_or(most)
                .min(most)
                .max(current.unwrap_or(most))
        });
        let raised = wanted.into_iter().find(|wanted| {
            setrlimit(
                Resource::Nofile,
                Rlimit {
                    current: Some(*wanted),
                    maximum,
                },
            )
            .is_ok()
        });
        raised
            .or(current)
            .map_or(usize::MAX, |limit| limit.try_into().unwrap_or(usize::MAX))
    }
    #[cfg(not(unix))]
    usize::MAX
}

fn write_report(args: &args::Report) -> Result<Exit, String> {
    let tally = report::write(
        &args.paths,
        &args.gate.judging(),
        args.format,
        &mut Stdout::new(args.format),
    )
    .map_err(|error| error.to_string())?;
    for warning in tally.warnings.iter().filter(|_| {
        args.format != Format::Terminal || !std::io::IsTerminal::is_terminal(&std::io::stdout())
    }) {
        let session = warning
            .first
            .as_ref()
            .map(|first| format!("{first}: "))
            .unwrap_or_default();
        say(
            "warning: ",
            AnsiColor::Yellow.on_default().bold(),
            &format!("{session}{}", warning.text),
        );
    }
    Ok(tally.gate().into())
}

fn compare(args: &args::Compare) -> Result<Exit, String> {
    let judging = report::Judging {
        fail_on: Vec::new(),
        reaction_ms: args.reaction.0,
    };
    let tally = |path| {
        report::tally(std::slice::from_ref(path), &judging, |_| Ok(()))
            .map_err(|error| error.to_string())
    };
    print(&report::compare::render(
        &tally(&args.old)?,
        &tally(&args.new)?,
        args.format,
    ))
}

fn list() -> Result<Exit, String> {
    let row = |name: &str, about: &str| {
        let options = textwrap::Options::new(100).subsequent_indent("                        ");
        textwrap::fill(&text::plain(&format!("  {name:<21} {about}")), options) + "\n"
    };
    let mut out = String::from("Scenarios (--scenario)\n");
    for name in scenario::available() {
        let loaded = scenario::load(&name, &mut Vec::new());
        out += &row(
            &name,
            &loaded.map_or_else(
                |why| format!("cannot be read: {}", why.lines().next().unwrap_or_default()),
                |(scenario, _)| scenario.about,
            ),
        );
    }
    out += "\nEmulator profiles (--profile)\n";
    for (name, _) in profile::BUILT_IN {
        out += &row(name, &Profile::load(Some(name))?.about);
    }
    out += &format!(
        "\nClips (a step's `audio`), in the voices {}\n",
        crate::audio::builtin::Voice::NAMES.join(", ")
    );
    out.extend(
        crate::audio::builtin::PHRASES
            .iter()
            .map(|phrase| row(phrase.file, phrase.text())),
    );
    print(&out)
}

fn init(file: &Path) -> Result<Exit, String> {
    let file = if file.is_dir() {
        file.join(args::FIRST_SCENARIO)
    } else {
        file.to_owned()
    };
    let schema = file.with_file_name("scenario.schema.json");
    let write = |path: &Path, text: &str| {
        let written = path
            .parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| std::fs::File::create_new(path)?.write_all(text.as_bytes()));
        written.map_err(|error| {
            format!(
                "cannot write {}: {error}. Nothing is overwritten; name another file",
                path.display()
            )
        })
    };
    write(
        &file,
        &scenario::TEMPLATE.replace("THIS_FILE", &file.display().to_string()),
    )?;
    if !schema.exists() {
        write(
            &schema,
            &format!("{:#}\n", schemars::schema_for!(Scenario).as_value()),
        )?;
    }
    print(&format!(
        "Wrote {0}, with {1} for your editor.\nRun it with: stoptest run --scenario {0}\n",
        file.display(),
        schema.display()
    ))
}
