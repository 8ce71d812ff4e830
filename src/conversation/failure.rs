//! Why a connection failed, what to do about it, and whether to try again.

use std::{fmt, io};

use crate::named::named;

named! {
    enum Cause {
        Key = "key",
        Quota = "quota",
        /// The server will not take what we asked for.
        Rejected = "rejected",
        /// The resumption handle is no longer good.
        Handle = "handle",
        /// The server or the network had a passing fault.
        Passing = "passing",
        /// The peer broke the protocol.
        Protocol = "protocol",
        /// The user's agent failed.
        App = "app",
        /// It is a LiveKit worker, and the run must start again to call it as one.
        Worker = "worker",
        /// The agent's own backend is down.
        Backend = "backend",
        Disk = "disk",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub(crate) cause: Cause,
    /// What happened, and the remedy.
    pub(crate) message: String,
    /// The close frame, where there was one.
    pub(crate) close: Option<Close>,
    /// A quota that a minute may renew, unlike credit that is used up.
    pub(crate) is_worth_a_wait: bool,
}

/// A WebSocket close frame.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Close {
    pub(crate) code: u16,
    pub(crate) reason: String,
}

impl Close {
    pub(crate) fn new(code: u16, reason: impl Into<String>) -> Self {
        Self {
            code,
            reason: reason.into(),
        }
    }

    pub(crate) fn normal() -> Self {
        Self::new(1000, "")
    }
}

impl Failure {
    pub(crate) fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self {
            cause,
            message: message.into(),
            close: None,
            is_worth_a_wait: false,
        }
    }

    /// The user's agent could not be given its files, its ports or its process.
    pub(crate) fn of_starting_app(error: &io::Error) -> Self {
        let cause = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Cause::Disk,
            _ => Cause::App,
        };
        Self::new(cause, format!("the app could not be started: {error}"))
    }

    /// Whether every further session would fail in the same way.
    pub(crate) fn ends_the_run(&self) -> bool {
        matches!(
            self.cause,
            Cause::Key | Cause::Quota | Cause::Backend | Cause::Disk | Cause::Worker
        )
    }

    pub(crate) fn is_worth_retrying(&self) -> bool {
        matches!(self.cause, Cause::Passing | Cause::Handle)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
