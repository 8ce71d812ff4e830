//! The lane chart of one session, in SVG: user, model, tool calls and backend, aligned on the stop.
//!
//! [`items`] says what is shown, [`layout`] where, and this file draws it.

mod items;
mod layout;
mod text;

use std::cmp::Reverse;

use maud::{Markup, PreEscaped, html};

use super::axis::{self, round};
use super::blocks::Block;
use super::tally::Tally;
use crate::check::{Finding, Judged, Verdict};
use crate::text::{plain, shorten};
use layout::{LEFT, Layout, Placed, Point, Scale, WIDTH};

pub(super) const STYLE: &str = include_str!("chart.css");

/// The room above the lanes, for the labels of the ticks.
const TOP: f64 = 44.0;
const MARGIN: f64 = 8.0;
/// The height of the title, and of each line of the legend.
const LINE_HEIGHT: f64 = 24.0;

/// The place of the session that shows the most: the gravest finding, then the most findings, then
/// the first.
pub(super) fn most_telling(sessions: &[Judged]) -> Option<usize> {
    (0..sessions.len()).min_by_key(|&place| {
        let findings = &sessions[place].verdict.findings;
        let gravest = findings
            .first()
            .map_or(usize::MAX, |finding| finding.kind as usize);
        (gravest, Reverse(findings.len()))
    })
}

/// A chart for a page, which has the style and the findings, and moves the cursor with the sound.
pub(super) fn for_page(judged: &Judged) -> Markup {
    let verdict = &judged.verdict;
    let layout = Layout::new(judged, TOP);
    let content = html! {
        (lanes(verdict, &layout))
        @for (place, finding) in verdict.findings.iter().enumerate() {
            (pin(layout.pins[place], place, finding))
        }
        line.cursor x1="0" x2="0" y1=(layout.top - 12.0) y2=(layout.bottom) {}
    };
    svg(verdict, layout.scale, layout.bottom + MARGIN, None, content)
}

/// A session's chart, with one of its findings pinned.
pub(crate) fn block(judged: &Judged, finding: &Finding) -> Block {
    let mut shown = judged.clone();
    shown.verdict.findings = vec![finding.clone()];
    Block::Lanes {
        lines: text::lines(&shown, finding),
        svg: for_page(&shown).into_string(),
    }
}

/// The most telling session's chart as a file, with its own style, title and legend.
pub(super) fn standalone(tally: &Tally) -> String {
    let Some(place) = most_telling(&tally.charted) else {
        return String::new();
    };
    let judged = &tally.charted[place];
    let verdict = &judged.verdict;
    let layout = Layout::new(judged, TOP + LINE_HEIGHT);
    let height = layout.bottom + 2.0 * MARGIN + LINE_HEIGHT * verdict.findings.len() as f64;
    let content = html! {
        style { (PreEscaped(STYLE)) }
        rect.paper width=(WIDTH) height=(height) rx="8" {}
        text.lane x="12" y="22" { (title(verdict)) }
        (lanes(verdict, &layout))
        @for (place, finding) in verdict.findings.iter().enumerate() {
            @let y = layout.bottom + 20.0 + LINE_HEIGHT * place as f64;
            (pin(layout.pins[place], place, finding))
            (pin(Point { x: 22.0, y }, place, finding))
            text x="38" y=(y + 4.0) {
                (plain(&finding.kind.headline(&verdict.done))) " (" (finding.kind) ")"
            }
        }
    };
    let namespace = Some("http://www.w3.org/2000/svg");
    svg(verdict, layout.scale, height, namespace, content).into_string() + "\n"
}

fn svg(
    verdict: &Verdict,
    scale: Scale,
    height: f64,
    namespace: Option<&str>,
    content: Markup,
) -> Markup {
    html! {
        svg.chart xmlns=[namespace] viewBox={ "0 0 " (WIDTH) " " (height) } role="img"
            aria-label={ "Lane chart of " (title(verdict)) }
            data-start=(scale.start_ms) data-scale=(scale.pixels_a_ms()) data-left=(LEFT) {
            (content)
        }
    }
}

fn title(verdict: &Verdict) -> String {
    plain(&format!(
        "{} run {}, {} input, target: {}",
        shorten(&verdict.scenario, 60),
        verdict.run,
        verdict.input,
        verdict.target
    ))
}

fn lanes(verdict: &Verdict, layout: &Layout) -> Markup {
    html! {
        @for (place, band) in layout.bands.iter().enumerate() {
            @if place % 2 == 0 { rect.band x="0" y=(band.top) width=(WIDTH) height=(band.height) {} }
            text.lane x="12" y=(band.top + 29.0) { (band.lane.name()) }
        }
        (ticks(verdict.stop_ms, layout))
        @for band in &layout.bands {
            @for placed in &band.items { (item(placed, layout.scale)) }
        }
    }
}

/// Times count from the stop, or with none, from the session's start.
fn ticks(stop_ms: Option<u64>, layout: &Layout) -> Markup {
    let scale = layout.scale;
    let zero = stop_ms.unwrap_or(0) as f64;
    let step = axis::tick_step(scale.span_ms());
    let offsets = axis::multiples(
        step,
        scale.start_ms as f64 - zero,
        scale.end_ms as f64 - zero,
    );
    html! {
        @for offset_ms in offsets {
            @let x = scale.x((zero + offset_ms) as u64);
            @let is_stop = offset_ms == 0.0 && stop_ms.is_some();
            @let class = if is_stop { "zero" } else { "grid" };
            line class=(class) x1=(x) x2=(x) y1=(layout.top - 12.0) y2=(layout.bottom) {}
            text.tick.stop[is_stop] x=(x) y=(layout.top - 18.0) {
                @if is_stop {
                    "STOP"
                } @else {
                    @if offset_ms > 0.0 && zero > 0.0 { "+" }
                    (offset_ms / 1000.0) " s"
                }
            }
        }
    }
}

fn item(Placed { item, y, label_x }: &Placed, scale: Scale) -> Markup {
    let left = scale.x(item.from_ms);
    let right = scale.x(item.to_ms);
    html! {
        g class=(item.class) {
            rect x=(left) y=(y - 6.0) width=(round((right - left).max(5.0))) height="12" rx="3" {}
            @if item.has_outcome { circle cx=(right) cy=(y) r="8" {} }
            text x=(round(*label_x)) y=(y - 12.0) { (item.label) }
        }
    }
}

/// A finding's number, as the legend or the page's list has it.
fn pin(at: Point, place: usize, finding: &Finding) -> Markup {
    html! {
        g.pin.harmful[finding.harm] {
            circle cx=(at.x) cy=(at.y) r="9" {}
            text x=(at.x) y=(at.y + 4.0) { (place + 1) }
        }
    }
}
