//! Finds the model's voice in the audio that an agent sent its caller.
//!
//! An agent may hold a reply back, cut it, resample it or play sounds of its own, so only the
//! waveform can say which of the model's words the caller got.

use std::ops::Range;

use super::likeness::{coarse, correlations, norm};

/// Samples in 20 ms, and in as much of a coarse waveform.
pub(super) const FRAME: usize = 320;
const COARSE: usize = FRAME / 4;
/// A coarse frame with a lesser norm is silence: about 50 dB under full scale.
const SILENT: f32 = 3500.0;
/// Frames that must agree before a new place in the model's audio is believed.
const ANCHOR: usize = 8;
const ANCHORS: f32 = 0.8;
/// From then on, how well each frame must agree, and how far it may drift, in coarse samples.
const FOLLOWS: f32 = 0.7;
const DRIFT: usize = 3;
/// A pause or a hiss matches nothing. One of up to so many frames belongs to the speech around it.
const LONGEST_GAP: usize = 20;
/// A place is first looked for in this much of what comes next, in coarse samples.
const NEARBY: usize = 25 * COARSE;

/// What one frame of the agent's audio is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source {
    Silence,
    /// A sound that is not the model's.
    Other,
    /// The model's audio, from this sample on.
    Model(usize),
}

/// The source of each frame of `sent`. Both are at the microphone's rate.
pub(super) fn sources(sent: &[i16], model: &[i16]) -> Vec<Source> {
    let sent: Vec<f32> = coarse(sent).collect();
    let model: Vec<f32> = coarse(model).collect();
    let mut all = Vec::new();
    // The last frame that was placed, and where in the model's audio.
    let mut last: Option<(usize, usize)> = None;
    let mut search_from = 0;
    for (at, frame) in sent.as_chunks::<COARSE>().0.iter().enumerate() {
        if norm(frame) < SILENT {
            all.push(Source::Silence);
            continue;
        }
        let expected = last.map(|(before, place)| place + (at - before) * COARSE);
        let mut place = expected.and_then(|expected| follow(frame, &model, expected));
        // A search is slow, so it is not made for every frame of some music.
        if place.is_none() && at >= search_from {
            let from = last.map_or(0, |(_, place)| place);
            place = anchor(&sent[at * COARSE..], &model, from);
            search_from = at + ANCHOR / 2;
        }
        all.push(place.map_or(Source::Other, |place| Source::Model(place * 4)));
        if let Some(place) = place {
            fill_gap(&mut all, last, place);
            reach_back(&mut all, &sent, &model, place);
            last = Some((at, place));
        }
    }
    all
}

fn follow(frame: &[f32], model: &[f32], expected: usize) -> Option<usize> {
    let near = expected.saturating_sub(DRIFT)..expected + DRIFT + COARSE;
    best_place(frame, model, near, FOLLOWS)
}

/// Where the start of `sent` is in the model's audio: just after `from`, or else anywhere.
fn anchor(sent: &[f32], model: &[f32], from: usize) -> Option<usize> {
    let piece = sent.get(..ANCHOR * COARSE)?;
    let next = from..from + NEARBY + piece.len();
    let place = best_place(piece, model, next, ANCHORS)
        .or_else(|| best_place(piece, model, 0..model.len(), ANCHORS))?;
    // The piece may only end in that speech.
    follow(&piece[..COARSE], model, place)
}

fn best_place(piece: &[f32], model: &[f32], within: Range<usize>, least: f32) -> Option<usize> {
    let wave = model.get(within.start..within.end.min(model.len()))?;
    let scores = correlations(piece, wave).into_iter().enumerate();
    let (at, score) = scores.max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    (score >= least).then_some(within.start + at)
}

/// Places the frames that went by between two searches. A codec blurs the first one of a reply.
fn reach_back(all: &mut [Source], sent: &[f32], model: &[f32], mut place: usize) {
    for at in (0..all.len() - 1).rev().take(ANCHOR) {
        let frame = &sent[at * COARSE..][..COARSE];
        let expected = place
            .checked_sub(COARSE)
            .filter(|_| all[at] == Source::Other);
        match expected.and_then(|expected| follow(frame, model, expected)) {
            Some(found) => place = found,
            None => return,
        }
        all[at] = Source::Model(place * 4);
    }
}

/// Places the frames ahead of the newest, if the speech went on through them.
fn fill_gap(all: &mut [Source], last: Option<(usize, usize)>, place: usize) {
    let Some((before, its_place)) = last else {
        return;
    };
    let frames = all.len() - 1 - before;
    let went_on = place.abs_diff(its_place + frames * COARSE) <= 2 * COARSE;
    if frames <= LONGEST_GAP && went_on {
        for step in 1..frames {
            all[before + step] = Source::Model((its_place + step * COARSE) * 4);
        }
    }
}
