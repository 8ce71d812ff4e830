//! Decides what a run talks to, and whether a credential may go there.
//!
//! A credential leaves loopback only over TLS, and only with `--target live`. The exceptions are
//! `GEMINI_API_KEY` and `OPENAI_API_KEY`, each of which goes to its own provider unasked.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::args::{TargetFlag, Where};
use super::env::{self, Environment};
use super::notice::Notice;
use super::vertex::{self, Identity};
use crate::conversation::Provider;
use crate::emulator::profile::{ProfileError, Profiles};
use crate::provider::endpoint::{self, Endpoint};
use crate::provider::keys;
use crate::provider::route::{Login, Route};
use crate::runner::rig::Destination;
use crate::timeline::start::Target;

#[derive(Debug, thiserror::Error)]
pub(super) enum TargetError {
    #[error("--endpoint: {0}")]
    Endpoint(#[from] endpoint::Error),
    #[error("--endpoint and --target emulator name two targets; give one")]
    TwoTargets,
    #[error("{feature} works only on the built-in emulator, not with {flag}")]
    NeedsEmulator {
        feature: EmulatorOnly,
        flag: &'static str,
    },
    #[error("--target live needs a key: {}", every_way_to_a_key(*.0))]
    NoKey(Provider),
    #[error("the key never goes to {0}, which is neither loopback nor encrypted; use wss://")]
    Unencrypted(String),
    #[error("the key goes to {0} only with --target live")]
    NotLive(String),
    #[error(transparent)]
    Variable(#[from] env::Error),
    #[error(transparent)]
    Vertex(#[from] vertex::Error),
    #[error(transparent)]
    Profile(#[from] ProfileError),
}

fn every_way_to_a_key(provider: Provider) -> String {
    let keys = keys::of(provider);
    match keys.shared {
        Some(shared) => format!("{}, or {shared}", keys.how_to_get()),
        None => keys.how_to_get(),
    }
}

/// What only the emulator can do.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum EmulatorOnly {
    #[error("a cascade, whose vendors stoptest has no client for,")]
    Cascade,
    #[error("--profile")]
    Profile,
    #[error("--clock virtual")]
    VirtualClock,
    #[error("scenario {scenario}, with its [faults],")]
    Faults { scenario: String },
}

/// What a run's other flags say about its target.
#[derive(Default)]
pub(super) struct Needs<'a> {
    pub(super) providers: BTreeSet<Provider>,
    pub(super) profile: Option<&'a str>,
    pub(super) emulator_only: Option<EmulatorOnly>,
    /// With an agent, `auto` spends no quota.
    pub(super) has_agent: bool,
}

pub(super) fn choose(
    flags: &Where,
    needs: &Needs,
    environment: &Environment,
    notices: &mut Vec<Notice>,
) -> Result<Destination, TargetError> {
    let endpoint: Option<Endpoint> = flags.endpoint.as_deref().map(str::parse).transpose()?;
    let live = flags.target == TargetFlag::Live;
    let left_to_us = flags.target == TargetFlag::Auto && endpoint.is_none();

    if flags.target == TargetFlag::Emulator {
        if endpoint.is_some() {
            return Err(TargetError::TwoTargets);
        }
        return emulator(needs);
    }
    if let Some(feature) = needs.emulator_only.clone() {
        if !left_to_us {
            let flag = if live { "--target live" } else { "--endpoint" };
            return Err(TargetError::NeedsEmulator { feature, flag });
        }
        return emulator(needs);
    }
    if left_to_us && needs.has_agent {
        notices.push(Notice::AgentOnEmulator);
        return emulator(needs);
    }
    if left_to_us && needs.providers.contains(&Provider::Vertex) {
        notices.push(Notice::VertexOnEmulator);
        return emulator(needs);
    }
    // One table must not mix a real model with the emulator, so every provider needs its key.
    for &provider in &needs.providers {
        if left_to_us && environment.key(&key_names(provider, flags))?.is_none() {
            notices.push(if has_shared_key(provider, environment) {
                Notice::GoogleKeyUnused
            } else {
                Notice::NoKey(provider)
            });
            return emulator(needs);
        }
    }

    let mut routes = Vec::new();
    for &provider in &needs.providers {
        let route = route(provider, flags, endpoint.clone(), environment)?;
        check_credential_may_go(&route, flags)?;
        routes.push(route);
    }
    let target = if endpoint.is_some() {
        Target::Endpoint
    } else {
        Target::Live
    };
    Ok(Destination::Network { target, routes })
}

/// The variables that may hold this run's key, the preferred one first.
pub(super) fn key_names(provider: Provider, flags: &Where) -> Vec<&'static str> {
    let keys = keys::of(provider);
    let is_asked_for = flags.target == TargetFlag::Live && !flags.was_auto;
    let shared = keys.shared.filter(|_| is_asked_for);
    shared.into_iter().chain([keys.own]).collect()
}

pub(super) fn has_shared_key(provider: Provider, environment: &Environment) -> bool {
    matches!(
        environment.key(keys::of(provider).shared.as_slice()),
        Ok(Some(_))
    )
}

fn route(
    provider: Provider,
    flags: &Where,
    endpoint: Option<Endpoint>,
    environment: &Environment,
) -> Result<Route, TargetError> {
    match provider {
        Provider::Gemini | Provider::OpenAi | Provider::Cascade => Ok(Route {
            provider,
            endpoint: endpoint.unwrap_or_else(|| Endpoint::of(provider)),
            login: environment
                .key(&key_names(provider, flags))?
                .map(|key| Login::Key(key.secret)),
            project: None,
        }),
        Provider::Vertex => {
            let live = flags.target == TargetFlag::Live;
            let Identity { login, project } =
                vertex::identity(environment, &key_names(provider, flags), live)?;
            let endpoint = endpoint.unwrap_or_else(|| Endpoint::of_vertex(project.as_ref()));
            Ok(Route {
                provider,
                endpoint,
                login,
                project,
            })
        }
    }
}

fn check_credential_may_go(route: &Route, flags: &Where) -> Result<(), TargetError> {
    let live = flags.target == TargetFlag::Live;
    let endpoint = &route.endpoint;
    match route.login {
        _ if endpoint.is_loopback() => Ok(()),
        None if live => Err(TargetError::NoKey(route.provider)),
        Some(_) if !endpoint.is_secure() => Err(TargetError::Unencrypted(endpoint.to_string())),
        Some(_) if flags.endpoint.is_some() && !live => {
            Err(TargetError::NotLive(endpoint.to_string()))
        }
        _ => Ok(()),
    }
}

fn emulator(needs: &Needs) -> Result<Destination, TargetError> {
    let profile = Profiles::load(needs.profile)?;
    Ok(Destination::Emulator(Arc::new(profile)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::gemini::environment::{GEMINI_KEY, GOOGLE_KEY};

    use TargetFlag::Live;

    /// Only the choice is made here: nothing connects.
    #[test]
    fn a_key_goes_only_where_it_was_meant_to_and_a_shared_one_only_when_asked() {
        let table = "
            gemini | auto     |                        | own    | key     | live
            gemini | auto     |                        | own    |         | emulator
            gemini | auto     | ws://127.0.0.1:1       | own    |         | endpoint
            gemini | live     | wss://proxy.example    | own    | key     | endpoint
            gemini | emulator |                        | own    | odd key | emulator
            gemini | live     |                        | own    |         | --target live needs a key
            gemini | auto     | wss://proxy.example    | own    | key     | the key goes to wss://proxy.example only
            gemini | live     | ws://127.0.0.1.example | own    | key     | the key never goes
            gemini | auto     |                        | own    | odd key | GEMINI_API_KEY holds spaces
            gemini | auto     |                        | shared | key     | emulator
            gemini | live     |                        | shared | key     | live
            openai | live     |                        | shared | key     | --target live needs a key
            vertex | auto     |                        | shared | key     | emulator
            vertex | live     |                        | shared | key     | live
            vertex | auto     |                        | own    | key     | emulator
            vertex | auto     | wss://proxy.example    | own    | key     | the key goes to wss://proxy.example only";
        for row @ [provider, target, endpoint, name, key, expected] in crate::tests::rows(table) {
            let flags = Where {
                target: target.parse().unwrap(),
                endpoint: (!endpoint.is_empty()).then(|| endpoint.into()),
                was_auto: false,
            };
            let needs = Needs {
                providers: [provider.parse().unwrap()].into(),
                ..Needs::default()
            };
            let name = if name == "own" {
                GEMINI_KEY
            } else {
                GOOGLE_KEY
            };
            let chosen = choose(
                &flags,
                &needs,
                &Environment::of(&[(name, key)]),
                &mut Vec::new(),
            );
            let said = chosen.map_or_else(|error| error.to_string(), |it| it.target().to_string());
            assert!(said.starts_with(expected), "{row:?}: {said}");
        }
    }

    #[test]
    fn a_run_that_went_live_by_itself_is_resumed_with_the_same_key() {
        let flags = Where {
            target: Live,
            endpoint: None,
            was_auto: true,
        };
        assert_eq!(key_names(Provider::Gemini, &flags), [GEMINI_KEY]);
    }
}
