//! What a connection shows to be let in, and the headers that carry it.

use secrecy::{ExposeSecret, SecretString};
use tokio_tungstenite::tungstenite::http::header::{AUTHORIZATION, InvalidHeaderValue};
use tokio_tungstenite::tungstenite::http::{HeaderMap, HeaderValue};

use super::gemini::handshake::{EPHEMERAL, KEY_HEADER};

#[derive(Clone, Debug)]
pub(crate) enum Credential {
    /// Google's API key, or an ephemeral token.
    Key(SecretString),
    /// An OAuth token, or OpenAI's key.
    Bearer {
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
    pub(super) fn headers(&self) -> Result<HeaderMap, InvalidHeaderValue> {
        let mut headers = HeaderMap::new();
        match self {
            Self::Key(key) => {
                headers.insert(KEY_HEADER, sensitive("", key)?);
                if self.is_ephemeral() {
                    headers.insert(AUTHORIZATION, sensitive("Token ", key)?);
                }
            }
            Self::Bearer {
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
