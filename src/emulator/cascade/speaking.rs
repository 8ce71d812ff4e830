//! The voice: a hum for each few words, as long as they would take.

use std::time::Duration;

use super::{Cascade, Task, To};
use crate::conversation::parts::{Part, Passage, Told};
use crate::emulator::profile::{Delay, Dice};
use crate::emulator::voice::hum;
use crate::scenario::disturbance::Kind;

const WORDS_A_PIECE: usize = 3;
const MOST_CONTEXTS: usize = 64;
/// The most that OpenAI's voice takes at once.
const LONGEST_TEXT: usize = 4096;

pub(super) struct Speaking {
    /// The same for all, so that a word's place in the audio follows from its place in the text.
    a_letter: Duration,
    /// It never hums the same twice, so that a caller can tell what was played.
    hummed: Duration,
    /// Pieces go out in the order of their texts.
    busy_until: Duration,
    contexts: Vec<Open>,
}

struct Open {
    to: To,
    /// What may be the start of a word.
    unsaid: String,
    length: Duration,
}

impl Speaking {
    pub(super) fn new(dice: &mut Dice) -> Self {
        Self {
            a_letter: dice.delay(Delay::LetterAudio),
            hummed: Duration::ZERO,
            busy_until: Duration::ZERO,
            contexts: Vec::new(),
        }
    }

    pub(super) fn forget(&mut self, is_over: impl Fn(&To) -> bool) {
        self.contexts.retain(|open| !is_over(&open.to));
    }

    fn take(&mut self, to: &To) -> Open {
        let known = self.contexts.extract_if(.., |open| open.to == *to).next();
        known.unwrap_or_else(|| Open {
            to: to.clone(),
            unsaid: String::new(),
            length: Duration::ZERO,
        })
    }
}

impl Cascade {
    pub(super) fn say(&mut self, now: Duration, to: To, text: &str) {
        if !text.trim().is_empty() && self.refuses(Part::Voice, &to) {
            return self.close(to.0);
        }
        let mut open = self.speaking.take(&to);
        open.unsaid += text;
        if open.unsaid.len() > LONGEST_TEXT {
            return self.refuse(to, 400, "The text is too long.");
        }
        let whole = open
            .unsaid
            .trim_end_matches(|it: char| !it.is_whitespace() && !".?!".contains(it));
        let rest = open.unsaid.split_off(whole.len());
        self.voice(now, &mut open);
        open.unsaid = rest;
        if self.speaking.contexts.len() == MOST_CONTEXTS {
            self.speaking.contexts.remove(0);
        }
        self.speaking.contexts.push(open);
    }

    pub(super) fn end_text(&mut self, now: Duration, to: To) {
        let mut open = self.speaking.take(&to);
        self.voice(now, &mut open);
        self.plan(
            now.max(self.speaking.busy_until),
            &to,
            Task::Tell(Told::Done),
        );
    }

    /// Plans the sound of all that is unsaid.
    fn voice(&mut self, now: Duration, open: &mut Open) {
        let words = Vec::from_iter(open.unsaid.split_whitespace());
        let onset = self.dice.delay(Delay::VoiceOnset) + self.standing.lasts(&[Kind::SlowVoice]);
        let pace = self.dice.delay(Delay::SecondOfAudio);
        for piece in words.chunks(WORDS_A_PIECE) {
            let text = piece.join(" ") + " ";
            let speaking = &mut self.speaking;
            let length = speaking.a_letter * text.len() as u32;
            let samples = hum::stretch(speaking.hummed, length)
                .samples()
                .unwrap_or_default();
            let at = speaking.busy_until.max(now + onset);
            speaking.hummed += length;
            speaking.busy_until = at + length.mul_f64(pace.as_secs_f64());
            let passage = Passage {
                text,
                from: open.length,
                to: open.length + length,
            };
            open.length += length;
            self.plan(at, &open.to, Task::Tell(Told::Speech(samples, passage)));
        }
    }
}
