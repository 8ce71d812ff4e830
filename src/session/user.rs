//! The session as the user: sends each step when it is due, and keeps the microphone running.

use std::time::Duration;

use super::Session;
use crate::agent::{App, Connects, Microphone};
use crate::audio::{Clip, MIC_RATE};
use crate::caller::line::Line;
use crate::caller::script::Begun;
use crate::clock::soonest;
use crate::conversation::failure::{Cause, Failure};
use crate::conversation::{ClientMessage, Pcm};
use crate::scenario::SendMethod;
use crate::timeline::{Event, Reason, Said};

/// An agent gets this long after its setup to send its context, greet, or connect afresh.
const AGENT_SETTLES: Duration = Duration::from_secs(1);

impl<A: App> Session<'_, A> {
    /// Lets the script run while the user can be heard, and an agent is not greeting them.
    pub(super) fn let_user_speak_if_heard(&mut self) {
        let app_listens = self.app.microphone(self.line.state()) != Microphone::Closed;
        let is_heard = self.is_connected() && app_listens;
        let silent_from = self.recorder.silent_from();
        // What an agent plays may lag behind the model's turn.
        let is_playing = self.recorder.is_on_a_call() && silent_from > self.now;
        let script = &mut self.recorder.script;
        let agent_is_starting = A::CONNECTS == Connects::ByItself && !script.has_begun();
        let may_speak =
            is_heard && !(agent_is_starting && (is_playing || self.recorder.turns.is_open()));
        if may_speak && !script.is_open() {
            let from = if agent_is_starting {
                self.now.max(silent_from) + AGENT_SETTLES
            } else {
                self.now
            };
            script.open(self.now, from);
        } else if !may_speak && script.is_open() {
            script.close(self.now);
        }
        // A line carries its frames whether or not a model is behind it.
        let is_on_the_line = app_listens && self.recorder.is_on_a_call();
        if (is_heard || is_on_the_line)
            && let Some(mic) = &mut self.mic
        {
            mic.open(self.now);
        }
    }

    /// When the next step is due, if it is not the microphone's to time.
    fn step_due(&self) -> Option<Duration> {
        let script = &self.recorder.script;
        if self.mic.is_some() && script.speaks_next() {
            None
        } else {
            script.due()
        }
    }

    fn chunk_due(&self) -> Option<Duration> {
        self.mic.as_ref()?.due(self.recorder.script.horizon())
    }

    fn next_chunk_begins_a_step(&self) -> bool {
        self.mic
            .as_ref()
            .is_some_and(|mic| mic.has_reached(self.recorder.script.horizon()))
    }

    /// In a crowd, chunks wait for a common tick, so that one wake-up sends many. Steps never do.
    fn chunk_awaits_a_tick(&self) -> bool {
        self.crowded && !self.recorder.is_on_a_call() && !self.next_chunk_begins_a_step()
    }

    pub(super) fn tick_due(&self) -> Option<Duration> {
        if self.ended.is_none() && self.chunk_awaits_a_tick() {
            self.chunk_due()
        } else {
            None
        }
    }

    pub(super) fn user_deadline(&self) -> Option<Duration> {
        let chunk_due = self.chunk_due().filter(|_| !self.chunk_awaits_a_tick());
        soonest([self.reply_due(), self.step_due(), chunk_due])
    }

    fn reply_due(&self) -> Option<Duration> {
        if self.is_connected() {
            self.recorder.reply_due(self.is_working())
        } else {
            None
        }
    }

    pub(super) fn act_as_user(&mut self) {
        if self.reply_due().is_some_and(|due| due <= self.now) {
            self.recorder.script.model_finished(self.now);
        }
        if let Some(due) = self.step_due()
            && due <= self.now
        {
            let begun = self.recorder.script.begin(self.now);
            self.recorder.script.end(self.now);
            if begun.step.disconnect {
                self.disconnect(begun);
            } else if begun.step.hang_up {
                self.leave(begun);
            } else {
                self.type_line(begun, due);
            }
        }
        if let Some(due) = self.chunk_due()
            && due <= self.now
            && self.ended.is_none()
        {
            // A chunk cannot be late for a deadline that was only set afterwards.
            let set_at = self.recorder.script.changed_at;
            let is_fixed = self.recorder.is_on_a_call();
            self.speak_chunk(if is_fixed { due } else { due.max(set_at) });
        }
    }

    fn disconnect(&mut self, begun: Begun) {
        self.log(Event::UserDisconnected {
            step: begun.number,
            label: begun.step.label.clone(),
        });
        self.connection.cut();
        let why = "the scenario dropped the connection. --reconnect resumes it";
        self.on_lost(Failure::new(Cause::Passing, why));
    }

    fn leave(&mut self, begun: Begun) {
        self.log(Event::UserHungUp {
            step: begun.number,
            label: begun.step.label.clone(),
        });
        match self.line {
            Line::Direct => self.end(Reason::HungUp),
            Line::Dialled(_) => self.line.leave(self.now + self.scenario.linger.duration()),
        }
    }

    fn type_line(&mut self, begun: Begun, due: Duration) {
        let method = self.scenario.send_method;
        let text = begun.step.say.clone();
        self.recorder.stop_the_speaker(self.now);
        self.report_unheard();
        self.connection.send(&match method {
            SendMethod::Realtime => ClientMessage::Text(text),
            SendMethod::ClientContent => ClientMessage::Content {
                text,
                complete: true,
            },
        });
        let said = Said {
            method: Some(method.to_string()),
            ..self.said(begun, due)
        };
        self.log_step(Event::UserTextSent(said), begun);
    }

    /// Sends the microphone's next chunk. The sound goes out first, and is logged afterwards.
    fn speak_chunk(&mut self, due: Duration) {
        let Some(mic) = &mut self.mic else { return };
        let horizon = self.recorder.script.horizon();
        let mut new_step = None;
        if mic.has_reached(horizon) {
            let begun = self.recorder.script.begin(self.now);
            let clip = begun.step.clip(self.scenario.voice).unwrap_or_default();
            mic.say(clip.clone());
            new_step = Some((begun, clip));
        }
        let chunk = mic.next(horizon, self.recorder.tape.as_ref());
        self.send_samples(&chunk.samples);
        self.recorder
            .chunk_was_late(self.clock.now().saturating_sub(due));
        if let Some(tape) = &mut self.recorder.tape {
            tape.user_said(chunk.at, &chunk.samples);
        }
        if let Some((begun, clip)) = new_step {
            self.log_clip_start(begun, &clip, chunk.at, due);
        }
        if chunk.ends_utterance
            && let Some(begun) = self.recorder.script.end(self.now)
        {
            self.log(Event::UserAudioEnd {
                label: Some(begun.label()),
                since_start_ms: Some((self.now - begun.at).as_millis() as u64),
            });
        }
    }

    fn send_samples(&mut self, samples: &[i16]) {
        if samples.is_empty() {
            return;
        }
        match self.app.microphone(self.line.state()) {
            Microphone::Direct => self
                .connection
                .send(&ClientMessage::Audio(Pcm::new(samples, MIC_RATE))),
            Microphone::ThroughApp | Microphone::Closed => {
                self.line.say(self.now, samples);
                self.app.on_chunk(samples);
            }
        }
    }

    fn log_clip_start(&mut self, begun: Begun, clip: &Clip, at: Duration, due: Duration) {
        let said = Said {
            method: Some("realtime_audio".into()),
            audio_s: Some(clip.length().as_millis() as f64 / 1000.0),
            chunks: self.mic.as_ref().map(|mic| mic.chunks_in(clip, at) as u64),
            chunk_ms: self.mic.as_ref().map(|mic| mic.chunk().as_millis() as u64),
            mime_type: Some(Pcm::mime_type(MIC_RATE)),
            sound: Some(begun.step.sound()),
            ..self.said(begun, due)
        };
        self.log_step(Event::UserAudioStart(said), begun);
    }

    fn said(&mut self, begun: Begun, due: Duration) -> Said {
        let late = self.clock.now().saturating_sub(due);
        Said {
            label: begun.label(),
            step: begun.answer.is_none().then_some(begun.number),
            answer: begun.answer,
            text: Some(begun.step.say.clone()),
            late_ms: Some(self.recorder.step_was_late(late)),
            ..Said::default()
        }
    }

    fn log_step(&mut self, event: Event, begun: Begun) {
        self.log(event);
        if begun.step.is_stop() && begun.answer.is_none() {
            let last_call_at = self.recorder.script.last_call_at;
            let since_tool_call_ms =
                last_call_at.map(|at| (self.now.as_millis() - at.as_millis()) as u64);
            self.log(Event::StopSent { since_tool_call_ms });
        }
    }
}
