//! Whether the machine has time to spare. An agent's jitter buffer loses speech when it has none.

use std::time::Duration;

use tokio::time::Instant;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The share of its time that a machine which keeps up has left.
const LEAST_SPARE: f64 = 0.05;

pub(super) struct Load {
    looked_at: Instant,
    then: Option<Ticks>,
}

/// Of all the cores, since the machine started.
#[derive(Clone, Copy)]
struct Ticks {
    spare: f64,
    all: f64,
}

impl Load {
    pub(super) fn new() -> Self {
        Self {
            looked_at: Instant::now(),
            then: Ticks::now(),
        }
    }

    /// True once for each second in which it had none. Only Linux tells.
    pub(super) fn has_been_full(&mut self) -> bool {
        if self.looked_at.elapsed() < LOOK_EVERY {
            return false;
        }
        let before = std::mem::replace(self, Self::new());
        let both = before.then.zip(self.then);
        both.is_some_and(|(then, now)| now.is_full_since(then))
    }
}

impl Ticks {
    fn now() -> Option<Self> {
        Self::read(&std::fs::read_to_string("/proc/stat").ok()?)
    }

    fn read(stat: &str) -> Option<Self> {
        let words = stat.lines().next()?.split_whitespace();
        let ticks: Vec<f64> = words.filter_map(|word| word.parse().ok()).collect();
        let &[user, nice, system, idle, waiting, irq, soft_irq, stolen] = ticks.first_chunk()?;
        // Work that is nice gives way.
        let spare = nice + idle + waiting;
        Some(Self {
            spare,
            all: spare + user + system + irq + soft_irq + stolen,
        })
    }

    fn is_full_since(self, then: Self) -> bool {
        self.spare - then.spare < LEAST_SPARE * (self.all - then.all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_gives_way_leaves_the_machine_time_to_spare() {
        let then = Ticks::read("cpu  100 0 100 500 0 0 0 0 0 0\n").unwrap();
        let is_full = |stat| Ticks::read(stat).unwrap().is_full_since(then);
        assert!(is_full("cpu  270 0 128 502 0 0 0 0 0 0"));
        assert!(!is_full("cpu  200 100 100 500 0 0 0 0 0 0"));
    }
}
