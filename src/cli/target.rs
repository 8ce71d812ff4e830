//! Decides what a run talks to, and whether the key may go there.

use std::sync::Arc;

use secrecy::SecretString;

use super::args::{TargetFlag, Where};
use crate::emulator::profile::Profile;
use crate::provider::endpoint::Endpoint;
use crate::runner::Destination;
use crate::timeline::start::Target;

pub(super) const GET_A_KEY: &str =
    "set GEMINI_API_KEY in the environment or in .env (keys: https://aistudio.google.com/apikey)";

/// What a run's other flags say about its target.
#[derive(Default)]
pub(super) struct Leaning<'a> {
    pub(super) profile: Option<&'a str>,
    /// What only the emulator can do, if the run asks for it.
    pub(super) needs_emulator: Option<String>,
    /// With an agent, `auto` spends no quota.
    pub(super) prefers_emulator: bool,
}

/// `key` is the outcome of looking for one. Its failure matters unless the emulator was chosen.
pub(super) fn choose(
    flags: &Where,
    leaning: &Leaning,
    key: Result<Option<SecretString>, String>,
    notices: &mut Vec<String>,
) -> Result<Destination, String> {
    let emulator = || {
        Ok(Destination::Emulator(Arc::new(Profile::load(
            leaning.profile,
        )?)))
    };
    let endpoint = flags
        .endpoint
        .as_deref()
        .map(str::parse::<Endpoint>)
        .transpose()
        .map_err(|why| format!("--endpoint: {why}"))?;
    let live = flags.target == TargetFlag::Live;
    match (&leaning.needs_emulator, flags.target, &endpoint) {
        (_, TargetFlag::Emulator, Some(_)) => {
            return Err("--endpoint and --target emulator name two targets; give one".into());
        }
        (Some(what), ..) if live || endpoint.is_some() => {
            return Err(format!(
                "{what} works only on the built-in emulator, not with {}",
                if live { "--target live" } else { "--endpoint" }
            ));
        }
        (Some(_), ..) | (_, TargetFlag::Emulator, _) => return emulator(),
        (_, TargetFlag::Auto, None) if leaning.prefers_emulator => {
            notices.push(
                "the agent talks to the emulator; add --target live to put it in front of Gemini"
                    .into(),
            );
            return emulator();
        }
        _ => {}
    }
    let (key, target) = (
        key?,
        if endpoint.is_some() {
            Target::Endpoint
        } else {
            Target::Live
        },
    );
    let endpoint = endpoint.unwrap_or_else(Endpoint::google);
    match &key {
        _ if endpoint.is_loopback() => {}
        None if live => return Err(format!("--target live needs a key: {GET_A_KEY}")),
        None if target == Target::Live => {
            notices.push(format!("no key was found, so this run uses the built-in emulator, not Gemini. To go live, {GET_A_KEY}"));
            return emulator();
        }
        Some(_) if !endpoint.is_secure() => {
            return Err(format!(
                "the key never goes to {endpoint}, which is neither loopback nor encrypted; use wss://"
            ));
        }
        Some(_) if !live && target == Target::Endpoint => {
            return Err(format!(
                "the key goes to {endpoint} only with --target live"
            ));
        }
        _ => {}
    }
    Ok(Destination::Network {
        target,
        endpoint,
        key,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only the choice is made here: nothing connects.
    fn choice(
        target: TargetFlag,
        endpoint: Option<&str>,
        key: Result<Option<&str>, &str>,
    ) -> Result<Target, String> {
        let (flags, key) = (
            Where {
                target,
                endpoint: endpoint.map(String::from),
            },
            key.map(|key| key.map(SecretString::from)),
        );
        choose(
            &flags,
            &Leaning::default(),
            key.map_err(String::from),
            &mut Vec::new(),
        )
        .map(|destination| destination.target())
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
        assert_eq!(
            choice(Auto, None, Err("unreadable")),
            Err("unreadable".into())
        );
        assert_eq!(
            choice(Emulator, None, Err("unreadable")),
            Ok(Target::Emulator)
        );
    }
}
