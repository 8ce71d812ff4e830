//! `stoptest doctor`: checks the key, the endpoint and this machine's timer, or else an agent, and
//! says what to fix.

use std::time::Duration;

use super::args::{TargetFlag, Where};
use super::env::Environment;
use super::target::{self, Needs};
use super::{Error, Exit, agent, args, audit, output, system, vertex};
use crate::agent::host::Tenure;
use crate::audit::learn;
use crate::check::STEP_BOUND_MS;
use crate::clock::{ClockKind, fine_ms, ms};
use crate::conversation::ServerMessage;
use crate::conversation::failure::{Close, Failure};
use crate::conversation::{ClientMessage, Provider, Setup};
use crate::net::link::Link;
use crate::provider::connect::{Dialer, SETUP_WITHIN, no_setup};
use crate::provider::route::Login;
use crate::provider::{Client, Wire, keys};
use crate::runner::pool::{Pace, Pool};
use crate::runner::rig::Destination;
use crate::scratch::Scratch;
use crate::secret::Secrets;
use crate::text;
use crate::timeline::DeclaredTool;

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
    let environment = Environment::read();
    if args.agent.app.is_some() {
        let mut exit = Exit::Done;
        for check in check_agent(args, &environment)? {
            exit = exit.min(check.print(&Secrets::default())?);
        }
        return Ok(exit);
    }
    let mut secrets = environment.secrets();
    let runtime = ClockKind::Real.runtime().map_err(Error::Runtime)?;
    let of_key = match args.provider {
        Provider::Gemini | Provider::OpenAi => check_key(args.provider, &args.target, &environment),
        Provider::Cascade => return Err(Error::NoAgent),
        Provider::Vertex => check_vertex(&args.target, &environment),
    };
    let of_key = of_key.print(&secrets)?;
    let of_endpoint = runtime.block_on(check_endpoint(args, &environment, &mut secrets));
    let of_endpoint = of_endpoint.print(&secrets)?;
    let of_timer = runtime.block_on(check_timer()).print(&secrets)?;
    Ok(of_key.min(of_endpoint).min(of_timer))
}

/// Starts it once, on the emulator, and calls none of its tools. All that is quoted is from its timeline.
fn check_agent(args: &args::Doctor, environment: &Environment) -> Result<Vec<Check>, Error> {
    let scratch = Scratch::new().map_err(Error::Runtime)?;
    let rig = audit::emulated_rig(&args.agent, environment)?;
    let pace = Pace::Throttled { most: 1 };
    let pool = Pool::new(rig, pace, scratch.path().to_owned(), system::interrupts()?);
    let provider = agent::implied_provider(&args.agent, environment).unwrap_or(args.provider);
    let declared = match learn::declared(&pool.into(), provider, Tenure::Own) {
        Ok(declared) => declared,
        Err(error) if audit::is_a_worker(&error) => return Err(Error::IsAWorker),
        Err(error) => {
            let why = error.to_string();
            return Ok(why
                .lines()
                .map(|line| Check::new("agent", Exit::Failed, line))
                .collect());
        }
    };
    let speaks = format!("it starts, and speaks to {}", declared.provider.title());
    let mut checks = vec![Check::new("agent", Exit::Done, speaks)];
    for dialled in &declared.reach.dialled {
        let exit = if dialled.is_blocked() {
            Exit::Failed
        } else {
            Exit::Done
        };
        checks.push(Check::new("dials", exit, dialled));
    }
    checks.extend(
        declared
            .records_trouble
            .as_ref()
            .map(|why| Check::new("records", Exit::Failed, why)),
    );
    for DeclaredTool { name, .. } in &declared.tools {
        let is_named = args
            .agent
            .project
            .tools
            .iter()
            .any(|tool| tool.name == *name);
        let is_callable = is_named || !agent::has_real_effects(&args.agent);
        let (exit, seen_by) = if declared.marked.contains(name) {
            (Exit::Done, "is marked")
        } else if is_callable && args.agent.records.is_some() {
            (Exit::Done, "is judged by the records")
        } else if is_callable {
            (
                Exit::Done,
                "is judged by its HTTP requests. If it writes in another way, give --records or mark it",
            )
        } else {
            (
                Exit::Failed,
                "is called by an audit only if it is marked or named, since it could do something real",
            )
        };
        checks.push(Check::new("tool", exit, format!("{name} {seen_by}")));
    }
    Ok(checks)
}

