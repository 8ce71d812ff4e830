//! The forms in which audio travels, in either direction.

use serde_json::Value;

use crate::audio::g711::{self, Law};
use crate::audio::resample::Stream;
use crate::conversation::{Pcm, pcm};

/// The only rate of PCM that the API takes.
pub(super) const RATE: u32 = 24_000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Format {
    #[default]
    Pcm,
    G711(Law),
}

impl Format {
    /// That of a session's `input` or `output`.
    pub(super) fn of(session: &Value, direction: &str) -> Self {
        match session["audio"][direction]["format"]["type"].as_str() {
            Some("audio/pcmu") => Self::G711(Law::Mu),
            Some("audio/pcma") => Self::G711(Law::A),
            _ => Self::Pcm,
        }
    }

    pub(super) fn read(self, base64: &str) -> Option<Pcm> {
        Some(match self {
            Self::Pcm => Pcm {
                base64: base64.to_owned(),
                rate: RATE,
            },
            Self::G711(law) => Pcm::new(&law.decode(&pcm::decode(base64)?), g711::RATE),
        })
    }
}

/// Turns a stream of audio into one format.
pub(super) struct Writer {
    format: Format,
    resampler: Stream,
}

impl Default for Writer {
    fn default() -> Self {
        Self::new(Format::Pcm)
    }
}

impl Writer {
    pub(super) fn new(format: Format) -> Self {
        let rate = match format {
            Format::Pcm => RATE,
            Format::G711(_) => g711::RATE,
        };
        let resampler = Stream::to(rate);
        Self { format, resampler }
    }

    /// Returns base64.
    pub(super) fn write(&mut self, audio: &Pcm) -> String {
        if self.format == Format::Pcm && audio.rate == RATE {
            return audio.base64.clone();
        }
        let samples = audio.samples().unwrap_or_default();
        let samples = self.resampler.convert(samples, audio.rate);
        match self.format {
            Format::Pcm => Pcm::new(&samples, RATE).base64,
            Format::G711(law) => pcm::encode(&law.encode(&samples)),
        }
    }
}
