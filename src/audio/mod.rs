//! Sound: clips, the room that they are spoken in, and what a speaker would play.

pub(crate) mod builtin;
pub(crate) mod decode;
pub(crate) mod playback;
pub(crate) mod resample;
pub(crate) mod room;
pub(crate) mod tape;

use std::sync::Arc;
use std::time::Duration;

/// Samples a second of the user's voice.
pub(crate) const MIC_RATE: u32 = 16_000;
/// Samples a second of the model's voice.
pub(crate) const MODEL_RATE: u32 = 24_000;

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

pub(crate) fn rms(samples: impl IntoIterator<Item = f32>) -> f32 {
    let (sum, n) = samples
        .into_iter()
        .fold((0.0, 0.0), |(sum, n), x| (sum + f64::from(x * x), n + 1.0));
    (sum / f64::max(n, 1.0)).sqrt() as f32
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
