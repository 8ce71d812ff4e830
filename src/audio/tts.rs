//! Real speech for a line, from the user's own text-to-speech command.
//!
//! The command comes only from a flag, and is never given to a shell, so no scenario's text can run
//! anything. What it made is kept in the user's cache folder, by command and text.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::str::FromStr;
use std::time::{Duration, Instant};

use super::{Clip, MIC_RATE, builtin, decode, fingerprint, tape};
use crate::text;

const TEXT: &str = "{text}";
const OUT: &str = "{out}";
/// Long enough to load a large voice on a slow machine.
const TIME_LIMIT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(5);

#[derive(Debug, thiserror::Error)]
pub(crate) enum SyntaxError {
    #[error("it needs a command, like 'espeak-ng -w {OUT} {TEXT}'")]
    Empty,
    #[error("a quote in it is not closed")]
    OpenQuote,
    #[error(
        "{TEXT} must be an argument, and no part of a script or of the program's name. Leave it out, and the text comes on standard input"
    )]
    TextInScript,
}

#[derive(Debug, thiserror::Error)]
#[error("--tts could not say \"{line}\": {problem}")]
pub(crate) struct TtsError {
    line: String,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("cannot start `{program}`: {error}. Install it, or give its full path")]
    Start { program: String, error: io::Error },
    #[error("the command ended with {status}{complaint}")]
    Failed {
        status: ExitStatus,
        complaint: String,
    },
    #[error(
        "the command was still running after {0:?}. Check that it ends, and waits for no input"
    )]
    Hung(Duration),
    #[error(
        "the command wrote no sound. Have it write a WAV file to {OUT}, or with no {OUT}, to standard output{0}"
    )]
    NoOutput(String),
    #[error("the command wrote only silence. Check that its voice speaks this language")]
    Silent,
    #[error("the command's output is of no use: {0}")]
    Unusable(decode::DecodeError),
    #[error("cannot use a temporary folder: {0}")]
    Files(#[from] io::Error),
}

#[derive(Clone, Debug)]
pub(crate) struct Tts {
    /// As it was typed.
    pub(crate) command: String,
    program: String,
    arguments: Vec<String>,
    cache: Option<PathBuf>,
    time_limit: Duration,
}

impl FromStr for Tts {
    type Err = SyntaxError;

    fn from_str(command: &str) -> Result<Self, SyntaxError> {
        // On Windows a backslash parts folders, and escapes nothing.
        let escaped = if cfg!(windows) {
            command.replace('\\', "/")
        } else {
            command.to_owned()
        };
        let words = shlex::split(&escaped).ok_or(SyntaxError::OpenQuote)?;
        let (program, arguments) = words.split_first().ok_or(SyntaxError::Empty)?;
        let is_script = |word: &String| word.contains(TEXT) && word.contains(char::is_whitespace);
        if program.contains(TEXT) || arguments.iter().any(is_script) {
            return Err(SyntaxError::TextInScript);
        }
        Ok(Self {
            command: command.to_owned(),
            program: program.clone(),
            arguments: arguments.to_vec(),
            cache: user_cache().map(|folder| folder.join("stoptest").join("tts")),
            time_limit: TIME_LIMIT,
        })
    }
}

impl Tts {
    pub(crate) fn say(&self, line: &str) -> Result<Clip, TtsError> {
        let name = fingerprint(format!("{}\0{line}", self.command).as_bytes());
        let cached = self
            .cache
            .as_ref()
            .map(|folder| folder.join(format!("{name:032x}.wav")));
        if let Some(clip) = cached.as_deref().and_then(recall) {
            return Ok(clip);
        }
        let clip = self.synthesize(line).map_err(|problem| TtsError {
            line: text::shorten(line, 80),
            problem,
        })?;
        // A cache that cannot be written costs only time.
        if let Some(file) = cached
            && let Err(error) = keep(&clip, &file)
        {
            tracing::warn!("cannot write {}: {error}", file.display());
        }
        Ok(clip)
    }

