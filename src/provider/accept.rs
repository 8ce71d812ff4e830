//! The server's end of a Live connection, for the emulator and the relay.

use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::tungstenite::handshake::server::{
    Callback, ErrorResponse, Request, Response,
};
use tokio_tungstenite::tungstenite::http::StatusCode;

use super::Wire;
use super::connect::CONNECT_WITHIN;
use super::endpoint::{KEY_HEADER, Version};
use crate::net::link::{self, Io, Socket};
use crate::secret;

/// The first byte of a TLS handshake.
const TLS_RECORD: u8 = 0x16;

/// Completes a caller's handshakes: TLS if it starts one and `tls` is given, then the upgrade.
/// With a `token`, a caller whose key is anything else is refused.
pub(crate) async fn upgrade(
    tcp: TcpStream,
    tls: Option<TlsAcceptor>,
    token: Option<String>,
) -> Result<(Socket, Wire), String> {
    let handshakes = async {
        let mut first = [0];
        tcp.peek(&mut first)
            .await
            .map_err(|error| error.to_string())?;
        let stream: Box<dyn Io> = match tls {
            Some(tls) if first == [TLS_RECORD] => Box::new(
                tls.accept(tcp)
                    .await
                    .map_err(|error| format!("TLS: {error}"))?,
            ),
            None if first == [TLS_RECORD] => {
                return Err("it wants TLS; start the server with --tls".into());
            }
            _ => Box::new(tcp),
        };
        let mut version = Version::Beta;
        let doorman = Doorman {
            token,
            version: &mut version,
        };
        let socket =
            tokio_tungstenite::accept_hdr_async_with_config(stream, doorman, Some(link::config()));
        Ok((
            socket.await.map_err(|error| error.to_string())?,
            Wire::Gemini(version),
        ))
    };
    tokio::time::timeout(CONNECT_WITHIN, handshakes)
        .await
        .unwrap_or(Err("its handshake timed out".into()))
}

struct Doorman<'a> {
    token: Option<String>,
    version: &'a mut Version,
}

impl Callback for Doorman<'_> {
    fn on_request(self, request: &Request, response: Response) -> Result<Response, ErrorResponse> {
        let header = request
            .headers()
            .get(KEY_HEADER)
            .and_then(|key| key.to_str().ok());
        let mut query =
            url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        let knows = |token: &String| {
            header.is_some_and(|key| secret::same(key, token))
                || query.any(|(name, key)| name == "key" && secret::same(&key, token))
        };
        let path = request.uri().path();
        let version = Version::of(path);
        let (status, why) = if !self.token.as_ref().is_none_or(knows) {
            (
                StatusCode::FORBIDDEN,
                "the API key is not this session's token; read it from GEMINI_API_KEY",
            )
        } else if version.is_none() && !path.trim_matches('/').is_empty() {
            (
                StatusCode::NOT_FOUND,
                "only the Gemini API's BidiGenerateContent is served here",
            )
        } else {
            *self.version = version.unwrap_or(Version::Beta);
            return Ok(response);
        };
        let mut refusal = ErrorResponse::new(Some(why.into()));
        *refusal.status_mut() = status;
        Err(refusal)
    }
}
