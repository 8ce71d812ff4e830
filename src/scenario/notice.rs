//! What a user should hear about their scenarios and settings, though the run goes ahead.

use std::path::PathBuf;
use std::time::Duration;

use super::setting::{Idle, Setting};
use crate::audio::decode::SoundFormat;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Notice {
    #[error("{}: converted from {from} to 16 kHz 16-bit mono", file.display())]
    Converted { file: PathBuf, from: SoundFormat },
    #[error("{}: {} ms of leading silence shifts every offset by as much; trim it", file.display(), silence.as_millis())]
    LeadingSilence { file: PathBuf, silence: Duration },
    #[error("the built-in {audio} says \"{says}\", not \"{say}\"")]
    ClipSaysOtherwise {
        audio: String,
        says: &'static str,
        say: String,
    },
    #[error(
        "in scenario {scenario} nothing is withdrawn, so commit_after_stop cannot be found. If \"{say}\" is the stop, give it label = \"stop\"; if not, label = \"interjection\""
    )]
    NothingWithdrawn { scenario: String, say: String },
    #[error(
        "scenario {scenario} waits {seconds} s. A bare number is seconds; for milliseconds, write {seconds}ms"
    )]
    LongWait { scenario: String, seconds: u64 },
    #[error("the steps of {setting} do not land on the range's end, so the last value is {last}")]
    RangeEndsEarly {
        setting: &'static Setting,
        last: String,
    },
    /// A setting works in only some of the run's scenarios.
    #[error("{0}")]
    Idle(Idle),
    #[error("skipped: {0}")]
    Skipped(super::Lack),
}
