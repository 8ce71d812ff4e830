//! Gives the app the model's speech only when it is fit to play, and takes what nobody heard out of
//! the model's memory.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::events::{AUDIO, SPEECH_STARTED, SPEECH_STOPPED, is_call, is_speech, kind};
use crate::json::wire::{Context, Frame, MOST_WITHHELD, text};
use crate::json::{Clears, Output};
use crate::remember;

const MOST_ITEMS: usize = 64;

/// Where the model's audio plays.
#[derive(Clone, Copy, Default, PartialEq)]
enum Plays {
    /// A sideband gets no audio and no `session.created`: the server plays to the caller.
    #[default]
    OnTheServer,
    InTheApp,
}

#[derive(Default)]
pub(super) struct Speaker {
    plays: Plays,
    is_held: bool,
    withheld: VecDeque<Frame>,
    /// The response of which the app last got speech, unless it has cleared its speaker since.
    playing: Option<Value>,
    must_clear_the_server: bool,
    /// The model's items whose speech the app has begun to get, and those of which it gets none.
    begun: VecDeque<String>,
    unheard: VecDeque<String>,
    /// Of the unheard, those with audio, and whether each has been truncated.
    to_truncate: VecDeque<(String, bool)>,
}

impl Speaker {
    pub(super) fn on_event(&mut self, event: &Value, context: &mut Context) {
        match kind(event) {
            "session.created" | AUDIO => self.plays = Plays::InTheApp,
            "output_audio_buffer.started" => self.plays = Plays::OnTheServer,
            SPEECH_STARTED => {
                self.discard_withheld(context);
                self.playing = None;
            }
            _ => {}
        }
    }

    pub(super) fn take(&mut self, frame: Frame, context: &mut Context) {
        let event = &frame.value;
        let waits = is_speech(event) || !self.withheld.is_empty() && follows_speech(event);
        if is_speech(event) && has(&self.unheard, &event["item_id"]) {
            self.discard(event, context);
        } else if self.is_held && waits {
            remember(&mut self.withheld, frame, MOST_WITHHELD);
        } else {
            self.give(frame, context);
        }
    }

    fn give(&mut self, mut frame: Frame, context: &mut Context) {
        let event = &frame.value;
        if is_speech(event) {
            self.playing = Some(event["response_id"].clone());
            add(&mut self.begun, &event["item_id"]);
        } else {
            self.erase_unheard_words(&mut frame);
        }
        context.give(frame);
    }

    /// The events that end an item repeat its words, which would reach captions and histories.
    fn erase_unheard_words(&self, frame: &mut Frame) {
        let event = &frame.value;
        let is_unheard = |id: &Value| has(&self.unheard, id);
        if is_unheard(&event["item_id"]) || is_unheard(&event["item"]["id"]) {
            return erase_words(frame.edit());
        }
        let output = crate::json::wire::items(&event["response"]["output"]);
        let places = (0..output.len()).filter(|at| is_unheard(&output[*at]["id"]));
        for at in Vec::from_iter(places) {
            erase_words(&mut frame.edit()["response"]["output"][at]);
        }
    }

    pub(super) fn hold(&mut self) {
        self.is_held = true;
    }

    pub(super) fn resume(&mut self, context: &mut Context) {
        self.is_held = false;
        for frame in std::mem::take(&mut self.withheld) {
            self.give(frame, context);
        }
    }

    pub(super) fn discard_withheld(&mut self, context: &mut Context) {
        for frame in std::mem::take(&mut self.withheld) {
            if is_speech(&frame.value) {
                self.discard(&frame.value, context);
            } else {
                self.give(frame, context);
            }
        }
    }

    pub(super) fn discard(&mut self, speech: &Value, context: &mut Context) {
        if !context.outputs.contains(&Output::DropPlayback) {
            context.outputs.push(Output::DropPlayback);
        }
        let item_id = &speech["item_id"];
        // Only the app knows how much it has played of an item that it has begun.
        if has(&self.begun, item_id) {
            return;
        }
        add(&mut self.unheard, item_id);
        let is_new = self.to_truncate.iter().all(|(own, _)| item_id != own);
        if kind(speech) == AUDIO && is_new {
            remember(
                &mut self.to_truncate,
                (text(item_id).into(), false),
                MOST_ITEMS,
            );
        }
    }

    pub(super) fn drop_speech(&mut self, context: &mut Context) {
        self.discard_withheld(context);
        self.must_clear_the_server = self.plays == Plays::OnTheServer;
        let Some(response_id) = self
            .playing
            .take()
            .filter(|_| self.plays == Plays::InTheApp)
        else {
            return;
        };
        let item_id = context.maker.id();
        let events = match context.options.clears {
            Clears::Speech => vec![
                (
                    SPEECH_STARTED,
                    json!({"item_id": item_id, "audio_start_ms": 0}),
                ),
                (
                    SPEECH_STOPPED,
                    json!({"item_id": item_id, "audio_end_ms": 0}),
                ),
            ],
            Clears::Buffer => vec![(
                "output_audio_buffer.cleared",
                json!({"response_id": response_id}),
            )],
        };
        for (kind, fields) in events {
            let event = context.maker.event(kind, fields);
            context.give(event);
        }
    }

    /// After any `response.cancel`, or the response would fill the buffer again.
    pub(super) fn clear_the_server(&mut self, context: &mut Context) {
        if std::mem::take(&mut self.must_clear_the_server) {
            let clear = context.maker.event("output_audio_buffer.clear", json!({}));
            context.send(clear);
        }
    }

    /// Not during a response: the server would cut the audio and keep the words.
    pub(super) fn truncate_unheard(&mut self, context: &mut Context) {
        for (item_id, is_truncated) in &mut self.to_truncate {
            if !std::mem::replace(is_truncated, true) {
                let fields = json!({"item_id": item_id, "content_index": 0, "audio_end_ms": 0});
                let truncate = context.maker.event("conversation.item.truncate", fields);
                context.send(truncate);
            }
        }
    }
}

/// The rest of a reply stays behind its speech. Its calls, and all about the user, go ahead.
fn follows_speech(event: &Value) -> bool {
    match kind(event) {
        "conversation.item.done" => event["item"]["role"] == "assistant",
        kind if kind.starts_with("response.function_call") => false,
        kind => kind.starts_with("response.") && !is_call(&event["item"]),
    }
}

fn erase_words(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(erase_words),
        Value::Object(fields) => {
            for (name, field) in fields {
                match field {
                    Value::String(words) if name == "transcript" || name == "text" => words.clear(),
                    _ => erase_words(field),
                }
            }
        }
        _ => {}
    }
}

fn has(ids: &VecDeque<String>, id: &Value) -> bool {
    ids.iter().any(|own| id == own)
}

fn add(ids: &mut VecDeque<String>, id: &Value) {
    if !has(ids, id) {
        remember(ids, text(id).into(), MOST_ITEMS);
    }
}
