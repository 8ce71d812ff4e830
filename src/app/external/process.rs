//! The agent's process: its group, its log, and its end.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::process::{Child, Command};
use tokio::sync::oneshot;

use crate::secret::Secrets;
use crate::text;

const LONGEST_LOG: usize = 8 << 20;
const LONGEST_LINE: u64 = 1 << 20;
const TAIL_LINES: usize = 12;
/// From the polite signal to the other.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Process {
    child: Child,
    #[cfg_attr(not(unix), allow(dead_code))]
    group: Option<u32>,
    log: PathBuf,
    tail: Arc<Mutex<VecDeque<String>>>,
    /// Resolves when the output ends, with what was wrong with it if anything.
    output: Option<oneshot::Receiver<Option<String>>>,
}

impl Process {
    /// Runs `command` in the system's shell, in a process group of its own.
    pub(super) fn spawn(
        command: &str,
        environment: &[(&str, String)],
        log: PathBuf,
        secrets: Secrets,
    ) -> io::Result<Self> {
        let file = std::fs::File::create_new(&log)?;
        let (reader, writer) = io::pipe()?;
        let mut shell = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
        #[cfg(windows)]
        shell.arg("/C").raw_arg(command);
        #[cfg(unix)]
        shell.args(["-c", command]).process_group(0);
        // The app must not reach the real key, or the real service by another road.
        for (name, value) in std::env::vars_os() {
            let value = value.to_string_lossy();
            if secrets.hide(&value) != value || name == "GOOGLE_GENAI_USE_VERTEXAI" {
                shell.env_remove(name);
            }
        }
        shell
            .envs(environment.iter().cloned())
            .env("PYTHONUNBUFFERED", "1");
        let child = shell
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .kill_on_drop(true)
            .spawn()?;
        let (tail, (report, output)) = (Arc::default(), oneshot::channel());
        let kept = Arc::clone(&tail);
        std::thread::spawn(move || {
            let _ = report.send(copy(&reader, file, &secrets, &kept).err());
            // A closed pipe would kill the app, and its exit would pass for the cause.
            io::copy(&mut &reader, &mut io::sink())
        });
        Ok(Self {
            group: child.id(),
            child,
            log,
            tail,
            output: Some(output),
        })
    }

    /// Waits for the process to exit, or for its output to go wrong. Safe to cancel.
    pub(super) async fn trouble(&mut self) -> Result<ExitStatus, String> {
        loop {
            tokio::select! {
                biased;
                Some(ended) = async { Some(self.output.as_mut()?.await) } => {
                    self.output = None;
                    if let Ok(Some(why)) = ended {
                        return Err(why);
                    }
                }
                status = self.child.wait() => return status.map_err(|error| error.to_string()),
            }
        }
    }

    /// Ends the whole group, and returns the end of its log.
    pub(super) async fn end(&mut self) -> String {
        self.signal(false);
        let _ = tokio::time::timeout(GRACE, self.child.wait()).await;
        self.signal(true);
        let _ = self.child.kill().await;
        self.group = None;
        if let Some(output) = self.output.take() {
            let _ = tokio::time::timeout(GRACE, output).await;
        }
        let tail = self.tail.lock().unwrap_or_else(PoisonError::into_inner);
        match tail.is_empty() {
            true => "It printed nothing.".into(),
            false => tail.iter().fold(
                format!("The end of {}:", self.log.display()),
                |all, line| all + "\n  " + line,
            ),
        }
    }

    #[cfg(unix)]
    fn signal(&self, kill: bool) {
        use rustix::process::{Pid, Signal, kill_process_group};
        if let Some(group) = self.group.and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(group, if kill { Signal::KILL } else { Signal::TERM });
        }
    }

    #[cfg(not(unix))]
    fn signal(&self, _kill: bool) {
        if let Some(id) = self.child.id() {
            let _ = std::process::Command::new("taskkill")
                .args(["/T", "/F", "/PID", &id.to_string()])
                .output();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(true);
    }
}

/// Copies line by line, so that a secret is never split where it could not be seen.
fn copy(
    output: impl Read,
    mut file: impl Write,
    secrets: &Secrets,
    tail: &Mutex<VecDeque<String>>,
) -> Result<(), String> {
    let (mut output, mut total) = (BufReader::new(output), 0);
    let mut file = io::BufWriter::new(&mut file);
    loop {
        let mut line = Vec::new();
        match (&mut output)
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut line)
        {
            Ok(0) | Err(_) => return Ok(()),
            Ok(read) => total += read,
        }
        if total > LONGEST_LOG {
            return Err(format!(
                "it flooded its output: over {} MiB",
                LONGEST_LOG >> 20
            ));
        }
        let line = String::from_utf8_lossy(&line);
        let line = secrets.hide(&line);
        let written = file.write_all(line.as_bytes()).and_then(|()| {
            if output.buffer().is_empty() {
                file.flush()
            } else {
                Ok(())
            }
        });
        written.map_err(|error| format!("its log cannot be written: {error}"))?;
        let mut tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
        if tail.len() == TAIL_LINES {
            tail.pop_front();
        }
        tail.push_back(text::plain(&text::shorten(line.trim_end(), 200)));
    }
}
