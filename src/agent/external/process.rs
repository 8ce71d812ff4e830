//! The agent's process: its group, its log, and its end.
//!
//! The agent never sees the real key, its log never holds a secret, and nothing in its group
//! outlives the [`Process`].

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, PipeReader, Read, Write};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::process::{Child, Command};
use tokio::sync::oneshot;

use super::{Agent, exception};
use crate::agent::sandbox::{Sandbox, WayIn};
use crate::secret::Secrets;
use crate::shell::{self, Group};
use crate::{provider, text};

const LONGEST_LOG: usize = 8 << 20;
const LONGEST_LINE: u64 = 1 << 20;
const TAIL_LINES: usize = 12;
const TAIL_WIDTH: usize = 200;
/// From asking the group to end to killing it.
const GRACE: Duration = Duration::from_secs(1);
/// Nothing tells us when the last of a group has gone.
const LOOK_EVERY: Duration = Duration::from_millis(10);

pub(super) struct Process {
    child: Child,
    /// Until we have ended it, and its id may be another's.
    group: Option<Group>,
    log: PathBuf,
    tail: Tail,
    /// Resolves when the output ends or can no longer be logged.
    logging: Option<oneshot::Receiver<Result<(), Stopped>>>,
}

/// Why we had to stop a process.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stopped {
    #[error("it flooded its output: over {} MiB", LONGEST_LOG >> 20)]
    Flooded,
    #[error("its log cannot be written: {0}. Free some space, then finish with --resume")]
    Log(#[from] io::Error),
    #[error("it cannot be waited for: {0}")]
    Wait(io::Error),
}

impl Process {
    /// Runs its command in the system's shell, in a process group of its own.
    pub(super) fn spawn(
        agent: &Agent,
        way_in: WayIn,
        log: PathBuf,
        secrets: Secrets,
    ) -> io::Result<Self> {
        let file = File::create_new(&log)?;
        // One pipe for both streams keeps their lines in order.
        let (output, writer) = io::pipe()?;
        let mut shell = shell::command(&way_in.words, &agent.command);
        withhold_variables(&mut shell, &agent.sandbox, &secrets.only_ours());
        let child = shell
            .envs(way_in.variables)
            .env("PYTHONUNBUFFERED", "1")
            .stdin(way_in.stdin)
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .kill_on_drop(true)
            .spawn()?;

        let tail = Tail::default();
        Ok(Self {
            group: Some(Group::of(&child)?),
            child,
            log,
            logging: Some(start_logging(output, file, secrets, tail.clone())),
            tail,
        })
    }

    /// Waits for the process to exit, or for its output to go wrong. Safe to cancel.
    pub(super) async fn trouble(&mut self) -> Result<ExitStatus, Stopped> {
        if let Some(logging) = &mut self.logging {
            tokio::select! {
                biased;
                logged = logging => {
                    self.logging = None;
                    if let Ok(Err(error)) = logged {
                        return Err(error);
                    }
                }
                _ = self.child.wait() => {}
            }
        }
        self.child.wait().await.map_err(Stopped::Wait)
    }

    /// Ends the whole group, and returns the end of its log.
    pub(super) async fn end(&mut self) -> String {
        if let Some(group) = &self.group {
            group.ask_to_end();
        }
        let _ = tokio::time::timeout(GRACE, self.group_has_ended()).await;
        self.group = None;
        let _ = self.child.kill().await;
        // A process that left the group may hold the pipe open for ever.
        if let Some(logging) = self.logging.take() {
            let _ = tokio::time::timeout(GRACE, logging).await;
        }
        self.end_of_log()
    }

    /// A sentence for the last that it printed.
    pub(super) fn exception(&self) -> Option<String> {
        let exception = self.tail.get().exception.clone()?;
        let exception = exception.trim_matches([' ', '|', '.']);
        let is_about_a_file = exception.to_lowercase().contains("read-only file system");
        let remedy = if is_about_a_file {
            " --allow PATH lets it write there."
        } else {
            ""
        };
        Some(format!("It raised {exception}.{remedy}"))
    }

    fn end_of_log(&self) -> String {
        let lines = &self.tail.get().lines;
        if lines.is_empty() {
            return "It printed nothing.".into();
        }
        let mut text = format!("The end of {}:", self.log.display());
        for line in lines.iter() {
            text += "\n  ";
            text += line;
        }
        text
    }

    /// A shell may end at once, while what it started is still cleaning up.
    async fn group_has_ended(&mut self) {
        let _ = self.child.wait().await;
        while self.group.as_ref().is_some_and(Group::has_members) {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}

/// The agent must not inherit a real key, or a choice of provider that the run has not made.
fn withhold_variables(shell: &mut Command, sandbox: &Sandbox, keys: &Secrets) {
    for (name, value) in std::env::vars_os() {
        let text = value.to_string_lossy();
        let has_a_key = keys.hide(&text) != text;
        if has_a_key
            || provider::selects_a_provider(&name)
            || sandbox.withholds(&name.to_string_lossy())
        {
            shell.env_remove(name);
        }
    }
}

/// The end of the log, fit to print. The logging thread adds to it.
#[derive(Clone, Default)]
struct Tail(Arc<Mutex<End>>);

#[derive(Default)]
struct End {
    lines: VecDeque<String>,
    /// The last, however much came after it.
    exception: Option<String>,
}

impl Tail {
    fn get(&self) -> MutexGuard<'_, End> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn push(&self, line: &str) {
        let line = text::plain(&text::shorten(line.trim_end(), TAIL_WIDTH));
        let mut end = self.get();
        if exception::is_one(&line) {
            end.exception = Some(line.clone());
        }
        if end.lines.len() == TAIL_LINES {
            end.lines.pop_front();
        }
        end.lines.push_back(line);
    }
}

/// Logs on a thread of its own, so that a slow disk delays no session.
fn start_logging(
    mut output: PipeReader,
    file: File,
    secrets: Secrets,
    tail: Tail,
) -> oneshot::Receiver<Result<(), Stopped>> {
    let (report, outcome) = oneshot::channel();
    std::thread::spawn(move || {
        let _ = report.send(log_lines(&output, file, &secrets, &tail));
        // A closed pipe would kill the agent, and its exit would pass for the cause.
        io::copy(&mut output, &mut io::sink())
    });
    outcome
}

/// Copies line by line, so that a secret is never split where it could not be seen.
fn log_lines(
    output: &PipeReader,
    file: File,
    secrets: &Secrets,
    tail: &Tail,
) -> Result<(), Stopped> {
    let mut output = BufReader::new(output);
    let mut file = BufWriter::new(file);
    let mut total = 0;
    while let Some(line) = read_line(&mut output) {
        total += line.len();
        if total > LONGEST_LOG {
            return Err(Stopped::Flooded);
        }
        let line = String::from_utf8_lossy(&line);
        let line = secrets.hide_all(&line);
        file.write_all(line.as_bytes())?;
        // Whenever we have caught up, so that the file can be followed.
        if output.buffer().is_empty() {
            file.flush()?;
        }
        tail.push(&line);
    }
    Ok(())
}

fn read_line(output: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    match output.take(LONGEST_LINE).read_until(b'\n', &mut line) {
        Ok(0) | Err(_) => None,
        Ok(_) => Some(line),
    }
}
