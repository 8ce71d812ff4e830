//! Rates, their intervals, and whether two differ.

use std::fmt;

/// The normal quantile for a 95% interval.
const Z: f64 = 1.959_963_984_540_054;
const SIGNIFICANT: f64 = 0.05;
/// A gap smaller than this, when it is not significant, is not worth asking more sessions for.
const WORTH_TELLING: f64 = 0.1;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rate {
    pub(crate) count: usize,
    pub(crate) of: usize,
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
    pub(crate) fn value(self) -> f64 {
        self.count as f64 / self.of.max(1) as f64
    }

    /// Wilson's score interval at 95%, which stays honest at 0 of 3 and 3 of 3.
    pub(crate) fn interval(self) -> (f64, f64) {
        if self.of == 0 {
            return (0.0, 1.0);
        }
        let (p, n) = (self.value(), self.of as f64);
        let centre = p + Z * Z / (2.0 * n);
        let spread = Z * (p * (1.0 - p) / n + Z * Z / (4.0 * n * n)).sqrt();
        let bound = |edge: f64| edge / (1.0 + Z * Z / n);
        (
            if self.count == 0 {
                0.0
            } else {
                bound(centre - spread)
            },
            if self.count >= self.of {
                1.0
            } else {
                bound(centre + spread)
            },
        )
    }

    /// Fisher's exact test, two-sided: the sum of all tables no more likely than this one.
    pub(crate) fn fisher(self, other: Self) -> f64 {
        let total = self.count + other.count;
        let (least, most) = (total.saturating_sub(other.of), total.min(self.of));
        // Log-weights by the ratio of each table to the one before, which needs no factorials.
        let ratio = |k: usize| {
            ((self.of - k) as f64 * (total - k) as f64
                / ((k + 1) as f64 * (other.of + k + 1 - total) as f64))
                .ln()
        };
        let mut weights = vec![0.0];
        (least..most).for_each(|k| weights.push(weights[k - least] + ratio(k)));
        let (seen, peak) = (
            weights[self.count - least],
            weights.iter().copied().fold(f64::MIN, f64::max),
        );
        let sum = |up_to: f64| {
            weights
                .iter()
                .filter(|weight| **weight <= up_to + 1e-7)
                .map(|weight| (weight - peak).exp())
                .sum::<f64>()
        };
        sum(seen) / sum(peak)
    }

    pub(crate) fn against(self, other: Self) -> Difference {
        if self.of == 0 || other.of == 0 || self.count > self.of || other.count > other.of {
            return Difference::Unknown;
        }
        let p = self.fisher(other);
        let at = |rate: f64, of: usize| Self {
            count: (rate * of as f64).round() as usize,
            of,
        };
        let enough = |a, b| {
            (self.of.min(other.of) + 1..2000).find(|&n| at(a, n).fisher(at(b, n)) < SIGNIFICANT)
        };
        let nothing_could_show = at(1.0, self.of).fisher(at(0.0, other.of)) >= SIGNIFICANT;
        let enough = match (self.value(), other.value()) {
            _ if p < SIGNIFICANT => return Difference::Real { p },
            (a, b) if (a - b).abs() >= WORTH_TELLING => enough(a, b),
            _ => nothing_could_show.then(|| enough(1.0, 0.0)).flatten(),
        };
        enough.map_or(Difference::NoneSeen { p }, |enough| Difference::TooFew {
            p,
            enough,
        })
    }

    /// "44-100%", rounded outwards at the ends so that only certainty reads as 0 or 100.
    pub(crate) fn range(self) -> String {
        let (low, high) = self.interval();
        let percent = |x: f64| match x * 100.0 {
            x if x == 0.0 || x == 100.0 || (1.0..=99.0).contains(&x) => format!("{x:.0}"),
            x => format!("{:.2}", x.clamp(0.01, 99.99)),
        };
        format!("{}-{}%", percent(low), percent(high))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.of {
            0 => f.write_str("none conclusive"),
            _ => write!(f, "{} of {} ({})", self.count, self.of, self.range()),
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let p = |p: f64| match p {
            ..0.001 => "p < 0.001".to_owned(),
            ..0.095 => format!("p = {p:.3}"),
            _ => format!("p = {p:.2}"),
        };
        match *self {
            Self::Unknown => f.write_str("nothing to compare"),
            Self::Real { p: value } => write!(f, "real difference ({})", p(value)),
            Self::TooFew { p: value, enough } => {
                write!(
                    f,
                    "too few to tell ({}); n = {enough} a side would do",
                    p(value)
                )
            }
            Self::NoneSeen { p: value } => write!(f, "no difference seen ({})", p(value)),
        }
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
            assert!(
                (interval.0 - low).abs() < 5e-5 && (interval.1 - high).abs() < 5e-5,
                "{interval:?}"
            );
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
        assert_eq!(
            rate(3, 3).against(rate(0, 3)).to_string(),
            "too few to tell (p = 0.10); n = 4 a side would do"
        );
        assert!(matches!(
            rate(4, 4).against(rate(0, 4)),
            Difference::Real { .. }
        ));
        assert!(matches!(
            rate(50_000, 100_000).against(rate(50_100, 100_000)),
            Difference::NoneSeen { .. }
        ));
    }
}
