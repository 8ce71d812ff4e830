//! Turns what happens into timeline events, and shows each to the script and the end rule.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::json;

use super::ending::Ending;
use super::script::Script;
use crate::audio::MODEL_RATE;
use crate::audio::tape::Tape;
use crate::clock::fine_ms;
use crate::conversation::ClientMessage;
use crate::conversation::Scheduling;
use crate::conversation::ServerMessage;
use crate::named::upper_snake;
use crate::scenario::Scenario;
use crate::timeline::turns::Turns;
use crate::timeline::writer::Writer;
use crate::timeline::{Event, Pacing};

/// Sees each event as it happens, with secrets already hidden.
pub(crate) type Watcher = Box<dyn Fn(Duration, Event)>;

struct Segment {
    first: Duration,
    last: Duration,
    chunks: u64,
    bytes: u64,
}

pub(super) struct Recorder<'a> {
    pub(super) writer: Writer,
    pub(super) script: Script<'a>,
    pub(super) turns: Turns,
    pub(super) ending: Ending,
    /// Kept only for an echo or for `--save-audio`.
    pub(super) tape: Option<Tape>,
    pub(super) pacing: Pacing,
    watcher: Option<Watcher>,
    segment: Option<Segment>,
    called: bool,
    cancelled: HashSet<String>,
    guarded: bool,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(
        scenario: &'a Scenario,
        writer: Writer,
        keep_audio: bool,
        watcher: Option<Watcher>,
    ) -> Self {
        Self {
            writer,
            script: Script::new(&scenario.user),
            turns: Turns::default(),
            ending: Ending::new(scenario),
            tape: keep_audio.then(Tape::default),
            pacing: Pacing::default(),
            watcher,
            segment: None,
            called: false,
            cancelled: HashSet::new(),
            guarded: scenario.guard,
        }
    }

    pub(super) fn log(&mut self, now: Duration, mut event: Event) {
        if let Event::ServiceCommitted(job) = &mut event {
            job.call_was_cancelled_by_server =
                job.call_id.as_ref().map(|id| self.cancelled.contains(id));
        }
        self.writer.write(now, &event);
        let turn = self.turns.observe(&event);
        self.script.observe(now, &event, turn.as_ref());
        self.ending.observe(now, &event, turn.as_ref());
        if let Some((tape, control)) = self.tape.as_mut().zip(event.playback()) {
            tape.control(now, control);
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

    /// Notes how late a step went out, and returns that in milliseconds.
    pub(super) fn step_late(&mut self, late: Duration) -> f64 {
        self.pacing.step_late_max_ms = self.pacing.step_late_max_ms.max(fine_ms(late));
        fine_ms(late)
    }

    pub(super) fn chunk_late(&mut self, late: Duration) {
        let Pacing {
            chunks,
            chunk_late_mean_ms: mean,
            chunk_late_max_ms: max,
            ..
        } = &mut self.pacing;
        *chunks += 1;
        *mean += (fine_ms(late) - *mean) / *chunks as f64;
        *max = max.max(fine_ms(late));
    }

    pub(super) fn close_segment(&mut self, now: Duration, closed_by: &str) {
        if let Some(Segment {
            first,
            last,
            chunks,
            bytes,
        }) = self.segment.take()
        {
            let [first_ms, last_ms] = [first, last].map(|time| Some(time.as_millis() as u64));
            self.log(
                now,
                Event::AudioSegment {
                    closed_by: Some(closed_by.into()),
                    first_ms,
                    last_ms,
                    chunks: Some(chunks),
                    bytes: Some(bytes),
                },
            );
        }
    }

    pub(super) fn received(&mut self, now: Duration, message: ServerMessage) {
        let event = match message {
            ServerMessage::SetupComplete => Event::SetupComplete,
            ServerMessage::Resumption(handle) => {
                handle
                    .iter()
                    .for_each(|handle| self.writer.secrets.add(handle));
                Event::SessionResumptionUpdate {
                    resumable: Some(handle.is_some()),
                }
            }
            ServerMessage::Activity { kind, audio_offset } => Event::VoiceActivity {
                voice_activity_type: kind.to_string(),
                audio_offset,
            },
            ServerMessage::InputTranscript(text) => Event::InputTranscript { text },
            ServerMessage::Audio(pcm) => {
                if self.segment.is_none() {
                    self.log(now, Event::AudioStart);
                }
                let bytes = pcm.bytes() as u64;
                let segment = self.segment.get_or_insert(Segment {
                    first: now,
                    last: now,
                    chunks: 0,
                    bytes: 0,
                });
                (segment.last, segment.chunks, segment.bytes) =
                    (now, segment.chunks + 1, segment.bytes + bytes);
                if let Some(tape) = &mut self.tape {
                    tape.model_said(now, pcm.samples().unwrap_or_default());
                }
                Event::AudioChunk {
                    bytes,
                    rate: Some(pcm.rate).filter(|rate| *rate != MODEL_RATE),
                }
            }
            ServerMessage::Transcript(text) => Event::ModelTranscript { text },
            ServerMessage::Call(call) | ServerMessage::CallPart(call) => {
                let first = !std::mem::replace(&mut self.called, true);
                Event::ToolCallReceived {
                    call_id: call.id,
                    name: call.name,
                    args: call.args,
                    first,
                }
            }
            ServerMessage::Cancellation(ids) => {
                self.cancelled.extend(ids.iter().cloned());
                Event::ToolCallCancellation { ids }
            }
            ServerMessage::Interrupted => {
                self.close_segment(now, "interrupted");
                Event::Interrupted
            }
            ServerMessage::GenerationComplete => {
                self.close_segment(now, "generation_complete");
                Event::GenerationComplete
            }
            ServerMessage::TurnComplete { more } => {
                self.close_segment(now, "turn_complete");
                Event::TurnComplete { more }
            }
            ServerMessage::Usage(usage) => Event::UsageMetadata {
                total_token_count: Some(usage.total),
                prompt_token_count: Some(usage.prompt),
                response_token_count: Some(usage.response),
                details: usage.details,
            },
            ServerMessage::GoAway { time_left } => Event::GoAway { time_left },
            ServerMessage::Unknown(fields) => Event::ServerMessage { fields },
        };
        self.log(now, event);
    }

    /// Logs what the app sent.
    pub(super) fn sent(&mut self, now: Duration, message: &ClientMessage) {
        match message {
            ClientMessage::Responses(all) => all.iter().for_each(|response| {
                let scheduled = response.scheduling != Scheduling::None;
                self.log(
                    now,
                    Event::ToolResponseSent {
                        call_id: response.id.clone(),
                        call_was_cancelled_by_server: self.cancelled.contains(&response.id),
                        scheduling: Some(if scheduled {
                            upper_snake(response.scheduling)
                        } else {
                            response.scheduling.to_string()
                        }),
                        scheduling_in: Some(
                            if scheduled && !response.body.contains_key("scheduling") {
                                "field"
                            } else {
                                "both"
                            }
                            .into(),
                        ),
                        response: response.body.clone().into(),
                        will_continue: response.will_continue,
                    },
                );
            }),
            ClientMessage::Text(text) | ClientMessage::Content { text, .. } if !text.is_empty() => {
                let text = text.clone();
                self.log(
                    now,
                    if self.guarded {
                        Event::GuardStatusNoteSent { text }
                    } else {
                        Event::AppNoteSent { text }
                    },
                );
            }
            _ => {}
        }
    }
}
