//! Joins transcript fragments into sentences, and works out which of their words were played.
//!
//! The API gives no word times, so a turn's characters are spread evenly over its audio, and a
//! word counts as heard if its middle played.

use std::ops::Range;
use std::time::Duration;

use serde::Serialize;

use crate::audio::playback::{Playback, Stretch};
use crate::audio::{self, MODEL_RATE};
use crate::clock::ms;
use crate::language::claim::{self, Says};
use crate::timeline::{Entry, Event};

/// From the recordings, for timelines that give no sizes.
const TYPICAL_CHUNK: Duration = ms(310);
const TYPICAL_LETTER: Duration = ms(57);
/// An `interrupted` this soon after a note is that note's doing. The slowest recorded took 78.
const NOTE_LANDS_MS: u64 = 1000;
const LONGEST_AUDIO_BYTES: u64 = 1 << 32;

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Sentence {
    /// When its first fragment arrived, and its last.
    pub(crate) at_ms: u64,
    pub(crate) last_ms: u64,
    pub(crate) text: String,
    /// What was played of it, where that is not all.
    pub(crate) heard: Option<String>,
    /// When its first and last heard words played.
    pub(crate) played_ms: Option<(u64, u64)>,
    /// The app kept some of it from playing.
    pub(crate) withheld: bool,
    /// `None` if it is about something else.
    pub(crate) says: Option<Says>,
    pub(crate) is_false: bool,
}

#[derive(Default)]
struct Turn {
    /// The entry at which it began.
    first: usize,
    text: String,
    /// Where each fragment begins in `text`, and when it came.
    fragments: Vec<(usize, u64)>,
    /// The size of its audio, if chunk by chunk, if in sum, and if only as a count of chunks.
    chunked: Option<Duration>,
    summed: Option<Duration>,
    counted: Option<Duration>,
    generated: bool,
    /// It goes on from where a note cut the turn before.
    continues: bool,
    /// Where its audio begins among all that was received.
    offset: Duration,
}

impl Turn {
    fn audio(&self) -> Duration {
        self.chunked
            .or(self.summed)
            .or(self.counted)
            .unwrap_or(self.by_letters())
    }

    fn by_letters(&self) -> Duration {
        TYPICAL_LETTER * self.text.len() as u32
    }

    /// Where in the audio the byte at `at` is spoken. `None` if that audio never came.
    fn position(&self, at: usize) -> Option<Duration> {
        // The transcript of a turn that was cut off runs ahead of its audio.
        let whole = if self.generated {
            self.audio()
        } else {
            self.audio().max(self.by_letters())
        };
        Some(whole.mul_f64((at as f64 + 0.5) / self.text.len().max(1) as f64))
            .filter(|within| *within < self.audio())
            .map(|within| self.offset + within)
    }
}

fn audio_length(bytes: u64, rate: Option<u32>) -> Duration {
    audio::length(
        (bytes.min(LONGEST_AUDIO_BYTES) / 2) as usize,
        rate.unwrap_or(MODEL_RATE).max(1),
    )
}

fn turns(entries: &[Entry]) -> Vec<Turn> {
    let (mut all, mut open): (Vec<Turn>, Option<Turn>) = (Vec::new(), None);
    let (mut note_at, mut cut_by_note) = (None, false);
    for (first, Entry { at, event }) in entries.iter().enumerate() {
        if matches!(
            event,
            Event::AudioStart | Event::AudioChunk { .. } | Event::ModelTranscript { .. }
        ) && open.is_none()
        {
            open = Some(Turn {
                first,
                continues: std::mem::take(&mut cut_by_note),
                ..Turn::default()
            });
        }
        match (event, &mut open) {
            (Event::ModelTranscript { text }, Some(turn)) => {
                turn.fragments.push((turn.text.len(), *at));
                turn.text.push_str(text);
            }
            (Event::AudioChunk { bytes, rate }, Some(turn)) => {
                *turn.chunked.get_or_insert_default() += audio_length(*bytes, *rate)
            }
            (
                Event::AudioSegment {
                    bytes: Some(bytes), ..
                },
                Some(turn),
            ) => *turn.summed.get_or_insert_default() += audio_length(*bytes, None),
            (
                Event::AudioSegment {
                    chunks: Some(chunks),
                    ..
                },
                Some(turn),
            ) => {
                *turn.counted.get_or_insert_default() +=
                    TYPICAL_CHUNK * (*chunks).min(1 << 20) as u32;
            }
            (Event::GenerationComplete, Some(turn)) => turn.generated = true,
            (Event::GuardStatusNoteSent { .. } | Event::AppNoteSent { .. }, _) => {
                note_at = Some(*at)
            }
            (Event::UserTextSent(_) | Event::UserAudioStart(_), _) => {
                (note_at, cut_by_note) = (None, false)
            }
            (Event::Interrupted, Some(_)) => {
                cut_by_note = note_at
                    .take()
                    .is_some_and(|note_at| *at <= note_at + NOTE_LANDS_MS);
                all.extend(open.take());
            }
            (Event::TurnComplete { .. }, Some(turn)) => {
                turn.generated = true;
                all.extend(open.take());
            }
            (Event::ConnectionLost { .. } | Event::ConnectionClosed, _) => all.extend(open.take()),
            _ => {}
        }
    }
    all.extend(open);
    all
}

