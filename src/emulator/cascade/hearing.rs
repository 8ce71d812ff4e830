//! The recogniser: it marks the start of speech, gives the first words early, and all at the end.

use std::sync::Arc;
use std::time::Duration;

use super::{Cascade, PortId, Task, To};
use crate::clock::ms;
use crate::conversation::Provider;
use crate::conversation::parts::{Context, Finality, Passage, Told};
use crate::emulator::ear::{Clips, Ear, Patience};
use crate::emulator::mind::history::INAUDIBLE;
use crate::emulator::profile::Delay;
use crate::scenario::disturbance::Kind;

const FIRST_WORDS_AFTER: Duration = ms(1000);
/// A sound that is not known has no words, if it is shorter.
const SHORTEST_SPEECH: Duration = ms(300);
const LONGEST_ENDPOINTING: Duration = Duration::from_secs(10);
const MISHEARD: &str = "Actually no";

pub(super) struct Recogniser {
    ear: Ear,
    silence: Duration,
    /// Where in the audio the open utterance began.
    began: Duration,
    has_given_first_words: bool,
    is_finalizing: bool,
}

impl Recogniser {
    pub(super) fn new(clips: &Arc<Clips>) -> Self {
        Self {
            ear: Ear::new(clips.clone()),
            silence: Provider::Cascade.rules().usual_silence,
            began: Duration::ZERO,
            has_given_first_words: false,
            is_finalizing: false,
        }
    }

    pub(super) fn wait_for(&mut self, silence: Duration) {
        self.silence = silence.clamp(Provider::Cascade.rules().usual_silence, LONGEST_ENDPOINTING);
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        self.ear.deadline()
    }

    fn open(&mut self, silence: Duration) -> Duration {
        (self.began, self.has_given_first_words) = (self.ear.offset(), false);
        self.ear.open(Patience {
            silence,
            wait: silence,
        })
    }

    fn passage(&self, text: String) -> Passage {
        Passage {
            text,
            from: self.began,
            to: self.ear.offset(),
        }
    }
}

impl Cascade {
    pub(super) fn with_recogniser(
        &mut self,
        port: PortId,
        act: impl FnOnce(&mut Self, &mut Recogniser),
    ) {
        if let Some(mut recogniser) = self.recognisers.remove(&port) {
            act(self, &mut recogniser);
            self.recognisers.insert(port, recogniser);
        }
    }

    pub(super) fn on_sound(
        &mut self,
        now: Duration,
        to: &To,
        it: &mut Recogniser,
        samples: Vec<i16>,
        rate: u32,
    ) {
        it.ear.feed(samples, rate);
        loop {
            if it.ear.listen(now) {
                let at = it.open(it.silence) + self.dice.delay(Delay::SpeechOnset);
                self.plan(at, to, Task::Tell(Told::SpeechBegan(it.began)));
            } else if it.ear.is_over() {
                self.end_utterance_if_due(now, to.0, it);
            } else {
                break;
            }
        }
        if it.ear.is_open()
            && !it.has_given_first_words
            && it.ear.offset() >= it.began + FIRST_WORDS_AFTER
        {
            it.has_given_first_words = true;
            let is_revised = self.standing.has(Kind::RevisedTranscript);
            let words = it.ear.first_words().filter(|it| !is_a_sound(it));
            if let Some(words) = words.map(|words| if is_revised { MISHEARD.into() } else { words })
            {
                self.plan(
                    now,
                    to,
                    Task::Tell(Told::Heard(it.passage(words), Finality::Interim)),
                );
            }
        }
    }

    pub(super) fn end_utterance_if_due(
        &mut self,
        now: Duration,
        port: PortId,
        it: &mut Recogniser,
    ) {
        if it.deadline().is_none_or(|due| due > now) || it.ear.waits_out_a_pause() {
            return;
        }
        let finality = if std::mem::take(&mut it.is_finalizing) {
            Finality::Finalized
        } else {
            Finality::Final
        };
        let (passage, at) = (self.close_utterance(it), now + self.transcript_delay());
        self.plan(
            at,
            &To(port, Context::new()),
            Task::Tell(Told::Heard(passage, finality)),
        );
    }

    /// Only whole lines are known, so an open utterance is heard out first.
    pub(super) fn finalize(&mut self, now: Duration, to: &To, it: &mut Recogniser) {
        let on_its_way = self
            .agenda
            .iter_mut()
            .find_map(|(_, own, task)| match task {
                Task::Tell(Told::Heard(_, finality @ Finality::Final)) if own == to => {
                    Some(finality)
                }
                _ => None,
            });
        if it.ear.is_open() {
            it.is_finalizing = true;
        } else if let Some(finality) = on_its_way {
            *finality = Finality::Finalized;
        } else {
            it.began = it.ear.offset();
            self.plan(
                now,
                to,
                Task::Tell(Told::Heard(it.passage(String::new()), Finality::Finalized)),
            );
        }
    }

    /// A line that the agent has cut at a pause gets its words with its last piece.
    pub(super) fn transcribe(&mut self, now: Duration, to: To, samples: Vec<i16>, rate: u32) {
        let mut it = self
            .transcriber
            .take()
            .unwrap_or_else(|| Recogniser::new(&self.clips));
        if !it.ear.is_open() {
            it.open(Duration::MAX);
        }
        it.ear.feed(samples, rate);
        it.ear.listen(now);
        let passage = if it.ear.waits_out_a_pause() {
            Passage::default()
        } else {
            self.close_utterance(&mut it)
        };
        self.transcriber = Some(it);
        let at = now + self.transcript_delay();
        self.plan(at, &to, Task::Tell(Told::Heard(passage, Finality::Final)));
        self.plan(at, &to, Task::Tell(Told::Done));
    }

    fn close_utterance(&mut self, it: &mut Recogniser) -> Passage {
        let known = it.ear.close();
        self.has_known_a_line |= known.is_some();
        let is_speech = it.ear.offset() - it.began > it.silence + SHORTEST_SPEECH;
        it.passage(match known {
            Some(text) if !is_a_sound(&text) => text,
            None if is_speech => INAUDIBLE.into(),
            _ => String::new(),
        })
    }

    fn transcript_delay(&mut self) -> Duration {
        self.dice.delay(Delay::InputTranscript) + self.standing.lasts(&[Kind::LateTranscript])
    }
}

/// A line in square brackets, such as `[cough]`, has no words.
fn is_a_sound(text: &str) -> bool {
    text.starts_with('[') && text.ends_with(']')
}
