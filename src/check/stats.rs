//! Rates, their intervals, and whether two differ.
//!
//! Runs are small, often three sessions a side, so both methods are ones that hold there: Wilson's
//! interval and Fisher's exact test. Too few sessions to tell is never reported as no difference.

use std::fmt;

/// The normal quantile for a 95% interval.
const Z: f64 = 1.959_963_984_540_054;
const SIGNIFICANT: f64 = 0.05;
/// A gap smaller than this, when it is not significant, is not worth asking more sessions for.
const WORTH_TELLING: f64 = 0.1;
/// We do not ask for this many sessions a side.
const TOO_MANY: usize = 2000;
/// Log-weights this close are those of equally likely tables.
const ROUNDING: f64 = 1e-7;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rate {
    pub(crate) count: usize,
    pub(crate) of: usize,
}

/// Where a true rate lies, from 0 to 1. It is shown as "44-100%".
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Interval {
    pub(crate) low: f64,
    pub(crate) high: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Difference {
    /// One side has no conclusive session.
    Unknown,
    Real {
        p: f64,
    },
    /// With the sessions a side at which these rates would be told apart.
    TooFew {
        p: f64,
        enough: usize,
    },
    NoneSeen {
        p: f64,
    },
}

impl Rate {
    /// The rate over `of` sessions that is nearest to `value`.
    fn nearest(value: f64, of: usize) -> Self {
        let count = (value * of as f64).round() as usize;
        Self { count, of }
    }

    pub(crate) fn value(self) -> f64 {
        self.count as f64 / self.of.max(1) as f64
    }

    /// Wilson's score interval at 95%, which stays honest at 0 of 3 and 3 of 3.
    pub(crate) fn interval(self) -> Interval {
        let mut interval = Interval {
            low: 0.0,
            high: 1.0,
        };
        if self.of == 0 {
            return interval;
        }
        let p = self.value();
        let n = self.of as f64;
        let centre = p + Z * Z / (2.0 * n);
        let spread = Z * (p * (1.0 - p) / n + Z * Z / (4.0 * n * n)).sqrt();
        let scale = 1.0 + Z * Z / n;
        // With none or all, that end is exact, and rounding must not move it.
        if self.count > 0 {
            interval.low = (centre - spread) / scale;
        }
        if self.count < self.of {
            interval.high = (centre + spread) / scale;
        }
        interval
    }

    pub(crate) fn against(self, other: Self) -> Difference {
        if !self.is_known() || !other.is_known() {
            return Difference::Unknown;
        }
        let p = self.fisher(other);
        if p < SIGNIFICANT {
            return Difference::Real { p };
        }
        match self.sessions_needed(other) {
            Some(enough) => Difference::TooFew { p, enough },
            None => Difference::NoneSeen { p },
        }
    }

    fn is_known(self) -> bool {
        self.of > 0 && self.count <= self.of
    }

    /// For rates that the test did not tell apart: the sessions a side that would, if more are
    /// called for.
    fn sessions_needed(self, other: Self) -> Option<usize> {
        let more = self.of.min(other.of) + 1;
        if (self.value() - other.value()).abs() >= WORTH_TELLING {
            return sessions_to_tell(self.value(), other.value(), more);
        }
        let widest_gap = Self::nearest(1.0, self.of).fisher(Self::nearest(0.0, other.of));
        if widest_gap >= SIGNIFICANT {
            return sessions_to_tell(1.0, 0.0, more);
        }
        None
    }

    /// Fisher's exact test, two-sided: the share of all tables that are no more likely than this.
    fn fisher(self, other: Self) -> f64 {
        let total = self.count + other.count;
        // A table is told by how many of the total fall on this side.
        let least = total.saturating_sub(other.of);
        let most = total.min(self.of);
        // Each weight follows from the one before, which needs no factorials.
        let mut log_weights = vec![0.0];
        for k in least..most {
            let above = (self.of - k) as f64 * (total - k) as f64;
            let below = (k + 1) as f64 * (other.of + k + 1 - total) as f64;
            log_weights.push(log_weights[k - least] + (above / below).ln());
        }
        let seen = log_weights[self.count - least];
        let peak = log_weights.iter().copied().fold(f64::MIN, f64::max);
        let mut no_more_likely = 0.0;
        let mut all = 0.0;
        for log_weight in log_weights {
            let weight = (log_weight - peak).exp();
            all += weight;
            if log_weight <= seen + ROUNDING {
                no_more_likely += weight;
            }
        }
        no_more_likely / all
    }
}

/// The fewest sessions a side, from `least` up, at which these two rates differ significantly.
fn sessions_to_tell(one: f64, other: f64, least: usize) -> Option<usize> {
    (least..TOO_MANY).find(|&n| Rate::nearest(one, n).fisher(Rate::nearest(other, n)) < SIGNIFICANT)
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.of {
            0 => f.write_str("none conclusive"),
            _ => write!(f, "{} of {} ({})", self.count, self.of, self.interval()),
        }
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}%", percent(self.low), percent(self.high))
    }
}

/// Near the ends it takes decimals, so that only certainty reads as 0 or 100.
fn percent(share: f64) -> String {
    let percent = share * 100.0;
    if percent == 0.0 || percent == 100.0 || (1.0..=99.0).contains(&percent) {
        format!("{percent:.0}")
    } else {
        format!("{:.2}", percent.clamp(0.01, 99.99))
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Unknown => f.write_str("nothing to compare"),
            Self::Real { p } => write!(f, "real difference ({})", p_value(p)),
            Self::TooFew { p, enough } => {
                let p = p_value(p);
                write!(f, "too few to tell ({p}); n = {enough} a side would do")
            }
            Self::NoneSeen { p } => write!(f, "no difference seen ({})", p_value(p)),
        }
    }
}

fn p_value(p: f64) -> String {
    match p {
        ..0.001 => "p < 0.001".to_owned(),
        ..0.095 => format!("p = {p:.3}"),
        _ => format!("p = {p:.2}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rate(count: usize, of: usize) -> Rate {
        Rate { count, of }
    }

    /// Newcombe (1998), "Two-sided confidence intervals for the single proportion", method 3.
    #[test]
    fn wilson_agrees_with_published_values() {
        for (count, of, low, high) in [
            (81, 263, 0.2553, 0.3662),
            (15, 148, 0.0624, 0.1605),
            (0, 20, 0.0, 0.1611),
            (1, 29, 0.0061, 0.1718),
        ] {
            let interval = rate(count, of).interval();
            assert!((interval.low - low).abs() < 5e-5 && (interval.high - high).abs() < 5e-5);
        }
    }

    /// Fisher's tea-tasting table, and the dieting table of the test's usual exposition.
    #[test]
    fn fisher_agrees_with_published_values() {
        for (a, b, p) in [
            (rate(3, 4), rate(1, 4), 0.485_714),
            (rate(1, 10), rate(11, 14), 0.002_759),
            (rate(3, 3), rate(0, 3), 0.1),
        ] {
            assert!((a.fisher(b) - p).abs() < 1e-6, "{}", a.fisher(b));
        }
    }

    #[test]
    fn three_against_three_is_too_few() {
        let told = |a: Rate, b| a.against(b).to_string();
        let too_few = "too few to tell (p = 0.10); n = 4 a side would do";
        assert_eq!(told(rate(3, 3), rate(0, 3)), too_few);
        assert!(told(rate(4, 4), rate(0, 4)).starts_with("real"));
        assert!(told(rate(50_000, 100_000), rate(50_100, 100_000)).starts_with("no difference"));
    }
}
