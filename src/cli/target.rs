//! Decides what a run talks to, and whether the key may go there.
//!
//! The key leaves loopback only over TLS, and for a host other than Google's only with
//! `--target live`.

use std::sync::Arc;

use super::args::{TargetFlag, Where};
use super::env::{self, KeyError};
use super::error::Shown;
use super::notice::Notice;
use crate::emulator::profile::{Profile, ProfileError};
use crate::provider::endpoint::Endpoint;
use crate::runner::Destination;
use crate::timeline::start::Target;

pub(super) const GET_A_KEY: &str =
    "set GEMINI_API_KEY in the environment or in .env (keys: https://aistudio.google.com/apikey)";

#[derive(Debug, thiserror::Error)]
pub(super) enum TargetError {
    #[error("--endpoint: {0}")]
    Endpoint(Shown),
    #[error("--endpoint and --target emulator name two targets; give one")]
    TwoTargets,
    #[error("{feature} works only on the built-in emulator, not with {flag}")]
    NeedsEmulator {
        feature: EmulatorOnly,
        flag: &'static str,
    },
    #[error("--target live needs a key: {GET_A_KEY}")]
    NoKey,
    #[error("the key never goes to {0}, which is neither loopback nor encrypted; use wss://")]
    Unencrypted(String),
    #[error("the key goes to {0} only with --target live")]
    NotLive(String),
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error(transparent)]
    Profile(#[from] ProfileError),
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
    pub(super) profile: Option<&'a str>,
    pub(super) emulator_only: Option<EmulatorOnly>,
    /// With an agent, `auto` spends no quota.
    pub(super) has_agent: bool,
}

pub(super) fn choose(
    flags: &Where,
    needs: &Needs,
    key: env::Lookup,
    notices: &mut Vec<Notice>,
) -> Result<Destination, TargetError> {
    let endpoint = match &flags.endpoint {
        Some(url) => Some(
            url.parse::<Endpoint>()
                .map_err(|error| TargetError::Endpoint(error.into()))?,
        ),
        None => None,
    };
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
    let key = key?.map(|key| key.secret);
    if left_to_us && key.is_none() {
        notices.push(Notice::NoKey);
        return emulator(needs);
    }

    let target = if endpoint.is_some() {
        Target::Endpoint
    } else {
        Target::Live
    };
    let endpoint = endpoint.unwrap_or_else(Endpoint::google);
    if !endpoint.is_loopback() {
        if key.is_none() && live {
            return Err(TargetError::NoKey);
        }
        if key.is_some() && !endpoint.is_secure() {
            return Err(TargetError::Unencrypted(endpoint.to_string()));
        }
        if key.is_some() && target == Target::Endpoint && !live {
            return Err(TargetError::NotLive(endpoint.to_string()));
        }
    }
    Ok(Destination::Network {
        target,
        endpoint,
        key,
    })
}

fn emulator(needs: &Needs) -> Result<Destination, TargetError> {
    let profile = Profile::load(needs.profile)?;
    Ok(Destination::Emulator(Arc::new(profile)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BAD_KEY: KeyError = KeyError::Environment(env::Problem::OddCharacters);

    /// Only the choice is made here: nothing connects.
    fn choice(
        target: TargetFlag,
        endpoint: Option<&str>,
        key: Result<Option<&str>, ()>,
    ) -> Result<Target, String> {
        let flags = Where {
            target,
            endpoint: endpoint.map(String::from),
        };
        let key = match key {
            Ok(Some(key)) => Ok(Some(env::Key {
                secret: key.into(),
                place: "a test",
            })),
            Ok(None) => Ok(None),
            Err(()) => Err(BAD_KEY),
        };
        match choose(&flags, &Needs::default(), key, &mut Vec::new()) {
            Ok(destination) => Ok(destination.target()),
            Err(error) => Err(error.to_string()),
        }
    }

    #[test]
    fn the_key_goes_only_where_it_was_meant_to() {
        use TargetFlag::{Auto, Emulator, Live};
        let key = Ok(Some("key"));
        assert_eq!(choice(Auto, None, key), Ok(Target::Live));
        assert_eq!(choice(Auto, None, Ok(None)), Ok(Target::Emulator));
        assert_eq!(
            choice(Auto, Some("ws://127.0.0.1:1"), Ok(None)),
            Ok(Target::Endpoint)
        );
        assert_eq!(
            choice(Live, Some("wss://proxy.example"), key),
            Ok(Target::Endpoint)
        );
        assert!(
            choice(Live, None, Ok(None))
                .unwrap_err()
                .contains("needs a key")
        );
        assert!(
            choice(Auto, Some("wss://proxy.example"), key)
                .unwrap_err()
                .contains("only with --target live")
        );
        assert!(
            choice(Live, Some("ws://127.0.0.1.example"), key)
                .unwrap_err()
                .contains("never goes")
        );
        assert_eq!(choice(Auto, None, Err(())), Err(BAD_KEY.to_string()));
        assert_eq!(choice(Emulator, None, Err(())), Ok(Target::Emulator));
    }
}
