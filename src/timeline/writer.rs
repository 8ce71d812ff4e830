//! Writes a timeline line by line, without making its session wait for the disk.

use std::borrow::Cow;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use serde::Serialize;
use serde_json::json;

use super::named_secrets::NamedSecrets;
use super::{Event, RunStart};
use crate::conversation::failure::{Cause, Failure};
use crate::scenario::Scenario;
use crate::secret::Secrets;

/// A session writes some 15 KB. One that reaches this is being flooded.
const LONGEST: usize = 16 << 20;
const MOST_WAITING: usize = 16_384;
/// Events that may wait for the rest of what looks like a secret.
const MOST_HELD: usize = 1024;
const REST: Duration = Duration::from_millis(20);

type Work = Box<dyn FnOnce() + Send>;

/// Where writing happens.
#[derive(Clone)]
pub(crate) enum Disk {
    /// At once. A virtual clock would jump ahead while it waited for another thread.
    Inline,
    Thread(SyncSender<Work>),
}

impl Disk {
    pub(crate) fn thread() -> Self {
        let (sender, queue) = sync_channel::<Work>(MOST_WAITING);
        std::thread::spawn(move || {
            // While this thread rests, a session can queue a line without the cost of waking it.
            while let Ok(first) = queue.recv() {
                std::iter::once(first)
                    .chain(queue.try_iter())
                    .for_each(|work| work());
                std::thread::sleep(REST);
            }
        });
        Self::Thread(sender)
    }

    fn run(&self, work: impl FnOnce() + Send + 'static) {
        match self {
            Self::Inline => work(),
            Self::Thread(sender) => drop(sender.send(Box::new(work))),
        }
    }
}

struct Sink {
    path: PathBuf,
    file: Mutex<Box<dyn Write + Send>>,
    error: OnceLock<String>,
}

impl Sink {
    /// After one failure nothing more is written, so a file with a hole never gets its `run_end`.
    fn attempt(&self, path: &std::path::Path, write: impl FnOnce() -> std::io::Result<()>) {
        if self.error.get().is_none()
            && let Err(error) = write()
        {
            self.error.get_or_init(|| cannot_write(path, &error));
        }
    }
}

fn cannot_write(path: &std::path::Path, error: &std::io::Error) -> String {
    format!(
        "cannot write {}: {error}. Free some space, then finish with --resume",
        path.display()
    )
}

/// A text that comes in fragments.
#[derive(Clone, Copy, PartialEq)]
enum Stream {
    User,
    Model,
    Thought,
}

const STREAMS: [Stream; 3] = [Stream::User, Stream::Model, Stream::Thought];

impl Stream {
    fn event(self, text: String) -> Event {
        match self {
            Self::User => Event::InputTranscript { text },
            Self::Model => Event::ModelTranscript { text },
            Self::Thought => Event::ModelThought { text },
        }
    }
}

fn fragment(event: &Event) -> Option<(Stream, &str)> {
    match event {
        Event::InputTranscript { text } => Some((Stream::User, text)),
        Event::ModelTranscript { text } => Some((Stream::Model, text)),
        Event::ModelThought { text } => Some((Stream::Thought, text)),
        _ => None,
    }
}

pub(crate) struct Writer {
    disk: Disk,
    sink: Arc<Sink>,
    /// The start of every line.
    head: String,
    written: usize,
    /// A fragment that ends as a secret begins, and all since, until a later one settles it.
    held: Vec<(Duration, Event)>,
    pub(crate) secrets: Secrets,
    named: NamedSecrets,
}

impl Writer {
    /// Starts a new file. An existing one is never overwritten.
    pub(crate) fn create(
        disk: Disk,
        path: PathBuf,
        scenario: &str,
        run: u64,
    ) -> Result<Self, Failure> {
        let file = File::create_new(&path)
            .map_err(|error| Failure::new(Cause::Disk, cannot_write(&path, &error)))?;
        Ok(Self::new(disk, path, Box::new(file), scenario, run))
    }

