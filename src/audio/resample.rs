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

/// Linear interpolation to [`MIC_RATE`]. A filter would be cleaner, but its delay
/// would add to an echo's.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stream {
    last: i16,
    /// How far the next output lies past `last`, in input samples times the output rate.
    phase: u32,
}

impl Stream {
    pub(crate) fn convert(&mut self, samples: Vec<i16>, rate: u32) -> Vec<i16> {
        if rate == MIC_RATE {
            return samples;
        }
        let mut out = Vec::with_capacity(samples.len() * MIC_RATE as usize / rate as usize + 1);
        for next in samples {
            while self.phase < MIC_RATE {
                let step =
                    (i32::from(next) - i32::from(self.last)) * self.phase as i32 / MIC_RATE as i32;
                out.push((i32::from(self.last) + step) as i16);
                self.phase += rate;
            }
            self.phase -= MIC_RATE;
            self.last = next;
        }
        out
    }
}
