//! What the app has for the model, until it is known to have arrived.

use std::collections::VecDeque;
use std::time::Duration;

use crate::conversation::ClientMessage;
use crate::net::link::Frame;

const MOST_WAITING: usize = 1024;

pub(super) enum Outgoing {
    /// From one of our own apps.
    Own(ClientMessage),
    /// An agent's frame, and its messages. Whether to send it again is the agent's to decide.
    Relayed(Frame, Vec<ClientMessage>),
}

impl Outgoing {
    pub(super) fn messages(&self) -> &[ClientMessage] {
        match self {
            Self::Own(message) => std::slice::from_ref(message),
            Self::Relayed(_, messages) => messages,
        }
    }
}

#[derive(Default)]
pub(super) struct Outbox {
    /// For want of a connection.
    waiting: VecDeque<Outgoing>,
    /// Sent since `confirmed_at`, and so perhaps into a dead link.
    unconfirmed: Vec<ClientMessage>,
    /// When the server last spoke with nothing of ours waiting for it.
    pub(super) confirmed_at: Duration,
}

impl Outbox {
    pub(super) fn wait(&mut self, outgoing: Outgoing) {
        self.waiting.push_back(outgoing);
    }

    pub(super) fn is_overfull(&self) -> bool {
        self.waiting.len() > MOST_WAITING
    }

    pub(super) fn take_waiting(&mut self) -> VecDeque<Outgoing> {
        std::mem::take(&mut self.waiting)
    }

    pub(super) fn sent(&mut self, message: ClientMessage) {
        self.unconfirmed.push(message);
    }

    pub(super) fn has_unconfirmed(&self) -> bool {
        !self.unconfirmed.is_empty()
    }

    pub(super) fn confirm(&mut self, now: Duration) {
        self.unconfirmed.clear();
        self.confirmed_at = now;
    }

    pub(super) fn forget_unconfirmed(&mut self) {
        self.unconfirmed.clear();
    }

    /// What may not have arrived goes out again, ahead of the rest.
    pub(super) fn link_lost(&mut self) {
        while let Some(message) = self.unconfirmed.pop() {
            self.waiting.push_front(Outgoing::Own(message));
        }
    }
}
