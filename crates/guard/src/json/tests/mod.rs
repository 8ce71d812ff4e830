//! A host for the tests, whose tools end as soon as they may.

mod cascade;
mod endings;
mod gemini;
mod harmless;
mod openai;

use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::Config;

const STOP: &str = "Actually, stop. Don't book it.";

struct Host {
    conversation: Conversation,
    now: Duration,
    /// The frames for the server, and those for the app.
    sent: Vec<Value>,
    given: Vec<Value>,
    logs: Vec<String>,
    notes: Vec<String>,
    /// By ticket, each call's tool and arguments.
    calls: Vec<(String, Value)>,
    runs: Vec<Ticket>,
    answers: Vec<(Ticket, Value)>,
}

impl Host {
    fn new(options: Value) -> Self {
        Self::around(Conversation::new(Config::default()), options)
    }

    fn around(conversation: Conversation, mut options: Value) -> Self {
        let (sent, given, logs, notes, calls, runs, answers) = Default::default();
        let mut host = Self {
            conversation,
            now: Duration::ZERO,
            sent,
            given,
            logs,
            notes,
            calls,
            runs,
            answers,
        };
        options["marked"] = json!(["book_slot", "pay", "find"]);
        host.feed(json!({"type": "open", "options": options}));
        host
    }

    fn feed(&mut self, input: Value) -> &mut Self {
        let input = serde_json::from_value(input).unwrap();
        let mut next = Vec::new();
        for output in self.conversation.handle(self.now, input) {
            match output {
                Output::ToServer { frame } => self.sent.push(frame.parse().unwrap()),
                Output::ToApp { frame } => self.given.push(frame.parse().unwrap()),
                Output::Log { text } => self.logs.push(text),
                Output::Run { id, name, args } => {
                    next.push(self.call_to(Some(&id), &name, args.into()));
                }
                Output::Note { text } => self.notes.push(text),
                Output::Prepare { call } => next.push(json!({"type": "prepared", "call": call})),
                Output::Commit { call } => {
                    self.runs.push(call);
                    next.push(self.end_of(call));
                }
                Output::Answer { call, response, .. } => self.answers.push((call, response)),
                _ => {}
            }
        }
        next.into_iter().fold(self, Self::feed)
    }

    fn call_to(&mut self, id: Option<&str>, tool: &str, args: Value) -> Value {
        let request = json!({"tool": tool, "args": args, "read": tool == "find"});
        self.calls.push((tool.into(), args));
        json!({"type": "call", "call": self.calls.len() - 1, "id": id, "request": request})
    }

    /// A tool returns its argument `result`, or else a plain success.
    fn end_of(&self, call: Ticket) -> Value {
        let (tool, args) = &self.calls[call as usize];
        let result = args.get("result").cloned().unwrap_or(json!({"ok": true}));
        json!({"type": "returned", "call": call, "tool": tool, "result": result, "went_ahead": true})
    }

    /// The app calls its marked function.
    fn bring(&mut self, tool: &str, args: Value) -> &mut Self {
        let call = self.call_to(None, tool, args);
        self.feed(call)
    }

    fn server(&mut self, frame: Value) -> &mut Self {
        self.feed(json!({"type": "from_server", "frame": frame.to_string()}))
    }

    fn app(&mut self, frame: Value) -> &mut Self {
        self.feed(json!({"type": "from_app", "frame": frame.to_string()}))
    }

    fn wait(&mut self, ms: u64) -> &mut Self {
        let until = self.now + Duration::from_millis(ms);
        while let Some(due) = self.conversation.deadline().filter(|due| *due <= until) {
            assert!(due > self.now);
            self.now = due;
            self.feed(json!({"type": "tick"}));
        }
        self.now = until;
        self
    }

    fn has_sent(&self, text: &str) -> bool {
        json!(self.sent).to_string().contains(text)
    }

    fn has_given(&self, text: &str) -> bool {
        json!(self.given).to_string().contains(text)
    }
}