/// What played and when, and what the app kept from playing.
struct Speaker {
    played: Vec<(Duration, Stretch)>,
    withheld: Vec<Stretch>,
}

fn play(entries: &[Entry], turns: &mut [Turn]) -> Speaker {
    let (mut playback, mut withheld) = (Playback::default(), Vec::new());
    let mut turns = turns.iter_mut().peekable();
    for (line, Entry { at, event }) in entries.iter().enumerate() {
        if let Some(turn) = turns.next_if(|turn| turn.first == line) {
            turn.offset = playback.received();
            if turn.chunked.is_none() {
                playback.push(ms(*at), turn.audio());
            }
        }
        if let Event::AudioChunk { bytes, rate } = event {
            playback.push(ms(*at), audio_length(*bytes, *rate));
        }
        if let Some(control) = event.playback() {
            let by_app = *event == Event::PlaybackDropped || playback.is_held();
            withheld.extend(
                playback
                    .control(ms(*at), control)
                    .into_iter()
                    .filter(|_| by_app),
            );
        }
    }
    if playback.is_held() {
        withheld.extend(playback.control(Duration::ZERO, audio::playback::Control::Drop));
    }
    Speaker {
        played: playback.schedule(Duration::ZERO).collect(),
        withheld,
    }
}

impl Speaker {
    fn played_at(&self, position: Duration) -> Option<Duration> {
        let next = self
            .played
            .partition_point(|(_, stretch)| stretch.from + stretch.length <= position);
        let (at, stretch) = self.played.get(next)?;
        Some(*at + position.checked_sub(stretch.from)?)
    }

    fn withheld(&self, position: Duration) -> bool {
        let next = self
            .withheld
            .partition_point(|stretch| stretch.from + stretch.length <= position);
        self.withheld
            .get(next)
            .is_some_and(|stretch| stretch.from <= position)
    }
}

/// Every sentence of the model's, and whether what was heard of any rests on guessed audio sizes.
pub(super) fn sentences(entries: &[Entry]) -> (Vec<Sentence>, bool) {
    let mut turns = turns(entries);
    let speaker = play(entries, &mut turns);
    let mut all = Vec::new();
    turns.retain(|turn| !turn.text.trim().is_empty());
    for passage in turns.chunk_by(|_, next| next.continues && !claim::opens_sentence(&next.text)) {
        let mut text = String::new();
        let mut starts = Vec::new();
        for turn in passage {
            if text.ends_with(|c: char| !c.is_whitespace())
                && turn.text.starts_with(char::is_alphanumeric)
            {
                text.push(' ');
            }
            starts.push(text.len());
            text.push_str(&turn.text);
        }
        let locate = |at: usize| {
            let turn = starts.partition_point(|start| *start <= at) - 1;
            (&passage[turn], at - starts[turn])
        };
        all.extend(
            claim::sentences(&text)
                .into_iter()
                .map(|range| sentence(&text, range, locate, &speaker)),
        );
    }
    (
        all,
        turns
            .iter()
            .any(|turn| turn.chunked.or(turn.summed).is_none()),
    )
}

fn sentence<'a>(
    text: &str,
    range: Range<usize>,
    locate: impl Fn(usize) -> (&'a Turn, usize),
    speaker: &Speaker,
) -> Sentence {
    let arrival = |at: usize| {
        let (turn, at) = locate(at);
        turn.fragments[turn.fragments.partition_point(|(start, _)| *start <= at) - 1].1
    };
    let mut sentence = Sentence {
        at_ms: arrival(range.start),
        last_ms: arrival(range.end - 1),
        text: text[range.clone()].to_owned(),
        ..Sentence::default()
    };
    let (mut heard, mut whole, mut start) = (String::new(), true, range.start);
    for word in text[range].split_inclusive(' ') {
        let (turn, at) = locate(start + word.trim_end().len() / 2);
        let position = turn.position(at);
        match position.and_then(|position| speaker.played_at(position)) {
            Some(played) => {
                let half = TYPICAL_LETTER * word.len() as u32 / 2;
                let (from, to) = (
                    played.saturating_sub(half).as_millis() as u64,
                    (played + half).as_millis() as u64,
                );
                sentence.played_ms = Some((
                    sentence
                        .played_ms
                        .map_or(from.max(sentence.at_ms), |(first, _)| first),
                    to,
                ));
                heard.push_str(word);
            }
            None => {
                // Words whose audio never came share the fate of the last that did.
                let last = (turn.offset + turn.audio()).saturating_sub(ms(1));
                sentence.withheld |= speaker.withheld(position.unwrap_or(last));
                whole = false;
            }
        }
        start += word.len();
    }
    sentence.heard = (!whole).then(|| heard.trim().to_owned());
    sentence
}
