//! `--backend`: stands between an agent and its own HTTP API.
//!
//! What only reads passes at once. For any other request the session says whether it is a job, and
//! when it may go on. Headers are passed on, and neither they nor a body is ever written down.

mod request;
pub(crate) mod tie;
mod upstream;

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::{Mutex, mpsc, oneshot};

use super::{FAILURE, JobId};
use crate::net::listen;
pub(crate) use request::Shape;
use upstream::Upstream;
pub(crate) use upstream::{Trouble, Watched};

/// What the relay hands to its session.
pub(crate) enum Relayed {
    /// A request that may write.
    Write(Shape, oneshot::Sender<Leave>),
    /// The backend has answered a job. The agent gets that answer once it is given leave.
    Answered(JobId, Option<StatusCode>, oneshot::Sender<Leave>),
    /// A request got no answer.
    Failed(Trouble),
}

/// What the session lets a request do.
#[derive(Clone, Copy)]
pub(crate) enum Leave {
    Pass,
    AsJob(JobId),
    /// It is answered with an error, and never reaches the backend.
    Fail,
}

/// Dropping the future ends every connection.
pub(crate) async fn serve(listener: TcpListener, watched: Watched, session: mpsc::Sender<Relayed>) {
    let own_port = listener.local_addr().map_or(0, |address| address.port());
    listen::serve_http(listener, move || {
        let connection = Arc::new(Connection {
            upstream: Mutex::new(Upstream::new(watched.clone(), own_port)),
            base: watched.url.path().trim_end_matches('/').to_owned(),
            session: session.clone(),
        });
        service_fn(move |request| connection.clone().answer(request))
    })
    .await;
}

/// One of the agent's connections, which has one to the backend.
struct Connection {
    upstream: Mutex<Upstream>,
    /// The path of the backend's URL.
    base: String,
    session: mpsc::Sender<Relayed>,
}

impl Connection {
    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Infallible> {
        let only_reads = matches!(
            *request.method(),
            Method::GET | Method::HEAD | Method::OPTIONS
        );
        let answer = match request::limited(request) {
            Ok(request) if only_reads => self.upstream.lock().await.send(request).await,
            Ok(request) => self.write(request).await,
            Err(trouble) => Err(trouble),
        };
        Ok(answer.unwrap_or_else(|trouble| {
            let response = refusal(trouble.status(), &trouble.to_string());
            let _ = self.session.try_send(Relayed::Failed(trouble));
            response
        }))
    }

    /// It goes on even if the agent gives up on it meanwhile, as a request that was sent would.
    async fn write(&self, request: Request<Body>) -> Result<Response<Body>, Trouble> {
        let (shape, request) = Shape::of(request, &self.base).await?;
        let leave = self.ask(|reply| Relayed::Write(shape, reply)).await;
        let mut upstream = self.upstream.lock().await;
        let job = match leave {
            Leave::Fail => return Ok(refusal(StatusCode::INTERNAL_SERVER_ERROR, FAILURE)),
            Leave::Pass => return upstream.send(request).await,
            Leave::AsJob(job) => job,
        };
        let answer = upstream.send(request).await;
        let status = answer.as_ref().ok().map(Response::status);
        self.ask(|reply| Relayed::Answered(job, status, reply))
            .await;
        answer
    }

    async fn ask(&self, question: impl FnOnce(oneshot::Sender<Leave>) -> Relayed) -> Leave {
        let (reply, leave) = oneshot::channel();
        let _ = self.session.send(question(reply)).await;
        // Nothing reaches the backend unwatched once the session is over.
        leave.await.unwrap_or(Leave::Fail)
    }
}

fn refusal(status: StatusCode, why: &str) -> Response<Body> {
    super::routes::respond((status, json!({"error": why})))
}
