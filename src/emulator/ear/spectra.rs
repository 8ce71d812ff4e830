//! A line as the spectra of its loud moments, in order. A jitter buffer repeats some of those and
//! drops others, which defeats a comparison of waveforms, and not this one.

use std::f32::consts::TAU;
use std::sync::LazyLock;

use crate::audio::likeness::{dot, norm};

/// Of the coarse waveform: its rate, and the samples in 32 ms and in 10 ms.
const RATE: f32 = 4000.0;
const WINDOW: usize = 128;
const HOP: usize = 40;
/// The frequencies, which are near enough to one another to show the voice's pitch.
const BINS: usize = 32;
const LOWEST_HZ: f32 = 150.0;
const STEP_HZ: f32 = 40.0;
/// A moment under this share of the loudest is a pause.
const PAUSE: f32 = 0.12;

/// Each has a mean of 0 and a norm of 1.
#[derive(Clone, Debug)]
pub(super) struct Spectra(Vec<[f32; BINS]>);

impl Spectra {
    pub(super) fn of(coarse_wave: &[f32]) -> Self {
        let moments = coarse_wave.windows(WINDOW).step_by(HOP);
        let loudest = moments.clone().map(norm).fold(0.0, f32::max);
        let loud = moments.filter(|moment| norm(moment) > PAUSE * loudest);
        Self(loud.map(spectrum).collect())
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// The mean correlation, up to 1, along the best pairing of all its moments with all of `other`'s.
    pub(super) fn likeness(&self, other: &Self) -> f32 {
        let unreached = f32::NEG_INFINITY;
        // The best sums that end at the last of our moments so far, and at each of the other's.
        let mut sums = vec![unreached; other.len() + 1];
        sums[0] = 0.0;
        for own in &self.0 {
            let mut diagonal = std::mem::replace(&mut sums[0], unreached);
            for (at, others) in other.0.iter().enumerate() {
                let score = dot(own, others);
                let both_go_on = diagonal + 2.0 * score;
                let one_waits = sums[at].max(sums[at + 1]) + score;
                diagonal = std::mem::replace(&mut sums[at + 1], both_go_on.max(one_waits));
            }
        }
        sums[other.len()] / (self.len() + other.len()).max(1) as f32
    }
}

fn spectrum(moment: &[f32]) -> [f32; BINS] {
    static WAVES: LazyLock<[[[f32; WINDOW]; 2]; BINS]> = LazyLock::new(|| {
        std::array::from_fn(|bin| {
            let hz = LOWEST_HZ + STEP_HZ * bin as f32;
            [windowed(hz, f32::sin), windowed(hz, f32::cos)]
        })
    });
    // The root lets the weaker harmonics count.
    let strengths = WAVES
        .each_ref()
        .map(|[sine, cosine]| dot(moment, sine).hypot(dot(moment, cosine)).sqrt());
    let mean = strengths.iter().sum::<f32>() / BINS as f32;
    let centred = strengths.map(|strength| strength - mean);
    let scale = norm(&centred).max(f32::MIN_POSITIVE);
    centred.map(|strength| strength / scale)
}

fn windowed(hz: f32, wave: fn(f32) -> f32) -> [f32; WINDOW] {
    std::array::from_fn(|at| {
        let hann = 1.0 - (TAU * at as f32 / WINDOW as f32).cos();
        hann * wave(TAU * hz * at as f32 / RATE)
    })
}
