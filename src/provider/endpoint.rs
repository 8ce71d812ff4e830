//! Where a session connects.

use std::fmt;
use std::str::FromStr;

use url::Url;

use super::credential::Credential;
use super::gemini::handshake;
use super::gemini::vertex::{self, Project};
use super::{Wire, openai};
use crate::conversation::Provider;
use crate::net;

const EXAMPLE: &str = "write it like ws://127.0.0.1:8765 or wss://host";

/// A `ws` or `wss` base URL with a host. It holds no credentials, so it is safe to print.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Endpoint(Url);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("not a URL ({0}); {EXAMPLE}")]
    Syntax(#[from] url::ParseError),
    #[error("not a WebSocket URL; {EXAMPLE}")]
    Scheme,
    #[error(
        "a base URL takes no query or credentials; the key belongs in GEMINI_API_KEY or OPENAI_API_KEY"
    )]
    QueryOrLogin,
}

impl Endpoint {
    /// The provider's own. Vertex AI has one for each location besides.
    pub(crate) fn of(provider: Provider) -> Self {
        let base = match provider {
            Provider::Gemini => handshake::BASE_URL.to_owned(),
            Provider::Vertex => return Self::of_vertex(None),
            Provider::OpenAi | Provider::Cascade => format!("wss://{}", openai::handshake::HOST),
        };
        base.parse().expect("a test parses it")
    }

    /// With no project, that of express mode.
    pub(crate) fn of_vertex(project: Option<&Project>) -> Self {
        vertex::base_url(project)
            .parse()
            .expect("a location is part of a host's name")
    }

    pub(crate) fn loopback(port: u16) -> Self {
        let base = format!("ws://127.0.0.1:{port}");
        base.parse().expect("any port makes a URL")
    }

    pub(crate) fn is_secure(&self) -> bool {
        self.0.scheme() == "wss"
    }

    pub(crate) fn is_loopback(&self) -> bool {
        net::is_loopback(&self.0)
    }

    /// Where this endpoint serves `wire` to a caller with `credential`.
    pub(super) fn url(&self, wire: &Wire, credential: Option<&Credential>) -> Url {
        let is_ephemeral = credential.is_some_and(Credential::is_ephemeral);
        match wire {
            Wire::Gemini(version) => handshake::url(&self.0, &version.method(), is_ephemeral),
            Wire::Vertex(version) => handshake::url(&self.0, &version.method(), is_ephemeral),
            Wire::OpenAi { model } => openai::handshake::url(&self.0, model),
        }
    }
}

impl FromStr for Endpoint {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self, Error> {
        let mut url = Url::parse(given.trim())?;
        let scheme = match url.scheme() {
            "ws" | "http" => "ws",
            "wss" | "https" => "wss",
            _ => return Err(Error::Scheme),
        };
        url.set_scheme(scheme).map_err(|()| Error::Scheme)?;
        let has_login = !url.username().is_empty() || url.password().is_some();
        if has_login || url.query().is_some() || url.fragment().is_some() {
            return Err(Error::QueryOrLogin);
        }
        Ok(Self(url))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_is_a_base_url() {
        assert!(Provider::ALL.iter().all(|it| Endpoint::of(*it).is_secure()));
        let endpoint: Endpoint = "https://[::1]:9/prefix/".parse().unwrap();
        assert_eq!(endpoint.to_string(), "wss://[::1]:9/prefix");
        for bad in [
            "localhost:80",
            "ftp://localhost",
            "ws://localhost?key=x",
            "ws://127.0.0.1@other.example",
        ] {
            assert!(bad.parse::<Endpoint>().is_err(), "{bad}");
        }
    }
}
