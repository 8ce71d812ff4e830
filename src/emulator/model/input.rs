//! What reaches the model: speech, typed text, notes and tool responses.

use std::time::Duration;

use super::{Model, Output, Task, Turn};
use crate::clock::ms;
use crate::conversation::Response;
use crate::conversation::ServerMessage as Message;
use crate::conversation::{Activity, Pcm, Scheduling};
use crate::emulator::hearing::Patience;
use crate::emulator::meaning::{self, Act};
use crate::emulator::mind::{Input, Line};
use crate::emulator::profile::{Delay, Odds};
use crate::language::claim::{self, Says};

/// The server's default for the silence that ends a turn.
const SILENCE: Duration = ms(800);

impl Model {
    pub(super) fn on_audio(&mut self, now: Duration, pcm: &Pcm) {
        let Some(samples) = pcm.samples() else {
            return self
                .out
                .push_back(Output::Refuse(crate::conversation::Refusal::BadAudio));
        };
        self.hearing.feed(samples, pcm.rate);
        loop {
            let onset = self.hearing.listen(now);
            if onset && !self.setup.manual_activity {
                let silence = self
                    .setup
                    .vad
                    .silence
                    .map_or(SILENCE, |span| span.duration());
                let wait = (self.dice.delay(Delay::SpeechEnd) + silence).saturating_sub(SILENCE);
                let began = self.hearing.open(Patience { silence, wait });
                self.after(began, Delay::SpeechOnset, Task::SpeechBegan);
            } else if self.hearing.is_over(Duration::ZERO) {
                self.speech_ended(now);
            } else if !onset {
                return;
            }
        }
    }

    fn report(&mut self, kind: Activity) {
        if !self.faults.no_voice_activity {
            let audio_offset = Some(format!("{:.3}s", self.hearing.offset().as_secs_f64()));
            self.send(Message::Activity { kind, audio_offset });
        }
    }

    pub(super) fn speech_began(&mut self, now: Duration) {
        (self.user_speaking, self.cut) = (true, None);
        self.report(Activity::Start);
        self.rethink();
        if self.is_open() && !self.setup.no_interruption {
            self.interrupt(now);
        }
    }

    pub(super) fn speech_ended(&mut self, now: Duration) {
        if !self.hearing.is_open() {
            return;
        }
        if self
            .agenda
            .extract_if(.., |(_, task)| matches!(task, Task::SpeechBegan))
            .count()
            > 0
        {
            self.speech_began(now);
        }
        let text = self.hearing.close(&self.book);
        let acts = text
            .as_ref()
            .map_or_else(|| vec![Act::Unheard], |text| self.understand(text));
        let transcript = text
            .filter(|_| self.setup.input_transcript)
            .map(Message::InputTranscript);
        match transcript {
            _ if self.faults.transcript_with_call.is_some()
                && matches!(acts[0], Act::Request(_)) =>
            {
                self.withheld = transcript
            }
            Some(transcript) => self.send(transcript),
            None => {}
        }
        self.report(Activity::End);
        self.mind.tokens += 90;
        (self.user_speaking, self.prompted_at) = (false, now);
        self.inputs.extend(acts.into_iter().map(Input::Spoken));
    }

    fn understand(&self, text: &str) -> Vec<Act> {
        meaning::understand(
            text,
            &self.setup.tools,
            self.mind.latest().map(|matter| &matter.request),
            &self.book,
        )
    }

    fn lexicon(&self) -> claim::Lexicon {
        self.book
            .lexicon(self.mind.latest().map_or("", |matter| &matter.request.tool))
    }

    pub(super) fn on_text(&mut self, now: Duration, text: String) {
        self.mind.tokens += text.len() as u64 / 4;
        let acts = self.understand(&text);
        if meaning::is_note(&text, &acts, &self.lexicon()) {
            return self.after(now, Delay::NoteInterrupt, Task::Note(text, now));
        }
        self.rethink();
        if self.is_open() {
            self.drop_calls();
            self.after(now, Delay::TypedInterrupt, Task::Interrupt);
        }
        (self.prompted_at, self.cut) = (now, None);
        self.inputs.extend(acts.into_iter().map(Input::Typed));
    }

    pub(super) fn read_note(&mut self, text: &str) -> Vec<crate::language::key::Key> {
        let statements = claim::read_note(text, &self.lexicon());
        self.mind.note(&statements)
    }

    pub(super) fn on_note(&mut self, now: Duration, text: &str) {
        let thinking = self.rethink();
        if let Turn::Speaking(speech, _) = &self.turn {
            self.cut = speech.cut();
        }
        if self.is_open() || (thinking && self.dice.happens(Odds::NoteInterrupts)) {
            self.interrupt(now);
        }
        let about = self.read_note(text);
        if about.is_empty() && self.mind.latest().is_some() {
            self.out.push_back(Output::Warning(format!(
                "found no status in the note \"{}\"",
                crate::text::shorten(text, 200)
            )));
        }
        let lower = text.to_lowercase();
        let closing = [("undo", Line::OfferUndo), ("ask whether", Line::AskAgain)]
            .into_iter()
            .find(|(cue, _)| lower.contains(cue));
        self.inputs.push(Input::Note {
            about,
            closing: closing.map(|(_, line)| line),
        });
    }

    pub(super) fn on_response(&mut self, now: Duration, response: &Response) {
        let body = claim::read_response(
            &response.body.clone().into(),
            &self.book.lexicon(&response.name),
        );
        let says = if response.will_continue {
            Says::InProgress
        } else {
            body
        };
        let Some(key) = self
            .mind
            .respond(&response.id, says, !response.will_continue)
        else {
            return;
        };
        self.mind.tokens += 30;
        let was_blocked =
            matches!(self.turn, Turn::Blocked) && self.turn_calls.contains(&response.id);
        self.turn_calls.retain(|id| *id != response.id);
        if was_blocked && self.turn_calls.is_empty() {
            self.turn = Turn::Idle;
        }
        match response.scheduling {
            Scheduling::Silent if !was_blocked => return,
            Scheduling::Interrupt
                if matches!(self.turn, Turn::Speaking(..) | Turn::Playing { .. }) =>
            {
                self.interrupt(now)
            }
            _ => {}
        }
        if self
            .inputs
            .iter()
            .all(|input| matches!(input, Input::Response(_)))
        {
            self.prompted_at = now;
        }
        self.inputs.push(Input::Response(key));
    }
}