    pub(crate) fn new(
        disk: Disk,
        path: PathBuf,
        file: Box<dyn Write + Send>,
        scenario: &str,
        run: u64,
    ) -> Self {
        let sink = Arc::new(Sink {
            path,
            file: Mutex::new(file),
            error: OnceLock::new(),
        });
        let head = format!(r#"{{"scenario":{},"run":{run},"t_ms":"#, json!(scenario));
        Self {
            disk,
            sink,
            head,
            written: 0,
            held: Vec::new(),
            secrets: Secrets::default(),
            named: NamedSecrets::default(),
        }
    }

    pub(crate) fn start(&mut self, start: &RunStart, scenario: &Scenario) {
        self.line(Duration::ZERO, &start.line(scenario));
    }

    pub(crate) fn write(&mut self, at: Duration, event: &Event) {
        let hidden = self
            .secrets
            .has_an_agents()
            .then(|| self.named.hide_in(event));
        let event = hidden.as_ref().and_then(Option::as_ref).unwrap_or(event);
        if self.held.is_empty() && !self.may_begin_a_secret(event) {
            return self.line(at, event);
        }
        self.held.push((at, event.clone()));
        let is_open = |stream| self.secrets.may_continue(&self.held_text(stream));
        if self.held.len() >= MOST_HELD || !STREAMS.into_iter().any(is_open) {
            self.release();
        }
    }

    fn may_begin_a_secret(&self, event: &Event) -> bool {
        fragment(event).is_some_and(|(_, text)| self.secrets.may_continue(text))
    }

    /// The held fragments of `stream`, joined as a report would join them.
    fn held_text(&self, stream: Stream) -> String {
        let fragments = self.held.iter().filter_map(|(_, event)| fragment(event));
        fragments
            .filter(|(own, _)| *own == stream)
            .map(|(_, text)| text)
            .collect()
    }

    /// Writes the held events. Fragments that spell a secret become one, with that hidden.
    fn release(&mut self) {
        for stream in STREAMS {
            if let Cow::Owned(mut hidden) = self.secrets.hide(&self.held_text(stream)) {
                for (_, event) in &mut self.held {
                    if fragment(event).is_some_and(|(own, _)| own == stream) {
                        *event = stream.event(std::mem::take(&mut hidden));
                    }
                }
            }
        }
        for (at, event) in std::mem::take(&mut self.held) {
            self.line(at, &event);
        }
    }

    fn line(&mut self, at: Duration, event: &impl Serialize) {
        let mut fields = serde_json::to_string(event).expect("events hold nothing but JSON");
        if matches!(self.secrets.hide(&fields), Cow::Owned(_)) {
            let mut value = json!(event);
            // The fields' own names stay, whatever a secret happens to look like.
            let own = value
                .as_object_mut()
                .into_iter()
                .flatten()
                .filter(|(name, _)| *name != "event");
            own.for_each(|(_, field)| self.secrets.hide_in(field));
            fields = value.to_string();
        }
        let line = format!("{}{},{}\n", self.head, at.as_millis(), &fields[1..]);
        tracing::debug!("{}", line.trim_end());
        self.written += line.len();
        let sink = self.sink.clone();
        self.disk.run(move || {
            let mut file = sink
                .file
                .lock()
                .unwrap_or_else(std::sync::PoisonError::into_inner);
            sink.attempt(&sink.path, || file.write_all(line.as_bytes()));
        });
    }

    /// The path of a file that goes with this timeline.
    pub(crate) fn beside(&self, ending: &str) -> PathBuf {
        self.sink.path.with_extension(ending)
    }

    /// Saves the files that `make` gives, beside the timeline.
    pub(crate) fn attach<F>(&self, make: impl FnOnce() -> std::io::Result<F> + Send + 'static)
    where
        F: IntoIterator<Item = (&'static str, Vec<u8>)>,
    {
        let sink = self.sink.clone();
        let save = |sink: &Sink, (ending, bytes): (&str, Vec<u8>)| {
            File::create_new(sink.path.with_extension(ending))?.write_all(&bytes)
        };
        self.disk.run(move || {
            sink.attempt(&sink.path.with_extension("*"), || {
                make()?.into_iter().try_for_each(|file| save(&sink, file))
            })
        });
    }

    /// Why the session cannot go on being recorded, if it cannot.
    pub(crate) fn failure(&self) -> Option<Failure> {
        let flooded = || {
            Failure::new(
                Cause::Protocol,
                format!(
                    "messages kept coming until the timeline passed {} MiB",
                    LONGEST >> 20
                ),
            )
        };
        self.disk_failure()
            .or_else(|| (self.written > LONGEST).then(flooded))
    }

    fn disk_failure(&self) -> Option<Failure> {
        self.sink
            .error
            .get()
            .map(|error| Failure::new(Cause::Disk, error))
    }

    /// Waits until everything is written.
    pub(crate) async fn finish(mut self) -> Result<(), Failure> {
        self.release();
        let (done, written) = tokio::sync::oneshot::channel::<()>();
        self.disk.run(move || drop(done));
        let _ = written.await;
        self.disk_failure().map_or(Ok(()), Err)
    }
}
