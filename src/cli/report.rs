//! `stoptest report` and `stoptest compare`: saved timelines, judged again.

use std::io::IsTerminal;
use std::path::Path;

use super::output::{self, Stdout};
use super::{Error, Exit, args};
use crate::report::tally::Tally;
use crate::report::{self, Format, Judging};

pub(super) fn report(args: &args::Report) -> Result<Exit, Error> {
    let mut out = Stdout::new(args.format);
    let tally = report::write(&args.paths, &args.gate.judging(), args.format, &mut out)?;
    // A summary on the screen has shown them already.
    let on_screen = args.format == Format::Terminal && std::io::stdout().is_terminal();
    if !on_screen {
        print_warnings(&tally);
    }
    Ok(tally.outcome().into())
}

fn print_warnings(tally: &Tally) {
    for warning in tally.warnings.iter() {
        match &warning.first {
            Some(session) => output::warning(format!("{session}: {}", warning.text)),
            None => output::warning(&warning.text),
        }
    }
}

pub(super) fn compare(args: &args::Compare) -> Result<Exit, Error> {
    let judging = Judging {
        fail_on: Vec::new(),
        tolerances: args.tolerances.get(),
    };
    let old = judge(&args.old, &judging)?;
    let new = judge(&args.new, &judging)?;
    output::print(&report::compare::render(&old, &new, args.format))?;
    Ok(Exit::Done)
}

/// Judges every session at or under `path`.
pub(super) fn judge(path: &Path, judging: &Judging) -> Result<Tally, report::Error> {
    report::tally(&[path.to_owned()], judging, |_| Ok(()))
}
