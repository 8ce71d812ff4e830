//! Sound: clips, the room that they are spoken in, and what a speaker would play.

pub(crate) mod builtin;
pub(crate) mod decode;
mod follow;
pub(crate) mod g711;
pub(crate) mod likeness;
pub(crate) mod playback;
pub(crate) mod resample;
pub(crate) mod room;
pub(crate) mod stand_in;
pub(crate) mod tape;
pub(crate) mod tts;

use std::sync::Arc;
use std::time::Duration;

use crate::named::named;

/// Samples a second of the user's voice.
pub(crate) const MIC_RATE: u32 = 16_000;
/// Samples a second of the model's voice.
pub(crate) const MODEL_RATE: u32 = 24_000;

named! {
    /// Where the sound of a user's line comes from.
    enum Sound {
        Recording = "recording",
        BuiltIn = "built-in",
        Tts = "tts",
        StandIn = "stand-in",
    }
}

/// 16-bit mono samples at [`MIC_RATE`].
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Clip(pub(crate) Arc<[i16]>);

impl Clip {
    pub(crate) fn length(&self) -> Duration {
        length(self.0.len(), MIC_RATE)
    }
}

impl std::fmt::Debug for Clip {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Clip({:?})", self.length())
    }
}

pub(crate) fn length(samples: usize, rate: u32) -> Duration {
    Duration::from_nanos((samples as u128 * 1_000_000_000 / u128::from(rate)) as u64)
}

pub(crate) fn samples_in(time: Duration, rate: u32) -> usize {
    (time.as_nanos() * u128::from(rate) / 1_000_000_000) as usize
}

/// Whether it is more than the hiss of a line.
pub(crate) fn is_audible(samples: &[i16]) -> bool {
    samples.iter().any(|sample| sample.unsigned_abs() > 200)
}

pub(crate) fn rms(samples: impl IntoIterator<Item = f32>) -> f32 {
    let (sum, n) = samples
        .into_iter()
        .fold((0.0, 0.0), |(sum, n), x| (sum + f64::from(x * x), n + 1.0));
    (sum / f64::max(n, 1.0)).sqrt() as f32
}

/// FNV-1a. Unlike the standard library's hash, it is the same in every release.
fn fingerprint(bytes: &[u8]) -> u128 {
    const PRIME: u128 = 0x0100_0000_0000_0000_0000_013b;
    let mut hash = 0x6c62_272e_07bb_0142_62b8_2175_6295_c58d;
    for &byte in bytes {
        hash = (hash ^ u128::from(byte)).wrapping_mul(PRIME);
    }
    hash
}

pub(crate) fn to_bytes(samples: &[i16]) -> Vec<u8> {
    let mut bytes = vec![0; samples.len() * 2];
    for (pair, sample) in bytes.as_chunks_mut().0.iter_mut().zip(samples) {
        *pair = sample.to_le_bytes();
    }
    bytes
}

pub(crate) fn from_bytes(bytes: &[u8]) -> Vec<i16> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|pair| i16::from_le_bytes(*pair))
        .collect()
}
