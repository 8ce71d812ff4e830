//! Finds utterances in the PCM that arrives.

use std::collections::VecDeque;
use std::time::Duration;

use super::phrases::{FRAME, PhraseBook, Print};
use crate::audio::{self, MIC_RATE, resample};

/// Frames kept from before an onset, and searched after an end.
const LEAD: usize = 25;
/// Frames over which the quietest 100 ms is taken as the noise.
const NOISE_MEMORY: usize = 150;
/// Levels: under the first nothing is speech, and over the second everything is.
const QUIETEST: f32 = 12.0;
const LOUDEST_NOISE: f32 = 1500.0;
const OVER_NOISE: f32 = 2.2;
const LONGEST_FRAMES: usize = 50 * 130;

/// How an utterance comes to its end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Patience {
    /// Silence that must have been heard: a stream that just stops ends nothing.
    pub(super) silence: Duration,
    /// Time that must have passed since the last speech arrived.
    pub(super) wait: Duration,
}

#[derive(Debug)]
pub(super) struct Hearing {
    resampler: resample::Stream,
    partial: Vec<i16>,
    print: Print,
    /// When each frame of `print` arrived.
    arrivals: Vec<Duration>,
    /// The last five levels, and their means over time.
    recent: [f32; 5],
    noise: VecDeque<f32>,
    /// The level over which a frame is speech.
    loud: f32,
    frames: usize,
    open: Option<Patience>,
}

impl Hearing {
    pub(super) fn new() -> Self {
        let mut print = Print::default();
        print.push_silence(LEAD);
        let (arrivals, noise) = (vec![Duration::ZERO; LEAD], VecDeque::new());
        Self {
            resampler: Default::default(),
            partial: Vec::new(),
            print,
            arrivals,
            recent: [0.0; 5],
            noise,
            loud: LOUDEST_NOISE,
            frames: 0,
            open: None,
        }
    }

    pub(super) fn feed(&mut self, samples: Vec<i16>, rate: u32) {
        self.partial.extend(self.resampler.convert(samples, rate));
    }

    /// Listens on through what was fed, up to the next onset or end of speech. True at an onset.
    pub(super) fn listen(&mut self, now: Duration) -> bool {
        let mut used = 0;
        let mut onset = false;
        while let Some(frame) = self.partial[used..]
            .first_chunk()
            .filter(|_| !onset && !self.is_over(Duration::ZERO))
        {
            used += FRAME;
            self.frames += 1;
            self.print.push(frame);
            self.arrivals.push(now);
            let levels = &self.print.levels;
            self.recent[(self.frames - 1) % 5] = levels[levels.len() - 1];
            let last = &self.recent[..self.frames.min(5)];
            if self.noise.len() == NOISE_MEMORY {
                self.noise.pop_front();
            }
            // The first frames stand alone, because a stream may begin with speech.
            self.noise
                .push_back(last.iter().sum::<f32>() / last.len() as f32);
            let floor =
                self.noise.iter().fold(
                    f32::MAX,
                    |least, level| if *level < least { *level } else { least },
                );
            self.loud = (floor * OVER_NOISE).clamp(QUIETEST, LOUDEST_NOISE);
            onset = self.open.is_none()
                && levels[levels.len() - 2..]
                    .iter()
                    .all(|level| *level > self.loud);
        }
        self.partial.drain(..used);
        if self.open.is_none() {
            self.forget();
        }
        onset
    }

    fn forget(&mut self) {
        self.print.keep_last(LEAD);
        self.arrivals.drain(..self.arrivals.len() - LEAD);
    }

    /// Begins an utterance, and returns when its first sound arrived.
    pub(super) fn open(&mut self, patience: Patience) -> Duration {
        self.open = Some(patience);
        self.arrivals[self.arrivals.len() - 2]
    }

    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    fn last_speech(&self) -> usize {
        // Two frames in a row, since a single loud one may be noise.
        self.print
            .levels
            .windows(2)
            .rposition(|pair| pair[0].min(pair[1]) > self.loud)
            .map_or(0, |at| at + 1)
    }

    /// When the open utterance ends if no more speech comes.
    pub(super) fn deadline(&self) -> Option<Duration> {
        let (patience, last) = (self.open?, self.last_speech());
        let silence = audio::length((self.arrivals.len() - 1 - last) * FRAME, MIC_RATE);
        // Audio may come in a burst, faster than it would play.
        if silence > patience.wait.saturating_add(Duration::from_millis(500))
            || self.arrivals.len() > LONGEST_FRAMES
        {
            return Some(Duration::ZERO);
        }
        (silence >= patience.silence).then(|| self.arrivals[last].saturating_add(patience.wait))
    }

    pub(super) fn is_over(&self, now: Duration) -> bool {
        self.deadline().is_some_and(|deadline| deadline <= now)
    }

    /// Ends the utterance, and returns its words if they are in `book`.
    pub(super) fn close(&mut self, book: &PhraseBook) -> Option<String> {
        let end = self.last_speech() + LEAD;
        let mut print = self.print.clone();
        print.push_silence(LEAD);
        let words = book.recognise(&print, 0..end, self.loud);
        self.open = None;
        self.forget();
        // So that the end of this utterance is not taken for the start of the next.
        self.print = Print::default();
        self.print.push_silence(LEAD);
        (!words.is_empty()).then(|| words.join(" "))
    }

    /// How much audio has come.
    pub(super) fn offset(&self) -> Duration {
        audio::length(self.frames * FRAME, MIC_RATE)
    }
}
