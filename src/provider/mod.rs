//! Each provider's wire, to and from [`conversation`](crate::conversation): its frames, URLs,
//! credentials and close reasons.
//!
//! A provider is a folder and a variant of [`Wire`]. The files beside those folders only dispatch
//! to them, and the rest of the program sees only those files.

pub(crate) mod accept;
pub(crate) mod connect;
pub(crate) mod endpoint;
pub(crate) mod gemini;

use std::ffi::OsStr;

use secrecy::SecretString;
use tokio_tungstenite::tungstenite::http::HeaderMap;
use tokio_tungstenite::tungstenite::http::header::InvalidHeaderValue;

use crate::conversation::failure::{Cause, Close, Failure};
use crate::conversation::{ClientFrame, ClientMessage, Provider, Refusal, ServerMessage};
use crate::net::link::{Ended, Frame};
use crate::net::tls::Authority;

/// What one connection speaks: a provider's protocol, in one of its versions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wire {
    Gemini(gemini::handshake::Version),
}

impl Default for Wire {
    fn default() -> Self {
        Self::Gemini(gemini::handshake::Version::default())
    }
}

impl From<Provider> for Wire {
    fn from(_: Provider) -> Self {
        Self::default()
    }
}

impl Wire {
    pub(crate) fn provider(self) -> Provider {
        Provider::Gemini
    }

    pub(crate) fn encode_client(self, message: &ClientMessage) -> Frame {
        match self {
            Self::Gemini(_) => Frame::text(gemini::client::encode(message)),
        }
    }

    pub(crate) fn decode_client(self, frame: &[u8]) -> Result<ClientFrame, Refusal> {
        match self {
            Self::Gemini(_) => gemini::client::decode(frame).map_err(gemini::close::malformed),
        }
    }

    /// One frame that says all of `messages`.
    pub(crate) fn encode_server(self, messages: &[ServerMessage]) -> Frame {
        match self {
            Self::Gemini(_) => Frame::binary(gemini::server::encode(messages)),
        }
    }

    /// The messages of one frame, causes before effects.
    pub(crate) fn decode_server(self, frame: &[u8]) -> Result<Vec<ServerMessage>, Failure> {
        match self {
            Self::Gemini(_) => gemini::server::decode(frame).map_err(malformed_by_server),
        }
    }

    /// What the end of a connection to the server means.
    pub(crate) fn explain(self, ended: Ended) -> Failure {
        let close = match ended {
            Ended::Closed(close) => close,
            Ended::Failed(failure) => return failure,
        };
        match self {
            Self::Gemini(_) => gemini::close::closed(close.code, &close.reason),
        }
    }

    /// The close frame with which the server refuses.
    pub(crate) fn refuse(self, refusal: Refusal) -> Close {
        match self {
            Self::Gemini(_) => gemini::close::refuse(refusal),
        }
    }

    /// What it means that the server answered the upgrade with `status`.
    fn explain_status(self, status: u16, body: &str) -> Failure {
        match self {
            Self::Gemini(_) => gemini::close::refused(status, body),
        }
    }

    /// The headers that carry `key`.
    fn credentials(self, key: &SecretString) -> Result<HeaderMap, InvalidHeaderValue> {
        match self {
            Self::Gemini(_) => gemini::handshake::credentials(key),
        }
    }

    /// The environment variable in which a user keeps the key.
    fn key_variable(self) -> &'static str {
        match self {
            Self::Gemini(_) => gemini::handshake::KEY_VARIABLE,
        }
    }
}

fn malformed_by_server(why: impl std::error::Error) -> Failure {
    let message = format!("the server sent a malformed message ({why}). Check --endpoint");
    Failure::new(Cause::Protocol, message)
}

/// The variables that point an unchanged SDK at loopback `port`, with `key` as its key.
pub(crate) fn environment(
    authority: &Authority,
    port: u16,
    key: &str,
    _: Provider,
) -> std::io::Result<Vec<(&'static str, String)>> {
    let mut variables = gemini::handshake::environment(port, key);
    let bundle = authority.bundle_file().display().to_string();
    let ca = authority.ca_file().display().to_string();
    let no_proxy = no_proxy_with_loopback();
    variables.extend([
        ("SSL_CERT_FILE", bundle),
        ("NODE_EXTRA_CA_CERTS", ca),
        ("NO_PROXY", no_proxy.clone()),
        ("no_proxy", no_proxy),
    ]);
    Ok(variables)
}

/// Whether an SDK that inherited `variable` would ignore [`environment`].
pub(crate) fn bypasses_relay(variable: &OsStr) -> bool {
    let bypasses = gemini::handshake::BYPASS_VARIABLES;
    bypasses.iter().any(|name| variable == *name)
}

fn no_proxy_with_loopback() -> String {
    const LOOPBACK: &str = "127.0.0.1,localhost";
    match std::env::var("NO_PROXY").or_else(|_| std::env::var("no_proxy")) {
        Ok(hosts) if !hosts.is_empty() => format!("{hosts},{LOOPBACK}"),
        _ => LOOPBACK.to_owned(),
    }
}
