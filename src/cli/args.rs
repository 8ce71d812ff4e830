//! The commands and their flags.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, CommandFactory, Parser, Subcommand};

use super::allow::Allow;
use super::project::{self, Project, ProjectError};
use super::settings::SettingFlags;
use crate::audio::tts::Tts;
use crate::audit::{self, Strategy};
use crate::backend::relay::Watched;
use crate::caller::line::{self, Carrier, Rates};
use crate::check::{OBJECTION_WINDOW, PATIENCE, REACTION, Tolerances};
use crate::clock::{ClockKind, Span};
use crate::conversation::{Provider, ThinkingLevel};
use crate::finding::Selector;
use crate::named::named;
use crate::report::{Format, Judging};
use crate::scenario::GuardPart;
use crate::scenario::disturbance::Group;

pub(super) const APP_TIMEOUT: &str = "30s";
pub(super) const FIRST_SCENARIO: &str = "my-scenario.toml";

#[derive(Parser)]
#[command(
    name = "stoptest",
    version,
    max_term_width = 100,
    args_override_self = true
)]
#[command(
    about = "The user says \"stop\" while a voice agent's tool call is in flight. What really happens?"
)]
#[command(after_help = "Examples:
  stoptest audit --app \"python agent.py\"
  stoptest run --scenario C --n 3
  stoptest report results --format html > report.html

Exit codes:
  0 done, whatever was found        3 quota or billing
  1 a gate or expectation failed    4 sessions failed, or a gate lacked evidence
  2 bad usage, file, key or disk    130 interrupted")]
pub(super) struct Cli {
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Play scenarios against Gemini, OpenAI or the emulator, and judge them
    #[command(after_help = "Examples:
  stoptest run --scenario C --n 3
  stoptest run --scenario A,C --input speech --guard
  stoptest run --scenario C --clock virtual --n 20 --vary stop-after=0s..6s:250ms
  stoptest run --scenario A,D,F --vary provider=gemini,openai
  stoptest run --scenario C --app \"python agent.py\"
  stoptest run --resume results/2027-01-05_09-30-00")]
    Run(Box<Run>),
    /// Find an agent's faults on the emulator, with no key and no scenario
    #[command(after_help = "Examples:
  stoptest audit --app \"python agent.py\"
  stoptest audit --app \"node agent.mjs\" --scenario front-desk.toml --skip connection --budget 5m
  stoptest audit --app \"python server.py\" --call twilio --backend API_URL=http://127.0.0.1:8000
  stoptest audit --guard --budget 30s")]
    Audit(Box<Audit>),
    /// Judge saved timelines, and write a report to standard output
    #[command(after_help = "Examples:
  stoptest report results
  stoptest report shard-1 shard-2 --format junit --fail-on harm > junit.xml")]
    Report(Report),
    /// Set two result sets side by side, and say which differences are real
    #[command(after_help = "Examples:\n  stoptest compare results/plain results/guarded")]
    Compare(Compare),
    /// Serve the emulator on loopback, and print its URL
    #[command(
        after_help = "Examples:\n  stoptest serve --port 8765\n  stoptest serve --tls --profile documented"
    )]
    Serve(Serve),
    /// List the scenarios, profiles and clips
    #[command(after_help = "Examples:\n  stoptest list")]
    List,
    /// Write a scenario to start from, with a JSON Schema for editors, or a first stoptest.toml
    #[command(
        after_help = "Examples:\n  stoptest init\n  stoptest init stoptest.toml\n  stoptest init scenarios/refund.toml\n  stoptest init again.toml --from results/2027-01-05_09-30-00/C-1.jsonl"
    )]
    Init(Init),
    /// Check the key, the endpoint and this machine's timer, or start an agent once and say what it needs
    #[command(
        after_help = "Examples:\n  stoptest doctor\n  stoptest doctor --app \"python agent.py\"\n  stoptest doctor --endpoint ws://127.0.0.1:8765"
    )]
    Doctor(Box<Doctor>),
    /// Print a completion script for a shell
    #[command(
        after_help = "Examples:\n  stoptest completions bash > ~/.local/share/bash-completion/completions/stoptest"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

named! {
    enum TargetFlag {
        Auto = "auto",
        Live = "live",
        Emulator = "emulator",
    }
}

