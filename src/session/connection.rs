//! The session as a client: frames in and out, and what to do when the connection fails.

use super::Session;
use crate::conversation::ServerMessage;
use crate::conversation::failure::{Cause, Failure};
use crate::conversation::{ClientMessage, Response, Resumption};
use crate::net::link::Frame;
use crate::provider::Wire;
use crate::timeline::Event;

const MOST_CONNECTIONS: usize = 12;
const MOST_WAITING: usize = 1024;

/// What carries a session from one connection to the next.
#[derive(Default)]
pub(super) struct Resume {
    handle: Option<String>,
    /// The connection being opened gave a handle.
    resuming: bool,
    /// Those that completed their setup.
    connections: usize,
    /// Each an agent's own frame or none, and its messages.
    waiting: Vec<(Option<Frame>, Vec<ClientMessage>)>,
    /// Sent since the server last spoke with nothing of ours waiting for it, and so perhaps into a dead link.
    unconfirmed: Vec<ClientMessage>,
    confirmed_at: std::time::Duration,
    /// Calls that a new session, unlike a resumed one, knows nothing of.
    forgotten: bool,
    known_calls: Vec<String>,
}

impl Resume {
    pub(super) fn has_connected(&self) -> bool {
        self.connections > 0
    }
}

impl Session<'_> {
    /// Connects as one of our own apps, with the last handle if there is one.
    pub(super) fn dial(&mut self) {
        let mut setup = self.desk.scenario.setup();
        if let Some(handle) = self
            .resume
            .handle
            .clone()
            .filter(|_| self.desk.scenario.reconnect)
        {
            setup.resumption = Resumption::From(handle);
        }
        self.connect(
            Wire::default().encode_client(&ClientMessage::Setup(Box::new(setup))),
            Wire::default(),
        );
    }

    pub(super) fn connect(&mut self, setup: Frame, wire: Wire) {
        if self.resume.connections == MOST_CONNECTIONS {
            return self.fail(Failure::new(
                Cause::Passing,
                format!("the connection was lost {MOST_CONNECTIONS} times. Check the network"),
            ));
        }
        let messages = Wire::default()
            .decode_client(setup.bytes())
            .unwrap_or_default()
            .messages;
        self.resume.resuming = matches!(&messages[..], [ClientMessage::Setup(setup)] if matches!(setup.resumption, Resumption::From(_)));
        self.line.open(setup, wire);
    }

    /// The agent has closed its end.
    pub(super) fn hang_up(&mut self) {
        if self.line.ready().is_some() {
            self.recorder.close_segment(self.desk.now, "connection_end");
            self.log(Event::ConnectionClosed);
        }
        self.line.close();
        self.give_up_sending();
    }

    pub(super) fn on_frame(&mut self, frame: &Frame) -> Result<(), Failure> {
        self.app
            .external()
            .into_iter()
            .for_each(|external| external.relay(frame));
        let messages = Wire::default().decode_server(frame.bytes())?;
        if !self.line.ready().is_some_and(|link| link.is_blocked()) {
            (self.resume.unconfirmed, self.resume.confirmed_at) = (Vec::new(), self.desk.now);
        }
        if messages.is_empty() {
            self.log(Event::ServerMessage {
                fields: serde_json::json!({}),
            });
        }
        for message in messages {
            let ready = message == ServerMessage::SetupComplete && self.line.set_ready();
            let leaving = matches!(message, ServerMessage::GoAway { .. }) && self.reconnects();
            match &message {
                ServerMessage::Resumption(Some(handle)) => {
                    self.resume.handle = Some(handle.clone())
                }
                ServerMessage::Call(call) | ServerMessage::CallPart(call)
                    if self.resume.forgotten =>
                {
                    self.resume.known_calls.push(call.id.clone());
                }
                _ => {}
            }
            self.app.on_server(&message, &mut self.desk);
            self.recorder.received(self.desk.now, message);
            self.carry_out();
            if ready {
                self.on_ready();
            }
            if leaving && self.ended.is_none() {
                self.line.close();
                self.on_lost(Failure::new(Cause::Passing, "the server sent goAway"));
            }
        }
        Ok(())
    }

    fn on_ready(&mut self) {
        self.resume.connections += 1;
        if self.resume.connections > 1 {
            if !self.resume.resuming {
                (self.resume.forgotten, self.resume.known_calls) = (true, Vec::new());
            }
            self.log(Event::Reconnected {
                resumed: self.resume.resuming,
            });
        }
        for (frame, messages) in std::mem::take(&mut self.resume.waiting) {
            self.send(frame, messages);
        }
    }

    /// Sends an agent's `frame`, or our own `messages`, as soon as there is a connection.
    pub(super) fn send(&mut self, frame: Option<Frame>, mut messages: Vec<ClientMessage>) {
        let Some(link) = self.line.ready() else {
            self.resume.waiting.push((frame, messages));
            if self.ended.is_some() || self.resume.waiting.len() > MOST_WAITING {
                self.give_up_sending();
            }
            return;
        };
        if let Some(frame) = frame {
            link.send(frame);
        } else {
            for message in &mut messages {
                if let ClientMessage::Responses(all) = message
                    && self.resume.forgotten
                    && !all
                        .iter()
                        .any(|response| self.resume.known_calls.contains(&response.id))
                {
                    *message = as_note(all);
                }
                link.send(Wire::default().encode_client(&message));
            }
            self.resume.unconfirmed.extend(messages.iter().cloned());
        }
        messages
            .iter()
            .for_each(|message| self.recorder.sent(self.desk.now, message));
    }

    pub(super) fn give_up_sending(&mut self) {
        for message in std::mem::take(&mut self.resume.waiting)
            .into_iter()
            .flat_map(|(_, messages)| messages)
        {
            let what = match message {
                ClientMessage::Responses(all) => all
                    .iter()
                    .map(|response| format!("the response to {}", response.id))
                    .collect(),
                ClientMessage::Text(_) | ClientMessage::Content { .. } => vec!["a note".into()],
                _ => Vec::new(),
            };
            what.into_iter()
                .for_each(|what| self.log(Event::Undelivered { what }));
        }
    }

    fn reconnects(&mut self) -> bool {
        self.desk.scenario.reconnect && self.app.external().is_none()
    }

    pub(super) fn on_failure(&mut self, failure: Failure) {
        let was_ready = self.line.ready().is_some();
        self.line.close();
        let (begun, relayed) = (
            self.recorder.script.has_begun(),
            self.app.external().is_some(),
        );
        if was_ready && (begun || relayed) {
            return self.on_lost(failure);
        }
        if relayed
            && (self.resume.has_connected() || failure.cause == Cause::Handle)
            && failure.is_worth_retrying()
        {
            // Whether to try a resume again is the agent's to decide.
            self.log(Event::Notice {
                text: format!("the app's new connection failed: {failure}"),
            });
            return self.app.on_lost(Some(&failure), &mut self.desk);
        }
        if failure.cause == Cause::Handle && !relayed && self.resume.handle.take().is_some() {
            self.log(Event::ConnectRetry {
                message: failure.message,
                wait_ms: 0,
            });
            return self.dial();
        }
        match failure
            .is_worth_retrying()
            .then(|| self.line.retry())
            .flatten()
        {
            Some(wait) => self.log(Event::ConnectRetry {
                message: failure.message,
                wait_ms: wait.as_millis() as u64,
            }),
            None => self.fail(failure),
        }
    }

    /// The connection of a session under way is gone. Going on is never silent, and never the default.
    pub(super) fn on_lost(&mut self, failure: Failure) {
        self.recorder.close_segment(self.desk.now, "connection_end");
        self.log(Event::ConnectionLost {
            message: failure.message.clone(),
            code: failure.close.as_ref().map(|close| close.code),
            good_until_ms: self.resume.confirmed_at.as_millis() as u64,
        });
        let again = self
            .resume
            .unconfirmed
            .drain(..)
            .map(|message| (None, vec![message]));
        self.resume.waiting.splice(..0, again);
        self.app.on_lost(Some(&failure), &mut self.desk);
        if failure.cause == Cause::Handle {
            self.resume.handle = None;
        }
        match failure.is_worth_retrying() {
            true if self.reconnects() && self.resume.connections < MOST_CONNECTIONS => {
                self.dial();
                // The first loss is made good at once. A server that keeps closing is given time.
                if let Some(earlier) = self.resume.connections.checked_sub(2) {
                    self.line.back_off(earlier);
                }
            }
            true if self.app.external().is_some() => {}
            _ => self.fail(failure),
        }
    }
}

/// Results for a session that never made the calls.
fn as_note(responses: &[Response]) -> ClientMessage {
    let each = responses.iter().map(|response| {
        format!(
            " {} returned: {}.",
            response.name,
            serde_json::json!(response.body)
        )
    });
    ClientMessage::Content {
        text: format!(
            "Status from the app, not from the user.{}",
            each.collect::<String>()
        ),
        complete: true,
    }
}
