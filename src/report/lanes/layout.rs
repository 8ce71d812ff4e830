//! Where everything on a lane chart goes. No two items of a row touch, nor do their labels, and no
//! pin covers another.

use super::items::{Item, Lane};
use crate::check::{Finding, Judged};
use crate::report::axis::round;

pub(super) const WIDTH: f64 = 980.0;
pub(super) const LEFT: f64 = 96.0;
const RIGHT: f64 = WIDTH - 24.0;
const ROW_HEIGHT: f64 = 38.0;
/// From the top of a row to the middle of its bars.
const ROW_MIDDLE: f64 = 26.0;
/// A generous mean width of a letter at the labels' size, in bold.
const LETTER_WIDTH: f64 = 7.8;
const PIN_WIDTH: f64 = 19.0;
const MOST_ITEMS: usize = 40;

/// The stretch of time that the chart shows.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    pub(super) start_ms: u64,
    pub(super) end_ms: u64,
}

pub(super) struct Layout {
    pub(super) scale: Scale,
    pub(super) top: f64,
    pub(super) bottom: f64,
    /// In the order of [`Lane::ALL`].
    pub(super) bands: Vec<Band>,
    /// One for each finding, in their order.
    pub(super) pins: Vec<Point>,
}

/// A lane, with its items in rows.
pub(super) struct Band {
    pub(super) lane: Lane,
    pub(super) top: f64,
    pub(super) height: f64,
    pub(super) items: Vec<Placed>,
}

pub(super) struct Placed {
    pub(super) item: Item,
    pub(super) y: f64,
    pub(super) label_x: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) x: f64,
    pub(super) y: f64,
}

impl Scale {
    /// All the items and findings, with a margin, and at least a second.
    fn covering(lanes: &[Vec<Item>], findings: &[Finding]) -> Self {
        let items = lanes.iter().flatten();
        let first_ms = items.clone().map(|item| item.from_ms).min().unwrap_or(0);
        let start_ms = first_ms.saturating_sub(200);
        let mut last_ms = start_ms + 1000;
        for item in items {
            last_ms = last_ms.max(item.to_ms);
        }
        for finding in findings {
            last_ms = last_ms.max(finding.at_ms);
        }
        Self {
            start_ms,
            end_ms: last_ms + 300,
        }
    }

    pub(super) fn span_ms(self) -> f64 {
        (self.end_ms - self.start_ms) as f64
    }

    pub(super) fn pixels_a_ms(self) -> f64 {
        (RIGHT - LEFT) / self.span_ms()
    }

    pub(super) fn x(self, at_ms: u64) -> f64 {
        round(LEFT + at_ms.saturating_sub(self.start_ms) as f64 * self.pixels_a_ms())
    }
}

impl Layout {
    pub(super) fn new(judged: &Judged, top: f64) -> Self {
        let findings = &judged.verdict.findings;
        let items = Lane::ALL.map(|lane| lane.items(judged));
        let mut layout = Self {
            scale: Scale::covering(&items, findings),
            top,
            bottom: top,
            bands: Vec::new(),
            pins: Vec::new(),
        };
        for (lane, items) in Lane::ALL.into_iter().zip(items) {
            layout.add_band(lane, items);
        }
        for finding in findings {
            layout.add_pin(finding);
        }
        layout
    }

    /// Puts each item in the first row that is free by then.
    fn add_band(&mut self, lane: Lane, mut items: Vec<Item>) {
        items.sort_by_key(|item| item.from_ms);
        items.truncate(MOST_ITEMS);
        let top = self.bottom;
        let mut row_ends: Vec<f64> = Vec::new();
        let mut placed = Vec::new();
        for item in items {
            let label_x = self.label_x(&item);
            let left = label_x.min(self.scale.x(item.from_ms));
            let right = (label_x + label_width(&item)).max(self.scale.x(item.to_ms) + 12.0);
            let row = match row_ends.iter().position(|end| end + 10.0 < left) {
                Some(row) => {
                    row_ends[row] = right;
                    row
                }
                None => {
                    row_ends.push(right);
                    row_ends.len() - 1
                }
            };
            let y = top + row as f64 * ROW_HEIGHT + ROW_MIDDLE;
            placed.push(Placed { item, y, label_x });
        }
        let height = row_ends.len().max(1) as f64 * ROW_HEIGHT + 8.0;
        self.bottom += height;
        self.bands.push(Band {
            lane,
            top,
            height,
            items: placed,
        });
    }

    /// A label starts with its item, or ends at its outcome, as far as the chart's edges allow.
    fn label_x(&self, item: &Item) -> f64 {
        let width = label_width(item);
        let wanted = if item.has_outcome {
            self.scale.x(item.to_ms) - width
        } else {
            self.scale.x(item.from_ms)
        };
        wanted.min(WIDTH - 4.0 - width).max(LEFT)
    }

    fn add_pin(&mut self, finding: &Finding) {
        let mut pin = self.place_for(finding);
        while self
            .pins
            .iter()
            .any(|other| other.y == pin.y && (other.x - pin.x).abs() < PIN_WIDTH)
        {
            pin.x += PIN_WIDTH + 1.0;
        }
        self.pins.push(pin);
    }

    /// On the item that the finding is about, or else in its lane's first row.
    fn place_for(&self, finding: &Finding) -> Point {
        let band = &self.bands[Lane::of(finding) as usize];
        let host = band
            .items
            .iter()
            .find(|placed| placed.item.pinned_at_ms == Some(finding.at_ms));
        let at_ms = match host {
            // A sentence is drawn where it played, which may be after it came.
            Some(host) if band.lane == Lane::Model => host.item.from_ms,
            _ => finding.at_ms,
        };
        Point {
            x: self.scale.x(at_ms),
            y: host.map_or(band.top + ROW_MIDDLE, |host| host.y),
        }
    }
}

fn label_width(item: &Item) -> f64 {
    item.label.chars().count() as f64 * LETTER_WIDTH
}
