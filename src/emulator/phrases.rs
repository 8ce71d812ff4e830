//! The phrase book: all that the emulator knows of a scenario. Nothing of its name, timing or backend.

use super::ear::Clips;
use super::mind::Book;
use crate::scenario::Scenario;

#[derive(Clone, Debug, Default)]
pub(crate) struct PhraseBook {
    pub(super) clips: Clips,
    pub(super) lines: Book,
}

impl PhraseBook {
    /// For an emulator that is served to anyone.
    pub(crate) fn open() -> Self {
        let mut book = Self::default();
        book.lines.is_open = true;
        book
    }

    pub(crate) fn learn(&mut self, scenario: &Scenario) {
        self.clips.learn(scenario);
        self.lines.learn(scenario);
    }
}

/// The lines that are known in `samples`, which come in real time.
#[cfg(test)]
pub(crate) fn hear(book: &PhraseBook, samples: Vec<i16>, rate: u32) -> Vec<String> {
    use super::ear::{Ear, Patience};
    const FRAME: usize = 320;
    let silence = std::time::Duration::from_millis(800);
    let mut ear = Ear::new(book.clips.clone().into());
    let mut lines = Vec::new();
    for (at, frame) in samples.chunks(FRAME).enumerate() {
        let now = crate::audio::length(at * FRAME, rate);
        ear.feed(frame.to_vec(), rate);
        if ear.listen(now) {
            ear.open(Patience {
                silence,
                wait: silence,
            });
        }
        if ear.deadline().is_some_and(|due| due <= now) && !ear.waits_out_a_pause() {
            lines.extend(ear.close());
        }
    }
    lines
}
