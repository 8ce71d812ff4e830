//! Why a command could not do its work. Each message says what to do about it, where we know.

use std::io;
use std::path::PathBuf;

use super::agent::AppError;
use super::target::TargetError;
use crate::audio::tts::TtsError;
use crate::emulator::profile::ProfileError;
use crate::report;
use crate::runner::folder::FolderError;
use crate::runner::plan::PlanError;
use crate::scenario::LoadError;
use crate::scenario::setting::Setting;
use crate::scenario::sweep::AxisError;
use crate::scenario::value::ValueError;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("It is a LiveKit worker. Starting again, with --call livekit.")]
    IsAWorker,
    #[error("--provider cascade needs --app, since no app of ours is one")]
    NoAgent,
    #[error("{}", .0.to_string().trim_start_matches("error: "))]
    Flag(clap::Error),
    #[error(transparent)]
    Project(#[from] super::project::ProjectError),
    #[error(transparent)]
    Against(#[from] crate::audit::Unreadable),
    #[error(
        "the run's command held a secret, which was not stored. Give --app again, and --records if it had one"
    )]
    ResumeSecret,
    #[error("--{setting}: {error}")]
    Setting {
        setting: &'static Setting,
        error: ValueError,
    },
    #[error("--vary {given}: {error}")]
    Vary { given: String, error: AxisError },
    #[error(transparent)]
    Scenario(#[from] LoadError),
    #[error(transparent)]
    Profile(#[from] ProfileError),
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Tts(#[from] TtsError),
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error(transparent)]
    App(#[from] AppError),
    #[error(transparent)]
    Folder(#[from] FolderError),
    #[error(transparent)]
    Report(#[from] report::Error),
    #[error(
        "{sessions} live sessions are more than --max-sessions {most}; raise it if you mean to spend that"
    )]
    TooManySessions { sessions: u64, most: u64 },
    #[error("cannot resume with these flags: {0}")]
    ResumeFlags(clap::Error),
    #[error("cannot enter {}, where the run began: {error}", directory.display())]
    ResumeDirectory {
        directory: PathBuf,
        error: io::Error,
    },
    #[error("{} holds a different run: its scenarios, flags or target have changed since. Undo that, or start anew", .0.display())]
    DifferentRun(PathBuf),
    #[error("cannot start the sessions: {0}")]
    Sessions(io::Error),
    #[error("cannot listen on port {port}: {error}. Give another --port, or none")]
    Listen { port: u16, error: io::Error },
    #[error("cannot make a certificate: {0}")]
    Certificate(io::Error),
    #[error("cannot write the made-up credentials: {0}")]
    Credentials(io::Error),
    #[error(
        "scenario {0} sets `scheduling`, a field that Vertex AI ignores. Use --scheduling none, or --scheduling-in response to say it in the body"
    )]
    SchedulingOnVertex(String),
    #[error("cannot write {}: {error}. Nothing is overwritten; name another file", path.display())]
    NewFile { path: PathBuf, error: io::Error },
    #[error(transparent)]
    Timeline(#[from] crate::timeline::reader::Error),
    #[error("{}: {problem}", path.display())]
    NoScenarioIn {
        path: PathBuf,
        problem: crate::audit::recorded::Problem,
    },
    #[error("cannot write to standard output: {0}")]
    Stdout(io::Error),
    #[error("cannot listen for Ctrl-C: {0}")]
    Signals(io::Error),
    #[error(transparent)]
    Runtime(io::Error),
}
