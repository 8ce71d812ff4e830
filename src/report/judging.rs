//! Judges files on every core, and hands the sessions on in the files' order.
//!
//! The files are dealt out to the threads in turn, so taking one file from each thread's queue in
//! turn keeps their order. The queues are short, so memory stays flat.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::Error;
use super::runs::Finished;
use super::tally::Tally;
use crate::check::{self, Judged, Tolerances};
use crate::finding::Selector;
use crate::timeline::reader::{self, Reader};

const QUEUE_LENGTH: usize = 64;

/// How sessions are judged.
#[derive(Clone, Debug)]
pub(crate) struct Judging {
    pub(crate) fail_on: Vec<Selector>,
    pub(crate) tolerances: Tolerances,
}

/// What a thread has to say about the file that it reads.
enum Message {
    Session(Box<Judged>),
    Warning(String),
    EndOfFile(Result<(), reader::Error>),
}

/// Judges and sums every session under `paths`, and shows each to `each` on the way.
pub(crate) fn tally(
    paths: &[PathBuf],
    judging: &Judging,
    mut each: impl FnMut(&Judged) -> io::Result<()>,
) -> Result<Tally, Error> {
    let files = reader::find(paths)?;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = cores.min(files.len());
    let mut tally = Tally::new(judging.fail_on.clone());
    let mut finished = Finished::default();
    std::thread::scope(|scope| -> Result<(), Error> {
        let mut queues = Vec::new();
        for thread in 0..threads {
            let (sender, queue) = sync_channel(QUEUE_LENGTH);
            let judge = Judge {
                named: paths,
                tolerances: judging.tolerances,
                sender,
            };
            let share = files.iter().skip(thread).step_by(threads);
            scope.spawn(move || judge.files(share));
            queues.push(queue);
        }
        for (file, queue) in files.iter().zip(queues.iter().cycle()) {
            add_file(queue, &mut tally, &mut |judged| {
                finished.add(file, &judged.verdict);
                each(judged)
            })?;
        }
        Ok(())
    })?;
    if tally.sessions == 0 {
        return Err(Error::NoSession);
    }
    tally.short_runs = finished.short_runs(paths, |warning| tally.warn(warning));
    Ok(tally)
}

/// Takes one file's worth from `queue`.
fn add_file(
    queue: &Receiver<Message>,
    tally: &mut Tally,
    each: &mut impl FnMut(&Judged) -> io::Result<()>,
) -> Result<(), Error> {
    for message in queue {
        match message {
            Message::Session(judged) => {
                each(&judged)?;
                tally.add(*judged);
            }
            Message::Warning(warning) => tally.warn(warning),
            Message::EndOfFile(outcome) => return Ok(outcome?),
        }
    }
    Ok(())
}

/// One thread's part.
struct Judge<'a> {
    /// The paths that the user gave.
    named: &'a [PathBuf],
    tolerances: Tolerances,
    sender: SyncSender<Message>,
}

impl Judge<'_> {
    fn files<'a>(&self, files: impl Iterator<Item = &'a PathBuf>) {
        for file in files {
            let outcome = self.file(file);
            if !self.send(Message::EndOfFile(outcome)) {
                return;
            }
        }
    }

    fn file(&self, file: &Path) -> Result<(), reader::Error> {
        let mut reader = Reader::open(file)?;
        while let Some(timeline) = reader.next() {
            // A killed run leaves such a file, which must not keep its folder from being read.
            if timeline.is_err() && reader.is_stillborn() && !self.was_named(file) {
                let warning = format!("{} ends before its first line does", file.display());
                self.send(Message::Warning(warning));
                return Ok(());
            }
            let judged = check::judge(timeline?, self.tolerances);
            if !self.send(Message::Session(Box::new(judged))) {
                return Ok(());
            }
        }
        for warning in reader.take_warnings() {
            self.send(Message::Warning(format!("{}: {warning}", file.display())));
        }
        Ok(())
    }

    fn was_named(&self, file: &Path) -> bool {
        self.named.iter().any(|path| path == file)
    }

    /// False once another file has ended the report, and nothing more is wanted.
    fn send(&self, message: Message) -> bool {
        self.sender.send(message).is_ok()
    }
}
