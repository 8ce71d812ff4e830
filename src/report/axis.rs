//! The arithmetic that both kinds of chart share.

const MOST_TICKS: f64 = 12.0;

/// A round step that gives at most a dozen ticks.
pub(super) fn tick_step(span: f64) -> f64 {
    let power = 10f64.powf((span.max(1e-9) / MOST_TICKS).log10().floor());
    for factor in [1.0, 2.0, 5.0] {
        if span / (factor * power) <= MOST_TICKS {
            return factor * power;
        }
    }
    10.0 * power
}

/// The multiples of `step` from `low` to `high`.
pub(super) fn multiples(step: f64, low: f64, high: f64) -> impl Iterator<Item = f64> {
    let first = (low / step).ceil() as i64;
    let last = (high / step).floor() as i64;
    (first..=last).map(move |n| n as f64 * step)
}

/// To a tenth, which is fine enough for a coordinate.
pub(super) fn round(x: f64) -> f64 {
    (x * 10.0).round() / 10.0
}
