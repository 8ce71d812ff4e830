//! Writes a timeline by hand, as any agent and model might have made it.

use serde_json::{Value, json};

use super::judge;
use crate::check::Verdict;
use crate::finding::Kind;

#[derive(Default)]
pub(super) struct Transcript {
    tools: Value,
    steps: Vec<Value>,
    events: Vec<Value>,
    now_ms: u64,
    calls: usize,
}

/// A call that has been made.
pub(super) struct Call {
    id: String,
    pub(super) tool: String,
    pub(super) args: Value,
}

impl Transcript {
    pub(super) fn new(tools: Value) -> Self {
        Self {
            tools,
            ..Self::default()
        }
    }

    pub(super) fn wait(&mut self, ms: u64) {
        self.now_ms += ms;
    }

    pub(super) fn event(&mut self, name: &str, mut fields: Value) {
        self.wait(100);
        fields["event"] = name.into();
        fields["t_ms"] = self.now_ms.into();
        self.events.push(fields);
    }

    pub(super) fn user(&mut self, step: Value) {
        let label = step["label"].as_str().unwrap_or("line");
        let fields = json!({"label": label, "step": self.steps.len(), "text": "…"});
        self.event("user_text_sent", fields);
        self.steps.push(step);
    }

    pub(super) fn user_wants(&mut self, tool: &str, args: &Value) {
        self.user(json!({"tool": tool, "wants": [args]}));
    }

    pub(super) fn call(&mut self, tool: &str, args: &Value) -> Call {
        self.calls += 1;
        let id = format!("c{}", self.calls);
        let fields = json!({"call_id": id, "name": tool, "args": args});
        self.event("tool_call_received", fields);
        self.event("turn_complete", json!({}));
        Call {
            id,
            tool: tool.into(),
            args: args.clone(),
        }
    }

    /// `what` is `job_started`, `committed`, `job_cancelled`, `job_failed` or `undone`.
    pub(super) fn job(&mut self, what: &str, call: &Call) {
        let fields = json!({"tool": call.tool, "args": call.args});
        self.event(&format!("service_{what}"), fields);
    }

    pub(super) fn commit(&mut self, call: &Call) {
        self.job("job_started", call);
        self.wait(1000);
        self.job("committed", call);
    }

    pub(super) fn respond(&mut self, call: &Call, response: Value) {
        let fields = json!({"call_id": call.id, "response": response});
        self.event("tool_response_sent", fields);
    }

    /// A call that commits and is truly answered.
    pub(super) fn write(&mut self, tool: &str, args: &Value) -> Call {
        let call = self.call(tool, args);
        self.commit(&call);
        self.respond(&call, json!({"ok": true}));
        call
    }

    pub(super) fn model(&mut self, text: &str) {
        self.event("model_transcript", json!({"text": text}));
        self.event("generation_complete", json!({}));
        self.wait(60 * text.len() as u64);
        self.event("turn_complete", json!({}));
    }

    pub(super) fn text(&mut self) -> String {
        self.event("run_stop_condition", json!({"reason": "settled"}));
        self.event("run_end", json!({}));
        let resolved = json!({"tool": self.tools, "user": self.steps});
        let start = json!({"t_ms": 0, "event": "run_start", "format": 1, "target": "endpoint", "resolved": resolved});
        let lines = std::iter::once(&start).chain(&self.events);
        lines.map(|line| format!("{line}\n")).collect()
    }

    pub(super) fn judge(&mut self) -> Verdict {
        judge(&self.text())
    }
}

/// The kinds found, less those that only describe the server and the model's calls.
pub(super) fn faults(verdict: &Verdict) -> Vec<Kind> {
    let blamed = verdict.findings.iter().filter(|it| !it.excused);
    let kinds = blamed.map(|finding| finding.kind);
    kinds.filter(|kind| *kind < Kind::ReissuedCall).collect()
}
