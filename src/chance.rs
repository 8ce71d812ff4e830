//! All chance in a session, from its one seed.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// Who draws. Each has a stream of its own, so that one's draws never shift another's.
#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Seeds,
    Order,
    Noise,
    Emulator,
    StandIn,
    Audit,
}

#[derive(Clone, Debug)]
pub(crate) struct Chance(ChaCha8Rng);

impl Chance {
    pub(crate) fn new(seed: u64, stream: Stream) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(stream as u64);
        Self(rng)
    }

    /// Uniform in `[0, 1)`.
    pub(crate) fn unit(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub(crate) fn happens(&mut self, odds: f64) -> bool {
        self.unit() < odds
    }

    pub(crate) fn below(&mut self, end: usize) -> usize {
        (self.unit() * end as f64) as usize
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

/// The seed of a run's `index`th session. The first keeps the run's own, so `--n 1 --seed S`
/// replays any session; the rest fit in 48 bits, which every JSON reader holds exactly.
pub(crate) fn nth_seed(seed: u64, index: u64) -> u64 {
    let mut chance = Chance::new(seed, Stream::Seeds);
    chance.0.set_word_pos(u128::from(index) * 2);
    if index == 0 {
        seed
    } else {
        chance.0.next_u64() >> 16
    }
}
