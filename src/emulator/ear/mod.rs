//! The ear: finds utterances in the PCM that arrives, and knows their words if it knows their clips.

mod clips;
mod pause;
mod print;
mod spectra;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crate::audio::{self, MIC_RATE, resample};
use crate::bounded::keep;
pub(super) use clips::Clips;
use print::{FRAME, Print};

/// Frames kept from before an onset, and searched after an end.
const LEAD: usize = 25;
/// Frames over which the quietest 100 ms is taken as the noise.
const NOISE_MEMORY: usize = 150;
/// Levels: under the first nothing is speech, and over the second everything is.
const QUIETEST: f32 = 12.0;
const LOUDEST_NOISE: f32 = 1500.0;
const OVER_NOISE: f32 = 2.2;
/// Frames whose mean is one measure of the noise: 100 ms.
const NOISE_WINDOW: usize = 5;
/// Audio may come in a burst. This much more silence than the wait ends an utterance at once.
const BURST: Duration = Duration::from_millis(500);
const LONGEST_FRAMES: usize = 50 * 130;

/// How an utterance comes to its end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Patience {
    /// Silence that must have been heard: a stream that just stops ends nothing.
    pub(super) silence: Duration,
    /// Time that must have passed since the last speech arrived.
    pub(super) wait: Duration,
}

/// Follows the level of the room, to tell speech from it.
#[derive(Debug)]
struct Noise {
    recent: VecDeque<f32>,
    /// The means of `recent` over time.
    means: VecDeque<f32>,
    /// The level over which a frame is speech.
    loud: f32,
}

impl Noise {
    fn hear(&mut self, level: f32) {
        keep(&mut self.recent, level, NOISE_WINDOW);
        if self.means.len() == NOISE_MEMORY {
            self.means.pop_front();
        }
        // The first frames stand alone, because a stream may begin with speech.
        self.means
            .push_back(self.recent.iter().sum::<f32>() / self.recent.len() as f32);
        // Not `f32::min`, whose care for NaN is slow here.
        let floor = self.means.iter().fold(
            f32::MAX,
            |least, mean| if *mean < least { *mean } else { least },
        );
        self.loud = (floor * OVER_NOISE).clamp(QUIETEST, LOUDEST_NOISE);
    }

    /// Two loud frames in a row, since a single one may be noise.
    fn is_speech(&self, pair: &[f32]) -> bool {
        pair.iter().all(|level| *level > self.loud)
    }
}

#[derive(Debug)]
pub(super) struct Ear {
    clips: Arc<Clips>,
    resampler: resample::Stream,
    /// Samples that have not been listened to yet.
    unheard: Vec<i16>,
    /// The open utterance, and always some frames before it.
    print: Print,
    /// When each frame of `print` arrived.
    arrivals: Vec<Duration>,
    noise: Noise,
    frames: usize,
    open: Option<Patience>,
    /// The frame of `print` until which the speaker is only pausing.
    pauses_until: usize,
}

impl Ear {
    pub(super) fn new(clips: Arc<Clips>) -> Self {
        Self {
            clips,
            resampler: resample::Stream::default(),
            unheard: Vec::new(),
            print: Print::silence(LEAD),
            arrivals: vec![Duration::ZERO; LEAD],
            noise: Noise {
                recent: VecDeque::new(),
                means: VecDeque::new(),
                loud: LOUDEST_NOISE,
            },
            frames: 0,
            open: None,
            pauses_until: 0,
        }
    }

    pub(super) fn feed(&mut self, samples: Vec<i16>, rate: u32) {
        self.unheard.extend(self.resampler.convert(samples, rate));
    }

    /// Listens on through what was fed, up to the next onset or end of speech. True at an onset.
    pub(super) fn listen(&mut self, now: Duration) -> bool {
        let mut used = 0;
        let mut onset = false;
        while !onset
            && !self.is_over()
            && let Some(frame) = self.unheard[used..].first_chunk()
        {
            used += FRAME;
            self.frames += 1;
            self.print.push(frame);
            self.arrivals.push(now);
            let last_two = &self.print.levels[self.print.levels.len() - 2..];
            self.noise.hear(last_two[1]);
            onset = self.open.is_none() && self.noise.is_speech(last_two);
        }
        self.unheard.drain(..used);
        if self.open.is_none() {
            self.keep_only_the_lead();
        }
        onset
    }

    fn keep_only_the_lead(&mut self) {
        self.print.keep_last(LEAD);
        self.arrivals.drain(..self.arrivals.len() - LEAD);
    }

    /// Begins an utterance, and returns when its first sound arrived.
    pub(super) fn open(&mut self, patience: Patience) -> Duration {
        self.open = Some(patience);
        self.pauses_until = 0;
        self.arrivals[self.arrivals.len() - 2]
    }

    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// The last frame of speech.
    fn last_speech(&self) -> usize {
        let pair = self
            .print
            .levels
            .windows(2)
            .rposition(|pair| self.noise.is_speech(pair));
        pair.map_or(0, |at| at + 1)
    }

    /// When the open utterance ends if no more speech comes.
    pub(super) fn deadline(&self) -> Option<Duration> {
        let patience = self.open?;
        if self.arrivals.len() < self.pauses_until {
            return None;
        }
        let last = self.last_speech();
        let silence = audio::length((self.arrivals.len() - 1 - last) * FRAME, MIC_RATE);
        if silence > patience.wait.saturating_add(BURST) || self.arrivals.len() > LONGEST_FRAMES {
            Some(Duration::ZERO)
        } else if silence >= patience.silence {
            Some(self.arrivals[last].saturating_add(patience.wait))
        } else {
            None
        }
    }

    /// Whether the silence is a pause within a known line. If so, the deadline is put off.
    pub(super) fn waits_out_a_pause(&mut self) -> bool {
        let silent = self.arrivals.len() - 1 - self.last_speech();
        let end = self.clips.end_of_pause(&self.print, silent);
        self.pauses_until = end.unwrap_or(0);
        end.is_some()
    }

    /// Those of the open utterance, once a second of it has come.
    pub(super) fn first_words(&self) -> Option<String> {
        self.clips.first_words(&self.print)
    }

    /// Whether the open utterance has ended, whatever the time.
    pub(super) fn is_over(&self) -> bool {
        self.deadline() == Some(Duration::ZERO)
    }

    /// Ends the utterance, and returns its words if it knows them.
    pub(super) fn close(&mut self) -> Option<String> {
        let end = self.last_speech() + LEAD;
        self.open = None;
        // So that the end of this utterance is not taken for the start of the next.
        let mut print = std::mem::replace(&mut self.print, Print::silence(LEAD));
        self.keep_only_the_lead();
        print.push_silence(LEAD);
        let texts = self.clips.recognise(&print, 0..end, self.noise.loud);
        if texts.is_empty() {
            self.clips.recognise_stretched(&print).map(String::from)
        } else {
            Some(texts.join(" "))
        }
    }

    /// How much audio has come.
    pub(super) fn offset(&self) -> Duration {
        audio::length(self.frames * FRAME, MIC_RATE)
    }
}
