//! What a user should hear about their scenarios and settings, though the run goes ahead.

use std::path::PathBuf;
use std::time::Duration;

use super::setting::{Idle, Setting};
use crate::audio::decode::SoundFormat;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Notice {
    /// A recording was not in the microphone's format.
    Converted {
        file: PathBuf,
        from: SoundFormat,
    },
    /// A recording starts late, which shifts every offset.
    LeadingSilence {
        file: PathBuf,
        silence: Duration,
    },
    /// A step names a built-in clip that has other words than its `say`.
    ClipSaysOtherwise {
        audio: String,
        says: &'static str,
        say: String,
    },
    /// This line may be a stop that lacks its label.
    NothingWithdrawn {
        scenario: String,
        say: String,
    },
    /// A wait is so long that milliseconds were probably meant.
    LongWait {
        scenario: String,
        seconds: u64,
    },
    /// The steps of a range do not land on its end.
    RangeEndsEarly {
        setting: &'static Setting,
        last: String,
    },
    /// A setting works in only some of the run's scenarios.
    Idle(Idle),
    Skipped(super::Lack),
}
