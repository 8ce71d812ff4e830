//! The server's end of a connection, for the emulator and the gateway.

use std::convert::Infallible;
use std::io;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use axum::body::Body;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode, header};
use serde_json::json;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::handshake::server::create_response;

use super::admit::{self, Denial};
use super::connect::CONNECT_WITHIN;
use super::preset::Preset;
use super::{Wire, is_a_fixed_host, openai};
use crate::clock::ClockKind;
use crate::net::inbound::{self, Opening, is_an_upgrade};
use crate::net::link::{Io, Link, Socket};
use crate::net::listen;
use crate::net::tls::Authority;

const LARGEST_POST: usize = 1 << 20;
/// How long a caller that is refused may take to send its setup.
const HEAR_OUT: Duration = Duration::from_secs(1);

/// What a caller came for, and got.
pub(crate) enum Caller {
    Socket(Box<Socket>, Wire),
    /// A socket that is only for the user's words, beside the conversation's.
    Transcriber(Box<Socket>, Wire),
    /// It will come back with the token, for which it may have set a session up.
    GivenToken(Option<Preset>),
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
    Http(#[from] hyper::Error),
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error("its handshake timed out")]
    TimedOut,
}

/// Which keys are taken.
#[derive(Clone, Copy)]
pub(crate) enum Keys<'a> {
    Any,
    /// Any, and the ways in which only this token is shown.
    AnyAnd(&'a str),
    Only(&'a str),
}

impl Keys<'_> {
    fn check<T>(
        self,
        mut check: impl FnMut(Option<&str>) -> Result<T, Denial>,
    ) -> Result<T, Denial> {
        match self {
            Self::Any => check(None),
            Self::AnyAnd(token) => check(Some(token)).or_else(|_| check(None)),
            Self::Only(token) => check(Some(token)),
        }
    }
}

/// What comes of a request, once its response has been sent.
pub(crate) type Outcome = BoxFuture<'static, Result<Caller, Error>>;

/// For a server that is nothing but a provider. Completes a caller's handshakes: a proxy's if it
/// takes us for one, TLS if it starts that, and then the upgrade or its request for a token.
pub(crate) async fn upgrade(tcp: TcpStream, tls: Option<&Authority>) -> Result<Caller, Error> {
    tokio::time::timeout(CONNECT_WITHIN, handshakes(tcp, tls))
        .await
        .unwrap_or(Err(Error::TimedOut))
}

async fn handshakes(mut tcp: TcpStream, tls: Option<&Authority>) -> Result<Caller, Error> {
    let mut opening = Opening::of(&tcp).await?;
    if opening == Opening::Connect {
        let tunnel = inbound::open_tunnel(&mut tcp, is_a_fixed_host).await?;
        tunnel.ok_or(Denial::Host)?;
        opening = Opening::of(&tcp).await?;
    }
    let stream: Box<dyn Io> = match opening {
        Opening::Tls { server_name, .. } => {
            let accepting = tls
                .ok_or(Error::WantsTls)?
                .accept(tcp, server_name.as_deref());
            accepting.await.map_err(Error::Tls)?
        }
        _ => Box::new(tcp),
    };
    let last = Mutex::new(None);
    let service = service_fn(|request| async {
        let (response, outcome) = answer(request, Keys::Any).await;
        *last.lock().unwrap_or_else(PoisonError::into_inner) = Some(outcome);
        Ok::<_, Infallible>(response)
    });
    listen::serve_one(stream, service).await?;
    let last = last.into_inner().unwrap_or_else(PoisonError::into_inner);
    last.ok_or(Denial::Path)?.await
}

/// Answers a request for a socket or a token. It is the last on its connection.
pub(crate) async fn answer(
    mut request: Request<Incoming>,
    keys: Keys<'_>,
) -> (Response<Body>, Outcome) {
    let upgrade = hyper::upgrade::on(&mut request);
    let (head, body) = request.into_parts();
    let request = Request::from_parts(head, ());
    if is_an_upgrade(&request) {
        return give_socket(&request, upgrade, keys);
    }
    let body = axum::body::to_bytes(Body::new(body), LARGEST_POST).await;
    let body = body.unwrap_or_default();
    match keys.check(|token| admit::grant(&request, &body, token)) {
        Ok(granted) => {
            let caller = Caller::GivenToken(Preset::of(&body));
            (
                last_words(StatusCode::OK, &granted),
                ready(Ok(caller)).boxed(),
            )
        }
        Err(denial) => turn_away(denial),
    }
}

fn give_socket(request: &Request<()>, upgrade: OnUpgrade, keys: Keys) -> (Response<Body>, Outcome) {
    let Ok(mut response) = create_response(request) else {
        return turn_away(Denial::Path);
    };
    let outcome = match keys.check(|token| admit::admit(request, &mut response, token)) {
        Err(Denial::Path) => return turn_away(Denial::Path),
        Err(denial) => {
            // Not awaited, so that we know of the refusal before the caller can exit over it.
            tokio::spawn(refuse(upgrade, denial));
            ready(Err(denial.into())).boxed()
        }
        Ok(wire) if openai::handshake::only_transcribes(request) => async {
            Ok(Caller::Transcriber(
                inbound::socket(upgrade).await?.into(),
                wire,
            ))
        }
        .boxed(),
        Ok(wire) => {
            async { Ok(Caller::Socket(inbound::socket(upgrade).await?.into(), wire)) }.boxed()
        }
    };
    (response.map(|()| Body::empty()), outcome)
}

/// Refuses as the providers do, in answer to the setup. The SDKs show a close frame's reason, and never
/// the body of a refused upgrade.
async fn refuse(upgrade: OnUpgrade, denial: Denial) {
    if let Ok(socket) = inbound::socket(upgrade).await {
        let mut link = Link::new(socket, ClockKind::Real.start());
        let _ = tokio::time::timeout(HEAR_OUT, link.next()).await;
        link.close(denial.close()).await;
    }
}

fn turn_away(denial: Denial) -> (Response<Body>, Outcome) {
    let status = match denial {
        Denial::Path => StatusCode::NOT_FOUND,
        _ => StatusCode::FORBIDDEN,
    };
    let why = json!({"error": {"message": denial.to_string()}});
    (last_words(status, &why), ready(Err(denial.into())).boxed())
}

fn last_words(status: StatusCode, body: &serde_json::Value) -> Response<Body> {
    let mut response = listen::json(status, body);
    let close = header::HeaderValue::from_static("close");
    response.headers_mut().insert(header::CONNECTION, close);
    response
}
