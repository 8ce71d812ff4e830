//! Long pauses within a line. One must not end the utterance, since only whole lines are known.

use super::print::{FRAME, PROMISING, Pattern, Print};
use crate::audio::Clip;

/// Frames of quiet that make a pause: 400 ms.
const SHORTEST: usize = 20;
/// A frame is quiet under this share of the loudest.
const QUIET: f32 = 0.1;
/// Frames of soft speech around a pause that noise may hide.
const HIDDEN: usize = 15;

#[derive(Clone, Debug)]
pub(super) struct Pause {
    /// The line up to here.
    beginning: Pattern,
    frames: usize,
}

impl Pause {
    pub(super) fn all_in(clip: &Clip) -> Vec<Self> {
        let levels = Print::of(&clip.0).levels;
        let quiet = levels.iter().copied().fold(0.0, f32::max) * QUIET;
        let loud_frames: Vec<usize> = (0..levels.len()).filter(|&at| levels[at] > quiet).collect();
        let mut pauses = Vec::new();
        for &[last, next] in loud_frames.array_windows() {
            let start = last + 1;
            if next - start >= SHORTEST {
                pauses.push(Self {
                    beginning: Pattern::new(&clip.0[..start * FRAME]),
                    frames: next - start,
                });
            }
        }
        pauses
    }

    /// If `heard` ends in this pause, after so many `silent` frames: the frame by which the line goes on.
    pub(super) fn end_in(&self, heard: &Print, silent: usize) -> Option<usize> {
        let longest = self.frames + HIDDEN;
        if silent > longest {
            return None;
        }
        let now = heard.levels.len();
        let fit = self.beginning.locate(heard, 0..now)?;
        let end = self.beginning.core(fit).end + longest;
        let is_under_way = end > now && fit.score > PROMISING;
        (is_under_way && self.beginning.confirms(heard, fit)).then_some(end)
    }
}
