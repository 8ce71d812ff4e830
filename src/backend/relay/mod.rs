//! Stands between an agent and an HTTP API: the real one, or our stand-in for it.
//!
//! What only reads passes at once. For any other request the session says whether it is a job, and
//! when it may go on. Headers are passed on, and neither they nor a body is ever written down.

pub(crate) mod answer;
mod purpose;
mod request;
mod stand_in;
pub(crate) mod tie;
mod upstream;

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use futures_util::StreamExt;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, header};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::{Mutex, mpsc, oneshot};
use url::Url;

use super::{FAILURE, JobId};
use crate::net::address::Address;
use crate::net::listen;
use crate::timeline::dialled::{Dialled, Got};
use answer::Answer;
use purpose::Purpose;
pub(crate) use request::{Shape, Values};
pub(crate) use stand_in::{Route, StandIn};
use upstream::Upstream;
pub(crate) use upstream::{Trouble, Watched};

/// What the relay hands to its session.
pub(crate) enum Relayed {
    Dialled(Dialled),
    Write(Box<Write>),
    /// It asks the carrier to end the call at this path.
    HangUp(String),
}

/// A step of a request that may write.
pub(crate) enum Write {
    Sent(Shape, oneshot::Sender<Leave>),
    /// The backend has answered a job. The agent gets that answer once it is given leave.
    Answered(JobId, Shape, Option<Answer>, oneshot::Sender<Leave>),
    /// A request got no answer.
    Failed(Trouble),
}

impl Write {
    pub(crate) fn is_only_accepted(&self) -> bool {
        matches!(self, Self::Answered(_, _, Some(answer), _) if answer.status == StatusCode::ACCEPTED)
    }
}

/// What the session lets a request do.
#[derive(Clone, Copy)]
pub(crate) enum Leave {
    Pass,
    AsJob(JobId),
    /// It is answered with an error, and never reaches the backend.
    Fail,
}

/// For `--backend`. Dropping the future ends every connection.
pub(crate) async fn serve(listener: TcpListener, watched: Watched, session: mpsc::Sender<Relayed>) {
    let own_port = listener.local_addr().map_or(0, |address| address.port());
    listen::serve_http(listener, move || {
        let upstream = Upstream::new(watched.url.clone(), Some(own_port));
        let relay = Arc::new(Relay {
            host: watched.address(),
            destination: Destination::Real(Mutex::new(upstream)),
            session: session.clone(),
        });
        service_fn(move |request| {
            let relay = relay.clone();
            async move { Ok::<_, Infallible>(relay.answer(request).await) }
        })
    })
    .await;
}

enum Destination {
    Real(Mutex<Upstream>),
    StandIn(Arc<StandIn>),
}

/// The way to one host.
pub(crate) struct Relay {
    host: Address,
    destination: Destination,
    session: mpsc::Sender<Relayed>,
}

impl Relay {
    pub(crate) fn to_real(host: Address, url: Url, session: mpsc::Sender<Relayed>) -> Self {
        let destination = Destination::Real(Mutex::new(Upstream::new(url, None)));
        Self {
            host,
            destination,
            session,
        }
    }

    pub(crate) fn to_stand_in(
        host: Address,
        stand_in: Arc<StandIn>,
        session: mpsc::Sender<Relayed>,
    ) -> Self {
        let destination = Destination::StandIn(stand_in);
        Self {
            host,
            destination,
            session,
        }
    }

    pub(crate) async fn answer(&self, request: Request<Incoming>) -> Response<Body> {
        self.try_to_answer(request).await.unwrap_or_else(|trouble| {
            let response = refusal(trouble.status(), &trouble.to_string());
            let _ = self
                .session
                .try_send(Relayed::Write(Write::Failed(trouble).into()));
            response
        })
    }

    /// It goes on even if the agent gives up on it meanwhile, as a request that was sent would.
    async fn try_to_answer(&self, request: Request<Incoming>) -> Result<Response<Body>, Trouble> {
        let (shape, mut request) = Shape::of(request::limited(request)?, &self.host).await?;
        let got = self.say_what_it_gets(&shape).await;
        if shape.purpose == Purpose::HangUp {
            let _ = self
                .session
                .send(Relayed::HangUp(shape.target.path.clone()))
                .await;
        }
        if !shape.may_write() || got == Got::Refused {
            return self.send(&shape, request).await;
        }
        let job = match self.ask(|reply| Write::Sent(shape.clone(), reply)).await {
            Leave::Fail => return Ok(refusal(StatusCode::INTERNAL_SERVER_ERROR, FAILURE)),
            Leave::Pass => return self.send(&shape, request).await,
            Leave::AsJob(job) => job,
        };
        // So that we can read the answer.
        let plain = header::HeaderValue::from_static("identity");
        request.headers_mut().insert(header::ACCEPT_ENCODING, plain);
        let (answer, response) = match self.send(&shape, request).await {
            Ok(response) => {
                let (answer, response) = Answer::of(response, got).await;
                (Some(answer), Ok(response))
            }
            Err(trouble) => (None, Err(trouble)),
        };
        self.ask(|reply| Write::Answered(job, shape, answer, reply))
            .await;
        response
    }

    async fn say_what_it_gets(&self, shape: &Shape) -> Got {
        let Destination::StandIn(stand_in) = &self.destination else {
            return Got::Allowed;
        };
        let got = stand_in.will_give(shape);
        let what = match got {
            Got::Refused => "a request with audio for".into(),
            _ => shape.to_string(),
        };
        let dialled = Dialled::new(self.host.short(), got, what);
        let _ = self.session.send(Relayed::Dialled(dialled)).await;
        got
    }

    async fn send(&self, shape: &Shape, request: Request<Body>) -> Result<Response<Body>, Trouble> {
        match &self.destination {
            Destination::Real(upstream) => upstream.lock().await.send(request).await,
            Destination::StandIn(stand_in) => {
                // A client may take an answer that comes before its last byte for a failure.
                request.into_body().into_data_stream().count().await;
                Ok(stand_in.answer(shape))
            }
        }
    }

    async fn ask(&self, question: impl FnOnce(oneshot::Sender<Leave>) -> Write) -> Leave {
        let (reply, leave) = oneshot::channel();
        let _ = self
            .session
            .send(Relayed::Write(question(reply).into()))
            .await;
        // Nothing reaches the backend unwatched once the session is over.
        leave.await.unwrap_or(Leave::Fail)
    }
}

fn refusal(status: StatusCode, why: &str) -> Response<Body> {
    listen::json(status, &json!({"error": why}))
}
