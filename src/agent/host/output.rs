//! What a process prints. Each session has a log of what came while it lasted, with no secret in it.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, PipeReader, Read, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tokio::sync::{oneshot, watch};

use super::exception;
use crate::bounded::keep;
use crate::secret::Secrets;
use crate::text;

const LONGEST_LOG: usize = 8 << 20;
const LONGEST_LINE: u64 = 1 << 20;
const TAIL_LINES: usize = 12;
const TAIL_WIDTH: usize = 200;

/// Why we had to stop a process.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Stopped {
    #[error("it flooded its output: over {} MiB", LONGEST_LOG >> 20)]
    Flooded,
    #[error("its log cannot be written: {0}. Free some space, then finish with --resume")]
    Log(String),
    #[error("it cannot be waited for: {0}")]
    Wait(String),
}

#[derive(Clone, Default)]
pub(super) struct Output(Arc<Mutex<Vec<Weak<Log>>>>);

/// One session's. It is written to until it is dropped.
pub(crate) struct Log {
    path: PathBuf,
    /// With how much it has been given. Only the logging thread takes this lock.
    file: Mutex<(BufWriter<File>, usize)>,
    end: Mutex<End>,
    trouble: watch::Sender<Option<Stopped>>,
}

/// The end of a log, fit to print.
#[derive(Default)]
struct End {
    lines: VecDeque<String>,
    /// The last, however much came after it.
    exception: Option<String>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Output {
    pub(super) fn log_to(&self, path: PathBuf) -> io::Result<Arc<Log>> {
        let log = Arc::new(Log {
            file: Mutex::new((BufWriter::new(File::create_new(&path)?), 0)),
            path,
            end: Mutex::default(),
            trouble: watch::Sender::default(),
        });
        let mut logs = lock(&self.0);
        logs.retain(|log| log.strong_count() > 0);
        logs.push(Arc::downgrade(&log));
        Ok(log)
    }

    /// Reads on a thread of its own, so that a slow disk delays no session, and line by line, so that
    /// a secret is never split where it could not be seen. What it returns resolves at the end.
    pub(super) fn follow(&self, pipe: PipeReader, secrets: Secrets) -> oneshot::Receiver<()> {
        let (output, (done, ended)) = (self.clone(), oneshot::channel());
        std::thread::spawn(move || {
            let mut pipe = BufReader::new(pipe);
            while let Some(line) = read_line(&mut pipe) {
                let logs = Vec::from_iter(lock(&output.0).iter().filter_map(Weak::upgrade));
                let line = secrets.hide_all(&String::from_utf8_lossy(&line));
                for log in logs {
                    log.add(&line, pipe.buffer().is_empty());
                }
            }
            done.send(())
        });
        ended
    }
}

fn read_line(output: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    match output.take(LONGEST_LINE).read_until(b'\n', &mut line) {
        Ok(0) | Err(_) => None,
        Ok(_) => Some(line),
    }
}

impl Log {
    fn add(&self, line: &str, has_caught_up: bool) {
        if self.trouble.borrow().is_some() {
            return;
        }
        if let Err(trouble) = self.write(line, has_caught_up) {
            self.trouble.send_replace(Some(trouble));
            return;
        }
        let line = text::plain(&text::shorten(line.trim_end(), TAIL_WIDTH));
        let mut end = lock(&self.end);
        if exception::is_one(&line) {
            end.exception = Some(line.trim_matches([' ', '|', '.']).to_owned());
        }
        keep(&mut end.lines, line, TAIL_LINES);
    }

    fn write(&self, line: &str, has_caught_up: bool) -> Result<(), Stopped> {
        let (file, length) = &mut *lock(&self.file);
        *length += line.len();
        if *length > LONGEST_LOG {
            return Err(Stopped::Flooded);
        }
        // So that the file can be followed.
        let written = file
            .write_all(line.as_bytes())
            .and_then(|()| if has_caught_up { file.flush() } else { Ok(()) });
        written.map_err(|error| Stopped::Log(error.to_string()))
    }

    pub(super) fn trouble(&self) -> watch::Receiver<Option<Stopped>> {
        self.trouble.subscribe()
    }

    /// The last that was printed since this was last asked.
    pub(crate) fn take_exception(&self) -> Option<String> {
        lock(&self.end).exception.take()
    }

    pub(crate) fn end(&self) -> String {
        let lines = &lock(&self.end).lines;
        if lines.is_empty() {
            return "It printed nothing.".into();
        }
        let mut text = format!("The end of {}:", self.path.display());
        for line in lines {
            text += "\n  ";
            text += line;
        }
        text
    }
}
