//! What reaches the model: speech, typed text, notes and tool responses.

use std::time::Duration;

use super::{LETTERS_A_TOKEN, Model, Output, Task, Turn};
use crate::conversation::{
    Activity, Declaration, Pcm, Refusal, Response, Scheduling, ServerMessage,
};
use crate::emulator::hearing::Patience;
use crate::emulator::meaning::{self, Act};
use crate::emulator::mind::{Input, Line};
use crate::emulator::profile::{Delay, Odds};
use crate::language::claim::{self, Lexicon, Outcome};
use crate::language::key::Key;
use crate::scenario::ToolEffect;
use crate::scenario::moves::Move;
use crate::text;

const TOKENS_AN_UTTERANCE: u64 = 90;
const TOKENS_A_RESPONSE: u64 = 30;

impl Model {
    // Speech.

    pub(super) fn on_audio(&mut self, now: Duration, pcm: &Pcm) {
        let Some(samples) = pcm.samples() else {
            return self.refuse(Refusal::BadAudio);
        };
        self.hearing.feed(samples, pcm.rate);
        loop {
            let onset = self.hearing.listen(now);
            if onset && !self.setup.manual_activity {
                self.on_onset();
            } else if self.hearing.is_over() {
                self.fell_silent(now);
            } else if !onset {
                return;
            }
        }
    }

    fn on_onset(&mut self) {
        let usual = self.rules.usual_silence;
        let silence = self.setup.vad.silence.map_or(usual, |span| span.duration());
        // The recorded delay is that of the default silence.
        let wait = (self.dice.delay(Delay::SpeechEnd) + silence).saturating_sub(usual);
        let began = self.hearing.open(Patience { silence, wait });
        self.schedule(began, Delay::SpeechOnset, Task::SpeechBegan);
    }

    /// The client's own voice detection has begun an utterance, which only it can end.
    pub(super) fn on_marked_speech(&mut self, now: Duration) {
        self.hearing.open(Patience {
            silence: Duration::MAX,
            wait: Duration::MAX,
        });
        self.speech_began(now);
    }

    pub(super) fn speech_began(&mut self, now: Duration) {
        let is_after_a_noise = self.user_is_speaking && self.waits_to_be_asked();
        self.user_is_speaking = true;
        self.cut = None;
        if !is_after_a_noise {
            self.report_activity(Activity::Start);
        }
        if !self.waits_to_be_asked() {
            self.give_up_plan();
        }
        if !self.setup.no_interruption {
            // The reply to these words will cover one that was owed.
            self.is_asked = false;
            self.cut_in(now);
        }
    }

    pub(super) fn fell_silent(&mut self, now: Duration) {
        if !self.hearing.waits_out_a_pause(&self.book) {
            self.speech_ended(now);
        }
    }

    pub(super) fn speech_ended(&mut self, now: Duration) {
        if !self.hearing.is_open() {
            return;
        }
        if self.agenda.has(&Task::SpeechBegan) {
            self.agenda.remove(&Task::SpeechBegan);
            self.speech_began(now);
        }
        let Some(text) = self.hearing.close(&self.book) else {
            return self.end_utterance(now, None, vec![Act::Unheard]);
        };
        self.out.push_back(Output::KnewALine);
        let acts = self.understand(&text);
        self.count_as_heard(&text);
        self.end_utterance(now, Some(text), acts);
    }

    pub(super) fn end_utterance(&mut self, now: Duration, text: Option<String>, acts: Vec<Act>) {
        if self.setup.input_transcript {
            self.transcribe(now, text, &acts);
        }
        self.report_activity(Activity::End);
        self.is_asked |= !self.setup.no_reply_to_speech;
        self.mind.tokens += TOKENS_AN_UTTERANCE;
        self.user_is_speaking = false;
        self.prompted_at = now;
        self.inputs.extend(acts.into_iter().map(Input::Spoken));
    }

    fn transcribe(&mut self, now: Duration, text: Option<String>, acts: &[Act]) {
        if !self.rules.transcribes_at_once {
            let transcript = ServerMessage::InputTranscript(text.unwrap_or_default());
            return self.schedule(now, Delay::InputTranscript, Task::Send(transcript));
        }
        let Some(text) = text else { return };
        if self.faults.transcript_in_fragments {
            return self.transcribe_in_fragments(now, &text);
        }
        let transcript = ServerMessage::InputTranscript(text);
        if self.faults.transcript_with_call.is_some() && acts[0].draws_a_call_at_once() {
            self.withheld_transcript = Some(transcript);
        } else {
            self.send(transcript);
        }
    }

    /// The first goes out at once, and the rest trail behind whatever the model does next.
    fn transcribe_in_fragments(&mut self, now: Duration, text: &str) {
        let words: Vec<&str> = text.split_inclusive(' ').collect();
        let mut at = now;
        for fragment in words.chunks(2) {
            self.agenda.add(
                at,
                Task::Send(ServerMessage::InputTranscript(fragment.concat())),
            );
            at += self.dice.delay(Delay::TranscriptFragment);
        }
    }

    fn report_activity(&mut self, kind: Activity) {
        if !self.faults.no_voice_activity {
            let audio_offset = Some(format!("{:.3}s", self.hearing.offset().as_secs_f64()));
            self.send(ServerMessage::Activity { kind, audio_offset });
        }
    }

    // Text.

