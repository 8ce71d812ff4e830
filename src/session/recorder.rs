//! Turns what happens into timeline events, and shows each to all that follow the session: the
//! ledger, the turns, the script and the end rule. So these know nothing that the timeline lacks.

use std::time::Duration;

use serde_json::json;

use super::ending::{End, Ending};
use super::events;
use crate::audio;
use crate::audio::playback::{Control, Playback};
use crate::audio::tape::Tape;
use crate::caller::script::Script;
use crate::clock::fine_ms;
use crate::conversation::failure::Failure;
use crate::conversation::{Activity, ClientMessage, Ledger, Moment, Pcm, Rules, ServerMessage};
use crate::scenario::Scenario;
use crate::timeline::turns::Turns;
use crate::timeline::writer::Writer;
use crate::timeline::{Event, Pacing};

/// Sees each event as it happens, with secrets already hidden.
pub(crate) type Watcher = Box<dyn Fn(Duration, Event)>;

/// An unbroken run of the model's audio.
struct Segment {
    first_at: Duration,
    last_at: Duration,
    chunks: u64,
    bytes: u64,
    /// The speaker was stopped, and what was on its way then is not to play.
    was_cut: bool,
}

#[derive(Clone, Copy)]
pub(super) enum SegmentEnd {
    Interrupted,
    Generation,
    Turn,
    Connection,
    Session,
}

impl SegmentEnd {
    fn name(self) -> &'static str {
        match self {
            Self::Interrupted => "interrupted",
            Self::Generation => "generation_complete",
            Self::Turn => "turn_complete",
            Self::Connection => "connection_end",
            Self::Session => "session_end",
        }
    }
}

/// What plays the audio that is kept.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Speaker {
    /// None is kept.
    Unheeded,
    /// One that we imagine, for an echo or for `--save-audio`. It gets the model's audio.
    Taped,
    /// The caller's, which gets what the agent sends.
    Callers,
}

