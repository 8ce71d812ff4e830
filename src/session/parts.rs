//! The session of a cascade: it serves the agent's connections from the emulator's three services.

use std::collections::BTreeMap;
use std::task::Poll;

use super::Session;
use crate::agent::App;
use crate::conversation::failure::{Cause, Failure};
use crate::conversation::parts::{Asked, Context, Flaw, Port};
use crate::emulator::cascade::{Cascade, Output, PortId};
use crate::timeline::Event;

const MOST_PORTS: usize = 64;
const NOT_LIVE: &str = "the app is a cascade of a recogniser, a chat model and a voice, and stoptest has \
    no client for their vendors. Use --target emulator";

/// What a port has asked. With nothing, it has closed.
pub(super) type FromPort = (PortId, Option<(Context, Asked)>);

pub(super) struct Parts {
    pub(super) cascade: Cascade,
    ports: BTreeMap<PortId, Port>,
    opened: PortId,
}

impl Parts {
    /// Safe to cancel.
    pub(super) async fn next(&mut self) -> FromPort {
        std::future::poll_fn(|cx| {
            for (id, port) in &mut self.ports {
                if let Poll::Ready(asked) = port.asks.poll_recv(cx) {
                    return Poll::Ready((*id, asked));
                }
            }
            Poll::Pending
        })
        .await
    }
}

impl<A: App> Session<'_, A> {
    /// With no `port`, the agent has dialled nothing yet.
    pub(super) fn serve(&mut self, port: Option<Port>) {
        let Some(emulator) = &self.emulator else {
            return self.fail(Failure::new(Cause::Key, NOT_LIVE));
        };
        let parts = self.parts.get_or_insert_with(|| {
            Box::new(Parts {
                cascade: emulator.cascade(),
                ports: BTreeMap::new(),
                opened: 0,
            })
        });
        if let Some(port) = port.filter(|_| parts.ports.len() < MOST_PORTS) {
            parts.opened += 1;
            parts
                .cascade
                .open(parts.opened, port.part, port.is_a_socket);
            parts.ports.insert(parts.opened, port);
        }
    }

    pub(super) fn on_port(&mut self, (id, asked): FromPort) {
        let Some(parts) = &mut self.parts else { return };
        match asked {
            Some((_, Asked::Flawed(flaw @ Flaw::Unspoken(_)))) => {
                let why = format!("the app's call to {} has {flaw}.", parts.ports[&id].host);
                self.fail(Failure::new(Cause::Protocol, why));
            }
            Some((context, asked)) => parts.cascade.handle(self.now, id, context, asked),
            None => {
                parts.ports.remove(&id);
                parts.cascade.close(id);
            }
        }
    }

    pub(super) fn let_the_parts_answer(&mut self) {
        if let Some(parts) = &mut self.parts {
            parts.cascade.advance(self.now);
        }
        while let Some(output) = self
            .parts
            .as_mut()
            .and_then(|parts| parts.cascade.out.pop_front())
        {
            match output {
                Output::To(id, context, told) => {
                    if let Some(port) = self.parts.as_ref().and_then(|parts| parts.ports.get(&id)) {
                        let _ = port.tells.try_send((context, told));
                    }
                }
                // The agent is served until it has left, and the record ends with the session.
                _ if self.ended.is_some() => {}
                Output::Server(message) => self.on_message(&message),
                Output::Client(message) => {
                    self.recorder.sent(self.now, &message);
                    self.with_app(|app, context| app.on_client(&message, context));
                }
                Output::Log(event) => self.log(*event),
                Output::Deaf => self.lose_the_recogniser(),
            }
        }
    }

    fn lose_the_recogniser(&mut self) {
        let failure = Failure::new(
            Cause::Passing,
            "the recogniser failed, and closed its socket",
        );
        let (message, good_until_ms) = (failure.message.clone(), self.now.as_millis() as u64);
        self.log(Event::ConnectionLost {
            message,
            code: None,
            good_until_ms,
        });
        self.with_app(|app, context| app.on_lost(&failure, context));
    }

    /// Whether the user can be heard by a model.
    pub(super) fn is_connected(&self) -> bool {
        self.connection.is_ready()
            || self
                .parts
                .as_ref()
                .is_some_and(|parts| !parts.cascade.is_deaf())
    }
}
