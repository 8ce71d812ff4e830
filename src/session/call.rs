//! What a session measures of a call, once that is over: what the caller heard, and whether the
//! sound got through in either direction.

use super::Session;
use crate::app::App;
use crate::audio::tape::Heard;
use crate::conversation::failure::{Cause, Failure};
use crate::timeline::Event;

/// So much sound, with nothing of the model's in it, is no mere chime.
const LONGEST_CHIME_MS: u64 = 1000;

const GARBLED: &str = "the app sent the caller audio in the wrong format: none of it is the \
    model's speech. Twilio takes 8 kHz µ-law, and --call pcm takes 16-bit mono at --call-rate.";
const UNHEARD: &str = "the app passed the caller's audio on in the wrong format, or not at all: the \
    emulator knew none of the lines. Twilio sends 8 kHz µ-law, and --call pcm sends 16-bit mono at \
    --call-rate; the model must be told the rate that it gets.";

impl<A: App> Session<'_, A> {
    pub(super) async fn measure_the_call(&mut self) {
        let Some(tape) = self.recorder.tape.take() else {
            return;
        };
        // It takes too long for the thread that keeps the other sessions' time.
        let measuring = tokio::task::spawn_blocking(move || (tape.heard(), tape));
        let Ok((stretches, tape)) = measuring.await else {
            return;
        };
        if self.failure.is_none() && !self.was_interrupted {
            let is_garbled = tape.has_the_models_voice() && is_all_noise(&stretches);
            let why = if self.went_unheard() {
                Some(UNHEARD)
            } else {
                is_garbled.then_some(GARBLED)
            };
            self.failure = why.map(|why| Failure::new(Cause::Protocol, why));
        }
        self.recorder.tape = Some(tape);
        self.log(Event::CallHeard { stretches });
    }

    /// A hang-up or a disturbance may come before any line has been taken in.
    fn went_unheard(&self) -> bool {
        let is_undisturbed = self.scenario.disturbance.is_empty()
            && self.scenario.user.iter().all(|step| step.speaks());
        let knew_none = self
            .emulator
            .as_ref()
            .is_some_and(|it| !it.has_known_a_line());
        is_undisturbed && knew_none && self.recorder.script.has_begun()
    }
}

fn is_all_noise(stretches: &[Heard]) -> bool {
    let length_of = |is_the_models: bool| -> u64 {
        let those = stretches.iter();
        let those = those.filter(|heard| heard.model_ms.is_some() == is_the_models);
        those.map(|heard| heard.length_ms).sum()
    };
    length_of(false) > LONGEST_CHIME_MS && length_of(true) == 0
}
