//! Verdicts, summed up and written out: a file for each format.

mod blocks;
mod chart;
pub(crate) mod compare;
mod csv;
mod html;
mod json;
mod junit;
mod markdown;
mod summary;
mod svg;
mod sweep;
pub(crate) mod tally;
mod terminal;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use crate::check::{self, Judged};
use crate::finding::Selector;
use crate::named::named;
use crate::timeline::reader::{self, Reader};
use tally::Tally;

named! {
    enum Format {
        Terminal = "terminal",
        Markdown = "md",
        Json = "json",
        Csv = "csv",
        Junit = "junit",
        Html = "html",
        Svg = "svg",
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Input(#[from] reader::Error),
    #[error("no timeline there holds a session")]
    NoSession,
    #[error("cannot write the report: {0}")]
    Output(#[from] io::Error),
}

/// How sessions are judged.
#[derive(Clone, Debug)]
pub(crate) struct Judging {
    pub(crate) fail_on: Vec<Selector>,
    pub(crate) reaction_ms: u64,
}

/// A format that lists every session, and so takes them one by one.
trait Listing {
    fn add(&mut self, judged: &Judged, out: &mut dyn Write) -> io::Result<()>;
    fn finish(&mut self, tally: &Tally, out: &mut dyn Write) -> io::Result<()>;
}

/// Judges every session under `paths`, and writes the report.
pub(crate) fn write(
    paths: &[PathBuf],
    judging: &Judging,
    format: Format,
    out: &mut dyn Write,
) -> Result<Tally, Error> {
    let mut listing: Box<dyn Listing> = match format {
        Format::Json => Box::new(json::Json::default()),
        Format::Csv => Box::new(csv::Csv::default()),
        Format::Junit => Box::new(junit::Junit::new(judging.fail_on.clone())),
        _ => {
            let tally = tally(paths, judging, |_| Ok(()))?;
            out.write_all(render(&tally, format).as_bytes())?;
            return Ok(tally);
        }
    };
    // Through a file, so that a broken timeline leaves no half of a report, and memory stays flat.
    let mut spool = io::BufWriter::new(tempfile::spooled_tempfile(8 << 20));
    let tally = tally(paths, judging, |judged| listing.add(judged, &mut spool))?;
    listing.finish(&tally, &mut spool)?;
    let mut spool = spool.into_inner().map_err(io::IntoInnerError::into_error)?;
    io::Seek::rewind(&mut spool)?;
    io::copy(&mut spool, out)?;
    Ok(tally)
}

/// A format that needs only the sums and the sessions kept with them.
pub(crate) fn render(tally: &Tally, format: Format) -> String {
    match format {
        Format::Html => html::page(tally),
        Format::Svg => svg::standalone(tally),
        Format::Markdown => markdown::render(&summary::blocks(tally, summary::FULL)),
        _ => terminal::render(&summary::blocks(tally, summary::BRIEF)),
    }
}

/// What a judging thread has to say about the file that it reads.
enum Read {
    Session(Box<Judged>),
    Warning(String),
    /// The end of the file.
    End(Result<(), reader::Error>),
}

/// Judges on every core, and hands the sessions on in the files' order, a few at a time.
pub(crate) fn tally(
    paths: &[PathBuf],
    judging: &Judging,
    mut each: impl FnMut(&Judged) -> io::Result<()>,
) -> Result<Tally, Error> {
    let files = reader::find(paths)?;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let workers = cores.min(files.len());
    let mut tally = Tally::new(judging.fail_on.clone());
    std::thread::scope(|scope| -> Result<(), Error> {
        // The files are dealt out in turn, so taking one from each queue in turn keeps their order.
        let mut queues = Vec::new();
        for worker in 0..workers {
            let (sender, queue) = sync_channel(64);
            let share = files.iter().skip(worker).step_by(workers);
            scope.spawn(move || {
                for file in share {
                    let outcome =
                        judge_file(file, !paths.contains(file), judging.reaction_ms, &sender);
                    if sender.send(Read::End(outcome)).is_err() {
                        break;
                    }
                }
            });
            queues.push(queue);
        }
        for queue in queues.iter().cycle().take(files.len()) {
            add_file(queue, &mut tally, &mut each)?;
        }
        Ok(())
    })?;
    if tally.sessions == 0 {
        return Err(Error::NoSession);
    }
    Ok(tally)
}

/// Takes one file's worth from `queue`.
fn add_file(
    queue: &Receiver<Read>,
    tally: &mut Tally,
    each: &mut impl FnMut(&Judged) -> io::Result<()>,
) -> Result<(), Error> {
    for read in queue {
        match read {
            Read::Session(judged) => {
                each(&judged)?;
                tally.add(*judged);
            }
            Read::Warning(warning) => tally.warn(warning, None),
            Read::End(outcome) => return Ok(outcome?),
        }
    }
    Ok(())
}

/// Sending fails only once another file has ended the report, and nothing more is wanted then.
fn judge_file(
    file: &Path,
    in_folder: bool,
    reaction_ms: u64,
    sender: &SyncSender<Read>,
) -> Result<(), reader::Error> {
    let mut reader = Reader::open(file)?;
    while let Some(timeline) = reader.next() {
        // A killed run leaves such a file, which must not keep the rest of its folder from being read.
        if timeline.is_err() && in_folder && reader.is_stillborn() {
            let warning = format!("{} ends before its first line does", file.display());
            let _ = sender.send(Read::Warning(warning));
            return Ok(());
        }
        let judged = check::judge(timeline?, reaction_ms);
        if sender.send(Read::Session(Box::new(judged))).is_err() {
            return Ok(());
        }
    }
    if let Some(torn) = reader.take_torn() {
        let _ = sender.send(Read::Warning(format!("{}: {torn}", file.display())));
    }
    Ok(())
}
