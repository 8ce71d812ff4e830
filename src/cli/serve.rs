//! `stoptest serve`: the emulator on a loopback port, for anyone's own tests.

use std::sync::Arc;

use super::{Exit, args, notice, print, status};
use crate::clock::ClockKind;
use crate::emulator::Emulator;
use crate::emulator::phrases::PhraseBook;
use crate::emulator::profile::Profile;
use crate::net::listen;
use crate::net::tls::Authority;
use crate::scenario::{self, faults::Faults};

pub(super) fn serve(args: &args::Serve) -> Result<Exit, String> {
    let profile = Arc::new(Profile::load(args.profile.as_deref())?);
    let (mut book, mut faults, mut notices) =
        (PhraseBook::default(), Faults::default(), Vec::new());
    for name in &args.scenario {
        let (scenario, _) = scenario::load(name, &mut notices)?;
        book.learn(&scenario);
        faults = faults.and(scenario.faults);
    }
    scenario::built_in().for_each(|scenario| book.learn(&scenario));
    notices.iter().for_each(|text| notice(text));
    super::open_files();

    let runtime = ClockKind::Real
        .runtime()
        .map_err(|error| error.to_string())?;
    let _inside = runtime.enter();
    let port = args.port.unwrap_or(0);
    let listening =
        listen::listen(port).and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) = listening.map_err(|error| {
        format!("cannot listen on port {port}: {error}. Give another --port, or none")
    })?;
    let authority = args
        .tls
        .then(Authority::new)
        .transpose()
        .map_err(|error| format!("cannot make a certificate: {error}"))?;
    let mut interrupt = super::interrupts()?;

    let mut lines = format!("{}://{address}\n", if args.tls { "wss" } else { "ws" });
    for (name, value) in authority
        .iter()
        .flat_map(|authority| crate::provider::environment(authority, address.port(), "emulator"))
    {
        let plain = value
            .chars()
            .all(|c| c.is_alphanumeric() || ":/.,_-".contains(c));
        lines += &format!(
            "export {name}={}\n",
            shlex::try_quote(&value)
                .ok()
                .filter(|_| !plain)
                .unwrap_or(value.as_str().into())
        );
    }
    print(&lines)?;
    let seed = args.seed.unwrap_or_else(super::run::random_seed);
    status(&format!(
        "The emulator ({}, seed {seed}) is a model of recordings, not Gemini. Ctrl-C ends it.",
        profile.name
    ));
    let emulator = Emulator::new(profile, faults, book, seed, ClockKind::Real, |warning| {
        notice(&format!("the emulator {warning}"))
    });
    runtime.block_on(async {
        tokio::select! {
            () = emulator.serve(listener, authority.as_ref().map(|authority| authority.acceptor.clone())) => {}
            _ = interrupt.wait_for(|interrupted| *interrupted) => {}
        }
    });
    Ok(Exit::Interrupted)
}
