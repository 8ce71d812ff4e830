//! What the app sends to Gemini. Any field may be in camelCase or in snake_case.

use serde_json::{Value, json};

use super::{Live, Stage};
use crate::calls::Life;
use crate::json::Behavior;
use crate::json::wire::{Context, Detector, Frame, Heard, items, text};

#[derive(Default)]
pub(super) struct Setup {
    pub(super) model: String,
    pub(super) tools: Vec<(String, Behavior)>,
    pub(super) resumes: bool,
    pub(super) has_history_first: bool,
}

impl Live {
    pub(super) fn on_apps_frame(&mut self, mut frame: Frame, context: &mut Context) {
        if frame.value["setup"].is_object() {
            self.on_setup(&frame.value["setup"]);
            turn_on_transcripts(&mut frame, context);
        }
        let tools = &field(&frame.value, "contextUpdate")["tools"];
        if !tools.is_null() {
            self.setup.tools = declared(&tools["tools"]);
        }
        on_realtime_input(field(&frame.value, "realtimeInput"), context);
        self.on_content(field(&frame.value, "clientContent"), context);

        let given = items(field(
            field(&frame.value, "toolResponse"),
            "functionResponses",
        ));
        let kept = Vec::from_iter(given.iter().filter_map(|it| let_by(it, context)));
        if kept == given || context.observes {
            context.send(frame);
        } else if !kept.is_empty() {
            context.send(json!({"toolResponse": {"functionResponses": kept}}));
        }
    }

    fn on_setup(&mut self, setup: &Value) {
        let history = field(setup, "historyConfig");
        self.setup = Setup {
            model: text(&setup["model"]).into(),
            tools: declared(&setup["tools"]),
            resumes: !text(&field(setup, "sessionResumption")["handle"]).is_empty(),
            has_history_first: field(history, "initialHistoryInClientContent") == true,
        };
    }

    /// Only the last turn can be what the user has just typed.
    fn on_content(&mut self, content: &Value, context: &mut Context) {
        let turns = items(&content["turns"]);
        if let Some(last) = turns.last() {
            let is_complete = field(content, "turnComplete") == true;
            let is_history = self.stage != Stage::Connected && (turns.len() > 1 || !is_complete);
            let parts = items(&last["parts"]).iter().map(|part| text(&part["text"]));
            self.unfinished_turn = match text(&last["role"]) {
                "model" => String::new(),
                _ if is_history => String::new(),
                _ => Vec::from_iter(parts).join(" "),
            };
        }
        if field(content, "turnComplete") == true {
            context.typed(std::mem::take(&mut self.unfinished_turn));
        }
    }
}

fn on_realtime_input(input: &Value, context: &mut Context) {
    if !field(input, "activityStart").is_null() {
        context.hear(Heard::Voice(Detector::App));
    }
    context.typed(text(&input["text"]).into());
    if !field(input, "activityEnd").is_null() {
        context.hear(Heard::Silence(Detector::App));
    }
}

/// The user's words decide about a job, and the model's tell its echo from the user.
fn turn_on_transcripts(frame: &mut Frame, context: &mut Context) {
    let is_off = |name: &&str| field(&frame.value["setup"], name).is_null();
    let mut names = vec!["inputAudioTranscription", "outputAudioTranscription"];
    names.retain(is_off);
    if names.contains(&"inputAudioTranscription") && !context.may_turn_on_transcripts() {
        return;
    }
    for name in names.into_iter().filter(|_| !context.observes) {
        let setup = &mut frame.edit()["setup"];
        super::take(setup, &snake_case(name));
        setup[name] = json!({});
    }
}

fn declared(tools: &Value) -> Vec<(String, Behavior)> {
    let functions = items(tools).iter();
    let functions = functions.flat_map(|tool| items(field(tool, "functionDeclarations")));
    let read = |function: &Value| {
        let behavior = match text(&function["behavior"]) {
            "BLOCKING" => Behavior::Blocking,
            "NON_BLOCKING" => Behavior::NonBlocking,
            _ => Behavior::Unset,
        };
        (text(&function["name"]).to_owned(), behavior)
    };
    functions.map(read).collect()
}

/// A response of the app's, as it may go out.
fn let_by(response: &Value, context: &mut Context) -> Option<Value> {
    let mut response = response.clone();
    let (id, name) = (text(&response["id"]), text(&response["name"]));
    let Some(exchange) = context.exchanges.answered_with(id, name) else {
        return Some(response);
    };
    let is_guarded = exchange.claimed_by.is_some();
    if field(&response, "willContinue") == true {
        let is_over = exchange.call.life == Life::Dropped || exchange.sent.is_some();
        return (!is_guarded || !is_over).then_some(response);
    }
    if !exchange.lets_response_by(context.options.answers) {
        return None;
    }
    if is_guarded && response.is_object() {
        // Pipecat forgets the name over a reconnect.
        response["name"] = exchange.call.name.clone().into();
        exchange.sent = Some(response.clone());
    }
    Some(response)
}

fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    match object.get(name) {
        Some(value) => value,
        None if object.is_object() => &object[snake_case(name)],
        None => &Value::Null,
    }
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for c in name.chars() {
        snake.extend(c.is_ascii_uppercase().then_some('_'));
        snake.push(c.to_ascii_lowercase());
    }
    snake
}
