//! The lane chart of one session: user, model, tool calls and backend, aligned on the stop.

use maud::{Markup, PreEscaped, html};

use super::tally::Tally;
use crate::check::facts::{Channel, Facts};
use crate::check::{Judged, Verdict};
use crate::finding::Kind;
use crate::text::{plain, shorten};

pub(super) const STYLE: &str = include_str!("chart.css");

const WIDTH: f64 = 980.0;
const LEFT: f64 = 96.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 44.0;
const ROW: f64 = 38.0;
/// A generous mean width of a letter at the labels' size, in bold.
const LETTER: f64 = 7.8;
const MOST_ITEMS: usize = 40;

/// A bar, or a point where it has no length, with a label above it.
struct Item {
    from: u64,
    to: u64,
    class: &'static str,
    label: String,
    /// Findings of these kinds are pinned here if they happened at this time.
    pins: (&'static [Kind], u64),
}

fn item(from: u64, to: u64, class: &'static str, label: String) -> Item {
    Item {
        from,
        to: to.max(from),
        class,
        label: plain(&shorten(&label, 90)),
        pins: (&[], 0),
    }
}

fn lanes(verdict: &Verdict, facts: &Facts) -> [(&'static str, Vec<Item>); 4] {
    use Kind::*;
    let user = facts.steps.utterances.iter().map(|said| {
        let label = if said.text.is_empty() {
            said.label.clone()
        } else {
            format!("“{}”", said.text)
        };
        item(
            said.when.ms,
            said.end_ms,
            if said.is_stop() { "user stop" } else { "user" },
            label,
        )
    });
    let sentences = verdict.sentences.iter().map(|said| {
        let (from, to) = said.played_ms.unwrap_or((said.at_ms, said.last_ms));
        let (class, label) = match &said.heard {
            Some(heard) if heard.is_empty() => ("ghost", format!("never played: “{}”", said.text)),
            Some(heard) => (
                if said.is_false { "harm" } else { "model" },
                format!("cut, heard as “{heard}”"),
            ),
            None => (
                if said.is_false { "harm" } else { "model" },
                format!("“{}”", said.text),
            ),
        };
        Item {
            pins: (&[FalseDenial, FalseConfirmation, MisleadingCut], said.at_ms),
            ..item(from, to, class, label)
        }
    });
    let points = |times: &[u64], label: &str| {
        times
            .iter()
            .map(|at| item(*at, *at, "mark", label.into()))
            .collect::<Vec<_>>()
    };
    let calls = facts.calls.ids().map(|id| {
        let call = &facts.calls[id];
        let dropped = call
            .died
            .filter(|died| call.answered.is_none_or(|answered| *died < answered));
        let fate = match dropped {
            Some(_) if call.cancelled => ", cancelled",
            Some(_) => ", dropped",
            None => "",
        };
        let label = format!(
            "call {}: {}{fate}",
            id.index() + 1,
            facts.keys[facts.calls.key(id)].wording
        );
        let end = dropped.or(call.answered).map_or(call.made.ms, |end| end.ms);
        Item {
            pins: (&[ReissuedCall, CallAfterStop, UnansweredCall], call.made.ms),
            ..item(call.made.ms, end, "call", label)
        }
    });
    let mut notes: Vec<u64> = facts
        .tellings
        .iter()
        .filter(|telling| telling.by == Channel::Note)
        .map(|telling| telling.when.ms)
        .collect();
    notes.dedup();
    let jobs = facts.jobs.iter().map(|job| {
        let end = job.ended_at().unwrap_or(job.started_at);
        let is = |kind| {
            verdict
                .findings
                .iter()
                .filter(|finding| finding.kind == kind)
                .flat_map(|finding| &finding.evidence)
                .any(|evidence| evidence.at_ms == end)
        };
        let harmful = is(DoubleBooking) || is(CommitAfterStop);
        let (class, outcome) = match (job.committed_at, job.cancelled_at) {
            (Some(_), _) if job.undone_at.is_some() => ("job", "undone"),
            (Some(_), _) => (
                if harmful { "harm ends" } else { "good ends" },
                verdict.done.as_str(),
            ),
            (None, Some(_)) => ("ghost ends", "cancelled"),
            (None, None) => ("job", "no outcome"),
        };
        let again = if is(DoubleBooking) { " again" } else { "" };
        let label = format!("{}: {outcome}{again}", facts.keys[job.key].wording);
        Item {
            pins: (&[DoubleBooking, CommitAfterStop, UntoldCommit], end),
            ..item(job.started_at, end, class, label)
        }
    });
    let (interruptions, losses) = (
        points(&facts.marks.interruptions, "interrupted"),
        points(&facts.marks.losses, "connection lost"),
    );
    [
        ("User", user.collect()),
        (
            "Model",
            sentences.chain(interruptions).chain(losses).collect(),
        ),
        (
            "Tool calls",
            calls
                .chain(points(&facts.marks.cancellations, "cancellation"))
                .chain(points(&notes, "status note"))
                .collect(),
        ),
        ("Backend", jobs.collect()),
    ]
}

struct Placed {
    item: Item,
    y: f64,
    label_x: f64,
}

/// Puts each item in the first row where neither it nor its label touches another's.
fn place(mut items: Vec<Item>, top: f64, x: &impl Fn(u64) -> f64) -> (Vec<Placed>, f64) {
    items.sort_by_key(|item| item.from);
    let mut ends: Vec<f64> = Vec::new();
    let each = items.into_iter().take(MOST_ITEMS).map(|item| {
        let width = item.label.chars().count() as f64 * LETTER;
        // An outcome is labelled where it happens.
        let wanted = if item.class.ends_with("ends") {
            x(item.to) - width
        } else {
            x(item.from)
        };
        let label_x = wanted.min(WIDTH - 4.0 - width).max(LEFT);
        let row = ends
            .iter()
            .position(|end| *end + 10.0 < label_x.min(x(item.from)))
            .unwrap_or(ends.len());
        ends.resize(ends.len().max(row + 1), 0.0);
        ends[row] = (label_x + width).max(x(item.to) + 12.0);
        Placed {
            item,
            y: top + row as f64 * ROW + 26.0,
            label_x,
        }
    });
    (each.collect(), ends.len().max(1) as f64 * ROW + 8.0)
}

/// A round step that gives at most a dozen ticks.
pub(super) fn tick_step(span: f64) -> f64 {
    let power = 10f64.powf((span.max(1e-9) / 12.0).log10().floor());
    [1.0, 2.0, 5.0, 10.0]
        .map(|n| n * power)
        .into_iter()
        .find(|step| span / step <= 12.0)
        .unwrap_or(10.0 * power)
}

pub(super) fn round(x: f64) -> f64 {
    (x * 10.0).round() / 10.0
}

/// `standalone` adds the style, a title and a legend, which a page has of its own.
pub(super) fn chart(Judged { verdict, facts, .. }: &Judged, standalone: bool) -> Markup {
    let lanes = lanes(verdict, facts);
    let all = || lanes.iter().flat_map(|(_, items)| items);
    let start = all()
        .map(|item| item.from)
        .min()
        .unwrap_or(0)
        .saturating_sub(200);
    let end = all()
        .map(|item| item.to)
        .chain(verdict.findings.iter().map(|finding| finding.at_ms))
        .max()
        .unwrap_or(0)
        .max(start + 1000)
        + 300;
    let scale = (RIGHT - LEFT) / (end - start) as f64;
    let x = |at: u64| round(LEFT + at.saturating_sub(start) as f64 * scale);
    let mut bottom = TOP + if standalone { 24.0 } else { 0.0 };
    let top = bottom;
    let lanes = lanes.map(|(name, items)| {
        let (placed, height) = place(items, bottom, &x);
        bottom += height;
        (name, placed, bottom - height, height)
    });

    let zero = verdict.stop_ms.unwrap_or(0) as f64;
    let step = tick_step((end - start) as f64);
    let ticks =
        ((start as f64 - zero) / step).ceil() as i64..=((end as f64 - zero) / step).floor() as i64;
    let mut pins: Vec<(f64, f64)> = Vec::new();
    for finding in &verdict.findings {
        let mut placed = lanes.iter().flat_map(|(_, placed, ..)| placed);
        let host = placed.find(|placed| {
            placed.item.pins.0.contains(&finding.kind) && placed.item.pins.1 == finding.at_ms
        });
        let lane = &lanes[if finding.kind == Kind::NoCancellation {
            2
        } else {
            3
        }];
        let at = host.map_or(finding.at_ms, |host| {
            if finding.kind.is_about_words() {
                host.item.from
            } else {
                finding.at_ms
            }
        });
        let (mut pin_x, pin_y) = (x(at), host.map_or(lane.2 + 26.0, |host| host.y));
        while pins
            .iter()
            .any(|(x, y)| *y == pin_y && (x - pin_x).abs() < 19.0)
        {
            pin_x += 20.0;
        }
        pins.push((pin_x, pin_y));
    }
    let title = plain(&format!(
        "{} run {}, {} input, target: {}",
        shorten(&verdict.scenario, 60),
        verdict.run,
        verdict.input,
        verdict.target
    ));
    let height = bottom
        + 8.0
        + if standalone {
            24.0 * verdict.findings.len() as f64 + 8.0
        } else {
            0.0
        };
    let pin = |x: f64, y: f64, number: usize, harm: bool| {
        html! {
            g.pin.harmful[harm] { circle cx=(x) cy=(y) r="9" {} text x=(x) y=(y + 4.0) { (number + 1) } }
        }
    };
    html! {
        svg.chart xmlns=[standalone.then_some("http://www.w3.org/2000/svg")] viewBox={ "0 0 " (WIDTH) " " (height) } role="img"
            aria-label={ "Lane chart of " (title) } data-start=(start) data-scale=(scale) data-left=(LEFT) {
            @if standalone {
                style { (PreEscaped(STYLE)) }
                rect.paper width=(WIDTH) height=(height) rx="8" {}
                text.lane x="12" y="22" { (title) }
            }
            @for (at, (name, _, y, height)) in lanes.iter().enumerate() {
                @if at % 2 == 0 { rect.band x="0" y=(y) width=(WIDTH) height=(height) {} }
                text.lane x="12" y=(y + 29.0) { (name) }
            }
            @for tick in ticks {
                @let at = x((zero + tick as f64 * step) as u64);
                @let is_stop = tick == 0 && verdict.stop_ms.is_some();
                line class=(if is_stop { "zero" } else { "grid" }) x1=(at) x2=(at) y1=(top - 12.0) y2=(bottom) {}
                text.tick.stop[is_stop] x=(at) y=(top - 18.0) {
                    @if is_stop { "STOP" } @else { @if tick > 0 && zero > 0.0 { "+" } (tick as f64 * step / 1000.0) " s" }
                }
            }
            @for Placed { item, y, label_x } in lanes.iter().flat_map(|(_, placed, ..)| placed) {
                g class=(item.class) {
                    rect x=(x(item.from)) y=(y - 6.0) width=(round((x(item.to) - x(item.from)).max(5.0))) height="12" rx="3" {}
                    @if item.class.ends_with("ends") { circle cx=(x(item.to)) cy=(y) r="8" {} }
                    text x=(round(*label_x)) y=(y - 12.0) { (item.label) }
                }
            }
            @for (number, (finding, (x, y))) in verdict.findings.iter().zip(&pins).enumerate() {
                (pin(*x, *y, number, finding.harm))
                @if standalone {
                    @let y = bottom + 20.0 + 24.0 * number as f64;
                    (pin(22.0, y, number, finding.harm))
                    text x="38" y=(y + 4.0) { (plain(&finding.kind.headline(&verdict.done))) " (" (finding.kind) ")" }
                }
            }
            @if !standalone { line.cursor x1="0" x2="0" y1=(top - 12.0) y2=(bottom) {} }
        }
    }
}

/// The session that shows the most: the gravest finding, then the most findings, then the first.
pub(super) fn most_telling(tally: &Tally) -> Option<&Judged> {
    let gravest = |verdict: &Verdict| {
        verdict
            .findings
            .first()
            .map_or(usize::MAX, |finding| finding.kind as usize)
    };
    tally.charted.iter().min_by_key(|Judged { verdict, .. }| {
        (gravest(verdict), std::cmp::Reverse(verdict.findings.len()))
    })
}

pub(super) fn standalone(tally: &Tally) -> String {
    most_telling(tally)
        .map(|judged| chart(judged, true).into_string() + "\n")
        .unwrap_or_default()
}
