//! The user's own agent, as `--app` and its flags describe it.

use std::sync::Arc;

use super::args::AgentFlags;
use super::env::Environment;
use crate::agent::external::Agent;
use crate::backend::relay::Watched;
use crate::caller::line::{Calling, Carrier, Path};
use crate::conversation::Provider;
use crate::net::{self, tls::Authority};
use crate::provider::FIXED_HOSTS;
use crate::provider::gemini::environment::VERTEX_FLAGS;
use crate::scenario::Answerer;
use crate::scenario::setting::Setting;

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
    #[error("--call-rate is for --call pcm; Twilio's audio is always 8 kHz µ-law")]
    RateOfTwilio,
    #[error(
        "--backend {0} is not on this machine, and the test makes real commits there. If that is meant, add --backend-remote"
    )]
    RemoteBackend(String),
    #[error("--backend names {0} twice")]
    BackendTwice(String),
    #[error("cannot make a certificate for the agent: {0}")]
    Certificate(std::io::Error),
}

pub(super) fn of(
    flags: &AgentFlags,
    environment: &Environment,
) -> Result<Option<Arc<Agent>>, AppError> {
    let Some(command) = &flags.app else {
        return Ok(None);
    };
    if command.trim().is_empty() {
        return Err(AppError::NoCommand);
    }
    check_backends(flags)?;

    Ok(Some(Arc::new(Agent {
        command: command.clone(),
        own_mic: flags.app_mic,
        // On a call it is kept from reading that file itself.
        defaults: flags.call.map_or(Vec::new(), |_| environment.all_written()),
        backends: flags.backend.clone(),
        timeout: flags.app_timeout,
        authority: Authority::new(&FIXED_HOSTS).map_err(AppError::Certificate)?,
    })))
}

pub(super) fn answerer(flags: &AgentFlags) -> Answerer {
    match (&flags.app, flags.call) {
        (None, _) => Answerer::OwnApp,
        (Some(_), None) => Answerer::Agent,
        (Some(_), Some(_)) => Answerer::CalledAgent,
    }
}

pub(super) fn calling(flags: &AgentFlags) -> Result<Option<Calling>, AppError> {
    if flags.call == Some(Carrier::Twilio) && flags.call_rate.is_some() {
        return Err(AppError::RateOfTwilio);
    }
    Ok(flags.call.map(|carrier| Calling {
        carrier,
        path: flags.call_path.clone().unwrap_or_default(),
        port: flags.call_port,
        rates: flags.call_rate.unwrap_or_default(),
    }))
}

fn check_backends(flags: &AgentFlags) -> Result<(), AppError> {
    for (at, Watched { variable, url }) in flags.backend.iter().enumerate() {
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
        ("--app", flags.app.clone()),
        ("--call", flags.call.map(|it| it.to_string())),
        ("--call-path", flags.call_path.as_ref().map(Path::to_string)),
        ("--call-port", flags.call_port.map(|it| it.to_string())),
        ("--call-rate", flags.call_rate.map(|it| it.to_string())),
    ];
    let mut words = Vec::new();
    for (flag, value) in valued {
        words.extend(value.into_iter().flat_map(|value| [flag.into(), value]));
    }
    for Watched { variable, url } in &flags.backend {
        words.extend(["--backend".into(), format!("{variable}={url}")]);
    }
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