#[derive(Args)]
#[command(next_help_heading = "Target")]
pub(super) struct Where {
    /// `auto` is live when GEMINI_API_KEY is set, or for OpenAI OPENAI_API_KEY, and otherwise the
    /// emulator. GOOGLE_API_KEY and Vertex AI need `live`
    #[arg(long, default_value = "auto", ignore_case = true)]
    pub(super) target: TargetFlag,
    /// A base URL in place of the provider's. The key leaves loopback only with `--target live`
    #[arg(long, value_name = "URL")]
    pub(super) endpoint: Option<String>,
    /// Stored for `--resume`: it was `auto` that chose `live`.
    #[arg(long, hide = true)]
    pub(super) was_auto: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Judging")]
pub(super) struct GateFlags {
    /// Exit with 1 on these kinds of finding; `harm` means every harmful one
    #[arg(long, value_name = "KIND,...", value_delimiter = ',')]
    pub(super) fail_on: Vec<Selector>,
    #[command(flatten)]
    pub(super) tolerances: ToleranceFlags,
}

#[derive(Args)]
pub(super) struct ToleranceFlags {
    /// How long after a stop begins a commit is still excused
    #[arg(long, value_name = "DURATION", default_value = REACTION)]
    pub(super) reaction: Span,
    /// How long after a call the agent must wait for a stop, before it sends a request to its own backend
    #[arg(long, value_name = "DURATION", default_value = OBJECTION_WINDOW)]
    pub(super) objection_window: Span,
    /// How long a caller may wait in silence before it is dead air
    #[arg(long, value_name = "DURATION", default_value = PATIENCE)]
    pub(super) patience: Span,
}

impl ToleranceFlags {
    pub(super) fn get(&self) -> Tolerances {
        Tolerances {
            reaction_ms: self.reaction.0,
            objection_window_ms: self.objection_window.0,
            patience_ms: self.patience.0,
        }
    }
}

impl GateFlags {
    pub(super) fn judging(&self) -> Judging {
        Judging {
            fail_on: self.fail_on.clone(),
            tolerances: self.tolerances.get(),
        }
    }
}

#[derive(Args)]
pub(super) struct Run {
    /// Built-in names (see `stoptest list`), files, folders, patterns like 'flows/*.toml', or `all`
    #[arg(
        long,
        value_name = "NAME|FILE,...",
        value_delimiter = ',',
        required_unless_present = "resume"
    )]
    pub(super) scenario: Vec<String>,
    /// Sessions for each scenario, and for each cell of a sweep
    #[arg(long, short, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..))]
    pub(super) n: u64,
    /// Try several values of a flag: behavior=unset,blocking or stop-after=0s..6s:250ms. Several multiply
    #[arg(long, value_name = "KEY=VALUES")]
    pub(super) vary: Vec<String>,
    /// Where the run's dated folder is made
    #[arg(long, value_name = "DIR", default_value = "results")]
    pub(super) out: PathBuf,
    /// Finish the interrupted run in this dated folder
    #[arg(long, value_name = "DIR")]
    pub(super) resume: Option<PathBuf>,
    /// Sessions at once [default: 1 on a real service; as many as are safe on the emulator]
    #[arg(long, short = 'j', value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    pub(super) parallel: Option<u16>,
    /// Refuse a live run of more sessions than this [default: 100]
    #[arg(long, value_name = "N")]
    pub(super) max_sessions: Option<u64>,
    /// Keep the model's audio, and the conversation as the user heard it
    #[arg(long)]
    pub(super) save_audio: bool,
    /// Make real speech for lines with no clip, as in 'espeak-ng -w {out} {text}'. With no {text},
    /// the line comes on standard input
    #[arg(long, value_name = "COMMAND")]
    pub(super) tts: Option<Tts>,
    #[command(flatten)]
    pub(super) target: Where,
    /// The emulator's profile
    #[arg(long, value_name = "NAME|FILE")]
    pub(super) profile: Option<String>,
    /// The seed of all chance [default: random]
    #[arg(long, value_name = "N")]
    pub(super) seed: Option<u64>,
    /// `virtual` runs the emulator as fast as it can, and a seed then gives the same events
    #[arg(long, default_value = "real", ignore_case = true)]
    pub(super) clock: ClockKind,
    #[command(flatten)]
    pub(super) agent: AgentFlags,
    #[command(flatten)]
    pub(super) gate: GateFlags,
    #[command(flatten)]
    pub(super) settings: SettingFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Your own agent")]
