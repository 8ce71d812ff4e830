//! Whole sessions on the virtual clock, against the emulator, with no file and no socket.

mod cascade;
mod dialogues;
mod evidence;
mod experiments;
mod faults;
mod guarded;
mod microphone;
pub(crate) mod openai;
mod phone;
mod questions;
mod readers;
mod recordings;
mod recovery;
mod scripts;
mod situations;
mod transcript;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use crate::check::Verdict;
use crate::check::facts::Facts;
use crate::check::{self, Judged};
use crate::clock::ClockKind;
use crate::conversation::failure::Failure;
use crate::emulator::Emulator;
use crate::emulator::PhraseBook;
use crate::emulator::profile::{BUILT_IN, Profiles};
use crate::net::link::{self, Socket};
use crate::provider::connect::Dialer;
use crate::scenario::setting::{Change, Setting};
use crate::scenario::source::{Mistake, Source};
use crate::scenario::{self, Scenario};
use crate::session::{self, Spec};
use crate::timeline::reader::{Reader, Timeline};
use crate::timeline::start::Target;
use crate::timeline::writer::{Disk, Writer};
use crate::timeline::{Entry, Event, RunStart};
use futures_util::SinkExt;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;

pub(crate) const PROFILES: [&str; 2] = ["gemini-3.8-live", "documented"];

/// A built-in scenario and settings: `"C input=speech guard=on"`.
pub(crate) fn scenario(words: &str) -> Scenario {
    static ALL: LazyLock<Vec<Scenario>> = LazyLock::new(|| scenario::built_in().collect());
    let (name, settings) = words.split_once(' ').unwrap_or((words, ""));
    with(
        ALL.iter().find(|scenario| scenario.name == name).unwrap(),
        settings,
    )
}

pub(crate) fn parse(text: &str) -> Result<Scenario, Mistake> {
    scenario::read(&Source::new("mine.toml", text), None, &mut Vec::new())
}

/// The rows of a table that has one to a line, and a bar between its columns.
pub(crate) fn rows<const N: usize>(table: &str) -> impl Iterator<Item = [&str; N]> {
    let cells = |line| Vec::from_iter(str::split(line, '|').map(str::trim));
    table
        .trim()
        .lines()
        .map(move |line| cells(line).try_into().unwrap())
}

/// A file of the published recordings and traffic, which are not part of this repository.
pub(crate) fn reference(path: &str) -> PathBuf {
    let root = std::env::var("STOPTEST_REFERENCE").expect("STOPTEST_REFERENCE is not set");
    Path::new(&root).join(path)
}

pub(crate) fn reference_files(folder: &str) -> Vec<PathBuf> {
    crate::timeline::reader::find(&[reference(folder)]).unwrap()
}

pub(crate) fn with(scenario: &Scenario, settings: &str) -> Scenario {
    let mut changes = Vec::new();
    for word in settings.split_whitespace() {
        let (name, value) = word.split_once('=').unwrap();
        let setting = Setting::named(name).unwrap();
        changes.push(Change::parse(setting, value, &mut Vec::new()).unwrap());
    }
    scenario.with(&changes)
}

pub(crate) fn rig() -> crate::runner::rig::Rig {
    crate::runner::rig::Rig::emulated(Profiles::load(None).unwrap())
}

pub(crate) fn emulator(scenario: &Scenario) -> Dialer {
    emulator_as(PROFILES[0], scenario, 1)
}

fn emulator_as(profile: &str, scenario: &Scenario, seed: u64) -> Dialer {
    static LOADED: LazyLock<[Arc<Profiles>; BUILT_IN.len()]> =
        LazyLock::new(|| BUILT_IN.map(|(name, _)| Profiles::load(Some(name)).unwrap().into()));
    let at = BUILT_IN.iter().position(|(name, _)| *name == profile);
    let from_a_file = || Profiles::load(Some(profile)).unwrap().into();
    let profile = at.map_or_else(from_a_file, |at| LOADED[at].clone());
    let mut book = PhraseBook::default();
    book.learn(scenario);
    let warn = |warning| panic!("the emulator {warning}");
    let standing = scenario.faults.lower();
    Emulator::new(profile, standing, book, seed, ClockKind::Virtual, warn).dialer()
}