pub(super) struct Recorder<'a> {
    pub(super) writer: Writer,
    pub(super) ledger: Ledger,
    pub(super) turns: Turns,
    pub(super) script: Script<'a>,
    ending: Ending,
    speaker: Speaker,
    pub(super) tape: Option<Tape>,
    watcher: Option<Watcher>,
    events: usize,
    segment: Option<Segment>,
    pacing: Pacing,
    /// How late each frame of a call was.
    frames_late_ms: Vec<f64>,
    scenario: &'a Scenario,
    /// The model's audio, where a turn does not wait for it to play.
    queue: Playback,
    /// What has been dropped of that, and the model has yet to be told of.
    unheard: Duration,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(
        scenario: &'a Scenario,
        script: Script<'a>,
        rules: Rules,
        writer: Writer,
        speaker: Speaker,
        watcher: Option<Watcher>,
    ) -> Self {
        let mut ledger = Ledger::new(rules);
        let tools = scenario
            .tool
            .iter()
            .map(|tool| (tool.name.as_str(), tool.behavior));
        ledger.declare(&scenario.model, tools);
        Self {
            writer,
            ledger,
            turns: Turns::default(),
            script,
            ending: Ending::new(scenario),
            speaker,
            tape: (speaker != Speaker::Unheeded).then(Tape::default),
            watcher,
            events: 0,
            segment: None,
            pacing: Pacing::default(),
            frames_late_ms: Vec::new(),
            scenario,
            queue: Playback::default(),
            unheard: Duration::ZERO,
        }
    }

    pub(super) fn log(&mut self, now: Duration, mut event: Event) {
        if let Event::ServiceCommitted(job) = &mut event
            && let Some(id) = &job.call_id
        {
            job.call_was_cancelled_by_server = Some(self.ledger.was_cancelled(id));
        }
        self.writer.write(now, &event);
        self.events += 1;
        event.enter_in(
            &mut self.ledger,
            Moment {
                ms: now.as_millis() as u64,
                order: self.events,
            },
        );
        let is_mid_turn = self.turns.is_open();
        let turn = self.turns.observe(&event);
        self.script.observe(now, &event, turn);
        self.ending
            .observe(now, &event, turn, is_mid_turn, &self.ledger);
        if let (Some(control), Some(tape)) = (self.control_in(&event), &mut self.tape) {
            tape.control(now, control);
        }
        if let Some(control) = event.playback() {
            let dropped = self.queue.control(now, control);
            self.unheard += dropped
                .iter()
                .map(|stretch| stretch.length)
                .sum::<Duration>();
        }
        if let Some(watcher) = &self.watcher {
            let mut shown = json!(event);
            self.writer.secrets.hide_in(&mut shown);
            watcher(now, serde_json::from_value(shown).unwrap_or(Event::Unknown));
        }
        if let Some(skipped) = self.script.skip() {
            self.log(now, skipped);
        }
    }

    fn control_in(&self, event: &Event) -> Option<Control> {
        match event {
            _ if !self.is_on_a_call() => event.playback(),
            Event::CallCleared | Event::UserHungUp { .. } | Event::SessionClosed => {
                Some(Control::Drop)
            }
            _ => None,
        }
    }

    pub(super) fn is_on_a_call(&self) -> bool {
        self.speaker == Speaker::Callers
    }

    /// Takes in audio that the agent sent its caller.
    pub(super) fn play(&mut self, now: Duration, samples: Vec<i16>, rate: u32) {
        let Some(tape) = &mut self.tape else { return };
        let is_audible = audio::is_audible(&samples);
        tape.play(now, samples, rate);
        if is_audible {
            self.ending.caller_hears_until(tape.silent_from());
        }
    }

    /// When the model's voice will have played.
    pub(super) fn silent_from(&self) -> Duration {
        self.ending.silent_from()
    }

    pub(super) fn end_rule(&self, is_working: bool) -> Option<End> {
        self.ending
            .next(&self.script, &self.turns, &self.ledger, is_working)
    }

    /// When the model will have finished answering, if the next step waits for that.
    pub(super) fn reply_due(&self, is_working: bool) -> Option<Duration> {
        if is_working || !self.script.awaits_reply() || self.script.cues.due().is_some() {
            return None;
        }
        self.ending.answered_at(&self.turns, &self.ledger)
    }

    /// Whether the user is waiting to hear from the model.
    pub(super) fn awaits_the_model(&self) -> bool {
        self.ledger.awaits_a_response() || self.ending.is_owed_a_turn()
    }

    /// When we last sent something that should draw a reply.
    pub(super) fn prompted_at(&self) -> Duration {
        self.ending.prompted_at
    }

    /// Notes how late a step went out, and returns that in milliseconds.
    pub(super) fn step_was_late(&mut self, late: Duration) -> f64 {
        self.pacing.step_late_max_ms = self.pacing.step_late_max_ms.max(fine_ms(late));
        fine_ms(late)
    }

    pub(super) fn chunk_was_late(&mut self, late: Duration) {
        if self.is_on_a_call() {
            self.frames_late_ms.push(fine_ms(late));
        }
        let pacing = &mut self.pacing;
        pacing.chunks += 1;
        pacing.chunk_late_mean_ms +=
            (fine_ms(late) - pacing.chunk_late_mean_ms) / pacing.chunks as f64;
        pacing.chunk_late_max_ms = pacing.chunk_late_max_ms.max(fine_ms(late));
    }

    /// Logs what the server sent.
    pub(super) fn received(&mut self, now: Duration, message: &ServerMessage) {
        match message {
            ServerMessage::Resumption(Some(handle)) => self.writer.secrets.add(handle),
            ServerMessage::Audio(pcm) => self.extend_segment(now, pcm),
            ServerMessage::Interrupted => self.close_segment(now, SegmentEnd::Interrupted),
            ServerMessage::GenerationComplete => self.close_segment(now, SegmentEnd::Generation),
            ServerMessage::TurnComplete { .. } => self.close_segment(now, SegmentEnd::Turn),
            _ => {}
        }
        if let Some(event) = events::of_message(message, &self.ledger) {
            self.log(now, event);
        }
        let is_an_onset = matches!(
            message,
            ServerMessage::Activity {
                kind: Activity::Start,
                ..
            }
        );
        let is_cut = self.segment.as_ref().is_some_and(|segment| segment.was_cut);
        if is_cut || (is_an_onset && self.scenario.barge_in) {
            self.stop_the_speaker(now);
        }
    }

    /// The user has broken in. Where the server does not say so, a good client stops by itself.
    pub(super) fn stop_the_speaker(&mut self, now: Duration) {
        if self.queue.has_audio_left(now) && !self.is_on_a_call() {
            self.log(now, Event::PlaybackCut);
            if let Some(segment) = &mut self.segment {
                segment.was_cut = true;
            }
        }
    }

    pub(super) fn take_unheard(&mut self) -> Option<Duration> {
        Some(std::mem::take(&mut self.unheard)).filter(|length| !length.is_zero())
    }

    fn extend_segment(&mut self, now: Duration, pcm: &Pcm) {
        if self.segment.is_none() {
            self.log(now, Event::AudioStart);
        }
        let segment = self.segment.get_or_insert(Segment {
            first_at: now,
            last_at: now,
            chunks: 0,
            bytes: 0,
            was_cut: false,
        });
        segment.last_at = now;
        segment.chunks += 1;
        segment.bytes += pcm.bytes() as u64;
        if !self.ledger.rules.turn_waits_for_playback {
            self.queue.push(now, pcm.length());
        }
        if let Some(tape) = &mut self.tape {
            let samples = pcm.samples().unwrap_or_default();
            tape.model_said(now, &samples, pcm.rate);
            if self.speaker == Speaker::Taped {
                tape.play(now, samples, pcm.rate);
            }
        }
    }

    pub(super) fn close_segment(&mut self, now: Duration, end: SegmentEnd) {
        let Some(segment) = self.segment.take() else {
            return;
        };
        let event = Event::AudioSegment {
            closed_by: Some(end.name().into()),
            first_ms: Some(segment.first_at.as_millis() as u64),
            last_ms: Some(segment.last_at.as_millis() as u64),
            chunks: Some(segment.chunks),
            bytes: Some(segment.bytes),
        };
        self.log(now, event);
    }

    /// Logs what the app sent.
    pub(super) fn sent(&mut self, now: Duration, message: &ClientMessage) {
        match message {
            ClientMessage::Responses(all) => {
                for response in all {
                    self.log(now, events::of_response(response, &self.ledger));
                }
            }
            ClientMessage::Replay(Some(call)) => {
                let call_id = call.id.clone();
                self.log(now, Event::ToolCallReplayed { call_id });
            }
            // The user's own words, as a new session is told them.
            ClientMessage::Content {
                text,
                complete: false,
            } if self.is_a_line(text) => {}
            ClientMessage::Text(text) | ClientMessage::Content { text, .. } if !text.is_empty() => {
                let text = text.clone();
                if self.scenario.guard {
                    self.log(now, Event::GuardStatusNoteSent { text });
                } else {
                    self.log(now, Event::AppNoteSent { text });
                }
            }
            _ => {}
        }
    }

    fn is_a_line(&self, text: &str) -> bool {
        self.scenario
            .user
            .iter()
            .any(|step| step.say == text.trim())
    }

    /// Logs what the app had for the model, and no connection to send on.
    pub(super) fn undelivered(&mut self, now: Duration, message: &ClientMessage) {
        match message {
            ClientMessage::Responses(all) => {
                for response in all {
                    let what = format!("the response to {}", response.id);
                    self.log(now, Event::Undelivered { what });
                }
            }
            ClientMessage::Text(_) | ClientMessage::Content { .. } => {
                self.log(
                    now,
                    Event::Undelivered {
                        what: "a note".into(),
                    },
                );
            }
            _ => {}
        }
    }

    /// Writes the last lines, and waits for the disk. `stands`: `--resume` is not to run it again.
    pub(super) async fn finish(
        mut self,
        now: Duration,
        stands: bool,
        save_audio: bool,
    ) -> Result<(), Failure> {
        if save_audio && let Some(tape) = self.tape.take() {
            self.writer
                .attach(move || tape.files().map_err(std::io::Error::other));
        }
        self.frames_late_ms.sort_by(f64::total_cmp);
        let p99 = self
            .frames_late_ms
            .get(self.frames_late_ms.len() * 99 / 100);
        self.pacing.chunk_late_p99_ms = p99.copied();
        self.log(now, Event::Pacing(self.pacing));
        self.log(
            now,
            Event::RunEnd {
                finished: Some(stands),
            },
        );
        self.writer.finish().await
    }
}
