//! The relay's way to the agent's own backend.

use std::str::FromStr;
use std::time::Duration;

use axum::body::Body;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{self, HeaderValue};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::time::Instant;
use url::{Position, Url};

use super::request::LARGEST_BODY;
use crate::net::connect;

/// The backend may be closing a connection that was idle for longer, and a write that met that would
/// have an unknown outcome.
const KEEP_FOR: Duration = Duration::from_secs(1);
const ANSWER_WITHIN: Duration = Duration::from_secs(30);

/// A backend, and the variable in which the agent looks for it.
#[derive(Clone, Debug)]
pub(crate) struct Watched {
    pub(crate) variable: String,
    pub(crate) url: Url,
}

impl FromStr for Watched {
    type Err = &'static str;

    fn from_str(given: &str) -> Result<Self, Self::Err> {
        const LIKE: &str = "write it like BOOKINGS_URL=http://127.0.0.1:8000";
        let (variable, url) = given.split_once('=').ok_or(LIKE)?;
        let variable = variable.trim().to_owned();
        let url = Url::parse(url.trim()).map_err(|_| LIKE)?;
        let is_a_name = !variable.is_empty()
            && variable
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_a_name || !matches!(url.scheme(), "http" | "https") {
            return Err(LIKE);
        }
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("the URL takes no query or login; have the agent send those itself");
        }
        Ok(Self { variable, url })
    }
}

impl Watched {
    /// What the agent is given in its place: the same path, at our `port`.
    pub(crate) fn stand_in(&self, port: u16) -> String {
        let path = self.url.path();
        let path = if path == "/" { "" } else { path };
        format!("http://127.0.0.1:{port}{path}")
    }

    fn origin(&self) -> &str {
        &self.url[..Position::BeforePath]
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Trouble {
    #[error("the backend at {0} is down: {1}. Start it first, or check --backend")]
    Down(String, connect::Error),
    #[error("the backend at {0} broke off a request: {1}")]
    BrokeOff(String, hyper::Error),
    #[error("the backend at {0} did not answer within {seconds} s", seconds = ANSWER_WITHIN.as_secs())]
    Silent(String),
    #[error("the app sent its backend a body of over {} MiB, which is more than we relay", LARGEST_BODY >> 20)]
    TooLarge,
    #[error("the app broke off a request to its backend, which was not passed on")]
    Unfinished,
}

impl Trouble {
    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::Down(..) | Self::BrokeOff(..) => StatusCode::BAD_GATEWAY,
            Self::Silent(_) => StatusCode::GATEWAY_TIMEOUT,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Unfinished => StatusCode::BAD_REQUEST,
        }
    }
}

pub(super) struct Upstream {
    watched: Watched,
    own_port: u16,
    /// With when it was last used.
    connection: Option<(SendRequest<Body>, Instant)>,
}

impl Upstream {
    pub(super) fn new(watched: Watched, own_port: u16) -> Self {
        Self {
            watched,
            own_port,
            connection: None,
        }
    }

    /// Returns once the answer's head has come. Its body is streamed.
    pub(super) async fn send(&mut self, request: Request<Body>) -> Result<Response<Body>, Trouble> {
        match tokio::time::timeout(ANSWER_WITHIN, self.exchange(request)).await {
            Ok(answer) => answer,
            Err(_) => Err(Trouble::Silent(self.watched.origin().into())),
        }
    }

    async fn exchange(&mut self, mut request: Request<Body>) -> Result<Response<Body>, Trouble> {
        let host = &self.watched.url[Position::BeforeHost..Position::AfterPort];
        if let Ok(host) = HeaderValue::from_str(host) {
            request.headers_mut().insert(header::HOST, host);
        }
        let mut connection = self.connect().await?;
        let answer = connection.send_request(request).await;
        let mut response = answer.map_err(|error| self.broke_off(error))?;
        self.connection = Some((connection, Instant::now()));
        self.keep_redirect_in_view(&mut response);
        Ok(response.map(Body::new))
    }

    async fn connect(&mut self) -> Result<SendRequest<Body>, Trouble> {
        if let Some((mut open, used_at)) = self.connection.take()
            && used_at.elapsed() < KEEP_FOR
            && open.ready().await.is_ok()
        {
            return Ok(open);
        }
        let stream = connect::stream(&self.watched.url).await;
        let stream = stream.map_err(|error| Trouble::Down(self.watched.origin().into(), error))?;
        let shaken = http1::handshake(TokioIo::new(stream)).await;
        let (sender, connection) = shaken.map_err(|error| self.broke_off(error))?;
        // This task ends when `sender` is dropped.
        tokio::spawn(connection);
        Ok(sender)
    }

    fn broke_off(&self, error: hyper::Error) -> Trouble {
        Trouble::BrokeOff(self.watched.origin().into(), error)
    }

    /// A redirect that names the backend itself would lead the agent past us.
    fn keep_redirect_in_view<B>(&self, response: &mut Response<B>) {
        if let Some(location) = response.headers_mut().get_mut(header::LOCATION)
            && let Ok(text) = location.to_str()
            && let Some(path) = text.strip_prefix(self.watched.origin())
            && path.starts_with('/')
            && let Ok(ours) = format!("http://127.0.0.1:{}{path}", self.own_port).parse()
        {
            *location = ours;
        }
    }
}
