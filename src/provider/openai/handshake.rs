//! How a connection begins, from either end: its URL and its credential.

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};
use tokio_tungstenite::tungstenite::http::HeaderValue;
use tokio_tungstenite::tungstenite::http::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL};
use url::{Url, form_urlencoded};

use crate::conversation::Provider;
use crate::secret;

pub(crate) const HOST: &str = "api.openai.com";
const PATH: &str = "/realtime";
const TOKEN_PATH: &str = "/realtime/client_secrets";
/// How an ephemeral key begins.
const EPHEMERAL: &str = "ek_";
/// A browser can set no header, so it offers the key as a subprotocol.
const KEY_PROTOCOL: &str = "openai-insecure-api-key.";

/// A path in `base` is kept, as Azure's `/openai/v1` must be.
pub(in crate::provider) fn url(base: &Url, model: &str) -> Url {
    let path = match base.path().trim_end_matches('/') {
        "" => format!("/v1{PATH}"),
        path if path.ends_with(PATH) => path.to_owned(),
        path => format!("{path}{PATH}"),
    };
    let mut url = base.clone();
    url.set_path(&path);
    url.query_pairs_mut().append_pair("model", model);
    url
}

/// The model that a caller asks for, if it asks for this API.
pub(in crate::provider) fn model_of(request: &Request) -> Option<String> {
    if !request.uri().path().trim_end_matches('/').ends_with(PATH) {
        return None;
    }
    // Azure's older path names a deployment.
    let model = query(request, "model").or_else(|| query(request, "deployment"));
    Some(model.unwrap_or_else(|| Provider::OpenAi.default_model().to_owned()))
}

fn query(request: &Request, name: &str) -> Option<String> {
    let mut fields = form_urlencoded::parse(request.uri().query()?.as_bytes());
    fields
        .find(|(own, _)| own == name)
        .map(|(_, value)| value.into_owned())
}

pub(in crate::provider) fn only_transcribes(request: &Request) -> bool {
    query(request, "intent").is_some_and(|intent| intent == "transcription")
}

/// Whether it is that of the socket or its token, on OpenAI, on Azure, or behind a proxy.
pub(in crate::provider) fn is_its_path(path: &str) -> bool {
    let paths = ["/v1/realtime", "/openai/realtime", TOKEN_PATH];
    paths.iter().any(|own| path.ends_with(own))
}

pub(in crate::provider) fn is_for_the_beta<B>(request: &hyper::Request<B>) -> bool {
    let says = |name, word| {
        let mut values = request.headers().get_all(name).iter();
        values.any(|value| value.to_str().is_ok_and(|text| text.contains(word)))
    };
    says("openai-beta", "realtime=v1")
        || says(SEC_WEBSOCKET_PROTOCOL.as_str(), "openai-beta.realtime-v1")
        || request.uri().path().ends_with("/realtime/sessions")
}

fn protocols(request: &Request) -> impl Iterator<Item = &str> {
    let offered = request.headers().get_all(SEC_WEBSOCKET_PROTOCOL).iter();
    let lists = offered.filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim)
}

/// Whether `token` is in any of the places where an SDK puts its key.
pub(in crate::provider) fn shows(request: &Request, token: &str) -> bool {
    let header = |name| request.headers().get(name)?.to_str().ok();
    let bearer = header(AUTHORIZATION.as_str()).and_then(|value| value.rsplit(' ').next());
    let offered = protocols(request).filter_map(|protocol| protocol.strip_prefix(KEY_PROTOCOL));
    let mut shown = offered.chain(bearer).chain(header("api-key"));
    shown.any(|key| secret::same(key.trim_start_matches(EPHEMERAL), token))
}

pub(in crate::provider) fn select_protocol(request: &Request, response: &mut Response) {
    if protocols(request).any(|protocol| protocol == "realtime") {
        let chosen = HeaderValue::from_static("realtime");
        response
            .headers_mut()
            .insert(SEC_WEBSOCKET_PROTOCOL, chosen);
    }
}

/// The ephemeral key, if that is what a POST asks for. It is the caller's own `key` again.
pub(in crate::provider) fn grant(request: &Request, key: &str) -> Option<Value> {
    request.uri().path().ends_with(TOKEN_PATH).then(|| {
        json!({
            "value": format!("{EPHEMERAL}{key}"),
            "expires_at": jiff::Timestamp::now().as_second() + 600,
            "session": {"type": "realtime", "object": "realtime.session", "id": "sess_emulated"},
        })
    })
}
