//! `stoptest doctor`: checks the key, the endpoint and this machine's timer, and says what to fix.

use std::time::Duration;

use secrecy::ExposeSecret;

use super::target::{self, GET_A_KEY, Leaning};
use super::{Exit, args, env, print};
use crate::check::STEP_BOUND_MS;
use crate::clock::{Clock, ClockKind, fine_ms, ms};
use crate::conversation::ServerMessage;
use crate::conversation::failure::Failure;
use crate::conversation::{ClientMessage, Setup};
use crate::net::link::Link;
use crate::provider::Wire;
use crate::provider::connect::{Dialer, SETUP_WITHIN};
use crate::runner::Destination;
use crate::secret::Secrets;

const TICKS: u32 = 100;
const TICK: Duration = ms(10);

pub(super) fn doctor(args: &args::Doctor) -> Result<Exit, String> {
    let mut secrets = Secrets::default();
    let key = env::key();
    key.iter()
        .flatten()
        .for_each(|(key, _)| secrets.add(key.expose_secret()));
    let mut exit = Exit::Done;
    let mut report = |what: &str, outcome: Result<String, (Exit, String)>| {
        let (mark, text) = outcome.map_or_else(
            |(code, text)| {
                exit = exit.min(code);
                ("FIX ", text)
            },
            |text| ("ok  ", text),
        );
        print(&format!(
            "{mark} {what:<9} {}\n",
            crate::text::plain(&secrets.hide(&text))
        ))
    };
    report(
        "key",
        match &key {
            Ok(Some((_, place))) => Ok(format!("GEMINI_API_KEY was found in {place}")),
            Ok(None) => Ok(format!(
                "none, so runs use the emulator. To go live, {GET_A_KEY}"
            )),
            Err(why) => Err((Exit::Usage, why.clone())),
        },
    )?;

    let runtime = ClockKind::Real
        .runtime()
        .map_err(|error| error.to_string())?;
    let key = key.map(|found| found.map(|(key, _)| key));
    report(
        "endpoint",
        match target::choose(&args.target, &Leaning::default(), key, &mut Vec::new()) {
            Err(why) => Err((Exit::Usage, why)),
            Ok(Destination::Emulator(_)) => Ok("not tried: the emulator needs no network".into()),
            Ok(Destination::Network { endpoint, key, .. }) => {
                match runtime.block_on(set_up(Dialer::network(endpoint.clone(), key), &args.model))
                {
                    Ok(took) => Ok(format!(
                        "{endpoint} set up {} in {} ms",
                        args.model,
                        took.as_millis()
                    )),
                    Err(failure) => Err((failure.cause.into(), failure.message)),
                }
            }
        },
    )?;

    let (median, worst) = runtime.block_on(async { lateness(ClockKind::Real.start()).await });
    let measured =
        format!("late by {median} ms at the median and {worst} ms at worst, over {TICKS} ticks");
    report(
        "timer",
        match worst <= STEP_BOUND_MS {
            true => Ok(measured),
            false => Err((
                Exit::Failed,
                format!(
                    "{measured}; past {STEP_BOUND_MS} ms a session is marked. Close busy programs, or use --clock virtual"
                ),
            )),
        },
    )?;
    Ok(exit)
}

/// Opens a session and closes it before anything is said.
async fn set_up(dialer: Dialer, model: &str) -> Result<Duration, Failure> {
    let clock = ClockKind::Real.start();
    let mut link = Link::new(dialer.dial(Wire::default()).await?, clock);
    let setup = Setup {
        model: model.trim_start_matches("models/").into(),
        ..Setup::default()
    };
    link.send(Wire::default().encode_client(&ClientMessage::Setup(Box::new(setup))));
    let completed = async {
        loop {
            let Some(frame) = link
                .next()
                .await
                .map_err(|ended| Wire::default().explain(ended))?
            else {
                continue;
            };
            let messages = Wire::default().decode_server(frame.bytes())?;
            if messages.contains(&ServerMessage::SetupComplete) {
                return Ok(clock.now());
            }
        }
    };
    let took = tokio::time::timeout(SETUP_WITHIN, completed)
        .await
        .unwrap_or_else(|_| Err(crate::provider::connect::no_setup()));
    link.close(crate::conversation::failure::Close::normal())
        .await;
    took
}

async fn lateness(clock: Clock) -> (f64, f64) {
    let (mut timer, mut late) = (clock.timer(), Vec::new());
    for due in (1..=TICKS).map(|tick| TICK * tick) {
        timer.until(Some(due)).await;
        late.push(clock.now() - due);
    }
    late.sort();
    (fine_ms(late[late.len() / 2]), fine_ms(late[late.len() - 1]))
}