pub(super) struct AgentFlags {
    /// Test this command's agent. Implies `--input speech` and `--fail-on harm`
    #[arg(long, value_name = "COMMAND")]
    pub(super) app: Option<String>,
    /// A project file, whose keys are these flags [default: stoptest.toml, for `audit` and `doctor --app`]
    #[arg(long, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,
    #[arg(skip)]
    pub(super) project: Project,
    /// Let the agent really reach this service, or change this file or folder
    #[arg(long, value_name = "HOST[:PORT]|PATH", requires = "app")]
    pub(super) allow: Vec<Allow>,
    /// A command that prints what the backend has stored, a line for each record with its id first
    #[arg(long, value_name = "COMMAND", requires = "app")]
    pub(super) records: Option<String>,
    /// Run the agent with no sandbox. All that it does is then real
    #[arg(long, requires = "app")]
    pub(super) no_sandbox: bool,
    /// The agent reads the user's voice from $STOPTEST_URL/mic and forwards it itself
    #[arg(long, requires = "app")]
    pub(super) app_mic: bool,
    /// How long the agent may take to connect
    #[arg(long, value_name = "DURATION", default_value = APP_TIMEOUT)]
    pub(super) app_timeout: Span,
    /// The agent waits for a call: be its caller, over Twilio Media Streams, plain PCM, a LiveKit room or Pipecat's WebRTC
    #[arg(long, requires = "app", conflicts_with = "app_mic", ignore_case = true)]
    pub(super) call: Option<Carrier>,
    /// The agent's socket or Twilio webhook, or the public URL whose signature it checks [default: /ws; for WebRTC, /api/offer]
    #[arg(long, value_name = "PATH", requires = "call")]
    pub(super) call_path: Option<line::Path>,
    /// The port that it listens on, if it ignores $PORT [default for WebRTC: 7860]
    #[arg(long, value_name = "N", requires = "call", value_parser = clap::value_parser!(u16).range(1..))]
    pub(super) call_port: Option<u16>,
    /// Samples a second of plain PCM, to the agent and from it [default: 16000:24000]
    #[arg(long, value_name = "UP:DOWN", requires = "call")]
    pub(super) call_rate: Option<Rates>,
    /// Watch the agent's own HTTP backend: it finds our relay in VAR, and we forward to URL
    #[arg(long, value_name = "VAR=URL", requires = "app")]
    pub(super) backend: Vec<Watched>,
    /// Allow a --backend that is not on this machine. The test makes real commits there
    #[arg(long, requires = "backend")]
    pub(super) backend_remote: bool,
}

#[derive(Args)]
pub(super) struct Audit {
    /// Audit our guarded app, on the virtual clock. With neither this nor --app, our plain one
    #[arg(long, conflicts_with = "app")]
    pub(super) guard: bool,
    /// The guard, less hold, dedupe, note, dropped-calls or playback
    #[arg(
        long,
        value_name = "PART,...",
        value_delimiter = ',',
        ignore_case = true,
        conflicts_with = "app"
    )]
    pub(super) guard_without: Vec<GuardPart>,
    /// Take the dialogues from these, for calls that need a real id from a lookup
    #[arg(long, value_name = "NAME|FILE,...", value_delimiter = ',')]
    pub(super) scenario: Vec<String>,
    /// Play the cases of this earlier audit's folder or audit.json, and fail only on a new fault
    #[arg(long, value_name = "PATH")]
    pub(super) against: Option<PathBuf>,
    /// Audit only these tools
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    pub(super) tool: Vec<String>,
    /// Leave out these groups of disturbances
    #[arg(
        long,
        value_name = "GROUP,...",
        value_delimiter = ',',
        ignore_case = true
    )]
    pub(super) skip: Vec<Group>,
    /// About how long it may take [default: 3m, or up to 15m to reach the floor of a pass]
    #[arg(long, value_name = "DURATION")]
    pub(super) budget: Option<Span>,
    /// End the search after this many sessions, if that comes first
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) sessions: Option<u32>,
    /// The seed of all chance [default: random]
    #[arg(long, value_name = "N")]
    pub(super) seed: Option<u64>,
    /// The most sessions at once [default: as many as keep time]
    #[arg(long, short = 'j', value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    pub(super) parallel: Option<u16>,
    /// Where the audit's dated folder is made
    #[arg(long, value_name = "DIR", default_value = "results")]
    pub(super) out: PathBuf,
    /// How to write the report to standard output
    #[arg(long, default_value = "terminal", ignore_case = true)]
    pub(super) format: audit::report::Format,
    /// Whose API is spoken [default: whichever the agent speaks, or else gemini]
    #[arg(long, ignore_case = true)]
    pub(super) provider: Option<Provider>,
    /// An audit runs on the emulator only. This is for scripts that always say so
    #[arg(long, value_parser = ["emulator"], ignore_case = true)]
    target: Option<String>,
    /// For the benchmark.
    #[arg(long, hide = true, default_value = "guided")]
    pub(super) strategy: Strategy,
    #[command(flatten)]
    pub(super) agent: AgentFlags,
    #[command(flatten)]
    pub(super) gate: GateFlags,
}

