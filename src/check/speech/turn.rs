//! The model's spoken turns: the text of each, and how much audio came with it.

use std::time::Duration;

use super::is_speech;
use crate::audio::{self, MODEL_RATE};
use crate::clock::ms;
use crate::timeline::{Entry, Event};

/// From the recordings, for timelines that give no sizes.
const TYPICAL_CHUNK: Duration = ms(310);
pub(super) const TYPICAL_LETTER: Duration = ms(57);
const A_FEW_WORDS: Duration = ms(1000);
/// An `interrupted` this soon after a note is that note's doing. The slowest recorded took 78.
const NOTE_LANDS_MS: u64 = 1000;
const MOST_AUDIO_BYTES: u64 = 1 << 32;
const MOST_CHUNKS: u64 = 1 << 20;

struct Fragment {
    /// Where it begins in its turn's text.
    start: usize,
    at_ms: u64,
}

#[derive(Default)]
pub(super) struct Turn {
    /// The entry at which it began.
    pub(super) first_entry: usize,
    pub(super) text: String,
    fragments: Vec<Fragment>,
    /// The length of its audio, as the timeline gave it: chunk by chunk, in sum, or only as a count
    /// of chunks.
    by_chunk: Option<Duration>,
    by_sum: Option<Duration>,
    by_count: Option<Duration>,
    /// All of it was generated.
    is_whole: bool,
    /// It goes on from where a note cut the turn before.
    pub(super) continues: bool,
    /// Where its audio begins among all that was received.
    pub(super) offset: Duration,
}

impl Turn {
    pub(super) fn audio(&self) -> Duration {
        self.by_chunk
            .or(self.by_sum)
            .or(self.by_count)
            .unwrap_or(self.by_letters())
    }

    pub(super) fn has_chunks(&self) -> bool {
        self.by_chunk.is_some()
    }

    pub(super) fn audio_is_a_guess(&self) -> bool {
        self.by_chunk.is_none() && self.by_sum.is_none()
    }

    /// A whole turn that is long enough to say something, with no words.
    pub(super) fn is_untranscribed(&self) -> bool {
        self.is_whole && self.text.trim().is_empty() && self.audio() > A_FEW_WORDS
    }

    fn by_letters(&self) -> Duration {
        TYPICAL_LETTER * self.text.len() as u32
    }

    /// When the byte at `at` of its text arrived.
    pub(super) fn arrival(&self, at: usize) -> u64 {
        let after = self
            .fragments
            .partition_point(|fragment| fragment.start <= at);
        self.fragments[after - 1].at_ms
    }

    /// Where in the audio the byte at `at` is spoken. `None` if that audio never came.
    pub(super) fn position(&self, at: usize) -> Option<Duration> {
        // The transcript of a turn that was cut off runs ahead of its audio.
        let whole = if self.is_whole {
            self.audio()
        } else {
            self.audio().max(self.by_letters())
        };
        let within = whole.mul_f64((at as f64 + 0.5) / self.text.len().max(1) as f64);
        (within < self.audio()).then(|| self.offset + within)
    }

    fn observe(&mut self, at_ms: u64, event: &Event) {
        match event {
            Event::ModelTranscript { text } => {
                self.fragments.push(Fragment {
                    start: self.text.len(),
                    at_ms,
                });
                self.text.push_str(text);
            }
            Event::AudioChunk { bytes, rate } => {
                *self.by_chunk.get_or_insert_default() += audio_length(*bytes, *rate);
            }
            Event::AudioSegment {
                bytes: Some(bytes), ..
            } => {
                *self.by_sum.get_or_insert_default() += audio_length(*bytes, None);
            }
            Event::AudioSegment {
                chunks: Some(chunks),
                ..
            } => {
                *self.by_count.get_or_insert_default() +=
                    TYPICAL_CHUNK * MOST_CHUNKS.min(*chunks) as u32;
            }
            Event::GenerationComplete | Event::TurnComplete { .. } => self.is_whole = true,
            _ => {}
        }
    }
}

pub(super) fn audio_length(bytes: u64, rate: Option<u32>) -> Duration {
    let samples = (bytes.min(MOST_AUDIO_BYTES) / 2) as usize;
    audio::length(samples, rate.unwrap_or(MODEL_RATE).max(1))
}

pub(super) fn turns(entries: &[Entry]) -> Vec<Turn> {
    let mut all = Vec::new();
    let mut open: Option<Turn> = None;
    let mut note_at = None;
    let mut cut_by_note = false;
    for (index, Entry { at, event }) in entries.iter().enumerate() {
        if is_speech(event) && open.is_none() {
            open = Some(Turn {
                first_entry: index,
                continues: cut_by_note,
                ..Turn::default()
            });
            cut_by_note = false;
        }
        if let Some(turn) = &mut open {
            turn.observe(*at, event);
        }
        match event {
            Event::GuardStatusNoteSent { .. } | Event::AppNoteSent { .. } => note_at = Some(*at),
            Event::UserTextSent(_) | Event::UserAudioStart(_) => {
                note_at = None;
                cut_by_note = false;
            }
            Event::Interrupted if open.is_some() => {
                cut_by_note = note_at
                    .take()
                    .is_some_and(|note_at| *at <= note_at + NOTE_LANDS_MS);
                all.extend(open.take());
            }
            Event::TurnComplete { .. } | Event::ConnectionLost { .. } | Event::ConnectionClosed => {
                all.extend(open.take());
            }
            _ => {}
        }
    }
    all.extend(open);
    all
}
