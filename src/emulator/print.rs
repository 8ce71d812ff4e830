//! A sound as loudness by frame, which finds a clip roughly, and as a coarse waveform, which
//! confirms it. Both are compared by correlation, so gain and moderate noise do not matter.

use std::ops::Range;

use crate::audio::Clip;

/// Samples in a frame: 20 ms.
pub(super) const FRAME: usize = 320;
/// The waveform is kept at a quarter of the rate.
const COARSE: usize = FRAME / 4;
/// Frames of the waveform that confirm a match.
const PROBE: usize = 20;
/// Silent frames around a clip, which keep a short one from matching any loud syllable.
const MARGIN: usize = 3;

/// The correlation of waveforms that confirms a match.
const CONFIRMS: f32 = 0.7;

#[derive(Clone, Debug, Default)]
pub(super) struct Print {
    pub(super) levels: Vec<f32>,
    wave: Vec<f32>,
}

impl Print {
    pub(super) fn silence(frames: usize) -> Self {
        let mut print = Self::default();
        print.push_silence(frames);
        print
    }

    pub(super) fn push(&mut self, frame: &[i16; FRAME]) {
        let sum: i32 = frame.iter().map(|x| i32::from(*x)).sum();
        let squares: i64 = frame
            .iter()
            .map(|x| i64::from(i32::from(*x) * i32::from(*x)))
            .sum();
        let mean = f64::from(sum) / FRAME as f64;
        self.levels.push(
            (squares as f64 / FRAME as f64 - mean * mean)
                .max(0.0)
                .sqrt() as f32,
        );
        let (fours, _) = frame.as_chunks::<4>();
        self.wave.extend(
            fours
                .iter()
                .map(|four| four.map(i32::from).iter().sum::<i32>() as f32),
        );
    }

    pub(super) fn push_silence(&mut self, frames: usize) {
        self.levels.resize(self.levels.len() + frames, 0.0);
        self.wave.resize(self.wave.len() + frames * COARSE, 0.0);
    }

    pub(super) fn keep_last(&mut self, frames: usize) {
        let extra = self.levels.len().saturating_sub(frames);
        self.levels.drain(..extra);
        self.wave.drain(..extra * COARSE);
    }
}

/// A clip, prepared for being found in a [`Print`].
#[derive(Clone, Debug)]
pub(super) struct Pattern {
    /// The levels less their mean, scaled to a norm of 1.
    shape: Vec<f32>,
    /// The frame at which the loudest stretch begins, and its waveform.
    probe_at: usize,
    probe: Vec<f32>,
}

/// Where a pattern's loudness fits best, and how well, from -1 to 1.
#[derive(Clone, Copy)]
pub(super) struct Fit {
    at: usize,
    pub(super) score: f32,
}

impl Pattern {
    pub(super) fn new(clip: &Clip) -> Self {
        let mut print = Print::silence(MARGIN);
        let (frames, _) = audible_part(&clip.0).as_chunks();
        for frame in frames {
            print.push(frame);
        }
        print.push_silence(MARGIN);
        let Print { levels, wave } = print;

        let mean = levels.iter().sum::<f32>() / levels.len() as f32;
        let centred: Vec<f32> = levels.iter().map(|level| level - mean).collect();
        let scale = norm(&centred).max(f32::MIN_POSITIVE);
        let width = PROBE.min(levels.len());
        let probe_at =
            best(levels.windows(width).map(|window| window.iter().sum())).map_or(0, |fit| fit.at);
        Self {
            shape: centred.iter().map(|level| level / scale).collect(),
            probe_at,
            probe: wave[probe_at * COARSE..(probe_at + width) * COARSE].to_vec(),
        }
    }

    /// Its best fit within these `frames` of what was heard.
    pub(super) fn locate(&self, heard: &Print, frames: Range<usize>) -> Option<Fit> {
        let windows = heard.levels[frames.clone()].windows(self.shape.len());
        let fit = best(windows.map(|window| {
            let mean = window.iter().sum::<f32>() / window.len() as f32;
            let spread = dot(window, window) - mean * mean * window.len() as f32;
            dot(window, &self.shape) / spread.max(1.0).sqrt()
        }))?;
        Some(Fit {
            at: frames.start + fit.at,
            ..fit
        })
    }

    /// Whether the waveform agrees, within two frames of `fit`.
    pub(super) fn confirms(&self, heard: &Print, fit: Fit) -> bool {
        let start = (fit.at + self.probe_at) * COARSE;
        let end = heard.wave.len().min(start + self.probe.len() + 2 * COARSE);
        let near = &heard.wave[start.saturating_sub(2 * COARSE)..end];
        let products = near
            .windows(self.probe.len())
            .map(|window| dot(window, &self.probe).abs());
        let Some(best) = best(products) else {
            return false;
        };
        best.score > CONFIRMS * norm(&near[best.at..][..self.probe.len()]) * norm(&self.probe)
    }

    /// The frames that are surely its own. Its margins may overlap a neighbour's.
    pub(super) fn core(&self, fit: Fit) -> Range<usize> {
        fit.at + 2 * MARGIN..fit.at + self.shape.len() - 2 * MARGIN
    }
}

/// Silence at a recording's ends is not part of what the listener will cut out.
fn audible_part(samples: &[i16]) -> &[i16] {
    let audible = samples
        .iter()
        .map(|sample| sample.unsigned_abs())
        .max()
        .unwrap_or(0)
        / 20;
    let is_audible = |sample: &i16| sample.unsigned_abs() >= audible;
    let start = samples.iter().position(is_audible).unwrap_or(0);
    let end = samples
        .iter()
        .rposition(is_audible)
        .map_or(0, |last| last + 1);
    &samples[start..end]
}

fn best(scores: impl Iterator<Item = f32>) -> Option<Fit> {
    let fits = scores.enumerate().map(|(at, score)| Fit { at, score });
    fits.max_by(|a, b| a.score.total_cmp(&b.score))
}

fn norm(values: &[f32]) -> f32 {
    dot(values, values).sqrt()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Separate sums let the compiler use vector instructions.
    const LANES: usize = 16;
    let (a, a_rest) = a.as_chunks::<LANES>();
    let (b, b_rest) = b.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let rest: f32 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    sums.iter().sum::<f32>() + rest
}
