//! `STOPTEST_URL`: parses the agent's requests and hands them to its session.
//!
//! The URL's first segment is a token, and a request without it reaches nothing. Every answer but
//! the microphone's is JSON. A request that has the token and that we cannot understand is also
//! reported to the session.

use std::convert::Infallible;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{self, Method, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hyper_util::service::TowerToHyperService;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use crate::audio::MIC_RATE;
use crate::conversation::Pcm;
use crate::language::key::Args;
use crate::named::named;
use crate::net::listen;
use crate::secret;

const LARGEST_BODY: usize = 64 << 10;
/// Chunks that an agent may fall behind the microphone.
const MIC_BACKLOG: usize = 512;
const ROUTES: &str = "the routes are POST /jobs, GET /jobs, POST /jobs/ID/commit, DELETE /jobs/ID, POST /events and GET /mic";

named! {
    /// What an agent says has happened to a job of its own, or that it reports all of a tool's.
    enum Change {
        Started = "started",
        Committed = "committed",
        Cancelled = "cancelled",
        Failed = "failed",
        Undone = "undone",
        Watched = "watched",
    }
}

/// The body of `POST /jobs`.
#[derive(Debug, Deserialize)]
pub(crate) struct NewJob {
    pub(crate) tool: String,
    #[serde(default)]
    pub(crate) args: Args,
    #[serde(default)]
    pub(crate) hold: bool,
    pub(crate) call_id: Option<String>,
    pub(crate) idempotency_key: Option<String>,
}

/// The body of `POST /events`.
#[derive(Debug, Deserialize)]
pub(crate) struct Report {
    pub(crate) event: Change,
    pub(crate) tool: String,
    #[serde(default)]
    pub(crate) args: Args,
    pub(crate) call_id: Option<String>,
}

/// The body of `POST /watch`: a step in one run of a watched tool.
#[derive(Debug, Deserialize)]
pub(crate) struct WatchedRun {
    /// The same in each of its steps.
    pub(crate) run: String,
    #[serde(flatten)]
    pub(crate) step: Step,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub(crate) enum Step {
    /// It waits for our answer before it runs.
    Called {
        tool: String,
        args: Args,
        call_id: Option<String>,
    },
    /// It was cancelled while it waited.
    Dropped,
    Returned {
        #[serde(default)]
        result: Value,
    },
    Raised {
        /// The exception's classes and codes, and then those of its causes.
        names: Vec<String>,
        message: String,
    },
}

/// What an agent asks of the backend. A job is named by its id.
#[derive(Debug)]
pub(crate) enum Request {
    Start(NewJob),
    List,
    Commit(String),
    Cancel(String),
    Report(Report),
}

impl Request {
    /// The tool of the job that it starts or tells of.
    pub(crate) fn reporting_tool(&self) -> Option<&str> {
        match self {
            Self::Start(job) => Some(&job.tool),
            Self::Report(Report {
                event: Change::Watched | Change::Undone,
                ..
            }) => None,
            Self::Report(report) => Some(&report.tool),
            _ => None,
        }
    }
}

/// What the routes hand to the session.
pub(crate) enum Incoming {
    Request(Request, Reply),
    Watched(WatchedRun, Reply),
    /// A request that was refused, and why.
    Refused(String),
    /// The agent wants the microphone's chunks.
    Mic(mpsc::Sender<Bytes>),
}

pub(crate) type Answer = (StatusCode, Value);
pub(crate) type Reply = oneshot::Sender<Answer>;

pub(crate) fn refusal(status: StatusCode, why: impl Into<String>) -> Answer {
    (status, json!({"error": why.into()}))
}

/// Serves the routes under `/{token}`. Dropping the future ends every connection.
pub(crate) async fn serve(listener: TcpListener, token: String, session: mpsc::Sender<Incoming>) {
    let router = router(token, Session(session));
    listen::serve_http(listener, move || TowerToHyperService::new(router.clone())).await;
}

fn router(token: String, session: Session) -> Router {
    let routes = Router::new()
        .route("/jobs", post(start_job).get(list_jobs))
        .route("/jobs/{id}/commit", post(commit_job))
        .route("/jobs/{id}", delete(cancel_job))
        .route("/events", post(report_event))
        .route("/watch", post(report_run))
        // A HEAD would otherwise count as a GET, and take the microphone.
        .route("/mic", get(stream_mic).head(no_such_route))
        .method_not_allowed_fallback(no_such_route)
        .fallback(no_such_route)
        .with_state(session);
    // A router's own layers run after it has chosen a route, and `admit` changes the path.
    Router::new()
        .fallback_service(routes)
        .layer(middleware::from_fn_with_state(token, admit))
}

/// Passes on a request that has the token and a body of a fair size, with the token taken off.
async fn admit(State(token): State<String>, request: http::Request<Body>, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let Some(route) = route_under(&token, head.uri.path()) else {
        let why = "not this session's URL; read it from STOPTEST_URL";
        return respond(refusal(StatusCode::NOT_FOUND, why));
    };
    head.uri = route;
    let Ok(body) = axum::body::to_bytes(body, LARGEST_BODY).await else {
        let why = format!("a body may be at most {} KiB", LARGEST_BODY >> 10);
        return respond(refusal(StatusCode::PAYLOAD_TOO_LARGE, why));
    };
    next.run(http::Request::from_parts(head, body.into())).await
}

/// What follows `token` in `path`, without the doubled and trailing slashes of a joined URL.
fn route_under(token: &str, path: &str) -> Option<Uri> {
    let mut segments = path.split('/').filter(|segment| !segment.is_empty());
    if !secret::same(segments.next()?, token) {
        return None;
    }
    let route: Vec<&str> = segments.collect();
    format!("/{}", route.join("/")).parse().ok()
}

async fn start_job(State(session): State<Session>, body: Bytes) -> Response {
    match serde_json::from_slice(&body) {
        Ok(job) => session.ask(Request::Start(job)).await,
        Err(error) => session.refuse_body("POST /jobs", &error),
    }
}

async fn list_jobs(State(session): State<Session>) -> Response {
    session.ask(Request::List).await
}

async fn commit_job(State(session): State<Session>, Path(id): Path<String>) -> Response {
    session.ask(Request::Commit(id)).await
}

async fn cancel_job(State(session): State<Session>, Path(id): Path<String>) -> Response {
    session.ask(Request::Cancel(id)).await
}

async fn report_event(State(session): State<Session>, body: Bytes) -> Response {
    match serde_json::from_slice(&body) {
        Ok(report) => session.ask(Request::Report(report)).await,
        Err(error) => session.refuse_body("POST /events", &error),
    }
}

async fn report_run(State(session): State<Session>, body: Bytes) -> Response {
    match serde_json::from_slice(&body) {
        Ok(run) => {
            session
                .wait_for(|reply| Incoming::Watched(run, reply))
                .await
        }
        Err(error) => session.refuse_body("POST /watch", &error),
    }
}

async fn stream_mic(State(session): State<Session>) -> Response {
    let (sender, mut receiver) = mpsc::channel(MIC_BACKLOG);
    if session.0.send(Incoming::Mic(sender)).await.is_err() {
        return session_over();
    }
    let chunks = stream::poll_fn(move |cx| receiver.poll_recv(cx));
    let body = Body::from_stream(chunks.map(Ok::<_, Infallible>));
    ([(header::CONTENT_TYPE, Pcm::mime_type(MIC_RATE))], body).into_response()
}

async fn no_such_route(State(session): State<Session>, method: Method, uri: Uri) -> Response {
    session.refuse(&format!("{method} {uri}"), StatusCode::NOT_FOUND, ROUTES)
}

/// The way from the routes to the session that they serve.
#[derive(Clone)]
struct Session(mpsc::Sender<Incoming>);

impl Session {
    async fn ask(&self, request: Request) -> Response {
        self.wait_for(|reply| Incoming::Request(request, reply))
            .await
    }

    async fn wait_for(&self, question: impl FnOnce(Reply) -> Incoming) -> Response {
        let (reply, answer) = oneshot::channel();
        // A session that is over drops the reply with the request.
        let _ = self.0.send(question(reply)).await;
        answer.await.map_or_else(|_| session_over(), respond)
    }

    fn refuse(&self, request: &str, status: StatusCode, why: &str) -> Response {
        // An agent that ignores the answer would leave the user with a verdict and no cause.
        let _ = self
            .0
            .try_send(Incoming::Refused(format!("{request}: {why}")));
        respond(refusal(status, why))
    }

    fn refuse_body(&self, request: &str, error: &serde_json::Error) -> Response {
        let why = format!("bad JSON body: {error}");
        self.refuse(request, StatusCode::BAD_REQUEST, &why)
    }
}

fn session_over() -> Response {
    let why = "the session is over";
    respond(refusal(StatusCode::SERVICE_UNAVAILABLE, why))
}

fn respond((status, body): Answer) -> Response {
    listen::json(status, &body)
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use super::*;

    /// Sends `request` and hangs up. Returns the reply, and what the session was told.
    async fn exchange(request: &str) -> (String, Option<String>) {
        let listener = listen::listen(0).unwrap();
        let address = listener.local_addr().unwrap();
        let (sender, mut session) = mpsc::channel(1);
        tokio::spawn(serve(listener, "token".into(), sender));

        let mut caller = TcpStream::connect(address).await.unwrap();
        let head = format!("{request} HTTP/1.1\r\nConnection: close\r\n\r\n");
        caller.write_all(head.as_bytes()).await.unwrap();
        caller.shutdown().await.unwrap();

        let (tell, mut told) = oneshot::channel();
        tokio::spawn(async move {
            match session.recv().await {
                Some(Incoming::Request(request, reply)) => {
                    tell.send(format!("{request:?}")).unwrap();
                    reply.send((StatusCode::OK, json!({}))).unwrap();
                }
                Some(Incoming::Refused(why)) => tell.send(why).unwrap(),
                Some(Incoming::Mic(_)) => tell.send("mic".into()).unwrap(),
                Some(Incoming::Watched(..)) | None => {}
            }
        });
        let mut reply = String::new();
        caller.read_to_string(&mut reply).await.unwrap();
        tokio::task::yield_now().await;
        (reply, told.try_recv().ok())
    }

    #[tokio::test]
    async fn each_request_gets_its_status_and_reaches_the_session() {
        for (request, status, expected) in [
            ("POST /token/jobs/7/commit", 200, r#"Commit("7")"#),
            ("DELETE //token//jobs/7/?x=1", 200, r#"Cancel("7")"#),
            ("GET /token/mic", 200, "mic"),
            ("POST /token/events", 400, "POST /events: bad JSON body"),
            ("GET /token/jobs", 200, "List"),
            ("PUT /token/jobs", 404, "PUT /jobs: the routes are"),
            ("HEAD /token/mic", 404, "HEAD /mic: the routes are"),
            ("GET /token", 404, "GET /: the routes are"),
        ] {
            let (reply, told) = exchange(request).await;
            assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{reply}");
            assert!(told.unwrap().starts_with(expected), "{request}");
        }
    }

    #[tokio::test]
    async fn without_the_token_nothing_reaches_the_session() {
        let (reply, told) = exchange("GET /other/mic").await;
        assert!(reply.starts_with("HTTP/1.1 404"), "{reply}");
        assert!(reply.contains("STOPTEST_URL"), "{reply}");
        assert_eq!(told, None);
    }
}
