//! Listening on loopback.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::response::IntoResponse;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::Service;
use hyper::{Request, Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

use super::link::Io;

/// Room for hundreds of sessions that connect at once.
const BACKLOG: u32 = 1024;
const MOST_CONNECTIONS: usize = 256;
const RETRY_AFTER: Duration = Duration::from_millis(50);

/// Listens on loopback only. Port 0 picks a free one.
pub(crate) fn listen(port: u16) -> io::Result<TcpListener> {
    listen_with(TcpSocket::new_v4()?, (Ipv4Addr::LOCALHOST, port).into())
}

pub(super) fn listen_with(socket: TcpSocket, address: SocketAddr) -> io::Result<TcpListener> {
    // On Windows this option would let two servers share a port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// A port for another program to listen on, some seconds from now. It lies below those that the
/// system hands out, so that none of our own sockets takes it meanwhile.
pub(crate) fn free_port() -> io::Result<u16> {
    const PORTS: Range<u32> = 15_000..32_000;
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| {
        getrandom::u32()
            .unwrap_or_else(|_| std::process::id())
            .into()
    });
    for _ in PORTS {
        let port = (PORTS.start + NEXT.fetch_add(1, Ordering::Relaxed) % PORTS.len() as u32) as u16;
        if is_free(port) {
            return Ok(port);
        }
    }
    Err(io::ErrorKind::AddrNotAvailable.into())
}

pub(crate) fn is_free(port: u16) -> bool {
    std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
}

/// Serves HTTP, with a service for each connection. Dropping the future ends them all.
///
/// Not `axum::serve`, which would drop a caller that sends its request and hangs up.
pub(crate) async fn serve_http<S>(listener: TcpListener, service: impl Fn() -> S)
where
    S: Service<Request<Incoming>, Response = Response<Body>, Error = Infallible> + Send + 'static,
    S::Future: Send,
{
    serve_each(listener, |tcp| {
        let served = serve_one(Box::new(tcp), service());
        async { drop(served.await) }
    })
    .await;
}

/// Runs `serve` for each caller, as a task. Dropping the future ends them all.
pub(crate) async fn serve_each<F>(listener: TcpListener, serve: impl Fn(TcpStream) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        let tcp = next_caller(&listener).await;
        // Those that have ended do not count.
        while connections.try_join_next().is_some() {}
        if connections.len() < MOST_CONNECTIONS {
            connections.spawn(serve(tcp));
        }
    }
}

/// Serves HTTP on one connection, until it ends or becomes a WebSocket.
pub(crate) fn serve_one<S>(
    stream: Box<dyn Io>,
    service: S,
) -> impl Future<Output = hyper::Result<()>>
where
    S: Service<Request<Incoming>, Response = Response<Body>, Error = Infallible>,
{
    let mut http = http1::Builder::new();
    let connection = http
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service);
    connection.with_upgrades()
}

pub(crate) fn json(status: StatusCode, body: &serde_json::Value) -> Response<Body> {
    let headers = [(header::CONTENT_TYPE, "application/json")];
    (status, headers, body.to_string()).into_response()
}

/// The next caller. An error here passes, as when descriptors run out, so it only makes us wait.
pub(crate) async fn next_caller(listener: &TcpListener) -> TcpStream {
    loop {
        if let Ok((tcp, _)) = listener.accept().await
            && tcp.set_nodelay(true).is_ok()
        {
            return tcp;
        }
        tokio::time::sleep(RETRY_AFTER).await;
    }
}
