//! Reads timelines, ours and the published ones, a session at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{Entry, Event, FORMAT, RunStart};
use crate::text;

const LONGEST_LINE: u64 = 32 << 20;
const LONGEST_SESSION: usize = 64 << 20;
/// A UTF-16 file is converted whole.
const LARGEST_UTF16: u64 = 256 << 20;
const DEEPEST_FOLDER: usize = 16;
/// Times past this are nonsense, and would overflow sums.
const LATEST_MS: f64 = 1e12;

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

/// The `.jsonl` files at or under `paths`, each once, in an order that counts numbers as numbers.
pub(crate) fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>, String> {
    fn walk(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) -> std::io::Result<()> {
        for entry in std::fs::read_dir(folder)? {
            let (entry, first) = (entry?, |name: &std::ffi::OsStr| {
                name.as_encoded_bytes().first().copied()
            });
            let path = entry.path();
            // Hidden files include the `._name` that macOS leaves in archives.
            if first(&entry.file_name()) == Some(b'.') {
            } else if path
                .extension()
                .is_some_and(|ending| ending.eq_ignore_ascii_case("jsonl"))
            {
                found.push(path);
            } else if depth < DEEPEST_FOLDER && entry.file_type()?.is_dir() {
                walk(&path, depth + 1, found)?;
            }
        }
        Ok(())
    }
    let mut all = Vec::new();
    for path in paths {
        let cannot = |error| format!("cannot read {}: {error}", path.display());
        let mut found = Vec::new();
        match std::fs::metadata(path).map_err(cannot)?.is_dir() {
            true => walk(path, 0, &mut found).map_err(cannot)?,
            false => found.push(path.clone()),
        }
        if found.is_empty() {
            return Err(format!(
                "{} holds no timeline (no .jsonl file); `stoptest run` writes them",
                path.display()
            ));
        }
        found.sort_by(|a, b| natural(a).cmp(natural(b)));
        all.append(&mut found);
    }
    if paths.len() > 1 {
        let mut seen = std::collections::HashSet::new();
        all.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    }
    Ok(all)
}

fn natural(path: &Path) -> impl Iterator<Item = (usize, &[u8])> {
    let runs = path
        .as_os_str()
        .as_encoded_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| (run.len(), run))
}

/// The sessions of one file. After an error there are no more.
pub(crate) struct Reader {
    path: PathBuf,
    input: Box<dyn BufRead>,
    number: usize,
    /// Sessions whose `run_end` has not come. Those of several may be interleaved.
    open: Vec<Timeline>,
    sessions: usize,
    /// The last line, if it is torn.
    torn: Option<usize>,
    ended: bool,
}

impl Reader {
    pub(crate) fn open(path: &Path) -> Result<Self, String> {
        let cannot = |error| format!("cannot read {}: {error}", path.display());
        let mut file = BufReader::with_capacity(32 << 10, File::open(path).map_err(cannot)?);
        if text::utf16(file.fill_buf().map_err(cannot)?).is_none() {
            return Ok(Self::new(path, Box::new(file)));
        }
        let text = text::decode(&text::read_bytes(path, LARGEST_UTF16)?)
            .map_err(|why| format!("{}: {why}", path.display()))?;
        Ok(Self::new(path, Box::new(Cursor::new(text))))
    }

    pub(crate) fn new(path: &Path, input: Box<dyn BufRead>) -> Self {
        Self {
            path: path.to_owned(),
            input,
            number: 0,
            open: Vec::new(),
            sessions: 0,
            torn: None,
            ended: false,
        }
    }

    /// Whether the file ended before its first whole line, as when a run is killed at that moment.
    pub(crate) fn is_stillborn(&self) -> bool {
        self.sessions == 0 && (self.number == 0 || self.torn == Some(1))
    }

    fn fault(&self, why: impl std::fmt::Display) -> String {
        format!("{}:{}: {why}", self.path.display(), self.number)
    }

    /// The next line that is not blank. A lone CR ends a line too.
    fn line(&mut self) -> Result<Option<String>, String> {
        loop {
            let head = self.input.fill_buf().unwrap_or_default();
            let cr_only =
                head.len() > 1 && !head.contains(&b'\n') && head[..head.len() - 1].contains(&b'\r');
            let mut bytes = Vec::new();
            let read = (&mut self.input)
                .take(LONGEST_LINE)
                .read_until(if cr_only { b'\r' } else { b'\n' }, &mut bytes);
            if read.map_err(|error| self.fault(error))? == 0 {
                return Ok(None);
            }
            self.number += 1;
            if bytes.len() as u64 == LONGEST_LINE {
                return Err(self.fault(format!(
                    "the line is over the limit of {} MiB",
                    LONGEST_LINE >> 20
                )));
            }
            let line = String::from_utf8(bytes).unwrap_or_else(|not_utf8| {
                encoding_rs::WINDOWS_1252
                    .decode_without_bom_handling(not_utf8.as_bytes())
                    .0
                    .into_owned()
            });
            let line =
                line.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\u{1a}\0".contains(c));
            if !line.is_empty() {
                return Ok(Some(line.to_owned()));
            }
        }
    }

