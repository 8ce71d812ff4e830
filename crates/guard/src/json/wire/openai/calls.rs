//! The model's calls, which come in pieces. One is real only once its item is `completed`.

use std::collections::VecDeque;

use serde_json::Value;

use super::events::{is_call, kind};
use super::replies::Replies;
use crate::calls::Life;
use crate::json::exchanges::Arrival;
use crate::json::wire::{Context, Frame, Heard, Owner, items, no_such_tool, text};
use crate::remember;

const MOST_CALLS: usize = 256;

#[derive(Default)]
pub(super) struct Calls {
    /// Every tool that the session, or a response of the app's, has been given.
    declared: Vec<String>,
    /// A stored prompt or an MCP server may bring tools that no event names.
    has_unnamed_tools: bool,
    /// The ids of those that the app is not to see: the guard's, and any that was cut.
    hidden: VecDeque<String>,
    /// Some clients start the tool on these, which also come for a call that was cut.
    ends_of_arguments: VecDeque<Frame>,
    /// The last `output_item.done` was for a call that had come before.
    was_a_repeat: bool,
}

impl Calls {
    pub(super) fn declare(&mut self, settings: &Value) {
        self.has_unnamed_tools |= !settings["prompt"].is_null();
        for tool in items(&settings["tools"]) {
            match tool["name"].as_str() {
                Some(name) if !self.declared.iter().any(|own| own == name) => {
                    self.declared.push(name.into());
                }
                Some(_) => {}
                None => self.has_unnamed_tools = true,
            }
        }
    }

    fn owner_of(&self, item: &Value, context: &Context) -> Owner {
        let declared = self.declared.iter().filter(|_| !self.has_unnamed_tools);
        context.owner_of(
            text(&item["name"]),
            &Vec::from_iter(declared.map(String::as_str)),
        )
    }

    pub(super) fn hear(&mut self, event: &Value, replies: &mut Replies, context: &mut Context) {
        let item = &event["item"];
        if !is_call(item) || !kind(event).starts_with("response.output_item.") {
            return;
        }
        let id = text(&item["call_id"]);
        let owner = self.owner_of(item, context);
        let is_done = kind(event) == "response.output_item.done";
        let is_whole = is_done && item["status"] == "completed";
        if owner != Owner::App || is_done && !is_whole {
            remember(&mut self.hidden, id.into(), MOST_CALLS);
        }
        self.was_a_repeat = is_whole && context.exchanges.has_seen(id);
        if !is_whole || self.was_a_repeat {
            return;
        }
        let name = text(&item["name"]);
        let args = match text(&item["arguments"]).trim() {
            "" => Some(Default::default()),
            arguments => serde_json::from_str(arguments).ok(),
        };
        let refusal = match (owner, &args) {
            (Owner::Nobody, _) => no_such_tool(name),
            (Owner::Guard, None) => {
                serde_json::json!({"error": "The arguments were no JSON object, so nothing was done."})
            }
            _ => {
                return context.hear(Heard::Call(Arrival {
                    id: id.into(),
                    name: name.into(),
                    args: args.unwrap_or_default(),
                    life: Life::Live,
                    is_taken: owner == Owner::Guard,
                }));
            }
        };
        let output = context.maker.output(id, &refusal);
        replies.tell(output, context);
    }

    /// What the app gets for `frame`.
    pub(super) fn filter(&mut self, mut frame: Frame) -> Vec<Frame> {
        let event = &frame.value;
        let is_hidden = |call: &Value| self.hidden.iter().any(|id| call["call_id"] == *id);
        match kind(event) {
            "response.function_call_arguments.done" => {
                remember(&mut self.ends_of_arguments, frame, MOST_CALLS);
                Vec::new()
            }
            "response.output_item.done" if is_call(&event["item"]) => {
                let is_shown = !is_hidden(&event["item"]) && !self.was_a_repeat;
                let is_its = |end: &Frame| end.value["call_id"] == event["item"]["call_id"];
                let at = self.ends_of_arguments.iter().position(is_its);
                let end = at.and_then(|at| self.ends_of_arguments.remove(at));
                let both = end.into_iter().chain([frame]);
                both.filter(|_| is_shown).collect()
            }
            "response.done" if items(&event["response"]["output"]).iter().any(is_hidden) => {
                if let Some(output) = frame.edit()["response"]["output"].as_array_mut() {
                    output.retain(|item| !is_hidden(item));
                }
                vec![frame]
            }
            kind if kind.starts_with("response.")
                && (is_hidden(event) || is_hidden(&event["item"])) =>
            {
                Vec::new()
            }
            _ => vec![frame],
        }
    }
}
