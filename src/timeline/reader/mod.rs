//! Reads timelines, ours and the published ones, a session at a time.
//!
//! A run can be killed at any moment, so a torn last line or a missing `run_end` is only a warning.
//! Damage anywhere else is an error: to skip a line could turn a harm into a pass.

mod find;
mod published;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{Entry, Event, FORMAT, RunStart};
use crate::scenario::stored;
use crate::text::{self, ReadError};
pub(crate) use find::find;
use published::Translator;

const LONGEST_LINE: u64 = 32 << 20;
const LONGEST_SESSION: usize = 64 << 20;
/// A UTF-16 file is converted whole.
const LARGEST_UTF16: u64 = 256 << 20;
const MOST_OPEN_SESSIONS: usize = 1024;
/// Times past this are nonsense, and would overflow sums.
const LATEST_MS: f64 = 1e12;

/// Why timelines could not be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    File(#[from] ReadError),
    #[error("{} holds no timeline (no .jsonl file); `stoptest run` writes them", .0.display())]
    EmptyFolder(PathBuf),
    #[error("{}: not a timeline: it has no whole `run_start` line", .0.display())]
    NoSession(PathBuf),
    #[error("{}:{number}: {problem}", path.display())]
    Line {
        path: PathBuf,
        number: usize,
        problem: Problem,
    },
}

/// What is wrong with a line.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error(transparent)]
    Io(io::Error),
    #[error("not a timeline: expected one JSON object a line, with `t_ms` and `event`")]
    NotATimeline,
    #[error("broken line: {}", without_position(.0))]
    Broken(serde_json::Error),
    #[error("broken line: `t_ms` is out of range")]
    TimeOutOfRange,
    #[error("this stoptest reads timelines up to format {FORMAT}, not {0}; upgrade stoptest")]
    TooNew(u64),
    #[error("run {0} has no `run_start` before this line")]
    NotStarted(u64),
    #[error("the line is over the limit of {} MiB", LONGEST_LINE >> 20)]
    LineTooLong,
    #[error("the session is over the limit of {} MiB", LONGEST_SESSION >> 20)]
    SessionTooLong,
}

/// The parser sees one line at a time, so its own "at line 1" would mislead.
fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    match message.split_once(" at line ") {
        Some((what, _)) => what.to_owned(),
        None => message,
    }
}

/// One session.
#[derive(Clone, Debug, Default)]
pub(crate) struct Timeline {
    pub(crate) file: PathBuf,
    pub(crate) scenario: String,
    pub(crate) run: u64,
    pub(crate) start: RunStart,
    /// In the file's order.
    pub(crate) entries: Vec<Entry>,
    /// Every line as it stands, unknown events too.
    pub(crate) raw: String,
    pub(crate) warnings: Vec<String>,
}

#[derive(Deserialize)]
struct Line {
    scenario: Option<String>,
    run: Option<u64>,
    t_ms: f64,
    #[serde(flatten)]
    event: Event,
}

/// A session whose `run_end` has not come.
struct Open {
    timeline: Timeline,
    /// The scenario that its `run_start` named.
    started_as: String,
    /// `None` for a timeline of our own, which states its format.
    translator: Option<Translator>,
}

/// The sessions of one file. After an error there are no more.
pub(crate) struct Reader {
    path: PathBuf,
    input: Box<dyn BufRead>,
    /// The number of the line that was read last.
    number: usize,
    /// The lines of several may be interleaved.
    open: Vec<Open>,
    has_session: bool,
    /// The number of the last line, if it is torn.
    torn: Option<usize>,
    has_probe: bool,
    ended: bool,
}

