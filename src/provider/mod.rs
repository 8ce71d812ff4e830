//! Each provider's wire, to and from [`conversation`](crate::conversation): its frames, URLs,
//! credentials and close reasons.
//!
//! A protocol is a folder, and each provider that speaks it a variant of [`Wire`]. The files beside
//! those folders dispatch to them.

pub(crate) mod accept;
pub(crate) mod connect;
pub(crate) mod endpoint;
pub(crate) mod gemini;
pub(crate) mod route;

use std::ffi::OsStr;
use std::io;

use crate::conversation::failure::{Cause, Close, Failure};
use crate::conversation::{ClientFrame, ClientMessage, Provider, Refusal, ServerMessage};
use crate::net::link::{Ended, Frame};
use crate::net::tls::Authority;
use gemini::environment::{StandIn, VERTEX_FLAGS, Variables};
use gemini::handshake::{Version, VertexVersion};

/// What one connection speaks: a provider's protocol, in one of its versions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wire {
    Gemini(Version),
    Vertex(VertexVersion),
}

impl Default for Wire {
    fn default() -> Self {
        Provider::default().into()
    }
}

/// The version that our own apps speak.
impl From<Provider> for Wire {
    fn from(provider: Provider) -> Self {
        match provider {
            Provider::Gemini => Self::Gemini(Version::default()),
            Provider::Vertex => Self::Vertex(VertexVersion::default()),
        }
    }
}

impl Wire {
    pub(crate) fn provider(self) -> Provider {
        match self {
            Self::Gemini(_) => Provider::Gemini,
            Self::Vertex(_) => Provider::Vertex,
        }
    }

    pub(crate) fn encode_client(self, message: &ClientMessage) -> Frame {
        Frame::text(gemini::client::encode(message, self.provider()))
    }

    pub(crate) fn decode_client(self, frame: &[u8]) -> Result<ClientFrame, Refusal> {
        gemini::client::decode(frame).map_err(gemini::close::malformed)
    }

    /// One frame that says all of `messages`.
    pub(crate) fn encode_server(self, messages: &[ServerMessage]) -> Frame {
        Frame::binary(gemini::server::encode(messages, self.provider()))
    }

    /// The messages of one frame, causes before effects.
    pub(crate) fn decode_server(self, frame: &[u8]) -> Result<Vec<ServerMessage>, Failure> {
        gemini::server::decode(frame).map_err(malformed_by_server)
    }

    /// What the end of a connection to the server means.
    pub(crate) fn explain(self, ended: Ended) -> Failure {
        match ended {
            Ended::Closed(close) => {
                gemini::close::closed(self.provider(), close.code, &close.reason)
            }
            Ended::Failed(failure) => failure,
        }
    }

    /// The close frame with which the server refuses.
    pub(crate) fn refuse(self, refusal: Refusal) -> Close {
        gemini::close::refuse(refusal)
    }
}

fn malformed_by_server(why: impl std::error::Error) -> Failure {
    let message = format!("the server sent a malformed message ({why}). Check --endpoint");
    Failure::new(Cause::Protocol, message)
}

/// The variables that point an unchanged SDK at loopback `port`, with `key` as its key. They cover
/// every provider, so that none is reached by accident, and select `provider`.
pub(crate) fn environment(
    authority: &Authority,
    port: u16,
    key: &str,
    provider: Provider,
) -> io::Result<Variables> {
    let stand_in = StandIn {
        port,
        key,
        provider,
    };
    let mut variables = stand_in.gemini_variables();
    let bundle = authority.bundle_file().display().to_string();
    let ca = authority.ca_file().display().to_string();
    let no_proxy = no_proxy_with_loopback();
    variables.extend([
        ("SSL_CERT_FILE", bundle),
        ("NODE_EXTRA_CA_CERTS", ca),
        ("NO_PROXY", no_proxy.clone()),
        ("no_proxy", no_proxy),
    ]);
    variables.extend(stand_in.vertex_variables(authority.folder())?);
    Ok(variables)
}

/// Whether `variable` selects a provider. That is for [`environment`] to do.
pub(crate) fn selects_a_provider(variable: &OsStr) -> bool {
    VERTEX_FLAGS.iter().any(|name| variable == *name)
}

fn no_proxy_with_loopback() -> String {
    const LOOPBACK: &str = "127.0.0.1,localhost";
    match std::env::var("NO_PROXY").or_else(|_| std::env::var("no_proxy")) {
        Ok(hosts) if !hosts.is_empty() => format!("{hosts},{LOOPBACK}"),
        _ => LOOPBACK.to_owned(),
    }
}
