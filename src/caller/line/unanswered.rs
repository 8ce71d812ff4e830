//! Why a call is not answered, each with its remedy.

use std::io;

use url::Url;

use super::twiml::TwimlError;
use crate::clock::Span;
use crate::net::{connect, webrtc};

/// Each reads on from "the app".
#[derive(Debug, thiserror::Error)]
pub(crate) enum DialError {
    #[error(
        "never opened port {0}. Have it listen on $PORT, or name its own port with --call-port. --app-timeout allows more time"
    )]
    NeverListened(u16),
    #[error("listens on port {0}, and never answered the call")]
    NeverAnswered(u16),
    #[error(
        "refused the webhook's POST to {url} (HTTP {status}). It must check the signature with $TWILIO_AUTH_TOKEN; if it does so for a public URL, give that whole URL as --call-path"
    )]
    Signature { url: Url, status: u16 },
    #[error("answered the webhook's POST to {path} with bad TwiML: {error}")]
    Twiml { path: String, error: TwimlError },
    #[error("failed the webhook's POST to {path} (HTTP {status})")]
    Webhook { path: String, status: u16 },
    #[error(
        "refused the WebSocket upgrade at {path} ({error}). Name its socket, or its Twilio webhook, with --call-path"
    )]
    Upgrade { path: String, error: connect::Error },
    #[error(
        "refused the WebSocket upgrade at {path}, which its own TwiML names ({error}). Check that route, and how it checks the signature"
    )]
    StreamUpgrade { path: String, error: connect::Error },
    #[error(
        "refused the WebRTC offer at {path} ({why}). A Pipecat bot needs `webrtc` among its transports, and the extra of that name"
    )]
    Offer { path: String, why: String },
    #[error(
        "took the call, and its sound never connected. It must publish an audio track. With no sandbox, WebRTC needs a network interface besides loopback"
    )]
    NoSound,
    #[error("could not be called over WebRTC: {0}")]
    WebRtc(#[from] webrtc::Error),
    #[error(
        "never registered as a LiveKit worker. Run it with `start` or `dev`. If it is slow to start, --app-timeout allows more time"
    )]
    NeverRegistered,
    #[error(
        "refused every job for {0} minutes. A worker does that while the machine's load is over 70%: stop what else runs, or use `start --simulation`"
    )]
    AlwaysBusy(u64),
    #[error("registered as a worker, and did not answer the offer of a job within {0}")]
    Silent(Span),
    #[error(
        "rejected the job. If it goes by the job's metadata, set that under [room] in stoptest.toml"
    )]
    Rejected,
    #[error(
        "took the job, and did not join its room within {0}. Its entrypoint must call `session.start(room=ctx.room)` or `ctx.connect()`"
    )]
    NeverJoined(Span),
    #[error("ended the job before it answered{}", if .0.is_empty() { String::new() } else { format!(" ({})", .0) })]
    JobEnded(String),
    #[error("could not be called: {0}")]
    Io(#[from] io::Error),
}
