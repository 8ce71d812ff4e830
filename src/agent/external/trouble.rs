//! How an agent can fail, each with its remedy.

use std::process::ExitStatus;
use std::sync::Arc;

use crate::agent::host::Stopped;
use crate::clock::Span;
use crate::conversation::failure::{Cause, Failure};
use crate::provider::accept;

/// The shells' own codes for a command that cannot be run.
const NOT_STARTED: [i32; 3] = [126, 127, 9009];

/// Each reads on from "the app".
#[derive(Debug, thiserror::Error)]
pub(super) enum Trouble {
    #[error("could not be started ({0}). Check --app")]
    NotStarted(ExitStatus),
    #[error("exited before it connected ({status}){turned_away}")]
    ExitedEarly {
        status: ExitStatus,
        turned_away: TurnedAway,
    },
    #[error("exited before the session ended ({0})")]
    Exited(ExitStatus),
    #[error("was stopped: {0}")]
    Stopped(Stopped),
    #[error("never connected within {within}{turned_away}. --app-timeout allows more time")]
    NeverConnected {
        within: Span,
        turned_away: TurnedAway,
    },
    #[error(
        "never connected within {0}, and had dialled nothing. If it is slow to start, --app-timeout allows more time. If it waits for a call, add --call. If it is a cascade that dials only once its caller speaks, add --provider cascade"
    )]
    DialledNothing(Span),
    #[error(
        "connected to no model that we speak: Gemini Live, Vertex AI, OpenAI Realtime, or a cascade of the vendors in the manual"
    )]
    NoModelOfOurs,
    #[error("is a LiveKit worker, so all starts again with --call livekit")]
    IsAWorker,
    #[error("is a cascade, and so must get the caller's voice itself. Add --call")]
    CascadeWithNoLine,
    #[error("dialled a service that we do not speak")]
    Unspoken,
    #[error("connected, and sent no setup")]
    NoSetup,
    #[error("did not connect again within {seconds} s of its connection's end")]
    NeverReconnected { seconds: u64 },
    #[error("did not open $STOPTEST_URL/mic within {0}, which --app-mic needs")]
    NoMicrophone(Span),
    #[error(
        "turns the server's voice detection off, so speech sent past it is never heard. Run with \
         --app-mic, and have it read the user's voice from $STOPTEST_URL/mic"
    )]
    Deaf,
    #[error("exited before it answered the call ({0})")]
    ExitedUnanswered(ExitStatus),

    #[error("hung up on the caller before it had connected to the model{0}")]
    HungUpEarly(TurnedAway),
    #[error("hung up on the caller in the middle of the conversation")]
    DroppedTheCall,

    #[error("broke the protocol: {0}")]
    BrokeProtocol(Failure),
    #[error("hangs: {0}")]
    LinkDied(Failure),
    #[error("hangs: it stopped reading its connection, and answers no ping")]
    Hangs,
}

impl Trouble {
    pub(super) fn exit_unanswered(status: ExitStatus) -> Self {
        match Self::exit(status, true, TurnedAway::default()) {
            Self::Exited(status) => Self::ExitedUnanswered(status),
            other => other,
        }
    }

    pub(super) fn exit(status: ExitStatus, has_connected: bool, turned_away: TurnedAway) -> Self {
        if status
            .code()
            .is_some_and(|code| NOT_STARTED.contains(&code))
        {
            Self::NotStarted(status)
        } else if has_connected {
            Self::Exited(status)
        } else {
            Self::ExitedEarly {
                status,
                turned_away,
            }
        }
    }
}

impl From<Trouble> for Failure {
    fn from(trouble: Trouble) -> Self {
        let cause = match trouble {
            Trouble::Stopped(Stopped::Log(_)) => Cause::Disk,
            Trouble::IsAWorker => Cause::Worker,
            _ => Cause::App,
        };
        Self::new(cause, format!("the app {trouble}."))
    }
}

/// Why the gateway last refused a caller, if it has. That is the likely cause of no connection.
#[derive(Clone, Debug, Default)]
pub(super) struct TurnedAway(pub(super) Option<Arc<accept::Error>>);

impl std::fmt::Display for TurnedAway {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0 {
            Some(why) => write!(f, "; the gateway turned a caller away ({why})"),
            None => Ok(()),
        }
    }
}
