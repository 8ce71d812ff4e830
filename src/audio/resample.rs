//! Changing the sample rate: well for a whole clip, and without delay for a stream.

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler};

pub(super) fn whole(samples: &[f32], from: u32, to: u32) -> Result<Vec<f32>, String> {
    if from == to {
        return Ok(samples.to_vec());
    }
    let failed = |error: &dyn std::fmt::Display| format!("cannot resample from {from} Hz: {error}");
    let mut resampler =
        Fft::new(from as usize, to as usize, 1024, 1, FixedSync::Both).map_err(|e| failed(&e))?;
    let input = InterleavedSlice::new(samples, 1, samples.len()).map_err(|e| failed(&e))?;
    Ok(resampler
        .process_all(&input, samples.len(), None)
        .map_err(|e| failed(&e))?
        .take_data())
}

/// Linear interpolation to [`MIC_RATE`](super::MIC_RATE). A filter would be cleaner, but its delay
/// would add to an echo's.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stream {
    last: i16,
    /// How far the next output lies past `last`, in input samples times the output rate.
    phase: u32,
}

impl Stream {
    pub(crate) fn convert(&mut self, samples: Vec<i16>, rate: u32) -> Vec<i16> {
        const TO: u32 = super::MIC_RATE;
        if rate == TO {
            return samples;
        }
        let mut out = Vec::with_capacity(samples.len() * TO as usize / rate as usize + 1);
        for next in samples {
            while self.phase < TO {
                let step = (i32::from(next) - i32::from(self.last)) * self.phase as i32 / TO as i32;
                out.push((i32::from(self.last) + step) as i16);
                self.phase += rate;
            }
            self.phase -= TO;
            self.last = next;
        }
        out
    }
}
