//! Shows a run as it goes: each step of a small one, and a bar or plain lines for a large one.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::conversation::failure::{Cause, Failure};
use crate::language::key::describe;
use crate::runner::Progress;
use crate::timeline::Event;

/// Between two plain lines of progress.
const EVERY: Duration = Duration::from_secs(5);
const MOST_MESSAGES: usize = 20;

/// How the sessions ended.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) done: u64,
    pub(super) causes: HashSet<Cause>,
}

pub(super) fn show(progress: Receiver<Progress>, sessions: u64, steps: bool) -> Outcome {
    let terminal = std::io::stderr().is_terminal();
    let bar = if terminal {
        ProgressBar::new(sessions)
    } else {
        ProgressBar::hidden()
    };
    if let Ok(style) = ProgressStyle::with_template("{bar:40} {pos}/{len} sessions, {msg}") {
        bar.set_style(style);
    }
    bar.set_message("starting");
    let (started, mut last_line) = (Instant::now(), Instant::now());
    let mut outcome = Outcome::default();
    let mut said = HashSet::new();
    let mut once = |text: &str| said.len() < MOST_MESSAGES && said.insert(text.to_owned());
    for item in progress {
        match item {
            Progress::Event { session, at, event } => {
                if let Some(what) = step(&event) {
                    bar.suspend(|| {
                        super::status(&format!(
                            "{session:<8} {:>7.3}s  {}",
                            at.as_secs_f64(),
                            crate::text::plain(&what)
                        ))
                    });
                }
            }
            Progress::Warning(text) if once(&text) => bar.suspend(|| super::notice(&text)),
            Progress::Warning(_) => {}
            Progress::Done { session, failure } => {
                outcome.done += 1;
                if let Some(Failure { cause, message, .. }) = failure {
                    outcome.causes.insert(cause);
                    if once(&message) {
                        bar.suspend(|| super::error(&format!("{session}: {message}")));
                    }
                }
                let left = format!(
                    "about {} left",
                    spoken(started.elapsed().mul_f64(
                        (sessions - outcome.done.min(sessions)) as f64 / outcome.done as f64
                    ))
                );
                if !terminal && (steps || last_line.elapsed() >= EVERY || outcome.done == sessions)
                {
                    let left = if outcome.done < sessions && !steps {
                        format!(", {left}")
                    } else {
                        String::new()
                    };
                    super::status(&format!(
                        "{} of {sessions} sessions done{left}",
                        outcome.done
                    ));
                    last_line = Instant::now();
                }
                bar.set_message(left);
                bar.inc(1);
            }
        }
    }
    bar.finish_and_clear();
    outcome
}

/// "40 s", "12 min", "3.5 h".
pub(super) fn spoken(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..120.0 => format!("{seconds:.0} s"),
        seconds @ ..7200.0 => format!("{:.0} min", seconds / 60.0),
        seconds => format!("{:.1} h", seconds / 3600.0),
    }
}

/// An event as a line, if it is one that a person would watch for.
fn step(event: &Event) -> Option<String> {
    let job = |job: &crate::timeline::Job| {
        job.job_id
            .clone()
            .or_else(|| job.args.as_ref().map(describe))
            .unwrap_or_default()
    };
    let line = match event {
        Event::SetupComplete => "server   connected".into(),
        Event::UserTextSent(said) | Event::UserAudioStart(said) => {
            format!("user     \"{}\"", said.text.as_deref()?)
        }
        Event::StopSkipped { .. } => "user     the stop is skipped".into(),
        Event::ToolCallReceived { name, args, .. } => {
            format!("model    calls {name}({})", describe(args))
        }
        Event::ToolCallCancellation { ids } => format!("server   cancels {}", ids.join(", ")),
        Event::Interrupted => "server   interrupted".into(),
        Event::AudioStart => "model    starts to speak".into(),
        Event::ServiceCommitted(it) => format!("backend  commits {}", job(it)),
        Event::ServiceJobCancelled(it) => format!("backend  cancels {}", job(it)),
        Event::ToolResponseSent { call_id, .. } => format!("app      answers {call_id}"),
        Event::GuardStatusNoteSent { .. } | Event::AppNoteSent { .. } => {
            "app      sends a note".into()
        }
        Event::ConnectRetry { message, wait_ms } => {
            return Some(format!("network  trying again in {wait_ms} ms: {message}"));
        }
        Event::ConnectionLost { message, .. } => return Some(format!("network  {message}")),
        Event::RunStopCondition { reason } => format!("end      {}", reason.as_deref()?),
        _ => return None,
    };
    Some(crate::text::shorten(&line, 120))
}
