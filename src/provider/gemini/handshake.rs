//! How a Live connection begins: its URL, its key, and where the SDKs look for both.

use secrecy::{ExposeSecret, SecretString};
use tokio_tungstenite::tungstenite::handshake::server::Request;
use tokio_tungstenite::tungstenite::http::header::InvalidHeaderValue;
use tokio_tungstenite::tungstenite::http::{HeaderMap, HeaderValue, StatusCode};
use url::{Url, form_urlencoded};

use crate::named::named;
use crate::provider::accept::Denial;
use crate::secret;

pub(crate) const BASE_URL: &str = "wss://generativelanguage.googleapis.com";
pub(crate) const KEY_VARIABLE: &str = "GEMINI_API_KEY";
const KEY_HEADER: &str = "x-goog-api-key";

named! {
    /// Our own apps speak `v1beta`. An agent's connection is relayed in the version that it asked for.
    #[derive(Default)]
    enum Version {
        #[default]
        Beta = "v1beta",
        Alpha = "v1alpha",
        One = "v1",
    }
}

impl Version {
    fn path(self) -> String {
        format!("/ws/google.ai.generativelanguage.{self}.GenerativeService.BidiGenerateContent")
    }

    /// The version in which `path` names the Live method, under any prefix.
    fn of(path: &str) -> Option<Self> {
        // With an ephemeral token, the method's name has this ending.
        let path = path.trim_end_matches("Constrained");
        let mut versions = Self::ALL.iter().copied();
        versions.find(|version| path.ends_with(&version.path()))
    }
}

/// The URL of the Live method. A path in `base` is kept as a prefix, unless it names the method.
pub(crate) fn url(base: &Url, version: Version) -> Url {
    let mut path = base.path().trim_end_matches('/').to_owned();
    if Version::of(base.path()).is_none() {
        path += &version.path();
    }
    let mut url = base.clone();
    url.set_path(&path);
    url
}

/// The key goes in a header, because URLs end up in logs.
pub(crate) fn credentials(key: &SecretString) -> Result<HeaderMap, InvalidHeaderValue> {
    let mut value = HeaderValue::from_str(key.expose_secret())?;
    value.set_sensitive(true);
    let mut headers = HeaderMap::new();
    headers.insert(KEY_HEADER, value);
    Ok(headers)
}

/// The version that a caller asks for. With a `token`, that must be its key.
pub(in crate::provider) fn admit(
    request: &Request,
    token: Option<&str>,
) -> Result<Version, Denial> {
    if let Some(token) = token
        && !has_key(request, token)
    {
        return Err(Denial {
            status: StatusCode::FORBIDDEN,
            why: "the API key is not this session's token; read it from GEMINI_API_KEY",
        });
    }
    let path = request.uri().path();
    if path.trim_matches('/').is_empty() {
        return Ok(Version::default());
    }
    Version::of(path).ok_or(Denial {
        status: StatusCode::NOT_FOUND,
        why: "only the Gemini API's BidiGenerateContent is served here",
    })
}

/// A client may send its key in a header or in the query.
fn has_key(request: &Request, expected: &str) -> bool {
    if let Some(header) = request.headers().get(KEY_HEADER)
        && let Ok(key) = header.to_str()
        && secret::same(key, expected)
    {
        return true;
    }
    let query = request.uri().query().unwrap_or_default();
    form_urlencoded::parse(query.as_bytes())
        .any(|(name, key)| name == "key" && secret::same(&key, expected))
}

/// The variables that point Google's SDKs at loopback `port`, with `key` as their key.
pub(crate) fn environment(port: u16, key: &str) -> Vec<(&'static str, String)> {
    let base_url = format!("https://127.0.0.1:{port}");
    vec![
        ("GOOGLE_GEMINI_BASE_URL", base_url),
        (KEY_VARIABLE, key.to_owned()),
        ("GOOGLE_API_KEY", key.to_owned()),
    ]
}

/// Variables that would make an SDK ignore [`environment`], and go to the real service.
pub(crate) const BYPASS_VARIABLES: &[&str] = &["GOOGLE_GENAI_USE_VERTEXAI"];

#[cfg(test)]
mod tests {
    use super::*;

    const METHOD: &str =
        "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent";

    #[test]
    fn the_method_follows_the_base_url_once() {
        let whole = format!("wss://localhost{METHOD}");
        for (base, expected) in [
            (BASE_URL, format!("{BASE_URL}{METHOD}")),
            (
                "wss://[::1]:9/prefix/",
                format!("wss://[::1]:9/prefix{METHOD}"),
            ),
            (&whole, whole.clone()),
        ] {
            assert_eq!(
                url(&base.parse().unwrap(), Version::Beta).as_str(),
                expected
            );
        }
    }
}