/// A server of a test's own, which `serve` plays on each connection.
fn server<F>(serve: impl Fn(Socket) -> F + Clone + Send + Sync + 'static) -> Dialer
where
    F: Future<Output = Option<()>> + Send + 'static,
{
    Dialer::new(move |_| {
        let serve = serve.clone();
        Box::pin(async move {
            let (ours, client) = link::pipe().await;
            tokio::spawn(serve(client));
            Ok(ours)
        })
    })
}

async fn send(
    to: &mut (impl futures_util::Sink<Message> + Unpin),
    json: impl ToString,
) -> Option<()> {
    to.send(Message::binary(json.to_string())).await.ok()
}

async fn close(to: &mut Socket, code: u16, reason: &str) -> Option<()> {
    let (code, reason) = (code.into(), reason.into());
    to.close(Some(CloseFrame { code, reason })).await.ok()
}

/// A file in memory, on a disk with so much room.
#[derive(Clone)]
struct Memory {
    bytes: Arc<Mutex<Vec<u8>>>,
    room: usize,
}

impl Write for Memory {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let mut file = self.bytes.lock().unwrap();
        let fits = bytes.len().min(self.room - file.len());
        file.extend(&bytes[..fits]);
        if fits == 0 {
            Err(std::io::ErrorKind::StorageFull.into())
        } else {
            Ok(fits)
        }
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// The sessions of a timeline, or the message that a user would see.
pub(crate) fn read(text: impl Into<Vec<u8>>) -> Result<Vec<Timeline>, String> {
    let input = Box::new(std::io::Cursor::new(text.into()));
    let sessions: Result<_, _> = Reader::new(Path::new("test.jsonl"), input).collect();
    sessions.map_err(|error| error.to_string())
}

pub(crate) fn judged(timeline: Timeline) -> Judged {
    check::judge(timeline, check::Tolerances::default())
}

pub(crate) fn judge(text: &str) -> Verdict {
    judged(read(text).unwrap().remove(0)).verdict
}

/// The kinds found, by name, in the order of the summary.
pub(crate) fn findings(verdict: &Verdict) -> String {
    Vec::from_iter(verdict.findings.iter().map(|it| it.kind.name())).join(" ")
}

pub(crate) struct Played {
    entries: Vec<Entry>,
    pub(crate) verdict: Verdict,
    facts: Facts,
    raw: String,
    failure: Option<Failure>,
}

fn play_with(scenario: &Scenario, dialer: Dialer, seed: u64, disk_room: usize) -> Played {
    let file = Memory {
        bytes: Arc::default(),
        room: disk_room,
    };
    let sink = Box::new(file.clone());
    let writer = Writer::new(Disk::Inline, "test.jsonl".into(), sink, &scenario.name, 1);
    let start = RunStart {
        target: Some(Target::Emulator),
        seed: Some(seed),
        ..RunStart::of(scenario)
    };
    let (_sender, interrupt) = tokio::sync::watch::channel(false);
    let spec = Spec {
        scenario,
        start,
        extent: session::Extent::Whole,
        clock: ClockKind::Virtual,
        dialer,
        emulator: None,
        agent: None,
        number: None,
        second_caller: None,
        writer,
        save_audio: false,
        crowded: false,
        watcher: None,
        interrupt,
    };
    let failure = on_virtual_clock(session::run(spec)).err();
    let timeline = read(file.bytes.lock().unwrap().clone()).unwrap().remove(0);
    let (entries, judged) = (timeline.entries.clone(), judged(timeline));
    Played {
        entries,
        verdict: judged.verdict,
        facts: judged.facts,
        raw: judged.raw,
        failure,
    }
}

fn on_virtual_clock<T>(work: impl Future<Output = T>) -> T {
    ClockKind::Virtual.runtime().unwrap().block_on(work)
}

fn play_on(scenario: &Scenario, dialer: Dialer) -> Played {
    play_with(scenario, dialer, 1, usize::MAX)
}

fn play_as(profile: &str, scenario: &Scenario, seed: u64) -> Played {
    let dialer = emulator_as(profile, scenario, seed);
    play_with(scenario, dialer, seed, usize::MAX)
}

/// On the emulator, with its provider's default profile.
fn play_own(scenario: &Scenario, seed: u64) -> Played {
    play_as(scenario.provider.default_model(), scenario, seed)
}

fn play(words: &str, seed: u64) -> Played {
    play_own(&scenario(words), seed)
}

impl Played {
    fn findings(&self) -> String {
        findings(&self.verdict)
    }

    /// The status, and then the findings.
    fn outcome(&self) -> String {
        let outcome = format!("{} {}", self.verdict.status, self.findings());
        outcome.trim_end().to_owned()
    }

    /// The lines of the timeline that have this event.
    fn events(&self, name: &str) -> Vec<serde_json::Value> {
        let field = format!(r#""event":"{name}""#);
        let lines = self.raw.lines().filter(|line| line.contains(&field));
        lines.flat_map(serde_json::from_str).collect()
    }

    fn times(&self, event: &str) -> Vec<u64> {
        let lines = self.events(event).into_iter();
        lines.filter_map(|line| line["t_ms"].as_u64()).collect()
    }

    fn meets_its_expectations(&self) -> bool {
        self.verdict.is_conclusive() && self.verdict.failed_expectations == Some(Vec::new())
    }

    /// For each, whether it resumed the session.
    fn reconnections(&self) -> Vec<bool> {
        let lines = self.events("reconnected").into_iter();
        lines.map(|line| line["resumed"] == true).collect()
    }

    fn said(&self) -> Vec<&str> {
        Vec::from_iter(self.verdict.sentences.iter().map(|it| it.text.as_str()))
    }

    fn claims(&self) -> Vec<crate::language::claim::Says> {
        self.verdict.claims.iter().map(|claim| claim.says).collect()
    }
}

/// The order of a session's main events, with runs of one kind and the detail left out.
pub(crate) fn outline(entries: &[Entry]) -> String {
    let kinds = entries.iter().filter_map(|entry| {
        Some(match &entry.event {
            Event::SetupComplete => "setup",
            Event::UserTextSent(_) | Event::UserAudioStart(_) => "user",
            Event::VoiceActivity { .. } if is_an_onset(&entry.event) => "start",
            Event::VoiceActivity { .. } => "end",
            Event::InputTranscript { .. } => "heard",
            Event::ToolCallReceived { .. } => "call",
            Event::ToolCallCancellation { .. } => "cancellation",
            Event::ServiceCommitted(_) => "commit",
            Event::ToolResponseSent { .. } => "response",
            Event::AudioStart => "audio",
            Event::Interrupted => "interrupted",
            Event::GenerationComplete => "generated",
            Event::TurnComplete { .. } => "complete",
            _ => return None,
        })
    });
    kinds.collect::<Vec<_>>().join(" ")
}

fn is_an_onset(event: &Event) -> bool {
    matches!(event, Event::VoiceActivity { voice_activity_type: it, .. } if it.ends_with("START"))
}