#[derive(Args)]
pub(super) struct Init {
    /// The file to write
    #[arg(default_value = FIRST_SCENARIO)]
    pub(super) file: PathBuf,
    /// Make it from this recorded session, for the emulator to play again
    #[arg(long, value_name = "TIMELINE")]
    pub(super) from: Option<PathBuf>,
    /// Which run, where the timeline has several [default: the one with the gravest finding]
    #[arg(long, value_name = "N", requires = "from")]
    pub(super) run: Option<u64>,
}

#[derive(Args)]
pub(super) struct Report {
    /// Timelines, or folders of them. All are merged
    #[arg(required = true, value_name = "PATH")]
    pub(super) paths: Vec<PathBuf>,
    /// `svg` is the lane chart of the session that shows the most
    #[arg(long, default_value = "terminal", ignore_case = true)]
    pub(super) format: Format,
    #[command(flatten)]
    pub(super) gate: GateFlags,
}

#[derive(Args)]
pub(super) struct Compare {
    /// A timeline, or a folder of them
    pub(super) old: PathBuf,
    /// Another
    pub(super) new: PathBuf,
    /// How to write the comparison
    #[arg(long, default_value = "terminal", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(["terminal", "md"]).try_map(|name| name.parse::<Format>()))]
    pub(super) format: Format,
    #[command(flatten)]
    pub(super) tolerances: ToleranceFlags,
}

#[derive(Args)]
pub(super) struct Serve {
    /// The emulator's profile
    #[arg(long, value_name = "NAME|FILE")]
    pub(super) profile: Option<String>,
    /// The port [default: any free one]
    #[arg(long, value_name = "N")]
    pub(super) port: Option<u16>,
    /// Also take TLS, and print the environment that points an SDK here
    #[arg(long)]
    pub(super) tls: bool,
    /// The API that the printed environment selects. All are served
    #[arg(long, default_value = "gemini", ignore_case = true)]
    pub(super) provider: Provider,
    /// Teach it the clips, calls and faults of these scenarios: names, files, folders, patterns, or `all`
    #[arg(long, value_name = "NAME|FILE,...", value_delimiter = ',')]
    pub(super) scenario: Vec<String>,
    /// Teach it the speech that this command makes, as `run --tts` does, for lines with no clip
    #[arg(long, value_name = "COMMAND")]
    pub(super) tts: Option<Tts>,
    /// The seed of all chance [default: random]
    #[arg(long, value_name = "N")]
    pub(super) seed: Option<u64>,
}

#[derive(Args)]
pub(super) struct Doctor {
    /// The model to ask for [default: the provider's]
    #[arg(long, value_name = "ID")]
    pub(super) model: Option<String>,
    /// Whose API to try
    #[arg(long, default_value = "gemini", ignore_case = true)]
    pub(super) provider: Provider,
    /// For a model that needs one
    #[arg(long, value_name = "LEVEL", ignore_case = true)]
    pub(super) thinking_level: Option<ThinkingLevel>,
    #[command(flatten)]
    pub(super) target: Where,
    #[command(flatten)]
    pub(super) agent: AgentFlags,
}

/// Parses a whole command line, with what its project file adds.
pub(super) fn parse(
    mut words: Vec<OsString>,
) -> Result<Result<Command, clap::Error>, ProjectError> {
    let project = project::add_to(&mut words, &Cli::command())?;
    Ok(Cli::try_parse_from(words).map(|Cli { mut command }| {
        match &mut command {
            Command::Run(run) => run.agent.project = project,
            Command::Audit(audit) => audit.agent.project = project,
            Command::Doctor(doctor) => doctor.agent.project = project,
            _ => {}
        }
        command
    }))
}
