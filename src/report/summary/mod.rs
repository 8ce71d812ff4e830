//! What a summary says, whatever its format: a file for each of its sections.

mod gate;
mod headlines;
mod lead;
mod not_judged;
mod notes;
mod scenarios;
mod sessions;
mod study;
mod windows;

use super::blocks::Block;
use super::tally::Tally;
pub(super) use gate::{gate, why_no_pass};
pub(super) use lead::{lead, repeats, source};
pub(super) use not_judged::{gaps, left_open, not_judged};
pub(super) use notes::notes;
pub(super) use scenarios::scenarios;
pub(super) use sessions::offset;
pub(super) use study::study;

/// How many rows a format has room for.
#[derive(Clone, Copy)]
pub(super) struct Room {
    groups: usize,
    sessions: usize,
}

pub(super) const BRIEF: Room = Room {
    groups: 30,
    sessions: 24,
};
pub(super) const FULL: Room = Room {
    groups: 1000,
    sessions: 200,
};

pub(super) fn blocks(tally: &Tally, room: Room) -> Vec<Block> {
    let families = tally.families();
    let mut blocks = lead(tally, &families);
    blocks.extend(scenarios(&families, room));
    blocks.extend(study(tally));
    blocks.extend(sessions::sessions(tally, &families, room));
    blocks.extend(notes(tally));
    blocks.extend(not_judged(tally));
    blocks.extend(gate(tally));
    blocks
}
