//! Gemini Live, also on Vertex AI.

mod client;
mod speaker;

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    Context, Detector, Frame, Heard, Owner, RESPONSE_WITHIN, Wire, items, no_such_tool, text,
};
use crate::Event;
use crate::calls::Life;
use crate::json::exchanges::{Arrival, Exchange};
use crate::json::{Behavior, Ticket, answer};
use speaker::Speaker;

/// How long an app has to send its history into a later connection, ahead of any note.
const HISTORY_WITHIN: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    /// A resume may still be refused.
    #[default]
    SettingUp,
    TakingHistory {
        until: Duration,
    },
    Connected,
}

#[derive(Default)]
pub(super) struct Live {
    stage: Stage,
    setup: client::Setup,
    /// Pipecat sends a typed line, and then the end of its turn.
    unfinished_turn: String,
    speaker: Speaker,
    /// One that overtook a response would interrupt its turn, and so kill its id.
    notes: Vec<String>,
    notes_go_at: Option<Duration>,
}

impl Live {
    fn connect(&mut self, context: &mut Context) {
        if std::mem::replace(&mut self.stage, Stage::Connected) != Stage::Connected {
            let resumed = self.setup.resumes;
            context.report(Event::Connected { resumed });
        }
    }

    fn report(&mut self, frame: &Value, context: &mut Context) {
        let content = &frame["serverContent"];
        // An SDK has its own name for this.
        let activity = &frame["voiceActivity"];
        let activity = [&activity["type"], &activity["voiceActivityType"]].map(text);
        if activity.contains(&"ACTIVITY_START") {
            context.hear(Heard::Voice(Detector::Server));
        }
        for id in items(&frame["toolCallCancellation"]["ids"]) {
            context.hear(Heard::Cancelled(text(id).into()));
        }
        if content["interrupted"] == true {
            self.speaker.interrupted(context);
            context.report(Event::Interrupted);
        }
        if let Some(words) = content["inputTranscription"]["text"].as_str() {
            context.report(Event::Transcript(words.into()));
        }
        if activity.contains(&"ACTIVITY_END") {
            context.hear(Heard::Silence(Detector::Server));
        }
        match speaker::words_in(content) {
            Some(words) if words.is_empty() => context.report(Event::ModelSpoke),
            Some(words) => context.report(Event::ModelSaid(words)),
            None => {}
        }
        if content["generationComplete"] == true {
            context.report(Event::GenerationComplete);
        }
        if content["turnComplete"] == true {
            context.report(Event::TurnComplete);
        }
    }

    /// Returns whether the app is to see the call.
    fn on_call(&mut self, call: &Value, context: &mut Context) -> bool {
        let (id, name) = (text(&call["id"]), text(&call["name"]));
        if context.exchanges.has_seen(id) {
            return false;
        }
        let declared = Vec::from_iter(self.setup.tools.iter().map(|(name, _)| name.as_str()));
        let owner = context.owner_of(name, &declared);
        if owner == Owner::Nobody {
            context.send(responses(response(id, name, &no_such_tool(name))));
            return false;
        }
        let tool = self.setup.tools.iter().find(|(own, _)| own == name);
        let behavior = tool.map_or(Behavior::Unset, |(_, behavior)| *behavior);
        let blocks = behavior.blocks(&self.setup.model);
        context.hear(Heard::Call(Arrival {
            id: id.into(),
            name: name.into(),
            args: call["args"].as_object().cloned().unwrap_or_default(),
            life: if blocks { Life::InOpenTurn } else { Life::Live },
            is_taken: owner == Owner::Guard,
        }));
        owner == Owner::App
    }

    fn send_note(&self, text: String, context: &mut Context) {
        // Such a session may take client content for history, which gets no reply.
        context.send(if self.setup.has_history_first {
            json!({"realtimeInput": {"text": text}})
        } else {
            let turn = json!({"role": "user", "parts": [{"text": text}]});
            json!({"clientContent": {"turns": [turn], "turnComplete": true}})
        });
    }
}

impl Wire for Live {
    fn hear(&mut self, frame: &mut Frame, context: &mut Context) {
        let has = |name: &str| !frame.value[name].is_null();
        if has("setupComplete") && !context.exchanges.is_empty() {
            let until = context.now.saturating_add(HISTORY_WITHIN);
            self.stage = Stage::TakingHistory { until };
        } else if has("setupComplete") || has("toolCall") || has("serverContent") {
            self.connect(context);
        }
        self.report(&frame.value, context);

        let calls = items(&frame.value["toolCall"]["functionCalls"]);
        let mut apps = calls.to_vec();
        apps.retain(|call| self.on_call(call, context));
        if apps.is_empty() && !calls.is_empty() {
            take(frame.edit(), "toolCall");
        } else if apps.len() < calls.len() {
            frame.edit()["toolCall"]["functionCalls"] = apps.into();
        }
    }

    fn pass_on(&mut self, frame: Frame, context: &mut Context) {
        self.speaker.take(frame, context);
    }

    fn send(&mut self, frame: Frame, context: &mut Context) {
        self.on_apps_frame(frame, context);
    }

    fn respond(&mut self, call: Ticket, context: &mut Context) {
        if let Some(frame) = context.exchanges.claimed_by(call).map(own_response) {
            context.send(frame);
        }
    }

    fn note(&mut self, text: String, context: &mut Context) {
        self.notes.push(text);
        self.notes_go_at = Some(context.now.saturating_add(RESPONSE_WITHIN));
    }

    fn hold(&mut self) {
        self.speaker.hold();
    }

    fn forget_speech(&mut self, context: &mut Context) {
        self.speaker.discard_withheld(context);
    }

    fn drop_speech(&mut self, context: &mut Context) {
        self.speaker.drop_speech(context);
    }

    fn resume(&mut self, context: &mut Context) {
        self.speaker.resume(context);
    }

    fn advance(&mut self, context: &mut Context) {
        if matches!(self.stage, Stage::TakingHistory { until } if until <= context.now) {
            self.connect(context);
        }
        let Some(go_at) = self.notes_go_at else {
            return;
        };
        if context.now < go_at && context.exchanges.due().next().is_some() {
            return;
        }
        for frame in Vec::from_iter(context.exchanges.due().map(own_response)) {
            context.send(frame);
        }
        self.notes_go_at = None;
        for note in std::mem::take(&mut self.notes) {
            self.send_note(note, context);
        }
    }

    fn deadline(&self, _: Duration) -> Option<Duration> {
        match self.stage {
            Stage::TakingHistory { until } => Some(until),
            _ => self.notes_go_at,
        }
    }

    fn can_resume(&self) -> bool {
        true
    }
}

/// The frame that answers a call: as it went out before, if it did.
fn own_response(exchange: &mut Exchange) -> Value {
    let Arrival { id, name, .. } = &exchange.call;
    let result = exchange.answer.as_ref().unwrap_or(&Value::Null);
    let sent = exchange
        .sent
        .get_or_insert_with(|| response(id, name, result));
    responses(sent.clone())
}

fn response(id: &str, name: &str, result: &Value) -> Value {
    let body = match result {
        Value::Object(_) => result.clone(),
        _ => json!({"result": answer::with_words(result)}),
    };
    if id.is_empty() {
        json!({"name": name, "response": body})
    } else {
        json!({"id": id, "name": name, "response": body})
    }
}

fn responses(response: Value) -> Value {
    json!({"toolResponse": {"functionResponses": [response]}})
}

fn take(object: &mut Value, name: &str) -> Option<Value> {
    object.as_object_mut()?.shift_remove(name)
}
