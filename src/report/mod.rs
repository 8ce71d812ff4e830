//! Verdicts, summed up and written out.
//!
//! [`judging`] reads timelines into a [`Tally`]. JSON, CSV and JUnit list each session as it passes.
//! The terminal, Markdown and HTML set the [`blocks`] of one [`summary`], each in its own way.
//! Nothing here needs to know a kind of finding by name in order to show it.

mod axis;
pub(crate) mod blocks;
pub(crate) mod compare;
mod counts;
mod csv;
pub(crate) mod gate;
pub(crate) mod group;
pub(crate) mod html;
mod json;
mod judging;
mod junit;
pub(crate) mod lanes;
pub(crate) mod markdown;
mod params;
mod remarks;
pub(crate) mod runs;
mod summary;
mod sweep;
pub(crate) mod tally;
pub(crate) mod terminal;

use std::io::{self, Seek, Write};
use std::path::PathBuf;

use crate::check::Judged;
use crate::named::named;
use crate::timeline::reader;
pub(crate) use judging::{Judging, tally};
use tally::Tally;

/// A listing larger than this waits in a file.
const LARGEST_IN_MEMORY: usize = 8 << 20;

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
    match format {
        Format::Json => list(paths, judging, &mut json::Json::default(), out),
        Format::Csv => list(paths, judging, &mut csv::Csv::default(), out),
        Format::Junit => list(
            paths,
            judging,
            &mut junit::Junit::new(judging.fail_on.clone()),
            out,
        ),
        Format::Terminal | Format::Markdown | Format::Html | Format::Svg => {
            let tally = tally(paths, judging, |_| Ok(()))?;
            out.write_all(render(&tally, format).as_bytes())?;
            Ok(tally)
        }
    }
}

/// Writes nothing until all is judged, so that a broken timeline leaves no half of a report.
fn list(
    paths: &[PathBuf],
    judging: &Judging,
    listing: &mut dyn Listing,
    out: &mut dyn Write,
) -> Result<Tally, Error> {
    let mut spool = io::BufWriter::new(tempfile::spooled_tempfile(LARGEST_IN_MEMORY));
    let tally = tally(paths, judging, |judged| listing.add(judged, &mut spool))?;
    listing.finish(&tally, &mut spool)?;
    let mut spool = spool.into_inner().map_err(io::IntoInnerError::into_error)?;
    spool.rewind()?;
    io::copy(&mut spool, out)?;
    Ok(tally)
}

/// A format that needs only the sums and the sessions kept with them.
pub(crate) fn render(tally: &Tally, format: Format) -> String {
    match format {
        Format::Html => html::page(tally),
        Format::Svg => lanes::standalone(tally),
        Format::Markdown => markdown::render(&summary::blocks(tally, summary::FULL)),
        _ => terminal::render(&summary::blocks(tally, summary::BRIEF)),
    }
}
