//! `stoptest doctor`: checks the key, the endpoint and this machine's timer, and says what to fix.

use std::time::Duration;

use secrecy::ExposeSecret;

use super::target::{self, GET_A_KEY, Needs};
use super::{Error, Exit, args, env, output};
use crate::check::STEP_BOUND_MS;
use crate::clock::{ClockKind, fine_ms, ms};
use crate::conversation::ServerMessage;
use crate::conversation::failure::{Close, Failure};
use crate::conversation::{ClientMessage, Setup};
use crate::net::link::Link;
use crate::provider::Wire;
use crate::provider::connect::{Dialer, SETUP_WITHIN, no_setup};
use crate::runner::Destination;
use crate::secret::Secrets;
use crate::text;

const TICKS: u32 = 100;
const TICK: Duration = ms(10);

/// The outcome of one check.
struct Check {
    name: &'static str,
    /// Anything but `Done` needs fixing.
    exit: Exit,
    text: String,
}

impl Check {
    fn new(name: &'static str, exit: Exit, text: impl ToString) -> Self {
        Self {
            name,
            exit,
            text: text.to_string(),
        }
    }

    fn print(self, secrets: &Secrets) -> Result<Exit, Error> {
        let mark = if self.exit == Exit::Done {
            "ok  "
        } else {
            "FIX "
        };
        let text = text::plain(&secrets.hide(&self.text));
        output::print(&format!("{mark} {:<9} {text}\n", self.name))?;
        Ok(self.exit)
    }
}

pub(super) fn doctor(args: &args::Doctor) -> Result<Exit, Error> {
    let key = env::key();
    let mut secrets = Secrets::default();
    if let Ok(Some(key)) = &key {
        secrets.add(key.secret.expose_secret());
    }
    let runtime = ClockKind::Real.runtime().map_err(Error::Runtime)?;
    let of_key = check_key(&key).print(&secrets)?;
    let of_endpoint = runtime
        .block_on(check_endpoint(args, key))
        .print(&secrets)?;
    let of_timer = runtime.block_on(check_timer()).print(&secrets)?;
    Ok(of_key.min(of_endpoint).min(of_timer))
}

fn check_key(key: &env::Lookup) -> Check {
    let text = match key {
        Ok(Some(key)) => format!("GEMINI_API_KEY was found in {}", key.place),
        Ok(None) => format!("none, so runs use the emulator. To go live, {GET_A_KEY}"),
        Err(error) => return Check::new("key", Exit::Usage, error),
    };
    Check::new("key", Exit::Done, text)
}

async fn check_endpoint(args: &args::Doctor, key: env::Lookup) -> Check {
    const NAME: &str = "endpoint";
    match target::choose(&args.target, &Needs::default(), key, &mut Vec::new()) {
        Err(error) => Check::new(NAME, Exit::Usage, error),
        Ok(Destination::Emulator(_)) => {
            Check::new(NAME, Exit::Done, "not tried: the emulator needs no network")
        }
        Ok(Destination::Network { endpoint, key, .. }) => {
            match set_up(Dialer::network(endpoint.clone(), key), &args.model).await {
                Ok(took) => {
                    let ms = took.as_millis();
                    let text = format!("{endpoint} set up {} in {ms} ms", args.model);
                    Check::new(NAME, Exit::Done, text)
                }
                Err(failure) => Check::new(NAME, failure.cause.into(), failure.message),
            }
        }
    }
}

async fn check_timer() -> Check {
    let clock = ClockKind::Real.start();
    let mut timer = clock.timer();
    let mut lateness = Vec::new();
    for tick in 1..=TICKS {
        let due = TICK * tick;
        timer.until(Some(due)).await;
        lateness.push(clock.now() - due);
    }
    lateness.sort();
    let median = fine_ms(lateness[lateness.len() / 2]);
    let worst = fine_ms(lateness[lateness.len() - 1]);
    let measured =
        format!("late by {median} ms at the median and {worst} ms at worst, over {TICKS} ticks");
    if worst <= STEP_BOUND_MS {
        return Check::new("timer", Exit::Done, measured);
    }
    let text = format!(
        "{measured}; past {STEP_BOUND_MS} ms a session is marked. \
         Close busy programs, or use --clock virtual"
    );
    Check::new("timer", Exit::Failed, text)
}

/// Opens a session and closes it before anything is said.
async fn set_up(dialer: Dialer, model: &str) -> Result<Duration, Failure> {
    let clock = ClockKind::Real.start();
    let wire = Wire::default();
    let mut link = Link::new(dialer.dial(wire).await?, clock);
    let setup = Setup {
        model: model.trim_start_matches("models/").into(),
        ..Setup::default()
    };
    link.send(wire.encode_client(&ClientMessage::Setup(Box::new(setup))));
    let outcome = match tokio::time::timeout(SETUP_WITHIN, setup_complete(&mut link, wire)).await {
        Ok(outcome) => outcome,
        Err(_) => Err(no_setup()),
    };
    let took = clock.now();
    link.close(Close::normal()).await;
    outcome.map(|()| took)
}

async fn setup_complete(link: &mut Link, wire: Wire) -> Result<(), Failure> {
    loop {
        let frame = link.next().await.map_err(|ended| wire.explain(ended))?;
        if let Some(frame) = frame
            && wire
                .decode_server(frame.bytes())?
                .contains(&ServerMessage::SetupComplete)
        {
            return Ok(());
        }
    }
}