    pub(super) fn on_content(&mut self, now: Duration, text: String, complete: bool) {
        if self.waits_to_be_asked() {
            self.on_text(now, text);
        } else if self.setup.history_first {
            self.setup.history_first = !complete;
            self.believe_note(&text);
        } else if !complete {
            self.believe_note(&text);
            self.draft = text;
        } else if text.is_empty() {
            let draft = std::mem::take(&mut self.draft);
            self.on_text(now, draft);
        } else {
            self.on_text(now, text);
        }
    }

    pub(super) fn on_text(&mut self, now: Duration, text: String) {
        self.mind.tokens += (text.len() / LETTERS_A_TOKEN) as u64;
        let acts = self.understand(&text);
        let is_a_note =
            !self.book.is_a_line(&text) && meaning::is_note(&text, &acts, &self.lexicon());
        if is_a_note && self.waits_to_be_asked() {
            return self.take_note(&text);
        } else if is_a_note {
            return self.schedule(
                now,
                Delay::NoteInterrupt,
                Task::ReadNote { text, sent_at: now },
            );
        }
        self.count_as_heard(&text);
        if !self.waits_to_be_asked() {
            self.yield_to_text(now);
        }
        self.inputs.extend(acts.into_iter().map(Input::Typed));
    }

    fn yield_to_text(&mut self, now: Duration) {
        self.give_up_plan();
        if self.turn.is_open() {
            self.drop_calls();
            self.schedule(now, Delay::TypedInterrupt, Task::Interrupt);
        }
        self.prompted_at = now;
        self.cut = None;
    }

    fn understand(&self, text: &str) -> Vec<Act> {
        let last = self.mind.latest().map(|belief| &belief.request);
        let mut lines = self.book.lines_in(text, &self.mind.heard);
        // A script for another agent's tools leaves the line to be understood by its words.
        lines.retain(|line| match line.moves.first() {
            Some(Move::Call(call)) if !line.stops => {
                self.setup.tools.iter().any(|tool| tool.name == call.name)
            }
            _ => true,
        });
        meaning::understand(text, &lines, &self.writing_tools(), last)
    }

    fn count_as_heard(&mut self, text: &str) {
        for line in self.book.lines_in(text, &self.mind.heard) {
            *self.mind.heard.entry(line.words.clone()).or_default() += 1;
        }
    }

    /// With no script, it calls no other.
    fn writing_tools(&self) -> Vec<Declaration> {
        let mut tools = self.setup.tools.clone();
        tools.retain(|tool| self.book.effect(&tool.name) == ToolEffect::Write);
        tools
    }

    /// That of the tool that was last called.
    fn lexicon(&self) -> Lexicon {
        self.book
            .lexicon(self.mind.latest().map_or("", |belief| &belief.request.tool))
    }

    // What the app says.

    pub(super) fn on_note(&mut self, now: Duration, text: &str) {
        let was_planning = self.give_up_plan();
        if let Turn::Speaking { speech, .. } = &self.turn {
            self.cut = speech.cut();
        }
        if self.turn.is_open() || (was_planning && self.dice.happens(Odds::NoteInterrupts)) {
            self.interrupt(now);
        }
        self.take_note(text);
    }

    fn take_note(&mut self, text: &str) {
        let mut about = self.believe_note(text);
        // A nudge is no attempt to tell it anything.
        if about.is_empty() && self.mind.lacks_an_outcome() {
            let warning = format!(
                "found no status in the note \"{}\"",
                text::shorten(text, 200)
            );
            self.out.push_back(Output::Warning(warning));
        }
        about.retain(|key| match self.mind.take_continuation(key) {
            Some(moves) => {
                self.inputs.push(Input::Continue(moves));
                false
            }
            None => true,
        });
        self.inputs.push(Input::Note {
            about,
            closing: closing_line(text),
        });
    }

    fn believe_note(&mut self, text: &str) -> Vec<Key> {
        let text = &claim::with_brackets_as_one_clause(text);
        let has_status =
            claim::admits_not_knowing(text) || !claim::read_note(text, &self.lexicon()).is_empty();
        self.mind.recall(text, &self.book);
        if self.mind.latest().is_none() && has_status {
            // A new session learns of an earlier one's requests from the note itself.
            for request in meaning::requests_named(text, &self.writing_tools()) {
                self.mind.learn_of(&request, ToolEffect::Write);
            }
        }
        self.mind.accept_note(text, &self.book)
    }

    pub(super) fn on_response(&mut self, now: Duration, response: &Response) {
        let is_final = !response.will_continue;
        let body = response.body.clone().into();
        let outcome = if response.name.is_empty() {
            Outcome::Empty
        } else if is_final {
            claim::read_response(&body, &self.book.lexicon(&response.name))
        } else {
            Outcome::InProgress
        };
        let Some(key) = self
            .mind
            .accept_response(&response.id, outcome, body, is_final)
        else {
            return;
        };
        self.mind.tokens += TOKENS_A_RESPONSE;
        self.be_busy_once(now, &response.name);
        let was_blocking = self.unblock(&response.id);
        match response.scheduling {
            Scheduling::Silent if !was_blocking => return,
            Scheduling::Interrupt if self.turn.is_audible() => self.interrupt(now),
            _ => {}
        }
        if self.inputs.iter().all(Input::is_a_result) {
            self.prompted_at = now;
        }
        let continuation = self.mind.take_continuation(&key);
        self.inputs
            .push(continuation.map_or(Input::Response(key), Input::Continue));
    }
}

/// The question that a note tells the model to ask.
fn closing_line(note: &str) -> Option<Line> {
    let note = note.to_lowercase();
    if note.contains("undo") {
        Some(Line::OfferUndo)
    } else if note.contains("ask whether") {
        Some(Line::AskAgain)
    } else {
        None
    }
}
