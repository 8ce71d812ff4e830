//! Joins transcript fragments into sentences, and works out which of their words were played.
//!
//! The API gives no word times, so a turn's characters are spread evenly over its audio, and a
//! word counts as heard if its middle played.

mod speaker;
mod turn;

use std::ops::Range;
use std::time::Duration;

use serde::Serialize;

use crate::clock::ms;
use crate::language::claim::{self, Says};
use crate::language::key::KeyId;
use crate::timeline::{Entry, Event};
use speaker::Speaker;
use turn::{TYPICAL_LETTER, Turn};

/// So much of a sentence or a turn tells what the whole does.
const MOSTLY: f64 = 0.75;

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
    /// Sentences that were spoken in one go have the same number.
    #[serde(skip)]
    pub(super) reply: usize,
    /// What it says of each key.
    #[serde(skip)]
    pub(super) claims: Vec<(Option<KeyId>, Says)>,
}

/// One turn's sound, whether or not we have its words.
pub(super) struct Reply {
    pub(super) at_ms: u64,
    /// When it would have played, had nothing been cut.
    pub(super) due_ms: u64,
    pub(super) has_played: bool,
}

/// All that the model said in a session.
pub(super) struct Speech {
    pub(super) sentences: Vec<Sentence>,
    pub(super) turns: Vec<Reply>,
    /// What was heard rests on guessed audio sizes.
    pub(super) is_estimate: bool,
    /// It spoke, and we do not have the words.
    pub(super) lacks_a_transcript: bool,
    /// What was heard of it was measured on a call.
    pub(super) is_measured: bool,
    /// When each piece of it arrived: on a call, at the caller.
    pub(super) arrivals_ms: Vec<u64>,
    /// From when to when the speaker played, in order.
    pub(super) played_ms: Vec<(u64, u64)>,
}

impl Speech {
    /// The sentences that were spoken in one go.
    pub(super) fn replies(&self) -> impl Iterator<Item = &[Sentence]> {
        self.sentences.chunk_by(|a, b| a.reply == b.reply)
    }

    /// How long the speaker played on from `at_ms`, if it was playing then.
    pub(super) fn played_on_after(&self, at_ms: u64) -> Option<u64> {
        /// A shorter gap is between two words.
        const PAUSE_MS: u64 = 200;
        let next = self.played_ms.partition_point(|(from, _)| *from <= at_ms);
        let (_, mut end) = *self.played_ms[..next].last()?;
        for (from, to) in &self.played_ms[next..] {
            if *from <= end + PAUSE_MS {
                end = end.max(*to);
            }
        }
        end.checked_sub(at_ms)
    }

    pub(super) fn of(entries: &[Entry]) -> Self {
        let mut turns = turn::turns(entries);
        let speaker = Speaker::of(entries, &mut turns);
        let arrivals_ms = arrivals_ms(entries, &turns, &speaker);
        let sounds = sounds_of(entries, &turns, &speaker);
        let has_spoken = !turns.is_empty();
        let lacks_a_whole_turn = turns.iter().any(Turn::is_untranscribed);
        turns.retain(|turn| !turn.text.trim().is_empty());
        let mut sentences = Vec::new();
        let replies =
            turns.chunk_by(|_, next| next.continues && !claim::opens_sentence(&next.text));
        for (reply, joined) in replies.enumerate() {
            let passage = Passage::new(joined);
            for range in claim::sentences(&passage.text) {
                sentences.push(Sentence {
                    reply,
                    ..passage.sentence(range, &speaker)
                });
            }
        }
        Self {
            sentences,
            turns: sounds,
            is_estimate: turns.iter().any(Turn::audio_is_a_guess),
            lacks_a_transcript: lacks_a_whole_turn || (has_spoken && turns.is_empty()),
            is_measured: speaker.is_measured,
            arrivals_ms,
            played_ms: speaker.times_ms(),
        }
    }
}

fn sounds_of(entries: &[Entry], turns: &[Turn], speaker: &Speaker) -> Vec<Reply> {
    let (mut all, mut due_ms) = (Vec::new(), 0);
    for turn in turns {
        let (at_ms, audio) = (entries[turn.first_entry].at, turn.audio());
        due_ms = at_ms.max(due_ms).saturating_add(audio.as_millis() as u64);
        let near_its_end = turn.offset + audio.mul_f64(MOSTLY);
        all.push(Reply {
            at_ms,
            due_ms,
            has_played: speaker.played_at(near_its_end).is_some(),
        });
    }
    all
}

