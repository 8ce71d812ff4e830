//! What an agent dialled, and what it got.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::named::named;

named! {
    enum Got {
        /// The emulator, or the run's provider.
        Model = "model",
        /// The answer of a `[[route]]`.
        Route = "route",
        /// A plain success that we made up.
        StandIn = "stand_in",
        /// A 404, for want of a `[[route]]`.
        NoRoute = "no_route",
        Allowed = "allowed",
        Refused = "refused",
        /// A TLS handshake that it broke off.
        Distrusted = "distrusted",
        /// A refusal, since we do not emulate that service.
        Unspoken = "unspoken",
        /// A room of ours.
        Room = "room",
        /// A refusal to register a worker, in a run that has no rooms.
        NoRoom = "no_room",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Dialled {
    /// As `--allow` takes it.
    pub(crate) to: String,
    pub(crate) got: Got,
    /// For a request, its route as `match` takes it. For a refusal, what was refused.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) what: String,
}

impl Dialled {
    pub(crate) fn new(to: impl Into<String>, got: Got, what: impl Into<String>) -> Self {
        Self {
            to: to.into(),
            got,
            what: what.into(),
        }
    }

    /// Whether the agent got less than it came for.
    pub(crate) fn is_blocked(&self) -> bool {
        matches!(
            self.got,
            Got::NoRoute | Got::Refused | Got::Distrusted | Got::Unspoken | Got::NoRoom
        )
    }

    /// The line that gives a request the answer that the agent expects.
    pub(crate) fn route_to_add(&self) -> String {
        format!(
            "Give its answer in stoptest.toml, as a [[route]] with match = \"{}\"",
            self.what
        )
    }
}

/// With no full stop.
impl fmt::Display for Dialled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { to, what, .. } = self;
        let allow = shlex::try_quote(to).unwrap_or(to.into());
        match self.got {
            Got::Model => write!(f, "{to} led to the model under test"),
            Got::Route => write!(f, "{what} got the answer of its route, and reached nothing"),
            Got::StandIn => write!(f, "{what} got a stand-in answer, and reached nothing"),
            Got::NoRoute => write!(
                f,
                "{what} got 404 from the stand-in. {}",
                self.route_to_add()
            ),
            Got::Allowed => write!(f, "{to} was allowed, so what happened there is real"),
            Got::Refused => write!(
                f,
                "The sandbox refused {what} {to}. To open it: --allow {allow}"
            ),
            Got::Distrusted => write!(
                f,
                "The sandbox refused a client that does not trust the run's certificates, for {to}. To open it: --allow {allow}"
            ),
            Got::Room => write!(
                f,
                "The room was stoptest's own, so LiveKit Cloud's interruption model was not in the path"
            ),
            Got::NoRoom => write!(
                f,
                "The app registered at {to} as a worker, which --call livekit calls"
            ),
            Got::Unspoken => write!(
                f,
                "The app dialled {what} at {to}, which stoptest does not speak"
            ),
        }
    }
}
