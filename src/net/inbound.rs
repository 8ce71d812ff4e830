//! What a caller has come to speak, told from its first bytes.

use std::io;

use axum::body::Body;
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use rustls::server::Acceptor;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::address::Address;
use super::link::{self, Io, Socket};

/// The first byte of a TLS handshake.
const TLS_RECORD: u8 = 0x16;
const LARGEST_OPENING: usize = 8 << 10;
const METHODS: [&str; 7] = [
    "GET ", "POST ", "PUT ", "PATCH ", "DELETE ", "HEAD ", "OPTIONS ",
];

#[derive(Debug, PartialEq)]
pub(crate) enum Opening {
    /// It takes us for a proxy.
    Connect,
    Http,
    Tls {
        server_name: Option<String>,
        /// Whether it offers HTTP/1.1, if it says what it offers.
        offers_http: Option<bool>,
    },
    Other,
}

impl Opening {
    /// Leaves the bytes to be read. Safe to cancel.
    pub(crate) async fn of(tcp: &TcpStream) -> io::Result<Self> {
        let mut first = vec![0; LARGEST_OPENING];
        let length = tcp.peek(&mut first).await?;
        let first = &first[..length];
        // Its first write may be shorter than the word.
        let begins = |word: &str| word.bytes().zip(first).all(|(own, its)| own == *its);
        Ok(match first.first() {
            None => return Err(io::ErrorKind::UnexpectedEof.into()),
            Some(&TLS_RECORD) => Self::of_hello(first),
            _ if begins("CONNECT ") => Self::Connect,
            _ if METHODS.into_iter().any(begins) => Self::Http,
            _ => Self::Other,
        })
    }

    fn of_hello(mut bytes: &[u8]) -> Self {
        let mut acceptor = Acceptor::default();
        while acceptor.read_tls(&mut bytes).is_ok_and(|read| read > 0) {}
        let accepted = acceptor.accept().ok().flatten();
        let hello = accepted.as_ref().map(|it| it.client_hello());
        let offers = hello.as_ref().and_then(|it| it.alpn());
        Self::Tls {
            offers_http: offers.map(|mut all| all.any(|name| name == b"http/1.1")),
            server_name: hello
                .as_ref()
                .and_then(|it| it.server_name())
                .map(String::from),
        }
    }
}

/// Answers a CONNECT, and returns where it asked to go if that `is_open`. The tunnel leads to us
/// alone, and never on to another host.
pub(crate) async fn open_tunnel(
    tcp: &mut TcpStream,
    is_open: impl Fn(&Address) -> bool,
) -> io::Result<Option<Address>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < LARGEST_OPENING {
        head.push(tcp.read_u8().await?);
    }
    let head = String::from_utf8_lossy(&head);
    let asked = head.split(' ').nth(1).and_then(Address::parse);
    let opened = asked.filter(is_open);
    let answer = match opened {
        Some(_) => "HTTP/1.1 200 Connection established\r\n\r\n",
        None => "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n",
    };
    tcp.write_all(answer.as_bytes()).await?;
    Ok(opened)
}

/// Whether it asks for a WebSocket.
pub(crate) fn is_an_upgrade<B>(request: &Request<B>) -> bool {
    let to = request.headers().get(hyper::header::UPGRADE);
    to.is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

/// The response that grants a WebSocket, if `request` is a sound one for that.
pub(crate) fn grant<B>(request: &mut Request<B>) -> Option<(Response<Body>, OnUpgrade)> {
    let response = create_response_with_body(request, Body::empty).ok()?;
    Some((response, hyper::upgrade::on(request)))
}

/// The WebSocket, once the response that grants it has been sent.
pub(crate) async fn socket(upgrade: OnUpgrade) -> io::Result<Socket> {
    let upgraded = upgrade
        .await
        .map_err(io::Error::other)?
        .downcast::<TokioIo<Box<dyn Io>>>();
    let parts = upgraded.map_err(|_| io::Error::other("it came by no server of ours"))?;
    let (stream, early) = (parts.io.into_inner(), parts.read_buf.into());
    Ok(Socket::from_partially_read(stream, early, Role::Server, Some(link::config())).await)
}
