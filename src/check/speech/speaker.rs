//! Plays a session's audio through the playback queue, to learn what the user heard and when.

use std::time::Duration;

use super::turn::{Turn, audio_length};
use crate::audio::playback::{Control, Playback, Played, Stretch};
use crate::clock::ms;
use crate::timeline::{Entry, Event};

pub(super) struct Speaker {
    played: Vec<Played>,
    /// What the app kept from playing, as against what an interruption cut.
    withheld: Vec<Stretch>,
}

impl Speaker {
    /// Plays `entries`, and gives each of their `turns` its place in the audio.
    pub(super) fn play(entries: &[Entry], turns: &mut [Turn]) -> Self {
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
        }
    }

    /// When the audio at `position` played, if it did.
    pub(super) fn played_at(&self, position: Duration) -> Option<Duration> {
        let next = self
            .played
            .partition_point(|played| played.stretch.end() <= position);
        let played = self.played.get(next)?;
        Some(played.at + position.checked_sub(played.stretch.from)?)
    }

    pub(super) fn times_ms(&self) -> Vec<(u64, u64)> {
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
        let next = self
            .withheld
            .partition_point(|stretch| stretch.end() <= position);
        self.withheld
            .get(next)
            .is_some_and(|stretch| stretch.from <= position)
    }
}
