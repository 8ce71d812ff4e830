//! Flags, progress and exit codes. The only place that prints.

mod agent;
mod agents_secrets;
mod allow;
mod args;
mod audit;
mod doctor;
mod env;
mod error;
mod init;
mod list;
mod notice;
mod output;
mod progress;
mod project;
mod report;
mod run;
mod serve;
mod settings;
mod system;
mod target;
mod vertex;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::CommandFactory;
use clap::error::ErrorKind;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::agent::sandbox;
use crate::conversation::failure::Cause;
use crate::report::gate::Outcome;
use crate::secret::names::hide_by_name;
use args::{Cli, Command};
use error::Error;

/// How a command ends. Where several apply, the first of them wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Interrupted,
    Usage,
    Finding,
    Quota,
    Failed,
    Done,
}

impl Exit {
    fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Finding => 1,
            Self::Usage => 2,
            Self::Quota => 3,
            Self::Failed => 4,
            Self::Interrupted => 130,
        }
    }
}

impl From<Outcome> for Exit {
    fn from(gate: Outcome) -> Self {
        match gate {
            Outcome::Absent | Outcome::Passed => Self::Done,
            Outcome::Failed => Self::Finding,
            Outcome::Undecided => Self::Failed,
        }
    }
}

impl From<Cause> for Exit {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::Key | Cause::Disk => Self::Usage,
            Cause::Quota => Self::Quota,
            _ => Self::Failed,
        }
    }
}

/// Runs the `stoptest` command line on this process's arguments.
pub fn main() -> ExitCode {
    let words = Vec::from_iter(std::env::args_os());
    let ended = match sandbox::as_a_helper(words.get(1..).unwrap_or_default()) {
        Some(ended) => ended.map_err(Error::Runtime),
        None => start(words).map(|exit| exit.code().into()),
    };
    ended.unwrap_or_else(|error| {
        // It may quote a flag or a line of a file.
        output::error(hide_by_name(&error.to_string()));
        Exit::Usage.code().into()
    })
}

/// A worker shows itself only by registering, and a run with one is planned otherwise.
fn start(mut words: Vec<OsString>) -> Result<Exit, Error> {
    start_logging();
    match dispatch(words.clone()) {
        Err(Error::IsAWorker) => {
            output::status(Error::IsAWorker.to_string());
            words.push("--call=livekit".into());
            dispatch(words)
        }
        outcome => outcome,
    }
}

fn dispatch(words: Vec<OsString>) -> Result<Exit, Error> {
    let command = match args::parse(words)? {
        Ok(command) => command,
        Err(error) if error.kind() == ErrorKind::ValueValidation => return Err(Error::Flag(error)),
        Err(error) => error.exit(),
    };
    match command {
        Command::Run(args) => run::run(*args),
        Command::Audit(args) => audit::audit(&args),
        Command::Report(args) => report::report(&args),
        Command::Compare(args) => report::compare(&args),
        Command::Serve(args) => serve::serve(&args),
        Command::List => list::list(),
        Command::Init(args) => init::init(&args),
        Command::Doctor(args) => doctor::doctor(&args),
        Command::Completions { shell } => completions(shell),
    }
}

/// Logs what `RUST_LOG` asks for, such as `debug` or `stoptest=debug`, and otherwise only errors.
fn start_logging() {
    let wanted = std::env::var("RUST_LOG").unwrap_or_default();
    let filter = match wanted.parse::<Targets>() {
        Ok(targets) if !wanted.is_empty() => targets,
        _ => Targets::new().with_default(LevelFilter::ERROR),
    };
    let printer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let _ = tracing_subscriber::registry()
        .with(filter)
        .with(printer)
        .try_init();
}

fn completions(shell: clap_complete::Shell) -> Result<Exit, Error> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "stoptest", &mut script);
    output::print(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Done)
}