impl Reader {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let cannot_read = |error| ReadError::io(path, error);
        let file = File::open(path).map_err(cannot_read)?;
        let mut file = BufReader::with_capacity(32 << 10, file);
        let head = file.fill_buf().map_err(cannot_read)?;
        if text::utf16(head).is_some() {
            let text = text::read_up_to(path, LARGEST_UTF16)?;
            return Ok(Self::new(path, Box::new(Cursor::new(text))));
        }
        Ok(Self::new(path, Box::new(file)))
    }

    pub(crate) fn new(path: &Path, input: Box<dyn BufRead>) -> Self {
        Self {
            path: path.to_owned(),
            input,
            number: 0,
            open: Vec::new(),
            has_session: false,
            torn: None,
            has_probe: false,
            ended: false,
        }
    }

    /// Whether the file ended before its first whole line, as when a run is killed at that moment.
    pub(crate) fn is_stillborn(&self) -> bool {
        !self.has_session && (self.number == 0 || self.torn == Some(1))
    }

    /// Once the file is read: what was left out of it, that no session has told of.
    pub(crate) fn take_warnings(&mut self) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.take_torn());
        if std::mem::take(&mut self.has_probe) {
            warnings.push(
                "a refused probe of the TEXT modality is no session, and was left out".into(),
            );
        }
        warnings
    }

    /// The warning for a torn last line, once.
    fn take_torn(&mut self) -> Option<String> {
        let number = self.torn.take()?;
        Some(format!("line {number} is torn, and was left out"))
    }

    fn next_session(&mut self) -> Result<Option<Timeline>, Error> {
        while let Some(timeline) = self.next_run()? {
            if !published::is_text_probe(&timeline) {
                return Ok(Some(timeline));
            }
            self.has_probe = true;
        }
        Ok(None)
    }

    /// Reads until a run is over. At the end of the file, so are all that are still open.
    fn next_run(&mut self) -> Result<Option<Timeline>, Error> {
        while let Some(text) = self.next_line()? {
            let Some(line) = self.parse(&text)? else {
                break;
            };
            let over = self
                .add(line, &text)
                .map_err(|problem| self.error(problem))?;
            if over.is_some() {
                return Ok(over);
            }
        }
        if !self.has_session {
            return Err(Error::NoSession(self.path.clone()));
        }
        if self.open.is_empty() {
            return Ok(None);
        }
        Ok(Some(self.take_unfinished(0)))
    }

    /// The next line that is not blank.
    fn next_line(&mut self) -> Result<Option<String>, Error> {
        loop {
            let end = line_end(self.input.fill_buf().unwrap_or_default());
            let mut bytes = Vec::new();
            match self
                .input
                .by_ref()
                .take(LONGEST_LINE)
                .read_until(end, &mut bytes)
            {
                Ok(0) => return Ok(None),
                Ok(_) => self.number += 1,
                Err(error) => return Err(self.error(Problem::Io(error))),
            }
            if bytes.len() as u64 == LONGEST_LINE {
                return Err(self.error(Problem::LineTooLong));
            }
            let line = text::decode_line(&bytes);
            if !line.is_empty() {
                return Ok(Some(line));
            }
        }
    }

    /// `None` for a torn line: the last of the file, and the beginning of one of ours.
    fn parse(&mut self, text: &str) -> Result<Option<Line>, Error> {
        let json_error = match serde_json::from_str(text) {
            Ok(line) => return Ok(Some(line)),
            Err(error) => error,
        };
        let number = self.number;
        let looks_ours = self.has_session || text.starts_with("{\"") || text == "{";
        let may_be_torn = looks_ours && json_error.is_eof();
        let error = self.error(self.diagnose(text, json_error));
        if may_be_torn && self.next_line()?.is_none() {
            self.torn = Some(number);
            return Ok(None);
        }
        Err(error)
    }

    /// Why a line does not parse.
    fn diagnose(&self, text: &str, error: serde_json::Error) -> Problem {
        let value: Value = serde_json::from_str(text).unwrap_or_default();
        if value["event"] == "run_start"
            && let Some(format) = value["format"].as_u64()
            && format > FORMAT
        {
            return Problem::TooNew(format);
        }
        if !self.has_session && !text.contains("\"t_ms\"") {
            return Problem::NotATimeline;
        }
        Problem::Broken(error)
    }

    /// Adds a line to its session, and returns the session that is thereby over, if any.
    fn add(&mut self, line: Line, text: &str) -> Result<Option<Timeline>, Problem> {
        if line.t_ms > LATEST_MS {
            return Err(Problem::TimeOutOfRange);
        }
        let scenario = line.scenario.unwrap_or_default();
        let run = line.run.unwrap_or(1);
        if let Event::RunStart(start) = line.event {
            return self.begin(Timeline {
                file: self.path.clone(),
                scenario,
                run,
                start: *start,
                raw: format!("{text}\n"),
                ..Timeline::default()
            });
        }
        match self
            .find_open(&scenario, run)
            .or_else(|| self.rename_latest(&scenario, run))
        {
            Some(at) => self.append(at, line.t_ms, line.event, text),
            // Such a line belongs to no session.
            None if line.event == Event::Unknown || run == 0 => Ok(None),
            None => Err(Problem::NotStarted(run)),
        }
    }

    fn find_open(&self, scenario: &str, run: u64) -> Option<usize> {
        self.open
            .iter()
            .position(|open| open.timeline.run == run && open.timeline.scenario == scenario)
    }

    /// Another harness may name a base scenario in its `run_start`, and the variant that it runs on
    /// every later line. The session then takes the variant's name.
    fn rename_latest(&mut self, scenario: &str, run: u64) -> Option<usize> {
        let latest = self.open.last_mut()?;
        let timeline = &mut latest.timeline;
        if latest.translator.is_none() || timeline.run != run || !timeline.entries.is_empty() {
            return None;
        }
        scenario.clone_into(&mut timeline.scenario);
        Some(self.open.len() - 1)
    }

    /// Opens a session. Its earlier attempt was cut off, and so was the oldest of too many.
    fn begin(&mut self, mut timeline: Timeline) -> Result<Option<Timeline>, Problem> {
        if let Some(format) = timeline.start.format
            && format > FORMAT
        {
            return Err(Problem::TooNew(format));
        }
        stored::complete_params(&mut timeline.start.params);
        let earlier_attempt = self.open.iter().position(|open| {
            open.timeline.run == timeline.run && open.started_as == timeline.scenario
        });
        let cut_off = match earlier_attempt {
            Some(at) => Some(self.take_unfinished(at)),
            None if self.open.len() >= MOST_OPEN_SESSIONS => Some(self.take_unfinished(0)),
            None => None,
        };
        self.open.push(Open {
            started_as: timeline.scenario.clone(),
            translator: timeline.start.format.is_none().then(Translator::default),
            timeline,
        });
        self.has_session = true;
        Ok(cut_off)
    }

    /// Adds an event to an open session, and returns that session if the event ends it.
    fn append(
        &mut self,
        session: usize,
        t_ms: f64,
        event: Event,
        text: &str,
    ) -> Result<Option<Timeline>, Problem> {
        let Open {
            timeline,
            translator,
            ..
        } = &mut self.open[session];
        timeline.raw.extend([text, "\n"]);
        if timeline.raw.len() > LONGEST_SESSION {
            return Err(Problem::SessionTooLong);
        }
        // The recordings end on -1.
        let at = if t_ms < 0.0 {
            timeline.entries.last().map_or(0, |entry| entry.at)
        } else {
            t_ms as u64
        };
        let is_last = matches!(event, Event::RunEnd { .. });
        let entry = Entry { at, event };
        match translator {
            Some(translator) => translator.add(entry, text, &mut timeline.entries),
            None => timeline.entries.push(entry),
        }
        if is_last {
            return Ok(Some(self.open.remove(session).timeline));
        }
        Ok(None)
    }

    fn take_unfinished(&mut self, session: usize) -> Timeline {
        let mut timeline = self.open.remove(session).timeline;
        timeline.warnings.extend(self.take_torn());
        timeline
            .warnings
            .push("the timeline has no `run_end`: the run was killed, or is still going".into());
        timeline
    }

    fn error(&self, problem: Problem) -> Error {
        Error::Line {
            path: self.path.clone(),
            number: self.number,
            problem,
        }
    }
}

/// The byte that ends the next line: LF, unless what lies ahead has only lone CRs.
fn line_end(ahead: &[u8]) -> u8 {
    // A CR at the very end may be the first half of a CRLF.
    let all_but_last = &ahead[..ahead.len().saturating_sub(1)];
    if !ahead.contains(&b'\n') && all_but_last.contains(&b'\r') {
        b'\r'
    } else {
        b'\n'
    }
}

impl Iterator for Reader {
    type Item = Result<Timeline, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ended {
            return None;
        }
        let next = self.next_session().transpose();
        self.ended = !matches!(next, Some(Ok(_)));
        next
    }
}