    fn broken(&self, text: &str, error: &serde_json::Error) -> String {
        let value = serde_json::from_str::<Value>(text).unwrap_or_default();
        match value["format"].as_u64() {
            Some(format) if format > FORMAT && value["event"] == "run_start" => {
                self.too_new(format)
            }
            _ if self.sessions == 0 && !text.contains("\"t_ms\"") => self
                .fault("not a timeline: expected one JSON object a line, with `t_ms` and `event`"),
            _ => self.fault(format!(
                "broken line: {}",
                error
                    .to_string()
                    .split(" at line ")
                    .next()
                    .unwrap_or_default()
            )),
        }
    }

    fn too_new(&self, format: u64) -> String {
        self.fault(format!(
            "this stoptest reads timelines up to format {FORMAT}, not {format}; upgrade stoptest"
        ))
    }

    /// Reads until a session is whole.
    fn advance(&mut self) -> Result<Option<Timeline>, String> {
        while let Some(text) = self.line()? {
            let Line {
                scenario,
                run,
                t_ms,
                event,
            } = match serde_json::from_str(&text) {
                Ok(line) => line,
                Err(error) => {
                    let (fault, number) = (self.broken(&text, &error), self.number);
                    let ours = self.sessions > 0 || text.starts_with("{\"") || text == "{";
                    if !(error.is_eof() && ours && self.line()?.is_none()) {
                        return Err(fault);
                    }
                    self.torn = Some(number);
                    break;
                }
            };
            if t_ms > LATEST_MS {
                return Err(self.fault("broken line: `t_ms` is out of range"));
            }
            let (scenario, run) = (scenario.unwrap_or_default(), run.unwrap_or(1));
            let known = self
                .open
                .iter()
                .position(|open| open.run == run && open.scenario == scenario);
            if let Event::RunStart(start) = event {
                if let Some(format) = start.format.filter(|format| *format > FORMAT) {
                    return Err(self.too_new(format));
                }
                // A run that starts again, or one of too many left open, was cut off.
                let cut_off = known
                    .or((self.open.len() >= 1024).then_some(0))
                    .map(|at| self.open.remove(at));
                self.open.push(Timeline {
                    file: self.path.clone(),
                    scenario,
                    run,
                    start: *start,
                    raw: text + "\n",
                    ..Timeline::default()
                });
                self.sessions += 1;
                match cut_off {
                    Some(timeline) => return Ok(Some(self.unfinished(timeline))),
                    None => continue,
                }
            }
            let Some(at) = known else {
                if event == Event::Unknown || run == 0 {
                    continue;
                }
                return Err(self.fault(format!("run {run} has no `run_start` before this line")));
            };
            let timeline = &mut self.open[at];
            timeline.raw.extend([&text, "\n"]);
            let last = matches!(event, Event::RunEnd { .. });
            // The recordings end on -1.
            let at_ms = if t_ms < 0.0 {
                timeline.entries.last().map_or(0, |entry| entry.at)
            } else {
                t_ms as u64
            };
            timeline.entries.push(Entry { at: at_ms, event });
            if timeline.raw.len() > LONGEST_SESSION {
                return Err(self.fault(format!(
                    "the session is over the limit of {} MiB",
                    LONGEST_SESSION >> 20
                )));
            }
            if last {
                return Ok(Some(self.open.remove(at)));
            }
        }
        if self.sessions == 0 {
            return Err(format!(
                "{}: not a timeline: it has no whole `run_start` line",
                self.path.display()
            ));
        }
        let next = (!self.open.is_empty()).then(|| self.open.remove(0));
        Ok(next.map(|timeline| self.unfinished(timeline)))
    }

    fn unfinished(&mut self, mut timeline: Timeline) -> Timeline {
        timeline.warnings.extend(self.take_torn());
        timeline
            .warnings
            .push("the timeline has no `run_end`: the run was killed, or is still going".into());
        timeline
    }

    /// The warning for a torn last line, once.
    pub(crate) fn take_torn(&mut self) -> Option<String> {
        self.torn
            .take()
            .map(|number| format!("line {number} is torn, and was left out"))
    }
}

impl Iterator for Reader {
    type Item = Result<Timeline, String>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = if self.ended {
            None
        } else {
            self.advance().transpose()
        };
        self.ended = !matches!(next, Some(Ok(_)));
        next
    }
}
