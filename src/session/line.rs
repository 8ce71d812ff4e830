//! The session on a line that it dialled: what comes down it, the next call, and once it is over,
//! what the caller heard and whether the sound got through in either direction.

use super::Session;
use crate::agent::{App, LineEvent, LineState};
use crate::audio::tape::Heard;
use crate::caller::line::{News, app_failure, no_next_call, unanswered};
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
    pub(super) fn on_news(&mut self, news: Option<News>) {
        match news {
            Some(news) if self.line.is_the_first_call() => self.on_first_call(news),
            Some(news) if self.line.state() == LineState::CallingAgain => self.on_next_call(news),
            _ => {}
        }
    }

    fn on_first_call(&mut self, news: News) {
        match news {
            News::Answered => {
                self.log(Event::CallAnswered);
                self.tell_of_the_line(LineEvent::Answered);
            }
            News::Audio(samples, rate) => self.recorder.play(self.now, samples, rate),
            News::Cleared => self.log(Event::CallCleared),
            News::RoomAsked(method) => self.log(Event::RoomAsked { method }),
            News::MachineFull => self.log(Event::MachineFull),
            News::NotAnswered(why) => self.fail(unanswered(why, app_failure)),
            News::Garbled(why) => self.fail(app_failure(why)),
            News::HungUp => self.tell_of_the_line(LineEvent::HungUp),
            News::Pong(took) => self.tell_of_the_line(LineEvent::Pong(took)),
        }
    }

    fn on_next_call(&mut self, news: News) {
        match news {
            News::Answered => self.tell_of_the_line(LineEvent::NextCallAnswered),
            News::NotAnswered(why) => self.fail(unanswered(why, no_next_call)),
            News::HungUp => self.fail(no_next_call("hung up on it")),
            News::Audio(..)
            | News::RoomAsked(_)
            | News::MachineFull
            | News::Cleared
            | News::Garbled(_)
            | News::Pong(_) => {}
        }
    }

    fn tell_of_the_line(&mut self, event: LineEvent) {
        self.with_app(|app, context| app.on_line(event, context));
    }

    pub(super) fn go_on_with_the_line(&mut self) {
        if self.line.deadline().is_none_or(|at| at > self.now) {
            return;
        }
        let is_at_work = self.backend.is_working() || self.app.is_busy();
        match self.line.go_on(self.now, is_at_work) {
            Err(failure) => self.fail(failure),
            Ok(()) if self.line.state() == LineState::CallingAgain => {
                self.tell_of_the_line(LineEvent::NextCallPlaced);
            }
            Ok(()) => {}
        }
    }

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
        let knew_none = match &self.parts {
            Some(parts) => !parts.cascade.has_known_a_line,
            None => self
                .emulator
                .as_ref()
                .is_some_and(|it| !it.has_known_a_line()),
        };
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
