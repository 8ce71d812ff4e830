//! A reply as it is sent: placeholder audio that lasts as long as its words would, in pieces, with
//! the transcript spread over them.

use std::collections::VecDeque;
use std::time::Duration;

use super::hum;
use super::profile::{Delay, Dice};
use super::wording::Cut;
use crate::audio::playback::Playback;
use crate::clock::ms;
use crate::conversation::Pcm;
use crate::language::claim;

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

impl Speech {
    /// `hummed` is how many seconds of the hum the conversation has used up.
    pub(super) fn new(text: String, now: Duration, hummed: &mut u64, dice: &mut Dice) -> Self {
        let mut pieces = silent_pieces(text.len() as u32, now, dice);
        for piece in &mut pieces {
            piece.offset += Duration::from_secs(*hummed);
        }
        if let Some(last) = pieces.back() {
            *hummed = (last.offset + last.length).as_secs() + 1;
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
        Self {
            text,
            sent: 0,
            pieces,
            playback: Playback::default(),
        }
    }

    pub(super) fn next_at(&self) -> Option<Duration> {
        Some(self.pieces.front()?.at)
    }

    pub(super) fn next(&mut self) -> Option<Piece> {
        let piece = self.pieces.pop_front()?;
        self.sent += piece.text.as_ref().map_or(0, String::len);
        self.playback.push(piece.at, piece.length);
        Some(piece)
    }

    /// The sentence that stopping now would leave unfinished.
    pub(super) fn cut(&self) -> Option<Cut> {
        let sentences = claim::sentences(&self.text);
        let sentence = sentences
            .iter()
            .find(|range| range.start < self.sent && self.sent < range.end)?;
        Some(Cut {
            said: self.text[sentence.start..self.sent].into(),
            rest: self.text[self.sent..sentence.end].into(),
        })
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
