//! Opens a WebSocket to an endpoint, and words each way of failing with its remedy.

use std::fmt::Display;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use tokio_tungstenite::tungstenite::http::HeaderMap;

use super::credential::Credential;
use super::endpoint::Endpoint;
use super::gemini::close;
use super::gemini::vertex::{self, Project};
use super::{Wire, openai};
use crate::conversation::failure::{Cause, Failure};
use crate::net::connect::{self, Error};
use crate::net::link::{Frame, Socket};
use crate::net::tls;

pub(crate) const CONNECT_WITHIN: Duration = Duration::from_secs(10);
/// From sending the setup to the server's answer, which took at most 0.8 s in any recording.
pub(crate) const SETUP_WITHIN: Duration = Duration::from_secs(10);

/// The server did not answer the setup in time.
pub(crate) fn no_setup() -> Failure {
    let seconds = SETUP_WITHIN.as_secs();
    Failure::new(
        Cause::Passing,
        format!("the server did not complete the setup within {seconds} s. Try again later"),
    )
}

fn no_connection() -> Failure {
    let seconds = CONNECT_WITHIN.as_secs();
    let message = format!("no connection within {seconds} s. Check the network and --endpoint");
    Failure::new(Cause::Passing, message)
}

/// A socket that is being opened.
pub(crate) type Dialing = Pin<Box<dyn Future<Output = Result<Socket, Failure>>>>;

/// A way to open a socket, as often as a session needs one.
#[derive(Clone)]
pub(crate) struct Dialer {
    dial: Arc<dyn Fn(Wire) -> Dialing + Send + Sync>,
    project: Option<Project>,
}

impl Dialer {
    pub(crate) fn new(dial: impl Fn(Wire) -> Dialing + Send + Sync + 'static) -> Self {
        Self {
            dial: Arc::new(dial),
            project: None,
        }
    }

    /// To a server that speaks every wire, and asks for no credential.
    pub(crate) fn anonymous(endpoint: Endpoint) -> Self {
        prepare(&endpoint);
        Self::new(move |wire| Box::pin(open(endpoint.clone(), wire, None)))
    }

    pub(super) fn in_project(self, project: Option<Project>) -> Self {
        Self { project, ..self }
    }

    /// `setup` as this dialer's server wants it.
    pub(crate) fn address(&self, setup: Frame, wire: &Wire) -> Frame {
        match wire {
            Wire::Gemini(_) | Wire::OpenAi { .. } => setup,
            Wire::Vertex(_) => vertex::address(setup, self.project.as_ref()),
        }
    }

    /// Gives up after [`CONNECT_WITHIN`].
    pub(crate) fn dial(&self, wire: &Wire) -> Dialing {
        let dialing = (self.dial)(wire.clone());
        Box::pin(async {
            match tokio::time::timeout(CONNECT_WITHIN, dialing).await {
                Ok(outcome) => outcome,
                Err(_) => Err(no_connection()),
            }
        })
    }
}

/// Reads the roots now, and not on a session's clock.
pub(super) fn prepare(endpoint: &Endpoint) {
    if endpoint.is_secure() {
        tls::connector(tls::Groups::Quick);
    }
}

pub(super) async fn open(
    endpoint: Endpoint,
    wire: Wire,
    credential: Option<Credential>,
) -> Result<Socket, Failure> {
    let headers = match &credential {
        Some(credential) => credential.headers().map_err(|error| {
            let remedy = match wire {
                Wire::OpenAi { .. } => openai::close::CHECK_KEY,
                _ => close::check_credential(wire.provider()),
            };
            cannot_connect(&endpoint, Cause::Key, error, remedy)
        })?,
        None => HeaderMap::new(),
    };
    connect::open(&endpoint.url(&wire, credential.as_ref()), headers)
        .await
        .map_err(|error| explain(error, &endpoint, &wire))
}

fn explain(error: Error, endpoint: &Endpoint, wire: &Wire) -> Failure {
    let (cause, remedy) = match &error {
        Error::Refused { status, body } if matches!(wire, Wire::OpenAi { .. }) => {
            return openai::close::refused(*status, body);
        }
        Error::Refused { status, body } => return close::refused(wire.provider(), *status, body),
        Error::Proxy(error) => return Failure::new(error.cause(), error.to_string()),
        Error::Url(_) | Error::HostName(_) => (Cause::Rejected, "Check --endpoint"),
        Error::Tls(_) => (
            Cause::Rejected,
            "To trust a private CA, name its certificate in SSL_CERT_FILE",
        ),
        // The location is a part of the host's name.
        Error::Unreachable(_) if matches!(wire, Wire::Vertex(_)) => (
            Cause::Passing,
            "Check the network, HTTPS_PROXY, GOOGLE_CLOUD_LOCATION and --endpoint",
        ),
        Error::Unreachable(_) | Error::Upgrade(_) => (
            Cause::Passing,
            "Check the network, HTTPS_PROXY and --endpoint",
        ),
    };
    cannot_connect(endpoint, cause, error, remedy)
}

fn cannot_connect(endpoint: &Endpoint, cause: Cause, why: impl Display, remedy: &str) -> Failure {
    let message = format!("cannot connect to {endpoint}: {why}. {remedy}");
    Failure::new(cause, message)
}