fn arrivals_ms(entries: &[Entry], turns: &[Turn], speaker: &Speaker) -> Vec<u64> {
    if !speaker.is_in_view() {
        let pieces = entries.iter().filter(|entry| is_speech(&entry.event));
        return pieces.map(|entry| entry.at).collect();
    }
    let mut arrivals: Vec<u64> = speaker.times_ms().iter().map(|(from, _)| *from).collect();
    // A turn that was queued behind another begins with no break in the sound.
    let starts = turns
        .iter()
        .filter_map(|turn| speaker.played_at(turn.offset));
    arrivals.extend(starts.map(|at| at.as_millis() as u64));
    arrivals
}

fn is_speech(event: &Event) -> bool {
    matches!(
        event,
        Event::AudioStart | Event::AudioChunk { .. } | Event::ModelTranscript { .. }
    )
}

/// Turns that read as one text, because each goes on from where a note cut the last.
struct Passage<'a> {
    turns: &'a [Turn],
    text: String,
    /// Where each turn begins in `text`.
    starts: Vec<usize>,
}

/// What became of one word.
enum Fate {
    PlayedAt(Duration),
    /// The app kept it from playing.
    Withheld,
    Cut,
}

impl<'a> Passage<'a> {
    fn new(turns: &'a [Turn]) -> Self {
        let mut text = String::new();
        let mut starts = Vec::new();
        for turn in turns {
            let ends_in_a_word = text.ends_with(|c: char| !c.is_whitespace());
            if ends_in_a_word && turn.text.starts_with(char::is_alphanumeric) {
                text.push(' ');
            }
            starts.push(text.len());
            text.push_str(&turn.text);
        }
        Self {
            turns,
            text,
            starts,
        }
    }

    /// The turn that holds the byte at `at`, and that byte's place in it.
    fn locate(&self, at: usize) -> (&Turn, usize) {
        let index = self.starts.partition_point(|start| *start <= at) - 1;
        (&self.turns[index], at - self.starts[index])
    }

    fn arrival(&self, at: usize) -> u64 {
        let (turn, at) = self.locate(at);
        turn.arrival(at)
    }

    /// The fate of the word whose middle is the byte at `at`.
    fn fate(&self, at: usize, speaker: &Speaker) -> Fate {
        let (turn, at) = self.locate(at);
        let position = turn.position(at);
        let end = turn.offset + turn.audio();
        if let Some(time) = position.and_then(|position| speaker.word_played_at(position, end)) {
            return Fate::PlayedAt(time);
        }
        // Words whose audio never came share the fate of the last that did.
        let last = end.saturating_sub(ms(1));
        if speaker.withheld(position.unwrap_or(last)) {
            Fate::Withheld
        } else {
            Fate::Cut
        }
    }

    fn sentence(&self, range: Range<usize>, speaker: &Speaker) -> Sentence {
        let text = &self.text[range.clone()];
        let mut sentence = Sentence {
            at_ms: self.arrival(range.start),
            last_ms: self.arrival(range.end - 1),
            text: text.to_owned(),
            ..Sentence::default()
        };
        let mut heard = String::new();
        let mut start = range.start;
        for word in text.split_inclusive(' ') {
            match self.fate(start + word.trim_end().len() / 2, speaker) {
                Fate::PlayedAt(middle) => {
                    heard.push_str(word);
                    sentence.played_on(word, middle);
                }
                Fate::Withheld => sentence.withheld = true,
                Fate::Cut => {}
            }
            start += word.len();
        }
        if heard != text {
            sentence.heard = Some(heard.trim().to_owned());
        }
        sentence
    }
}

impl Sentence {
    pub(super) fn has_mostly_played(&self) -> bool {
        let least = self.text.len() as f64 * MOSTLY;
        self.heard
            .as_ref()
            .is_none_or(|heard| heard.len() as f64 >= least)
    }

    /// Extends the time for which it played, by a word whose middle played at `middle`.
    fn played_on(&mut self, word: &str, middle: Duration) {
        let half = TYPICAL_LETTER * word.len() as u32 / 2;
        let from = match self.played_ms {
            Some((from, _)) => from,
            None => self
                .at_ms
                .max(middle.saturating_sub(half).as_millis() as u64),
        };
        self.played_ms = Some((from, (middle + half).as_millis() as u64));
    }
}
