//! How like one another two sounds are.

pub(crate) fn norm(values: &[f32]) -> f32 {
    dot(values, values).sqrt()
}

pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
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

/// The [`dot`] of `piece` with each stretch of `wave`.
pub(crate) fn dots(piece: &[f32], wave: &[f32]) -> Vec<f32> {
    // The sums of so many neighbouring stretches stay in vector registers.
    const BLOCK: usize = 32;
    let stretches = (wave.len() + 1).saturating_sub(piece.len());
    let mut all = Vec::with_capacity(stretches);
    while all.len() + BLOCK <= stretches {
        let mut sums = [0.0; BLOCK];
        for (sample, block) in piece.iter().zip(wave[all.len()..].array_windows::<BLOCK>()) {
            for lane in 0..BLOCK {
                sums[lane] += sample * block[lane];
            }
        }
        all.extend(sums);
    }
    let rest = wave[all.len()..].windows(piece.len());
    all.extend(rest.map(|stretch| dot(stretch, piece)));
    all
}

/// The sum of `measure` over each stretch of `width` values.
pub(crate) fn moving_sums(
    values: &[f32],
    width: usize,
    measure: impl Fn(f64) -> f64,
) -> impl Iterator<Item = f64> {
    let measure = move |value: &f32| measure(f64::from(*value));
    let mut sum: f64 = values.iter().take(width - 1).map(&measure).sum();
    values.windows(width).map(move |stretch| {
        let whole = sum + measure(&stretch[width - 1]);
        sum = whole - measure(&stretch[0]);
        whole
    })
}

/// How like `piece` each stretch of `wave` is, from -1 to 1, whatever their gains.
pub(crate) fn correlations(piece: &[f32], wave: &[f32]) -> Vec<f32> {
    let scale = norm(piece).max(1.0);
    let energies = moving_sums(wave, piece.len(), |sample| sample * sample);
    let mut all = dots(piece, wave);
    for (product, energy) in all.iter_mut().zip(energies) {
        *product /= scale * (energy as f32).max(1.0).sqrt();
    }
    all
}

/// A waveform at a quarter of the rate, which keeps what a telephone does of a voice's pitch.
pub(crate) fn coarse(samples: &[i16]) -> impl Iterator<Item = f32> {
    let (fours, _) = samples.as_chunks::<4>();
    fours
        .iter()
        .map(|four| four.map(i32::from).iter().sum::<i32>() as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wave(length: usize) -> Vec<f32> {
        (0..length).map(|at| (at * at % 23) as f32 - 11.0).collect()
    }

    #[test]
    fn every_stretch_has_its_own_dot_and_sum_whatever_the_length() {
        let piece = wave(19);
        for length in 0..120 {
            let wave = wave(length);
            let stretches = wave.windows(piece.len());
            let products = Vec::from_iter(stretches.clone().map(|each| dot(each, &piece)));
            assert_eq!(dots(&piece, &wave), products);
            let sums = stretches.map(|each| f64::from(each.iter().sum::<f32>()));
            assert!(moving_sums(&wave, piece.len(), |value| value).eq(sums));
        }
    }
}
