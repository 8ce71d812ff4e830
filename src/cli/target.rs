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
        Provider::Gemini | Provider::OpenAi => Ok(Route {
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

    use TargetFlag::{Auto, Emulator, Live};

    /// Only the choice is made here: nothing connects.
    fn choice_for(
        provider: Provider,
        target: TargetFlag,
        endpoint: Option<&str>,
        variables: &[(&str, &str)],
    ) -> Result<Target, TargetError> {
        let flags = Where {
            target,
            endpoint: endpoint.map(String::from),
            was_auto: false,
        };
        let needs = Needs {
            providers: [provider].into(),
            ..Needs::default()
        };
        let destination = choose(&flags, &needs, &Environment::of(variables), &mut Vec::new())?;
        Ok(destination.target())
    }

    #[test]
    fn the_key_goes_only_where_it_was_meant_to() {
        let choice = |target, endpoint, key| {
            choice_for(Provider::Gemini, target, endpoint, &[(GEMINI_KEY, key)])
        };
        let proxy = Some("wss://proxy.example");
        assert_eq!(choice(Auto, None, "key").unwrap(), Target::Live);
        assert_eq!(choice(Auto, None, "").unwrap(), Target::Emulator);
        assert_eq!(
            choice(Auto, Some("ws://127.0.0.1:1"), "").unwrap(),
            Target::Endpoint
        );
        assert_eq!(choice(Live, proxy, "key").unwrap(), Target::Endpoint);
        assert_eq!(choice(Emulator, None, "odd key").unwrap(), Target::Emulator);
        for (refused, why) in [
            (choice(Live, None, ""), "needs a key"),
            (choice(Auto, proxy, "key"), "only with --target live"),
            (
                choice(Live, Some("ws://127.0.0.1.example"), "key"),
                "never goes",
            ),
            (choice(Auto, None, "odd key"), "GEMINI_API_KEY holds spaces"),
        ] {
            assert!(refused.unwrap_err().to_string().contains(why), "{why}");
        }
    }

    #[test]
    fn googles_key_and_vertex_spend_nothing_unless_a_live_run_is_asked_for() {
        let google = [(GOOGLE_KEY, "key")];
        assert!(matches!(
            choice_for(Provider::OpenAi, Live, None, &google),
            Err(TargetError::NoKey(_))
        ));
        for provider in [Provider::Gemini, Provider::Vertex] {
            assert_eq!(
                choice_for(provider, Auto, None, &google).unwrap(),
                Target::Emulator
            );
            assert_eq!(
                choice_for(provider, Live, None, &google).unwrap(),
                Target::Live
            );
        }
        let vertex =
            |endpoint| choice_for(Provider::Vertex, Auto, endpoint, &[(GEMINI_KEY, "key")]);
        assert_eq!(vertex(None).unwrap(), Target::Emulator);
        assert!(matches!(
            vertex(Some("wss://proxy.example")),
            Err(TargetError::NotLive(_))
        ));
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
