//! The session as the model's client: frames in and out, and what to do when the connection fails.
//!
//! Once the user has spoken, going on after a loss is never silent, and never the default.

use serde_json::json;

use super::connection::Opening;
use super::outbox::Outgoing;
use super::recorder::SegmentEnd;
use super::{Session, restore};
use crate::agent::{App, Connects, Restores};
use crate::conversation::failure::{Cause, Failure};
use crate::conversation::{ClientMessage, Feature, Response, Resumption, ServerMessage};
use crate::net::link::Frame;
use crate::provider::Wire;
use crate::timeline::Event;

const MOST_CONNECTIONS: usize = 12;

impl<A: App> Session<'_, A> {
    /// Connects for one of our own apps, with the last handle if there is one.
    pub(super) fn dial(&mut self) {
        let mut setup = self.scenario.setup();
        if let Some(handle) = &self.connection.handle {
            setup.resumption = Resumption::From(handle.clone());
        }
        self.connect(Opening::Own(Box::new(setup)), self.connection.wire.clone());
    }

    pub(super) fn connect(&mut self, opening: Opening, wire: Wire) {
        if self.connection.established == MOST_CONNECTIONS {
            let why =
                format!("the connection was lost {MOST_CONNECTIONS} times. Check the network");
            self.fail(Failure::new(Cause::Passing, why));
        }
        if self.ended.is_none() {
            self.connection.open(opening, wire);
        }
    }

    /// The agent has closed its end.
    pub(super) fn hang_up(&mut self) {
        if self.connection.is_ready() {
            self.recorder
                .close_segment(self.now, SegmentEnd::Connection);
            self.log(Event::ConnectionClosed);
        }
        self.connection.close();
        self.give_up_sending();
    }

    // Receiving.

    pub(super) fn on_received(&mut self, received: Result<Option<Frame>, Failure>) {
        match received {
            Ok(Some(frame)) => self.on_frame(&frame),
            Ok(None) => {}
            Err(failure) => self.on_failure(failure),
        }
    }

    fn on_frame(&mut self, frame: &Frame) {
        self.app.on_frame(frame);
        let messages = match self.connection.read(frame) {
            Ok(messages) => messages,
            Err(failure) => return self.on_failure(failure),
        };
        if !self
            .connection
            .ready()
            .is_some_and(|link| link.is_blocked())
        {
            self.outbox.confirm(self.now);
        }
        // Most of a wire that frames its turns says nothing by itself.
        if messages.is_empty() && self.recorder.ledger.rules.has(Feature::LooseFrames) {
            self.log(Event::ServerMessage { fields: json!({}) });
        }
        for message in &messages {
            self.on_message(message);
        }
        self.with_app(|app, context| app.after_frame(context));
        self.report_unheard();
        self.connection.follow_up();
    }

    pub(super) fn pass_own_frames(&mut self) {
        for frame in std::mem::take(&mut self.connection.own_frames) {
            self.with_app(|app, context| app.on_own_frame(frame, context));
        }
    }

    /// Tells the model how much of its audio our own app never played.
    pub(super) fn report_unheard(&mut self) {
        if let Some(length) = self.recorder.take_unheard()
            && A::CONNECTS == Connects::BySession
        {
            self.connection.send(&ClientMessage::Unheard(length));
        }
    }

    pub(super) fn on_message(&mut self, message: &ServerMessage) {
        self.recorder.received(self.now, message);
        self.with_app(|app, context| app.on_server(message, context));
        match message {
            ServerMessage::SetupComplete => self.on_setup_complete(),
            ServerMessage::Resumption(Some(handle)) => {
                self.connection.handle = Some(handle.clone())
            }
            ServerMessage::GoAway { .. } if self.reconnects() && self.ended.is_none() => {
                self.connection.close();
                self.on_lost(Failure::new(Cause::Passing, "the server sent goAway"));
            }
            _ => {}
        }
    }

    fn on_setup_complete(&mut self) {
        if !self.connection.complete_setup() {
            return;
        }
        if self.connection.established > 1 {
            let resumed = self.connection.resumes();
            self.log(Event::Reconnected { resumed });
        }
        let is_new_session = self.connection.established > 1 && !self.connection.resumes();
        if is_new_session
            && A::RESTORES == Restores::BySession
            && let Some(context) = restore::context(&self.backend)
        {
            self.send(Outgoing::Own(context));
        }
        for outgoing in self.outbox.take_waiting() {
            self.send(outgoing);
        }
        // How quick its pongs are decides how soon the link can be given up on.
        if self.survives_a_loss()
            && let Some(link) = self.connection.ready()
        {
            link.ping(self.now);
        }
    }

    /// While a call or a reply is pending the user waits in silence, so a loss has to be noticed soon.
    pub(super) fn watch_closely_if_pending(&mut self) {
        let is_urgent = self.survives_a_loss()
            && (self.recorder.awaits_the_model() || self.outbox.has_unconfirmed());
        if let Some(link) = self.connection.ready() {
            link.set_urgent(is_urgent);
        }
    }

    // Sending.

    /// Sends as soon as there is a connection.
    pub(super) fn send(&mut self, outgoing: Outgoing) {
        let Some(link) = self.connection.ready() else {
            self.outbox.wait(outgoing);
            if self.ended.is_some() || self.outbox.is_overfull() {
                self.give_up_sending();
            }
            return;
        };
        match outgoing {
            Outgoing::Relayed(frame, messages) => {
                link.send(frame);
                for message in &messages {
                    self.recorder.sent(self.now, message);
                }
            }
            Outgoing::Own(message) => {
                let message = self.for_this_session(message);
                self.report_unheard();
                self.connection.send(&message);
                self.recorder.sent(self.now, &message);
                self.outbox.sent(message);
            }
        }
    }

    /// A session that never made a call takes no response to it, and so is told in a note.
    fn for_this_session(&self, message: ClientMessage) -> ClientMessage {
        let ledger = &self.recorder.ledger;
        let is_forgotten = |response: &Response| {
            ledger
                .find(&response.id)
                .is_some_and(|call| ledger[call].forgotten)
        };
        match message {
            ClientMessage::Responses(all)
                if A::RESTORES == Restores::BySession && all.iter().all(is_forgotten) =>
            {
                restore::as_note(&all, &self.backend, self.scenario)
            }
            message => message,
        }
    }

    pub(super) fn give_up_sending(&mut self) {
        for outgoing in self.outbox.take_waiting() {
            for message in outgoing.messages() {
                self.recorder.undelivered(self.now, message);
            }
        }
    }

    // Failing.

    fn reconnects(&self) -> bool {
        A::CONNECTS == Connects::BySession && self.scenario.reconnect
    }

    fn survives_a_loss(&self) -> bool {
        self.reconnects() || A::CONNECTS == Connects::ByItself
    }

    pub(super) fn on_failure(&mut self, failure: Failure) {
        let was_ready = self.connection.is_ready();
        if failure.cause == Cause::Passing && failure.close.is_none() {
            // Nobody is there to answer a close frame, and the server takes no resume until then.
            self.connection.cut();
        } else {
            self.connection.close();
        }
        let is_under_way = self.recorder.script.has_begun() || A::CONNECTS == Connects::ByItself;
        if was_ready && is_under_way {
            self.on_lost(failure);
        } else {
            self.on_failed_attempt(failure);
        }
    }

    fn on_failed_attempt(&mut self, failure: Failure) {
        if !failure.is_worth_retrying() {
            return self.fail(failure);
        }
        let handle_is_dead = failure.cause == Cause::Handle;
        match A::CONNECTS {
            // Whether to try a resume again is the agent's to decide.
            Connects::ByItself if handle_is_dead || self.connection.established > 0 => {
                self.log(Event::Notice {
                    text: format!("the app's new connection failed: {failure}"),
                });
                self.with_app(|app, context| app.on_lost(&failure, context));
            }
            _ => self.try_again(failure),
        }
    }

    fn try_again(&mut self, failure: Failure) {
        if let Some(wait) = self.connection.retry(&failure) {
            let wait_ms = wait.as_millis() as u64;
            self.log(Event::ConnectRetry {
                message: failure.message,
                wait_ms,
            });
        } else if A::CONNECTS == Connects::BySession && self.connection.resumes() {
            // The session is beyond resuming, so start a new one.
            self.connection.handle = None;
            self.log(Event::ConnectRetry {
                message: failure.message,
                wait_ms: 0,
            });
            self.dial();
        } else {
            self.fail(failure);
        }
    }

    /// The connection of a session under way is gone.
    pub(super) fn on_lost(&mut self, failure: Failure) {
        self.recorder
            .close_segment(self.now, SegmentEnd::Connection);
        self.log(Event::ConnectionLost {
            message: failure.message.clone(),
            code: failure.close.as_ref().map(|close| close.code),
            good_until_ms: self.outbox.confirmed_at.as_millis() as u64,
        });
        match A::RESTORES {
            Restores::BySession => self.outbox.link_lost(),
            Restores::ByItself => self.outbox.forget_unconfirmed(),
        }
        self.with_app(|app, context| app.on_lost(&failure, context));
        if failure.cause == Cause::Handle {
            self.connection.handle = None;
        }
        let may_redial = self.reconnects() && self.connection.established < MOST_CONNECTIONS;
        let may_go_on = may_redial || A::CONNECTS == Connects::ByItself;
        if !may_go_on || !failure.is_worth_retrying() {
            self.fail(failure);
        } else if may_redial {
            self.dial();
            self.connection.back_off_if_lost_before();
        }
    }
}
