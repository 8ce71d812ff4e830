//! Changing the sample rate: well for a whole clip, and without delay for a stream.

use std::error::Error;

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Async, FixedAsync, Resampler, SincInterpolationParameters};

use super::MIC_RATE;

const CHUNK: usize = 1024;
const MONO: usize = 1;

/// Converts a mono clip from one rate to another. It keeps its length, and is not delayed.
pub(super) fn whole(samples: &[f32], from: u32, to: u32) -> Result<Vec<f32>, String> {
    if from == to {
        return Ok(samples.to_vec());
    }
    let ratio = f64::from(to) / f64::from(from);
    filter(samples, ratio).map_err(|error| format!("cannot resample from {from} Hz: {error}"))
}

fn filter(samples: &[f32], ratio: f64) -> Result<Vec<f32>, Box<dyn Error>> {
    let sinc = SincInterpolationParameters::default();
    let mut resampler = Async::new_sinc(ratio, 1.0, &sinc, CHUNK, MONO, FixedAsync::Input)?;
    let mut padded = vec![0.0; lead(sinc.sinc_len, ratio)];
    padded.extend(samples);
    let input = InterleavedSlice::new(&padded, MONO, padded.len())?;
    let mut output = resampler
        .process_all(&input, padded.len(), None)?
        .take_data();
    output.truncate((samples.len() as f64 * ratio).ceil() as usize);
    Ok(output)
}

/// The input samples by which rubato's output would come early. It trims the filter's delay up to
/// the next whole output sample.
fn lead(filter_length: usize, ratio: f64) -> usize {
    let delay = filter_length as f64 * ratio / 2.0;
    ((1.0 - delay.fract()) / ratio).round_ties_even() as usize
}

/// Linear interpolation, to [`MIC_RATE`] by default. A filter would be cleaner, but its delay
/// would add to an echo's.
#[derive(Clone, Debug)]
pub(crate) struct Stream {
    to: u32,
    last: i16,
    /// How far the next output lies past `last`, in input samples times the output rate.
    phase: u32,
}

impl Default for Stream {
    fn default() -> Self {
        Self::to(MIC_RATE)
    }
}

impl Stream {
    pub(crate) fn to(rate: u32) -> Self {
        Self {
            to: rate,
            last: 0,
            phase: 0,
        }
    }

    pub(crate) fn convert(&mut self, samples: Vec<i16>, rate: u32) -> Vec<i16> {
        if rate == self.to {
            return samples;
        }
        let mut out = Vec::with_capacity(samples.len() * self.to as usize / rate as usize + 1);
        for next in samples {
            while self.phase < self.to {
                let rise = i64::from(next) - i64::from(self.last);
                let step = rise * i64::from(self.phase) / i64::from(self.to);
                out.push((i64::from(self.last) + step) as i16);
                self.phase += rate;
            }
            self.phase -= self.to;
            self.last = next;
        }
        out
    }
}

/// A half-band low-pass, in 512ths. It delays by a third of a millisecond.
const HALF_BAND: [i32; 11] = [3, 0, -25, 0, 150, 256, 150, 0, -25, 0, 3];

/// Takes the microphone to another rate. What a lower one cannot carry is filtered out first, or
/// it would fold back as noise.
pub(crate) struct FromMic {
    stream: Stream,
    /// The samples that the filter still needs.
    recent: Vec<i16>,
}

impl FromMic {
    pub(crate) fn to(rate: u32) -> Self {
        Self {
            stream: Stream::to(rate),
            recent: vec![0; HALF_BAND.len() - 1],
        }
    }

    pub(crate) fn convert(&mut self, samples: &[i16]) -> Vec<i16> {
        if self.stream.to >= MIC_RATE {
            return self.stream.convert(samples.to_vec(), MIC_RATE);
        }
        self.recent.extend(samples);
        let filtered = self.recent.array_windows().map(low_pass).collect();
        self.recent.drain(..samples.len());
        self.stream.convert(filtered, MIC_RATE)
    }
}

fn low_pass(window: &[i16; HALF_BAND.len()]) -> i16 {
    let weighted = window.iter().zip(HALF_BAND);
    let sum: i32 = weighted.map(|(sample, tap)| i32::from(*sample) * tap).sum();
    (sum / 512).clamp(i16::MIN.into(), i16::MAX.into()) as i16
}
