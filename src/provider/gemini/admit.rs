//! The server's side of the handshake: which wire a caller asks for, whether it may have it, and
//! the tokens that an SDK fetches first.
//!
//! Every token that is handed out is the caller's own key again, so these routes give nothing away.

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::handshake::server::Request;
use tokio_tungstenite::tungstenite::http::header::AUTHORIZATION;
use url::form_urlencoded;

use super::environment::TOKEN_PATH;
use super::handshake::{EPHEMERAL, KEY_HEADER, wire_of};
use crate::provider::admit::Denial;
use crate::provider::{ANY_KEY, Wire};
use crate::secret;

/// The wire that a caller asks for. With a `token`, it must show that.
pub(in crate::provider) fn admit(request: &Request, token: Option<&str>) -> Result<Wire, Denial> {
    let path = request.uri().path();
    let wire = match path.trim_matches('/') {
        "" => Wire::default(),
        // Python's gateway mode dials the base URL as it stands.
        base if secret::same(base, token.unwrap_or(ANY_KEY)) => Wire::Vertex(Default::default()),
        _ => wire_of(path).ok_or(Denial::Path)?,
    };
    match wire {
        _ if shows(request, token) => Ok(wire),
        Wire::Vertex(_) => Err(Denial::VertexCredential),
        _ => Err(Denial::Key),
    }
}

/// Whether it is that of the Live method, or of a token for it.
pub(in crate::provider) fn is_its_path(host: &str, path: &str) -> bool {
    wire_of(path).is_some() || host.ends_with(".googleapis.com") && path.ends_with("/auth_tokens")
}

/// Whether `token` is in any of the places where an SDK puts a credential, or begins the path.
fn shows(request: &Request, token: Option<&str>) -> bool {
    let Some(token) = token else { return true };
    let header = |name| request.headers().get(name)?.to_str().ok();
    let path = request.uri().path();
    let query = request.uri().query().unwrap_or_default().as_bytes();
    let key = form_field(query, "key");
    let access_token = form_field(query, "access_token");
    let shown = [
        header(KEY_HEADER),
        header(AUTHORIZATION.as_str()).and_then(|value| value.rsplit(' ').next()),
        key.as_deref(),
        access_token.as_deref(),
        path.split('/').find(|part| !part.is_empty()),
    ];
    let mut shown = shown.into_iter().flatten();
    shown.any(|shown| secret::same(shown.trim_start_matches(EPHEMERAL), token))
}

fn form_field(form: &[u8], name: &str) -> Option<String> {
    let (_, value) = form_urlencoded::parse(form).find(|(field, _)| field == name)?;
    Some(value.into_owned())
}

/// The answer to a POST for an OAuth token or an ephemeral one.
pub(in crate::provider) fn grant(
    request: &Request,
    body: &[u8],
    token: Option<&str>,
) -> Result<Value, Denial> {
    let key = token.unwrap_or(ANY_KEY);
    let path = request.uri().path();
    if path == TOKEN_PATH {
        let subject = form_field(body, "subject_token").unwrap_or_default();
        if !secret::same(&subject, key) {
            return Err(Denial::VertexCredential);
        }
        return Ok(json!({"access_token": key, "token_type": "Bearer", "expires_in": 3600}));
    }
    if !path.ends_with("/auth_tokens") {
        return Err(Denial::Path);
    }
    if !shows(request, token) {
        return Err(Denial::Key);
    }
    Ok(json!({"name": format!("{EPHEMERAL}{key}")}))
}

#[cfg(test)]
mod tests {
    use super::*;

    const GEMINI: &str =
        "/ws/google.ai.generativelanguage.v1alpha.GenerativeService.BidiGenerateContent";
    const VERTEX: &str = "/ws/google.cloud.aiplatform.v1beta1.LlmBidiService/BidiGenerateContent";

    fn request(path: &str, authorization: &str) -> Request {
        let request = Request::get(path).header(AUTHORIZATION, authorization);
        request.body(()).unwrap()
    }

    #[test]
    fn the_token_is_taken_wherever_an_sdk_puts_it_and_no_other_is() {
        let table = format!(
            "/{GEMINI}?key=TOKEN                                |                         | gemini
            {GEMINI}Constrained?access_token=auth_tokens/TOKEN |                         | gemini
            {GEMINI}Constrained                                | Token auth_tokens/TOKEN | gemini
            {VERTEX}                                           | Bearer TOKEN            | vertex
            /TOKEN{VERTEX}                                     | Bearer its-own          | vertex
            /TOKEN                                             |                         | vertex"
        );
        for [path, authorization, provider] in crate::tests::rows(&table) {
            let request = request(path, authorization);
            let wire = admit(&request, Some("TOKEN")).unwrap();
            assert_eq!(wire.provider().name(), provider, "{path}");
            assert!(admit(&request, Some("OTHER")).is_err(), "{path}");
        }
    }

    #[test]
    fn only_a_caller_that_has_the_token_is_granted_one() {
        let oauth = request(TOKEN_PATH, "");
        let granted = grant(&oauth, b"subject_token=TOKEN", Some("TOKEN")).unwrap();
        assert_eq!(granted["access_token"], "TOKEN");
        let refused = grant(&oauth, b"", Some("TOKEN"));
        assert_eq!(refused, Err(Denial::VertexCredential));

        let ephemeral = request("/v1alpha/auth_tokens?key=TOKEN", "");
        let granted = grant(&ephemeral, b"", Some("TOKEN")).unwrap();
        assert_eq!(granted["name"], "auth_tokens/TOKEN");
        assert_eq!(grant(&ephemeral, b"", Some("OTHER")), Err(Denial::Key));
    }
}
