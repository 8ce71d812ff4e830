//! Where a session connects.

use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

use crate::named::named;

const GOOGLE: &str = "wss://generativelanguage.googleapis.com";

pub(super) const KEY_HEADER: &str = "x-goog-api-key";

named! {
    /// Our own apps speak `v1beta`. An agent's connection is relayed in the version that it asked for.
    enum Version {
        Beta = "v1beta",
        Alpha = "v1alpha",
        One = "v1",
    }
}

impl Version {
    fn path(self) -> String {
        format!("/ws/google.ai.generativelanguage.{self}.GenerativeService.BidiGenerateContent")
    }

    /// The version in which `path` names the Live method, under any prefix.
    pub(super) fn of(path: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|version| {
            path.trim_end_matches("Constrained")
                .ends_with(&version.path())
        })
    }
}

/// A `ws` or `wss` base URL with a host.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Endpoint(Url);

impl Endpoint {
    pub(crate) fn google() -> Self {
        GOOGLE.parse().expect("a test parses it")
    }

    pub(crate) fn loopback(port: u16) -> Self {
        format!("ws://127.0.0.1:{port}")
            .parse()
            .expect("any port makes a URL")
    }

    pub(crate) fn is_secure(&self) -> bool {
        self.0.scheme() == "wss"
    }

    pub(crate) fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
    }

    /// The host, without the brackets of an IPv6 address, and the port.
    pub(super) fn address(&self) -> (&str, u16) {
        crate::net::address(&self.0)
    }

    /// The URL of the Live method. A path in the base is kept as a prefix.
    pub(super) fn url(&self, version: Version) -> String {
        if Version::of(self.0.path()).is_some() {
            self.to_string()
        } else {
            format!("{self}{}", version.path())
        }
    }
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        let example = "write it like ws://127.0.0.1:8765 or wss://host";
        let mut url =
            Url::parse(given.trim()).map_err(|error| format!("not a URL ({error}); {example}"))?;
        let scheme = match url.scheme() {
            "ws" | "http" => "ws",
            "wss" | "https" => "wss",
            _ => return Err(format!("not a WebSocket URL; {example}")),
        };
        url.set_scheme(scheme)
            .map_err(|()| format!("not a WebSocket URL; {example}"))?;
        if url.query().is_some()
            || url.fragment().is_some()
            || !url.username().is_empty()
            || url.password().is_some()
        {
            return Err(
                "a base URL takes no query or credentials; the key belongs in GEMINI_API_KEY"
                    .into(),
            );
        }
        Ok(Self(url))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}
