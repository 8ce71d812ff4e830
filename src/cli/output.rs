//! Results go to standard output, and all else to standard error.

use std::fmt::Display;
use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

use super::Error;
use crate::report::Format;
use crate::text;

/// Standard output. A reader that has had enough, as `head` does, is no error.
pub(super) struct Stdout(AutoStream<io::StdoutLock<'static>>);

impl Stdout {
    /// Colours are stripped where they don't belong. Only the terminal format has any.
    pub(super) fn new(format: Format) -> Self {
        let choice = match format {
            Format::Terminal => ColorChoice::Auto,
            _ => ColorChoice::AlwaysAnsi,
        };
        Self(AutoStream::new(io::stdout().lock(), choice))
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.write_all(bytes).and_then(|()| self.0.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(bytes.len()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn print(text: &str) -> Result<(), Error> {
    Stdout::new(Format::Terminal)
        .write_all(text.as_bytes())
        .map_err(Error::Stdout)
}

pub(super) fn error(message: impl Display) {
    say("error: ", AnsiColor::Red.on_default().bold(), message);
}

pub(super) fn warning(message: impl Display) {
    say("warning: ", AnsiColor::Yellow.on_default().bold(), message);
}

pub(super) fn note(message: impl Display) {
    say("note: ", AnsiColor::Yellow.on_default().bold(), message);
}

pub(super) fn status(message: impl Display) {
    say("", Style::new(), message);
}

/// A line on standard error. What it quotes cannot steer the terminal.
fn say(label: &str, style: Style, message: impl Display) {
    let lines: Vec<String> = message.to_string().lines().map(text::plain).collect();
    let message = lines.join("\n");
    let _ = writeln!(anstream::stderr(), "{style}{label}{style:#}{message}");
}
