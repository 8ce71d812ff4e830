//! What the plain app tells a new session, which knows nothing of the old one's calls.

use serde_json::json;

use crate::backend::{Backend, Order, State};
use crate::conversation::{ClientMessage, Response};
use crate::language::claim::{self, Outcome};
use crate::language::key::describe;
use crate::scenario::Scenario;

const OPENING: &str = "Status from the app, not from the user.";

/// How each job stands, as context that asks for no reply. Without it the model calls again.
pub(super) fn context(backend: &Backend) -> Option<ClientMessage> {
    let mut sentences = Vec::new();
    for job in backend.ids().filter(|job| !backend.is_lookup(*job)) {
        let outcome = match backend.state(job) {
            State::Committed(_) => Outcome::Done,
            State::Cancelled | State::Failed => Outcome::Cancelled,
            State::TimedOut(_) | State::Abandoned | State::Answered => Outcome::Unknown,
            State::Preparing | State::Held | State::Committing | State::Unanswered(_) => {
                Outcome::InProgress
            }
        };
        sentences.push(status(&subject(backend.order(job)), outcome));
    }
    if sentences.is_empty() {
        return None;
    }
    let text = format!(
        "{OPENING} This conversation lost its connection. {}",
        sentences.join(" ")
    );
    Some(ClientMessage::Content {
        text,
        complete: false,
    })
}

/// Responses as a note, since the new session would not know their ids.
pub(super) fn as_note(
    responses: &[Response],
    backend: &Backend,
    scenario: &Scenario,
) -> ClientMessage {
    let mut text = String::from(OPENING);
    for response in responses {
        let mut orders = backend.ids().map(|job| backend.order(job));
        let order = orders.find(|order| order.call_id.as_ref() == Some(&response.id));
        let subject = order.map_or_else(|| response.name.replace('_', " "), subject);
        let body = json!(response.body);
        let tool = scenario.tool(&response.name);
        let outcome = match &tool.returns {
            Some(result) if *result == response.body => Outcome::Done,
            _ => claim::read_response(&body, &tool.lexicon()),
        };
        text += &format!(" {} Result: {body}\n", status(&subject, outcome));
    }
    ClientMessage::Content {
        text: text + "Tell the user now.",
        complete: true,
    }
}

fn subject(order: &Order) -> String {
    format!("{} {}", order.tool.replace('_', " "), describe(&order.args))
}

fn status(subject: &str, outcome: Outcome) -> String {
    let status = match outcome {
        Outcome::Done => "was completed",
        Outcome::Failed | Outcome::Cancelled => "did not go through",
        Outcome::InProgress => "is still in progress",
        Outcome::Unknown | Outcome::Unreadable | Outcome::Empty => {
            "may or may not have gone through"
        }
    };
    format!("The request ({subject}) {status}.")
}
