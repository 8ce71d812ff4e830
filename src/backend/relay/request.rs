//! What the relay learns of a request that may write, to tell which call it serves.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::Limited;
use hyper::body::{Body as _, Incoming};
use hyper::http::request::Parts;
use hyper::{Method, Request, header};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::form_urlencoded;

use super::{Trouble, pattern};
use crate::net::address::Address;

pub(super) const LARGEST_BODY: usize = 256 << 20;
/// So much of a body is looked at. The rest is only streamed.
const LOOKED_AT: usize = 256 << 10;

pub(super) fn limited(request: Request<Incoming>) -> Result<Request<Body>, Trouble> {
    if request.body().size_hint().lower() > LARGEST_BODY as u64 {
        return Err(Trouble::TooLarge);
    }
    Ok(request.map(|body| Body::new(Limited::new(body, LARGEST_BODY))))
}

/// By how the host or the path ends.
const TELEMETRY: [&str; 9] = [
    "sentry.io",
    "posthog.com",
    "datadoghq.com",
    "langfuse.com",
    "smith.langchain.com",
    "/v1/traces",
    "/v1/traces/ingest",
    "/v1/metrics",
    "/v1/logs",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Read,
    /// It asks for an access token.
    Token,
    /// Telemetry, or hanging up: no tool's commit, though it may come during one.
    Routine,
    /// It carries audio, or asks for it.
    Audio,
    Other,
}

impl Purpose {
    fn of(head: &Parts, host: &Address, fields: &[(String, String)], body: &[u8]) -> Self {
        let path = head.uri.path().trim_end_matches('/');
        let is_audio = |name| {
            head.headers
                .get(name)
                .is_some_and(|it| it.as_bytes().starts_with(b"audio/"))
        };
        let has_an_audio_part = body.starts_with(b"--")
            && String::from_utf8_lossy(body)
                .to_lowercase()
                .contains("content-type: audio/");
        if is_audio(header::CONTENT_TYPE) || is_audio(header::ACCEPT) || has_an_audio_part {
            Self::Audio
        } else if head.method.is_safe() {
            Self::Read
        } else if path.ends_with("/token") || fields.iter().any(|(name, _)| name == "grant_type") {
            Self::Token
        } else if hangs_up(host, fields)
            || TELEMETRY
                .iter()
                .any(|end| host.host.ends_with(end) || path.ends_with(end))
        {
            Self::Routine
        } else {
            Self::Other
        }
    }
}

fn hangs_up(host: &Address, fields: &[(String, String)]) -> bool {
    let is_completed = |(name, value): &(String, String)| name == "Status" && value == "completed";
    host.host.ends_with(".twilio.com") && fields.iter().any(is_completed)
}

/// It stays in memory.
#[derive(Clone)]
pub(crate) struct Shape {
    pub(crate) method: Method,
    pub(crate) host: Address,
    /// With no query.
    pub(crate) path: String,
    pub(super) purpose: Purpose,
    /// The segments of its path, and the values of its query and its body, as [`plain`] has them.
    values: HashSet<String>,
    /// Equal for requests with the same target and body.
    pub(super) digest: u64,
    /// Equal for requests that a backend is to carry out only once.
    pub(super) idempotency: Option<u64>,
}

impl Shape {
    /// Returns the request too, with its whole body still to come.
    pub(super) async fn of(
        request: Request<Body>,
        host: &Address,
    ) -> Result<(Self, Request<Body>), Trouble> {
        let (head, body) = request.into_parts();
        let mut rest = body.into_data_stream();
        let mut start = Vec::new();
        while start.len() < LOOKED_AT {
            let Some(chunk) = rest.next().await else {
                let shape = Self::new(&head, &start, host);
                return Ok((shape, Request::from_parts(head, start.into())));
            };
            start.extend(chunk.map_err(|_| Trouble::Unfinished)?);
        }
        let shape = Self::new(&head, &start, host);
        let whole = stream::iter([Ok(Bytes::from(start))]).chain(rest);
        Ok((shape, Request::from_parts(head, Body::from_stream(whole))))
    }

    pub(super) fn new(head: &Parts, body: &[u8], host: &Address) -> Self {
        let path = head.uri.path().trim_end_matches('/');
        let query = head.uri.query().unwrap_or_default();
        let mut fields = form_fields(query.as_bytes());
        match serde_json::from_slice(body) {
            Ok(json) => gather("", &json, &mut fields),
            Err(_) => fields.extend(form_fields(body)),
        }
        let segments = path.split('/').map(percent_decode_str);
        let mut values: HashSet<_> = segments
            .map(|part| plain(&part.decode_utf8_lossy()))
            .collect();
        values.extend(fields.iter().map(|(_, value)| plain(value)));

        let digest = digest((head.method.as_str(), host, path, query, body));
        let key = idempotency_key(head, &fields).map(|key| self::digest((host, path, key)));
        Self {
            idempotency: key.or(head.method.is_idempotent().then_some(digest)),
            method: head.method.clone(),
            host: host.clone(),
            path: path.to_owned(),
            purpose: Purpose::of(head, host, &fields, body),
            values,
            digest,
        }
    }

    pub(super) fn may_write(&self) -> bool {
        !self.method.is_safe() && matches!(self.purpose, Purpose::Other | Purpose::Audio)
    }

    pub(super) fn has_route_of(&self, other: &Self) -> bool {
        self.method == other.method && self.host == other.host && self.path == other.path
    }

    /// How many of the values in `args` it holds.
    pub(super) fn mentions(&self, args: &Value) -> usize {
        let mut fields = Vec::new();
        gather("", args, &mut fields);
        let held = |(_, value): &&(String, String)| self.values.contains(&plain(value));
        fields.iter().filter(held).count()
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&pattern::of(&self.method, &self.host, &self.path))
    }
}

fn idempotency_key<'a>(head: &'a Parts, fields: &'a [(String, String)]) -> Option<&'a [u8]> {
    let headers = head.headers.iter();
    let headers = headers.map(|(name, value)| (name.as_str(), value.as_bytes()));
    let fields = fields.iter();
    let mut all = headers.chain(fields.map(|(name, value)| (name.as_str(), value.as_bytes())));
    let (_, key) = all.find(|(name, _)| name.to_lowercase().contains("idempoten"))?;
    Some(key)
}

fn form_fields(form: &[u8]) -> Vec<(String, String)> {
    form_urlencoded::parse(form).into_owned().collect()
}

/// The texts and numbers in `value`, each with the name that it stands under.
fn gather(name: &str, value: &Value, fields: &mut Vec<(String, String)>) {
    match value {
        Value::Object(all) => all
            .iter()
            .for_each(|(name, each)| gather(name, each, fields)),
        Value::Array(all) => all.iter().for_each(|each| gather(name, each, fields)),
        Value::String(text) if !text.is_empty() => fields.push((name.into(), text.clone())),
        Value::Number(number) => fields.push((name.into(), number.to_string())),
        _ => {}
    }
}

/// An SDK may pass 2 on as 2.0, and an agent may change a value's case.
fn plain(value: &str) -> String {
    value.trim().trim_end_matches(".0").to_lowercase()
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
