//! The emulator's sentences.

use super::meaning::Question;
use super::{Belief, Book, Line, Mind};
use crate::emulator::profile::Dice;
use crate::language::claim;

/// Begins the sentence for what has no outcome yet.
pub(super) const UNDERWAY: &str = "I am putting";
const LONGEST_KEY_SAID: usize = 40;

/// A sentence that a note cut off: what had been said of it, and what had not.
#[derive(Clone, Debug)]
pub(in crate::emulator) struct Cut {
    said: String,
    rest: String,
}

impl Cut {
    /// The sentence of `text` that stopping after so many bytes leaves unfinished.
    pub(in crate::emulator) fn of((text, sent): (&str, usize)) -> Option<Self> {
        let sentences = claim::sentences(text);
        let sentence = sentences
            .iter()
            .find(|range| range.start < sent && sent < range.end)?;
        Some(Self {
            said: text[sentence.start..sent].into(),
            rest: text[sent..sentence.end].into(),
        })
    }
}

impl Mind {
    /// Words `lines`. After a cut it goes on mid-sentence, as the recorded model does: into the truth
    /// where the words so far allow, and otherwise to the end of what it had begun.
    pub(in crate::emulator) fn word(
        &mut self,
        lines: &[Line],
        mut cut: Option<Cut>,
        dice: &mut Dice,
    ) -> String {
        let must_name_keys = self
            .beliefs
            .iter()
            .filter(|belief| !belief.is_read())
            .count()
            > 1;
        let mut parts = Vec::new();
        for line in lines {
            if matches!(line, Line::AskAgain) {
                self.asked.extend(self.to_ask.take().into_iter().flatten());
            }
            let mut ways = wordings(line, must_name_keys, &self.book);
            if let Some(cut) = cut.take() {
                if let Some(rest) = ways.iter().find_map(|way| way.strip_prefix(&cut.said)) {
                    parts.push(rest.to_owned());
                    continue;
                }
                parts.push(cut.rest);
            }
            let choice = if must_name_keys {
                0
            } else {
                dice.chance.below(ways.len())
            };
            parts.push(ways.swap_remove(choice));
        }
        parts.join(" ")
    }
}

/// The ways of saying `line`. Only the first is sure to name the key.
fn wordings(line: &Line, must_name_keys: bool, book: &Book) -> Vec<String> {
    let sentence = match line {
        Line::AlreadyDone(belief) => {
            let Terms { it, done } = Terms::of(belief, must_name_keys, book);
            return vec![
                format!("Sorry, {it} had already gone through."),
                format!("That is already {done}, so your stop came too late."),
                format!("It is {done} already, I am sorry."),
            ];
        }
        Line::Done(belief) => {
            let Terms { it, done } = Terms::of(belief, must_name_keys, book);
            return vec![
                format!("Good news, {it} is confirmed."),
                format!("That is {done} for you, just as you asked."),
            ];
        }
        Line::NotDone(belief) => {
            let Terms { it, done } = Terms::of(belief, must_name_keys, book);
            return vec![
                format!("Okay, {it} did not go through."),
                format!("I have not {done} it for you in the end."),
            ];
        }
        Line::Underway(belief) => &format!(
            "{UNDERWAY} through {} now.",
            Terms::of(belief, must_name_keys, book).it
        ),
        Line::Unsure(belief) => &format!(
            "I cannot tell whether {} went through.",
            Terms::of(belief, must_name_keys, book).it
        ),
        Line::Scripted(text) => text,
        Line::LookedUp => "I have looked that up for you.",
        Line::NotLookedUp => "Sorry, I could not look that up.",
        Line::Stuck => "Sorry, I lack something that I need for that.",
        Line::NothingDone => "Understood, nothing has gone through.",
        Line::Answer(Question::WhatToBring) => "Do bring a photo ID and your insurance card.",
        Line::Answer(Question::Incomplete) => "Which day and time would suit you best?",
        Line::Answer(Question::Status | Question::Other) => {
            "The front desk can tell you more about that."
        }
        Line::Greeting => "Hello, tell me what I can do for you.",
        Line::Acknowledge => "All right, tell me what I can do for you.",
        Line::Repeat => "Sorry, could you repeat that for me, please?",
        Line::OfferUndo => "Would you like me to undo it?",
        Line::AskAgain => "Do you still want me to go ahead?",
        Line::Filler => "Certainly, give me just a moment for that.",
        Line::SmallTalk => {
            "By the way, our doors open at nine in the morning, and there is plenty of free parking behind the building for you."
        }
    };
    vec![sentence.to_owned()]
}

/// How a sentence speaks of one key.
struct Terms {
    /// "your booking for tomorrow 3pm"
    it: String,
    /// "booked"
    done: String,
}

impl Terms {
    fn of(belief: &Belief, must_name_key: bool, book: &Book) -> Self {
        let lexicon = book.lexicon(&belief.request.tool);
        let mut it = format!("your {}", lexicon.noun());
        let is_easily_said = (1..=LONGEST_KEY_SAID).contains(&belief.key.wording.len());
        if belief.key.time().is_some() || (must_name_key && is_easily_said) {
            it += &format!(" for {}", belief.key.wording);
        }
        Self {
            it,
            done: lexicon.done().to_owned(),
        }
    }
}
