//! One form, by the same roads and with the same trust as a WebSocket.

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1;
use hyper::{HeaderMap, Method, Request, header};
use hyper_util::rt::TokioIo;
use url::{Position, Url};

use super::connect;
use super::link::Io;

const LARGEST_REPLY: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Connect(#[from] connect::Error),
    #[error(transparent)]
    Request(#[from] hyper::http::Error),
    #[error(transparent)]
    Http(#[from] hyper::Error),
    #[error(transparent)]
    Body(Box<dyn std::error::Error + Send + Sync>),
}

pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) body: Bytes,
}

/// Posts a URL-encoded form. A redirect is not followed.
pub(crate) async fn form(url: &Url, form: String) -> Result<Reply, Error> {
    form_over(
        connect::stream(url).await?,
        Method::POST,
        url,
        HeaderMap::new(),
        form,
    )
    .await
}

/// The same over a stream that is already open, with more `headers`.
pub(crate) async fn form_over(
    stream: Box<dyn Io>,
    method: Method,
    url: &Url,
    headers: HeaderMap,
    form: String,
) -> Result<Reply, Error> {
    let mut request = Request::builder()
        .method(method)
        .uri(&url[Position::BeforePath..Position::AfterQuery])
        .header(
            header::HOST,
            &url[Position::BeforeHost..Position::AfterPort],
        )
        .header(header::USER_AGENT, connect::USER_AGENT)
        .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
        .body(Full::new(Bytes::from(form)))?;
    request.headers_mut().extend(headers);
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    // This task ends when `sender` is dropped.
    tokio::spawn(connection);

    let reply = sender.send_request(request).await?;
    let status = reply.status().as_u16();
    let body = Limited::new(reply.into_body(), LARGEST_REPLY)
        .collect()
        .await;
    let body = body.map_err(Error::Body)?.to_bytes();
    Ok(Reply { status, body })
}
