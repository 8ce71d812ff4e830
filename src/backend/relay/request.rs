//! What the relay learns of a request that may write, to tell which call it serves.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};

use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::Limited;
use hyper::body::{Body as _, Incoming};
use hyper::http::request::Parts;
use hyper::{Method, Request};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::form_urlencoded;

use super::Trouble;
use super::purpose::{Operation, Purpose};
use crate::language::claim;
use crate::language::key::{Args, fields_in, values_of};
use crate::language::words::{WordSlice, name_words};
use crate::net::address::Address;
use crate::net::pattern::Target;

pub(super) const LARGEST_BODY: usize = 256 << 20;
/// So much of a body is looked at. The rest is only streamed.
pub(super) const LOOKED_AT: usize = 256 << 10;

pub(super) fn limited(request: Request<Incoming>) -> Result<Request<Body>, Trouble> {
    if request.body().size_hint().lower() > LARGEST_BODY as u64 {
        return Err(Trouble::TooLarge);
    }
    Ok(request.map(|body| Body::new(Limited::new(body, LARGEST_BODY))))
}

/// The texts and numbers of a request, or of a watched tool's arguments.
#[derive(Clone)]
pub(crate) struct Values(HashSet<String>);

impl Values {
    pub(crate) fn of(all: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(all.into_iter().map(|value| plain(value.as_ref())).collect())
    }

    pub(crate) fn has(&self, value: &str) -> bool {
        self.0.contains(&plain(value))
    }

    /// How many of the values in `args` are among them.
    pub(crate) fn mentions(&self, args: &Args) -> usize {
        values_of(args)
            .iter()
            .filter(|value| self.has(value))
            .count()
    }
}

/// It stays in memory.
#[derive(Clone)]
pub(crate) struct Shape {
    /// No other request has the same.
    pub(crate) number: u64,
    pub(crate) target: Target,
    pub(super) purpose: Purpose,
    /// The segments of its path, and the values of its query and its body.
    pub(crate) values: Values,
    /// Those of them that may name something: the segments, and what is named like an id.
    pub(super) ids: Values,
    /// Equal for requests with the same target and body.
    pub(super) digest: u64,
    /// Equal for requests that a backend is to carry out only once.
    pub(super) idempotency: Option<u64>,
    /// A PATCH or an upsert, which may change nothing the second time.
    pub(crate) may_overwrite: bool,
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
        let json = serde_json::from_slice::<Value>(body).ok();
        // A call's own id is new each time, and is none of what it asks for.
        let asked = json
            .as_ref()
            .map(|json| json.get("jsonrpc").and(json.get("params")).unwrap_or(json));
        match asked {
            Some(asked) => {
                let all = fields_in("", asked).into_iter();
                fields.extend(all.map(|(name, value)| (name.to_owned(), value)));
            }
            None => fields.extend(form_fields(body)),
        }
        let document = json.as_ref().and_then(|json| json["query"].as_str());
        let quoted = document.unwrap_or_default().split('"').skip(1).step_by(2);
        fields.extend(quoted.map(|value| (String::new(), value.to_owned())));
        let operation = json
            .as_ref()
            .and_then(Operation::of)
            .or_else(|| Operation::of_action(&fields));
        let target = Target {
            method: head.method.clone(),
            host: host.clone(),
            path: path.to_owned(),
            operation: match &operation {
                Some(Operation::Named(name)) => Some(name.clone()),
                _ => None,
            },
        };
        let segments = path
            .split('/')
            .map(|part| percent_decode_str(part).decode_utf8_lossy());
        let with_fields = |is_meant: fn(&str) -> bool| {
            let meant = fields.iter().filter(|(name, _)| is_meant(name));
            Values::of(segments.clone().chain(meant.map(|(_, value)| value.into())))
        };
        let digest = digest((head.method.as_str(), host, path, query, body));
        let key = idempotency_key(head, &fields).map(|key| self::digest((host, path, key)));
        static REQUESTS: AtomicU64 = AtomicU64::new(0);
        Self {
            number: REQUESTS.fetch_add(1, Ordering::Relaxed),
            may_overwrite: head.method == Method::PATCH
                || head
                    .headers
                    .get("prefer")
                    .is_some_and(|it| it.to_str().is_ok_and(|it| it.contains("-duplicates"))),
            idempotency: key.or(head.method.is_idempotent().then_some(digest)),
            purpose: match operation {
                Some(Operation::Reads) => Purpose::Routine,
                _ => Purpose::of(head, &target, &fields, body),
            },
            values: with_fields(|_| true),
            ids: with_fields(claim::names_an_id),
            target,
            digest,
        }
    }

    pub(super) fn may_write(&self) -> bool {
        !self.target.method.is_safe() && matches!(self.purpose, Purpose::Other | Purpose::Audio)
    }

    /// Whether it may reverse an earlier write.
    pub(super) fn may_take_back(&self) -> bool {
        let Target {
            method,
            path,
            operation,
            ..
        } = &self.target;
        let route = name_words(&format!(
            "{path} {}",
            operation.as_deref().unwrap_or_default()
        ));
        let sets_a_status = ["cancelled", "canceled"]
            .iter()
            .any(|status| self.values.has(status));
        *method == Method::DELETE
            || route.has("cancel delete remove archive release void refund undo revert rollback")
            || sets_a_status
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.target.pattern(|_| false))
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

/// An SDK may pass 2 on as 2.0, and an agent may change a value's case. PostgREST has `id=eq.7`.
fn plain(value: &str) -> String {
    value
        .trim()
        .trim_start_matches("eq.")
        .trim_end_matches(".0")
        .to_lowercase()
}

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
