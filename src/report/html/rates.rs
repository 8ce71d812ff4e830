//! A chart of a finding's rate against a varied value, with its intervals.

use maud::{Markup, html};

use crate::check::stats::Rate;
use crate::finding::Kind;
use crate::report::axis::{self, round};
use crate::report::params::{self, flag_name};
use crate::report::sweep::{self, Series};
use crate::text::{plain, shorten};

const WIDTH: f64 = 460.0;
const HEIGHT: f64 = 210.0;
const LEFT: f64 = 62.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 14.0;
const BOTTOM: f64 = HEIGHT - 46.0;
/// How many letters fit under the axis.
const LETTERS_ACROSS: usize = 54;

/// The horizontal axis, in the units of the varied value.
struct Axis {
    low: f64,
    high: f64,
    /// Where each cell of the series stands.
    places: Vec<f64>,
    ticks: Vec<Tick>,
}

struct Tick {
    place: f64,
    label: String,
}

struct Dot {
    x: f64,
    value: String,
    rate: Rate,
}

pub(super) fn chart(series: &Series, kind: Kind) -> Markup {
    let is_numeric = sweep::is_number(&series.cells, series.param);
    let axis = if is_numeric {
        Axis::of_numbers(series)
    } else {
        Axis::of_names(series)
    };
    let dots = dots(series, kind, &axis);
    let flag = flag_name(series.param);
    html! {
        svg.chart viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img"
            aria-label={ "Rate of " (kind) " against " (flag) } {
            @for rate in [0.0, 0.5, 1.0] {
                line.grid x1=(LEFT - 8.0) x2=(RIGHT + 8.0) y1=(y(rate)) y2=(y(rate)) {}
                text.tick.side x=(LEFT - 14.0) y=(y(rate) + 4.0) { (rate * 100.0) "%" }
            }
            @for tick in &axis.ticks {
                text.tick x=(axis.x(tick.place)) y=(BOTTOM + 20.0) { (tick.label) }
            }
            text.tick x=((LEFT + RIGHT) / 2.0) y=(HEIGHT - 6.0) { (flag) }
            g.rate.harmful[kind.is_harm()] {
                @if is_numeric { polyline points=(polyline(&dots)) {} }
                @for dot in &dots {
                    @let interval = dot.rate.interval();
                    line x1=(dot.x) x2=(dot.x) y1=(y(interval.low)) y2=(y(interval.high)) {}
                    circle cx=(dot.x) cy=(y(dot.rate.value())) r="2.5" {
                        title { (dot.value) ": " (dot.rate) }
                    }
                }
            }
        }
    }
}

/// One for each cell that has a conclusive session.
fn dots(series: &Series, kind: Kind, axis: &Axis) -> Vec<Dot> {
    let mut dots = Vec::new();
    for (cell, &place) in series.cells.iter().zip(&axis.places) {
        if cell.counts.conclusive() > 0 {
            dots.push(Dot {
                x: axis.x(place),
                value: plain(&params::show(&cell.params, series.param)),
                rate: cell.counts.rate(kind),
            });
        }
    }
    dots
}

fn polyline(dots: &[Dot]) -> String {
    let mut points = Vec::new();
    for dot in dots {
        points.push(format!("{},{}", dot.x, y(dot.rate.value())));
    }
    points.join(" ")
}

fn y(rate: f64) -> f64 {
    round(BOTTOM - rate * (BOTTOM - TOP))
}

impl Axis {
    fn of_numbers(series: &Series) -> Self {
        let places: Vec<f64> = series
            .cells
            .iter()
            .filter_map(|cell| cell.number(series.param))
            .collect();
        let low = places[0];
        let high = places[places.len() - 1];
        // This chart is narrow, so it takes fewer ticks.
        let step = axis::tick_step((high - low) * 1.5);
        let mut ticks = Vec::new();
        for place in axis::multiples(step, low, high) {
            let label = if params::is_duration(series.param) {
                format!("{} s", place / 1000.0)
            } else {
                round(place).to_string()
            };
            ticks.push(Tick { place, label });
        }
        Self {
            low,
            high,
            places,
            ticks,
        }
    }

    /// Values that are not numbers stand at even steps, with half a step free at each end.
    fn of_names(series: &Series) -> Self {
        let count = series.cells.len();
        let letters = (LETTERS_ACROSS / count).max(2);
        let mut ticks = Vec::new();
        for (place, cell) in series.cells.iter().enumerate() {
            let value = plain(&params::show(&cell.params, series.param));
            ticks.push(Tick {
                place: place as f64,
                label: shorten(&value, letters),
            });
        }
        Self {
            low: -0.5,
            high: count as f64 - 0.5,
            places: ticks.iter().map(|tick| tick.place).collect(),
            ticks,
        }
    }

    fn x(&self, place: f64) -> f64 {
        let share = (place - self.low) / (self.high - self.low).max(1e-9);
        round(LEFT + share * (RIGHT - LEFT))
    }
}
