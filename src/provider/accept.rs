//! The server's end of a connection, for the emulator and the relay.

use std::io;
use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{StatusCode, header};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::tungstenite::handshake::server::{
    Callback, ErrorResponse, Request, Response,
};
use tokio_tungstenite::{accept_hdr_async_with_config, tungstenite};

use super::admit::{self, Denial};
use super::connect::CONNECT_WITHIN;
use super::{FIXED_HOSTS, Wire};
use crate::clock::ClockKind;
use crate::net::link::{self, Io, Link, Socket};

/// The first byte of a TLS handshake.
const TLS_RECORD: u8 = 0x16;
const LARGEST_CONNECT: usize = 8 << 10;
const LARGEST_POST: usize = 1 << 20;
/// How long a caller that is refused may take to send its setup.
const HEAR_OUT: Duration = Duration::from_secs(1);

/// What a caller came for, and got.
pub(crate) enum Caller {
    Socket(Box<Socket>, Wire),
    /// It will come back with the token.
    GivenToken,
}

/// Why a caller got nothing.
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
    #[error(transparent)]
    Http(#[from] hyper::Error),
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error("its handshake timed out")]
    TimedOut,
}

/// Completes a caller's handshakes: a proxy's if it takes us for one, TLS if it starts that and
/// `tls` is given, then the upgrade or its request for a token. With a `token`, a caller whose key is
/// anything else is refused.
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
    // One byte tells a POST from a GET, and every later read goes past so small a buffer.
    let mut stream = BufReader::with_capacity(1, tls_if_asked(tcp, tls).await?);
    if stream.fill_buf().await? == b"P" {
        give_token(stream, token).await
    } else {
        give_socket(Box::new(stream), token).await
    }
}

/// Answers a CONNECT. The tunnel leads to us alone, and never on to another host.
async fn open_tunnel(tcp: &mut TcpStream) -> Result<(), Error> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < LARGEST_CONNECT {
        head.push(tcp.read_u8().await?);
    }
    let is_for = |host| head.starts_with(format!("CONNECT {host}:443 ").as_bytes());
    if !FIXED_HOSTS.into_iter().any(is_for) {
        tcp.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            .await?;
        return Err(Denial::Host.into());
    }
    Ok(tcp
        .write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")
        .await?)
}

async fn tls_if_asked(mut tcp: TcpStream, tls: Option<TlsAcceptor>) -> Result<Box<dyn Io>, Error> {
    let mut first = [0];
    tcp.peek(&mut first).await?;
    if first == *b"C" {
        open_tunnel(&mut tcp).await?;
        tcp.peek(&mut first).await?;
    }
    if first != [TLS_RECORD] {
        return Ok(Box::new(tcp));
    }
    let tls = tls.ok_or(Error::WantsTls)?;
    Ok(Box::new(tls.accept(tcp).await.map_err(Error::Tls)?))
}

async fn give_socket(stream: Box<dyn Io>, token: Option<&str>) -> Result<Caller, Error> {
    let mut admission = Err(Denial::Path);
    let check = RequestCheck {
        token,
        admission: &mut admission,
    };
    let upgraded = accept_hdr_async_with_config(stream, check, Some(link::config())).await;
    match (upgraded, admission) {
        (Ok(socket), Ok(wire)) => Ok(Caller::Socket(Box::new(socket), wire)),
        (Ok(socket), Err(denial)) => {
            // Not awaited, so that we know of the refusal before the caller can exit over it.
            tokio::spawn(refuse(socket, denial));
            Err(denial.into())
        }
        (Err(error), _) => Err(Error::Upgrade(error.into())),
    }
}

/// Refuses as the providers do, in answer to the setup. The SDKs show a close frame's reason, and never
/// the body of a refused upgrade.
async fn refuse(socket: Socket, denial: Denial) {
    let mut link = Link::new(socket, ClockKind::Real.start());
    let _ = tokio::time::timeout(HEAR_OUT, link.next()).await;
    link.close(denial.close()).await;
}

/// Looks at the request in the middle of the upgrade, and leaves its answer in `admission`.
struct RequestCheck<'a> {
    token: Option<&'a str>,
    admission: &'a mut Result<Wire, Denial>,
}

impl Callback for RequestCheck<'_> {
    fn on_request(
        self,
        request: &Request,
        mut response: Response,
    ) -> Result<Response, ErrorResponse> {
        *self.admission = admit::admit(request, &mut response, self.token);
        if *self.admission != Err(Denial::Path) {
            return Ok(response);
        }
        let mut response = ErrorResponse::new(Some(Denial::Path.to_string()));
        *response.status_mut() = StatusCode::NOT_FOUND;
        Err(response)
    }
}

async fn give_token(stream: impl Io, token: Option<&str>) -> Result<Caller, Error> {
    let denied = OnceLock::new();
    let service = service_fn(|request| answer_post(request, token, &denied));
    http1::Builder::new()
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), service)
        .await?;
    match denied.get() {
        Some(&denial) => Err(denial.into()),
        None => Ok(Caller::GivenToken),
    }
}

async fn answer_post(
    request: hyper::Request<Incoming>,
    token: Option<&str>,
    denied: &OnceLock<Denial>,
) -> hyper::http::Result<hyper::Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let body = match Limited::new(body, LARGEST_POST).collect().await {
        Ok(body) => body.to_bytes(),
        Err(_) => Bytes::new(),
    };
    let (status, reply) = match admit::grant(&Request::from_parts(head, ()), &body, token) {
        Ok(granted) => (StatusCode::OK, granted),
        Err(denial) => {
            denied.get_or_init(|| denial);
            let status = match denial {
                Denial::Path => StatusCode::NOT_FOUND,
                _ => StatusCode::FORBIDDEN,
            };
            (status, json!({"error": {"message": denial.to_string()}}))
        }
    };
    hyper::Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, "application/json")
        .body(reply.to_string().into())
}
