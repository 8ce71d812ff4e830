//! `STOPTEST_URL`: parses the agent's requests and hands them to its session.

use std::convert::Infallible;

use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::body::Frame;
use hyper::{Method, StatusCode, header};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::audio::MIC_RATE;
use crate::conversation::Pcm;
use crate::language::key::Args;
use crate::named::named;
use crate::net::listen;
use crate::secret;

const LARGEST_BODY: usize = 64 << 10;
const MOST_CONNECTIONS: usize = 256;
/// Chunks that an agent may fall behind the microphone.
const MIC_BACKLOG: usize = 512;

named! {
    enum Change {
        Started = "started",
        Committed = "committed",
        Cancelled = "cancelled",
        Undone = "undone",
    }
}

#[derive(Debug, Deserialize)]
pub(crate) struct NewJob {
    pub(crate) tool: String,
    #[serde(default)]
    pub(crate) args: Args,
    #[serde(default)]
    pub(crate) hold: bool,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Report {
    pub(crate) event: Change,
    pub(crate) tool: String,
    #[serde(default)]
    pub(crate) args: Args,
}

#[derive(Debug)]
pub(crate) enum Request {
    Start(NewJob),
    Commit(String),
    Cancel(String),
    Report(Report),
}

/// What the routes hand to the session.
pub(crate) enum Incoming {
    Request(Request, Reply),
    /// A request that was refused, and why.
    Refused(String),
    /// The agent wants the microphone's chunks.
    Mic(mpsc::Sender<Bytes>),
}

pub(crate) type Answer = (StatusCode, Value);
pub(crate) type Reply = oneshot::Sender<Answer>;
type Response = hyper::Response<BoxBody<Bytes, Infallible>>;

pub(crate) fn refusal(status: StatusCode, why: impl Into<String>) -> Answer {
    (status, json!({"error": why.into()}))
}

pub(crate) async fn serve(listener: TcpListener, path: String, session: mpsc::Sender<Incoming>) {
    let mut connections = JoinSet::new();
    loop {
        let tcp = listen::next_caller(&listener).await;
        while connections.try_join_next().is_some() {}
        if connections.len() < MOST_CONNECTIONS {
            let (path, session) = (path.clone(), session.clone());
            connections.spawn(async move {
                let service = hyper::service::service_fn(|request| async {
                    Ok::<_, Infallible>(
                        route(request, &path, &session)
                            .await
                            .unwrap_or_else(json_response),
                    )
                });
                // A caller that has sent its request and hung up is still served.
                let mut server = hyper::server::conn::http1::Builder::new();
                server
                    .half_close(true)
                    .serve_connection(hyper_util::rt::TokioIo::new(tcp), service)
                    .await
            });
        }
    }
}

fn response(status: StatusCode, kind: &str, body: BoxBody<Bytes, Infallible>) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response
        .headers_mut()
        .extend(kind.parse().ok().map(|kind| (header::CONTENT_TYPE, kind)));
    response
}

fn json_response((status, body): Answer) -> Response {
    response(
        status,
        "application/json",
        Full::from(body.to_string()).boxed(),
    )
}

async fn route(
    request: hyper::Request<hyper::body::Incoming>,
    path: &str,
    session: &mpsc::Sender<Incoming>,
) -> Result<Response, Answer> {
    let (head, body) = request.into_parts();
    let parts: Vec<&str> = head
        .uri
        .path()
        .split('/')
        .filter(|part| !part.is_empty())
        .collect();
    let Some((_, parts)) = parts
        .split_first()
        .filter(|(first, _)| secret::same(first, path))
    else {
        return Err(refusal(
            StatusCode::NOT_FOUND,
            "not this session's URL; read it from STOPTEST_URL",
        ));
    };
    let too_large = |_| {
        refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("a body may be at most {} KiB", LARGEST_BODY >> 10),
        )
    };
    let body = Limited::new(body, LARGEST_BODY)
        .collect()
        .await
        .map_err(too_large)?
        .to_bytes();
    // An agent that ignores the answer would leave the user with a verdict and no cause.
    let refuse = |status, why: String| {
        let _ = session.try_send(Incoming::Refused(format!(
            "{} /{}: {why}",
            head.method,
            parts.join("/")
        )));
        refusal(status, why)
    };
    let malformed = |error: serde_json::Error| {
        refuse(StatusCode::BAD_REQUEST, format!("bad JSON body: {error}"))
    };
    let over = || refusal(StatusCode::SERVICE_UNAVAILABLE, "the session is over");
    let request = match (&head.method, parts) {
        (&Method::POST, ["jobs"]) => {
            Request::Start(serde_json::from_slice(&body).map_err(malformed)?)
        }
        (&Method::POST, ["jobs", id, "commit"]) => Request::Commit((*id).to_owned()),
        (&Method::DELETE, ["jobs", id]) => Request::Cancel((*id).to_owned()),
        (&Method::POST, ["events"]) => {
            Request::Report(serde_json::from_slice(&body).map_err(malformed)?)
        }
        (&Method::GET, ["mic"]) => {
            let (sender, mut chunks) = mpsc::channel(MIC_BACKLOG);
            session
                .send(Incoming::Mic(sender))
                .await
                .map_err(|_| over())?;
            let frames = futures_util::stream::poll_fn(move |cx| {
                chunks
                    .poll_recv(cx)
                    .map(|chunk| chunk.map(|pcm| Ok(Frame::data(pcm))))
            });
            return Ok(response(
                StatusCode::OK,
                &Pcm::mime_type(MIC_RATE),
                StreamBody::new(frames).boxed(),
            ));
        }
        _ => {
            let routes = "the routes are POST /jobs, POST /jobs/ID/commit, DELETE /jobs/ID, POST /events and GET /mic";
            return Err(refuse(StatusCode::NOT_FOUND, routes.into()));
        }
    };
    let (reply, answer) = oneshot::channel();
    session
        .send(Incoming::Request(request, reply))
        .await
        .map_err(|_| over())?;
    Ok(json_response(answer.await.map_err(|_| over())?))
}
