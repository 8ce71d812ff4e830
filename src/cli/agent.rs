//! The user's own agent, as `--app` and its flags describe it.

use std::sync::Arc;

use super::agents_secrets;
use super::allow::Allow;
use super::args::{APP_TIMEOUT, AgentFlags};
use super::env::Environment;
use super::notice::Notice;
use crate::agent::host::{Agent, OwnMic, Takes};
use crate::agent::sandbox::{NoSandbox, Sandbox};
use crate::backend::records::Records;
use crate::backend::relay::Watched;
use crate::caller::line::{Calling, Carrier, OwnAccounts, Path};
use crate::conversation::Provider;
use crate::gateway::Policy;
use crate::net::address::Address;
use crate::net::{self, tls::Authority};
use crate::provider::gemini::environment::VERTEX_FLAGS;
use crate::runner::rig::Rig;
use crate::scenario::Answerer;
use crate::scenario::setting::Setting;
use crate::timeline::start::Walls;

/// Why `--app` cannot go with the rest of the run.
#[derive(Debug, thiserror::Error)]
pub(super) enum AppError {
    #[error("--{0} sets up our own app; with --app, that is the agent's to decide")]
    OwnAppSetting(&'static Setting),
    #[error("--app needs a command, like \"python agent.py\"")]
    NoCommand,
    #[error("an agent runs on the real clock; leave out --clock virtual")]
    VirtualClock,
    #[error("a scenario with `guard = true` sets up our own app, and cannot run with --app")]
    GuardedScenario,
    #[error("{0} needs --input speech")]
    NoSpeech(&'static str),
    #[error("a call's frames are 20 ms long; leave out --chunk")]
    ChunkOnACall,
    #[error("--call-rate is for --call pcm; on any other line the caller's audio is 8 kHz µ-law")]
    FixedRate,
    #[error(
        "--backend {0} is not on this machine, and the test makes real commits there. If that is meant, add --backend-remote"
    )]
    RemoteBackend(String),
    #[error("--backend names {0} twice")]
    BackendTwice(String),
    #[error("cannot make a certificate for the agent: {0}")]
    Certificate(std::io::Error),
    #[error("cannot start to read the records: {0}")]
    Records(std::io::Error),
    #[error(transparent)]
    NoSandbox(#[from] NoSandbox),
}

/// A rig for the agent that `flags` describe, if they do, and otherwise for our own apps.
pub(super) fn add_to(
    rig: Rig,
    flags: &AgentFlags,
    usual_mic: OwnMic,
    environment: &Environment,
    notices: &mut Vec<Notice>,
) -> Result<Rig, AppError> {
    let secrets = environment.secrets();
    let Some(command) = &flags.app else {
        return Ok(Rig { secrets, ..rig });
    };
    if command.trim().is_empty() {
        return Err(AppError::NoCommand);
    }
    if flags.call != Some(Carrier::Pcm) && flags.call_rate.is_some() {
        return Err(AppError::FixedRate);
    }
    check_backends(flags)?;
    let places = agents_secrets::places();
    let commands = format!("{command} {}", flags.records.as_deref().unwrap_or_default());
    let agent = agent(command, flags, usual_mic)?;
    let walls = agent.sandbox.walls();
    notices.push(Notice::Sandbox {
        walls,
        allowed: agent.allowed.clone(),
    });
    // It may load that over ours. On a network of its own, any port is free.
    let is_open = |port: &u16| {
        let own = Address::new("localhost", Some(*port));
        agent.policy.allowed.iter().all(|other| !other.covers(&own))
    };
    let written_port = environment
        .written("PORT")
        .and_then(|port| port.parse().ok());
    let written_port =
        written_port.filter(|port| walls == Walls::Namespaces && *port > 1023 && is_open(port));
    Ok(Rig {
        calling: flags.call.map(|carrier| Calling {
            carrier,
            path: flags
                .call_path
                .clone()
                .unwrap_or_else(|| Path::usual_for(carrier)),
            port: fixed_port(flags).or(written_port),
            in_a_room: flags.project.room.clone(),
            timeout: flags.app_timeout,
            rates: flags.call_rate.unwrap_or_default(),
            own_accounts: OwnAccounts::among(&places),
        }),
        secrets: secrets.with_an_agents(agents_secrets::of(&commands, &places)),
        agent: Some(Arc::new(agent)),
        ..rig
    })
}

fn agent(command: &str, flags: &AgentFlags, usual_mic: OwnMic) -> Result<Agent, AppError> {
    let (mut services, mut paths) = (Vec::new(), Vec::new());
    for allow in flags.allow.iter().cloned() {
        match allow {
            Allow::Service(address) => services.push(address),
            Allow::Path(path) => paths.push(path),
        }
    }
    services.extend(flags.backend.iter().map(Watched::address));
    let allowed = services.iter().map(ToString::to_string);
    let allowed = allowed
        .chain(paths.iter().map(|path| path.display().to_string()))
        .collect();
    let policy = Policy {
        is_sandboxed: !flags.no_sandbox,
        allowed: services,
        routes: flags.project.routes.clone().into(),
        authority: Authority::new().map_err(AppError::Certificate)?,
    };
    let tools = flags.project.tools.iter();
    Ok(Agent {
        command: command.to_owned(),
        takes: match flags.call {
            Some(Carrier::LiveKit) => Takes::Jobs,
            Some(Carrier::WebRtc) => Takes::WebRtc,
            _ => Takes::Sockets,
        },
        own_mic: match flags.call {
            _ if flags.app_mic => OwnMic::Always,
            Some(_) => OwnMic::Never,
            None => usual_mic,
        },
        backends: flags.backend.clone(),
        commits: tools
            .filter_map(|tool| Some((tool.name.clone(), tool.commit.clone()?)))
            .collect(),
        timeout: flags.app_timeout,
        allowed,
        sandbox: if flags.no_sandbox {
            Sandbox::Off
        } else {
            Sandbox::start(&policy, &paths)?
        },
        policy: Arc::new(policy),
        records: flags
            .records
            .clone()
            .map(Records::new)
            .transpose()
            .map_err(AppError::Records)?,
        made: Default::default(),
    })
}

/// Whether a tool could change something that is not on this machine.
pub(super) fn has_real_effects(flags: &AgentFlags) -> bool {
    flags.no_sandbox || flags.allow.iter().any(Allow::is_off_this_machine)
}

/// Whether two of its sessions would want the same port.
pub(super) fn runs_alone(flags: &AgentFlags) -> bool {
    // A worker has one for its health checks.
    let has_a_fixed_port = fixed_port(flags).is_some() || flags.call == Some(Carrier::LiveKit);
    has_a_fixed_port && (flags.no_sandbox || !cfg!(target_os = "linux"))
}

/// Pipecat's runner does not read `$PORT`.
fn fixed_port(flags: &AgentFlags) -> Option<u16> {
    const PIPECATS: u16 = 7860;
    flags
        .call_port
        .or((flags.call == Some(Carrier::WebRtc)).then_some(PIPECATS))
}

pub(super) fn answerer(flags: &AgentFlags) -> Answerer {
    match (&flags.app, flags.call) {
        (None, _) => Answerer::OwnApp,
        (Some(_), None) => Answerer::Agent,
        (Some(_), Some(_)) => Answerer::CalledAgent,
    }
}

fn check_backends(flags: &AgentFlags) -> Result<(), AppError> {
    for (at, Watched { variable, url, .. }) in flags.backend.iter().enumerate() {
        if !net::is_loopback(url) && !flags.backend_remote {
            return Err(AppError::RemoteBackend(url.to_string()));
        }
        if flags.backend[..at]
            .iter()
            .any(|other| other.variable == *variable)
        {
            return Err(AppError::BackendTwice(variable.clone()));
        }
    }
    Ok(())
}

/// The same flags, for a command that tests this agent again.
pub(super) fn words(flags: &AgentFlags) -> Vec<String> {
    let valued = [
        (
            "--config",
            flags
                .project
                .file
                .as_ref()
                .map(|it| it.display().to_string()),
        ),
        ("--app", flags.app.clone()),
        ("--records", flags.records.clone()),
        (
            "--app-timeout",
            Some(flags.app_timeout.to_string()).filter(|it| it != APP_TIMEOUT),
        ),
        ("--call", flags.call.map(|it| it.to_string())),
        ("--call-path", flags.call_path.as_ref().map(Path::to_string)),
        ("--call-port", flags.call_port.map(|it| it.to_string())),
        ("--call-rate", flags.call_rate.map(|it| it.to_string())),
    ];
    let mut words = Vec::new();
    for (flag, value) in valued {
        words.extend(value.into_iter().flat_map(|value| [flag.into(), value]));
    }
    for watched in &flags.backend {
        words.extend(["--backend".into(), watched.to_string()]);
    }
    for allow in &flags.allow {
        words.extend(["--allow".into(), allow.to_string()]);
    }
    words.extend(flags.no_sandbox.then(|| "--no-sandbox".into()));
    words.extend(flags.app_mic.then(|| "--app-mic".into()));
    words.extend(flags.backend_remote.then(|| "--backend-remote".into()));
    words
}

pub(super) fn implied_provider(flags: &AgentFlags, environment: &Environment) -> Option<Provider> {
    selects_vertex(flags.app.as_ref()?, environment).then_some(Provider::Vertex)
}

/// Whether the agent's command, or the `.env` that it may load, tells its SDK to speak Vertex.
fn selects_vertex(command: &str, environment: &Environment) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    VERTEX_FLAGS.iter().any(|&flag| {
        let assigned = words
            .iter()
            .find_map(|word| word.strip_prefix(flag)?.strip_prefix('='));
        let value = assigned
            .map(String::from)
            .or_else(|| environment.written(flag));
        value.is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
    })
}
