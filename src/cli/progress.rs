//! Shows a run as it goes: each step of a small one, and a bar or plain lines for a large one.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::output;
use crate::conversation::failure::{Cause, Failure};
use crate::language::key::describe;
use crate::runner::rig::Progress;
use crate::text;
use crate::timeline::{Event, Job};

/// Between two plain lines of progress.
const EVERY: Duration = Duration::from_secs(5);
const MOST_MESSAGES: usize = 20;

/// How the sessions ended.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) done: u64,
    pub(super) causes: HashSet<Cause>,
}

/// Shows `progress` until the run is over. With `steps`, the run is small and reports each event.
pub(super) fn show(progress: Receiver<Progress>, sessions: u64, steps: bool) -> Outcome {
    let mut screen = Screen::new(sessions, steps);
    for item in progress {
        match item {
            Progress::Event { session, at, event } => screen.event(&session, at, &event),
            Progress::EmulatorWarning(warning) => screen.emulator_warning(&warning),
            Progress::Waiting { session, wait } => screen.waiting(&session, wait),
            Progress::Done { session, failure } => {
                if let Some(failure) = failure {
                    screen.failure(&session, &failure);
                }
                screen.session_done();
            }
        }
    }
    screen.bar.finish_and_clear();
    screen.outcome
}

struct Screen {
    sessions: u64,
    steps: bool,
    /// A terminal gets the bar, and anything else plain lines.
    is_terminal: bool,
    bar: ProgressBar,
    started: Instant,
    last_line: Instant,
    /// The warnings and failures so far. A thousand sessions may all have the same.
    said: HashSet<String>,
    outcome: Outcome,
}

impl Screen {
    fn new(sessions: u64, steps: bool) -> Self {
        let is_terminal = std::io::stderr().is_terminal();
        let bar = if is_terminal {
            ProgressBar::new(sessions)
        } else {
            ProgressBar::hidden()
        };
        if let Ok(style) = ProgressStyle::with_template("{bar:40} {pos}/{len} sessions, {msg}") {
            bar.set_style(style);
        }
        bar.set_message("starting");
        Self {
            sessions,
            steps,
            is_terminal,
            bar,
            started: Instant::now(),
            last_line: Instant::now(),
            said: HashSet::new(),
            outcome: Outcome::default(),
        }
    }

    fn is_news(&mut self, message: &str) -> bool {
        self.said.len() < MOST_MESSAGES && self.said.insert(message.to_owned())
    }

    fn event(&self, session: &str, at: Duration, event: &Event) {
        if let Some(what) = step(event) {
            let seconds = at.as_secs_f64();
            let line = format!("{session:<8} {seconds:>7.3}s  {}", text::plain(&what));
            self.bar.suspend(|| output::status(line));
        }
    }

    fn emulator_warning(&mut self, warning: &str) {
        if self.is_news(warning) {
            self.bar
                .suspend(|| output::note(format!("the emulator {warning}")));
        }
    }

    fn waiting(&self, session: &str, wait: Duration) {
        let line = format!(
            "{session} met a quota. Waiting {}, then setting it aside and trying once more",
            spoken(wait)
        );
        self.bar.suspend(|| output::note(line));
    }

    fn failure(&mut self, session: &str, failure: &Failure) {
        self.outcome.causes.insert(failure.cause);
        if self.is_news(&failure.message) {
            let line = format!("{session}: {}", failure.message);
            self.bar.suspend(|| output::error(line));
        }
    }

    fn session_done(&mut self) {
        self.outcome.done += 1;
        let done = self.outcome.done;
        let to_go = self.sessions.saturating_sub(done);
        let time_left = self.started.elapsed().mul_f64(to_go as f64 / done as f64);
        let estimate = format!("about {} left", spoken(time_left));

        let line_is_due = self.steps || to_go == 0 || self.last_line.elapsed() >= EVERY;
        if !self.is_terminal && line_is_due {
            let mut line = format!("{done} of {} sessions done", self.sessions);
            if to_go > 0 && !self.steps {
                line += &format!(", {estimate}");
            }
            output::status(line);
            self.last_line = Instant::now();
        }
        self.bar.set_message(estimate);
        self.bar.inc(1);
    }
}

/// "40 s", "2 min 10 s", "12 min", "3.5 h".
pub(super) fn spoken(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..120.0 => format!("{seconds:.0} s"),
        ..600.0 if !time.as_secs().is_multiple_of(60) => {
            format!("{} min {} s", time.as_secs() / 60, time.as_secs() % 60)
        }
        seconds @ ..7200.0 => format!("{:.0} min", seconds / 60.0),
        seconds => format!("{:.1} h", seconds / 3600.0),
    }
}

/// An event as a line, if it is one that a person would watch for.
fn step(event: &Event) -> Option<String> {
    let line = match event {
        Event::SetupComplete => "server   connected".into(),
        Event::UserTextSent(said) | Event::UserAudioStart(said) => {
            format!("user     \"{}\"", said.text.as_deref()?)
        }
        Event::CallAnswered => "app      takes the call".into(),
        Event::NextCallTaken => "app      takes the next call".into(),
        Event::UserHungUp { .. } => "user     hangs up".into(),
        Event::StopSkipped { .. } => "user     the stop is skipped".into(),
        Event::ToolCallReceived { name, args, .. } => {
            format!("model    calls {name}({})", describe(args))
        }
        Event::ToolCallCancellation { ids } => format!("server   cancels {}", ids.join(", ")),
        Event::ToolCallCut { name, .. } => format!("model    is cut off in a call to {name}"),
        Event::ServerError { code, .. } => format!("server   error: {code}"),
        Event::Disturbed { kind } => format!("disturb  {kind}"),
        Event::Interrupted => "server   interrupted".into(),
        Event::TurnComplete {
            reason: Some(reason),
            ..
        } => format!("server   ends the turn: {reason}"),
        Event::AudioStart => "model    starts to speak".into(),
        Event::ServiceCommitted(job) if job.reply_lost => {
            format!("backend  commits {}, and its reply is lost", job_name(job))
        }
        Event::ServiceCommitted(Job {
            repeats: Some(first),
            ..
        }) => format!("backend  answers with {first} again"),
        Event::ServiceCommitted(Job {
            route: Some(route), ..
        }) => format!("backend  accepts {route}"),
        Event::ServiceJobInDoubt(job) => format!("backend  leaves {} in doubt", job_name(job)),
        Event::RecordChanged(record) => format!("records  {} {}", record.id, record.change),
        Event::ServiceJobFailed(job) => format!("backend  fails {}", job_name(job)),
        Event::ServiceCommitted(job) => format!("backend  commits {}", job_name(job)),
        Event::ServiceJobCancelled(job) => format!("backend  cancels {}", job_name(job)),
        Event::ToolResponseSent { call_id, .. } if call_id.is_empty() => "app      answers".into(),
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
    Some(text::shorten(&line, 120))
}

fn job_name(job: &Job) -> String {
    match (&job.job_id, &job.args) {
        (Some(id), _) => id.clone(),
        (None, Some(args)) => describe(args),
        (None, None) => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_job_and_a_lost_reply_are_shown() {
        let job = Job {
            job_id: Some("job-1".into()),
            reply_lost: true,
            ..Job::default()
        };
        let failed = step(&Event::ServiceJobFailed(job.clone()));
        assert_eq!(failed.unwrap(), "backend  fails job-1");
        let lost = step(&Event::ServiceCommitted(job));
        assert!(lost.unwrap().ends_with("job-1, and its reply is lost"));
    }
}
