//! What reaches the model: speech, typed text, notes and tool responses.

use std::time::Duration;

use super::{LETTERS_A_TOKEN, Output, Realtime, Task, Turn, WITH_THE_CALL};
use crate::conversation::{Activity, Pcm, Refusal, Response, Scheduling, ServerMessage};
use crate::emulator::ear::Patience;
use crate::emulator::mind::meaning::Act;
use crate::emulator::mind::{Cut, Input};
use crate::emulator::profile::{Delay, Odds};
use crate::language::asking::Directive;
use crate::scenario::disturbance::Kind;
use crate::text;

const TOKENS_AN_UTTERANCE: u64 = 90;
const TOKENS_A_RESPONSE: u64 = 30;

impl Realtime {
    // Speech.

    pub(super) fn on_audio(&mut self, now: Duration, pcm: &Pcm) {
        let Some(samples) = pcm.samples() else {
            return self.refuse(Refusal::BadAudio);
        };
        self.ear.feed(samples, pcm.rate);
        loop {
            let onset = self.ear.listen(now);
            if onset && !self.setup.manual_activity {
                self.on_onset();
            } else if self.ear.is_over() {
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
        let began = self.ear.open(Patience { silence, wait });
        self.schedule(began, Delay::SpeechOnset, Task::SpeechBegan);
    }

    /// The client's own voice detection has begun an utterance, which only it can end.
    pub(super) fn on_marked_speech(&mut self, now: Duration) {
        self.ear.open(Patience {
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
            self.waiting.is_asked = false;
            self.cut_in(now);
        }
    }

    pub(super) fn fell_silent(&mut self, now: Duration) {
        if !self.ear.waits_out_a_pause() {
            self.speech_ended(now);
        }
    }

    pub(super) fn speech_ended(&mut self, now: Duration) {
        if !self.ear.is_open() {
            return;
        }
        if self.agenda.has(&Task::SpeechBegan) {
            self.agenda.remove(&Task::SpeechBegan);
            self.speech_began(now);
        }
        let Some(text) = self.ear.close() else {
            return self.end_utterance(now, None, vec![Act::Unheard]);
        };
        self.out.push_back(Output::KnewALine);
        let acts = self.memory.mind.hear(&text, &self.setup.tools);
        self.end_utterance(now, Some(text), acts);
    }

    pub(super) fn end_utterance(&mut self, now: Duration, text: Option<String>, acts: Vec<Act>) {
        if self.setup.input_transcript {
            self.transcribe(now, text, &acts);
        }
        self.report_activity(Activity::End);
        self.waiting.is_asked |= !self.setup.no_reply_to_speech;
        self.memory.tokens += TOKENS_AN_UTTERANCE;
        self.user_is_speaking = false;
        self.waiting.prompted_at = now;
        self.waiting
            .inputs
            .extend(acts.into_iter().map(Input::Spoken));
    }

    fn transcribe(&mut self, now: Duration, text: Option<String>, acts: &[Act]) {
        if !self.rules.transcribes_at_once {
            let transcript = ServerMessage::InputTranscript(text.unwrap_or_default());
            return self.schedule(now, Delay::InputTranscript, Task::Send(transcript));
        }
        let Some(text) = text else { return };
        if self.standing.has(Kind::Fragments) {
            return self.transcribe_in_fragments(now, &text);
        }
        let transcript = ServerMessage::InputTranscript(text);
        if self.standing.latest(&WITH_THE_CALL).is_some() && acts[0].draws_a_call_at_once() {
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
        if !self.standing.has(Kind::NoVoiceActivity) {
            let audio_offset = Some(format!("{:.3}s", self.ear.offset().as_secs_f64()));
            self.send(ServerMessage::Activity { kind, audio_offset });
        }
    }

    // Text.

    pub(super) fn on_content(&mut self, now: Duration, text: String, complete: bool) {
        if self.waits_to_be_asked() {
            self.on_text(now, text);
        } else if self.setup.history_first {
            self.setup.history_first = !complete;
            self.memory.mind.believe_note(&text, &self.setup.tools);
        } else if !complete {
            self.memory.mind.believe_note(&text, &self.setup.tools);
            self.waiting.draft = text;
        } else if text.is_empty() {
            let draft = std::mem::take(&mut self.waiting.draft);
            self.on_text(now, draft);
        } else {
            self.on_text(now, text);
        }
    }

    pub(super) fn on_text(&mut self, now: Duration, text: String) {
        self.memory.tokens += (text.len() / LETTERS_A_TOKEN) as u64;
        let is_a_note = self.memory.mind.is_a_note(&text, &self.setup.tools);
        if is_a_note && self.waits_to_be_asked() {
            return self.take_note(&text);
        } else if is_a_note {
            return self.schedule(
                now,
                Delay::NoteInterrupt,
                Task::ReadNote { text, sent_at: now },
            );
        }
        let acts = self.memory.mind.hear(&text, &self.setup.tools);
        if !self.waits_to_be_asked() {
            self.yield_to_text(now);
        }
        self.waiting
            .inputs
            .extend(acts.into_iter().map(Input::Typed));
    }

    fn yield_to_text(&mut self, now: Duration) {
        self.give_up_plan();
        if self.turn.is_open() {
            self.drop_calls();
            self.schedule(now, Delay::TypedInterrupt, Task::Interrupt);
        }
        self.waiting.prompted_at = now;
        self.cut = None;
    }

    // What the app says.

    pub(super) fn on_note(&mut self, now: Duration, text: &str) {
        let was_planning = self.give_up_plan();
        if let Turn::Speaking { speech, .. } = &self.turn {
            self.cut = Cut::of(speech.so_far());
        }
        if self.turn.is_open() || (was_planning && self.dice.happens(Odds::NoteInterrupts)) {
            self.interrupt(now);
        }
        self.take_note(text);
    }

    fn take_note(&mut self, text: &str) {
        let inputs = &mut self.waiting.inputs;
        if self.memory.mind.read_note(text, &self.setup.tools, inputs) {
            let warning = format!(
                "found no status in the note \"{}\"",
                text::shorten(text, 200)
            );
            self.out.push_back(Output::Warning(warning));
        }
        self.ignore_hand_backs_if_it_does();
    }

    fn ignore_hand_backs_if_it_does(&mut self) {
        if self.dice.profile.ignores_hand_backs {
            let inputs = &mut self.waiting.inputs;
            inputs.retain(|input| !matches!(input, Input::CallAgain(_)));
        }
    }

    pub(super) fn on_response(&mut self, now: Duration, response: &Response) {
        let Some(key) = self.memory.mind.accept_response(response) else {
            return;
        };
        self.memory.tokens += TOKENS_A_RESPONSE;
        self.be_busy_once(now, &response.name);
        let was_blocking = self.unblock(&response.id);
        match response.scheduling {
            Scheduling::Silent if !was_blocking => return,
            Scheduling::Interrupt if self.turn.is_audible() => self.interrupt(now),
            _ => {}
        }
        if self.waiting.inputs.iter().all(Input::is_a_result) {
            self.waiting.prompted_at = now;
        }
        if Directive::calls_again_in(&response.body.clone().into()) {
            let again = self.memory.mind.handed_back(&key);
            self.waiting.inputs.extend(again);
            self.ignore_hand_backs_if_it_does();
        }
        let continuation = self.memory.mind.take_continuation(&key);
        self.waiting
            .inputs
            .push(continuation.map_or(Input::Response(key), Input::Continue));
    }
}
