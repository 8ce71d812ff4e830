//! What travels on a call: Twilio's Media Streams, or plain PCM as from a browser.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use super::down::{Down, WireError, headerless};
use super::twilio;
use crate::audio;
use crate::audio::resample::FromMic;
use crate::named::named;
use crate::net::link::Frame;

named! {
    enum Carrier {
        Twilio = "twilio",
        Pcm = "pcm",
        LiveKit = "livekit",
        WebRtc = "webrtc",
    }
}

/// Samples a second of plain PCM, to the agent and from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rates {
    up: u32,
    down: u32,
}

impl Default for Rates {
    fn default() -> Self {
        Self {
            up: audio::MIC_RATE,
            down: audio::MODEL_RATE,
        }
    }
}

impl FromStr for Rates {
    type Err = &'static str;

    /// Reads `UP:DOWN`, or one rate for both.
    fn from_str(given: &str) -> Result<Self, Self::Err> {
        let rate = |text: &str| match text.trim().parse() {
            Ok(rate @ 8000..=48_000) => Ok(rate),
            _ => Err("write one rate from 8000 to 48000, or two like 16000:24000"),
        };
        let (up, down) = given.split_once([':', ',']).unwrap_or((given, given));
        Ok(Self {
            up: rate(up)?,
            down: rate(down)?,
        })
    }
}

impl fmt::Display for Rates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.up, self.down)
    }
}

pub(super) enum Wire {
    Twilio(twilio::Stream),
    Pcm { microphone: FromMic, down: u32 },
}

impl Wire {
    pub(super) fn pcm(rates: Rates) -> Self {
        Self::Pcm {
            microphone: FromMic::to(rates.up),
            down: rates.down,
        }
    }

    pub(super) fn greeting(&mut self) -> Vec<Frame> {
        match self {
            Self::Twilio(stream) => stream.greeting(),
            Self::Pcm { .. } => Vec::new(),
        }
    }

    pub(super) fn audio(&mut self, samples: &[i16]) -> Frame {
        match self {
            Self::Twilio(stream) => stream.media(samples),
            Self::Pcm { microphone, .. } => {
                Frame::binary(audio::to_bytes(&microphone.convert(samples)))
            }
        }
    }

    pub(super) fn mark(&mut self, name: &str) -> Option<Frame> {
        match self {
            Self::Twilio(stream) => Some(stream.mark(name)),
            Self::Pcm { .. } => None,
        }
    }

    pub(super) fn goodbye(&mut self) -> Option<Frame> {
        match self {
            Self::Twilio(stream) => Some(stream.stop()),
            Self::Pcm { .. } => None,
        }
    }

    pub(super) fn read(&mut self, frame: &Frame) -> Result<Down, WireError> {
        match self {
            Self::Twilio(stream) => stream.read(frame),
            Self::Pcm { .. } if frame.is_text() => read_browser_text(frame.bytes()),
            Self::Pcm { .. } if frame.bytes().len() % 2 == 1 => Err(WireError::OddLength),
            Self::Pcm { down, .. } => {
                let samples = audio::from_bytes(headerless(frame.bytes())?);
                Ok(Down::Audio(samples, *down))
            }
        }
    }
}

/// There is no standard, so a few usual words all empty the speaker's queue.
fn read_browser_text(text: &[u8]) -> Result<Down, WireError> {
    let message: Value = serde_json::from_slice(text).unwrap_or_default();
    if message["event"] == "media" {
        return Err(WireError::SpeaksTwilio);
    }
    let kind = message["type"].as_str().or(message["event"].as_str());
    let clears = matches!(kind, Some("interrupted" | "interrupt" | "clear"))
        || message["interrupted"] == true;
    Ok(if clears { Down::Clear } else { Down::Other })
}
