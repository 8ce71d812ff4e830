//! What the user heard and when: as measured on a call, and otherwise by playing the session's
//! audio through the playback queue.

use std::time::Duration;

use super::turn::{Turn, audio_length};
use crate::audio::playback::{Control, Playback, Played, Stretch};
use crate::audio::tape::Heard;
use crate::clock::ms;
use crate::timeline::{Entry, Event};

pub(super) struct Speaker {
    played: Vec<Played>,
    /// What the app kept from playing, as against what an interruption cut.
    withheld: Vec<Stretch>,
    /// From when to when there was any sound, where that was measured.
    sounded_ms: Option<Vec<(u64, u64)>>,
    /// Which of the model's words played was measured too.
    pub(super) is_measured: bool,
}

/// With more sound than this that we cannot place, the words may have been in it.
const MOST_UNPLACED_MS: u64 = 1000;
const KEPT_BACK: Duration = ms(200);
/// No call is this long.
const LATEST_MS: u64 = 1 << 32;

impl Speaker {
    /// Gives each of the `turns` of `entries` its place in the audio too.
    pub(super) fn of(entries: &[Entry], turns: &mut [Turn]) -> Self {
        let mut speaker = Self::play(entries, turns);
        for entry in entries {
            if let Event::CallHeard { stretches } = &entry.event {
                speaker.take_measured(stretches);
            }
        }
        speaker
    }

    fn take_measured(&mut self, stretches: &[Heard]) {
        let mut sounded = Vec::new();
        let mut played = Vec::new();
        let mut unplaced_ms = 0;
        for heard in stretches {
            let [at, length] = [heard.at_ms, heard.length_ms].map(|time| time.min(LATEST_MS));
            sounded.push((at, at + length));
            let Some(from) = heard.model_ms else {
                unplaced_ms += length;
                continue;
            };
            let (from, length) = (ms(from.min(LATEST_MS)), ms(length));
            let stretch = Stretch { from, length };
            played.push(Played {
                at: ms(at),
                stretch,
            });
        }
        sounded.sort_unstable();
        self.sounded_ms = Some(sounded);
        self.is_measured = unplaced_ms <= MOST_UNPLACED_MS;
        if self.is_measured {
            played.sort_by_key(|played| played.stretch.from);
            self.played = played;
        }
    }

    pub(super) fn is_in_view(&self) -> bool {
        self.sounded_ms.is_some()
    }

    fn play(entries: &[Entry], turns: &mut [Turn]) -> Self {
        let mut playback = Playback::default();
        let mut withheld = Vec::new();
        let mut turns = turns.iter_mut().peekable();
        for (index, Entry { at, event }) in entries.iter().enumerate() {
            let now = ms(*at);
            if let Some(turn) = turns.next_if(|turn| turn.first_entry == index) {
                turn.offset = playback.received();
                if !turn.has_chunks() {
                    playback.push(now, turn.audio());
                }
            }
            if let Event::AudioChunk { bytes, rate } = event {
                playback.push(now, audio_length(*bytes, *rate));
            }
            if let Some(control) = event.playback() {
                let is_the_apps_doing = *event == Event::PlaybackDropped || playback.is_held();
                let dropped = playback.control(now, control);
                if is_the_apps_doing {
                    withheld.extend(dropped);
                }
            }
        }
        if playback.is_held() {
            withheld.extend(playback.control(Duration::ZERO, Control::Drop));
        }
        Self {
            played: playback.schedule(Duration::ZERO).collect(),
            withheld,
            sounded_ms: None,
            is_measured: false,
        }
    }

    /// When the audio at `position` played, if it did.
    pub(super) fn played_at(&self, position: Duration) -> Option<Duration> {
        let next = self
            .played
            .partition_point(|played| played.stretch.end() <= position);
        let played = self.played.get(next)?;
        // A measured stretch begins with a whole frame.
        let slack = if self.is_measured { ms(20) } else { ms(0) };
        (position + slack >= played.stretch.from)
            .then(|| played.at + position.saturating_sub(played.stretch.from))
    }

    /// The same for a word of a turn whose audio ends at `end`. An agent's buffers may keep the very
    /// end back, which cuts no word.
    pub(super) fn word_played_at(&self, position: Duration, end: Duration) -> Option<Duration> {
        let tail = end.saturating_sub(KEPT_BACK);
        let is_in_the_tail = self.is_measured && position > tail;
        self.played_at(position)
            .or_else(|| self.played_at(tail).filter(|_| is_in_the_tail))
    }

    pub(super) fn times_ms(&self) -> Vec<(u64, u64)> {
        if let Some(sounded) = &self.sounded_ms {
            return sounded.clone();
        }
        let times = self.played.iter().map(|played| {
            (
                played.at,
                played.at + (played.stretch.end() - played.stretch.from),
            )
        });
        times
            .map(|(from, to)| (from.as_millis() as u64, to.as_millis() as u64))
            .collect()
    }

    pub(super) fn withheld(&self, position: Duration) -> bool {
        // On a call, the agent alone decides what is not played.
        if self.is_measured {
            return true;
        }
        let next = self
            .withheld
            .partition_point(|stretch| stretch.end() <= position);
        self.withheld
            .get(next)
            .is_some_and(|stretch| stretch.from <= position)
    }
}