fn check_key(provider: Provider, flags: &Where, environment: &Environment) -> Check {
    let keys = keys::of(provider);
    let text = match environment.key(&target::key_names(provider, flags)) {
        Ok(Some(key)) => format!("{} was found in {}", key.name, key.place),
        Ok(None) if target::has_shared_key(provider, environment) => {
            let shared = keys.shared.unwrap_or_default();
            format!("{shared} was found, and is used only with --target live")
        }
        Ok(None) => format!(
            "none, so runs use the emulator. To go live, {}",
            keys.how_to_get()
        ),
        Err(error) => return Check::new("key", Exit::Usage, error),
    };
    Check::new("key", Exit::Done, text)
}

fn check_vertex(flags: &Where, environment: &Environment) -> Check {
    let live = flags.target == TargetFlag::Live;
    if !live && flags.endpoint.is_none() {
        let text = "not looked for: Vertex AI is tried only with --target live";
        return Check::new("key", Exit::Done, text);
    }
    let key_names = target::key_names(Provider::Vertex, flags);
    let text = match vertex::identity(environment, &key_names, live) {
        Ok(identity) => match identity.login {
            Some(Login::Account(_)) => "credentials and a project were found",
            Some(Login::Key(_)) => "a key and no project were found, so this is express mode",
            None => "none, so none is sent",
        },
        Err(error) => return Check::new("key", Exit::Usage, error),
    };
    Check::new("key", Exit::Done, text)
}

/// Adds any token that it fetches to `secrets`.
async fn check_endpoint(
    args: &args::Doctor,
    environment: &Environment,
    secrets: &mut Secrets,
) -> Check {
    const NAME: &str = "endpoint";
    let needs = Needs {
        providers: [args.provider].into(),
        ..Needs::default()
    };
    let route = match target::choose(&args.target, &needs, environment, &mut Vec::new()) {
        Ok(Destination::Network { mut routes, .. }) => routes.remove(0),
        Ok(Destination::Emulator(_)) => {
            return Check::new(NAME, Exit::Done, "not tried: the emulator needs no network");
        }
        Err(error) => return Check::new(NAME, Exit::Usage, error),
    };
    match set_up(route.dialer(secrets).await, args).await {
        Ok(took) => {
            let (model, ms) = (model(args), took.as_millis());
            let text = format!("{} set up {model} in {ms} ms", route.endpoint);
            Check::new(NAME, Exit::Done, text)
        }
        Err(failure) => Check::new(NAME, failure.cause.into(), failure.message),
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

fn model(args: &args::Doctor) -> &str {
    let given = args
        .model
        .as_deref()
        .unwrap_or(args.provider.default_model());
    given.trim_start_matches("models/")
}

/// Opens a session and closes it before anything is said.
async fn set_up(dialer: Dialer, args: &args::Doctor) -> Result<Duration, Failure> {
    let clock = ClockKind::Real.start();
    let wire = Wire::new(args.provider, model(args));
    let mut client = Client::new(&wire);
    let mut link = Link::new(dialer.dial(&wire).await?, clock);
    let setup = Setup {
        model: model(args).into(),
        thinking_level: args.thinking_level,
        ..Setup::default()
    };
    for frame in client.encode(&ClientMessage::Setup(Box::new(setup))) {
        link.send(dialer.address(frame, &wire));
    }
    let completing = setup_complete(&mut link, &mut client, &wire);
    let outcome = tokio::time::timeout(SETUP_WITHIN, completing).await;
    let took = clock.now();
    link.close(Close::normal()).await;
    outcome.map_err(|_| no_setup())?.map(|()| took)
}

async fn setup_complete(link: &mut Link, client: &mut Client, wire: &Wire) -> Result<(), Failure> {
    loop {
        let frame = link.next().await.map_err(|ended| wire.explain(ended))?;
        if let Some(frame) = frame
            && client
                .decode(frame.bytes())?
                .contains(&ServerMessage::SetupComplete)
        {
            return Ok(());
        }
    }
}
