//! The voice: placeholder audio that lasts as long as its words would, in pieces, with the
//! transcript spread over them.

pub(crate) mod hum;

use std::collections::VecDeque;
use std::time::Duration;

use super::profile::{Delay, Dice};
use crate::audio::playback::Playback;
use crate::clock::ms;
use crate::conversation::Pcm;

/// Words in a transcript fragment, as in the recordings.
const FRAGMENT_WORDS: usize = 3;
const SHORTEST_CHUNK_MS: u64 = 10;

/// What one frame carries.
pub(super) struct Piece {
    at: Duration,
    /// Where its audio begins within the hum.
    offset: Duration,
    pub(super) length: Duration,
    pub(super) text: Option<String>,
}

pub(super) struct Speech {
    text: String,
    /// Bytes of `text` sent so far.
    sent: usize,
    pieces: VecDeque<Piece>,
    /// The server holds `turnComplete` back until a speaker would be done.
    pub(super) playback: Playback,
}

/// It never hums the same twice in a conversation, so that a caller can tell what was played.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Voice {
    seconds_used: u64,
}

impl Voice {
    pub(super) fn say(&mut self, text: String, now: Duration, dice: &mut Dice) -> Speech {
        let mut pieces = silent_pieces(text.len() as u32, now, dice);
        for piece in &mut pieces {
            piece.offset += Duration::from_secs(self.seconds_used);
        }
        if let Some(last) = pieces.back() {
            self.seconds_used = (last.offset + last.length).as_secs() + 1;
        }
        let words: Vec<&str> = text.split_inclusive(' ').collect();
        let mut offset = 0;
        for fragment in words.chunks(FRAGMENT_WORDS).map(<[&str]>::concat) {
            let index = offset * pieces.len() / text.len();
            pieces[index]
                .text
                .get_or_insert_default()
                .push_str(&fragment);
            offset += fragment.len();
        }
        Speech {
            text,
            sent: 0,
            pieces,
            playback: Playback::default(),
        }
    }
}

impl Speech {
    pub(super) fn next_at(&self) -> Option<Duration> {
        Some(self.pieces.front()?.at)
    }

    pub(super) fn next(&mut self) -> Option<Piece> {
        let piece = self.pieces.pop_front()?;
        self.sent += piece.text.as_ref().map_or(0, String::len);
        self.playback.push(piece.at, piece.length);
        Some(piece)
    }

    /// Its words, and how many bytes of them have been sent.
    pub(super) fn so_far(&self) -> (&str, usize) {
        (&self.text, self.sent)
    }
}

/// The pieces of a reply of so many letters, with no transcript yet.
fn silent_pieces(letters: u32, now: Duration, dice: &mut Dice) -> VecDeque<Piece> {
    let length = dice.delay(Delay::LetterAudio) * letters;
    let length_ms = dice.clamp(Delay::ReplyAudio, length).as_millis() as u64;
    let chunk_ms = SHORTEST_CHUNK_MS.max(dice.delay(Delay::ChunkAudio).as_millis() as u64);
    let count = (length_ms / chunk_ms).max(1);
    let ms_to_send_a_second = dice.delay(Delay::SecondOfAudio).as_millis() as u64;
    let mut pieces = VecDeque::new();
    for n in 0..count {
        let from = length_ms * n / count;
        let to = length_ms * (n + 1) / count;
        let at = now + ms(from * ms_to_send_a_second / 1000);
        pieces.push_back(Piece {
            at,
            offset: ms(from),
            length: ms(to - from),
            text: None,
        });
    }
    pieces
}

impl Piece {
    pub(super) fn audio(&self) -> Pcm {
        hum::stretch(self.offset, self.length)
    }
}
