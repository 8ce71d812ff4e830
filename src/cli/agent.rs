//! The user's own agent, as `--app` and its flags describe it.

use std::sync::Arc;

use super::args::AgentFlags;
use super::env::Environment;
use crate::app::external::Agent;
use crate::conversation::Provider;
use crate::net::tls::Authority;
use crate::provider::gemini::environment::VERTEX_FLAGS;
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
    #[error("--app-mic needs --input speech")]
    MicWithoutSpeech,
    #[error("cannot make a certificate for the agent: {0}")]
    Certificate(std::io::Error),
}

pub(super) fn of(flags: &AgentFlags) -> Result<Option<Arc<Agent>>, AppError> {
    let Some(command) = &flags.app else {
        return Ok(None);
    };
    if command.trim().is_empty() {
        return Err(AppError::NoCommand);
    }
    Ok(Some(Arc::new(Agent {
        command: command.clone(),
        own_mic: flags.app_mic,
        timeout: flags.app_timeout,
        authority: Authority::new().map_err(AppError::Certificate)?,
    })))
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
