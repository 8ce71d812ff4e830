//! Each provider's wire, to and from [`conversation`](crate::conversation): its frames, URLs,
//! credentials and close reasons.

pub(crate) mod accept;
pub(crate) mod connect;
pub(crate) mod endpoint;
pub(crate) mod gemini;

use crate::conversation::failure::{Cause, Close, Failure};
use crate::conversation::{ClientFrame, ClientMessage, Refusal, ServerMessage};
use crate::net::link::{Ended, Frame};
use crate::net::tls::Authority;
use endpoint::Version;

/// What one connection speaks: a provider's protocol, in one of its versions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wire {
    Gemini(Version),
}

impl Default for Wire {
    fn default() -> Self {
        Self::Gemini(Version::Beta)
    }
}

impl Wire {
    pub(crate) fn encode_client(self, message: &ClientMessage) -> Frame {
        Frame::text(message.encode())
    }

    pub(crate) fn decode_client(self, frame: &[u8]) -> Result<ClientFrame, Refusal> {
        ClientFrame::decode(frame).map_err(Refusal::Malformed)
    }

    /// One frame that says all of `messages`.
    pub(crate) fn encode_server(self, messages: &[ServerMessage]) -> Frame {
        Frame::binary(gemini::server::encode(messages))
    }

    /// The messages of one frame, causes before effects.
    pub(crate) fn decode_server(self, frame: &[u8]) -> Result<Vec<ServerMessage>, Failure> {
        gemini::server::decode(frame).map_err(|why| {
            Failure::new(
                Cause::Protocol,
                format!("the server sent a malformed message ({why}). Check --endpoint"),
            )
        })
    }

    /// What the end of a connection to the server means.
    pub(crate) fn explain(self, ended: Ended) -> Failure {
        match ended {
            Ended::Closed(close) => gemini::close::closed(close.code, &close.reason),
            Ended::Failed(failure) => failure,
        }
    }

    /// The close frame with which the server refuses.
    pub(crate) fn refuse(self, refusal: Refusal) -> Close {
        gemini::close::refuse(refusal)
    }
}

/// The variables that point an unchanged SDK at loopback `port`, with `key` as its key.
pub(crate) fn environment(
    authority: &Authority,
    port: u16,
    key: &str,
) -> Vec<(&'static str, String)> {
    let inherited = ["NO_PROXY", "no_proxy"]
        .iter()
        .find_map(|name| std::env::var(name).ok())
        .filter(|v| !v.is_empty());
    let no_proxy = inherited.map_or_else(String::new, |hosts| hosts + ",") + "127.0.0.1,localhost";
    vec![
        (
            "GOOGLE_GEMINI_BASE_URL",
            format!("https://127.0.0.1:{port}"),
        ),
        ("GEMINI_API_KEY", key.to_owned()),
        ("GOOGLE_API_KEY", key.to_owned()),
        (
            "SSL_CERT_FILE",
            authority.file("bundle.pem").display().to_string(),
        ),
        (
            "NODE_EXTRA_CA_CERTS",
            authority.file("ca.pem").display().to_string(),
        ),
        ("NO_PROXY", no_proxy.clone()),
        ("no_proxy", no_proxy),
    ]
}
