//! The server's end of a connection, for the emulator and the relay.

use std::io;

use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::tungstenite::handshake::server::{
    Callback, ErrorResponse, Request, Response,
};
use tokio_tungstenite::tungstenite::http::StatusCode;
use tokio_tungstenite::{accept_hdr_async_with_config, tungstenite};

use super::connect::CONNECT_WITHIN;
use super::{Wire, gemini};
use crate::net::link::{self, Io, Socket};

/// The first byte of a TLS handshake.
const TLS_RECORD: u8 = 0x16;

/// What a caller came for, and got.
pub(crate) enum Caller {
    Socket(Box<Socket>, Wire),
    /// It will come back with the token.
    GivenToken,
}

/// Why a caller got no WebSocket.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("TLS: {0}")]
    Tls(io::Error),
    #[error("it wants TLS; start the server with --tls")]
    WantsTls,
    #[error(transparent)]
    Upgrade(Box<tungstenite::Error>),
    #[error("its handshake timed out")]
    TimedOut,
}

/// The HTTP answer with which a provider's server turns a request away.
pub(super) struct Denial {
    pub(super) status: StatusCode,
    pub(super) why: &'static str,
}

/// Completes a caller's handshakes: TLS if it starts one and `tls` is given, then the upgrade.
/// With a `token`, a caller whose key is anything else is refused.
pub(crate) async fn upgrade(
    tcp: TcpStream,
    tls: Option<TlsAcceptor>,
    token: Option<String>,
) -> Result<Caller, Error> {
    tokio::time::timeout(CONNECT_WITHIN, handshakes(tcp, tls, token.as_deref()))
        .await
        .unwrap_or(Err(Error::TimedOut))
}

async fn handshakes(
    tcp: TcpStream,
    tls: Option<TlsAcceptor>,
    token: Option<&str>,
) -> Result<Caller, Error> {
    let stream = tls_if_asked(tcp, tls).await?;
    let mut wire = Wire::default();
    let check = RequestCheck {
        token,
        wire: &mut wire,
    };
    let socket = accept_hdr_async_with_config(stream, check, Some(link::config()))
        .await
        .map_err(|error| Error::Upgrade(error.into()))?;
    Ok(Caller::Socket(Box::new(socket), wire))
}

async fn tls_if_asked(tcp: TcpStream, tls: Option<TlsAcceptor>) -> Result<Box<dyn Io>, Error> {
    let mut first = [0];
    tcp.peek(&mut first).await?;
    if first != [TLS_RECORD] {
        return Ok(Box::new(tcp));
    }
    let tls = tls.ok_or(Error::WantsTls)?;
    Ok(Box::new(tls.accept(tcp).await.map_err(Error::Tls)?))
}

/// The wire that a request asks for, if it may have it.
fn admit(request: &Request, token: Option<&str>) -> Result<Wire, Denial> {
    gemini::handshake::admit(request, token).map(Wire::Gemini)
}

/// Runs [`admit`] in the middle of the upgrade, and leaves its answer in `wire`.
struct RequestCheck<'a> {
    token: Option<&'a str>,
    wire: &'a mut Wire,
}

impl Callback for RequestCheck<'_> {
    fn on_request(self, request: &Request, response: Response) -> Result<Response, ErrorResponse> {
        match admit(request, self.token) {
            Ok(wire) => {
                *self.wire = wire;
                Ok(response)
            }
            Err(Denial { status, why }) => {
                let mut response = ErrorResponse::new(Some(why.into()));
                *response.status_mut() = status;
                Err(response)
            }
        }
    }
}
