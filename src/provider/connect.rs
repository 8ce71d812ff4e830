//! Opens a WebSocket to an endpoint.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, http::HeaderValue};

use super::Wire;
use super::endpoint::{Endpoint, KEY_HEADER, Version};
use crate::conversation::failure::{Cause, Failure};
use crate::net::link::{self, Io, Socket};
use crate::net::{proxy, tls};

pub(crate) const CONNECT_WITHIN: Duration = Duration::from_secs(10);
/// From sending `setup` to `setupComplete`, which took at most 0.8 s in any recording.
pub(crate) const SETUP_WITHIN: Duration = Duration::from_secs(10);

/// `setupComplete` did not come in time.
pub(crate) fn no_setup() -> Failure {
    let seconds = SETUP_WITHIN.as_secs();
    Failure::new(
        Cause::Passing,
        format!("the server did not complete the setup within {seconds} s. Try again later"),
    )
}

pub(crate) type Dialing = Pin<Box<dyn Future<Output = Result<Socket, Failure>>>>;

/// A way to open a socket, as often as a session needs one.
#[derive(Clone)]
pub(crate) struct Dialer(Arc<dyn Fn(Wire) -> Dialing + Send + Sync>);

impl Dialer {
    pub(crate) fn new(dial: impl Fn(Wire) -> Dialing + Send + Sync + 'static) -> Self {
        Self(Arc::new(dial))
    }

    pub(crate) fn network(endpoint: Endpoint, key: Option<SecretString>) -> Self {
        if endpoint.is_secure() {
            tls::connector();
        }
        Self::new(move |Wire::Gemini(version)| {
            Box::pin(connect(endpoint.clone(), version, key.clone()))
        })
    }

    pub(crate) fn dial(&self, wire: Wire) -> Dialing {
        let dialing = (self.0)(wire);
        Box::pin(async {
            let late = format!(
                "no connection within {} s. Check the network and --endpoint",
                CONNECT_WITHIN.as_secs()
            );
            tokio::time::timeout(CONNECT_WITHIN, dialing)
                .await
                .unwrap_or(Err(Failure::new(Cause::Passing, late)))
        })
    }
}

async fn connect(
    endpoint: Endpoint,
    version: Version,
    key: Option<SecretString>,
) -> Result<Socket, Failure> {
    let failed = |cause, why: &dyn std::fmt::Display, remedy| {
        Failure::new(
            cause,
            format!("cannot connect to {endpoint}: {why}. {remedy}"),
        )
    };
    let unreachable = |why: &dyn std::fmt::Display| {
        failed(
            Cause::Passing,
            why,
            "Check the network, HTTPS_PROXY and --endpoint",
        )
    };
    let mut request = endpoint
        .url(version)
        .into_client_request()
        .map_err(|e| failed(Cause::Rejected, &e, "Check --endpoint"))?;
    request.headers_mut().insert(
        "user-agent",
        HeaderValue::from_static(concat!("stoptest/", env!("CARGO_PKG_VERSION"))),
    );
    if let Some(key) = key {
        let mut value = HeaderValue::from_str(key.expose_secret())
            .map_err(|e| failed(Cause::Key, &e, "Check GEMINI_API_KEY"))?;
        value.set_sensitive(true);
        request.headers_mut().insert(KEY_HEADER, value);
    }

    let (host, port) = endpoint.address();
    let proxy = if endpoint.is_secure() {
        proxy::for_host(host, port)?
    } else {
        None
    };
    let tcp = match proxy {
        Some(proxy) => proxy::tunnel(&proxy, host, port).await?,
        None => TcpStream::connect((host, port))
            .await
            .map_err(|error| unreachable(&error))?,
    };
    tcp.set_nodelay(true).map_err(|error| unreachable(&error))?;
    let stream: Box<dyn Io> =
        if endpoint.is_secure() {
            let name = host
                .to_owned()
                .try_into()
                .map_err(|e| failed(Cause::Rejected, &e, "Check --endpoint"))?;
            Box::new(tls::connector().connect(name, tcp).await.map_err(
                |error| match error.kind() {
                    std::io::ErrorKind::InvalidData => failed(
                        Cause::Rejected,
                        &format!("TLS: {error}"),
                        "To trust a private CA, name its certificate in SSL_CERT_FILE",
                    ),
                    _ => unreachable(&error),
                },
            )?)
        } else {
            Box::new(tcp)
        };
    match tokio_tungstenite::client_async_with_config(request, stream, Some(link::config())).await {
        Ok((socket, _)) => Ok(socket),
        Err(tungstenite::Error::Http(reply)) => {
            let body = String::from_utf8_lossy(reply.body().as_deref().unwrap_or_default());
            Err(super::gemini::close::refused(
                reply.status().as_u16(),
                &body,
            ))
        }
        Err(error) => Err(unreachable(&error)),
    }
}
