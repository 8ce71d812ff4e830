//! A sound as loudness by frame, which finds a clip roughly, and as a coarse waveform, which
//! confirms it. Both are compared by correlation, so gain and moderate noise do not matter.

use std::ops::Range;

use super::spectra::Spectra;
use crate::audio::likeness::{coarse, correlations, dot, dots, moving_sums, norm};

/// Samples in a frame: 20 ms.
pub(super) const FRAME: usize = 320;
/// The waveform is kept at a quarter of the rate.
const COARSE: usize = FRAME / 4;
/// Frames of the waveform that confirm a match.
const PROBE: usize = 20;
/// Silent frames around a clip, which keep a short one from matching any loud syllable.
const MARGIN: usize = 3;

/// The fit of loudness from which a clip is worth confirming.
pub(super) const PROMISING: f32 = 0.6;
/// The correlation of waveforms that confirms a match.
const CONFIRMS: f32 = 0.7;
/// The coarse samples that are aligned as one, and how far either way they are looked for.
const PIECE: usize = 2 * COARSE;
const SHIFT: usize = 2 * COARSE;
/// What it costs an alignment to assume a lost frame.
const JUMP: f32 = 0.04;
/// Just enough that a line wins over one that is only its beginning.
const LENGTH_COUNTS: f32 = 0.3;

#[derive(Clone, Debug, Default)]
pub(super) struct Print {
    pub(super) levels: Vec<f32>,
    /// Those of the coarse waveform, which lack the hiss that a telephone does not carry.
    low_levels: Vec<f32>,
    wave: Vec<f32>,
}

impl Print {
    pub(super) fn silence(frames: usize) -> Self {
        let mut print = Self::default();
        print.push_silence(frames);
        print
    }

    pub(super) fn of(samples: &[i16]) -> Self {
        let mut print = Self::default();
        print.push_all(samples);
        print
    }

    fn push_all(&mut self, samples: &[i16]) {
        let (frames, _) = samples.as_chunks();
        for frame in frames {
            self.push(frame);
        }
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
        self.wave.extend(coarse(frame));
        let newest = &self.wave[self.wave.len() - COARSE..];
        let offset = sum as f32 * sum as f32 / COARSE as f32;
        self.low_levels
            .push((dot(newest, newest) - offset).max(0.0).sqrt());
    }

    pub(super) fn push_silence(&mut self, frames: usize) {
        self.levels.resize(self.levels.len() + frames, 0.0);
        self.low_levels.resize(self.levels.len(), 0.0);
        self.wave.resize(self.wave.len() + frames * COARSE, 0.0);
    }

    pub(super) fn spectra(&self) -> Spectra {
        Spectra::of(&self.wave)
    }

    pub(super) fn keep_last(&mut self, frames: usize) {
        let extra = self.levels.len().saturating_sub(frames);
        self.levels.drain(..extra);
        self.low_levels.drain(..extra);
        self.wave.drain(..extra * COARSE);
    }
}

/// A clip, prepared for being found in a [`Print`].
#[derive(Clone, Debug)]
pub(super) struct Pattern {
    /// The levels less their mean, scaled to a norm of 1.
    shape: Vec<f32>,
    wave: Vec<f32>,
    /// The frames of its loudest stretch.
    probe: Range<usize>,
}

/// Where a pattern's loudness fits best, and how well, from -1 to 1.
#[derive(Clone, Copy)]
pub(super) struct Fit {
    at: usize,
    pub(super) score: f32,
}

impl Pattern {
    pub(super) fn new(samples: &[i16]) -> Self {
        let mut print = Print::silence(MARGIN);
        print.push_all(audible_part(samples));
        print.push_silence(MARGIN);
        let (levels, wave) = (print.low_levels, print.wave);

        let mean = levels.iter().sum::<f32>() / levels.len() as f32;
        let centred: Vec<f32> = levels.iter().map(|level| level - mean).collect();
        let scale = norm(&centred).max(f32::MIN_POSITIVE);
        let width = PROBE.min(levels.len());
        let probe_at =
            best(levels.windows(width).map(|window| window.iter().sum())).map_or(0, |fit| fit.at);
        Self {
            shape: centred.iter().map(|level| level / scale).collect(),
            wave,
            probe: probe_at..probe_at + width,
        }
    }

