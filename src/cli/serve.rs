//! `stoptest serve`: the emulator on a loopback port, for anyone's own tests.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use super::notice::Notice;
use super::{Error, Exit, args, output, system};
use crate::audio::tts::Tts;
use crate::clock::ClockKind;
use crate::conversation::Provider;
use crate::emulator::Emulator;
use crate::emulator::PhraseBook;
use crate::emulator::profile::Profiles;
use crate::net::listen;
use crate::net::tls::Authority;
use crate::provider::{self, ANY_KEY};
use crate::scenario::{self, Synthesized, disturbance::Standing};

pub(super) fn serve(args: &args::Serve) -> Result<Exit, Error> {
    let profile = Arc::new(Profiles::load(args.profile.as_deref())?);
    let Lessons { book, faults } = learn(&args.scenario, args.tts.as_ref())?;
    system::raise_open_files();

    let runtime = ClockKind::Real.runtime().map_err(Error::Runtime)?;
    let _inside = runtime.enter();
    let port = args.port.unwrap_or(0);
    let cannot_listen = |error| Error::Listen { port, error };
    let listener = listen::listen(port).map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;
    let authority = if args.tls {
        Some(Arc::new(Authority::new().map_err(Error::Certificate)?))
    } else {
        None
    };
    let mut interrupt = system::interrupts()?;

    output::print(&directions(address, authority.as_deref(), args.provider)?)?;
    let seed = args.seed.unwrap_or_else(system::random_seed);
    output::status(format!(
        "The emulator ({}, seed {seed}) is a model of recordings, not {}. Ctrl-C ends it.",
        profile.of(args.provider).name,
        args.provider.title()
    ));
    // A set of scenarios may bring faults that the user never named.
    let staged: BTreeSet<_> = faults
        .kinds()
        .filter(|kind| kind.backend_fault().is_none())
        .collect();
    if !staged.is_empty() {
        let names = Vec::from_iter(staged.iter().map(|kind| kind.name())).join(" ");
        output::note(format!("the scenarios' faults all apply together: {names}"));
    }
    let emulator = Emulator::new(profile, faults, book, seed, ClockKind::Real, |warning| {
        output::note(format!("the emulator {warning}"));
    });
    runtime.block_on(async {
        tokio::select! {
            () = emulator.serve(listener, authority) => {}
            _ = interrupt.wait_for(|interrupted| *interrupted) => {}
        }
    });
    Ok(Exit::Interrupted)
}

/// What the emulator takes from scenarios.
struct Lessons {
    book: PhraseBook,
    faults: Standing,
}

/// The lines and faults of the named scenarios, then the lines of all the built-in ones.
fn learn(names: &[String], tts: Option<&Tts>) -> Result<Lessons, Error> {
    let mut lessons = Lessons {
        book: PhraseBook::open(),
        faults: Standing::default(),
    };
    let mut notices = Vec::new();
    let mut synthesized = Synthesized::default();
    for name in scenario::select(names)? {
        let mut scenario = scenario::load(&name, &mut notices)?.scenario;
        if let Some(tts) = tts {
            synthesized.add(&scenario, tts)?;
            synthesized.give_to(&mut scenario);
        }
        lessons.book.learn(&scenario);
        lessons.faults = lessons.faults.and(&scenario.faults.lower());
    }
    for scenario in scenario::built_in() {
        lessons.book.learn(&scenario);
    }
    for notice in notices {
        Notice::Scenario(notice).print();
    }
    Ok(lessons)
}

/// The URL, and with TLS the environment that points an SDK at it.
fn directions(
    address: SocketAddr,
    authority: Option<&Authority>,
    provider: Provider,
) -> Result<String, Error> {
    let Some(authority) = authority else {
        return Ok(format!("ws://{address}\n"));
    };
    let variables = provider::environment(authority, address.port(), ANY_KEY, provider)
        .map_err(Error::Credentials)?;
    let mut lines = format!("wss://{address}\n");
    for (name, value) in variables {
        lines += &format!("export {name}={}\n", quote_if_needed(&value));
    }
    Ok(lines)
}

fn quote_if_needed(value: &str) -> Cow<'_, str> {
    if value
        .chars()
        .all(|c| c.is_alphanumeric() || ":/.,_-".contains(c))
    {
        return value.into();
    }
    shlex::try_quote(value).unwrap_or(value.into())
}
