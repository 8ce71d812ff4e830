//! How a Live connection begins: its URL, and the headers that carry its credential.

use secrecy::{ExposeSecret, SecretString};
use tokio_tungstenite::tungstenite::http::header::{AUTHORIZATION, InvalidHeaderValue};
use tokio_tungstenite::tungstenite::http::{HeaderMap, HeaderValue};
use url::Url;

use crate::named::named;
use crate::provider::Wire;

pub(crate) const BASE_URL: &str = "wss://generativelanguage.googleapis.com";
pub(super) const KEY_HEADER: &str = "x-goog-api-key";
/// How an ephemeral token begins.
pub(crate) const EPHEMERAL: &str = "auth_tokens/";
/// With an ephemeral token, the method's name has this ending.
const CONSTRAINED: &str = "Constrained";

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

named! {
    #[derive(Default)]
    enum VertexVersion {
        #[default]
        Beta = "v1beta1",
        One = "v1",
    }
}

/// What a connection shows to be let in.
#[derive(Clone, Debug)]
pub(crate) enum Credential {
    /// An API key, or an ephemeral token.
    Key(SecretString),
    OAuth {
        token: SecretString,
        /// The project whose quota is used, if not the model's.
        quota_project: Option<String>,
    },
}

impl Credential {
    pub(crate) fn is_ephemeral(&self) -> bool {
        matches!(self, Self::Key(key) if key.expose_secret().starts_with(EPHEMERAL))
    }

    /// It goes in a header, because URLs end up in logs.
    pub(in crate::provider) fn headers(&self) -> Result<HeaderMap, InvalidHeaderValue> {
        let mut headers = HeaderMap::new();
        match self {
            Self::Key(key) => {
                headers.insert(KEY_HEADER, sensitive("", key)?);
                if self.is_ephemeral() {
                    headers.insert(AUTHORIZATION, sensitive("Token ", key)?);
                }
            }
            Self::OAuth {
                token,
                quota_project,
            } => {
                headers.insert(AUTHORIZATION, sensitive("Bearer ", token)?);
                if let Some(project) = quota_project {
                    headers.insert("x-goog-user-project", project.parse()?);
                }
            }
        }
        Ok(headers)
    }
}

fn sensitive(scheme: &str, secret: &SecretString) -> Result<HeaderValue, InvalidHeaderValue> {
    let mut value = HeaderValue::from_str(&format!("{scheme}{}", secret.expose_secret()))?;
    value.set_sensitive(true);
    Ok(value)
}

fn method(wire: Wire) -> String {
    match wire {
        Wire::Gemini(version) => {
            format!(
                "/ws/google.ai.generativelanguage.{version}.GenerativeService.BidiGenerateContent"
            )
        }
        Wire::Vertex(version) => {
            format!("/ws/google.cloud.aiplatform.{version}.LlmBidiService/BidiGenerateContent")
        }
    }
}

/// The wire whose Live method `path` names, under any prefix.
pub(super) fn wire_of(path: &str) -> Option<Wire> {
    let path = path.trim_end_matches(CONSTRAINED);
    let gemini = Version::ALL.iter().copied().map(Wire::Gemini);
    let vertex = VertexVersion::ALL.iter().copied().map(Wire::Vertex);
    gemini
        .chain(vertex)
        .find(|wire| path.ends_with(&method(*wire)))
}

/// The URL of the Live method. A path in `base` is kept as a prefix, unless it names the method.
pub(in crate::provider) fn url(base: &Url, wire: Wire, credential: Option<&Credential>) -> Url {
    let mut path = base.path().trim_end_matches('/').to_owned();
    if wire_of(&path).is_none() {
        if credential.is_some_and(Credential::is_ephemeral) {
            path += &method(Wire::Gemini(Version::Alpha));
            path += CONSTRAINED;
        } else {
            path += &method(wire);
        }
    }
    let mut url = base.clone();
    url.set_path(&path);
    url
}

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
                url(&base.parse().unwrap(), Wire::default(), None).as_str(),
                expected
            );
        }
    }
}
