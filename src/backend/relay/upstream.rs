//! The relay's way to the agent's own backend.

use std::str::FromStr;
use std::time::Duration;

use axum::body::Body;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{self, HeaderValue};
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::time::Instant;
use url::{Position, Url};

use super::request::LARGEST_BODY;
use crate::net::address::Address;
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
    /// As it was written: a URL always has a slash, and an agent may count on there being none.
    path: String,
}

impl FromStr for Watched {
    type Err = &'static str;

    fn from_str(given: &str) -> Result<Self, Self::Err> {
        const LIKE: &str = "write it like BOOKINGS_URL=http://127.0.0.1:8000";
        let (variable, url) = given.split_once('=').ok_or(LIKE)?;
        let variable = variable.trim().to_owned();
        let has_a_last_slash = url.trim().ends_with('/');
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
        let path = match url.path() {
            "/" if !has_a_last_slash => String::new(),
            path => path.to_owned(),
        };
        Ok(Self {
            variable,
            url,
            path,
        })
    }
}

impl std::fmt::Display for Watched {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}={}{}", self.variable, origin(&self.url), self.path)
    }
}

impl Watched {
    /// What the agent is given in its place: the same path, at our `port`.
    pub(crate) fn at(&self, port: u16) -> String {
        format!("http://127.0.0.1:{port}{}", self.path)
    }

    pub(crate) fn address(&self) -> Address {
        Address::new(
            self.url.host_str().unwrap_or_default(),
            self.url.port_or_known_default(),
        )
    }
}

fn origin(url: &Url) -> &str {
    &url[..Position::BeforePath]
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Trouble {
    #[error("the backend at {0} is down: {1}. Start it first, or check --backend and --allow")]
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
    url: Url,
    /// Where the agent takes the backend to be, if not at its own address.
    own_port: Option<u16>,
    /// With when it was last used.
    connection: Option<(SendRequest<Body>, Instant)>,
}

impl Upstream {
    pub(super) fn new(url: Url, own_port: Option<u16>) -> Self {
        Self {
            url,
            own_port,
            connection: None,
        }
    }

    /// Returns once the answer's head has come. Its body is streamed.
    pub(super) async fn send(&mut self, request: Request<Body>) -> Result<Response<Body>, Trouble> {
        match tokio::time::timeout(ANSWER_WITHIN, self.exchange(request)).await {
            Ok(answer) => answer,
            Err(_) => Err(Trouble::Silent(origin(&self.url).into())),
        }
    }

    async fn exchange(&mut self, mut request: Request<Body>) -> Result<Response<Body>, Trouble> {
        let host = &self.url[Position::BeforeHost..Position::AfterPort];
        if let (Some(_), Ok(host)) = (self.own_port, HeaderValue::from_str(host)) {
            request.headers_mut().insert(header::HOST, host);
        }
        let mut connection = self.connect().await?;
        let agents_end = hyper::upgrade::on(&mut request);
        let answer = connection.send_request(request).await;
        let mut response = answer.map_err(|error| self.broke_off(error))?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            tokio::spawn(join(agents_end, hyper::upgrade::on(&mut response)));
        }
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
        let stream = connect::stream(&self.url).await;
        let stream = stream.map_err(|error| Trouble::Down(origin(&self.url).into(), error))?;
        let shaken = http1::handshake(TokioIo::new(stream)).await;
        let (sender, connection) = shaken.map_err(|error| self.broke_off(error))?;
        // This task ends when `sender` is dropped.
        tokio::spawn(connection.with_upgrades());
        Ok(sender)
    }

    fn broke_off(&self, error: hyper::Error) -> Trouble {
        Trouble::BrokeOff(origin(&self.url).into(), error)
    }

    /// A redirect that names the backend itself would lead the agent past us.
    fn keep_redirect_in_view<B>(&self, response: &mut Response<B>) {
        if let Some(own_port) = self.own_port
            && let Some(location) = response.headers_mut().get_mut(header::LOCATION)
            && let Ok(text) = location.to_str()
            && let Some(path) = text.strip_prefix(origin(&self.url))
            && path.starts_with('/')
            && let Ok(ours) = format!("http://127.0.0.1:{own_port}{path}").parse()
        {
            *location = ours;
        }
    }
}

/// Passes a WebSocket's bytes on, until either end closes.
async fn join(one: OnUpgrade, other: OnUpgrade) {
    if let (Ok(one), Ok(other)) = (one.await, other.await) {
        let _ =
            tokio::io::copy_bidirectional(&mut TokioIo::new(one), &mut TokioIo::new(other)).await;
    }
}
