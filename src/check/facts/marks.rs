//! When the server, the network and the app did what has no key.

use crate::scenario::disturbance::{Effect, Group, Kind};
use crate::timeline::Event;

#[derive(Clone, Debug, Default)]
pub(crate) struct Marks {
    pub(crate) interruptions: Vec<u64>,
    pub(crate) cancellations: Vec<u64>,
    pub(crate) losses: Vec<u64>,
    pub(crate) notes: Vec<u64>,
    pub(crate) disturbances: Vec<(u64, Kind)>,
    /// When the agent closed its connection.
    pub(crate) closes: Vec<u64>,
    /// From when to when the server could not be reached.
    pub(crate) outages: Vec<(u64, u64)>,
    /// The end of each second in which the machine had no time to spare.
    full_seconds: Vec<u64>,
    /// Those outages that were not of the app's own making.
    cuts: Vec<(u64, u64)>,
    /// Since when the connection has been bound to end, so that to close it is no choice of the app's.
    doomed_at: Option<u64>,
}

impl Marks {
    pub(super) fn observe(&mut self, at_ms: u64, event: &Event) {
        match event {
            Event::Interrupted => self.interruptions.push(at_ms),
            Event::ToolCallCancellation { .. } => self.cancellations.push(at_ms),
            Event::MachineFull => self.full_seconds.push(at_ms),
            Event::GoAway { .. } => self.doomed_at = Some(u64::MAX),
            Event::Disturbed { kind } => {
                self.disturbances.push((at_ms, *kind));
                if kind.group() == Group::Connection {
                    self.doomed_at = Some(at_ms);
                }
            }
            Event::ConnectionLost { good_until_ms, .. } => {
                self.losses.push(at_ms);
                self.outages.push((*good_until_ms, u64::MAX));
                self.cuts.push((*good_until_ms, u64::MAX));
            }
            Event::ConnectionClosed => {
                self.closes.push(at_ms);
                self.outages.push((at_ms, u64::MAX));
                self.cuts
                    .extend(self.doomed_at.map(|since| (since.min(at_ms), u64::MAX)));
            }
            Event::SetupComplete => {
                self.doomed_at = None;
                for spans in [&mut self.outages, &mut self.cuts] {
                    let ends = spans.iter_mut().rev().map(|(_, end)| end);
                    for end in ends.take_while(|end| **end == u64::MAX) {
                        *end = at_ms;
                    }
                }
            }
            _ => {}
        }
    }

    pub(crate) fn was_disturbed_by(&self, kinds: &[Kind]) -> bool {
        self.disturbances
            .iter()
            .any(|(_, kind)| kinds.contains(kind))
    }

    /// How much later than usual we have had a cascade's services answer.
    pub(crate) fn delay_of_ours_ms(&self) -> u64 {
        let rows = self.disturbances.iter().map(|(_, kind)| kind.row());
        rows.filter(|row| row.effect == Effect::Holds)
            .map(|row| row.lasts.as_millis() as u64)
            .sum()
    }

    /// Whoever was the cause.
    pub(crate) fn had_an_outage_between(&self, from_ms: u64, to_ms: u64) -> bool {
        let overlaps = |(since, until): &(u64, u64)| *since < to_ms && *until > from_ms;
        self.outages.iter().chain(&self.cuts).any(overlaps)
    }

    pub(crate) fn machine_was_full_between(&self, from_ms: u64, to_ms: u64) -> bool {
        let overlaps = |end_ms: &u64| (from_ms..to_ms.saturating_add(1000)).contains(end_ms);
        self.full_seconds.iter().any(overlaps)
    }

    pub(crate) fn was_cut_between(&self, from_ms: u64, to_ms: u64) -> bool {
        self.cuts
            .iter()
            .any(|(cut, until)| *cut < to_ms && *until > from_ms)
    }

    /// When the server cancelled its calls into a connection that was gone.
    pub(crate) fn lost_cancellations(&self) -> impl Iterator<Item = u64> {
        let is_lost = |(at_ms, kind): &&(u64, Kind)| {
            matches!(kind, Kind::Cancel | Kind::CancelReissue)
                && self.cancellations.iter().all(|arrived| arrived < at_ms)
                && self.was_cut_between(*at_ms, at_ms.saturating_add(1))
        };
        self.disturbances
            .iter()
            .filter(is_lost)
            .map(|(at_ms, _)| *at_ms)
    }
}
