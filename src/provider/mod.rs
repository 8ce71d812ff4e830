//! Each provider's wire, to and from [`conversation`](crate::conversation): its frames, URLs,
//! credentials and close reasons.
//!
//! A protocol is a folder, and each provider that speaks it a variant of [`Wire`]. The files beside
//! those folders dispatch to them.

pub(crate) mod accept;
mod admit;
pub(crate) mod cascade;
pub(crate) mod connect;
pub(crate) mod credential;
pub(crate) mod endpoint;
mod ends;
pub(crate) mod gemini;
pub(crate) mod keys;
pub(crate) mod livekit;
mod openai;
pub(crate) mod preset;
mod refusal;
pub(crate) mod route;
mod services;

use std::ffi::OsStr;
use std::io;

use serde_json::Value;

use crate::conversation::failure::{Cause, Close, Failure};
use crate::conversation::{Provider, Refusal};
use crate::net::address::Address;
use crate::net::link::Ended;
use crate::net::tls::Authority;
pub(crate) use admit::Denial;
pub(crate) use ends::{Client, Reader, Server};
use gemini::environment::{StandIn, VERTEX_FLAGS};
use gemini::handshake::{Version, VertexVersion};
pub(crate) use gemini::schema::Loss;
pub(crate) use openai::Transcriber;
pub(crate) use services::{Service, service_of};

pub(crate) type Variables = Vec<(&'static str, String)>;

/// The key that is handed out by a server that takes any.
pub(crate) const ANY_KEY: &str = "emulator";

/// Whether it is a host that an SDK insists on, and so dials through `WSS_PROXY`.
pub(crate) fn is_a_fixed_host(address: &Address) -> bool {
    *address == Address::new(openai::handshake::HOST, Some(443))
}

/// What one connection speaks: a provider's protocol, and what its URL says besides.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Wire {
    Gemini(Version),
    Vertex(VertexVersion),
    OpenAi { model: String },
}

impl Default for Wire {
    fn default() -> Self {
        Self::Gemini(Version::default())
    }
}

impl Wire {
    /// The one that our own apps speak.
    pub(crate) fn new(provider: Provider, model: &str) -> Self {
        match provider {
            // No app of ours is a cascade.
            Provider::Gemini | Provider::Cascade => Self::Gemini(Version::default()),
            Provider::Vertex => Self::Vertex(VertexVersion::default()),
            Provider::OpenAi => Self::OpenAi {
                model: model.into(),
            },
        }
    }

    pub(crate) fn provider(&self) -> Provider {
        match self {
            Self::Gemini(_) => Provider::Gemini,
            Self::Vertex(_) => Provider::Vertex,
            Self::OpenAi { .. } => Provider::OpenAi,
        }
    }

    /// What the end of a connection to the server means.
    pub(crate) fn explain(&self, ended: Ended) -> Failure {
        match (ended, self) {
            (Ended::Failed(failure), _) => failure,
            (Ended::Closed(close), Self::OpenAi { .. }) => openai::close::closed(close),
            (Ended::Closed(close), _) => gemini::close::closed(self.provider(), close),
        }
    }

    /// The close frame with which the server refuses.
    pub(crate) fn refuse(&self, refusal: Refusal) -> Close {
        match self {
            Self::Gemini(_) | Self::Vertex(_) => gemini::close::refuse(refusal),
            Self::OpenAi { .. } => openai::close::refuse(&refusal),
        }
    }
}

/// What a tool's schema says that the provider has no place for.
pub(crate) fn schema_losses(provider: Provider, schema: &Value) -> Vec<Loss> {
    match provider {
        Provider::Gemini | Provider::Vertex if !schema.is_null() => {
            gemini::schema::translate(schema).losses
        }
        _ => Vec::new(),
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
    variables.extend(livekit::variables(port, key));
    variables.extend(stand_in.vertex_variables(authority.folder())?);
    variables.extend(openai::environment::variables(
        port,
        key,
        authority.folder(),
    )?);
    Ok(variables)
}

/// How an agent with no sandbox can slip past what [`environment`] sets.
pub(crate) const OVERRIDES: &str = "With no sandbox, it must take its base URL and its key from the \
    environment. One in its code, or in a .env loaded with override=True, leads to the real service.";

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
