//! What a run knows of the user's agent.

use std::collections::HashMap;
use std::sync::Arc;

use super::made::Made;
use crate::agent::sandbox::Sandbox;
use crate::backend::records::Records;
use crate::backend::relay::Watched;
use crate::clock::Span;
use crate::gateway::Policy;
use crate::net::pattern::Pattern;

/// Whether it reads the user's voice from `$STOPTEST_URL/mic`, and forwards that itself.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OwnMic {
    Never,
    IfItAsks,
    Always,
}

/// How calls come to it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Takes {
    /// By a socket, or it waits for none.
    Sockets,
    WebRtc,
    /// As a LiveKit worker. That is slow to start and runs each job apart, so it is always kept.
    Jobs,
}

pub(crate) struct Agent {
    pub(crate) takes: Takes,
    pub(crate) command: String,
    pub(crate) own_mic: OwnMic,
    pub(crate) backends: Vec<Watched>,
    /// The request by which a tool commits, where the user has said.
    pub(crate) commits: HashMap<String, Pattern>,
    /// How long it may take to connect.
    pub(crate) timeout: Span,
    /// What it may really reach, as the user would name it.
    pub(crate) allowed: Vec<String>,
    /// It goes ahead of `policy`, whose folder it uses.
    pub(crate) sandbox: Sandbox,
    pub(crate) policy: Arc<Policy>,
    pub(crate) records: Option<Records>,
    pub(crate) made: Made,
}
