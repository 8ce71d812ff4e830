//! The session as the user: sends each step when it is due, and keeps the microphone running.

use std::time::Duration;

use super::Session;
use crate::audio::MIC_RATE;
use crate::clock::soonest;
use crate::conversation::ClientMessage;
use crate::conversation::Pcm;
use crate::conversation::failure::{Cause, Failure};
use crate::provider::Wire;
use crate::scenario::{SendMethod, Step};
use crate::timeline::{Event, Said};

/// An agent gets this long after its setup to send its context, greet, or connect afresh.
const AGENT_SETTLES: Duration = Duration::from_secs(1);
/// In a crowd, chunks wait for a common tick, so that one wake-up sends many. Steps never do.
const SHARED_TICK: Duration = Duration::from_millis(2);

impl Session<'_> {
    /// Lets the script run while the user can be heard.
    pub(super) fn open_if_heard(&mut self) {
        let now = self.desk.now;
        let listening = self.app.external().map(|external| external.is_listening());
        let heard = self.line.ready().is_some() && listening != Some(false);
        let script = &mut self.recorder.script;
        let greeting = listening.is_some() && !script.has_begun() && self.recorder.turns.is_open();
        if (heard && !greeting) != script.is_open() {
            let settle = if listening.is_some() && !script.has_begun() {
                AGENT_SETTLES
            } else {
                Duration::ZERO
            };
            script.open(now, (!script.is_open()).then_some(now + settle));
        }
        if let Some(mic) = self.mic.as_mut().filter(|_| heard) {
            mic.open(now);
        }
    }

    /// When the next step is due, if it is not the microphone's to time.
    fn step_due(&self) -> Option<Duration> {
        let script = &self.recorder.script;
        script
            .due()
            .filter(|_| self.mic.is_none() || !script.speaks_next())
    }

    fn chunk_due(&self) -> Option<Duration> {
        self.mic.as_ref()?.due(self.recorder.script.horizon())
    }

    pub(super) fn user_deadline(&self) -> Option<Duration> {
        let begins_step = self
            .mic
            .as_ref()
            .is_some_and(|mic| mic.has_reached(self.recorder.script.horizon()));
        let shared = |due| {
            if self.crowded && !begins_step {
                self.clock.align(due, SHARED_TICK)
            } else {
                due
            }
        };
        soonest([self.step_due(), self.chunk_due().map(shared)])
    }

    pub(super) fn act_as_user(&mut self) {
        let now = self.desk.now;
        if let Some(due) = self.step_due().filter(|due| *due <= now) {
            self.take_step(due);
        }
        if let Some(due) = self
            .chunk_due()
            .filter(|due| *due <= now && self.ended.is_none())
        {
            self.send_chunk(due);
        }
    }

    fn take_step(&mut self, due: Duration) {
        let (number, step) = self.recorder.script.begin();
        self.recorder.script.end(self.desk.now);
        if step.disconnect {
            self.log(Event::UserDisconnected {
                step: number,
                label: step.label.clone(),
            });
            self.line.cut();
            return self.on_lost(Failure::new(
                Cause::Passing,
                "the scenario dropped the connection. --reconnect resumes it",
            ));
        }
        let (method, text) = (self.desk.scenario.send_method, step.say.clone());
        let message = match method {
            SendMethod::Realtime => ClientMessage::Text(text),
            SendMethod::ClientContent => ClientMessage::Content {
                text,
                complete: true,
            },
        };
        self.line
            .ready()
            .into_iter()
            .for_each(|link| link.send(Wire::default().encode_client(&message)));
        let said = Said {
            method: Some(method.to_string()),
            ..self.said(number, step, due)
        };
        self.announce(Event::UserTextSent(said), step);
        self.app.on_typed(&step.say, &mut self.desk);
    }

    fn said(&mut self, number: usize, step: &Step, due: Duration) -> Said {
        let late_ms = Some(
            self.recorder
                .step_late(self.clock.now().saturating_sub(due)),
        );
        Said {
            label: step.label.clone(),
            step: Some(number),
            text: Some(step.say.clone()),
            late_ms,
            ..Said::default()
        }
    }

    fn announce(&mut self, event: Event, step: &Step) {
        self.log(event);
        if step.is_stop() {
            let since = |call: Duration| (self.desk.now.as_millis() - call.as_millis()) as u64;
            self.log(Event::StopSent {
                since_tool_call_ms: self.recorder.script.last_call().map(since),
            });
        }
    }

    fn send_chunk(&mut self, due: Duration) {
        let (now, scenario, horizon) = (
            self.desk.now,
            self.desk.scenario,
            self.recorder.script.horizon(),
        );
        // A chunk cannot be late for a deadline that was only set afterwards.
        let due = due.max(self.recorder.script.changed_at);
        let Some(mic) = &mut self.mic else { return };
        let begun = mic.has_reached(horizon).then(|| {
            let (number, step) = self.recorder.script.begin();
            let clip = step.clip(scenario.voice).unwrap_or_default();
            let size = (
                clip.length().as_millis() as f64 / 1000.0,
                mic.chunks_in(&clip) as u64,
            );
            mic.say(clip);
            (number, step, size)
        });
        let chunk = mic.next(horizon, self.recorder.tape.as_ref());
        if !chunk.samples.is_empty()
            && !self
                .app
                .external()
                .is_some_and(|external| external.take_chunk(&chunk.samples))
        {
            let frame = Wire::default()
                .encode_client(&ClientMessage::Audio(Pcm::new(&chunk.samples, MIC_RATE)));
            self.line
                .ready()
                .into_iter()
                .for_each(|link| link.send(frame.clone()));
        }
        self.recorder
            .chunk_late(self.clock.now().saturating_sub(due));
        self.recorder
            .tape
            .iter_mut()
            .for_each(|tape| tape.user_said(chunk.at, &chunk.samples));
        if let Some((number, step, (seconds, chunks))) = begun {
            let said = Said {
                method: Some("realtime_audio".into()),
                audio_s: Some(seconds),
                chunks: Some(chunks),
                chunk_ms: Some(scenario.chunk.0),
                mime_type: Some(Pcm::mime_type(MIC_RATE)),
                ..self.said(number, step, due)
            };
            self.speaking_since = Some((now, &step.label));
            self.announce(Event::UserAudioStart(said), step);
        }
        if let Some((since, label)) = self.speaking_since.take_if(|_| chunk.ends_utterance) {
            self.recorder.script.end(now);
            self.log(Event::UserAudioEnd {
                label: Some(label.to_owned()),
                since_start_ms: Some((now - since).as_millis() as u64),
            });
        }
    }
}