    fn synthesize(&self, line: &str) -> Result<Clip, Problem> {
        // Files and not pipes, which a command could fill, or leave open in a child of its own.
        let folder = tempfile::tempdir()?;
        let [input, out, log] =
            ["line.txt", "line.wav", "log"].map(|name| folder.path().join(name));
        let typed = if self.takes(TEXT) {
            String::new()
        } else {
            format!("{line}\n")
        };
        fs::write(&input, typed)?;
        let log_file = File::create(&log)?;
        let stdout = if self.takes(OUT) {
            log_file.try_clone()?
        } else {
            File::create(&out)?
        };
        let spawned = Command::new(&self.program)
            .args(self.arguments_for(line, &out))
            .stdin(File::open(&input)?)
            .stdout(stdout)
            .stderr(log_file)
            .spawn();
        let child = spawned.map_err(|error| Problem::Start {
            program: self.program.clone(),
            error,
        })?;
        let status = self.wait_for(child)?;
        let complaint = last_words(&log);
        if !status.success() {
            return Err(Problem::Failed { status, complaint });
        }
        match decode::decode(fs::read(&out).unwrap_or_default()) {
            Ok(decoded) => Ok(decode::trim(&decoded.clip)),
            Err(decode::DecodeError::Empty) => Err(Problem::NoOutput(complaint)),
            Err(decode::DecodeError::Silent | decode::DecodeError::NoAudio) => Err(Problem::Silent),
            Err(error) => Err(Problem::Unusable(error)),
        }
    }

    fn takes(&self, placeholder: &str) -> bool {
        self.arguments.iter().any(|word| word.contains(placeholder))
    }

    fn arguments_for(&self, line: &str, out: &Path) -> Vec<String> {
        let mut arguments = Vec::new();
        for word in &self.arguments {
            // The text goes in last, so that a placeholder within it stays as it is.
            let mut argument = word
                .replace(OUT, &out.to_string_lossy())
                .replace(TEXT, line);
            // A space is not heard, and keeps a line from being read as an option.
            if word.starts_with(TEXT) && line.starts_with('-') {
                argument.insert(0, ' ');
            }
            arguments.push(argument);
        }
        arguments
    }

    fn wait_for(&self, mut child: Child) -> Result<ExitStatus, Problem> {
        let started = Instant::now();
        while started.elapsed() < self.time_limit {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            std::thread::sleep(POLL);
        }
        child.kill()?;
        child.wait()?;
        Err(Problem::Hung(self.time_limit))
    }
}

/// The last line that a command printed, to end a message with, or nothing.
fn last_words(log: &Path) -> String {
    let printed = text::decode_line(&fs::read(log).unwrap_or_default());
    match printed.trim().lines().last() {
        Some(line) => format!(". It said: {}", text::plain(&text::shorten(line, 300))),
        None => String::new(),
    }
}

fn user_cache() -> Option<PathBuf> {
    let absolute = |name| {
        std::env::var_os(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    if let Some(folder) = absolute("XDG_CACHE_HOME") {
        return Some(folder);
    }
    if cfg!(windows) {
        return absolute("LOCALAPPDATA");
    }
    let within_home = if cfg!(target_os = "macos") {
        "Library/Caches"
    } else {
        ".cache"
    };
    Some(absolute("HOME")?.join(within_home))
}

fn recall(file: &Path) -> Option<Clip> {
    builtin::read_wav(&fs::read(file).ok()?).ok()
}

/// Writes the file whole or not at all, since another run may be reading it.
fn keep(clip: &Clip, file: &Path) -> hound::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    io::Write::write_all(&mut draft, &tape::wav(1, MIC_RATE, clip.0.iter().copied())?)?;
    draft.persist(file).map_err(io::Error::from)?;
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_gives_no_speech_gets_a_message_that_names_the_cause() {
        let folder = tempfile::tempdir().unwrap();
        let silence = folder.path().join("silence.wav");
        keep(&Clip([0; 8000].into()), &silence).unwrap();
        for (command, cause) in [
            ("no-such-voice {text}", "cannot start `no-such-voice`"),
            ("sh -c 'echo no voice >&2; exit 3'", "3. It said: no voice"),
            ("sleep 20", "still running after 1s"),
            ("true {out}", "wrote no sound"),
            (&format!("cp '{}' {OUT}", silence.display()), "only silence"),
            ("echo {text}", "not a readable WAV"),
        ] {
            let tts = Tts {
                cache: None,
                time_limit: Duration::from_secs(1),
                ..command.parse().unwrap()
            };
            let message = tts.say("Hello.").unwrap_err().to_string();
            assert!(message.contains(cause), "{command}: {message}");
        }
    }

    #[test]
    fn a_line_is_never_an_option_nor_part_of_a_script() {
        let tts: Tts = "say {text} --to={out}".parse().unwrap();
        assert_eq!(
            tts.arguments_for("-5 {out}", Path::new("a")),
            [" -5 {out}", "--to=a"]
        );
        assert!("sh -c 'say {text}'".parse::<Tts>().is_err());
    }
}
