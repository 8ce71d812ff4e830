//! The client's way to a WebSocket: TCP or a proxy's tunnel, then TLS, then the upgrade.

use std::io;

use rustls::pki_types::{InvalidDnsNameError, ServerName};

use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::http::{HeaderMap, HeaderValue, header};
use tokio_tungstenite::{client_async_with_config, tungstenite};
use url::Url;

use super::link::{self, Io, Socket};
use super::tls::Groups;
use super::{address, proxy, tcp, tls};

pub(super) const USER_AGENT: &str = concat!("stoptest/", env!("CARGO_PKG_VERSION"));

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Url(Box<tungstenite::Error>),
    #[error(transparent)]
    HostName(#[from] InvalidDnsNameError),
    #[error(transparent)]
    Proxy(#[from] proxy::Error),
    #[error(transparent)]
    Unreachable(#[from] io::Error),
    /// The server was reached, and is not trusted or does not speak TLS.
    #[error("TLS: {0}")]
    Tls(io::Error),
    /// The upgrade was answered with something other than 101.
    #[error("HTTP {status}")]
    Refused { status: u16, body: String },
    #[error(transparent)]
    Upgrade(Box<tungstenite::Error>),
}

/// Opens a WebSocket to `url`, with `headers` in its request.
pub(crate) async fn open(url: &Url, headers: HeaderMap) -> Result<Socket, Error> {
    upgrade(stream(url).await?, url, headers).await
}

/// Asks for the WebSocket at `url` over a stream that is already open.
pub(crate) async fn upgrade(
    stream: Box<dyn Io>,
    url: &Url,
    headers: HeaderMap,
) -> Result<Socket, Error> {
    let mut request = url
        .as_str()
        .into_client_request()
        .map_err(|error| Error::Url(error.into()))?;
    let user_agent = HeaderValue::from_static(USER_AGENT);
    request.headers_mut().insert(header::USER_AGENT, user_agent);
    request.headers_mut().extend(headers);

    match client_async_with_config(request, stream, Some(link::config())).await {
        Ok((socket, _)) => Ok(socket),
        Err(tungstenite::Error::Http(reply)) => {
            let body = reply.body().as_deref().unwrap_or_default();
            Err(Error::Refused {
                status: reply.status().as_u16(),
                body: String::from_utf8_lossy(body).into_owned(),
            })
        }
        Err(error) => Err(Error::Upgrade(error.into())),
    }
}

/// A stream to the server of `url`, encrypted if its scheme says so.
pub(crate) async fn stream(url: &Url) -> Result<Box<dyn Io>, Error> {
    let (host, port) = address(url);
    match url.scheme() {
        "wss" | "https" => match secure(host, port, Groups::Quick).await {
            Err(Error::Tls(error)) if is_an_alert(&error) => secure(host, port, Groups::All).await,
            stream => stream,
        },
        _ => Ok(Box::new(tcp(host, port).await?)),
    }
}

/// A TLS stream to `host`, through the proxy if the environment names one.
async fn secure(host: &str, port: u16, groups: Groups) -> Result<Box<dyn Io>, Error> {
    let stream: Box<dyn Io> = match proxy::for_host(host, port)? {
        Some(proxy) => proxy::tunnel(&proxy, host, port).await?,
        None => Box::new(tcp(host, port).await?),
    };
    let name = ServerName::try_from(host.to_owned())?;
    match tls::connector(groups).connect(name, stream).await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(Error::Tls(error)),
        Err(error) => Err(Error::Unreachable(error)),
    }
}

/// Whether it was the server that broke the handshake off, as one that has only P-384 does.
fn is_an_alert(error: &io::Error) -> bool {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
    matches!(cause, Some(rustls::Error::AlertReceived(_)))
}
