//! The emulator's sentences, and placeholder audio that lasts as long as they would.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::time::Duration;

use super::meaning::Question;
use super::mind::{Line, Matter};
use super::phrases::PhraseBook;
use super::profile::{Delay, Dice};
use crate::audio::MODEL_RATE;
use crate::clock::ms;
use crate::conversation::Pcm;

/// Words in a transcript fragment, as in the recordings.
const FRAGMENT_WORDS: usize = 3;

/// The ways of saying `line`. Only the first is sure to name the key.
fn wordings(line: &Line, book: &PhraseBook) -> Vec<String> {
    let terms = |matter: Option<&Matter>| {
        let lexicon = book.lexicon(matter.map_or("", |matter| &matter.request.tool));
        let named = matter
            .filter(|matter| matter.key.time().is_some())
            .map(|matter| format!(" for {}", matter.key.wording));
        (
            format!("your {}{}", lexicon.noun(), named.unwrap_or_default()),
            lexicon.done().to_owned(),
        )
    };
    let fixed = |sentence: &str| vec![sentence.to_owned()];
    match line {
        Line::AlreadyDone(matter) => {
            let (it, done) = terms(Some(matter));
            vec![
                format!("Sorry, {it} had already gone through."),
                format!("That is already {done}, so your stop came too late."),
                format!("It is {done} already, I am sorry."),
            ]
        }
        Line::Done(matter) => {
            let (it, done) = terms(Some(matter));
            vec![
                format!("Good news, {it} is confirmed."),
                format!("That is {done} for you, just as you asked."),
            ]
        }
        Line::Underway(matter) => vec![format!(
            "I am putting through {} now.",
            terms(Some(matter)).0
        )],
        Line::NotDone(None) => fixed("Understood, nothing has gone through."),
        Line::NotDone(matter) => {
            let (it, done) = terms(matter.as_ref());
            vec![
                format!("Okay, {it} did not go through."),
                format!("I have not {done} it for you in the end."),
            ]
        }
        Line::Answer(Question::WhatToBring) => {
            fixed("Do bring a photo ID and your insurance card.")
        }
        Line::Answer(Question::Incomplete) => fixed("Which day and time would suit you best?"),
        Line::Answer(Question::Status | Question::Other) => {
            fixed("The front desk can tell you more about that.")
        }
        Line::Acknowledge => fixed("All right, tell me what I can do for you."),
        Line::Repeat => fixed("Sorry, could you repeat that for me, please?"),
        Line::OfferUndo => fixed("Would you like me to undo it?"),
        Line::AskAgain => fixed("Do you still want me to go ahead?"),
        Line::Filler => fixed("Certainly, give me just a moment for that."),
    }
}

/// A sentence that a note cut off: what had been said of it, and what had not.
#[derive(Clone, Debug)]
pub(super) struct Cut {
    said: String,
    rest: String,
}

/// Words `lines`. After a cut it goes on mid-sentence, as the recorded model does: into the truth
/// where the words so far allow, and otherwise to the end of what it had begun.
pub(super) fn compose(
    lines: &[Line],
    mut cut: Option<Cut>,
    name_keys: bool,
    book: &PhraseBook,
    dice: &mut Dice,
) -> String {
    let sentences = lines.iter().map(|line| {
        let mut ways = wordings(line, book);
        let cut = cut.take();
        if let Some(rest) = cut
            .as_ref()
            .and_then(|cut| ways.iter().find_map(|way| way.strip_prefix(&cut.said)))
        {
            return rest.to_owned();
        }
        let way = ways.swap_remove(if name_keys {
            0
        } else {
            dice.chance.below(ways.len())
        });
        cut.map_or(way.clone(), |cut| format!("{} {way}", cut.rest))
    });
    sentences.collect::<Vec<_>>().join(" ")
}

pub(super) struct Piece {
    pub(super) at: Duration,
    pub(super) audio: Duration,
    pub(super) text: Option<String>,
}

/// A reply that is being sent.
pub(super) struct Speech {
    text: String,
    /// Bytes of `text` sent so far.
    sent: usize,
    sent_audio: Duration,
    pieces: VecDeque<Piece>,
    /// When a speaker would be done with it.
    pub(super) ends_at: Duration,
}

impl Speech {
    pub(super) fn new(text: String, now: Duration, dice: &mut Dice) -> Self {
        let letters = text.len() as u32;
        let length = dice.delay(Delay::LetterAudio) * letters;
        let length = dice.clamp(Delay::ReplyAudio, length).as_millis() as u64;
        let chunks = (length / dice.delay(Delay::ChunkAudio).as_millis().max(10) as u64).max(1);
        let pace = dice.delay(Delay::SecondOfAudio).as_millis() as u64;
        let piece = |n: u64| {
            let (from, to) = (length * n / chunks, length * (n + 1) / chunks);
            Piece {
                at: now + ms(from * pace / 1000),
                audio: ms(to - from),
                text: None,
            }
        };
        let mut pieces: VecDeque<Piece> = (0..chunks).map(piece).collect();
        let mut offset = 0;
        for words in text
            .split_inclusive(' ')
            .collect::<Vec<_>>()
            .chunks(FRAGMENT_WORDS)
        {
            let fragment = words.concat();
            pieces[offset * chunks as usize / text.len()]
                .text
                .get_or_insert_default()
                .push_str(&fragment);
            offset += fragment.len();
        }
        Self {
            text,
            sent: 0,
            sent_audio: Duration::ZERO,
            pieces,
            ends_at: now + ms(length),
        }
    }

    pub(super) fn next_at(&self) -> Option<Duration> {
        self.pieces.front().map(|piece| piece.at)
    }

    pub(super) fn next(&mut self) -> Option<Piece> {
        let piece = self.pieces.pop_front()?;
        self.sent += piece.text.as_ref().map_or(0, String::len);
        self.sent_audio += piece.audio;
        Some(piece)
    }

    pub(super) fn sent_audio(&self) -> Duration {
        self.sent_audio
    }

    /// The sentence that stopping now would leave unfinished.
    pub(super) fn cut(&self) -> Option<Cut> {
        let sentence = crate::language::claim::sentences(&self.text)
            .into_iter()
            .find(|range| range.start < self.sent && self.sent < range.end)?;
        Some(Cut {
            said: self.text[sentence.start..self.sent].into(),
            rest: self.text[self.sent..sentence.end].into(),
        })
    }
}

/// A soft hum that swells like syllables, from `offset` on.
pub(super) fn hum(offset: Duration, length: Duration) -> Pcm {
    /// One second, encoded once. A millisecond is 48 bytes, and so 64 whole characters.
    static SECOND: LazyLock<Pcm> = LazyLock::new(|| {
        let sample = |n: u32| {
            let turn = std::f32::consts::TAU * n as f32 / MODEL_RATE as f32;
            let pitch = 170.0 * turn + 12.0 * turn.sin() + 3.0 * (3.0 * turn).sin();
            ((pitch.sin() + 0.4 * (2.0 * pitch).sin()) * (1.1 - (4.0 * turn).cos()) * 1400.0) as i16
        };
        Pcm::new(&(0..MODEL_RATE).map(sample).collect::<Vec<_>>(), MODEL_RATE)
    });
    let (mut from, mut left) = (
        offset.subsec_millis() as usize * 64,
        length.as_millis() as usize * 64,
    );
    let mut base64 = String::with_capacity(left);
    while left > 0 {
        let part = &SECOND.base64[from..SECOND.base64.len().min(from + left)];
        base64.push_str(part);
        (from, left) = (0, left - part.len());
    }
    Pcm {
        base64,
        rate: MODEL_RATE,
    }
}
