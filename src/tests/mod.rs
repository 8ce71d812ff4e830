//! Whole sessions on the virtual clock, against the emulator, with no file and no socket.

mod dialogues;
mod evidence;
mod experiments;
mod faults;
mod guarded;
mod microphone;
pub(crate) mod openai;
mod phone;
mod readers;
mod recordings;
mod recovery;
mod scripts;
mod situations;
mod transcript;

use std::io::Write;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use crate::check::{self, Judged};
use crate::clock::ClockKind;
use crate::conversation::failure::Failure;
use crate::emulator::Emulator;
use crate::emulator::PhraseBook;
use crate::emulator::profile::{BUILT_IN, Profiles};
use crate::provider::connect::Dialer;
use crate::scenario::setting::{Change, Setting};
use crate::scenario::{self, Scenario};
use crate::session::{self, Spec};
use crate::timeline::reader::{Reader, Timeline};
use crate::timeline::start::Target;
use crate::timeline::writer::{Disk, Writer};
use crate::timeline::{Entry, Event, RunStart};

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

pub(crate) fn emulator(scenario: &Scenario, profile: &str, seed: u64) -> Dialer {
    static LOADED: LazyLock<[Arc<Profiles>; 4]> =
        LazyLock::new(|| BUILT_IN.map(|(name, _)| Profiles::load(Some(name)).unwrap().into()));
    let at = BUILT_IN.iter().position(|(name, _)| *name == profile);
    let profile = LOADED[at.unwrap()].clone();
    let mut book = PhraseBook::default();
    book.learn(scenario);
    Emulator::new(
        profile,
        scenario.faults.lower(),
        book,
        seed,
        ClockKind::Virtual,
        |warning| panic!("the emulator {warning}"),
    )
    .dialer()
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

pub(crate) struct Played {
    pub(crate) entries: Vec<Entry>,
    pub(crate) judged: Judged,
    pub(crate) failure: Option<Failure>,
}

pub(crate) fn play_on(scenario: &Scenario, dialer: Dialer, seed: u64, disk_room: usize) -> Played {
    let file = Memory {
        bytes: Arc::default(),
        room: disk_room,
    };
    let writer = Writer::new(
        Disk::Inline,
        "test.jsonl".into(),
        Box::new(file.clone()),
        &scenario.name,
        1,
    );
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
        calling: None,
        writer,
        save_audio: false,
        crowded: false,
        watcher: None,
        interrupt,
    };
    let failure = ClockKind::Virtual
        .runtime()
        .unwrap()
        .block_on(session::run(spec))
        .err();
    let timeline = read(file.bytes.lock().unwrap().clone()).unwrap().remove(0);
    Played {
        entries: timeline.entries.clone(),
        judged: check::judge(timeline, crate::check::Tolerances::default()),
        failure,
    }
}

pub(crate) fn play(scenario: &Scenario, profile: &str, seed: u64) -> Played {
    play_on(
        scenario,
        emulator(scenario, profile, seed),
        seed,
        usize::MAX,
    )
}

impl Played {
    /// The kinds found, by name, in the order of the summary.
    pub(crate) fn findings(&self) -> String {
        self.judged
            .verdict
            .findings
            .iter()
            .map(|finding| finding.kind.name())
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub(crate) fn times(&self, is: impl Fn(&Event) -> bool) -> Vec<u64> {
        self.entries
            .iter()
            .filter(|entry| is(&entry.event))
            .map(|entry| entry.at)
            .collect()
    }
}

/// The order of a session's main events, with runs of one kind and the detail left out.
pub(crate) fn outline(entries: &[Entry]) -> String {
    let kinds = entries.iter().filter_map(|entry| {
        Some(match &entry.event {
            Event::SetupComplete => "setup",
            Event::UserTextSent(_) | Event::UserAudioStart(_) => "user",
            Event::VoiceActivity {
                voice_activity_type,
                ..
            } => {
                if voice_activity_type.ends_with("START") {
                    "start"
                } else {
                    "end"
                }
            }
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
