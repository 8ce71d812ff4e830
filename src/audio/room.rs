//! What the microphone picks up besides the user: noise, and the model's own voice.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

use super::tape::Tape;
use super::{Clip, MIC_RATE, rms, samples_in};
use crate::chance::{Chance, Stream};
use crate::clock::{Span, SpanError};
use crate::named::spelled;

/// Generated noise is a loop of this many seconds, entered at a point that the seed picks.
const LOOP_SECONDS: usize = 30;

/// The noise of that name, if it is one that we generate.
pub(crate) fn generated(name: &str) -> Option<Clip> {
    static WHITE: LazyLock<Clip> = LazyLock::new(|| filtered_noise(|white| white));
    static PINK: LazyLock<Clip> = LazyLock::new(pink_noise);
    match name.trim().to_lowercase().as_str() {
        "white" => Some(WHITE.clone()),
        "pink" => Some(PINK.clone()),
        _ => None,
    }
}

/// A loop of white noise, each sample passed through `filter`.
fn filtered_noise(mut filter: impl FnMut(f32) -> f32) -> Clip {
    let mut chance = Chance::new(0, Stream::Noise);
    let mut samples = Vec::new();
    for _ in 0..LOOP_SECONDS * MIC_RATE as usize {
        // A sum of four uniform draws is near enough to Gaussian.
        let white: f32 = (0..4).map(|_| chance.unit() as f32 - 0.5).sum();
        samples.push((filter(white) * 4000.0) as i16);
    }
    Clip(samples.into())
}

/// Low-passes two octaves apart, each at half the gain of the last, fall by 3 dB an octave.
fn pink_noise() -> Clip {
    let mut filters = [30.0, 120.0, 480.0, 1920.0, 7680.0].map(LowPass::at);
    filtered_noise(|white| filters.iter_mut().map(|filter| filter.pass(white)).sum())
}

/// A one-pole filter.
struct LowPass {
    /// How far the level moves towards each sample.
    pull: f32,
    gain: f32,
    level: f32,
}

impl LowPass {
    fn at(hz: f32) -> Self {
        Self {
            pull: 1.0 - (-std::f32::consts::TAU * hz / MIC_RATE as f32).exp(),
            gain: (480.0 / hz).sqrt(),
            level: 0.0,
        }
    }

    fn pass(&mut self, sample: f32) -> f32 {
        self.level += self.pull * (sample - self.level);
        self.level * self.gain
    }
}

/// A noise, scaled to lie `snr` decibels under some speech.
#[derive(Clone, Debug)]
pub(crate) struct Noise {
    clip: Clip,
    gain: f32,
    at: usize,
}

impl Noise {
    pub(crate) fn new<'a>(
        clip: Clip,
        snr: f64,
        speech: impl Iterator<Item = &'a Clip>,
        seed: u64,
    ) -> Self {
        let signal = rms(speech.flat_map(|clip| clip.0.iter().map(|x| f32::from(*x))));
        // A sample of a long loop gives its level as well as the whole would.
        let every = (clip.0.len() / 40_000) | 1;
        let level = rms(clip.0.iter().step_by(every).map(|x| f32::from(*x))).max(1.0);
        let at = Chance::new(seed, Stream::Noise).below(clip.0.len());
        Self {
            clip,
            gain: signal / level / 10f32.powf(snr as f32 / 20.0),
            at,
        }
    }

    pub(crate) fn add_to(&mut self, chunk: &mut [i16]) {
        let noise = self.clip.0[self.at..]
            .iter()
            .chain(self.clip.0.iter().cycle());
        mix(chunk, noise, self.gain);
        self.at = (self.at + chunk.len()) % self.clip.0.len();
    }
}

fn mix<'a>(chunk: &mut [i16], other: impl Iterator<Item = &'a i16>, gain: f32) {
    for (sample, other) in chunk.iter_mut().zip(other) {
        *sample = (f32::from(*sample) + f32::from(*other) * gain).round() as i16;
    }
}

/// The speaker, heard again by the microphone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Echo {
    pub(crate) delay: Span,
    pub(crate) gain_db: f64,
}

impl Echo {
    pub(crate) const DEFAULT: &str = "120ms:-20dB";

    /// Adds the echo to a chunk that begins at `at`.
    pub(crate) fn add_to(self, chunk: &mut [i16], at: Duration, tape: &Tape) {
        let start = samples_in(at, MIC_RATE);
        let delay = samples_in(self.delay.duration(), MIC_RATE);
        let Some(chunk) = chunk.get_mut(delay.saturating_sub(start)..) else {
            return;
        };
        let mut played = vec![0; chunk.len()];
        tape.played(start.saturating_sub(delay), &mut played);
        mix(chunk, played.iter(), 10f32.powf(self.gain_db as f32 / 20.0));
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum RoomError {
    #[error("`{0}` is not a level from -100 to 100 dB")]
    NotALevel(String),
    #[error(
        "an echo cannot be louder than its source; write it like {}",
        Echo::DEFAULT
    )]
    LoudEcho,
    #[error(transparent)]
    Delay(#[from] SpanError),
}

/// Reads `15` or `15dB`.
pub(crate) fn decibels(given: &str) -> Result<f64, RoomError> {
    let lower = given.trim().to_lowercase();
    let number = lower.strip_suffix("db").unwrap_or(&lower);
    match number.trim().parse() {
        Ok(level) if (-100.0..=100.0).contains(&level) => Ok(level),
        _ => Err(RoomError::NotALevel(given.to_owned())),
    }
}

impl FromStr for Echo {
    type Err = RoomError;

    /// Reads `DELAY:GAIN`, where the gain is in decibels or a factor.
    fn from_str(given: &str) -> Result<Self, RoomError> {
        let (delay, gain) = given.split_once([':', ',']).unwrap_or((given, "-20dB"));
        let gain_db = match gain.trim().parse::<f64>() {
            Ok(factor) if factor > 0.0 => (20_000.0 * factor.log10()).round() / 1000.0,
            _ => decibels(gain)?,
        };
        if gain_db > 0.0 {
            return Err(RoomError::LoudEcho);
        }
        Ok(Self {
            delay: delay.parse()?,
            gain_db,
        })
    }
}

impl fmt::Display for Echo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}dB", self.delay, self.gain_db)
    }
}

spelled!(Echo, { "type": "string", "description": "DELAY:GAIN, such as 120ms:-20dB or 120ms:0.1" });