    /// Its best fit within these `frames` of what was heard.
    pub(super) fn locate(&self, heard: &Print, frames: Range<usize>) -> Option<Fit> {
        let levels = &heard.low_levels[frames.clone()];
        let width = self.shape.len();
        let sums = moving_sums(levels, width, |level| level);
        let energies = moving_sums(levels, width, |level| level * level);
        let spreads = sums
            .zip(energies)
            .map(|(sum, energy)| (energy - sum * sum / width as f64) as f32);
        let products = dots(&self.shape, levels).into_iter().zip(spreads);
        let fit = best(products.map(|(product, spread)| product / spread.max(1.0).sqrt()))?;
        Some(Fit {
            at: frames.start + fit.at,
            ..fit
        })
    }

    /// Whether its loudest stretch agrees with what was heard at `fit`.
    pub(super) fn confirms(&self, heard: &Print, fit: Fit) -> bool {
        self.agreement(heard, fit, self.probe.clone()) > CONFIRMS
    }

    /// How much of the sound at `fit` it explains, to choose among lines that partly sound the same.
    pub(super) fn explains(&self, heard: &Print, fit: Fit) -> f32 {
        let frames = self.shape.len();
        let agreement = self.agreement(heard, fit, 0..frames);
        (agreement - CONFIRMS) * (frames as f32).powf(LENGTH_COUNTS)
    }

    /// How well these `frames` of its waveform agree, up to 1. Each piece is aligned afresh, since a
    /// resampler drifts and a line loses frames.
    fn agreement(&self, heard: &Print, fit: Fit, frames: Range<usize>) -> f32 {
        let own = &self.wave[frames.start * COARSE..frames.end * COARSE];
        let start = (fit.at + frames.start) * COARSE;
        let mut near = vec![0.0; SHIFT.saturating_sub(start)];
        near.extend(
            heard
                .wave
                .iter()
                .skip(start.saturating_sub(SHIFT))
                .take(own.len() + 2 * SHIFT),
        );
        near.resize(own.len() + 2 * SHIFT, 0.0);

        let weight: f32 = own.chunks(PIECE).map(norm).sum();
        let mut upright = Alignment::new(weight);
        let mut inverted = Alignment::new(weight);
        for (at, piece) in own.chunks(PIECE).enumerate() {
            let scores = correlations(piece, &near[at * PIECE..][..piece.len() + 2 * SHIFT]);
            upright.add(&scores, norm(piece));
            inverted.add(&scores, -norm(piece));
        }
        upright.best().max(inverted.best())
    }

    pub(super) fn spectra(&self) -> Spectra {
        Spectra::of(&self.wave)
    }

    /// The frames that are surely its own. Its margins may overlap a neighbour's.
    pub(super) fn core(&self, fit: Fit) -> Range<usize> {
        fit.at + 2 * MARGIN..fit.at + self.shape.len() - 2 * MARGIN
    }
}

/// For each shift, the best sum of scores over the pieces so far that ends at that shift.
struct Alignment {
    sums: Vec<f32>,
    /// Of all the pieces together.
    weight: f32,
}

impl Alignment {
    fn new(weight: f32) -> Self {
        Self {
            sums: vec![0.0; 2 * SHIFT + 1],
            weight: weight.max(1.0),
        }
    }

    /// The next piece may have drifted by a sample, or at a price have jumped by a frame.
    fn add(&mut self, scores: &[f32], weight: f32) {
        let mut drifted = self.sums.clone();
        for (shift, three) in self.sums.array_windows().enumerate() {
            let [before, same, after]: [f32; 3] = *three;
            drifted[shift + 1] = before.max(same).max(after);
        }
        self.sums.copy_from_slice(&drifted);
        for shift in COARSE..drifted.len() {
            self.sums[shift] = self.sums[shift].max(drifted[shift - COARSE] - JUMP);
            self.sums[shift - COARSE] = self.sums[shift - COARSE].max(drifted[shift] - JUMP);
        }
        let share = weight / self.weight;
        for (sum, score) in self.sums.iter_mut().zip(scores) {
            *sum += score * share;
        }
    }

    fn best(&self) -> f32 {
        self.sums.iter().copied().fold(f32::MIN, f32::max)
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
