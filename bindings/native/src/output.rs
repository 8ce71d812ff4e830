//! What the guard has a host do.

use serde::Serialize;
use serde_json::{Value, json};
use stoptest_guard::{Action, Outcome};

use crate::ending::Receipt;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Output {
    Prepare {
        job: u64,
        call: String,
    },
    Commit {
        job: u64,
    },
    Abort {
        job: u64,
    },
    Answer {
        call: String,
        /// If not, the server has dropped the call, and takes no response.
        live: bool,
        response: Value,
        /// The job whose result that is.
        job: Option<u64>,
    },
    Classify {
        question: u64,
        utterance: String,
        subject: String,
    },
    Note {
        text: String,
    },
    HoldPlayback,
    DropPlayback,
    ResumePlayback,
}

impl Output {
    pub(crate) fn of(action: Action<Receipt>) -> Option<Self> {
        Some(match action {
            Action::Prepare { job, call } => Self::Prepare { job: job.0, call },
            Action::Commit(job) => Self::Commit { job: job.0 },
            Action::Abort(job) => Self::Abort { job: job.0 },
            Action::Respond { call, outcome } => Self::answer(call, true, outcome),
            Action::Withhold { call, outcome } => Self::answer(call, false, outcome),
            Action::Classify {
                question,
                utterance,
                subject,
            } => Self::Classify {
                question: question.0,
                utterance,
                subject,
            },
            Action::Note(note) => Self::Note {
                text: note.to_string(),
            },
            Action::HoldPlayback => Self::HoldPlayback,
            Action::DropPlayback => Self::DropPlayback,
            Action::ResumePlayback => Self::ResumePlayback,
            _ => return None,
        })
    }

    fn answer(call: String, live: bool, outcome: Outcome<Receipt>) -> Self {
        let (response, job) = match outcome {
            Outcome::Committed(receipt) => (receipt.result, Some(receipt.job)),
            Outcome::Failed(ref body) => {
                let own = serde_json::from_str(body);
                (own.unwrap_or_else(|_| explain(&outcome)), None)
            }
            _ => (explain(&outcome), None),
        };
        Self::Answer {
            call,
            live,
            response,
            job,
        }
    }
}

fn explain(outcome: &Outcome<Receipt>) -> Value {
    let (status, detail) = outcome.explanation().unwrap_or_default();
    match outcome {
        Outcome::Unknown => json!({"status": status, "detail": detail}),
        _ => json!({"ok": false, "status": status, "detail": detail}),
    }
}
