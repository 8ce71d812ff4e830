//! A finding's rate against a varied value, with its intervals.

use maud::{Markup, html};

use super::svg::{round, tick_step};
use super::sweep::Series;
use super::tally::{flag_name, show};
use crate::finding::Kind;
use crate::text::{plain, shorten};

const WIDTH: f64 = 460.0;
const HEIGHT: f64 = 210.0;
const LEFT: f64 = 62.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 14.0;
const BOTTOM: f64 = HEIGHT - 46.0;

pub(super) fn rates(series: &Series, kind: Kind) -> Markup {
    let numbers: Option<Vec<f64>> = series
        .points
        .iter()
        .map(|group| series.number(group))
        .collect();
    let value = |at: usize| {
        plain(&show(
            series.param,
            series.points[at].params.get(series.param),
        ))
    };
    let count = series.points.len();
    // Values that are not numbers stand at even steps, with half a step free at each end.
    let places = numbers
        .clone()
        .unwrap_or_else(|| (0..count).map(|at| at as f64).collect());
    let (low, high) = if numbers.is_some() {
        (places[0], places[count - 1])
    } else {
        (-0.5, count as f64 - 0.5)
    };
    let x = |place: f64| round(LEFT + (place - low) / (high - low).max(1e-9) * (RIGHT - LEFT));
    let y = |rate: f64| round(BOTTOM - rate * (BOTTOM - TOP));
    let ticks: Vec<(f64, String)> = if numbers.is_some() {
        let step = tick_step((high - low) * 1.5);
        let label = |place: f64| {
            if series.param.ends_with("_ms") {
                format!("{} s", place / 1000.0)
            } else {
                round(place).to_string()
            }
        };
        ((low / step).ceil() as i64..=(high / step).floor() as i64)
            .map(|n| (n as f64 * step, label(n as f64 * step)))
            .collect()
    } else {
        (0..count)
            .map(|at| (at as f64, shorten(&value(at), (54 / count).max(2))))
            .collect()
    };
    let points: Vec<_> = series
        .points
        .iter()
        .map(|group| group.counts.rate(kind))
        .enumerate()
        .filter(|(_, rate)| rate.of > 0)
        .collect();
    let line: Vec<String> = points
        .iter()
        .map(|(at, rate)| format!("{},{}", x(places[*at]), y(rate.value())))
        .collect();
    html! {
        svg.chart viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label={ "Rate of " (kind) " against " (flag_name(series.param)) } {
            @for rate in [0.0, 0.5, 1.0] {
                line.grid x1=(LEFT - 8.0) x2=(RIGHT + 8.0) y1=(y(rate)) y2=(y(rate)) {}
                text.tick.side x=(LEFT - 14.0) y=(y(rate) + 4.0) { (rate * 100.0) "%" }
            }
            @for (place, label) in &ticks { text.tick x=(x(*place)) y=(BOTTOM + 20.0) { (label) } }
            text.tick x=((LEFT + RIGHT) / 2.0) y=(HEIGHT - 6.0) { (flag_name(series.param)) }
            g.rate.harmful[kind.is_harm()] {
                @if numbers.is_some() { polyline points=(line.join(" ")) {} }
                @for (at, rate) in &points {
                    @let (x, (low, high)) = (x(places[*at]), rate.interval());
                    line x1=(x) x2=(x) y1=(y(low)) y2=(y(high)) {}
                    circle cx=(x) cy=(y(rate.value())) r="2.5" { title { (value(*at)) ": " (rate) } }
                }
            }
        }
    }
}
